"""One small fit of each kind gives the CPU's model and answers.

`make gpu-check` runs these first, and again under compute-sanitizer. So they must stay small, and
between them they must launch every kernel.
"""

import re

import numpy as np
from sklearn.base import clone

import emulator
from differences import assert_same_model
from sapwood import (
    DecisionTreeClassifier,
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
    RandomForestClassifier,
)
from support import TESTS, base, cases

QUICK = {"n_estimators": 2, "max_depth": 3}
ANSWERS = ("predict", "predict_proba", "apply", "shap_values", "shap_interaction_values")
KERNEL = re.compile(r"__global__\s+void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(")


def table(classes=0, rows=600, levels=6, columns=4):
    """Column 1 has gaps, and columns 2 and 3 have whole numbers that may serve as categories."""
    kind = GradientBoostingClassifier if classes else GradientBoostingRegressor
    X, y = base(kind, rows, classes=classes)
    X[::9, 1] = np.nan
    X[:, 2] = X[:, 2].argsort().argsort() * levels // rows
    X[:, 3] = np.arange(rows) % 3
    noise = np.random.default_rng(1).random((rows, columns - 4))
    return np.hstack([X, noise], dtype=np.float32), y


def classifier(**settings):
    return GradientBoostingClassifier(**QUICK | settings)


def regressor(**settings):
    return GradientBoostingRegressor(**QUICK | settings)


# Each with the arguments of its table.
FITS = {
    "depth-wise": (classifier(grow_policy="depthwise"), {"classes": 2}),
    "leaf-wise": (classifier(max_depth=None, max_leaf_nodes=9), {"classes": 2}),
    "symmetric": (classifier(grow_policy="symmetric", split_noise=1.0), {"classes": 2}),
    "symmetric, categories": (regressor(grow_policy="symmetric", categorical_features=[2]), {}),
    "regression": (regressor(subsample=0.7, max_features=0.8), {}),
    "multiclass": (classifier(early_stopping=True), {"classes": 3}),
    "blend": (
        regressor(
            blend=[
                {"max_depth": 2},
                {"grow_policy": "symmetric", "max_depth": 3, "cross_features": 0},
            ],
            cross_features=[0, 1],
            metrics="loss",
            early_stopping=True,
        ),
        {},
    ),
    "vector leaves": (
        classifier(multi_strategy="multi_output_tree", early_stopping=True, subsample=0.8),
        {"classes": 4},
    ),
    "categories": (regressor(categorical_features=[2, 3]), {}),
    "many levels": (regressor(categorical_features=[2]), {"rows": 1500, "levels": 300}),
    "statistics": (
        regressor(categorical_features=[2, 3], category_statistics=True, early_stopping=True),
        {"levels": 40},
    ),
    "narrow cells": (classifier(n_estimators=1), {"classes": 2, "rows": 33_000, "columns": 33}),
    "metrics": (classifier(early_stopping=True, metrics=["roc_auc"]), {"classes": 2}),
    "goss": (regressor(sampling="goss", subsample=0.5), {}),
    "mvs": (regressor(sampling="mvs", subsample=0.5), {}),
    "friedman": (classifier(criterion="friedman", class_weight="balanced"), {"classes": 3}),
    "dart": (regressor(booster="dart", drop_rate=1.0, skip_drop=0.0), {}),
    "huber": (regressor(loss="huber"), {}),
    "ranking": (GradientBoostingRanker(**QUICK, early_stopping=True), {"classes": 3}),
    "tuned": (regressor(n_estimators="auto", learning_rate=1.0, max_depth=1), {"rows": 100}),
}


def check_fit(cupy, model, shape):
    X, y = table(**shape)
    more = {"qid": np.arange(len(y)) // 20} if isinstance(model, GradientBoostingRanker) else {}
    on_gpu = clone(model).set_params(device="cuda").fit(cupy.asarray(X), cupy.asarray(y), **more)
    assert_same_model(on_gpu, clone(model).fit(X, y, **more))
    assert on_gpu.feature_importances_.any()
    check_answers(cupy, on_gpu, X, ANSWERS)


def check_answers(cupy, model, X, methods):
    X = X[:150]
    for method in filter(None, (getattr(model, name, None) for name in methods)):
        np.testing.assert_array_equal(method(cupy.asarray(X)).get(), method(X), method.__name__)


@cases(("model", "shape"), FITS)
def test_a_fit(cupy, model, shape):
    check_fit(cupy, model, shape)


def check_models_from_the_cpu(cupy):
    X, y = table(classes=3)
    forest = RandomForestClassifier(2, max_depth=4, random_state=0)
    check_answers(cupy, forest.fit(X, y), X, ANSWERS)
    surrogates = DecisionTreeClassifier(max_depth=4, max_surrogates=1)
    check_answers(cupy, surrogates.fit(X, y), X, ["shap_values"])


def test_models_from_the_cpu(cupy):
    check_models_from_the_cpu(cupy)


def test_the_default_call(real_cupy):
    """Its thousands of trees would take minutes in the emulator or a sanitizer."""
    check_fit(real_cupy, GradientBoostingClassifier(), {"classes": 2, "rows": 12_000})


def test_these_cases_launch_every_kernel(emulated_cupy):
    with emulator.counted():
        for model, shape in FITS.values():
            check_fit(emulated_cupy, model, shape)
        check_models_from_the_cpu(emulated_cupy)
        launched = "\n".join(emulator.launched_kernels())
    source = "".join(path.read_text() for path in TESTS.parent.glob("cuda/*.cu*"))
    kernels = KERNEL.findall(source)
    assert len(kernels) == source.count("__global__") > 0

    # The sanitizers pick kernels by the name of this namespace.
    missed = [name for name in kernels if not re.search(rf"sapwood::.*\b{name}[<(]", launched)]
    assert missed == []
