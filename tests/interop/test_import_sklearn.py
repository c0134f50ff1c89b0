"""scikit-learn's tree models give the same answers in Sapwood."""

import inspect

import numpy as np
import pytest
import shap
from importing import assert_close, assert_goes_on, at_the_edges, frame, table, target
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from sapwood.interop import from_sklearn
from support import cases, reloaded, scores

FEW = {"n_estimators": 4}
BINNED = {"max_iter": 4, "max_leaf_nodes": 8}
STUMPY = {"max_depth": 4}
SUBSETS = {"max_features": 3, "bootstrap_features": True}
TREES = {
    "tree": ("real", tree.DecisionTreeRegressor(max_leaf_nodes=20)),
    "tree of classes": ("words", tree.DecisionTreeClassifier(class_weight={"low": 2}, **STUMPY)),
    "monotone tree": ("binary", tree.DecisionTreeClassifier(monotonic_cst=[1, 0, 0, 0], **STUMPY)),
    "two targets": ("two reals", tree.DecisionTreeRegressor(**STUMPY)),
    "two labels": ("two labels", tree.DecisionTreeClassifier(**STUMPY)),
    "extra tree": ("words", tree.ExtraTreeClassifier(**STUMPY)),
    "forest": ("positive", ensemble.RandomForestRegressor(criterion="poisson", **FEW, **STUMPY)),
    "forest of classes": (
        "words",
        ensemble.RandomForestClassifier(class_weight="balanced_subsample", **FEW, **STUMPY),
    ),
    "forest of labels": ("two labels", ensemble.RandomForestClassifier(**FEW, **STUMPY)),
    "extra trees": ("two reals", ensemble.ExtraTreesRegressor(**FEW, **STUMPY)),
    "extra trees of classes": ("binary", ensemble.ExtraTreesClassifier(**FEW, **STUMPY)),
    "bagging": (
        "real",
        ensemble.BaggingRegressor(tree.ExtraTreeRegressor(**STUMPY), **FEW, **SUBSETS),
    ),
    "tiny bags": ("words", ensemble.BaggingClassifier(n_estimators=9, max_samples=3, **SUBSETS)),
    "AdaBoost": ("real", ensemble.AdaBoostRegressor(n_estimators=5)),
    "AdaBoost of two": ("binary", ensemble.AdaBoostClassifier(n_estimators=9)),
    "AdaBoost of three": ("words", ensemble.AdaBoostClassifier(n_estimators=9)),
}
BOOSTERS = {
    "boosting": ("real", ensemble.GradientBoostingRegressor(subsample=0.8, **FEW)),
    "Huber": ("real", ensemble.GradientBoostingRegressor(loss="huber", init="zero", **FEW)),
    "quantile": ("real", ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.6, **FEW)),
    "binary": ("binary", ensemble.GradientBoostingClassifier(**FEW)),
    "three classes": ("words", ensemble.GradientBoostingClassifier(min_samples_leaf=0.05, **FEW)),
    "binned": (
        "real",
        ensemble.HistGradientBoostingRegressor(monotonic_cst=[1, 0, 0, 0], **BINNED),
    ),
    "binned Poisson": ("positive", ensemble.HistGradientBoostingRegressor("poisson", **BINNED)),
    "binned gamma": ("positive", ensemble.HistGradientBoostingRegressor("gamma", **BINNED)),
    "binned binary": ("binary", ensemble.HistGradientBoostingClassifier(**BINNED)),
    "binned classes": (
        "words",
        ensemble.HistGradientBoostingClassifier(interaction_cst="pairwise", **BINNED),
    ),
}
EXPONENTIAL = {
    "exponential": ("binary", ensemble.GradientBoostingClassifier(loss="exponential", **FEW))
}

needs_categories = pytest.mark.skipif(
    "categorical_features" not in inspect.signature(ensemble.ExtraTreesRegressor).parameters,
    reason="this scikit-learn's trees take no categories",
)


def takes_gaps(source):
    return get_tags(source).input_tags.allow_nan and getattr(source, "monotonic_cst", None) is None


def trained(kind, source):
    X, y = table(gaps=takes_gaps(source))
    y = target(kind, y)
    return clone(source).set_params(random_state=0).fit(X, y), X, y


def thresholds(source):
    if hasattr(source, "_predictors"):
        nodes = np.concatenate([x.nodes for each in source._predictors for x in each])
        return nodes[nodes["is_leaf"] == 0][["feature_idx", "num_threshold"]].tolist()
    members = np.ravel(np.array(getattr(source, "estimators_", [source]), object))
    columns = getattr(source, "estimators_features_", [range(4)] * len(members))
    return [
        (own[column], value)
        for member, own in zip(members, columns, strict=True)
        for column, value in zip(member.tree_.feature, member.tree_.threshold, strict=True)
        if column >= 0
    ]


@pytest.mark.filterwarnings("ignore:Using the fractional value")
@cases(("kind", "source"), TREES | BOOSTERS | EXPONENTIAL)
def test_predictions_agree_at_and_beside_every_threshold(kind, source):
    source, X, _ = trained(kind, source)
    model, rows = reloaded(from_sklearn(source)), at_the_edges(X, thresholds(source))
    rows = rows if takes_gaps(source) else rows[~np.isnan(rows).any(axis=1)]
    for each in (rows, rows.astype(np.float32)):
        assert_close(scores(model, each), scores(source, each), 1e-12)
    if is_classifier(source):
        np.testing.assert_array_equal(model.predict(X), source.predict(X))


@pytest.mark.parametrize("name", ["tree", "forest of classes", "extra trees", "boosting", "binary"])
def test_shap_values_and_importances_are_the_sources(name):
    source, X, _ = trained(*(TREES | BOOSTERS)[name])
    model, X = from_sklearn(source), X[~np.isnan(X).any(axis=1)]
    assert_close(model.shap_values(X), shap.TreeExplainer(source).shap_values(X))
    assert_close(model.feature_importances_, source.feature_importances_)


def test_a_tree_keeps_its_structure():
    source, X, _ = trained(*TREES["tree of classes"])
    model = from_sklearn(source)
    for name in ("children_left", "feature", "impurity", "n_node_samples", "value"):
        np.testing.assert_array_equal(getattr(model.tree_, name), getattr(source.tree_, name))
    np.testing.assert_array_equal(model.apply(X), source.apply(X))
    assert (model.max_depth, model.class_weight) == (4, {"low": 2})
    assert len(model.rules()) == source.get_n_leaves()


@pytest.mark.parametrize("name", ["forest", "bagging", "AdaBoost"])
def test_an_ensemble_shows_its_members(name):
    source, X, _ = trained(*TREES[name])
    model = from_sklearn(source)
    columns = getattr(source, "estimators_features_", [range(4)] * 9)
    assert type(model).__name__ == type(source).__name__
    assert_close(model.estimators_[2].predict(X), source.estimators_[2].predict(X[:, columns[2]]))
    assert not hasattr(model, "estimators_samples_")


def test_a_forest_can_grow_further():
    source, X, y = trained(*TREES["forest"])
    model = from_sklearn(source).set_params(warm_start=True, n_estimators=6).fit(X, y)
    assert len(model) == 6
    assert_close(model.estimators_[0].predict(X), source.estimators_[0].predict(X))


@cases(("kind", "source"), BOOSTERS)
def test_a_warm_start_goes_on_from_the_imported_rounds(kind, source):
    source, X, y = trained(kind, source)
    assert_goes_on(reloaded(from_sklearn(source)), X, y)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # from its forest's fit
@pytest.mark.parametrize(
    "make",
    [
        lambda **more: ensemble.HistGradientBoostingRegressor(max_iter=9, **more),
        pytest.param(tree.DecisionTreeRegressor, marks=needs_categories),
        pytest.param(
            lambda **more: ensemble.ExtraTreesRegressor(4, **more), marks=needs_categories
        ),
    ],
    ids=["binned", "by subset", "by hash"],
)
def test_categories_are_matched_by_value_and_unseen_ones_are_missing(make):
    X, y = frame()
    source = make(categorical_features="from_dtype", random_state=0).fit(X, y)
    raw = X.astype({"town": object, "shop": int}).replace({"town": {"Ely": "Hull"}})
    theirs = source.predict(raw.astype({"town": "category", "shop": "category"}))
    assert_close(reloaded(from_sklearn(source)).predict(raw[raw.columns[::-1]]), theirs, 1e-12)


def test_none_goes_where_the_category_none_did():
    X, y = frame()
    X["town"] = X["town"].astype(object).where(X["town"].notna(), None)
    source = ensemble.HistGradientBoostingRegressor(categorical_features=["town"], max_iter=9)
    source.fit(X := X.drop(columns="shop"), y)
    with pytest.warns(UserWarning, match="took None in column 'town' for a category"):
        assert_close(from_sklearn(source).predict(X), source.predict(X))


@pytest.mark.parametrize("source", [tree.DecisionTreeRegressor(), ensemble.AdaBoostRegressor()])
def test_a_tree_of_one_leaf_is_a_constant(source):
    X, _ = table(gaps=False)
    np.testing.assert_array_equal(from_sklearn(source.fit(X, np.full(len(X), 7))).predict(X), 7)


def test_a_class_of_no_weight_starts_from_scikit_learns_score():
    X, y = table(gaps=False)
    y = target("classes", y)
    source = ensemble.GradientBoostingClassifier(**FEW).fit(X, y, sample_weight=y != 1)
    assert_close(from_sklearn(source).decision_function(X), source.decision_function(X))


def test_what_is_not_made_of_trees_is_named():
    X, y = table(gaps=False)
    with pytest.raises(TypeError, match=r"a Pipeline.*import its last step"):
        from_sklearn(make_pipeline(tree.DecisionTreeRegressor()))
    with pytest.raises(NotFittedError):
        from_sklearn(tree.DecisionTreeRegressor())
    with pytest.raises(ValueError, match="members are of LinearRegression"):
        from_sklearn(ensemble.BaggingRegressor(LinearRegression(), 2).fit(X, y))
    with pytest.raises(ValueError, match=r"init=LinearRegression\(\)"):
        from_sklearn(ensemble.GradientBoostingRegressor(init=LinearRegression(), **FEW).fit(X, y))
