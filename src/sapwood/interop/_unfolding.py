"""Lowered trees as plain ones, in which every test is of one column and sends a row one way.

Surrogates, and the figures of a pair of columns, take several tests to decide one split, and each
outcome needs its own copy of the subtrees. So each path keeps what its tests have shown, and no
test is made whose answer is known. A set of codes is held as the bits of an integer. For a numeric
column the codes are 0, missing, and 1, present.
"""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from sapwood.data._columns import Mask
from sapwood.interop._contents import Contents
from sapwood.interop._lowering import BinaryTree, Cut, Figure, Lookup

# What copies may add. A test on a figure counts for one more node for each so many listed levels.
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
    cut: int  # of the node's split; those before it could not place the row
    known: dict[int, int]  # the codes that each column may still have, if not all

    def knowing(self, column: int, codes: int) -> "_State":
        return _State(self.node, self.cut, self.known | {column: codes})


_Fork: TypeAlias = tuple[NumberTest | LevelTest, _State, _State]


def unfolded(contents: Contents, trees: Iterable[BinaryTree]) -> Iterator[PlainTree]:
    """Raises TooLargeError as soon as the trees so far are on course to pass a limit."""
    unfolder, spare = _Unfolder(contents), float(MOST_ADDED_TO_A_TREE)
    for tree in trees:
        spare += (MOST_ADDED - MOST_ADDED_TO_A_TREE) / len(contents.tree_weights)
        plain, added = unfolder.unfold(tree, min(spare, MOST_ADDED_TO_A_TREE))
        spare -= added
        yield plain


class _Unfolder:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self._sides = lru_cache(4096)(self._find_sides)
        self._rows = lru_cache(256)(self._find_rows)

    def unfold(self, tree: BinaryTree, most_added: float) -> tuple[PlainTree, int]:
        plain, added = PlainTree(tree, [], {}), -len(tree.splits)
        pending: list[tuple[_State, int | None]] = [(_State(0, 0, {}), None)]
        while pending:
            state, parent = pending.pop()
            if parent is not None:
                plain.right[parent] = len(plain.nodes)
            found: _State | _Fork = state
            while isinstance(found, _State) and tree.splits[found.node]:
                found = self._advance(tree, found)
            if isinstance(found, _State):
                plain.nodes.append(found.node)
            else:
                test, left, right = found
                pending += [(right, len(plain.nodes)), (left, None)]
                plain.nodes.append(test)
                if self.contents.statistics and isinstance(test, LevelTest):
                    added += test.codes.bit_count() // _LEVELS_A_NODE
            if (added := added + 1) > most_added:
                raise TooLargeError
        return plain, added

    def _advance(self, tree: BinaryTree, state: _State) -> _State | _Fork:
        """Where a row goes next, if that is known, or else a test that tells more."""
        node, rank, known = state
        split = tree.splits[node]
        assert split is not None
        cut, is_last = split.cuts[rank], rank + 1 == len(split.cuts)
        below, above = _State(node + 1, 0, known), _State(tree.right[node], 0, known)
        unplaced = (
            (below if split.default_left else above) if is_last else _State(node, rank + 1, known)
        )
        if cut.flipped:
            below, above = above, below
        if isinstance(column := cut.reading, int):
            codes = known.get(column, _MISSING | _PRESENT)
            if codes == _MISSING:
                return unplaced
            if codes == _PRESENT or is_last:
                return NumberTest(column, cut.threshold, unplaced is below), below, above
            there, gone = state.knowing(column, _PRESENT), state.knowing(column, _MISSING)
            return NumberTest(column, math.inf, False), there, gone

        if isinstance(cut.reading, Figure) and self._columns(cut.reading)[1:]:
            column, second = self._columns(cut.reading)
            groups = self._groups(cut, self._codes(state, column), self._codes(state, second))
            if len(groups) > 1:
                return self._parting(state, column, sum(list(groups.values())[::2]))
            column, low = second, next(iter(groups))
            high = ~low
        else:
            column, low, high = self._sides(cut)
        if is_last:
            low, high = (~high, high) if unplaced is below else (low, ~low)
        codes = self._codes(state, column)
        for side, target in ((low, below), (high, above)):
            if codes & side:
                return self._parting(state, column, codes & side) if codes & ~side else target
        return unplaced

    def _parting(self, state: _State, column: int, some: int) -> _Fork:
        others = self._codes(state, column) & ~some
        left, right = (others, some) if some & _MISSING else (some, others)
        return LevelTest(column, left), state.knowing(column, left), state.knowing(column, right)

    def _codes(self, state: _State, column: int) -> int:
        return state.known.get(column) or (2 << len(self.contents.features[column].levels)) - 1

    def _columns(self, figure: Figure) -> tuple[int, ...]:
        return self.contents.statistics[figure.statistics].columns

    def _find_sides(self, cut: Cut) -> tuple[int, int, int]:
        """The one column that a cut depends on, its codes that are below, and those above."""
        if isinstance(lookup := cut.reading, Lookup):
            low, high = (_bits(lookup.marks(cut.threshold, below)) for below in (True, False))
            return lookup.column, low, high
        assert isinstance(cut.reading, Figure)
        (column,), cells, figures = self.contents.statistics[cut.reading.statistics]
        is_below = figures[:, cut.reading.place].astype(np.float64) <= cut.threshold
        marks = np.full(len(self.contents.features[column].levels) + 1, is_below[-1])
        marks[cells[:, 0]] = is_below[:-1]
        return column, _bits(marks), _bits(~marks)

    def _find_rows(self, cut: Cut) -> tuple[dict[int, int], int]:
        """For a pair, the second codes that are below with each first code, and with any other."""
        assert isinstance(cut.reading, Figure)
        _, cells, figures = self.contents.statistics[cut.reading.statistics]
        is_below = figures[:, cut.reading.place].astype(np.float64) <= cut.threshold
        usual, rows = -int(is_below[-1]), dict[int, int]()
        for first, second in cells[is_below[:-1] != is_below[-1]].tolist():
            rows[first] = rows.get(first, usual) ^ (1 << second)
        return rows, usual

    def _groups(self, cut: Cut, firsts: int, seconds: int) -> dict[int, int]:
        """Those of the first codes, by which of the second codes are below with them."""
        (rows, usual), groups = self._rows(cut), dict[int, int]()
        while firsts:
            code = firsts.bit_length() - 1
            firsts ^= (bit := 1 << code)
            below = rows.get(code, usual) & seconds
            groups[below] = groups.get(below, 0) | bit
        return groups


def _bits(marks: Mask) -> int:
    return int.from_bytes(np.packbits(marks, bitorder="little").tobytes(), "little")
