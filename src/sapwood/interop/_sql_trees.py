"""Lowered trees as SQL expressions, whose nesting stays shallow however deep a tree is."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sapwood.data._columns import Mask
from sapwood.interop._lowering import BinaryTree, Cut, Lookup, Reading, Split
from sapwood.interop._sql_text import Query, case, double

_LONGEST_LIST = 5  # DuckDB turns a longer IN list into a join, and cannot plan thousands of those
_DEEPEST_BLEND = 64  # of shared rows, in one expression


class TreeWriter:
    """`name_of` gives the query's name for a reading, or for a lookup, that of its code."""

    def __init__(self, query: Query, name_of: Callable[[Reading], str]) -> None:
        self._query, self._name_of = query, name_of
        self._branch_of = cache(self._look_up_branch)

    def expressions(self, tree: BinaryTree) -> list[str]:
        """One for each of the tree's outputs."""
        write = self._blended if tree.shares_rows else self._cases
        return [write(tree, tree.column(output)) for output in range(tree.values.shape[1])]

    def _cases(self, tree: BinaryTree, values: NDArray[np.float64]) -> str:
        live = tree.live(values)

        def subtree(node: int) -> str:
            # The larger child goes on in the same CASE, so n leaves nest at most log2(n) deep.
            branches = []
            while live[node] and (split := tree.splits[node]):
                left, right = node + 1, tree.right[node]
                left_is_smaller = right - left <= tree.ends[right] - right
                smaller, node = (left, right) if left_is_smaller else (right, left)
                branches.append((self._goes(split, left_is_smaller), subtree(smaller)))
            return case("", branches, double(values[node]))

        return subtree(0)

    def _blended(self, tree: BinaryTree, values: NDArray[np.float64]) -> str:
        """Each split is a mean of its children, weighted by how much of the row goes to each."""
        live = tree.live(values)
        done: list[tuple[str, int]] = []  # subtrees that await their parent, and their depths
        for node in reversed(range(len(live))):
            if (split := tree.splits[node]) is None:
                done.append((double(values[node]), 0))
                continue
            (left, left_depth), (right, right_depth) = done.pop(), done.pop()
            share = self._left_share(split)
            sides = [f"{share} * {left}"] * live[node + 1]
            sides += [f"(1 - {share}) * {right}"] * live[tree.right[node]]
            blend = f"({' + '.join(sides)})" if sides else double(0)
            if (depth := max(left_depth, right_depth) + 1) == _DEEPEST_BLEND:
                blend, depth = self._query.let(blend), 0
            done.append((blend, depth))
        return done[0][0]

    def _left_share(self, split: Split) -> str:
        sides = [(True, double(1)), (False, double(0))]
        branches = [(self._says(cut, left), share) for cut in split.cuts for left, share in sides]
        return case("", branches, double(split.left_share))

    def _goes(self, split: Split, left: bool) -> str:
        """True of the rows that go to this side, and false or NULL of the others."""
        cut, takes_rest = split.cuts[0], bool(split.left_share) == left
        if split.cuts[1:]:
            return f"{self._left_share(split)} = {int(left)}"
        if takes_rest:
            return f"({self._says(cut, not left)}) IS NOT TRUE"
        return self._says(cut, left)

    def _says(self, cut: Cut, left: bool) -> str:
        reading, name, below = cut.reading, self._name_of(cut.reading), left != cut.flipped
        if isinstance(reading, Lookup):
            if not (reading.branches > 1).any():
                return _is_among(name, reading.marks(cut.threshold, below))
            name = self._branch_of(reading)
        return f"{name} {'<=' if below else '>'} {double(cut.threshold)}"

    def _look_up_branch(self, lookup: Lookup) -> str:
        """For a multiway node, whose many splits then share one list of levels."""
        branches = ("NULL" if math.isnan(x) else str(int(x)) for x in lookup.branches[1:].tolist())
        return self._query.let(f"(ARRAY[{','.join(branches)}])[{self._name_of(lookup)}]")


def _is_among(code: str, marks: Mask) -> str:
    codes = np.flatnonzero(marks)
    if len(codes) <= _LONGEST_LIST:
        return f"{code} IN ({', '.join(map(str, codes))})" if len(codes) else "FALSE"
    digits = np.where(marks[1 : codes[-1] + 1], b"1", b"0").tobytes().decode()
    return f"substr('{digits}', {code}, 1) = '1'"
