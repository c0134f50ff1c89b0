"""One-dimensional NumPy arrays of any dtype, as columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sapwood.data._columns import Array, Categories, Column, Kind, Mask, Numbers, Values, code_type
from sapwood.data._gpu import exportable
from sapwood.data._objects import object_column


def as_array(values: Any) -> Array:
    """As numpy.asarray, except that masks are kept, and a list's numbers stay as they are.

    NumPy would round large integers beside floats, and turn numbers into the text or the durations
    that are beside them.
    """
    if not isinstance(values, list | tuple):
        return values if isinstance(values, np.ma.MaskedArray) else np.asarray(exportable(values))
    types = set(map(type, values))
    if any(issubclass(kind, np.ma.MaskedArray) for kind in types):
        cells = [x.data if isinstance(x, np.ma.MaskedArray) else x for x in values]
        masked: Array = np.ma.array(as_array(cells), mask=list(map(np.ma.getmaskarray, values)))
        return masked
    array = np.asarray(values)
    if (
        array.dtype.kind in "US"
        or (array.dtype.kind in "Mm" and np.ndarray not in types)
        or (array.dtype == float and (np.abs(array) >= 2**53).any())
    ):
        return np.asarray(values, dtype=object)
    return array


def concatenated(pieces: Sequence[Array]) -> Array:
    """Text and numbers are joined as objects, since NumPy would turn the numbers into text."""
    is_mixed = len({piece.dtype.kind in "US" for piece in pieces}) > 1
    return np.concatenate(pieces, dtype=object if is_mixed else None)


def is_readable(dtype: np.dtype[Any]) -> bool:
    """Whether the core reads this type as it is."""
    return dtype.isnative and (dtype.kind in "biu" or dtype.char in "fd")


def readable(array: Array) -> Array:
    """Real numbers in the nearest type that the core reads."""
    if is_readable(array.dtype):
        return array
    if array.dtype.kind == "f":
        return array.astype(np.float32 if array.dtype.itemsize <= 4 else np.float64)
    return array.astype(array.dtype.newbyteorder("="))


def typed_values(array: Array, missing: Mask | None = None) -> Values:
    """Real numbers, dates or durations."""
    if array.dtype.kind not in "Mm":
        return Values(readable(array), missing)
    unit, count = np.datetime_data(array.dtype)
    if unit in ("Y", "M", "generic", "ps", "fs", "as"):  # no whole number of nanoseconds
        unit, count = "s" if unit in "YM" else "ns", 1
        array = array.astype(f"{array.dtype.kind}8[{unit}]")
    tick = int(np.timedelta64(count, unit) // np.timedelta64(1, "ns"))  # type: ignore[call-overload]
    return Values(readable(array).view(np.int64), missing, tick)


def array_column(title: str, array: Array, missing: Mask | None = None) -> Column:
    """`title` names the column in errors."""
    code = array.dtype.kind
    if code in "biufMm":
        kind = Kind.TIMESTAMP if code == "M" else Kind.DURATION if code == "m" else Kind.NUMBER
        return Numbers(
            kind,
            array.dtype.name,
            lambda rows: typed_values(array[rows], None if missing is None else missing[rows]),
        )
    if code == "U" and missing is None:
        levels, codes = np.unique(array, return_inverse=True)
        return Categories(Kind.TEXT, "text", codes.astype(code_type(len(levels))), levels.tolist())
    if code in "OUST":
        objects = array.astype(object, copy=missing is not None)
        if missing is not None:
            objects[missing] = None
        return object_column(title, objects)
    problem = "Complex data not supported" if code == "c" else "Sapwood cannot read that"
    raise ValueError(f"{title} holds {array.dtype}. {problem}: convert it to real numbers or text.")
