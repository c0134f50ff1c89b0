"""Cross-validation of a booster, with all the folds advancing together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

from sapwood import _core
from sapwood._dask import eager_on_dask
from sapwood._validation import is_splitter, masks_of
from sapwood.data._gpu import on_host
from sapwood.data._targets import Doubles, for_scikit_learn
from sapwood.data._training_set import TrainingSet
from sapwood.data._warnings import warn
from sapwood.ensemble._boosting_base import GradientBoosting
from sapwood.ensemble._boosting_fit import BoostingArguments, Rows
from sapwood.ensemble._boosting_inert import warn_of_inert_settings
from sapwood.ensemble._folds import FoldMask, related_folds, shuffled_folds
from sapwood.ensemble._progress import Callback, check_callbacks, run_rounds


@dataclass(frozen=True)
class CVResult:
    """What `cv` found.

    Attributes
    ----------
    mean, std : dict of str to array
        Each metric's mean and standard deviation over the folds, after each round that ran. The
        names are those of `history_`.
    best_round : int
        The number of rounds with the best mean of the first metric on the held-out rows.
    estimators : list
        Each fold's fitted estimator, with every round that ran.
    """

    mean: dict[str, Doubles]
    std: dict[str, Doubles]
    best_round: int
    estimators: list[Any]


@eager_on_dask
def cv(
    estimator: Any,
    X: Any,
    y: Any = None,
    cv: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    qid: Any = None,
    offset: Any = None,
    callbacks: Sequence[Callback] | None = None,
) -> CVResult:
    """Cross-validate a booster round by round.

    With the estimator's `early_stopping`, all the folds stop once their mean no longer improves.
    Without it, settings that are "auto" are first picked once, from all the rows.

    Parameters
    ----------
    estimator : a gradient boosting estimator
        It is not changed.
    X, y, sample_weight, groups, time, qid, offset
        As in `fit`. Each fold is binned separately, unless X is a Dataset.
    cv : int, scikit-learn splitter, or pairs of row numbers, optional
        The number of folds, by default 5. They keep each group whole, and with a time each learns
        from earlier rows than it holds out. If neither is given they are looked for, as in `fit`.
        Independent rows are shuffled by the estimator's `random_state`, with the classes in
        proportion. A splitter is given the groups, which for a ranker are by default its queries.
    callbacks : list of callable, optional
        As in `fit`. They get the metrics' means over the folds.

    Returns
    -------
    CVResult

    Examples
    --------
    >>> import sapwood
    >>> from sklearn.datasets import load_diabetes
    >>> model = sapwood.GradientBoostingRegressor(n_estimators=500, early_stopping=True)
    >>> result = sapwood.cv(model, *load_diabetes(return_X_y=True))
    >>> len(result.mean["validation_root_mean_squared_error"]) - result.best_round
    10
    """
    if not isinstance(estimator, GradientBoosting):
        raise TypeError(
            f"estimator is {type(estimator).__name__}, but cv needs Sapwood's gradient boosting. "
            "For others, use sklearn.model_selection.cross_validate."
        )
    arguments = BoostingArguments(estimator)
    checked = check_callbacks(callbacks, has_one_model=False)
    warn_of_inert_settings(estimator, arguments.settings, has_validation=True, in_cv=True)
    arguments.require_stopping_metric()
    per_row = {"y": y, "sample_weight": sample_weight, "offset": offset, "qid": qid}
    per_row |= {"groups": groups, "time": time}
    with arguments.device.fitting(X=X):
        return _cross_validate(arguments, Rows(X, per_row), cv, checked)


def _cross_validate(
    arguments: BoostingArguments, rows: Rows, cv: Any, callbacks: list[Callback]
) -> CVResult:
    training = arguments.read(rows)
    masks = _folds(cv, training, arguments)
    with arguments.job(training, None, None) as job:
        folds = _core.CrossValidation(job, masks)
    callbacks = list(map(arguments.device.on_callers_gpu, callbacks))
    run_rounds(folds, callbacks, arguments.verbose, arguments.deadline)
    models = [folds.model(index) for index in range(len(masks))]
    histories = [model.history() for model in models]
    curves = {name: np.transpose([each[name] for each in histories]) for name, _ in folds.metrics()}
    return CVResult(
        {name: values.mean(axis=1) for name, values in curves.items()},
        {name: values.std(axis=1) for name, values in curves.items()},
        folds.best_round(),
        [clone(arguments.estimator)._adopt(model) for model in models],
    )


def _folds(cv: Any, training: TrainingSet, arguments: BoostingArguments) -> list[FoldMask]:
    if not is_splitter(cv):
        seed, y = arguments.settings["random_state"], for_scikit_learn(on_host(training.y))
        splitter = shuffled_folds(cv, y, arguments.classifies, seed)
        count, model, device = splitter.n_splits, arguments.estimator, arguments.device.backend
        found = related_folds(model, training, model.validation, count, seed, device=device).masks
        if found:
            if len(found) < count and cv is not None:
                warn(f"cv is {cv}, but the rows' groups or times make only {len(found)} fold(s).")
            return found
        cv = splitter if training.queries is None else GroupKFold(count)
    return [FoldMask(*sides) for sides in masks_of(cv, "cv", training)]
