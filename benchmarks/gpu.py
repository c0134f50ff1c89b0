"""Time Sapwood and XGBoost on one GPU, and judge the targets. Use an idle machine.

Both get the same arrays on the GPU, tree shape, bins, L2 penalty and leaf minimums. A time is the
median of three calls after a warm-up, unless its row says "once". A measurement that fails is
reported, and the others are still made.
"""

import argparse
import json
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import tables
from libraries import LIBRARIES, Shape
from measuring import seconds
from sklearn.metrics import log_loss

import sapwood

sys.path.append(str(Path(__file__).parents[1] / "tests/cuda"))
from differences import assert_same_model

ROWS, COLUMNS, ROUNDS, DEPTH, BINS = 10_000_000, 28, 100, 8, 255  # those of the targets
THREADS = len(os.sched_getaffinity(0))

# XGBoost's leaves have a minimum sum of Hessians, and no minimum number of rows.
SETTINGS = {
    "Sapwood": {
        "grow_policy": "depthwise",
        "max_bins": BINS,
        "l2_regularization": 1.0,
        "min_child_weight": 1.0,
        "min_samples_leaf": 1,
    },
    "XGBoost": {
        "tree_method": "hist",
        "max_bin": BINS,
        "reg_lambda": 1.0,
        "min_child_weight": 1.0,
        "enable_categorical": False,
    },
}


class Race:
    def __init__(self, options: argparse.Namespace) -> None:
        self.cupy = import_module(options.arrays)
        self.task = tables.numeric_on_device(self.cupy, options.rows, COLUMNS)
        self.shape = Shape(options.rounds, depth=DEPTH)
        self.X_shap = self.task.X[: options.shap_rows]
        self.models: dict[str, Any] = {}
        self.times: dict[tuple[str, str], float] = {}  # on the GPU, by call and library

    def fit(self, library: str) -> None:
        X, y = self.task.X, self.task.y
        model = self._estimator(library, "cuda")
        model.fit(X[:10_000], y[:10_000])  # so that loading the kernels is not counted as memory
        memory = self._peak_bytes(partial(model.fit, X, y))
        taken = self._median(partial(model.fit, X, y))
        self.models[library] = model
        notes = f"test loss {self._loss(model):.5f}, peak {memory / len(X):.0f} bytes a row"
        self._record("fit", library, taken, notes)

    def predict(self, library: str) -> None:
        call = partial(_predictor(self.models[library]), self.task.X)
        call()
        self._record("prediction", library, self._median(call), f"{len(self.task.X):,} rows")

    def shap(self, library: str) -> None:
        model, notes = self.models[library], f"{len(self.X_shap):,} rows"
        if library == "Sapwood":
            call = partial(model.shap_values, self.X_shap)
        else:
            matrix = import_module("xgboost").DMatrix(self.X_shap)
            call = partial(model.get_booster().predict, matrix, pred_contribs=True)
            notes += ", from a DMatrix made beforehand; it can only return them on the host"
        first = self._seconds(call)
        self._record("SHAP", library, self._median(call), f"{notes}; first call {first:.3f} s")

    def default_call(self) -> None:
        model = sapwood.GradientBoostingClassifier(device="cuda")
        untuned = model.get_params()
        taken = self._seconds(partial(model.fit, self.task.X, self.task.y))
        picked = (f"{name}={x}" for name, x in model.settings_.items() if untuned[name] == "auto")
        notes = f"once; test loss {self._loss(model):.5f}; {', '.join(picked)}"
        self._record("default call", "Sapwood", taken, notes)

    def fit_on_cpu(self) -> None:
        X, y = self.cupy.asnumpy(self.task.X), self.cupy.asnumpy(self.task.y)
        model = self._estimator("Sapwood", "cpu")
        taken = seconds(partial(model.fit, X, y))
        _print_row("fit", f"Sapwood, {THREADS} CPU threads", f"{taken:.4f}", "once")
        assert_same_model(self.models["Sapwood"], model)
        print("\nThe GPU's model has the same bytes as the CPU's.")

    def _estimator(self, library: str, device: str) -> Any:
        return LIBRARIES[library](True, self.shape, THREADS, device=device, **SETTINGS[library])

    def _loss(self, model: Any) -> float:
        predicted = _predictor(model)(self.task.X_test)
        return log_loss(self.cupy.asnumpy(self.task.y_test), self.cupy.asnumpy(predicted))

    def _seconds(self, call: Callable[[], object]) -> float:
        synchronize = self.cupy.cuda.runtime.deviceSynchronize
        synchronize()
        return seconds(lambda: (call(), synchronize()))

    def _median(self, call: Callable[[], object]) -> float:
        return statistics.median(self._seconds(call) for _ in range(3))

    def _peak_bytes(self, call: Callable[[], object]) -> int:
        """The largest fall in the GPU's free memory, which is read every millisecond."""
        self.cupy.get_default_memory_pool().free_all_blocks()
        free = [self.cupy.cuda.runtime.memGetInfo()[0]]
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(call)
            while not running.done():
                free.append(self.cupy.cuda.runtime.memGetInfo()[0])
                time.sleep(0.001)
        running.result()
        return free[0] - min(free)

    def _record(self, call: str, library: str, taken: float, notes: str) -> None:
        if library == "XGBoost" and not _ran_on_gpu(self.models[library]):
            library += ", on the CPU"
        self.times[call, library] = taken
        _print_row(call, library, f"{taken:.4f}", notes)


def _predictor(model: Any) -> Callable[[Any], Any]:
    """Gives probabilities, and leaves them on the GPU. XGBoost's predict_proba does not."""
    if isinstance(model, sapwood.GradientBoostingClassifier):
        return model.predict_proba
    return model.get_booster().inplace_predict


def _ran_on_gpu(peer: Any) -> bool:
    """XGBoost falls back on the CPU if it cannot use the GPU."""
    learner = json.loads(peer.get_booster().save_config())["learner"]
    return learner["generic_param"]["device"].startswith("cuda")


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def verdicts(times: dict[tuple[str, str], float]) -> dict[str, str]:
    def judged(call: str, limit: float | None) -> str:
        if limit is None or (taken := times.get((call, "Sapwood"))) is None:
            return "not measured"
        return f"{'met' if taken < limit else 'missed'} ({taken:.3g} s against {limit:.3g} s)"

    peer = {call: taken for (call, library), taken in times.items() if library == "XGBoost"}
    return {
        "A fit in under 0.7 s": judged("fit", 0.7),
        "A fit twice as fast as XGBoost": judged("fit", peer["fit"] / 2 if "fit" in peer else None),
        "The default call in under 6 s": judged("default call", 6),
        "Prediction ahead of XGBoost's": judged("prediction", peer.get("prediction")),
        "SHAP ahead of XGBoost's": judged("SHAP", peer.get("SHAP")),
    }


def succeeds(step: Callable[[], None]) -> bool:
    try:
        step()
    except Exception:
        traceback.print_exc()
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--shap-rows", type=int, default=200_000)
    parser.add_argument("--arrays", default="cupy", help="a module with CuPy's interface")
    options = parser.parse_args()

    libraries = [name for name in SETTINGS if find_spec(name.lower())]
    print(", ".join(f"{name} {import_module(name.lower()).__version__}" for name in libraries))
    if "XGBoost" not in libraries:
        print("XGBoost is absent. `make gpu-peer` fetches it for `make gpu-check`.")
    print(f"{options.rows:,} rows of {COLUMNS} columns, {options.rounds} trees of depth {DEPTH}\n")
    race = Race(options)

    print("| Call | Library | Time, s | Notes |\n|---|---|--:|---|")
    steps = [partial(f, name) for f in (race.fit, race.predict, race.shap) for name in libraries]
    passed = [succeeds(step) for step in (*steps, race.default_call, race.fit_on_cpu)]

    print(f"\nThe targets, for an H100 with {ROWS:,} rows and {ROUNDS} trees:")
    is_full_size = (options.rows, options.rounds) == (ROWS, ROUNDS)
    for target, verdict in verdicts(race.times if is_full_size else {}).items():
        print(f"- {target}: {verdict}")
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
