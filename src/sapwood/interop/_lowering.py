"""Lowers every kind of tree to a binary tree of comparisons, which other formats can express.

A comparison's *operand* is a numeric column, a derived column, or a number looked up by a column's
code. A rule on levels becomes a lookup of the branch. A multiway node becomes a balanced tree of
splits, with one more leaf if rows may stop at it. No subtree is copied, and nothing recurses.

Where classes tie, rounding picks the label. So an exporter that gives labels must match the order
of operations in cpp/serve/walk.hpp: multiply a row's shares from the root down, and add its leaves
from left to right.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood.data._columns import Mask
from sapwood.interop._contents import (
    SHARE_OUT,
    STOP_HERE,
    Blend,
    Contents,
    DerivedColumn,
    LevelRule,
    Nodes,
    ThresholdRule,
)


@dataclass(frozen=True, eq=False)
class Lookup:
    column: int
    branches: NDArray[np.floating[Any]]  # by code; NaN where the rule cannot place it

    def marks(self, threshold: float, below: bool) -> Mask:
        """The codes whose branch is below the threshold, or above it."""
        branches = self.branches.astype(np.float64)
        return branches <= threshold if below else branches > threshold


Operand: TypeAlias = int | Lookup | DerivedColumn  # an int is a column, less its origin


class Comparison(NamedTuple):
    """Sends a row left if the operand is at most the threshold. It cannot place a NaN."""

    operand: Operand
    threshold: float
    flipped: bool = False  # whether left and right are swapped


class Split(NamedTuple):
    comparisons: tuple[Comparison, ...]  # the first that can place the row decides
    shares: tuple[float, float]  # if none can, the fraction of the row that goes to each side

    @property
    def shares_rows(self) -> bool:
        return all(self.shares)

    @property
    def default_left(self) -> bool:
        """In a tree that shares no rows out, whether a row that nothing places goes left."""
        return bool(self.shares[0])


@dataclass
class BinaryTree:
    """Nodes are in preorder, so a split's left child is the next node."""

    splits: list[Split | None]  # None for a leaf
    right: list[int]
    ends: list[int]  # the first node past each subtree
    first_output: int
    values: Any  # a sparse matrix of nodes by outputs, in which only leaves have any
    shares_rows: bool
    vote: float | None  # if set, the values are class shares, and the winners get this weight

    def live(self, values: NDArray[np.float64]) -> list[bool]:
        """Given a value for each node, whether each subtree has any but 0."""
        before = np.append(0, np.cumsum(values != 0))
        found: list[bool] = (before[self.ends] > before[:-1]).tolist()
        return found

    def column(self, output: int) -> NDArray[np.float64]:
        """Each node's value for one of the tree's own outputs."""
        return np.asarray(self.values[:, [output]].toarray()[:, 0])


def lowered_trees(contents: Contents) -> Iterator[BinaryTree]:
    lookups: dict[tuple[int, bytes], Lookup] = {}  # equal rules share one
    for nodes, weight in zip(contents.trees(), contents.tree_weights, strict=True):
        yield _Lowering(contents, nodes, lookups).tree(weight)


class _InnerNode(NamedTuple):
    """An inner node, whose range of branches is bisected until one branch is left."""

    rules: list[tuple[Operand, list[float] | None, bool]]  # each with its thresholds, if any
    first_child: int
    children: int
    node: int  # the branch after the last child stops here
    shares: list[float]  # by branch, of a row that no rule places


class _Lowering:
    def __init__(
        self, contents: Contents, nodes: Nodes, lookups: dict[tuple[int, bytes], Lookup]
    ) -> None:
        self.contents, self.nodes, self.lookups = contents, nodes, lookups

    def tree(self, weight: float) -> BinaryTree:
        nodes = self.nodes
        splits: list[Split | None] = []
        right: list[int] = []
        leaves: dict[int, int] = {}  # each leaf's node in the original tree
        # Branches `low` up to `high` of an inner node, and the split whose right child they are.
        pending: list[tuple[_InnerNode, int, int, int | None]] = [
            (_InnerNode([], 0, 1, 0, []), 0, 1, None)
        ]
        while pending:
            inner, low, high, parent = pending.pop()
            here = len(splits)
            right.append(0)
            if parent is not None:
                right[parent] = here
            if high - low == 1:
                stops = low == inner.children
                node = inner.node if stops else inner.first_child + low
                if stops or not nodes.children[node]:
                    leaves[here] = node
                    splits.append(None)
                    continue
                inner = self._inner_node(node)
                low, high = 0, len(inner.shares)
            middle = (low + high) // 2
            splits.append(_split(inner, low, middle, high))
            pending += [(inner, middle, high, here), (inner, low, middle, None)]

        ends = list(range(1, len(splits) + 1))
        for node in reversed(range(len(splits))):
            if splits[node] is not None:
                ends[node] = ends[right[node]]
        shares_rows = any(split is not None and split.shares_rows for split in splits)
        votes = self.contents.blend == Blend.VOTE
        values = self._votes(weight) if votes and not shares_rows else nodes.values
        picks = np.ones(len(leaves)), (list(leaves), list(leaves.values()))
        values = sparse.csr_array(picks, shape=(len(splits), len(nodes.children))) @ values
        values.eliminate_zeros()
        vote = weight if votes and shares_rows else None
        return BinaryTree(splits, right, ends, nodes.first_output, values, shares_rows, vote)

    def _inner_node(self, node: int) -> _InnerNode:
        nodes = self.nodes
        first, count, unplaced = nodes.first_child[node], nodes.children[node], nodes.unplaced[node]
        rules = [self._operand(nodes.rule(number), count) for number in nodes.rule_numbers(node)]
        if unplaced == SHARE_OUT:
            weights = np.array(nodes.weight[first : first + count])
            shares = (weights / weights.cumsum()[-1]).tolist()
        else:
            shares = [float(branch == unplaced) for branch in range(count)]
        return _InnerNode(rules, first, count, node, shares + [1.0] * (unplaced == STOP_HERE))

    def _operand(
        self, rule: ThresholdRule | LevelRule, children: int
    ) -> tuple[Operand, list[float] | None, bool]:
        features = self.contents.features
        if isinstance(rule, ThresholdRule):
            derived = rule.feature - len(features)
            operand = rule.feature if derived < 0 else self.contents.derived[derived]
            return operand, rule.thresholds, rule.reversed
        # There may be a table of many levels for each split, so it has the narrowest exact type.
        codes, dtype = len(features[rule.feature].levels) + 1, "f2" if children <= 2048 else "f8"
        branches = np.full(codes, np.nan if rule.others is None else rule.others, dtype)
        branches[0], branches[rule.levels + 1] = np.nan, rule.branches
        key = rule.feature, branches.tobytes()
        return self.lookups.setdefault(key, Lookup(rule.feature, branches)), None, False

    def _votes(self, weight: float) -> Any:
        """For each node and target, the most probable class (the first, on a tie) gets the vote."""
        values, targets = self.nodes.values, self.contents.outputs_by_target()
        winners = np.column_stack([own[values[:, own].argmax(axis=1).ravel()] for own in targets])
        starts = np.arange(0, winners.size + 1, len(targets))
        matrix = np.full(winners.size, weight), winners.ravel(), starts
        return sparse.csr_array(matrix, shape=values.shape)


def _split(inner: _InnerNode, low: int, middle: int, high: int) -> Split:
    """The split that sends the branches before `middle` left."""
    comparisons = []
    for operand, thresholds, is_reversed in inner.rules:
        if thresholds is None:
            comparisons.append(Comparison(operand, middle - 0.5))
        elif middle == inner.children:  # only missing values stop here
            comparisons.append(Comparison(operand, math.inf))
        else:
            comparisons.append(
                Comparison(operand, thresholds[-middle if is_reversed else middle - 1], is_reversed)
            )
    # A branch's share is applied once, at the split that finally isolates that branch.
    sides = inner.shares[low:middle], inner.shares[middle:high]
    left, right = (float(any(side)) if side[1:] else side[0] for side in sides)
    return Split(tuple(comparisons), (left, right))
