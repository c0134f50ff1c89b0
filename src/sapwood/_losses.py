"""The core's tables of losses and metrics, and calls to its metrics.

`settings` are always those that a model records. Only a booster's name one of these losses.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sapwood import _core
from sapwood._settings import checked_jobs

_Doubles: TypeAlias = NDArray[np.float64]
_Settings: TypeAlias = Mapping[str, Any]


class LossDescriptor(NamedTuple):
    """See cpp/learn/loss_descriptor.hpp."""

    name: str
    summary: str  # one sentence, for the manual
    task: str  # "regression", "classification" or "ranking"
    parameter: str  # the name of the one that it reads, or ""
    has_log_link: bool  # whether the raw score is the logarithm of the prediction
    has_curvature: bool
    refits_leaves: bool
    default_metric: str
    sensitive_to_outliers: bool


class MetricDescriptor(NamedTuple):
    title: str
    higher_is_better: bool
    task: str  # as in LossDescriptor, or "" if it goes only with the loss whose default it is
    needs_two_classes: bool


LOSSES = {fields["name"]: LossDescriptor(**fields) for fields in _core.losses()}
METRICS = {name: MetricDescriptor(*fields) for name, fields in _core.metrics().items()}


def loss_of(settings: _Settings) -> LossDescriptor | None:
    """None for a custom loss, and for a model that is not a booster."""
    return LOSSES.get(str(settings.get("loss")))


def has_log_link(settings: _Settings) -> bool:
    return bool((loss := loss_of(settings)) and loss.has_log_link)


def levels_of(settings: _Settings) -> list[float]:
    """The levels in `quantile`, if the loss reads that."""
    if not ((loss := loss_of(settings)) and loss.parameter == "quantile"):
        return []
    levels = settings["quantile"]
    return list(np.ravel(json.loads(levels) if isinstance(levels, str) else levels).tolist())


def evaluate(
    metric: str,
    settings: _Settings,
    y: _Doubles,
    predicted: _Doubles,
    weights: _Doubles | None,
    *,
    classifies: bool = False,
    queries: NDArray[np.uint32] | None = None,
    n_jobs: int | None = 1,
) -> float:
    """The value of one of the core's metrics, or for "loss" of the loss's default one.

    `y` is by row and target, and `predicted` by row and output. A classifier has one target, whose
    classes are numbered from 0, and an output for the probability of each class.
    """
    predicted = predicted.reshape(len(y), -1)
    predicted = predicted if weights is None else predicted[weights > 0]
    classes = predicted.shape[1] if classifies else 0
    evaluator = _evaluator(settings, classes, y, weights, queries, n_jobs)
    return evaluator.metric(metric, np.ascontiguousarray(predicted.T, float))


def d_squared(
    settings: _Settings, y: _Doubles, predicted: _Doubles, weights: _Doubles | None
) -> float:
    """D squared, the fraction of the best constant's loss that is removed, averaged by level."""
    shares = []
    for level, column in zip(levels_of(settings), predicted.T, strict=True):
        own = {**settings, "quantile": level}
        constant = np.full(len(y), _evaluator(own, 0, y, weights, None, 1).base_scores()[0])
        left, whole = (evaluate("loss", own, y, x, weights) for x in (column, constant))
        shares.append(1 - left / whole if whole else float(left == 0))
    return float(np.mean(shares))


def _evaluator(
    settings: _Settings,
    classes: int,
    y: _Doubles,
    weights: _Doubles | None,
    queries: NDArray[np.uint32] | None,
    n_jobs: int | None,
) -> _core.Evaluator:
    """For the rows whose weight is above 0."""
    keep = slice(None) if weights is None else weights > 0
    value = settings.get(loss.parameter) if (loss := loss_of(settings)) else None
    return _core.Evaluator(
        str(settings.get("loss")),
        levels_of(settings) or [value if isinstance(value, float) else 0],
        settings.get("relevance_gain") == "linear",
        classes,
        np.ascontiguousarray(y.reshape(len(y), -1)[keep], float),
        np.empty(0) if weights is None else np.ascontiguousarray(weights[keep], float),
        np.empty(0, np.uint32) if queries is None else np.ascontiguousarray(queries[keep]),
        checked_jobs(n_jobs),
    )
