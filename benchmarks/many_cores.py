"""Predict a fit's speed-up on more cores than this machine has. Use an idle machine.

A fit is planned for that many threads, and runs on one, which times each task of each parallel
loop. The predicted time is the serial part, plus each loop's critical path and barrier. A barrier
is measured on the machine's cores, and is taken to grow with the logarithm of the threads.
"""

import argparse
import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import tables
from libraries import LIBRARIES, Shape
from measuring import seconds

import sapwood
from sapwood import _core

CORES = len(os.sched_getaffinity(0))


def shaped(shape: Shape) -> Callable[[bool, int], Any]:
    return lambda classifies, threads: LIBRARIES["Sapwood"](classifies, shape, threads)


def default(_: bool, threads: int) -> Any:
    return sapwood.GradientBoostingClassifier(n_jobs=threads)


CASES: dict[str, tuple[Callable[[], tables.Task], Callable[[bool, int], Any]]] = {
    "deep": (partial(tables.numeric, 1_000_000, 28), shaped(Shape(100, depth=8))),
    "leafy": (partial(tables.numeric, 500_000, 28), shaped(Shape(100, leaves=255))),
    "mixed": (partial(tables.mixed, 300_000), shaped(Shape(100, leaves=31))),
    "small": (partial(tables.numeric, 20_000, 8, classifies=False), shaped(Shape(500, depth=6))),
    "classes": (partial(tables.classes, 50_000, 40, 10), shaped(Shape(30, leaves=127))),
    "default": (partial(tables.numeric, 32_000, 14), default),
}


class Phase(NamedTuple):
    work: float
    critical_path: float
    loops: int


def simulate(fit: Callable[[], object]) -> dict[str, Phase]:
    """By the source file of each loop."""
    _core.start_simulating_loops()
    try:
        total = seconds(fit)
    finally:
        found = _core.stop_simulating_loops()
    phases = {"/".join(Path(path).parts[-2:]): Phase(*each) for path, each in found.items()}
    serial = total - sum(phase.work for phase in phases.values())
    return phases | {"serial": Phase(serial, serial, 0)}


def predicted_seconds(phases: dict[str, Phase], barrier: float) -> float:
    return sum(phase.critical_path + phase.loops * barrier for phase in phases.values())


def describe(phases: dict[str, Phase], threads: int) -> None:
    print(f"\n| Phase on {threads} threads | Work, ms | Critical path, ms | Loops |")
    print("|---|--:|--:|--:|")
    for name, phase in sorted(phases.items(), key=lambda each: -each[1].critical_path)[:8]:
        print(
            f"| {name} | {phase.work * 1e3:.0f} | {phase.critical_path * 1e3:.0f} | {phase.loops} |"
        )
    print(flush=True)


def row(case: str, barrier: float, options: argparse.Namespace) -> list[str]:
    make_table, make_model = CASES[case]
    task = make_table()

    def fit(threads: int) -> None:
        make_model(task.classifies, threads).fit(task.X, task.y)

    def quickest(threads: int) -> float:
        return min(seconds(partial(fit, threads)) for _ in range(options.repeats))

    alone = quickest(1)
    cells = [case, f"{alone:.2f}", f"{alone / quickest(CORES):.2f}"]
    for threads in options.threads:
        own_barrier = barrier * math.log2(threads) / math.log2(CORES)
        time_of = partial(predicted_seconds, barrier=own_barrier)
        phases = min((simulate(partial(fit, threads)) for _ in range(options.repeats)), key=time_of)
        cells.append(f"{alone / time_of(phases):.2f}")
        if threads == options.phases:
            describe(phases, threads)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=" ".join(CASES))
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({CORES, 4, 16, 64}))
    parser.add_argument("--phases", type=int, help="show the phases at this number of threads")
    parser.add_argument("--repeats", type=int, default=3, help="the quickest is shown")
    options = parser.parse_args()
    if CORES < 2:
        parser.error("a barrier cannot be measured on one core")

    barrier = _core.measure_barrier(CORES)
    print(f"A barrier of {CORES} threads takes {barrier * 1e6:.2f} µs.\n")
    titles = ["Case", "One thread, s", f"Measured on {CORES}"]
    titles += [f"Predicted on {threads}" for threads in options.threads]
    print(f"| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")
    for case in options.cases:
        print(f"| {' | '.join(row(case, barrier, options))} |", flush=True)


if __name__ == "__main__":
    main()
