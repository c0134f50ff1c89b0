"""Each loss against its formula or a peer; several outputs; offsets; the caller's own functions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit, softmax
from sklearn import ensemble, metrics

from sapwood import GradientBoostingClassifier, GradientBoostingRegressor, Metric
from support import THOROUGH, base, both_estimators, cases, levels, reloaded, scores, shared_file

LOG_LINKED = {"poisson": 1, "gamma": 2, "tweedie": 1.5}
LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "expectile", *LOG_LINKED]


def positive(rows=400, seed=0):
    X, y = base(rows=rows, seed=seed)
    return X, np.exp(y / 3), np.random.default_rng(seed).integers(1, 4, rows)


def one_tree(X, y, weights, **settings):
    """The constant model's prediction, and each leaf's rows and prediction after a full step."""
    model = GradientBoostingRegressor(n_estimators=1, learning_rate=1, max_depth=3, **settings)
    leaves, predicted = model.fit(X, y, weights).apply(X)[:, 0], model.predict(X)
    assert len(set(leaves)) > 4
    return model.predict(X[:1], n_estimators=0)[0], [
        (leaves == x, predicted[leaves == x][0]) for x in set(leaves)
    ]


def quantile(values, weights, share):
    return np.quantile(np.repeat(values, weights), share, method="inverted_cdf")


@cases(
    ("settings", "share"),
    {
        "absolute": ({"loss": "absolute_error"}, 0.5),
        "0.9": ({"loss": "quantile", "quantile": 0.9}, 0.9),
    },
)
def test_a_leaf_is_the_weighted_quantile_of_its_rows(settings, share):
    X, y, weights = positive()
    start, leaves = one_tree(X, y, weights, **settings)
    assert start == quantile(y, weights, share)
    for rows, predicted in leaves:
        assert predicted == pytest.approx(quantile(y[rows], weights[rows], share))


def test_a_huber_leaf_is_one_step_from_the_median():
    X, y, weights = positive()
    for rows, predicted in one_tree(X, y, weights, loss="huber", huber_delta=0.2)[1]:
        median = quantile(y[rows], weights[rows], 0.5)
        assert predicted == pytest.approx(
            median + np.average(np.clip(y[rows] - median, -0.2, 0.2), weights=weights[rows])
        )


@pytest.mark.parametrize(("loss", "power"), LOG_LINKED.items())
def test_a_log_linked_leaf_is_a_newton_step(loss, power):
    X, y, weights = positive()
    mean, leaves = one_tree(X, y, weights, loss=loss)
    assert mean == pytest.approx(np.average(y, weights=weights))
    g = weights * (mean ** (2 - power) - y * mean ** (1 - power))
    h = weights * ((2 - power) * mean ** (2 - power) + (power - 1) * y * mean ** (1 - power))
    for rows, predicted in leaves:
        step = np.clip(-g[rows].sum() / (h[rows].sum() + 1), -1, 1)
        assert predicted == pytest.approx(mean * np.exp(step), rel=1e-5)


@pytest.mark.parametrize("loss", ["absolute_error", "quantile", "poisson", "gamma"])
def test_a_loss_does_as_well_as_scikit_learns(loss):
    X, y, _ = positive(4000)
    settings = {"loss": loss} | ({"quantile": 0.8} if loss == "quantile" else {})
    model = GradientBoostingRegressor(**settings).fit(
        X[:3000], y[:3000], X_val=X[3000:], y_val=y[3000:]
    )
    peer = ensemble.HistGradientBoostingRegressor(**settings).fit(X[:3000], y[:3000])
    ((name, history),) = (x for x in model.history_.items() if not x[0].startswith("trial_"))
    metric = getattr(metrics, name.removeprefix("validation_"))
    more = {"alpha": 0.8} if loss == "quantile" else {}
    assert history[-1] == pytest.approx(metric(y[3000:], model.predict(X[3000:]), **more))
    assert history[-1] < 1.04 * metric(y[3000:], peer.predict(X[3000:]), **more)


def test_the_tweedie_and_huber_metrics_follow_their_formulas():
    X, y, weights = positive()
    y[::3] = 0
    model = GradientBoostingRegressor(loss="tweedie", tweedie_power=1.3, metrics="loss").fit(
        X, y, weights
    )
    wanted = metrics.mean_tweedie_deviance(y, model.predict(X), sample_weight=weights, power=1.3)
    assert model.history_["train_mean_tweedie_deviance"][-1] == pytest.approx(wanted)
    model = GradientBoostingRegressor(loss="huber", huber_delta=0.3, metrics="loss").fit(X, y)
    gaps = abs(y - model.predict(X))
    wanted = np.where(gaps < 0.3, gaps**2 / 2, 0.3 * (gaps - 0.15)).mean()
    assert model.history_["train_huber_loss"][-1] == pytest.approx(wanted)


@pytest.mark.parametrize("loss", LOSSES[1:4])
def test_a_robust_loss_ignores_gross_outliers(loss):
    X, y = base(rows=2000)
    spoilt = np.where(np.arange(2000) % 50 == 0, 1e9, y)
    assert np.median(abs(GradientBoostingRegressor(loss=loss).fit(X, spoilt).predict(X) - y)) < 0.4


@pytest.mark.parametrize("loss", LOSSES[:5])
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e25, 0), (1, 1e9)])
def test_the_targets_scale_and_offset_do_not_matter(loss, scale, shift):
    X, y = levels([0, 1, 2])
    model = GradientBoostingRegressor(loss=loss, **THOROUGH).fit(X, y * scale + shift)
    np.testing.assert_allclose((model.predict(X) - shift) / scale, y, atol=0.05)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("value", [0, 3.5])
def test_a_constant_target_gives_the_constant_model(loss, value):
    X, _ = base()
    value = value or loss == "gamma"
    predicted = GradientBoostingRegressor(loss=loss).fit(X, np.full(400, value)).predict(X)
    np.testing.assert_allclose(predicted, value, atol=1e-12)


@pytest.mark.parametrize(("loss", "value"), [("poisson", -1), ("gamma", 0), ("tweedie", 1e40)])
def test_a_target_outside_a_losses_range_is_refused_with_its_row(loss, value):
    X, y, _ = positive()
    spoilt = np.where(np.arange(400) == 7, value, y)
    with pytest.raises(ValueError, match=f"y holds .* in row 7.*{loss}"):
        GradientBoostingRegressor(loss=loss).fit(X, spoilt)
    with pytest.raises(ValueError, match=f"y_val holds .* in row 7.*{loss}"):
        GradientBoostingRegressor(loss=loss).fit(X, y, X_val=X, y_val=spoilt)


def test_several_quantiles_cover_what_they_promise():
    X, y = base(rows=12_000)
    shares = [0.1, 0.5, 0.9]
    model = GradientBoostingRegressor(loss="quantile", quantile=shares, max_depth=3)
    predicted = reloaded(model.fit(X[:8000], y[:8000])).predict(X[8000:])
    np.testing.assert_allclose((y[8000:, None] <= predicted).mean(axis=0), shares, atol=0.03)
    assert reloaded(model).quantile == shares


def test_quantiles_that_would_cross_if_fitted_apart_never_do():
    X, y = base()
    shares = [0.45, 0.5, 0.55]
    together, *apart = (
        GradientBoostingRegressor(loss="quantile", quantile=each, n_estimators=5, max_depth=2)
        .fit(X, y)
        .predict(X)
        for each in (shares, *shares)
    )
    assert (np.diff(apart, axis=0) < 0).any()
    assert (np.diff(together) >= 0).all()
    np.testing.assert_allclose(together, np.sort(apart, axis=0).T)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson"])
def test_each_of_several_targets_is_learnt_as_it_would_be_alone(loss):
    X, y, weights = positive()
    Y = pd.DataFrame({"a": y, "b": 1000 * abs(X[:, 3])})
    settings = {"loss": loss, "n_estimators": 5, "metrics": "r2"}
    model = GradientBoostingRegressor(**settings).fit(X, Y, weights)
    alone = [
        GradientBoostingRegressor(**settings).fit(X, Y[name], weights).predict(X) for name in Y
    ]
    np.testing.assert_allclose(reloaded(model).predict(X), np.transpose(alone), rtol=1e-6)
    assert model.history_["train_r2"][-1] == pytest.approx(model.score(X, Y, weights))
    assert model.apply(X).shape == (400, 5, 2)


def test_each_of_several_labels_is_learnt_as_it_would_be_alone():
    X, _ = base()
    Y = np.column_stack([X[:, 0] > 0, X[:, 1] * X[:, 2] > 0.3, np.zeros(400, bool)])
    model = reloaded(GradientBoostingClassifier(n_estimators=5, metrics="loss").fit(X, Y))
    alone = [
        GradientBoostingClassifier(n_estimators=5).fit(X, y).predict_proba(X)[:, 1] for y in Y.T[:2]
    ]
    np.testing.assert_allclose(
        model.predict_proba(X), np.transpose([*alone, np.zeros(400)]), atol=1e-6
    )
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X) > 0.5, strict=True)
    with pytest.raises(ValueError, match=r"column 1 of y holds .* 0 and 1"):
        model.fit(X, Y * [1, 2, 1])


def test_an_exposure_as_an_offset_gives_the_model_of_rates_weighted_by_it():
    X, rates, exposure = positive(2000)
    counts = np.random.default_rng(0).poisson(rates * exposure)
    settings = {"loss": "poisson", "n_estimators": 10, "max_depth": 3}
    model = GradientBoostingRegressor(**settings).fit(X, counts, offset=np.log(exposure))
    wanted = GradientBoostingRegressor(**settings).fit(X, counts / exposure, exposure).predict(X)
    np.testing.assert_allclose(model.predict(X, offset=0), wanted, rtol=1e-5)
    np.testing.assert_allclose(
        reloaded(model).predict(X, offset=np.log(exposure)), wanted * exposure, rtol=1e-5
    )
    with pytest.raises(ValueError, match="fitted with an offset"):
        reloaded(model).predict(X)


@pytest.mark.parametrize("classes", [2, 3])
def test_one_models_scores_as_an_offset_carry_on_its_boosting(classes):
    X, y = base(GradientBoostingClassifier, classes=classes)
    whole = GradientBoostingClassifier(n_estimators=6, max_depth=2).fit(X, y)
    start = whole.decision_function(X, n_estimators=3)
    rest = GradientBoostingClassifier(n_estimators=3, max_depth=2)
    rest.fit(X, y, offset=start, X_val=X, y_val=y, offset_val=start)
    np.testing.assert_allclose(
        rest.predict_proba(X, offset=start), whole.predict_proba(X), atol=1e-9
    )
    assert rest.history_["validation_log_loss"][-1] == pytest.approx(
        metrics.log_loss(y, whole.predict_proba(X))
    )


@cases(
    ("given", "message"),
    {
        "length": ({"offset": np.zeros(3)}, "offset has shape"),
        "width": ({"offset": np.zeros((400, 2))}, "offset must have 1"),
        "NaN": ({"offset": np.full(400, np.nan)}, "offset holds NaN in row 0"),
        "stray": ({"offset_val": np.zeros(400)}, "offset_val needs X_val"),
        "half": ({"offset": 1, "X_val": np.eye(4), "y_val": np.ones(4)}, "both have offsets"),
    },
)
def test_a_bad_offset_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        GradientBoostingRegressor().fit(*base(), **given)


def squared_error(y, raw):
    return raw - y, 1.0


def log_loss(y, raw):
    if raw.ndim == 1:
        return expit(raw) - y, expit(raw) * expit(-raw)
    p = softmax(raw, axis=1)
    return p - np.eye(3)[y], 1.5 * p * (1 - p)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_custom_loss_gives_the_model_of_the_built_in_one_that_it_copies(classes):
    kind = GradientBoostingClassifier if classes else GradientBoostingRegressor
    X, y = base(kind, classes=classes or 2)
    weights = positive()[2]
    start = np.zeros((400, 3)) if classes == 3 else 0
    if not classes:
        y = y - np.average(y, weights=weights)
    model = kind(loss=log_loss if classes else squared_error, n_estimators=5, max_depth=2).fit(
        X, y, weights
    )
    built_in = kind(n_estimators=5, max_depth=2).fit(X, y, weights, offset=start)
    wanted = (built_in.predict_proba if classes else built_in.predict)(X, offset=start)
    for copy in (model, reloaded(model), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(scores(copy, X), wanted, atol=1e-5)


@cases(
    ("loss", "message"),
    {
        "one array": (lambda y, raw: raw, "a pair"),
        "shape": (lambda y, raw: (raw[1:], 1), "shape"),
        "NaN": (lambda y, raw: (raw * np.nan, 1), "row 0 the gradient"),
        "concave": (lambda y, raw: (raw, -1), "not be negative"),
    },
)
def test_what_a_custom_loss_gives_is_checked(loss, message):
    with pytest.raises(ValueError, match=message):
        GradientBoostingRegressor(loss=loss).fit(*base())


@both_estimators
@pytest.mark.parametrize("argument", ["loss", "metrics"])
def test_an_exception_from_the_callers_function_comes_out_as_it_was(kind, argument):
    error, calls = ZeroDivisionError("mine"), []

    def function(y, raw):
        calls.append(raw)
        if len(calls) == 3:
            raise error
        return (raw - y, 1) if argument == "loss" else 0

    X, y = base(kind)
    model = kind(n_estimators=4).fit(X, y)
    before = scores(model, X)
    model.set_params(
        **{argument: function if argument == "loss" else Metric(function, higher_is_better=True)}
    )
    with pytest.raises(ZeroDivisionError) as caught:
        model.fit(X, y)
    assert caught.value is error
    np.testing.assert_array_equal(scores(model, X), before)


def test_a_custom_metric_is_logged_and_stops_the_fit_as_the_built_in_one_does():
    X, y = base(GradientBoostingClassifier, rows=800)
    weights = positive(800)[2]
    own = Metric(metrics.roc_auc_score, higher_is_better=True, name="mine")
    models = [
        GradientBoostingClassifier(early_stopping=True, metrics=[x]).fit(X, y, weights)
        for x in (own, "roc_auc")
    ]
    assert models[0].n_estimators_ == models[1].n_estimators_ < 90
    for rows in ("train", "validation"):
        np.testing.assert_allclose(
            models[0].history_[f"{rows}_mine"], models[1].history_[f"{rows}_roc_auc"]
        )


@pytest.mark.parametrize(
    ("name", "loss", "power"), [("counts", "poisson", 1), ("amounts", "tweedie", 1.5)]
)
def test_insurance_deviance_is_within_a_hundredth_of_xgboosts(name, loss, power):
    X = pd.read_parquet(shared_file(f"insurance_claim_{name}.parquet"))
    y, train = X.pop("target"), X.pop("split") == "train"
    X = X.apply(lambda x: x if pd.api.types.is_numeric_dtype(x) else x.astype("category"))
    shared = {"n_estimators": 60, "max_depth": 3, "learning_rate": 0.1}
    peer = xgboost.XGBRegressor(
        objective="count:poisson" if power == 1 else "reg:tweedie",
        enable_categorical=True,
        n_jobs=1,
        **shared,
    )
    own, theirs = (
        metrics.mean_tweedie_deviance(
            y[~train], each.fit(X[train], y[train]).predict(X[~train]), power=power
        )
        for each in (GradientBoostingRegressor(loss=loss, **shared), peer)
    )
    assert own < 1.01 * theirs


@pytest.mark.parametrize("loss", LOG_LINKED)
@pytest.mark.parametrize("scale", [1e-4, 1e-25, 1e25])
@pytest.mark.parametrize("how", [{}, {"sampling": "mvs", "subsample": 0.5}], ids=str)
def test_a_log_linked_loss_learns_targets_of_any_scale(loss, scale, how):
    X, y, _ = positive()
    assert GradientBoostingRegressor(loss=loss, **how).fit(X, y * scale).score(X, y * scale) > 0.9


def test_several_quantiles_score_their_mean_d_squared():
    X, y = base()
    model = GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.9], n_estimators=9).fit(
        X, y
    )
    low, high = model.predict(X).T
    each = metrics.d2_pinball_score(y, low, alpha=0.1), metrics.d2_pinball_score(y, high, alpha=0.9)
    assert model.score(X, y) == pytest.approx(np.mean(each))


def test_a_custom_loss_must_be_given_a_metric_to_stop_on_and_be_set_again_after_loading():
    model = GradientBoostingRegressor(loss=squared_error, early_stopping=True)
    with pytest.raises(ValueError, match="needs a metric"):
        model.fit(*base())
    X, y, _ = positive()
    name = "mean_absolute_percentage_error"
    model.set_params(metrics=name, n_estimators=5).fit(X, y, X_val=X, y_val=y)
    assert model.history_[f"train_{name}"][-1] == pytest.approx(
        getattr(metrics, name)(y, model.predict(X))
    )
    with pytest.raises(ValueError, match="Set the function again"):
        reloaded(model).fit(X, y)
