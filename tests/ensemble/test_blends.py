"""A blend: several boosters that take their rounds in turn, in one sum of trees."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import as_words, base, both_estimators, cases, reloaded, saved_bytes, splits_of

X, Y = base(rows=600)
FRAME = pd.DataFrame(X).rename(columns=str).assign(shop=as_words(np.arange(600) % 50))
SHAPES = [{"max_depth": 2}, {"grow_policy": "leafwise", "max_leaf_nodes": 9, "learning_rate": 0.3}]
BLEND = [SHAPES[0] | {"weight": 0.7, "rounds": 6}, SHAPES[1] | {"weight": 0.3, "rounds": 3}]
DERIVED = {
    "category_statistics": True,
    "cross_features": [("0", "1", "product"), ("1", "2", "ratio")],
    "blend": [
        {"category_statistics": False, "cross_features": 0, "rounds": 1},
        {"cross_features": 1, "subsample": 0.7, "max_depth": 3, "rounds": 1},
        {"rounds": 2},
    ],
}


def raw_scores(model, **rounds):
    return getattr(model, "decision_function", model.predict)(X, **rounds)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_it_is_the_weighted_sum_of_boosters_fitted_alone(classes):
    kind = GradientBoostingClassifier if classes else GradientBoostingRegressor
    y = base(kind, 600, classes=classes)[1]
    alone = [kind(n_estimators=x["rounds"], **own) for x, own in zip(BLEND, SHAPES, strict=True)]
    first, second = (raw_scores(model.fit(X, y)) for model in alone)
    model = kind(n_estimators=9, blend=BLEND).fit(X, y)
    np.testing.assert_allclose(raw_scores(model), 0.7 * first + 0.3 * second, atol=1e-5)
    early = 0.7 * raw_scores(alone[0], n_estimators=2) + 0.3 * raw_scores(alone[1], n_estimators=1)
    np.testing.assert_allclose(raw_scores(model, n_estimators=3), early, atol=1e-5)


def test_the_metrics_are_those_of_the_sum():
    new, new_y = base(seed=1)
    model = GradientBoostingClassifier(n_estimators=9, blend=BLEND, metrics="log_loss")
    model.fit(X, Y > 0, X_val=new, y_val=new_y > 0)
    for name, rows, y in [("train", X, Y), ("validation", new, new_y)]:
        wanted = [log_loss(y > 0, stage) for stage in model.staged_predict_proba(rows)]
        np.testing.assert_allclose(model.history_[f"{name}_log_loss"], wanted, rtol=1e-9)


def test_each_member_splits_only_on_its_own_derived_columns():
    y = X[:, 0] * X[:, 1] + np.tanh(X[:, 1] / X[:, 2]) + np.sin(np.arange(600) % 50)
    model = GradientBoostingRegressor(n_estimators=12, learning_rate=0.5, **DERIVED).fit(FRAME, y)
    used = [set(), set(), set()]
    for tree, member in enumerate([2, 0, 1, 2] * 3):
        used[member] |= {column for _, column, _ in splits_of(model, tree)}
    shop, product, ratio, mean_of_shop = 4, 5, 6, 8
    assert max(used[0]) == shop
    assert {product, mean_of_shop} <= used[1]
    assert not {shop, ratio} & used[1]
    assert mean_of_shop in used[2]
    assert shop not in used[2]


@both_estimators
@pytest.mark.parametrize("more", [{}, {"id_feature": "shop", "cold_start_rounds": 3}])
def test_a_warm_start_goes_on_as_one_fit_would(kind, more):
    y = base(kind, 600, classes=3)[1]
    whole = kind(n_estimators=11, metrics="loss", **DERIVED, **more).fit(FRAME, y)
    model = reloaded(clone(whole).set_params(n_estimators=5).fit(FRAME, y))
    model.set_params(n_estimators=11, warm_start=True, blend="auto")
    assert saved_bytes(model.fit(FRAME, y)) == saved_bytes(whole)


def test_a_warm_start_with_a_new_shape_boosts_the_whole():
    model = GradientBoostingRegressor(n_estimators=8, **DERIVED).fit(FRAME, Y)
    before = model.predict(FRAME)
    model.set_params(n_estimators=9, warm_start=True, blend="auto", max_depth=1, learning_rate=1)
    assert model.set_params(l2_regularization=0).fit(FRAME, Y).settings_["blend"] is None
    leaves = model.apply(FRAME)[:, -1].ravel()
    wanted = pd.Series(Y - before).groupby(leaves).transform("mean")
    np.testing.assert_allclose(model.predict(FRAME) - before, wanted, atol=1e-5)
    with pytest.raises(ValueError, match="cannot add or change blend"):
        model.set_params(n_estimators=10, blend=BLEND).fit(FRAME, Y)


def test_it_is_monotone_if_its_members_are():
    model = GradientBoostingRegressor(n_estimators=30, blend=BLEND, monotonic_cst=[0, 1, 0, 0])
    rows = np.repeat(X[:20], 50, axis=0)
    rows[:, 1] = np.tile(np.linspace(-3, 3, 50), 20)
    steps = np.diff(model.fit(X, Y).predict(rows).reshape(20, 50))
    assert steps.min() >= 0 < steps.max()


def test_tuning_keeps_to_what_the_members_give():
    members = [{"learning_rate": 0.1, "max_features_per_node": 0.5}, {"learning_rate": 0.1}]
    model = GradientBoostingRegressor(effort="fast", blend=members).fit(X, Y)
    assert (model.learning_rate_, model.settings_["grow_policy"]) == (0.1, "leafwise")
    assert model.n_estimators_ < 1.3 * len(model.history_["trial_root_mean_squared_error"])


def test_the_settings_and_the_summary_show_the_members():
    model = reloaded(GradientBoostingRegressor(n_estimators=3, blend=BLEND).fit(X, Y))
    assert model.settings_["blend"] == BLEND
    assert "Blend: 70% depth-wise depth 2; 30% leaf-wise 9 leaves." in model.summary()


@cases(
    ("settings", "message"),
    {
        "no list": ({"blend": {"weight": 1}}, "a list of dicts"),
        "weight": ({"blend": [{"weight": 0}]}, "member's weight is 0, but"),
        "not a number": ({"blend": [{"weight": np.nan}]}, "member's weight is nan, but"),
        "rounds": ({"blend": [{"rounds": 0.5}]}, "member's rounds is 0.5, but"),
        "sum": ({"blend": [{"weight": 1}, {"weight": 1}]}, "add up to 2, but"),
        "some": ({"blend": [{"rounds": 300}, {}]}, "'rounds' for only some members"),
        "auto": ({"blend": [{"min_samples_leaf": "auto"}]}, "min_samples_leaf is 'auto'"),
        "shared": ({"blend": [{"max_bins": 9}]}, "'max_bins', which is no setting that members"),
        "range": ({"blend": [{"max_depth": 0}]}, "max_depth is 0, but"),
        "statistics": ({"blend": [{"category_statistics": True}]}, "estimator needs that too"),
        "many": ({"blend": [{}] * 33}, "33 members, but the limit is 32"),
        "dart": ({"blend": BLEND, "booster": "dart"}, "blend needs booster='tree'"),
    },
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        GradientBoostingRegressor(n_estimators=2, **settings).fit(X, Y)
