"""Warm starts, checkpoints, time budgets, and predicting with some of the rounds."""

import pickle

import numpy as np
import pandas as pd
import pytest

import sapwood
from sapwood import Checkpoint, GradientBoostingClassifier, GradientBoostingRegressor
from support import (
    THOROUGH,
    assert_predicts,
    base,
    both_estimators,
    cases,
    mixed,
    reloaded,
    saved_bytes,
    scores,
)

SAMPLINGS = {
    "rows": {"subsample": 0.6},
    "goss": {"subsample": 0.4, "sampling": "goss"},
    "mvs": {"subsample": 0.4, "sampling": "mvs"},
    "columns": {"max_features": 0.8, "max_features_per_level": 0.8, "max_features_per_node": 0.6},
    "dart": {"booster": "dart", "drop_rate": 0.3},
    "hold-out": {"early_stopping": True, "n_iter_no_change": 50, "metrics": "loss"},
    "linear": {"booster": "linear"},
}


@both_estimators
@cases("settings", SAMPLINGS)
@pytest.mark.parametrize(
    "copy", [reloaded, lambda x: pickle.loads(pickle.dumps(x))], ids=["file", "pickle"]
)
def test_resuming_saves_the_bytes_of_one_long_run(kind, settings, copy):
    X, y = mixed(kind, classes=3)
    model = copy(kind(n_estimators=10, **settings).fit(X, y)).set_params(
        n_estimators=20, warm_start=True
    )
    assert saved_bytes(model.fit(X, y)) == saved_bytes(kind(n_estimators=20, **settings).fit(X, y))


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_going_on_with_new_rows_fits_the_earlier_models_residuals(method):
    X, y = mixed(GradientBoostingRegressor, rows=3000)
    first = GradientBoostingRegressor(n_estimators=20, split_method=method).fit(X[:1500], y[:1500])
    X, y = X[1500:][X.columns[::-1]].assign(**{"c<1": 0.3}), y[1500:] + 1
    start = first.predict(X)
    first.set_params(
        warm_start=True, n_estimators=21, split_method="hist", metrics="mean_squared_error"
    ).fit(X, y)
    leaves = first.apply(X)[:, -1]
    steps = 0.1 * np.bincount(leaves, y - start) / (np.bincount(leaves) + 1)
    np.testing.assert_allclose(first.predict(X), start + steps[leaves], atol=1e-6)
    history = first.history_["train_mean_squared_error"]
    assert np.isnan(history[:20]).all()
    assert history[20] == pytest.approx(np.mean((first.predict(X) - y) ** 2))


def test_going_on_matches_categories_by_value_and_learns_new_ones():
    def rows(names):
        X = pd.DataFrame({"city": pd.Categorical(np.repeat(names, 50), names)})
        return X, X["city"].map({"北京": 0, "Lima": 1, "Oslo": 2, "Accra": 5}).astype(float)

    model = GradientBoostingRegressor(warm_start=True, **THOROUGH).fit(
        *rows(["北京", "Lima", "Oslo"])
    )
    model.set_params(n_estimators=60).fit(*rows(["Oslo", "Accra", "北京"]))
    assert_predicts(reloaded(model), *rows(["Accra", "北京", "Oslo"]))


def test_going_on_keeps_the_classes_and_the_delta_that_was_picked():
    X, y = base(GradientBoostingClassifier, classes=3)
    model = GradientBoostingClassifier(n_estimators=3, warm_start=True).fit(X, y)
    assert model.set_params(n_estimators=6).fit(X[y > 0], y[y > 0]).classes_.tolist() == [0, 1, 2]
    model = GradientBoostingRegressor(loss="huber", n_estimators=3, warm_start=True).fit(*base())
    delta = model.settings_["huber_delta"]
    assert model.set_params(n_estimators=6).fit(X, 100 * y).settings_["huber_delta"] == delta


@cases(
    ("settings", "given", "message"),
    {
        "fewer rounds": ({"n_estimators": 2}, {}, "at least the 3 rounds"),
        "another link": ({"loss": "poisson"}, {}, "other outputs"),
        "linear": ({"booster": "linear"}, {}, "cannot change booster"),
        "monotone": ({"monotonic_cst": [1, 0, 0, 0]}, {}, "add or change monotonic_cst"),
        "categories": ({"categorical_features": [0]}, {}, "categorical_features is not what"),
        "offset": ({}, {"offset": 1}, "needs an offset"),
    },
)
def test_a_warm_start_that_cannot_go_on_is_refused_and_loses_nothing(settings, given, message):
    X, y = base()
    model = GradientBoostingRegressor(n_estimators=3, warm_start=True).fit(X, abs(y))
    before = saved_bytes(model)
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(X, abs(y), **given)
    assert saved_bytes(model) == before


@both_estimators
def test_a_fit_that_died_goes_on_from_its_checkpoint_to_the_same_bytes(kind, tmp_path):
    def die(progress):
        if progress.rounds_done == 11:
            raise MemoryError

    X, y = mixed(kind)
    settings = {"n_estimators": 15, "subsample": 0.5}
    keep = Checkpoint(tmp_path / "model", every=4)
    with pytest.raises(MemoryError):
        kind(**settings).fit(X, y, callbacks=[keep, die])
    model = sapwood.load(keep.path)
    assert model.n_estimators_ == 8
    model.set_params(warm_start=True).fit(X, y, callbacks=[keep])
    assert keep.path.read_bytes() == saved_bytes(kind(**settings).fit(X, y))


def test_no_round_begins_after_the_time_budget(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    model = GradientBoostingRegressor(max_time=25)
    assert model.fit(*base(), callbacks=[lambda _: now.insert(0, now[0] + 10)]).n_estimators_ == 3


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("rows", [5, 700])
def test_the_first_rounds_predict_as_a_shorter_fit_does(classes, rows):
    kind = GradientBoostingClassifier if classes else GradientBoostingRegressor
    X, y = mixed(kind, 700, classes or 2)
    model = kind(n_estimators=4).fit(X, y)
    shorter = [kind(n_estimators=count).fit(X, y) for count in range(1, 5)]
    for name in ["predict", "predict_proba", "decision_function"][: 3 if classes else 1]:
        stages = list(getattr(model, f"staged_{name}")(X[:rows]))
        for count, (stage, other) in enumerate(zip(stages, shorter, strict=True), 1):
            np.testing.assert_array_equal(stage, getattr(other, name)(X[:rows]), strict=True)
            np.testing.assert_array_equal(stage, getattr(model, name)(X[:rows], n_estimators=count))
    for count in (-1, 5, 1.5):
        with pytest.raises(ValueError, match="n_estimators"):
            model.predict(X, n_estimators=count)


@pytest.mark.parametrize("classes", [2, 3, "labels"])
@pytest.mark.parametrize("rows", [7, 3000])
def test_a_margin_stops_each_row_at_the_first_look_that_finds_it_decided(classes, rows):
    X, y = base(GradientBoostingClassifier, 3000, classes=2 if classes == "labels" else classes)
    y = np.column_stack([y, X[:, 1] > 0]) if classes == "labels" else y
    model = GradientBoostingClassifier(n_estimators=45).fit(X, y)
    looks = np.array(
        [model.decision_function(X[:rows], n_estimators=k) for k in (10, 20, 30, 40, 45)]
    )
    leads = (
        np.diff(np.sort(looks))[..., -1]
        if classes == 3
        else abs(looks).reshape(5, rows, -1).min(axis=2)
    )
    decided = leads >= 2.5
    decided[-1] = True
    stops = decided.argmax(axis=0)
    assert len(set(stops)) > 1
    np.testing.assert_array_equal(
        model.decision_function(X[:rows], stop_margin=2.5), looks[stops, np.arange(rows)]
    )
    np.testing.assert_array_equal(model.predict_proba(X, stop_margin=1e9), scores(model, X))


def test_a_warm_start_that_adds_no_round_says_so():
    model = GradientBoostingRegressor(n_estimators=2, warm_start=True).fit(*base())
    with pytest.warns(UserWarning, match="adds no round"):
        model.fit(*base(seed=1))


def test_going_on_makes_room_for_the_models_thresholds_among_the_most_bins():
    X = np.random.default_rng(0).normal(size=(2, 100_000, 1))
    model = GradientBoostingRegressor(n_estimators=1, max_bins=65535, warm_start=True, metrics="r2")
    model.fit(X[0], X[0, :, 0]).set_params(n_estimators=2).fit(X[1], X[1, :, 0])
    assert model.history_["train_r2"][-1] == pytest.approx(model.score(X[1], X[1, :, 0]))


@pytest.mark.parametrize("ending", [{"early_stopping": True}, {"max_time": 1e-9}], ids=str)
def test_a_checkpoint_holds_the_final_model_however_the_fit_ends(ending, tmp_path):
    keep = Checkpoint(tmp_path / "model", every=5000)
    model = GradientBoostingRegressor(n_estimators=4000, **ending).fit(*base(), callbacks=[keep])
    assert keep.path.read_bytes() == saved_bytes(model)
