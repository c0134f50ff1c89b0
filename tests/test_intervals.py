"""Prediction intervals cover what they promise."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sapwood
from sapwood import GradientBoostingRegressor
from support import FAMILIES, base, cases, reloaded, shared_file

REGRESSORS = {k: v for k, v in FAMILIES.items() if k.endswith("Regressor") and "Stack" not in k}


def fanning(rows, seed):
    """The noise is skewed, and grows with the first column."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 2))
    return X, 10 * X[:, 0] + (0.1 + X[:, 0]) * rng.exponential(size=rows)


def covered(model, X, y, coverage, **more):
    low, high = np.moveaxis(model.predict_interval(X, coverage, **more), -1, 0)
    return (low <= y) & (y <= high)


@cases("model", REGRESSORS)
def test_any_regressor_can_be_calibrated_and_saved(model):
    model, (X, y) = clone(model).fit(*fanning(500, 0)), fanning(20_000, 2)
    with pytest.raises(ValueError, match=r"calibrate\(X, y\)"):
        model.predict_interval(X)
    before = model.predict(X)
    model = reloaded(model.calibrate(*fanning(8000, 1)))
    np.testing.assert_array_equal(model.predict(X), before)
    for coverage in (0.5, 0.8, 0.95):
        assert covered(model, X, y, coverage).mean() == pytest.approx(coverage, abs=0.02)


@cases(
    "model",
    {
        "defaults": GradientBoostingRegressor(),
        "early stopping": GradientBoostingRegressor(early_stopping=True, validation_fraction=0.4),
        "out of bag": sapwood.RandomForestRegressor(oob_score=True, min_samples_leaf=20),
    },
)
def test_a_fit_that_held_rows_out_is_ready_and_follows_the_noise(model):
    model, (X, y) = clone(model).fit(*fanning(12_000, 0)), fanning(20_000, 1)
    inside, calm = covered(model, X, y, 0.8), X[:, 0] < 0.3
    assert inside.mean() == pytest.approx(0.8, abs=0.02)
    assert inside[calm].mean() == pytest.approx(inside[~calm].mean(), abs=0.05)


def test_the_bounds_are_the_order_statistics_of_the_errors():
    model = sapwood.DecisionTreeRegressor().fit([[0]], [100]).calibrate([[0]] * 19, range(1, 20))
    np.testing.assert_allclose(model.predict_interval([[0]], 0.8), [[2, 18]])
    np.testing.assert_allclose(model.predict_interval([[0]], 0.9), [[1, 19]])
    with pytest.raises(ValueError, match=r"at most 0\.9\. Call calibrate"):
        model.predict_interval([[0]], 0.95)


def test_weights_say_which_rows_matter():
    y = np.linspace(0, 2, 2000)
    model = sapwood.DecisionTreeRegressor().fit([[0]], [0])
    model.calibrate(np.zeros((2000, 1)), y, np.where(y < 1, 3, 1))
    np.testing.assert_allclose(model.predict_interval([[0]], 0.5), [[1 / 3, 1]], atol=0.01)


def test_offsets_and_several_targets_have_intervals():
    (X, y), (X_new, y_new) = fanning(3000, 0), fanning(9000, 1)
    model = GradientBoostingRegressor(n_estimators=30)
    model.fit(X, np.c_[y, -y]).calibrate(X_new[:4000], np.c_[y_new, -y_new][:4000])
    inside = covered(model, X_new[4000:], np.c_[y_new, -y_new][4000:], 0.8)
    assert inside.mean(axis=0) == pytest.approx([0.8, 0.8], abs=0.03)
    model.fit(X, y + 50, offset=50).calibrate(X_new[:4000], y_new[:4000] + 7, offset=7)
    assert covered(model, X_new, y_new + 7, 0.8, offset=7).mean() == pytest.approx(0.8, abs=0.03)


def test_a_refit_forgets_the_errors():
    model = GradientBoostingRegressor(n_estimators=5, warm_start=True).fit(*base())
    model.calibrate(*base(seed=1)).set_params(n_estimators=6).fit(*base())
    with pytest.raises(ValueError, match="no errors from held-out rows"):
        model.predict_interval(base()[0])


def test_a_fit_that_is_cut_short_does_not_take_the_trials_errors():
    model = GradientBoostingRegressor().fit(*base(rows=100), callbacks=[lambda _: True])
    with pytest.raises(ValueError, match="no errors from held-out rows"):
        model.predict_interval(base()[0])


def test_bounds_on_a_positive_target_are_not_negative():
    X, y = base(rows=300)
    model = GradientBoostingRegressor(loss="gamma", n_estimators=30).fit(X, np.exp(y))
    X, y = base(rows=300, seed=1)
    assert model.calibrate(X, np.exp(y)).predict_interval(X).min() == 0


def test_bad_input_is_refused():
    X, y = base()
    model = GradientBoostingRegressor(n_estimators=5).fit(X, y).calibrate(X, y)
    for coverage in (0, 1, 80, np.nan, "0.8", None):
        with pytest.raises(ValueError, match="coverage is"):
            model.predict_interval(X, coverage)
    with pytest.raises(ValueError, match="y has 2 column"):
        model.calibrate(X, np.c_[y, y])
    with pytest.raises(ValueError, match="weight is not 0"):
        model.calibrate(X, y, np.zeros(400))


@pytest.mark.parametrize("name", ["california_housing", "diamonds"])
def test_the_defaults_cover_within_two_points_on_real_tables(name):
    X = pd.read_parquet(shared_file(f"{name}.parquet"))
    y, training = X.pop("target"), X.pop("split") == "train"
    model = GradientBoostingRegressor().fit(X[training], y[training])
    for coverage in (0.8, 0.95):
        found = covered(model, X[~training], y[~training], coverage).mean()
        assert found == pytest.approx(coverage, abs=0.02)
