"""The columns of a cuDF frame, which are read on the GPU as those of its to_pandas() would be.

Only a column's distinct categories reach the host. cuDF does not name its stream, so all streams
are waited for before one of its results is used.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.data._columns import EXACT_BELOW, Categories, Column, Kind, Numbers, Values
from sapwood.data._frames import pandas_column
from sapwood.data._gpu import as_cupy, to_gpu, wait_for_all_streams


def cudf_column(title: str, series: Any) -> Column:
    dtype = series.dtype
    if dtype.name == "category":
        return _categories(title, series, "categories")
    if dtype.name in ("object", "str", "string"):  # cuDF's only objects are strings
        return replace(_categories(title, series, "text"), kind=Kind.TEXT)
    if getattr(dtype, "kind", "O") not in "biuf":
        raise ValueError(
            f"{title} holds {dtype}, but on a GPU it must hold numbers, text or categories. "
            "Convert it, or pass the frame's to_pandas()."
        )
    return Numbers(Kind.NUMBER, dtype.name, lambda rows: Values(_numbers(title, series)[rows]))


def _numbers(title: str, series: Any) -> Any:
    """A view of the column, or if it has nulls a copy with NaN in their place."""
    if len(series) == 0:  # it has no memory to view
        return to_gpu(np.empty(0))
    if series.null_count and series.dtype.kind != "f":
        series = series.astype(np.float64)
        if series.null_count < len(series) and series.abs().max() >= EXACT_BELOW:
            raise ValueError(
                f"{title} holds nulls and integers of 2**53 or more, which a GPU would read as "
                "rounded doubles. Fill the nulls, or give it the dtype 'category'."
            )
    if series.null_count:
        series = series.fillna(np.nan)
    wait_for_all_streams()
    return as_cupy(series)


def _categories(title: str, series: Any, type_name: str) -> Categories:
    places, distinct = series.factorize()  # a null's place is -1
    wait_for_all_streams()
    listed = pandas_column(title, distinct.to_pandas().to_series()).categories()
    by_place = listed.take(np.r_[: len(distinct), -1], type_name)
    return replace(by_place, codes=to_gpu(by_place.codes)[places.astype(np.int32)])
