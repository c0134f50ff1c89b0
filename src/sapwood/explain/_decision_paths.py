"""The nodes that a table's rows reach in a single tree."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sapwood._model import Fitted
from sapwood._tree_arrays import Indices
from sapwood.data._source import Source
from sapwood.data._targets import Doubles
from sapwood.explain._tree import Tree


class NodeAssignments(NamedTuple):
    """Triples (row, final node, share), sorted by row. A split may divide a row, as C4.5's do."""

    n_rows: int
    rows: Indices
    nodes: Indices
    shares: Doubles

    def shares_at(self, tree: Tree, node: int) -> Doubles:
        """The share of each row that reaches the node."""
        offsets = tree.preorder[self.nodes] - tree.preorder[node]
        passes = (offsets >= 0) & (offsets <= tree.descendants[node])
        return np.asarray(np.bincount(self.rows, self.shares * passes, self.n_rows), np.float64)

    def paths(self, tree: Tree) -> Any:
        """A CSR matrix of rows by node numbers, with 1 where any share of the row passes."""
        starts = np.append(0, np.cumsum(tree.depth[self.nodes] + 1))
        visited = np.empty(starts[-1], np.intp)
        nodes, places = self.nodes, starts[1:] - 1
        while len(nodes):
            visited[places] = tree.numbers[nodes]
            climbing = nodes > 0
            nodes, places = tree.parent[nodes[climbing]], places[climbing] - 1
        row_starts = starts[self.rows.searchsorted(np.arange(self.n_rows + 1))]
        parts = np.ones_like(visited), visited, row_starts
        paths = sparse.csr_matrix(parts, shape=(self.n_rows, tree.size))
        paths.sum_duplicates()  # the paths of a divided row overlap near the root
        paths.data[:] = 1
        return paths


def assign_nodes(fitted: Fitted, source: Source, n_jobs: int | None) -> NodeAssignments:
    parts, done = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))], 0
    for batch in source.batches(0, len(fitted.schema.features)):
        rows, nodes, shares = fitted.model.arrivals(batch, n_jobs)
        parts.append((rows.astype(np.intp) + done, nodes.astype(np.intp), shares))
        done += batch.rows
    return NodeAssignments(done, *map(np.concatenate, zip(*parts, strict=True)))
