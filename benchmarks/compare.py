"""Time Sapwood beside its peers, and print a Markdown table. Use an idle machine."""

import argparse
import os
import statistics
from collections.abc import Callable
from typing import NamedTuple

import tables
from libraries import Shape, libraries_for
from measuring import in_new_process, seconds, seconds_and_megabytes
from sklearn.metrics import log_loss, root_mean_squared_error

CASES: dict[str, tuple[Callable[[], tables.Task], Shape]] = {
    "deep": (lambda: tables.numeric(1_000_000, 28), Shape(100, depth=8)),
    "leafy": (lambda: tables.numeric(500_000, 28), Shape(100, leaves=255)),
    "mixed": (lambda: tables.mixed(300_000), Shape(100, leaves=31)),
    "small": (lambda: tables.numeric(20_000, 8, classifies=False), Shape(500, depth=6)),
    "few values": (lambda: tables.few_values(500_000, 60), Shape(50, depth=8)),
    "classes": (lambda: tables.classes(50_000, 40, 10), Shape(30, leaves=127)),
    "sparse": (lambda: tables.words(100_000, 50_000, 60), Shape(100, depth=6)),
    "exact": (lambda: tables.numeric(200_000, 28), Shape(30, depth=8, exact=True)),
    "symmetric": (lambda: tables.numeric(1_000_000, 28), Shape(100, depth=8, symmetric=True)),
    "tree": (
        lambda: tables.numeric(300_000, 28, classifies=False),
        Shape(None, peer="DecisionTree"),
    ),
    "forest": (lambda: tables.numeric(100_000, 28), Shape(100, peer="RandomForest")),
    "extra trees": (
        lambda: tables.numeric(40_000, 9, classifies=False),
        Shape(50, peer="ExtraTrees"),
    ),
    "adaboost": (lambda: tables.numeric(100_000, 28), Shape(50, peer="AdaBoost")),
}
HEADING = "| Case | Library | Fit, s | Fit, MB | Predict, ms | Test loss |"


class Result(NamedTuple):
    fit_seconds: float
    megabytes: float
    predict_seconds: float
    loss: float


def measure(case: str, library: str, threads: int) -> Result:
    make_task, shape = CASES[case]
    task = make_task()
    model = libraries_for(shape)[library](task.classifies, shape, threads)
    fit = seconds_and_megabytes(lambda: model.fit(task.X, task.y))
    predict = model.predict_proba if task.classifies else model.predict
    loss = (log_loss if task.classifies else root_mean_squared_error)(
        task.y_test, predict(task.X_test)
    )
    return Result(*fit, min(seconds(lambda: predict(task.X_test)) for _ in range(3)), loss)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    options = parser.parse_args()

    print(HEADING)
    print("|---|---|--:|--:|--:|--:|")
    for case in options.cases:
        names = libraries_for(CASES[case][1])
        turns = [
            {name: in_new_process(measure, case, name, options.threads) for name in names}
            for _ in range(options.repeats)
        ]
        for name in names:
            fit, megabytes, predict, loss = map(
                statistics.median, zip(*(turn[name] for turn in turns), strict=True)
            )
            row = f"{fit:.2f} | {megabytes:.0f} | {predict * 1e3:.0f} | {loss:.4f}"
            print(f"| {case} | {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
