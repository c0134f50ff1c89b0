"""A table on a GPU gets the host's answers from a model with derived columns."""

import sys
from importlib import import_module

import numpy as np
import pytest

import sapwood
from dates_and_text import fitted, new_orders, orders
from support import saved_bytes


@pytest.fixture
def cudf(cupy, monkeypatch):
    monkeypatch.setitem(sys.modules, "cudf", import_module("mock_cudf"))
    return sys.modules["cudf"]


@pytest.mark.parametrize("text", ["note", "day"])
def test_a_frame_with_free_text_or_dates_as_text_is_read_on_the_host(cudf, text):
    def columns(frame):
        days = (18_628 + np.arange(len(frame)) * 37 % 500).astype("M8[D]")
        return frame.assign(day=days.astype(str))[[text, "size"]]

    (X, y), new = orders(), columns(new_orders().drop(index=3))  # cuDF holds only valid Unicode
    X, settings = columns(X), {"n_estimators": 3, "max_depth": 3, "n_jobs": 1}
    model = sapwood.GradientBoostingRegressor(**settings).fit(X, y)
    trained = sapwood.GradientBoostingRegressor(**settings, device="cuda").fit(cudf.DataFrame(X), y)
    assert saved_bytes(trained) == saved_bytes(model)
    frame = cudf.DataFrame(new)
    for call in (model.predict, model.apply, lambda X: model.predict(X, n_estimators=2)):
        np.testing.assert_array_equal(call(frame).get(), call(new))
    with pytest.warns(UserWarning, match="runs on the host"):
        np.testing.assert_array_equal(model.shap_values(frame).get(), model.shap_values(new))


@pytest.mark.parametrize("name", ["booster", "forest"])
def test_the_kernels_evaluate_the_transforms_of_dates(cupy, name):
    """Through the core, since Python takes no dates on a GPU. There every text is missing."""
    state, X = fitted(name)._fitted, orders(40, seed=1)[0].assign(note=np.nan)
    batch = sapwood._core.Batch(len(X))
    for _, column in X.items():
        is_time = column.dtype.kind == "M"
        values = column.to_numpy("M8[ns]").view(np.int64) if is_time else column.to_numpy()
        batch.add_device_column(cupy.asarray(values))
    out = cupy.empty((len(X), state.model.width(False)), np.float64)
    cupy.cuda.get_current_stream().synchronize()
    sapwood._core.DeviceModel(state.model, sapwood._device.cuda()).predict(batch, out, 1, False)
    np.testing.assert_array_equal(out.get(), fitted(name)._scores(state, X, raw=False))
