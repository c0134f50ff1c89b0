"""Bagging over any single tree."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags, get_tags

from sapwood import _core
from sapwood._docstrings import document_parameters
from sapwood._model import register_estimator
from sapwood._settings import Seed
from sapwood._tasks import Classifier, Regressor
from sapwood._transform_settings import TransformColumns
from sapwood._validation import Validation
from sapwood.data._training_set import TrainingSet
from sapwood.ensemble._ensemble import Ensemble, tree_argument
from sapwood.ensemble._out_of_bag import (
    OOB_PREDICTIONS,
    OOB_PROBABILITIES,
    OOB_SCORE,
    OOB_VALIDATION,
    adopt_bagged,
    drawn_rows,
)

_TREE = tree_argument("a full CART tree")


class _Bagging(Ensemble):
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
        validation: Validation = "auto",
        warm_start: bool = False,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    @property
    def oob_score_(self) -> float:
        """The score of the out-of-bag predictions, with equal weight for each row that has one."""
        return float(self._history("oob_score", "oob_score was False")[0])

    @property
    def estimators_samples_(self) -> list[NDArray[np.intp]]:
        """The rows drawn for each tree. After `load`, the numbering skips rows of weight 0."""
        return drawn_rows(self)

    @property
    def estimators_features_(self) -> list[NDArray[np.intp]]:
        """The positions of the columns that each of `estimators_` reads."""
        model = self._require_fitted().model
        return [_core.drawn_features(model, i).astype(np.intp) for i in range(model.trees())]

    def _finish(self, fit: _core.Fit, training: TrainingSet | None = None) -> None:
        adopt_bagged(self, fit, training)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_cart = self.estimator is None or get_tags(self.estimator).target_tags.multi_output
        tags.target_tags.multi_output = is_cart
        return tags


@register_estimator
@document_parameters(
    OOB_PROBABILITIES, estimator=_TREE, oob_score=OOB_SCORE, validation=OOB_VALIDATION
)
class BaggingClassifier(_Bagging, Classifier):
    """The mean of the probabilities of trees that each learn from a random draw of the data.

    Examples
    --------
    >>> import sapwood
    >>> model = sapwood.BaggingClassifier(sapwood.C45Classifier(), n_estimators=25)
    >>> model.fit([["rain"], ["sun"]] * 10, ["stay", "go"] * 10).predict([["sun"]])
    array(['go'], dtype=object)
    """


@register_estimator
@document_parameters(
    OOB_PREDICTIONS, estimator=_TREE, oob_score=OOB_SCORE, validation=OOB_VALIDATION
)
class BaggingRegressor(_Bagging, Regressor):
    """The mean of trees that each learn from a random draw of the data.

    Examples
    --------
    >>> import sapwood
    >>> sapwood.BaggingRegressor().fit([[1], [9]] * 20, [2, 7] * 20).predict([[0], [10]])
    array([2., 7.])
    """
