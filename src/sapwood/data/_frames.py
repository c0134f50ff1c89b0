"""The columns of pandas, polars and Arrow tables.

narwhals gives all three one path. A pandas column takes it only if NumPy and pandas's own
`factorize` cannot read it, because they are several times quicker on a single row.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sapwood.data._arrays import array_column, typed_values
from sapwood.data._columns import Categories, Column, Kind, Numbers, Values, code_type
from sapwood.data._objects import object_column


def pandas_column(title: str, series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return array_column(title, series.to_numpy())
    family = type(dtype).__name__
    if family in ("CategoricalDtype", "StringDtype", "IntervalDtype"):
        places, distinct = series.array.factorize()
        if family == "CategoricalDtype" and dtype.categories.dtype.kind != "O":
            levels = pandas_column(title, distinct.categories.take(distinct.codes).to_series())
        else:
            levels = object_column(
                f"the list of categories of {title}", np.asarray(distinct, object)
            )
        return levels.categories().take(places, "text" if family == "StringDtype" else "categories")
    if family == "ArrowDtype":
        return series_column(
            title, nw.from_native(series.array.__arrow_array__(), series_only=True)
        )
    if family == "PeriodDtype":
        return pandas_column(title, series.dt.start_time)
    if family == "SparseDtype":
        return pandas_column(title, series.sparse.to_dense())
    return series_column(title, nw.from_native(series, series_only=True))


def series_column(title: str, series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if dtype == nw.Categorical and series.implementation.is_pyarrow():
        native = series.to_native()  # a dictionary, whose values need not be text
        decoded = nw.from_native(native.cast(native.type.value_type), series_only=True)
        return series_column(title, decoded).categories()
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _text_column(series.cast(nw.String))
    if isinstance(dtype, nw.Datetime):
        kind = Kind.ZONED_TIMESTAMP if dtype.time_zone else Kind.TIMESTAMP
    elif dtype in (nw.Date, nw.Duration):
        kind = Kind.TIMESTAMP if dtype == nw.Date else Kind.DURATION
    elif dtype == nw.Boolean or (dtype.is_numeric() and not _may_pass_64_bits(dtype)):
        kind = Kind.NUMBER
    else:
        return object_column(title, np.fromiter(series.to_list(), object, len(series)))
    return Numbers(kind, str(dtype), lambda rows: _values(series[rows]))


def _may_pass_64_bits(dtype: nw.dtypes.DType) -> bool:
    return dtype in (nw.Int128, nw.UInt128) or (isinstance(dtype, nw.Decimal) and dtype.scale == 0)


def _values(series: nw.Series[Any]) -> Values:
    dtype = series.dtype
    if dtype.is_decimal():
        series = series.cast(nw.Float64)
    elif (dtype.is_integer() or dtype == nw.Boolean) and series.null_count():
        # NumPy would hold these as doubles, or as objects.
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return Values(filled.to_numpy(), series.is_null().to_numpy())
    return typed_values(series.to_numpy())


def _text_column(series: nw.Series[Any]) -> Categories:
    levels = series.drop_nulls().unique().to_list()
    codes = np.full(len(series), -1, code_type(len(levels)))
    if levels:
        places = series.replace_strict(levels, range(len(levels)), return_dtype=nw.Int32)
        codes[:] = places.fill_null(-1).to_numpy()
    return Categories(Kind.TEXT, "text", codes, levels)
