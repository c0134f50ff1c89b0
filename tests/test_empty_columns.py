"""The empty columns of a wide sparse table take little memory, and change no result."""

import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import sapwood as sw
from support import cases, reloaded, run_python, saved_bytes

PEAK = """
    import pickle, sys, numpy as np, sapwood as sw
    from scipy import sparse

    def peak_bytes():
        return 1024 * int(next(x for x in open("/proc/self/status") if "VmHWM" in x).split()[1])

    width, y = 500_000, np.arange(60.0) % 2
    X = sparse.csr_array((y, (np.arange(60), np.full(60, width - 7))), (60, width))
    before = peak_bytes()
    model = pickle.loads(pickle.dumps(eval(sys.argv[1])))
    assert (model.predict(X).round() == y).all() and model.feature_importances_[-7] == 1
    print((peak_bytes() - before) // width)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
@cases(
    "fit",
    {
        "booster": "sw.GradientBoostingRegressor(n_estimators=30).fit(sw.Dataset(X, y))",
        "cart": "sw.DecisionTreeRegressor().fit(X, y)",
        "forest": "sw.RandomForestRegressor(n_estimators=2, n_jobs=1).fit(X, y)",
    },
)
def test_an_empty_column_takes_under_a_hundred_bytes(fit):
    assert int(run_python(PEAK, fit)) < 100


@pytest.mark.parametrize(
    "model",
    [
        sw.GradientBoostingRegressor(n_estimators=3, split_method="exact"),
        sw.DecisionTreeRegressor(max_surrogates=2),
        sw.RandomForestRegressor(n_estimators=3, max_features=0.3),
        sw.BaggingRegressor(n_estimators=3, max_features=0.6),
    ],
    ids=lambda model: type(model).__name__,
)
def test_they_give_the_model_that_other_constant_columns_do(model):
    rng = np.random.default_rng(0)
    is_used = np.arange(30) % 4 == 1
    X = rng.integers(0, 4, (80, 30)) * is_used
    X[:, 5] += 2**60  # so that it has an origin
    y = X[:, 1] + X[:, 5] % 4 * X[:, 9]
    wide = clone(model).fit(sparse.csr_array(X), y)
    assert saved_bytes(wide) == saved_bytes(clone(model).fit(X + ~is_used, y))
    np.testing.assert_array_equal(reloaded(wide).predict(sparse.csr_array(X)), wide.predict(X))
