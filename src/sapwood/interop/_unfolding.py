"""Unfolds lowered trees into plain ones, in which each test reads one column and places every row.

Surrogates, and target statistics of a pair of columns, need several tests to decide one split, and
each outcome needs its own copy of the subtrees. To limit the copies, each path tracks what its
tests have established, and skips any test whose outcome is known. A set of codes is stored as the
bits of an integer. For a numeric column the codes are 0 (missing) and 1 (present).
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from sapwood.data._columns import Mask
from sapwood.interop._contents import Contents, DerivedColumn
from sapwood.interop._lowering import BinaryTree, Comparison, Lookup, Operand
from sapwood.interop._transforms import TargetStatistics

# Limits on the nodes that copying adds. In a model with derived columns, a categorical test counts
# as one more node for every _LEVELS_A_NODE levels that it lists.
MOST_ADDED_TO_A_TREE, MOST_ADDED, _LEVELS_A_NODE = 100_000, 5_000_000, 32

_MISSING, _PRESENT = 0b01, 0b10


class NumberTest(NamedTuple):
    """A value that is at most the threshold goes left."""

    column: int
    threshold: float
    missing_goes_left: bool


class LevelTest(NamedTuple):
    """These codes go left. They never include that of a missing value."""

    column: int
    codes: int

    def levels(self) -> list[int]:
        packed = self.codes.to_bytes(self.codes.bit_length() // 8 + 1, "little")
        bits = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
        return [*np.flatnonzero(bits[1:]).tolist()]


class PlainTree(NamedTuple):
    """Nodes are in preorder, so a test's left child is the next node."""

    lowered: BinaryTree
    nodes: list[NumberTest | LevelTest | int]  # a leaf is the number of the one that it copies
    right: dict[int, int]


class TooLargeError(Exception):
    pass


class _State(NamedTuple):
    node: int
    comparison: int  # of the node's split; those before it could not place the row
    known: dict[int, int]  # the codes that each column may still have, if not all

    def knowing(self, column: int, codes: int) -> "_State":
        return _State(self.node, self.comparison, self.known | {column: codes})


_Branching: TypeAlias = tuple[NumberTest | LevelTest, _State, _State]


def unfolded(
    contents: Contents, trees: Iterable[BinaryTree], given: Sequence[DerivedColumn]
) -> Iterator[PlainTree]:
    """Raises TooLargeError as soon as the trees so far, extrapolated, exceed a limit.

    The `given` derived columns follow the inputs. Any other must be a table by level.
    """
    unfolder, spare = _Unfolder(contents, given), float(MOST_ADDED_TO_A_TREE)
    for tree in trees:
        spare += (MOST_ADDED - MOST_ADDED_TO_A_TREE) / len(contents.tree_weights)
        plain, added = unfolder.unfold(tree, min(spare, MOST_ADDED_TO_A_TREE))
        spare -= added
        yield plain


class _Unfolder:
    def __init__(self, contents: Contents, given: Sequence[DerivedColumn]) -> None:
        self.contents = contents
        self._given: dict[Operand, int] = {
            x: i for i, x in enumerate(given, len(contents.features))
        }
        self._evaluated = cache(contents.evaluated)
        self._sides = lru_cache(4096)(self._find_sides)
        self._rows = lru_cache(256)(self._find_rows)

    def unfold(self, tree: BinaryTree, most_added: float) -> tuple[PlainTree, int]:
        plain, added = PlainTree(tree, [], {}), -len(tree.splits)
        pending: list[tuple[_State, int | None]] = [(_State(0, 0, {}), None)]
        while pending:
            state, parent = pending.pop()
            if parent is not None:
                plain.right[parent] = len(plain.nodes)
            found: _State | _Branching = state
            while isinstance(found, _State) and tree.splits[found.node]:
                found = self._advance(tree, found)
            if isinstance(found, _State):
                plain.nodes.append(found.node)
            else:
                test, left, right = found
                pending += [(right, len(plain.nodes)), (left, None)]
                plain.nodes.append(test)
                if self.contents.derived and isinstance(test, LevelTest):
                    added += test.codes.bit_count() // _LEVELS_A_NODE
            if (added := added + 1) > most_added:
                raise TooLargeError
        return plain, added

    def _advance(self, tree: BinaryTree, state: _State) -> _State | _Branching:
        """Where a row goes next, if that is known, or else the next test and its two outcomes."""
        node, rank, known = state
        split = tree.splits[node]
        assert split is not None
        comparison, is_last = split.comparisons[rank], rank + 1 == len(split.comparisons)
        below, above = _State(node + 1, 0, known), _State(tree.right[node], 0, known)
        unplaced = (
            (below if split.default_left else above) if is_last else _State(node, rank + 1, known)
        )
        if comparison.flipped:
            below, above = above, below
        if isinstance(column := self._given.get(comparison.operand, comparison.operand), int):
            codes = known.get(column, _MISSING | _PRESENT)
            if codes == _MISSING:
                return unplaced
            if codes == _PRESENT or is_last:
                return NumberTest(column, comparison.threshold, unplaced is below), below, above
            there, gone = state.knowing(column, _PRESENT), state.knowing(column, _MISSING)
            return NumberTest(column, math.inf, False), there, gone

        if (
            isinstance(comparison.operand, DerivedColumn)
            and (columns := self._table(comparison.operand).columns)[1:]
        ):
            column, second = columns
            groups = self._groups(
                comparison, self._codes(state, column), self._codes(state, second)
            )
            if len(groups) > 1:
                return self._split_codes(state, column, sum(list(groups.values())[::2]))
            column, low = second, next(iter(groups))
            high = ~low
        else:
            column, low, high = self._sides(comparison)
        if is_last:
            low, high = (~high, high) if unplaced is below else (low, ~low)
        codes = self._codes(state, column)
        for side, target in ((low, below), (high, above)):
            if codes & side:
                return self._split_codes(state, column, codes & side) if codes & ~side else target
        return unplaced

    def _split_codes(self, state: _State, column: int, some: int) -> _Branching:
        others = self._codes(state, column) & ~some
        left, right = (others, some) if some & _MISSING else (some, others)
        return LevelTest(column, left), state.knowing(column, left), state.knowing(column, right)

    def _codes(self, state: _State, column: int) -> int:
        return state.known.get(column) or (2 << len(self.contents.features[column].levels)) - 1

    def _table(self, column: DerivedColumn) -> TargetStatistics:
        table = self._evaluated(column.transform)
        assert isinstance(table, TargetStatistics)
        return table

    def _find_sides(self, comparison: Comparison) -> tuple[int, int, int]:
        """The one column that it reads, and the codes below and above the threshold."""
        if isinstance(lookup := comparison.operand, Lookup):
            low, high = (
                _bits(lookup.marks(comparison.threshold, below)) for below in (True, False)
            )
            return lookup.column, low, high
        assert isinstance(comparison.operand, DerivedColumn)
        (column,), cells, values = self._table(comparison.operand)
        is_below = values[:, comparison.operand.output].astype(np.float64) <= comparison.threshold
        marks = np.full(len(self.contents.features[column].levels) + 1, is_below[-1])
        marks[cells[:, 0]] = is_below[:-1]
        return column, _bits(marks), _bits(~marks)

    def _find_rows(self, comparison: Comparison) -> tuple[dict[int, int], int]:
        """For a pair, the second codes that are below with each first code, and with any other."""
        assert isinstance(comparison.operand, DerivedColumn)
        _, cells, values = self._table(comparison.operand)
        is_below = values[:, comparison.operand.output].astype(np.float64) <= comparison.threshold
        usual, rows = -int(is_below[-1]), dict[int, int]()
        for first, second in cells[is_below[:-1] != is_below[-1]].tolist():
            rows[first] = rows.get(first, usual) ^ (1 << second)
        return rows, usual

    def _groups(self, comparison: Comparison, firsts: int, seconds: int) -> dict[int, int]:
        """Groups the first codes by the set of second codes that fall below the threshold."""
        (rows, usual), groups = self._rows(comparison), dict[int, int]()
        while firsts:
            code = firsts.bit_length() - 1
            firsts ^= (bit := 1 << code)
            below = rows.get(code, usual) & seconds
            groups[below] = groups.get(below, 0) | bit
        return groups


def _bits(marks: Mask) -> int:
    return int.from_bytes(np.packbits(marks, bitorder="little").tobytes(), "little")
