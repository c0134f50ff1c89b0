"""What CART does beyond scikit-learn and rpart, against brute force."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy
from sklearn.base import clone
from sklearn.model_selection import KFold

from sapwood import DecisionTreeClassifier, DecisionTreeRegressor
from support import as_words, base, cases, scores


def shares(y, w):
    return np.bincount(y, w) / w.sum()


# The impurity of some rows, times their weight.
COSTS = {
    "gini": lambda y, w: w.sum() * (1 - shares(y, w) @ shares(y, w)),
    "entropy": lambda y, w: -w.sum() * xlogy(shares(y, w), shares(y, w)).sum() / np.log(2),
    "squared_error": lambda y, w: w @ (y - np.average(y, weights=w)) ** 2,
    "absolute_error": lambda y, w: (np.abs(y - y[:, None]) @ w).min(),
    "poisson": lambda y, w: w @ xlogy(y, y / np.average(y, weights=w)),
}


def divisions(column):
    """Every way to send the rows left or right."""
    gaps = column.isna().to_numpy()
    if column.dtype == float:
        lefts = [(column <= value).to_numpy() for value in column.dropna().unique()]
    else:
        choices = product([False, True], repeat=len(column.cat.categories))
        lefts = [np.array([*sides, False])[column.cat.codes] for sides in choices]
    return lefts + [left | gaps for left in lefts]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("criterion", "classes"),
    [
        (name, classes)
        for name in COSTS
        for classes in ([2, 4] if name in ("gini", "entropy") else [0])
    ],
)
def test_every_split_is_the_best_that_brute_force_finds(criterion, classes, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "fine": rng.normal(size=120),
            "coarse": rng.integers(0, 5, 120).astype(float),
            "colour": pd.Categorical(rng.choice(list("abcde"), 120)),
        }
    ).mask(rng.random((120, 3)) < 0.3)
    y = rng.integers(0, classes, 120) if classes else rng.gamma(2, size=120)
    w, cost = rng.lognormal(size=120), COSTS[criterion]
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    model = kind(criterion=criterion, max_depth=3).fit(X, y, w)
    tree, visits = model.tree_, model.decision_path(X).toarray().T.astype(bool)
    assert tree.node_count > 4
    for node, rows in enumerate(visits):
        assert tree.n_node_samples[node] == rows.sum()
        assert tree.impurity[node] * w[rows].sum() == pytest.approx(
            cost(y[rows], w[rows]), abs=1e-9
        )
        if tree.children_left[node] < 0:
            continue

        def after(left, rows=rows):
            sides = [rows & left, rows & ~left]
            return sum(cost(y[x], w[x]) for x in sides) if all(map(np.any, sides)) else np.inf

        best = min(after(left) for name in X for left in divisions(X[name]))
        assert after(visits[tree.children_left[node]]) == pytest.approx(best, abs=1e-9)


def test_many_levels_of_many_classes_are_still_separated():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 300, 5000)
    X, y = pd.DataFrame({"x": as_words(codes)}), rng.integers(0, 5, 300)[codes]
    model = DecisionTreeClassifier().fit(X, y)
    assert (model.get_n_leaves(), model.score(X, y)) == (5, 1)


def test_the_first_column_wins_a_tie_whatever_the_seed():
    X, y = base(DecisionTreeRegressor)
    for seed in range(3):
        model = DecisionTreeRegressor(random_state=seed).fit(np.c_[X[:, 0], -X[:, 0]], y)
        assert model.feature_importances_.tolist() == [1, 0]


@pytest.mark.parametrize("criterion", COSTS)
def test_a_monotonic_constraint_holds_with_missing_values(criterion):
    kind = DecisionTreeClassifier if criterion in ("gini", "entropy") else DecisionTreeRegressor
    X, y = base(kind)
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    model = kind(criterion=criterion, monotonic_cst=[1, -1, 0, 0]).fit(X, y - y.min())
    for column, sign in [(0, 1), (1, -1)]:
        probes = np.repeat(X[:100], 50, axis=0)
        probes[:, column] = np.tile(np.linspace(-3, 3, 50), 100)
        curves = scores(model, probes).reshape(100, 50, -1)[..., -1]
        assert (sign * np.diff(curves) >= 0).all()
    assert model.get_n_leaves() > 5


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("weight", [1, 0.1])
def test_a_constraint_that_the_medians_meet_does_not_move_them(sign, weight):
    X, y = (
        np.repeat([[0], [1]], 6, axis=0),
        sign * np.array([1, 2, 3, 81, 82, 83, 4, 5, 6, *[90] * 3]),
    )
    model = DecisionTreeRegressor(criterion="absolute_error", monotonic_cst=[sign])
    assert model.fit(X, y, np.full(12, weight)).predict([[0], [1]]).tolist() == [
        42 * sign,
        48 * sign,
    ]


def test_a_constraint_is_judged_by_the_medians_that_the_leaves_would_take():
    model = DecisionTreeRegressor(criterion="absolute_error", monotonic_cst=[1])
    assert model.fit([[0], [0], [1], [1]], [0, 100, 10, 20]).get_n_leaves() == 1


@cases("risk", {"impurity": "impurity", "error": "error"})
def test_pruning_gives_the_cheapest_subtree(risk):
    X, y = base(DecisionTreeClassifier, classes=3)
    model = DecisionTreeClassifier(ccp_risk=risk, min_samples_leaf=3)
    full = DecisionTreeClassifier(min_samples_leaf=3).fit(X, y).tree_

    def risks(tree):
        each = tree.impurity if risk == "impurity" else 1 - tree.value[:, 0].max(axis=1)
        return each * tree.n_node_samples / len(y)

    def cheapest(node, alpha):
        own, children = risks(full)[node] + alpha, [full.children_left, full.children_right]
        return (
            own
            if children[0][node] < 0
            else min(own, sum(cheapest(x[node], alpha) for x in children))
        )

    path = model.cost_complexity_pruning_path(X, y)
    assert len(path.ccp_alphas) > 5
    for alpha in [*path.ccp_alphas, 0.0031, 0.02, 1]:
        tree = model.set_params(ccp_alpha=alpha).fit(X, y).tree_
        found = risks(tree)[tree.children_left < 0].sum() + alpha * tree.n_leaves
        assert found == pytest.approx(cheapest(0, alpha))


def test_cross_validation_picks_what_refitting_each_fold_picks():
    X, y = base(DecisionTreeRegressor, rows=200)
    model = DecisionTreeRegressor(min_samples_leaf=8)
    chosen = clone(model).set_params(ccp_alpha="cv", cv=KFold(4)).fit(X, y)
    alphas = model.cost_complexity_pruning_path(X, y).ccp_alphas
    losses = np.zeros((len(alphas), len(y)))
    for row, alpha in zip(losses, [*np.sqrt(alphas[:-1] * alphas[1:]), 1e9], strict=True):
        for train, test in KFold(4).split(X):
            fitted = model.set_params(ccp_alpha=alpha).fit(X[train], y[train])
            row[test] = (fitted.predict(X[test]) - y[test]) ** 2
    means = losses.mean(axis=1)
    np.testing.assert_allclose(np.sort(chosen.cv_results_["loss"]), np.sort(means))
    bound = means.min() + losses[means.argmin()].std() / np.sqrt(len(y))
    wanted = model.set_params(ccp_alpha=alphas[means <= bound].max()).fit(X, y)
    assert 1 < wanted.get_n_leaves() < len(alphas)
    np.testing.assert_array_equal(chosen.predict(X), wanted.predict(X))


@cases(
    ("settings", "message"),
    {
        "criterion": ({"criterion": "gini"}, "criterion"),
        "depth": ({"max_depth": 0}, "max_depth"),
        "share": ({"min_samples_leaf": 1.5}, "min_samples_leaf"),
        "columns": ({"max_features": "half"}, "max_features"),
        "alpha": ({"ccp_alpha": -1.0}, "ccp_alpha"),
        "folds": ({"ccp_alpha": "cv", "cv": 1}, "cv"),
        "signs": ({"monotonic_cst": [1, 0]}, "monotonic_cst"),
        "negative counts": ({"criterion": "poisson"}, "row"),
    },
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor(**settings).fit(*base(DecisionTreeRegressor))


def test_folds_that_nothing_uses_are_pointed_out():
    with pytest.warns(UserWarning, match="cv=5 has no effect"):
        DecisionTreeRegressor(cv=5).fit(*base(DecisionTreeRegressor))
