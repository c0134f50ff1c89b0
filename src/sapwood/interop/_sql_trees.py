"""Lowered trees as SQL expressions, whose nesting stays shallow however deep a tree is."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sapwood.data._columns import Mask
from sapwood.interop._lowering import BinaryTree, Comparison, Lookup, Operand, Split
from sapwood.interop._sql_text import Query, case, double, numbers

_LONGEST_LIST = 5  # DuckDB turns a longer IN list into a join, and cannot plan thousands of those


class TreeWriter:
    """`name_of` gives the query's name for an operand; for a lookup, that of its column's code."""

    def __init__(self, query: Query, name_of: Callable[[Operand], str]) -> None:
        self._query, self._name_of = query, name_of
        self._branch_of = cache(self._look_up_branch)

    def terms(self, tree: BinaryTree) -> list[list[str]]:
        """For each of the tree's outputs, what it adds, in order."""
        columns = map(tree.column, range(tree.values.shape[1]))
        if not tree.shares_rows:
            return [[self._cases(tree, values)] for values in columns]
        shares = self._arrivals(tree)
        return [[f"{shares[i]} * {double(x[i])}" for i in sorted(shares) if x[i]] for x in columns]

    def _cases(self, tree: BinaryTree, values: NDArray[np.float64]) -> str:
        live = tree.live(values)

        def subtree(node: int) -> str:
            # The larger child continues in the same CASE, so n leaves nest at most log2(n) deep.
            branches = []
            while live[node] and (split := tree.splits[node]):
                left, right = node + 1, tree.right[node]
                left_is_smaller = right - left <= tree.ends[right] - right
                smaller, node = (left, right) if left_is_smaller else (right, left)
                branches.append((self._goes(split, left_is_smaller), subtree(smaller)))
            return case("", branches, double(values[node]))

        return subtree(0)

    def _arrivals(self, tree: BinaryTree) -> dict[int, str]:
        """The share of a row that reaches each leaf, which is the product of those on its path.

        They are items of one list, since DuckDB is slow to plan a query of many columns.
        """
        factors, paths = list[str](), {0: list[int]()}
        for node, split in enumerate(tree.splits):
            if split is not None:
                path = paths.pop(node)
                for child, left in ((node + 1, True), (tree.right[node], False)):
                    factors.append(self._share(split, left))
                    paths[child] = [*path, len(factors)]
        listed = self._query.let(f"ARRAY[{', '.join(factors)}]")
        product = f"lambda path: list_product(list_select({listed}, path))"
        shares = self._query.let(f"list_transform({numbers(paths.values(), 'INT[]')}, {product})")
        return {leaf: f"{shares}[{place}]" for place, leaf in enumerate(paths, 1)}

    def _share(self, split: Split, left: bool) -> str:
        """The fraction of a row that goes to this side."""
        sides = [(left, double(1)), (not left, double(0))]
        branches = [
            (self._condition(comparison, side), share)
            for comparison in split.comparisons
            for side, share in sides
        ]
        return case("", branches, double(split.shares[not left]))

    def _goes(self, split: Split, left: bool) -> str:
        """True of the rows that go to this side, and false or NULL of the others."""
        comparison, takes_rest = split.comparisons[0], split.default_left == left
        if split.comparisons[1:]:
            return f"{self._share(split, left)} = 1"
        if takes_rest:
            return f"({self._condition(comparison, not left)}) IS NOT TRUE"
        return self._condition(comparison, left)

    def _condition(self, comparison: Comparison, left: bool) -> str:
        operand, name, below = (
            comparison.operand,
            self._name_of(comparison.operand),
            left != comparison.flipped,
        )
        if isinstance(operand, Lookup):
            if not (operand.branches > 1).any():
                return _is_among(name, operand.marks(comparison.threshold, below))
            name = self._branch_of(operand)
        return f"{name} {'<=' if below else '>'} {double(comparison.threshold)}"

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
