"""Draw docs/speed.svg and docs/effort.svg from tables in docs/benchmarks.md."""

from collections import defaultdict
from itertools import takewhile
from pathlib import Path

import matplotlib.pyplot as plt
from compare import HEADING
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
PANELS = {"Fitting": 0, "Predicting": 2}  # each panel's index among a table row's numbers


def rows_under(heading: str) -> list[list[str]]:
    lines = (DOCS / "benchmarks.md").read_text().splitlines()
    first = next(i for i, line in enumerate(lines) if line.startswith(heading)) + 2
    return [
        [x.strip() for x in line.strip("|").split("|")] for line in takewhile(bool, lines[first:])
    ]


def read_table() -> dict[str, dict[str, list[float]]]:
    cases: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for case, library, *figures in rows_under(HEADING):
        cases[case][library] = list(map(float, figures))
    return cases


def lead(libraries: dict[str, list[float]], place: int) -> tuple[float, str]:
    """Sapwood's speed over that of the quickest other library, and which that is."""
    time, name = min((own[place], name) for name, own in libraries.items() if name != "Sapwood")
    return time / libraries["Sapwood"][place], name


def draw_speed() -> Figure:
    cases = read_table()
    figure, panels = plt.subplots(1, 2, sharey=True, figsize=(9, 3.6), layout="constrained")
    for axes, (title, place) in zip(panels, PANELS.items(), strict=True):
        leads = [lead(libraries, place) for libraries in cases.values()]
        bars = axes.barh(list(cases), [ratio for ratio, _ in leads], color="#3d7a4e")
        axes.bar_label(bars, [f"{ratio:.1f}x {name}" for ratio, name in leads], padding=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=title, xlim=(0, 1.45 * max(leads)[0]))
        axes.set_xlabel("Speed, over that of the quickest other library")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    return figure


def draw_effort() -> Figure:
    rows = rows_under("| Fit | Time, s |")
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    for axes, title, place in zip(panels, ["Geometric mean", "Median"], [2, 3], strict=True):
        points = {row[0].replace("`", ""): (float(row[1]), float(row[place])) for row in rows}
        levels = [point for name, point in points.items() if name.startswith("Sapwood")]
        axes.plot(*zip(*levels, strict=True), "o-", color="#3d7a4e")
        for name, point in points.items():
            is_own = point in levels
            if not is_own:
                axes.plot(*point, "o", color="#666666")
            shift = 0, -14 if is_own else 6
            side = "left" if point[0] == max(points.values())[0] else "right"
            axes.annotate(name, point, shift, textcoords="offset points", ha=side)
        axes.set(title=f"{title} over the tables", xscale="log", ylabel="Loss, over the ensemble's")
        axes.set_xlabel("Seconds for all the tables")
        axes.margins(0.25, 0.12)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sapwood", "font.size": 9})
    for name, draw in [("speed", draw_speed), ("effort", draw_effort)]:
        draw().savefig(DOCS / f"{name}.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
