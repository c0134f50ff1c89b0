"""The gradient boosting regressor and classifier."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from sapwood._dask import eager_on_dask, lazy_on_dask, with_predictions
from sapwood._docstrings import document_parameters
from sapwood._losses import d_squared, levels_of
from sapwood._model import Fitted, register_estimator
from sapwood._scoring import accuracy, r_squared, read_for_score
from sapwood._settings import Seed
from sapwood._tasks import Classifier, Regressor, logarithm
from sapwood._transform_settings import TransformColumns
from sapwood._validation import Validation
from sapwood.data._gpu import on_gpu_of, on_host
from sapwood.data._targets import Doubles, labels_at
from sapwood.ensemble._boosting_base import GradientBoosting
from sapwood.ensemble._boosting_parameters import (
    Auto,
    Booster,
    Crosses,
    Effort,
    Interactions,
    Limit,
    Loss,
    Members,
    Method,
    Metrics,
    Monotone,
    Policy,
    Strategy,
    boosting_arguments,
)


@register_estimator
@document_parameters(**boosting_arguments("regression"))
class GradientBoostingRegressor(GradientBoosting, Regressor):
    """Gradient-boosted trees for regression.

    A round adds one tree for each column of y, or for each quantile, or with vector leaves one for
    them all. Under the Poisson, gamma and Tweedie losses, the raw score is the logarithm of the
    prediction.

    Examples
    --------
    >>> import sapwood
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(3000, random_state=0)
    >>> model = sapwood.GradientBoostingRegressor().fit(X[:2000], y[:2000])
    >>> model.score(X[2000:], y[2000:]) > 0.9
    True
    """

    def __init__(
        self,
        *,
        loss: str | Loss = "squared_error",
        quantile: float | Sequence[float] = 0.5,
        huber_delta: float | Auto = "auto",
        tweedie_power: float = 1.5,
        booster: Booster = "tree",
        effort: Effort = "auto",
        n_estimators: int | Auto = "auto",
        learning_rate: float | Auto = "auto",
        max_depth: Limit = "auto",
        max_leaf_nodes: Limit = "auto",
        grow_policy: Policy = "auto",
        multi_strategy: Strategy = "auto",
        split_method: Method = "hist",
        proposal: Literal["tree", "node"] = "tree",
        criterion: Literal["newton", "friedman"] = "newton",
        min_samples_leaf: int | Auto = "auto",
        min_child_weight: float = 1e-3,
        min_split_gain: float = 0.0,
        prune: bool | Auto = "auto",
        l1_regularization: float = 0.0,
        l2_regularization: float | Auto = "auto",
        max_delta_step: float = 0.0,
        split_noise: float | Auto = "auto",
        leaf_smoothing: float | Auto = "auto",
        category_statistics: bool | Auto = "auto",
        cross_features: Crosses = "auto",
        blend: Members = "auto",
        trend_interactions: bool | Auto = "auto",
        id_feature: str | int | None = "auto",
        cold_start_rounds: Limit = "auto",
        subsample: float = 1.0,
        sampling: Literal["uniform", "goss", "mvs"] = "uniform",
        top_fraction: float | Auto = "auto",
        max_features: float | Auto | None = "auto",
        max_features_per_level: float | Auto | None = "auto",
        max_features_per_node: float | None = 1.0,
        drop_rate: float = 0.1,
        skip_drop: float = 0.5,
        max_drop: int | None = 50,
        max_bins: int = 255,
        min_samples_bin: int = 1,
        monotonic_cst: Monotone = None,
        interaction_cst: Interactions = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        early_stopping: bool = False,
        n_iter_no_change: int = 10,
        validation: Validation = "auto",
        validation_fraction: float = 0.1,
        metrics: Metrics = None,
        warm_start: bool = False,
        max_time: float | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    @lazy_on_dask
    def predict(self, X: Any, *, offset: Any = None, n_estimators: int | None = None) -> Doubles:
        """Predict each row's target, with a column for each if there are several targets or levels.

        Parameters
        ----------
        X : table
        offset : float or array-like, optional
            A term added to the raw scores.
        n_estimators : int, optional
            Use only this many of the first rounds.
        """
        fitted = self._require_fitted()
        return self._shaped(fitted, self._predict(fitted, X, False, offset, n_estimators))

    @eager_on_dask
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Doubles]:
        """Give what `predict` would with each number of rounds."""
        fitted = self._require_fitted()
        return (self._shaped(fitted, each) for each in self._stages(fitted, X, False, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Give R squared on these rows; for several `quantile` levels, their mean D squared."""
        y, sample_weight, predicted = with_predictions(self, X, y, sample_weight, offset=offset)
        settings = self._require_fitted().settings
        if len(levels_of(settings)) < 2:
            return r_squared(X, y, sample_weight, predicted)
        targets, weights = read_for_score(X, y, sample_weight, len(predicted))
        if len(targets) > 1:
            raise ValueError(f"y has {len(targets)} targets, but the model has 1.")
        return d_squared(settings, targets[0], on_host(predicted), weights)

    @lazy_on_dask
    def apply(self, X: Any) -> NDArray[np.int32]:
        """Find each row's leaf in each round; if a round has several trees, in each of those.

        A tree's nodes are numbered level by level, from 0 at the root.
        """
        leaves = self._leaves_by_round(X)
        return leaves[:, :, 0] if leaves.shape[2] == 1 else leaves

    @staticmethod
    def _shaped(fitted: Fitted, scores: Doubles) -> Doubles:
        return scores if fitted.lists_quantiles or scores.shape[1] > 1 else scores[:, 0]


@register_estimator
@document_parameters(**boosting_arguments("classification"))
class GradientBoostingClassifier(GradientBoosting, Classifier):
    """Gradient-boosted trees for classification.

    A round adds one tree for two classes. Otherwise it adds one for each class or column of y, or
    with vector leaves one for them all.

    Examples
    --------
    >>> import sapwood
    >>> X = [["red", 1.5], ["green", None], ["blue", 0.5]] * 40
    >>> y = ["stop", "go", "go"] * 40
    >>> sapwood.GradientBoostingClassifier().fit(X, y).predict([["red", 1.5]])
    array(['stop'], dtype=object)
    """

    def __init__(
        self,
        *,
        loss: Literal["log_loss"] | Loss = "log_loss",
        class_weight: Mapping[Any, float] | Sequence[float] | Literal["balanced"] | None = None,
        booster: Booster = "tree",
        effort: Effort = "auto",
        n_estimators: int | Auto = "auto",
        learning_rate: float | Auto = "auto",
        max_depth: Limit = "auto",
        max_leaf_nodes: Limit = "auto",
        grow_policy: Policy = "auto",
        multi_strategy: Strategy = "auto",
        split_method: Method = "hist",
        proposal: Literal["tree", "node"] = "tree",
        criterion: Literal["newton", "friedman"] = "newton",
        min_samples_leaf: int | Auto = "auto",
        min_child_weight: float = 1e-3,
        min_split_gain: float = 0.0,
        prune: bool | Auto = "auto",
        l1_regularization: float = 0.0,
        l2_regularization: float | Auto = "auto",
        max_delta_step: float = 0.0,
        split_noise: float | Auto = "auto",
        leaf_smoothing: float | Auto = "auto",
        category_statistics: bool | Auto = "auto",
        cross_features: Crosses = "auto",
        blend: Members = "auto",
        trend_interactions: bool | Auto = "auto",
        id_feature: str | int | None = "auto",
        cold_start_rounds: Limit = "auto",
        subsample: float = 1.0,
        sampling: Literal["uniform", "goss", "mvs"] = "uniform",
        top_fraction: float | Auto = "auto",
        max_features: float | Auto | None = "auto",
        max_features_per_level: float | Auto | None = "auto",
        max_features_per_node: float | None = 1.0,
        drop_rate: float = 0.1,
        skip_drop: float = 0.5,
        max_drop: int | None = 50,
        max_bins: int = 255,
        min_samples_bin: int = 1,
        monotonic_cst: Monotone = None,
        interaction_cst: Interactions = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        early_stopping: bool = False,
        n_iter_no_change: int = 10,
        validation: Validation = "auto",
        validation_fraction: float = 0.1,
        metrics: Metrics = None,
        warm_start: bool = False,
        max_time: float | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    @property
    def classes_(self) -> NDArray[Any]:
        """The class labels, sorted. With several columns of y, the numbers of those columns."""
        classes = self._require_fitted().classes
        return np.arange(len(classes)) if classes[1:] else classes[0].copy()

    @lazy_on_dask
    def predict(
        self,
        X: Any,
        *,
        offset: Any = None,
        n_estimators: int | None = None,
        stop_margin: float | None = None,
    ) -> NDArray[Any]:
        """Predict each row's most likely class, or for each column of y whether it holds.

        Parameters
        ----------
        X : table
        offset : float or array-like, optional
            A term added to the raw scores.
        n_estimators : int, optional
            Use only this many of the first rounds.
        stop_margin : float, optional
            Stop adding trees to a row once its leading class is this far ahead in log-odds, which
            is checked every 10 rounds. It saves time, and may change a few answers.
        """
        fitted = self._require_fitted()
        return _labels(fitted, self._predict(fitted, X, True, offset, n_estimators, stop_margin))

    @lazy_on_dask
    def predict_proba(
        self,
        X: Any,
        *,
        offset: Any = None,
        n_estimators: int | None = None,
        stop_margin: float | None = None,
    ) -> Doubles:
        """Predict each row's probability of each class, or that each column of y holds.

        The arguments are those of `predict`.
        """
        return self._predict(self._require_fitted(), X, False, offset, n_estimators, stop_margin)

    @lazy_on_dask
    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Doubles:
        """Give the logarithm of `predict_proba`."""
        return logarithm(self.predict_proba(X, offset=offset))

    @lazy_on_dask
    def decision_function(
        self,
        X: Any,
        *,
        offset: Any = None,
        n_estimators: int | None = None,
        stop_margin: float | None = None,
    ) -> Doubles:
        """Give the raw scores: for two classes the log-odds of the second, else one per class.

        The arguments are those of `predict`.
        """
        fitted = self._require_fitted()
        return _decisions(fitted, self._predict(fitted, X, True, offset, n_estimators, stop_margin))

    @eager_on_dask
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[NDArray[Any]]:
        """Give what `predict` would with each number of rounds."""
        fitted = self._require_fitted()
        return (_labels(fitted, each) for each in self._stages(fitted, X, True, offset))

    @eager_on_dask
    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Doubles]:
        """Give what `predict_proba` would with each number of rounds."""
        return self._stages(self._require_fitted(), X, False, offset)

    @eager_on_dask
    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Doubles]:
        """Give what `decision_function` would with each number of rounds."""
        fitted = self._require_fitted()
        return (_decisions(fitted, each) for each in self._stages(fitted, X, True, offset))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Give the accuracy on these rows."""
        return accuracy(X, *with_predictions(self, X, y, sample_weight, offset=offset))

    @lazy_on_dask
    def apply(self, X: Any) -> NDArray[np.int32]:
        """Find each row's leaf in each tree, by row, round and tree of the round.

        A tree's nodes are numbered level by level, from 0 at the root.
        """
        return self._leaves_by_round(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _decisions(fitted: Fitted, scores: Doubles) -> Doubles:
    return scores[:, 0] if [len(labels) for labels in fitted.classes] == [2] else scores


def _labels(fitted: Fitted, scores: Doubles) -> NDArray[Any]:
    classes = fitted.classes[0]
    with on_gpu_of(scores):
        if len(classes) == 2:
            return labels_at(classes, (_decisions(fitted, scores) > 0).view(np.int8))
        return labels_at(classes, scores.argmax(axis=1))
