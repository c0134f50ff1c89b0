"""One small fit of each kind gives the CPU's model and answers.

`make gpu-check` runs these first, and again under compute-sanitizer. So they must stay small, and
between them they must launch every kernel.
"""

import numpy as np
from sklearn.base import clone

from differences import assert_same_model
from sapwood import (
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
)
from support import base, cases

QUICK = {"n_estimators": 2, "max_depth": 3}
ANSWERS = ("predict", "predict_proba", "apply")


def table(classes=0, rows=600, levels=6, columns=4):
    """Column 1 has gaps, and columns 2 and 3 have whole numbers that may serve as categories."""
    kind = GradientBoostingClassifier if classes else GradientBoostingRegressor
    X, y = base(kind, rows, classes=classes)
    X[::9, 1] = np.nan
    X[:, 2] = X[:, 2].argsort().argsort() * levels // rows
    X[:, 3] = np.arange(rows) % 3
    noise = np.random.default_rng(1).random((rows, columns - 4))
    return np.hstack([X, noise], dtype=np.float32), y


def fit_on_both(cupy, model, X, y, **more):
    on_gpu = clone(model).set_params(device="cuda").fit(cupy.asarray(X), cupy.asarray(y), **more)
    assert_same_model(on_gpu, on_cpu := clone(model).fit(X, y, **more))
    assert on_cpu.feature_importances_.any()
    assert_same_answers(cupy, on_gpu, X[:300])


def assert_same_answers(cupy, model, X):
    for method in filter(None, (getattr(model, name, None) for name in ANSWERS)):
        np.testing.assert_array_equal(method(cupy.asarray(X)).get(), method(X), method.__name__)


def classifier(**settings):
    return GradientBoostingClassifier(**QUICK | settings)


def regressor(**settings):
    return GradientBoostingRegressor(**QUICK | settings)


@cases(
    ("model", "shape"),
    {
        "depth-wise": (classifier(grow_policy="depthwise"), {"classes": 2}),
        "leaf-wise": (classifier(max_depth=None, max_leaf_nodes=9), {"classes": 2}),
        "symmetric": (classifier(grow_policy="symmetric", split_noise=1.0), {"classes": 2}),
        "regression": (regressor(subsample=0.7, max_features=0.8), {}),
        "multiclass": (classifier(early_stopping=True), {"classes": 3}),
        "categories": (regressor(categorical_features=[2, 3]), {}),
        "many levels": (regressor(categorical_features=[2]), {"rows": 1500, "levels": 300}),
        "statistics": (regressor(categorical_features=[2, 3], category_statistics=True), {}),
        "narrow cells": (classifier(n_estimators=1), {"classes": 2, "rows": 33_000, "columns": 33}),
        "metrics": (classifier(early_stopping=True, metrics=["roc_auc"]), {"classes": 2}),
        "goss": (regressor(sampling="goss", subsample=0.5), {}),
        "mvs": (regressor(sampling="mvs", subsample=0.5), {}),
        "dart": (regressor(booster="dart", drop_rate=1.0, skip_drop=0.0), {}),
        "huber": (regressor(loss="huber"), {}),
        "tuned": (regressor(n_estimators="auto", learning_rate=1.0, max_depth=2), {"rows": 100}),
    },
)
def test_a_fit(cupy, model, shape):
    fit_on_both(cupy, model, *table(**shape))


def test_a_ranker(cupy):
    X, y = table(classes=3)
    model = GradientBoostingRanker(**QUICK, early_stopping=True)
    fit_on_both(cupy, model, X, y, qid=np.arange(len(y)) // 20)


def test_the_default_call(real_cupy):
    """Its thousands of trees would take minutes in the emulator or a sanitizer."""
    fit_on_both(real_cupy, GradientBoostingClassifier(), *table(classes=2, rows=12_000))
