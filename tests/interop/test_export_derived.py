"""Exports of models with calendar parts, date differences, seen values and text features."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest
import treelite

import sapwood
from exporting import RUNNERS, arrow_table, assert_agrees, probes, query, run_onnx, run_sql
from sapwood.interop import to_json, to_onnx, to_sql, to_treelite

RNG = np.random.default_rng(0)
EVALUATORS = {name: RUNNERS[name] for name in ("onnx", "sql", "json")}


def orders(seconds):
    placed = pd.to_datetime(seconds, unit="s").as_unit("ns")
    sent = placed + pd.to_timedelta(RNG.integers(0, 9 * 86_400_000, len(seconds)), "ms")
    local = placed.tz_localize("UTC").tz_convert("America/New_York")
    return pd.DataFrame({"placed": placed, "sent": sent.as_unit("ns"), "local": local})


X = orders(RNG.integers(1_500_000_000, 1_700_000_000, 400))
Y = (X["sent"] - X["placed"]).dt.days + X["local"].dt.hour / 3 + X["placed"].dt.day_of_week
X.iloc[::17, 0] = X.iloc[::19, 2] = pd.NaT

MODELS = {
    "booster": sapwood.GradientBoostingRegressor(n_estimators=8),
    "forest": sapwood.RandomForestRegressor(3, max_depth=4),
    "surrogates": sapwood.DecisionTreeRegressor(
        max_depth=4, max_surrogates=2, calendar_features="auto"
    ),
    "C4.5": sapwood.C45Classifier(min_samples_leaf=20, calendar_features="auto"),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_each_family_exports_its_calendar_features(model):
    model.fit(X, Y.median() < Y if hasattr(model, "predict_proba") else Y)
    with pytest.raises(
        ValueError, match=r"calendar features, such as \w+\(.*calendar_features=False"
    ):
        to_treelite(model)
    for run in EVALUATORS.values():
        assert_agrees(run, model, probes(model, X))


@pytest.mark.parametrize("part", ["hour", "day_of_week", "day", "month", "day_of_year"])
def test_each_part_is_exact_in_far_years_and_where_the_clocks_change(part):
    known = pd.date_range("2019", "2022", freq="7h", tz="Australia/Lord_Howe", unit="ns")
    model = sapwood.DecisionTreeRegressor(calendar_features="auto")
    model.fit(pd.DataFrame({"at": known}), getattr(known, part))
    changes = json.loads(to_json(model))["derived"][0]["transitions"]
    seconds = np.r_[changes, RNG.integers(-290 * 8766, 290 * 8766, 400) * 3600]
    times = pd.to_datetime(np.r_[seconds, seconds - 1] * 10**9, utc=True)
    for run in EVALUATORS.values():
        assert_agrees(run, model, pd.DataFrame({"at": [*times, pd.NaT]}), exactly=True)


def test_a_query_reads_text_and_ignores_the_zone_of_its_session():
    rows = X.assign(clock=X["sent"].dt.time)
    model = MODELS["booster"].fit(rows, Y + X["sent"].dt.minute / 5 + X["sent"].dt.hour)
    text = rows.astype(str).mask(rows.isna(), "n/a")
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        for table in (arrow_table(rows), arrow_table(text)):
            found = connection.register("data", table).sql(to_sql(model)).fetchnumpy()
            np.testing.assert_allclose(found["prediction"], model.predict(rows), 1e-12)
    with pytest.raises(duckdb.Error, match=r"'sent' holds text .*1:30:00 PM"):
        query(to_sql(model), data=arrow_table(text.assign(sent="2021-03-04 1:30:00 PM")))


def test_treelite_takes_calendar_features_as_further_columns():
    rows = X[["placed", "sent"]]
    model = MODELS["booster"].fit(rows, Y)
    exported = to_treelite(model, derived_inputs=True)
    origins = [pd.Timestamp(int(x["origin"])) for x in exported.attributes["features"]]
    columns = [(rows[x] - at) / pd.Timedelta(1, "ns") for x, at in zip(rows, origins, strict=True)]
    for own in exported.attributes["derived"]:
        first, *second = (rows.iloc[:, i] for i in own["columns"])
        if second:
            columns.append((second[0] - first) / pd.Timedelta(1, "D"))
        else:
            columns.append(
                getattr(first.dt, own["parts"][own["output"]].replace("weekday", "day_of_week"))
            )
    found = treelite.gtil.predict(exported, np.column_stack(columns), nthread=1)
    np.testing.assert_allclose(found.ravel(), model.predict(rows), 1e-12)


def test_derived_columns_that_no_tree_uses_block_no_export():
    rows = X.assign(note=["good value", "late and broken"] * 200, size=np.arange(400) % 3)
    model = sapwood.DecisionTreeRegressor(calendar_features="auto", text_features=["note"])
    model.set_params(max_depth=1).fit(rows, 9 * (rows["size"] > 0) + (rows["note"] == "good value"))
    assert {x["kind"] for x in json.loads(to_json(model))["derived"]} >= {"calendar", "text"}
    for run in RUNNERS.values():
        assert_agrees(run, model, rows)


@pytest.mark.parametrize("export", [to_onnx, to_sql, to_treelite])
def test_text_features_are_refused_by_name(export):
    rows = pd.DataFrame({"note": ["good value", "late and broken"] * 50})
    model = sapwood.GradientBoostingRegressor(n_estimators=2, text_features=["note"])
    with pytest.raises(ValueError, match=r"text features of column 'note'.*text_features=False"):
        export(model.fit(rows, [1, 0] * 50))


IDS = {
    "text": lambda ids: [f"shop {x}" for x in ids],
    "integers": lambda ids: ids - 5,
    "long integers": lambda ids: ids + 2**60,
    "fractions": lambda ids: ids / 10,
}


@pytest.mark.parametrize("spelt", IDS)
def test_seen_values_are_exported(spelt):
    ids = np.arange(400) % 20 * 2
    rows = pd.DataFrame({"id": IDS[spelt](ids), "x": RNG.normal(size=400)})
    model = sapwood.GradientBoostingRegressor(n_estimators=6, id_feature="id", cold_start_rounds=3)
    model.fit(rows, np.sin(ids) + rows["x"])
    assert "seen" in {x["kind"] for x in json.loads(to_json(model))["derived"]}
    later = rows.assign(id=IDS[spelt](np.arange(400) % 50))
    for run in (RUNNERS if spelt == "text" else EVALUATORS).values():
        assert_agrees(run, model, probes(model, later))
    if spelt == "fractions":
        for run in (run_onnx, run_sql):
            assert_agrees(run, model, later.astype(np.float32))
    if spelt != "text":
        with pytest.raises(ValueError, match=r'seen values, such as seen\(id\).*"shuffle"'):
            to_treelite(model)
