"""Rows on a GPU are sampled, binned and counted there, and give the CPU's model."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

import emulator
import sapwood
from differences import assert_same_model
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import cases

CATEGORIES = {"categorical_features": [0, 1, 2], "category_statistics": True}


def fit_on_gpu(cupy, model, **arrays):
    on_gpu = {name: cupy.asarray(array) for name, array in arrays.items()}
    return clone(model).set_params(device="cuda").fit(**on_gpu)


def assert_same_fit(cupy, model, **arrays):
    assert_same_model(fit_on_gpu(cupy, model, **arrays), model.fit(**arrays))


def categories(rows, levels=(40, 5, 300), seed=0):
    """Three columns of levels, one with gaps, and one of numbers. Also a target."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([*(rng.integers(count, size=rows) for count in levels), rng.random(rows)])
    y = np.sin(X[:, 0]) + np.cos(X[:, 1] * X[:, 0]) + X[:, 2] % 2 + X[:, 3].round(1)
    X[::11, 1] = np.nan
    return X, y


def test_the_tuner_learns_from_the_bins_that_the_cpu_would_make(cupy):
    X, y = categories(500, levels=(1, 3, 9))
    X[::20, 0] = 1  # a sparse column
    y += 9 * X[:, 0] + np.random.default_rng(1).normal(0, 3, 500)  # noise ends the trials early
    model = GradientBoostingRegressor(learning_rate=1.0, max_depth=1, max_bins=400)  # two-byte bins
    model.set_params(categorical_features=[2])
    assert_same_fit(cupy, model, X=X, y=y, sample_weight=np.arange(500) % 7)
    assert "trial_root_mean_squared_error" in model.history_


def test_cross_validation_bins_its_folds_on_the_gpu(emulated_cupy):
    X, y = categories(600, levels=(40, 5, 3))
    model = GradientBoostingRegressor(n_estimators=2, max_depth=2, **CATEGORIES)
    emulated_cupy.copied_to_host.clear()
    found = sapwood.cv(clone(model).set_params(device="cuda"), emulated_cupy.asarray(X), y, cv=2)
    assert X.shape not in emulated_cupy.copied_to_host
    for on_gpu, on_cpu in zip(
        found.estimators, sapwood.cv(model, X, y, cv=2).estimators, strict=True
    ):
        assert_same_model(on_gpu, on_cpu)


@cases(
    ("kind", "targets"),
    {
        "a number": (GradientBoostingRegressor, lambda y: y * 1e6),
        "two numbers": (GradientBoostingRegressor, lambda y: np.column_stack([y, -(y**2)])),
        "three classes": (GradientBoostingClassifier, lambda y: np.digitize(y, [0.5, 1.5])),
    },
)
def test_category_statistics_are_the_cpus(cupy, kind, targets):
    X, y = categories(2500)
    X[:600, 0] = 0  # a cell that is too large to need folds
    y, weights = targets(y), np.arange(2500) % 5 / 3
    model = kind(n_estimators=2, max_depth=3, **CATEGORIES)
    held_out = {"X_val": X[2000:], "y_val": y[2000:]}
    assert_same_fit(cupy, model, X=X[:2000], y=y[:2000], sample_weight=weights[:2000], **held_out)


@pytest.mark.parametrize("argument", ["groups", "time"])
def test_statistics_from_other_groups_or_periods_are_the_cpus(cupy, argument):
    X, y = categories(1500)
    X[:600, 0] = 0  # a cell that is too large to need folds, if the groups are small
    model = GradientBoostingRegressor(n_estimators=2, max_depth=3, **CATEGORIES)
    assert_same_fit(cupy, model, X=X, y=y, **{argument: np.arange(1500) // 3})


def test_a_warm_start_on_other_rows_looks_the_statistics_up(cupy):
    model = GradientBoostingRegressor(n_estimators=2, max_depth=3, warm_start=True, **CATEGORIES)
    model.fit(*categories(1000)).set_params(n_estimators=4)
    twin = pickle.loads(pickle.dumps(model)).set_params(device="cuda")
    X, y = categories(700, seed=1)
    with pytest.warns(UserWarning, match="other rows"):
        assert_same_model(twin.fit(cupy.asarray(X), y), model.fit(X, y))


@pytest.mark.parametrize("order", "CF")
def test_cuts_are_the_cpus_at_any_number_of_distinct_values(cupy, order):
    rng = np.random.default_rng(0)
    counts = [2, 1023, 1024, 1025, 2049, *[5000] * 2, *[3] * 27]  # more columns than a warp has
    X = np.array([rng.permutation(5000) % count for count in counts], np.uint64).T.copy(order)
    y = (X[:, :7] / counts[:7]).sum(axis=1) + X[:, -1] / 4
    assert_same_fit(cupy, GradientBoostingRegressor(n_estimators=2, max_depth=4), X=X, y=y)


@cases(
    "labels",
    {
        "with gaps": np.array([3, 200, 255]),
        "booleans": np.array([False, True, True]),
        "floats": np.array([1, 2, 7], "f4"),
        "negative": np.array([-1, 1, 1], "i1"),
        "equal as bytes": np.array([0, 256, 512]),
    },
)
def test_labels_on_the_gpu_give_the_hosts_classes(cupy, labels):
    X, y = np.arange(60.0)[:, None], labels.repeat(20)
    model = GradientBoostingClassifier(n_estimators=1, max_depth=2, learning_rate=1.0)
    trained = fit_on_gpu(cupy, model, X=X, y=y)
    np.testing.assert_array_equal(trained.classes_, np.unique(labels), strict=True)
    np.testing.assert_array_equal(trained.predict(X), y)


@pytest.mark.parametrize("label", [0.5, np.nan])
def test_a_bad_label_on_the_gpu_is_named(cupy, label):
    with pytest.raises(ValueError, match=r"y holds (0\.5|NaN) in row 2"):
        fit_on_gpu(cupy, GradientBoostingClassifier(), X=np.eye(3), y=np.array([0, 1, label]))


@cases(
    ("settings", "validates", "rows"),
    {  # `rows` is enough to fill the samples that the fit draws
        "default": ({}, False, 330_000),
        "validation rows": ({}, True, 132_000),
        "hold-out": ({"n_estimators": 1, "early_stopping": True}, False, 330_000),
        "statistics": (
            {"n_estimators": 1, **CATEGORIES, "categorical_features": [0]},
            True,
            132_000,
        ),
    },
)
def test_downloads_do_not_grow_with_the_rows(emulated_cupy, settings, validates, rows):
    more, held_out = 60_000, 500
    X, y = categories(rows + more)
    X, y = X[:, [0, 3]].astype("f4"), (y > 1).astype(np.int64)
    validation = {"X_val": X[:held_out], "y_val": y[:held_out]} if validates else {}
    downloaded = []
    for count in (rows, rows + more):
        # With no time, the tuner's first trial and the final fit each take one round.
        model = GradientBoostingClassifier(max_time=1e-9, max_depth=1, **settings)
        if model.early_stopping is True:
            model.set_params(validation_fraction=held_out / count)
        emulated_cupy.copied_to_host.clear()
        with emulator.counted() as counts:
            trained = fit_on_gpu(emulated_cupy, model, X=X[:count], y=y[:count], **validation)
        assert emulated_cupy.copied_to_host == [(count,), (held_out,)][: 1 + validates]  # labels
        downloaded.append(counts.bytes_downloaded)
    assert abs(downloaded[1] - downloaded[0]) < more / 8
    assert_same_model(trained, model.fit(X, y, **validation))
