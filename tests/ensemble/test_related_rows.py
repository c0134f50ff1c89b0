"""What a booster finds in a table whose rows are not independent, and how it holds them out."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import as_words, cases, reloaded, saved_bytes

QUICK = {"learning_rate": 0.3, "max_depth": 4, "n_jobs": 1}


def findings(model):
    return model._fitted.model.findings()


def customers(who, describe, seed=0):
    """Each customer has a level that only their own rows show. `describe` gives their columns."""
    rng, world = np.random.default_rng(seed), np.random.default_rng(99)
    traits, levels = world.normal(size=(3000, 8)), world.normal(size=3000)
    X = pd.DataFrame({"x": rng.normal(size=len(who)), **describe(who, traits[who])})
    return X, X.x.to_numpy() + levels[who] + 0.3 * rng.normal(size=len(who))


KNOWN = np.random.default_rng(0).permutation(np.repeat(np.arange(150), 8))
NEW = np.arange(1000, 3000)
IDS = {
    "text": lambda who, _: {"id": as_words(who)},
    "numbers": lambda who, _: {"id": who * 7919 % 3001},
    "measurements": lambda _, traits: {"height": traits[:, 0], "width": traits[:, 1]},
}


def coarse(_, traits):
    return {f"trait{i}": np.digitize(traits[:, i], [-0.5, 0.5]) for i in range(8)}


def days(count=1200):
    """The noise of neighbouring days is mostly shared, and the columns drift."""
    rng = np.random.default_rng(0)
    drift = 8 * pd.DataFrame(rng.normal(size=(count + 100, 5))).ewm(alpha=0.03).mean()[100:]
    X = drift.add_prefix("x").reset_index(drop=True)
    noise = np.convolve(rng.normal(size=count + 14), np.ones(15), "valid") / 15**0.5
    return X.assign(day=pd.date_range("2020-01-01", periods=count)), X.x0.to_numpy() + noise


def error(model, X, y):
    return root_mean_squared_error(y, model.predict(X))


def coverage(model, X, y):
    low, high = model.predict_interval(X, 0.9).T
    return np.mean((low <= y) & (y <= high))


def stopped_early(X, y, **per_row):
    model = GradientBoostingRegressor(n_estimators=2, early_stopping=True, n_jobs=1)
    return findings(model.fit(X, y, **per_row))


@cases("describe", IDS)
def test_one_model_serves_known_customers_and_new_ones(describe):
    model = GradientBoostingRegressor(**QUICK).fit(*customers(KNOWN, describe))
    shuffled = GradientBoostingRegressor(validation="shuffle", **QUICK)
    shuffled.fit(*customers(KNOWN, describe))
    known, new = customers(KNOWN, describe, 1), customers(NEW, describe, 2)
    assert error(model, *known) < 1.1 * error(shuffled, *known)
    assert error(model, *new) < 1.08 * np.hypot(1, 0.3)  # the least that is possible
    assert findings(model)["score"] == pytest.approx(error(model, *new), rel=0.15)
    assert coverage(shuffled, *new) < 0.75 < 0.84 < coverage(model, *new)
    assert 0.84 < coverage(model, *known) < 0.98


def test_customers_with_no_id_are_found_by_the_columns_that_they_share():
    model = GradientBoostingRegressor(**QUICK).fit(*customers(KNOWN, coarse))
    found, new = findings(model), customers(NEW, coarse, 1)
    assert json.loads(found["group_columns"]) == list(range(1, 9))
    assert found["shuffled_score"] < 0.8 * found["score"]
    assert error(model, *new) < 1.12 * np.hypot(1, 0.3)
    assert coverage(model, *new) > 0.84


@pytest.mark.parametrize("describe", [IDS["text"], IDS["numbers"], coarse])
def test_what_was_found_is_the_same_on_any_threads_and_the_settings_repeat_it(describe):
    X, y = customers(KNOWN, describe)
    model = GradientBoostingRegressor(**QUICK).fit(X, y)
    padded = pd.concat([X[:50].assign(x=9.0), X]), np.r_[np.full(50, 9), y]
    other = GradientBoostingRegressor(**QUICK | {"n_jobs": 3})
    assert saved_bytes(other.fit(*padded, np.arange(len(y) + 50) >= 50)) == saved_bytes(model)
    both = customers(np.r_[KNOWN, NEW], describe)[0]
    again = GradientBoostingRegressor(**model.settings_).fit(X, y)
    np.testing.assert_array_equal(again.predict(both), reloaded(model).predict(both))


@pytest.mark.parametrize("describe", [IDS["text"], coarse])
def test_a_dataset_gives_what_its_table_gives(describe):
    X, y = customers(KNOWN, describe)
    binned = GradientBoostingRegressor(**QUICK).fit(sapwood.Dataset(X, y))
    assert saved_bytes(binned) == saved_bytes(GradientBoostingRegressor(**QUICK).fit(X, y))


@pytest.mark.parametrize("jitter", [0, 0.02])
def test_oversampled_rows_do_not_reward_memorising(jitter):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 6))
    y = rng.random(5000) < expit(X[:, 0] - 2)
    rows = rng.permutation(np.r_[0:800, np.tile(np.flatnonzero(y[:800]), 2)])
    table = X[rows] + jitter * rng.normal(size=(len(rows), 6))
    model, shuffled = (
        GradientBoostingClassifier(validation=how, **QUICK).fit(table, y[rows])
        for how in ("auto", "shuffle")
    )
    assert findings(model)["groups"] == "copies"
    ours, theirs = (log_loss(y[800:], m.predict_proba(X[800:])) for m in (model, shuffled))
    assert ours < 0.95 * theirs


@cases(
    "change",
    {
        "sorted dates": lambda X: X,
        "the latest first": lambda X: X[::-1],
        "shuffled dates": lambda X: X.sample(frac=1, random_state=0),
        "numbered days": lambda X: X.assign(day=X.index),
        "no time": lambda X: X.drop(columns="day"),
    },
)
def test_neighbouring_days_are_held_out_by_time(change):
    X, y = days()
    past, future = change(X[:800]), change(X[800:])
    model, shuffled = (
        GradientBoostingRegressor(validation=how, **QUICK).fit(past, y[past.index])
        for how in ("auto", "shuffle")
    )
    assert findings(model)["validation"] == "time"
    assert coverage(shuffled, future, y[future.index]) < 0.7
    assert coverage(model, future, y[future.index]) > 0.82


@pytest.mark.parametrize("settings", [{}, {"early_stopping": True}])
def test_counts_are_divided_and_not_held_out_by_cell(settings):
    rng = np.random.default_rng(0)
    a, b, y = np.indices((8, 8, 2)).reshape(3, -1)
    rate = np.repeat(rng.uniform(0.1, 0.9, 64), 2)  # no cell says anything of another
    yes = np.repeat(rng.binomial(400, rate[::2]), 2)
    X = pd.DataFrame({"a": as_words(a), "b": as_words(b)})
    model = GradientBoostingClassifier(min_samples_leaf=1, n_jobs=1, **settings)
    model.fit(X, y, np.where(y, yes, 400 - yes))
    assert findings(model)["validation"] == "counts"
    assert root_mean_squared_error(rate, model.predict_proba(X)[:, 1]) < 0.035


@cases(
    "make",
    {
        "numbers": lambda X, y: (X, y),
        "few values": lambda X, y: (X.round(), y),
        "two columns": lambda X, y: (X[:, :2], y),
        "sorted by the target": lambda X, y: (X[np.argsort(y)], np.sort(y)),
        "columns that repeat each other": lambda X, y: (np.c_[X, X].round(), y),
        "clusters": lambda X, y: (X.round() + 0.1 * X, y),
    },
)
def test_independent_rows_are_shuffled(make):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] + 0.3 * rng.normal(size=3000)
    assert stopped_early(*make(X, y))["validation"] == "shuffle"


def test_early_stopping_follows_what_is_found_or_given():
    X, y = customers(KNOWN, coarse)
    assert stopped_early(X, y)["validation"] == "groups"
    assert stopped_early(*days())["validation"] == "time"
    both = stopped_early(X, y, groups=KNOWN, time=np.arange(len(y)))
    assert both["validation"] == "groups and time"


def test_groups_are_found_in_a_table_that_is_larger_than_the_sample():
    X, y = customers(np.tile(np.arange(3000), 8), IDS["measurements"])
    X = pd.concat([X.assign(height=X.height + shift) for shift in np.arange(14) / 3])
    found = stopped_early(X, np.tile(y, 14))
    assert found["validation"] == "groups"
    assert found["held_out_rows"] == pytest.approx(len(X) / 10, rel=0.1)


@cases("splitter", {"groups": GroupKFold(3), "time": TimeSeriesSplit(3)})
def test_a_splitter_takes_the_place_of_the_folds(splitter):
    who = np.sort(KNOWN)
    X, y = customers(who, IDS["measurements"])
    groups = {"groups": who} if isinstance(splitter, GroupKFold) else {}
    found = findings(GradientBoostingRegressor(validation=splitter, **QUICK).fit(X, y, **groups))
    assert (found["validation"], found["folds"]) == ("splitter", 3)
    assert found["score"] > 0.9  # shuffled folds give about half that


@pytest.mark.parametrize("describe", [IDS["text"], IDS["numbers"]])
@pytest.mark.parametrize("statistics", [False, True])
def test_a_new_id_gets_the_model_of_the_first_rounds(describe, statistics):
    X, y = customers(KNOWN, describe)
    X_val, y_val = customers(np.r_[KNOWN[:200], NEW[:200]], describe, 1)
    settings = {"id_feature": "id", "cold_start_rounds": 5, "category_statistics": statistics}
    model = GradientBoostingRegressor(n_estimators=20, **settings, **QUICK)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    without = GradientBoostingRegressor(n_estimators=5, **QUICK).fit(X[["x"]], y)
    np.testing.assert_allclose(model.predict(X_val[200:]), without.predict(X_val[200:]), 1e-6)
    assert error(model, X_val[:200], y_val[:200]) < 0.8 * error(without, X_val[:200], y_val[:200])
    assert model.history_["validation_root_mean_squared_error"][-1] == pytest.approx(
        error(model, X_val, y_val)
    )

    for rounds in (3, 12):
        resumed = GradientBoostingRegressor(n_estimators=rounds, **settings, **QUICK)
        resumed.fit(X, y, X_val=X_val, y_val=y_val).set_params(n_estimators=20, warm_start=True)
        resumed.fit(X, y, X_val=X_val, y_val=y_val)
        np.testing.assert_array_equal(resumed.predict(X_val), model.predict(X_val))
        np.testing.assert_equal(resumed.history_, model.history_)


def test_a_warm_start_cannot_change_the_rounds_for_new_ids():
    X, y = customers(KNOWN, IDS["text"])
    model = GradientBoostingRegressor(n_estimators=4, id_feature="id", cold_start_rounds=2)
    model.fit(X, y).set_params(n_estimators=6, cold_start_rounds=3, warm_start=True)
    with pytest.raises(ValueError, match="cannot add or change cold_start_rounds"):
        model.fit(X, y)


def test_a_dataset_cannot_tell_numbers_that_it_has_seen():
    model = GradientBoostingRegressor(n_estimators=4, id_feature="id", cold_start_rounds=2)
    with pytest.raises(ValueError, match="whose numbers a Dataset does not keep"):
        model.fit(sapwood.Dataset(*customers(KNOWN, IDS["numbers"])))


def test_a_warm_start_cannot_give_new_ids_the_rounds_of_known_ones():
    model = GradientBoostingRegressor(n_estimators=4, id_feature="id", cold_start_rounds=2)
    model.fit(*customers(KNOWN, IDS["text"])).set_params(n_estimators=6, warm_start=True)
    with pytest.raises(ValueError, match="cannot add ids to column 'id'"):
        model.fit(*customers(NEW, IDS["text"]))
    assert model.fit(*customers(KNOWN[:100], IDS["text"])).n_estimators_ == 6


@cases(
    "signal",
    {
        "a step": lambda day, x: 5.0 * (day > 660),
        "a later step": lambda day, x: 5.0 * (day > 740),
        "a slope": lambda day, x: x * np.where(day > 660, -2, 1),
    },
)
def test_a_recent_break_is_learnt(signal):
    rng, day = np.random.default_rng(0), np.arange(900)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=900), "x": rng.normal(size=900)})
    y = signal(day, X.x.to_numpy()) + 0.3 * rng.normal(size=900)
    model = GradientBoostingRegressor(n_jobs=1).fit(X[:800], y[:800], time="day")
    assert error(model, X[800:], y[800:]) < 0.6


@pytest.mark.xfail(strict=True, reason="no trial learns from the latest 5% of the rows")
def test_a_break_in_the_very_latest_rows_is_learnt():
    test_a_recent_break_is_learnt(lambda day, x: x + 5.0 * (day > 770))


@cases(
    "make",
    {
        "a line of points": lambda u: np.sort(10 * u[:, :1], 0),
        "a grid": lambda u: np.indices((25, 24)).reshape(2, -1).T / 2.7,
        "dates of birth": lambda u: (22_000 * u[:, :1]).astype(int).astype("datetime64[D]"),
    },
)
def test_a_smooth_effect_of_a_column_is_no_time(make):
    rng = np.random.default_rng(0)
    X = make(rng.random((600, 1)))
    place = X.astype(float).sum(1)
    y = np.sin(12 * place / place.max()) + 0.3 * rng.normal(size=600)
    assert findings(GradientBoostingRegressor(**QUICK).fit(X, y))["validation"] == "shuffle"


def test_shares_of_cells_are_not_tuned_on():
    rng = np.random.default_rng(0)
    a, b, y = np.indices((8, 8, 2)).reshape(3, -1)
    rate = np.repeat(rng.uniform(0.1, 0.9, 64), 2)
    model = GradientBoostingClassifier().fit(np.c_[a, b], y, np.where(y, rate, 1 - rate))
    assert "shares of cells" in findings(model)["no_trials"]
