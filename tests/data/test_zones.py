"""Calendar parts are those of the training column's zone, in whatever zone an instant is served."""

import datetime as dt
import json
from zoneinfo import ZoneInfo

import dateutil.tz
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sapwood
from sapwood.interop import to_json
from support import cases, reloaded

RNG = np.random.default_rng(0)
INSTANTS = pd.to_datetime(RNG.integers(1_600_000_000, 1_700_000_000, 600), unit="s", utc=True)
PARTS = ["hour", "day_of_week", "day", "month", "day_of_year"]


def frame(values):
    return pd.DataFrame({"at": values})


def tree_of(X, y):
    return sapwood.DecisionTreeRegressor(calendar_features="auto", n_jobs=1).fit(X, y)


def rules_of(X):
    model = sapwood.GradientBoostingRegressor(n_estimators=2, n_jobs=1)
    model.fit(X) if isinstance(X, sapwood.Dataset) else model.fit(X, INSTANTS.hour.to_numpy(float))
    calendar = json.loads(to_json(model))["derived"][0]
    return calendar["transitions"], calendar["offsets"]


def offsets_at(rules, instants):
    return np.array(rules[1])[np.searchsorted(rules[0], instants.as_unit("s").asi8, "right")]


def true_offsets(zone, instants):
    return [x.astimezone(zone).utcoffset().total_seconds() for x in instants.to_pydatetime()]


@pytest.mark.parametrize("part", PARTS)
def test_a_part_is_right_in_any_unit_and_year(part):
    known = pd.date_range("2000", "2029", freq="23h")
    model = tree_of(frame(known), getattr(known, part))
    for unit, years in {"ns": 290, "us": 9000, "ms": 9000, "s": 20_000}.items():
        hours = RNG.integers(-years * 8766, years * 8766, 300) * 3600
        times = pd.DatetimeIndex(np.r_[hours, hours - 1].astype("M8[s]")).as_unit(unit)
        np.testing.assert_array_equal(model.predict(frame(times)), getattr(times, part))


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Africa/Casablanca"])
def test_the_hour_is_local_on_both_sides_of_every_change_of_the_clocks(zone):
    local = INSTANTS.tz_convert(zone)
    model = reloaded(tree_of(frame(local), local.hour))
    changes = np.array(rules_of(frame(local))[0])
    seconds = np.r_[changes, changes - 1, RNG.integers(-3 * 10**9, 4 * 10**9, 500)]
    times = pd.to_datetime(seconds, unit="s", utc=True)
    wanted = [x.astimezone(ZoneInfo(zone)).hour for x in times.to_pydatetime()]
    for served in (times, times.tz_convert("Asia/Kathmandu"), times.astype(str)):
        np.testing.assert_array_equal(model.predict(frame(served)), wanted)
    assert [model.predict_one([x]) for x in times[:50].to_pydatetime()] == wanted[:50]


PARIS = INSTANTS.tz_convert("Europe/Paris")
IN_PARIS = {
    "polars": lambda: pl.from_pandas(frame(PARIS)),
    "Arrow": lambda: pa.table(frame(PARIS)),
    "Arrow in pandas": lambda: pa.table(frame(PARIS)).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": lambda: frame(pd.Series(PARIS.to_pydatetime(), dtype=object)),
    "batches": lambda: sapwood.Dataset.from_batches(
        lambda: ((frame(PARIS[i : i + 200]), PARIS.hour[i : i + 200] / 2) for i in (0, 200, 400))
    ),
}


@pytest.mark.parametrize("table", IN_PARIS.values(), ids=IN_PARIS)
def test_every_table_gives_the_same_rules(table):
    assert rules_of(table()) == rules_of(frame(PARIS))


def test_a_parquet_file_keeps_its_zone(tmp_path):
    frame(PARIS).assign(y=PARIS.hour / 2).to_parquet(path := tmp_path / "a.parquet")
    assert rules_of(sapwood.Dataset.from_parquet(path, "y")) == rules_of(frame(PARIS))


def test_a_zone_with_no_name_gives_its_rules():
    zone = dateutil.tz.tzstr("CET-1CEST,M3.5.0,M10.5.0/3")
    times = pd.Series([x.astimezone(zone) for x in INSTANTS.to_pydatetime()], dtype=object)
    assert offsets_at(rules_of(frame(times)), INSTANTS).tolist() == true_offsets(zone, INSTANTS)


INDIA = INSTANTS.tz_convert(dt.timezone(dt.timedelta(hours=5.5)))
FIXED = {
    "pandas": (frame(INDIA), 19_800),
    "Arrow": (pa.table(frame(INDIA)), 19_800),
    "text": (frame(INDIA.astype(str)), 19_800),
    "UTC": (frame(INSTANTS), 0),
    "several places": (frame([*INDIA[:400].astype(str), *PARIS[400:].astype(str)]), 19_800),
}


@cases(("X", "offset"), FIXED)
def test_one_offset_or_the_commonest_is_the_zone(X, offset):
    assert rules_of(X) == ([], [offset])


@pytest.mark.parametrize(
    ("zone", "since"),
    [
        ("Europe/Paris", 1981),
        ("Europe/London", 1996),
        ("America/Chicago", 1976),
        ("America/St_Johns", 2012),
        ("Australia/Adelaide", 2009),
        ("Pacific/Auckland", 2008),
    ],
)
def test_offsets_of_summer_and_winter_give_the_rules_of_other_years_too(zone, since):
    text = INSTANTS.tz_convert(zone).astype(str)
    rules = rules_of(frame(text))
    changes = pd.to_datetime(rules[0], unit="s", utc=True)
    times = changes.append([changes - pd.Timedelta(1, "s"), changes + pd.Timedelta(70, "D")])
    times = times[(times.year >= since) & (times.year <= 2100)]
    assert len(times) > 500
    assert offsets_at(rules, times).tolist() == true_offsets(ZoneInfo(zone), times)
    objects = pd.Series(list(map(dt.datetime.fromisoformat, text)), dtype=object)
    assert rules_of(frame(objects)) == rules
