"""The fit and the predictions that all single trees share."""

import warnings
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from sapwood import _core
from sapwood._class_weights import recorded_class_weight
from sapwood._estimator import Classifier, Fitted, Regressor
from sapwood._settings import Value, plain_jobs, plain_value
from sapwood.data._examples import Given, TrainingData, prepare
from sapwood.data._gpu import on_host
from sapwood.data._targets import Doubles
from sapwood.tree._reading import ReadableTree

CLASS_WEIGHT = """\
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows. "balanced" gives every class the same total.
"""


class Extras(NamedTuple):
    """The arguments that are lists, and so cannot go among the core's settings."""

    for_core: dict[str, Any]
    recorded: dict[str, Value]  # as the model keeps them


class SingleTree(ReadableTree):
    categorical_features: Any
    _family: ClassVar[str]
    _as_declared: ClassVar[bool] = True  # whether levels and classes keep their declared order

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
        learner, _, recorded = self._learner(X, y, sample_weight)
        self._adopt(learner.model(recorded))
        self._warn()
        return self

    def _learner(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[_core.TreeFit, TrainingData, dict[str, Value]]:
        """A learner that holds the data, and the settings to record that the core never sees."""
        settings, n_jobs = self._core_settings(), plain_jobs(self.n_jobs)
        _core.tree_settings(self._family, settings, is_classifier(self))  # before any long read
        given = self._given(X, y, sample_weight)
        if given.table.gpu_array is not None:
            raise ValueError(
                f"X is on a GPU, but {type(self).__name__} runs on the processor. Copy it there."
            )
        class_weight = getattr(self, "class_weight", None)
        data = prepare(
            given,
            None,
            class_weight=class_weight,
            categorical_features=self._categorical_features(given),
            owner=type(self).__name__,
            as_declared=self._as_declared,
        )
        extras = self._extras(given, data, X, y)
        learner = _core.TreeFit(
            self._family, settings, *data.described(), data.training, n_jobs, **extras.for_core
        )
        recorded = extras.recorded | recorded_class_weight(class_weight, data.class_weights)
        return learner, data, recorded

    def _core_settings(self) -> dict[str, Value]:
        names = _core.tree_settings(self._family, {}, is_classifier(self))
        return {name: self._plain(name) for name in names}

    def _plain(self, name: str) -> Value:
        return plain_value(name, getattr(self, name))

    def _given(self, X: Any, y: Any, sample_weight: Any) -> Given:
        return Given(X, y, sample_weight, is_classifier(self))

    def _categorical_features(self, given: Given) -> Any:
        return self.categorical_features

    def _extras(self, given: Given, data: TrainingData, X: Any, y: Any) -> Extras:
        return Extras({}, {})

    def _warn(self) -> None:
        """Says what a fit that has just ended ignored."""

    def _warn_of_inert(self, names: list[str], why: str) -> None:
        defaults = type(self)().get_params()
        for name in names:
            if np.iterable(value := getattr(self, name)) or value != defaults[name]:
                warnings.warn(f"{name}={value!r} has no effect, because {why}.", stacklevel=4)

    def _stumps(self, X: Any, y: Any, sample_weight: Any, shares: Doubles) -> Fitted:
        twin = type(self)(**self._arguments_of(self._require_fitted()), n_jobs=self.n_jobs)
        learner, data, _ = twin._learner(X, y, sample_weight)
        return Fitted(learner.candidates(shares if data.keep is None else shares[data.keep]))


class TreeRegressor(Regressor, SingleTree):
    def predict(self, X: Any) -> Doubles:
        """Predict each row's target, or targets."""
        scores = self._scores(self._require_fitted(), X, raw=True)
        return scores[:, 0] if scores.shape[1] == 1 else scores


class TreeClassifier(Classifier, SingleTree):
    @property
    def classes_(self) -> Any:
        """The class labels, sorted. With several targets, a list with those of each."""
        return _one_or_all([np.sort(labels) for labels in self._require_fitted().classes])

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's most likely class."""
        found = [labels[shares.argmax(axis=1)] for labels, shares in self._by_target(X)]
        if len({labels.dtype.kind for labels in found}) > 1:
            found = [labels.astype(object) for labels in found]
        return np.column_stack(found) if found[1:] else found[0]

    def predict_proba(self, X: Any) -> Any:
        """Predict each row's probability of each of `classes_`; with several targets, a list."""
        return _one_or_all(self._probabilities(X))

    def predict_log_proba(self, X: Any) -> Any:
        """Give the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return _one_or_all([np.log(shares) for shares in self._probabilities(X)])

    def _probabilities(self, X: Any) -> list[Doubles]:
        return [shares.take(np.argsort(labels), axis=1) for labels, shares in self._by_target(X)]

    def _by_target(self, X: Any) -> list[tuple[NDArray[Any], Doubles]]:
        """Each target's labels and their probabilities, in the order that settles a tie."""
        fitted = self._require_fitted()
        scores = on_host(self._scores(fitted, X, raw=True))
        ends = np.cumsum([len(labels) for labels in fitted.classes])
        return list(zip(fitted.classes, np.hsplit(scores, ends[:-1]), strict=True))


def _one_or_all(by_target: list[Any]) -> Any:
    return by_target if by_target[1:] else by_target[0]
