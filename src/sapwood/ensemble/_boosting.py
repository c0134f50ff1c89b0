"""The gradient boosting estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sapwood._docstrings import COMMON_PARAMETERS, with_shared_parameters
from sapwood._estimator import Classifier, Regressor, loadable
from sapwood._settings import Seed
from sapwood.data._gpu import on_gpu_of
from sapwood.data._targets import labels_at
from sapwood.ensemble._boosting_base import GradientBoosting

_Limit: TypeAlias = int | Literal["auto"] | None
_Policy: TypeAlias = Literal["auto", "depthwise", "leafwise"]

_SHARED_PARAMETERS = """\
    n_estimators : int, default=100
        The number of rounds. Early stopping may end the fit sooner.
    learning_rate : float, default=0.1
        Multiplies each tree's values.
    max_depth, max_leaf_nodes : int, None or "auto", default="auto"
        Limits on each tree; None lifts one. A limit that you give is the only one. If you give
        neither, trees have 31 leaves, or depth 6 under ``grow_policy="depthwise"``.
    grow_policy : {"auto", "depthwise", "leafwise"}, default="auto"
        Whether to split a level at a time, or always the leaf with the largest gain. "auto" is
        leaf-wise if the leaves are limited.
    split_method : {"hist"}, default="hist"
        Splits are found from histograms of binned values.
    min_samples_leaf : int, default=20
        The fewest rows in a leaf, whatever their weights.
    min_child_weight : float, default=0.001
        The least sum of Hessians in a leaf.
    min_split_gain : float, default=0.0
        What a split's gain must exceed, on the scale of XGBoost's ``gamma``.
    l1_regularization : float, default=0.0
        Shrinks each leaf's sum of gradients towards 0.
    l2_regularization : float, default=1.0
        Is added to each leaf's sum of Hessians.
    subsample : float, default=1.0
        The share of rows that each round learns from.
    max_features : float, int or None, default=1.0
        The columns that each tree may split on: a float is a share, and an integer a number.
    max_bins : int, default=255
        The most bins for a numeric column's values, from 2 to 255. Categories are not limited.
    early_stopping : bool, default=False
        Stop once the first metric no longer improves on the validation rows, and keep the best
        round.
    n_iter_no_change : int, default=10
        How many rounds early stopping waits for an improvement.
    validation_fraction : float, default=0.1
        The share of rows that early stopping holds out when `fit` gets no ``X_val``.
    device : {"cpu", "cuda"}, default="cpu"
        Where to train. It never changes the model. Prediction runs wherever its input is.
    random_state : int, RandomState or Generator, optional
        Seeds sampling and rounding. None is the same as 0.
    verbose : int, default=0
        If not 0, show a progress bar.
"""


@loadable
@with_shared_parameters(_SHARED_PARAMETERS, COMMON_PARAMETERS)
class GradientBoostingRegressor(Regressor, GradientBoosting):
    """Gradient-boosted trees for regression.

    Parameters
    ----------
    loss : {"squared_error"}, default="squared_error"
    metrics : str or list of str, optional
        What to log after each round, on both the training and the validation rows: "loss",
        "root_mean_squared_error", "mean_squared_error", "mean_absolute_error" or "r2". By
        default the root mean squared error is logged on the validation rows alone.
    {shared parameters}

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
        loss: Literal["squared_error"] = "squared_error",
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        max_depth: _Limit = "auto",
        max_leaf_nodes: _Limit = "auto",
        grow_policy: _Policy = "auto",
        split_method: Literal["hist"] = "hist",
        min_samples_leaf: int = 20,
        min_child_weight: float = 1e-3,
        min_split_gain: float = 0.0,
        l1_regularization: float = 0.0,
        l2_regularization: float = 1.0,
        subsample: float = 1.0,
        max_features: float | None = 1.0,
        max_bins: int = 255,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        early_stopping: bool = False,
        n_iter_no_change: int = 10,
        validation_fraction: float = 0.1,
        metrics: str | Sequence[str] | None = None,
        device: Literal["cpu", "cuda"] = "cpu",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict each row's target."""
        return self._scores(self._require_fitted(), X, raw=False)[:, 0]

    def apply(self, X: Any) -> NDArray[np.int32]:
        """Find each row's leaf in each tree, as an array of shape (n_samples, n_estimators_).

        A tree's nodes are numbered level by level, from 0 at the root.
        """
        return self._leaves(self._require_fitted(), X)


@loadable
@with_shared_parameters(_SHARED_PARAMETERS, COMMON_PARAMETERS)
class GradientBoostingClassifier(Classifier, GradientBoosting):
    """Gradient-boosted trees for classification.

    A round adds one tree for two classes, and otherwise one tree for each class.

    Parameters
    ----------
    loss : {"log_loss"}, default="log_loss"
    metrics : str or list of str, optional
        What to log after each round, on both the training and the validation rows: "loss",
        "log_loss", "accuracy", and for two classes "roc_auc" or "average_precision". By default
        the log loss is logged on the validation rows alone.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows, in training and in validation. "balanced"
        gives every class the same total weight.
    {shared parameters}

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
        loss: Literal["log_loss"] = "log_loss",
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        max_depth: _Limit = "auto",
        max_leaf_nodes: _Limit = "auto",
        grow_policy: _Policy = "auto",
        split_method: Literal["hist"] = "hist",
        min_samples_leaf: int = 20,
        min_child_weight: float = 1e-3,
        min_split_gain: float = 0.0,
        l1_regularization: float = 0.0,
        l2_regularization: float = 1.0,
        subsample: float = 1.0,
        max_features: float | None = 1.0,
        max_bins: int = 255,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        early_stopping: bool = False,
        n_iter_no_change: int = 10,
        validation_fraction: float = 0.1,
        metrics: str | Sequence[str] | None = None,
        device: Literal["cpu", "cuda"] = "cpu",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())

    @property
    def classes_(self) -> NDArray[Any]:
        """The class labels, sorted."""
        return self._require_fitted().classes[0].copy()

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's most likely class."""
        fitted = self._require_fitted()
        classes, scores = fitted.classes[0], self._scores(fitted, X, raw=True)
        with on_gpu_of(scores):
            places = (
                (scores[:, 0] > 0).view(np.int8) if len(classes) == 2 else scores.argmax(axis=1)
            )
            return labels_at(classes, places)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Predict each row's probability of each of `classes_`."""
        return self._scores(self._require_fitted(), X, raw=False)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Give the raw scores: for two classes the log-odds of the second, else one per class."""
        fitted = self._require_fitted()
        scores = self._scores(fitted, X, raw=True)
        return scores[:, 0] if len(fitted.classes[0]) == 2 else scores

    def apply(self, X: Any) -> NDArray[np.int32]:
        """Find each row's leaf in each tree, by row, round and tree of the round.

        A tree's nodes are numbered level by level, from 0 at the root.
        """
        fitted = self._require_fitted()
        leaves, per_round = self._leaves(fitted, X), fitted.model.width(True)
        return leaves.reshape(len(leaves), leaves.shape[1] // per_round, per_round)
