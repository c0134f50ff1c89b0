"""Turns one column of a raw into numbers, times or categories.

In training the cells decide the kind, and afterwards the model does. Either way a cell that does
not fit is an error that names it, and never a reason to change the kind of the whole column.
"""

import re
import shlex
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from sapwood.cli._dialect import Dialect
from sapwood.cli._numbers import digits_sql, integer_level, loses_digits, marks_for
from sapwood.cli._spellings import Spellings
from sapwood.cli._times import (
    BadCell,
    formatted_sql,
    nanoseconds_sql,
    read_times,
    time_kind,
    times_sql,
)
from sapwood.data._columns import (
    EXACT_BELOW,
    Array,
    Categories,
    Column,
    Kind,
    Numbers,
    code_type,
    were_rounded,
)
from sapwood.data._messages import quoted
from sapwood.data._number_text import telling_level
from sapwood.data._objects import factorize
from sapwood.data._schema import Feature, sorted_levels
from sapwood.data._warnings import warn
from sapwood.files._parquet_table import ParquetTable
from sapwood.files._parquet_types import in_order
from sapwood.files._raw_table import Masked, RawTable, literal, masked_column, normalized

# These are missing among numbers and times. Among text, "NA" may be Namibia.
_MISSING = frozenset(["na", "n/a", "#n/a", "nan", "nat", "null", "none", "?", "<na>", "\\n"])
_TRUTHS = {"true": 1, "false": 0}
_SAMPLE = 1000


class ColumnReader:
    """`as_text` says whether the user could yet declare this column categorical.

    `is_legacy` reads it as a model of Sapwood 0.1 was trained.
    """

    def __init__(
        self,
        raw: RawTable,
        position: int,
        dialect: Dialect,
        as_text: bool = False,
        is_legacy: bool = False,
    ) -> None:
        if is_legacy and dialect.merge_spellings is None:
            dialect = replace(dialect, merge_spellings=True)
        self._raw_table, self._position, self._dialect = raw.only([position]), position, dialect
        self._title, self._type = raw.title(position), raw.types[position]
        self._name, self._may_be_text = shlex.quote(raw.names[position]), as_text
        self._cell = f"c{position}"
        if dialect.missing and self._type == "VARCHAR":
            words = ", ".join(literal(word.strip()) for word in dialect.missing)
            self._cell = f"CASE WHEN trim(c{position}) NOT IN ({words}) THEN c{position} END"
        self._digits = digits_sql(self._cell, dialect)
        self._is_typed, self._is_legacy = raw.separator is None, is_legacy

    def inferred(self) -> Column:
        if self._raw_table.names[self._position] in self._raw_table.declared:
            return self.categories()
        if self._type != "VARCHAR":
            return self._typed()
        if not self._is_typed:
            numbers, strays = self._numbers()
            if not strays and (numbers.count() or not self._levels().levels):
                self._refuse_leading_zeros()
                column = self._finished_numbers(numbers)
                self._refuse_long_ids(column)
                return column
        text = self._levels()
        if not self._is_typed and (kind := self._time_kind(text.levels)):
            return self._times(kind)
        if (level := telling_level(text, text.levels)) is None:
            return text if self._is_typed else self._merged_spellings(text)
        if not self._is_typed:
            self._refuse(strays[0], Kind.NUMBER)
        raise ValueError(
            f"{self._describe(np.argmax(text.codes == text.levels.index(level)))} as text, though "
            f"the column looks like numbers. Give --numeric {self._name}, or if they are codes, "
            f"--categorical {self._name}."
        )

    def categories(self, are_classes: bool = False) -> Categories:
        """Numbered ones, as a data frame's would be, unless a number would lose what is written.

        A numbered class is an integer, so that every class comes back as it went in.
        """
        if self._type != "VARCHAR":
            return self._typed().categories()
        if isinstance(self._raw_table, ParquetTable):
            return self._raw_table.as_declared(self._position, self._levels())
        numbers, strays = self._numbers()
        if strays or not numbers.count() or self._first(self._has_leading_zero) is not None:
            return self._levels()
        self._note_missing(numbers)
        column = self._exact(numbers)
        found = column.categories()
        is_fraction = are_classes and not all(map(integer_level, found.levels))
        if is_fraction or _is_rounded(column) or not self._are_plain(found):
            text = self._levels()
            return _recoded(text.codes, [None if _is_missing(x) else x for x in text.levels])
        self._refuse_ambiguous_points()
        return found

    def like(self, feature: Feature) -> Column:
        """As the column was read in training."""
        column = self.of_kind(feature.value_kind, feature.levels)
        if feature.ordered and isinstance(column, Categories) and column.kind == feature.kind:
            return in_order(column, feature.levels)
        if feature.kind != Kind.NUMBER_CATEGORY:
            return column
        found = column.categories()
        if self._type != "VARCHAR":
            return found
        if _is_rounded(column) and not were_rounded(feature.levels):
            codes, pairs = self._cells_and_levels(found)
            found = _recoded(codes, [integer_level(x) or level for x, level in pairs], feature.kind)
        if not self._is_typed:
            self._note_unseen(found, feature.levels)
        return found

    def of_kind(self, kind: Kind, levels: Sequence[str] = ()) -> Column:
        """Text is matched to `levels`. A typed column of another kind is for the model to judge."""
        if self._type != "VARCHAR":
            return self._typed(kind, levels)
        if kind == Kind.TEXT:
            return self._levels() if self._is_typed else self._matched_to_model(levels)
        if kind != Kind.NUMBER:
            return self._times(kind)
        numbers, strays = self._numbers()
        if strays:
            self._refuse(strays[0], kind)
        return self._finished_numbers(numbers)

    def as_written(self) -> Array:
        is_plain = self._type in ("DOUBLE", "BIGINT", "BOOLEAN")
        cells = self._raw_table.fetch(f"c{self._position}{'' if is_plain else '::VARCHAR'}")
        return np.where(np.ma.getmaskarray(cells), np.array(None), cells.data.astype(object))

    def _typed(self, kind: Kind | None = None, levels: Sequence[str] = ()) -> Column:
        assert isinstance(self._raw_table, ParquetTable)
        advice, noted = f"Give --ignore {self._name}.", self._raw_table.noted
        if (self._type, kind) == ("INTERVAL", Kind.NUMBER) and self._position not in noted:
            noted.add(self._position)
            unit = self._raw_table.files.types[self._position].unit
            warn(f"{self._title} holds durations, which are read as counts of {unit}.")
        return _as_categorical(self._raw_table.typed(self._position, advice, kind, levels))

    def _column(self, values: Array) -> Column:
        return _as_categorical(masked_column(self._title, values))

    # Numbers

    @property
    def _has_leading_zero(self) -> str:
        return f"regexp_full_match({self._cell}, '\\s*0\\d+\\s*')"

    def _numbers(self) -> tuple[Masked, list[int]]:
        """The values, and the first row that has none but should."""

        def truths(cells: Sequence[str]) -> list[int]:
            for place, cell in enumerate(cells):
                if cell.lower() not in _TRUTHS:
                    raise BadCell(place)
            return [_TRUTHS[cell.lower()] for cell in cells]

        try:
            return self._parsed(f"try_cast({self._digits} AS DOUBLE)", truths), []
        except BadCell as bad:
            return np.ma.MaskedArray([]), [bad.place]

    def _finished_numbers(self, numbers: Masked) -> Column:
        self._note_missing(numbers)
        self._refuse_ambiguous_points()
        is_flag = f"lower(trim({self._cell})) IN ('true', 'false')"
        if np.isin(numbers.filled(0), (0, 1)).all() and self._first(is_flag) is not None:
            return self._column(numbers.astype(bool))
        return self._exact(numbers)

    def _exact(self, numbers: Masked) -> Column:
        """As integers, if doubles would merge them and 64 bits hold them all."""
        if _is_rounded(column := self._column(numbers)):
            is_whole = f"regexp_full_match({self._digits}, '\\s*[+-]?\\d+\\s*')"
            present = np.count_nonzero(~np.isnan(numbers.filled(np.nan)))
            for kind in ("BIGINT", "UBIGINT"):
                cast = f"CASE WHEN {is_whole} THEN try_cast({self._digits} AS {kind}) END"
                if (whole := self._raw_table.fetch(cast)).count() == present:
                    return self._column(whole)
        return column

    def _cells_and_levels(self, found: Categories) -> tuple[Array, list[tuple[str, str | None]]]:
        """Each row's code among the distinct cells, and each of those with its level in `found`."""
        codes, cells = self._distinct(cell=f"lower(trim({self._digits}))")
        places, levels = np.full(len(cells) + 1, -1), [*found.levels, None]
        places[codes] = found.codes
        return codes, [(cell, levels[k]) for cell, k in zip(cells, places[:-1], strict=True)]

    def _are_plain(self, found: Categories) -> bool:
        """Whether each number has one spelling, and the usual one. So 1.10 is never 1.1."""
        pairs = [(cell, level) for cell, level in self._cells_and_levels(found)[1] if level]
        return len(pairs) == len(found.levels) and all(
            cell in (level, f"{level}.0", *_TRUTHS) for cell, level in pairs
        )

    def _refuse_long_ids(self, column: Column) -> None:
        if not _is_rounded(column):
            return
        is_large = f"abs(try_cast({self._digits} AS DOUBLE)) BETWEEN {EXACT_BELOW} AND 'inf'"
        if cell := next(filter(loses_digits, self._distinct(is_large, self._digits)[1]), None):
            raise ValueError(
                f"{self._describe(self._first(f'{self._digits} = {literal(cell)}'))}, which may be "
                f"an id, and as a number would lose digits. Give --categorical {self._name} or "
                f"--numeric {self._name}."
            )

    def _refuse_leading_zeros(self) -> None:
        if (row := self._first(self._has_leading_zero)) is not None:
            raise ValueError(
                f"{self._describe(row)}, which may be a code and not a number. Give --categorical "
                f"{self._name} or --numeric {self._name}."
            )

    def _refuse_ambiguous_points(self) -> None:
        """Those who divide cells with semicolons often write 1.234 for a thousand and more."""
        if self._raw_table.separator != ";" or self._dialect.decimal:
            return
        grouped = f"regexp_full_match({self._cell}, '\\s*-?[1-9]\\d{{0,2}}\\.\\d{{3}}\\s*')"
        row = self._first(grouped)
        if (
            row is not None
            and self._first(f"contains({self._cell}, '.') AND NOT {grouped}") is None
        ):
            raise ValueError(
                f"{self._describe(row)}, whose point may mark decimals or thousands. Give "
                "--decimal '.', or else --decimal ',' --thousands '.'."
            )

    # Times

    def _time_kind(self, levels: Sequence[str]) -> Kind | None:
        for kind in (Kind.ZONED_TIMESTAMP, Kind.TIMESTAMP) if self._dialect.date_format else ():
            formatted = formatted_sql(f"trim({self._cell})", kind, self._dialect)
            if self._first(f"{formatted} IS NOT NULL") is not None:
                return kind
        sample = [x for x in levels[:: len(levels) // _SAMPLE + 1] if normalized(x) not in _MISSING]
        return time_kind(sample, self._dialect)

    def _times(self, kind: Kind) -> Column:
        sql = times_sql(f"trim({self._cell})", kind, self._dialect, self._is_legacy)
        try:
            times = self._parsed(sql, lambda x: read_times(x, kind, self._dialect, self._is_legacy))
        except BadCell as bad:
            if not bad.why:
                self._refuse(bad.place, kind)
            raise ValueError(f"{self._describe(bad.place)}, {bad.why}") from None
        self._note_missing(times)
        unit, rest = "us", self._raw_table.fetch(nanoseconds_sql(self._cell, kind)).filled(0)
        if rest.any() and np.abs(times).max() < np.iinfo(np.int64).max // 1000:
            unit, times = "ns", 1000 * times + rest
        column = self._column(times.astype(f"{'m' if kind == Kind.DURATION else 'M'}8[{unit}]"))
        assert isinstance(column, Numbers)
        return replace(column, kind=kind)

    # Text

    def _levels(self, known: Sequence[str] = ()) -> Categories:
        """In a text file, spaces around a cell and the way that accents are stored mean nothing."""
        codes, cells = self._distinct()
        if self._is_typed:
            return _recoded(codes, cells)
        exact = set(known)
        return _recoded(
            codes,
            [x if x in exact else unicodedata.normalize("NFC", x.strip()) or None for x in cells],
        )

    def _merged_spellings(self, text: Categories) -> Categories:
        """The spellings of one word become the commonest of them."""
        spellings = Spellings(text.levels, self._dialect.merge_spellings)
        totals = np.bincount(text.codes[text.codes >= 0], minlength=len(text.levels))
        counts = dict(zip(text.levels, totals.tolist(), strict=True))
        usual: dict[str, str] = {}
        for group in spellings.collisions:
            usual |= {x: max(spellings.same(x), key=lambda x: (counts[x], x)) for x in group}
        if self._dialect.merge_spellings is None:
            apart = (sorted({usual[x] for x in group}) for group in spellings.collisions)
            if pair := next((levels for levels in apart if levels[1:]), None):
                warn(
                    f"{self._title} holds {quoted(pair[0])} and {quoted(pair[1])}, which are kept "
                    "apart. If they mean the same, give --merge-spellings."
                )
        advice = f" To keep them apart, give --categorical {self._name}."
        return self._renamed_levels(
            text, [usual.get(level, level) for level in text.levels], advice
        )

    def _matched_to_model(self, known: Sequence[str]) -> Categories:
        text, exact = self._levels(known), set(known)
        if exact.issuperset(text.levels):
            return text
        spellings, read = Spellings(known, self._dialect.merge_spellings), []
        # Levels that differ only in form show that form matters in this column.
        is_open = self._dialect.merge_spellings is None and not spellings.collisions
        for code, level in enumerate(text.levels):
            same = [level] if level in exact else spellings.same(level)
            if is_open and not same and (alike := spellings.alike(level)):
                raise ValueError(
                    f"{self._describe(np.argmax(text.codes == code))}, which may be the model's "
                    f"{quoted(alike[0])} or a category that it has not seen. Give "
                    "--merge-spellings or --no-merge-spellings."
                )
            read.append(same[0] if len(same) == 1 else level)
        self._note_unseen(found := self._renamed_levels(text, read, ""), known)
        return found

    def _note_unseen(self, found: Categories, known: Sequence[str]) -> None:
        exact = set(known)
        unseen = np.array([*(level not in exact for level in found.levels), False])[found.codes]
        if exact and unseen.any():
            warn(
                f"{self._describe(unseen.argmax())}, which the model has not seen. Such cells, "
                f"{unseen.sum():,} in all, count as missing."
            )

    def _renamed_levels(self, text: Categories, spellings: list[str], advice: str) -> Categories:
        changed = [i for i, level in enumerate(text.levels) if level != spellings[i]]
        if not changed:
            return text
        row = int(np.argmax(np.isin(text.codes, changed)))
        warn(
            f"{self._describe(row)}, which is read as {quoted(spellings[text.codes[row]])}.{advice}"
        )
        return _recoded(text.codes, spellings)

    # What they share

    def _distinct(self, where: str = "true", cell: str | None = None) -> tuple[Array, list[str]]:
        cells = self._raw_table.fetch(cell or self._cell, where)
        return factorize(
            self._title, np.where(np.ma.getmaskarray(cells), np.array(None), cells.data)
        )

    def _parsed(self, sql: str, read: Callable[[Sequence[str]], list[int]]) -> Masked:
        """The values of `sql`. `read` gets the distinct cells that have none, and are no gaps.

        The place of a BadCell that it raises becomes a row.
        """
        values = self._raw_table.fetch(sql)
        failed = np.flatnonzero(np.ma.getmaskarray(values))
        if not len(failed):
            return values
        codes, cells = self._distinct(f"({sql}) IS NULL")
        cells = [cell.strip() for cell in cells]
        filled = [i for i, cell in enumerate(cells) if not _is_missing(cell)]
        if not filled:
            return values
        found: Masked = np.ma.MaskedArray(np.zeros(len(cells) + 1, values.dtype), mask=True)
        try:
            found[filled] = read([cells[i] for i in filled])
        except BadCell as bad:
            raise BadCell(int(failed[np.argmax(codes == filled[bad.place])]), bad.why) from None
        values = values.copy()
        values[failed] = found[codes]
        return values

    def _note_missing(self, values: Masked) -> None:
        if np.ma.is_masked(values) and self._position not in self._raw_table.noted:
            words = ", ".join(map(literal, sorted(_MISSING)))
            if (row := self._first(f"lower(trim({self._cell})) IN ({words})")) is not None:
                self._raw_table.noted.add(self._position)
                warn(f"{self._describe(row)}, which counts as missing.")

    def _first(self, condition: str) -> int | None:
        holds = self._raw_table.fetch(condition).filled(False)
        return int(np.argmax(holds)) if holds.any() else None

    def _describe(self, row: Any) -> str:
        return self._raw_table.describe_cell(self._position, int(row))

    def _refuse(self, row: int, kind: Kind) -> NoReturn:
        cell = self._raw_table.cell(self._cell, row).strip()
        fixes, has_digit = ["Mend the cell"], re.search(r"\d", cell)
        if marks := kind == Kind.NUMBER and marks_for(cell):
            fixes = [f"Give {marks}"]
        elif kind in (Kind.TIMESTAMP, Kind.ZONED_TIMESTAMP) and has_digit:
            fixes.append("give its --date-format")
        elif cell.isprintable() and len(cell) < 30 and (cell[:1] == "#" or not has_digit):
            fixes.append(f"give --missing={shlex.quote(cell)} if it stands for no value")
        if self._may_be_text:
            fixes.append(f"give --categorical {self._name} if the values are categories")
        raise ValueError(
            f"{self._describe(row)}, where there should be {kind.phrase}. {', or '.join(fixes)}."
        )


def _as_categorical(column: Column) -> Column:
    """So that no estimator asks again whether its text is numbers."""
    return replace(column, type_name="categories") if isinstance(column, Categories) else column


def _is_missing(cell: str) -> bool:
    return not cell or cell.lower() in _MISSING


def _is_rounded(column: Column) -> bool:
    assert isinstance(column, Numbers)
    return column.read(slice(None)).may_be_rounded()


def _recoded(codes: Array, spellings: Sequence[str | None], kind: Kind = Kind.TEXT) -> Categories:
    """The column whose codes stand for these spellings, with its levels distinct and sorted."""
    levels = sorted_levels({x for x in spellings if x is not None}, kind)
    places: dict[str | None, int] = {level: place for place, level in enumerate(levels)}
    new = np.array([*(places.get(x, -1) for x in spellings), -1], code_type(len(levels)))
    return Categories(kind, "categories", new[codes], levels)
