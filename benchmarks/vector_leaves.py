"""Time vector leaves beside a tree for each class, and print a Markdown table."""

import argparse
from functools import partial
from typing import Any

import tables
import xgboost
from measuring import seconds
from sklearn.metrics import log_loss

import sapwood

ROWS, COLUMNS, TEST_ROWS = 20_000, 20, 10_000
SHAPE = {"max_depth": 6, "learning_rate": 0.2}


def contenders(classes: int) -> dict[str, Any]:
    """Vector leaves get three times the rounds. With over 100 classes, only the default is run."""
    ours, theirs = sapwood.GradientBoostingClassifier, xgboost.XGBClassifier
    apart = SHAPE | {"n_estimators": 100}
    vector = SHAPE | {"n_estimators": 300, "multi_strategy": "multi_output_tree"}
    fixed = {
        "Sapwood, a tree for each class": ours(**apart),
        "Sapwood, vector leaves": ours(**vector),
        "XGBoost, a tree for each class": theirs(**apart),
        "XGBoost, vector leaves": theirs(**vector),
    }
    return (fixed if classes <= 100 else {}) | {"Sapwood, default settings": ours()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, nargs="+", default=[30, 1000])
    print("| Classes | Model | Fit, s | Test loss |\n|--:|---|--:|--:|")
    for classes in parser.parse_args().classes:
        X, y, X_test, y_test, _ = tables.classes(ROWS, COLUMNS, classes)
        for name, model in contenders(classes).items():
            time = seconds(partial(model.fit, X, y))
            predicted = model.predict_proba(X_test[:TEST_ROWS]).astype(float)
            predicted /= predicted.sum(axis=1, keepdims=True)
            loss = log_loss(y_test[:TEST_ROWS], predicted, labels=model.classes_)
            print(f"| {classes:,} | {name} | {time:.1f} | {loss:.4f} |", flush=True)


if __name__ == "__main__":
    main()
