"""The folds that Sapwood picks for cross-validation, and for the layers of an ensemble."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from sapwood import _core
from sapwood._settings import checked_jobs
from sapwood._training import Job
from sapwood._transform_settings import transform_settings
from sapwood._validation import Fold, folds_of, is_splitter
from sapwood.data._columns import Mask
from sapwood.data._targets import Doubles
from sapwood.data._training_set import TrainingSet


class FoldMask(NamedTuple):
    """As in cpp/train/folds.hpp."""

    training: Mask
    held_out: Mask
    held_out_weights: Doubles = np.zeros(0)


class RelatedFolds(NamedTuple):
    masks: list[FoldMask]
    by_groups: bool = False
    by_time: bool = False


def related_folds(
    estimator: Any,
    training: TrainingSet,
    validation: Any,
    count: int,
    seed: int,
    fraction: float | None = None,
    device: _core.Device | None = None,
) -> RelatedFolds:
    """Folds for scoring a fit, which honour the groups and the time. Independent rows get none.

    The caller's groups and time always count. Others are sought unless `validation` is "shuffle".
    """
    is_given = training.groups is not None or training.time is not None
    if not is_given and isinstance(validation, str) and validation == "shuffle":
        return RelatedFolds([])
    settings = transform_settings(estimator.get_params(deep=False), training.table)
    job = Job("", settings, training, n_jobs=checked_jobs(estimator.n_jobs), device=device)
    masks, by_groups, by_time = _core.related_folds(job, count, fraction, seed)
    return RelatedFolds([FoldMask(*fields) for fields in masks], by_groups, by_time)


def layer_folds(estimator: Any, training: TrainingSet) -> list[Fold]:
    """For a deep forest or a scanner. A splitter in `validation` takes the place of `cv`."""
    if not is_splitter(estimator.validation):
        return []
    if estimator.cv != "oob":
        raise ValueError("validation is a splitter, so cv must be 'oob'. Give one or the other.")
    return folds_of(estimator.validation, "validation", training)


def shuffled_folds(count: Any, y: Any, classifies: bool, seed: int = 0) -> Any:
    """scikit-learn's default folds are runs of rows, which differ if the table is sorted."""
    unshuffled = check_cv(count, y, classifier=classifies)
    return type(unshuffled)(unshuffled.n_splits, shuffle=True, random_state=seed % 2**32)
