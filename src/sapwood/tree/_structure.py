"""A CART tree as scikit-learn's `tree_`. Stored pickles name this module."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._tree_arrays import Indices
from sapwood.data._columns import Array
from sapwood.data._gpu import on_host_for
from sapwood.data._targets import Doubles
from sapwood.explain._tree import Tree, tree_of
from sapwood.tree._base import SingleTree

_LEAF, _UNDEFINED = -1, -2  # scikit-learn's markers


class TreeStructure:
    """A fitted CART tree as read-only arrays, with the attributes of scikit-learn's `Tree`.

    Nodes are numbered depth first. A split on unordered categories has a NaN threshold. A threshold
    on ordered ones is among their codes, and one on times is in nanoseconds.
    """

    def __init__(self, estimator: SingleTree) -> None:
        self._estimator = estimator
        self._tree = tree = tree_of(estimator._require_fitted())
        arrays, inner = tree.arrays, tree.children > 0
        self.node_count = self.capacity = tree.size
        self.max_depth, self.n_leaves = estimator.get_depth(), estimator.get_n_leaves()
        self.n_features = len(tree.features)
        counts = [len(labels) for labels in tree.classes] or [1] * arrays["width"]
        self.n_outputs, self.max_n_classes = len(counts), max(counts)
        self.n_classes = _frozen(np.array(counts, np.intp))
        self.children_left, self.children_right = (
            self._by_number(np.where(inner, tree.numbers[(tree.first_child + i) * inner], _LEAF))
            for i in (0, 1)
        )
        self.feature = self._by_number(np.where(inner, tree.feature, _UNDEFINED))
        self.threshold = self._by_number(_thresholds(tree))
        kinds = np.where(self.feature < 0, _LEAF, np.isnan(self.threshold))
        self.split_kind = _frozen(kinds.astype(np.int8))
        self.impurity = self._by_number(tree.notes["impurity"])
        self.n_node_samples = self._by_number(tree.rows)
        self.weighted_n_node_samples = self._by_number(tree.weight)
        self.missing_go_to_left = self._by_number(inner & (arrays["unplaced"] == 0)).view(np.uint8)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or name in vars(type(self)):
            raise AttributeError(f"tree_ is read-only, so {name} cannot be set.")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeStructure, (self._estimator,)

    @cached_property
    def value(self) -> Doubles:
        """By node, target and class: the class's probability, or the prediction."""
        tree = self._tree
        value = np.zeros((tree.size, self.n_outputs, self.max_n_classes))
        for target, shares in enumerate(tree.shares):
            value[:, target, : shares.shape[1]] = shares.toarray()
        return self._by_number(value if tree.classes else tree.means[:, :, None])

    def apply(self, X: Any) -> Indices:
        """Find the node at which each row ends."""
        return self._estimator.apply(X)

    def decision_path(self, X: Any) -> Any:
        """Find the nodes that each row passes through, as a CSR matrix."""
        return self._estimator.decision_path(X)

    def predict(self, X: Any) -> Doubles:
        """Give the `value` of the node at which each row ends."""
        values = self.value[self.apply(on_host_for("tree_.predict", X))]
        return values[:, 0] if self.n_outputs == 1 else values

    def compute_feature_importances(self, normalize: bool = True) -> Doubles:
        """Give each column's decrease in impurity, or with `normalize` its share of them all."""
        gains: Doubles = np.array(self._tree.model.feature_gains())
        whole = float(gains.sum() if normalize else self._tree.weight[0])
        return gains / whole if whole else gains

    def compute_node_depths(self) -> NDArray[np.int64]:
        """Give each node's depth, counting the root as 1."""
        return self._tree.depth[self._tree.by_number].astype(np.int64) + 1

    def _by_number(self, by_node: Array) -> Array:
        return _frozen(by_node[self._tree.by_number])


def _thresholds(tree: Tree) -> Doubles:
    thresholds = np.where(tree.children > 0, np.nan, float(_UNDEFINED))
    is_numeric = np.array([*(x.ordered or not x.levels for x in tree.features), False])
    cuts = is_numeric[tree.feature]
    places = tree.arrays["rule_first"][tree.arrays["first_rule"][cuts]]
    thresholds[cuts] = tree.thresholds[places] + np.take(tree.origins, tree.feature[cuts])
    return thresholds


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array
