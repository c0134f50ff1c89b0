"""The time to predict one row from Python, in microseconds, beside the other libraries.

Each call gets a different row, so that the branch predictor and the cache cannot replay the last.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from libraries import LIBRARIES, Shape
from tables import mixed, numeric

TASKS = {"28 numbers": partial(numeric, columns=28), "frame with categories": mixed}


def microseconds(call: Callable[[Any], Any], rows: Sequence[Any]) -> float:
    """The mean over the rows, in the best of five passes."""
    passes = []
    for _ in range(5):
        start = time.perf_counter()
        for row in rows:
            call(row)
        passes.append(time.perf_counter() - start)
    return 1e6 * min(passes) / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", type=Path, help="a file for the first model, to time it from C")
    options = parser.parse_args()
    print("| Table | Call | Time, µs |\n|---|---|--:|")
    for title, make in TASKS.items():
        task = make(100_000)
        tables = [task.X_test[i : i + 1] for i in range(300)]
        for name in ("Sapwood", "XGBoost", "LightGBM"):
            model = LIBRARIES[name](True, Shape(100, 6, None), 1).fit(task.X, task.y)
            calls = {f"{name}, `predict_proba`": (model.predict_proba, tables)}
            if name == "Sapwood":
                rows = task.X_test[:5000]
                records = rows.to_dict("records") if hasattr(rows, "columns") else rows.tolist()
                kind = type(records[0]).__name__
                calls = {f"`predict_one`, a {kind}": (model.predict_one, records)} | calls
                if options.save and not options.save.exists():
                    model.save(options.save)
            for call, (function, inputs) in calls.items():
                print(f"| {title} | {call} | {microseconds(function, inputs):,.1f} |", flush=True)


if __name__ == "__main__":
    main()
