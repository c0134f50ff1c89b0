"""Text with one reading as a date is that date, from any table. Codes stay categories."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sapwood
from sapwood import GradientBoostingRegressor
from sapwood.interop import to_json
from support import cases, reloaded, saved_bytes

RNG = np.random.default_rng(0)
TIMES = pd.Series(
    pd.Timestamp("2021-01-01") + pd.to_timedelta(RNG.integers(0, 800 * 86_400, 300), "s")
)
DAYS, ISO = TIMES.dt.floor("D"), TIMES.dt.strftime("%Y-%m-%d")
Y = (TIMES.dt.day_of_week + TIMES.dt.hour / 4 + 3 * (TIMES > "2022-06-01")).to_numpy()


def booster(**settings):
    return GradientBoostingRegressor(n_estimators=5, n_jobs=1, **settings)


def frame(values):
    return pd.DataFrame({"day": values})


def fit(values, y=Y, sample_weight=None, **settings):
    y = y[: len(values)]
    return booster(**settings).fit(frame(values), y, sample_weight=sample_weight)


def kind_of(model):
    return json.loads(to_json(model))["features"][0]["kind"]


LAYOUTS = {
    "%Y-%m-%d": "D",
    "%Y/%m/%d": "D",
    "%Y.%m.%d": "D",
    "%d.%m.%Y": "D",
    "%d/%m/%Y": "D",
    "%m/%d/%Y": "D",
    "%m-%d-%Y": "D",
    "%m/%d/%y": "D",
    "%d-%b-%y": "D",
    "%B %d, %Y": "D",
    "%Y-%m-%dT%H": "h",
    "%Y-%m-%d %H:%M": "min",
    " %Y-%m-%dT%H:%M:%S.%f ": "s",
    "%Y%m%dT%H%M%S": "s",
    "%m/%d/%Y %I:%M:%S %p": "s",
    "%a, %d %b %Y %H:%M:%S": "s",
}


@pytest.mark.parametrize(("layout", "unit"), LAYOUTS.items())
def test_text_is_read_as_the_dates_that_it_was_written_from(layout, unit):
    times = TIMES.dt.floor(unit)
    text = times.dt.strftime(layout)
    model, wanted = reloaded(fit(text)), fit(times).predict(frame(times))
    assert len(set(wanted)) > 5
    np.testing.assert_array_equal(model.predict(frame(text)), wanted)
    np.testing.assert_array_equal(model.predict(frame(times)), wanted)
    assert [model.predict_one({"day": cell}) for cell in text[:40]] == wanted[:40].tolist()


SAME_MODEL = {
    "months": (TIMES.dt.strftime("%Y-%m"), TIMES.dt.to_period("M")),
    "times of day": (TIMES.dt.strftime("%H:%M:%S"), TIMES.dt.time),
    "nanoseconds": (
        [f"2021-01-01 00:00:00.{n:09}" for n in range(300)],
        pd.Timestamp("2021-01-01") + pd.to_timedelta(range(300), "ns"),
    ),
    "far dates": (
        ISO.mask(ISO > "2023", "9999-12-31").mask(ISO < "2021-02", "0001-01-01"),
        np.array(ISO.mask(ISO > "2023", "9999-12-31").mask(ISO < "2021-02", "0001-01-01"), "M8[s]"),
    ),
    "placeholders": (
        ["", "n/a", " - ", None, "NaT", "0000-00-00", *ISO[6:]],
        DAYS.mask(DAYS.index < 6),
    ),
    "UTC": (TIMES.dt.strftime("%Y-%m-%dT%H:%M:%SZ"), TIMES.dt.tz_localize("UTC")),
}


@cases(("text", "times"), SAME_MODEL)
def test_text_gives_the_model_that_real_times_give(text, times):
    assert saved_bytes(fit(text)) == saved_bytes(fit(times))


def batches(values):
    def make():
        return ((frame(values[i : i + 70]), Y[i : i + 70]) for i in range(0, 300, 70))

    return sapwood.Dataset.from_batches(make)


TABLES = {
    "objects": lambda text: frame(text.astype(object)),
    "pandas strings": lambda text: frame(text.astype("string")),
    "Arrow in pandas": lambda text: frame(text.astype(pd.ArrowDtype(pa.string()))),
    "polars": lambda text: pl.DataFrame({"day": text.tolist()}),
    "Arrow": lambda text: pa.table({"day": text.tolist()}),
    "NumPy": lambda text: np.array(text.tolist(), [("day", "U10")]),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_table_reads_text_alike(table):
    assert saved_bytes(booster().fit(table(ISO), Y)) == saved_bytes(fit(DAYS))


def test_a_dataset_decides_from_all_its_batches(tmp_path):
    text = DAYS.sort_values(key=lambda x: x.dt.day).dt.strftime("%d/%m/%Y").reset_index(drop=True)
    assert text[:70].str[:2].max() <= "12"
    frame(text).assign(y=Y).to_parquet(path := tmp_path / "a.parquet")
    wanted = saved_bytes(fit(text))
    assert saved_bytes(booster().fit(sapwood.Dataset(frame(text), Y))) == wanted
    assert saved_bytes(booster().fit(batches(text))) == wanted
    assert saved_bytes(booster().fit(sapwood.Dataset.from_parquet(path, "y"))) == wanted


def test_batches_may_differ_in_precision():
    text = TIMES.dt.strftime("%Y-%m-%d %H:%M:%S") + np.where(TIMES.index == 299, ".000000001", "")
    assert saved_bytes(booster().fit(batches(text))) == saved_bytes(fit(text))


def test_one_row_settles_the_order_whichever_fold_it_is_in():
    text = [f"{1 + i % 12:02}/{1 + i // 25:02}/2021" for i in range(300)]
    for row in range(8):
        settled = [*text[:row], "13/01/2021", *text[row + 1 :]]
        assert kind_of(fit(settled, early_stopping=True, validation_fraction=0.5)) == "timestamp"


def test_a_row_of_no_weight_neither_settles_nor_spoils_a_column():
    weights = np.r_[0, np.ones(299)]
    spoilt = fit(["soon", *ISO[1:]], sample_weight=weights)
    assert saved_bytes(spoilt) == saved_bytes(fit(DAYS, sample_weight=weights))
    with pytest.raises(ValueError, match="no other value tells which"):
        fit(["13/04/2021", *["03/04/2021"] * 299], sample_weight=weights)


REFUSED = {
    "two orders": (
        ["03/04/2021", "05/06/2021"] * 20,
        r"'day' of X holds '03/04/2021', which may be 3 April 2021 \(%d/%m/%Y\) or 4 March 2021 "
        r"\(%m/%d/%Y\).*categorical_features",
    ),
    "two places for the year": (["25/03/21"] * 40, "25 March 2021 .* or 21 March 2025"),
    "a word": (["soon", *ISO[1:]], "looks like dates, but holds 'soon'"),
    "no such day": (["2021-02-30", *ISO[1:]], "looks like dates, but holds '2021-02-30'"),
    "a zone in some rows": (["2021-01-01T10:00Z", *ISO[1:]], "a time zone to all or none"),
}


@cases(("text", "words"), REFUSED)
def test_text_with_two_readings_or_a_slip_is_refused(text, words):
    with pytest.raises(ValueError, match=words):
        fit(text)
    assert kind_of(fit(text, categorical_features=["day"])) == "text"
    assert kind_of(fit(pd.Categorical(text))) == "text"


CODES = {
    "batch numbers": [f"2021-{1 + i % 12:02}-{1 + i // 6:02}" for i in range(300)],
    "account numbers": [f"{4000 + i}-{1 + i % 12:02}-{1 + i % 28:02}" for i in range(300)],
    "seasons": [f"{2000 + i % 24}-{1 + i % 24:02}" for i in range(300)],
    "sort codes": [f"{1 + i % 12:02}-{1 + i % 11:02}-{1 + i % 7:02}" for i in range(300)],
    "versions": [f"{1 + i % 12}.{10 + i % 3}.{10 + i % 7}" for i in range(300)],
    "yearly versions": [f"{2015 + i % 7}.{1 + i % 3}.{1 + i % 4}" for i in range(300)],
    "scores": [f"{i % 5}:{i % 3}" for i in range(300)],
    "names of days": TIMES.dt.day_name(),
    "placeholders": ["n/a", "unknown", "-"] * 100,
}


@pytest.mark.parametrize("codes", CODES.values(), ids=CODES)
def test_codes_that_resemble_dates_stay_categories(codes):
    assert kind_of(fit(codes, text_features=False)) == "text"


def test_a_single_tree_looks_for_dates_only_if_it_is_asked_to():
    for setting, kind in [({}, "text"), ({"calendar_features": "auto"}, "timestamp")]:
        assert kind_of(sapwood.DecisionTreeRegressor(**setting).fit(frame(ISO), Y)) == kind
    assert kind_of(sapwood.RandomForestRegressor(2).fit(frame(ISO), Y)) == "timestamp"


def test_a_model_of_categories_goes_on_with_categories():
    model = fit(pd.Categorical(ISO), warm_start=True).set_params(n_estimators=8)
    assert kind_of(model.fit(frame(ISO), Y)) == "text"
    np.testing.assert_array_equal(
        model.predict(frame(ISO)), model.predict(frame(pd.Categorical(ISO)))
    )


def test_a_model_of_dates_goes_on_with_text():
    model = fit(DAYS, warm_start=True).set_params(n_estimators=8).fit(frame(ISO), Y)
    wanted = fit(DAYS).set_params(n_estimators=8).fit(frame(DAYS), Y)
    np.testing.assert_array_equal(model.predict(frame(ISO)), wanted.predict(frame(DAYS)))


AT_PREDICTION = {
    "two readings": (DAYS, "03/04/2021", "may be 3 April 2021 .* or 4 March 2021"),
    "the other order": (DAYS.dt.strftime("%d/%m/%Y"), "03/25/2021", "does not have the day first"),
    "a zone": (DAYS, "2021-03-04T10:00Z", "train on times with a time zone"),
    "no zone": (
        DAYS.dt.tz_localize("UTC"),
        "2021-03-04",
        "train on dates or times with no time zone",
    ),
    "a word": (ISO, "soon", "ISO 8601"),
}


@cases(("values", "cell", "words"), AT_PREDICTION)
def test_a_model_refuses_text_that_it_cannot_read_one_way(values, cell, words):
    model = fit(values)
    with pytest.raises(ValueError, match=f"'day' of X held .* text '{cell}' in row 1.*{words}"):
        model.predict(frame(["n/a", cell]))
    with pytest.raises(ValueError, match=words):
        model.predict_one({"day": cell})
    assert model.predict_one({"day": "n/a"}) == model.predict_one({"day": None})
