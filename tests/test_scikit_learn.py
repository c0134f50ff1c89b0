"""The estimators behave as scikit-learn expects, and their examples run."""

import doctest

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import sapwood
from support import (
    ENSEMBLES,
    ESTIMATORS,
    SINGLE_TREES,
    as_words,
    base,
    both_estimators,
    saved_bytes,
)


@pytest.mark.filterwarnings("ignore:n_iter_no_change=20 has no effect")  # one check sets it
@parametrize_with_checks([kind(n_estimators=30) for kind in ESTIMATORS])
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


CONTINUOUS = "ID3 refuses the continuous columns of this check"
RULED_OUT = {
    "ID3Classifier": {
        "check_class_weight_classifiers": CONTINUOUS,
        "check_classifiers_one_label_sample_weights": CONTINUOUS,
        "check_estimators_nan_inf": CONTINUOUS,
        "check_positive_only_tag_during_fit": CONTINUOUS,
        "check_sample_weight_equivalence_on_dense_data": CONTINUOUS,
        "check_sample_weight_equivalence_on_sparse_data": CONTINUOUS,
    },
}


@pytest.mark.filterwarnings("ignore:(?s)cv=.* has no effect")  # two checks set it
@parametrize_with_checks(
    [kind() for kind in SINGLE_TREES],
    expected_failed_checks=lambda model: RULED_OUT.get(type(model).__name__, {}),
)
def test_scikit_learns_own_checks_pass_for_single_trees(estimator, check):
    check(estimator)


DRAWN = "rows are drawn at random, so a weight is not the same as a repeated row"
HELD_OUT = "fit_transform gives each row the output of the trees that never saw it"


def excused(model):
    name, checks = type(model).__name__, {}
    if name.startswith(("RandomForest", "Bagging", "DeepForest", "MultiGrained")):
        checks |= {
            f"check_sample_weight_equivalence_on_{x}_data": DRAWN for x in ("dense", "sparse")
        }
    if name == "MultiGrainedScanner":
        checks |= {f"check_transformer_{x}": HELD_OUT for x in ("general", "data_not_an_array")}
    return checks


@pytest.mark.filterwarnings("ignore:The least populated class")  # in one check of scikit-learn 1.6
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast:RuntimeWarning:sklearn")
@parametrize_with_checks(
    [
        *ENSEMBLES,
        sapwood.MultiGrainedScanner(n_estimators=10),
        sapwood.StackingClassifier([("tree", sapwood.DecisionTreeClassifier())]),
        sapwood.StackingRegressor([("tree", sapwood.DecisionTreeRegressor())]),
    ],
    expected_failed_checks=excused,
)
def test_scikit_learns_own_checks_pass_for_ensembles(estimator, check):
    check(estimator)


@both_estimators
def test_a_grid_search_over_a_pipeline_picks_the_better_setting(kind):
    X, y = base(kind)
    X = pd.DataFrame({"band": as_words(np.round(X[:, 0])), "x": X[:, 1]})
    pipeline = Pipeline([("same", FunctionTransformer()), ("model", kind(n_estimators=20))])
    search = GridSearchCV(pipeline, {"model__min_samples_leaf": np.array([500, 10])}, cv=3)
    assert search.fit(X, y).best_params_ == {"model__min_samples_leaf": 10}
    direct = kind(n_estimators=20, min_samples_leaf=10).fit(X, y)
    assert saved_bytes(search.best_estimator_[-1]) == saved_bytes(direct)


@both_estimators
def test_a_clone_has_the_arguments_and_not_the_model(kind, tmp_path):
    model = kind(n_estimators=3, metrics=["loss"]).fit(*base(kind))
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    assert not hasattr(copy, "n_estimators_")
    with pytest.raises(NotFittedError):
        copy.save(tmp_path / "model")


@pytest.mark.parametrize(
    "kind",
    [getattr(sapwood, x) for x in sapwood.__all__ if x not in ("CVResult", "Progress", "load")],
)
def test_the_example_in_the_docstring_runs(kind):
    example = doctest.DocTestParser().get_doctest(kind.__doc__, {}, kind.__name__, None, None)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0
    assert outcome.failed == 0
