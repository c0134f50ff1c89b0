"""The CART estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from sapwood._dask import lazy_on_dask
from sapwood._docstrings import Argument, document_parameters
from sapwood._model import register_estimator
from sapwood._settings import Seed
from sapwood._tasks import Classifier, Regressor
from sapwood._transform_settings import TransformColumns
from sapwood._validation import Validation
from sapwood.tree._cart_base import CART

ClassWeight: TypeAlias = Mapping[Any, float] | Sequence[Mapping[Any, float]] | Literal["balanced"]
Loss: TypeAlias = Literal["squared_error", "friedman_mse", "absolute_error", "poisson"]


_CV = Argument(
    ["splitter", "iterable of (train, test)"], "A splitter's folds are used as they are."
)
_VALIDATION = Argument(
    ["splitter", "iterable of (train, test)"],
    'It applies to ``ccp_alpha="cv"``. A single tree does not look for groups or a time. '
    "A splitter here is the same as one in `cv`.",
)


@register_estimator
@document_parameters(cv=_CV, validation=_VALIDATION)
class DecisionTreeClassifier(CART, Classifier):
    """A CART tree for classification, with the arguments and attributes of scikit-learn's.

    Examples
    --------
    >>> import sapwood
    >>> X = [["red", 1.5], ["green", None], ["blue", 0.5]]
    >>> sapwood.DecisionTreeClassifier().fit(X, ["stop", "go", "go"]).predict([["red", 0.1]])
    array(['stop'], dtype=object)
    """

    def __init__(
        self,
        *,
        criterion: Literal["gini", "entropy", "log_loss"] = "gini",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | Literal["sqrt", "log2"] | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight | None = None,
        ccp_alpha: float | Literal["cv"] = 0.0,
        ccp_risk: Literal["impurity", "error"] = "impurity",
        cv: Any = 10,
        validation: Validation = "auto",
        max_surrogates: int = 0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = False,
        text_features: TransformColumns = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())

    @lazy_on_dask
    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Predict each row's most likely class. Input is always checked."""
        return super().predict(X)

    @lazy_on_dask
    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Predict each row's probability of each of `classes_`; with several targets, a list."""
        return super().predict_proba(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@register_estimator
@document_parameters(cv=_CV, validation=_VALIDATION)
class DecisionTreeRegressor(CART, Regressor):
    """A CART tree for regression, with the arguments and attributes of scikit-learn's.

    Examples
    --------
    >>> import sapwood
    >>> model = sapwood.DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [1, 2, 7, 8])
    >>> model.predict([[0], [10]])
    array([1.5, 7.5])
    """

    def __init__(
        self,
        *,
        criterion: Loss = "squared_error",
        splitter: Literal["best", "random"] = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | Literal["sqrt", "log2"] | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | Literal["cv"] = 0.0,
        ccp_risk: Literal["impurity", "error"] = "impurity",
        cv: Any = 10,
        validation: Validation = "auto",
        max_surrogates: int = 0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = False,
        text_features: TransformColumns = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())

    @lazy_on_dask
    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Predict each row's target, or targets. Input is always checked."""
        return super().predict(X)
