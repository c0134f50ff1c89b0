"""Formats a tree's conditions and predictions, with the user's feature and class names."""

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from sapwood._losses import has_log_link
from sapwood.data._columns import Kind
from sapwood.data._messages import one_line
from sapwood.data._schema import Feature
from sapwood.explain import _formatting as formatting
from sapwood.explain._arguments import checked_count
from sapwood.explain._conditions import Condition
from sapwood.explain._tree import Tree

Names: TypeAlias = Iterable[Any] | None

_STATISTIC_DECIMALS = 3
_SHORT_LIST = 4  # up to this many levels are listed, never negated


class TreeFormatter:
    def __init__(
        self,
        tree: Tree,
        feature_names: Names = None,
        class_names: Names = None,
        decimals: int | None = None,
    ) -> None:
        self.tree = tree
        own = [feature.name for feature in tree.columns]
        names = _names("feature_names", feature_names, own, "columns")
        self.columns = names + list(map(one_line, tree.model.derived_names(names)))
        self.classes = _class_names(class_names, tree)  # by target, in the model's order
        self._decimals = None if decimals is None else checked_count("decimals", decimals)
        self._threshold = cache(self._format_threshold)

    def number(self, number: float) -> str:
        decimals = _STATISTIC_DECIMALS if self._decimals is None else self._decimals
        return formatting.number_text(float(number), decimals)

    def prediction(self, node: int, most_classes: int | None = None) -> str:
        tree = self.tree
        if tree.scores_classes:
            values = tree.means[node]
            shown = np.argsort(-values, kind="stable")[:most_classes]
            named = [f"{self.classes[0][k]} = {self.number(values[k])}" for k in shown]
            return ", ".join(named + ["…"] * (len(shown) < len(values)))
        if not tree.classes:
            return ", ".join(map(self.number, tree.means[node]))
        targets = zip(self.classes, tree.majority_classes, strict=True)
        return ", ".join(names[winners[node]] for names, (winners, _) in targets)

    def title(self) -> str:
        """Says which of a booster's trees this is. It is empty for other models."""
        tree = self.tree
        if not tree.is_boosted:
            return ""
        output, only_one = tree.arrays["first_output"], tree.model.width(True) == 1
        if tree.scores_classes:
            target = "the score of each class"
        elif len(self.classes) == 1:
            target = f"the score of class {self.classes[0][-1 if only_one else output]}"
        else:
            is_logarithm = has_log_link(tree.settings)
            target = "the prediction" if only_one else f"output {output}"
            target = "each output" if tree.values.shape[1] > 1 else target
            target = f"the logarithm of {target}" if is_logarithm else target
        return f"tree {tree.index} of {tree.model.trees()}, which adds to {target}"

    def condition(self, condition: Condition) -> str:
        """Such as "age <= 30 or missing"."""
        return self._phrase(condition, self.columns[condition.feature], None)

    def edge_label(self, condition: Condition, most_levels: int | None = None) -> str:
        """The condition without the column's name, such as "<= 30 or missing"."""
        return self._phrase(condition, None, most_levels)

    def _phrase(self, condition: Condition, column: str | None, most_levels: int | None) -> str:
        total = len(self.tree.features[condition.feature].levels)
        prefix = "" if column is None else f"{column} is "
        if total:
            size = condition.levels.size(total)
            takes_none, takes_all = size == 0, size == total > 1
        else:
            takes_none = condition.low == math.inf
            takes_all = condition.low is None and condition.high == math.inf
        if takes_none:
            return f"{prefix}missing"
        if takes_all:
            return f"{prefix}{'anything' if condition.missing else 'not missing'}"
        known = (
            self._levels(condition, column, most_levels)
            if total
            else self._interval(condition, column)
        )
        return f"{known} or missing" if condition.missing else known

    def _interval(self, condition: Condition, column: str | None) -> str:
        feature, low, high = condition[:3]
        tests = [] if low is None else [f"> {self._threshold(feature, low)}"]
        tests += [] if high == math.inf else [f"<= {self._threshold(feature, high)}"]
        if column is None:
            return ", ".join(tests)
        return f"{tests[0][2:]} < {column} {tests[1]}" if tests[1:] else f"{column} {tests[0]}"

    def _levels(self, condition: Condition, column: str | None, most: int | None) -> str:
        feature, levels = self.tree.features[condition.feature], condition.levels
        total = len(feature.levels)
        size = levels.size(total)
        if feature.ordered and size > 1:
            low, *_, high = levels.members(total)
            if high - low + 1 == size:
                return _range_of_levels(feature, low, high, column)
        if negates := size > max(_SHORT_LIST, 2 * (total - size)):
            levels = levels._replace(negated=not levels.negated)
        members = levels.members(total)
        names = [formatting.level_text(feature.levels[i], feature.kind) for i in members[:most]]
        if len(members) == 1:
            if column is None:
                return f"not {names[0]}" if negates else names[0]
            return f"{column} {'!=' if negates else '='} {names[0]}"
        listed = ", ".join(f'"{name}"' if re.search("[,{}]", name) else name for name in names)
        listed += f" and {len(members) - len(names):,} more" if len(names) < len(members) else ""
        if column is None:
            return f"not in {{{listed}}}" if negates else listed
        return f"{column} {'not in' if negates else 'in'} {{{listed}}}"

    def _format_threshold(self, feature: int, threshold: float) -> str:
        kind, origin = self.tree.features[feature].kind, self.tree.origins[feature]
        if origin or kind != Kind.NUMBER:
            return formatting.integer_threshold_text(threshold, origin, kind)
        if self.tree.family == "c45" and self._decimals is None:
            return formatting.weka_threshold_text(threshold)
        others, nodes = self.tree.column_thresholds[feature]
        # Thresholds that differ only by rounding may print alike, unless on the same path.
        close = formatting.within_noise(threshold, others)
        if others[close.start] != others[close.stop - 1]:
            same = others[close] == threshold
            own, rest = nodes[close][same], nodes[close][~same]
            if self.tree.any_below(own, rest) or self.tree.any_below(rest, own):
                return repr(threshold)
        return formatting.threshold_text(threshold, others, self._decimals)


def _range_of_levels(feature: Feature, low: int, high: int, column: str | None) -> str:
    first, last = (formatting.level_text(feature.levels[i], feature.kind) for i in (low, high))
    tests = [f">= {first}"] * (low > 0) + [f"<= {last}"] * (high + 1 < len(feature.levels))
    if column is None:
        return ", ".join(tests)
    return f"{first} <= {column} {tests[1]}" if tests[1:] else f"{column} {tests[0]}"


def _names(argument: str, given: Names, own: list[Any], what: str) -> list[str]:
    if isinstance(given, str):
        raise ValueError(f"{argument} is {given!r}, but it must be a list of names.")
    names = own if given is None else list(given)
    if len(names) != len(own):
        raise ValueError(f"{argument} has {len(names)} names, but there are {len(own)} {what}.")
    return list(map(one_line, names))


def _class_names(given: Names, tree: Tree) -> list[list[str]]:
    """Given names follow `classes_`, which is sorted. With several targets each has a list."""
    targets = tree.model_classes
    lists = list(given) if targets[1:] and given is not None else [given] * len(targets)
    if len(lists) != len(targets):
        raise ValueError(f"class_names must hold a list for each of the {len(targets)} targets.")
    found = []
    for names, labels, ranks in zip(lists, targets, tree.class_ranks, strict=True):
        texts = _names("class_names", names, np.sort(labels).tolist(), "classes")
        found.append([texts[rank] for rank in ranks])
    return found
