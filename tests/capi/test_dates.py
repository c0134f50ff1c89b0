"""The C API reads dates in text, and takes a zone's rules, as Python does."""

import json

import numpy as np
import pandas as pd
import pytest

from capi_support import CONSTANTS, ApiError
from sapwood import GradientBoostingRegressor
from sapwood.interop import to_json
from support import saved_bytes

SECONDS = np.random.default_rng(0).integers(1_600_000_000, 1_700_000_000, 300)
LOCAL = pd.to_datetime(SECONDS, unit="s", utc=True).tz_convert("Europe/Paris")
Y = (LOCAL.hour + LOCAL.month / 2).to_numpy()
SETTINGS = {"n_estimators": 5}

TEXTS = {
    "offsets": LOCAL.astype(str),
    "the month first": LOCAL.strftime("%m/%d/%Y %H:%M"),
    "placeholders and far dates": ["n/a", "9999-12-31", *LOCAL[2:].strftime("%Y-%m-%d")],
}


def frame(values):
    return pd.DataFrame({"at": pd.Series(values, dtype=object)})


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_text_gives_the_model_and_the_predictions_of_python(api, text):
    estimator = GradientBoostingRegressor(**SETTINGS)
    model = api.fit_like(estimator, X := frame(text), Y)
    assert api.bytes_of(model) == saved_bytes(estimator.fit(X, Y))
    wanted, row, out = estimator.predict(X), api.new("row", api.row_new, model), np.empty(1)
    np.testing.assert_array_equal(api.scores(model, X)[:, 0], wanted)
    for cell, answer in zip(text, wanted, strict=True):
        api.row_set_text(row, 0, cell, len(cell))
        api.row_predict(row, CONSTANTS["PREDICTIONS"], out, 1)
        assert out[0] == answer
    with pytest.raises(ApiError, match=r"'at' held .* text 'soon'.*ISO 8601"):
        api.row_set_text(row, 0, "soon", 4)
    with pytest.raises(ApiError, match=r"'at' held .* text 'soon'.*ISO 8601"):
        api.scores(model, frame(["soon"]))


def test_text_that_is_marked_as_categories_is_not_read_as_dates(api):
    table = api.table(frame(["03/04/2021", "04/05/2021"] * 150), Y)
    with pytest.raises(ApiError, match=r"3 April 2021 .* or 4 March 2021"):
        api.fit("gradient_boosting", SETTINGS, table)
    api.table_set_kind(table, 0, CONSTANTS["TEXT"])
    model = api.fit("gradient_boosting", SETTINGS, table)
    assert api.model_column_kind(model, 0) == CONSTANTS["TEXT"]


def test_the_rules_of_a_zone_give_the_model_of_python(api):
    estimator = GradientBoostingRegressor(**SETTINGS).fit(pd.DataFrame({"at": LOCAL}), Y)
    calendar = json.loads(to_json(estimator))["derived"][0]
    changes, offsets = np.array(calendar["transitions"]), np.array(calendar["offsets"], np.int32)
    table = api.table(pd.DataFrame({"at": SECONDS.astype("M8[s]")}), Y)
    with pytest.raises(ApiError, match="no zoned timestamps"):
        api.table_set_time_zone(table, 0, changes, offsets, len(changes))
    api.table_set_kind(table, 0, CONSTANTS["ZONED_TIMESTAMP"])
    with pytest.raises(ApiError, match="ascending"):
        api.table_set_time_zone(table, 0, changes[::-1].copy(), offsets, len(changes))
    with pytest.raises(ApiError, match="less than a day"):
        api.table_set_time_zone(table, 0, None, np.array([86_400], np.int32), 0)
    api.table_set_time_zone(table, 0, changes, offsets, len(changes))
    assert api.bytes_of(api.fit("gradient_boosting", SETTINGS, table)) == saved_bytes(estimator)
