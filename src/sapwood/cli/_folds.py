"""The rows on which `train` and `cv` score a model, and those that it then learns from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

from sapwood import _core
from sapwood.cli._models import Task, task_of
from sapwood.cli._rows import Rows, Stream, located_errors
from sapwood.data._columns import Array
from sapwood.data._training_set import TrainingSet
from sapwood.data._warnings import warn
from sapwood.ensemble._folds import FoldMask, RelatedFolds, related_folds

_MIN_ROWS_TO_HOLD_OUT = 10
_DEFAULT_SHARE = 0.2


def hold_out(
    estimator: Any, rows: Rows, share: float | None, seed: int, validation: Any
) -> RelatedFolds:
    """One fold, or none. Independent rows are held out by query, or else stratified by class."""
    if share == 0:
        return RelatedFolds([])
    share, units = share or _DEFAULT_SHARE, np.arange(len(rows))
    if rows.queries is not None:
        units = np.unique(rows.queries, return_inverse=True)[1]
    strata = _strata(estimator, rows)
    strata = np.zeros(units.max() + 1, int) if strata is None else strata
    if len(rows) < _MIN_ROWS_TO_HOLD_OUT or np.bincount(strata).max() < 2:
        warn("there are too few rows to hold any out, so there is no score.")
        return RelatedFolds([])
    if (found := _related(estimator, rows, 1, seed, validation, share)).masks:
        return found
    held = _core.choose_hold_out(strata * 1.0, int(strata.max()) + 1, share, seed)[units]
    return RelatedFolds([FoldMask(~held, held)])


def cv_folds(estimator: Any, rows: Rows, count: int, seed: int, validation: Any) -> RelatedFolds:
    units = {"queries": rows.queries, "groups": rows.groups, "times": rows.time}
    units["rows"] = np.arange(len(rows))
    for things, values in units.items():
        if values is not None and count > (most := len(np.unique(values))):
            raise ValueError(f"--folds is {count}, but there are only {most} {things}.")
    if (found := _related(estimator, rows, count, seed, validation)).masks:
        return found
    strata = _strata(estimator, rows)
    is_stratified = strata is not None and np.bincount(strata).max() >= count
    kind = GroupKFold if rows.queries is not None else StratifiedKFold if is_stratified else KFold
    pairs = kind(count, shuffle=True, random_state=seed).split(units["rows"], strata, rows.queries)
    masks = (np.isin(np.arange(len(rows)), held) for _, held in pairs)
    return RelatedFolds([FoldMask(~held, held) for held in masks])


def sides_of(rows: Rows, folds: RelatedFolds) -> Iterator[tuple[Rows, Rows]]:
    """Each fold's rows to learn from, and its held-out rows."""
    for training, held_out, counts in folds.masks:
        learnt = held = rows
        if len(counts) and rows.weights is not None:
            learnt = replace(rows, weights=rows.weights - counts)
            held = replace(rows, weights=counts)
        learnt = learnt.take(training)
        groups, time = (_if_several(x, learnt.weights) for x in (learnt.groups, learnt.time))
        yield replace(learnt, groups=groups, time=time), held.take(held_out)


def _if_several(ranks: Array | None, weights: Array | None) -> Array | None:
    """A fit refuses a single group or time, which is all that a fold may have left it."""
    if ranks is None or not np.ptp(ranks if weights is None else ranks[weights > 0]):
        return None
    return ranks


def manner_of(folds: RelatedFolds) -> str:
    """How the held-out rows differ from the others, as the end of a sentence."""
    said = ["of other groups"] * folds.by_groups + ["from later times"] * folds.by_time
    return f" ({', and '.join(said)})" if said else ""


def _strata(estimator: Any, rows: Rows) -> Array | None:
    if task_of(estimator) != Task.CLASSIFICATION or rows.y.ndim > 1:
        return None
    strata: Array = np.unique(rows.y, return_inverse=True)[1]
    return strata


def _related(
    estimator: Any, rows: Rows, count: int, seed: int, validation: Any, share: float | None = None
) -> RelatedFolds:
    given: dict[str, Any] = {"sample_weight": None, **rows.for_training()}
    with located_errors(rows):
        training = TrainingSet(
            rows.X.table() if isinstance(rows.X, Stream) else rows.X,
            rows.y,
            classifies=task_of(estimator) == Task.CLASSIFICATION,
            owner=type(estimator).__name__,
            categorical_features=estimator.get_params().get("categorical_features"),
            several_targets=rows.y.ndim > 1,
            **given,
        )
        return related_folds(estimator, training, validation, count, seed, share)
