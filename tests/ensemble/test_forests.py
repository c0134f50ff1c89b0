"""Forests against their own trees, refitted one by one, and against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_digits, make_friedman1
from sklearn.metrics import mean_absolute_error

import sapwood
from sapwood import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from support import base, cases, mixed, saved_bytes, scores

FORESTS = [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor]
each_forest = pytest.mark.parametrize("kind", FORESTS)
each_task = pytest.mark.parametrize("kind", FORESTS[:2])


def times_drawn(model, rows):
    return np.array([np.bincount(x, minlength=rows) for x in model.estimators_samples_])


@each_forest
@pytest.mark.parametrize("max_features", [2, None])
def test_an_exact_forest_is_the_mean_of_trees_that_are_fitted_on_its_draws(kind, max_features):
    X, y = mixed(kind)
    if "Extra" in kind.__name__:  # a random subset goes by the levels' numbers, which a draw shifts
        X = X.drop(columns="b, km")
    model = kind(4, max_bins=None, max_features=max_features, bootstrap=True).fit(X, y)
    pairs = zip(model.estimators_, times_drawn(model, len(y)), strict=True)
    alone = [clone(tree).fit(X, y, times) for tree, times in pairs]
    np.testing.assert_allclose(scores(model, X), np.mean([scores(x, X) for x in alone], axis=0))
    np.testing.assert_array_equal(model.apply(X).T, [tree.apply(X) for tree in alone])
    shares = np.mean([tree.feature_importances_ for tree in alone], axis=0)
    np.testing.assert_allclose(model.feature_importances_, shares)


@each_forest
@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("min_samples_leaf", [1, 6])
def test_counting_finds_the_splits_that_sorting_finds(kind, classes, min_samples_leaf):
    X, y = base(kind, 3000, classes=classes)
    rng = np.random.default_rng(0)
    X[:, 1] *= X[:, 1] > 0.5
    X[:, 2] = np.where(rng.random(len(X)) < 0.2, np.nan, X[:, 2].round(1))
    X[:, 3] *= X[:, 3] > 2.3
    model = kind(3, max_features=2, min_samples_leaf=min_samples_leaf)
    weights = rng.lognormal(size=len(y))
    counted = model.fit(X, y, weights).apply(X)
    # Several targets are always sorted, and two of the same ask for the same splits as one.
    np.testing.assert_array_equal(counted, model.fit(X, np.c_[y, y], weights).apply(X))


@each_forest
def test_a_forest_is_as_good_as_scikit_learns(kind):
    classifies = is_classifier(kind())
    X, y = load_digits(return_X_y=True) if classifies else make_friedman1(2400, random_state=0)
    ours, theirs = (
        x(60, random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
        for x in (kind, getattr(sklearn.ensemble, kind.__name__))
    )
    assert ours > theirs - 0.01


@each_forest
def test_every_argument_and_public_attribute_of_scikit_learns_is_there(kind):
    X, y = base(kind)
    twin = getattr(sklearn.ensemble, kind.__name__)
    assert kind().get_params().items() >= twin().get_params().items()
    ours, theirs = (x(30, bootstrap=True, oob_score=True).fit(X, y) for x in (kind, twin))
    internal = {"estimator", "estimator_params", "class_weight"}
    assert {x for x in dir(theirs) if x[0] != "_" and not hasattr(ours, x)} <= internal
    paths, starts = ours.decision_path(X)
    assert (
        starts.tolist() == np.cumsum([0, *(x.tree_.node_count for x in ours.estimators_)]).tolist()
    )
    assert paths[np.arange(len(X))[:, None], starts[:-1] + ours.apply(X)].toarray().all()


@each_task
@pytest.mark.parametrize("targets", [1, 2])
def test_out_of_bag_predictions_come_from_the_trees_that_left_the_row_out(kind, targets):
    X, y = mixed(kind)
    y = np.c_[y, y[::-1]][:, :targets].squeeze()
    model = kind(30, oob_score=True).fit(X, y, np.arange(len(y)) >= 10)
    out = times_drawn(model, len(y)) == 0
    each = np.array([scores(tree, X) for tree in model.estimators_])
    each = np.moveaxis(each, 1, -1) if is_classifier(model) and targets > 1 else each
    wanted = (np.einsum("tr,tr...->r...", out, each).T / out.sum(axis=0)).T
    if is_classifier(model):
        np.testing.assert_allclose(model.oob_decision_function_, wanted)
        right = (model.oob_decision_function_.argmax(axis=1) == y).reshape(len(y), -1)
        assert model.oob_score_ == right.all(axis=1)[10:].mean()
    else:
        np.testing.assert_allclose(model.oob_prediction_, wanted)
        score = model.set_params(oob_score=mean_absolute_error).fit(X[10:], y[10:]).oob_score_
        assert score == pytest.approx(mean_absolute_error(y[10:], wanted[10:]))
    assert not hasattr(model.set_params(oob_score=False).fit(X, y), "oob_score_")
    assert not any(hasattr(model, x) for x in ("oob_prediction_", "oob_decision_function_"))


def test_a_row_that_every_tree_drew_is_pointed_out():
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        model = RandomForestRegressor(2, oob_score=True).fit(*base())
    assert (np.isnan(model.oob_prediction_) == times_drawn(model, 400).all(axis=0)).all()


@each_task
def test_permutation_importances_are_what_plain_shuffling_gives(kind):
    X, y = base(kind, 1500)
    model = kind(20, oob_importances=True).fit(X, y)
    rng, rises = np.random.default_rng(0), []
    for tree, times in zip(model.estimators_, times_drawn(model, len(y)), strict=True):
        rows, errors = X[times == 0], []
        for column in range(5):
            shuffled = np.where(np.arange(4) == column, rng.permutation(rows), rows)
            errors.append(np.mean((tree.predict(shuffled) - y[times == 0]) ** 2))
        rises.append(np.subtract(errors[:4], errors[4]))
    wanted = np.mean(rises, axis=0)
    np.testing.assert_allclose(model.oob_importances_, wanted, atol=0.04 * wanted.max())


def test_hard_voting_gives_the_share_of_the_trees_that_put_each_class_first():
    X, y = base(RandomForestClassifier, classes=3)
    model = RandomForestClassifier(9, min_samples_leaf=10, voting="hard").fit(X, y)
    votes = np.mean([tree.predict(X)[:, None] == [0, 1, 2] for tree in model.estimators_], axis=0)
    np.testing.assert_allclose(model.predict_proba(X), votes)


def test_balanced_subsample_evens_the_classes_in_each_draw():
    X, y = base(RandomForestClassifier, classes=5)
    model = RandomForestClassifier(3, class_weight="balanced_subsample", max_samples=0.5).fit(X, y)
    for tree in model.estimators_:
        np.testing.assert_allclose(tree.tree_.value[0], 0.2)
        assert tree.tree_.weighted_n_node_samples[0] == pytest.approx(200)


@each_forest
def test_a_warm_start_gives_the_forest_of_one_fit(kind):
    X, y = mixed(kind)
    model = kind(3, warm_start=True, bootstrap=True, random_state=7).fit(X, y)
    model.set_params(n_estimators=40, oob_score=True).fit(X[X.columns[::-1]], y)
    assert saved_bytes(model) == saved_bytes(clone(model).fit(X, y))
    with pytest.raises(ValueError, match="n_estimators=5 must be larger"):
        model.set_params(n_estimators=5).fit(X, y)
    with pytest.raises(ValueError, match="max_samples was None"):
        model.set_params(n_estimators=50, max_samples=0.5).fit(X, y)


@pytest.mark.parametrize("first", [None, [0, 0, 1, 0], [-1, 0, 0, 0]])
def test_a_warm_start_refuses_a_constraint_that_the_earlier_trees_lack(first):
    X, y = base()
    model = RandomForestRegressor(2, monotonic_cst=first, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="monotonic_cst for column 0"):
        model.set_params(n_estimators=3, monotonic_cst=[1, 0, 0, 0]).fit(X, y)
    assert len(model.set_params(monotonic_cst=first).fit(X, y)) == 3
    assert len(model.set_params(n_estimators=4, monotonic_cst=[0] * 4).fit(X, y)) == 4


def test_a_warm_start_refuses_another_kind_of_column():
    X, y = base()
    X = X.round()
    model = RandomForestRegressor(2, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="categorical_features is not what"):
        model.set_params(n_estimators=3, categorical_features=[1]).fit(X, y)
    tree = sapwood.CHAIDRegressor(categorical_features=[1])
    model = sapwood.BaggingRegressor(tree, 2, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="ordinal_features cannot change"):
        model.set_params(n_estimators=3, estimator__ordinal_features=[1]).fit(X, y)


@each_forest
@pytest.mark.parametrize("max_bins", [255, None])
def test_a_very_sparse_table_gives_the_trees_that_its_listed_columns_give(kind, max_bins):
    X = sparse.random_array((1500, 120), density=0.01, format="csr", rng=0)
    y = X @ np.random.default_rng(0).normal(size=120)
    y = np.sign(y) if is_classifier(kind()) else y
    model = kind(2, max_features=None, bootstrap=False, max_bins=max_bins).fit(X, y)
    assert saved_bytes(model) == saved_bytes(clone(model).fit(X.toarray(), y))
    np.testing.assert_allclose(model.predict(X), y, atol=1e-12)
    if max_bins is None:
        np.testing.assert_array_equal(
            model.apply(X)[:, 0], clone(model.estimators_[0]).fit(X, y).apply(X)
        )


def test_a_monotonic_constraint_holds_for_the_whole_forest():
    X, y = base()
    model = RandomForestRegressor(10, monotonic_cst={"b": 1}).fit(
        pd.DataFrame(X, columns=[*"abcd"]), y
    )
    probes = pd.DataFrame(np.repeat(X[:20], 50, axis=0), columns=[*"abcd"])
    curves = model.predict(probes.assign(b=np.tile(np.linspace(-3, 3, 50), 20))).reshape(20, 50)
    assert (np.diff(curves) >= 0).all()
    assert np.ptp(curves, axis=1).any()


def test_a_tree_of_a_forest_can_be_read():
    X, y = mixed(RandomForestClassifier)
    model = RandomForestClassifier(3, max_depth=3, criterion="entropy").fit(X, y)
    assert model.export_text(2) == model.estimators_[2].export_text()
    assert model.export_graphviz(1) == model.estimators_[1].export_graphviz()
    assert type(model.estimator_) is sapwood.DecisionTreeClassifier


@cases(
    ("settings", "message"),
    {
        "no trees": ({"n_estimators": 0}, "n_estimators"),
        "bins": ({"max_bins": 5000}, "max_bins"),
        "draws": ({"max_samples": -1}, "max_samples"),
        "draws with no bootstrap": ({"bootstrap": False, "max_samples": 5}, "bootstrap"),
        "nothing out of the bag": ({"bootstrap": False, "oob_score": True}, "bootstrap"),
        "voting": ({"voting": "loud"}, "voting"),
        "validated pruning": ({"ccp_alpha": "cv"}, "single tree"),
        "depth": ({"max_depth": 0}, "max_depth"),
    },
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        RandomForestClassifier(**settings).fit(*base(RandomForestClassifier))


def test_a_warm_start_may_have_other_rows_but_then_no_bags():
    X = pd.DataFrame({"time": pd.date_range("2020", periods=600, freq="h")})
    y = np.arange(600) // 100
    model = RandomForestRegressor(2, warm_start=True).fit(X[:300], y[:300])
    model.set_params(n_estimators=4).fit(X[400:], y[400:])
    assert [tree.predict(X[450::100]).tolist() for tree in model] == [[2, 2]] * 2 + [[4, 5]] * 2
    assert not hasattr(model, "estimators_samples_")
    with pytest.raises(ValueError, match="first fit's rows"):
        model.set_params(n_estimators=len(model) + 1, oob_score=True).fit(X[400:], y[400:])


def test_a_forest_s_settings_give_its_trees_arguments_as_they_were_passed():
    given = {"monotonic_cst": [1, 0, 0, 0], "max_depth": 2, "random_state": 4}
    model = RandomForestRegressor(3, **given).fit(*base())
    assert {name: model.settings_[name] for name in given} == given


@each_forest
@cases(
    "settings",
    {
        "all columns": {"max_features": 1.0},
        "drawn columns": {"max_features": 3, "min_samples_leaf": 2},
        "heavy leaves": {"max_features": 9, "min_weight_fraction_leaf": 0.0107},
    },
)
@pytest.mark.parametrize("classes", [2, 4])
def test_cuts_tried_directly_are_those_that_sorting_finds(kind, settings, classes):
    """Several targets are always sorted, and two of the same ask for the same splits as one."""
    rng = np.random.default_rng(classes)
    X = rng.normal(size=(600, 11))
    y = X[:, :4].sum(axis=1) + rng.normal(size=600)
    y = np.digitize(y, range(classes - 1)) if is_classifier(kind()) else y
    X[:, 1], X[:, 2], X[::7, 3], X[:, 4] = X[:, 1].round(), X[:, 2] > 1, np.nan, 5
    weights = rng.lognormal(size=600)
    direct, by_sorting = (
        kind(2, random_state=0, **settings).fit(X, target, weights) for target in (y, np.c_[y, y])
    )
    for found, expected in zip(direct, by_sorting, strict=True):
        np.testing.assert_array_equal(found.tree_.feature, expected.tree_.feature)
        np.testing.assert_array_equal(found.tree_.threshold, expected.tree_.threshold)
