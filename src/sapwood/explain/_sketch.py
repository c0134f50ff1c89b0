"""What a picture of a tree shows: which nodes, with what words and colours, but not where."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from sapwood.explain._conditions import Path
from sapwood.explain._spelling import wrapped
from sapwood.explain._tree import Step, checked_limit
from sapwood.explain._wording import Wording

Colour: TypeAlias = tuple[float, float, float]

INK, FAINT_INK = "#1f2328", "#6e7781"
_WHITE = "#ffffff"

# Okabe and Ito's colours, which most colour-blind readers can tell apart, and then some more.
_PALETTE = "e69f00 56b4e9 009e73 cc79a7 f0e442 d55e00 0072b2 999999 8c6d31 7b4fc4 99c23c c2185b"
_COLOURS = [(r / 255, g / 255, b / 255) for r, g, b in map(bytes.fromhex, _PALETTE.split())]
_DEEPEST_TINT = 0.6  # dark text stays legible on it

_LINE_WIDTH = 22
_MOST_BRANCHES = 12
_MOST_LEVELS = 6
_MOST_CLASSES = 4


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
    parent: int  # its place among the boxes
    depth: int
    branch: list[str]  # the lines on the edge that leads here
    heading: list[str]  # the column that is split, or the prediction
    details: list[str]
    colour: str = _WHITE
    is_faint: bool = False  # it stands for no rows, or for what was left out


class Sketch:
    """The boxes are in breadth-first order, and the root is its own parent."""

    def __init__(
        self, wording: Wording, style: Style, max_depth: int | None, max_nodes: int | None
    ) -> None:
        self._wording, self._tree, self.style = wording, wording.tree, style
        self._max_depth = checked_limit("max_depth", max_depth)
        self._room = checked_limit("max_nodes", max_nodes, least=1) - 1
        self._cuts_branches = self._tree.size > self._room + 1
        self.title = wrapped(title, 60, 2) if (title := wording.title()) else []
        self.boxes: list[Box] = []
        queue: list[tuple[int, Step | list[Step] | None]] = [(0, None)]
        for parent, item in queue:
            if isinstance(item, list):
                self.boxes.append(self._omitted(parent, item))
                continue
            below = self._below(item.node, item.path) if item else self._below(0, {})
            queue += [(len(self.boxes), each) for each in below]
            self.boxes.append(self._box(parent, item, is_open=bool(below)))

    def _below(self, node: int, path: Path) -> Sequence[Step | list[Step]]:
        """The children that there is room for. A list at the end holds any others."""
        tree, count = self._tree, int(self._tree.children[node])
        shown = min(count, _MOST_BRANCHES) if self._cuts_branches else count
        if node == 0:
            shown = int(min(shown, self._room))
        if not 2 <= shown <= self._room or tree.depth[node] >= self._max_depth:
            return []
        self._room -= shown
        steps = tree.steps(node, path)
        if shown == count:
            return steps
        steps.sort(key=lambda step: -tree.weight[step.node])
        return [*sorted(steps[: shown - 1]), steps[shown - 1 :]]

    def _omitted(self, parent: int, steps: list[Step]) -> Box:
        nodes = [step.node for step in steps]
        details = [f"{len(nodes):,} more branches", self._size(self._tree.weight[nodes].sum())]
        return Box(parent, self.boxes[parent].depth + 1, ["…"], [], details, is_faint=True)

    def _box(self, parent: int, step: Step | None, is_open: bool) -> Box:
        tree, wording = self._tree, self._wording
        node = step.node if step else 0
        branch = wrapped(wording.answer(step.branch, _MOST_LEVELS), _LINE_WIDTH, 5) if step else []
        name = wording.columns[tree.feature[node]] if is_open else wording.prediction(node)
        place = parent, int(tree.depth[node]), branch, wrapped(name, _LINE_WIDTH, 3)
        if not tree.rows[node]:
            return Box(*place, ["no rows"], is_faint=True)
        details = self._details(node, is_open)
        if is_cut := bool(tree.children[node] and not is_open):
            details.append(f"… {tree.descendants[node]:,} more nodes")
        return Box(*place, details, self._colour(node), is_cut)

    def _details(self, node: int, is_open: bool) -> list[str]:
        tree, wording, style = self._tree, self._wording, self.style
        is_labelled = style.label == "all" or (style.label == "root" and node == 0)
        figures = {}
        if is_open and not tree.classes:
            figures["value"] = wording.prediction(node)
        if style.impurity and not tree.is_boosted:
            figures[tree.impurity_name] = wording.figure(tree.notes["impurity"][node])
        if is_open and tree.is_boosted:
            figures["gain"] = wording.figure(tree.arrays["gain"][node])
        if is_open and "log_p_adjusted" in tree.notes:
            figures["p"] = _p_value_text(tree.notes["log_p_adjusted"][node])
        number = f"#{tree.numbers[node]}   " if style.node_ids else ""
        lines = [number + self._size(tree.weight[node], is_labelled), *self._class_lines(node)]
        for name, text in figures.items():
            lines += wrapped(f"{name} = {text}" if is_labelled else text, 2 * _LINE_WIDTH, 2)
        return lines

    def _class_lines(self, node: int) -> list[str]:
        """The heaviest classes. With several targets there would be too many."""
        if len(self._tree.classes) != 1:
            return []
        shares, weight = self._tree.shares[0][[node]], self._tree.weight[node]
        order = np.argsort(-shares.data, kind="stable")
        shown = order if len(order) <= _MOST_CLASSES else order[: _MOST_CLASSES - 1]
        parts = [(self._wording.classes[0][shares.indices[i]], shares.data[i]) for i in shown]
        if others := len(order) - len(shown):
            parts.append((f"{others:,} others", shares.data[order[-others:]].sum()))
        return [
            f"{_shortened(name)}: {self._amount(share * weight, weight)}" for name, share in parts
        ]

    def _size(self, weight: float, is_labelled: bool = True) -> str:
        return "n = " * is_labelled + self._amount(weight, self._tree.weight[0])

    def _amount(self, weight: float, whole: float) -> str:
        if self.style.proportion:
            return f"{weight / whole:.1%}"
        return f"{weight:,.1f}".removesuffix(".0") if 1 <= weight < 1e12 else f"{weight:.2g}"

    def _colour(self, node: int) -> str:
        """The class's colour, deeper as the node is purer; or deeper as the value is further out."""
        tree, colours = self._tree, self.style.fill_colors or _COLOURS
        if not self.style.filled:
            return _WHITE
        if tree.classes:
            winners, shares = tree.winners[0]
            labels, winner = tree.classes[0], winners[node]
            hue, even = np.count_nonzero(labels < labels[winner]), 1 / max(len(labels), 2)
            depth = (shares[node] - even) / (1 - even)
        else:
            values = tree.means[:, 0]
            centre = 0 if tree.is_boosted else values[0]
            hue = int(values[node] < centre)
            reach = abs((values.min() if hue else values.max()) - centre)
            depth = abs(values[node] - centre) / reach if reach else 0
        tint = _DEEPEST_TINT * depth
        mixed = (round(255 * (1 - tint + tint * x)) for x in colours[hue % len(colours)])
        return "#" + bytes(mixed).hex()


def _shortened(name: str) -> str:
    lines = wrapped(name, _LINE_WIDTH, 2)
    return "".join(wrapped(name, _LINE_WIDTH // 2, 2)) if lines[1:] else name


def _p_value_text(log_p: float) -> str:
    return f"{math.exp(log_p):.2g}" if log_p > -700 else "0"
