"""The base classes of classifiers and regressors, for one target or several.

Their `predict` methods suit trees and forests, whose outputs are class probabilities or means.
Boosters override them, to take offsets and a number of rounds.
"""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from sapwood import _core
from sapwood._dask import eager_on_dask, lazy_on_dask, with_predictions
from sapwood._device import cuda
from sapwood._estimator import TreeEstimator
from sapwood._intervals import intervals
from sapwood._losses import has_log_link
from sapwood._model import ByTarget, Fitted, by_target
from sapwood._one_row import predict_by_table
from sapwood._scoring import accuracy, r_squared
from sapwood._settings import checked_jobs
from sapwood._training import Job
from sapwood.data._columns import Array
from sapwood.data._gpu import array_module, on_gpu_of, on_host, on_host_for
from sapwood.data._related import read_related
from sapwood.data._tables import open_table
from sapwood.data._targets import Doubles, labels_at
from sapwood.data._training_set import TrainingSet


class Regressor(RegressorMixin, TreeEstimator):  # type: ignore[misc]
    _task = "regression"

    @lazy_on_dask
    def predict(self, X: Any) -> Doubles:
        """Predict each row's target, or targets."""
        scores = self._scores(self._require_fitted(), X, raw=True)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the coefficient of determination, R squared, on these rows."""
        return r_squared(X, *with_predictions(self, X, y, sample_weight))

    @eager_on_dask
    def calibrate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> Self:
        """Calibrate `predict_interval` on the model's errors for rows that it did not learn from.

        This replaces any earlier calibration, and is saved with the model. The predictions do not
        change. `groups` and `time`, each a column's name or an array, say which rows' errors may
        move together, so that the intervals allow for new groups and later times.
        """
        fitted = self._require_fitted()
        table = open_table(on_host_for("calibrate", X) if fitted.model.parts() else X)
        predicted = on_host(self._predicted(table, offset))
        rows = TrainingSet(
            table,
            y,
            sample_weight,
            classifies=False,
            owner=type(self).__name__,
            several_targets=True,
        )
        # These come apart from the other arguments, since the model may need a column they name.
        rows.groups, rows.time, _ = read_related(table, groups, time, rows.weights)
        job = Job("", {}, rows, n_jobs=checked_jobs(self.n_jobs), earlier=fitted.model)
        with on_gpu_of(table.gpu_array):
            job = job._replace(device=None if table.gpu_array is None else cuda())
            self._adopt(_core.calibrated(job, predicted))
        return self

    @lazy_on_dask
    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None
    ) -> NDArray[np.float64]:
        """Give prediction intervals that cover this fraction of targets like the held-out ones.

        The width follows the prediction, and any inputs that showed larger or smaller errors.
        A booster that had held-out rows, as it does by default, and a forest with
        ``oob_score=True`` are ready for this. Any other model needs `calibrate` first.

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower bound, and the upper.

        Examples
        --------
        >>> import sapwood
        >>> from sklearn.datasets import make_friedman1
        >>> X, y = make_friedman1(4000, noise=1, random_state=0)
        >>> model = sapwood.GradientBoostingRegressor().fit(X[:2000], y[:2000])
        >>> low, high = model.predict_interval(X[2000:], 0.8).T
        >>> print(((low <= y[2000:]) & (y[2000:] <= high)).mean().round(1))
        0.8
        """
        fitted = self._require_fitted()
        if not fitted.calibrations:
            raise ValueError(
                f"This {type(self).__name__} has no errors from held-out rows. Call "
                "calibrate(X, y) with rows that it did not learn from."
            )
        predicted = self._predicted(X, offset)
        columns = predicted if predicted.ndim > 1 else predicted[:, None]
        with on_gpu_of(predicted):
            ends = intervals(fitted, columns, coverage, partial(self._scores, X=X, raw=False))
            if has_log_link(fitted.settings):
                ends = ends.clip(0, None)
            return ends.reshape(*predicted.shape, 2)

    def _predicted(self, X: Any, offset: Any) -> Any:
        return self.predict(X, **({} if offset is None else {"offset": offset}))


class Classifier(ClassifierMixin, TreeEstimator):  # type: ignore[misc]
    _task = "classification"

    @property
    def classes_(self) -> Any:
        """The class labels, sorted. With several targets, a list with those of each."""
        return _one_or_all([np.sort(labels) for labels in self._require_fitted().classes])

    @property
    def n_classes_(self) -> int | NDArray[np.intp]:
        """The number of classes, or with several targets the number for each."""
        counts = [len(labels) for labels in self._require_fitted().classes]
        return np.array(counts, np.intp) if counts[1:] else counts[0]

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's most likely class."""
        return labels_of(self._by_target(X))

    @lazy_on_dask
    def predict_proba(self, X: Any) -> Any:
        """Predict each row's probability of each of `classes_`; with several targets, a list."""
        return _one_or_all(self._probabilities(X))

    @lazy_on_dask
    def predict_log_proba(self, X: Any) -> Any:
        """Give the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return _one_or_all([logarithm(shares) for shares in self._probabilities(X)])

    def predict_proba_one(self, record: Any, *, offset: Any = None) -> Any:
        """Give the row that `predict_proba` would. The arguments are those of `predict_one`."""
        fitted = self._require_fitted()
        if offset is None and fitted.has_one_answer and fitted.has_sorted_classes:
            shares = fitted.records.scores([record], False)
            if shares is not None:
                return shares[0]
        shares = predict_by_table(self.predict_proba, fitted, record, offset)
        return [each[0] for each in shares] if isinstance(shares, list) else shares[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy on these rows."""
        return accuracy(X, *with_predictions(self, X, y, sample_weight))

    def _probabilities(self, X: Any) -> list[Doubles]:
        return probabilities_of(self._by_target(X))

    def _explained_scores(self, fitted: Fitted, raw: Doubles) -> Doubles:
        if fitted.is_booster or fitted.has_sorted_classes:
            return raw
        return np.hstack(probabilities_of(by_target(fitted.classes, raw)))

    def _by_target(self, X: Any) -> ByTarget:
        fitted = self._require_fitted()
        return by_target(fitted.classes, self._scores(fitted, X, raw=False))


def labels_of(targets: ByTarget) -> NDArray[Any]:
    """On the shares' device, unless the labels are text or of several kinds."""
    with on_gpu_of(targets[0][1]):
        found = [labels_at(labels, shares.argmax(axis=1)) for labels, shares in targets]
        if len({labels.dtype.kind for labels in found}) > 1:
            found = [on_host(labels).astype(object) for labels in found]
        labels: Array = array_module(found[0]).column_stack(found) if found[1:] else found[0]
    return labels


def probabilities_of(targets: ByTarget) -> list[Doubles]:
    """Each target's probabilities, in the order of its sorted classes."""
    xp = array_module(first := targets[0][1])
    with on_gpu_of(first):
        return [shares.take(xp.asarray(np.argsort(labels)), axis=1) for labels, shares in targets]


def logarithm(shares: Doubles) -> Doubles:
    with on_gpu_of(shares):
        logarithms: Doubles = array_module(shares).log(shares)
    return logarithms


def _one_or_all(each: list[Any]) -> Any:
    return each if each[1:] else each[0]
