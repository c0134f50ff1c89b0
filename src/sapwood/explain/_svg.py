"""Line charts as inline SVG, each with a table of its values for screen readers.

Text is placed by percentages and is never scaled, so a chart stays readable at any width.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood._tree_arrays import Indices
from sapwood.data._messages import one_line, shortened
from sapwood.data._targets import Doubles
from sapwood.explain._formatting import statistic_text
from sapwood.explain._markup import Element, name, table, tag

Tick = tuple[float, str]

_MAX_VERTICES, _MAX_TABLE_ROWS = 500, 20
_TICKS_ON_A_ROW = 30  # in characters
_SHORT_TICK = 6  # characters that fit in the margin, when centred on an end of the axis


class Line(NamedTuple):
    label: str
    x: Doubles
    y: Doubles  # a value that is not finite leaves a gap


def round_ticks(low: float, high: float, most: int, least_step: float = 0) -> list[Tick]:
    """Multiples of 1, 2 or 5 times a power of ten, from `low` to `high`."""
    if not max(abs(low) * 1e-12, 1e-300) < high - low < math.inf:
        return [(low, statistic_text(low))]
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(x * unit for x in (1, 2, 5, 10) if (high - low) / (x * unit) <= most)
    step = max(step, least_step)
    places = np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1) * step
    return [(x, statistic_text(x, 100.1 * step)) for x in places.tolist()]


def line_chart(
    lines: Sequence[Line],
    ticks: Sequence[Tick],
    x_labels: dict[float, str],
    x_title: str,
    y_title: str,
    mark: Tick | None = None,
) -> Element:
    """`x_labels` has the text of each x, for the table. `mark` is a labelled vertical line."""
    known = np.concatenate([line.y[np.isfinite(line.y)] for line in lines])
    low, high = (known.min(), known.max()) if len(known) else (0, 1)
    margin = 0.06 * (high - low) if high - low > 1e-11 * abs(low) else 0.1 * abs(low) or 1
    low, high, first, last = low - margin, high + margin, min(x_labels), max(x_labels)

    def across(x: Doubles | float) -> Doubles:
        return np.divide(x - first, last - first) * 100 if last > first else np.add(x * 0, 50)

    def down(y: Doubles | float) -> Doubles:
        return np.divide(high - y, high - low) * 100

    marks, levels = [], round_ticks(low, high, 6)
    for y, text in levels:
        at = f"{down(y):.2f}%"
        marks += [tag("line.rule", x1=0, x2="100%", y1=at, y2=at)]
        marks += [tag("text", text, x=-6, y=at, dy=4, text_anchor="end")]
    is_crowded = sum(len(text) for _, text in ticks) > _TICKS_ON_A_ROW
    for number, (x, text) in enumerate(ticks):
        at, place = f"{across(x):.2f}%", across(x)
        anchor = "start" if place < 6 else "end" if place > 94 else "middle"
        anchor = anchor if len(text) > _SHORT_TICK else "middle"
        drop = 19 + 14 * (number % 2) * is_crowded
        marks += [tag("line.axis", x1=at, x2=at, y1="100%", y2="102.5%")]
        marks += [tag("text", text, x=at, y="100%", dy=drop, text_anchor=anchor)]
    marks += [tag("line.axis", x1=0, x2="100%", y1="100%", y2="100%")]
    if mark:
        at, is_left = f"{across(mark[0]):.2f}%", across(mark[0]) < 50
        marks += [tag("line.axis", x1=at, x2=at, y1=-14, y2="100%", stroke_dasharray="3 3")]
        anchor, shift = ("start", 5) if is_left else ("end", -5)
        marks += [tag("text", mark[1], x=at, y=-4, dx=shift, text_anchor=anchor)]
    paths = [
        tag(f"path.line.hue{hue}", d=_path(across(line.x), down(line.y)))
        for hue, line in enumerate(lines)
    ]
    marks += [tag("svg", *paths, viewBox="0 0 100 100", preserveAspectRatio="none")]
    titles = " against ".join(shortened(one_line(title), 100) for title in (y_title, x_title))
    summary = f"Line chart of {titles}. A table of its values follows."
    gutter = 10 + 7 * max(len(text) for _, text in levels)
    return tag(
        "div",
        tag(
            "div.chart",
            tag("svg", *marks, role="img", aria_label=summary),
            style=f"padding:18px 8px {26 + 14 * is_crowded}px {gutter}px",
        ),
        _values(lines, x_labels, x_title, high - low),
    )


def _path(x: Doubles, y: Doubles) -> str:
    """A point between two gaps is a line of no length, which round caps show as a dot."""
    runs = np.cumsum(~np.isfinite(y))
    shown = np.flatnonzero(np.isfinite(y))
    shown = shown[_evenly(len(shown), _MAX_VERTICES)]
    starts = np.diff(runs[shown], prepend=-1) > 0
    return "".join(
        f"M{a:.2f} {b:.2f}h0" if start else f"L{a:.2f} {b:.2f}"
        for a, b, start in zip(x[shown], y[shown], starts, strict=True)
    )


def legend(lines: Sequence[Line]) -> Element:
    def key(hue: int) -> Element:
        stroke = tag(f"path.line.hue{hue}", d="M1 5H25")
        return tag("svg", stroke, width=26, height=10, aria_hidden="true")

    return tag("ul.legend", *(tag("li", key(i), name(x.label)) for i, x in enumerate(lines)))


def _values(lines: Sequence[Line], texts: dict[float, str], x_title: str, scale: float) -> Element:
    each = [dict(zip(line.x.tolist(), line.y.tolist(), strict=True)) for line in lines]
    shown = np.array(sorted(texts))[_evenly(len(texts), _MAX_TABLE_ROWS)].tolist()
    rows = (
        [texts[x], *(statistic_text(y[x], scale) if x in y else "" for y in each)] for x in shown
    )
    headings = [name(x_title), *(name(line.label) for line in lines)]
    return tag("details", tag("summary", "Values"), table("figures", headings, rows))


def _evenly(count: int, most: int) -> Indices:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
