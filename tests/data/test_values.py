"""No value is too large, too close or too unusual to be learnt."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from support import (
    DISTINCT_VALUES,
    THOROUGH,
    assert_predicts,
    both_estimators,
    cases,
    levels,
    reloaded,
    saved_bytes,
    scores,
)


@both_estimators
@cases("values", DISTINCT_VALUES)
def test_distinct_values_are_told_apart(kind, values):
    X, y = levels(values)
    model = kind(**THOROUGH).fit(X, y)
    assert_predicts(model, X, y)
    assert_predicts(reloaded(model), X, y)


@both_estimators
@pytest.mark.parametrize("sign", [1, -1])
def test_a_missing_value_first_seen_at_prediction_follows_most_rows(kind, sign):
    y = np.repeat([1, 2, 3], [30, 30, 200])
    model = kind(**THOROUGH).fit(sign * y[:, None], y)
    np.testing.assert_array_equal(scores(model, [[np.nan]]), scores(model, [[sign * 3]]))


CITIES = ["北京", "上海", "广州", "深圳"]


def cities(values, order):
    return pd.DataFrame({"city": pd.Categorical(values, order)})


@both_estimators
def test_the_order_of_the_categories_does_not_matter(kind):
    column, y = levels(CITIES)
    declared, turned = cities(column[:, 0], CITIES), cities(column[:, 0], CITIES[::-1])
    model = kind(**THOROUGH).fit(declared, y, X_val=declared, y_val=y)
    assert_predicts(model, turned, y)
    assert_predicts(model, cities(CITIES[2:], CITIES[:1:-1]), [2, 3])
    other = kind(**THOROUGH).fit(declared, y, X_val=turned, y_val=y)
    assert saved_bytes(other) == saved_bytes(model)


@both_estimators
@cases(
    "column",
    {
        "text": pd.Series(["b", None, "a", "c"]),
        "None": pd.Series(["b", None, "a", "c"], dtype="category"),
        "intervals": pd.Series(pd.cut([9, 1, 5, np.nan], 3)),
        "interval type": pd.Series(pd.interval_range(0, 4)),
        "ids": pd.Series([5_000_000, -3, 0, 2**62], dtype="category"),
        "fractions": pd.Series([0.1, np.inf, -np.inf, 1e300], dtype="category"),
    },
)
def test_ordinary_categories_are_learnt_in_a_small_model(kind, column):
    X, y = column.repeat(50).to_frame("c"), np.repeat([0, 1, 0, 1], 50)
    model = kind(**THOROUGH).fit(X, y)
    assert_predicts(reloaded(model), X, y)
    assert len(saved_bytes(model)) < 10_000


@both_estimators
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_unseen_category_counts_as_missing(kind, library):
    model = kind(**THOROUGH).fit(
        library({"c": ["a", "b", None] * 50 + ["b"]}), [0, 1, 2] * 50 + [1]
    )
    assert_predicts(model, library({"c": ["new", "a", None]}), [2, 0, 2])


@both_estimators
def test_thousands_of_categories_are_learnt_in_a_small_model(kind):
    codes = np.repeat(np.arange(5000), 25)
    y = np.random.default_rng(0).integers(0, 2, 5000)[codes]
    X = pd.DataFrame({"c": pd.Categorical.from_codes(codes, [f"k{i}" for i in range(5000)])})
    model = kind(**THOROUGH).fit(X, y)
    assert_predicts(model, X, y)
    assert len(saved_bytes(model)) < 200_000


@both_estimators
@pytest.mark.parametrize("declared", [["id"], [1], [False, True], np.array([1]), ("id",)])
def test_a_declared_column_is_categorical(kind, declared):
    X, y = pd.DataFrame({"x": 0.0, "id": [5_000_000, -3, 7, 8] * 50}), [1, 1, 0, 0] * 50
    model = kind(**THOROUGH, max_depth=1, categorical_features=declared).fit(X, y)
    assert len(np.unique(model.apply(X)[:, 0].ravel()[:2])) == 1  # no threshold joins these two
    assert_predicts(model, X.astype({"id": float}), y)
    assert_predicts(model, X.astype({"id": "category"}), y)
    assert model.settings_["categorical_features"] == ["id"]
