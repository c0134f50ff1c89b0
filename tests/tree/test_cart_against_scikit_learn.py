"""CART gives scikit-learn's trees.

Ties between columns, which scikit-learn breaks at random, are kept away by large leaves or by
continuous weights. The columns are float32, since scikit-learn rounds them to that.
"""

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from scipy import sparse

import sapwood.tree
from support import cases, scores

ROWS = 600
CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]
each_criterion = pytest.mark.parametrize("criterion", CRITERIA)


def problem(criterion, seed=0, targets=1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, 5)).astype(np.float32)
    X[:, 3] = np.round(3 * X[:, 3])
    y = np.tanh(X @ rng.normal(size=(5, targets))) + rng.normal(0, 0.6, (ROWS, targets))
    y = np.digitize(y, [-0.5, 0.5]) if criterion in CRITERIA[:2] else np.exp(y)
    return X, y.squeeze(), rng.lognormal(0, 0.5, ROWS)


def both(criterion, **settings):
    name = "DecisionTreeClassifier" if criterion in CRITERIA[:2] else "DecisionTreeRegressor"
    settings = {"criterion": criterion, "min_samples_leaf": 15, "random_state": 0} | settings
    return [getattr(module, name)(**settings) for module in (sapwood.tree, sklearn.tree)]


def assert_same_tree(ours, theirs, X):
    """Where two splits differ, they must tie, and what lies below them is not compared."""
    a, b, pending = ours.tree_, theirs.tree_, [(0, 0)]
    ours_rows, theirs_rows = ours.decision_path(X).tocsc(), theirs.decision_path(X).tocsc()
    compared = 0
    while pending:
        i, j = pending.pop()
        compared += 1
        assert a.n_node_samples[i] == b.n_node_samples[j]
        assert a.weighted_n_node_samples[i] == pytest.approx(b.weighted_n_node_samples[j])
        assert a.impurity[i] == pytest.approx(b.impurity[j], abs=1e-9)
        np.testing.assert_allclose(a.value[i], b.value[j], atol=1e-9)
        assert (a.children_left[i] < 0) == (b.children_left[j] < 0)
        if a.children_left[i] < 0:
            continue
        children = [[t.children_left[k], t.children_right[k]] for t, k in [(a, i), (b, j)]]
        if (ours_rows[:, [children[0][0]]] != theirs_rows[:, [children[1][0]]]).nnz:
            costs = [
                t.impurity[k] @ t.weighted_n_node_samples[k]
                for t, k in zip([a, b], children, strict=True)
            ]
            assert costs[0] == pytest.approx(costs[1], rel=1e-9)
            continue
        assert a.feature[i] == b.feature[j]
        assert a.threshold[i] == pytest.approx(b.threshold[j], abs=1e-6)
        pending += zip(*children, strict=True)
    assert compared >= max(5, 0.6 * b.node_count)


LIMITS = {
    "none": {},
    "depth": {"max_depth": 3},
    "split size": {"min_samples_split": 90},
    "shares of the rows": {"min_samples_split": 0.2, "min_samples_leaf": 0.051},
    "leaf weight": {"min_weight_fraction_leaf": 0.07},
    "leaf count": {"max_leaf_nodes": 9},
    "least gain": {"min_impurity_decrease": 0.004},
    "pruning": {"ccp_alpha": 0.004},
}


@each_criterion
@cases("settings", LIMITS)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_criterion_and_limit_gives_scikit_learns_tree(criterion, settings, weighted):
    X, y, weights = problem(criterion)
    models = (x.fit(X, y, weights if weighted else None) for x in both(criterion, **settings))
    assert_same_tree(*models, X)


@each_criterion
def test_several_targets_give_scikit_learns_tree_and_shapes(criterion):
    X, y, weights = problem(criterion, targets=3)
    ours, theirs = (model.fit(X, y, weights) for model in both(criterion))
    assert_same_tree(ours, theirs, X)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@each_criterion
def test_missing_values_give_scikit_learns_tree(criterion):
    X, y, weights = problem(criterion)
    X[:, :3][np.random.default_rng(1).random((ROWS, 3)) < 0.3] = np.nan
    assert_same_tree(*(model.fit(X, y, weights) for model in both(criterion)), X)


@each_criterion
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_input_gives_scikit_learns_tree(criterion, layout):
    X, y, weights = problem(criterion)
    X = layout(X * (np.abs(X) > 1))
    assert_same_tree(*(model.fit(X, y, weights) for model in both(criterion)), X)


@cases(
    ("targets", "class_weight"),
    {
        "balanced": (1, "balanced"),
        "dict": (1, {0: 3.1, 2: 0.7}),
        "balanced for each": (2, "balanced"),
        "list": (2, [{0: 3.1, 1: 1, 2: 0.7}, {0: 1, 1: 2.3, 2: 1}]),
    },
)
def test_class_weights_give_scikit_learns_tree(targets, class_weight):
    X, y, _ = problem("gini", targets=targets)
    assert_same_tree(*(model.fit(X, y) for model in both("gini", class_weight=class_weight)), X)


@each_criterion
def test_monotonic_constraints_give_scikit_learns_tree(criterion):
    X, y, weights = problem(criterion)
    y = y > 0 if criterion in CRITERIA[:2] else y
    models = both(criterion, monotonic_cst=[1, -1, 1, 0, 0])
    assert_same_tree(*(model.fit(X, y, weights) for model in models), X)


@pytest.mark.skipif(
    not hasattr(sklearn.tree.DecisionTreeClassifier(), "categorical_features"),
    reason="scikit-learn's trees take categories from 1.10 on",
)
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_categories_give_scikit_learns_predictions(criterion):
    X, y, weights = problem(criterion)
    X = pd.DataFrame(X, columns=list("abcde")).astype({"d": int}).astype({"d": "category"})
    models = both(criterion, categorical_features="from_dtype", max_depth=4)
    ours, theirs = (x.fit(X, y > 0 if criterion == "gini" else y, weights) for x in models)
    assert ours.is_categorical_.tolist() == theirs.is_categorical_.tolist()
    assert ours.feature_importances_[3] > 0
    np.testing.assert_allclose(scores(ours, X), scores(theirs, X))


@each_criterion
def test_the_pruning_path_is_scikit_learns(criterion):
    X, y, weights = problem(criterion)
    ours, theirs = (x.cost_complexity_pruning_path(X, y, weights) for x in both(criterion))
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(ours.impurities, theirs.impurities, atol=1e-12)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_every_argument_and_public_attribute_of_scikit_learns_is_there(criterion):
    X, y, _ = problem(criterion)
    ours, theirs = (model.fit(X, y) for model in both(criterion, max_features="sqrt"))
    assert ours.get_params().items() >= theirs.get_params().items()
    inert = {"class_weight"}  # its regressor has this attribute, and no such argument
    assert [x for x in dir(theirs) if x[0] != "_" and not hasattr(ours, x) and x not in inert] == []
    assert (ours.max_features_, ours.n_outputs_) == (theirs.max_features_, theirs.n_outputs_)


@cases("settings", {"columns": {"max_features": 2}, "thresholds": {"splitter": "random"}})
def test_random_trees_follow_their_seed_and_learn_as_well_as_scikit_learns(settings):
    X, y, _ = problem("squared_error")
    fits = np.array(
        [
            [x.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for x in pair]
            for pair in (both("squared_error", random_state=s, **settings) for s in range(60))
        ]
    )
    assert len(set(fits[:, 0])) > 50
    assert fits[:, 0].mean() == pytest.approx(fits[:, 1].mean(), abs=0.03)
    again = both("squared_error", **settings)[0].fit(X[::2], y[::2])
    assert again.score(X[1::2], y[1::2]) == fits[0, 0]
