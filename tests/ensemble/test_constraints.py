"""Monotone and interaction constraints, and the sampling of columns."""

import numpy as np
import pandas as pd
import pytest

from sapwood import GradientBoostingClassifier, GradientBoostingRanker, GradientBoostingRegressor
from support import cases, reloaded, splits_of

WAYS = {
    "hist": {},
    "exact": {"split_method": "exact", "l1_regularization": 0.5},
    "approx": {"split_method": "approx", "max_bins": 20, "criterion": "friedman"},
    "symmetric": {"grow_policy": "symmetric"},
    "dart with goss": {"booster": "dart", "sampling": "goss", "subsample": 0.5, "skip_drop": 0},
}
LEARNERS = {
    **{
        loss: (GradientBoostingRegressor, {"loss": loss})
        for loss in ("squared_error", "absolute_error", "huber", "poisson", "gamma", "tweedie")
    },
    "quantiles": (GradientBoostingRegressor, {"loss": "quantile", "quantile": [0.2, 0.3, 0.9]}),
    "custom": (GradientBoostingRegressor, {"loss": lambda y, raw: (np.tanh(raw - y), 0.5)}),
    "log_loss": (GradientBoostingClassifier, {}),
    "lambdarank": (GradientBoostingRanker, {}),
}


def wavy(rows=1500):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (rows, 6))
    y = (
        X[:, 0]
        + np.sin(4 * X[:, 0])
        - X[:, 1]
        + np.cos(5 * X[:, 1])
        + X[:, 2] * X[:, 3]
        + X[:, 4] * (1 + X[:, 5])
    )
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, np.exp((y + rng.normal(size=rows)) / 4)


@cases("way", WAYS)
@cases(("kind", "settings"), LEARNERS)
def test_a_monotone_constraint_is_never_violated(kind, settings, way):
    X, y = wavy()
    more = {"qid": np.arange(len(y)) % 50} if kind is GradientBoostingRanker else {}
    model = kind(
        n_estimators=12,
        learning_rate=0.4,
        min_samples_leaf=5,
        monotonic_cst={0: 1, 1: -1},
        **settings,
        **way,
    )
    model.fit(X, y > 1 if kind is GradientBoostingClassifier else y, **more)
    answer = getattr(model, "decision_function", model.predict)
    for column, sign in [(0, 1), (1, -1)]:
        grid = np.repeat(X[:60], 102, axis=0)
        grid[:, column] = np.tile([-np.inf, *np.linspace(-2.1, 2.1, 100), np.inf], 60)
        steps = sign * np.diff(answer(grid).reshape(60, 102, -1), axis=1)
        assert steps.min() >= 0
        assert (steps > 0).mean() > 0.01


@cases("way", {name: WAYS[name] for name in ("hist", "exact", "symmetric")})
@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_column_may_still_set_its_missing_values_apart(way, sign):
    X = np.repeat([1, 2, np.nan], 100)[:, None]
    model = GradientBoostingRegressor(monotonic_cst=[sign], **way).fit(X, np.isnan(X[:, 0]))
    np.testing.assert_allclose(model.predict([[1], [2], [np.nan]]), [0, 0, 1], atol=0.01)


def test_a_constraint_with_no_meaning_is_refused():
    X = pd.DataFrame({"size": np.arange(90), "city": ["a", "b", "c"] * 30})
    with pytest.raises(ValueError, match="column 'city', whose categories have no order"):
        GradientBoostingRegressor(monotonic_cst={"city": 1}).fit(X, X["size"])
    with pytest.raises(ValueError, match="more than two classes"):
        GradientBoostingClassifier(monotonic_cst={"size": 1}).fit(X, X["city"])


def paths_of(model):
    return {
        frozenset((*path, own))
        for tree in range(model.n_estimators_)
        for path, own, _ in splits_of(model, tree)
    }


@cases("way", WAYS)
def test_every_path_keeps_within_one_interaction_group(way):
    X, y = wavy()
    X = pd.DataFrame(X, columns=list("abcdef")).assign(constant=1)[["constant", *"abcdef"]]
    model = GradientBoostingRegressor(
        n_estimators=40, interaction_cst=[{"a", "c"}, {"c", "d", "b"}], **way
    ).fit(X, y)
    groups, paths = [{1, 3}, {2, 3, 4}, {5, 6}], paths_of(model)
    assert all(any(path <= group for group in groups) for path in paths)
    assert set(map(frozenset, groups)) <= paths
    assert reloaded(model).interaction_cst == [["a", "c"], ["b", "c", "d"], ["constant", "e", "f"]]


@cases("way", WAYS)
@pytest.mark.parametrize(("word", "most"), [("no_interactions", 1), ("pairwise", 2)])
def test_a_word_limits_the_columns_on_a_path(way, word, most):
    model = GradientBoostingRegressor(n_estimators=10, interaction_cst=word, **way).fit(*wavy())
    assert max(map(len, paths_of(model))) == most


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_columns_are_sampled_for_the_tree_then_the_level_then_the_node(method):
    X = np.random.default_rng(0).normal(size=(3000, 12))

    def by_level(**settings):
        model = GradientBoostingRegressor(
            n_estimators=1, max_depth=7, split_method=method, **settings
        )
        splits = splits_of(model.fit(X, X.sum(axis=1)), 0)
        return [{own for path, own, _ in splits if len(path) == depth} for depth in range(7)]

    levels = by_level(max_features=6, max_features_per_level=0.5, max_features_per_node=1)
    assert max(map(len, levels)) == 3 < len(set.union(*levels)) <= 6
    assert max(map(len, by_level(max_features_per_node=1))) > 6
