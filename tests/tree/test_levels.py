"""CART and its ensembles on columns of many levels: ids, noise, and real effects."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

from sapwood import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BaggingRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DeepForestRegressor,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from support import as_words, base, cases, saved_bytes

ROWS = 1200  # to learn from, and as many to test on

each_model = cases(
    ("model", "classes"),
    {
        "gini": (DecisionTreeClassifier(), 2),
        "entropy": (DecisionTreeClassifier(criterion="entropy"), 5),
        "squares": (DecisionTreeRegressor(), 0),
        "medians": (DecisionTreeRegressor(criterion="absolute_error"), 0),
        "poisson": (DecisionTreeRegressor(criterion="poisson"), 0),
        "best first": (DecisionTreeRegressor(max_leaf_nodes=20), 0),
        "surrogates": (DecisionTreeRegressor(max_surrogates=2, min_samples_leaf=5), 0),
        "forest": (RandomForestRegressor(8), 0),
        "one column a node": (RandomForestRegressor(20, max_features=1), 0),
        "balanced forest": (RandomForestClassifier(20, class_weight="balanced"), 4),
        "extra trees": (ExtraTreesRegressor(10), 0),
        "bagging": (BaggingRegressor(n_estimators=5), 0),
        "samme": (AdaBoostClassifier(n_estimators=20), 2),
        "r2": (AdaBoostRegressor(n_estimators=10), 0),
        "deep forest": (DeepForestRegressor(n_estimators=10, max_layers=1, min_samples_leaf=3), 0),
    },
)


def held_out_score(model, X, y, weights=None):
    return clone(model).fit(X[:ROWS], y[:ROWS], weights).score(X[ROWS:], y[ROWS:])


@each_model
@pytest.mark.parametrize("weighted", [False, True])
def test_an_id_or_a_noise_column_costs_next_to_nothing(model, classes, weighted):
    X, y = base(type(model), 2 * ROWS, classes=classes)
    X, y, rng = pd.DataFrame(X, columns=[*"abcd"]), y - y.min(), np.random.default_rng(1)
    weights = rng.lognormal(size=ROWS) if weighted else None
    plain = held_out_score(model, X, y, weights)
    for codes in (np.arange(len(y)), *(rng.integers(0, x, len(y)) for x in (40, 150, 600))):
        key = pd.Categorical(as_words(codes))
        assert held_out_score(model, X.assign(key=key), y, weights) > plain - 0.05


@each_model
def test_a_real_effect_of_many_levels_is_found(model, classes):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(0, 80, 2 * ROWS), rng.normal(size=2 * ROWS)
    X = pd.DataFrame({"x": x, "shop": as_words(codes), "id": as_words(np.arange(len(x)))})
    y = codes % (classes or 4)
    y = y if is_classifier(model) else y + 0.1 * np.abs(x)
    assert held_out_score(model, X.astype({"id": "category"}), y) > 0.9


def test_levels_of_one_row_beside_large_ones_are_treated_as_unseen():
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=2 * ROWS), rng.integers(0, 8, 2 * ROWS)
    X = pd.DataFrame({"x": x, "key": as_words(np.where(shop < 4, shop, 4 + np.arange(len(x))))})
    y = x + np.array([-3, -1, 1, 3, 0, 0, 0, 0])[shop]
    assert held_out_score(DecisionTreeRegressor(), X, y) > 0.97


def test_a_full_tree_splits_on_an_id_last_and_stops_an_unseen_one_there():
    group, y = np.arange(200) % 2, np.random.default_rng(0).normal(size=200)
    X = pd.DataFrame({"id": as_words(np.arange(200)), "group": group})
    model = DecisionTreeRegressor().fit(X, y)
    assert model.tree_.feature[0] == 1
    np.testing.assert_allclose(model.predict(X), y)
    np.testing.assert_allclose(
        model.predict(X[:2].assign(id="new")), [y[::2].mean(), y[1::2].mean()]
    )


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_counting_and_sorting_and_any_threads_give_the_same_trees(kind):
    rng = np.random.default_rng(0)
    shop, noise = rng.integers(0, 60, ROWS), rng.integers(0, 300, ROWS)
    X = pd.DataFrame({"x": rng.integers(0, 9, ROWS), "shop": shop, "noise": noise})
    y = np.sin(shop) + X.x / 4 + rng.normal(size=ROWS)
    y, weights = y > 1 if is_classifier(kind()) else y, rng.lognormal(size=ROWS)
    model = kind(3, max_features=2, max_depth=6, categorical_features=[1, 2], n_jobs=1)
    several = clone(model).set_params(n_jobs=3).fit(X, y, weights)
    assert saved_bytes(model.fit(X, y, weights)) == saved_bytes(several)
    # Several targets are always sorted, and two of the same ask for the same splits as one.
    model.fit(X, np.c_[y, y], weights)
    for counted, sorted_ in zip(several, model, strict=True):
        assert sorted(counted.tree_.n_node_samples) == sorted(sorted_.tree_.n_node_samples)
