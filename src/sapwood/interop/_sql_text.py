"""SQL text: safe quoting of identifiers and literals, and a query built in steps."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_LONGEST_CHAIN = 32  # engines parse a + b + c as nested sums, and limit the depth

# In a blob's text, as in caf\xC3\xA9: what may be one UTF-8 character, or a run with no escape.
_NEXT = r"(?:\\x[89AB].)"
_ESCAPED_CHARACTER = rf"\\x(?:[CD].{_NEXT}|E.{_NEXT}{{2}}|F.{_NEXT}{{3}}|..)|[^\\]*"


def identifier(name: str) -> str:
    if not name or "\0" in name:
        raise ValueError(
            f"SQL cannot have {name!r} as a name, which must not be empty or hold a NUL. Rename it."
        )
    return '"' + name.replace('"', '""') + '"'


def folded(name: str) -> bytes:
    """DuckDB ignores the case of ASCII letters, even in a quoted name."""
    return name.encode().lower()


def text(value: str) -> str:
    pieces = ["'" + piece.replace("'", "''") + "'" for piece in value.split("\0")]
    return pieces[0] if len(pieces) == 1 else f"concat({', chr(0), '.join(pieces)})"


def double(value: float) -> str:
    """Always has an exponent: otherwise it is read as a DECIMAL, which may round differently."""
    if not math.isfinite(value):
        return as_double(f"'{value}'")
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits}e0"


def as_double(expression: str) -> str:
    """SQLite cannot parse `::`, so it refuses every query, where it would cast 'nan' to 0."""
    return f"({expression})::DOUBLE"


def read_double(column: str) -> str:
    """Decimals and wide integers are cast through text, because DuckDB's own cast rounds twice."""
    is_wide = f"regexp_matches(typeof({column}), 'DECIMAL|HUGEINT')"
    return case("", [(is_wide, as_double(f"CAST({column} AS VARCHAR)"))], as_double(column))


def read_text(column: str) -> str:
    """As in `predict`, bytes are UTF-8, and a stray byte becomes an escape such as \\xe9."""
    shown = f"CAST({column} AS VARCHAR)"
    pieces = f"regexp_extract_all({shown}, '{_ESCAPED_CHARACTER}')"
    decode = "lambda piece: coalesce(try(decode(CAST(piece AS BLOB))), lower(piece))"
    decoded = f"array_to_string(list_transform({pieces}, {decode}), '')"
    return case(f"typeof({column})", [("'BLOB'", decoded)], shown)


def literal(value: Any) -> str:
    if isinstance(value, bytes):
        return f"from_hex('{value.hex()}')"
    if isinstance(value, str):
        return text(value)
    return double(value) if isinstance(value, float) else str(value).upper()


def numbers(values: Iterable[Any], sql_type: str) -> str:
    """A list as one string, which is parsed many times faster than a literal for each item."""
    return f"CAST('[{','.join(map(str, values))}]' AS {sql_type}[])"


def total(terms: Sequence[str]) -> str:
    """Terms are added from left to right, as in Sapwood, so that ties are rounded alike."""
    gap = "\n      " if sum(map(len, terms)) > 100 else " "
    if len(terms) > _LONGEST_CHAIN:
        return f"list_sum(ARRAY[{f',{gap}'.join(terms)}])"
    return f"({f'{gap}+ '.join(terms)})" if terms[1:] else terms[0] if terms else double(0)


def case(subject: str, branches: Iterable[tuple[str, str]], otherwise: str) -> str:
    """With an empty subject, each branch has a condition."""
    whens = " ".join(f"WHEN {when} THEN {then}" for when, then in branches)
    return (
        f"CASE {subject}{' ' * bool(subject)}{whens} ELSE {otherwise} END" if whens else otherwise
    )


class Query:
    """A chain of common table expressions, each of which adds columns to the one before.

    Only the first step sees the user's columns, and it renames them, so no name can clash.
    """

    def __init__(self, table: Sequence[str]) -> None:
        self._table = ".".join(map(identifier, table))
        self._stem = "stage" if folded(table[-1]).startswith(b"step") else "step"
        self._steps: list[dict[str, str]] = [{"row_number() OVER ()": "place"}]
        self._joins: list[list[str]] = [[]]
        self._step_of: dict[str, int] = {}

    def read(self, name: str) -> str:
        """One of the table's columns."""
        return self._add(0, f"source.{identifier(name)}")

    def let(self, expression: str) -> str:
        """Names a value, in the first step after those of the values that it uses."""
        return self._add(self._after(re.findall(r"\bv\d+", expression)), expression)

    def look_up(self, keys: Mapping[str, str], values: Sequence[tuple[str, str]]) -> list[str]:
        """Left-joins a table given as lists, and returns a name for each looked-up value.

        `keys` maps each name to the list that it must match. A value is a list and a default.
        """
        step, table = self._after(keys), f"lookup{len(self._step_of)}"
        lists = [*keys.values(), *(each for each, _ in values)]
        items = ",\n    ".join(f"unnest({x}) AS c{i}" for i, x in enumerate(lists))
        matches = " AND ".join(f"{key} = {table}.c{i}" for i, key in enumerate(keys))
        names = [
            self._add(step, f"coalesce({table}.c{i}, {default})")
            for i, (_, default) in enumerate(values, len(keys))
        ]
        self._joins[step].append(f"\n  LEFT JOIN (SELECT\n    {items}\n  ) AS {table} ON {matches}")
        return names

    def select(self, columns: Mapping[str, str]) -> str:
        """The whole query, which gives these columns in the order of the table's rows."""
        steps, source = [], f"{self._table} AS source"
        for index, (added, joins) in enumerate(zip(self._steps, self._joins, strict=True)):
            items = [f"{source}.*"] * bool(index) + [f"{x} AS {name}" for x, name in added.items()]
            body, joined = ",\n    ".join(items), source + "".join(joins)
            steps.append(f"{self._stem}{index} AS (\n  SELECT\n    {body}\n  FROM {joined}\n)")
            source = f"{self._stem}{index}"
        last = ",\n  ".join(f"{x} AS {identifier(name)}" for name, x in columns.items())
        return (
            f"WITH /* in DuckDB's dialect */ {', '.join(steps)}\n"
            f"SELECT\n  {last}\nFROM {source}\nORDER BY {source}.place"
        )

    def _after(self, names: Iterable[str]) -> int:
        """The first step after these names. A literal that looks like a name only delays it."""
        return 1 + max((self._step_of.get(name, 0) for name in names), default=0)

    def _add(self, step: int, expression: str) -> str:
        if step == len(self._steps):
            self._steps.append({})
            self._joins.append([])
        name = self._steps[step].setdefault(expression, f"v{len(self._step_of) + 1}")
        self._step_of[name] = step
        return name
