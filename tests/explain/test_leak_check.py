"""A fit notices a column that alone predicts the target, and nothing else."""

import numpy as np
import pandas as pd
import pytest

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import as_words, cases, saved_bytes

ROWS = 600


def noise(rows=ROWS, seed=1):
    return np.random.default_rng(seed).normal(size=rows)


def beside_honest_columns(column):
    return pd.DataFrame({"a": noise(len(column), 2), "b": noise(len(column), 3), "c": column})


def findings(X, y, **more):
    classifies = np.asarray(y).dtype.kind != "f"
    kind = GradientBoostingClassifier if classifies else GradientBoostingRegressor
    return kind(n_estimators=5, n_jobs=1).fit(X, y, **more)._fitted.model.findings()


Z = noise()
CLASSES = np.digitize(Z, [-1, -0.3, 0.3, 1])
RARE = np.arange(20_000) % 1000 == 0
CUSTOMERS = np.repeat(np.arange(100), 6)

LEAKS = {
    "a threshold": (Z, Z > 0.3),
    "a band": (Z, np.abs(Z) < 0.5),
    "a few wrong labels": (as_words(Z > 0), (Z > 0) ^ (np.arange(ROWS) < 3)),
    "codes in any order": (CLASSES * 3 % 5 + 0.01 * noise(seed=4), CLASSES),
    "missing for one class": (np.where(Z > 0, noise(seed=4), np.nan), Z > 0),
    "a rare class": (RARE * (5 + noise(len(RARE)) ** 2), RARE),
    "a falling copy of a skewed target": (-Z, np.exp(4 * Z)),
    "a noisy copy": (Z + 0.03 * noise(seed=4), Z),
    "a small table": (Z[:60], Z[:60]),
    "a date": (pd.Timestamp("2024-01-01") + pd.to_timedelta(CLASSES * 9, "D"), CLASSES),
}

HONEST = {
    "a strong column": (Z, Z + 0.3 * noise(seed=4)),
    "a strong column of classes": (Z, Z + 0.2 * noise(seed=4) > 0),
    "distinct ids": (as_words(range(ROWS)), Z > 0),
    "distinct ids of numbers": (as_words(range(ROWS)), Z),
    "a number for each customer": (noise(100)[CUSTOMERS], noise(100, 4)[CUSTOMERS] > 0),
    "a rare class among many false alarms": ((np.arange(len(RARE)) % 100 == 0) * 1.0, RARE),
    "one outlier": (Z, np.where(Z.max() == Z, 1e9, noise(seed=4))),
    "too few of a class to tell": (Z, np.sort(Z)[-4] < Z),
}


@cases("column, y", LEAKS)
def test_a_leak_is_found(column, y):
    assert findings(beside_honest_columns(column), y)["leak_column"] == 2


@cases("column, y", HONEST)
def test_an_honest_column_is_not_reported(column, y):
    assert "leak_column" not in findings(beside_honest_columns(column), y)


def test_the_score_is_that_of_predicting_each_row_from_the_rest_of_its_level():
    level, weights = CLASSES, np.random.default_rng(0).uniform(1, 3, ROWS)
    y = (level % 2 == 0) ^ (np.arange(ROWS) < 4)
    others = (level[:, None] == level) & ~np.eye(ROWS, dtype=bool)
    predicted = others @ (weights * y) / (others @ weights)
    errors = [weights @ (y - x) ** 2 for x in (predicted, np.average(y, weights=weights))]
    found = findings(beside_honest_columns(as_words(level)), y, sample_weight=weights)
    assert found["leak_score"] == pytest.approx(1 - errors[0] / errors[1], abs=6e-4)


def test_a_level_that_only_one_group_has_predicts_nothing():
    X, y = beside_honest_columns(as_words(CUSTOMERS)), noise(100, 4)[CUSTOMERS]
    tree = sapwood.RandomForestRegressor(n_estimators=3, n_jobs=1)
    assert "If it is an id, give it as groups." in tree.fit(X, y).summary()
    assert "Warning" not in tree.fit(X, y, groups=CUSTOMERS).summary()


def test_a_leak_of_one_target_among_several_names_it():
    found = findings(beside_honest_columns(Z), np.c_[noise(seed=2) + noise(seed=4), 3 * Z])
    assert (found["leak_column"], found["leak_target"]) == (2, 1)


@pytest.mark.parametrize(
    "model",
    [
        GradientBoostingClassifier(),
        GradientBoostingClassifier(n_estimators=5, split_method="exact"),
        sapwood.RandomForestClassifier(n_estimators=10),
        sapwood.AdaBoostClassifier(n_estimators=3),
        sapwood.DecisionTreeClassifier(),
        sapwood.C45Classifier(),
        sapwood.DeepForestClassifier(n_estimators=10),
        sapwood.StackingClassifier([("tree", sapwood.DecisionTreeClassifier())], cv=2),
    ],
    ids=repr,
)
def test_every_family_warns_in_its_summary_and_not_in_fit(model):
    model.set_params(n_jobs=1).fit(beside_honest_columns(Z)[:200], Z[:200] > 0)
    assert "Warning: c alone predicts the target almost perfectly" in model.summary()


def test_a_dataset_and_rows_of_no_weight_change_nothing():
    rows = 9000
    X = np.c_[noise(rows, 2), noise(rows)]
    y = X[:, 1] + 0.05 * noise(rows, 4)
    model = GradientBoostingRegressor(n_estimators=3, n_jobs=1)
    wanted = saved_bytes(model.fit(X[50:], y[50:]))
    assert "Warning: x1" in model.summary()
    assert saved_bytes(model.fit(sapwood.Dataset(X[50:], y[50:]))) == wanted
    assert saved_bytes(model.fit(X, y, np.arange(rows) >= 50)) == wanted
