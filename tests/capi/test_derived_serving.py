"""Dates and free text get Python's answers through the C API."""

import ctypes as c

import numpy as np
import pandas as pd
import pytest

from capi_support import CONSTANTS, ApiError
from dates_and_text import MODELS, fitted, new_orders
from support import scores


@pytest.mark.parametrize("name", MODELS)
def test_tables_and_rows_get_python_s_predictions(api, name):
    model, X = fitted(name), new_orders().drop(index=3)
    handle, wanted = api.adopt(model), scores(model, X).reshape(len(X), -1)
    assert api.model_column_kind(handle, 2) == CONSTANTS["FREE_TEXT"]
    np.testing.assert_allclose(api.scores(handle, X), wanted, rtol=1e-12)
    row, out = api.new("row", api.row_new, handle), np.empty(wanted.shape[1])
    for i, (*times, note, size) in enumerate(X.itertuples(index=False)):
        api.row_set_doubles(row, np.array([np.nan] * 3 + [size]), 4)
        for column, time in enumerate(times):
            if pd.notna(time):
                api.row_set_integer(row, column, time.value)
        if pd.notna(note):
            text = c.create_string_buffer(note.encode())
            api.row_set_text(row, 2, text, len(text) - 1)
            c.memset(text, 0, len(text))  # the row must not need it again
        api.row_predict(row, CONSTANTS["PREDICTIONS"], out, len(out))
        np.testing.assert_allclose(out, wanted[i], rtol=1e-12)


def test_shap_values_credit_the_input_columns(api):
    model, X = fitted("booster"), new_orders().drop(index=3)
    values = np.empty(X.shape)
    api.explain(api.adopt(model), api.table(X), None, 0, values, values.size)
    np.testing.assert_array_equal(values, model.shap_values(X))


def test_numbers_in_place_of_free_text_are_refused(api):
    handle, message = (
        api.adopt(fitted("booster")),
        "'note' held free text in training but holds num",
    )
    with pytest.raises(ApiError, match=message):
        api.scores(handle, new_orders().assign(note=1))
    with pytest.raises(ApiError, match=message):
        api.row_set_number(api.new("row", api.row_new, handle), 2, 1.0)
