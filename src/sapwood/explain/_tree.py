"""One tree of a fitted model, read from the core's flat arrays.

A node is identified by its breadth-first index in those arrays. `numbers` has the ids users see.
Nothing in this package recurses over nodes, so a tree may have any depth.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sapwood import _core
from sapwood._model import Fitted
from sapwood._tree_arrays import Indices, RuleKind, node_values, rule_levels
from sapwood.data._columns import Kind
from sapwood.data._schema import Feature
from sapwood.data._targets import Doubles
from sapwood.explain._arguments import checked_index
from sapwood.explain._conditions import Condition, Levels, Path, extended


class Step(NamedTuple):
    node: int
    branch: Condition  # the one that leads to it
    path: Path  # from the root, with that branch


class Tree:
    def __init__(self, fitted: Fitted, index: int) -> None:
        self.model, self.index = fitted.model, index
        self.columns = fitted.schema.features
        derived = self.model.derived_names([column.name for column in self.columns])
        self.features = [*self.columns, *(Feature(name, Kind.NUMBER) for name in derived)]
        self.origins = self.model.origins() + [0.0] * len(derived)
        self.settings = fitted.settings
        self.family = self.settings.get("estimator", self.model.family())
        self.is_boosted = self.family == _core.BOOSTING_FAMILY
        self.is_quinlan = self.family in ("id3", "c45")
        self.model_classes = fitted.classes
        self.classes = [] if self.is_boosted else fitted.classes  # if node values are class shares
        self.arrays = arrays = self.model.tree(index)
        self.notes, self.weight = arrays["node_notes"], arrays["weight"]
        self.depth, self.rows, self.first_child, self.children, self.preorder = (
            arrays[name].astype(np.intp)
            for name in ("depth", "rows", "first_child", "children", "preorder")
        )
        self.size = len(self.depth)
        self.numbers = np.arange(self.size) if self.is_boosted else self.preorder

    @cached_property
    def scores_classes(self) -> bool:
        """Whether it is a boosted tree whose nodes have a value for each class."""
        return self.is_boosted and len(self.model_classes) == 1 and self.values.shape[1] > 1

    @cached_property
    def by_number(self) -> Indices:
        return np.argsort(self.numbers)

    def node_numbered(self, number: Any) -> int:
        return int(self.by_number[checked_index("node", number, self.size)])

    @cached_property
    def parent(self) -> Indices:
        """The root is its own parent."""
        return np.append(0, np.repeat(np.arange(self.size), self.children))

    @cached_property
    def descendants(self) -> list[int]:
        counts, parents = [0] * self.size, self.parent.tolist()
        for node in range(self.size - 1, 0, -1):
            counts[parents[node]] += counts[node] + 1
        return counts

    @cached_property
    def feature(self) -> Indices:
        """The column of each node's primary split, or -1."""
        features, inner = np.full(self.size, -1), self.children > 0
        features[inner] = self.arrays["rule_feature"][self.arrays["first_rule"][inner]]
        return features

    @cached_property
    def n_leaves(self) -> int:
        """As in Weka, each level that ID3 or C4.5 gave no rows counts as a leaf."""
        branches = self.children
        if self.is_quinlan:
            levels = np.array([*(len(feature.levels) for feature in self.features), 0])
            branches = np.maximum(branches, levels[self.feature])
        return int(branches.sum() - np.count_nonzero(branches)) + 1

    @cached_property
    def impurity_name(self) -> str:
        """As scikit-learn names its criteria."""
        if self.is_quinlan:
            return "entropy"
        name = self.settings.get("criterion") or self.settings.get("estimator__criterion")
        name = name or ("gini" if self.classes else "squared_error")
        return str({"log_loss": "entropy", "friedman_mse": "squared_error"}.get(name, name))

    @cached_property
    def values(self) -> Any:
        """A sparse matrix of nodes by outputs."""
        return node_values(self.arrays)

    @cached_property
    def means(self) -> Doubles:
        """The values as a dense matrix, for a tree that does not classify."""
        return np.asarray(self.values.toarray())

    @cached_property
    def shares(self) -> list[Any]:
        """For each target, a sparse matrix of nodes by classes."""
        ends = np.cumsum([len(labels) for labels in self.classes]).tolist()
        return [self.values[:, start:end] for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def majority_classes(self) -> list[tuple[Indices, Doubles]]:
        """For each target, each node's majority class (the first, on a tie) and its share."""
        found = []
        for shares in self.shares:
            nodes = np.repeat(np.arange(self.size), np.diff(shares.indptr))
            first = np.lexsort((-shares.data, nodes))[shares.indptr[:-1]]
            found.append((shares.indices[first], shares.data[first]))
        return found

    def shares_at(self, node: int, target: int = 0) -> tuple[Indices, Doubles]:
        """The classes that the node has, and their shares."""
        shares = self.shares[target]
        own = slice(shares.indptr[node], shares.indptr[node + 1])
        return shares.indices[own], shares.data[own]

    @cached_property
    def class_ranks(self) -> list[Indices]:
        """For each target, each class's index in `classes_`, which is sorted."""
        return [labels.argsort().argsort() for labels in self.model_classes]

    @cached_property
    def thresholds(self) -> Doubles:
        """The rules' thresholds. C4.5's are given without the tolerance that it adds."""
        thresholds = self.arrays["thresholds"].copy()
        if (shown := self.notes.get("threshold")) is not None:
            rules = self.arrays["first_rule"][known := ~np.isnan(shown)]
            thresholds[self.arrays["rule_first"][rules]] = shown[known]
        return thresholds

    @cached_property
    def column_thresholds(self) -> list[tuple[Doubles, Indices]]:
        """For each column, the thresholds on it in ascending order, and the node of each."""
        arrays = self.arrays
        sizes = arrays["rule_size"] * (arrays["rule_kind"] <= RuleKind.REVERSED_THRESHOLDS)
        nodes = np.repeat(np.arange(self.size), arrays["rule_count"]).repeat(sizes)
        columns = arrays["rule_feature"].repeat(sizes)
        order = np.lexsort((self.thresholds, columns))
        starts = columns[order].searchsorted(np.arange(1, len(self.features)))
        return [(self.thresholds[own], nodes[own]) for own in np.split(order, starts)]

    def any_below(self, lower: Indices, upper: Indices) -> bool:
        """Whether any of the `lower` nodes is at or under any of the `upper`."""
        numbers, firsts = np.sort(self.preorder[lower]), self.preorder[upper]
        ends = firsts + [self.descendants[node] + 1 for node in upper]
        return bool((numbers.searchsorted(firsts) < numbers.searchsorted(ends)).any())

    def rules(self, node: int) -> range:
        """The primary rule, and then its surrogates."""
        first = int(self.arrays["first_rule"][node])
        return range(first, first + int(self.arrays["rule_count"][node]))

    def placed(self, node: int, rule: int) -> list[Condition]:
        """The values that one of the node's rules sends down each branch."""
        arrays, branches = self.arrays, self.children[node]
        feature, kind = int(arrays["rule_feature"][rule]), arrays["rule_kind"][rule]
        first = int(arrays["rule_first"][rule])
        own = slice(first, first + int(arrays["rule_size"][rule]))
        if not (total := len(self.features[feature].levels)):
            cuts = self.thresholds[own].tolist()
            bounds = zip([None, *cuts], [*cuts, math.inf], strict=True)
            intervals = [Condition(feature, low, high) for low, high in bounds]
            return intervals[::-1] if kind == RuleKind.REVERSED_THRESHOLDS else intervals
        levels, ways, _ = rule_levels(arrays, rule, total)
        groups = [list[int]() for _ in range(branches)]
        for level, branch in zip(levels.tolist(), ways.tolist(), strict=True):
            groups[branch].append(level)
        return [Condition(feature, levels=Levels(frozenset(x), negated=False)) for x in groups]

    def branches(self, node: int, path: Path | None) -> list[Condition]:
        """The condition of each branch of an inner node.

        A branch may also take the levels that its rule does not list. If the `path` to the
        node is given, the condition includes those of them that can reach the node.
        """
        rules = self.rules(node)
        conditions = self.placed(node, rules[0])
        default = int(self.arrays["unplaced"][node])
        has_default = len(rules) == 1 and default < len(conditions)
        feature = conditions[0].feature
        if path is not None and self.features[feature].levels:
            if (
                rest := self._unlisted_branch(rules[0], default if has_default else None)
            ) is not None:
                others = (x.levels.listed for i, x in enumerate(conditions) if i != rest)
                conditions[rest] = Condition(feature, levels=Levels(frozenset().union(*others)))
            if (earlier := path.get(feature)) is not None:
                conditions = [x._replace(levels=x.levels & earlier.levels) for x in conditions]
        if has_default and (self.is_boosted or self.notes["saw_missing"][node]):
            conditions[default] = conditions[default]._replace(missing=True)
        return conditions

    def _unlisted_branch(self, rule: int, default: int | None) -> int | None:
        """The branch of the levels that a rule does not list."""
        feature = self.features[self.arrays["rule_feature"][rule]]
        _, _, others = rule_levels(self.arrays, rule, len(feature.levels))
        return default if others is None else others

    def steps(self, node: int, path: Path) -> list[Step]:
        """A step from the node to each of its children."""
        branches = enumerate(self.branches(node, path), int(self.first_child[node]))
        return [Step(child, branch, extended(path, branch)) for child, branch in branches]

    def walk(self, max_depth: float, steps: Callable[..., list[Step]] = steps) -> Iterator[Step]:
        """The root's descendants, depth first. `steps` takes the place of the method."""
        pending = [Step(0, Condition(0), {})]
        while pending:
            if (step := pending.pop()).node:
                yield step
            if self.children[step.node] and self.depth[step.node] < max_depth:
                pending += steps(self, step.node, step.path)[::-1]


_TREES: WeakKeyDictionary[Fitted, dict[int, Tree]] = WeakKeyDictionary()


def tree_of(fitted: Fitted, index: Any = 0) -> Tree:
    """Reads the tree once, and caches it for the lifetime of `fitted`."""
    index = checked_index("tree", index, fitted.model.trees())
    trees = _TREES.setdefault(fitted, {})
    return trees.get(index) or trees.setdefault(index, Tree(fitted, index))
