"""Converts one column of a RawTable to numbers, times or categories.

In training the cells decide the kind, and in prediction the model does. A cell that does not fit
the kind raises an error that names it, and never changes the kind of the whole column.
"""

import re
import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from sapwood import _core
from sapwood.cli._dialect import Dialect
from sapwood.cli._numbers import digits_sql, integer_level, loses_digits, marks_for
from sapwood.cli._spellings import Spellings
from sapwood.cli._times import (
    BadCell,
    formatted_sql,
    nanoseconds_sql,
    parse_times,
    time_kind,
    times_by_core,
    times_sql,
    zone_sql,
)
from sapwood.cli._zones import zone_sample
from sapwood.data._columns import (
    EXACT_BELOW,
    NOT_A_TIME,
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
from sapwood.data._schema import Feature
from sapwood.data._warnings import warn
from sapwood.files._parquet_table import ParquetTable
from sapwood.files._parquet_types import in_order
from sapwood.files._raw_table import Masked, RawTable, literal, masked_column, normalized

# These are missing among numbers and times. Among text, "NA" may be Namibia.
_MISSING = frozenset(["na", "n/a", "#n/a", "nan", "nat", "null", "none", "?", "<na>", "\\n"])
_MISSING_PATTERN = "|".join(map(re.escape, sorted(_MISSING)))
_LEADING_ZERO = r"0\d+"
_SAMPLE = 1000


class ColumnReader:
    """Reads the column at `position`.

    With `may_be_text`, errors suggest --categorical. With `is_legacy`, cells are read as Sapwood
    0.1 read them, for a model that it trained.
    """

    def __init__(
        self,
        raw: RawTable,
        position: int,
        dialect: Dialect,
        may_be_text: bool = False,
        is_legacy: bool = False,
    ) -> None:
        if is_legacy and dialect.merge_spellings is None:
            dialect = replace(dialect, merge_spellings=True)
        self._raw, self._position, self._dialect = raw.only([position]), position, dialect
        self._title, self._type = raw.title(position), raw.types[position]
        self._name, self._may_be_text = shlex.quote(raw.names[position]), may_be_text
        self._cell = f"c{position}"
        if dialect.missing and self._type == "VARCHAR":
            words = ", ".join(literal(word.strip()) for word in dialect.missing)
            self._cell = f"CASE WHEN trim(c{position}) NOT IN ({words}) THEN c{position} END"
        self._digits = digits_sql(self._cell, dialect)
        self._is_typed, self._is_legacy = raw.separator is None, is_legacy

    def inferred(self) -> Column:
        """The column, as the kind that its cells look like."""
        if self._raw.names[self._position] in self._raw.declared:
            return self.categories()
        if self._type != "VARCHAR":
            return self._typed()
        if not self._is_typed:
            numbers, bad_rows = self._numbers()
            if not len(bad_rows) and (numbers.count() or not self._levels().levels):
                self._refuse_leading_zeros()
                column = self._finished_numbers(numbers)
                self._refuse_long_ids(column)
                return column
        text = self._levels()
        if found := self._time_kind(text.levels):
            return self._times(*found)
        if (level := telling_level(text, text.levels)) is None:
            if _core.is_free_text(text.levels, _rows_by_level(text)):
                return _as_free_text(text)
            return text if self._is_typed else self._merged_spellings(text)
        if not self._is_typed:
            self._refuse(bad_rows[0], Kind.NUMBER)
        raise ValueError(
            f"{self._describe(np.argmax(text.codes == text.levels.index(level)))} as text, though "
            f"the column looks like numbers. Give --numeric {self._name}, or if they are codes, "
            f"--categorical {self._name}."
        )

    def categories(self, are_classes: bool = False) -> Categories:
        """Numbered categories, as in a data frame, or text if numbers would lose a spelling.

        Classes are numbered only if they are integers, so that predictions repeat each label as
        it was written.
        """
        if self._type != "VARCHAR":
            return self._typed().categories()
        if isinstance(self._raw, ParquetTable):
            return self._raw.as_declared(self._position, self._levels())
        numbers, bad_rows = self._numbers()
        if (
            len(bad_rows)
            or not numbers.count()
            or self._first(self._matches(_LEADING_ZERO)) is not None
        ):
            return self._levels()
        self._note_missing(numbers)
        column = self._exact(numbers)
        found = column.categories()
        is_fraction = are_classes and not all(map(integer_level, found.levels))
        if is_fraction or _is_rounded(column) or not self._are_plain(found):
            text = self._levels()
            return _recoded(text.codes, [None if x.lower() in _MISSING else x for x in text.levels])
        self._refuse_ambiguous_points()
        return found

    def like(self, feature: Feature) -> Column:
        """The column, read as this feature of a model was in training."""
        if feature.kind == Kind.FREE_TEXT and self._type == "VARCHAR":
            return _as_free_text(self._levels())
        column = self.of_kind(feature.value_kind, feature.levels, feature.date_order)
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

    def of_kind(self, kind: Kind, levels: Sequence[str] = (), date_order: int = 0) -> Column:
        """Text is matched to `levels`. A Parquet column of another kind is left to the model."""
        if self._type != "VARCHAR":
            return self._typed(kind, levels)
        if kind == Kind.TEXT:
            return self._levels() if self._is_typed else self._matched_to_model(levels)
        if kind != Kind.NUMBER:
            return self._times(kind, date_order)
        numbers, bad_rows = self._numbers()
        if len(bad_rows):
            self._refuse(bad_rows[0], kind)
        return self._finished_numbers(numbers)

    def as_written(self) -> Array:
        """The cells unconverted, for copying to the output."""
        is_plain = self._type in ("DOUBLE", "BIGINT", "BOOLEAN")
        cells = self._raw.fetch(f"c{self._position}{'' if is_plain else '::VARCHAR'}")
        return np.where(np.ma.getmaskarray(cells), np.array(None), cells.data.astype(object))

    def _typed(self, kind: Kind | None = None, levels: Sequence[str] = ()) -> Column:
        assert isinstance(self._raw, ParquetTable)
        advice, noted = f"Give --ignore {self._name}.", self._raw.noted
        if (self._type, kind) == ("INTERVAL", Kind.NUMBER) and self._position not in noted:
            noted.add(self._position)
            unit = self._raw.files.types[self._position].unit
            warn(f"{self._title} holds durations, which are read as counts of {unit}.")
        return _as_categorical(self._raw.typed(self._position, advice, kind, levels))

    def _column(self, values: Array) -> Column:
        return _as_categorical(masked_column(self._title, values))

    # Numbers

    def _numbers(self) -> tuple[Masked, Array]:
        """The values, and the rows that hold neither a number nor a missing value."""
        flag = f"CASE WHEN {self._matches('true')} THEN 1 WHEN {self._matches('false')} THEN 0 END"
        numbers = self._raw.fetch(f"coalesce(try_cast({self._digits} AS DOUBLE), {flag})")
        return numbers, self._unparsed(numbers)

    def _finished_numbers(self, numbers: Masked) -> Column:
        self._note_missing(numbers)
        self._refuse_ambiguous_points()
        is_flag = self._matches("true|false")
        if np.isin(numbers.filled(0), (0, 1)).all() and self._first(is_flag) is not None:
            return self._column(numbers.astype(bool))
        return self._exact(numbers)

    def _exact(self, numbers: Masked) -> Column:
        """Reads the column as 64-bit integers if they hold it and doubles would round it."""
        if _is_rounded(column := self._column(numbers)):
            is_whole = f"regexp_full_match({self._digits}, '\\s*[+-]?\\d+\\s*')"
            present = np.count_nonzero(~np.isnan(numbers.filled(np.nan)))
            for kind in ("BIGINT", "UBIGINT"):
                cast = f"CASE WHEN {is_whole} THEN try_cast({self._digits} AS {kind}) END"
                if (whole := self._raw.fetch(cast)).count() == present:
                    return self._column(whole)
        return column

    def _cells_and_levels(self, found: Categories) -> tuple[Array, list[tuple[str, str | None]]]:
        """Each row's index among the distinct cells, and each of those with its level."""
        codes, cells = self._distinct(f"lower(trim({self._digits}))")
        places, levels = np.full(len(cells) + 1, -1), [*found.levels, None]
        places[codes] = found.codes
        return codes, [(cell, levels[k]) for cell, k in zip(cells, places[:-1], strict=True)]

    def _are_plain(self, found: Categories) -> bool:
        """Whether every number is written in its usual way only, so 1.10 is not merged with 1.1."""
        pairs = [(cell, level) for cell, level in self._cells_and_levels(found)[1] if level]
        return len(pairs) == len(found.levels) and all(
            cell in (level, f"{level}.0", "true", "false") for cell, level in pairs
        )

    def _refuse_long_ids(self, column: Column) -> None:
        if not _is_rounded(column):
            return
        is_large = f"abs(try_cast({self._digits} AS DOUBLE)) BETWEEN {EXACT_BELOW} AND 'inf'"
        if cell := next(filter(loses_digits, self._distinct(self._digits, is_large)[1]), None):
            raise ValueError(
                f"{self._describe(self._first(f'{self._digits} = {literal(cell)}'))}, which may be "
                f"an id, and as a number would lose digits. Give --categorical {self._name} or "
                f"--numeric {self._name}."
            )

    def _refuse_leading_zeros(self) -> None:
        if (row := self._first(self._matches(_LEADING_ZERO))) is not None:
            raise ValueError(
                f"{self._describe(row)}, which may be a code and not a number. Give --categorical "
                f"{self._name} or --numeric {self._name}."
            )

    def _refuse_ambiguous_points(self) -> None:
        """Locales that separate cells with semicolons often write 1234 as 1.234."""
        if self._raw.separator != ";" or self._dialect.decimal:
            return
        grouped = self._matches(r"-?[1-9]\d{0,2}\.\d{3}")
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

    def _time_kind(self, levels: Sequence[str]) -> tuple[Kind, int] | None:
        """The kind of time that the cells hold, if any, and the order that they settle."""
        for kind in (Kind.ZONED_TIMESTAMP, Kind.TIMESTAMP) if self._dialect.date_format else ():
            formatted = formatted_sql(f"trim({self._cell})", kind, self._dialect)
            if self._first(f"{formatted} IS NOT NULL") is not None:
                return kind, 0
        try:
            if found := _core.detect_dates(self._title, levels):
                return Kind(found[0]), found[1]
            if self._is_typed:
                return None
        except ValueError:  # reading the cells raises too, and names the line and the options
            pass
        sample = [x for x in levels[:: len(levels) // _SAMPLE + 1] if normalized(x) not in _MISSING]
        return (own, 0) if (own := time_kind(sample, self._dialect)) else None

    def _parsed_times(self, rows: Array, kind: Kind, date_order: int) -> Array:
        """The microseconds in the cells of these rows, or NOT_A_TIME."""
        codes, cells = factorize(self._title, self._raw.fetch(self._cell).data[rows])
        cells, database = [cell.strip() for cell in cells], self._raw.database
        has_options = self._dialect.date_format or self._dialect.zone or self._is_legacy
        if not has_options and (times := times_by_core(cells, kind, date_order)) is not None:
            return times[codes]
        try:
            return parse_times(database, cells, kind, self._dialect, self._is_legacy)[codes]
        except BadCell as bad:
            row = rows[np.argmax(codes == bad.index)]
            if not bad.reason:
                self._refuse(row, kind)
            raise ValueError(f"{self._describe(row)}, {bad.reason}") from None

    def _times(self, kind: Kind, date_order: int) -> Column:
        sql = times_sql(f"trim({self._cell})", kind, self._dialect, self._is_legacy)
        times = self._raw.fetch(sql).copy()
        if len(rows := self._unparsed(times)):
            times[rows] = np.ma.masked_equal(self._parsed_times(rows, kind, date_order), NOT_A_TIME)
        self._note_missing(times)
        unit, rest = "us", self._raw.fetch(nanoseconds_sql(self._cell, kind)).filled(0)
        if rest.any() and np.abs(times).max() < np.iinfo(np.int64).max // 1000:
            unit, times = "ns", 1000 * times + rest
        column = self._column(times.astype(f"{'m' if kind == Kind.DURATION else 'M'}8[{unit}]"))
        assert isinstance(column, Numbers)
        zone = None
        if kind == Kind.ZONED_TIMESTAMP:
            texts = self._distinct(zone_sql(f"trim({self._cell})"))
            zone = partial(zone_sample, self._dialect.zones(), column.read(slice(None)), *texts)
        return replace(column, kind=kind, zone=zone, date_order=date_order)

    # Text

    def _levels(self, known: Sequence[str] = ()) -> Categories:
        """The column as text. CSV cells are trimmed and NFC-normalized, unless `known` as is."""
        codes, cells = self._distinct(self._cell)
        if self._is_typed:
            return _recoded(codes, cells)
        exact = set(known)
        return _recoded(
            codes,
            [x if x in exact else unicodedata.normalize("NFC", x.strip()) or None for x in cells],
        )

    def _merged_spellings(self, text: Categories) -> Categories:
        """Replaces the spellings of each word by the commonest of them."""
        spellings = Spellings(text.levels, self._dialect.merge_spellings)
        counts = dict(zip(text.levels, _rows_by_level(text), strict=True))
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
        # If the model itself has levels such as mW and MW, a third spelling is a new category.
        is_ambiguous = self._dialect.merge_spellings is None and not spellings.collisions
        for code, level in enumerate(text.levels):
            same = [level] if level in exact else spellings.same(level)
            if is_ambiguous and not same and (alike := spellings.alike(level)):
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

    # Helpers

    def _matches(self, pattern: str) -> str:
        """SQL for whether the whole cell matches, ignoring letter case and surrounding spaces."""
        padded = rf"(?i)[\s\pZ]*(?:{pattern})[\s\pZ]*"
        return f"regexp_full_match({self._cell}, {literal(padded)})"

    def _distinct(self, cell: str, where: str = "true") -> tuple[Array, list[str]]:
        cells = self._raw.fetch(cell, where)
        return factorize(
            self._title, np.where(np.ma.getmaskarray(cells), np.array(None), cells.data)
        )

    def _unparsed(self, values: Masked) -> Array:
        """The rows that have no value, although their cell is neither empty nor NA or the like."""
        failed = np.ma.getmaskarray(values)
        if failed.any():
            failed = failed & ~self._raw.fetch(self._matches(f"{_MISSING_PATTERN}|")).filled(True)
        return np.flatnonzero(failed)

    def _note_missing(self, values: Masked) -> None:
        is_new = np.ma.is_masked(values) and self._position not in self._raw.noted
        if is_new and (row := self._first(self._matches(_MISSING_PATTERN))) is not None:
            self._raw.noted.add(self._position)
            warn(f"{self._describe(row)}, which counts as missing.")

    def _first(self, condition: str) -> int | None:
        holds = self._raw.fetch(condition).filled(False)
        return int(np.argmax(holds)) if holds.any() else None

    def _describe(self, row: Any) -> str:
        return self._raw.describe_cell(self._position, int(row))

    def _refuse(self, row: int, kind: Kind) -> NoReturn:
        cell = self._raw.cell(self._cell, row).strip()
        fixes, has_digit = ["Fix the cell"], re.search(r"\d", cell)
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
    """Marks text as categorical, so that an estimator does not warn that it looks numeric."""
    return replace(column, type_name="categories") if isinstance(column, Categories) else column


def _as_free_text(text: Categories) -> Categories:
    """Leaves the estimator to take it as free text, or else as categories."""
    return replace(text, type_name="text")


def _rows_by_level(text: Categories) -> list[int]:
    counts: list[int] = np.bincount(
        text.codes[text.codes >= 0], minlength=len(text.levels)
    ).tolist()
    return counts


def _is_rounded(column: Column) -> bool:
    assert isinstance(column, Numbers)
    return column.read(slice(None)).may_be_rounded()


def _recoded(codes: Array, spellings: Sequence[str | None], kind: Kind = Kind.TEXT) -> Categories:
    """A column in which code i means `spellings[i]`, with distinct and sorted levels."""
    levels = _core.sorted_levels([x for x in spellings if x is not None], kind)
    places: dict[str | None, int] = {level: place for place, level in enumerate(levels)}
    new = np.array([*(places.get(x, -1) for x in spellings), -1], code_type(len(levels)))
    return Categories(kind, "categories", new[codes], levels)
