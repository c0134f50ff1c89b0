"""Turns one column of a sheet into numbers, times or categories.

In training the cells decide the kind, and afterwards the model does. Either way a cell that does
not fit is an error that names it, and never a reason to change the kind of the whole column.
"""

import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from sapwood.cli._dialect import Dialect
from sapwood.cli._times import Reading, formatted, punctuation, readings, time_kind
from sapwood.data._columns import Array, Categories, Column, Kind, Numbers, code_type
from sapwood.data._number_text import telling_level
from sapwood.data._objects import factorize
from sapwood.data._warnings import warn
from sapwood.files._sheet import Masked, Sheet, folded, literal, masked_column
from sapwood.files._wording import quoted

# These are missing among numbers and times. Among text, "NA" may be Namibia.
_NO_VALUE = frozenset(["na", "n/a", "#n/a", "nan", "nat", "null", "none", "?", "<na>", "\\n"])
_TRUTHS = {"true": 1, "false": 0}
_SAMPLE = 1000
_SPACES = "[ \u00a0\u202f]"


class CellReader:
    """`as_text` says whether the user could yet declare this column categorical."""

    def __init__(
        self, sheet: Sheet, position: int, dialect: Dialect, as_text: bool = False
    ) -> None:
        self._sheet, self._position, self._dialect = sheet, position, dialect
        self._title, self._type = sheet.title(position), sheet.types[position]
        self._name, self._may_be_text = shlex.quote(sheet.names[position]), as_text
        self._cell = f"c{position}"
        if dialect.missing and self._type == "VARCHAR":
            words = ", ".join(literal(word.strip()) for word in dialect.missing)
            self._cell = f"CASE WHEN trim(c{position}) NOT IN ({words}) THEN c{position} END"
        self._is_typed = sheet.separator is None

    def inferred(self) -> Column:
        if self._sheet.names[self._position] in self._sheet.declared:
            return self.categories()
        if self._type != "VARCHAR":
            return self._typed()
        if not self._is_typed:
            numbers, strays = self._numbers()
            if not strays and (numbers.count() or not self._levels().levels):
                self._refuse_codes()
                return self._finished_numbers(numbers)
        text = self._levels()
        if not self._is_typed and (kind := self._time_kind(text.levels)):
            return self._times(kind)
        if (level := telling_level(text, text.levels)) is None:
            return text if self._is_typed else self._tidied(text)
        if not self._is_typed:
            self._refuse(strays[0], Kind.NUMBER)
        raise ValueError(
            f"{self._holding(np.argmax(text.codes == text.levels.index(level)))} as text, though "
            f"the column looks like numbers. Give --numeric {self._name}, or if they are codes, "
            f"--categorical {self._name}."
        )

    def categories(self) -> Categories:
        """Numbered ones if they are plain numbers, as a data frame's would be."""
        if self._type != "VARCHAR":
            return self._typed().categories()
        if not self._is_typed:
            numbers, strays = self._numbers()
            if not strays and numbers.count() and self._first(self._is_code) is None:
                return self._finished_numbers(numbers).categories()
        return self._levels()

    def of_kind(self, kind: Kind, levels: Sequence[str] = ()) -> Column:
        """Text is matched to `levels`. A typed column is as it is, for the model to judge."""
        if self._type != "VARCHAR":
            return self._typed()
        if kind == Kind.TEXT:
            return self._levels() if self._is_typed else self._matched(levels)
        if kind != Kind.NUMBER:
            return self._times(kind)
        numbers, strays = self._numbers()
        if strays:
            self._refuse(strays[0], kind)
        return self._finished_numbers(numbers)

    def as_written(self) -> Array:
        is_plain = self._type in ("DOUBLE", "BIGINT", "BOOLEAN")
        cells = self._sheet.fetch(f"c{self._position}{'' if is_plain else '::VARCHAR'}")
        return np.where(np.ma.getmaskarray(cells), np.array(None), cells.data.astype(object))

    def _typed(self) -> Column:
        return _settled(self._sheet.typed(self._position, f"Give --ignore {self._name}."))

    def _column(self, values: Array) -> Column:
        return _settled(masked_column(self._title, values))

    # Numbers

    @property
    def _digits(self) -> str:
        """The cell with a decimal point and no other mark, or NULL if its marks are amiss."""
        cell, decimal, thousands = self._cell, self._dialect.decimal_mark, self._dialect.thousands
        if thousands:
            mark = _SPACES if thousands == " " else f"[{thousands}]"
            grouped = rf"\s*[+-]?\d{{1,3}}({mark}\d{{2,3}})*{mark}\d{{3}}([{decimal}]\d*)?\s*"
            cell = f"""CASE WHEN regexp_full_match({cell}, {literal(grouped)})
                       THEN regexp_replace({cell}, {literal(mark)}, '', 'g') ELSE {cell} END"""
        if decimal == ",":
            cell = f"CASE WHEN NOT contains({cell}, '.') THEN replace({cell}, ',', '.') END"
        return f"CASE WHEN NOT contains({self._cell}, '_') THEN {cell} END"  # 1_2 is not 12

    @property
    def _is_code(self) -> str:
        return f"regexp_full_match({self._cell}, '\\s*0\\d+\\s*')"

    def _numbers(self) -> tuple[Masked, list[int]]:
        return self._parsed(f"try_cast({self._digits} AS DOUBLE)", _TRUTHS)

    def _finished_numbers(self, numbers: Masked) -> Column:
        self._note_gaps(numbers)
        if self._sheet.separator == ";" and not self._dialect.decimal:
            self._refuse_points()
        if (np.abs(numbers.filled(0)) >= 2**53).any():  # where doubles would merge whole numbers
            for kind in ("BIGINT", "UBIGINT"):
                is_whole = f"regexp_full_match({self._digits}, '\\s*[+-]?\\d+\\s*')"
                cast = f"CASE WHEN {is_whole} THEN try_cast({self._digits} AS {kind}) END"
                if (whole := self._sheet.fetch(cast)).count() == numbers.count():
                    return self._column(whole)
        is_flag = f"lower(trim({self._cell})) IN ('true', 'false')"
        if np.isin(numbers.filled(0), (0, 1)).all() and self._first(is_flag) is not None:
            return self._column(numbers.astype(bool))
        return self._column(numbers)

    def _refuse_codes(self) -> None:
        if (row := self._first(self._is_code)) is not None:
            raise ValueError(
                f"{self._holding(row)}, which may be a code and not a number. Give --categorical "
                f"{self._name} or --numeric {self._name}."
            )

    def _refuse_points(self) -> None:
        """Those who divide cells with semicolons often write 1.234 for a thousand and more."""
        grouped = f"regexp_full_match({self._cell}, '\\s*-?[1-9]\\d{{0,2}}\\.\\d{{3}}\\s*')"
        row = self._first(grouped)
        if (
            row is not None
            and self._first(f"contains({self._cell}, '.') AND NOT {grouped}") is None
        ):
            raise ValueError(
                f"{self._holding(row)}, whose point may mark decimals or thousands. Give "
                "--decimal '.', or else --decimal ',' --thousands '.'."
            )

    # Times

    def _time_kind(self, levels: Sequence[str]) -> Kind | None:
        sample = [x for x in levels[:: len(levels) // _SAMPLE + 1] if folded(x) not in _NO_VALUE]
        given = self._dialect.date_format
        fits = given and self._first(f"{formatted(f'trim({self._cell})', given)} IS NOT NULL")
        return time_kind(sample, has_format=bool(given) and fits is not None)

    def _times(self, kind: Kind) -> Column:
        fitting: list[tuple[Reading, Masked]] = []
        furthest = 0
        text = f"trim({self._cell})"
        marks = self._sheet.fetch(f"DISTINCT {punctuation(text)}").compressed().tolist()
        for reading in readings(text, kind, self._dialect.date_format or [], marks):
            times, strays = self._parsed(reading.sql, {})
            if strays:
                furthest = max(furthest, strays[0])
                continue
            fitting.append((reading, times))
            if not reading.formats:
                break
        if not fitting:
            self._refuse(furthest, kind)
        (reading, times), *others = fitting
        for other, rival in others:
            if (differ := (times != rival).filled(False)).any():
                self._refuse_order(int(np.argmax(differ)), reading, other)
        self._note_gaps(times)
        column = self._column(times.astype("m8[us]" if kind == Kind.DURATION else "M8[us]"))
        assert isinstance(column, Numbers)
        return replace(column, kind=kind)

    def _refuse_order(self, row: int, *orders: Reading) -> NoReturn:
        def option(order: Reading) -> str:
            cases = " ".join(
                f"WHEN {formatted(f'trim({self._cell})', [x])} IS NOT NULL THEN {literal(x)}"
                for x in order.formats
            )
            return f"--date-format {shlex.quote(self._sheet.cell(f'CASE {cases} END', row))}"

        raise ValueError(
            f"{self._holding(row)}, and no date in the column tells the order of day, month and "
            f"year. Give {' or '.join(map(option, orders))}."
        )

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

    def _tidied(self, text: Categories) -> Categories:
        """Spellings that differ only in case or width become the commonest of them."""
        counts = np.bincount(text.codes[text.codes >= 0], minlength=len(text.levels))
        keys = list(map(folded, text.levels))
        commonest = {keys[i]: text.levels[i] for i in np.argsort(counts, kind="stable").tolist()}
        apart = f" To keep them apart, give --categorical {self._name}."
        return self._respelt(text, [commonest[key] for key in keys], apart)

    def _matched(self, known: Sequence[str]) -> Categories:
        text, exact = self._levels(known), set(known)
        if exact.issuperset(text.levels):
            return text
        loose: dict[str, str | None] = {}
        for level in known:
            key = folded(level)
            loose[key] = None if key in loose else level
        spellings = [x if x in exact else loose.get(folded(x)) or x for x in text.levels]
        unseen = np.isin(text.codes, [i for i, x in enumerate(spellings) if x not in exact])
        if exact and unseen.any():
            warn(
                f"{self._holding(unseen.argmax())}, which the model has not seen. Such cells, "
                f"{unseen.sum():,} in all, count as missing."
            )
        return self._respelt(text, spellings, "")

    def _respelt(self, text: Categories, spellings: list[str], advice: str) -> Categories:
        changed = [i for i, level in enumerate(text.levels) if level != spellings[i]]
        if not changed:
            return text
        row = int(np.argmax(np.isin(text.codes, changed)))
        warn(
            f"{self._holding(row)}, which is read as {quoted(spellings[text.codes[row]])}.{advice}"
        )
        return _recoded(text.codes, spellings)

    # What they share

    def _distinct(self, where: str = "true") -> tuple[Array, list[str]]:
        cells = self._sheet.fetch(self._cell, where)
        return factorize(
            self._title, np.where(np.ma.getmaskarray(cells), np.array(None), cells.data)
        )

    def _parsed(self, sql: str, words: Mapping[str, int]) -> tuple[Masked, list[int]]:
        """The values of `sql` or else of `words`, and the first row that has none but should."""
        values = self._sheet.fetch(sql)
        failed = np.flatnonzero(np.ma.getmaskarray(values))
        if not len(failed):
            return values, []
        codes, cells = self._distinct(f"({sql}) IS NULL")
        keys = [*(cell.strip().lower() for cell in cells), ""]
        is_word = np.array([key in words for key in keys])[codes]
        if is_word.any():
            values = values.copy()
            values[failed[is_word]] = np.array([words.get(key, 0) for key in keys])[codes[is_word]]
        is_gap = np.array([not key or key in _NO_VALUE for key in keys])[codes]
        return values, failed[~is_word & ~is_gap][:1].tolist()

    def _note_gaps(self, values: Masked) -> None:
        if np.ma.is_masked(values) and self._position not in self._sheet.noted:
            words = ", ".join(map(literal, sorted(_NO_VALUE)))
            if (row := self._first(f"lower(trim({self._cell})) IN ({words})")) is not None:
                self._sheet.noted.add(self._position)
                warn(f"{self._holding(row)}, which counts as missing.")

    def _first(self, condition: str) -> int | None:
        holds = self._sheet.fetch(condition).filled(False)
        return int(np.argmax(holds)) if holds.any() else None

    def _holding(self, row: Any) -> str:
        return self._sheet.holding(self._position, int(row))

    def _refuse(self, row: int, kind: Kind) -> NoReturn:
        cell = self._sheet.cell(self._cell, row).strip()
        fixes, has_digit = ["Mend the cell"], re.search(r"\d", cell)
        if marks := kind == Kind.NUMBER and _marks_for(cell):
            fixes = [f"Give {marks}"]
        elif kind in (Kind.TIMESTAMP, Kind.ZONED_TIMESTAMP) and has_digit:
            fixes.append("give its --date-format")
        elif cell.isprintable() and len(cell) < 30 and (cell[:1] == "#" or not has_digit):
            fixes.append(f"give --missing={shlex.quote(cell)} if it stands for no value")
        if self._may_be_text:
            fixes.append(f"give --categorical {self._name} if the values are categories")
        raise ValueError(
            f"{self._holding(row)}, where there should be {kind.phrase}. {', or '.join(fixes)}."
        )


def _settled(column: Column) -> Column:
    """So that no estimator asks again whether its text is numbers."""
    return replace(column, type_name="categories") if isinstance(column, Categories) else column


def _marks_for(cell: str) -> str | None:
    """The options under which this would be a number."""
    ways = {
        "--decimal ',' or --thousands ','": r"\d{1,3},\d{3}",
        "--decimal ','": r"\d*,\d+([eE].*)?",
        "--thousands ','": r"\d{1,3}(,\d{2,3})+(\.\d*)?",
        "--decimal ',' --thousands '.'": r"\d{1,3}(\.\d{3})+(,\d*)?",
        "--decimal '.'": r"\d*\.\d+",
        "--thousands ' '": rf"\d{{1,3}}({_SPACES}\d{{3}})+(\.\d*)?",
        "--decimal ',' --thousands ' '": rf"\d{{1,3}}({_SPACES}\d{{3}})+,\d*",
        '--thousands "\'"': r"\d{1,3}('\d{3})+(\.\d*)?",
    }
    return next((k for k, x in ways.items() if re.fullmatch(f"[+-]?{x}", cell, re.ASCII)), None)


def _recoded(codes: Array, spellings: Sequence[str | None]) -> Categories:
    """The column whose codes stand for these spellings, with its levels distinct and sorted."""
    levels = sorted({x for x in spellings if x is not None})
    places: dict[str | None, int] = {level: place for place, level in enumerate(levels)}
    new = np.array([*(places.get(x, -1) for x in spellings), -1], code_type(len(levels)))
    return Categories(Kind.TEXT, "categories", new[codes], levels)
