"""CHAID."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from sapwood._docstrings import document_parameters
from sapwood._model import Fitted, register_estimator
from sapwood._tasks import Classifier, Regressor
from sapwood._transform_settings import TransformColumns
from sapwood.tree._base import SingleTree


class _CHAID(SingleTree):
    ordinal_features: Any
    _family = "chaid"

    @classmethod
    def _arguments_of(cls, fitted: Fitted) -> dict[str, Any]:
        arguments = super()._arguments_of(fitted)
        ordinal = json.loads(arguments["ordinal_features"])
        return arguments | {"ordinal_features": fitted.schema.marking(ordinal)}


@register_estimator
@document_parameters()
class CHAIDClassifier(_CHAID, Classifier):
    """Kass's CHAID: merges categories that a chi-square test cannot tell apart, then splits.

    A row's weight counts as its frequency in the tests. `class_weight` plays no part in them, and
    changes only the predictions.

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
        calendar_features: TransformColumns = False,
        text_features: TransformColumns = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())


@register_estimator
@document_parameters()
class CHAIDRegressor(_CHAID, Regressor):
    """CHAID for a numeric target: merges categories whose means an F test cannot tell apart.

    A row's weight counts as its frequency in the tests.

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
        calendar_features: TransformColumns = False,
        text_features: TransformColumns = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())
