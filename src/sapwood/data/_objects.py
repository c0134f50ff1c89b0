"""Columns of Python objects, whose kind has to be found from the values themselves."""

import datetime as dt
import math
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from sapwood.data._columns import (
    Array,
    Categories,
    Column,
    Kind,
    Numbers,
    Values,
    code_type,
    exact_level,
    number_level,
)
from sapwood.data._zones import ZoneSample

_FLOATS = {float, np.float64, np.float32, type(None)}
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)


def is_missing(value: Any) -> bool:
    """None, pandas.NA, or any NaN or NaT."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def factorize(title: str, objects: Array) -> tuple[Array, list[Any]]:
    """The distinct values that are not missing, and each row's index among them, or -1."""
    items = objects.tolist()
    try:
        places = dict.fromkeys(items, -1)
    except TypeError:
        items = [_hashable(title, item, row) for row, item in enumerate(items)]
        places = dict.fromkeys(items, -1)
    if any(issubclass(kind, dt.datetime) for kind in set(map(type, places))):
        items = list(map(_with_fixed_offset, items))
        places = dict.fromkeys(items, -1)
    distinct = [value for value in places if not is_missing(value)]
    places.update(zip(distinct, range(len(distinct)), strict=True))
    codes = np.fromiter(map(places.__getitem__, items), code_type(len(distinct)), len(items))
    return codes, distinct


def interned(title: str, vector: Array) -> Array:
    """A copy in which equal strings are one object, to save memory."""
    if vector.dtype.kind not in "OT":
        return vector.copy()
    codes, distinct = factorize(title, vector.astype(object, copy=False))
    shared: Array = np.fromiter([*distinct, None], object)[codes]
    return shared


def _hashable(title: str, value: Any, row: int) -> Any:
    if value is np.ma.masked:
        return None
    try:
        hash(value)
    except TypeError:
        raise _unreadable(title, value, row) from None
    return value


def _with_fixed_offset(value: Any) -> Any:
    """Keeps apart the two 01:30s at the end of daylight saving, which Python treats as equal."""
    if isinstance(value, dt.datetime) and value.fold and (offset := value.utcoffset()) is not None:
        return value.replace(tzinfo=dt.timezone(offset))
    return value


def common_kind(title: str, codes: Array, distinct: list[Any]) -> Kind:
    """The one kind of all the values that `factorize` found."""
    kinds = list(map(_kind_of, distinct))
    for place, kind in enumerate(kinds):
        if kind is not None and kind == kinds[0]:
            continue
        row = int(np.argmax(codes == place))
        if kind is None:
            raise _unreadable(title, distinct[place], row)
        raise ValueError(
            f"{title} holds {distinct[0]!r} in row {np.argmax(codes == 0)} but "
            f"{distinct[place]!r} in row {row}. Convert all its values to one type."
        )
    return (kinds[0] if kinds else None) or Kind.NUMBER


def object_column(title: str, objects: Array) -> Column:
    types = set(map(type, objects))
    if types <= _FLOATS:
        return Numbers(Kind.NUMBER, "floats", lambda rows: Values(objects[rows].astype(np.float64)))
    codes, distinct = factorize(title, objects)
    kind = Kind.TEXT if types == {str} else common_kind(title, codes, distinct)
    if kind == Kind.TEXT:
        return Categories(kind, "text", codes, list(map(as_text, distinct)))
    typed = number_values(distinct) if kind == Kind.NUMBER else _times(distinct)
    array = np.append(typed.array, np.zeros(1, typed.array.dtype))  # what code -1 selects

    def zone(rows: Array | slice) -> ZoneSample:  # `distinct` merges one instant in two zones
        return ZoneSample.of_times(objects[rows][codes[rows] >= 0].tolist())

    return Numbers(
        kind,
        kind.phrase,
        lambda rows: Values(array[codes[rows]], codes[rows] < 0, typed.tick),
        lambda: unrounded(codes, distinct),
        zone if kind == Kind.ZONED_TIMESTAMP else None,
    )


def unrounded(codes: Array, numbers: list[Any]) -> Categories:
    """Numbered categories, with every digit of ids that neither 64 bits nor a double holds."""
    own = list(map(exact_level, numbers))
    places = {level: place for place, level in enumerate(sorted(set(own), key=Decimal))}
    ranks = np.array([places[level] for level in own])
    distinct = Categories(Kind.NUMBER_CATEGORY, "", ranks, list(places), is_unrounded=True)
    return distinct.take(codes, Kind.NUMBER.phrase)


def plain_cell(value: Any) -> tuple[Kind | None, str | int | float | None]:
    """The kind of one value, or None if it cannot be read; and what a column would hold for it."""
    kind = _kind_of(value)
    if (kind is not None or type(value).__name__ == "NAType") and is_missing(value):
        return Kind.NUMBER, None
    if kind is None:
        return None, None
    if kind == Kind.NUMBER:
        held = number_values([value])
        is_long = held.may_be_rounded() and math.isfinite(held.array[0])
        return kind, int(exact_level(value)) if is_long else held.array.item()
    try:
        return kind, as_text(value) if kind == Kind.TEXT else _nanoseconds(value)
    except (OverflowError, ValueError):  # a time beyond pandas's arithmetic
        return None, None


def as_text(value: Any) -> str:
    if type(value).__name__ == "Interval" and isinstance(value.left, Real):
        # pandas turns whole ends into floats when a column gains a missing value.
        ends = f"{number_level(float(value.left))}, {number_level(float(value.right))}"
        return f"{'(['[value.closed_left]}{ends}{')]'[value.closed_right]}"
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _kind_of(value: Any) -> Kind | None:
    if isinstance(value, str | bytes) or type(value).__name__ in ("Interval", "UUID"):
        return Kind.TEXT
    if isinstance(value, dt.timedelta | dt.time | np.timedelta64):
        return Kind.DURATION
    if isinstance(value, dt.date | np.datetime64) or type(value).__name__ == "Period":
        return Kind.ZONED_TIMESTAMP if getattr(value, "tzinfo", None) else Kind.TIMESTAMP
    return Kind.NUMBER if isinstance(value, Real | Decimal | np.bool_) else None


def _unreadable(title: str, value: Any, row: int) -> TypeError:
    return TypeError(
        f"{title} holds a {type(value).__name__} in row {row}. "
        "Each value of this argument must be a string, a number, a date or a duration."
    )


def number_values(distinct: list[Any]) -> Values:
    """Integers stay integers where they can, since doubles would merge large ones."""
    distinct = [
        x.item() if isinstance(x, np.generic) else x for x in distinct
    ]  # some overflow below
    if all(isinstance(x, Integral) or (abs(x) < 2.0**64 and x == int(x)) for x in distinct):
        integers = list(map(int, distinct))
        for dtype in (np.int64, np.uint64):
            if all(
                np.iinfo(dtype).min <= f(integers, default=0) <= np.iinfo(dtype).max
                for f in (min, max)
            ):
                return Values(np.array(integers, dtype))
    return Values(np.array(distinct, np.float64))


def _times(distinct: list[Any]) -> Values:
    """Microseconds reach every year that Python does, and nanoseconds are used only if needed."""
    nanoseconds = list(map(_nanoseconds, distinct))
    tick = 1 if any(count % 1000 for count in nanoseconds) else 1000
    return Values(np.array([count // tick for count in nanoseconds], np.int64), tick=tick)


def _nanoseconds(value: Any) -> int:
    value = getattr(value, "start_time", value)  # of a pandas period
    if isinstance(value, np.datetime64 | np.timedelta64):
        whole = value.astype(f"{value.dtype.kind}8[us]")
        rest = (value - whole).astype("m8[ns]")
        return int(whole.astype(np.int64)) * 1000 + int(rest.astype(np.int64))
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value, tzinfo=None)
    elif type(value) is dt.date:
        value = dt.datetime.combine(value, dt.time())
    if isinstance(value, dt.datetime):
        value -= _EPOCH.replace(tzinfo=dt.UTC) if value.tzinfo else _EPOCH
    return int(value // _MICROSECOND) * 1000 + getattr(value, "nanoseconds", 0)
