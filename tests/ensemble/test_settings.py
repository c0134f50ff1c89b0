"""Each constructor argument has its documented effect, and a bad value is refused by name."""

import numpy as np
import pytest

from sapwood import (
    GradientBoostingRegressor,
    _core,
)
from support import base, both_estimators, cases, saved_bytes, scores

BAD_VALUES = {
    "loss": ["hinge", None],
    "class_weight": ["equal", [1], {0: -1}, {0: np.nan}, {"0": 2}],
    "n_estimators": [0, 2.5, "10", None, True, 10**30, [1]],
    "learning_rate": [0, -1, np.nan, np.inf, "fast", 10**400],
    "max_depth": [0, -1, 1.5, "deep"],
    "max_leaf_nodes": [1, "many"],
    "grow_policy": ["lossguide", 1],
    "split_method": ["best"],
    "min_samples_leaf": [0, 0.1],
    "min_child_weight": [-1],
    "min_split_gain": [-1],
    "l1_regularization": [-1],
    "l2_regularization": [-1, np.nan],
    "max_delta_step": [-1, np.nan],
    "split_noise": [-1, np.inf, None],
    "multi_strategy": ["vector", None],
    "effort": ["high", None],
    "blend": ["mean", [1], [{"weight": -1}]],
    "cross_features": ["all", [0], [(0, 9)], [(0, 1, "power")]],
    "leaf_smoothing": [-1, np.nan],
    "category_statistics": [1, None, "pairs"],
    "subsample": [0, 1.1],
    "max_features": [0, 2.0, 0.0, "sqrt"],
    "max_bins": [1, 65536],
    "min_samples_bin": [0, None],
    "booster": ["gbtree", None],
    "proposal": ["level"],
    "criterion": ["gini"],
    "prune": [1, None],
    "sampling": ["bagging"],
    "top_fraction": [1, -0.1, None],
    "max_features_per_level": [0, 1.5],
    "max_features_per_node": [0, "sqrt"],
    "drop_rate": [1.5],
    "skip_drop": [-1],
    "max_drop": [0],
    "monotonic_cst": [[1], [2, 0, 0, 0], {9: 1}, 1],
    "interaction_cst": ["all", [0, 1], [[0, 9]], 3, {"groups": [[0]], "unlisted": "free"}],
    "warm_start": ["yes"],
    "max_time": [0, "1h", np.nan, True],
    "quantile": [0, 1, [0.9, 0.1], [0.5, 0.5], [], "median", None],
    "huber_delta": [0, None],
    "tweedie_power": [0.5, 3],
    "categorical_features": ["x0", ["absent"], [4], [-1], [True], [0.5], 3],
    "calendar_features": ["x0", None, 1, ["absent"], [4], [0]],
    "text_features": ["x0", None, 1, ["absent"], [4], [0]],
    "early_stopping": ["auto", None],
    "n_iter_no_change": [0],
    "validation": ["kfold", None, 5, True, []],
    "id_feature": [0, 1.5, True, [0]],
    "trend_interactions": ["yes", 2],
    "cold_start_rounds": [3, -1, 2.5, "few"],
    "validation_fraction": [0, 1],
    "metrics": ["auc", ["loss", "auc"], 3, [len], len],
    "device": ["gpu", "cuda:", "cuda:-1", "cpu:0", 0, None],
    "n_jobs": [0, 1.5, "all", 10**6, 10**30],
    "random_state": [-1, 0.5, "seed"],
    "verbose": ["no", [1]],
}


def fitted(kind, **settings):
    X, y = base(kind, rows=2000)
    return kind(**{"n_estimators": 5} | settings).fit(X, y), X


def leaves_per_tree(model, X):
    return [len(set(tree)) for tree in model.apply(X).reshape(len(X), -1).T]


@both_estimators
def test_a_bad_value_is_refused_with_the_name_of_its_argument(kind):
    X, y = base(kind)
    for name in kind().get_params():
        for value in BAD_VALUES[name]:
            with pytest.raises(ValueError, match=name):
                kind(**{name: value}).fit(X, y)


@both_estimators
def test_a_misspelt_argument_is_refused(kind):
    with pytest.raises(TypeError, match="max_dpeth"):
        kind(max_dpeth=3)
    with pytest.raises(ValueError, match="max_dpeth"):
        kind().set_params(max_dpeth=3)


@both_estimators
def test_the_untuned_values_are_the_cores_defaults(kind):
    defaults = _core.check_settings(kind._family, kind._task, {})
    assert kind(n_estimators=100).fit(*base(kind)).settings_ == defaults | {
        "categorical_features": None
    }


@both_estimators
@pytest.mark.parametrize(
    "setting",
    [
        {"learning_rate": 0.2},
        {"min_samples_leaf": 100},
        {"min_child_weight": 100},
        {"min_split_gain": 20},
        {"l1_regularization": 1},
        {"l2_regularization": 0},
        {"split_noise": 3},
        {"leaf_smoothing": 20},
        {"subsample": 0.5},
        {"max_features": 0.5},
        {"max_bins": 16},
        {"grow_policy": "depthwise"},
        {"grow_policy": "symmetric"},
        {"split_method": "approx"},
        {"split_method": "exact"},
        {"booster": "linear"},
        {"min_samples_bin": 100},
        {"max_features_per_level": 0.5},
        {"max_features_per_node": 0.5},
        {"monotonic_cst": {1: 1}},
        {"interaction_cst": "pairwise"},
    ],
    ids=str,
)
def test_a_setting_changes_the_predictions_by_itself(kind, setting):
    assert not np.allclose(scores(*fitted(kind, **setting)), scores(*fitted(kind)))


@cases(
    ("given", "picked"),
    {
        "nothing": ({}, (None, 31, "leafwise")),
        "depth": ({"max_depth": 3}, (3, None, "depthwise")),
        "leaves": ({"max_leaf_nodes": 40}, (None, 40, "leafwise")),
        "both": ({"max_depth": 3, "max_leaf_nodes": 6}, (3, 6, "leafwise")),
        "depth-wise": ({"grow_policy": "depthwise"}, (6, None, "depthwise")),
        "no limit": ({"max_leaf_nodes": None}, (None, None, "depthwise")),
    },
)
def test_trees_grow_to_the_limits_in_force(given, picked):
    X = np.arange(128)[:, None]  # every split halves its node
    model = GradientBoostingRegressor(
        n_estimators=1, min_samples_leaf=1, l2_regularization=0, **given
    ).fit(X, X[:, 0])
    assert tuple(map(model.settings_.get, ["max_depth", "max_leaf_nodes", "grow_policy"])) == picked
    assert leaves_per_tree(model, X) == [picked[1] or 2 ** (picked[0] or 7)]


def test_the_learning_rate_multiplies_a_trees_values():
    X, y = base()
    steps = [
        GradientBoostingRegressor(n_estimators=1, learning_rate=rate).fit(X, y).predict(X)
        - y.mean()
        for rate in (0.1, 0.3)
    ]
    np.testing.assert_allclose(3 * steps[0], steps[1], atol=1e-5)


def test_max_bins_limits_the_values_that_a_column_can_tell_apart():
    X = np.arange(1000)[:, None]
    assert len(set(GradientBoostingRegressor(max_bins=5).fit(X, X[:, 0]).predict(X))) == 5


@both_estimators
def test_max_features_limits_the_columns_of_a_tree(kind):
    model, _ = fitted(kind, n_estimators=1, max_features=0.5)
    assert np.count_nonzero(model.feature_importances_) == 2


@both_estimators
@pytest.mark.parametrize("seed", [int, np.int8, np.random.RandomState, np.random.default_rng])
def test_the_seed_decides_the_sample(kind, seed):
    first, again, other = (
        scores(*fitted(kind, subsample=0.5, random_state=seed(x))) for x in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@both_estimators
def test_no_seed_is_the_seed_zero(kind):
    models = [fitted(kind, subsample=0.5, random_state=seed)[0] for seed in (None, 0)]
    assert saved_bytes(models[0]) == saved_bytes(models[1])


@both_estimators
@cases(
    ("settings", "validates"),
    {
        "patience": ({"n_iter_no_change": 3}, False),
        "fraction": ({"validation_fraction": 0.3}, False),
        "fraction beside X_val": ({"validation_fraction": 0.3, "early_stopping": True}, True),
        "policy": ({"grow_policy": "leafwise", "max_depth": 2}, False),
        "sampling": ({"sampling": "goss"}, False),
        "top": ({"top_fraction": 0.1, "subsample": 0.5}, False),
        "dart": ({"drop_rate": 0.3}, False),
        "linear": ({"max_depth": 3, "booster": "linear"}, False),
        "bins": ({"max_bins": 9, "split_method": "exact"}, False),
        "proposal": ({"proposal": "node"}, False),
    },
)
def test_a_setting_left_without_effect_warns(kind, settings, validates):
    X, y = base(kind)
    with pytest.warns(UserWarning, match=f"{next(iter(settings))}=.* has no effect"):
        kind(n_estimators=2, **settings).fit(X, y, **{"X_val": X, "y_val": y} if validates else {})


@pytest.mark.parametrize(
    ("max_features", "columns"), [(1, 1), (2, 2), (0.5, 2), (1.0, 4), (9, 4), (None, 4)]
)
def test_max_features_is_a_count_if_an_integer_and_a_share_if_a_float(max_features, columns):
    X, _ = base(rows=2000)
    model = GradientBoostingRegressor(n_estimators=1, max_features=max_features)
    assert np.count_nonzero(model.fit(X, X.sum(axis=1)).feature_importances_) == columns


@both_estimators
@pytest.mark.parametrize(
    "settings",
    [
        {"max_leaf_nodes": 8, "grow_policy": "symmetric"},
        {"max_depth": 17, "grow_policy": "symmetric"},
        {"split_method": "exact", "grow_policy": "symmetric"},
        {"max_features_per_node": 0.5, "grow_policy": "symmetric"},
        {"top_fraction": 0.5, "subsample": 0.3, "sampling": "goss"},
    ],
    ids=str,
)
def test_settings_that_conflict_are_refused(kind, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        fitted(kind, **settings)
