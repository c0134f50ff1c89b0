"""The fit that all single trees share, alone or in an ensemble."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier

from sapwood import _core
from sapwood._class_weights import recorded_class_weight
from sapwood._dask import whole_on_dask
from sapwood._model import ESTIMATOR_CLASSES, Fitted
from sapwood._predicting import MeanRegressor, ShareClassifier
from sapwood._settings import Value, plain_jobs, plain_value
from sapwood.data._examples import Given, TrainingData, prepare
from sapwood.data._targets import Doubles
from sapwood.data._warnings import warn
from sapwood.tree._reading import ReadableTree

CLASS_WEIGHT = """\
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows. "balanced" gives every class the same total.
"""


class Extras(NamedTuple):
    """The arguments that are lists, and so cannot go among the core's settings."""

    for_core: dict[str, Any]
    recorded: dict[str, Value]  # as the model keeps them


class Lesson(NamedTuple):
    """The data, as one kind of tree learns from it."""

    data: TrainingData
    extras: Extras


class SingleTree(ReadableTree):
    categorical_features: Any
    _class_weights_apart: ClassVar[bool] = False  # whether the core needs them apart from the rows'
    _as_declared: ClassVar[bool] = True  # whether levels and classes keep their declared order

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
        settings = self._core_settings()
        lesson = self._lesson(X, y, sample_weight)
        self._adopt(self._learner(settings, lesson).model(lesson.extras.recorded))
        self._warn()
        return self

    def _lesson(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        like: Fitted | None = None,
        owner: Any = None,
        one_target: bool = False,
        class_weights_apart: bool = False,
    ) -> Lesson:
        """`like` is an earlier fit, whose columns and classes are kept. `owner` is an ensemble."""
        name = type(self if owner is None else owner).__name__
        given = self._given(X, y, sample_weight, one_target)
        if given.table.gpu_array is not None:
            raise ValueError(f"X is on a GPU, but {name} runs on the processor. Copy it there.")
        if like is None:
            given.warn_of_many_classes()
        class_weight = getattr(self, "class_weight", None)
        apart = class_weights_apart or self._class_weights_apart
        data = prepare(
            given,
            None,
            class_weight=self._class_weight_for(class_weight, given) if like else class_weight,
            categorical_features=None if like else self._categorical_features(given),
            owner=name,
            as_declared=self._as_declared,
            every_class=True,
            class_weights_apart=apart,
            like=(like.schema, like.classes) if like else None,
        )
        extras = self._extras(given, data, like)
        extras.recorded.update(recorded_class_weight(class_weight, data.class_weights))
        if apart:
            extras.for_core["class_weights"] = data.weights_by_output()
        return Lesson(data, extras)

    def _learner(self, settings: dict[str, Value], lesson: Lesson) -> _core.TreeFit:
        data, n_jobs = lesson.data, plain_jobs(self.n_jobs)
        return _core.TreeFit(
            self._family, settings, *data.described(), data.training, n_jobs, lesson.extras.for_core
        )

    def _core_settings(self) -> dict[str, Value]:
        """They are checked, which is best done before any long read."""
        settings = {name: self._plain(name) for name in self._defaults()}
        _core.tree_settings(self._family, settings, is_classifier(self))
        return settings

    def _defaults(self) -> dict[str, Value]:
        return _core.tree_settings(self._family, {}, is_classifier(self))

    def _plain(self, name: str) -> Value:
        return plain_value(name, getattr(self, name))

    def _given(self, X: Any, y: Any, sample_weight: Any, one_target: bool = False) -> Given:
        return Given(X, y, sample_weight, is_classifier(self))

    def _categorical_features(self, given: Given) -> Any:
        return self.categorical_features

    def _extras(self, given: Given, data: TrainingData, like: Fitted | None) -> Extras:
        return Extras({}, {})

    def _warn(self) -> None:
        """Says what a fit that has just ended ignored."""

    def _warn_of_inert(self, names: list[str], why: str) -> None:
        defaults = self._defaults()
        for name in names:
            if np.iterable(value := getattr(self, name)) or value != defaults[name]:
                warn(f"{name}={value!r} has no effect, because {why}.")

    def _stumps(self, X: Any, y: Any, sample_weight: Any, shares: Doubles) -> Fitted:
        fitted = self._require_fitted()
        twin = ESTIMATOR_CLASSES[self._family, is_classifier(self)]._unfitted(fitted)
        lesson = twin.set_params(n_jobs=self.n_jobs)._lesson(X, y, sample_weight, like=fitted)
        kept = shares if lesson.data.keep is None else shares[lesson.data.keep]
        return Fitted(twin._learner(twin._core_settings(), lesson).candidates(kept))


class TreeRegressor(MeanRegressor, SingleTree):
    pass


class TreeClassifier(ShareClassifier, SingleTree):
    pass
