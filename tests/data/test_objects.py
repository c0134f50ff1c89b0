"""Python and NumPy objects mean what the same values do in a typed column."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.model_selection import StratifiedKFold

import sapwood
from sapwood import DecisionTreeClassifier, DecisionTreeRegressor, GradientBoostingClassifier
from support import FAMILIES, assert_read_alike, cases, fitted_to_shop, saved_bytes

CLASSIFIERS = {name: model for name, model in FAMILIES.items() if is_classifier(model)}
NUMBERS = np.arange(90) % 3
TEXT_TYPE = getattr(np.dtypes, "StringDType", lambda: object)()


@pytest.mark.parametrize("code", "?bBhiqQefdg")
def test_numpy_scalars_beside_gaps_are_numbers(code):
    scalars = [np.dtype(code).type(x) if x < 2 else None for x in NUMBERS]
    plain = np.where(NUMBERS < 2, NUMBERS, np.nan)[:, None]
    assert_read_alike(np.array(scalars, object)[:, None], plain, NUMBERS)
    model = DecisionTreeRegressor().fit(plain, NUMBERS)
    assert [model.predict_one([x]) for x in scalars[:3]] == [0, 1, 2]


@pytest.mark.parametrize("values", [NUMBERS > 0, NUMBERS, NUMBERS.astype(np.uint64) + 2**63])
def test_numpy_scalars_are_the_same_labels_in_a_dataset_as_in_a_fit(values):
    X, y = NUMBERS[:, None], np.array(list(values), object)
    model = GradientBoostingClassifier(n_estimators=9)
    expected = saved_bytes(model.fit(X, values))
    assert saved_bytes(model.fit(X, y)) == saved_bytes(model.fit(sapwood.Dataset(X, y))) == expected


@pytest.mark.parametrize("dtype", [float, int, "U2", object, "M8[ns]"])
def test_a_list_of_masked_rows_keeps_its_masks(dtype):
    values = np.array([*"aba"])[NUMBERS] if dtype == "U2" else (NUMBERS % 2).astype(dtype)
    X = np.ma.array(values, mask=NUMBERS == 2)[:, None]
    assert_read_alike(list(X), X, NUMBERS)
    model = DecisionTreeRegressor().fit(X, NUMBERS)
    assert model.predict([X.data[0], X[2]]).tolist() == [0, 2]


def test_the_masked_constant_is_missing():
    model = DecisionTreeRegressor().fit(pd.DataFrame({"a": ["x", "y", None]}), [0, 1, 2])
    assert model.predict_one({"a": np.ma.masked}) == 2
    assert model.predict_one(np.ma.array([("x",)], mask=[(1,)], dtype=[("a", "U1")])[0]) == 2
    with pytest.raises(ValueError, match="y holds NaN in row 1"):
        model.fit([[0], [1]], [1.5, np.ma.masked])


def test_a_number_beside_a_duration_stays_a_number():
    rows = [[np.timedelta64(1, "D"), x] for x in NUMBERS]
    assert DecisionTreeRegressor().fit(rows, NUMBERS).predict_one([None, 2]) == 2


@pytest.mark.parametrize("make", [dt.datetime, pd.Timestamp])
def test_the_hour_that_a_clock_repeats_is_two_hours(make):
    clock = {"year": 2023, "month": 10, "day": 29, "hour": 1, "tzinfo": ZoneInfo("Europe/London")}
    first, second = (make(**clock, fold=fold) for fold in (0, 1))
    rows = [[second], [first], [first.astimezone(dt.UTC) + dt.timedelta(minutes=30)]]
    model = DecisionTreeRegressor().fit(rows, [3, 1, 2])
    assert model.predict(rows).tolist() == [model.predict_one(row) for row in rows] == [3, 1, 2]
    assert model.predict([[second.astimezone(dt.UTC)], [first]]).tolist() == [3, 1]


@cases("model", CLASSIFIERS)
def test_every_classifier_fits_and_scores_numpy_text(model):
    model, X, y, _ = fitted_to_shop(model)
    expected = np.mean(model.predict(X) == y)
    assert model.fit(X, y.astype(TEXT_TYPE)).score(X, y.astype(TEXT_TYPE)) == expected


@cases(
    "y",
    {
        "bytes": np.array([b"a", b"b", b"c"])[NUMBERS],
        "objects": NUMBERS.astype(object),
        "nullable": pd.Series(NUMBERS > 0, dtype="boolean"),
        "two targets": np.column_stack([NUMBERS, NUMBERS > 0]),
    },
)
def test_score_takes_the_labels_that_fit_took(y):
    model = DecisionTreeClassifier().fit(NUMBERS[:, None], y)
    wrong_at_0 = np.maximum(NUMBERS, 1)[:, None]
    assert model.score(wrong_at_0, y, np.where(NUMBERS, 1, 6)) == 0.25


def test_score_refuses_labels_of_another_kind():
    model = DecisionTreeClassifier().fit(NUMBERS[:, None], NUMBERS)
    with pytest.raises(ValueError, match="y holds text, but the model's classes are numbers"):
        model.score(NUMBERS[:, None], NUMBERS.astype(str))


@pytest.mark.parametrize("y", [NUMBERS.astype(object), NUMBERS.astype(str).astype(TEXT_TYPE)])
def test_folds_are_made_from_the_labels_that_fit_takes(y):
    X = NUMBERS[:, None]
    result = sapwood.cv(GradientBoostingClassifier(n_estimators=9), X, y)
    tree = DecisionTreeClassifier(ccp_alpha="cv", cv=StratifiedKFold(3)).fit(X, y)
    assert result.estimators[0].score(X, y) == tree.score(X, y) == 1
