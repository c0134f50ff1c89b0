"""Measure what each of boosting's optimisations gains, by turning it off. Use an idle machine."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import tables
from sklearn.metrics import log_loss

import sapwood
from sapwood import _core

Settings = dict[str, Any]


class Ablation(NamedTuple):
    table: Callable[[], tables.Task]
    settings: Settings
    # The first variant is the default. Each has its optimisation switches, and any other settings.
    variants: dict[str, tuple[Settings, Settings]]


def off(shortcut: str) -> dict[str, tuple[Settings, Settings]]:
    return {"on": ({}, {}), "off": ({shortcut: False}, {})}


def sampled(sampling: str) -> tuple[Settings, Settings]:
    return {}, {"sampling": sampling, "subsample": 0.3}


def large() -> tables.Task:
    return tables.numeric(1_000_000, 28)


EXACT = {"split_method": "exact", "max_depth": 6}
ABLATIONS = {
    "prefetch": Ablation(
        lambda: tables.numeric(4_000_000, 8), EXACT | {"n_estimators": 2}, off("prefetch")
    ),
    "block size": Ablation(
        large,
        {"n_estimators": 30, "max_depth": 8},
        {str(rows): ({"block_rows": rows}, {}) for rows in (65536, 16384, 4096, 1024, 256)},
    ),
    "sparsity, exact": Ablation(
        lambda: tables.words(10_000, 4000, 30), EXACT | {"n_estimators": 5}, off("sparsity")
    ),
    "sparsity, hist": Ablation(
        lambda: tables.words(50_000, 4000, 30), {"n_estimators": 30}, off("sparsity")
    ),
    "bundling": Ablation(
        lambda: tables.one_hot(500_000, 28, 40), {"n_estimators": 100}, off("bundling")
    ),
    "sampling": Ablation(
        large,
        {"n_estimators": 60, "max_depth": 8, "learning_rate": 0.2},
        {"none": ({}, {})} | {name: sampled(name) for name in ("goss", "mvs", "uniform")},
    ),
}


def measure(task: tables.Task, shortcuts: Settings, settings: Settings) -> tuple[float, float]:
    _core.set_shortcuts(**shortcuts)
    start = time.perf_counter()
    model = sapwood.GradientBoostingClassifier(**settings).fit(task.X, task.y)
    return time.perf_counter() - start, log_loss(task.y_test, model.predict_proba(task.X_test))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ideas", nargs="+", choices=ABLATIONS, default=list(ABLATIONS))
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    options = parser.parse_args()

    print("| Optimisation | Variant | Fit, s | Against the first | Test loss |")
    print("|---|---|--:|--:|--:|")
    for idea in options.ideas:
        table, settings, variants = ABLATIONS[idea]
        task = table()
        turns = [
            [measure(task, shortcuts, settings | more) for shortcuts, more in variants.values()]
            for _ in range(options.repeats)
        ]
        seconds = [statistics.median(turn[i][0] for turn in turns) for i in range(len(variants))]
        for name, taken, (_, loss) in zip(variants, seconds, turns[0], strict=True):
            print(
                f"| {idea} | {name} | {taken:.2f} | {taken / seconds[0]:.2f} | {loss:.4f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
