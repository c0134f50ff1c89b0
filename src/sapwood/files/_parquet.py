"""Parquet files as one table: their footers, checked against each other, and a view of them all."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import duckdb

from sapwood.data._warnings import warn
from sapwood.files._folders import Part, key_type, parts_in
from sapwood.files._sheet import connect, literal
from sapwood.files._wording import quoted

_INDEXES = ("__index_level_", "__null_dask_index__")
_PATTERN = re.compile(r"[*?[\ud800-\udfff]")  # or a name that is not Unicode
_LEAST_MEMORY = 32 << 20  # bytes, without which DuckDB reads next to nothing


class _Footer(NamedTuple):
    part: Part
    rows: int
    columns: list[tuple[str, str]]  # each name and type


@dataclass(frozen=True)
class ParquetFiles:
    """It holds nothing open, so it can be read any number of times."""

    name: str
    parts: list[Part]  # those that have rows
    rows: list[int]  # of each
    names: list[str]  # the files' columns, with "" for an index, and then the keys
    types: list[str]
    keys: list[str]
    declared: set[str]  # the columns that are categorical
    memory: int | None  # the most that DuckDB may take

    @classmethod
    def at(cls, paths: Sequence[Path], memory: int | None = None) -> Self:
        name = str(paths[0]) + " and the others" * (len(paths) > 1)
        parts = [part for path in paths for part in parts_in(path)]
        with _connected(parts, None) as (database, sources):
            footers = (_footer(database, *pair) for pair in zip(parts, sources, strict=True))
            filled = (footer for footer in footers if footer.rows)
            if (first := next(filled, None)) is None:
                raise ValueError(f"{name} has no rows.")
            declared = _categoricals(database, sources[parts.index(first.part)])
            parts, rows = [first.part], [first.rows]
            for footer in filled:
                _require_alike(first, footer)
                parts.append(footer.part)
                rows.append(footer.rows)
        names = ["" if x.startswith(_INDEXES) else x for x, _ in first.columns]
        if any(x.startswith(_INDEXES) for x, _ in first.columns):
            warn(f"{name} holds a data frame's index, which is left out.")
        keys = [key for key in first.part.keys if key not in names]
        key_types = {key: key_type([part.keys[key] for part in parts]) for key in keys}
        declared |= {key for key in keys if key_types[key] == "VARCHAR"}
        types = [*(kind for _, kind in first.columns), *key_types.values()]
        return cls(name, parts, rows, names + keys, types, keys, declared, memory)

    @contextmanager
    def connected(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """A database in which they are `cells`."""
        stored = len(self.names) - len(self.keys)
        columns = [f"c{position}" for position in range(stored)]
        aliases = ", ".join(columns)
        for position, key in enumerate(self.keys, stored):
            values = (
                "NULL" if (x := part.keys[key]) is None else literal(x) for part in self.parts
            )
            by_file = f"[{', '.join(values)}]::{self.types[position]}[]"
            columns.append(f"({by_file})[file_index::BIGINT + 1] AS c{position}")
        with _connected(self.parts, self.memory) as (database, sources):
            with self.naming_faults():
                database.execute(
                    f"""CREATE VIEW cells AS SELECT {", ".join(columns)}
                        FROM {_scan(sources)} AS file({aliases})"""
                )
            yield database

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        """DuckDB seldom says which file it could not decode, so each is then tried alone."""
        try:
            yield
        except duckdb.OutOfMemoryException:
            raise MemoryError(
                f"A page of each column of {self.name} does not fit in the memory limit. Raise it, "
                "use fewer columns, or write the files with smaller pages or row groups."
            ) from None
        except duckdb.Error:
            with _connected(self.parts, None) as (database, sources):
                for part, source in zip(self.parts, sources, strict=True):
                    with _as_damage(part):
                        query = f"SELECT max(hash(COLUMNS(*))) FROM {_scan([source])}"
                        database.execute(query).fetchall()
            raise


@contextmanager
def _connected(
    parts: Sequence[Part], memory: int | None
) -> Iterator[tuple[duckdb.DuckDBPyConnection, list[str]]]:
    """Also a path to each part. One that DuckDB would take for a pattern is replaced by a link."""
    with ExitStack() as stack:
        sources = [str(part.path) for part in parts]
        if odd := [i for i, source in enumerate(sources) if _PATTERN.search(source)]:
            # A TemporaryDirectory would warn if a pass that failed were left to the collector.
            stack.callback(shutil.rmtree, folder := tempfile.mkdtemp(prefix="sapwood-"))
            for number in odd:
                sources[number] = str(link := Path(folder, str(number)))
                link.symlink_to(parts[number].path)
        database = stack.enter_context(closing(connect(None)))
        # Or else it holds whole row groups, and not just pages.
        database.execute("SET GLOBAL disable_parquet_prefetching = true")
        database.execute("SET enable_external_file_cache = false")
        if memory is not None:
            database.execute(f"SET memory_limit = '{max(memory, _LEAST_MEMORY)}B'")
        yield database, sources


def _scan(sources: Sequence[str]) -> str:
    return f"read_parquet([{', '.join(map(literal, sources))}], hive_partitioning = false)"


@contextmanager
def _as_damage(part: Part) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, UnicodeError):
        part.path.open("rb").close()  # the system has a better reason if it is gone or forbidden
        raise ValueError(f"{part.name} is not a Parquet file, or is damaged.") from None


def _footer(database: duckdb.DuckDBPyConnection, part: Part, source: str) -> _Footer:
    with _as_damage(part):
        described = database.execute(f"DESCRIBE FROM {_scan([source])}").fetchall()
        written = database.execute("SELECT name FROM parquet_schema(?)", [source]).fetchall()[1:]
        ((rows,),) = database.execute(f"SELECT count(*) FROM {_scan([source])}").fetchall()
    # DuckDB renames columns whose names differ only in case. Nested ones lengthen the schema.
    names = [row[0] for row in (written if len(written) == len(described) else described)]
    return _Footer(part, rows, list(zip(names, (row[1] for row in described), strict=True)))


def _require_alike(first: _Footer, other: _Footer) -> None:
    """The order of the columns may differ, since DuckDB matches them by name."""
    for one, two in ((first, other), (other, first)):
        types = dict(two.columns)
        for key in sorted(one.part.keys.keys() - two.part.keys.keys()):
            raise ValueError(
                f"{one.part.name} is in a folder for {quoted(key)}, but {two.part.name} is not."
            )
        for name, kind in dict(one.columns).items():
            if types.get(name) != kind and not name.startswith(_INDEXES):
                there = f"is {types[name]} in" if name in types else "is absent from"
                raise ValueError(
                    f"column {quoted(name)} is {kind} in {one.part.name}, but {there} "
                    f"{two.part.name}. Write all the files with one schema."
                )


def _categoricals(database: duckdb.DuckDBPyConnection, source: str) -> set[str]:
    """Parquet has no such type, but pandas leaves a note of it."""
    query = "SELECT value FROM parquet_kv_metadata(?) WHERE key = 'pandas'::BLOB"
    with suppress(ValueError, LookupError, TypeError):
        columns = json.loads(database.execute(query, [source]).fetchall()[0][0])["columns"]
        return {each["field_name"] for each in columns if each["pandas_type"] == "categorical"}
    return set()
