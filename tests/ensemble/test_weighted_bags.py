"""Weights drive a bootstrap's draws, since they change nothing in a pure leaf."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import recall_score
from sklearn.utils.class_weight import compute_sample_weight

from sapwood import (
    BaggingClassifier,
    DecisionTreeClassifier,
    DeepForestClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from support import base, cases, reloaded, saved_bytes


def rare(rows, seed):
    """About one row in twelve is of a class that overlaps the other."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.08
    return rng.normal(size=(rows, 3)) + y[:, None] * [1.2, 0.8, 0], y


def recall_of(model, weights=None):
    X, y = rare(5000, 1)
    return recall_score(y, model.fit(*rare(1500, 0), weights).predict(X))


@cases(
    "model",
    {
        "forest": RandomForestClassifier(41),
        "extra trees": ExtraTreesClassifier(41, bootstrap=True),
        "bagging": BaggingClassifier(DecisionTreeClassifier(), 21),
        "deep forest": DeepForestClassifier(n_estimators=20, max_layers=1, min_samples_leaf=1),
    },
)
def test_weighing_a_rare_class_up_raises_its_recall(model):
    name = "estimator__class_weight" if isinstance(model, BaggingClassifier) else "class_weight"
    plain = recall_of(clone(model))
    assert recall_of(clone(model).set_params(**{name: "balanced"})) > plain + 0.05
    weights = compute_sample_weight("balanced", rare(1500, 0)[1])
    assert recall_of(clone(model), weights) > plain + 0.05


def test_balancing_each_draw_raises_the_recall_too():
    model = RandomForestClassifier(41, class_weight="balanced_subsample")
    assert recall_of(model) > recall_of(RandomForestClassifier(41)) + 0.05


def test_rows_are_drawn_by_weight_and_each_draw_weighs_the_same():
    X, y = base()
    weights = np.resize([0, 1, 2, 9], len(y))
    model = RandomForestRegressor(100, max_depth=1).fit(X, y, weights)
    drawn = np.concatenate(model.estimators_samples_)
    shares = np.bincount(drawn % 4) / len(drawn)
    np.testing.assert_allclose(shares, weights[:4] / 12, atol=0.01)
    for tree, rows in zip(model.estimators_[:5], model.estimators_samples_, strict=False):
        assert tree.tree_.value[0, 0, 0] == pytest.approx(y[rows].mean())
        assert tree.tree_.weighted_n_node_samples[0] == pytest.approx(weights.sum())


def test_one_heavy_row_keeps_its_weight_but_does_not_take_every_draw():
    X, y = base()
    model = RandomForestRegressor(50, max_depth=1).fit(X, y, np.r_[1e6, np.ones(399)])
    assert np.mean(np.concatenate(model.estimators_samples_) == 0) == pytest.approx(1 / 8, abs=0.03)
    assert np.median([tree.tree_.value[0, 0, 0] for tree in model]) == pytest.approx(y[0], abs=0.01)


def test_heavy_rows_have_out_of_bag_figures_from_the_trees_that_left_them_out():
    X, y = rare(600, 0)
    model = RandomForestClassifier(60, class_weight="balanced", oob_score=True).fit(X, y)
    out = np.array([np.bincount(x, minlength=len(y)) == 0 for x in model.estimators_samples_])
    each = np.array([tree.predict_proba(X)[:, 1] for tree in model])
    found = model.oob_decision_function_[:, 1]
    np.testing.assert_allclose(found, (out * each).sum(axis=0) / out.sum(axis=0))
    assert out[:8, y].any(axis=0).all()


def test_permutation_importances_weigh_the_rows_as_given():
    X = np.random.default_rng(0).normal(size=(2000, 1))
    y = X[:, 0] > 1.3
    model = RandomForestClassifier(30, class_weight="balanced", oob_importances=True).fit(X, y)
    # Shuffled, a row of either class is missed as often as an out-of-bag row is of the other.
    assert model.oob_importances_[0] == pytest.approx(0.5, abs=0.04)


def test_the_draws_outlast_a_pickle_and_a_warm_start_with_the_same_weights():
    X, y = base()
    weights = np.random.default_rng(0).lognormal(size=len(y))
    model = RandomForestRegressor(3, warm_start=True).fit(X, y, weights)
    twin = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(twin.estimators_samples_, model.estimators_samples_)
    with pytest.raises(AttributeError, match="drawn by their weights"):
        _ = reloaded(model).estimators_samples_
    model.set_params(n_estimators=60, oob_score=True)
    with pytest.raises(ValueError, match="same weights"):
        model.fit(X, y, weights[::-1])
    assert saved_bytes(model.fit(X, y, weights)) == saved_bytes(clone(model).fit(X, y, weights))
