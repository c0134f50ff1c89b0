"""Vector leaves: one tree a round, whose leaves hold a value for each output."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from sapwood.interop import params_from_xgboost
from support import base, cases, reloaded, saved_bytes, scores, splits_of

VECTOR = {"multi_strategy": "multi_output_tree"}
X, Y = base(rows=600)
TARGETS = np.column_stack([Y, X[:, 1] ** 2, -Y + X[:, 2]])
CLASSES = np.digitize(Y, [-2, 0, 2])
WEIGHTS = np.random.default_rng(0).uniform(1, 3, len(Y))


def squared_error(raw):
    return raw - TARGETS, np.ones_like(raw)


def multiclass(raw):
    p = softmax(raw, axis=1)
    return p - np.eye(4)[CLASSES], 4 / 3 * p * (1 - p)


def multilabel(raw):
    return expit(raw) - (TARGETS > 0.5), expit(raw) * expit(-raw)


def raw_scores(model, rounds):
    predict = getattr(model, "decision_function", model.predict)
    return predict(X, n_estimators=rounds)


@cases(
    ("kind", "y", "derivatives"),
    {
        "targets": (GradientBoostingRegressor, TARGETS, squared_error),
        "classes": (GradientBoostingClassifier, CLASSES, multiclass),
        "labels": (GradientBoostingClassifier, (TARGETS > 0.5).astype(int), multilabel),
    },
)
def test_leaves_and_gains_are_those_of_each_outputs_newton_step(kind, y, derivatives):
    model = kind(n_estimators=3, learning_rate=0.5, max_depth=3, l2_regularization=2, **VECTOR)
    leaves = model.fit(X, y, WEIGHTS).apply(X).reshape(len(X), 3)
    for index in range(3):
        before = raw_scores(model, index)
        g, h = (each * WEIGHTS[:, None] for each in derivatives(before))
        is_in = leaves[:, index] == np.unique(leaves[:, index])[:, None]
        steps = -(is_in @ g) / (is_in @ h + 2)
        added = raw_scores(model, index + 1) - before
        np.testing.assert_allclose(added, 0.5 * is_in.T @ steps, atol=1e-6)
        gain = -np.sum(steps * (is_in @ g)) - np.sum(g.sum(0) ** 2 / (h.sum(0) + 2))
        assert model._fitted.model.tree(index)["gain"].sum() == pytest.approx(gain, rel=1e-4)


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_multiples_of_one_target_get_that_targets_trees(method):
    settings = {"n_estimators": 8, "max_depth": 3, "split_method": method}
    alone = GradientBoostingRegressor(**settings).fit(X, Y)
    together = GradientBoostingRegressor(**settings, **VECTOR).fit(X, np.outer(Y, [1, 1, -2]))
    assert [splits_of(together, i) for i in range(8)] == [splits_of(alone, i) for i in range(8)]
    np.testing.assert_allclose(
        together.predict(X), np.outer(alone.predict(X), [1, 1, -2]), atol=1e-6
    )


def test_each_level_of_a_leaf_takes_its_own_quantile():
    levels = [0.1, 0.5, 0.9]
    model = GradientBoostingRegressor(
        loss="quantile", quantile=levels, n_estimators=1, learning_rate=1, max_depth=2, **VECTOR
    ).fit(X, Y)
    leaves, predicted = model.apply(X)[:, 0], model.predict(X)
    assert len(np.unique(leaves)) == 4
    for leaf in np.unique(leaves):
        below = (Y[:, None] < predicted)[leaves == leaf]
        np.testing.assert_allclose(below.mean(axis=0), levels, atol=1.01 / len(below))


def test_a_round_is_one_tree():
    model = GradientBoostingClassifier(n_estimators=30, learning_rate=0.5, **VECTOR).fit(X, CLASSES)
    model = reloaded(model)
    assert (model.n_estimators_, model.apply(X).shape) == (30, (600, 30, 1))
    assert model.multi_strategy == "multi_output_tree"
    stages = list(model.staged_predict_proba(X))
    shorter = clone(model).set_params(n_estimators=10).fit(X, CLASSES)
    np.testing.assert_array_equal(stages[9], shorter.predict_proba(X))
    np.testing.assert_array_equal(stages[-1], model.predict_proba(X))
    np.testing.assert_array_equal(model.predict_proba(X, stop_margin=1e-9), stages[9])
    assert model.predict_one(list(X[0])) == model.predict(X[:1])[0]


def test_with_one_output_the_trees_are_the_usual_ones():
    usual, vector = (GradientBoostingClassifier(n_estimators=5, **x) for x in ({}, VECTOR))
    np.testing.assert_array_equal(scores(vector.fit(X, Y > 0), X), scores(usual.fit(X, Y > 0), X))


@cases(
    "settings",
    {
        "plain": {},
        "dart": {"booster": "dart", "drop_rate": 0.5, "skip_drop": 0.0},
        "ids": {"id_feature": "shop", "cold_start_rounds": 2},
    },
)
def test_a_warm_start_goes_on_as_one_fit_would(settings):
    frame = pd.DataFrame(X).rename(columns=str).assign(shop=[f"s{i % 40}" for i in range(600)])
    whole = GradientBoostingClassifier(n_estimators=7, **VECTOR, **settings).fit(frame, CLASSES)
    model = clone(whole).set_params(n_estimators=4).fit(frame, CLASSES)
    model = reloaded(model).set_params(n_estimators=7, warm_start=True, multi_strategy="auto")
    assert saved_bytes(model.fit(frame, CLASSES)) == saved_bytes(whole)
    if "id_feature" in settings:
        new = frame.assign(shop="new")
        np.testing.assert_array_equal(scores(whole, new), whole.predict_proba(new, n_estimators=2))


@pytest.mark.parametrize("step", [1, -1])
def test_a_warm_start_cannot_change_the_strategy(step):
    first, second = ["multi_output_tree", "one_output_per_tree"][::step]
    model = GradientBoostingClassifier(n_estimators=4, warm_start=True, multi_strategy=first)
    model.fit(X, CLASSES).set_params(n_estimators=40, multi_strategy=second)
    with pytest.raises(ValueError, match="cannot change multi_strategy"):
        model.fit(X, CLASSES)
    assert model.n_estimators_ == 4


def test_conflicting_settings_are_named():
    with pytest.raises(ValueError, match="monotonic_cst cannot apply to multi_strategy"):
        GradientBoostingRegressor(monotonic_cst=[1, 0, 0, 0], **VECTOR).fit(X, TARGETS)
    with pytest.warns(UserWarning, match="multi_strategy=.* no effect, because booster is"):
        GradientBoostingRegressor(booster="linear", n_estimators=2, **VECTOR).fit(X, TARGETS)


@pytest.mark.parametrize("objective", ["reg:squarederror", "rank:ndcg"])
def test_xgboosts_setting_is_translated_where_there_may_be_several_outputs(objective):
    with pytest.warns(UserWarning, match="projection of the gradients"):
        arguments = params_from_xgboost({"objective": objective} | VECTOR)
    assert (VECTOR.items() <= arguments.items()) == objective.startswith("reg")


def test_a_tree_is_shown_with_a_value_for_each_class():
    labels = np.array(["a", "b", "c", "d"])[CLASSES]
    model = GradientBoostingClassifier(n_estimators=2, max_depth=1, **VECTOR).fit(X, labels)
    title, *lines = model.export_text(tree=1).splitlines()
    assert title == "tree 1 of 2, which adds to the score of each class"
    added = model.decision_function(X) - model.decision_function(X, n_estimators=1)
    for line, leaf in zip(lines, (1, 2), strict=True):
        wanted = added[model.apply(X)[:, 1, 0] == leaf][0]
        shown = {name: float(x) for name, x in re.findall(r"([a-d]) = ([-.\de]+)", line)}
        assert list(shown) == list(model.classes_[np.argsort(-wanted)])
        assert shown == pytest.approx(dict(zip("abcd", wanted, strict=True)), abs=1e-3)
        assert f"{next(iter(shown))} = " in model.export_graphviz(tree=1)


def many_classes():
    X, y = make_classification(
        3000, 10, n_informative=8, n_classes=12, n_clusters_per_class=1, random_state=0
    )
    return X[:2000], y[:2000], X[2000:], y[2000:]


def test_a_quarter_of_the_trees_do_as_well_on_many_classes():
    X, y, X_test, y_test = many_classes()
    apart = GradientBoostingClassifier(n_estimators=60).fit(X, y)
    together = GradientBoostingClassifier(n_estimators=180, **VECTOR).fit(X, y)
    assert log_loss(y_test, scores(together, X_test)) < log_loss(y_test, scores(apart, X_test))


def test_the_default_takes_vector_leaves_where_classes_share_their_columns():
    X, y, *_ = many_classes()
    model = GradientBoostingClassifier().fit(X[:800], y[:800])
    assert model.settings_["multi_strategy"] == "multi_output_tree"
    same = GradientBoostingClassifier(**model.settings_).fit(X[:800], y[:800])
    np.testing.assert_array_equal(scores(same, X), scores(model, X))


def test_the_default_takes_a_tree_for_each_class_where_each_has_a_column_of_its_own():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 12))
    y = np.argmax(3 * X + rng.gumbel(size=X.shape), axis=1)
    model = GradientBoostingClassifier(max_depth=2, learning_rate=0.3).fit(X, y)
    assert model.settings_["multi_strategy"] == "one_output_per_tree"


def test_the_default_keeps_several_targets_apart():
    """Shared splits would serve the target with the largest unit, and neglect the others."""
    model = GradientBoostingRegressor(max_depth=2).fit(X, TARGETS * [1000, 1, 1])
    assert model.settings_["multi_strategy"] == "one_output_per_tree"
