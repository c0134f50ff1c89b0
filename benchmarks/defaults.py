"""Each library's default booster on real tables: its test loss, and its time to fit.

Each table is a Parquet file with a column "target" and a column "split" that says "train" or
"test". Beside them, datasets.json gives each one's "task" and its "categorical" columns.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from tables import Task

import sapwood

TABLES = """adult amazon_access ames bank_marketing bike_sharing california_housing covertype_93k
credit_default credit_g diamonds flights higgs_7k hypothyroid king_county_houses letter magic
pendigits protein_casp titanic yeast"""
TURNED_OFF = {"blend": None, "cross_features": False}


def read(folder: Path, name: str) -> Task:
    """Names and missing values are put in a form that all four libraries take."""
    facts = json.loads((folder / "datasets.json").read_text())[name]
    X = pd.read_parquet(folder / f"{name}.parquet")
    y, train = X.pop("target").to_numpy(), X.pop("split").to_numpy() == "train"
    for column in X:
        is_text = column in facts["categorical"]
        values = X[column].astype("string").fillna("") if is_text else X[column]
        X[column] = values.astype("category" if is_text else float)
    X.columns = [f"x{place}" for place in range(X.shape[1])]
    classifies = facts["task"] in ("binary", "multiclass")
    y = np.unique(y, return_inverse=True)[1] if classifies else y.astype(float)
    return Task(X[train], y[train], X[~train], y[~train], classifies)


def models(task: Task, settings: dict[str, Any]) -> dict[str, Any]:
    kind = "Classifier" if task.classifies else "Regressor"
    quiet = {"verbose": 0, "allow_writing_files": False}
    categories = list(task.X.select_dtypes("category"))
    return {
        "Sapwood": getattr(sapwood, f"GradientBoosting{kind}")(**settings),
        "CatBoost": getattr(catboost, f"CatBoost{kind}")(cat_features=categories, **quiet),
        "LightGBM": getattr(lightgbm, f"LGBM{kind}")(verbose=-1),
        "XGBoost": getattr(xgboost, f"XGB{kind}")(enable_categorical=True),
    }


def measure(model: Any, task: Task) -> tuple[float, float]:
    """Log loss, or the root mean square error; and seconds."""
    start = time.perf_counter()
    model.fit(task.X, task.y)
    seconds = time.perf_counter() - start
    if not task.classifies:
        return float(np.sqrt(np.mean((model.predict(task.X_test) - task.y_test) ** 2))), seconds
    chances = model.predict_proba(task.X_test)[np.arange(len(task.y_test)), task.y_test]
    return float(-np.log(chances.clip(1e-7)).mean()), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", default=TABLES.split())
    parser.add_argument("--effort", choices=["fast", "auto", "best"], default="auto")
    parser.add_argument("--without", nargs="+", choices=TURNED_OFF, default=[])
    options = parser.parse_args()
    settings = {"effort": options.effort} | {name: TURNED_OFF[name] for name in options.without}
    print("| Table | Loss | ÷ CatBoost's | ÷ LightGBM's | ÷ XGBoost's | Fit, s | CatBoost's, s |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ratios, times = [], []

    def show(title: str, loss: str, shares: Any, seconds: Any) -> None:
        cells = [title, loss, *(f"{x:.3f}" for x in shares), *(f"{x:.1f}" for x in seconds)]
        print(f"| {' | '.join(cells)} |", flush=True)

    for name in options.tables:
        task = read(options.folder, name)
        losses, seconds = np.transpose(
            [measure(each, task) for each in models(task, settings).values()]
        )
        ratios.append(losses[0] / losses[1:])
        times.append(seconds[:2])
        show(name, f"{losses[0]:.5g}", ratios[-1], times[-1])
    show("Geometric mean, or total", "", np.exp(np.log(ratios).mean(axis=0)), np.sum(times, axis=0))


if __name__ == "__main__":
    main()
