"""device="cuda" and arrays on a GPU give the CPU's model and predictions, to the bit."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from differences import assert_same_model
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor, _device
from support import as_words, base, both_estimators, cases, run_python, scores

QUICK = {"n_estimators": 3, "max_depth": 3}


def on_cuda(model):
    return clone(model).set_params(device="cuda")


def assert_same_on_gpu(cupy, model, X, X_gpu, y, **more):
    """Checks the model trained from X_gpu, and its predictions for X_gpu."""
    assert_same_model(on_cuda(model).fit(X_gpu, y, **more), model.fit(X, y, **more))
    assert model.feature_importances_.any()
    for method in ("predict", "predict_proba", "decision_function", "apply"):
        if hasattr(model, method):
            found = getattr(model, method)(X_gpu)
            assert isinstance(found, cupy.ndarray)
            np.testing.assert_array_equal(found.get(), getattr(model, method)(X), strict=True)


@both_estimators
def test_a_frame_on_the_host_trains_to_the_same_bytes(cupy, kind):
    X, y = base(kind, rows=1500, classes=3)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        a=lambda f: as_words(f.a.round(1)), b=lambda f: f.b.where(f.d < 1)
    )
    model = kind(n_estimators=4, subsample=0.7, max_features=0.8, early_stopping=True)
    weights = np.arange(1500) % 4
    trained = on_cuda(model).fit(frame, y, weights)
    assert_same_model(trained, model.fit(frame, y, weights))
    np.testing.assert_array_equal(scores(trained, frame), scores(model, frame))


def test_an_ordered_column_is_read_as_on_the_host(cupy):
    X, y = base()
    levels = pd.CategoricalDtype([1, -9, 0, 2, -1], ordered=True)
    frame = pd.DataFrame({"a": X[:, 0].round(), "b": X[:, 1]})
    frame["a"] = frame["a"].where(frame["a"].isin(levels.categories)).astype(levels)
    model = GradientBoostingRegressor(**QUICK).fit(frame, y)
    assert_same_model(on_cuda(model).fit(frame, y), model)
    plain = frame.to_numpy(float)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(
            model.predict(cupy.asarray(plain)).get(), model.predict(frame)
        )
    more = {"warm_start": True, "n_estimators": 5}
    twin = pickle.loads(pickle.dumps(model)).set_params(device="cuda", **more)
    with pytest.warns(UserWarning, match="feature names"):
        twin.fit(cupy.asarray(plain), y)
    assert_same_model(twin, model.set_params(**more).fit(frame, y))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "f2", "f4", "f8"])
def test_a_gpu_array_of_any_dtype_is_read_as_the_hosts(cupy, dtype):
    X, y = base()
    X = (X > 0 if dtype == "?" else 10 * X + 50).astype(dtype)
    assert_same_on_gpu(cupy, GradientBoostingRegressor(**QUICK), X, cupy.asarray(X), y)


@cases(
    "view",
    {
        "reversed": lambda X: X[::-1, ::-1],
        "strided": lambda X: X[::2, 1:3],
        "one column": lambda X: X[:, :1],
    },
)
def test_a_view_is_read_in_place(cupy, view):
    X, _ = base(rows=900)
    X[::7, 1] = np.nan
    X = np.asfortranarray(X)
    y = np.nan_to_num(view(X)[:, 0]) > 0
    assert_same_on_gpu(cupy, GradientBoostingClassifier(**QUICK), view(X), view(cupy.asarray(X)), y)


def test_a_table_too_long_to_sample_whole_gives_the_same_model(cupy):
    X, y = base(GradientBoostingClassifier, rows=300_000)
    X[:, 1], X[:, 2] = X[:, 1].round(2), (X[:, 2] * 200).round()
    X[::9, 2] = np.nan
    model = GradientBoostingClassifier(n_estimators=1, max_depth=4, categorical_features=[2])
    assert_same_on_gpu(cupy, model, X, cupy.asarray(X), y)


def test_integers_past_2_to_the_53_stay_apart(cupy):
    y = np.arange(200) % 2
    X = (2**60 + y).astype(np.uint64)[:, None]
    assert_same_on_gpu(cupy, GradientBoostingRegressor(**QUICK), X, cupy.asarray(X), y)


def test_categories_zero_weights_and_a_hold_out_work_on_the_gpu(cupy):
    X, y = base(GradientBoostingClassifier, rows=3000, classes=3)
    X[:, 0] = np.where(X[:, 3] > 1, np.nan, (X[:, 0] * 3).round())
    model = GradientBoostingClassifier(**QUICK, categorical_features=[0], early_stopping=True)
    assert_same_on_gpu(cupy, model, X, cupy.asarray(X), y, sample_weight=X[:, 0] != 2)


def test_tuning_and_category_statistics_work_on_the_gpu(cupy):
    X, y = base(rows=100)
    X[:, 2:] = (X[:, 2:] * 2).round()
    model = GradientBoostingRegressor(
        learning_rate=1.0, max_depth=2, category_statistics=True, categorical_features=[2, 3]
    )
    assert_same_on_gpu(cupy, model, X, cupy.asarray(X), y)
    assert "trial_root_mean_squared_error" in model.history_


@pytest.mark.parametrize("protocol", ["dlpack", "interface"])
def test_any_librarys_gpu_array_is_accepted(cupy, protocol):
    X, y = base()
    held = cupy.asarray(X)
    names = (
        ["__dlpack__", "__dlpack_device__"]
        if protocol == "dlpack"
        else ["__cuda_array_interface__"]
    )
    foreign = SimpleNamespace(**{name: getattr(held, name) for name in names})
    assert_same_on_gpu(cupy, GradientBoostingRegressor(**QUICK), X, foreign, y)


@both_estimators
def test_targets_weights_and_validation_rows_may_be_on_the_gpu(cupy, kind):
    X, y = base(kind)
    given = {"X": X[:300], "y": y[:300], "sample_weight": 1.0 + np.arange(300) % 3}
    given |= {"X_val": X[300:], "y_val": y[300:]}
    model = kind(**QUICK).fit(**given)
    trained = on_cuda(model).fit(**{name: cupy.asarray(value) for name, value in given.items()})
    assert_same_model(trained, model)
    assert trained.score(cupy.asarray(X), cupy.asarray(y)) == model.score(X, y)


def test_text_labels_come_back_on_the_host(cupy):
    X, y = base(GradientBoostingClassifier)
    model = GradientBoostingClassifier(**QUICK).fit(X, np.array(["no", "yes"])[y])
    np.testing.assert_array_equal(model.predict(cupy.asarray(X)), model.predict(X), strict=True)
    assert model.predict_proba(cupy.asarray(X)[:0]).shape == (0, 2)


def test_the_cpu_refuses_to_train_on_a_gpu_array(cupy):
    X, y = base()
    with pytest.raises(ValueError, match=r"on a GPU\. Use device='cuda'"):
        GradientBoostingRegressor().fit(cupy.asarray(X), y)


def test_a_model_trained_on_a_gpu_serves_where_there_is_none(cupy, monkeypatch, tmp_path):
    X, y = base()
    model = GradientBoostingRegressor(**QUICK, device="cuda").fit(X, y)
    expected = model.predict(cupy.asarray(X)).get()
    monkeypatch.setattr(_device, "LIBRARY", tmp_path / "absent.so")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)
    with pytest.raises(RuntimeError, match="built without CUDA"):
        model.fit(X, y)


def test_work_queued_on_the_stream_is_waited_for_and_nothing_is_copied(emulated_cupy):
    X, y = base()
    model = GradientBoostingRegressor(**QUICK).fit(X, y)

    def late():
        memory = np.zeros_like(X)
        emulated_cupy.queued.append(lambda: np.copyto(memory, X))
        return emulated_cupy.ndarray(memory)

    emulated_cupy.copied_to_host.clear()
    assert_same_model(on_cuda(model).fit(late(), y), model)
    predicted = model.predict(late())
    assert emulated_cupy.copied_to_host == []
    np.testing.assert_array_equal(predicted.get(), model.predict(X))


def test_a_busy_non_blocking_stream_is_waited_for(real_cupy):
    X, y = base()
    model = GradientBoostingRegressor(**QUICK).fit(X, y)
    source, late = real_cupy.asarray(X), real_cupy.zeros(X.shape)
    ballast = real_cupy.zeros(1 << 28, "f4")
    ballast += 1  # compile and load everything now, so that the stream is still busy below
    late += late
    model.predict(late)
    real_cupy.cuda.Device().synchronize()
    with real_cupy.cuda.Stream(non_blocking=True):
        for _ in range(200):
            ballast += 1
        late += source
        np.testing.assert_array_equal(model.predict(late).get(), model.predict(X))


def test_running_out_of_memory_is_a_memory_error_with_the_size(emulated_cupy, monkeypatch):
    monkeypatch.setenv("SAPWOOD_EMULATED_GPU", "1")
    with pytest.raises(MemoryError, match=r"needs \d+ MB more, .* fewer rows"):
        GradientBoostingRegressor(device="cuda").fit(*base(rows=50_000))


def test_with_no_gpu_in_sight_the_installed_library_says_what_is_missing():
    script = """
        import sapwood
        try:
            sapwood.GradientBoostingRegressor(device="cuda").fit([[0], [1]], [0, 1])
        except RuntimeError as error:
            print(error)
    """
    message = run_python(script, env={"CUDA_VISIBLE_DEVICES": ""})
    assert ("device='cuda' needs" if _device.LIBRARY.exists() else "without CUDA") in message
