"""An interval's width follows the inputs, and allows for new groups and later times."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sapwood
from sapwood import GradientBoostingRegressor
from sapwood.interop import to_json
from support import as_words, cases, reloaded, saved_bytes

FEW = {"n_estimators": 20, "learning_rate": 0.3, "max_depth": 2, "n_jobs": 1}


def halves(rows, seed, draw=np.random.Generator.standard_normal, calm=0.2):
    """The noise follows the second column, and the mean follows the first."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    return X, 3 * X[:, 0] + draw(rng, size=rows) * np.where(X[:, 1] > 0.5, 2, calm)


def covered(model, X, y, **more):
    low, high = np.moveaxis(model.predict_interval(X, 0.9, **more), -1, 0)
    return (low <= y) & (y <= high)


def widths(model, X):
    return np.diff(model.predict_interval(X, 0.9))[..., 0]


def assert_each_half_is_covered(model, X, y, **more):
    inside, noisy = covered(model, X, y, **more), X[:, 1] > 0.5
    assert [inside[noisy].mean(), inside[~noisy].mean()] == pytest.approx([0.9, 0.9], abs=0.04)


def predicting_zero(X):
    """Its errors are the targets, so a test can choose them."""
    return sapwood.DecisionTreeRegressor().fit(X[:50], np.zeros(len(X[:50])))


def with_validation(model, X, y):
    return model.fit(X[:1500], y[:1500], X_val=X[1500:], y_val=y[1500:])


@cases(
    "fit",
    {
        "trials": lambda X, y: GradientBoostingRegressor(learning_rate=0.3, n_jobs=1).fit(X, y),
        "trials without bins": lambda X, y: GradientBoostingRegressor(
            learning_rate=0.3, max_depth=2, split_method="exact", n_jobs=1
        ).fit(X, y),
        "validation": lambda X, y: with_validation(GradientBoostingRegressor(**FEW), X, y),
        "early stopping": lambda X, y: GradientBoostingRegressor(
            early_stopping=True, validation_fraction=0.5, **FEW
        ).fit(X, y),
        "cv": lambda X, y: sapwood.cv(GradientBoostingRegressor(**FEW), X, y, cv=2).estimators[0],
        "out of bag": lambda X, y: sapwood.RandomForestRegressor(
            30, oob_score=True, min_samples_leaf=50, n_jobs=1
        ).fit(X, y),
        "calibrate": lambda X, y: predicting_zero(X).fit(X[:1500], 3 * X[:1500, 0]).calibrate(X, y),
    },
)
def test_every_source_of_errors_gives_each_half_its_coverage(fit):
    model, (X, y) = fit(*halves(4000, 0)), halves(8000, 1)
    assert_each_half_is_covered(model, X, y)
    np.testing.assert_array_equal(reloaded(model).predict_interval(X), model.predict_interval(X))
    np.testing.assert_array_equal(model.predict_interval(X[:1]), model.predict_interval(X)[:1])


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_heavy_tails_and_an_outlier_do_not_hide_the_scale(unit):
    (X, y), (X_new, y_new) = (halves(4000, x, np.random.Generator.standard_cauchy) for x in (0, 1))
    y[0] = 1e12
    model = predicting_zero(X).calibrate(X, (y - 3 * X[:, 0]) * unit)
    assert_each_half_is_covered(model, X_new, (y_new - 3 * X_new[:, 0]) * unit)


def test_rows_that_have_no_error_get_narrow_intervals():
    X, y = halves(2000, 0, calm=0)
    model = predicting_zero(X).calibrate(X, y - 3 * X[:, 0])
    assert widths(model, X[X[:, 1] < 0.45]).max() < widths(model, X[X[:, 1] > 0.55]).min() / 20
    assert not model.calibrate(X, np.zeros(2000)).predict_interval(X).any()


def test_only_the_target_whose_noise_varies_gets_a_scale():
    (X, y), plain = halves(3000, 0), np.random.default_rng(1).normal(size=3000)
    model = sapwood.DecisionTreeRegressor().fit(X[:2], np.zeros((2, 2)))
    found = widths(model.calibrate(X, np.c_[plain, y - 3 * X[:, 0]]), X)
    np.testing.assert_array_equal(found[:, 0], widths(predicting_zero(X).calibrate(X, plain), X))
    assert np.median(found[X[:, 1] > 0.5, 1]) > 7 * np.median(found[X[:, 1] < 0.5, 1])


def test_offsets_and_weights_are_honoured():
    (X, y), (X_new, y_new) = halves(6000, 0), halves(8000, 1)
    model = GradientBoostingRegressor(**FEW).fit(X[:2000], y[:2000] + 9, offset=9)
    is_wrong = np.arange(6000) % 2 == 0
    y[is_wrong] = 20 * np.random.default_rng(2).normal(size=3000) * (X[is_wrong, 1] < 0.5)
    model.calibrate(X, y - 4, np.where(is_wrong, 1e-4, 1), offset=-4)
    assert_each_half_is_covered(model, X_new, y_new - 4, offset=-4)


def test_rows_of_weight_zero_and_threads_change_nothing():
    X, y = halves(3000, 0)
    model, kept = predicting_zero(X), np.arange(3000) % 3 > 0
    wanted = saved_bytes(model.calibrate(X[kept], y[kept]))
    assert saved_bytes(model.calibrate(X, y, kept * 1.0)) == wanted
    one, two = (GradientBoostingRegressor(**FEW | {"n_jobs": n}) for n in (1, 2))
    assert saved_bytes(with_validation(one, X, y)) == saved_bytes(with_validation(two, X, y))


def test_a_large_table_is_sampled():
    X, y = halves(60_000, 0)
    model = predicting_zero(X).calibrate(X, y - 3 * X[:, 0])
    assert_each_half_is_covered(model, X, y - 3 * X[:, 0])
    root = json.loads(to_json(model))["scaled_calibration"]["scale"]["trees"][0]["nodes"][0]
    assert root["rows"] == pytest.approx(20_000, rel=0.05)


def test_the_scale_uses_calendar_parts_and_words_and_saves_them_once():
    rng = np.random.default_rng(0)
    words = rng.choice(as_words(np.arange(400)), (4000, 8))
    words[:, 0] = np.where(is_rough := rng.random(4000) < 0.5, "rough", "calm")
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 4000), "D")
    X = pd.DataFrame({"note": list(map(" ".join, words)), "day": day})
    noise = np.where(day.day_of_week > 4, 5, 1) * np.where(is_rough, 3, 1)
    y = 3 * is_rough + noise * rng.normal(size=4000)
    model = with_validation(GradientBoostingRegressor(**FEW), X, y)
    plain = len(saved_bytes(clone(model).fit(X[:1500], y[:1500])))
    for calibrates in (False, True):
        found = widths(model.calibrate(X[1500:], y[1500:]) if calibrates else reloaded(model), X)
        assert np.median(found / noise) == pytest.approx(3.3, rel=0.15)
        assert np.corrcoef(found, noise)[0, 1] > 0.9
    document = json.loads(to_json(model))
    knots = sum(len(band["errors"]) for band in document["scaled_calibration"]["bands"])
    trees = len(document["scaled_calibration"]["scale"]["trees"])
    assert len(saved_bytes(model)) < plain + 16 * knots + 260 * trees + 1000


@cases("column", {"a date": lambda t: t.astype("M8[D]"), "a counter": lambda t: t})
def test_the_last_rows_do_not_set_the_width_of_later_ones(column):
    (X, y), t = halves(3000, 0), np.arange(3000)
    errors = (y - 3 * X[:, 0]) * np.where(t < 1500, 1, 0.5) * np.where(t < 2900, 1, 0.01)
    table = pd.DataFrame({"x": X[:, 1], "t": column(t)})
    model = predicting_zero(table).calibrate(table, errors, time="t")
    found = widths(model, table.assign(t=column(t + 5000)))
    assert np.ptp(found) > 1
    np.testing.assert_array_equal(found, widths(model, table))


def customers(count, rng, rows=10):
    X = np.repeat(rng.normal(size=(count, 4)), rows, 0)
    errors = np.repeat(rng.normal(size=count), rows) + 0.2 * rng.normal(size=count * rows)
    order = rng.permutation(count * rows)
    return X[order], errors[order], np.repeat(np.arange(count), rows)[order]


def test_few_groups_seldom_leave_new_ones_uncovered():
    rng, found = np.random.default_rng(0), []
    X_new, y_new, _ = customers(3000, rng, rows=1)
    for _ in range(40):
        X, y, groups = customers(50, rng)
        model = predicting_zero(X).calibrate(X, y, groups=groups)
        found.append(covered(model, X_new, y_new).mean())
    assert np.mean(np.array(found) < 0.85) <= 0.1
    assert np.mean(found) < 0.95


def test_bands_of_few_groups_differ_only_where_the_errors_do():
    X, errors, groups = customers(200, np.random.default_rng(0))
    model, is_high = sapwood.DecisionTreeRegressor().fit(X, X[:, 0]), X[:, 0] > 0
    flat = widths(model.calibrate(X, X[:, 0] + errors, groups=groups), X)
    assert flat.max() < 1.2 * flat.min()
    fanning = widths(model.calibrate(X, X[:, 0] + errors * np.exp(X[:, 0]), groups=groups), X)
    assert fanning[is_high].mean() > 3 * fanning[~is_high].mean()


def test_repeated_customers_are_found_among_the_held_out_rows():
    rng = np.random.default_rng(0)
    X, y, groups = customers(100, rng)
    X = np.c_[X, rng.normal(size=len(X))]
    model = GradientBoostingRegressor(**FEW).fit(X, y * 0, X_val=X, y_val=y)
    wanted = predicting_zero(X).calibrate(X, y, groups=groups).predict_interval(X)
    np.testing.assert_array_equal(model.predict_interval(X), wanted)
    np.testing.assert_array_equal(model.calibrate(X, y).predict_interval(X), wanted)
    model.set_params(validation="shuffle").fit(X, y * 0, X_val=X, y_val=y)
    assert np.ptp(widths(model, X)) > 1  # the scale has then memorized the customers


def test_known_ids_get_narrower_intervals_than_new_ones():
    rng = np.random.default_rng(0)
    levels = rng.normal(size=4000)

    def rows(ids):
        X = pd.DataFrame({"id": as_words(ids), "x": rng.normal(size=len(ids))})
        return X, (X["x"] + levels[ids] + 0.2 * rng.normal(size=len(ids))).to_numpy()

    model = GradientBoostingRegressor(learning_rate=0.3, n_jobs=1)
    model = reloaded(model.fit(*rows(rng.integers(0, 150, 3000))))
    known, new = rows(rng.integers(0, 150, 3000)), rows(np.arange(150, 4000))
    assert 0.87 < covered(model, *known).mean() < 0.97
    assert 0.85 < covered(model, *new).mean() < 0.97
    assert widths(model, known[0]).mean() < widths(model, new[0]).mean() / 2


def test_a_level_that_wanders_is_allowed_for():
    rng, X, found = np.random.default_rng(0), np.zeros((1000, 1)), []
    for _ in range(40):
        y, later = rng.normal(size=(2, 1000)).cumsum(1) / 30 + rng.normal(size=(2, 1000))
        both = (predicting_zero(X).calibrate(X, y, time=x) for x in (None, np.arange(1000)))
        found.append([covered(model, X, later).mean() for model in both])
    unaware, aware = np.mean(found, axis=0)
    assert unaware < 0.85
    assert 0.87 < aware < 0.95


@pytest.mark.parametrize("argument", ["groups", "time"])
def test_independent_rows_keep_their_widths(argument):
    rng = np.random.default_rng(0)
    X, y = rng.random((4000, 3)), rng.exponential(size=4000) - 1
    model = predicting_zero(X)
    wanted = model.calibrate(X, y).predict_interval(X)
    assert np.ptp(wanted, axis=0).max() == 0
    model.calibrate(X, y, **{argument: np.arange(4000) // 10})
    np.testing.assert_allclose(model.predict_interval(X), wanted, atol=0.05)


def test_a_quantiles_bias_is_not_taken_for_drift():
    X, y = np.zeros((2000, 1)), np.random.default_rng(0).normal(size=2000)
    model = GradientBoostingRegressor(loss="quantile", quantile=0.9, n_estimators=1).fit(X, y)
    found = model.calibrate(X, y, time=np.arange(2000)).predict_interval(X[:1])
    np.testing.assert_allclose(found, [np.quantile(y, [0.05, 0.95])], atol=0.1)


def test_json_gives_the_same_intervals():
    X, y = halves(2000, 0)
    model = predicting_zero(X).calibrate(X, y)
    document = json.loads(to_json(model))
    assert document["calibration"] == []
    (band,), scale = document["scaled_calibration"].values()

    def leaf(nodes, row, node=0):
        while "rules" in nodes[node]:
            (rule,) = nodes[node]["rules"]
            node = nodes[node]["children"][int(row[rule["feature"]] > rule["thresholds"][0])]
        return nodes[node]["values"][0]

    scores = [sum(leaf(tree["nodes"], row) for tree in scale["trees"]) for row in X[:50]]
    ends = np.interp([0.05, 0.95], band["shares"], band["errors"])
    wanted = np.outer(np.exp(scale["base_scores"] + np.array(scores)), ends)
    np.testing.assert_allclose(model.predict_interval(X[:50]), wanted)
