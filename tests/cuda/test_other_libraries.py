"""Tensors, frames and arrays on a GPU give the model that their values do on the host.

PyTorch and JAX are real on a real GPU, and mocked on the emulated one. cuDF is always mocked.
"""

import sys
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import as_words, base, cases, saved_bytes

QUICK = {"n_estimators": 2, "max_depth": 3}


def on_cuda(model):
    return clone(model).set_params(device="cuda")


def mocked(monkeypatch, name):
    monkeypatch.setitem(sys.modules, name, import_module(f"mock_{name}"))
    return sys.modules[name]


@pytest.fixture
def torch(cupy, monkeypatch):
    return pytest.importorskip("torch") if cupy.__name__ == "cupy" else mocked(monkeypatch, "torch")


@pytest.fixture
def jax_array(cupy, monkeypatch):
    """A function that makes one on the GPU, from values and the name of a dtype."""
    if cupy.__name__ == "cupy":
        monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        jax = pytest.importorskip("jax")
        if jax.default_backend() != "gpu":
            pytest.skip("this JAX was built without CUDA")
        return jax.numpy.asarray
    import_module("ml_dtypes")  # which gives NumPy the name "bfloat16"

    def array(values, dtype):
        held = np.array(values, dtype)
        return SimpleNamespace(
            shape=held.shape,
            dtype=held.dtype,
            astype=lambda other: array(held, other),
            __dlpack__=held.__dlpack__,
            __dlpack_device__=lambda: (2, 0),
        )

    return array


@pytest.fixture
def cudf(cupy, monkeypatch):
    module = mocked(monkeypatch, "cudf")
    module.copied_to_host.clear()
    return module


def short_numbers():
    """A table, targets and weights that bfloat16 holds exactly."""
    X, y = base()
    return [np.float32(x * 8).round() / 8 for x in (X, y, 1 + np.arange(len(y)) % 3)]


def assert_fits_alike(on_host, given, device="cuda"):
    model = GradientBoostingRegressor(**QUICK).fit(*on_host)
    trained = clone(model).set_params(device=device).fit(*given)
    assert saved_bytes(trained) == saved_bytes(model)
    found = trained.predict(given[0])
    np.testing.assert_array_equal(
        found if device == "cpu" else found.get(), model.predict(on_host[0])
    )


@pytest.mark.parametrize("device", ["cuda", "cpu"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_tensors_that_require_gradients_are_read(torch, dtype, device):
    options = {"dtype": getattr(torch, dtype), "device": device, "requires_grad": True}
    tensors = [torch.tensor(x, **options) for x in short_numbers()]
    assert_fits_alike(short_numbers(), tensors, device)
    assert all(x.requires_grad for x in tensors)


def test_work_on_a_side_stream_of_torch_is_waited_for(real_cupy, torch):
    X, y, _ = short_numbers()
    model = GradientBoostingRegressor(**QUICK).fit(X, y)
    source, late = torch.tensor(X, device="cuda"), torch.zeros(X.shape, device="cuda")
    ballast = torch.zeros(1 << 28, device="cuda")
    ballast += 1  # load every kernel now, so that the stream is still busy below
    late += late
    model.predict(late)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(200):
            ballast += 1
        late += source
        np.testing.assert_array_equal(model.predict(late).get(), model.predict(X))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jax_arrays_are_read(jax_array, dtype):
    assert_fits_alike(short_numbers(), [jax_array(x, dtype) for x in short_numbers()])


def interface_only(array, **changes):
    return SimpleNamespace(
        __cuda_array_interface__=array.__cuda_array_interface__ | changes, owner=array
    )


def test_an_interface_may_be_read_only_and_without_strides_or_a_stream(cupy):
    arrays = list(map(cupy.asarray, short_numbers()))
    cupy.cuda.runtime.deviceSynchronize()
    given = [interface_only(x, data=(x.data.ptr, True), strides=None, stream=None) for x in arrays]
    assert_fits_alike(short_numbers(), given)
    folds = [
        sapwood.cv(GradientBoostingRegressor(**QUICK, device=device), X, y, cv=2).estimators
        for device, (X, y, _) in [("cpu", short_numbers()), ("cuda", given)]
    ]
    assert list(map(saved_bytes, folds[0])) == list(map(saved_bytes, folds[1]))


def test_an_empty_interface_has_no_address(real_cupy):
    model = GradientBoostingRegressor(**QUICK).fit(*base())
    empty = interface_only(real_cupy.empty((0, 4)), data=(0, False))
    assert model.predict(empty).shape == (0,)


def test_a_masked_interface_is_refused(cupy):
    X, y = base()
    masked = interface_only(cupy.asarray(X), mask=interface_only(cupy.asarray(X > 0)))
    with pytest.raises(ValueError, match=r"X is a masked array on a GPU\. Put NaN"):
        GradientBoostingRegressor(device="cuda").fit(masked, y)


def mixed_frame():
    X, y = base(rows=600)
    gaps, steps = X[:, 3] > 1, (X * 2).round().astype(int)
    frame = pd.DataFrame(
        {
            "float32": np.float32(X[:, 0]),
            "gappy": np.where(gaps, np.nan, X[:, 1]),
            "int8": np.int8(steps[:, 2]),
            "nullable": pd.Series(steps[:, 1], dtype="Int32").mask(gaps),
            "flag": X[:, 2] > 0,
            "text": pd.Series(as_words(steps[:, 0])).mask(gaps),
            "category": pd.Series(steps[:, 1] * 10, dtype="category").mask(gaps),
            "ordered": pd.Categorical(
                as_words(steps[:, 2].clip(0, 2)), ["n2", "unused", "n0", "n1"], ordered=True
            ),
        }
    )
    return frame, pd.Series(y)


@cases("settings", {"plain": {}, "marked": {"categorical_features": ["int8", "nullable"]}})
def test_a_cudf_frame_gives_the_model_of_the_pandas_frame(cudf, settings):
    frame, y = mixed_frame()
    model = GradientBoostingRegressor(n_estimators=4, max_depth=4, max_features=0.4, **settings)
    trained = on_cuda(model).fit(cudf.DataFrame(frame), y, frame.flag + 1)
    assert saved_bytes(trained) == saved_bytes(model.fit(frame, y, frame.flag + 1))
    assert np.count_nonzero(model.feature_importances_) > 5
    later = frame[frame.columns[::-1]].assign(
        text=frame.text.replace("n0", "new"), gappy=pd.Series(None, frame.index, "string")
    )
    for rows in (later, later[:0]):
        np.testing.assert_array_equal(
            model.predict(cudf.DataFrame(rows)).get(), model.predict(rows)
        )
    assert 0 < max(cudf.copied_to_host) < 30  # only lists of categories


def test_groups_and_time_may_be_cudf_columns_or_arrays_on_the_gpu(cudf, cupy):
    X, y = base()
    who, when = np.arange(len(y)) % 30, np.arange(len(y)) * 7 % 50
    frame = pd.DataFrame({"a": X[:, 0], "who": as_words(who), "when": when})
    model, names = GradientBoostingRegressor(**QUICK, early_stopping=True), {"time": "when"}
    trained = on_cuda(model).fit(cudf.DataFrame(frame), y, groups="who", **names)
    assert saved_bytes(trained) == saved_bytes(model.fit(frame, y, groups="who", **names))
    given = {"groups": cudf.Series(frame["who"]), "time": cupy.asarray(when)}
    trained = on_cuda(model).fit(cupy.asarray(X), y, **given)
    assert saved_bytes(trained) == saved_bytes(model.fit(X, y, groups=who, time=when))


@pytest.mark.parametrize("dtype", ["string", pd.CategoricalDtype(["n1", "n0"]), "frame"], ids=str)
def test_cudf_labels_and_weights_are_read_as_those_of_pandas(cudf, dtype):
    X, y = base(GradientBoostingClassifier)
    weights = pd.Series(1 + y)
    if dtype == "frame":
        y = pd.DataFrame({"a": y, "b": 1 - y})
        given = cudf.DataFrame(y)
    else:
        y = pd.Series(as_words(y)).astype(dtype)
        given = cudf.Series(y)
    model = GradientBoostingClassifier(**QUICK)
    trained = on_cuda(model).fit(X, given, cudf.Series(weights))
    assert saved_bytes(trained) == saved_bytes(model.fit(X, y, weights))


@cases(
    ("column", "message"),
    {
        "complex": ([1j, 2j, 3j], r"holds complex128.*to_pandas\(\)"),
        "long ids": (pd.array([2**60, 1, None], "Int64"), r"holds nulls and integers of 2\*\*53"),
    },
)
def test_a_cudf_column_that_a_gpu_cannot_read_is_named(cudf, column, message):
    frame = cudf.DataFrame(pd.DataFrame({"a": [1, 2, 3], "odd": column}))
    with pytest.raises(ValueError, match=f"column 'odd' of X {message}"):
        GradientBoostingRegressor(**QUICK, device="cuda").fit(frame, [1, 2, 3])


def test_a_cudf_frame_with_times_is_read_on_the_host(cudf):
    X = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=200, freq="5h")})
    model, y = GradientBoostingRegressor(**QUICK), X.when.dt.hour
    with pytest.warns(UserWarning, match="Reading times runs on the host"):
        trained = on_cuda(model).fit(cudf.DataFrame(X), y)
    assert saved_bytes(trained) == saved_bytes(model.fit(X, y))


def test_cudf_text_that_looks_like_numbers_warns(cudf):
    frame = cudf.DataFrame(pd.DataFrame({"a": ["1", "2", "n/a", "4"]}))
    with pytest.warns(UserWarning, match="such as 'n/a' in row 2"):
        GradientBoostingRegressor(**QUICK, device="cuda").fit(frame, [1, 2, 3, 4])


@cases(
    ("work", "make"),
    {
        "whole": ("Making a Dataset", sapwood.Dataset),
        "batches": ("Reading batches", lambda *rows: sapwood.Dataset.from_batches(lambda: [rows])),
    },
)
def test_a_dataset_warns_that_it_copies_to_the_host(cupy, work, make):
    X, y = base()
    with pytest.warns(UserWarning, match=f"{work} runs on the host"):
        copied = make(cupy.asarray(X), y)
    model = GradientBoostingRegressor(**QUICK)
    assert saved_bytes(clone(model).fit(copied)) == saved_bytes(model.fit(make(X, y)))
