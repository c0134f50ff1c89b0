"""Lowered trees as ONNX `TreeEnsemble` nodes.

Categories are looked up beforehand, and `BRANCH_MEMBER` is never used: some releases of
onnxruntime copy a subtree for each member of the set, which multiplies at each level of a tree.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.interop._lowering import BinaryTree, Lookup, Split
from sapwood.interop._onnx_columns import Readings
from sapwood.interop._onnx_graph import Graph

_AT_MOST, _ABOVE = 0, 3  # BRANCH_LEQ and BRANCH_GT
_MOST_EXTRA_COLUMNS = 512  # for one node, since each takes memory for every row of a batch


class _Test(NamedTuple):
    column: int
    threshold: float
    mode: int
    takes_missing: bool


class _Ensemble:
    """A child is the number of a node, or the complement of the number of a leaf."""

    def __init__(self) -> None:
        self.tests: list[_Test] = []
        self.children: list[tuple[int, int]] = []
        self.targets: list[int] = []
        self.weights: list[float] = []
        self.roots: list[int] = []

    def leaf(self, target: int, weight: float) -> int:
        self.targets.append(target)
        self.weights.append(weight)
        return -len(self.weights)

    def node(self, test: _Test, true: int, false: int) -> int:
        self.tests.append(test)
        self.children.append((true, false))
        return len(self.tests) - 1

    def add_root(self, root: int) -> None:
        if root < 0:  # a tree must begin with a node
            root = self.node(_Test(0, 0.0, _AT_MOST, False), root, self._copy(root))
        true, false = self.children[root]
        if true == ~false:  # onnxruntime takes a root whose children have one number for a leaf
            self.children[root] = (
                (self._copy(true), false) if true < 0 else (true, self._copy(false))
            )
        self.roots.append(root)

    def _copy(self, leaf: int) -> int:
        return self.leaf(self.targets[~leaf], self.weights[~leaf])

    def run(self, graph: Graph, matrix: str, width: int) -> str:
        columns, thresholds, modes, takes_missing = zip(*self.tests, strict=True)
        sides = {}
        for side, children in zip(("true", "false"), np.array(self.children).T, strict=True):
            sides[f"nodes_{side}nodeids"] = np.maximum(children, ~children).tolist()
            sides[f"nodes_{side}leafs"] = (children < 0).astype(int).tolist()
        return graph.op(
            "TreeEnsemble",
            matrix,
            n_targets=width,
            tree_roots=self.roots,
            nodes_featureids=columns,
            nodes_splits=np.array(thresholds),
            nodes_modes=np.array(modes, np.uint8),
            nodes_missing_value_tracks_true=list(map(int, takes_missing)),
            leaf_targetids=self.targets,
            leaf_weights=np.array(self.weights),
            **sides,
        )


def summed(readings: Readings, trees: Iterable[BinaryTree], width: int) -> Iterator[str]:
    """Matrices of `width` columns, which add up to the values of the trees."""
    group: list[BinaryTree] = []
    extras: set[Split | Lookup] = set()
    for tree in trees:
        if tree.shares_rows:
            yield _blended(readings, tree, width)
            continue
        group.append(tree)
        for split in filter(None, tree.splits):
            if split.cuts[1:]:
                extras.add(split)
            extras.update(x.reading for x in split.cuts if isinstance(x.reading, Lookup))
        if len(extras) >= _MOST_EXTRA_COLUMNS:
            yield _ensemble(readings, group, width)
            group, extras = [], set()
    if group:
        yield _ensemble(readings, group, width)


def _ensemble(readings: Readings, trees: list[BinaryTree], width: int) -> str:
    graph, ensemble = readings.graph, _Ensemble()
    splits = dict.fromkeys(split for tree in trees for split in tree.splits if split)
    matrices, tests = [], {}
    if with_surrogates := [split for split in splits if split.cuts[1:]]:
        matrices.append(_left_shares(readings, with_surrogates))
        tests = {split: _Test(i, 0.5, _ABOVE, False) for i, split in enumerate(with_surrogates)}
    if plain := [split for split in splits if not split.cuts[1:]]:
        matrix, column_of = readings.matrix(split.cuts[0].reading for split in plain)
        matrices.append(matrix)
        for split in plain:
            reading, threshold, flipped = split.cuts[0]
            column, mode = (
                len(with_surrogates) + column_of[reading],
                _ABOVE if flipped else _AT_MOST,
            )
            tests[split] = _Test(column, threshold, mode, bool(split.left_share))
    for tree in trees:
        for targets, values in _layers(tree):
            live, weights, numbers = tree.live(values), values.tolist(), [0] * len(values)
            for node in reversed(_reached(tree, live)):
                if live[node] and (own := tree.splits[node]):
                    numbers[node] = ensemble.node(
                        tests[own], numbers[node + 1], numbers[tree.right[node]]
                    )
                else:
                    numbers[node] = ensemble.leaf(targets[node], weights[node])
            ensemble.add_root(numbers[0])
    return ensemble.run(graph, graph.joined(matrices) if matrices else readings.zeros(1), width)


def _layers(tree: BinaryTree) -> Iterator[tuple[list[int], NDArray[np.float64]]]:
    """An ONNX leaf adds to one output. So the nth copy of a tree has each leaf's nth value."""
    matrix = tree.values
    counts = np.diff(matrix.indptr)
    for rank in range(max(counts.max(), 1)):
        nodes = np.flatnonzero(counts > rank)
        targets, values = np.zeros(len(counts), int), np.zeros(len(counts))
        own = matrix.indptr[nodes] + rank
        targets[nodes], values[nodes] = matrix.indices[own], matrix.data[own]
        yield (targets + tree.first_output).tolist(), values


def _reached(tree: BinaryTree, live: list[bool]) -> list[int]:
    """The nodes that are left if each subtree that adds nothing is made a leaf."""
    nodes, node = [], 0
    while node < len(live):
        nodes.append(node)
        node = node + 1 if live[node] else tree.ends[node]
    return nodes


def _left_shares(readings: Readings, splits: Sequence[Split]) -> str:
    """How much of each row goes left at each split, from a small tree that tries its cuts."""
    matrix, column_of = readings.matrix(cut.reading for split in splits for cut in split.cuts)
    ensemble = _Ensemble()
    for target, split in enumerate(splits):
        rest = ensemble.leaf(target, split.left_share)
        for reading, threshold, flipped in reversed(split.cuts):
            for mode, goes_left in ((_ABOVE, flipped), (_AT_MOST, not flipped)):
                test = _Test(column_of[reading], threshold, mode, False)
                rest = ensemble.node(test, ensemble.leaf(target, float(goes_left)), rest)
        ensemble.add_root(rest)
    return ensemble.run(readings.graph, matrix, len(splits))


def _blended(readings: Readings, tree: BinaryTree, width: int) -> str:
    """For a tree that shares rows out. A leaf gets the product of the shares on its path."""
    graph, size = readings.graph, len(tree.splits)
    inner = np.flatnonzero([split is not None for split in tree.splits])
    lefts = _left_shares(readings, list(filter(None, tree.splits)))
    whole = graph.op("Add", readings.zeros(1), 1.0)
    children = np.append(inner + 1, np.take(tree.right, inner))
    sources, above = np.zeros(size, int), np.zeros(size, int)
    sources[children], above[children] = np.arange(1, size), np.tile(inner, 2)
    shares = graph.columns(graph.joined([whole, lefts, graph.op("Sub", 1.0, lefts)]), sources)
    while above.any():  # each step doubles the stretch of a path that has been multiplied
        shares, above = graph.op("Mul", shares, graph.columns(shares, above)), above[above]
    values, own = np.zeros((size, width)), tree.values.toarray()
    values[:, tree.first_output : tree.first_output + own.shape[1]] = own
    answers = graph.op("MatMul", shares, values)
    if tree.vote is None:
        return answers
    votes = []
    for outputs in readings.contents.outputs_by_target():
        winners = graph.op("ArgMax", graph.columns(answers, outputs), axis=1, keepdims=0)
        votes.append(graph.op("Gather", tree.vote * np.eye(len(outputs)), winners))
    return graph.joined(votes)
