"""How well a model does on rows whose answers are known."""

from typing import Any

import numpy as np
from sklearn import metrics

from sapwood.cli._console import say_table
from sapwood.cli._models import Task, quantiles_of, task_of
from sapwood.cli._rows import Rows, Stream, located_errors
from sapwood.data._messages import quoted
from sapwood.data._warnings import warn

_LEAST_PROBABILITY = 1e-15


def scores_of(model: Any, rows: Rows) -> dict[str, float]:
    """By the names that a booster's `history_` has."""
    scorer = {Task.CLASSIFICATION: _of_classes, Task.REGRESSION: _of_numbers}
    if rows.weights is not None and (rows.weights < 0).any():
        row = int(np.argmax(rows.weights < 0))
        raise ValueError(f"the weight in {rows.locations.in_file(row)} is negative.")
    with located_errors(rows):
        found = scorer.get(task_of(model), _of_ranking)(model, rows)
    return {name: float(score) for name, score in found.items()}


def say_scores(scores: dict[str, float]) -> None:
    say_table([[name, f"{score:.6g}"] for name, score in scores.items()])


def _of_classes(model: Any, rows: Rows) -> dict[str, Any]:
    is_right = rows.predicted(model.predict).astype(object) == rows.y.astype(object)
    found = {"accuracy": np.average(is_right, axis=0, weights=rows.weights).mean()}
    if rows.y.ndim > 1:
        return found
    is_class = rows.y.astype(object)[:, None] == model.classes_.astype(object)
    if (is_new := ~is_class.any(axis=1)).any():
        row = int(np.argmax(is_new))
        fault = (
            f"{rows.locations.in_file(row)} has the class "
            f"{quoted(rows.y.tolist()[row])}, which the model never saw"
        )
        if is_new.all():
            raise ValueError(f"{fault}, and no row has one that it did. Is the target right?")
        warn(f"{fault}. Such rows count as wrong.")
    shares = rows.predicted(model.predict_proba)
    of_truth = (shares * is_class).sum(axis=1).clip(_LEAST_PROBABILITY)
    found["log_loss"] = np.average(-np.log(of_truth), weights=rows.weights)
    if is_class.shape[1] == 2 and is_class.any(axis=0).all():
        found["roc_auc"] = metrics.roc_auc_score(
            is_class[:, 1], shares[:, 1], sample_weight=rows.weights
        )
    return found


def _of_numbers(model: Any, rows: Rows) -> dict[str, Any]:
    y, weights = rows.y.astype(float), rows.weights
    predicted = rows.predicted(model.predict)
    if shares := quantiles_of(model):
        pairs = zip(predicted.reshape(len(y), -1).T, shares, strict=True)
        losses = [metrics.mean_pinball_loss(y, x, sample_weight=weights, alpha=q) for x, q in pairs]
        return {"mean_pinball_loss": np.mean(losses)}
    measures = {
        "root_mean_squared_error": metrics.root_mean_squared_error,
        "mean_absolute_error": metrics.mean_absolute_error,
    } | ({"r2": metrics.r2_score} if len(y) > 1 else {})
    return {name: x(y, predicted, sample_weight=weights) for name, x in measures.items()}


def _of_ranking(model: Any, rows: Rows) -> dict[str, Any]:
    if rows.queries is None:
        raise ValueError("A ranking is scored query by query. Give their column, as --query.")
    X = rows.X.table() if isinstance(rows.X, Stream) else rows.X
    return {x: model.score(X, rows.y, metric=x, **rows.for_fit()) for x in ("ndcg@10", "map")}
