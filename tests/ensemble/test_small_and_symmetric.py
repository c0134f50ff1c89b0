"""A booster learns from a few rows, from a rare class, and where no first split gains."""

import itertools

import numpy as np
import pytest
from sklearn.metrics import log_loss

from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import base, cases, saved_bytes

WAYS = {
    "trials": {},
    "leaf-wise": {"n_estimators": 100},
    "depth-wise": {"n_estimators": 100, "max_depth": 4},
    "symmetric": {"n_estimators": 100, "grow_policy": "symmetric"},
    "exact": {"n_estimators": 100, "split_method": "exact"},
}


def grid(values, columns, copies=1):
    return np.tile(list(itertools.product(values, repeat=columns)), (copies, 1))


@pytest.mark.parametrize("rows", [6, 12, 20, 39])
@pytest.mark.parametrize("rounds", ["auto", 100])
def test_a_line_is_learnt_from_a_few_rows(rows, rounds):
    X, new = np.linspace(0, 1, rows)[:, None], np.linspace(0, 1, 100)[:, None]
    model = GradientBoostingRegressor(n_estimators=rounds).fit(X, 3 * X[:, 0])
    assert model.score(new, 3 * new[:, 0]) > 0.85


def test_noise_in_a_few_rows_is_not_taken_for_signal():
    rng, losses = np.random.default_rng(0), []
    for _ in range(4):
        X, y = rng.normal(size=(330, 4)), np.arange(330) % 2
        model = GradientBoostingClassifier().fit(X[:30], y[:30])
        losses.append(log_loss(y[30:], model.predict_proba(X[30:])))
    assert np.mean(losses) < 1.2 * np.log(2)


@pytest.mark.parametrize(("rows", "least"), [(39, 1), (40, 4), (199, 19), (400, 20)])
def test_the_plain_leaf_size_follows_the_rows_and_is_recorded(rows, least):
    X, y = base(rows=rows)
    model = GradientBoostingRegressor(n_estimators=5).fit(X, y)
    assert model.settings_["min_samples_leaf"] == least
    assert saved_bytes(GradientBoostingRegressor(**model.settings_).fit(X, y)) == saved_bytes(model)


@pytest.mark.parametrize(("rows", "rare"), [(100, 2), (400, 6), (2000, 12)])
@pytest.mark.parametrize("rounds", ["auto", 100])
def test_balanced_weights_find_a_rare_class(rows, rare, rounds):
    X = np.random.default_rng(1).normal(size=(rows + 10_000, 3))
    y = X[:, 1] <= np.sort(X[:rows, 1])[rare - 1]
    model = GradientBoostingClassifier(n_estimators=rounds, class_weight="balanced")
    found = model.fit(X[:rows], y[:rows]).predict(X[rows:])
    assert found[y[rows:]].mean() > 0.95
    assert found[~y[rows:]].mean() < 0.05


@cases("way", WAYS)
@pytest.mark.parametrize(("bits", "idle", "copies"), [(2, 0, 1), (2, 0, 500), (3, 2, 8)])
def test_parity_is_learnt(way, bits, idle, copies):
    X = grid([0, 1], idle + bits, copies)
    y = X[:, idle:].sum(axis=1) % 2
    assert GradientBoostingClassifier(**way).fit(X, y).score(X, y) == 1


@cases("way", WAYS)
@pytest.mark.parametrize("slope", [0, 2])
def test_a_product_on_a_grid_is_learnt(way, slope):
    X = grid(np.arange(-7, 8), 2)
    y = 50 + X[:, 0] * X[:, 1] + slope * X[:, 0]
    assert GradientBoostingRegressor(**way).fit(X, y).score(X, y) > 0.95


def test_splits_that_lead_to_no_gain_are_not_kept():
    X = grid([0, 1], 3, 20)
    model = GradientBoostingRegressor(n_estimators=3).fit(X[:, :2], X[:, 2])
    assert not model.apply(X[:, :2]).any()


def test_a_least_gain_holds_for_the_first_split_too():
    X = grid([0, 1], 2, 50)
    model = GradientBoostingRegressor(n_estimators=3, min_split_gain=0.1)
    assert (model.fit(X, X[:, 0] ^ X[:, 1]).predict(X) == 0.5).all()


@cases("way", WAYS)
def test_parity_is_learnt_beside_a_plain_effect(way):
    X = grid([0, 1], 3, 100)
    y = (X[:, 0] ^ X[:, 1]) + 2 * X[:, 2]
    assert GradientBoostingRegressor(**way).fit(X, y).score(X, y) > 0.99
