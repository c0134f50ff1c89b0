"""Random forests and extra trees."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from sapwood._docstrings import document_parameters
from sapwood._model import register_estimator
from sapwood._settings import Seed
from sapwood._tasks import Classifier, Regressor
from sapwood._transform_settings import TransformColumns
from sapwood._validation import Validation
from sapwood.ensemble._forest_base import Forest
from sapwood.ensemble._out_of_bag import (
    OOB_PREDICTIONS,
    OOB_PROBABILITIES,
    OOB_SCORE,
    OOB_VALIDATION,
)
from sapwood.tree._cart import ClassWeight, Loss


@register_estimator
@document_parameters(OOB_PROBABILITIES, oob_score=OOB_SCORE, validation=OOB_VALIDATION)
class RandomForestClassifier(Forest, Classifier):
    """Breiman's random forest for classification, with scikit-learn's arguments and attributes.

    Examples
    --------
    >>> import sapwood
    >>> X = [["red", 1.5], ["green", None], ["blue", 0.5]] * 5
    >>> sapwood.RandomForestClassifier().fit(X, ["stop", "go", "go"] * 5).predict([["red", 1.4]])
    array(['stop'], dtype=object)
    """

    _family = "random_forest"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Literal["gini", "entropy", "log_loss"] = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | Literal["sqrt", "log2"] | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        max_bins: int | None = 255,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Any, Any], float] = False,
        oob_importances: bool = False,
        validation: Validation = "auto",
        warm_start: bool = False,
        class_weight: ClassWeight | Literal["balanced_subsample"] | None = None,
        voting: Literal["soft", "hard"] = "soft",
        ccp_alpha: float = 0.0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())


@register_estimator
@document_parameters(OOB_PREDICTIONS, oob_score=OOB_SCORE, validation=OOB_VALIDATION)
class RandomForestRegressor(Forest, Regressor):
    """Breiman's random forest for regression, with scikit-learn's arguments and attributes.

    Examples
    --------
    >>> import sapwood
    >>> sapwood.RandomForestRegressor().fit([[1], [9]] * 20, [2, 7] * 20).predict([[0], [10]])
    array([2., 7.])
    """

    _family = "random_forest"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Loss = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | Literal["sqrt", "log2"] | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        max_bins: int | None = 255,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Any, Any], float] = False,
        oob_importances: bool = False,
        validation: Validation = "auto",
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())


@register_estimator
@document_parameters(OOB_PROBABILITIES, oob_score=OOB_SCORE, validation=OOB_VALIDATION)
class ExtraTreesClassifier(Forest, Classifier):
    """A forest in which each column offers one random split, for classification.

    With ``max_features=1`` it is a completely random forest.

    Examples
    --------
    >>> import sapwood
    >>> X = [["red", 1.5], ["green", None], ["blue", 0.5]] * 5
    >>> sapwood.ExtraTreesClassifier().fit(X, ["stop", "go", "go"] * 5).predict([["red", 1.4]])
    array(['stop'], dtype=object)
    """

    _family = "extra_trees"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Literal["gini", "entropy", "log_loss"] = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | Literal["sqrt", "log2"] | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        max_bins: int | None = 255,
        bootstrap: bool = False,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Any, Any], float] = False,
        oob_importances: bool = False,
        validation: Validation = "auto",
        warm_start: bool = False,
        class_weight: ClassWeight | Literal["balanced_subsample"] | None = None,
        voting: Literal["soft", "hard"] = "soft",
        ccp_alpha: float = 0.0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())


@register_estimator
@document_parameters(OOB_PREDICTIONS, oob_score=OOB_SCORE, validation=OOB_VALIDATION)
class ExtraTreesRegressor(Forest, Regressor):
    """A forest in which each column offers one random split, for regression.

    With ``max_features=1`` it is a completely random forest.

    Examples
    --------
    >>> import sapwood
    >>> sapwood.ExtraTreesRegressor().fit([[1], [9]] * 20, [2, 7] * 20).predict([[0], [10]])
    array([2., 7.])
    """

    _family = "extra_trees"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Loss = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | Literal["sqrt", "log2"] | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        max_bins: int | None = 255,
        bootstrap: bool = False,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Any, Any], float] = False,
        oob_importances: bool = False,
        validation: Validation = "auto",
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        calendar_features: TransformColumns = "auto",
        text_features: TransformColumns = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())
