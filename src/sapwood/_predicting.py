"""The predictions of models whose outputs are class shares or means, for one target or several."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._dask import lazy_on_dask
from sapwood._estimator import Classifier, Regressor, TreeEstimator
from sapwood._model import ByTarget, Fitted, by_target
from sapwood.data._gpu import on_host
from sapwood.data._targets import Doubles


class MeanRegressor(Regressor, TreeEstimator):
    @lazy_on_dask
    def predict(self, X: Any) -> Doubles:
        """Predict each row's target, or targets."""
        scores = self._scores(self._require_fitted(), X, raw=True)
        return scores[:, 0] if scores.shape[1] == 1 else scores


class ShareClassifier(Classifier, TreeEstimator):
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
            return _one_or_all([np.log(shares) for shares in self._probabilities(X)])

    def _probabilities(self, X: Any) -> list[Doubles]:
        return probabilities_of(self._by_target(X))

    def _explained_scores(self, fitted: Fitted, raw: Doubles) -> Doubles:
        if fitted.has_sorted_classes:
            return raw
        return np.hstack(probabilities_of(by_target(fitted.classes, raw)))

    def _by_target(self, X: Any) -> ByTarget:
        fitted = self._require_fitted()
        return by_target(fitted.classes, on_host(self._scores(fitted, X, raw=False)))


def labels_of(targets: ByTarget) -> NDArray[Any]:
    found = [labels[shares.argmax(axis=1)] for labels, shares in targets]
    if len({labels.dtype.kind for labels in found}) > 1:
        found = [labels.astype(object) for labels in found]
    return np.column_stack(found) if found[1:] else found[0]


def probabilities_of(targets: ByTarget) -> list[Doubles]:
    """With the classes sorted."""
    return [shares.take(np.argsort(labels), axis=1) for labels, shares in targets]


def _one_or_all(each: list[Any]) -> Any:
    return each if each[1:] else each[0]
