"""predict_one, and the quick way for a few rows, against the block predictor on a whole table."""

import datetime as dt
import pickle
import sqlite3
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import sapwood
from sapwood import DecisionTreeRegressor, GradientBoostingClassifier, GradientBoostingRegressor
from support import DISTINCT_VALUES, FAMILIES, base, cases, fitted_to_shop, levels, scores, shop


@cases("model", FAMILIES)
def test_each_record_gets_what_its_row_does_in_a_table(model):
    model, X, _, _ = fitted_to_shop(model)
    X = X[:40].mask(np.random.default_rng(1).random((40, 4)) < 0.2)
    X.loc[3, "town"] = "Derry"
    close = {"rel": 1e-12 if "Stacking" in type(model).__name__ else 0, "abs": 0}
    for records in (X.to_dict("records"), X.to_numpy(object).tolist()):
        found = [*map(model.predict_one, records)]
        if is_classifier(model):
            assert found == model.predict(X).tolist()
            found = [*map(model.predict_proba_one, records)]
        assert np.array(found) == pytest.approx(scores(model, X), **close)
    few = np.concatenate([scores(model, X[i : i + 1]) for i in range(40)])
    assert few == pytest.approx(scores(model, X), **close)


BOOSTERS = {
    "statistics": GradientBoostingClassifier(n_estimators=20, category_statistics=True),
    "symmetric": GradientBoostingClassifier(n_estimators=20, grow_policy="symmetric"),
    "linear": GradientBoostingClassifier(n_estimators=5, booster="linear"),
    "poisson": GradientBoostingRegressor(n_estimators=9, loss="poisson"),
    "one quantile": GradientBoostingRegressor(n_estimators=9, loss="quantile", quantile=[0.3]),
    "quantiles": GradientBoostingRegressor(n_estimators=9, loss="quantile", quantile=[0.1, 0.9]),
}


@cases("model", BOOSTERS)
def test_every_kind_of_booster_predicts_records(model):
    X, y = shop(600)
    X = X.drop(columns="day").assign(street=(X["size"] * 4 + X["noise"]).map("no. {}".format))
    model.fit(X, np.digitize(y, [8, 14]))
    records = X.to_dict("records")
    np.testing.assert_array_equal([*map(model.predict_one, records)], model.predict(X), strict=True)
    if is_classifier(model):
        found = [*map(model.predict_proba_one, records)]
        np.testing.assert_array_equal(found, model.predict_proba(X))


@cases("values", DISTINCT_VALUES)
def test_values_that_only_just_differ_stay_apart(values):
    X, y = levels(values)
    stack = sapwood.StackingRegressor([("a", DecisionTreeRegressor())], DecisionTreeRegressor())
    for model in (DecisionTreeRegressor(), stack.set_params(cv=[(y >= 0, y >= 0)])):
        model.fit(X, y)
        assert [model.predict_one(row) for row in X[::50]] == y[::50].tolist()
        assert [model.predict_one(list(row)) for row in X[::50]] == y[::50].tolist()


SPELLINGS = {
    "numbers": ([0.5, 1, 2], [np.float32(0.5), True, Decimal(2)]),
    "numbered categories": (pd.Categorical([0.1, 3, 7]), [np.float32(0.1), 3, np.uint8(7)]),
    "text": (["a", "b", "é"], [np.str_("a"), b"b", "é"]),
    "dates": (
        pd.to_datetime(["1960-01-01", "2024-01-02", "2024-01-03"]),
        [dt.date(1960, 1, 1), np.datetime64("2024-01-02"), dt.datetime(2024, 1, 3)],
    ),
    "distant dates": (
        np.array(["0001-01-01", "9999-12-30", "9999-12-31"], "M8[s]"),
        [dt.date(1, 1, 1), dt.date(9999, 12, 30), dt.date(9999, 12, 31)],
    ),
    "categories of dates": (
        pd.Categorical(pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03"])),
        [dt.date(2024, 1, day) for day in (1, 2, 3)],
    ),
    "zoned times": (
        pd.date_range("2024-01-01", periods=3, freq="h", tz="UTC"),
        list(pd.date_range("2024-01-01 09:00", periods=3, freq="h", tz="Asia/Tokyo")),
    ),
    "durations": (pd.to_timedelta([1, 2, 3], "h"), [dt.time(1), dt.timedelta(hours=2), dt.time(3)]),
    "gaps": ([1, 2, np.nan], [1, 2, pd.NA]),
}


@cases(("column", "spelled"), SPELLINGS)
def test_a_value_means_the_same_in_any_type_and_needs_no_table(column, spelled):
    model = DecisionTreeRegressor().fit(pd.DataFrame({"x": column}), [0, 1, 2])
    assert [model._fitted.records.answer({"x": value}, False) for value in spelled] == [0, 1, 2]


def test_any_kind_of_record_is_matched_by_name_if_it_has_names():
    model, X, _, _ = fitted_to_shop(DecisionTreeRegressor())
    turned = X[X.columns[::-1]].assign(extra=[[1]] * len(X))
    expected = model.predict(X)[5]
    for record in (
        turned.iloc[5],
        turned.iloc[5].to_dict(),
        turned.iloc[5].to_dict(into=OrderedDict),
        list(turned.itertuples())[5],
        tuple(X.iloc[5]),
        X.to_numpy()[5],
    ):
        assert model.predict_one(record) == expected


def test_a_database_row_and_a_structured_one_are_matched_by_name():
    X = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})
    model = DecisionTreeRegressor().fit(X, [0, 1, 2, 3])
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        assert model.predict_one(database.execute("SELECT 0 AS b, 1 AS a").fetchone()) == 2
    assert model.predict_one(X[["b", "a"]].to_records()[2]) == 2
    with pytest.raises(ValueError, match="only a booster takes one"):
        model.predict_one([0, 0], offset=1)


def test_a_few_rows_of_a_matrix_of_any_layout_equal_the_same_rows_among_many():
    X, y = base(GradientBoostingClassifier, classes=3)
    X[::7, 0] = np.nan
    model = GradientBoostingClassifier(n_estimators=20).fit(X, y)
    for table in (X, np.asfortranarray(X, "f4"), X[::-2, ::-1], X.astype(">f8"), X.astype("f2")):
        np.testing.assert_array_equal(
            model.predict_proba(table[:9]), model.predict_proba(table)[:9]
        )
        assert model.predict_one(table[7]) == model.predict(table)[7]


def test_labels_come_back_as_plain_values_and_several_targets_as_a_row():
    X, y = base(GradientBoostingClassifier)
    assert sapwood.C45Classifier().fit(X, y == 1).predict_one(X[0]) is bool(y[0])
    forest = sapwood.RandomForestClassifier(n_estimators=3).fit(X, np.column_stack([y, 2 - y]))
    np.testing.assert_array_equal(forest.predict_one(X[0]), forest.predict(X)[0])
    np.testing.assert_array_equal(forest.predict_proba_one(X[0])[1], forest.predict_proba(X)[1][0])


def test_a_model_with_an_offset_needs_one():
    X, y = base()
    model = GradientBoostingRegressor(n_estimators=5).fit(X, y, offset=X[:, 3])
    assert model.predict_one(X[0], offset=2.0) == model.predict(X, offset=2.0)[0]
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict_one(X[0])


DAY = pd.Timestamp("2024-01-01")
FAULTS = {
    "absent column": ({"size": 1, "town": "Ayr", "day": DAY}, ValueError, "record lacks: 'noise'"),
    "short": ([1, "Ayr", DAY], ValueError, "record has 3 features, but .* expecting 4"),
    "text for a number": (["1", "Ayr", DAY, 0], ValueError, "'?0'? of record held numbers"),
    "code for text": ([1, 0, DAY, 0], ValueError, "held text in training"),
    "number for a date": ([1, "Ayr", 17e17, 0], ValueError, "held dates"),
    "zone": ([1, "Ayr", DAY.tz_localize("UTC"), 0], ValueError, "with no time zone"),
    "nested": ([1, "Ayr", DAY, [0]], TypeError, "holds a list"),
    "text": ("abcd", TypeError, "must be a dict or a flat sequence"),
    "table": (np.zeros((1, 4)), TypeError, "For a table, use predict"),
}


@cases(("record", "error", "message"), FAULTS)
def test_a_faulty_record_is_refused_as_a_table_would_be(record, error, message):
    with pytest.raises(error, match=message):
        fitted_to_shop(DecisionTreeRegressor())[0].predict_one(record)


@pytest.mark.parametrize("other", [[0.5], pd.Categorical([0.5]), pd.Categorical(["a"]), ["a"]])
def test_a_frame_of_one_row_keeps_large_integers_exact_beside_any_column(other):
    X = pd.DataFrame({"other": other}).iloc[[0, 0, 0]].assign(id=2**60 + np.arange(3))
    model = DecisionTreeRegressor().fit(X, [0, 1, 2])
    assert [model.predict(X[i : i + 1])[0] for i in range(3)] == [0, 1, 2]


def test_a_frame_of_one_row_is_refused_as_a_longer_one_is():
    model, X, _, _ = fitted_to_shop(DecisionTreeRegressor())
    with pytest.raises(ValueError, match="held numbers in training but holds categories"):
        model.predict(X[:1].astype({"size": "category"}))
    with pytest.raises(ValueError, match="2 columns named 'size'"):
        model.predict(pd.concat([X, X["size"]], axis=1)[:1])


def test_names_are_refused_if_training_had_none_and_an_unfitted_model_says_so():
    with pytest.raises(TypeError, match="training columns had none"):
        DecisionTreeRegressor().fit(*base()).predict_one(dict.fromkeys("abcd", 0))
    for model in (DecisionTreeRegressor(), sapwood.StackingRegressor()):
        with pytest.raises(NotFittedError):
            model.predict_one([0])


def test_a_stack_follows_its_refit_pickles_and_refuses_with_foreign_members():
    X, y = base()
    stack = sapwood.StackingRegressor([("tree", DecisionTreeRegressor())], cv=2)
    before = stack.fit(X, y).predict_one(X[0])
    assert pickle.loads(pickle.dumps(stack.fit(X, y + 9))).predict_one(X[0]) > before + 8
    assert stack.predict_one(X[0]) > before + 8
    with pytest.raises(ValueError, match="Only a stack that `save` can hold"):
        stack.set_params(tree=Ridge()).fit(X, y).predict_one(X[0])


def test_threads_that_share_a_model_get_their_own_answers():
    model, X, _, _ = fitted_to_shop(GradientBoostingRegressor(n_estimators=20))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(model.predict_one, X.to_dict("records") * 20))
    assert found == model.predict(X).tolist() * 20
