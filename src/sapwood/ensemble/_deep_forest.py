"""The deep forest estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from sapwood._docstrings import COMMON_PARAMETERS, with_shared_parameters
from sapwood._model import loadable
from sapwood._predicting import MeanRegressor, ShareClassifier
from sapwood._settings import Seed
from sapwood.ensemble._cascade import Cascade
from sapwood.ensemble._ensemble import ENSEMBLE_PARAMETERS
from sapwood.ensemble._forest_base import BINS
from sapwood.ensemble._scanner import LAYER_PARAMETERS
from sapwood.ensemble._windows import WINDOW_PARAMETERS
from sapwood.tree._base import CLASS_WEIGHT

_CASCADE = """\
    n_forests : int, default=4
        In each layer. They are random and completely random by turns.
    n_estimators : int, default=300
        The trees in each forest.
    max_layers : int, default=20
        The most layers that are grown.
    n_iter_no_change : int, default=2
        Growth ends after this many layers that do not beat the best. Those are dropped.
    min_samples_leaf : int or "auto", default="auto"
        "auto" takes whichever of 1, 3 and 10 gives the first forest the best score.
    max_bins : int or None, default=255
        Numeric columns are cut into at most this many bins. None is exact.
    windows : list of int or of tuple, optional
        If given, the layers learn from the features of a `MultiGrainedScanner` with these windows.
"""

_SHARED = _CASCADE, WINDOW_PARAMETERS, LAYER_PARAMETERS, ENSEMBLE_PARAMETERS, COMMON_PARAMETERS


@loadable
@with_shared_parameters(CLASS_WEIGHT, *_SHARED)
class DeepForestClassifier(ShareClassifier, Cascade):
    """Zhou and Feng's gcForest: layers of forests, each also fed the last layer's class vectors.

    Parameters
    ----------
    {shared parameters}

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
        min_samples_leaf: int | Literal["auto"] = "auto",
        max_depth: int | None = None,
        max_bins: int | None = BINS,
        windows: Sequence[int | tuple[int, ...]] | None = None,
        stride: int = 1,
        pooling: int = 1,
        input_shape: Sequence[int] | None = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())


@loadable
@with_shared_parameters(*_SHARED)
class DeepForestRegressor(MeanRegressor, Cascade):
    """gcForest for a number: layers of forests, each also fed the last layer's predictions.

    Parameters
    ----------
    {shared parameters}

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
        min_samples_leaf: int | Literal["auto"] = "auto",
        max_depth: int | None = None,
        max_bins: int | None = BINS,
        windows: Sequence[int | tuple[int, ...]] | None = None,
        stride: int = 1,
        pooling: int = 1,
        input_shape: Sequence[int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())
