"""The classic data sets, with what Weka, rpart and the CHAID package make of them."""

import json

import numpy as np
import pandas as pd

from support import shared_file

WEATHER = pd.DataFrame(  # Quinlan 1986, table 1
    [
        ["sunny", "hot", "high", False, "no"],
        ["sunny", "hot", "high", True, "no"],
        ["overcast", "hot", "high", False, "yes"],
        ["rain", "mild", "high", False, "yes"],
        ["rain", "cool", "normal", False, "yes"],
        ["rain", "cool", "normal", True, "no"],
        ["overcast", "cool", "normal", True, "yes"],
        ["sunny", "mild", "high", False, "no"],
        ["sunny", "cool", "normal", False, "yes"],
        ["rain", "mild", "normal", False, "yes"],
        ["sunny", "mild", "normal", True, "yes"],
        ["overcast", "mild", "high", True, "yes"],
        ["overcast", "hot", "normal", False, "yes"],
        ["rain", "mild", "high", True, "no"],
    ],
    columns=["outlook", "temperature", "humidity", "windy", "play"],
)


def weather():
    return WEATHER.drop(columns="play"), WEATHER["play"]


def record(name):
    return json.loads(shared_file(f"{name}.json", "oracles").read_text("utf-8"))


def table(name):
    """Nominal columns, and the class, list their levels in the declared order."""
    about = record(name)
    declared = about["nominal"] | ({"target": about["classes"]} if about["classes"] else {})
    X = pd.read_csv(
        shared_file(f"{name}.csv", "oracles"),
        dtype={column: pd.CategoricalDtype(levels) for column, levels in declared.items()},
        keep_default_na=False,
        na_values=[""],
    )
    y = X.pop("target")
    return X, y


def masked(X):
    return X.mask(np.add.outer(np.arange(len(X)), np.arange(X.shape[1])) % 3 == 0)


def declared_probabilities(model, X, y):
    """A column for each declared class, in the declared order."""
    found = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    return found.reindex(columns=y.cat.categories, fill_value=0).to_numpy()
