"""scikit-learn's `score` methods. They read and check targets and weights as `fit` does."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import r2_score

from sapwood.data._alignment import require_aligned
from sapwood.data._columns import Array
from sapwood.data._gpu import on_host
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import Doubles, read_labels, read_numbers, read_weights, split_targets


def accuracy(X: Any, y: Any, sample_weight: Any, predicted: Any) -> float:
    """With several targets, a row is right only if all of them are."""
    predicted = on_host(predicted)
    y = y.toarray() if sparse.issparse(y) else y
    targets, weights = read_for_score(X, y, sample_weight, len(predicted), _labels)
    columns = predicted.reshape(len(predicted), -1).T
    if len(targets) != len(columns):
        raise ValueError(f"y has {len(targets)} target(s), but the model has {len(columns)}.")
    hits = np.ones(len(predicted), bool)
    for given, own in zip(targets, columns, strict=True):
        if (holds := _label_kind(given[0])) != (known := _label_kind(own[0])):
            raise ValueError(f"y holds {holds}, but the model's classes are {known}.")
        hits &= given == own
    return float(np.average(hits, weights=weights))


def r_squared(X: Any, y: Any, sample_weight: Any, predicted: Any) -> float:
    predicted = on_host(predicted)
    targets, weights = read_for_score(X, y, sample_weight, len(predicted))
    return float(r2_score(np.column_stack(targets), predicted, sample_weight=weights))


def read_for_score(
    X: Any,
    y: Any,
    sample_weight: Any,
    rows: int,
    read: Callable[[Any, str, Table], Array] = read_numbers,
) -> tuple[list[Array], Doubles | None]:
    """Each target, and the weights. X is not opened: a stacking model's X may be of any type."""
    require_aligned({"X": X, "y": y, "sample_weight": sample_weight})
    if y is None or rows == 0:
        raise ValueError("A score needs some rows of X, and their targets in y.")
    table = replace(open_table(np.empty((0, 0))), rows=rows)
    weights = read_weights(sample_weight, "sample_weight", table)
    if weights is not None and not weights.any():
        raise ValueError("Every weight of X's rows is zero.")
    return [read(each, "y", table) for each in split_targets(y)], weights


def _labels(y: Any, argument: str, table: Table) -> Array:
    labels = read_labels(y, argument, table)
    each: Array = labels.classes[labels.codes]
    return each


def _label_kind(label: Any) -> str:
    return "text" if isinstance(label, str) else "bytes" if isinstance(label, bytes) else "numbers"
