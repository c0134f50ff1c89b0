"""A sketch drawn by matplotlib. Only a call that needs a picture imports this module.

Lengths are in points at the natural font size. A picture is scaled as a whole to fit its axes.
"""

import io

import numpy as np

try:
    import matplotlib as mpl
except ImportError as error:
    raise ImportError("Drawing a tree needs matplotlib: pip install 'sapwood[plot]'") from error

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Annotation
from matplotlib.textpath import text_to_path

from sapwood.explain._layout import centres
from sapwood.explain._sketch import FAINT_INK, INK, Box, Sketch

_FONT_SIZE = 10
_LINE = 13.5  # high enough for Chinese
_PAD = 6  # inside a box
_GAP = 10  # between boxes, and around the picture
_STEM = 9  # each upright part of an edge
_LONGEST_SIDE = 150 * 72  # a larger image could not be saved


class Picture:
    def __init__(self, sketch: Sketch) -> None:
        self._sketch, boxes = sketch, sketch.boxes
        texts = [line for box in boxes for line in box.branch + box.heading + box.details]
        self._families = _families_for("".join(texts + sketch.title))
        self._widths = 2 * _PAD + np.array(
            [max(self._measure(box.heading, "bold"), self._measure(box.details)) for box in boxes]
        )
        self._heights = _PAD + _LINE * np.array([len(box.heading + box.details) for box in boxes])
        spans = np.maximum(self._widths, [self._measure(box.branch) for box in boxes]) + _GAP
        self._x = centres([box.parent for box in boxes], spans)
        extent = (self._x + spans / 2).max()
        self._width = max(extent, self._measure(sketch.title)) + _GAP
        self._x += (self._width - extent) / 2

        # Each depth has a band for the words on its edges, and then one for its boxes.
        depths = np.array([box.depth for box in boxes])
        words, bodies = np.zeros((2, depths[-1] + 1))
        np.maximum.at(words, depths, [_LINE * len(box.branch) + 3 * _STEM for box in boxes])
        np.maximum.at(bodies, depths, self._heights)
        words[0] = _GAP + (_LINE * len(sketch.title) + _PAD if sketch.title else 0)
        bottoms = np.cumsum(words + bodies)
        self._tops = (bottoms - bodies)[depths]
        self._forks = (bottoms - bodies - words + _STEM)[depths]
        self._height = bottoms[-1] + _GAP

    def axes(self, font_size: float | None = None, *, in_pyplot: bool = True) -> Axes:
        """Axes that fill a new figure of the picture's own size."""
        size = np.array([self._width, self._height])
        scale = min((font_size or _FONT_SIZE) / _FONT_SIZE, _LONGEST_SIDE / size.max())
        inches = tuple(np.maximum(size * scale / 72, 1))
        if not in_pyplot:
            return Figure(inches, layout="none").add_axes((0, 0, 1, 1))
        from matplotlib import pyplot

        return pyplot.figure(figsize=inches, layout="none").add_axes((0, 0, 1, 1))

    def draw(self, ax: Axes, font_size: float | None = None) -> list[Annotation]:
        """Fits the picture to the axes, with text no larger than asked. Returns each line of it."""
        ax.clear()
        ax.set_axis_off()
        room = ax.bbox.size * 72 / ax.figure.dpi
        largest = (font_size or 1.5 * _FONT_SIZE) / _FONT_SIZE
        self._scale = scale = min(room[0] / self._width, room[1] / self._height, largest)
        ax.set_xlim((self._width - room[0] / scale) / 2, (self._width + room[0] / scale) / 2)
        ax.set_ylim(room[1] / scale, 0)
        texts = self._write(ax, self._sketch.title, self._width / 2, _GAP)
        edges = []
        for place, box in enumerate(self._sketch.boxes):
            texts += self._draw_box(ax, place, box)
            if place:
                x, top, fork = self._x[place], self._tops[place], self._forks[place]
                words = top - _STEM - _LINE * len(box.branch)
                texts += self._write(ax, box.branch, x, words)
                start = self._x[box.parent], self._tops[box.parent] + self._heights[box.parent]
                edges += [[start, (start[0], fork), (x, fork), (x, words - 1)]]
                edges += [[(x, top - _STEM + 1), (x, top)]]
        ax.add_collection(LineCollection(edges, colors=FAINT_INK, linewidths=0.8 * scale), False)
        return texts

    def png(self) -> bytes:
        ax = self.axes(in_pyplot=False)
        self.draw(ax)
        figure, image = ax.figure, io.BytesIO()
        assert isinstance(figure, Figure)
        figure.savefig(image, format="png", dpi=100, facecolor="white")
        return image.getvalue()

    def _draw_box(self, ax: Axes, place: int, box: Box) -> list[Annotation]:
        x, top, width = self._x[place], self._tops[place], self._widths[place]
        frame = FancyBboxPatch(
            (x - width / 2, top),
            width,
            self._heights[place],
            "round,pad=0,rounding_size=5" if self._sketch.style.rounded else "square,pad=0",
            facecolor=box.colour,
            edgecolor=FAINT_INK,
            linewidth=0.8 * self._scale,
            linestyle="--" if box.is_faint else "-",
        )
        ax.add_artist(frame)
        heading = self._write(ax, box.heading, x, top + _PAD / 2, "bold")
        return heading + self._write(ax, box.details, x, top + _PAD / 2 + _LINE * len(heading))

    def _write(
        self, ax: Axes, lines: list[str], x: float, top: float, weight: str = "normal"
    ) -> list[Annotation]:
        return [
            ax.annotate(
                line,
                (x, top + _LINE * (row + 0.76)),
                fontproperties=self._font(weight, _FONT_SIZE * self._scale),
                horizontalalignment="center",
                color=INK,
                parse_math=False,
                usetex=False,
            )
            for row, line in enumerate(lines)
        ]

    def _font(self, weight: str, size: float) -> FontProperties:
        return FontProperties(family=self._families, weight=weight, size=size)

    def _measure(self, lines: list[str], weight: str = "normal") -> float:
        font = self._font(weight, _FONT_SIZE)
        sizes = (text_to_path.get_text_width_height_descent(line, font, False) for line in lines)
        return 1.04 * max((size[0] for size in sizes), default=0)  # hinting can widen small text


def current_axes() -> Axes | None:
    from matplotlib import pyplot

    return pyplot.gca() if pyplot.get_fignums() else None


def _families_for(text: str) -> list[str]:
    """The user's font families, and then installed ones for the characters that those lack."""

    def lacked_by(family: str, characters: set[str]) -> set[str]:
        font = get_font(findfont(FontProperties(family=[family])))
        return {c for c in characters if not font.get_char_index(ord(c))}

    families, lacking = list(mpl.rcParams["font.family"]), set(text)
    for family in families:
        lacking = lacked_by(family, lacking)
    installed = {font.name for font in fontManager.ttflist if "Last" not in font.name}
    for family in sorted(installed, key=_plainness):
        if lacking and (rest := lacked_by(family, lacking)) != lacking:
            families.append(family)
            lacking = rest
    return families


def _plainness(family: str) -> tuple[bool, bool, bool, str]:
    """Sorts proportional sans-serif families first, and among them Simplified Chinese."""
    return "Mono" in family, "Sans" not in family, not family.endswith(" SC"), family
