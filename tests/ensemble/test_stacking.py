"""A stack is scikit-learn's, and its file predicts the same in the core alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils import estimator_html_repr

import sapwood
from sapwood import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    StackingRegressor,
)
from sapwood._estimator import TreeEstimator
from support import as_words, base, cases, mixed, reloaded, saved_bytes, scores


def members():
    return [
        ("forest", RandomForestClassifier(5)),
        ("none", "drop"),
        ("c45", C45Classifier()),
        ("boost", GradientBoostingClassifier(n_estimators=5)),
    ]


STACKS = {
    "default classifier": (StackingClassifier(cv=2), 2),
    "default regressor": (StackingRegressor(cv=2), 0),
    "three classes": (StackingClassifier(members()), 3),
    "a tree on top": (StackingClassifier(members(), C45Classifier(), passthrough=True), 2),
    "a regressor below": (StackingClassifier([("mean", DecisionTreeRegressor(max_depth=2))]), 3),
    "nested": (StackingClassifier([("inner", StackingClassifier(members(), cv=2))], cv=2), 3),
}


@cases(("stack", "classes"), STACKS)
def test_the_file_predicts_the_same_in_python_and_in_the_core(stack, classes):
    X, y = mixed(type(stack), classes=classes)
    X["b, km"] = pd.Categorical(X["b, km"], sorted(X["b, km"].dropna().unique())[::-1])
    model = clone(stack).fit(X, np.array(["z", "y", "x"])[y] if classes else y)
    loaded = reloaded(model)
    assert type(loaded) is type(stack)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    np.testing.assert_allclose(scores(loaded, X), scores(model, X))
    assert loaded.get_feature_names_out().tolist() == model.get_feature_names_out().tolist()
    assert saved_bytes(loaded) == saved_bytes(model)

    served = TreeEstimator()._adopt(model._as_model())
    served.n_jobs = 2
    found = served._scores(served._fitted, X, raw=False).squeeze()
    np.testing.assert_allclose(found, scores(model, X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("kind", [StackingClassifier, StackingRegressor])
def test_the_default_stack_is_scikit_learns_over_three_ensembles(kind):
    X, y = base(kind, 200)
    model, task = kind(cv=2).fit(X, y), "Classifier" if is_classifier(kind()) else "Regressor"
    names = ["RandomForest", "ExtraTrees", "GradientBoosting"]
    parts = [(name, getattr(sapwood, name + task)(n_estimators=100)) for name in names]
    folds = (StratifiedKFold if is_classifier(model) else KFold)(2, shuffle=True, random_state=0)
    theirs = getattr(sklearn.ensemble, kind.__name__)(parts, cv=folds)
    if is_classifier(model):
        np.testing.assert_array_equal(scores(model, X), scores(theirs.fit(X, y), X))
    else:  # the penalty is for a target of unit variance
        theirs.set_params(final_estimator=RidgeCV(np.array([0.1, 1, 10]) * y.var()))
        np.testing.assert_allclose(scores(model, X), scores(theirs.fit(X, y), X), atol=1e-9)
    assert (model.estimators, model.final_estimator, model.cv) == (None, None, 2)
    assert "RandomForest" in estimator_html_repr(model)


@cases(
    ("stack", "why"),
    {
        "member": (StackingRegressor([("line", Ridge())]), "member 'line' is a sklearn.*Ridge"),
        "final": (StackingRegressor([("a", DecisionTreeRegressor())], Ridge()), "final estimator"),
        "labels": (
            StackingClassifier([("a", DecisionTreeClassifier())], stack_method="predict"),
            "gives predict",
        ),
        "kinds": (
            StackingRegressor(
                [
                    ("a", DecisionTreeRegressor()),
                    ("b", DecisionTreeRegressor(categorical_features=[0])),
                ]
            ),
            "different kinds",
        ),
    },
)
def test_a_stack_that_the_file_cannot_hold_says_why_and_pickles(stack, why, tmp_path):
    X, y = base(type(stack))
    model = clone(stack).fit(X, y)
    with pytest.raises(ValueError, match=why):
        model.save(tmp_path / "model")
    assert not any(tmp_path.iterdir())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_columns_that_are_passed_through_are_matched_by_name():
    X, y = base()
    X = pd.DataFrame(X, columns=[*"abcd"])
    model = StackingRegressor([("a", DecisionTreeRegressor())], passthrough=True).fit(X, y)
    np.testing.assert_array_equal(model.predict(X[[*"dcba"]].assign(e=1)), model.predict(X))
    assert not hasattr(model.fit(X.to_numpy(), y), "feature_names_in_")


def small_stack(kind, **settings):
    forest = RandomForestClassifier if kind is StackingClassifier else RandomForestRegressor
    return kind([("a", forest(10)), ("b", forest(10, max_depth=2))], **settings)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("kind", [StackingClassifier, StackingRegressor])
def test_rows_that_are_sorted_by_a_category_are_learnt(kind, cv):
    town = np.arange(300) // 30
    X, y = as_words(town)[:, None], town % 2
    assert small_stack(kind, cv=cv).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(("scale", "shift"), [(2**-30, 0), (2**40, 0), (2**-10, 2**10)])
def test_the_units_of_the_target_do_not_matter(scale, shift):
    X, y = base()
    y = (64 * y).round()  # so that no change of units rounds it
    model = small_stack(StackingRegressor)
    expected = model.fit(X, y).predict(X)
    found = reloaded(model.fit(X, y * scale + shift)).predict(X)
    np.testing.assert_allclose((found - shift) / scale, expected, atol=1e-4)


@pytest.mark.parametrize("scale", [2**-40, 2**-9, 2**20])
@pytest.mark.parametrize("kind", [StackingClassifier, StackingRegressor])
def test_the_scale_of_the_weights_does_not_matter(kind, scale):
    (X, y), weights = base(kind), np.arange(400) % 4
    found, expected = (
        scores(small_stack(kind).fit(X, y, sample_weight=x), X) for x in (weights * scale, weights)
    )
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("value", [0, 0.1, 1e20])
def test_a_constant_target_is_predicted(value):
    X = base()[0]
    found = small_stack(StackingRegressor).fit(X, np.full(400, value)).predict(X)
    np.testing.assert_allclose(found, value)


def test_a_stack_of_many_classes_loads_without_a_warning():
    y = np.arange(300) % 30
    model = StackingClassifier([("a", DecisionTreeClassifier())], cv=2).fit(y[:, None], y)
    assert reloaded(model).score(y[:, None], y) == 1
