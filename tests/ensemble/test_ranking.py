"""The ranker's gradients and metrics against their formulas, and its queries in any form."""

import itertools

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.metrics import average_precision_score, ndcg_score

from sapwood import Dataset, GradientBoostingRanker
from support import base, reloaded, saved_bytes, shared_file


def queries(rows=600, count=40, seed=0):
    X, y = base(rows=rows, seed=seed)
    return X, np.clip(y, 0, 4).astype(int), np.random.default_rng(seed).integers(0, count, rows)


def plain_gradients(y, raw, qid, *, lambdas, ranks):
    g, h = np.zeros((2, len(y)))
    for query in set(qid):
        rows = sorted(np.flatnonzero(qid == query), key=lambda row: -raw[row])
        gains, discounts = 2.0 ** y[rows] - 1, 1 / np.log2(np.arange(len(rows)) + 2)
        ideal, pull = np.sort(gains)[::-1][:ranks] @ discounts[:ranks], 0
        for i, j in itertools.combinations(range(len(rows)), 2):
            if gains[i] == gains[j] or i >= ranks:
                continue
            better, worse = (rows[i], rows[j]) if gains[i] > gains[j] else (rows[j], rows[i])
            gap, weight = raw[better] - raw[worse], 1
            if lambdas:
                weight = abs((gains[i] - gains[j]) * (discounts[i] - discounts[j])) / ideal
                weight /= 0.01 + abs(gap) if np.ptp(raw[rows]) else 1
            g[[better, worse]] += weight * expit(-gap) * np.array([-1, 1])
            h[[better, worse]] += weight * expit(gap) * expit(-gap)
            pull += 2 * weight * expit(-gap)
        for each in (g, h):
            each[rows] *= np.log2(1 + pull) / pull if pull else 0
    return g, h


@pytest.mark.parametrize("settings", [{}, {"max_rank": 3}, {"loss": "pairwise"}], ids=str)
def test_the_gradients_are_those_of_a_plain_loop_over_pairs(settings):
    X, y, qid = queries()
    how = {"lambdas": "loss" not in settings, "ranks": settings.get("max_rank", 30)}
    models = [
        GradientBoostingRanker(n_estimators=4, max_depth=2, **each).fit(X, y, qid=qid)
        for each in (settings, {"loss": lambda y, raw, qid: plain_gradients(y, raw, qid, **how)})
    ]
    np.testing.assert_allclose(models[0].predict(X), models[1].predict(X), atol=1e-5)


@pytest.mark.parametrize("gain", ["exponential", "linear"])
def test_ndcg_and_map_are_scikit_learns(gain):
    X, y, qid = queries()
    y[qid == 0] = 0
    model = GradientBoostingRanker(
        n_estimators=2, max_depth=2, relevance_gain=gain, metrics=["ndcg@3", "ndcg"]
    ).fit(X, y, qid=qid)
    gains, raw = y if gain == "linear" else 2**y - 1, model.predict(X)
    groups = [qid == query for query in range(40)]
    for name, k in [("ndcg@3", 3), ("ndcg", None)]:
        wanted = np.mean(
            [ndcg_score([gains[x]], [raw[x]], k=k) if y[x].any() else 1 for x in groups]
        )
        assert model.history_[f"train_{name}"][-1] == pytest.approx(wanted)
        assert model.score(X, y, qid=qid, metric=name) == pytest.approx(wanted)
    apart = 1e-6 * X[:, 3]
    wanted = np.mean(
        [average_precision_score(y[x] > 0, (raw + apart)[x]) if y[x].any() else 1 for x in groups]
    )
    assert model.score(X, y, qid=qid, metric="map", offset=apart) == pytest.approx(wanted)


def test_a_query_may_be_named_and_its_rows_anywhere():
    X, y, qid = queries()
    order = np.argsort(qid, kind="stable")
    model = GradientBoostingRanker(n_estimators=5, max_depth=3)
    names = pd.Series(qid).map("query {}".format)
    assert saved_bytes(clone(model).fit(X, y, qid=names)) == saved_bytes(model.fit(X, y, qid=-qid))
    grouped = clone(model).fit(X[order], y[order], qid=qid[order])
    np.testing.assert_allclose(grouped.predict(X), model.predict(X), atol=1e-7)
    assert type(reloaded(model)) is GradientBoostingRanker
    np.testing.assert_array_equal(reloaded(model).predict(X), model.predict(X))


@pytest.mark.parametrize("loss", ["lambdarank", "pairwise"])
def test_neither_a_querys_size_nor_relevance_has_a_cap(loss):
    X, _ = base(rows=12_000)
    y, qid = np.floor(5000 + 2 * X[:, 0].clip(-2, 1.5)), np.zeros(12_000)
    model = GradientBoostingRanker(loss=loss, n_estimators=10, min_samples_leaf=1).fit(
        X, y, qid=qid
    )
    if loss == "lambdarank":
        assert model.score(X, y, qid=qid, metric="ndcg@30") > 0.95
    else:  # it aims at the whole order, and not at the top
        assert spearmanr(y, model.predict(X)).statistic > 0.95


def test_early_stopping_holds_out_whole_queries():
    X, y, qid = queries()
    seen = []

    def loss(y, raw, qid):
        seen.append(qid)
        return raw - y, 1

    GradientBoostingRanker(loss=loss, n_estimators=1, early_stopping=True).fit(X, y, qid=qid)
    kept = np.bincount(seen[0], minlength=40)
    assert ((kept == 0) | (kept == np.bincount(qid))).all()
    assert (kept == 0).sum() == 4


def test_bad_queries_and_relevances_are_refused():
    X, y, qid = queries()
    for given, message in [
        ({"y": y}, "qid is None"),
        ({"y": y, "qid": qid[1:]}, "qid has shape"),
        ({"y": y, "qid": np.where(qid == qid[3], np.nan, qid)}, "qid holds NaN"),
        ({"y": y - 1, "qid": qid}, "y holds -1"),
        ({"y": y, "qid": qid, "X_val": X, "y_val": y}, "qid_val is None"),
    ]:
        with pytest.raises(ValueError, match=message):
            GradientBoostingRanker().fit(X, **given)
    for name in ("ndcg@0", "ndcg@x", "map@", "r2"):
        with pytest.raises(ValueError, match="metrics names"):
            GradientBoostingRanker(metrics=name).fit(X, y, qid=qid)


def test_ndcg_on_mq2008_is_within_a_hundredth_of_xgboosts():
    """Every query is held out once. On a fifth of them, other bins alone move NDCG by 1%."""
    X = pd.read_parquet(shared_file("mq2008.parquet")).drop(columns="split")
    y, qid = X.pop("target"), pd.factorize(X.pop("qid"))[0]
    shared = {"n_estimators": 100, "max_depth": 4, "learning_rate": 0.05}
    ours = theirs = 0
    for held in (qid % 3 == fold for fold in range(3)):
        model = GradientBoostingRanker(**shared).fit(X[~held], y[~held], qid=qid[~held])
        peer = xgboost.XGBRanker(n_jobs=1, eval_metric="ndcg@10", **shared)
        peer.fit(X[~held], y[~held], qid=qid[~held])
        ours += model.score(X[held], y[held], qid=qid[held])
        theirs += peer.score(X[held].assign(qid=qid[held]), y[held])
    assert ours > 0.99 * theirs


@pytest.mark.parametrize("settings", [{}, {"loss": "pairwise", "n_estimators": 2}])
def test_queries_with_no_pair_are_refused(settings):
    rows = np.arange(200)
    X, model = rows[:, None], GradientBoostingRanker(**settings)
    for y, qid, weights in [
        (rows % 3, rows, None),
        (rows // 10, rows // 10, None),
        (rows % 2, rows // 10, rows % 2),
    ]:
        with pytest.raises(ValueError, match="no query of the training rows has two rows"):
            model.fit(X, y, weights, qid=qid)
        with pytest.raises(ValueError, match="no query of the training rows has two rows"):
            model.fit(Dataset(X, y, weights, qid=qid))
    model.set_params(early_stopping=True)
    with pytest.raises(ValueError, match="no query of the validation rows has two rows"):
        model.fit(X, rows % 3, qid=rows // 10, X_val=X, y_val=rows % 3, qid_val=rows)


def test_one_query_with_pairs_is_enough():
    rows = np.arange(600)
    X, y = (rows % 100)[:, None], (rows >= 50) & (rows < 100)
    model = GradientBoostingRanker().fit(X, y, qid=np.maximum(rows, 99))
    assert model.predict([[99]]) > model.predict([[0]])
