"""The fit that all single trees share, alone or in an ensemble."""

from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from sapwood import _core
from sapwood._dask import whole_on_dask
from sapwood._model import ESTIMATOR_CLASSES, Fitted
from sapwood._predicting import MeanRegressor, ShareClassifier
from sapwood._settings import Value
from sapwood._training import Job, argument_defaults, make_job, plain_settings
from sapwood.data._targets import Doubles
from sapwood.data._training_set import TrainingSet
from sapwood.data._warnings import warn
from sapwood.tree._fitting import checked_settings, run_fit
from sapwood.tree._reading import ReadableTree

CLASS_WEIGHT = """\
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows. "balanced" gives every class the same total.
"""


class SingleTree(ReadableTree):
    categorical_features: Any

    @whole_on_dask
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. If that fails or is interrupted, any earlier tree is kept.

        Parameters
        ----------
        X : array, sparse matrix, or pandas, polars or Arrow table
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 0 is as if absent.

        Returns
        -------
        self
        """
        self._adopt(run_fit(self._job(X, y, sample_weight)).take_model({}))
        self._warn()
        return self

    def _job(self, X: Any, y: Any, sample_weight: Any, earlier: Fitted | None = None) -> Job:
        checked_settings(self, settings := self._settings())
        return make_job(self, settings, self._training_set(X, y, sample_weight), earlier)

    def _settings(self) -> dict[str, Value]:
        return plain_settings(self)

    def _training_set(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> TrainingSet:
        """`options` are TrainingSet's. An ensemble gives its own."""
        own = {"owner": type(self).__name__, "categorical_features": self.categorical_features}
        return TrainingSet(X, y, sample_weight, is_classifier(self), **own | options)

    def _warn(self) -> None:
        """Says what a fit that has just ended ignored."""

    def _warn_of_inert(self, names: list[str], why: str) -> None:
        for name in names:
            value = getattr(self, name)
            if np.iterable(value) or value != argument_defaults(self)[name]:
                warn(f"{name}={value!r} has no effect, because {why}.")

    def _stumps(self, X: Any, y: Any, sample_weight: Any, shares: Doubles) -> Fitted:
        fitted = self._require_fitted()
        as_trained = ESTIMATOR_CLASSES[self._family, is_classifier(self)]._unfitted(fitted)
        job = as_trained.set_params(n_jobs=self.n_jobs)._job(X, y, sample_weight, fitted)
        return Fitted(_core.candidate_splits(job, shares))


class TreeRegressor(MeanRegressor, SingleTree):
    pass


class TreeClassifier(ShareClassifier, SingleTree):
    pass
