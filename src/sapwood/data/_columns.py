"""The two column types that all input is converted to: numbers, and coded categories."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sapwood.data._gpu import array_module
from sapwood.data._zones import ZoneSample

Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]

NOT_A_TIME = np.iinfo(np.int64).min
EXACT_BELOW = 2**53  # from here on, doubles skip whole numbers


class Kind(IntEnum):
    """The core's ColumnKind."""

    NUMBER = 0
    TIMESTAMP = 1
    ZONED_TIMESTAMP = 2
    DURATION = 3
    TEXT = 4
    NUMBER_CATEGORY = 5
    FREE_TEXT = 6  # a feature's kind. A table's column arrives as TEXT

    @property
    def is_categorical(self) -> bool:
        return self in (Kind.TEXT, Kind.NUMBER_CATEGORY)

    @property
    def is_time(self) -> bool:
        return self in TIME_KINDS

    @property
    def phrase(self) -> str:
        return (
            "numbers",
            "dates or times with no time zone",
            "times with a time zone",
            "durations or times of day",
            "text",
            "numbered categories",
            "free text",
        )[self]


TIME_KINDS = (Kind.TIMESTAMP, Kind.ZONED_TIMESTAMP, Kind.DURATION)


class Form(NamedTuple):
    """A column's storage type: its dtype, and for times the nanoseconds in one unit."""

    dtype: np.dtype[Any]
    tick: int


class Values(NamedTuple):
    """Some rows of one column, in a type that the core reads. Free text is objects: str or None."""

    array: Array
    missing: Mask | None = None  # besides NaN and NOT_A_TIME
    tick: int = 0  # for times: the nanoseconds in one unit

    def take(self, rows: Array | slice) -> "Values":
        missing = None if self.missing is None else self.missing[rows]
        return Values(self.array[rows], missing, self.tick)

    def held_as(self, form: Form) -> "Values":
        if (self.array.dtype, self.tick) == form:
            return self
        gaps, factor = self.gaps(), self.tick // form.tick if form.tick else 1
        array = np.where(gaps, 0, self.array).astype(form.dtype)
        if factor > 1 and (abs(array) > np.iinfo(np.int64).max // factor).any():
            raise ValueError(
                "A column's times come in several units, and some do not fit the finest. Give "
                "them one unit."
            )
        return Values(array * factor if factor > 1 else array, gaps, form.tick)

    def gaps(self) -> Mask:
        gaps: Mask = self.array == NOT_A_TIME if self.tick else self.array != self.array
        return gaps if self.missing is None else gaps | self.missing

    def may_be_rounded(self) -> bool:
        """Whether they are doubles so large that they skip whole numbers."""
        is_float = self.array.dtype.kind == "f"
        return is_float and bool(((abs(self.array) >= EXACT_BELOW) & ~self.gaps()).any())


@dataclass(frozen=True)
class Numbers:
    """A numeric column. Any conversion is done lazily, for one range of rows at a time."""

    kind: Kind
    type_name: str
    read: Callable[[slice], Values]
    unrounded: Callable[[], "Categories"] | None = None  # if its type has more digits than a double
    zone: Callable[[Array | slice], ZoneSample] | None = None  # of some rows, if it is zoned times
    date_order: int = 0  # the core's DateOrder, if it is times that were read from text

    def is_empty(self) -> bool:
        return bool(self.read(slice(None)).gaps().all())

    def take(self, rows: Array) -> "Numbers":
        """The column at these row indices."""
        whole, values = self.unrounded, self.read(slice(0, int(rows.max(initial=0)) + 1))
        unrounded = whole and cache(lambda: whole().take(rows, self.type_name))
        zone_of = self.zone
        zone = zone_of and (lambda some: zone_of(rows[some]))
        return replace(self, read=values.take(rows).take, unrounded=unrounded, zone=zone)

    def categories(self) -> "Categories":
        values = self.read(slice(None))
        if self.unrounded is not None and values.may_be_rounded():
            return self.unrounded()
        present, xp = ~values.gaps(), array_module(values.array)
        distinct, places = xp.unique(values.array[present], return_inverse=True)
        codes = xp.full(len(present), -1, code_type(len(distinct)))
        codes[present] = places
        unit = "" if self.kind == Kind.NUMBER else f" {self.kind.name.lower()}"
        levels = [number_level(number * (values.tick or 1)) + unit for number in distinct.tolist()]
        return Categories(Kind.NUMBER_CATEGORY, self.type_name, codes, levels)


@dataclass(frozen=True)
class Categories:
    """A categorical column. A code is an index into `levels`, or -1 for a missing value."""

    kind: Kind
    type_name: str
    codes: Array
    levels: Sequence[str]
    ordered: bool = False  # if so, `levels` has all that a file declares, from lowest to highest
    is_unrounded: bool = False  # whether its levels have more digits than a double holds

    def is_empty(self) -> bool:
        return bool((self.codes < 0).all())

    def categories(self) -> "Categories":
        return self

    def take(self, places: Array, type_name: str) -> "Categories":
        """The column at these row indices. An index of -1 gives a missing value."""
        codes = np.concatenate([self.codes, [-1]]).astype(code_type(len(self.levels)))[places]
        return replace(self, type_name=type_name, codes=codes)


Column: TypeAlias = Numbers | Categories


class Declared(NamedTuple):
    """The categories that a column's type lists, whether or not they occur."""

    kind: Kind
    levels: Sequence[str]
    ordered: bool


def code_type(levels: int) -> np.dtype[Any]:
    return np.min_scalar_type(-max(levels, 1))


def kind_of_level(level: str) -> Kind:
    """The kind of a level's value. A time's level is its nanoseconds and then its kind."""
    return Kind[level.partition(" ")[2].upper() or "NUMBER"]


def number_level(number: float) -> str:
    """A number's level: the same for 3 and 3.0, and for 0.1 in any precision."""
    if not isinstance(number, float) or number.is_integer():
        return str(int(number))
    if abs(number) < 2**24 and float(np.float32(number)) == number:
        number = float(str(np.float32(number)))
    return repr(number)


def exact_level(number: Any) -> str:
    """As `number_level`, for any type of number. A whole one keeps all its digits."""
    is_whole = math.isfinite(number) and number == int(number)
    return number_level(int(number) if is_whole else float(number))


def rounded_level(level: str) -> str:
    return number_level(float(level))


def were_rounded(levels: Sequence[str]) -> bool:
    """Whether a feature learnt long ids as doubles, as those of model format 4 and earlier did."""
    are_doubles = all(rounded_level(level) == level for level in levels)
    return are_doubles and any(EXACT_BELOW <= abs(float(level)) < math.inf for level in levels)
