"""Plots of importances, learning curves and SHAP waterfalls. Import it lazily, for matplotlib."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from sapwood.data._messages import one_line, shortened
from sapwood.explain._curves import Curves
from sapwood.explain._diagram import FAINT_INK
from sapwood.explain._formatting import statistic_text
from sapwood.explain._importances import Importances
from sapwood.explain._plot import font_families_for
from sapwood.explain._waterfall import Waterfall

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLUE, _ORANGE = "#0072b2", "#c85200"
_TALLEST = 150  # inches; a larger image could not be saved


def draw_importances(found: Importances, top: float, ax: "Axes | None") -> "Axes":
    count = int(min(top, len(found.columns)))
    labels = [shortened(one_line(found.names[i]), 40) for i in found.columns[:count]]
    ax = _bar_axes(ax, labels, found.measure)
    spreads = None if found.spreads is None else found.spreads[:count]
    ax.barh(range(count), found.means[:count], 0.7, xerr=spreads, color=_BLUE, ecolor=FAINT_INK)
    if count < len(found.columns):
        ax.set_title(f"the leading {count:,} of {len(found.columns):,} columns", fontsize="medium")
    return ax


def draw_curves(curves: Curves, ax: "Axes | None") -> "Axes":
    ax = _axes(ax, 4)
    for (label, (steps, values)), style in zip(curves.lines.items(), ("-", "--"), strict=False):
        known = np.pad(np.isfinite(values), 1)
        alone = known[1:-1] & ~known[:-2] & ~known[2:]  # isolated points need a marker
        dots: dict[str, Any] = {"marker": "o", "markevery": alone.tolist()} if alone.any() else {}
        ax.plot(steps, values, style, label=label, **dots)
    if curves.kept is not None:
        ax.axvline(curves.kept, color=FAINT_INK, linestyle=":", label=f"{curves.kept:,} kept")
    if curves.caveat:
        ax.set_title(curves.caveat, fontsize="medium", wrap=True)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set_xlabel(curves.step)
    metric = one_line(curves.metric)
    ax.set_ylabel(metric, **_as_text([metric]))
    ax.legend(frameon=False)
    return ax


def draw_waterfall(found: Waterfall, ax: "Axes | None") -> "Axes":
    """A waterfall, which runs from the expected value at the top to the prediction."""
    ends = found.expected + np.cumsum([0, *found.steps])
    ax, scale = _bar_axes(ax, found.labels, found.measure), float(np.ptp(ends))
    colours = np.where(found.steps > 0, _ORANGE, _BLUE).tolist()
    for place, step in enumerate(found.steps):
        at, text = max(ends[place : place + 2]), "+" * int(step > 0) + statistic_text(step, scale)
        ax.annotate(text, (at, place), (4, 0), textcoords="offset points", va="center")
    places = np.arange(len(found.steps))
    ax.use_sticky_edges = False
    ax.barh(places, found.steps, 0.7, left=ends[:-1], color=colours)
    ax.vlines(ends[1:-1], places[:-1], places[1:], color=FAINT_INK, linewidth=0.8, zorder=0)
    for end, style in ((ends[0], ":"), (ends[-1], "-")):
        ax.axvline(end, color=FAINT_INK, linestyle=style, linewidth=0.8, zorder=0)
    ax.set_xlim(ends.min() - 0.04 * (scale or 1), ends.max() + 0.2 * (scale or 1))
    first, last = (statistic_text(end, scale) for end in ends[[0, -1]])
    ax.set_title(f"from {first} on average to {last} for this row", fontsize="medium")
    return ax


def _axes(ax: "Axes | None", height: float) -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(7.5, min(height, _TALLEST)), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def _bar_axes(ax: "Axes | None", labels: list[str], measure: str) -> "Axes":
    ax = _axes(ax, 1.2 + 0.3 * len(labels))
    ax.set_yticks(range(len(labels)), labels, **_as_text(labels))
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.set_xlabel(measure, **_as_text([measure]))
    return ax


def _as_text(texts: Iterable[str]) -> dict[str, Any]:
    """Text properties that stop matplotlib from parsing the user's names as mathtext or TeX."""
    return {
        "parse_math": False,
        "usetex": False,
        "fontfamily": font_families_for("".join(texts))[0],
    }
