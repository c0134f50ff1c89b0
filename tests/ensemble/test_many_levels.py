"""A column of many levels is learnt where it has signal, and not memorised where it has none."""

import numpy as np
import pytest

from sapwood import GradientBoostingClassifier, GradientBoostingRegressor


def fit(levels, y, weights=None, *, kind=GradientBoostingRegressor, noise_columns=0, **settings):
    noise = np.random.default_rng(0).normal(size=(len(levels), noise_columns))
    X = np.column_stack([levels, noise])
    return kind(categorical_features=[0], **settings).fit(X, y, weights), X


# With no split the error is 0.5. Other columns spend some leaves on chasing the outlier.
@pytest.mark.parametrize(("noise_columns", "limit"), [(0, 0.05), (5, 0.1)])
@pytest.mark.parametrize(("target", "weight"), [(1e3, 1), (0, 1e3), (0, 1e6)])
def test_one_extreme_row_does_not_stop_the_splits(noise_columns, limit, target, weight):
    levels = np.repeat(np.arange(100), 50)
    y, weights = (levels % 2).astype(float), np.ones(len(levels))
    y[0], weights[0] = target, weight
    model, X = fit(levels, y, weights, noise_columns=noise_columns)
    assert np.median(np.abs(model.predict(X) - y)) < limit


def test_a_few_strong_levels_are_found_among_many():
    levels = np.repeat(np.arange(1000), 100)
    y = np.random.default_rng(1).random(len(levels)) < np.where(levels < 3, 0.9, 0.1)
    model, X = fit(levels, y, kind=GradientBoostingClassifier, n_estimators=100)
    assert model.predict_proba(X[:300])[:, 1].mean() == pytest.approx(y[:300].mean(), abs=0.05)


def test_modest_effects_are_learnt_as_well_as_by_each_levels_mean():
    rng = np.random.default_rng(2)
    levels, effects = np.repeat(np.arange(1000), 20), rng.normal(0, 0.5, 1000)
    y = effects[levels] + rng.normal(size=len(levels))
    model, X = fit(levels, y)
    means = y.reshape(1000, 20).mean(axis=1)
    assert np.mean((model.predict(X[::20]) - effects) ** 2) < 1.1 * np.mean((means - effects) ** 2)


def test_a_column_of_ids_is_never_split_on():
    y = np.random.default_rng(3).normal(size=3000)
    model, _ = fit(np.arange(3000) // 2, y, noise_columns=1)
    assert model.feature_importances_.tolist() == [0, 1]
