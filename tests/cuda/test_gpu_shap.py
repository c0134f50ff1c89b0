"""SHAP values of rows on a GPU are the CPU's, to the bit."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier

import sapwood
from emulator import counted
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor


def table(rows, columns, seed=0):
    """Columns 0 and 1 hold 40 and 6 categories, and a twentieth of the cells are missing."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)).astype(np.float32)
    X[:, 0], X[:, 1] = rng.integers(40, size=rows), rng.integers(6, size=rows)
    y = np.sin(X[:, 0] * (1 + X[:, 1])) + X[:, 2] * X[:, 3] + X[:, 2:].sum(axis=1) / 4
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y


def fitted(estimator, columns=6, outputs=1, rows=600):
    """The model, and other rows, some with unseen levels. They fill more than one block."""
    X, y = table(rows, columns)
    if is_classifier(estimator):
        y = np.searchsorted(np.quantile(y, np.arange(1, outputs) / outputs), y)
    elif outputs > 1:
        y = np.column_stack([y**k for k in range(1, outputs + 1)])
    others, _ = table(150, columns, seed=1)
    others[:3, 0], others[3, 2:4] = (40, 70, 1000), (np.inf, -np.inf)
    return clone(estimator).set_params(categorical_features=[0, 1]).fit(X, y), others


def assert_same(cupy, found, wanted):
    assert isinstance(found, cupy.ndarray)
    assert np.any(wanted)
    np.testing.assert_array_equal(found.get().view(np.int64), wanted.view(np.int64), strict=True)


def booster(kind=GradientBoostingRegressor, n_estimators=4, **settings):
    plain = {"min_samples_leaf": 2, "category_statistics": False, "random_state": 0}
    return kind(n_estimators=n_estimators, **plain | settings)


# Each with its number of columns, and of classes or targets.
MODELS = {
    "depth 6": (booster(max_depth=6), 8, 1),
    "depth 8": (booster(max_depth=8), 28, 1),
    "stumps": (booster(max_depth=1), 6, 1),
    "leaf-wise": (booster(max_leaf_nodes=60, max_depth=12), 14, 1),
    "oblivious": (booster(grow_policy="symmetric", max_depth=7), 10, 1),
    "DART": (booster(booster="dart"), 6, 1),
    "five classes": (booster(GradientBoostingClassifier, 2), 6, 5),
    "two targets": (booster(), 6, 2),
    "wide": (booster(max_depth=6, max_features=0.1), 200, 1),
    "category statistics": (booster(n_estimators=8, max_depth=3, category_statistics=True), 6, 1),
    "deep statistics": (booster(max_leaf_nodes=90, category_statistics=True), 20, 1),
    "forest": (sapwood.RandomForestClassifier(2, random_state=0), 20, 3),
    "hard vote": (sapwood.RandomForestClassifier(3, voting="hard", random_state=0), 6, 4),
    "surrogates": (sapwood.DecisionTreeRegressor(max_depth=5, max_surrogates=3), 6, 1),
    "C4.5": (sapwood.C45Classifier(), 6, 3),
    "CHAID": (sapwood.CHAIDClassifier(), 6, 2),
    "extra trees": (sapwood.ExtraTreesRegressor(2, random_state=0), 40, 2),
}


@pytest.mark.parametrize(("estimator", "columns", "outputs"), MODELS.values(), ids=MODELS)
def test_values_and_interactions_are_the_cpus(cupy, estimator, columns, outputs):
    model, X = fitted(estimator, columns, outputs)
    assert_same(cupy, model.shap_values(cupy.asarray(X)), model.shap_values(X))
    assert_same(cupy, model.shap_values(cupy.asarray(X[:1])), model.shap_values(X[:1]))
    few, background = X[:9], X[-4:]
    wanted = model.shap_values(few, background=background)
    for rows in (background, cupy.asarray(background)):
        assert_same(cupy, model.shap_values(cupy.asarray(few), background=rows), wanted)
    wanted = model.shap_interaction_values(few)
    assert_same(cupy, model.shap_interaction_values(cupy.asarray(few)), wanted)


def test_rows_that_stop_at_a_node(cupy):
    X = np.random.default_rng(0).integers(4, size=(200, 4)).astype(float)
    model = sapwood.ID3Classifier().fit(X, X[:, 0] + X[:, 1] * X[:, 2] > 3)
    X[::3, 0] = X[::4, 1] = X[::5, 2] = 9
    assert_same(cupy, model.shap_values(cupy.asarray(X)), model.shap_values(X))


def test_groups_of_trees_are_added_in_the_cpus_order(cupy):
    model, X = fitted(sapwood.ExtraTreesRegressor(16, random_state=0))
    assert sum(tree.get_n_leaves() for tree in model.estimators_) > 7000  # three groups or more
    assert_same(cupy, model.shap_values(cupy.asarray(X[:20])), model.shap_values(X[:20]))


@pytest.mark.parametrize("depth", [63, 64, 150])
def test_a_chain_with_a_column_for_each_level(cupy, depth):
    X = np.eye(depth + 1)[:, :depth]
    model = sapwood.DecisionTreeRegressor().fit(X, np.append(1.05 ** np.arange(depth), 0))
    assert model.get_depth() == depth
    rows, background = X[::9], X[-3:]
    for options in ({}, {"background": background}):
        found = model.shap_values(cupy.asarray(rows), **options)
        assert_same(cupy, found, model.shap_values(rows, **options))


@pytest.mark.parametrize("classes", [2, 3])
def test_adaboost_is_explained_in_its_decision_scores(cupy, classes):
    X, y = table(200, 5)
    model = sapwood.AdaBoostClassifier(n_estimators=4).fit(X, (3 * y).astype(int) % classes)
    assert_same(cupy, model.shap_values(cupy.asarray(X)), model.shap_values(X))


def test_a_model_with_no_split_gives_zeros(cupy):
    X, _ = table(20, 4)
    model = sapwood.DecisionTreeRegressor().fit(X, np.ones(20))
    assert model.shap_values(cupy.asarray(X)).tolist() == [[0.0] * 4] * 20


@pytest.mark.parametrize(
    "estimator",
    [
        sapwood.AdaBoostClassifier(sapwood.C45Classifier(), n_estimators=2),
        GradientBoostingClassifier(n_estimators=4, booster="linear"),
    ],
    ids=["divided votes", "linear"],
)
def test_other_models_are_explained_on_the_host_with_a_warning(cupy, estimator):
    X, y = table(200, 5)
    model = clone(estimator).fit(X, y > 0)
    with pytest.warns(UserWarning, match="runs on the host, so X is copied"):
        assert_same(cupy, model.shap_values(cupy.asarray(X)), model.shap_values(X))


def test_every_other_copy_to_the_host_warns(cupy):
    model, X = fitted(booster())
    with pytest.warns(UserWarning, match="so background is copied"):
        found = model.shap_values(X, background=cupy.asarray(X[:3]))
    np.testing.assert_array_equal(found, model.shap_values(X, background=X[:3]))
    X, y = table(30, 6)
    with pytest.warns(UserWarning, match="Model inspection runs on the host"):
        model.permutation_importance(cupy.asarray(X), y)


def test_an_explanation_is_on_the_host(cupy):
    pytest.importorskip("shap")
    model, X = fitted(booster())
    with pytest.warns(UserWarning, match="explain runs on the host"):
        found = model.explain(cupy.asarray(X))
    np.testing.assert_array_equal(found.values, model.shap_values(X), strict=True)


def test_nothing_is_downloaded_and_the_uploads_do_not_grow_with_the_rows(emulated_cupy):
    model, _ = fitted(booster(max_depth=3))
    uploaded = []
    for rows in (100, 5000):
        X = emulated_cupy.asarray(table(rows, 6)[0])
        emulated_cupy.copied_to_host.clear()
        with counted() as counts:
            model.shap_values(X)
        assert (counts.bytes_downloaded, emulated_cupy.copied_to_host) == (0, [])
        assert counts.launches == 3
        uploaded.append(counts.bytes_uploaded)
    assert uploaded[0] == uploaded[1]


def test_trees_with_and_without_joint_columns_take_turns_in_one_group(emulated_cupy):
    X, y = table(600, 6)
    X[:, 5] = np.arange(600) % 5  # so that some trees are offered only a useless pair
    settings = {"max_depth": 2, "category_statistics": True, "categorical_features": [0, 1, 5]}
    model = booster(n_estimators=12, **settings).fit(X, y)
    with counted() as counts:
        found = model.shap_values(emulated_cupy.asarray(X))
    assert counts.launches > 4  # two of them read the rows and write the result
    assert_same(emulated_cupy, found, model.shap_values(X))


def test_little_memory_means_several_waves_and_the_same_values(emulated_cupy, monkeypatch):
    model, _ = fitted(sapwood.RandomForestClassifier(1, random_state=0), 20, 3)
    X, _ = table(2000, 20, seed=2)
    model.shap_values(emulated_cupy.asarray(X[:1]))
    with counted() as before:
        pass
    monkeypatch.setenv("SAPWOOD_EMULATED_GPU", str(before.bytes_in_use // 10**6 + 3))
    with counted() as counts:
        found = model.shap_values(emulated_cupy.asarray(X))
    assert counts.launches > 3
    assert_same(emulated_cupy, found, model.shap_values(X))
