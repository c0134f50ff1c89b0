"""The CART estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from sapwood._dask import lazy_on_dask
from sapwood._docstrings import COMMON_PARAMETERS, with_shared_parameters
from sapwood._model import loadable
from sapwood._settings import Seed
from sapwood.tree._base import TreeClassifier, TreeRegressor
from sapwood.tree._cart_base import CART

ClassWeight: TypeAlias = Mapping[Any, float] | Sequence[Mapping[Any, float]] | Literal["balanced"]
Loss: TypeAlias = Literal["squared_error", "friedman_mse", "absolute_error", "poisson"]

GROWTH_PARAMETERS = """\
    max_depth : int, optional
        The most splits between the root and a leaf. By default there is no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a share of the rows that have weight.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of the rows that have weight.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None
        How many columns a node draws to search. It goes on drawing until one can be split.
    max_leaf_nodes : int, optional
        Splits with the largest gain are made first, until there are this many leaves.
    min_impurity_decrease : float, default=0.0
        The least gain of a split, divided by the total weight.
    monotonic_cst : list of int, or dict by column, optional
        1 if the prediction may only rise with a column, -1 if it may only fall, else 0. With two
        classes it is the probability of the second.
"""

_SHARED_PARAMETERS = """\
    splitter : {"best", "random"}, default="best"
        Whether a column offers its best split, or one drawn at random.
    random_state : int, RandomState or Generator, optional
        Seeds `max_features`, `splitter` and `cv`. None is the same as 0. A tie goes to the first
        column, or to the first drawn.
    ccp_alpha : float or "cv", default=0.0
        Prunes to the tree with the least risk plus this times its leaves. "cv" picks the smallest
        tree whose cross-validated loss is within one standard error of the best.
    ccp_risk : {"impurity", "error"}, default="impurity"
        That risk: the leaves' impurity, as in scikit-learn, or the share of rows misclassified,
        as in rpart. For regression both are the criterion.
    cv : int, splitter or iterable of (train, test), default=10
        The folds for ``ccp_alpha="cv"``. A number of folds is shuffled and stratified.
    max_surrogates : int, default=0
        At 0, each split learns a side for missing values, as in scikit-learn. Otherwise splits
        are found as in rpart, and keep up to this many splits on other columns to stand in.
"""


@loadable
@with_shared_parameters(GROWTH_PARAMETERS, _SHARED_PARAMETERS, COMMON_PARAMETERS)
class DecisionTreeClassifier(CART, TreeClassifier):
    """A CART tree for classification, with the arguments and attributes of scikit-learn's.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that a split reduces. The last two are the same.
    class_weight : dict, list of dict or "balanced", optional
        Multiplies the weight of each class's rows; a list has a dict for each target. "balanced"
        gives every class the same total.
    {shared parameters}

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
        max_surrogates: int = 0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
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


@loadable
@with_shared_parameters(GROWTH_PARAMETERS, _SHARED_PARAMETERS, COMMON_PARAMETERS)
class DecisionTreeRegressor(CART, TreeRegressor):
    """A CART tree for regression, with the arguments and attributes of scikit-learn's.

    Parameters
    ----------
    criterion : {"squared_error", "friedman_mse", "absolute_error", "poisson"}
        The default is the first, and the second is the same. Under absolute error a leaf predicts
        its median, and otherwise its mean.
    {shared parameters}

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
        max_surrogates: int = 0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())

    @lazy_on_dask
    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Predict each row's target, or targets. Input is always checked."""
        return super().predict(X)
