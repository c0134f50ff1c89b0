"""Exact and approximate search, symmetric trees, wide bins and sparse tables."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn import ensemble

from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import (
    DISTINCT_VALUES,
    THOROUGH,
    assert_predicts,
    base,
    both_estimators,
    cases,
    levels,
    mixed,
    run_python,
    saved_bytes,
    scores,
    splits_of,
)

METHODS = {
    "exact": {"split_method": "exact"},
    "approx": {"split_method": "approx"},
    "approx by node": {"split_method": "approx", "proposal": "node"},
    "symmetric": {"grow_policy": "symmetric"},
    "wide bins": {"max_bins": 5000},
}


def assert_same_groups(leaves, others):
    """Each tree divides the rows alike."""
    for own, other in zip(*(x.reshape(len(x), -1).T for x in (leaves, others)), strict=True):
        assert len(set(zip(own, other, strict=True))) == len(set(own)) == len(set(other))


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize(("gamma", "alpha"), [(0, 0), (1.5, 0), (0.3, 0.4)])
@pytest.mark.parametrize("loss", ["reg:squarederror", "binary:logistic"])
def test_the_exact_method_gives_xgboosts_trees(loss, gamma, alpha, gaps):
    kind = GradientBoostingClassifier if "binary" in loss else GradientBoostingRegressor
    X, y = base(kind, rows=1500)
    rng = np.random.default_rng(1)
    X = np.where(rng.random(X.shape) < gaps, np.nan, X).astype(np.float32)
    weights = rng.uniform(0.5, 2, len(y)).astype(np.float32)  # so that no gains tie
    shared = {"n_estimators": 6, "max_depth": 5, "learning_rate": 0.3, "min_child_weight": 4}
    model = kind(
        split_method="exact",
        min_samples_leaf=1,
        min_split_gain=gamma,
        l1_regularization=alpha,
        **shared,
    )
    model.fit(X, y, weights)
    peer = xgboost.XGBRegressor(
        objective=loss,
        tree_method="exact",
        gamma=gamma,
        reg_alpha=alpha,
        n_jobs=1,
        base_score=np.average(y, weights=weights),
        **shared,
    ).fit(X, y, sample_weight=weights)
    assert_same_groups(model.apply(X), peer.apply(X))
    np.testing.assert_allclose(
        scores(model, X).reshape(len(X), -1)[:, -1], peer.predict(X), atol=2e-5
    )
    if not gaps:
        others = base(kind, seed=1)[0].astype(np.float32)
        assert_same_groups(model.apply(others), peer.apply(others))


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("weighs", [False, True])
def test_the_friedman_criterion_gives_scikit_learns_gradient_boosting(classes, weighs):
    kind = GradientBoostingClassifier if classes else GradientBoostingRegressor
    X, y = base(kind, rows=1000, classes=classes or 2)
    X = X.astype(np.float32)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if weighs else None
    shared = {"n_estimators": 8, "max_depth": 2, "min_samples_leaf": 30}
    model = kind(criterion="friedman", split_method="exact", l2_regularization=0, **shared)
    peer = getattr(ensemble, kind.__name__)(**shared).fit(X, y, weights)
    np.testing.assert_allclose(scores(model.fit(X, y, weights), X), scores(peer, X), atol=1e-5)


@both_estimators
@cases("settings", {name: METHODS[name] for name in ("exact", "approx", "approx by node")})
def test_with_few_values_every_method_divides_the_rows_as_bins_do(kind, settings):
    X, y = mixed(kind, rows=900)
    X = X.round(1).assign(rare=np.where(np.arange(900) % 15 == 0, y - 0.4, 0).round())
    shared = {"n_estimators": 4, "subsample": 1.0, "max_features_per_node": 0.8}
    found, binned = (kind(**shared, **each).fit(X, y) for each in (settings, {}))
    np.testing.assert_array_equal(found.apply(X), binned.apply(X))
    np.testing.assert_array_equal(scores(found, X), scores(binned, X))


def test_approximate_candidates_are_quantiles_of_the_hessians():
    x = np.arange(1000.0)
    weights = np.where(x < 100, 81, 1)  # the first tenth has nine tenths of the weight
    shared = {
        "n_estimators": 1,
        "max_depth": 9,
        "min_samples_leaf": 1,
        "max_bins": 11,
        "l2_regularization": 0,
    }
    cuts = {}
    for proposal in ("tree", "node"):
        model = GradientBoostingRegressor(split_method="approx", proposal=proposal, **shared)
        cuts[proposal] = sorted(
            cut for _, _, cut in splits_of(model.fit(x[:, None], x, weights), 0)
        )
    between = np.diff([weights[x <= cut].sum() for cut in [*cuts["tree"], 999]]) / weights.sum()
    assert len(cuts["tree"]) <= 11
    assert between.max() <= 0.1 + 81 / weights.sum()
    assert len(cuts["node"]) > 100


@cases("settings", METHODS)
@cases("values", DISTINCT_VALUES)
def test_every_method_keeps_distinct_values_apart(settings, values):
    X, y = levels(values)
    assert_predicts(GradientBoostingRegressor(**THOROUGH, **settings).fit(X, y), X, y)


@cases("settings", METHODS)
@pytest.mark.parametrize("sign", [1, -1])
def test_under_every_method_a_new_missing_value_follows_the_heavier_child(settings, sign):
    X = sign * np.repeat([1.0, 2, 3], [30, 30, 200])[:, None]
    model = GradientBoostingRegressor(**settings).fit(X, X[:, 0])
    assert model.predict([[np.nan]]) == model.predict([[3 * sign]])


@both_estimators
@pytest.mark.parametrize("depth", [3, 8, 11])
def test_a_symmetric_tree_has_one_split_a_level_and_its_predictor_equals_a_plain_walk(kind, depth):
    X, y = mixed(kind, rows=6000)
    model = kind(grow_policy="symmetric", max_depth=depth, n_estimators=3, min_samples_leaf=2).fit(
        X, y
    )
    for tree in range(3):
        splits = splits_of(model, tree)
        assert len({split[1:] for split in splits}) <= depth < len(splits)
        assert np.bincount(model.apply(X).reshape(len(X), -1)[:, tree]).tolist().count(1) == 0
    others = mixed(kind, rows=300)[0]
    for answer in (model.apply, lambda rows: scores(model, rows)):
        walked = [answer(others[row : row + 10]) for row in range(0, 300, 10)]
        np.testing.assert_array_equal(answer(others), np.concatenate(walked))


def test_more_than_255_bins_tell_that_many_values_apart():
    X = np.arange(3000)[:, None]
    model = GradientBoostingRegressor(
        n_estimators=1, max_bins=1000, max_leaf_nodes=None, min_samples_leaf=1, l2_regularization=0
    )
    assert len(set(model.fit(X, X[:, 0]).predict(X))) == 1000


def test_min_samples_bin_leaves_no_bin_with_fewer_rows():
    X = np.repeat(np.arange(60), np.arange(60) % 9 + 1)[:, None]
    model = GradientBoostingRegressor(
        n_estimators=1,
        min_samples_bin=7,
        max_leaf_nodes=None,
        min_samples_leaf=1,
        l2_regularization=0,
    )
    sizes = np.unique(model.fit(X, X[:, 0]).predict(X), return_counts=True)[1]
    assert sizes.min() == 7
    assert sizes[:-1].max() < 7 + 9


def test_pruning_keeps_a_weak_split_that_leads_to_strong_ones():
    X = np.random.default_rng(0).integers(0, 2, (400, 2))
    y = X[:, 0] ^ X[:, 1]
    stopped, pruned = (
        GradientBoostingRegressor(min_split_gain=5, prune=prune, **THOROUGH).fit(X, y)
        for prune in (False, True)
    )
    assert stopped.score(X, y) < 0.05 < 0.9 < pruned.score(X, y)


@cases("settings", METHODS | {"hist": {}, "linear": {"booster": "linear"}})
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_input_gives_the_same_model_as_dense(settings, form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 80)) * (rng.random((1500, 80)) < np.geomspace(0.9, 0.005, 80))
    X[:, 70:] = np.eye(10)[rng.integers(0, 10, 1500)]
    y = X @ rng.normal(size=80)
    X[rng.random(X.shape) < 0.002] = np.nan
    models = [GradientBoostingRegressor(n_estimators=3, **settings).fit(x, y) for x in (X, form(X))]
    assert saved_bytes(models[0]) == saved_bytes(models[1])
    np.testing.assert_array_equal(models[0].predict(X), models[0].predict(form(X)))


def test_a_long_sparse_column_gets_the_bins_of_its_dense_form():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150_000, 2)) * (rng.random((150_000, 2)) < [0.5, 0.02])
    models = [
        GradientBoostingRegressor(n_estimators=2).fit(x, X.sum(axis=1))
        for x in (X, sparse.csc_array(X))
    ]
    assert saved_bytes(models[0]) == saved_bytes(models[1])


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_a_sparse_table_of_more_cells_than_could_be_held_is_learnt(method):
    script = """
        import sys
        import numpy as np, sapwood
        from scipy import sparse
        rows, rng = 2_000_000, np.random.default_rng(0)
        places = rng.integers(0, rows, 200_000), rng.integers(0, 100_000, 200_000)
        places[1][:5000] = 77_777
        X = sparse.coo_array((np.ones(200_000), places), (rows, 100_000)).tocsc()
        y = X[:, [77_777]].toarray()[:, 0]
        model = sapwood.GradientBoostingRegressor(n_estimators=1, split_method=sys.argv[1])
        print(model.fit(X, y).feature_importances_.argmax())
    """
    assert run_python(script, method) == "77777"


def test_one_hot_columns_learn_what_their_category_does():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 12, 3000)
    X = pd.get_dummies(pd.Series(codes))
    assert_predicts(GradientBoostingRegressor(**THOROUGH).fit(X, codes), X, codes)
