"""Draws a tree diagram with matplotlib. Import this module lazily: matplotlib is optional.

Lengths are in points at the natural font size. A picture is scaled as a whole to fit its axes.
"""

import io
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

try:
    import matplotlib as mpl
except ImportError as error:
    raise ImportError("Drawing needs matplotlib: pip install 'sapwood[plot]'") from error

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Annotation
from matplotlib.textpath import text_to_path

from sapwood.explain._diagram import FAINT_INK, INK, Box, TreeDiagram
from sapwood.explain._layout import centres

_FONT_SIZE, _LARGEST_FONT_SIZE = 10, 15
_LINE = 13.5  # high enough for Chinese
_PAD = 6  # inside a box
_GAP = 10  # between boxes, and around the picture
_STEM = 9  # each vertical segment of an edge
_LONGEST_SIDE = 150 * 72  # a larger image could not be saved


class TreePlot:
    def __init__(self, diagram: TreeDiagram) -> None:
        self._diagram, boxes = diagram, diagram.boxes
        texts = [line for box in boxes for line in box.branch + box.heading + box.details]
        self._families, self._lacking = font_families_for("".join(texts + diagram.title))
        self._advance = cache(self._character_width)
        self._widths = 2 * _PAD + np.array(
            [max(self._measure(box.heading, "bold"), self._measure(box.details)) for box in boxes]
        )
        self._heights = _PAD + _LINE * np.array([len(box.heading + box.details) for box in boxes])
        spans = np.maximum(self._widths, [self._measure(box.branch) for box in boxes]) + _GAP
        self._x = centres([box.parent for box in boxes], spans)
        extent = (self._x + spans / 2).max()
        self._width = max(extent, self._measure(diagram.title)) + _GAP
        self._x += (self._width - extent) / 2

        # Each depth has a band for its edge labels, and then one for its boxes.
        depths = np.array([box.depth for box in boxes])
        labels, bodies = np.zeros((2, depths[-1] + 1))
        np.maximum.at(labels, depths, [_LINE * len(box.branch) + 3 * _STEM for box in boxes])
        np.maximum.at(bodies, depths, self._heights)
        labels[0] = _GAP + (_LINE * len(diagram.title) + _PAD if diagram.title else 0)
        bottoms = np.cumsum(labels + bodies)
        self._tops = (bottoms - bodies)[depths]
        self._forks = (bottoms - bodies - labels + _STEM)[depths]
        self._height = bottoms[-1] + _GAP

    def axes(self, font_size: float | None = None) -> Axes:
        """Axes that fill a new pyplot figure of the picture's own size."""
        from matplotlib import pyplot

        return self._filling(pyplot.figure(figsize=self._inches(font_size)))

    def png(self) -> bytes:
        """Avoids pyplot, since a notebook would show a pyplot figure as a second picture."""
        figure, image = Figure(self._inches(None)), io.BytesIO()
        self.draw(self._filling(figure))
        figure.savefig(image, format="png", dpi=100, facecolor="white")
        return image.getvalue()

    def draw(self, ax: Axes) -> None:
        self._draw_edges(ax, None)
        for place, box in enumerate(self._diagram.boxes):
            x, top, width = self._x[place], self._tops[place], self._widths[place]
            shape = "round,pad=0,rounding_size=5" if self._diagram.style.rounded else "square,pad=0"
            corner = x - width / 2, top
            ax.add_artist(
                FancyBboxPatch(corner, width, self._heights[place], shape, **self._frame(box))
            )
            self._write(ax, box.heading, x, top + _PAD / 2, "bold")
            self._write(ax, box.details, x, top + _PAD / 2 + _LINE * len(box.heading))

    def annotate(self, ax: Axes, font_size: float | None) -> list[Annotation]:
        """Draws each box as scikit-learn does: one annotation, whose frame callers restyle."""
        self._draw_edges(ax, font_size)
        shape = f"{'round' if self._diagram.style.rounded else 'square'},pad=0.35"
        return [
            self._text(
                ax,
                "\n".join(box.heading + box.details),
                (self._x[place], self._tops[place] + _PAD / 2),
                verticalalignment="top",
                linespacing=1.25,
                bbox=self._frame(box) | {"boxstyle": shape},
            )
            for place, box in enumerate(self._diagram.boxes)
        ]

    def _inches(self, font_size: float | None) -> tuple[float, float]:
        scale = (font_size or _FONT_SIZE) / _FONT_SIZE
        scale = min(scale, _LONGEST_SIDE / max(self._width, self._height))
        return max(self._width * scale / 72, 1), max(self._height * scale / 72, 1)

    @staticmethod
    def _filling(figure: Figure) -> Axes:
        figure.set_layout_engine("none")
        return figure.add_axes((0, 0, 1, 1))

    def _draw_edges(self, ax: Axes, font_size: float | None) -> None:
        """Fits the picture to the axes, and draws all but its boxes."""
        ax.clear()
        ax.set_axis_off()
        width, height = (side * 72 / ax.figure.dpi for side in (ax.bbox.width, ax.bbox.height))
        largest = (font_size or _LARGEST_FONT_SIZE) / _FONT_SIZE
        self._scale = scale = min(width / self._width, height / self._height, largest)
        self._font_size = font_size or _FONT_SIZE * scale
        ax.set_xlim((self._width - width / scale) / 2, (self._width + width / scale) / 2)
        ax.set_ylim(height / scale, 0)
        self._write(ax, self._diagram.title, self._width / 2, _GAP)
        edges = []
        for place, box in enumerate(self._diagram.boxes[1:], 1):
            x, top, fork = self._x[place], self._tops[place], self._forks[place]
            labels = top - _STEM - _LINE * len(box.branch)
            self._write(ax, box.branch, x, labels)
            start = self._x[box.parent], self._tops[box.parent] + _LINE  # hidden by the box
            edges += [[start, (start[0], fork), (x, fork), (x, labels - 1)]]
            edges += [[(x, top - _STEM + 1), (x, top)]]
        lines = LineCollection(edges, colors=FAINT_INK, linewidths=0.8 * scale, zorder=0)
        ax.add_collection(lines, autolim=False)

    def _frame(self, box: Box) -> dict[str, Any]:
        return {
            "facecolor": box.colour,
            "edgecolor": FAINT_INK,
            "linewidth": 0.8 * self._scale,
            "linestyle": "--" if box.is_faint else "-",
        }

    def _write(
        self, ax: Axes, lines: list[str], x: float, top: float, weight: str = "normal"
    ) -> None:
        for row, line in enumerate(lines):
            self._text(ax, line, (x, top + _LINE * (row + 0.76)), weight)

    def _text(
        self, ax: Axes, text: str, at: tuple[float, float], weight: str = "normal", **more: Any
    ) -> Annotation:
        """Draws literal text: the user's names are never parsed as mathtext or TeX."""
        font = FontProperties(family=self._families, weight=weight, size=self._font_size)
        plain: dict[str, Any] = {"parse_math": False, "usetex": False}
        return ax.annotate(text, at, fontproperties=font, ha="center", color=INK, **plain, **more)

    def _measure(self, lines: list[str], weight: str = "normal") -> float:
        """Adds up the characters' widths, which is far quicker than laying out each line."""
        widths = (sum(self._advance(character, weight) for character in line) for line in lines)
        return 1.04 * max(widths, default=0)  # hinting can widen small text

    def _character_width(self, character: str, weight: str) -> float:
        if character in self._lacking:
            return 1.2 * _FONT_SIZE  # drawn as a placeholder, or in the fonts of an SVG's viewer
        font = FontProperties(family=self._families, weight=weight, size=_FONT_SIZE)
        with_it, without = (
            text_to_path.get_text_width_height_descent(text, font, False)[0]
            for text in (f"|{character}|", "||")
        )
        return float(with_it - without)


def current_axes() -> Axes | None:
    from matplotlib import pyplot

    return pyplot.gca() if pyplot.get_fignums() else None


def font_families_for(text: str) -> tuple[list[str], set[str]]:
    """The configured font families plus fallbacks for `text`, and the characters that none has."""

    def lacked_by(path: str, characters: set[str]) -> set[str]:
        font = get_font(path)
        return {c for c in characters if not font.get_char_index(ord(c))}

    families, lacking = list(mpl.rcParams["font.family"]), set(text)
    for family in families:
        lacking = lacked_by(findfont(FontProperties(family=[family])), lacking)
    # matplotlib's Last Resort font has a placeholder for every character.
    installed = {x.name: x.fname for x in fontManager.ttflist if "Last" not in x.name}
    for family in sorted(installed, key=_font_preference):
        with suppress(OSError, RuntimeError):  # matplotlib's cache may list a removed font
            if lacking and (rest := lacked_by(installed[family], lacking)) != lacking:
                families.append(family)
                lacking = rest
    return families, lacking


def _font_preference(family: str) -> tuple[bool, bool, bool, str]:
    """Sorts proportional sans-serif families first, and among them Simplified Chinese."""
    return "Mono" in family, "Sans" not in family, not family.endswith(" SC"), family
