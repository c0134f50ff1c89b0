"""SHAP as users meet it: tables, outputs, refusals, threads and the shap package's plots."""

import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shap
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from sapwood.data import _source
from support import base, cases, mixed, reloaded


def total(model, X):
    return model.shap_values(X).sum(axis=1) + model.expected_value_


def test_results_do_not_depend_on_threads_or_on_the_other_rows():
    X, y = mixed(GradientBoostingRegressor)
    model = GradientBoostingRegressor(n_estimators=300, min_samples_leaf=2, n_jobs=1).fit(X, y)
    calls = [
        model.shap_values,
        model.shap_interaction_values,
        lambda rows: model.shap_values(rows, background=X[:3]),
    ]
    for call in calls:
        model.set_params(n_jobs=1)
        wanted = call(X[:130])
        model.set_params(n_jobs=3)
        for rows in (slice(130), slice(1), slice(5, 7), slice(60, 71), slice(0)):
            assert_array_equal(call(X[rows]), wanted[rows], strict=True)


def test_concurrent_callers_and_copies_get_the_same_values():
    X, y = mixed(sapwood.RandomForestClassifier)
    model = sapwood.RandomForestClassifier(10).fit(X, y)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(model.shap_values, [X] * 8))
    for each in found:
        assert_array_equal(each, reloaded(model).shap_values(X))
    assert_array_equal(pickle.loads(pickle.dumps(model)).shap_values(X), found[0])
    assert_allclose(total(model.fit(X, 1 - y), X), model.predict_proba(X), atol=1e-12)


def test_every_kind_of_table_gives_the_same_values(monkeypatch):
    X, y = mixed(GradientBoostingRegressor)
    model = GradientBoostingRegressor(n_estimators=5).fit(X, y)
    wanted, against = model.shap_values(X), model.shap_values(X[:9], background=X)
    monkeypatch.setattr(_source, "BATCH_CELLS", 1)
    monkeypatch.setattr(_source, "LEAST_BATCH_ROWS", 70)
    for table in (X[X.columns[::-1]].assign(extra=1), pl.from_pandas(X), pa.table(X)):
        assert_array_equal(model.shap_values(table), wanted)
        assert_array_equal(model.shap_values(X[:9], background=table), against)


def test_sparse_input_gives_the_same_values_as_dense():
    X, y = base()
    X[X < 0.3] = 0
    X[:, 1] = 0
    model = GradientBoostingRegressor(n_estimators=5).fit(X, y)
    S = sparse.csr_array(X)
    assert not model.shap_values(S)[:, 1].any()
    assert_array_equal(model.shap_values(S), model.shap_values(X))
    assert_array_equal(model.shap_interaction_values(S), model.shap_interaction_values(X))
    found, wanted = (model.explain(x, background=x[:9]) for x in (S, X))
    assert_array_equal(found.values, wanted.values)
    assert_array_equal(found.data, X)


def test_classes_come_in_sorted_order_whatever_was_declared():
    X, y = base(sapwood.C45Classifier, classes=3)
    model = sapwood.C45Classifier().fit(X, pd.Categorical.from_codes(y, ["c", "a", "b"]))
    assert model._fitted.classes[0].tolist() != model.classes_.tolist()
    assert_allclose(total(model, X), model.predict_proba(X), atol=1e-12)


def test_the_classes_of_several_targets_follow_one_another():
    X, y = base(sapwood.RandomForestClassifier, classes=3)
    model = sapwood.RandomForestClassifier(3).fit(X, np.column_stack([y, X[:, 3] > 0]))
    assert_allclose(total(model, X), np.hstack(model.predict_proba(X)), atol=1e-12)


def test_boosters_are_explained_before_offsets_links_and_sorting():
    X, y = base()
    counts = GradientBoostingRegressor(loss="poisson", n_estimators=5)
    counts.fit(X, np.abs(y), offset=X[:, 3])
    assert_allclose(np.exp(total(counts, X)), counts.predict(X, offset=0))
    found = counts.explain(X, background=X[:5])
    assert_allclose(np.exp(found.values.sum(axis=1) + found.base_values), np.exp(total(counts, X)))

    bounds = GradientBoostingRegressor(loss="quantile", quantile=[0.49, 0.5], n_estimators=20)
    scores = total(bounds.fit(X, y), X)
    assert (np.diff(scores) < 0).any()
    assert_allclose(np.sort(scores), bounds.predict(X), atol=1e-12)

    ranker = sapwood.GradientBoostingRanker(n_estimators=3)
    ranker.fit(X, (y > 0) * 1, qid=np.arange(len(y)) // 20)
    assert_allclose(total(ranker, X), ranker.predict(X), atol=1e-12)


def test_a_linear_boosters_values_are_its_terms_about_the_mean():
    X, y = base()
    model = GradientBoostingRegressor(booster="linear", n_estimators=10).fit(X + 50, y)
    assert_allclose(model.shap_values(X + 50), model.coef_ * (X - X.mean(axis=0)), atol=1e-6)


def test_a_model_with_no_split_gives_zeros():
    model = sapwood.DecisionTreeRegressor().fit([[1, 2]] * 3, [1, 2, 6])
    assert model.expected_value_ == 3
    assert_array_equal(model.shap_values([[0, 0]] * 5), np.zeros((5, 2)), strict=True)
    assert not model.shap_interaction_values([[0, 0]]).any()


@cases(
    "model",
    {
        "median": sapwood.AdaBoostRegressor(n_estimators=2),
        "cascade": sapwood.DeepForestClassifier(n_estimators=2, max_layers=1),
        "stack": sapwood.StackingRegressor([("tree", sapwood.DecisionTreeRegressor())]),
        "scanner": sapwood.MultiGrainedScanner(windows=[2], n_estimators=2),
    },
)
def test_other_models_point_to_permutation_importance(model):
    X, y = base(GradientBoostingClassifier)
    model.fit(X, y)
    assert not hasattr(model, "expected_value_")
    for call in (model.shap_values, model.shap_interaction_values, model.explain):
        with pytest.raises(ValueError, match=r"not a sum of trees.*permutation_importance\(X, y\)"):
            call(X)


def test_bad_calls_say_what_is_wrong(monkeypatch):
    X, y = mixed(sapwood.DecisionTreeRegressor)
    model = sapwood.DecisionTreeRegressor()
    assert not hasattr(model, "expected_value_")
    with pytest.raises(NotFittedError):
        model.shap_values(X)
    model.fit(X, y)
    with pytest.raises(ValueError, match="background has no rows"):
        model.shap_values(X, background=X[:0])
    with pytest.raises(ValueError, match="columns that background lacks: 'c<1'"):
        model.shap_values(X, background=X.drop(columns="c<1"))
    monkeypatch.setitem(sys.modules, "shap", None)
    assert model.shap_values(X).any()
    with pytest.raises(ImportError, match="explain needs the shap package"):
        model.explain(X)


def test_a_result_too_large_for_memory_is_refused():
    X = sparse.eye_array(20_000, format="csc")
    model = sapwood.DecisionTreeRegressor(max_depth=1).fit(X, np.arange(20_000))
    with pytest.raises(MemoryError, match=r"fewer rows.*\(20000, 20000, 20000, 1\) would take"):
        model.shap_interaction_values(X)


def test_ctrl_c_stops_a_call_that_would_take_hours(request):
    # A run that a shell started in the background has no handler.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    X, y = base()
    model = sapwood.RandomForestRegressor(100, n_jobs=2).fit(X, y)
    many = np.tile(X, (100, 1))
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.shap_values(many, background=many)
    timer.join()
    assert_allclose(total(model, X), model.predict(X), atol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_shap_packages_plots_accept_an_explanation(classes):
    X, y = mixed(GradientBoostingClassifier, classes=classes)
    X["b, km"] = "to " + X["b, km"]
    X["day"] = pd.to_datetime(X.pop("年龄").round(), unit="D")
    model = GradientBoostingClassifier(n_estimators=5).fit(X, y)
    rows = X[:60].copy()
    rows.iloc[0, :3] = [np.nan, "unseen", 0.5]
    rows.iloc[1, 1] = None
    whole = model.explain(rows)
    assert_allclose(whole.values.sum(axis=1) + whole.base_values, model.decision_function(rows))
    found = whole if classes == 2 else whole[:, :, 1]

    def labels_of(plot, *arguments, **more):
        pyplot.close("all")
        plot(*arguments, show=False, **more)
        return " ".join(x.get_text() for x in pyplot.gcf().findobj(pyplot.Text))

    assert "unseen = b, km" in labels_of(shap.plots.waterfall, found[0])
    assert "(missing) = b, km" in labels_of(shap.plots.waterfall, found[1])
    assert "a[0]" in labels_of(shap.plots.beeswarm, found)
    assert "a[0]" in labels_of(shap.plots.bar, found)
    assert "unseen" in labels_of(shap.plots.bar, found[0])
    assert "unseen" in labels_of(shap.plots.scatter, found[:, "b, km"], color=found)
    assert "unseen" in labels_of(shap.plots.scatter, found[:, "a[0]"], color=found[:, "b, km"])
    assert "1970-01-02" in labels_of(shap.plots.scatter, found[:, "day"])
    assert "a[0]" in labels_of(shap.plots.force, found[0], matplotlib=True)
    assert "unseen" in shap.plots.force(found[0]).html()
    assert "a[0]" in shap.plots.force(found).html()
