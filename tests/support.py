"""Tables and comparisons that several test files share."""

import os
import resource
import subprocess
import sys
import tempfile
import textwrap
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor

TESTS = Path(__file__).parent
ESTIMATORS = [GradientBoostingRegressor, GradientBoostingClassifier]
SINGLE_TREES = [
    sapwood.ID3Classifier,
    sapwood.C45Classifier,
    sapwood.DecisionTreeClassifier,
    sapwood.DecisionTreeRegressor,
    sapwood.CHAIDClassifier,
    sapwood.CHAIDRegressor,
]

# Each with few trees.
ENSEMBLES = [
    getattr(sapwood, family + task)(n_estimators=10)
    for family in ("RandomForest", "ExtraTrees", "Bagging", "AdaBoost", "DeepForest")
    for task in ("Classifier", "Regressor")
]

# Every estimator that predicts, each quick to fit.
FAMILIES = {
    type(model).__name__: model
    for model in [
        sapwood.ID3Classifier(categorical_features=["day"]),
        *(kind() for kind in SINGLE_TREES[1:]),
        *ENSEMBLES,
        *(kind(n_estimators=10) for kind in [*ESTIMATORS, sapwood.GradientBoostingRanker]),
        sapwood.StackingClassifier(
            [("tree", sapwood.C45Classifier())], sapwood.DecisionTreeClassifier(), cv=2
        ),
        sapwood.StackingRegressor([("tree", sapwood.DecisionTreeRegressor())], cv=2),
    ]
}

SECONDS = np.array([1_700_000_000, 1_700_000_001])
INT64 = np.iinfo(np.int64)
DISTINCT_VALUES = {
    "seconds as int64": SECONDS,
    "seconds as float64": SECONDS * 1.0,
    "seconds as times": SECONDS.astype("M8[s]"),
    "adjacent nanoseconds": (SECONDS[0] * 10**9 + np.arange(3)).astype("M8[ns]"),
    "distant dates": np.array(["0001-01-01", "9999-12-30", "9999-12-31", "NaT"], "M8[D]"),
    "top of int64": [INT64.max - 1, INT64.max],
    "bottom of int64": [INT64.min, INT64.min + 1],
    "top of uint64": np.array([2**64 - 2, 2**64 - 1], np.uint64),
    "sentinel": [0, 1, 2, INT64.max],
    "adjacent doubles": [1.0, np.nextafter(1, 2)],
    "tiny": [0, 1e-40],
    "subnormal": [-5e-324, 0, 5e-324],
    "huge": [1e308, 1.7e308],
    "infinite": [-np.inf, 0, 1, np.inf, np.nan],
    "infinite objects": np.array([-np.inf, 0, 1, np.inf, None]),
    "only missing differs": [1, np.nan],
}

# Enough to predict any target that is a function of one column with 50 rows of each value.
THOROUGH = {"n_estimators": 30, "learning_rate": 0.5}

both_estimators = pytest.mark.parametrize("kind", ESTIMATORS, ids=["regressor", "classifier"])


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def cases(names, table):
    """Parametrizes a test by a dict, whose keys name the cases."""
    return pytest.mark.parametrize(names, table.values(), ids=table.keys())


def base(kind=GradientBoostingRegressor, rows=400, seed=0, classes=2):
    """Four normal columns, and a noisy smooth target that ignores the last of them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    y = 2 * X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 2] + rng.normal(0, 0.5, rows)
    if is_classifier(kind()):
        y = np.digitize(y, np.linspace(-3, 3, classes + 1)[1:-1])
    return X, y


def as_words(numbers):
    """Text with a level for each number, which does not look like a number left as text."""
    return np.char.add("n", np.asarray(numbers).astype(str))


def mixed(kind, rows=400, classes=2):
    """`base` as a frame with text and gaps, or for ID3, with whole numbers."""
    X, y = base(kind, rows, classes=classes)
    X = pd.DataFrame(X, columns=["a[0]", "b, km", "c<1", "年龄"])
    if kind is sapwood.ID3Classifier:
        return X.round(), y
    X["b, km"] = as_words((3 * X["b, km"]).round())
    X["c<1"] = X["c<1"].round(1)
    return X.mask(np.random.default_rng(0).random(X.shape) < 0.1), y


def shop(rows=240, seed=0):
    """A frame of every kind of column, and a target to which "noise" adds nothing."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.integers(0, 8, rows) * 1.0,
            "town": rng.choice(["Ayr", "Bath", "Cork"], rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 6, rows) * 30, "D"),
            "noise": rng.integers(0, 4, rows) * 1.0,
        }
    )
    return X, (2 * X["size"] + 5 * (X["town"] == "Bath") + X["day"].dt.month / 2).to_numpy()


def fitted_to_shop(model):
    """A copy of one of `FAMILIES` fitted to `shop`, with its X and y and any further arguments."""
    X, y = shop()
    y = np.where(y > 10, "dear", "cheap") if is_classifier(model) else y
    more = {"qid": np.arange(len(y)) % 12} if hasattr(model, "max_rank") else {}
    return clone(model).fit(X, y, **more), X, y, more


def levels(values):
    """One column with 50 rows of each value, whose target is the value's position."""
    return np.repeat(values, 50)[:, None], np.repeat(np.arange(len(values)), 50)


def scores(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def splits_of(model, tree):
    """Each split of a boosted tree: its path's columns, its own, and its threshold or levels."""
    arrays = model._fitted.model.tree(tree)
    paths, found = {0: ()}, []
    for node in np.flatnonzero(arrays["children"]):
        rule = arrays["first_rule"][node]
        column, first = int(arrays["rule_feature"][rule]), arrays["rule_first"][rule]
        words = tuple(arrays["level_words"][first : first + arrays["rule_size"][rule]])
        found.append(
            (
                paths[node],
                column,
                words if arrays["rule_kind"][rule] else arrays["thresholds"][first],
            )
        )
        for child in range(2):
            paths[arrays["first_child"][node] + child] = (*paths[node], column)
    return found


def assert_predicts(model, X, y):
    wanted = model.classes_ == np.asarray(y)[:, None] if is_classifier(model) else y
    np.testing.assert_allclose(scores(model, X), wanted, rtol=0, atol=0.05)


def saved_bytes(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return path.read_bytes()


def reloaded(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return sapwood.load(path)


def assert_read_alike(X, plain, y):
    """Both tables give one model, which uses its columns and predicts the same from either."""
    model, reference = (GradientBoostingRegressor(n_estimators=5).fit(x, y) for x in (X, plain))
    assert reference.feature_importances_.any()
    assert saved_bytes(model) == saved_bytes(reference)
    np.testing.assert_array_equal(reference.predict(X), reference.predict(plain))


def run_python(script, *arguments, env=None):
    """Runs a script in a process of its own, and returns what it prints."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def shared_file(name, kind="data"):
    if not (folder := os.environ.get("SAPWOOD_TEST_DATA")):
        pytest.skip("SAPWOOD_TEST_DATA does not name the folder of real data sets")
    return Path(folder, kind, name)
