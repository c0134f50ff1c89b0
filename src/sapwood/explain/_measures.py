"""The losses and scores by which a model's outputs are judged. Each is weighted.

With several targets or quantiles, a measure is the mean of its values for each.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import huber
from sklearn import metrics

from sapwood import _core
from sapwood._model import by_target
from sapwood._settings import HUBER_LOSSES, plain_jobs
from sapwood.data._examples import Examples
from sapwood.data._source import DenseSource
from sapwood.data._targets import Doubles
from sapwood.explain._model_view import EvalSet, ModelView

_POWERS = {"poisson": 1, "gamma": 2}


class Measure(NamedTuple):
    name: str
    of: Callable[[EvalSet, Doubles], float]  # from the rows and the model's outputs for them
    higher_is_better: bool = False


def own_loss(view: ModelView) -> Measure:
    """What a booster was fitted to, and for any other model the squared error.

    The squared error of probabilities is the Brier score. Log loss would not do for trees, which
    often give a class the probability 0.
    """
    loss = view.settings["loss"] if view.is_booster else None
    if view.ranks:
        return ranking(view, "ndcg@10")
    if view.classes and not view.gives_probabilities:
        return error_rate(view)
    if view.classes:
        name, function = ("log loss", _log_loss) if loss else ("Brier score", _brier)
        return _of_classes(view, name, function)
    if loss == "absolute_error":
        return _of_numbers("mean absolute error", metrics.mean_absolute_error)
    if loss == "quantile":
        return Measure("mean pinball loss", partial(_pinball, view.quantiles))
    if loss in HUBER_LOSSES:
        return _of_numbers("Huber loss", partial(_huber, view.settings["huber_delta"]))
    if loss in (*_POWERS, "tweedie"):
        power = _POWERS.get(loss) or view.settings["tweedie_power"]
        name = f"mean {loss if loss == 'gamma' else loss.title()} deviance"
        return _of_numbers(name, partial(metrics.mean_tweedie_deviance, power=power))
    return _of_numbers("mean squared error", metrics.mean_squared_error)


def measures_for(view: ModelView) -> list[Measure]:
    """Those that suit the task. One that the rows leave undefined gives NaN."""
    if view.ranks:
        return [ranking(view, name) for name in ("ndcg@10", "ndcg", "map")]
    if view.classes:
        of_classes = partial(_of_classes, view)
        found = [
            _of_winners(view, "accuracy", metrics.accuracy_score, True),
            _of_winners(view, "balanced accuracy", _balanced_accuracy, True),
        ]
        if not view.gives_probabilities:
            return found
        found += [of_classes("log loss", _log_loss), of_classes("Brier score", _brier)]
        if all(len(labels) == 2 for labels in view.classes):
            found += [
                of_classes("ROC AUC", partial(_of_order, metrics.roc_auc_score), True),
                of_classes(
                    "average precision", partial(_of_order, metrics.average_precision_score), True
                ),
            ]
        return found
    if view.quantiles:
        return [own_loss(view)]
    found = [
        _of_numbers("root mean squared error", metrics.root_mean_squared_error),
        _of_numbers("mean absolute error", metrics.mean_absolute_error),
        _of_numbers("R²", _r2, True),
    ]
    is_listed = (own := own_loss(view)).name in ("mean squared error", "mean absolute error")
    return found if is_listed else [own, *found]


def error_rate(view: ModelView) -> Measure:
    return _of_winners(view, "error rate", metrics.zero_one_loss)


def ranking(view: ModelView, name: str) -> Measure:
    linear, n_jobs = view.settings["relevance_gain"] == "linear", view.model.n_jobs

    def of(sample: EvalSet, scores: Doubles) -> float:
        source = DenseSource(scores, None)
        rows = Examples(source, sample.targets, sample.weights, None, sample.queries)
        return _core.score_ranking(name, linear, rows, scores, plain_jobs(n_jobs))

    return Measure(name.upper(), of, True)


def _of_classes(
    view: ModelView, name: str, function: Callable[..., Any], higher_is_better: bool = False
) -> Measure:
    def of(sample: EvalSet, outputs: Doubles) -> float:
        pairs = zip(sample.targets.T, by_target(view.classes, outputs), strict=True)
        each = [function(y.astype(np.intp), shares, sample.weights) for y, (_, shares) in pairs]
        return float(np.mean(each))

    return Measure(name, of, higher_is_better)


def _of_winners(
    view: ModelView, name: str, function: Callable[..., Any], higher_is_better: bool = False
) -> Measure:
    def of(sample: EvalSet, outputs: Doubles) -> float:
        return _of_numbers(name, function).of(sample, view.predicted_classes(outputs).astype(float))

    return Measure(name, of, higher_is_better)


def _of_numbers(name: str, function: Callable[..., Any], higher_is_better: bool = False) -> Measure:
    def of(sample: EvalSet, outputs: Doubles) -> float:
        pairs = zip(sample.targets.T, outputs.T, strict=True)
        return float(np.mean([function(*pair, sample_weight=sample.weights) for pair in pairs]))

    return Measure(name, of, higher_is_better)


def _log_loss(y: Any, shares: Doubles, weights: Doubles | None) -> Any:
    own = shares[np.arange(len(y)), y]
    return np.average(-np.log(own.clip(np.finfo(float).eps)), weights=weights)


def _brier(y: Any, shares: Doubles, weights: Doubles | None) -> Any:
    """Halved for two classes, as is the custom."""
    squares = ((shares - (y[:, None] == np.arange(shares.shape[1]))) ** 2).sum(axis=1)
    return np.average(squares, weights=weights) / (2 if shares.shape[1] == 2 else 1)


def _balanced_accuracy(y: Doubles, predicted: Doubles, sample_weight: Doubles | None) -> Any:
    """Over the classes that occur."""
    return metrics.recall_score(
        y, predicted, labels=np.unique(y), average="macro", sample_weight=sample_weight
    )


def _of_order(score: Callable[..., Any], y: Any, shares: Doubles, weights: Doubles | None) -> Any:
    return score(y, shares[:, 1], sample_weight=weights) if np.ptp(y) else math.nan


def _r2(y: Doubles, predicted: Doubles, sample_weight: Doubles | None) -> Any:
    return metrics.r2_score(y, predicted, sample_weight=sample_weight) if np.ptp(y) else math.nan


def _huber(delta: float, y: Doubles, predicted: Doubles, sample_weight: Doubles | None) -> Any:
    return np.average(huber(delta, y - predicted), weights=sample_weight)


def _pinball(quantiles: list[float], sample: EvalSet, outputs: Doubles) -> float:
    errors, shares = sample.targets - outputs, np.array(quantiles)
    losses = np.maximum(shares * errors, (shares - 1) * errors)
    return float(np.average(losses.mean(axis=1), weights=sample.weights))
