"""A small table of orders, whose target depends on two dates and on the words of a note."""

from functools import cache

import numpy as np
import pandas as pd

import sapwood

FILLER = [f"{a}{b}" for a in ("lo", "mi", "ra", "su", "té") for b in ("ba", "dé", "ko", "nu", "pi")]
GOOD, BAD = ["great", "quick", "lovely", "thanks"], ["refund", "broken", "late", "awful"]


def orders(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    placed = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 9000, rows), "h")
    wait, size = rng.integers(0, 10, rows), rng.normal(size=rows)
    words = rng.choice(FILLER + GOOD + BAD, (rows, 8))
    mood = np.isin(words, GOOD).sum(axis=1) - np.isin(words, BAD).sum(axis=1)
    X = pd.DataFrame(
        {
            "placed": placed,
            "sent": placed + pd.to_timedelta(wait, "D"),
            "note": pd.Series(map(" ".join, words), dtype=object),
            "size": size,
        }
    )
    return X, 2 * mood + 4 * (placed.hour.to_numpy() > 11) - wait / 2 + size


def new_orders(rows=40):
    """With gaps, and texts that are empty, long, or not valid Unicode."""
    X = orders(rows, seed=1)[0]
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.15)
    X.loc[:3, "note"] = ["", "REFUND, Great!", "late " * 3000, "awful \ud800 broken"]
    return X


_ASKED = {"calendar_features": ["placed", "sent"], "text_features": ["note"]}
MODELS = {
    "booster": lambda: sapwood.GradientBoostingRegressor(n_estimators=20, max_depth=4),
    "three classes": lambda: sapwood.GradientBoostingClassifier(n_estimators=8, max_depth=3),
    "forest": lambda: sapwood.RandomForestClassifier(n_estimators=5, max_depth=6),
    "AdaBoost": lambda: sapwood.AdaBoostClassifier(n_estimators=5, **_ASKED),
    "median": lambda: sapwood.AdaBoostRegressor(n_estimators=5, **_ASKED),
    "CART": lambda: sapwood.DecisionTreeRegressor(max_depth=5, max_surrogates=2, **_ASKED),
    "C4.5": lambda: sapwood.C45Classifier(**_ASKED),
    "CHAID": lambda: sapwood.CHAIDClassifier(**_ASKED),
    "stack": lambda: sapwood.StackingRegressor(
        [("booster", MODELS["booster"]()), ("tree", sapwood.DecisionTreeRegressor(max_depth=3))],
        cv=2,
    ),
}
ADDITIVE = [name for name in MODELS if name not in ("median", "stack")]


@cache
def fitted(name):
    model, (X, y) = MODELS[name]().set_params(n_jobs=1), orders()
    return model.fit(X, np.digitize(y, [-2, 2]) if model._task == "classification" else y)
