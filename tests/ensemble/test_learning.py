"""Boosting learns what it should from awkward targets and weights, and agrees with its peers."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight

from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import (
    THOROUGH,
    assert_predicts,
    base,
    both_estimators,
    cases,
    levels,
    saved_bytes,
    scores,
    shared_file,
)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e25, 0), (1, 1e9)])
def test_the_scale_and_offset_of_the_target_do_not_matter(scale, offset):
    X, y = levels([0, 1])
    model = GradientBoostingRegressor(**THOROUGH).fit(X, y * scale + offset)
    np.testing.assert_allclose((model.predict(X) - offset) / scale, y, atol=0.05)


@pytest.mark.parametrize("rows", [2000, 200_000])
@pytest.mark.parametrize("outlier", [1e4, 1e9])
def test_one_outlier_does_not_flatten_the_other_rows(rows, outlier):
    rng = np.random.default_rng(0)
    X = rng.integers(-100, 100, (rows, 2)) / 50  # few values, so that both sides bin alike
    y = X[:, 0] + rng.normal(0, 0.1, rows)
    y[0] = outlier
    reference = HistGradientBoostingRegressor(l2_regularization=1, early_stopping=False)
    ours, theirs = (
        np.median(np.abs(model.fit(X, y).predict(X) - y))
        for model in (GradientBoostingRegressor(), reference)
    )
    assert ours <= 1.1 * theirs


@both_estimators
@cases("store", {"dense": np.asarray, "sparse": sparse.csr_array, "frame": pd.DataFrame})
@pytest.mark.parametrize("settings", [{}, {"subsample": 0.6}, {"early_stopping": True}], ids=str)
def test_rows_of_weight_zero_are_as_if_absent(kind, store, settings):
    X, y = base(kind)
    weights = np.arange(len(y)) >= 100
    model = kind(n_estimators=10, **settings)
    assert saved_bytes(model.fit(store(X), y, weights)) == saved_bytes(
        model.fit(store(X[100:]), y[100:])
    )


def test_a_class_or_category_of_weight_zero_is_as_if_absent():
    X, y = levels(["a", "b", "c"])
    model = GradientBoostingClassifier(n_estimators=3)
    assert saved_bytes(model.fit(X, y, y > 0, X_val=X, y_val=y, sample_weight_val=y > 0)) == (
        saved_bytes(model.fit(X[50:], y[50:], X_val=X[50:], y_val=y[50:]))
    )


@both_estimators
@cases("weights", {"one huge": np.r_[1e6, np.ones(99)], "all tiny": np.full(100, 1e-6)})
def test_extreme_weights_do_not_stop_learning(kind, weights):
    X, y = levels([0, 1])
    assert_predicts(kind(**THOROUGH).fit(X, y, weights), X, y)


@both_estimators
def test_the_least_leaf_size_counts_rows_and_not_weight(kind):
    X, y = base(kind)
    weights = np.random.default_rng(1).lognormal(0, 2, len(y))
    leaves = kind(min_samples_leaf=20).fit(X, y, weights).apply(X).reshape(len(y), -1)
    assert min(np.unique(tree, return_counts=True)[1].min() for tree in leaves.T) == 20


@both_estimators
@cases("X", {"constant columns": np.ones((400, 2)), "no values": np.full((400, 2), np.nan)})
def test_with_nothing_to_split_on_the_model_is_the_mean(kind, X):
    y = np.arange(len(X)) % 5 < 2
    model = kind().fit(X, y)
    np.testing.assert_allclose(scores(model, X).reshape(len(X), -1)[:, -1], 0.4, atol=1e-6)
    assert not model.feature_importances_.any()


@both_estimators
@pytest.mark.parametrize("settings", [{}, {"early_stopping": True}], ids=str)
def test_a_constant_target_gives_the_constant_model(kind, settings):
    X, _ = base()
    model = kind(**settings).fit(X, np.full(len(X), 7))
    np.testing.assert_array_equal(model.predict(X), 7)
    assert not model.feature_importances_.any()


def test_a_single_class_is_certain():
    model = GradientBoostingClassifier().fit([[0], [1]], ["only"] * 2)
    assert model.predict_proba([[5]]).tolist() == [[1.0]]


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.0, 2: 0.5}], ids=str)
def test_class_weights_are_weights_on_the_rows(class_weight):
    X, y = base(GradientBoostingClassifier, classes=3)
    weights = compute_sample_weight(class_weight, y)
    model = GradientBoostingClassifier(n_estimators=10, class_weight=class_weight)
    model.fit(X, y, X_val=X, y_val=y)
    reference = GradientBoostingClassifier(n_estimators=10)
    reference.fit(X, y, weights, X_val=X, y_val=y, sample_weight_val=weights)
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=1e-6)
    np.testing.assert_allclose(*(m.history_["validation_log_loss"] for m in (model, reference)))


def test_balancing_counts_the_sample_weights():
    model = GradientBoostingClassifier(class_weight="balanced")
    model.fit(np.zeros((4, 1)), [0, 0, 0, 1], [1, 2, 3, 50])
    np.testing.assert_allclose(model.predict_proba([[0]]), 0.5, atol=1e-6)


def test_importances_are_shares_of_the_gain():
    X = np.array([[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0]]).repeat(50, axis=0)
    model = GradientBoostingRegressor(n_estimators=1, l2_regularization=0).fit(X, X @ [2, 1, 0])
    np.testing.assert_allclose(model.feature_importances_, [0.8, 0.2, 0], atol=1e-4)


def test_apply_names_the_leaf_whose_value_a_row_gets():
    X, y = base()
    model = GradientBoostingRegressor(
        n_estimators=1, learning_rate=1, max_depth=2, l2_regularization=0
    ).fit(X, y)
    leaves = model.apply(X)[:, 0]
    assert set(leaves) == {3, 4, 5, 6}
    np.testing.assert_allclose(
        model.predict(X), [y[leaves == leaf].mean() for leaf in leaves], atol=1e-5
    )


@pytest.mark.parametrize(("classes", "trees"), [(2, 1), (3, 3)])
def test_a_classifiers_outputs_agree_with_one_another(classes, trees):
    X, y = base(GradientBoostingClassifier, classes=classes)
    model = GradientBoostingClassifier(n_estimators=7).fit(X, y)
    raw = model.decision_function(X)
    odds = np.exp(np.c_[np.zeros(len(X)), raw] if classes == 2 else raw)
    np.testing.assert_allclose(model.predict_proba(X), odds / odds.sum(axis=1, keepdims=True))
    np.testing.assert_array_equal(model.predict(X), odds.argmax(axis=1))
    assert model.apply(X).shape == (len(X), 7, trees)


@both_estimators
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weights and gaps"])
@cases(
    ("ours", "theirs"),
    {
        "depth-wise": ({"max_depth": 3}, {"max_depth": 3}),
        "leaf-wise": (
            {"max_leaf_nodes": 7},
            {"max_depth": 0, "max_leaves": 7, "grow_policy": "lossguide"},
        ),
        "L1": ({"max_depth": 3, "l1_regularization": 5}, {"max_depth": 3, "alpha": 5}),
        "L2": ({"max_depth": 3, "l2_regularization": 50}, {"max_depth": 3, "lambda": 50}),
        "largest step": (
            {"max_depth": 3, "max_delta_step": 1.5},
            {"max_depth": 3, "max_delta_step": 1.5},
        ),
        "gamma": ({"max_depth": 4, "min_split_gain": 15}, {"max_depth": 4, "gamma": 15}),
        "child weight": (
            {"max_depth": 4, "min_child_weight": 60.5},
            {"max_depth": 4, "min_child_weight": 60.5},
        ),
    },
)
def test_predictions_agree_with_xgboost(kind, weighted, ours, theirs):
    X, y = base(kind, rows=3000)
    X, rng = np.round(2 * X).clip(-4, 4), np.random.default_rng(1)
    weights = rng.uniform(1, 3, len(y)) if weighted else None
    if weighted:
        X[rng.random(X.shape) < 0.15] = np.nan
    shared = {"learning_rate": 0.3, "min_child_weight": 5.5}
    model = kind(n_estimators=8, min_samples_leaf=1, **shared | ours).fit(X, y, weights)
    loss = "reg:squarederror" if kind is GradientBoostingRegressor else "binary:logistic"
    shared |= {"objective": loss, "base_score": np.average(y, weights=weights), "nthread": 1}
    table = xgboost.DMatrix(X, y, weight=weights)
    wanted = xgboost.train(shared | theirs, table, 8).predict(table)
    np.testing.assert_allclose(scores(model, X).reshape(len(X), -1)[:, -1], wanted, atol=1e-4)


def test_the_flights_table_trains_as_pandas_reads_it():
    X = pd.read_parquet(shared_file("flights.parquet"))
    y, training = X.pop("target"), X.pop("split") == "train"
    model = GradientBoostingClassifier(n_estimators=100).fit(X[training], y[training])
    few = X.drop(columns=["flight", "tailnum"])  # scikit-learn takes at most 255 categories
    reference = HistGradientBoostingClassifier(early_stopping=False, random_state=0)
    reference.fit(few[training], y[training])
    ours = log_loss(y[~training], model.predict_proba(X[~training]))
    assert ours < 1.02 * log_loss(y[~training], reference.predict_proba(few[~training]))


def test_vanishing_hessians_do_not_wreck_a_classifier():
    X, y = (part[:600] for part in load_digits(return_X_y=True))
    model = GradientBoostingClassifier(l2_regularization=0, learning_rate=0.8).fit(X, y)
    assert model.score(X, y) == 1


def test_a_fit_that_diverges_says_so():
    with pytest.raises(ValueError, match=r"diverged in round \d+\. Lower learning_rate"):
        GradientBoostingRegressor(n_estimators=100, learning_rate=3).fit(*base())
