"""Python's models give Python's answers through the C API."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import sapwood
from capi_support import CONSTANTS, ApiError
from sapwood.interop import from_xgboost
from support import DISTINCT_VALUES, FAMILIES, THOROUGH, cases, fitted_to_shop, levels, scores, shop


def new_rows():
    X = shop(50, seed=1)[0]
    X.loc[::7, "town"] = "Derry"
    return X.mask(np.random.default_rng(0).random(X.shape) < 0.15)


@cases("model", FAMILIES)
def test_a_table_gets_python_s_predictions_whatever_the_order_of_its_columns(api, model):
    model, X = fitted_to_shop(model)[0], new_rows()
    handle = api.adopt(model)
    found = api.scores(handle, X.assign(extra=1.0).iloc[:, ::-1])
    np.testing.assert_allclose(found.squeeze(), scores(model, X), rtol=1e-12)
    classes = [api.model_class(handle, 0, i, None) for i in range(api.model_class_count(handle, 0))]
    assert classes == ([b"cheap", b"dear"] if is_classifier(model) else [])


@cases("model", FAMILIES)
def test_a_row_that_is_set_at_once_gets_python_s_predictions(api, model):
    model, X, *_ = fitted_to_shop(model)
    handle, wanted = api.adopt(model), scores(model, X[:20]).reshape(20, -1)
    row, out = api.new("row", api.row_new, handle), np.empty(wanted.shape[1])
    for i, (size, town, day, noise) in enumerate(X[:20].itertuples(index=False)):
        api.row_set_doubles(row, np.array([size, np.nan, day.value, noise]), 4)
        api.row_set_text(row, 1, town, len(town))
        api.row_predict(row, CONSTANTS["PREDICTIONS"], out, len(out))
        np.testing.assert_allclose(out, wanted[i], rtol=1e-12)


def test_an_imported_model_gives_its_source_s_answers(api):
    xgboost = pytest.importorskip("xgboost")
    X, y = shop()
    X = X.drop(columns="day").astype({"town": "category"})
    source = xgboost.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1).fit(X, y > 10)
    found = api.scores(api.adopt(from_xgboost(source, X)), X.astype({"town": object}))
    np.testing.assert_allclose(found, source.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("has_background", [False, True])
@pytest.mark.parametrize(
    "name", ["C45Classifier", "RandomForestRegressor", "GradientBoostingClassifier"]
)
def test_shap_values_are_python_s_and_add_up_to_the_raw_scores(api, name, has_background):
    model, training, *_ = fitted_to_shop(FAMILIES[name])
    X, background = new_rows(), training[:20] if has_background else None
    handle, others = api.adopt(model), api.table(background) if has_background else None
    raw = api.scores(handle, X, "RAW_SCORES")
    values, start = np.empty((*X.shape, raw.shape[1])), np.empty(raw.shape[1])
    api.explain(handle, api.table(X), others, 0, values, values.size)
    api.expected_values(handle, others, 0, start, start.size)
    np.testing.assert_array_equal(values.squeeze(), model.shap_values(X, background=background))
    np.testing.assert_allclose(values.sum(axis=1) + start, raw, atol=1e-12)


def test_a_model_that_is_no_sum_of_trees_is_not_explained(api):
    model, X, *_ = fitted_to_shop(FAMILIES["StackingRegressor"])
    with pytest.raises(ApiError, match="SHAP does not apply to this 'stacking' model"):
        api.explain(api.adopt(model), api.table(X), None, 0, np.empty(X.size), X.size)


@cases("values", {k: x for k, x in DISTINCT_VALUES.items() if np.asarray(x).dtype.kind in "iuf"})
@pytest.mark.parametrize("marked", [None, [0]], ids=["number", "category"])
def test_values_that_differ_at_all_stay_apart_in_tables_and_rows(api, values, marked):
    X, y = levels(values)
    model = sapwood.GradientBoostingRegressor(**THOROUGH, categorical_features=marked).fit(X, y)
    handle, wanted, out = api.adopt(model), model.predict(X), np.empty(1)
    np.testing.assert_array_equal(api.scores(handle, X)[:, 0], wanted)
    row = api.new("row", api.row_new, handle)
    put = {"i": api.row_set_integer, "u": api.row_set_unsigned, "f": api.row_set_number}
    for i in range(0, len(X), 50):
        put[X.dtype.kind](row, 0, X[i, 0].item())
        api.row_predict(row, CONSTANTS["PREDICTIONS"], out, 1)
        assert out[0] == wanted[i]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="town"), "a column that the table lacks: 'town'"),
        (lambda X: X.assign(town=1), "'town' held text in training but holds numbers here"),
        (lambda X: X.assign(size="1"), "'size' held numbers in training but holds text here"),
        (lambda X: X.assign(day=1), "'day' held timestamps in training but holds numbers here"),
        (lambda X: np.zeros((3, 5)), "the table has 5 columns, and the model needs 4"),
    ],
)
def test_a_table_that_does_not_match_is_refused(api, change, message):
    model, X, *_ = fitted_to_shop(FAMILIES["DecisionTreeRegressor"])
    with pytest.raises(ApiError, match=message):
        api.scores(api.adopt(model), change(X))


def test_a_column_with_no_values_may_be_of_any_kind(api):
    model, X, *_ = fitted_to_shop(FAMILIES["DecisionTreeRegressor"])
    X = X.assign(town=np.nan, day=np.nan, size=pd.Series([None] * len(X)))
    np.testing.assert_array_equal(api.scores(api.adopt(model), X)[:, 0], model.predict(X))


def test_a_column_that_was_wholly_missing_in_training_may_hold_text(api):
    X = pd.DataFrame({"note": np.nan, "x": np.arange(60.0)})
    filled, booster = X.assign(note="late"), sapwood.GradientBoostingRegressor(n_estimators=2)
    model = api.adopt(booster.fit(X, X["x"]))
    np.testing.assert_array_equal(api.scores(model, filled)[:, 0], booster.predict(X))
    row, out = api.new("row", api.row_new, model), np.empty(1)
    api.row_set_doubles(row, np.array([np.nan, 59.0]), 2)
    api.row_set_text(row, 0, "late", 4)
    api.row_predict(row, CONSTANTS["PREDICTIONS"], out, 1)
    assert out[0] == booster.predict(X)[59]
    with pytest.raises(ApiError, match="'x' held numbers"):
        api.scores(model, X.assign(x="late"))
