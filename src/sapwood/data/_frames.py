"""The columns of pandas, polars and Arrow tables.

All three are read through narwhals, except that a pandas column is read with NumPy or pandas's
own `factorize` where possible, because those are several times quicker on a single row.
"""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sapwood import _core
from sapwood.data._arrays import array_column, typed_values
from sapwood.data._columns import (
    Array,
    Categories,
    Column,
    Declared,
    Kind,
    Numbers,
    Values,
    code_type,
)
from sapwood.data._gpu import is_cudf, on_host
from sapwood.data._objects import factorize, object_column, unrounded
from sapwood.data._zones import ZoneSample

_CATEGORICAL_DTYPES = ("CategoricalDtype", "StringDtype", "IntervalDtype")


def pandas_column(title: str, series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return array_column(title, series.to_numpy())
    family = type(dtype).__name__
    if family in _CATEGORICAL_DTYPES:
        places, distinct = series.array.factorize()
        if family == "CategoricalDtype" and dtype.categories.dtype.kind != "O":
            levels = pandas_column(title, distinct.categories.take(distinct.codes).to_series())
        else:
            levels = object_column(
                f"the list of categories of {title}", np.asarray(distinct, object)
            )
        if family == "StringDtype":  # it is text even if it has no values
            return replace(levels.categories().take(places, "text"), kind=Kind.TEXT)
        return levels.categories().take(places, "categories")
    if family == "ArrowDtype":
        return series_column(
            title, nw.from_native(series.array.__arrow_array__(), series_only=True)
        )
    if family == "PeriodDtype":
        return pandas_column(title, series.dt.start_time)
    if family == "SparseDtype":
        return pandas_column(title, series.sparse.to_dense())
    column = series_column(title, nw.from_native(series, series_only=True))
    if family == "DatetimeTZDtype":  # narwhals gives only the zone's name, which some lack
        assert isinstance(column, Numbers)
        return replace(column, zone=lambda _: ZoneSample.of_zone(dtype.tz))
    return column


def pandas_record(frame: Any, names: list[str], categorical: set[str]) -> dict[str, Any] | None:
    """A one-row frame as a dict, or None if that would lose what a column's dtype means.

    One conversion of the whole row is several times quicker than taking out each column.
    """
    dtypes = frame.dtypes.tolist()
    for name, dtype in zip(names, dtypes, strict=True):
        is_plain = isinstance(dtype, np.dtype) and dtype.kind in "biufMmO"
        if not is_plain and not (
            name in categorical and type(dtype).__name__ in _CATEGORICAL_DTYPES
        ):
            return None
    # to_numpy would convert every category, and iloc may round numbers to a type that all share.
    row = None if all(isinstance(dtype, np.dtype) for dtype in dtypes) else frame.iloc[0]
    cells = row if row is not None and row.dtype == object else frame.to_numpy(object)[0]
    record = dict(zip(names, cells.tolist(), strict=True))
    return record if len(record) == len(names) else None


def series_column(title: str, series: nw.Series[Any]) -> Column:
    series, dtype = series.alias("column"), series.dtype  # polars takes some names for patterns
    if dtype == nw.Categorical and series.implementation.is_pyarrow():
        decoded = series_column(title, _decoded(series.to_native())).categories()
        return replace(decoded, type_name="categories")
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _text_column(series.cast(nw.String), "text" if dtype == nw.String else "categories")
    if isinstance(dtype, nw.Datetime):
        kind = Kind.ZONED_TIMESTAMP if dtype.time_zone else Kind.TIMESTAMP
    elif dtype in (nw.Date, nw.Duration, nw.Time):
        kind = Kind.TIMESTAMP if dtype == nw.Date else Kind.DURATION
    elif dtype == nw.Boolean or (dtype.is_numeric() and not _may_pass_64_bits(dtype)):
        kind = Kind.NUMBER
    else:
        return object_column(title, _objects(series))
    exact = (lambda: unrounded(*factorize(title, _objects(series)))) if dtype.is_decimal() else None
    name = getattr(dtype, "time_zone", None)
    zone = (lambda _: ZoneSample.of_zone(name)) if name else None
    return Numbers(kind, str(dtype), lambda rows: _values(series[rows]), exact, zone)


def _objects(series: nw.Series[Any]) -> Array:
    return np.fromiter(series.to_list(), object, len(series))


def declared_values(vector: Any) -> tuple[Any, bool] | None:
    """A categorical vector's own list of categories, and whether that is ordered."""
    dtype = getattr(vector, "dtype", None)
    if dtype is not None and type(dtype).__name__ == "CategoricalDtype":
        return on_host(dtype.categories).to_series(), is_ordered(vector)
    if dtype is not None and type(dtype).__name__ == "Enum":
        return dtype.categories, is_ordered(vector)
    if (whole := _arrow_dictionary(vector)) is not None:
        arrow = nw.dependencies.get_pyarrow()
        return arrow.chunked_array([whole.combine_chunks().dictionary]), is_ordered(vector)
    return None


def is_ordered(vector: Any) -> bool:
    """Whether its type lists categories from lowest to highest. A polars Enum always does."""
    whole = _arrow_dictionary(vector)
    dtype = getattr(vector, "dtype", None) if whole is None else whole.type
    return type(dtype).__name__ == "Enum" or bool(getattr(dtype, "ordered", False))


def _arrow_dictionary(vector: Any) -> Any:
    """The vector as a chunked array, or None unless it is an Arrow dictionary."""
    if type(getattr(vector, "dtype", None)).__name__ == "ArrowDtype":
        vector = vector.array.__arrow_array__()
    if type(getattr(vector, "type", None)).__name__ != "DictionaryType":
        return None
    arrow = nw.dependencies.get_pyarrow()
    return arrow.chunked_array(getattr(vector, "chunks", [vector]), vector.type)


def declared_levels(title: str, vector: Any) -> Declared | None:
    if (found := declared_values(vector)) is None:
        return None
    values, ordered = found
    kind, levels = _category_list(title, values)
    if ordered and (whole := _arrow_dictionary(vector)) is not None:
        arrow = nw.dependencies.get_pyarrow()  # each chunk has a list of its own
        lists = (
            _category_list(title, arrow.chunked_array([x.dictionary]))[1] for x in whole.chunks
        )
        levels = _core.merged_order(title, list(lists))
    return Declared(kind, levels, ordered)


def _category_list(title: str, values: Any) -> tuple[Kind, list[str]]:
    title = f"the list of categories of {title}"
    if nw.dependencies.is_pandas_series(values):
        listed = pandas_column(title, values).categories()
    else:
        listed = series_column(title, nw.from_native(values, series_only=True)).categories()
    levels = [listed.levels[code] for code in listed.codes.tolist() if code >= 0]
    return listed.kind, list(dict.fromkeys(levels))


def frame_columns(values: Any) -> list[Any] | None:
    """Each column of a data frame, as its library's own series type."""
    if nw.dependencies.is_pandas_dataframe(values) or (is_cudf(values) and values.ndim == 2):
        return [column for _, column in values.items()]
    held = nw.from_native(values, pass_through=True)
    return [x.to_native() for x in held.iter_columns()] if isinstance(held, nw.DataFrame) else None


def numpy_friendly(values: Any) -> Any:
    """A vector, as a list if its own conversion to NumPy would fail or could hide a null."""
    held = nw.from_native(values, allow_series=True, pass_through=True)
    is_frame = isinstance(held, nw.DataFrame) and held.shape[1] == 1
    series = held[:, 0] if is_frame else held
    if isinstance(series, nw.Series) and (series.null_count() or _may_pass_64_bits(series.dtype)):
        return held.rows() if is_frame else series.to_list()
    return values


def _decoded(dictionary: Any) -> nw.Series[Any]:
    """An Arrow dictionary's values, which need not be text."""
    arrow, values = nw.dependencies.get_pyarrow(), dictionary.type.value_type
    if str(values) == "string_view":  # Arrow cannot look these up
        values = arrow.large_string()
        dictionary = dictionary.cast(arrow.dictionary(dictionary.type.index_type, values))
    decoded: nw.Series[Any] = nw.from_native(dictionary.cast(values), series_only=True)
    return decoded


def _may_pass_64_bits(dtype: nw.dtypes.DType) -> bool:
    return dtype in (nw.Int128, nw.UInt128) or (isinstance(dtype, nw.Decimal) and dtype.scale == 0)


def _values(series: nw.Series[Any]) -> Values:
    dtype = series.dtype
    if dtype.is_decimal():
        series = series.cast(nw.String).cast(nw.Float64)  # a direct cast can miss by a last digit
    elif dtype == nw.Time:  # the first cast brings every unit to nanoseconds
        series = series.cast(nw.Time).cast(nw.Int64).cast(nw.Duration("ns"))
    elif dtype == nw.Boolean:
        series = series.cast(nw.UInt8)
    if series.dtype.is_integer() and series.null_count():  # NumPy would hold these as doubles
        return Values(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    return typed_values(series.to_numpy())


def _text_column(series: nw.Series[Any], type_name: str) -> Categories:
    levels = series.drop_nulls().unique().to_list()
    codes = np.full(len(series), -1, code_type(len(levels)))
    if levels:
        places = series.replace_strict(levels, range(len(levels)), return_dtype=nw.Int32)
        codes[:] = places.fill_null(-1).to_numpy()
    return Categories(Kind.TEXT, type_name, codes, levels)
