"""Translated parameters train the models that the peers train."""

import lightgbm
import numpy as np
import pytest
import xgboost
from importing import QUERIES, answers, target

import sapwood
from sapwood.interop import params_from_lightgbm, params_from_xgboost
from sapwood.interop._lightgbm_names import ALIASES, canonical_name
from sapwood.interop._params import estimator_for
from support import cases

ROUNDS = 3


def coarse(rows=600):
    """With a bin for every value, so that all libraries choose among the same splits."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 10, (rows, 4)) * 1.0
    return X, (X[:, 0] - 4) / 2 + np.sin(X[:, 1]) + X[:, 2] * X[:, 3] / 30 + rng.normal(size=rows)


def fitted(arguments, X, y, **more):
    return estimator_for(arguments)(**arguments).fit(X, y, **more)


PENALTIES = {"lambda_l1": 0.5, "lambda_l2": 9, "min_gain_to_split": 1, "min_hessian": 4}
LIGHTGBM = {
    "defaults": ("real", {}),
    "depth and leaves": ("real", {"max_depth": 4, "num_leaves": 11, "min_data": 7}),
    "penalties": ("real", PENALTIES),
    "binary": ("binary", PENALTIES | {"objective": "binary"}),
    "steep sigmoid": ("binary", PENALTIES | {"objective": "binary", "sigmoid": 2}),
    "three classes": ("classes", PENALTIES | {"objective": "softmax", "num_class": 3}),
    "two by softmax": ("binary", PENALTIES | {"objective": "multiclass", "num_class": 2}),
    "Poisson": ("positive", PENALTIES | {"objective": "poisson"}),
    "gamma": ("positive", PENALTIES | {"objective": "gamma"}),
    "Tweedie": ("positive", PENALTIES | {"objective": "tweedie", "tweedie_variance_power": 1.3}),
    "interactions": ("real", {"interaction_constraints": [[0, 1], [2, 3]]}),
}


@cases(("kind", "params"), LIGHTGBM)
def test_lightgbms_parameters_give_its_trees(kind, params):
    X, y = coarse()
    if "lambda_l2" in params:  # below a node where a column gains nothing, LightGBM never tries it
        X = X[:, :1] * 10 + X[:, 1:2]
    # LightGBM only estimates a leaf's rows, from its Hessians.
    params = params | {"nrounds": ROUNDS, "min_data_in_bin": 1, "n_jobs": 1, "verbose": -1}
    params |= {"min_data": 1} if kind != "real" else {}
    y = target(kind, y)
    theirs = lightgbm.train(params, lightgbm.Dataset(X, y)).predict(X, num_threads=1)
    ours = answers(fitted(params_from_lightgbm(params), X, y), X)
    np.testing.assert_allclose(
        ours, theirs[:, 1] if ours.ndim < theirs.ndim else theirs, 1e-4, 1e-6
    )


PENALTIES = {"alpha": 0.5, "lambda": 9, "gamma": 3, "min_child_weight": 4}
XGBOOST = {
    "depth": ("real", {"max_depth": 3}),
    "leaf-wise": ("real", {"grow_policy": "lossguide", "max_leaves": 9, "max_depth": 0}),
    "penalties": ("real", PENALTIES),
    "exact": ("real", PENALTIES | {"tree_method": "exact"}),
    "binary": ("binary", PENALTIES | {"objective": "binary:logistic"}),
    "three classes": ("classes", PENALTIES | {"objective": "multi:softprob", "num_class": 3}),
    "two by softmax": ("binary", PENALTIES | {"objective": "multi:softprob", "num_class": 2}),
    "Poisson": ("positive", PENALTIES | {"objective": "count:poisson", "alpha": 0}),
    "Tweedie": ("positive", PENALTIES | {"objective": "reg:tweedie"}),
    "monotone": ("real", {"monotone_constraints": "(1,1)", "max_depth": 2}),
}


@cases(("kind", "params"), XGBOOST)
def test_xgboosts_parameters_give_its_trees(kind, params):
    X, y = coarse()
    y, params = target(kind, y), params | {"nthread": 1}
    rows = xgboost.DMatrix(X, y, nthread=1)
    theirs = xgboost.train(params, rows, ROUNDS).predict(rows)
    ours = answers(fitted(params_from_xgboost(params | {"num_round": ROUNDS}), X, y), X)
    np.testing.assert_allclose(
        ours, theirs[:, 1] if ours.ndim < theirs.ndim else theirs, 1e-4, 1e-5
    )


@pytest.mark.parametrize(
    "params",
    [
        {"subsample": 0.5, "subsample_freq": 1, "colsample_bytree": 0.75},
        {"boosting_type": "goss"},
        {"boosting_type": "dart", "xgboost_dart_mode": True, "uniform_drop": True},
        {"objective": "quantile"},
        {"objective": "mae"},
        {"path_smooth": 30},
    ],
    ids=str,
)
def test_where_the_trees_must_differ_the_error_is_about_lightgbms(params):
    X, y = coarse(3000)
    source = lightgbm.LGBMRegressor(n_estimators=20, n_jobs=1, verbose=-1, **params)
    ours = fitted(params_from_lightgbm(source.get_params()), X[::2], y[::2])
    errors = [
        np.abs(x.predict(X[1::2]) - y[1::2]).mean() for x in (ours, source.fit(X[::2], y[::2]))
    ]
    assert errors[0] == pytest.approx(errors[1], rel=0.04)


@pytest.mark.parametrize("task", ["Regressor", "Classifier", "Ranker"])
def test_an_estimators_own_parameters_suit_the_like_estimator(task):
    X, y = coarse(len(QUERIES))
    more = {"qid": QUERIES} if task == "Ranker" else {}
    for arguments in (
        params_from_lightgbm(getattr(lightgbm, "LGBM" + task)(n_estimators=2).get_params()),
        params_from_xgboost(getattr(xgboost, "XGB" + task)(n_estimators=2).get_params()),
    ):
        model = getattr(sapwood, "GradientBoosting" + task)(**arguments)
        assert model.fit(X, target("binary", y), **more).n_estimators_ == 2


def test_every_alias_means_what_it_does_in_lightgbm():
    theirs = lightgbm.basic._ConfigAliases.get
    assert [key for key in ALIASES if key not in theirs(canonical_name(key))] == []
    assert [name for name in set(ALIASES.values()) if theirs(name) - ALIASES.keys()] == []


def test_the_full_list_of_lightgbms_defaults_changes_only_the_seed():
    X, y = coarse()
    booster = lightgbm.train({"verbose": -1, "n_jobs": 1}, lightgbm.Dataset(X, y), 1)
    listed = lightgbm.Booster(model_str=booster.model_to_string()).params
    ours, plain = params_from_lightgbm(listed), params_from_lightgbm({"objective": "l2"})
    assert {k for k in ours if ours[k] != plain.get(k)} == {
        "n_estimators",
        "n_jobs",
        "metrics",
        "random_state",
    }


def test_values_may_be_text():
    given = {
        "objective": ("lambdarank", "LambdaRank"),
        "num_trees": (50, " 50"),
        "eta": (0.05, "5e-2"),
        "first_metric_only": (True, "+"),
        "early_stopping": (7, "7"),
        "metric": (["ndcg", "map"], "ndcg,map"),
        "eval_at": ([3, 5], "3,5"),
        "label_gain": ([0, 1, 2], "0,1,2"),
        "mc": ([1, 0, -1], "1,0,-1"),
        "interaction_constraints": ([[0, 1], [2]], "[0,1],[2]"),
        "cat_feature": (["a b", "c"], "name:a b,c"),
    }
    typed, text = (params_from_lightgbm({k: x[i] for k, x in given.items()}) for i in (0, 1))
    assert typed == text
    assert text["metrics"] == ["ndcg@3", "ndcg@5", "map@3", "map@5"]
    assert (text["n_iter_no_change"], text["relevance_gain"]) == (7, "linear")


def test_early_stopping_goes_by_xgboosts_last_metric():
    given = {"eval_metric": ["logloss", "error", "auc"], "early_stopping_rounds": 5}
    assert params_from_xgboost(given)["metrics"] == ["roc_auc", "log_loss", "accuracy"]


@pytest.mark.parametrize(
    ("translate", "params", "message"),
    [
        (params_from_lightgbm, {"num_leafs": 3}, "num_leafs=3. Did you mean num_leaf"),
        (params_from_lightgbm, {"num_leaves": "many"}, "num_leaves='many' is not valid"),
        (params_from_lightgbm, {"num_leaves": 3.5}, "must be a whole number"),
        (params_from_lightgbm, {"linear_trees": "true"}, "linear_trees='true' cannot be honoured"),
        (params_from_lightgbm, {"cat_smooth": 3}, "cat_smooth=3"),
        (params_from_lightgbm, {"boosting": "rf"}, "use RandomForest"),
        (params_from_lightgbm, {"objective": "fair"}, "objective='fair'"),
        (params_from_lightgbm, {"objective": len}, "pass the function"),
        (params_from_lightgbm, {"label": "0"}, "label='0'.*about files"),
        (params_from_lightgbm, {"eta": 0.1, "shrinkage_rate": 0.2}, "another name"),
        (params_from_lightgbm, {"is_unbalance": True, "scale_pos_weight": 2}, "weighs the classes"),
        (params_from_lightgbm, {"metric": "auc_mu", "early_stopping": 3}, "would go by auc_mu"),
        (params_from_xgboost, {"max_dpeth": 3}, "Did you mean max_depth"),
        (params_from_xgboost, {"objective": "multi:softprob"}, "add num_class"),
        (params_from_xgboost, {"objective": "survival:cox"}, "objective='survival:cox'"),
        (params_from_xgboost, {"max_delta_step": 1}, "max_delta_step=1"),
        (params_from_xgboost, {"base_score": 0.5}, "base_score=0.5.*offset"),
        (params_from_xgboost, {"num_parallel_tree": 5}, "use RandomForest"),
        (params_from_xgboost, {"missing": 0}, "missing=0"),
        (params_from_xgboost, {"booster": "gblinear", "lambda": 1}, "total weight"),
        (params_from_xgboost, {"device": "cuda:1"}, "device='cuda:1'"),
    ],
)
def test_what_cannot_be_honoured_is_named(translate, params, message):
    with pytest.raises(ValueError, match=message):
        translate(params)


@pytest.mark.parametrize(
    ("params", "message", "name", "value"),
    [
        ({"bagging": 0.5}, "no effect while bagging_freq is 0", "subsample", None),
        ({"bagging": 0.5, "bagging_freq": 5}, "new rows in every round", "subsample", 0.5),
        ({"eta": 0.5, "learning_rate": 0.2}, "eta=0.5 has no effect", "learning_rate", 0.2),
        ({"metric": "auc,auc_mu"}, "auc_mu is not logged", "metrics", ["roc_auc"]),
        ({"metric": "l1,l2", "early_stopping": 2}, "by l1 alone", "n_iter_no_change", 2),
        ({"boosting": "dart"}, "xgboost_dart_mode", "booster", "dart"),
    ],
)
def test_what_can_only_be_approached_warns(params, message, name, value):
    with pytest.warns(UserWarning, match=message):
        assert params_from_lightgbm(params).get(name) == value
