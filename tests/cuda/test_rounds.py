"""Metrics, row sampling, leaf values and ranking on the GPU: the CPU's bytes, and no copies."""

import numpy as np
import pytest
from sklearn.base import clone

from differences import assert_same_model
from emulator import counted
from sapwood import GradientBoostingClassifier as Classifier
from sapwood import GradientBoostingRanker as Ranker
from sapwood import GradientBoostingRegressor as Regressor
from sapwood import Metric
from support import base, cases

QUICK = {"n_estimators": 3, "max_depth": 3}
REGRESSION_METRICS = [
    "loss",
    "mean_squared_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_floored_percentage_error",
    "r2",
]
CLASS_METRICS = ["log_loss", "accuracy"]
BINARY_METRICS = [*CLASS_METRICS, "roc_auc", "average_precision"]
TARGETS = {
    "number": lambda y: y,
    "numbers": lambda y: np.c_[y, y**2],
    "whole": np.round,
    "amount": lambda y: np.exp(y / 3),
    "binary": lambda y: y > 0,
    "classes": lambda y: np.digitize(y, [-1, 1]),
    "labels": lambda y: np.c_[y > 0, y > 1].astype(int),
    "relevance": lambda y: np.digitize(y, [0, 1, 3]),
}


def rows_for(model, target, rows, weighted, seed=0, suffix="", sizes=(1, 2, 7, 33, 70)):
    """Arguments of `fit`. A ranker's queries take `sizes` in turn, and their rows are shuffled."""
    X, y = base(rows=rows, seed=seed)
    rng = np.random.default_rng(seed)
    given = {"X": X, "y": TARGETS[target](y)}
    if weighted:
        given["sample_weight"] = rng.uniform(0.1, 3, rows)
    if isinstance(model, Ranker):
        given["qid"] = rng.permutation(np.arange(rows).repeat(np.resize(sizes, rows))[:rows])
    return {name + suffix: values for name, values in given.items()}


def fit_on_both(model, **given):
    on_gpu = clone(model).set_params(device="cuda").fit(**given)
    assert_same_model(on_gpu, clone(model).fit(**given))
    assert on_gpu.feature_importances_.any()
    return on_gpu


METRICS = {
    "squared error": (Regressor(metrics=REGRESSION_METRICS), "number"),
    "two targets": (Regressor(metrics=REGRESSION_METRICS), "numbers"),
    "sorted quantiles": (Regressor(loss="quantile", quantile=[0.4, 0.5], metrics="loss"), "number"),
    "expectile": (Regressor(loss="expectile", quantile=0.8, metrics="loss"), "number"),
    "huber": (Regressor(loss="huber", metrics="loss"), "number"),
    "deviances": (
        Regressor(loss="tweedie", metrics=["loss", "mean_poisson_deviance", "mean_gamma_deviance"]),
        "amount",
    ),
    "binary": (Classifier(metrics=BINARY_METRICS), "binary"),
    "multiclass": (Classifier(metrics=CLASS_METRICS), "classes"),
    "multilabel": (Classifier(metrics=BINARY_METRICS), "labels"),
    "ranking": (Ranker(metrics=["ndcg", "ndcg@3", "map", "map@5"]), "relevance"),
}
ROUNDS = {
    "friedman": (Classifier(criterion="friedman"), "classes"),
    "friedman, goss": (Classifier(criterion="friedman", sampling="goss", subsample=0.5), "binary"),
    "goss": (Regressor(sampling="goss", subsample=0.4), "number"),
    "mvs": (Classifier(sampling="mvs", subsample=0.4), "classes"),
    "tied medians": (Regressor(loss="absolute_error", subsample=0.6), "whole"),
    "huber, mvs": (Regressor(loss="huber", sampling="mvs", subsample=0.5), "numbers"),
    "quantile": (Regressor(loss="quantile", quantile=0.9, grow_policy="symmetric"), "number"),
    "lambdarank": (Ranker(max_rank=5), "relevance"),
    "pairwise": (Ranker(loss="pairwise"), "relevance"),
}


@pytest.mark.parametrize("weighted", [False, True])
@cases(("model", "target"), METRICS | ROUNDS)
def test_the_model_and_its_history_are_the_cpus(cupy, model, target, weighted):
    model = clone(model).set_params(**QUICK, early_stopping=True)
    training = rows_for(model, target, 700, weighted)
    fit_on_both(model, **training, **rows_for(model, target, 550, weighted, 1, "_val"))


@cases(("model", "target"), METRICS | ROUNDS)
def test_a_round_copies_nothing_that_grows_with_the_rows(emulated_cupy, model, target):
    """Stumps have the same size on any table, so their copies do too."""
    model = clone(model).set_params(device="cuda", max_depth=1, early_stopping=True)

    def copied(rows, rounds):
        given = rows_for(model, target, rows, True, sizes=[5])
        given |= rows_for(model, target, rows, True, 1, "_val", sizes=[5])
        with counted() as counts:
            model.set_params(n_estimators=rounds).fit(**given)
        return counts.bytes_uploaded + counts.bytes_downloaded

    few, many = (copied(rows, 2) - copied(rows, 1) for rows in (200, 600))
    assert 0 < many <= few + 64


def test_a_metric_waits_once_for_all_its_targets(emulated_cupy):
    def waits(metrics):
        model = Regressor(**QUICK, device="cuda", metrics=metrics)
        with counted() as counts:
            model.fit(**rows_for(model, "numbers", 300, True))
        return counts.waits

    assert waits(["loss", "r2"]) - waits(["loss"]) == QUICK["n_estimators"]


def test_intervals_are_calibrated_on_the_best_rounds_scores(cupy):
    model = Regressor(n_estimators=30, learning_rate=1.0, max_depth=3, early_stopping=True)
    model.set_params(n_iter_no_change=2)
    given = rows_for(model, "number", 300, False) | rows_for(model, "number", 300, False, 1, "_val")
    fitted = fit_on_both(model, **given)
    assert fitted.n_estimators_ < len(fitted.history_["validation_root_mean_squared_error"])
    assert fitted._fitted.model.calibration()


@pytest.mark.parametrize("is_on_gpu", [False, True])
def test_the_scale_of_the_intervals_is_the_cpus(cupy, is_on_gpu):
    (X, y), (X_val, y_val) = base(rows=300), base(rows=400, seed=1)
    y_val += 9 * (X_val[:, 3] > 0) * np.random.default_rng(2).normal(size=400)
    expected = Regressor(**QUICK).fit(X, y, X_val=X_val, y_val=y_val)
    assert expected._fitted.model.error_scale(False)
    put = cupy.asarray if is_on_gpu else np.asarray
    found = Regressor(device="cuda", **QUICK).fit(put(X), y, X_val=put(X_val), y_val=y_val)
    assert_same_model(found, expected)
    assert_same_model(found.calibrate(put(X_val), y_val), expected.calibrate(X_val, y_val))
    ends = found.predict_interval(cupy.asarray(X)).get()
    np.testing.assert_array_equal(ends, expected.predict_interval(X))


def test_a_custom_metric_sees_each_rounds_scores(cupy):
    own = Metric(lambda y, p: np.abs(y - p).mean(), higher_is_better=False, name="own")
    model = Classifier(**QUICK, early_stopping=True, metrics=own)
    fit_on_both(model, **rows_for(model, "binary", 500, False))


def test_a_curve_refuses_rows_of_one_class(cupy):
    X, y = base(Classifier)
    model = Classifier(**QUICK, device="cuda", metrics="roc_auc")
    with pytest.raises(ValueError, match="need rows of both classes"):
        model.fit(X, y, X_val=X[y == y[0]], y_val=y[y == y[0]])


def test_a_deviance_refuses_negative_targets(cupy):
    model = Regressor(**QUICK, device="cuda", metrics="mean_poisson_deviance")
    with pytest.raises(ValueError, match="needs targets of 0 or more"):
        model.fit(*base())


def test_leaf_values_of_a_tree_with_thousands_of_leaves(cupy):
    model = Regressor(loss="huber", n_estimators=1, max_depth=None, max_leaf_nodes=2100)
    model.set_params(min_samples_leaf=1, l2_regularization=0)
    fitted = fit_on_both(model, **rows_for(model, "number", 3000, False))
    assert len(fitted._fitted.model.tree(0)["children"]) > 4096


@cases(
    ("loss", "largest"),
    {"a ring of pairs": ("pairwise", 300), "too large for a warp": ("lambdarank", 4097)},
)
def test_a_large_query(cupy, loss, largest):
    model = Ranker(n_estimators=2, max_depth=2, loss=loss, metrics=["ndcg@10", "map"])
    fit_on_both(model, **rows_for(model, "relevance", largest + 20, True, sizes=[largest, 20]))
