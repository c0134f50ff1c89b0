"""The deep forest estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from sapwood._docstrings import document_parameters
from sapwood._model import register_estimator
from sapwood._settings import Seed
from sapwood._tasks import Classifier, Regressor
from sapwood._transform_settings import TransformColumns
from sapwood._validation import Validation
from sapwood.ensemble._cascade import Cascade


@register_estimator
@document_parameters()
class DeepForestClassifier(Cascade, Classifier):
    """Zhou and Feng's gcForest: layers of forests, each also fed the last layer's class vectors.

    Examples
    --------
    >>> import sapwood
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> sapwood.DeepForestClassifier(n_estimators=30).fit(X, y).predict(X[[0, 60, 140]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        *,
        n_forests: int = 4,
        n_estimators: int = 300,
        max_layers: int = 20,
        n_iter_no_change: int = 2,
        cv: int | Literal["oob"] = "oob",
        validation: Validation = "auto",
        min_samples_leaf: int | Literal["auto"] = "auto",
        max_depth: int | None = None,
        max_bins: int | None = 255,
        windows: Sequence[int | tuple[int, ...]] | None = None,
        stride: int = 1,
        pooling: int = 1,
        input_shape: Sequence[int] | None = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())


@register_estimator
@document_parameters()
class DeepForestRegressor(Cascade, Regressor):
    """gcForest for a number: layers of forests, each also fed the last layer's predictions.

    Examples
    --------
    >>> import sapwood
    >>> sapwood.DeepForestRegressor().fit([[1], [9]] * 20, [2, 7] * 20).predict([[0], [10]])
    array([2., 7.])
    """

    def __init__(
        self,
        *,
        n_forests: int = 4,
        n_estimators: int = 300,
        max_layers: int = 20,
        n_iter_no_change: int = 2,
        cv: int | Literal["oob"] = "oob",
        validation: Validation = "auto",
        min_samples_leaf: int | Literal["auto"] = "auto",
        max_depth: int | None = None,
        max_bins: int | None = 255,
        windows: Sequence[int | tuple[int, ...]] | None = None,
        stride: int = 1,
        pooling: int = 1,
        input_shape: Sequence[int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())
