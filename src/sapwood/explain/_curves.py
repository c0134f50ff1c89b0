"""Learning curves: those that a fit recorded, and those that staged prediction gives."""

from typing import NamedTuple

import numpy as np

from sapwood.data._targets import Doubles
from sapwood.explain._measures import error_rate, own_loss
from sapwood.explain._subject import Sample, Subject

_MOST_STAGES = 200  # that are scored


class Curves(NamedTuple):
    """One metric, on one or more sets of rows."""

    metric: str
    step: str
    lines: dict[str, tuple[Doubles, Doubles]]  # the steps, counted from 1, and their values
    kept: int | None = None  # the steps in the model, if the curves go further


def recorded(subject: Subject) -> list[Curves]:
    model = subject.model
    if model._family == "deep_forest":
        scores = model.layer_scores_
        metric, values = (
            ("accuracy", scores) if subject.classes else ("mean_squared_error", -scores)
        )
        return [_curves(metric, "layer", {"held-out": values}, model.n_layers_)]
    if model._family == "adaboost":
        errors = model.estimator_errors_[: len(model)]
        return [_curves("weighted_error", "round", {"each round's own tree": errors}, len(model))]
    if not subject.is_booster:
        return []
    by_metric: dict[str, dict[str, Doubles]] = {}
    for name, values in model.history_.items():
        rows, _, metric = name.partition("_")
        if rows in ("train", "validation", "trial") and np.isfinite(values).any():
            by_metric.setdefault(metric, {})[rows] = values
    return [_curves(name, "round", lines, model.n_estimators_) for name, lines in by_metric.items()]


def has_stages(subject: Subject) -> bool:
    if subject.is_booster:
        return bool(subject.settings["booster"] != "linear" and subject.model.n_estimators_)
    return bool(subject.model._family == "adaboost")


def staged(subject: Subject, sample: Sample) -> Curves:
    """AdaBoost's votes are judged by their errors, since its probabilities barely move."""
    if not has_stages(subject):
        hint = " Without X, it shows what the fit recorded." if recorded(subject) else ""
        raise ValueError(f"This {subject.title} cannot predict round by round.{hint}")
    model = subject.model
    measure = error_rate if subject.classes and not subject.is_booster else own_loss
    name, loss_of, _ = measure(subject)
    rounds = model.n_estimators_ if subject.is_booster else len(model)
    steps = np.unique(np.linspace(1, rounds, _MOST_STAGES).round())
    stages = model.staged_predict_proba if subject.classes else model.staged_predict
    values = [
        loss_of(sample, subject.as_outputs(predicted))
        for step, predicted in enumerate(stages(sample.rows.table, **sample.offset_argument), 1)
        if step in steps
    ]
    return Curves(name, "round", {"given rows": (steps, np.array(values))})


def chosen(subject: Subject, metric: str | None) -> Curves:
    """The recorded curves of one metric, by default the first."""
    found = {curves.metric: curves for curves in recorded(subject)}
    if not found:
        if has_stages(subject):
            why = "its history_ is empty. Pass X and y, or fit with X_val or metrics"
        elif subject.is_booster:
            why = "its history_ is empty. Fit with X_val or metrics"
        else:
            why = "it does not learn in rounds or layers"
        raise ValueError(f"This {subject.title} has no learning curve: {why}.")
    if metric is not None and metric not in found:
        raise ValueError(f"metric is {metric!r}, but the model recorded {list(found)}.")
    return found[metric or next(iter(found))]


def _curves(metric: str, step: str, lines: dict[str, Doubles], kept: int) -> Curves:
    counted = {rows: (np.arange(1.0, len(x) + 1), x) for rows, x in sorted(lines.items())[::-1]}
    return Curves(metric, step, counted, kept if kept < max(map(len, lines.values())) else None)
