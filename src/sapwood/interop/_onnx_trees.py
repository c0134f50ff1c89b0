"""Lowered trees as ONNX `TreeEnsemble` nodes.

Categories are looked up beforehand, and `BRANCH_MEMBER` is never used: some releases of
onnxruntime copy a subtree for each member of the set, which multiplies at each level of a tree.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood._tree_arrays import Indices
from sapwood.interop._lowering import BinaryTree, Lookup, Split
from sapwood.interop._onnx_columns import Operands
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
        if true == ~false:  # onnxruntime mistakes a root whose children have equal ids for a leaf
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


class _Term(NamedTuple):
    value: str
    is_series: bool = False  # whether it has several matrices, by row, matrix and output


def summed(operands: Operands, trees: list[BinaryTree], width: int, in_order: bool) -> str:
    """The sum of the trees' values, as a matrix of `width` columns.

    A runtime's threads divide one node's trees among them. So `in_order` gives each tree a node of
    its own, unless the values are integers, whose sum does not depend on the order.
    """
    in_order = in_order and any(x.shares_rows or (x.values.data % 1).any() for x in trees)
    terms: list[_Term] = []
    for group in _groups(trees):
        if group[0].shares_rows:
            terms.append(_blended(operands, group[0], width))
        else:
            terms += map(_Term, _ensembles(operands, group, width, in_order))
    return _total(operands.graph, terms) if terms else operands.zeros(width)


def _total(graph: Graph, terms: list[_Term]) -> str:
    """With the additions last in the graph, onnxruntime holds only one term at a time."""
    total: str | None = None
    for value, is_series in terms:
        if is_series:
            earlier = [graph.op("Unsqueeze", total, np.array([1], np.int64))] if total else []
            total = graph.sum_in_order(graph.joined([*earlier, value]), axis=1)
        else:
            total = graph.op("Add", total, value) if total else value
    assert total is not None
    return total


def _groups(trees: list[BinaryTree]) -> Iterator[list[BinaryTree]]:
    """Runs of trees that read one matrix. A tree that divides rows is in a run of its own."""
    group: list[BinaryTree] = []
    extras: set[Split | Lookup] = set()
    for tree in trees:
        is_full = len(extras) >= _MOST_EXTRA_COLUMNS
        if group and (is_full or tree.shares_rows or group[0].shares_rows):
            yield group
            group, extras = [], set()
        group.append(tree)
        for split in filter(None, tree.splits):
            if split.comparisons[1:]:
                extras.add(split)
            extras.update(x.operand for x in split.comparisons if isinstance(x.operand, Lookup))
    if group:
        yield group


def _ensembles(operands: Operands, trees: list[BinaryTree], width: int, apart: bool) -> list[str]:
    """A node for all the trees, or if they are to be kept `apart`, one for each."""
    graph, ensembles = operands.graph, list[_Ensemble]()
    splits = dict.fromkeys(split for tree in trees for split in tree.splits if split)
    matrices, tests = [], {}
    if with_surrogates := [split for split in splits if split.comparisons[1:]]:
        matrices.append(_shares(operands, [(split, True) for split in with_surrogates]))
        tests = {split: _Test(i, 0.5, _ABOVE, False) for i, split in enumerate(with_surrogates)}
    if plain := [split for split in splits if not split.comparisons[1:]]:
        matrix, column_of = operands.matrix(split.comparisons[0].operand for split in plain)
        matrices.append(matrix)
        for split in plain:
            operand, threshold, flipped = split.comparisons[0]
            column, mode = (
                len(with_surrogates) + column_of[operand],
                _ABOVE if flipped else _AT_MOST,
            )
            tests[split] = _Test(column, threshold, mode, split.default_left)
    for tree in trees:
        if apart or not ensembles:
            ensembles.append(ensemble := _Ensemble())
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
    matrix = graph.joined(matrices) if matrices else operands.zeros(1)
    return [ensemble.run(graph, matrix, width) for ensemble in ensembles]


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


def _shares(operands: Operands, sides: Sequence[tuple[Split, bool]]) -> str:
    """For each split, and whether its left side is meant, the fraction of a row sent there.

    Each comes from a small tree that tries the split's comparisons.
    """
    matrix, column_of = operands.matrix(
        comparison.operand for split, _ in sides for comparison in split.comparisons
    )
    ensemble = _Ensemble()
    for target, (split, left) in enumerate(sides):
        rest = ensemble.leaf(target, split.shares[not left])
        for operand, threshold, flipped in reversed(split.comparisons):
            for mode, goes_left in ((_ABOVE, flipped), (_AT_MOST, not flipped)):
                test = _Test(column_of[operand], threshold, mode, False)
                rest = ensemble.node(test, ensemble.leaf(target, float(goes_left == left)), rest)
        ensemble.add_root(rest)
    return ensemble.run(operands.graph, matrix, len(sides))


def _arrivals(operands: Operands, tree: BinaryTree) -> tuple[str, Indices]:
    """The share of each row that reaches each node, a level at a time; and each node's column."""
    graph, inner = operands.graph, {i: split for i, split in enumerate(tree.splits) if split}
    factors = _shares(operands, [(x, left) for x in inner.values() for left in (True, False)])
    first_factor = {node: 2 * place for place, node in enumerate(inner)}
    level, nodes, shares = [0], [0], [graph.op("Add", operands.zeros(1), 1.0)]
    while places := [place for place, node in enumerate(level) if node in inner]:
        parents = [level[place] for place in places]
        own = graph.columns(factors, [first_factor[x] + side for x in parents for side in (0, 1)])
        shares.append(graph.op("Mul", graph.columns(shares[-1], np.repeat(places, 2)), own))
        level = [child for node in parents for child in (node + 1, tree.right[node])]
        nodes += level
    return graph.joined(shares), np.argsort(nodes)


def _blended(operands: Operands, tree: BinaryTree, width: int) -> _Term:
    """For a tree that divides rows among branches. The nth term has each output's nth leaf."""
    graph, (shares, column_of) = operands.graph, _arrivals(operands, tree)
    by_output = tree.values.tocsc()
    counts = np.diff(by_output.indptr)
    outputs = np.repeat(np.arange(len(counts)), counts)
    cells = np.arange(len(outputs)) - by_output.indptr[outputs], tree.first_output + outputs
    leaves, values = np.zeros((counts.max(), width), np.int64), np.zeros((counts.max(), width))
    leaves[cells], values[cells] = column_of[by_output.indices], by_output.data
    terms = graph.op("Mul", graph.columns(shares, leaves), values)
    if tree.vote is None:
        return _Term(terms, is_series=True)
    answers, votes = graph.sum_in_order(terms, axis=1), []
    for own in operands.contents.outputs_by_target():
        winners = graph.op("ArgMax", graph.columns(answers, own), axis=1, keepdims=0)
        votes.append(graph.op("Gather", tree.vote * np.eye(len(own)), winners))
    return _Term(graph.joined(votes))
