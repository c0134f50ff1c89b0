"""Bagging over any single tree."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags, get_tags

from sapwood import _core
from sapwood._docstrings import COMMON_PARAMETERS, with_shared_parameters
from sapwood._model import loadable
from sapwood._predicting import MeanRegressor, ShareClassifier
from sapwood._settings import Seed
from sapwood.ensemble._bagged import BAG_PARAMETERS, OUT_OF_BAG_MEANS, OUT_OF_BAG_SHARES, Bagged
from sapwood.ensemble._ensemble import ENSEMBLE_PARAMETERS, OverAnyTree

_BAGGING = """\
    estimator : a single tree of Sapwood's, optional
        By default a full CART tree. Its `random_state` and `n_jobs` are not used.
    n_estimators : int, default=10
        The number of trees.
    max_features : int or float, default=1.0
        How many columns to draw for each tree, or that share of them.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement.
    bootstrap_features : bool, default=False
        Whether columns are drawn with replacement.
"""

_SHARED = _BAGGING, BAG_PARAMETERS, ENSEMBLE_PARAMETERS, COMMON_PARAMETERS


class _Bagging(Bagged, OverAnyTree):
    _family = "bagging"

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool | Callable[[Any, Any], float] = False,
        warm_start: bool = False,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    @property
    def estimators_features_(self) -> list[NDArray[np.intp]]:
        """The positions of the columns that each of `estimators_` reads."""
        model = self._require_fitted().model
        return [_core.drawn_features(model, i).astype(np.intp) for i in range(model.trees())]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_cart = self.estimator is None or get_tags(self.estimator).target_tags.multi_output
        tags.target_tags.multi_output = is_cart
        return tags


@loadable
@with_shared_parameters(*_SHARED, OUT_OF_BAG_SHARES)
class BaggingClassifier(ShareClassifier, _Bagging):
    """The mean of the probabilities of trees that each learn from a random draw of the data.

    Parameters
    ----------
    {shared parameters}

    Examples
    --------
    >>> import sapwood
    >>> model = sapwood.BaggingClassifier(sapwood.C45Classifier(), n_estimators=25)
    >>> model.fit([["rain"], ["sun"]] * 10, ["stay", "go"] * 10).predict([["sun"]])
    array(['go'], dtype=object)
    """


@loadable
@with_shared_parameters(*_SHARED, OUT_OF_BAG_MEANS)
class BaggingRegressor(MeanRegressor, _Bagging):
    """The mean of trees that each learn from a random draw of the data.

    Parameters
    ----------
    {shared parameters}

    Examples
    --------
    >>> import sapwood
    >>> sapwood.BaggingRegressor().fit([[1], [9]] * 20, [2, 7] * 20).predict([[0], [10]])
    array([2., 7.])
    """
