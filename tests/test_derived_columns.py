"""Training on the columns that are derived from dates and free text, in every family."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sapwood as sw
from support import saved_bytes

ROWS = 400
FEW = {"n_estimators": 6, "n_jobs": 1}
PARTS = ["hour", "weekday", "day", "month", "day_of_year"]
WORDS = [a + b for a in ("red", "old", "big", "wet", "new") for b in ("fox", "hat", "car", "oak")]


def times(rng, rows=ROWS, days=1000):
    return pd.Series(
        pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(24 * days, size=rows), "h")
    )


def orders(seed=0):
    """The target follows the hour of one date, the days to a second, and a word."""
    rng = np.random.default_rng(seed)
    wait, words = rng.integers(20, size=ROWS), rng.choice(WORDS, (ROWS, 7))
    X = pd.DataFrame({"x": rng.normal(size=ROWS), "placed": times(rng)})
    X["sent"] = X.placed.dt.floor("D") + pd.to_timedelta(wait, "D")
    X["note"], X["paid"] = list(map(" ".join, words)), times(rng)
    y = 3 * (X.placed.dt.hour > 11) + 3 * (wait > 9) + 3 * (words == "redfox").any(axis=1)
    return X, y.to_numpy() + 0.1 * rng.normal(size=ROWS)


def derived(model):
    fitted = model._require_fitted()
    return fitted.model.derived_names([feature.name for feature in fitted.schema.features])


def paths(model):
    """For each leaf of each tree, the table's columns that its path reads."""
    fitted = model._require_fitted()
    names = [feature.name for feature in fitted.schema.features]
    inputs = [{x} for x in names] + [{*re.findall(r"\w+", x)} & {*names} for x in derived(model)]
    for tree in map(model._shown_tree, range(fitted.model.trees())):
        read = {0: set()}
        for node in np.flatnonzero(tree.children):
            for child in tree.first_child[node] + np.arange(tree.children[node]):
                read[child] = read[node] | inputs[tree.feature[node]]
        yield from read.values()


def booster(**settings):
    return sw.GradientBoostingRegressor(**FEW | settings)


@pytest.mark.parametrize(
    "model",
    [
        booster(learning_rate=0.5),
        booster(learning_rate=0.5, split_method="exact"),
        sw.DecisionTreeRegressor(max_depth=6, calendar_features=True),
    ],
    ids=["hist", "exact", "cart"],
)
def test_derived_columns_give_the_model_that_columns_made_by_pandas_do(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": times(rng), "b": times(rng)})
    X = X.apply(lambda x: x.dt.tz_localize("UTC").dt.tz_convert("America/New_York"))
    X.loc[::9, "a"] = pd.NaT
    made = {
        f"{part}({x})": getattr(X[x].dt, part.replace("weekday", "day_of_week"))
        for x in X
        for part in PARTS
    }
    by_hand = X.assign(**made, days=(X.b - X.a) / pd.Timedelta(days=1))
    y = X.b.dt.hour + X.a.dt.month.fillna(0) + (X.b > X.a) * 9
    plain = clone(model).set_params(calendar_features=False).fit(by_hand, y)
    assert derived(model.fit(X, y)) == [*made, "days_between(a, b)"]
    np.testing.assert_array_equal(model.predict(X), plain.predict(by_hand))


@pytest.mark.parametrize(
    ("periods", "step", "parts"),
    [
        (20, "1h", []),
        (100, "1h", ["hour"]),
        (30, "1D", ["weekday"]),
        (360, "1D", ["weekday", "day"]),
        (600, "1D", ["weekday", "day", "month", "day_of_year"]),
        (150, "7D", ["day", "month", "day_of_year"]),
    ],
)
def test_a_part_must_vary_and_come_round_again(periods, step, parts):
    X = pd.DataFrame({"t": pd.date_range("2022-01-03", periods=periods, freq=step)})
    assert derived(booster().fit(X, np.arange(periods))) == [f"{x}(t)" for x in parts]


def test_neither_a_placeholder_nor_a_row_of_no_weight_makes_a_cycle_come_round():
    days = np.r_[pd.date_range("2022-01-01", periods=200), pd.to_datetime(["1900-01-01"])]
    X = pd.DataFrame({"t": np.r_[days, days[:200] + np.timedelta64(365, "D")]})
    model = booster().fit(X, np.arange(401), np.arange(401) <= 200)
    assert derived(model) == ["weekday(t)", "day(t)"]


def test_differences_are_bounded_and_never_mix_zoned_times_with_others():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"t{i}": times(rng, 60) for i in range(12)})
    X["zoned"] = X.t0.dt.tz_localize("UTC")
    pairs = [x for x in derived(booster().fit(X, np.arange(60))) if "between" in x]
    assert len(pairs) == 28
    assert {f"days_between(t{i}, t{i + 1})" for i in range(11)} <= {*pairs}
    assert "zoned" not in str(pairs)


FAMILIES = {
    "dart": booster(booster="dart", n_estimators=25, learning_rate=0.4),
    "approx": booster(split_method="approx", n_estimators=20, learning_rate=0.3),
    "forest": sw.RandomForestRegressor(oob_score=True, n_estimators=25, n_jobs=1),
    "bagging": sw.BaggingRegressor(n_estimators=12, n_jobs=1),
    "adaboost": sw.AdaBoostRegressor(n_estimators=20, n_jobs=1),
    "deep forest": sw.DeepForestRegressor(max_layers=2, n_estimators=12, n_jobs=1),
    "chaid": sw.CHAIDRegressor(calendar_features="auto", text_features="auto"),
    "stack": sw.StackingRegressor(
        [("a", booster(n_estimators=25, learning_rate=0.3)), ("b", sw.DecisionTreeRegressor())],
        cv=2,
    ),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_learns_from_dates_and_text_and_saves_them(name, tmp_path):
    (X, y), (new, truth) = orders(), orders(1)
    model = clone(FAMILIES[name]).fit(X, y)
    assert model.score(new, truth) > 0.65
    model.save(tmp_path / "model")
    np.testing.assert_allclose(sw.load(tmp_path / "model").predict(new), model.predict(new))
    if name != "stack":
        assert model.settings_["calendar_features"] == ["placed", "sent", "paid"]
        assert model.settings_["text_features"] == ["note"]
        again = type(model)(**model.settings_).fit(X, y)
        np.testing.assert_array_equal(again.predict(new), model.predict(new))


@pytest.mark.parametrize(
    "model",
    [
        booster(calendar_features=False, text_features=False),
        booster(booster="linear"),
        sw.DecisionTreeRegressor(max_depth=3),
    ],
    ids=["off", "linear", "textbook"],
)
def test_without_derived_columns_text_is_categories(model):
    assert derived(model.fit(*orders())) == []
    assert model.is_categorical_.tolist() == [False, False, False, True, False]


def test_a_stack_gives_its_settings_to_its_members():
    members = [("a", booster()), ("b", sw.DecisionTreeRegressor(max_depth=3))]
    stack = sw.StackingRegressor(members, cv=2, calendar_features=["sent"], text_features=False)
    for member in stack.fit(*orders()).estimators_:
        assert derived(member) == [f"{part}(sent)" for part in PARTS[1:]]
    assert members[0][1].text_features == "auto"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (booster(calendar_features=["x"]), "calendar_features has column 'x', which does not hold"),
        (booster(text_features=["x"]), "text_features has column 'x', which does not hold"),
        (booster(text_features="note"), "text_features is 'note', but it must be 'auto'"),
        (booster(text_features=["nose"]), "lacks: 'nose'"),
        (booster(booster="linear", calendar_features=["sent"]), "'linear' cannot use derived"),
        (booster(monotonic_cst={"note": 1}), "column 'note', whose text has no order"),
        (
            sw.BaggingRegressor(sw.CHAIDRegressor(text_features=["note"]), text_features=False),
            "text_features is given both here and in estimator",
        ),
    ],
)
def test_a_setting_that_cannot_be_met_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*orders())


@pytest.mark.parametrize("kind", [sw.GradientBoostingRegressor, sw.RandomForestRegressor])
@pytest.mark.parametrize("other", [-1, 0, 1])
def test_a_monotone_date_stays_monotone(kind, other):
    X, y = orders()
    model = kind(monotonic_cst={"placed": -1, "sent": other}, **FEW).fit(X, y)
    assert ("days_between(placed, sent)" in derived(model)) == (other != -1)
    assert "hour(placed)" not in derived(model)
    for row in range(5):
        sweep = X.iloc[[row] * 400].reset_index(drop=True)
        sweep["placed"] += pd.to_timedelta(5 * np.arange(-200, 200), "h")
        assert np.diff(model.predict(sweep)).max() <= 0


@pytest.mark.parametrize("policy", ["leafwise", "symmetric"])
def test_interaction_constraints_bind_derived_columns_through_their_inputs(policy):
    X, y = orders()

    def read(constraint):
        return list(paths(booster(interaction_cst=constraint, grow_policy=policy).fit(X, y)))

    assert max(map(len, read("no_interactions"))) == 1
    assert max(map(len, read("pairwise"))) == 2
    groups = [{"placed", "note"}, {"x", "sent", "paid"}]
    found = read(list(map(list, groups)))
    assert all(any(path <= group for group in groups) for path in found)
    assert groups[0] in found


@pytest.mark.parametrize(
    "kind", [sw.GradientBoostingRegressor, sw.RandomForestRegressor, sw.AdaBoostRegressor]
)
def test_each_tree_has_one_of_the_three_overlapping_differences(kind):
    X = orders()[0].drop(columns="note")
    y = sum(
        (a > b) * 1.0 for a, b in [(X.paid, X.placed), (X.sent, X.placed + pd.Timedelta(days=9))]
    )
    model = kind(n_estimators=12, n_jobs=1).fit(X, y)
    names = [*X, *derived(model)]
    used = [
        {names[f] for f in model._shown_tree(i).feature if f >= 0 and "between" in names[f]}
        for i in range(model._require_fitted().model.trees())
    ]
    assert max(map(len, used)) == 1
    assert len(set().union(*used)) > 1


@pytest.mark.parametrize("settings", [{}, {"max_features": 0.7}, {"bootstrap_features": True}])
def test_the_members_of_a_bagging_predict_from_the_columns_that_they_drew(settings):
    X, y = orders()
    model = sw.BaggingRegressor(**FEW, **settings).fit(X, y)
    each = [
        tree.predict(
            X.iloc[:, drawn].set_axis(
                X.columns[drawn] if "bootstrap_features" not in settings else range(5), axis=1
            )
        )
        for tree, drawn in zip(model.estimators_, model.estimators_features_, strict=True)
    ]
    np.testing.assert_allclose(np.mean(each, axis=0), model.predict(X))


def test_out_of_bag_importances_are_of_the_input_columns():
    X, y = orders()
    model = sw.RandomForestRegressor(oob_importances=True, **FEW).fit(X.drop(columns="paid"), y)
    noise, *others = model.oob_importances_
    assert len(others) == 3
    assert min(others) > 1 > 5 * abs(noise)


def test_the_scores_of_text_do_not_leak_their_own_targets():
    X, y = orders()
    y = y + 3 * np.random.default_rng(1).normal(size=ROWS)
    X["note"] += [f" pair{i % 130}" for i in range(ROWS)]
    model = sw.RandomForestRegressor(oob_score=True, n_estimators=30, n_jobs=1).fit(X[["note"]], y)
    assert derived(model)
    assert model.oob_score_ < 0.2  # the word explains an eighth of the variance


@pytest.mark.parametrize(
    "model", [booster(booster="dart", subsample=0.7), sw.ExtraTreesRegressor(**FEW)]
)
def test_a_warm_start_on_the_same_rows_gives_the_model_of_one_fit(model):
    X, y = orders()
    first = clone(model).set_params(n_estimators=3, warm_start=True).fit(X, y)
    resumed = pickle.loads(pickle.dumps(first)).set_params(n_estimators=6).fit(X, y)
    assert saved_bytes(resumed) == saved_bytes(clone(model).fit(X, y))


def test_a_warm_start_keeps_the_derived_columns_of_the_model():
    model = booster(warm_start=True).fit(*orders())
    before = derived(model)
    with pytest.warns(UserWarning, match="scores of column 'note' came from"):
        assert derived(model.set_params(n_estimators=8).fit(*orders(1))) == before
    with pytest.raises(ValueError, match="calendar_features is not what the earlier model"):
        model.set_params(calendar_features=False).fit(*orders())
    plain = booster(warm_start=True, calendar_features=False, text_features=False).fit(*orders())
    plain.set_params(n_estimators=8, calendar_features="auto", text_features="auto")
    assert derived(plain.fit(*orders())) == []


@pytest.mark.parametrize(
    "settings", [{}, {"monotonic_cst": {"placed": 1}}, {"category_statistics": True}]
)
def test_a_dataset_gives_the_model_that_its_table_does(settings, tmp_path):
    (X, y), (X_val, y_val) = orders(), orders(1)
    X, X_val = (
        each.assign(paid=each.paid.astype(str), shop=[f"s{i % 40}" for i in range(ROWS)])
        for each in (X, X_val)
    )
    weights, model = np.arange(ROWS) % 4, booster(**settings)
    expected = saved_bytes(model.fit(X, y, weights, X_val=X_val, y_val=y_val))
    assert "month(paid)" in derived(model)

    data = sw.Dataset(X, y, weights)
    assert data.shape == (300, 6)
    data.save(tmp_path / "bins")
    held = sw.Dataset(X_val, y_val, reference=data)
    assert saved_bytes(model.fit(sw.Dataset.load(tmp_path / "bins"), X_val=held)) == expected
    parts = [(X[rows], y[rows], weights[rows]) for rows in (slice(150), slice(150, None))]
    streamed = sw.Dataset.from_batches(lambda: iter(parts), tmp_path)
    assert saved_bytes(model.fit(streamed, X_val=X_val, y_val=y_val)) == expected


def test_a_dataset_serves_a_classifier_whatever_its_labels_are():
    X, y = orders()
    model = sw.GradientBoostingClassifier(**FEW)
    for labels in (
        np.where(y > 4, 7, 3),
        np.array([5, 1, 20])[np.digitize(y, [2, 5])],
        (y // 3).astype(str),
    ):
        assert saved_bytes(model.fit(sw.Dataset(X, labels))) == saved_bytes(model.fit(X, labels))


def test_a_booster_cannot_contradict_its_dataset():
    data = sw.Dataset(*orders(), calendar_features=["sent"])
    assert "hour(placed)" not in derived(booster().fit(data))
    with pytest.raises(ValueError, match="text_features is not what the Dataset was made with"):
        booster(text_features=False).fit(data)


def test_cross_validation_scores_its_folds_on_the_derived_columns():
    X, y = orders()
    result = sw.cv(booster(n_estimators=20, learning_rate=0.3), X, y, cv=2)
    assert all(model.score(*orders(1)) > 0.7 for model in result.estimators)


def test_a_table_longer_than_one_run_of_derived_rows_is_binned_whole():
    X = pd.DataFrame({f"t{i}": times(np.random.default_rng(i), 24_000) for i in range(7)})
    y = X.t6.dt.day_of_week * 1.0
    model = booster(n_estimators=1, learning_rate=1.0, l2_regularization=0, n_jobs=2).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-6)
