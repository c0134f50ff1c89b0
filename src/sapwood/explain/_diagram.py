"""The content of a tree diagram: its nodes, labels and colours. Positions are in _layout.py."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from sapwood.data._columns import Array
from sapwood.explain._arguments import checked_limit
from sapwood.explain._conditions import Condition
from sapwood.explain._formatting import wrapped
from sapwood.explain._tree import Step
from sapwood.explain._tree_formatter import TreeFormatter

Colour: TypeAlias = tuple[float, float, float]

INK, FAINT_INK = "#1f2328", "#6e7781"
_WHITE = "#ffffff"

# Okabe and Ito's colours, which most colour-blind readers can tell apart, and then some more.
_PALETTE = "e69f00 56b4e9 009e73 cc79a7 f0e442 d55e00 0072b2 999999 8c6d31 7b4fc4 99c23c c2185b"
_COLOURS = [(r / 255, g / 255, b / 255) for r, g, b in map(bytes.fromhex, _PALETTE.split())]
_MAX_TINT = 0.6  # dark text stays legible on it

_LINE_WIDTH = 22
_MAX_BRANCHES = 12
_MAX_SCORES = 3  # of the classes that a boosted leaf favours most
_MAX_LEVELS = 6
_MAX_CLASSES = 4


@dataclass(frozen=True)
class Style:
    """The choices that scikit-learn's drawing functions offer, under its names."""

    label: str = "all"
    filled: bool = True
    impurity: bool = True
    node_ids: bool = True
    proportion: bool = False
    rounded: bool = True
    fill_colors: Sequence[Colour] = ()

    def __post_init__(self) -> None:
        if self.label not in ("all", "root", "none"):
            raise ValueError(f"label is {self.label!r}, but it must be 'all', 'root' or 'none'.")


class Box(NamedTuple):
    number: int | None  # the node's number, or None for a box of omitted branches
    parent: int  # the parent's index among the boxes
    depth: int
    branch: list[str]  # the lines on the edge that leads here
    heading: list[str]  # the column that is split, or the prediction
    details: list[str]
    colour: str = _WHITE
    is_faint: bool = False  # it has no rows, or marks omitted nodes


class TreeDiagram:
    """The boxes are in breadth-first order, and the root is its own parent."""

    def __init__(
        self, formatter: TreeFormatter, style: Style, max_depth: int | None, max_nodes: int | None
    ) -> None:
        self._formatter, self._tree, self.style = formatter, formatter.tree, style
        self._max_depth = checked_limit("max_depth", max_depth)
        self._boxes_left = checked_limit("max_nodes", max_nodes, least=1) - 1
        # If not all nodes fit, cap the branches, so that one wide split cannot use up the boxes.
        is_short = np.count_nonzero(self._tree.depth <= self._max_depth) > self._boxes_left + 1
        cap = min(_MAX_BRANCHES, max(self._boxes_left // 2, 2))
        self._max_branches = cap if is_short else math.inf
        self.title = wrapped(title, 60, 2) if (title := formatter.title()) else []
        self.boxes: list[Box] = []
        row: list[tuple[int, Step | list[Step]]] = [(0, Step(0, Condition(0), {}))]
        while row:
            steps = [item for _, item in row if isinstance(item, Step)]
            steps.sort(key=lambda step: -self._tree.weight[step.node])  # the heaviest expand first
            below, next_row = {step.node: self._below(step) for step in steps}, []
            for parent, item in row:
                if isinstance(item, list):
                    self.boxes.append(self._omitted(parent, item))
                    continue
                next_row += [(len(self.boxes), each) for each in below[item.node]]
                self.boxes.append(self._box(parent, item, is_open=bool(below[item.node])))
            row = next_row

    def _below(self, parent: Step) -> Sequence[Step | list[Step]]:
        """The children that fit within `max_nodes`. Any omitted ones come last, in a list."""
        tree, node = self._tree, parent.node
        shown = int(min(tree.children[node], self._max_branches))
        if not 0 < shown <= self._boxes_left or tree.depth[node] >= self._max_depth:
            return []
        self._boxes_left -= shown
        steps = tree.steps(node, parent.path)
        if shown == len(steps):
            return steps
        steps.sort(key=lambda step: -tree.weight[step.node])
        return [*sorted(steps[: shown - 1]), steps[shown - 1 :]]

    def _omitted(self, parent: int, steps: list[Step]) -> Box:
        nodes = [step.node for step in steps]
        details = [f"{len(nodes):,} more branches", self._size(self._tree.weight[nodes].sum())]
        return Box(None, parent, self.boxes[parent].depth + 1, ["…"], [], details, is_faint=True)

    def _box(self, parent: int, step: Step, is_open: bool) -> Box:
        tree, formatter, node = self._tree, self._formatter, step.node
        label = formatter.edge_label(step.branch, _MAX_LEVELS) if node else None
        branch = [] if label is None else wrapped(label, _LINE_WIDTH, 5)
        feature = tree.feature[node]
        name = formatter.columns[feature] if is_open else formatter.prediction(node, _MAX_SCORES)
        heading = wrapped(_as_class(name) if tree.classes and not is_open else name, _LINE_WIDTH, 3)
        place = int(tree.numbers[node]), parent, int(tree.depth[node]), branch, heading
        if not tree.rows[node]:
            return Box(*place, ["no rows"], is_faint=True)
        details = self._details(node, is_open)
        if is_cut := bool(tree.children[node] and not is_open):
            details.append(f"… {tree.descendants[node]:,} more nodes")
        return Box(*place, details, self._colour(node), is_cut)

    def _details(self, node: int, is_open: bool) -> list[str]:
        tree, formatter, style = self._tree, self._formatter, self.style
        is_labelled = style.label == "all" or (style.label == "root" and node == 0)
        statistics = {}
        if is_open and not tree.classes and not tree.scores_classes:
            statistics["value"] = formatter.prediction(node)
        if style.impurity and not tree.is_boosted:
            statistics[tree.impurity_name] = formatter.number(tree.notes["impurity"][node])
        if is_open and tree.is_boosted:
            statistics["gain"] = formatter.number(tree.arrays["gain"][node])
        if is_open and "log_p_adjusted" in tree.notes:
            statistics["p"] = _p_value_text(tree.notes["log_p_adjusted"][node])
        number = f"#{tree.numbers[node]}   " if style.node_ids else ""
        lines = [number + self._size(tree.weight[node], is_labelled), *self._class_lines(node)]
        for name, text in statistics.items():
            lines += wrapped(f"{name} = {text}" if is_labelled else text, 2 * _LINE_WIDTH, 2)
        return lines

    def _class_lines(self, node: int) -> list[str]:
        """Lines for the heaviest classes. None with several targets, which would need too many."""
        if len(self._tree.classes) != 1:
            return []
        (classes, shares), weight = self._tree.shares_at(node), self._tree.weight[node]
        order = np.argsort(-shares, kind="stable")
        shown = order if len(order) <= _MAX_CLASSES else order[: _MAX_CLASSES - 1]
        parts = [(_shortened(self._formatter.classes[0][classes[i]]), shares[i]) for i in shown]
        if others := len(order) - len(shown):
            parts.append((f"{others:,} others", shares[order[-others:]].sum()))
        return [f"{name}: {self._amount(share * weight, weight)}" for name, share in parts]

    def _size(self, weight: float, is_labelled: bool = True) -> str:
        return "n = " * is_labelled + self._amount(weight, self._tree.weight[0])

    def _amount(self, weight: float, whole: float) -> str:
        if self.style.proportion:
            return f"{weight / whole:.1%}"
        return f"{weight:,.1f}".removesuffix(".0") if 1 <= weight < 1e12 else f"{weight:.2g}"

    def _colour(self, node: int) -> str:
        if not self.style.filled:
            return _WHITE
        (hues, depths), colours = self._shades, self.style.fill_colors or _COLOURS
        tint, colour = _MAX_TINT * float(depths[node]), colours[int(hues[node]) % len(colours)]
        return "#" + bytes(round(255 * (1 - tint + tint * x)) for x in colour).hex()

    @cached_property
    def _shades(self) -> tuple[Array, Array]:
        """Each node's hue and tint: class and purity or score, or the value's sign and size."""
        tree = self._tree
        if tree.classes:
            (majority, shares), even = tree.majority_classes[0], 1 / max(len(tree.classes[0]), 2)
            return tree.class_ranks[0][majority], np.clip((shares - even) / (1 - even), 0, 1)
        if tree.scores_classes:
            tops = tree.means.max(axis=1).clip(0)
            return tree.class_ranks[0][tree.means.argmax(axis=1)], tops / (tops.max() or 1)
        offsets = tree.means[:, 0] - (0 if tree.is_boosted else tree.means[0, 0])
        reaches = np.where(offsets < 0, offsets.min(), offsets.max() or 1)
        return offsets < 0, offsets / reaches


def _as_class(name: str) -> str:
    """Prefixes a numeric class label, which would otherwise look like one of the statistics."""
    return f"class {name}" if re.fullmatch(r"-?[\d.]+", name) else name


def _shortened(name: str) -> str:
    lines = wrapped(name, _LINE_WIDTH, 2)
    return "".join(wrapped(name, _LINE_WIDTH // 2, 2)) if lines[1:] else _as_class(name)


def _p_value_text(log_p: float) -> str:
    if log_p == -math.inf or log_p > -700:
        return f"{math.exp(log_p):.2g}"
    return f"1e{round(log_p / math.log(10))}"
