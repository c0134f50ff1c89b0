"""Cross-validation of a booster, with all the folds advancing together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, check_cv

from sapwood import _core
from sapwood._dask import eager_on_dask
from sapwood._dataset import Dataset
from sapwood.data._alignment import require_aligned
from sapwood.data._columns import Mask
from sapwood.data._gpu import on_host
from sapwood.data._targets import Doubles, for_scikit_learn
from sapwood.data._training_set import TrainingSet
from sapwood.ensemble._boosting_base import GradientBoosting
from sapwood.ensemble._boosting_fit import BoostingArguments, Rows
from sapwood.ensemble._boosting_inert import warn_of_inert_settings
from sapwood.ensemble._folds import shuffled_folds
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
    X, y, sample_weight, qid, offset
        As in `fit`. Each fold is binned separately, unless X is a Dataset.
    cv : int, scikit-learn splitter, or pairs of row numbers, optional
        By default the rows are shuffled into five folds, by the estimator's `random_state`. A
        number gives scikit-learn's folds, which follow the order of the rows. Both keep any groups
        whole, or else the classes in proportion.
    groups : array-like, optional
        For the splitter. A ranker's are its queries by default.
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
    warn_of_inert_settings(estimator, arguments.settings, has_validation=True)
    arguments.require_stopping_metric()
    require_aligned({"X": X, "y": y, "groups": groups})
    per_row = {"y": y, "sample_weight": sample_weight, "offset": offset, "qid": qid}
    with arguments.device.fitting(X=X):
        return _cross_validate(arguments, Rows(X, per_row), cv, groups, checked)


def _cross_validate(
    arguments: BoostingArguments, rows: Rows, cv: Any, groups: Any, callbacks: list[Callback]
) -> CVResult:
    X, y, training = rows.X, rows.per_row["y"], arguments.read(rows)
    if isinstance(rows.X, Dataset):
        X, y = np.empty((training.table.rows, 1)), rows.X._per_row()["y"]
    elif training.table.gpu_array is not None:  # the caller's own array may not have a shape
        X = training.table.gpu_array
    y, groups = (for_scikit_learn(on_host(x)) for x in (y, groups))
    masks = list(_folds(cv, X, y, groups, training, arguments))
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


def _folds(
    cv: Any, X: Any, y: Any, groups: Any, training: TrainingSet, arguments: BoostingArguments
) -> Iterator[tuple[Mask, Mask]]:
    """Each fold's training rows, and its held-out rows."""
    queries = training.queries
    groups = queries if groups is None else groups
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        cv = GroupKFold() if cv is None else GroupKFold(cv)
    elif cv is None:
        cv = shuffled_folds(None, y, arguments.classifies, arguments.settings["random_state"])
    for pair in check_cv(cv, y, classifier=arguments.classifies).split(X, y, groups):
        train, test = (_mask(rows, training.table.rows) for rows in pair)
        if queries is not None and np.isin(queries[test], queries[train]).any():
            raise ValueError("cv puts rows of one query on both sides of a fold. Split by groups.")
        yield train, test


def _mask(given: Any, count: int) -> Mask:
    rows, mask = np.asarray(given), np.zeros(count, bool)
    if rows.dtype.kind in "iu" and rows.size and rows.min() >= 0 and rows.max() < count:
        mask[rows] = True
    if not 0 < mask.sum() == rows.size:
        raise ValueError(
            f"cv must give each side of a fold some distinct row numbers below {count}."
        )
    return mask
