"""Bagging against its trees refitted one by one, and AdaBoost against scikit-learn's."""

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from sklearn.base import clone, is_classifier

from sapwood import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BaggingClassifier,
    BaggingRegressor,
    C45Classifier,
    CHAIDClassifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)
from sapwood.explain._tree import tree_of
from support import SINGLE_TREES, base, cases, mixed, reloaded, saved_bytes, scores


@pytest.mark.parametrize("tree", SINGLE_TREES)
@cases("settings", {"rows": {}, "columns": {"max_features": 3, "max_samples": 0.8}})
def test_bagging_is_the_mean_of_its_trees_on_their_columns(tree, settings):
    X, y = mixed(tree)
    kind = BaggingClassifier if is_classifier(tree()) else BaggingRegressor
    model = kind(tree(), 5, **settings).fit(X, y)
    drawn = zip(
        model.estimators_, model.estimators_features_, model.estimators_samples_, strict=True
    )
    each = []
    for member, columns, rows in drawn:
        assert type(member) is tree
        assert tree_of(member._require_fitted()).weight[0] == pytest.approx(len(rows))
        each.append(scores(member, X.iloc[:, columns]))
    np.testing.assert_allclose(scores(model, X), np.mean(each, axis=0))
    assert saved_bytes(clone(reloaded(model)).fit(X, y)) == saved_bytes(model)


@pytest.mark.parametrize("tree", SINGLE_TREES)
def test_a_bag_of_all_the_rows_gives_the_single_tree(tree):
    X, y = mixed(tree)
    kind = BaggingClassifier if is_classifier(tree()) else BaggingRegressor
    model = kind(tree(), 1, bootstrap=False).fit(X, y)
    assert model.export_text() == tree().fit(X, y).export_text()


def test_columns_may_be_drawn_twice_and_keep_their_constraints():
    X, y = base()
    tree = DecisionTreeRegressor(monotonic_cst=[1, -1, 0, 0], min_samples_leaf=5)
    model = BaggingRegressor(tree, 8, bootstrap=False, bootstrap_features=True).fit(X, y)
    assert any(len(set(columns)) < 4 for columns in model.estimators_features_)
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        again = clone(member).fit(X[:, columns], y)
        np.testing.assert_allclose(member.predict(X[:, columns]), again.predict(X[:, columns]))


def test_out_of_bag_rows_are_shared_out_as_c45_shares_them():
    X, y = mixed(C45Classifier)
    model = BaggingClassifier(C45Classifier(), 30, oob_score=True).fit(X, y)
    out = np.array([~np.isin(np.arange(len(y)), rows) for rows in model.estimators_samples_])
    each = np.array([tree.predict_proba(X) for tree in model.estimators_])
    wanted = (each * out[:, :, None]).sum(axis=0) / out.sum(axis=0)[:, None]
    np.testing.assert_allclose(model.oob_decision_function_, wanted)


@pytest.mark.parametrize("kind", [BaggingClassifier, AdaBoostClassifier])
@pytest.mark.parametrize("tree", [sklearn.tree.DecisionTreeClassifier(), DecisionTreeRegressor()])
def test_any_other_estimator_is_refused(kind, tree):
    with pytest.raises(ValueError, match="classification tree of Sapwood's"):
        kind(tree).fit(*base(kind))


@pytest.mark.parametrize(("classes", "depth", "rate"), [(2, 1, 1), (4, 1, 1), (4, 2, 0.3)])
def test_samme_is_scikit_learns(classes, depth, rate):
    X, y = base(AdaBoostClassifier, 600, classes=classes)
    X, weights = X.astype(np.float32), np.random.default_rng(0).lognormal(size=len(y))
    ours, theirs = (
        kind(tree(max_depth=depth, min_samples_leaf=9), n_estimators=25, learning_rate=rate).fit(
            X, y, weights
        )
        for kind, tree in [
            (AdaBoostClassifier, DecisionTreeClassifier),
            (sklearn.ensemble.AdaBoostClassifier, sklearn.tree.DecisionTreeClassifier),
        ]
    )
    for name in ("estimator_weights_", "estimator_errors_", "feature_importances_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    for name in ("predict", "predict_proba", "decision_function"):
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-9)
        stages = (list(getattr(model, f"staged_{name}")(X)) for model in (ours, theirs))
        np.testing.assert_allclose(*stages, atol=1e-9)
    assert list(ours.staged_score(X, y)) == list(theirs.staged_score(X, y))


@pytest.mark.parametrize("tree", [C45Classifier(), CHAIDClassifier(max_depth=2)])
def test_samme_over_another_tree_is_the_plain_loop(tree):
    X, y = mixed(type(tree))
    X = X.dropna()
    y = y[X.index]
    model, weights = AdaBoostClassifier(tree, n_estimators=4).fit(X, y), np.ones(len(y))
    assert len(model.estimators_) == 4
    for member, weight in zip(model.estimators_, model.estimator_weights_, strict=True):
        wrong = member.predict(X) != y
        np.testing.assert_array_equal(clone(tree).fit(X, y, weights).predict(X), member.predict(X))
        assert weight == pytest.approx(np.log(weights[~wrong].sum() / weights[wrong].sum()))
        weights = weights * np.exp(weight * wrong)
        weights /= weights.mean()


def test_a_perfect_tree_ends_the_fit_and_a_useless_first_one_raises():
    model = AdaBoostClassifier(n_estimators=3).fit([[0], [1]], [0, 1])
    assert (model.estimator_weights_.tolist(), model.estimator_errors_.tolist()) == (
        [1, 0, 0],
        [0, 1, 1],
    )
    with pytest.raises(ValueError, match="no better than chance"):
        model.fit([[0], [0]], [0, 1])


@cases(
    ("loss", "shape"),
    {
        "linear": ("linear", lambda d: d),
        "square": ("square", np.square),
        "exponential": ("exponential", lambda d: 1 - np.exp(-d)),
    },
)
def test_r2_follows_druckers_rules_and_does_as_well_as_scikit_learns(loss, shape):
    (X, y), test = base(rows=1000), base(rows=1000, seed=1)
    model = AdaBoostRegressor(n_estimators=20, loss=loss, learning_rate=0.7).fit(X, y)
    each, weights = np.array([tree.predict(X) for tree in model.estimators_]), np.ones(len(y))
    for predicted, found in zip(each, model.estimator_weights_, strict=True):
        losses = shape(np.abs(predicted - y) / np.abs(predicted - y).max())
        error = np.average(losses, weights=weights)
        assert found == pytest.approx(0.7 * np.log((1 - error) / error))
        weights *= (error / (1 - error)) ** (0.7 * (1 - losses))
    for rounds, staged in enumerate(model.staged_predict(X), 1):
        weights = model.estimator_weights_[:rounds]
        median = np.quantile(each[:rounds], 0.5, axis=0, weights=weights, method="inverted_cdf")
        np.testing.assert_array_equal(staged, median)
    np.testing.assert_array_equal(model.predict(X), median)
    theirs = sklearn.ensemble.AdaBoostRegressor(
        n_estimators=20, loss=loss, learning_rate=0.7, random_state=0
    )
    assert model.score(*test) > theirs.fit(X, y).score(*test) - 0.02


def test_a_row_of_next_to_no_weight_does_not_take_r2s_draws():
    X, y = base()
    plain, weighted = (AdaBoostRegressor().fit(X, y, w) for w in (None, np.r_[1e-18, np.ones(399)]))
    assert weighted.score(X, y) == pytest.approx(plain.score(X, y), abs=0.02)
