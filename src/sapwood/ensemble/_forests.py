"""Random forests and extra trees."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from sapwood._docstrings import COMMON_PARAMETERS, with_shared_parameters
from sapwood._model import loadable
from sapwood._settings import Seed
from sapwood.ensemble._bagged import BAG_PARAMETERS, OUT_OF_BAG_MEANS, OUT_OF_BAG_SHARES
from sapwood.ensemble._ensemble import ENSEMBLE_PARAMETERS
from sapwood.ensemble._forest_base import BINS, ForestClassifier, ForestRegressor
from sapwood.tree._cart import GROWTH_PARAMETERS, ClassWeight, Loss

_CLASSIFIER = """\
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that a split reduces. The last two are the same.
    class_weight : dict, list of dict, "balanced" or "balanced_subsample", optional
        Multiplies the weight of each class's rows; a list has a dict for each target. The two words
        give every class the same total: in all the rows, or in each tree's draw as well. A
        bootstrap draws rows by their weights.
    voting : {"soft", "hard"}, default="soft"
        Whether a probability is the mean of the trees' own, or the share of them that put the class
        first.
"""

_REGRESSOR = """\
    criterion : {"squared_error", "friedman_mse", "absolute_error", "poisson"}
        The default is the first, and the second is the same.
"""

_FOREST = """\
    n_estimators : int, default=100
        The number of trees.
    max_bins : int or None, default=255
        Numeric columns are cut into at most this many bins, up to 4,095. None is exact.
    ccp_alpha : float, default=0.0
        Prunes each tree to the least impurity plus this times its leaves.
    bootstrap : bool
        Whether each tree draws its rows with replacement, or takes them all.
    oob_importances : bool, default=False
        Whether to work out `oob_importances_`, by shuffling each column among out-of-bag rows.
"""

_SHARED = _FOREST, BAG_PARAMETERS, GROWTH_PARAMETERS, ENSEMBLE_PARAMETERS, COMMON_PARAMETERS


@loadable
@with_shared_parameters(_CLASSIFIER, *_SHARED, OUT_OF_BAG_SHARES)
class RandomForestClassifier(ForestClassifier):
    """Breiman's random forest for classification, with scikit-learn's arguments and attributes.

    Parameters
    ----------
    {shared parameters}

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
        max_bins: int | None = BINS,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Any, Any], float] = False,
        oob_importances: bool = False,
        warm_start: bool = False,
        class_weight: ClassWeight | Literal["balanced_subsample"] | None = None,
        voting: Literal["soft", "hard"] = "soft",
        ccp_alpha: float = 0.0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())


@loadable
@with_shared_parameters(_REGRESSOR, *_SHARED, OUT_OF_BAG_MEANS)
class RandomForestRegressor(ForestRegressor):
    """Breiman's random forest for regression, with scikit-learn's arguments and attributes.

    Parameters
    ----------
    {shared parameters}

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
        max_bins: int | None = BINS,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Any, Any], float] = False,
        oob_importances: bool = False,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())


@loadable
@with_shared_parameters(_CLASSIFIER, *_SHARED, OUT_OF_BAG_SHARES)
class ExtraTreesClassifier(ForestClassifier):
    """A forest in which each column offers one random split, for classification.

    With ``max_features=1`` it is a completely random forest.

    Parameters
    ----------
    {shared parameters}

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
        max_bins: int | None = BINS,
        bootstrap: bool = False,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Any, Any], float] = False,
        oob_importances: bool = False,
        warm_start: bool = False,
        class_weight: ClassWeight | Literal["balanced_subsample"] | None = None,
        voting: Literal["soft", "hard"] = "soft",
        ccp_alpha: float = 0.0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())


@loadable
@with_shared_parameters(_REGRESSOR, *_SHARED, OUT_OF_BAG_MEANS)
class ExtraTreesRegressor(ForestRegressor):
    """A forest in which each column offers one random split, for regression.

    With ``max_features=1`` it is a completely random forest.

    Parameters
    ----------
    {shared parameters}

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
        max_bins: int | None = BINS,
        bootstrap: bool = False,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Any, Any], float] = False,
        oob_importances: bool = False,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_arguments(locals())
