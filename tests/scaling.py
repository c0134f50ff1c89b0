"""Fits that must give the same bytes in memory, from batches and on workers."""

from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.metrics import max_error

import sapwood
from sapwood import GradientBoostingClassifier as Classifier
from sapwood import GradientBoostingRanker as Ranker
from sapwood import GradientBoostingRegressor as Regressor
from support import as_words

ROWS = 3000
TOWNS = pd.CategoricalDtype(["Cork", "Ayr", "Derry", "Bath"], ordered=True)


def table(rows=ROWS, seed=0):
    """Some categories and gaps are only in the last rows, and the targets are sorted."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=rows),
            "id": 2**60 + rng.integers(0, 5000, rows),
            "rare": rng.normal(size=rows) * (rng.random(rows) < 0.04),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, rows), "D"),
            "town": rng.choice(["Ayr", "Bath", "Cork", None], rows),
            "shop": as_words(shops := rng.integers(0, 300, rows)),
            "late": np.where(np.arange(rows) > 0.9 * rows, "new", None),
        }
    )
    y = X["size"] + (X["town"] == "Bath") + np.sin(shops) + 3 * X["rare"] + X["id"] % 2**13 / 3000
    y = (y + rng.normal(0, 0.3, rows)).to_numpy(float)
    order = np.argsort(y)
    X = X.iloc[order].reset_index(drop=True).assign(late=X["late"])
    X["size"] = X["size"].mask(rng.random(rows) < 0.1)
    return X, y[order]


def notes(y):
    """Sentences whose first word tells of the target. Some repeat, and some are missing."""
    rng = np.random.default_rng(3)
    words = np.c_[np.round(3 * y) + 1000, rng.integers(0, 200, (len(y), 6))].astype(int)
    texts = np.array([" ".join(row) for row in as_words(words)], object)
    texts[::7] = texts[rng.integers(0, 100, len(texts[::7]))]
    texts[::11] = None
    return texts


def squared(y, score):
    return score - y, 1.0


def dates_and_text(y):
    """The first rows are too few and too close together to decide on any derived column."""
    i = np.arange(len(y))
    day = pd.Timestamp("2022-01-01") + pd.to_timedelta(i * 900 // len(y), "D")
    words = np.where(y > np.median(y), "late", "early")
    return pd.DataFrame(
        {
            "day": day.strftime("%Y-%m-%d"),
            "due": day + pd.to_timedelta((y * 9).round(), "h"),
            "seen": (day + pd.to_timedelta(i % 24, "h"))
            .tz_localize("UTC")
            .tz_convert("Asia/Tehran"),
            "note": [
                f"parcel {k % 97} came {word} to door {k % 13}" for k, word in enumerate(words)
            ],
        }
    )


def fits():
    """By name: an estimator, and the arguments of its fit."""
    (X, y), (X_val, y_val), rng = table(), table(500, 1), np.random.default_rng(2)
    numbers, validation = {"X": X, "y": y}, {"X_val": X_val, "y_val": y_val}
    words = {"X": X, "y": pd.Series(np.array(["low", "mid", "top"])[np.digitize(y, [0.5, 3.5])])}
    weights = {"sample_weight": rng.random(ROWS) * (np.arange(ROWS) % 1500 > 200)}
    grades = {"X": X, "y": np.digitize(y, [0, 1, 2])}
    matrix = np.c_[rng.normal(size=(ROWS, 20)), X["size"]].astype(np.float32)
    worst = sapwood.Metric(max_error, higher_is_better=False)
    noise = np.random.default_rng(3).normal(size=ROWS)
    # The first rows neither settle the order of day and month, nor have summer time.
    times = pd.date_range("2021-01-01", periods=ROWS, freq="97min", tz="Europe/Paris")
    dates = X.assign(text=times.strftime("%d/%m/%Y %H:%M%z"), zoned=times[::-1])
    few = {"n_estimators": 6, "random_state": 3}
    stops = {"early_stopping": True, "learning_rate": 0.7, "n_iter_no_change": 3}
    return {
        "sampled rows": (Regressor(subsample=0.6, max_features=0.8, **few), numbers),
        "a leak in a sample of the rows": (
            Regressor(**few),
            {"X": np.tile(np.c_[noise, y + 0.05 * noise[::-1]], (2, 1)), "y": np.tile(y, 2)},
        ),
        "dates and free text": (Regressor(**few), {"X": dates_and_text(y), "y": y}),
        "dates in text": (Regressor(**few), {"X": dates, "y": y + times.hour.to_numpy() / 4}),
        "an array": (Regressor(max_depth=5, **few), {"X": matrix, "y": y}),
        "classes": (Classifier(class_weight="balanced", **few), words | weights),
        "blend": (
            Regressor(
                blend=[
                    {"max_depth": 2},
                    {"grow_policy": "symmetric", "max_depth": 3, "cross_features": 0},
                ],
                cross_features=[0, 1],
                metrics="loss",
                **few,
            ),
            numbers | validation,
        ),
        "vector leaves": (Classifier(multi_strategy="multi_output_tree", **few), words | weights),
        "leaf-wise goss": (
            Classifier(max_leaf_nodes=40, sampling="goss", subsample=0.5, **few),
            {"X": X, "y": y > 1},
        ),
        "symmetric": (Regressor(grow_policy="symmetric", split_noise=1, **few), numbers),
        "statistics": (Regressor(category_statistics=True, **few), numbers | validation),
        "statistics by group": (
            Regressor(category_statistics=True, **few),
            numbers | weights | {"groups": X["shop"]},
        ),
        "dart quantiles": (
            Regressor(booster="dart", drop_rate=0.5, loss="quantile", quantile=[0.2, 0.8], **few),
            numbers | weights,
        ),
        "several targets": (
            Regressor(**few),
            {"X": X, "y": np.c_[y, y**2], "offset": rng.normal(size=(ROWS, 2))},
        ),
        "numbered categories": (Regressor(categorical_features=["day"], **few), numbers),
        "ordered categories": (
            Regressor(monotonic_cst={"town": 1}, **few),
            {"X": X.astype({"town": TOWNS}), "y": y},
        ),
        "free text": (Regressor(**few), {"X": X.assign(note=notes(y)), "y": y} | weights),
        "validation": (Regressor(metrics=["r2", "loss"], **stops), numbers | validation),
        "widths by town": (
            Regressor(**few),
            numbers | {"X_val": X, "y_val": y + (X["town"] == "Ayr").to_numpy(bool) * 9 * noise},
        ),
        "hold-out": (Classifier(metrics="roc_auc", **stops), {"X": X, "y": y > 1}),
        "groups": (Regressor(**stops), numbers | weights | {"groups": X["shop"]}),
        "time": (Regressor(**stops), numbers | {"time": X["day"].dt.strftime("%Y-%m-%d")}),
        "own functions": (
            Regressor(loss=squared, metrics=[worst], **few),
            numbers,
        ),
        "queries in order": (
            Ranker(subsample=0.7, **stops),
            grades | {"qid": np.arange(ROWS) // 290},
        ),
        "queries in any order": (
            Ranker(loss="pairwise", metrics=["map", "ndcg@3"], **few),
            grades | weights | {"qid": as_words(rng.integers(0, 9, ROWS))},
        ),
        "trials": (Regressor(learning_rate=0.7, metrics=[worst]), numbers),
        "trials with validation": (
            Regressor(max_depth=2, learning_rate=1.0),
            numbers | validation,
        ),
    }


def named_fit(**more):
    """An estimator that holds rows out, and rows whose "shop" and "day" can be groups and time."""
    X, y = table(600)
    return Regressor(n_estimators=6, early_stopping=True, **more), {"X": X, "y": y}


def pieces(value, shares):
    """Consecutive rows, cut at these shares of their number."""
    edges = [round(share * len(value)) for share in (0, *shares, 1)]
    return [getattr(value, "iloc", value)[start:stop] for start, stop in pairwise(edges)]
