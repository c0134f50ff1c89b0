"""Zhou and Feng's table of test accuracies, beside Sapwood's deep forest and random forest.

The folder holds letter, adult, yeast and mnist as Parquet files, each with a column "target" and a
column "split" that says "train" or "test". Settings are chosen with --validation, which scores on a
fifth of the training rows and never reads the test rows.
"""

import argparse
import resource
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from measuring import in_new_process
from sklearn.model_selection import train_test_split

import sapwood


class Case(NamedTuple):
    data: str
    paper: float
    seeds: int
    settings: dict[str, Any]


MNIST = {"n_forests": 8, "n_estimators": 80, "max_layers": 6, "min_samples_leaf": 1}
SCANNING = {"windows": [7, 10, 13], "stride": 2, "pooling": 2, "input_shape": (28, 28)}
CASES = {
    "letter": Case("letter", 97.40, 6, {}),
    "adult": Case("adult", 86.40, 3, {}),
    "yeast": Case("yeast", 63.45, 20, {}),
    "mnist": Case("mnist", 98.02, 1, MNIST),
    "mnist-scanned": Case("mnist", 99.26, 1, MNIST | SCANNING | {"max_layers": 3}),
}


def measure(case: Case, folder: Path, seed: int, validates: bool) -> tuple[float, ...]:
    X = pd.read_parquet(folder / f"{case.data}.parquet")
    y, train = X.pop("target"), X.pop("split") == "train"
    X, X_test, y, y_test = X[train], X[~train], y[train], y[~train]
    if validates:
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    forest = sapwood.RandomForestClassifier(random_state=seed).fit(X, y).score(X_test, y_test)
    start = time.perf_counter()
    model = sapwood.DeepForestClassifier(random_state=seed, **case.settings).fit(X, y)
    deep, seconds = model.score(X_test, y_test), time.perf_counter() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return 100 * deep, 100 * forest, model.n_layers_, seconds, gigabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()

    titles = ["Paper", "Deep forest", "Over the seeds", "Random forest", "Layers"]
    print(f"| Data | {' | '.join(titles)} | Fit and test, s | Peak, GB |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in options.cases:
        case = CASES[name]
        runs = [
            in_new_process(measure, case, options.folder, seed, options.validation)
            for seed in range(case.seeds)
        ]
        deep, forest, layers, seconds, memory = map(statistics.mean, zip(*runs, strict=True))
        spread = f"{min(runs)[0]:.2f} to {max(runs)[0]:.2f}" if runs[1:] else ""
        row = f"{deep:.2f} | {spread} | {forest:.2f} | {layers:.1f} | {seconds:.0f} | {memory:.1f}"
        print(f"| {name} | {case.paper:.2f} | {row} |", flush=True)


if __name__ == "__main__":
    main()
