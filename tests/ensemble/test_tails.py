"""Bins keep a column's tails, gaps and sentinels apart from its ordinary values."""

import numpy as np
import pytest
from sklearn.base import clone

import sapwood
from support import cases

MODELS = {
    "forest": sapwood.RandomForestRegressor(10),
    "extra trees": sapwood.ExtraTreesRegressor(10),
    "booster": sapwood.GradientBoostingRegressor(n_estimators=20, learning_rate=0.5),
}


@cases("model", MODELS)
@pytest.mark.parametrize("side", [-1, 1])
def test_an_effect_in_a_columns_last_fifth_of_a_percent_is_found(model, side):
    X = np.random.default_rng(0).normal(size=(120_000, 1))
    y = side * X[:, 0] > 2.88
    found = clone(model).fit(X[:20_000], y[:20_000]).predict(X[20_000:]) > 0.5
    assert (found & y[20_000:]).sum() > 0.8 * (found | y[20_000:]).sum()


@cases("model", MODELS)
@pytest.mark.parametrize("sentinel", [-1, 0.5, 9999])
def test_a_sentinel_shares_no_bin_with_its_neighbours(model, sentinel):
    X = np.random.default_rng(0).uniform(size=(30_000, 1))
    X[:30] = sentinel
    model = clone(model).fit(X, 10.0 * (X[:, 0] == sentinel))
    np.testing.assert_allclose(model.predict(X[:30]), 10, atol=1)
    assert abs(model.predict(X[30:])).mean() < 0.002


def test_a_heavy_tail_costs_a_forest_little_beside_exact_splits():
    X = np.random.default_rng(0).lognormal(0, 2, size=(20_000, 1))
    binned, exact = (
        sapwood.RandomForestRegressor(10, max_bins=bins).fit(X, X[:, 0]).score(X, X[:, 0])
        for bins in (255, None)
    )
    assert binned > exact - 0.01


@cases("model", MODELS)
def test_later_dates_are_not_predicted_from_the_last_few_rows(model):
    times = np.datetime64("2024-01-01") + np.arange(20_001).astype("m8[h]")
    y = 1.0 * (np.arange(20_000) >= 19_985)
    by_instant = clone(model).set_params(calendar_features=False).fit(times[:-1, None], y)
    assert by_instant.predict(times[-1:, None])[0] < 0.6
    # Calendar parts can single out the last day, whose next hour is then like it.
    later = times[-1] + np.arange(24, 24 * 60).astype("m8[h]")
    assert clone(model).fit(times[:-1, None], y).predict(later[:, None]).mean() < 0.6
