"""The metrics of a model on rows with known targets, for the command line."""

from typing import Any

import numpy as np

from sapwood._losses import evaluate, loss_of
from sapwood.cli._console import say_table
from sapwood.cli._models import Task, fitted, quantiles_of, task_of
from sapwood.cli._rows import Rows, Stream, located_errors
from sapwood.data._messages import quoted
from sapwood.data._warnings import warn


def scores_of(model: Any, rows: Rows) -> dict[str, float]:
    """The metrics for the model's task, named as in a booster's `history_`."""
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
    y = np.where(is_new, shares.shape[1], is_class.argmax(axis=1))
    if is_new.any():  # one more class, which has no probability
        shares = np.column_stack([shares, np.zeros(len(y))])
    found["log_loss"] = evaluate("log_loss", {}, y, shares, rows.weights, classifies=True)
    counted = is_class if rows.weights is None else is_class[rows.weights > 0]
    if is_class.shape[1] == 2 and counted.any(axis=0).all():
        is_second, two = is_class[:, 1], shares[:, :2]
        found["roc_auc"] = evaluate("roc_auc", {}, is_second, two, rows.weights, classifies=True)
    return found


def _of_numbers(model: Any, rows: Rows) -> dict[str, Any]:
    y, predicted = rows.y.astype(float), rows.predicted(model.predict)
    names = ["root_mean_squared_error", "mean_absolute_error"] + ["r2"] * (len(y) > 1)
    settings = fitted(model).settings if quantiles_of(model) else {}
    if loss := loss_of(settings):
        names = [loss.default_metric]
    return {name: evaluate(name, settings, y, predicted, rows.weights) for name in names}


def _of_ranking(model: Any, rows: Rows) -> dict[str, Any]:
    if rows.queries is None:
        raise ValueError("A ranking is scored query by query. Give their column, as --query.")
    X = rows.X.table() if isinstance(rows.X, Stream) else rows.X
    return {x: model.score(X, rows.y, metric=x, **rows.for_fit()) for x in ("ndcg@10", "map")}
