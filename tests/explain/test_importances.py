"""Importances by permutation and by SHAP, against plain loops and known values."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import sapwood
from sapwood import GradientBoostingClassifier, GradientBoostingRanker, GradientBoostingRegressor
from support import FAMILIES, base, cases, fitted_to_shop, mixed, reloaded, shop

WEIGHTS = np.random.default_rng(1).uniform(0.1, 3, 400)


def assert_as_by_hand(found, X, loss_of, repeats=5):
    """Shuffles as `random_state=None` does."""
    rng = np.random.default_rng(0)
    orders = [rng.permutation(len(X)) for _ in range(repeats)]
    frame = pd.DataFrame(X)
    for place, label in enumerate(frame):
        rises = []
        for order in orders:
            shuffled = frame.copy()
            shuffled[label] = frame[label].to_numpy()[order]
            rises.append(loss_of(shuffled) - loss_of(frame))
        row = found.loc[label if frame is X or isinstance(label, str) else f"x{place}"]
        np.testing.assert_allclose(row, [np.mean(rises), np.std(rises)], rtol=1e-6, atol=1e-9)
    assert found["mean"].is_monotonic_decreasing


@cases("model", FAMILIES)
def test_every_family_is_judged_by_its_loss(model):
    model, X, y, more = fitted_to_shop(model)
    weights = WEIGHTS[: len(y)]

    def loss_of(X):
        if more:
            return -model.score(X, y, weights, **more)
        if not hasattr(model, "classes_"):
            return metrics.mean_squared_error(y, model.predict(X), sample_weight=weights)
        is_booster = isinstance(model, GradientBoostingClassifier)
        loss = metrics.log_loss if is_booster else metrics.brier_score_loss
        return loss(y == "dear", model.predict_proba(X)[:, 1], sample_weight=weights)

    found = model.permutation_importance(X, y, weights, n_repeats=2, **more)
    assert_as_by_hand(found, X, loss_of, repeats=2)
    assert found.index[0] == "size"


def test_shuffling_a_column_that_is_the_target_costs_twice_its_variance():
    X = np.random.default_rng(0).integers(0, 10, (5000, 2))
    found = sapwood.DecisionTreeRegressor().fit(X, X[:, 1]).permutation_importance(X, X[:, 1])
    assert found["mean"].to_dict() == {"x1": pytest.approx(2 * X[:, 1].var(), rel=0.03), "x0": 0}
    assert found.attrs["measure"] == "rise in mean squared error when shuffled"


def huber(y, predicted, sample_weight):
    errors = np.abs(y - predicted)
    return np.average(np.where(errors < 1, errors**2 / 2, errors - 0.5), weights=sample_weight)


def two_pinballs(y, predicted, **weights):
    pairs = zip(predicted.T, (0.1, 0.8), strict=True)
    return np.mean([metrics.mean_pinball_loss(y, x, alpha=q, **weights) for x, q in pairs])


@cases(
    ("settings", "loss"),
    {
        "absolute": ({"loss": "absolute_error"}, metrics.mean_absolute_error),
        "huber": ({"loss": "huber", "huber_delta": 1}, huber),
        "quantiles": ({"loss": "quantile", "quantile": [0.1, 0.8]}, two_pinballs),
        "poisson": ({"loss": "poisson"}, metrics.mean_poisson_deviance),
        "gamma": ({"loss": "gamma"}, metrics.mean_gamma_deviance),
        "tweedie": (
            {"loss": "tweedie", "tweedie_power": 1.2},
            lambda *pair, **more: metrics.mean_tweedie_deviance(*pair, power=1.2, **more),
        ),
        "linear": ({"booster": "linear"}, metrics.mean_squared_error),
    },
)
def test_a_booster_keeps_its_loss_and_each_row_its_offset(settings, loss):
    (X, y), offset = base(), np.log(WEIGHTS[::-1])
    y = np.exp(y / 3)
    offset = np.column_stack([offset] * 2) if "quantile" in settings else offset
    model = GradientBoostingRegressor(n_estimators=8, **settings).fit(X, y, offset=offset)
    assert_as_by_hand(
        model.permutation_importance(X, y, WEIGHTS, offset=offset),
        X,
        lambda X: loss(y, model.predict(X, offset=offset), sample_weight=WEIGHTS),
    )
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.permutation_importance(X, y)


def test_a_scorer_gets_the_labels_the_weights_and_the_offsets():
    X, y = base(GradientBoostingClassifier)
    y, offset = np.array(["no", "yes"])[y], X[:, 3]
    model = GradientBoostingClassifier(n_estimators=8).fit(X, y, offset=offset)
    assert_as_by_hand(
        model.permutation_importance(X, y, WEIGHTS, offset=offset, scoring="roc_auc"),
        X,
        lambda X: (
            -metrics.roc_auc_score(
                y, model.decision_function(X, offset=offset), sample_weight=WEIGHTS
            )
        ),
    )


def test_one_offset_serves_every_class():
    X, y = base(GradientBoostingClassifier, classes=3)
    model = GradientBoostingClassifier(n_estimators=4).fit(X, y, offset=X[:, :3])
    found = model.permutation_importance(X, y, offset=0)
    assert_as_by_hand(found, X, lambda X: metrics.log_loss(y, model.predict_proba(X, offset=0)))


def test_a_ranker_takes_a_metric_and_is_sampled_by_whole_queries():
    X, y = base(GradientBoostingClassifier, classes=4)
    qid = np.array([f"q{i % 20}" for i in range(400)])
    model = GradientBoostingRanker(n_estimators=5).fit(X, y, qid=qid)
    found = model.permutation_importance(X, y, qid=qid, scoring="map")
    assert_as_by_hand(found, X, lambda X: -model.score(X, y, qid=qid, metric="map"))
    sizes = set()

    def scorer(model, X, y, qid):
        sizes.add(tuple(np.bincount(qid)))
        return model.score(X, y, qid=qid)

    model.permutation_importance(X, y, qid=qid, scoring=scorer, max_rows=70)
    assert sizes == {(20, 20, 20)}


@pytest.mark.parametrize("model", [GradientBoostingClassifier, sapwood.RandomForestClassifier])
def test_several_targets_count_alike(model):
    X, _ = base()
    y, model = X[:, :2] > 0, model(n_estimators=5)
    found = model.fit(X, y).permutation_importance(X, y)

    def loss_of(X):
        shares = model.predict_proba(X)
        if isinstance(shares, list):
            return np.mean([metrics.brier_score_loss(y[:, t], shares[t][:, 1]) for t in (0, 1)])
        return metrics.log_loss(y.ravel(), shares.ravel())

    assert_as_by_hand(found, X, loss_of)


def test_every_kind_of_frame_gives_the_same_table_and_is_left_alone():
    X, y = mixed(GradientBoostingRegressor)
    X["^a.*$"] = pd.date_range("2020", periods=400, tz="UTC").where(X["a[0]"].notna())
    X["*"] = pd.array(np.where(y > 1, None, 2**60 + (y > 0)), "Int64")
    X = X.rename(columns={"c<1": ""})
    model = GradientBoostingRegressor(n_estimators=8).fit(X, y)
    before, wanted = X.copy(), model.permutation_importance(X, y)
    arrow = pa.Table.from_pandas(X)
    for table in (
        X.iloc[:, ::-1].assign(extra=[[1]] * 400).set_axis([0] * 400),
        X.astype({"b, km": "category"}),
        arrow,
        arrow.combine_chunks().to_batches()[0],
        arrow.set_column(1, "b, km", arrow[1].cast(pa.string_view())),
        pl.from_arrow(arrow.rename_columns({"": "unnamed"})).rename({"unnamed": ""}),
    ):
        pd.testing.assert_frame_equal(model.permutation_importance(table, y), wanted)
    pd.testing.assert_frame_equal(reloaded(model).permutation_importance(X, y), wanted)
    pd.testing.assert_frame_equal(X, before)


def test_every_kind_of_array_gives_the_same_table():
    X, y = base()
    X[X < -0.5], X[::7, 0] = 0, np.nan
    X.flags.writeable = False
    model = GradientBoostingRegressor(n_estimators=8).fit(X, y)
    wanted = model.permutation_importance(X, y)
    for table in (
        X.tolist(),
        X.astype(object),
        np.rec.fromarrays(X.T),
        np.ma.masked_array(np.nan_to_num(X), np.isnan(X)),
        sparse.csr_matrix(X),
        sparse.coo_array(X),
    ):
        pd.testing.assert_frame_equal(model.permutation_importance(table, y), wanted)


def test_a_deep_forest_of_images_has_a_row_for_each_pixel():
    X = np.random.default_rng(0).random((80, 3, 3))
    y = X[:, 1, 2] > 0.5
    model = sapwood.DeepForestClassifier(n_estimators=5, windows=[2], max_layers=1).fit(X, y)
    found = model.permutation_importance(X, y, n_repeats=1)
    assert (len(found), found.index[0]) == (9, "x5")


def test_a_stack_may_have_foreign_members_and_give_no_probabilities():
    X, y = shop()
    X, y = X.drop(columns="day"), y > 10
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    members = [("linear", make_pipeline(encode, LinearRegression()))]
    stack = sapwood.StackingClassifier(members, RidgeClassifier(), cv=2).fit(X, y)
    assert_as_by_hand(stack.permutation_importance(X, y), X, lambda X: 1 - stack.score(X, y))
    assert "error rate" in stack.report(X, y).html


def test_the_seed_decides_and_neither_other_columns_nor_weightless_rows_do():
    model, X, y, _ = fitted_to_shop(FAMILIES["DecisionTreeRegressor"])
    found = model.permutation_importance(X[40:], y[40:], max_rows=100, random_state=3)
    weights = np.arange(len(y)) >= 40
    some = model.permutation_importance(
        X, y, weights, columns=["town", "day"], max_rows=100, random_state=3
    )
    pd.testing.assert_frame_equal(some, found.loc[["town", "day"]])
    assert not found.equals(model.permutation_importance(X[40:], y[40:], max_rows=100))


def test_shap_importance_is_the_weighted_mean_size_of_a_sum_of_two_columns_parts():
    X = pd.DataFrame({"a": [0, 0, 1, 1], "b": list("xyxy"), "c": 0})
    model = sapwood.DecisionTreeRegressor().fit(X, [0, 8, 2, 10])
    found = model.shap_importance(X)["mean"]
    assert (list(found.index), found.tolist()) == (["b", "a", "c"], pytest.approx([4, 1, 0]))


def test_shap_importance_is_averaged_over_rows_and_outputs(monkeypatch):
    monkeypatch.setattr("sapwood.explain._importances._SHAP_CELLS", 1000)
    X, y = mixed(GradientBoostingClassifier, classes=3)
    model, weights = GradientBoostingClassifier(n_estimators=4).fit(X, y), WEIGHTS.round()
    wanted = np.average(np.abs(model.shap_values(X)), axis=0, weights=weights).mean(axis=1)
    found = model.shap_importance(pl.from_pandas(X), weights)
    np.testing.assert_allclose(found.loc[X.columns, "mean"], wanted)


@pytest.mark.parametrize("kind", ["DeepForestRegressor", "StackingRegressor", "AdaBoostRegressor"])
def test_where_shap_does_not_apply_permutation_is_offered(kind):
    model, X, _, _ = fitted_to_shop(FAMILIES[kind])
    for method in (model.shap_importance, model.plot_reasons):
        with pytest.raises(ValueError, match="permutation_importance"):
            method(X)


@cases(
    ("change", "message"),
    {
        "no y": ({"y": None}, "y is None"),
        "short y": ({"y": [1, 2]}, "one value for each of the 240 rows"),
        "wide y": ({"y": np.ones((240, 2))}, "y has 2 targets, but the model has 1"),
        "no rows": ({"X": shop()[0][:0]}, "0 sample"),
        "lacking": ({"X": shop()[0][["size"]]}, "lacks: 'town'"),
        "weight": ({"sample_weight": -1}, "sample_weight holds -1"),
        "offset": ({"offset": 0}, "offset is for gradient boosting"),
        "qid": ({"qid": [0] * 240}, "qid is for a ranker"),
        "repeats": ({"n_repeats": 0}, "n_repeats is 0"),
        "rows": ({"max_rows": 0.5}, "max_rows is 0.5"),
        "seed": ({"random_state": -1}, "random_state is -1"),
        "columns": ({"columns": ["sise"]}, "lacks: 'sise'"),
        "scoring": ({"scoring": ["r2"]}, "scoring is"),
        "scorer": ({"scoring": "r3"}, "'r3' is not a valid scoring"),
    },
)
def test_bad_input_is_named(change, message):
    model, X, y, _ = fitted_to_shop(FAMILIES["DecisionTreeRegressor"])
    with pytest.raises(ValueError, match=message):
        model.permutation_importance(**{"X": X, "y": y} | change)


def test_a_ranker_needs_its_queries_and_any_model_a_fit():
    model, X, y, _ = fitted_to_shop(FAMILIES["GradientBoostingRanker"])
    with pytest.raises(ValueError, match="qid is None"):
        model.permutation_importance(X, y)
    for unfitted in (sapwood.C45Classifier(), sapwood.StackingRegressor()):
        with pytest.raises(NotFittedError):
            unfitted.permutation_importance(X, y)
