"""scikit-learn's inspection tools work on every family, with categorical columns."""

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance

import sapwood
from support import FAMILIES, cases, fitted_to_shop, shop


def mean_prediction(model, X):
    return (model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)).mean()


@cases("model", FAMILIES)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_partial_dependence_is_the_mean_prediction_at_each_value(model, dtype):
    model, X, _, _ = fitted_to_shop(model)
    X = X.astype({"town": dtype})
    for column in ("size", "town"):
        found = partial_dependence(model, X, [column], categorical_features=model.is_categorical_)
        values = sorted(set(X[column]))
        assert list(found["grid_values"][0]) == values
        wanted = [mean_prediction(model, X.assign(**{column: x})) for x in values]
        np.testing.assert_allclose(found["average"][0], wanted)


@cases("model", FAMILIES)
def test_the_display_draws_a_line_for_numbers_and_bars_for_categories(model):
    model, X, _, _ = fitted_to_shop(model)
    shown = PartialDependenceDisplay.from_estimator(
        model, X, ["size", "town"], categorical_features=["town"]
    )
    assert shown.lines_[0, 0].get_ydata()[0] == pytest.approx(
        mean_prediction(model, X.assign(size=0.0))
    )
    assert shown.axes_[0, 1].patches[1].get_height() == pytest.approx(
        mean_prediction(model, X.assign(town="Bath"))
    )


@cases("model", FAMILIES)
def test_scikit_learns_permutation_importance_finds_the_leading_column(model):
    model, X, y, more = fitted_to_shop(model)
    scoring = (lambda model, X, y: model.score(X, y, **more)) if more else None
    found = permutation_importance(model, X, y, scoring=scoring, n_repeats=2, random_state=0)
    assert found.importances_mean.argmax() == 0


def test_numbered_categories_in_an_array_have_partial_dependence():
    X = np.repeat([[7, 0], [30, 0], [500, 0]], 20, axis=0)
    model = sapwood.DecisionTreeRegressor(categorical_features=[0]).fit(X, X[:, 0] % 4)
    found = partial_dependence(model, X, [0], categorical_features=model.is_categorical_)
    np.testing.assert_allclose(found["average"], [[3, 2, 0]])


def test_a_stack_of_numbers_marks_no_column_as_categorical():
    X, y = shop()
    stack = sapwood.StackingRegressor([("tree", sapwood.DecisionTreeRegressor())], cv=2)
    assert not hasattr(stack, "is_categorical_")
    assert stack.fit(X[["size"]], y).is_categorical_ is None
