"""DART, the linear booster, and sampling by gradient."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import ElasticNet, LogisticRegression, PoissonRegressor

from sapwood import GradientBoostingClassifier, GradientBoostingRegressor
from support import as_words, base, both_estimators, mixed, reloaded, scores

CONVERGED = {"booster": "linear", "n_estimators": 300, "learning_rate": 0.5}


def test_dart_that_drops_every_round_is_xgboosts():
    X, y = base()
    X = X.astype(np.float32)
    shared = {
        "booster": "dart",
        "n_estimators": 6,
        "max_depth": 3,
        "learning_rate": 0.4,
        "skip_drop": 0,
    }
    model = GradientBoostingRegressor(
        drop_rate=1, split_method="exact", min_samples_leaf=1, **shared
    ).fit(X, y)
    settings = {"rate_drop": 1, "tree_method": "exact", "base_score": y.mean(), "nthread": 1}
    peer = xgboost.train(shared | settings | {"verbosity": 0}, xgboost.DMatrix(X, y), 6)
    np.testing.assert_allclose(model.predict(X), peer.predict(xgboost.DMatrix(X)), atol=1e-5)


@both_estimators
@pytest.mark.parametrize("never", [{"drop_rate": 0}, {"skip_drop": 1}], ids=str)
def test_dart_that_drops_nothing_is_plain_boosting(kind, never):
    X, y = base(kind)
    models = [
        kind(n_estimators=8, max_depth=2, **each).fit(X, y)
        for each in ({"booster": "dart"} | never, {})
    ]
    np.testing.assert_allclose(scores(models[0], X), scores(models[1], X), atol=1e-7)


def test_max_drop_limits_the_rounds_that_one_round_rescales():
    X, y = base()
    settings = {"booster": "dart", "drop_rate": 1, "skip_drop": 0, "max_drop": 2}
    steps = [
        np.diff(
            list(
                GradientBoostingRegressor(n_estimators=rounds, **settings)
                .fit(X, y)
                .staged_predict(X[:1])
            ),
            axis=0,
            prepend=y.mean(),
        )
        for rounds in (8, 9)
    ]
    np.testing.assert_allclose(
        np.sort(steps[1][:8, 0] / steps[0][:, 0]), [2 / 2.1] * 2 + [1] * 6, rtol=1e-6
    )


@pytest.mark.parametrize("booster", ["dart", "linear"])
def test_early_stopping_keeps_the_model_as_it_was_at_its_best(booster):
    X, y = base(rows=60)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(60, 20))])
    more = {"drop_rate": 0.3, "min_samples_leaf": 2} if booster == "dart" else {}
    model = GradientBoostingRegressor(
        booster=booster, n_estimators=500, learning_rate=0.3, early_stopping=True, **more
    )
    history = model.fit(X[:30], y[:30], X_val=X[30:], y_val=y[30:]).history_[
        "validation_root_mean_squared_error"
    ]
    assert reloaded(model).n_estimators_ == history.argmin() + 1 == len(history) - 10
    assert np.sqrt(np.mean((reloaded(model).predict(X[30:]) - y[30:]) ** 2)) == pytest.approx(
        history.min()
    )


@pytest.mark.parametrize(("l1", "l2"), [(0.01, 1), (30, 0), (100, 200)])
def test_the_linear_booster_converges_to_the_elastic_net(l1, l2):
    X, y = base()
    X = np.column_stack([np.add(X, [0, 1.7e9, 0, 5]), X[:, 0] + X[:, 3] / 2, X[:, 2] > 1])
    model = GradientBoostingRegressor(
        l1_regularization=l1,
        l2_regularization=l2,
        **CONVERGED | {"n_estimators": 3000 if l1 > 1 else 30_000},
    ).fit(X, y)
    peer = ElasticNet((l1 + l2) / 400, l1_ratio=l1 / (l1 + l2), tol=1e-12, max_iter=10**6).fit(X, y)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-4)
    np.testing.assert_array_equal(model.coef_ == 0, peer.coef_ == 0)
    np.testing.assert_allclose(reloaded(model).predict(X), peer.predict(X), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_linear_booster_converges_to_logistic_regression_on_one_hot_categories(classes):
    X, y = base(GradientBoostingClassifier, classes=classes)
    X = pd.DataFrame({"x": X[:, 0], "band": as_words(np.round(X[:, 1]))})
    model = GradientBoostingClassifier(**CONVERGED).fit(X, y)
    peer = LogisticRegression(tol=1e-10, max_iter=10_000).fit(pd.get_dummies(X), y)
    np.testing.assert_allclose(
        reloaded(model).predict_proba(X), peer.predict_proba(pd.get_dummies(X)), atol=1e-4
    )


def test_the_linear_booster_converges_to_poisson_regression():
    X, y = base()
    y = np.exp(y / 3).round()
    model = GradientBoostingRegressor(loss="poisson", l2_regularization=40, **CONVERGED).fit(X, y)
    peer = PoissonRegressor(alpha=0.1, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(
        [*model.coef_, model.intercept_], [*peer.coef_, peer.intercept_], atol=1e-5
    )


def test_a_linear_model_learns_what_a_missing_value_means_or_else_takes_the_mean():
    x = np.r_[100 + np.arange(100.0), np.full(50, np.nan)]
    settings = CONVERGED | {"l2_regularization": 0}
    model = GradientBoostingRegressor(**settings).fit(x[:, None], np.nan_to_num(2 * x, nan=-7))
    np.testing.assert_allclose(model.predict([[0], [np.nan]]), [0, -7], atol=1e-3)
    model.fit(x[:100, None], 2 * x[:100])
    assert model.predict([[np.nan]]) == pytest.approx(299)


def test_a_linear_model_obeys_monotone_constraints():
    X, y = base()
    assert np.sign(
        GradientBoostingRegressor(booster="linear", monotonic_cst=[1, 0, -1, 0])
        .fit(X, y)
        .coef_[[0, 2]]
    ).tolist() == [1, 0]


def test_what_a_linear_model_cannot_do_is_refused_by_name():
    X, y = mixed(GradientBoostingRegressor)
    model = GradientBoostingRegressor(booster="linear").fit(X, y)
    for call in (
        lambda: model.apply(X),
        model.export_text,
        lambda: list(model.staged_predict(X)),
        lambda: model.predict(X, n_estimators=3),
    ):
        with pytest.raises(ValueError, match="needs trees"):
            call()
    with pytest.raises(ValueError, match="column 'c<1' holds inf"):
        model.fit(X.assign(**{"c<1": np.inf}), y)
    with pytest.raises(ValueError, match="no curvature"):
        model.set_params(loss="quantile").fit(X, y)


@both_estimators
def test_sampling_by_gradient_strays_less_from_the_full_tree_than_uniform_sampling(kind):
    X, y = base(kind, rows=6000)
    shared = {"max_depth": 3, "learning_rate": 0.3, "n_estimators": 30}
    full = scores(kind(**shared).fit(X, y), X)
    gaps = {
        name: np.mean(
            (scores(kind(sampling=name, subsample=0.1, **shared).fit(X, y), X) - full) ** 2
        )
        for name in ("uniform", "mvs")
    }
    assert gaps["mvs"] < gaps["uniform"]


def test_a_linear_models_coefficients_give_its_scores_and_infinity_their_limit():
    X, y = base(GradientBoostingClassifier, classes=3)
    X = pd.DataFrame({"x": X[:, 0], "band": as_words(np.round(X[:, 1]))})
    model = GradientBoostingClassifier(booster="linear").fit(X, y)
    of_band = np.array([model.category_coef_["band"][level] for level in X["band"]])
    np.testing.assert_allclose(
        model.intercept_ + np.outer(X["x"], model.coef_[:, 0]) + of_band, model.decision_function(X)
    )
    np.testing.assert_allclose(model.predict_proba(X[:1].assign(x=np.inf)), [[0, 0, 1]], atol=1e-9)
