"""The time to compute TreeSHAP values, beside XGBoost and LightGBM on models of the same shape.

Each figure is the best of several calls, in milliseconds, from the caller's table to the result.
A model's first call also preprocesses its trees, so it is timed separately.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import xgboost
from libraries import LIBRARIES, Shape
from tables import Task, mixed, numeric


class Case(NamedTuple):
    task: Callable[[int], Task]
    depth: int | None = None
    leaves: int | None = None


CASES = {
    "depth 6": Case(partial(numeric, columns=30), depth=6),
    "255 leaves": Case(partial(numeric, columns=30), leaves=255),
    "255 leaves, categories": Case(mixed, leaves=255),
}
NAMES = ("Sapwood", "XGBoost", "LightGBM")


def explainer(name: str, model: Any, pairs: bool) -> Callable[[Any], Any] | None:
    if name == "Sapwood":
        return model.shap_interaction_values if pairs else model.shap_values
    if name == "LightGBM":
        return None if pairs else partial(model.booster_.predict, pred_contrib=True)
    booster, kind = model.get_booster(), {"pred_interactions" if pairs else "pred_contribs": True}
    matrix = partial(xgboost.DMatrix, enable_categorical=True, nthread=model.n_jobs)
    return lambda X: booster.predict(matrix(X), **kind)


def leaves_of(name: str, model: Any) -> int:
    if name == "Sapwood":
        core = model._fitted.model
        return sum(int((core.tree(i)["children"] == 0).sum()) for i in range(core.trees()))
    if name == "LightGBM":
        return sum(tree["num_leaves"] for tree in model.booster_.dump_model()["tree_info"])
    return sum(tree.count("leaf=") for tree in model.get_booster().get_dump())


def best_time(call: Callable[[], Any], clock: Callable[[], float], seconds: float) -> float:
    """Calls at least once, and again until the seconds are spent."""
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = clock()
        call()
        times.append(clock() - start)
    return 1000 * min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {list(CASES)}; by default all")
    parser.add_argument("--threads", type=int, default=1, help="with 1, process time is measured")
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--training-rows", type=int, default=100_000)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 10, 2000])
    parser.add_argument("--interaction-rows", type=int, nargs="*", default=[1, 200])
    parser.add_argument("--seconds", type=float, default=1, help="to spend on each figure")
    options = parser.parse_args()
    clock = time.process_time if options.threads == 1 else time.perf_counter
    calls = [("first call", 1, False, 0.0)]
    calls += [("values", rows, False, options.seconds) for rows in options.rows]
    calls += [("interactions", rows, True, options.seconds) for rows in options.interaction_rows]

    print(f"| Model | Measure | Rows | {' | '.join(NAMES)} | Lead |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for title in options.cases or CASES:
        case = CASES[title]
        task = case.task(options.training_rows)
        shape = Shape(options.rounds, case.depth, case.leaves)
        models = {
            name: LIBRARIES[name](False, shape, options.threads).fit(task.X, task.y)
            for name in NAMES
        }
        sizes = " | ".join(f"{leaves_of(*each):,}" for each in models.items())
        print(f"| {title} | leaves | | {sizes} | |")
        for measure, rows, pairs, seconds in calls:
            times = [
                best_time(partial(explain, task.X_test[:rows]), clock, seconds)
                for name, model in models.items()
                if (explain := explainer(name, model, pairs))
            ]
            cells = " | ".join([f"{x:,.2f}" for x in times] + [""] * (len(NAMES) - len(times)))
            lead = min(times[1:]) / times[0]
            print(f"| {title} | {measure} | {rows:,} | {cells} | {lead:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
