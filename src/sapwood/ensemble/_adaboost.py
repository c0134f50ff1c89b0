"""AdaBoost over any single tree."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import is_classifier

from sapwood._dask import eager_on_dask, lazy_on_dask
from sapwood._docstrings import document_parameters
from sapwood._model import Fitted, register_estimator
from sapwood._scoring import accuracy, r_squared
from sapwood._settings import Seed
from sapwood._tasks import Classifier, Regressor, labels_of, probabilities_of
from sapwood._transform_settings import TransformColumns
from sapwood.data._gpu import on_gpu_of, on_host_for
from sapwood.data._targets import Doubles
from sapwood.ensemble._ensemble import Ensemble, tree_argument

_STAGES = "AdaBoost's staged prediction"


class _AdaBoost(Ensemble):
    _family = "adaboost"

    @property
    def estimator_weights_(self) -> Doubles:
        """Each round's weight, and 0 for the rounds that were not run."""
        return self._for_every_round(self._require_fitted().model.tree_weights(), 0)

    @property
    def estimator_errors_(self) -> Doubles:
        """Each round's weighted error, and 1 for the rounds that were not run."""
        return self._for_every_round(self._require_fitted().model.history()["errors"], 1)

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Predict after each round in turn."""
        raise NotImplementedError

    @eager_on_dask
    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Give the `score` after each round in turn."""
        score = accuracy if is_classifier(self) else r_squared
        for predicted in self.staged_predict(X):
            yield score(X, y, sample_weight, predicted)

    def _for_every_round(self, values: list[float], rest: float) -> Doubles:
        spare = self._require_fitted().settings["n_estimators"] - len(values)
        return np.pad(values, (0, spare), constant_values=rest)


@register_estimator
@document_parameters(estimator=tree_argument("a CART tree of depth 1"))
class AdaBoostClassifier(_AdaBoost, Classifier):
    """AdaBoost for any number of classes, by SAMME.

    Examples
    --------
    >>> import sapwood
    >>> X, y = [[1], [2], [3], [4], [5], [6]], ["a", "a", "b", "b", "a", "a"]
    >>> sapwood.AdaBoostClassifier().fit(X, y).predict([[1], [3], [6]])
    array(['a', 'b', 'a'], dtype=object)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    @lazy_on_dask
    def decision_function(self, X: Any) -> Doubles:
        """Give each class's score; for two classes, how far the second's is above the first's."""
        return self._decision(self._scores(self._require_fitted(), X, raw=True))

    def staged_decision_function(self, X: Any) -> Iterator[Doubles]:
        """Give `decision_function` after each round in turn."""
        return map(self._decision, self._staged_votes(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Predict after each round in turn."""
        labels = self._require_fitted().classes[0]
        return (labels_of([(labels, votes)]) for votes in self._staged_votes(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Doubles]:
        """Give `predict_proba` after each round in turn."""
        others = max(len(self.classes_) - 1, 1)
        return (softmax(self._margins(votes) / others, axis=1) for votes in self._staged_votes(X))

    def _staged_votes(self, X: Any) -> Iterator[Doubles]:
        X = on_host_for(_STAGES, X)
        labels, votes, total = self._require_fitted().classes[0], 0.0, 0.0
        for tree, weight in zip(self.estimators_, self.estimator_weights_, strict=False):
            votes, total = votes + weight * (tree.predict(X)[:, None] == labels), total + weight
            yield np.divide(votes, total)

    def _margins(self, votes: Doubles) -> Doubles:
        """A class scores 1 for a vote, and the others share -1."""
        (shares,) = probabilities_of([(self._require_fitted().classes[0], votes)])
        margins: Doubles = shares - (1 - shares) / max(shares.shape[1] - 1, 1)
        return margins

    def _explained_scores(self, fitted: Fitted, raw: Doubles) -> Doubles:
        decisions = self._decision(raw)
        return decisions if decisions.ndim == 2 else decisions[:, None]

    def _decision(self, votes: Doubles) -> Doubles:
        with on_gpu_of(votes):
            margins = self._margins(votes)
            return margins[:, 1] - margins[:, 0] if margins.shape[1] == 2 else margins


@register_estimator
@document_parameters(estimator=tree_argument("a CART tree of depth 3"))
class AdaBoostRegressor(_AdaBoost, Regressor):
    """Drucker's AdaBoost.R2. It predicts the weighted median of its trees.

    Examples
    --------
    >>> import sapwood
    >>> sapwood.AdaBoostRegressor().fit([[1], [9]] * 20, [2, 7] * 20).predict([[0], [10]])
    array([2., 7.])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: Literal["linear", "square", "exponential"] = "linear",
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    def staged_predict(self, X: Any) -> Iterator[Doubles]:
        """Predict after each round in turn."""
        X = on_host_for(_STAGES, X)
        answers = np.column_stack([tree.predict(X) for tree in self.estimators_])
        order, weights = answers.argsort(axis=1), self.estimator_weights_
        ascending = np.take_along_axis(answers, order, axis=1)
        for rounds in range(answers.shape[1]):
            below = np.where(order <= rounds, weights[order], 0).cumsum(axis=1)
            yield ascending[np.arange(len(below)), (below >= below[:, -1:] / 2).argmax(axis=1)]
