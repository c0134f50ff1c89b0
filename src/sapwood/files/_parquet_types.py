"""Unifies Arrow types across the files of a table, and converts Arrow arrays to columns.

A column is read as it would be from an Arrow table in Python. The exception is for models of format
4 and earlier, which learnt durations, periods, bytes and long decimals differently.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from sapwood.data._columns import Categories, Column, Kind, were_rounded
from sapwood.data._frames import pandas_column, series_column
from sapwood.data._objects import as_text

TEXT = pa.large_string()
BYTES = pa.large_binary()

_MS_PER_INTERVAL_PART = np.array([30 * 86_400_000, 86_400_000, 1])  # months, days, milliseconds
_ESCAPED = re.compile(rb"""[^ -~]|["'\\]""")
_KEY_TYPES = {
    Kind.NUMBER: [pa.int64(), pa.uint64(), pa.float64(), pa.bool_()],
    Kind.TIMESTAMP: [pa.date32(), pa.timestamp("us"), pa.timestamp("ns")],
    Kind.ZONED_TIMESTAMP: [pa.timestamp("us", "UTC"), pa.timestamp("ns", "UTC")],
}


def plain_type(own: pa.DataType) -> pa.DataType:
    """The canonical type among those in which Arrow may hold the same values."""
    if isinstance(own, pa.DictionaryType):
        return plain_type(own.value_type)
    if own in (pa.string(), pa.string_view()) or isinstance(own, pa.JsonType):
        return TEXT
    if own in (pa.binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(own):
        return BYTES
    return pa.float32() if own == pa.float16() else own


def joined_type(*types: pa.DataType) -> pa.DataType | None:
    """The common type, if these differ only in unit, precision or zone, or one is the null type.

    Times take the first zone.
    """
    if zones := [each.tz for each in types if getattr(each, "tz", None)]:
        types = tuple(
            pa.timestamp(x.unit, zones[0]) if getattr(x, "tz", None) else x for x in types
        )
    if len({each.id for each in types} - {pa.null().id}) == 1:
        with suppress(pa.ArrowException):
            schemas = [pa.schema({"column": each}) for each in types]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return None


def as_type(array: pa.Array, wanted: pa.DataType) -> pa.Array:
    if array.null_count == len(array):
        return pa.nulls(len(array), wanted)
    if pa.types.is_fixed_size_binary(array.type) and pa.types.is_duration(wanted):
        cells = b"".join(array.fill_null(bytes(12)).to_pylist())
        counts = np.frombuffer(cells, "<u4").reshape(-1, 3) @ _MS_PER_INTERVAL_PART
        array = pa.array(counts, pa.duration("ms"), mask=np.asarray(array.is_null()))
    return array if array.type == wanted else array.cast(wanted)


def key_as(text: pa.ChunkedArray, kind: Kind) -> pa.ChunkedArray:
    """A partition key as values of this kind, or as text if it cannot be cast."""
    for wanted in _KEY_TYPES.get(kind, []):
        with suppress(pa.ArrowInvalid):
            return text.cast(wanted)
    return text


def arrow_column(
    title: str, array: pa.ChunkedArray, kind: Kind | None = None, levels: Sequence[str] = ()
) -> Column:
    """`kind` and `levels` are those that a model has learnt for the column, if any."""
    own = array.type
    is_of_pandas = getattr(own, "extension_name", "").startswith("pandas.")
    if kind == Kind.NUMBER and (pa.types.is_duration(own) or is_period(own)):
        array = array.cast(pa.int64())
    elif is_of_pandas:
        return pandas_column(title, array.to_pandas())
    elif own == BYTES and levels:
        return _bytes_like(array, set(levels))
    elif pa.types.is_decimal(own) and own.scale == 0:
        if kind == Kind.NUMBER and were_rounded(levels):
            array = array.cast(TEXT).cast(pa.float64())  # as they were learnt
        else:
            with suppress(pa.ArrowInvalid):  # far faster than converting each Decimal
                array = array.cast(pa.int64())
    return series_column(title, nw.from_native(array, series_only=True))


def is_period(own: pa.DataType) -> bool:
    return getattr(own, "extension_name", "") == "pandas.period"


def _bytes_like(array: pa.ChunkedArray, known: set[str]) -> Categories:
    coded = array.combine_chunks().dictionary_encode()
    levels = []
    for cell in coded.dictionary.to_pylist():
        escaped = _ESCAPED.sub(lambda byte: rb"\x%02X" % ord(byte[0]), cell).decode()
        levels.append(escaped if escaped in known else as_text(cell))
    return Categories(Kind.TEXT, "text", coded.indices.fill_null(-1).to_numpy(), levels)


def in_order(column: Categories, levels: Sequence[str]) -> Categories:
    """The same column with all these levels, from lowest to highest."""
    places = {level: place for place, level in enumerate(levels)}
    codes = np.array([places.get(level, -1) for level in column.levels], np.intp)
    listed = replace(column, codes=codes, levels=levels, ordered=True)
    return listed.take(column.codes, "categories")
