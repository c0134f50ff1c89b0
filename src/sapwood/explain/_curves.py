"""Learning curves: those that a fit recorded, and those that staged prediction gives."""

from typing import NamedTuple

import numpy as np

from sapwood.data._messages import counted
from sapwood.data._targets import Doubles
from sapwood.explain._metrics import error_rate, own_loss
from sapwood.explain._model_view import EvalSet, ModelView

_MAX_STAGES = 200  # at which staged predictions are scored


class Curves(NamedTuple):
    """One metric, on one or more sets of rows."""

    metric: str
    step: str
    lines: dict[str, tuple[Doubles, Doubles]]  # the steps, counted from 1, and their values
    kept: int | None = None  # the steps in the model, if the curves go further
    caveat: str | None = None  # shown if the curves come from a tuning trial


def recorded(view: ModelView) -> list[Curves]:
    """The curves that were recorded while this model was fitted."""
    model = view.model
    if view.family == "deep_forest":
        scores = model.layer_scores_
        metric, values = ("accuracy", scores) if view.classes else ("mean_squared_error", -scores)
        return [_curves(metric, "layer", {"held-out": values}, model.n_layers_)]
    if view.family == "adaboost":
        errors = model.estimator_errors_[: len(model)]
        return [_curves("weighted_error", "round", {"each round's own tree": errors}, len(model))]
    found = _history(view, "train", "validation")
    return [_curves(name, "round", lines, model.n_estimators_) for name, lines in found.items()]


def of_trial(view: ModelView) -> list[Curves]:
    """The hyperparameter tuning trial's curves. It has its own rounds, so it gets its own chart."""
    found = []
    for metric, lines in _history(view, "trial").items():
        rounds = counted(view.model.n_estimators_, "round")
        caveat = f"From the trial that picked the settings. The model is a later fit, of {rounds}."
        line = {"the trial's held-out rows": _numbered(lines["trial"])}
        found.append(Curves(metric, "trial round", line, caveat=caveat))
    return found


def has_stages(view: ModelView) -> bool:
    if view.is_booster:
        return bool(view.settings["booster"] != "linear" and view.model.n_estimators_)
    return view.family == "adaboost"


def staged(view: ModelView, sample: EvalSet) -> Curves:
    """The loss by round. AdaBoost is scored by error rate, since its probabilities barely move."""
    if not has_stages(view):
        hint = " Without X, it shows what the fit recorded." if recorded(view) else ""
        raise ValueError(f"This {view.title} cannot predict round by round.{hint}")
    model = view.model
    measure = error_rate if view.classes and not view.is_booster else own_loss
    name, loss_of, _ = measure(view)
    rounds = model.n_estimators_ if view.is_booster else len(model)
    steps = np.unique(np.linspace(1, rounds, _MAX_STAGES).round())
    stages = model.staged_predict_proba if view.classes else model.staged_predict
    values = [
        loss_of(sample, view.as_outputs(predicted))
        for step, predicted in enumerate(stages(sample.rows.table, **sample.offset_argument), 1)
        if step in steps
    ]
    return Curves(name, "round", {"given rows": (steps, np.array(values))})


def chosen(view: ModelView, metric: str | None) -> Curves:
    """The recorded curves of one metric, by default the first. The model's own come first."""
    found = {curves.metric: curves for curves in recorded(view)}
    for curves in of_trial(view):
        found.setdefault(curves.metric, curves)
        found[f"trial_{curves.metric}"] = curves
    if not found:
        if has_stages(view):
            why = "its history_ is empty. Pass X and y, or fit with X_val or metrics"
        elif view.is_booster:
            why = "its history_ is empty. Fit with X_val or metrics"
        else:
            why = "it does not learn in rounds or layers"
        raise ValueError(f"This {view.title} has no learning curve: {why}.")
    if metric is not None and metric not in found:
        raise ValueError(f"metric is {metric!r}, but the model recorded {list(found)}.")
    return found[metric or next(iter(found))]


def _history(view: ModelView, *wanted: str) -> dict[str, dict[str, Doubles]]:
    """A booster's `history_` for these sets of rows, by metric and then by set."""
    by_metric: dict[str, dict[str, Doubles]] = {}
    for name, values in view.model.history_.items() if view.is_booster else ():
        rows, _, metric = name.partition("_")
        if rows in wanted and np.isfinite(values).any():
            by_metric.setdefault(metric, {})[rows] = values
    return by_metric


def _numbered(values: Doubles) -> tuple[Doubles, Doubles]:
    return np.arange(1.0, len(values) + 1), values


def _curves(metric: str, step: str, lines: dict[str, Doubles], kept: int) -> Curves:
    points = {rows: _numbered(x) for rows, x in sorted(lines.items())[::-1]}
    return Curves(metric, step, points, kept if kept < max(map(len, lines.values())) else None)
