"""Tasks for Dask collections that must keep their rows together, such as X and y.

They are mostly cut from one table, which may give its rows in another order on each reading, as a
shuffle or a query does. So they must share its tasks. Dask's optimiser would fuse those into each
collection apart, and could change how many partitions each has, so it is never run on one alone.
"""

from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
from dask.base import collections_to_expr

from sapwood.data._gpu import is_dask


def simplified(values: Sequence[Any]) -> list[Any]:
    """The frames and series among them then read only the columns that some of them need."""
    frames = {i: x for i, x in enumerate(values) if _is_frame(x)}
    if frames:
        from dask.dataframe.dask_expr import new_collection  # it is slow to import

        expressions = collections_to_expr(list(frames.values())).simplify()
        frames = dict(zip(frames, map(new_collection, expressions), strict=True))
    return [frames.get(place, value) for place, value in enumerate(values)]


def partitions_of(collection: Any) -> list[Any]:
    """As delayed values, in row order, each with all the columns."""
    if isinstance(collection, da.Array):
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(whole_rows.to_delayed(optimize_graph=False).ravel())
    if not _is_frame(collection):
        raise TypeError(
            f"A Dask {type(collection).__name__} has no partitions. Pass a Dask array, frame or "
            "series, or compute it first."
        )
    return list(collection.to_delayed(optimize_graph=False))


def joined(collections: dict[Any, Any]) -> Any:
    """One delayed dict, which has each collection whole."""

    def whole(collection: Any) -> Any:
        if isinstance(collection, da.Array) and collection.ndim:
            join, more = collection.__dask_postcompute__()
            return dask.delayed(join)(collection.to_delayed(optimize_graph=False).tolist(), *more)
        if _is_frame(collection):
            return partitions_of(collection.repartition(npartitions=1))[0]
        return collection

    return dask.delayed(dict)([(key, whole(each)) for key, each in collections.items()])


def computed(values: Sequence[Any]) -> list[Any]:
    """With the result in place of each collection."""
    lazy = {place: value for place, value in enumerate(values) if is_dask(value)}
    results = joined(lazy).compute(optimize_graph=False)
    return [results.get(place, value) for place, value in enumerate(values)]


def _is_frame(value: Any) -> bool:
    """Or a series, but not a scalar such as one's mean."""
    return is_dask(value) and hasattr(type(value), "divisions") and value.expr.ndim > 0
