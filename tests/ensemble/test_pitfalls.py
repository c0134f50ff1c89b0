"""The inputs on which tree libraries fail their users, put to every ensemble of single trees."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

from sapwood import AdaBoostClassifier, DecisionTreeClassifier
from support import (
    DISTINCT_VALUES,
    ENSEMBLES,
    assert_predicts,
    cases,
    levels,
    mixed,
    reloaded,
    saved_bytes,
    scores,
)


@pytest.fixture(params=ENSEMBLES, ids=lambda model: type(model).__name__)
def model(request):
    own = clone(request.param)
    if isinstance(own, AdaBoostClassifier):  # so that one tree can tell a few values apart
        own.estimator = DecisionTreeClassifier(max_depth=4)
    return own


def assert_learnt(model, X, y):
    """SAMME's probabilities are never near 1, even when every tree agrees."""
    if isinstance(model, AdaBoostClassifier):
        np.testing.assert_array_equal(model.predict(X), y)
    else:
        assert_predicts(model, X, y)


@cases("values", DISTINCT_VALUES)
def test_distinct_values_are_told_apart(model, values):
    X, y = levels(values)
    assert_learnt(reloaded(model.fit(X, y)), X, y)


def test_sparse_input_is_the_same_as_dense(model):
    X, y = levels([-1.0, 0, 1])
    assert saved_bytes(clone(model).fit(X, y)) == saved_bytes(model.fit(sparse.csr_array(X), y))
    assert_learnt(model, sparse.csr_array(X), y)


def test_levels_are_matched_by_name(model):
    names = ["北京", "上海", "广州", "深圳"]
    column, y = levels(names)
    model.fit(pd.DataFrame({"city": pd.Categorical(column[:, 0], names)}), y)
    assert_learnt(model, pl.DataFrame({"city": names[::-1]}), [3, 2, 1, 0])
    assert np.isfinite(scores(model, pd.DataFrame({"city": ["new", None]}))).all()
    with pytest.raises(ValueError, match="'city'"):
        model.predict(pd.DataFrame({"city": [0, 1]}))


def test_a_loaded_model_matches_columns_by_name_and_can_fit_itself_again(model):
    X, y = mixed(type(model))
    model.fit(X, y)
    for copy in (reloaded(model), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        np.testing.assert_array_equal(scores(copy, X[X.columns[::-1]]), scores(model, X))
        assert saved_bytes(copy) == saved_bytes(model)
        assert saved_bytes(clone(copy).fit(X, y)) == saved_bytes(model)


def test_rows_of_no_weight_are_as_if_absent(model):
    X, y = mixed(type(model))
    weighted = clone(model).fit(X, y, np.arange(400) >= 100)
    assert saved_bytes(weighted) == saved_bytes(model.fit(X[100:], y[100:]))


@cases("weights", {"one heavy": np.r_[1e6, np.ones(99)], "all light": np.full(100, 1e-6)})
def test_extreme_weights_are_learnt_from(model, weights):
    X, y = levels([0, 1])
    assert_learnt(model.fit(X, y, weights), X, y)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e25, 0), (1, 1e9)])
@pytest.mark.parametrize("regressor", [x for x in ENSEMBLES if not is_classifier(x)], ids=str)
def test_a_target_of_any_scale_is_learnt_in_proportion(regressor, scale, offset):
    X, y = levels([0, 1])
    found = clone(regressor).fit(X, y * scale + offset).predict(X)
    np.testing.assert_allclose((found - offset) / scale, y, atol=0.05)


def test_a_bad_target_or_weight_is_named_and_the_earlier_model_stays(model):
    X, y = mixed(type(model))
    before, at_row_7 = saved_bytes(model.fit(X, y)), np.arange(400) == 7
    with pytest.raises(ValueError, match=r"sample_weight.*row 7"):
        model.fit(X, y, np.where(at_row_7, -5, 1))
    with pytest.raises(ValueError, match=r"y .*row 7"):
        model.fit(X, np.where(at_row_7, np.nan, y))
    assert saved_bytes(model) == before


@pytest.mark.parametrize("rows", [1, 5, 40])
def test_a_constant_target_gives_the_constant_model(model, rows):
    X = np.arange(rows)[:, None]
    assert (scores(model.fit(X, np.ones(rows)), X) == 1).all()


def test_the_thread_count_does_not_change_the_model(model):
    X, y = mixed(type(model), 3000, classes=3)
    weights = np.random.default_rng(0).lognormal(size=len(y))
    fits = [clone(model).set_params(n_jobs=n).fit(X, y, weights) for n in (1, 2, 5)]
    assert len({(saved_bytes(x), scores(x, X).tobytes()) for x in fits}) == 1


def test_concurrent_callers_get_the_serial_answers(model):
    X, y = mixed(type(model), 1000)
    model.fit(X, y)

    def work(start):
        return scores(model, X[start:]).tobytes(), model.apply(X).tobytes()

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(work, range(8)))
    assert answers == list(map(work, range(8)))


def test_a_progress_bar_counts_the_trees(model, capsys):
    model.set_params(verbose=1).fit(*mixed(type(model)))
    assert "tree" in capsys.readouterr().err
