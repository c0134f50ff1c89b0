"""A fit runs on the GPU that is named, and the caller's code on the caller's current one."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone

import emulator
import sapwood
from sapwood import GradientBoostingRegressor
from sapwood.cli._app import main
from sapwood.interop import params_from_lightgbm, params_from_xgboost
from support import base, saved_bytes

MODEL = GradientBoostingRegressor(n_estimators=2, max_depth=3)


def on(device, **more):
    return clone(MODEL).set_params(device=device, **more)


@contextmanager
def only_on_gpu_1(cupy):
    """Only the emulator can tell where the work went."""
    counted = () if cupy.__name__ == "cupy" else (0, 1)
    before = list(map(emulator.calls_to_gpu, counted))
    yield
    assert cupy.cuda.Device().id == 0
    assert [gpu for gpu in counted if emulator.calls_to_gpu(gpu) > before[gpu]] == [*counted[1:]]


def on_gpu_1(cupy, values):
    with cupy.cuda.Device(1):
        return cupy.asarray(values)


def test_a_named_gpu_needs_no_cupy_for_host_input(cupy, monkeypatch):
    last = cupy.cuda.runtime.getDeviceCount() - 1
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert saved_bytes(on(f"cuda:{last}").fit(*base())) == saved_bytes(on("cpu").fit(*base()))
    with pytest.raises(RuntimeError, match=rf"'cuda:{last + 1}' names no GPU.* sees {last + 1},"):
        on(f"cuda:{last + 1}").fit(*base())


def test_the_callers_functions_run_on_the_callers_gpu(two_gpus, tmp_path):
    seen = []

    def note(name):
        seen.append((name, two_gpus.cuda.Device().id))

    def loss(y, scores):
        note("loss")
        return scores - y, np.ones_like(y)

    def error(y, predicted):
        note("metric")
        return np.abs(y - predicted).mean()

    def callback(progress):
        progress.save(tmp_path / "model")
        note("callback")

    custom = {"loss": loss, "metrics": [sapwood.Metric(error, higher_is_better=False)]}
    with only_on_gpu_1(two_gpus):
        model = on("cuda:1", **custom).fit(*base(), callbacks=[callback])
    assert set(seen) == {("loss", 0), ("metric", 0), ("callback", 0)}
    assert saved_bytes(model) == saved_bytes(on("cpu", **custom).fit(*base()))


def test_a_callback_that_changes_the_gpu_does_not_move_the_fit(two_gpus):
    with two_gpus.cuda.Device(1):
        model = on("cuda").fit(*base(), callbacks=[lambda _: two_gpus.cuda.Device(0).use()])
    assert saved_bytes(model) == saved_bytes(on("cpu").fit(*base()))


def test_a_failed_fit_leaves_the_current_gpu(two_gpus):
    with only_on_gpu_1(two_gpus), pytest.raises(ZeroDivisionError):
        on("cuda:1").fit(*base(), callbacks=[lambda _: 1 / 0])


def test_tuning_stays_on_the_named_gpu(two_gpus):
    model = GradientBoostingRegressor(learning_rate=1.0, max_depth=2, device="cuda:1", n_jobs=2)
    with only_on_gpu_1(two_gpus):
        model.fit(*base(rows=60))
    assert "trial_root_mean_squared_error" in model.history_


def test_cv_stays_on_the_named_gpu(two_gpus):
    seen = []
    with only_on_gpu_1(two_gpus):
        note = [lambda _: seen.append(two_gpus.cuda.Device().id)]
        found = sapwood.cv(on("cuda:1", n_jobs=2), *base(), cv=2, callbacks=note)
    assert seen == [0, 0]
    np.testing.assert_equal(found.mean, sapwood.cv(on("cpu"), *base(), cv=2).mean)


@pytest.mark.parametrize("names", ["", "__dlpack__ __dlpack_device__", "__cuda_array_interface__"])
def test_an_array_is_read_on_its_own_gpu(two_gpus, names):
    X, y = base()
    X[:, 0] = X[:, 0].round()
    held = on_gpu_1(two_gpus, X)
    given = SimpleNamespace(**{x: getattr(held, x) for x in names.split()}) if names else held
    expected = on("cpu", categorical_features=[0]).fit(X, y)
    with only_on_gpu_1(two_gpus):
        model = on("cuda", categorical_features=[0]).fit(given, y)
        predicted = model.predict(given)
    assert saved_bytes(model) == saved_bytes(expected)
    assert predicted.device.id == 1
    np.testing.assert_array_equal(predicted.get(), expected.predict(X))


def test_tables_on_other_gpus_are_refused(two_gpus):
    X, y = base()
    with pytest.raises(ValueError, match="X is on GPU 1, but device is 'cuda:0'"):
        on("cuda:0").fit(on_gpu_1(two_gpus, X), y)
    with pytest.raises(ValueError, match="X_val is on GPU 1, but X is on GPU 0"):
        on("cuda").fit(two_gpus.asarray(X), y, X_val=on_gpu_1(two_gpus, X), y_val=y)


@pytest.mark.parametrize(
    ("translate", "params", "device"),
    [
        (params_from_xgboost, {"device": "gpu"}, "cuda"),
        (params_from_xgboost, {"device": "cuda:0"}, "cuda:0"),
        (params_from_xgboost, {"device": "gpu:2"}, "cuda:2"),
        (params_from_xgboost, {"tree_method": "gpu_hist", "gpu_id": 1}, "cuda:1"),
        (params_from_lightgbm, {"device": "cuda", "gpu_device_id": 3}, "cuda:3"),
        (params_from_lightgbm, {"device": "gpu", "gpu_device_id": -1}, "cuda"),
        (params_from_lightgbm, {"gpu_device_id": 1}, "cpu"),
    ],
)
def test_other_libraries_name_the_same_gpu(translate, params, device):
    assert translate(params).get("device", "cpu") == device


def test_the_command_line_names_a_gpu(two_gpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("rows.csv", np.column_stack(base()), delimiter=",", header="a,b,c,d,y", comments="")
    line = "train rows.csv --target y -o model --set n_estimators=2 --set device=cuda:1"
    with only_on_gpu_1(two_gpus), pytest.raises(SystemExit) as ending:
        main([*line.split(), "--set", "max_depth=2"])
    assert not ending.value.code
    assert sapwood.load("model").n_estimators_ == 2
