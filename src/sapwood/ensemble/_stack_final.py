"""A stack's default final estimators.

They are scikit-learn's linear ones. Those have a penalty of fixed size, so they are fitted at a
standard scale, and the result does not depend on the units of the target or of the weights.
"""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.utils import check_array

from sapwood.data._targets import Doubles

_LEAST_SPREAD = 1e-12  # relative to the mean. Less is rounding error in a constant target


class FinalClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, has_counts: bool = False) -> None:
        self.has_counts = has_counts  # whether the weights are counts of cases, which have no unit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        weights = sample_weight if self.has_counts else _with_mean_one(sample_weight)
        self.estimator_ = LogisticRegression().fit(X, y, weights)
        return self


class FinalRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, members: int) -> None:
        self.members = members  # the first columns, which are in the target's units

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = check_array(X, accept_sparse=True), np.asarray(y, np.float64)
        weights = _with_mean_one(sample_weight)
        mean, spread = np.average(y, weights=weights), np.sqrt(np.cov(y, aweights=weights, ddof=0))
        scales = np.ones(X.shape[1])
        scales[: self.members] /= max(spread, _LEAST_SPREAD * abs(mean)) or 1
        self.estimator_ = RidgeCV().fit(X @ sparse.diags(scales), y, weights)
        self.estimator_.coef_ *= scales
        return self


def _with_mean_one(sample_weight: Any) -> Doubles | None:
    """Rows of weight 0 do not count towards the mean."""
    if sample_weight is None or np.isscalar(sample_weight):
        return None
    weights: Doubles = np.asarray(sample_weight, np.float64)
    return weights / float(weights[weights > 0].mean())
