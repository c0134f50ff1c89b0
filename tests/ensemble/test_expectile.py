"""Expectile loss against SciPy's expectile, the defining equation and a custom loss."""

import numpy as np
import pytest
from scipy.stats import expectile

from sapwood import GradientBoostingRegressor
from support import base, reloaded

X, Y = base()
WEIGHTS = np.random.default_rng(0).integers(1, 4, len(Y))


def booster(level, **settings):
    settings = {"n_estimators": 10} | settings
    return GradientBoostingRegressor(loss="expectile", quantile=level, **settings)


def asymmetry(y, predicted, level):
    return 2 * abs(level - (y < predicted))


def mean_loss(y, predicted, level):
    return np.average(asymmetry(y, predicted, level) * (y - predicted) ** 2, weights=WEIGHTS)


@pytest.mark.parametrize("level", [1e-6, 0.1, 0.5, 0.8, 0.999])
def test_the_base_score_solves_the_defining_equation(level):
    y = np.exp(Y / 2)
    start = booster(level, n_estimators=1).fit(X, y, WEIGHTS).predict(X[:1], n_estimators=0)[0]
    above, below = WEIGHTS @ (y - start).clip(0), WEIGHTS @ (start - y).clip(0)
    assert level * above == pytest.approx((1 - level) * below, rel=1e-9)
    assert start == pytest.approx(expectile(y, level, weights=WEIGHTS))


@pytest.mark.parametrize("level", [0.15, 0.9])
def test_the_model_is_that_of_a_custom_loss_with_the_same_formula(level):
    def loss(y, score):
        return asymmetry(y, score, level) * (score - y), asymmetry(y, score, level)

    start = expectile(Y, level, weights=WEIGHTS)
    oracle = GradientBoostingRegressor(loss=loss, n_estimators=10).fit(X, Y, WEIGHTS, offset=start)
    predicted = booster(level).fit(X, Y, WEIGHTS).predict(X)
    np.testing.assert_allclose(predicted, oracle.predict(X, offset=start), atol=1e-5)


def test_the_level_one_half_is_squared_error():
    squared = GradientBoostingRegressor(n_estimators=10).fit(X, Y)
    np.testing.assert_allclose(booster(0.5).fit(X, Y).predict(X), squared.predict(X), atol=1e-9)


@pytest.mark.parametrize("kind", ["tree", "linear"])
def test_each_group_converges_to_its_own_expectile(kind):
    group = (X[:, :1] > 0).astype(float)
    model = booster(0.85, booster=kind, n_estimators=60, learning_rate=0.5, l2_regularization=0)
    wanted = [expectile(Y[group[:, 0] == x], 0.85) for x in (0, 1)]
    np.testing.assert_allclose(model.fit(group, Y).predict([[0.0], [1.0]]), wanted, atol=1e-5)


def test_several_levels_never_cross_and_are_scored_by_their_own_loss():
    levels = [0.1, 0.49, 0.5]
    model = reloaded(booster(levels, metrics="loss").fit(X, Y, WEIGHTS))
    predicted = model.predict(X)
    assert predicted.shape == (len(Y), 3)
    assert (np.diff(predicted) >= 0).all()
    left = np.array([mean_loss(Y, *pair) for pair in zip(predicted.T, levels, strict=True)])
    whole = [mean_loss(Y, expectile(Y, x, weights=WEIGHTS), x) for x in levels]
    assert model.history_["train_mean_expectile_loss"][-1] == pytest.approx(left.mean())
    assert model.score(X, Y, WEIGHTS) == pytest.approx(np.mean(1 - left / whole))


def test_a_tuned_model_has_shap_values_and_intervals():
    model = GradientBoostingRegressor(loss="expectile", quantile=0.8).fit(*base(rows=1000, seed=1))
    explained = model.shap_values(X).sum(axis=1) + model.expected_value_
    np.testing.assert_allclose(explained, model.predict(X), atol=1e-9)
    low, high = model.predict_interval(X, 0.8).T
    assert np.mean((low <= Y) & (high >= Y)) == pytest.approx(0.8, abs=0.08)
