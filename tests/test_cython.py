"""Users' Cython code, compiled against the installed compiled.pxd."""

import importlib.util
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sapwood
from sapwood.compiled import Loss, Scorer
from support import TESTS, base, saved_bytes

# Added to the example, so that one compilation serves.
PROBES = """
cdef extern from "Python.h":
    int PyGILState_Check() nogil

def score(Scorer scorer, list values, offsets=None):
    cdef double[8] out, starts
    for column, value in enumerate(values):
        scorer.set_number(column, value)
    for k, value in enumerate(offsets or []):
        starts[k] = value
    scorer.predict(out, &starts[0] if offsets else NULL)
    return [out[k] for k in range(scorer.n_outputs)]

def score_towns(Scorer scorer):
    cdef double ended, null
    scorer.set_text(0, b"Ayr", -1)
    scorer.predict(&ended)
    scorer.set_text(0, NULL, 0)
    scorer.predict(&null)
    return [ended, null]

cdef class Watcher(Loss):
    cdef readonly int locked, calls
    cdef readonly Py_ssize_t n_outputs, last_query
    cdef int differentiate(self, const LossRows* rows) except -1 nogil:
        cdef Py_ssize_t i
        self.locked += PyGILState_Check()
        self.calls += 1
        self.n_outputs = rows.n_outputs
        self.last_query = -1 if rows.qid == NULL else rows.qid[rows.count - 1]
        for i in range(rows.count * rows.n_outputs):
            rows.gradients[i], rows.hessians[i] = rows.scores[i] - rows.y[i % rows.count], 1
        return 0
"""


@pytest.fixture(scope="module")
def pricing(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cython")
    example = (TESTS.parent / "examples" / "cython" / "pricing.pyx").read_text("utf-8")
    (folder / "pricing.pyx").write_text(example + PROBES, "utf-8")
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "-q", "pricing.pyx"]
    subprocess.run(command, cwd=folder, env=os.environ | {"CFLAGS": "-O0"}, check=True)
    spec = importlib.util.spec_from_file_location("pricing", next(folder.glob("pricing*.so")))
    sys.modules["pricing"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    yield module
    del sys.modules["pricing"]


def sales(rows=500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "town": rng.choice(["Ayr", "Köln"], rows),
            "stock": rng.integers(0, 50, rows),
            "price": rng.uniform(1, 9, rows),
        }
    )
    return X, 10 + 4 * (X["town"] == "Köln") + X["stock"] / 25 - 1.2 * X["price"]


def test_the_examples_search_finds_what_batch_prediction_does(pricing):
    model = sapwood.GradientBoostingRegressor(n_estimators=40).fit(*sales())
    prices = 1 + 8 * np.arange(1001) / 1000
    earned = prices * model.predict(pd.DataFrame({"town": "Köln", "stock": 7, "price": prices}))
    assert pricing.best_price(model, "Köln", 7, 1, 9) == (prices[earned.argmax()], earned.max())


def test_a_compiled_loss_gives_the_model_that_the_same_python_loss_does(pricing):
    def log_cosh(y, raw):
        slope = np.tanh((raw - y) / 8)
        return slope * 8, 1 - slope * slope

    X, y = base()
    y = np.column_stack([y, X[:, 3]])
    compiled = sapwood.GradientBoostingRegressor(n_estimators=10, loss=pricing.LogCosh(8))
    compiled = pickle.loads(pickle.dumps(clone(compiled).fit(X, y)))
    plain = sapwood.GradientBoostingRegressor(n_estimators=10, loss=log_cosh).fit(X, y)
    np.testing.assert_allclose(compiled.predict(X), plain.predict(X), rtol=0, atol=1e-6)
    assert compiled.score(X, y) > 0.5


def test_a_compiled_loss_runs_without_the_lock_and_sees_outputs_and_queries(pricing):
    X, y = base(sapwood.GradientBoostingClassifier, classes=3)
    sapwood.GradientBoostingClassifier(n_estimators=4, loss=(seen := pricing.Watcher())).fit(X, y)
    assert (seen.calls, seen.locked, seen.n_outputs, seen.last_query) == (4, 0, 3, -1)
    sapwood.GradientBoostingRanker(n_estimators=1, loss=seen).fit(X, y, qid=np.arange(400) // 50)
    assert (seen.n_outputs, seen.last_query) == (1, 7)


def test_a_compiled_losss_exception_comes_out_of_fit_and_the_model_is_kept(pricing):
    model = sapwood.GradientBoostingRegressor(n_estimators=3).fit(*base())
    before = saved_bytes(model)
    with pytest.raises(ValueError, match="scale must be"):
        model.set_params(loss=pricing.LogCosh(-1)).fit(*base())
    with pytest.raises(NotImplementedError, match="override differentiate"):
        model.set_params(loss=Loss()).fit(*base())
    assert saved_bytes(model) == before


def test_a_scorer_gives_probabilities_in_the_order_of_classes(pricing):
    X, y = base(sapwood.C45Classifier, classes=3)
    y = pd.Categorical.from_codes(y, ["low", "mid", "high"])
    stack = sapwood.StackingClassifier([("tree", sapwood.C45Classifier())], cv=2)
    for model in (sapwood.C45Classifier(), stack):
        expected = model.fit(X, y).predict_proba(X[:1])[0]
        assert pricing.score(Scorer(model), X[0].tolist()) == pytest.approx(expected, abs=1e-12)


def test_a_scorer_takes_offsets_and_gives_raw_scores(pricing):
    X, y = base(sapwood.GradientBoostingClassifier)
    model = sapwood.GradientBoostingClassifier(n_estimators=5).fit(X, y, offset=X[:, 3])
    scorer, row = Scorer(model, raw=True), X[0].tolist()
    assert pricing.score(scorer, row, [0.5]) == model.decision_function(X[:1], offset=0.5).tolist()
    with pytest.raises(ValueError, match="fitted with an offset"):
        pricing.score(scorer, row)
    with pytest.raises(ValueError, match="must be finite"):
        pricing.score(scorer, row, [np.nan])


def test_a_scorer_reads_text_up_to_a_nul_and_null_as_missing(pricing):
    X = pd.DataFrame({"town": ["", "Ayr", None] * 20})
    model = sapwood.GradientBoostingRegressor(n_estimators=9).fit(X, [0, 5, 9] * 20)
    assert pricing.score_towns(Scorer(model)) == model.predict(X)[1:3].tolist()


def test_a_scorer_names_what_is_wrong(pricing):
    forest = sapwood.RandomForestRegressor(n_estimators=2).fit(*sales())
    with pytest.raises(ValueError, match="column 'town' held text in training"):
        pricing.score(Scorer(forest), [1.0])
    with pytest.raises(IndexError, match="column is 3, but the model has 3"):
        pricing.score(Scorer(forest), [np.nan] * 4)
    with pytest.raises(ValueError, match="Only a booster takes offsets"):
        pricing.score(Scorer(forest), [], [1.0])
    with pytest.raises(ValueError, match="raw is True"):
        Scorer(forest, raw=True)
    with pytest.raises(TypeError, match="must be a Sapwood predictor"):
        Scorer("model.sapwood")
