"""Losses and metrics that the caller writes, as the functions that the core calls."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np

from sapwood._settings import Value, core_names
from sapwood.compiled import Loss, _BoundLoss
from sapwood.data._columns import Array
from sapwood.data._targets import Doubles
from sapwood.data._training_set import CodedTargets, TrainingSet
from sapwood.data._workers import Workers


@dataclass(frozen=True)
class Metric:
    """A function of your own, for a booster's `metrics`.

    Parameters
    ----------
    function : callable
        ``function(y_true, y_pred)`` gives a number. It also gets ``sample_weight=`` if the rows
        have weights, as `class_weight` gives them, and ``qid=`` from a ranker. Classes are numbered
        from 0, and `y_pred` has their probabilities: with two classes, only the second's.
    higher_is_better : bool
        Whether early stopping looks for the greatest value, or the least.
    name : str, optional
        For `history_`. By default it is the function's.

    Examples
    --------
    >>> import sapwood
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.metrics import max_error
    >>> metric = sapwood.Metric(max_error, higher_is_better=False)
    >>> model = sapwood.GradientBoostingRegressor(n_estimators=9, metrics=[metric])
    >>> model = model.fit(*make_friedman1())
    >>> list(model.history_)
    ['train_max_error']
    """

    function: Callable[..., float]
    _: KW_ONLY
    higher_is_better: bool
    name: str | None = None


def read_metrics(given: Any) -> tuple[dict[str, Metric], Value]:
    """From the argument `metrics`: the caller's own by name, and all the names."""
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if any(map(callable, listed)):
        raise ValueError(
            "metrics holds a bare function. Say which way is better, with "
            "sapwood.Metric(function, higher_is_better=...)."
        )
    own = [each for each in listed if isinstance(each, Metric)]
    by_name = {metric_name(each): each for each in own}
    if len(by_name) < len(own):
        raise ValueError("metrics holds two functions of one name. Give each Metric its own.")
    names = [metric_name(each) if isinstance(each, Metric) else each for each in listed]
    return by_name, core_names("metrics", names if own else given)


def custom_functions(
    loss: Any,
    metrics: dict[str, Metric],
    training: TrainingSet,
    validation: TrainingSet | None,
    training_arrays: tuple[Array, ...],
    validation_arrays: tuple[Array, ...] | None,
    classes: int,
) -> tuple[object, list[tuple[str, bool, object]]]:
    """The loss, or None, and the metrics, for one booster. The core gives the last three."""
    workers = training.table.workers

    def coded(arrays: tuple[Array, ...], like: TrainingSet) -> CodedTargets:
        return CodedTargets.from_core(arrays, like, weighted=workers.any(len(arrays[1])))

    sides = [coded(training_arrays, training)]
    sides += [coded(validation_arrays, validation or training)] if validation_arrays else []
    return _core_loss(loss, sides[0], classes, workers) if is_custom(loss) else None, [
        (name, bool(metric.higher_is_better), _core_metric(metric, sides, classes, workers))
        for name, metric in metrics.items()
    ]


def metric_name(metric: Metric) -> str:
    name = metric.name or getattr(metric.function, "__name__", "metric")
    if not (
        callable(metric.function)
        and isinstance(metric.higher_is_better, bool | np.bool_)
        and isinstance(name, str)
        and "," not in name
    ):
        raise ValueError(
            f"metrics holds {metric!r}, which needs a function, a flag and a name without commas."
        )
    return name


def _core_metric(
    metric: Metric, sides: list[CodedTargets], classes: int, workers: Workers
) -> Callable[[Doubles, bool], float]:
    """The function sees all the workers' rows."""

    def evaluate(predictions: Doubles, validates: bool) -> float:
        rows = sides[validates]
        rows = rows._replace(
            targets=workers.joined(rows.targets),
            weights=workers.joined(rows.weights),
            queries=workers.joined(rows.queries),
        )
        predicted = workers.joined(predictions).reshape(len(rows.targets), -1)
        if predicted.shape[1] == 1 or (classes, rows.targets.shape[1]) == (2, 1):
            predicted = predicted[:, -1]
        more = {} if rows.weights is None else {"sample_weight": rows.weights.copy()}
        value: Any = metric.function(_truth(rows, classes), predicted, **more, **_queries(rows))
        if not isinstance(value, Real | np.bool_):
            raise TypeError(
                f"the metric {metric_name(metric)!r} gave {value!r}, but it must give one number."
            )
        return workers.share(float(value))[0]

    return evaluate


def is_custom(loss: Any) -> bool:
    return callable(loss) or isinstance(loss, Loss)


def _core_loss(
    loss: Callable[..., Any] | Loss, rows: CodedTargets, classes: int, workers: Workers
) -> object:
    """The function sees only this worker's rows."""
    if rows.queries is not None and workers.size > 1:
        own = np.unique(rows.queries)
        if workers.total(len(own)) > len(workers.distinct(own)):
            raise ValueError(
                "A ranking loss of your own needs whole queries, and some have rows on several "
                "workers. Use a built-in loss, or one process."
            )
    if len(rows.targets) == 0:
        return lambda scores: [scores, scores]
    if isinstance(loss, Loss):
        return _BoundLoss(loss, rows.targets, rows.queries)

    def differentiate(scores: Doubles) -> list[Doubles]:
        raw = scores.reshape(-1, len(rows.targets)).T
        raw = raw[:, 0] if raw.shape[1] == 1 else raw
        pair = loss(_truth(rows, classes), raw, **_queries(rows))
        if not (
            isinstance(pair, tuple | list)
            and len(pair) == 2
            and np.shape(pair[0]) == raw.shape
            and np.shape(pair[1]) in (raw.shape, ())
        ):
            raise ValueError(
                "the loss function must give a pair of gradients and Hessians, each of the raw "
                f"scores' shape {raw.shape}."
            )
        return [np.ascontiguousarray(np.broadcast_to(x, raw.shape).T, np.float64) for x in pair]

    return differentiate


# Each call gets copies, so that it cannot change what the core is reading.
def _truth(rows: CodedTargets, classes: int) -> Any:
    targets = rows.targets.astype(np.intp if classes else np.float64)
    return targets[:, 0] if targets.shape[1] == 1 else targets


def _queries(rows: CodedTargets) -> dict[str, Any]:
    return {} if rows.queries is None else {"qid": rows.queries.copy()}
