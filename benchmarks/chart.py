"""Draw docs/speed.svg from the first table of docs/benchmarks.md."""

from collections import defaultdict
from itertools import takewhile
from pathlib import Path

import matplotlib.pyplot as plt
from compare import HEADING

DOCS = Path(__file__).parent.parent / "docs"
PANELS = {"Fitting": 0, "Predicting": 2}  # each panel's index among a table row's numbers


def read_table() -> dict[str, dict[str, list[float]]]:
    lines = (DOCS / "benchmarks.md").read_text().splitlines()
    cases: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for line in takewhile(bool, lines[lines.index(HEADING) + 2 :]):
        case, library, *figures = (cell.strip() for cell in line.strip("|").split("|"))
        cases[case][library] = list(map(float, figures))
    return cases


def lead(libraries: dict[str, list[float]], place: int) -> tuple[float, str]:
    """Sapwood's speed over that of the quickest other library, and which that is."""
    time, name = min((own[place], name) for name, own in libraries.items() if name != "Sapwood")
    return time / libraries["Sapwood"][place], name


def main() -> None:
    cases = read_table()
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sapwood", "font.size": 9})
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
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
