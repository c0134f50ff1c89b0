"""Threads, instruction sets and sparse storage change no model and no prediction."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sapwood import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    _core,
    cv,
)
from support import cases, mixed, saved_bytes, scores

WIDENING = ["portable", "avx2", "avx512"]


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (0, {"max_depth": 7}),
        (2, {"subsample": 0.7, "max_features": 0.8, "metrics": ["roc_auc", "loss"]}),
        (3, {"early_stopping": True, "class_weight": "balanced"}),
    ],
    ids=["regression", "two classes", "three classes"],
)
def test_saved_bytes_are_the_same_on_any_threads_and_instructions(classes, settings, monkeypatch):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(140_000, 10))
    y = numbers @ rng.normal(size=10) + rng.normal(size=len(numbers))
    X = pd.DataFrame(np.where(rng.random(numbers.shape) < 0.05, np.nan, numbers))
    X["category"] = pd.Categorical((numbers[:, 0] * 80).round())
    y = np.digitize(y, [0, 2][: classes - 1]) if classes else y
    weights = None if classes else rng.lognormal(size=len(y))
    kind = GradientBoostingClassifier if classes else GradientBoostingRegressor

    monkeypatch.delenv("SAPWOOD_SIMD", raising=False)
    runnable = WIDENING[: WIDENING.index(_core.instruction_set()) + 1]
    results = set()
    for simd, threads in [(runnable[-1], 1), (runnable[-1], 5), *((x, 2) for x in runnable)]:
        monkeypatch.setenv("SAPWOOD_SIMD", simd)
        assert _core.instruction_set() == simd
        model = kind(n_estimators=5, n_jobs=threads, **settings).fit(X, y, weights)
        results.add((saved_bytes(model), scores(model, X).tobytes()))
    assert len(results) == 1


@cases(
    "settings",
    {
        "sampled": {"subsample": 0.7, "max_features": 0.8, "early_stopping": True},
        "symmetric": {"grow_policy": "symmetric", "category_statistics": True},
        "friedman": {"criterion": "friedman", "sampling": "goss", "subsample": 0.5},
        "dart": {"booster": "dart", "drop_rate": 0.5, "skip_drop": 0.0},
        "vector leaves": {"multi_strategy": "multi_output_tree", "early_stopping": True},
    },
)
def test_many_classes_give_the_same_bytes_in_turn_and_side_by_side(settings):
    X, y = mixed(GradientBoostingClassifier, rows=10_000, classes=8)
    models = (GradientBoostingClassifier(n_estimators=4, n_jobs=n, **settings) for n in (1, 2, 7))
    assert len({saved_bytes(model.fit(X, y)) for model in models}) == 1


@pytest.mark.parametrize("store", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("kind", [GradientBoostingClassifier, RandomForestClassifier])
def test_sparse_rows_get_the_predictions_of_dense_ones(kind, store):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3001, 7))
    X[rng.random(X.shape) < 0.05] = np.nan
    X[rng.random(X.shape) > [0.003, 0.05, 0.2, 0.45, 0.5, 0.55, 1]] = 0
    y = np.digitize(np.nan_to_num(X, nan=2) @ np.arange(7, 0, -1), [-1, 3])
    model = kind(n_estimators=20, max_depth=7).fit(X, y)
    for rows in X, X[100:613], X[:12]:
        np.testing.assert_array_equal(scores(model, store(rows)), scores(model, rows))
        np.testing.assert_array_equal(model.apply(store(rows)), model.apply(rows))


def wide_counts():
    rng = np.random.default_rng(0)
    X = rng.poisson(0.3, size=(600, 200)).astype(float)
    return X, X[:, [0, 57, 199]] @ [1, -2, 3] + rng.normal(size=600) / 10


def in_halves_backwards(X):
    whole = sparse.csr_array(X[:, ::-1])
    columns = X.shape[1] - 1 - whole.indices.astype(np.int64)
    cells = np.repeat(whole.data / 2, 2), np.repeat(columns, 2), 2 * whole.indptr.astype(np.int64)
    return sparse.csr_array(cells, X.shape)


@pytest.mark.parametrize(
    "store",
    [
        sparse.csr_array,
        sparse.csr_matrix,
        in_halves_backwards,
        lambda X: sparse.csr_array(X.astype(np.uint8)),
    ],
    ids=["array", "matrix", "repeated cells", "bytes"],
)
@pytest.mark.parametrize(
    ("settings", "read"),
    [
        ({"max_depth": 3}, 4),
        ({"min_split_gain": 1e9}, 0),
        ({"booster": "linear", "l1_regularization": 50}, 3),
    ],
    ids=["trees", "no splits", "linear"],
)
def test_a_model_that_reads_few_columns_predicts_csr_rows_as_dense_ones(settings, read, store):
    X, y = wide_counts()
    model = GradientBoostingRegressor(n_estimators=5, learning_rate=0.3, **settings).fit(X, y)
    assert np.count_nonzero(model.feature_importances_) == read
    for rows in X, X[:5], X[:1]:
        stored = store(rows)
        np.testing.assert_array_equal(model.predict(stored), model.predict(rows))
        np.testing.assert_array_equal(stored.toarray(), rows)


def test_csr_rows_are_checked_when_few_columns_are_read():
    X, y = wide_counts()
    model = GradientBoostingRegressor(n_estimators=5, max_depth=3).fit(X, y)
    with pytest.raises(ValueError, match="199 features"):
        model.predict(sparse.csr_array(X[:, 1:]))
    with pytest.raises(ValueError, match="Complex"):
        model.predict(sparse.csr_array(X.astype(complex)))


def test_folds_that_run_side_by_side_give_the_models_of_one_thread():
    X = np.random.default_rng(0).normal(size=(400, 5))
    y = X[:, 0] + X[:, 1] ** 2 > 1

    def models(threads):
        model = GradientBoostingClassifier(learning_rate=0.5, n_jobs=threads)
        return [saved_bytes(each) for each in cv(model, X, y, cv=3).estimators]

    assert models(3) == models(1)


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("SAPWOOD_SIMD", "sse")
    with pytest.raises(ValueError, match="SAPWOOD_SIMD is 'sse'"):
        GradientBoostingRegressor().fit([[0], [1]], [0, 1])
