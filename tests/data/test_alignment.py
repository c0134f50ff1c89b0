"""Rows are paired by position, and pandas indexes that pair them otherwise are refused."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sapwood
from sapwood import GradientBoostingRanker, GradientBoostingRegressor
from support import FAMILIES, cases, fitted_to_shop, saved_bytes, shop

X, TARGET = shop(60)
Y = pd.Series(TARGET)
BACK = Y[::-1]
REFUSED = "same index in different orders"


def booster():
    return GradientBoostingRegressor(n_estimators=2)


@cases("model", FAMILIES)
def test_every_family_refuses_to_fit_or_score_rows_in_two_orders(model):
    model, table, y, more = fitted_to_shop(model)
    for method in (clone(model).fit, model.score):
        with pytest.raises(ValueError, match=f"X and y have the {REFUSED}: row 0 is 0 in one and"):
            method(table, pd.Series(y)[::-1], **more)
        with pytest.raises(ValueError, match=f"X and sample_weight have the {REFUSED}"):
            method(table, y, sample_weight=pd.Series(np.ones(len(y)))[::-1], **more)


@cases(
    "call",
    {
        "offset": lambda m: m.fit(X, Y, offset=BACK),
        "offset at prediction": lambda m: m.predict(X, offset=BACK),
        "a frame of targets": lambda m: m.fit(X, pd.DataFrame({"a": BACK, "b": BACK})),
        "y and weights alone": lambda m: m.fit(X[["size"]].to_numpy(), Y, BACK),
        "validation": lambda m: m.fit(X, Y, X_val=X, y_val=BACK),
        "qid": lambda m: GradientBoostingRanker().fit(X, Y, qid=BACK),
        "cv": lambda m: sapwood.cv(m, X, BACK),
        "groups": lambda m: sapwood.cv(m, X, Y, groups=BACK),
        "Dataset": lambda m: sapwood.Dataset(X, BACK),
        "batches": lambda m: sapwood.Dataset.from_batches(lambda: [(X, BACK)]),
        "calibrate": lambda m: m.calibrate(X, BACK),
        "report": lambda m: m.report(X, BACK),
        "permutation": lambda m: m.permutation_importance(X, BACK),
        "SHAP": lambda m: m.shap_importance(X, BACK),
        "rules": lambda m: sapwood.DecisionTreeRegressor().fit(X, Y).rules(X, BACK),
        "stages": lambda m: next(sapwood.AdaBoostRegressor().fit(X, Y).staged_score(X, BACK)),
    },
)
def test_every_argument_with_a_value_for_each_row_is_checked(call):
    with pytest.raises(ValueError, match=REFUSED):
        call(booster().fit(X, Y))


@cases(
    "index",
    {
        "text": pd.Index([f"r{i}" for i in range(60)]),
        "repeats and gaps": pd.Index([1, 2, None] * 20),
        "times": pd.date_range("2024-01-01", periods=60, tz="UTC"),
        "levels": pd.MultiIndex.from_product([range(20), [*"abc"]]),
        "categories": pd.CategoricalIndex([*"abc"] * 20),
        "mixed": pd.Index([*range(59), "last"]),
    },
)
def test_any_kind_of_index_is_compared(index):
    table, y = X.set_axis(index), Y.set_axis(index)
    with pytest.raises(ValueError, match=REFUSED):
        booster().fit(table, y[::-1])
    expected = saved_bytes(booster().fit(X, TARGET))
    for other in (y, y.set_axis(index.astype(object)), Y.set_axis(range(100, 160))):
        assert saved_bytes(booster().fit(table, other)) == expected
