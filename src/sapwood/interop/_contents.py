"""A fitted model's contents, decoded from the core's flat arrays for the exporters.

A categorical value is identified by its *code*: its index among the column's levels plus 1, or 0 if
it is missing or unseen.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from sapwood import _core
from sapwood._model import Fitted, family_of
from sapwood._settings import OFFSET_SETTING
from sapwood._tree_arrays import Indices, RuleKind, node_values, rule_levels
from sapwood.data._schema import Feature
from sapwood.interop._transforms import DECODERS, SeenValues, Transform

SHARE_OUT, STOP_HERE = 2**32 - 1, 2**32 - 2  # what `unplaced` may hold besides a branch
LARGEST_TERM = 1e150  # a linear term clips its feature to this magnitude


class Link(IntEnum):
    IDENTITY = 0
    LOGISTIC = 1
    SOFTMAX = 2
    SAMME = 3
    EXPONENTIAL = 4
    SORTED = 5
    LOGISTIC_EACH = 6


class Blend(IntEnum):
    SUM = 0
    MEAN = 1
    VOTE = 2
    MEDIAN = 3


class ThresholdRule(NamedTuple):
    """The branch is the number of thresholds below the value."""

    feature: int
    thresholds: list[float]
    reversed: bool  # whether branches are counted from the last


class LevelRule(NamedTuple):
    feature: int
    levels: Indices
    branches: Indices  # of each of those levels
    others: int | None  # the branch of the column's other levels, if they have one


class DerivedColumn(NamedTuple):
    transform: int  # an index into `Contents.transforms`
    output: int


class Part(NamedTuple):
    contents: "Contents"
    inputs: list[int]
    offsets: list[int]  # by window
    pools: list[int]  # by window


class Nodes:
    """One tree, with its nodes in breadth-first order."""

    def __init__(self, arrays: "_core.TreeArrays", categorical: dict[int, Feature]) -> None:
        self._categorical = categorical
        self.arrays, self.first_output = arrays, arrays["first_output"]
        self.children: list[int] = arrays["children"].tolist()
        self.first_child: list[int] = arrays["first_child"].tolist()
        self.unplaced: list[int] = arrays["unplaced"].tolist()
        self.weight: list[float] = arrays["weight"].tolist()
        self.values = node_values(arrays)
        self._first_rule = arrays["first_rule"].tolist()
        self._rule_count = arrays["rule_count"].tolist()
        fields = (
            arrays["rule_feature"],
            arrays["rule_kind"],
            arrays["rule_first"],
            arrays["rule_size"],
        )
        self._rules = np.column_stack(fields).tolist()

    def rule_numbers(self, node: int) -> range:
        return range(self._first_rule[node], self._first_rule[node] + self._rule_count[node])

    def rule(self, number: int) -> ThresholdRule | LevelRule:
        feature, kind, first, size = self._rules[number]
        if (column := self._categorical.get(feature)) is None:
            thresholds = self.arrays["thresholds"][first : first + size].tolist()
            return ThresholdRule(feature, thresholds, kind == RuleKind.REVERSED_THRESHOLDS)
        return LevelRule(feature, *rule_levels(self.arrays, number, len(column.levels)))


class Contents:
    def __init__(self, model: _core.Model) -> None:
        fitted, assembly = Fitted(model), model.assembly()
        self.model, self.classes = model, fitted.classes
        self.features, self.named = fitted.schema.features, fitted.schema.named
        self._categorical = fitted.schema.categorical
        self.origins = list(map(int, model.origins()))
        self.link, self.blend = Link(assembly["link"]), Blend(assembly["blend"])
        self.base_scores = np.array(model.base_scores())
        self.outputs = len(self.base_scores)
        self.needs_offset = OFFSET_SETTING in fitted.settings
        self.slopes = np.reshape(model.slopes(), (-1, self.outputs))  # by feature, or empty
        self.transforms: list[Transform] = []
        self.derived: list[DerivedColumn] = []  # rules number these after the features
        for index, (kind, columns, width, arrays) in enumerate(assembly["transforms"]):
            self.transforms.append(DECODERS[kind](tuple(columns), **arrays))
            self.derived += [DerivedColumn(index, output) for output in range(width)]
        wiring = zip(model.parts(), assembly["parts"], strict=True)
        self.parts = [Part(Contents(part), *fields) for part, fields in wiring]
        self.averaged_parts = assembly["averaged_parts"]
        self.tree_weights = [] if self.parts else model.tree_weights() or [1.0] * model.trees()

    def evaluated(self, index: int) -> Transform:
        """A transform in the form that is simplest to evaluate."""
        transform = self.transforms[index]
        if isinstance(transform, SeenValues) and transform.columns[0] in self._categorical:
            return transform.as_table()
        return transform

    def derived_names(self) -> dict[DerivedColumn, str]:
        names = self.model.derived_names([x.name for x in self.features]) if self.derived else []
        return dict(zip(self.derived, names, strict=True))

    def used_derived(self) -> list[DerivedColumn]:
        """The derived columns that some rule reads."""
        trees = range(len(self.tree_weights) if self.derived else 0)
        used = {x for index in trees for x in self.model.tree(index)["rule_feature"].tolist()}
        return [x for feature, x in enumerate(self.derived, len(self.features)) if feature in used]

    def trees(self) -> Iterator[Nodes]:
        return (
            Nodes(self.model.tree(index), self._categorical)
            for index in range(len(self.tree_weights))
        )

    @property
    def divisor(self) -> float:
        """What the sum of the trees, or of the last parts, is divided by."""
        if self.parts:
            return max(self.averaged_parts, 1)
        if self.blend not in (Blend.MEAN, Blend.VOTE):
            return 1.0
        return float(np.cumsum(self.tree_weights)[-1])  # `sum` would round differently

    @property
    def softmax_scale(self) -> float:
        count = self.outputs
        return count / (count - 1) ** 2 if self.link == Link.SAMME and count > 1 else 1.0

    @property
    def is_logistic(self) -> bool:
        """Whether each score is the log-odds of a target's second class."""
        return self.link in (Link.LOGISTIC, Link.LOGISTIC_EACH)

    def outputs_by_target(self) -> list[Indices]:
        """The linked outputs of each target, in the order in which ties are broken."""
        sizes = [1 if self.link == Link.LOGISTIC_EACH else len(x) for x in self.classes]
        return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]) if sizes else []

    def probabilities_by_target(self) -> list[Indices]:
        """The same, in the order of `predict_proba`, which has the classes sorted."""
        targets = zip(self.outputs_by_target(), self.classes, strict=True)
        return [own if len(own) == 1 else own[labels.argsort()] for own, labels in targets]


def contents_of(model: Any) -> Contents:
    if family_of(model):
        return Contents(model._as_model())
    kind = type(model)
    raise TypeError(
        f"model is a {kind.__module__}.{kind.__name__}, but it must be a fitted Sapwood estimator. "
        "Open a file with sapwood.load, and import another library's model with sapwood.interop."
    )
