"""Rewrites a tree in which a sentinel value, such as 0, means missing.

Sapwood has no such rule, and the value may lie on the other side of a threshold from where missing
values go. Two guard splits then isolate it, and lead to copies of the node's two subtrees. If 0
is missing, and goes right at a threshold t above it:

    x <= t ? (x <= 0 ? (x < 0 ? L' : R') : L) : R

Below the guards it is known whether the value is the sentinel, so a column doubles a path at most
once. The copies have no weight and no gain, so SHAP values and importances are unchanged.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood.data._columns import Mask
from sapwood.interop._foreign_trees import ForeignTree, Unsupported

MAX_NODES = 200_000  # in one rewritten tree


class Sentinel(NamedTuple):
    """The values in (`below`, `last`] mean missing. `cause` names the setting, for errors."""

    below: float
    last: float
    cause: str

    def misroutes(self, tree: ForeignTree, splits: Mask) -> Mask:
        """Those of the `splits` that send the sentinel and NaN different ways."""
        found: Mask = splits & ((tree.threshold >= self.last) != tree.missing_left)
        return found


class _Node(NamedTuple):
    """A node of the new tree, with what its path has established about the sentinel."""

    source: int
    has_value: dict[int, bool]  # by column, whether the value is known to be the sentinel
    is_copy: bool = False
    has_weight: bool = True
    guard: int = 0  # 1 or 2 for the two splits that are added below `source`


def with_sentinel(tree: ForeignTree, splits: Mask, sentinel: Sentinel) -> ForeignTree:
    """`splits` marks the numeric splits that treat the sentinel as missing."""
    if not (misrouted := sentinel.misroutes(tree, splits)).any():
        return tree
    children = np.column_stack([tree.left, tree.right]).tolist()
    features, ways = tree.feature.tolist(), np.where(tree.missing_left, 0, 1).tolist()

    def successors(node: _Node) -> list[_Node]:
        """The child that the sentinel goes to, and then the other child."""
        source, known, is_copy = node[:3]
        column, way = features[source], ways[source]
        usual, other = children[source][way], children[source][1 - way]
        if not splits[source] or column in known:
            return [_Node(usual, known, is_copy), _Node(other, known, is_copy)]
        without = known | {column: False}
        if not misrouted[source]:
            return [_Node(usual, known, is_copy), _Node(other, without, is_copy)]
        if node.guard == 0:
            return [_Node(source, known, is_copy, True, 1), _Node(usual, without, is_copy)]
        if node.guard == 1:
            return [_Node(source, known, True, False, 2), _Node(other, without, is_copy)]
        return [_Node(usual, known | {column: True}, True), _Node(other, without, True)]

    def skipping_settled(node: _Node) -> _Node:
        for _ in children:  # bounded, since a damaged tree may have a cycle
            if not (splits[at := node.source] and node.has_value.get(features[at])):
                break
            node = node._replace(source=children[at][ways[at]])
        return node

    def like(node: _Node) -> int:
        """The source node whose weight it takes. A guard takes that of the child it replaces."""
        return int(children[node.source][1 - ways[node.source]] if node.guard else node.source)

    nodes, likes, lefts, thresholds, missing_lefts = [_Node(0, {})], [0], [], [], []
    for node in nodes:
        source, way, threshold = node.source, ways[node.source], tree.threshold[node.source]
        lefts.append(len(nodes) if children[source][0] >= 0 else -1)
        if misrouted[source] and features[source] not in node.has_value:
            # The guard nearer the threshold comes first. NaN goes the same way as the sentinel.
            guards = (sentinel.last, sentinel.below) if way else (sentinel.below, sentinel.last)
            threshold = (threshold, *guards)[node.guard]
            way = int(threshold < sentinel.last)
        thresholds.append(threshold)
        missing_lefts.append(way == 0)
        if lefts[-1] >= 0:
            pair = successors(node)[:: -1 if way else 1]
            nodes += map(skipping_settled, pair)
            likes += map(like, pair)
        if len(nodes) > MAX_NODES:
            raise Unsupported(
                f"Under {sentinel.cause} a tree would need over {MAX_NODES:,} nodes. Train with "
                "NaN for missing values, or with shallower trees."
            )
    sources, is_copy, has_weight, guard = np.array([(x.source, *x[2:]) for x in nodes]).T
    return replace(
        tree,
        left=np.array(lefts),
        right=np.array(lefts) + 1,
        feature=tree.feature[sources],
        threshold=np.array(thresholds),
        missing_left=np.array(missing_lefts),
        values=tree.values[sources],
        weight=tree.weight[likes] * has_weight,
        rows=tree.rows[likes] * (1 - is_copy),
        gain=np.where(is_copy | guard, 0, tree.gain[sources]),
        listed={i: tree.listed[x] for i, x in enumerate(sources.tolist()) if x in tree.listed},
    )
