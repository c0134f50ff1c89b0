"""Prediction for arrays on a GPU gives the CPU's result, to the bit, and leaves it on the GPU."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import emulator
import sapwood
from sapwood import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from support import base, cases

ROUNDS = {"n_estimators": 7, "max_depth": 4, "learning_rate": 0.5, "min_samples_leaf": 3}
FEW = {"n_estimators": 6, "random_state": 0}
LEVELS = {"categorical_features": [1, 3]}


def assert_same(cupy, found, expected):
    if isinstance(expected, list):
        for own, wanted in zip(found, expected, strict=True):
            assert_same(cupy, own, wanted)
        return
    assert isinstance(found, cupy.ndarray)
    np.testing.assert_array_equal(found.get(), expected, strict=True)


def assert_predicts_alike(cupy, model, X):
    for name in ("predict", "predict_proba", "decision_function", "apply"):
        if method := getattr(model, name, None):
            assert_same(cupy, method(cupy.asarray(X)), method(X))
    assert_same(cupy, model.predict(cupy.asarray(X)[:0]), model.predict(X[:0]))


def awkward(kind, classes=3, rows=700):
    """Two columns of codes, and missing values. The new rows add unseen codes and extremes."""
    X, y = base(kind, rows, classes=classes)
    X[:, 1], X[:, 3] = (X[:, 1] * 2).round(), (X[:, 2] * 15).round()
    new = np.concatenate([X, X[::-1] + np.array([0.1, 1, -0.1, 9])])
    new[::13, 0], new[1::13, 0], new[2::13, 2] = np.inf, -np.inf, -0.0
    new[np.random.default_rng(0).random(new.shape) < 0.1] = np.nan
    X[::11, 0] = X[::17, 1] = np.nan
    return X, y, new


@cases(
    "model",
    {
        "boosting": GradientBoostingRegressor(**ROUNDS),
        "subsets": GradientBoostingClassifier(**ROUNDS, **LEVELS, category_statistics=False),
        "statistics": GradientBoostingClassifier(**ROUNDS, **LEVELS, category_statistics=True),
        "oblivious": GradientBoostingClassifier(**ROUNDS, grow_policy="symmetric"),
        "oblivious subsets": GradientBoostingRegressor(**ROUNDS, **LEVELS, grow_policy="symmetric"),
        "quantiles": GradientBoostingRegressor(**ROUNDS, loss="quantile", quantile=[0.4, 0.5, 0.6]),
        "no split": GradientBoostingRegressor(**ROUNDS, min_split_gain=1e9),
        "forest of classes": RandomForestClassifier(**FEW, **LEVELS, min_samples_leaf=3),
        "forest of means": RandomForestRegressor(**FEW),
        "extra trees": sapwood.ExtraTreesClassifier(**FEW),
        "bagging": sapwood.BaggingClassifier(**FEW, max_features=3),
        "votes": AdaBoostClassifier(**FEW, **LEVELS),
        "median": AdaBoostRegressor(n_estimators=30, random_state=0),
        "median of few": AdaBoostRegressor(n_estimators=3, random_state=0),
        "tree": DecisionTreeRegressor(**LEVELS),
        "surrogates": DecisionTreeClassifier(**LEVELS, max_surrogates=3),
        "multiway classes": sapwood.CHAIDClassifier(**LEVELS),
        "multiway means": sapwood.CHAIDRegressor(**LEVELS),
    },
)
def test_each_kind_of_model_predicts_as_on_the_host(cupy, model):
    X, y, new = awkward(type(model))
    assert_predicts_alike(cupy, model.fit(X, y), new)


def test_a_linear_booster_predicts_as_on_the_host(cupy):
    X, y, new = awkward(GradientBoostingClassifier)
    model = GradientBoostingClassifier(booster="linear", n_estimators=3, **LEVELS).fit(X, y)
    for more in ({}, {"offset": 0.5}):
        found = model.predict_proba(cupy.asarray(new), **more)
        assert_same(cupy, found, model.predict_proba(new, **more))


@cases(
    "model",
    {
        "forest of classes": RandomForestClassifier(**FEW),
        "forest of means": RandomForestRegressor(**FEW),
        "boosted labels": GradientBoostingClassifier(**ROUNDS),
    },
)
def test_several_targets_are_predicted_as_on_the_host(cupy, model):
    X, _ = base()
    assert_predicts_alike(cupy, model.fit(X, (X[:, :3] > 0.3).astype(int)), X + 0.1)


@cases(
    "model",
    {"boosting": GradientBoostingClassifier(**ROUNDS), "forest": RandomForestClassifier(**FEW)},
)
def test_more_classes_than_shared_memory_holds(cupy, model):
    X, y = base(type(model), rows=2500, classes=11)
    assert_predicts_alike(cupy, model.fit(X[:400], y[:400]), X)


@pytest.mark.parametrize("columns", [100, 5000])
def test_more_columns_than_shared_memory_or_a_node_holds(cupy, columns):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, columns)).astype("f4"), rng.normal(size=300)
    model = sapwood.ExtraTreesRegressor(n_estimators=50, max_features=1, random_state=0).fit(X, y)
    assert np.count_nonzero(model.feature_importances_) > 0.85 * columns
    new = rng.normal(size=(2500 if columns == 100 else 70, columns)).astype("f4")
    assert_same(cupy, model.predict(cupy.asarray(new)), model.predict(new))


def test_more_thresholds_than_16_bits_can_rank(cupy):
    X = np.random.default_rng(0).normal(size=(12_000, 1))
    model = sapwood.ExtraTreesRegressor(n_estimators=3, max_bins=None, random_state=0)
    model.fit(X, X[:, 0])
    assert len({x for tree in model for x in tree.tree_.threshold}) > 1 << 15
    assert_predicts_alike(cupy, model, X[:2000] * 1.1)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("policy", ["depthwise", "symmetric"])
def test_partial_predictions_are_the_hosts(cupy, classes, policy):
    X, y = base(GradientBoostingClassifier, classes=classes)
    model = GradientBoostingClassifier(**ROUNDS | {"n_estimators": 25}, grow_policy=policy)
    model.fit(X, y)
    offset = X[:, 0] if classes == 2 else X[:, :3]
    whole = model.predict_proba(X)
    for more in (
        {"n_estimators": 0},
        {"n_estimators": 5, "offset": -1},
        {"stop_margin": 2.0},
        {"stop_margin": 2.0, "n_estimators": 20, "offset": offset},
    ):
        expected = model.predict_proba(X, **more)
        assert (expected != whole).any()
        assert_same(cupy, model.predict_proba(cupy.asarray(X), **more), expected)
    found = model.predict(cupy.asarray(X), offset=cupy.asarray(offset))
    assert_same(cupy, found, model.predict(X, offset=offset))


def test_stages_are_the_hosts(cupy):
    X, y = base(GradientBoostingClassifier, classes=3)
    model = GradientBoostingClassifier(**ROUNDS).fit(X, y)
    for method in (model.staged_predict, model.staged_predict_proba):
        assert_same(cupy, list(method(cupy.asarray(X), offset=1)), list(method(X, offset=1)))


def test_a_faulty_offset_on_the_gpu_is_named(cupy):
    X, y = base()
    model = GradientBoostingRegressor(**ROUNDS).fit(X, y)
    for offset, message in [
        (np.where(np.arange(400) == 7, np.nan, y), "offset holds NaN in row 7"),
        (y[1:], r"offset has shape \(399,\)"),
        (X, "offset must have 1 for each row"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(cupy.asarray(X), offset=cupy.asarray(offset))


def test_intervals_and_logarithms_stay_on_the_gpu(cupy):
    X, y = base(rows=3000)
    model = RandomForestRegressor(**FEW).fit(X[:300], y[:300])
    expected = model.calibrate(X[300:], y[300:]).predict_interval(X)
    model.calibrate(cupy.asarray(X[300:]), cupy.asarray(y[300:]))
    assert_same(cupy, model.predict_interval(cupy.asarray(X)), expected)
    for other in (RandomForestClassifier(**FEW), GradientBoostingClassifier(**ROUNDS)):
        found = other.fit(X[:300], y[:300] > 0).predict_log_proba(cupy.asarray(X)).get()
        np.testing.assert_allclose(found, other.predict_log_proba(X), rtol=1e-14)  # CuPy's log


def test_what_a_gpu_cannot_run_is_refused_by_name(cupy):
    X, y = base(RandomForestClassifier, rows=100)
    c45 = sapwood.C45Classifier().fit(X, y)
    assert_same(cupy, c45.apply(cupy.asarray(X)), c45.apply(X))
    for model, name in [
        (c45, "as C4.5 does"),
        (sapwood.StackingClassifier([("tree", DecisionTreeClassifier())]).fit(X, y), "a stack"),
        (sapwood.DeepForestClassifier(n_estimators=2, max_layers=1).fit(X, y), "deep forest"),
    ]:
        with pytest.raises(ValueError, match=rf"{name}.* Copy X to the host"):
            model.predict(cupy.asarray(X))


def test_work_on_the_host_warns_once_that_it_copies(cupy):
    X, y = base()
    forest, boosted = RandomForestRegressor(**FEW).fit(X, y), AdaBoostRegressor(**FEW).fit(X, y)
    for work in (
        lambda X: forest.decision_path(X)[0].toarray(),
        forest[0].tree_.predict,
        lambda X: list(boosted.staged_predict(X)),
    ):
        with pytest.warns(UserWarning, match="X is copied there from the GPU") as caught:
            np.testing.assert_array_equal(work(cupy.asarray(X)), work(X))
        assert len(caught) == 1


def test_one_model_predicts_on_each_gpu_in_turn(two_gpus):
    X, y = base(GradientBoostingClassifier, classes=3)
    forest, booster = RandomForestClassifier(**FEW), GradientBoostingClassifier(**ROUNDS)
    works = [
        forest.fit(X, y).predict,
        forest.predict_proba,
        forest.apply,
        forest[0].apply,
        AdaBoostClassifier(**FEW).fit(X, y).decision_function,
        lambda X: list(booster.staged_predict(X, offset=1))[-1],
    ]
    booster.fit(X, y)
    for gpu in (0, 1, 0):
        with two_gpus.cuda.Device(gpu):
            held = two_gpus.asarray(X)
        for work in works:
            found = work(held)
            assert found.device.id == gpu
            assert_same(two_gpus, found, work(X))


def test_threads_share_a_model_and_it_still_pickles(cupy):
    X, y = base()
    model, on_gpu = RandomForestRegressor(**FEW).fit(X, y), cupy.asarray(X)
    with ThreadPoolExecutor(4) as pool:
        assert_same(cupy, list(pool.map(model.predict, [on_gpu] * 8)), [model.predict(X)] * 8)
    assert_same(cupy, pickle.loads(pickle.dumps(model)).predict(on_gpu), model.predict(X))
    assert_same(cupy, model.fit(X, -y).predict(on_gpu), model.predict(X))


@cases(
    "model",
    {"boosting": GradientBoostingClassifier(**ROUNDS), "forest": RandomForestClassifier(**FEW)},
)
def test_a_later_prediction_is_one_launch_and_downloads_nothing(emulated_cupy, model):
    X, y = base(type(model), rows=2000)
    on_gpu = emulated_cupy.asarray(X)
    model.fit(X, y).predict(on_gpu)
    emulated_cupy.copied_to_host.clear()
    with emulator.counted() as counts:
        model.predict(on_gpu)
    assert (counts.launches, counts.waits, counts.allocations) == (1, 1, 0)
    assert counts.bytes_uploaded < 1000
    with emulator.counted() as counts:
        model.predict_proba(on_gpu), model.apply(on_gpu)
        if isinstance(model, GradientBoostingClassifier):
            model.predict(on_gpu, offset=on_gpu[:, 0], n_estimators=3, stop_margin=1)
            list(model.staged_predict_proba(on_gpu))
    assert (counts.bytes_downloaded, emulated_cupy.copied_to_host) == (0, [])


@cases(
    "model",
    {
        "surrogates": DecisionTreeClassifier(max_depth=3, max_surrogates=2),
        "multiway": sapwood.CHAIDClassifier(),
        "forest": RandomForestClassifier(**FEW),
    },
)
def test_a_model_that_reads_one_column_predicts_alike(cupy, model):
    X, y, new = awkward(DecisionTreeClassifier)
    assert_predicts_alike(cupy, model.fit(X[:, :1], y), new[:, :1])


def test_a_model_of_parts_is_calibrated_on_the_host_with_a_warning(cupy):
    X, y = base(rows=100)
    model = sapwood.DeepForestRegressor(n_estimators=2, max_layers=1).fit(X, y)
    expected = model.calibrate(X[:60], y[:60]).predict_interval(X)
    model.calibrate(X, y + 1)
    with pytest.warns(UserWarning, match="calibrate runs on the host"):
        model.calibrate(cupy.asarray(X[:60]), y[:60])
    np.testing.assert_array_equal(model.predict_interval(X), expected)
