"""Prediction on a Dask collection: a task for each partition, and nothing until it is computed."""

from copy import copy
from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy import sparse

from sapwood.data._gpu import is_dask
from sapwood.distributed._graphs import computed, partitions_of, simplified


def rows_between(value: Any, start: int, stop: int, step: int = 1) -> Any:
    value = value.tocsr() if sparse.issparse(value) else value
    return getattr(value, "iloc", value)[start:stop:step]


def by_partition(
    estimator: Any, method: str, X: Any, more: tuple[Any, ...], named: dict[str, Any]
) -> Any:
    """A Dask array, or a list of them where the method gives a list."""
    X, offset = simplified([X, named.pop("offset", None)])
    return _by_partition(estimator, method, X, offset, more, named)


def with_predictions(estimator: Any, X: Any, offset: Any, per_row: tuple[Any, ...]) -> list[Any]:
    """Each of `per_row`, and then the predictions, all computed from one reading of the rows."""
    X, offset, *others = simplified([X, offset, *per_row])
    return computed([*others, _by_partition(estimator, "predict", X, offset, (), {})])


def _by_partition(
    estimator: Any, method: str, X: Any, offset: Any, more: tuple[Any, ...], named: dict[str, Any]
) -> Any:
    is_array = isinstance(X, da.Array)
    parts = partitions_of(X)
    # A trial on no rows raises now for a missing column, and shows the result's shape and type.
    heading = np.empty((0, *X.shape[1:]), X.dtype) if is_array else X._meta
    if estimator._family == "stacking":  # scikit-learn's members need a row
        firsts = (dask.delayed(rows_between)(part, 0, 1).compute() for part in parts)
        heading = next((first for first in firsts if first.shape[0]), heading)
    example = _apply(estimator, method, heading, more, named, None if offset is None else 0, None)
    nothing = [each[:0] for each in example] if isinstance(example, list) else example[:0]
    estimator = copy(estimator)
    if estimator.n_jobs is None:
        estimator.n_jobs = 1  # Dask's threads take a partition each
    model = dask.delayed(estimator, traverse=False)
    lengths = X.chunks[0] if is_array else [np.nan] * len(parts)
    task = dask.delayed(_apply, pure=False)
    results = [
        task(model, method, part, more, named, own, nothing)
        for part, own in zip(parts, _offsets(offset, X, lengths), strict=True)
    ]
    if isinstance(example, list):
        return [_joined([x[i] for x in results], lengths, like) for i, like in enumerate(example)]
    return _joined(results, lengths, example)


def _apply(
    estimator: Any, method: str, X: Any, more: Any, named: dict[str, Any], offset: Any, nothing: Any
) -> Any:
    if X.shape[0] == 0 and nothing is not None:
        return nothing
    return getattr(estimator, method)(
        X, *more, **named, **({} if offset is None else {"offset": offset})
    )


def _offsets(offset: Any, X: Any, lengths: Any) -> list[Any]:
    if offset is None or np.isscalar(offset):
        return [offset] * len(lengths)
    if not np.isnan(lengths).any() and (isinstance(offset, da.Array) or not is_dask(offset)):
        offset = da.asarray(offset)
        if offset.shape[0] == X.shape[0]:
            offset = offset.rechunk({0: lengths})
    if not is_dask(offset) or len(parts := partitions_of(offset)) != len(lengths):
        raise ValueError("offset must be a number, or a Dask collection with the partitions of X.")
    return parts


def _joined(results: list[Any], lengths: Any, like: Any) -> Any:
    like = np.asarray(like)
    pieces = [
        da.from_delayed(x, (rows, *like.shape[1:]), meta=like)
        for x, rows in zip(results, lengths, strict=True)
    ]
    return da.concatenate(pieces, allow_unknown_chunksizes=True)
