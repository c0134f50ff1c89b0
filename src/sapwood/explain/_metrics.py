"""The metrics that explanations show, as functions of a sample and the model's outputs for it.

Each is weighted. With several targets or levels, it is the mean of its values for each. The core
computes all those that it has.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import accuracy_score, recall_score, zero_one_loss

from sapwood._losses import METRICS, evaluate, loss_of
from sapwood._model import by_target
from sapwood.data._targets import Doubles
from sapwood.explain._model_view import EvalSet, ModelView

_UNDEFINED_FOR_A_CONSTANT_TARGET = ("r2", "roc_auc", "average_precision")


class ShownMetric(NamedTuple):
    name: str
    of: Callable[[EvalSet, Doubles], float]  # from the rows and the model's outputs for them
    higher_is_better: bool = False


def own_loss(view: ModelView) -> ShownMetric:
    """A booster's training loss, and for any other model the squared error.

    The squared error of probabilities is the Brier score. Log loss would not do for trees, which
    often give a class the probability 0.
    """
    if view.ranks:
        return ranking(view, "ndcg@10")
    if view.classes and not view.gives_probabilities:
        return error_rate(view)
    if view.classes:
        return _built_in(view, "log_loss") if view.is_booster else _brier_score(view)
    loss = loss_of(view.settings)
    if loss is None or view.settings.get(loss.parameter) == "auto":  # an imported model may lack it
        return _built_in(view, "mean_squared_error")
    return _built_in(view, loss.default_metric.removeprefix("root_"))


def metrics_for(view: ModelView) -> list[ShownMetric]:
    """Those that suit the task. One that is undefined on the rows gives NaN."""
    if view.ranks:
        return [ranking(view, name) for name in ("ndcg@10", "ndcg", "map")]
    if view.classes:
        found = [
            _of_labels(view, "accuracy", accuracy_score, True),
            _of_labels(view, "balanced accuracy", _balanced_accuracy, True),
        ]
        if not view.gives_probabilities:
            return found
        found += [_built_in(view, "log_loss"), _brier_score(view)]
        if all(len(labels) == 2 for labels in view.classes):
            found += [_built_in(view, "roc_auc"), _built_in(view, "average_precision")]
        return found
    if view.quantiles:
        return [own_loss(view)]
    found = [_built_in(view, x) for x in ("root_mean_squared_error", "mean_absolute_error", "r2")]
    is_listed = (own := own_loss(view)).name in ("mean squared error", "mean absolute error")
    return found if is_listed else [own, *found]


def error_rate(view: ModelView) -> ShownMetric:
    return _of_labels(view, "error rate", zero_one_loss)


def ranking(view: ModelView, name: str) -> ShownMetric:
    def of(sample: EvalSet, scores: Doubles) -> float:
        rows = sample.targets, scores, sample.weights
        return evaluate(
            name, view.settings, *rows, queries=sample.queries, n_jobs=view.model.n_jobs
        )

    return ShownMetric(name.upper(), of, True)


def _built_in(view: ModelView, name: str) -> ShownMetric:
    def of_target(y: Doubles, outputs: Doubles, weights: Doubles | None) -> float:
        if name in _UNDEFINED_FOR_A_CONSTANT_TARGET and not np.ptp(y):
            return math.nan
        return evaluate(name, view.settings, y, outputs, weights, classifies=bool(view.classes))

    title, higher_is_better, *_ = METRICS[name]
    return ShownMetric(title, partial(_mean_over_targets, view, of_target), higher_is_better)


def _brier_score(view: ModelView) -> ShownMetric:
    """The squared errors of a row's probabilities, summed, and by custom halved for two classes."""

    def of_target(y: Doubles, shares: Doubles, weights: Doubles | None) -> float:
        count = shares.shape[1]
        squares = ((shares - (y[:, None] == np.arange(count))) ** 2).sum(axis=1)
        return float(np.average(squares, weights=weights)) / (2 if count == 2 else 1)

    return ShownMetric("Brier score", partial(_mean_over_targets, view, of_target))


def _mean_over_targets(
    view: ModelView, of_target: Callable[..., float], sample: EvalSet, outputs: Doubles
) -> float:
    if view.classes:
        parts = [shares for _, shares in by_target(view.classes, outputs)]
    else:
        parts = np.hsplit(outputs, sample.targets.shape[1])
    pairs = zip(sample.targets.T, parts, strict=True)
    return float(np.mean([of_target(*pair, sample.weights) for pair in pairs]))


def _of_labels(
    view: ModelView, name: str, function: Callable[..., Any], higher_is_better: bool = False
) -> ShownMetric:
    """A metric of the predicted classes, whose ties the model breaks in its own order."""

    def of(sample: EvalSet, outputs: Doubles) -> float:
        pairs = zip(sample.targets.T, view.predicted_classes(outputs).T.astype(float), strict=True)
        return float(np.mean([function(*pair, sample_weight=sample.weights) for pair in pairs]))

    return ShownMetric(name, of, higher_is_better)


def _balanced_accuracy(y: Doubles, predicted: Doubles, sample_weight: Doubles | None) -> Any:
    """Over the classes that occur."""
    return recall_score(
        y, predicted, labels=np.unique(y), average="macro", sample_weight=sample_weight
    )
