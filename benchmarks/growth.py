"""How a fit's time and memory scale with table size and cores. Use an idle machine."""

import argparse
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tables
from libraries import Shape, libraries_for
from measuring import in_new_process, seconds_and_megabytes


class Size(NamedTuple):
    rows: int
    columns: int = 20
    classes: int = 2
    levels: int = 0  # of a quarter of the columns, if they are categories


FAMILIES = {
    "boosting": (Shape(30, depth=6), 100_000),
    "forest": (Shape(10, peer="RandomForest"), 30_000),
    "tree": (Shape(None, peer="DecisionTree"), 30_000),
}

# Each comparison's base size, where not the default. Two classes need only one tree a round.
STARTS: dict[str, dict[str, int]] = {
    "rows": {},
    "columns": {},
    "classes": {"classes": 3},
    "levels": {"levels": 200},
}


def table_of(size: Size) -> tuple[Any, Any]:
    X, score, *_ = tables.numeric(size.rows, size.columns, classifies=False)
    y = pd.qcut(score, size.classes, labels=False)
    if size.levels:
        X = pd.DataFrame(X).add_prefix("column_")
        for name in X.columns[::4]:
            codes = pd.qcut(X[name], size.levels, labels=False)
            X[name] = pd.Categorical(np.random.default_rng(0).permutation(size.levels)[codes])
    return X, y


def fit(shape: Shape, size: Size, threads: int) -> tuple[float, float]:
    X, y = table_of(size)
    model = libraries_for(shape)["Sapwood"](True, shape, threads)
    return seconds_and_megabytes(lambda: model.fit(X, y))


def best_of(repeats: int, shape: Shape, size: Size, threads: int = 2) -> tuple[float, float]:
    return min(in_new_process(fit, shape, size, threads) for _ in range(repeats))


def sizes(repeats: int) -> None:
    print("| Family | Ten times the | Fit, s | Ratio | Fit, MB |\n|---|---|--:|--:|--:|")
    for family, (shape, rows) in FAMILIES.items():
        for name, start in STARTS.items():
            small = Size(rows, **start)
            large = small._replace(**{name: 10 * getattr(small, name)})
            (t0, m0), (t1, m1) = (best_of(repeats, shape, size) for size in (small, large))
            figures = f"{t0:.2f} to {t1:.2f} | {t1 / t0:.1f} | {m0:.0f} to {m1:.0f}"
            print(f"| {family} | {name} | {figures} |", flush=True)


def spin() -> None:
    while True:
        pass


@contextmanager
def busy(processes: int) -> Iterator[None]:
    others = [multiprocessing.Process(target=spin, daemon=True) for _ in range(processes)]
    for other in others:
        other.start()
    yield
    for other in others:
        other.kill()


def cores(repeats: int) -> None:
    cases = {
        "1,000,000 rows": (Shape(100, depth=8), Size(1_000_000, 28)),
        "20,000 rows": (Shape(500, depth=6), Size(20_000, 8)),
    }
    print("| Table | One thread, s | Two, s | Two, beside a busy process, s | Eight, s |")
    print("|---|--:|--:|--:|--:|")
    for title, case in cases.items():
        times = []
        for threads, others in (1, 0), (2, 0), (2, 1), (8, 0):
            with busy(others):
                times.append(f"{best_of(repeats, *case, threads)[0]:.2f}")
        print(f"| {title} | {' | '.join(times)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["sizes", "cores"])
    parser.add_argument("--repeats", type=int, default=3, help="the quickest is shown")
    options = parser.parse_args()
    (sizes if options.what == "sizes" else cores)(options.repeats)


if __name__ == "__main__":
    main()
