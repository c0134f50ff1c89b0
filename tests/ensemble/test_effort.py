"""The levels of `effort`, and the promises that each keeps."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import reloaded, saved_bytes

LEVELS = ["fast", "auto", "best"]


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(1, 25, (rows, 3)) * 1.0, columns=["cost", "area", "age"])
    X["town"] = rng.choice(list("abcdefgh"), rows)
    y = np.tanh(X["cost"] / X["area"] - 1) + X["age"] / 50 + 0.3 * (X["town"] < "c")
    return X, y + rng.normal(0, 0.1, rows)


X, Y = table(400, 0)
NEW, NEW_Y = table(3000, 1)


@cache
def fitted(effort):
    return GradientBoostingRegressor(effort=effort, n_jobs=1).fit(X, Y)


def tried(model):
    return json.loads(model._fitted.model.findings()["candidates"])


def test_more_effort_tries_more_and_finds_a_ratio():
    errors = [np.std(fitted(effort).predict(NEW) - NEW_Y) for effort in LEVELS]
    assert max(errors[1:]) < 0.97 * errors[0]
    assert len(tried(fitted("fast"))) < len(tried(fitted("auto"))) < len(tried(fitted("best")))
    assert fitted("auto").settings_["cross_features"][0][:2] == ("cost", "area")
    assert len(fitted("best").settings_["blend"]) > 1


@pytest.mark.parametrize("effort", LEVELS)
def test_the_settings_reproduce_the_model(effort):
    again = GradientBoostingRegressor(**reloaded(fitted(effort)).settings_).fit(X, Y)
    assert "candidates" not in again._fitted.model.findings()
    np.testing.assert_array_equal(again.predict(NEW), fitted(effort).predict(NEW))


@pytest.mark.parametrize("effort", LEVELS)
def test_threads_and_a_dataset_give_the_same_bytes(effort):
    other = GradientBoostingRegressor(effort=effort, n_jobs=3).fit(sapwood.Dataset(X, Y))
    assert saved_bytes(other) == saved_bytes(fitted(effort))


def test_validation_rows_choose_the_same_model_for_a_dataset():
    model, rows = GradientBoostingRegressor(), sapwood.Dataset(X, Y)
    wanted = clone(model).fit(X, Y, X_val=NEW[:400], y_val=NEW_Y[:400])
    model.fit(rows, X_val=sapwood.Dataset(NEW[:400], NEW_Y[:400], reference=rows))
    assert model.settings_ == wanted.settings_
    assert model.settings_["cross_features"]


def test_constraints_hold_at_the_best_effort():
    groups = [["cost", "area"], ["age"], ["town"]]
    model = GradientBoostingRegressor(
        effort="best", monotonic_cst={"age": 1}, interaction_cst=groups
    )
    model.fit(X, Y)
    by_age = np.diff([model.predict(NEW[:200].assign(age=age)) for age in range(26)], axis=0)
    assert by_age.min() >= -1e-12
    np.testing.assert_allclose(np.ptp(by_age, axis=1), 0, atol=1e-9)
    assert {cross[:2] for cross in model.settings_["cross_features"]} == {("cost", "area")}


@pytest.mark.parametrize("effort", ["auto", "best"])
def test_noise_gains_nothing(effort):
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(3400, 6)).round(1), rng.random(3400) < 0.5
    model = GradientBoostingClassifier(effort=effort).fit(noise[:400], y[:400])
    assert min(each["score"] for each in tried(model)) > 0.98 * np.log(2)
    assert log_loss(y[400:], model.predict_proba(noise[400:])) < 1.02 * np.log(2)


def test_either_search_can_be_turned_off():
    alone = GradientBoostingRegressor(blend=None).fit(X, Y).settings_
    assert alone["blend"] is None
    assert alone["cross_features"]
    plain = GradientBoostingRegressor(cross_features=False).fit(X, Y)
    assert not any("cross_features" in each for each in tried(plain))


def test_a_number_of_rounds_gives_one_plain_booster():
    with pytest.warns(UserWarning, match="effort='best' has no effect, because there is no tuning"):
        model = GradientBoostingRegressor(effort="best", n_estimators=5).fit(X, Y)
    plain = GradientBoostingRegressor(n_estimators=5).fit(X, Y)
    assert (model.settings_["blend"], model.settings_["cross_features"]) == (None, False)
    np.testing.assert_array_equal(model.predict(NEW), plain.predict(NEW))


def test_with_no_time_there_is_still_a_model():
    model = GradientBoostingRegressor(effort="best", max_time=1e-6).fit(X, Y)
    assert "Not tuned: max_time left no time for trials." in model.summary()
    assert np.std(model.predict(NEW) - NEW_Y) < np.std(NEW_Y)


def test_the_summary_says_what_was_tried_and_chosen():
    lines = {x.split(" ")[0]: x for x in reloaded(fitted("best")).summary().splitlines()}
    assert lines["Tried,"].startswith('Tried, with effort="best" and by held-out score: symmetric')
    assert lines["Tried,"].count(";") == len(tried(fitted("best"))) - 1
    assert lines["Chosen:"].count(";") == len(fitted("best").settings_["blend"]) - 1
    assert "Chosen: symmetric depth 6." in fitted("fast").summary()


@pytest.mark.parametrize("effort", ["high", None, 2])
def test_an_unknown_effort_is_an_error(effort):
    with pytest.raises(ValueError, match=r"effort is .* must be 'fast' or 'auto' or 'best'"):
        GradientBoostingRegressor(effort=effort).fit(X, Y)
