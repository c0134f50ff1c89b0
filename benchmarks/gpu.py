"""Time a fit on the GPU beside peers on the same machine, and the CPU's scaling by threads.

Peers that are not installed are named and skipped. Use an idle machine.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import cupy
import tables
from compare import seconds
from libraries import LIBRARIES, Shape
from sklearn.metrics import log_loss

SHAPE = Shape(100, depth=8)
THREADS = os.cpu_count() or 1


def py_boost() -> Any:
    return import_module("py_boost").GradientBoosting(
        "bce", ntrees=SHAPE.rounds, lr=0.1, max_depth=SHAPE.depth, min_data_in_leaf=20, verbose=1000
    )


def peers() -> dict[str, Callable[[], Any]]:
    found: dict[str, Callable[[], Any]] = {}
    if find_spec("xgboost"):
        xgboost = partial(LIBRARIES["XGBoost"], True, SHAPE, THREADS)
        found[f"XGBoost, {THREADS} threads"] = xgboost
        if import_module("xgboost").build_info()["USE_CUDA"]:
            found["XGBoost, GPU, host array"] = partial(xgboost, device="cuda")
    if find_spec("py_boost"):
        found["py-boost, GPU, host array"] = py_boost
    absent = [name for name in ("xgboost", "py_boost") if not find_spec(name)]
    print(f"Not installed: {', '.join(absent) or 'none'}.\n")
    return found


def judge(ours: float, others: dict[str, float]) -> None:
    limits = {
        "Under 1 s": [1.0],
        "10 times XGBoost's CPU build": [t / 10 for n, t in others.items() if "GPU" not in n],
        "Ahead of every GPU peer": [t for n, t in others.items() if "GPU" in n],
    }
    print()
    for target, times in limits.items():
        verdict = "not measured" if not times else "met" if ours < min(times) else "missed"
        print(f"{target}: {verdict}.")


def race(rows: int) -> None:
    task, others = tables.numeric(rows, 28), peers()
    sapwood = partial(LIBRARIES["Sapwood"], True, SHAPE, THREADS)
    print("| Library | Fit, s | Test loss |\n|---|--:|--:|")

    times: dict[str, float] = {}

    def report(name: str, make: Callable[[], Any], X: Any, y: Any) -> Any:
        make().fit(X[:10_000], y[:10_000])  # warm-up: CUDA's start and kernel loading
        model = make()
        times[name] = taken = seconds(lambda: model.fit(X, y))
        loss = log_loss(task.y_test, getattr(model, "predict_proba", model.predict)(task.X_test))
        print(f"| {name} | {taken:.2f} | {loss:.4f} |", flush=True)
        return model

    on_gpu = partial(sapwood, device="cuda")
    ours = [
        report("Sapwood, GPU, CuPy array", on_gpu, cupy.asarray(task.X), cupy.asarray(task.y)),
        report("Sapwood, GPU, host array", on_gpu, task.X, task.y),
        report(f"Sapwood, {THREADS} threads", sapwood, task.X, task.y),
    ]
    for name, make in others.items():
        report(name, make, task.X, task.y)
    judge(times.pop("Sapwood, GPU, CuPy array"), {name: times[name] for name in others})
    if len({model.__getstate__()["sapwood_model"] for model in ours}) != 1:
        raise SystemExit("Sapwood's three models are not the same bytes.")


def scaling(rows: int) -> None:
    task = tables.numeric(rows, 28)
    print(f"\n| Threads | Fit of {rows:,} rows, s |\n|--:|--:|")
    for threads in (2**power for power in range(THREADS.bit_length())):
        model = LIBRARIES["Sapwood"](True, SHAPE, threads)
        print(f"| {threads} | {seconds(partial(model.fit, task.X, task.y)):.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    race(rows)
    scaling(rows // 5)


if __name__ == "__main__":
    main()
