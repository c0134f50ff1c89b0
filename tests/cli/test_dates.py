"""The command line reads dates and zones as Python does."""

import json

import numpy as np
import pandas as pd
import pytest

import sapwood
from sapwood.interop import to_json

INSTANTS = pd.to_datetime(
    np.random.default_rng(0).integers(1_600_000_000, 1_700_000_000, 600), unit="s", utc=True
)
LOCAL = INSTANTS.tz_convert("Europe/Paris")
Y = (LOCAL.hour + LOCAL.month / 2).to_numpy()
TRAIN = "-t y -o m --holdout 0 --set n_estimators=5"
FILES = ["a.csv", "a.parquet", "a.parquet --memory-limit 64MB"]

TEXTS = {
    "offsets": LOCAL.astype(str),
    "the day first": LOCAL.strftime("%d/%m/%Y %H:%M"),
    "months": LOCAL.strftime("%Y-%m"),
}


def write(X):
    X.assign(y=Y).to_csv("a.csv", index=False)
    X.assign(y=Y).to_parquet("a.parquet")


def fitted(values):
    model = sapwood.GradientBoostingRegressor(n_estimators=5)
    return model.fit(pd.DataFrame({"at": values}), Y)


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_a_file_of_text_gives_the_model_that_its_frame_gives(run, file, text):
    write(X := pd.DataFrame({"at": text}))
    run(f"train {file} {TRAIN}")
    np.testing.assert_array_equal(sapwood.load("m").predict(X), fitted(text).predict(X))


@pytest.mark.parametrize("file", FILES)
def test_text_that_is_not_declared_to_be_categories_may_be_free_text(run, file):
    notes = [
        f"the order {i % 97} came at about {hour} that day" for i, hour in enumerate(LOCAL.hour)
    ]
    write(pd.DataFrame({"at": notes, "code": notes}))
    run(f"train {file} {TRAIN} --categorical code")
    features = json.loads(to_json(sapwood.load("m")))["features"]
    assert [x["kind"] for x in features] == ["free_text", "text"]


def test_free_text_keeps_its_spellings_and_is_never_unseen(run):
    notes = [f"Order {i % 97} came {'late' if i % 2 else 'early'} that day" for i in range(300)]
    rows = pd.DataFrame({"note": notes + [x.upper() for x in notes], "y": np.arange(600) % 2 * 1.5})
    rows.to_parquet("a.parquet")
    rows.to_csv("a.csv", index=False)
    rows.assign(note=rows.note + " again").to_csv("new.csv", index=False)
    for options in ("a.csv --set text_features=note", "a.parquet --memory-limit 50MB"):
        ran = run(f"train {options} -t y -o m --valid new.csv --set n_estimators=3")
        assert "is read as" not in ran.err
        assert "has not seen" not in ran.err
        assert sapwood.load("m").settings_["text_features"] == ["note"]


def test_a_model_remembers_the_order_of_day_and_month(run):
    model = fitted(TEXTS["the day first"])
    model.save("m")
    pd.DataFrame({"at": ["03/11/2022 10:00"]}).to_csv("a.csv", index=False)
    found = run("predict m a.csv").table["prediction"]
    assert found.tolist() == pytest.approx([model.predict_one(["2022-11-03 10:00"])])


@pytest.mark.parametrize("zone", [" Europe/Paris", "%z[Europe/Paris]", " %Z", " %z %Z"])
def test_the_zone_that_the_cells_name_gives_the_calendar_parts(run, zone):
    local = LOCAL.where(LOCAL.hour != 2)  # a zone's name cannot tell the two 02:30s of autumn apart
    text = local.strftime("%Y-%m-%d %I:%M:%S %p" + zone)
    pd.DataFrame({"at": text, "y": Y}).to_csv("a.csv", index=False)
    run(f"train a.csv {TRAIN}")
    X = pd.DataFrame({"at": INSTANTS + pd.Timedelta(2000, "D")})
    np.testing.assert_array_equal(sapwood.load("m").predict(X), fitted(local).predict(X))
