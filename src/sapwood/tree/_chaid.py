"""CHAID."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from sapwood._docstrings import COMMON_PARAMETERS, with_shared_parameters
from sapwood._model import Fitted, loadable
from sapwood.tree._base import CLASS_WEIGHT, SingleTree, TreeClassifier, TreeRegressor

_SHARED_PARAMETERS = """\
    alpha_merge : float, default=0.05
        Two groups of a column's categories merge if their test gives a p-value above this.
    alpha_split : float, default=0.05
        A node is split if the best column's p-value is below this.
    bonferroni : bool, default=True
        Whether to multiply that p-value by the number of ways to form the groups.
    max_depth : int, optional
        The most splits between the root and a leaf. By default there is no limit.
    min_samples_split : int, default=30
        The fewest rows, or the least weight, in a node that is split.
    min_samples_leaf : int, default=1
        A group with fewer rows joins the one most like it.
    max_bins : int, default=10
        Numeric columns are cut into this many bins of about equal count, and are then ordinal.
    ordinal_features : list of str, int or bool, optional
        The categorical columns in which only neighbouring levels may merge. By default, those
        whose type is ordered. A missing value may join any group, or stay alone.
"""


class _CHAID(SingleTree):
    ordinal_features: Any
    _family = "chaid"

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        arguments = super()._arguments_of(fitted)
        ordinal = json.loads(arguments["ordinal_features"])
        return arguments | {"ordinal_features": fitted.schema.marking(ordinal)}


@loadable
@with_shared_parameters(_SHARED_PARAMETERS, CLASS_WEIGHT, COMMON_PARAMETERS)
class CHAIDClassifier(_CHAID, TreeClassifier):
    """Kass's CHAID: merges categories that a chi-square test cannot tell apart, then splits.

    A row's weight counts as its frequency in the tests. `class_weight` plays no part in them, and
    changes only the predictions.

    Parameters
    ----------
    {shared parameters}

    Examples
    --------
    >>> import sapwood
    >>> X = [["north"], ["south"], ["east"], ["west"]] * 20
    >>> sapwood.CHAIDClassifier().fit(X, ["buys", "buys", "browses", "leaves"] * 20).get_n_leaves()
    3
    """

    def __init__(
        self,
        *,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        bonferroni: bool = True,
        max_depth: int | None = None,
        min_samples_split: int = 30,
        min_samples_leaf: int = 1,
        max_bins: int = 10,
        ordinal_features: Sequence[str] | Sequence[int] | None = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())


@loadable
@with_shared_parameters(_SHARED_PARAMETERS, COMMON_PARAMETERS)
class CHAIDRegressor(_CHAID, TreeRegressor):
    """CHAID for a numeric target: merges categories whose means an F test cannot tell apart.

    A row's weight counts as its frequency in the tests.

    Parameters
    ----------
    {shared parameters}

    Examples
    --------
    >>> import sapwood
    >>> X = [["north"], ["south"], ["east"], ["west"]] * 20
    >>> sapwood.CHAIDRegressor().fit(X, [1, 1, 5, 9] * 20).predict([["east"]])
    array([5.])
    """

    def __init__(
        self,
        *,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        bonferroni: bool = True,
        max_depth: int | None = None,
        min_samples_split: int = 30,
        min_samples_leaf: int = 1,
        max_bins: int = 10,
        ordinal_features: Sequence[str] | Sequence[int] | None = None,
        categorical_features: Sequence[str] | Sequence[int] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())
