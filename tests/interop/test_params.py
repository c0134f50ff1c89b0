"""Translated parameters train the models that the peers train."""

import lightgbm
import numpy as np
import pytest
import xgboost
from importing import QUERIES, answers, target
from scipy.special import expit
from sklearn import ensemble

import sapwood
from sapwood.cli._lightgbm import estimator_for
from sapwood.interop import params_from_lightgbm, params_from_xgboost
from sapwood.interop._lightgbm_names import ALIASES, canonical_name
from support import cases, reloaded

ROUNDS = 3


def coarse(rows=600):
    """With a bin for every value, so that all libraries choose among the same splits."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 10, (rows, 4)) * 1.0
    return X, (X[:, 0] - 4) / 2 + np.sin(X[:, 1]) + X[:, 2] * X[:, 3] / 30 + rng.normal(size=rows)


def fitted(arguments, X, y, **more):
    return estimator_for(arguments)(**arguments).fit(X, y, **more)


def queries(params, rows):
    return {"qid": np.arange(rows) // 40} if "rank" in params.get("objective", "") else {}


def assert_alike(model, X, theirs):
    ours = answers(model, X)
    theirs = theirs[:, 1] if ours.ndim < theirs.ndim else theirs
    np.testing.assert_allclose(ours, theirs, 1e-4, 1e-5)


PENALTIES = {"lambda_l1": 0.5, "lambda_l2": 9, "min_gain_to_split": 1, "min_hessian": 4}
RANKING = {"objective": "lambdarank", "num_leaves": 4}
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
    "unlisted columns": ("real", {"interaction_constraints": [[1, 2], [2, 3]]}),
    "monotone": ("real", {"monotone_constraints": [1, -1, 0, 0], "num_leaves": 4}),
    "Huber": ("real", PENALTIES | {"objective": "huber"}),
    "wide Huber": ("real", {"objective": "huber", "alpha": 2, "learning_rate": 0.5}),
    "cross-entropy": ("binary", PENALTIES | {"objective": "xentropy", "sigmoid": 3}),
    "limited step": ("real", PENALTIES | {"max_delta_step": 0.8}),
    "limited Poisson": (
        "positive",
        PENALTIES | {"objective": "poisson", "poisson_max_delta_step": 1.2, "max_tree_output": 0.1},
    ),
    "limited sigmoid": (
        "binary",
        PENALTIES | {"objective": "binary", "sigmoid": 2, "max_delta_step": 0.4},
    ),
    "ranking": ("classes", RANKING),
    "ranking the top": ("classes", RANKING | {"lambdarank_truncation_level": 4}),
    "linear gain": ("classes", RANKING | {"label_gain": [0, 1, 2]}),
}


@cases(("kind", "params"), LIGHTGBM)
def test_lightgbms_parameters_give_its_trees(kind, params):
    X, y = coarse()
    if "lambda_l2" in params:  # below a node where a column gains nothing, LightGBM never tries it
        X = X[:, :1] * 10 + X[:, 1:2]
    # LightGBM only estimates a leaf's rows, from its Hessians.
    params = params | {"nrounds": ROUNDS, "min_data_in_bin": 1, "n_jobs": 1, "verbose": -1}
    params |= {"min_data": 1} if kind != "real" else {}
    y, more = target(kind, y), queries(params, len(y))
    rows = lightgbm.Dataset(X, y, group=np.bincount(more["qid"]) if more else None)
    theirs = lightgbm.train(params, rows).predict(X, num_threads=1)
    assert_alike(fitted(params_from_lightgbm(params), X, y, **more), X, theirs)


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
    "most leaves": ("real", {"max_leaves": 8}),
    "gamma": ("positive", PENALTIES | {"objective": "reg:gamma", "eta": 0.1}),
    "Tweedie's power": (
        "positive",
        PENALTIES | {"objective": "reg:tweedie", "tweedie_variance_power": 1.2},
    ),
    "limited step": ("real", PENALTIES | {"max_delta_step": 0.8, "alpha": 0}),
    "limited Poisson": (
        "positive",
        PENALTIES | {"objective": "count:poisson", "max_delta_step": 0.2, "alpha": 0},
    ),
    "limited softmax": (
        "classes",
        PENALTIES
        | {"objective": "multi:softprob", "num_class": 3, "max_delta_step": 0.5, "alpha": 0},
    ),
    "unlisted columns": ("real", {"interaction_constraints": "[[0, 1]]", "max_depth": 3}),
    "DART": ("real", {"booster": "dart", "rate_drop": 1, "max_depth": 3}),
    "ranking": ("classes", {"objective": "rank:ndcg", "max_depth": 2}),
    "ranking the top": (
        "classes",
        {"objective": "rank:ndcg", "lambdarank_num_pair_per_sample": 4, "max_depth": 2},
    ),
    "linear gain": ("classes", {"objective": "rank:ndcg", "ndcg_exp_gain": False, "max_depth": 2}),
}


@pytest.mark.filterwarnings("ignore:(?s).*deprecated")
@cases(("kind", "params"), XGBOOST)
def test_xgboosts_parameters_give_its_trees(kind, params):
    X, y = coarse()
    y, params, more = target(kind, y), params | {"nthread": 1}, queries(params, len(y))
    rows = xgboost.DMatrix(X, y, nthread=1, **more)
    theirs = xgboost.train(params, rows, ROUNDS).predict(rows)
    assert_alike(
        fitted(params_from_xgboost(params | {"num_round": ROUNDS}), X, y, **more), X, theirs
    )


def test_xgboost_limits_the_poisson_step_unasked():
    X, _ = coarse()
    y = np.where(X[:, 0] + X[:, 1] > 15, 60, 1 + X[:, 2] % 3)
    source = xgboost.XGBRegressor(objective="count:poisson", n_estimators=ROUNDS, max_depth=3)
    source.set_params(n_jobs=1).fit(X, y)
    assert_alike(fitted(params_from_xgboost(source.get_params()), X, y), X, source.predict(X))


@pytest.mark.parametrize("weight", [6, 0.2])
@pytest.mark.parametrize("labels", [[0, 1], [1, 2], [-1, 1], ["no", "yes"]], ids=str)
def test_scale_pos_weight_weighs_the_second_class_whatever_its_label(labels, weight):
    X, y = coarse()
    X, y = X[:, :1] * 10 + X[:, 1:2], target("binary", y)
    start = np.log(weight * y.sum() / (1 - y).sum())  # the peers' own is not the best constant
    shared = {"scale_pos_weight": weight, "reg_lambda": 9, "min_child_weight": 2, "n_jobs": 1}

    params = shared | {"objective": "binary", "min_data": 1, "min_data_in_bin": 1, "verbose": -1}
    source = lightgbm.train(params, lightgbm.Dataset(X, y, init_score=np.full(len(y), start)), 3)
    ours = fitted(params_from_lightgbm(params | {"nrounds": 3}), X, np.take(labels, y))
    assert_alike(ours, X, expit(start + source.predict(X, raw_score=True, num_threads=1)))

    source = xgboost.XGBClassifier(n_estimators=3, max_depth=3, **shared)
    ours = fitted(params_from_xgboost(source.get_params()), X, np.take(labels, y))
    assert_alike(ours, X, source.set_params(base_score=expit(start)).fit(X, y).predict_proba(X))


def test_scale_pos_weight_is_not_given_to_one_of_three_classes():
    X, y = coarse()
    model = sapwood.GradientBoostingClassifier(**params_from_lightgbm({"scale_pos_weight": 3}))
    with pytest.raises(ValueError, match="a weight for each of the 3 classes"):
        model.fit(X, target("classes", y))


def test_a_saved_model_still_leaves_out_the_columns_that_no_group_lists():
    arguments = params_from_lightgbm({"interaction_constraints": "[1,2]", "nrounds": 2})
    model = reloaded(fitted(arguments, *coarse()))
    model.set_params(warm_start=True, n_estimators=4).fit(*coarse())
    assert (model.feature_importances_ > 0).tolist() == [False, True, True, False]


# By objective: the kind of target, and the peer's names for metrics.
LIGHTGBM_METRICS = {
    "regression": ("real", "l1 l2 rmse mape mean_absolute_percentage_error"),
    "huber": ("real", "huber"),
    "quantile": ("real", "quantile"),
    "poisson": ("positive", "poisson gamma gamma_deviance"),
    "tweedie": ("positive", "tweedie"),
    "binary": ("binary", "binary_logloss binary_error auc average_precision cross_entropy"),
    "multiclass": ("classes", "multi_logloss multi_error"),
    "lambdarank": ("classes", "ndcg map"),
}
XGBOOST_METRICS = {
    "reg:squarederror": ("real", "rmse mae mape"),
    "reg:quantileerror": ("real", "quantile"),
    "count:poisson": ("positive", "poisson-nloglik gamma-nloglik gamma-deviance"),
    "reg:tweedie": ("positive", "tweedie-nloglik@1.5"),
    "binary:logistic": ("binary", "logloss error auc"),
    "multi:softprob": ("classes", "mlogloss merror"),
    "rank:ndcg": ("binary", "ndcg ndcg@3 map map@3"),
}


def without_ties(more):
    """Sapwood's metrics share out the places of tied rows, and the peers' go by their order."""
    return more and more | {"offset": np.random.default_rng(0).random(len(more["qid"])) / 100}


def assert_same_curve(model, log):
    ((name, ours),), (theirs,) = model.history_.items(), map(np.array, log.values())
    if "deviance" in name:  # the peer's likelihood, but for a constant and a factor
        assert np.corrcoef(ours, theirs)[0, 1] > 1 - 1e-6, name
    else:
        within = 0.03 if "pinball" in name else 1e-3  # the peers interpolate a leaf's quantile
        np.testing.assert_allclose(ours, 1 - theirs if "accuracy" in name else theirs, within)


@pytest.mark.parametrize("objective", LIGHTGBM_METRICS)
def test_metrics_are_lightgbms(objective):
    kind, names = LIGHTGBM_METRICS[objective]
    params = {"objective": objective, "nrounds": 4, "num_leaves": 4, "eta": 0.3, "eval_at": 3}
    params |= {"num_class": 3 if objective == "multiclass" else 1, "n_jobs": 1, "verbose": -1}
    X, y = coarse()
    y, more = target(kind, y), without_ties(queries(params, len(y)))
    sizes = np.bincount(more["qid"]) if more else None
    rows = lightgbm.Dataset(X, y, group=sizes, init_score=more.get("offset"))
    for name in names.split():
        log, given = {}, params | {"metric": name}
        lightgbm.train(given, rows, valid_sets=[rows], callbacks=[lightgbm.record_evaluation(log)])
        assert_same_curve(fitted(params_from_lightgbm(given), X, y, **more), log["training"])


@pytest.mark.parametrize("objective", XGBOOST_METRICS)
def test_metrics_are_xgboosts(objective):
    kind, names = XGBOOST_METRICS[objective]
    params = {"objective": objective, "max_depth": 2, "nthread": 1}
    params |= {
        "rank:ndcg": {"lambdarank_num_pair_per_sample": 9},
        "reg:quantileerror": {"quantile_alpha": 0.7},
        "multi:softprob": {"num_class": 3},
    }.get(objective, {})
    X, y = coarse()
    y, more = target(kind, y), without_ties(queries(params, len(y)))
    rows = xgboost.DMatrix(X, y, nthread=1, qid=more.get("qid"), base_margin=more.get("offset"))
    for name in names.split():
        log, given = {}, params | {"eval_metric": name}
        xgboost.train(given, rows, 4, evals=[(rows, "own")], evals_result=log, verbose_eval=False)
        model = fitted(params_from_xgboost(given | {"num_round": 4}), X, y, **more)
        assert_same_curve(model, log["own"])


@pytest.mark.parametrize(
    "params",
    [
        {"subsample": 0.5, "subsample_freq": 1, "colsample_bytree": 0.75},
        {"boosting_type": "goss"},
        {"boosting_type": "dart", "xgboost_dart_mode": True, "uniform_drop": True},
        {"objective": "quantile"},
        {"objective": "mae"},
        {"path_smooth": 30},
        {"feature_fraction_bynode": 0.5},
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


@pytest.mark.parametrize(
    "params",
    [
        {"subsample": 0.5, "colsample_bytree": 0.75},
        {"colsample_bylevel": 0.5, "colsample_bynode": 0.5},
        {"tree_method": "approx", "max_bin": 16},
        {"objective": "reg:absoluteerror"},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.8},
        {"booster": "gblinear", "max_depth": None},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:(?s).*deprecated")
def test_where_the_trees_must_differ_the_error_is_about_xgboosts(params):
    X, y = coarse(3000)
    source = xgboost.XGBRegressor(**{"n_estimators": 30, "max_depth": 3, "n_jobs": 1} | params)
    ours = fitted(params_from_xgboost(source.get_params()), X[::2], y[::2])
    errors = [
        np.abs(x.predict(X[1::2]) - y[1::2]).mean() for x in (ours, source.fit(X[::2], y[::2]))
    ]
    assert errors[0] == pytest.approx(errors[1], rel=0.04)


@cases(
    ("source", "arguments"),
    {
        "binned": (
            ensemble.HistGradientBoostingRegressor(max_iter=ROUNDS),
            {"min_samples_leaf": 20},
        ),
        "exact": (
            ensemble.GradientBoostingRegressor(n_estimators=ROUNDS),
            {
                "max_depth": 3,
                "split_method": "exact",
                "criterion": "friedman",
                "min_samples_leaf": 1,
            },
        ),
    },
)
def test_the_manuals_arguments_give_scikit_learns_trees(source, arguments):
    X, y = coarse()
    ours = fitted(arguments | {"n_estimators": ROUNDS, "l2_regularization": 0}, X, y)
    assert_alike(ours, X, source.fit(X, y).predict(X))


def test_max_bin_counts_the_bins_as_the_peers_do():
    X = np.linspace(1, 2, 600)[:, None]
    for source, translate, kept_for_zero in [
        (lightgbm.LGBMRegressor(verbose=-1), params_from_lightgbm, 1),
        (xgboost.XGBRegressor(), params_from_xgboost, 0),
    ]:
        source.set_params(max_bin=6, n_estimators=ROUNDS, n_jobs=1).fit(X, X[:, 0])
        ours = fitted(translate(source.get_params()), X, X[:, 0])
        assert len(set(ours.predict(X))) == len(set(source.predict(X))) + kept_for_zero


def test_is_unbalance_finds_the_rare_class_as_often_as_in_lightgbm():
    X, y = coarse(3000)
    y = np.where(y > 3, 1, 2)
    source = lightgbm.LGBMClassifier(is_unbalance=True, num_leaves=4, n_jobs=1, verbose=-1)
    ours = sapwood.GradientBoostingClassifier(**params_from_lightgbm(source.get_params()))
    assert np.mean(ours.fit(X, y).predict(X) == source.fit(X, y).predict(X)) > 0.98


def test_an_estimator_with_no_objective_keeps_its_settings_for_ranking():
    source = lightgbm.LGBMRanker(lambdarank_truncation_level=5, label_gain=[0, 1, 2])
    arguments = params_from_lightgbm(source.get_params())
    assert (arguments["max_rank"], arguments["relevance_gain"]) == (5, "linear")


def test_a_ranker_stops_by_the_peers_default_metric():
    given = {"objective": "lambdarank", "early_stopping": 3, "first_metric_only": True}
    assert params_from_lightgbm(given)["metrics"][0] == "ndcg@1"
    assert params_from_lightgbm(given | {"eval_at": [9, 4]})["metrics"][0] == "ndcg@4"
    given = {"objective": "rank:ndcg", "early_stopping_rounds": 3}
    assert params_from_xgboost(given)["metrics"] == ["ndcg@32"]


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
        (params_from_lightgbm, {"metric": "None", "early_stopping": 3}, "metric='None'"),
        (params_from_lightgbm, {"sigmoid": 2}, "sigmoid=2.*add objective"),
        (params_from_lightgbm, {"objective": "xentropy", "scale_pos_weight": 2}, "needs a binary"),
        (params_from_lightgbm, {"objective": "xentropy", "is_unbalance": True}, "needs a binary"),
        (params_from_lightgbm, {"objective": "l1", "max_delta_step": 1}, "max_delta_step=1"),
        (params_from_xgboost, {"scale_pos_weight": 0}, "scale_pos_weight=0"),
        (
            params_from_xgboost,
            {"eval_metric": "tweedie-nloglik@1.2", "early_stopping_rounds": 3},
            "would go by tweedie-nloglik@1.2",
        ),
        (params_from_xgboost, {"max_dpeth": 3}, "Did you mean max_depth"),
        (params_from_xgboost, {"objective": "multi:softprob"}, "add num_class"),
        (params_from_xgboost, {"objective": "survival:cox"}, "objective='survival:cox'"),
        (params_from_xgboost, {"base_score": 0.5}, "base_score=0.5.*offset"),
        (params_from_xgboost, {"num_parallel_tree": 5}, "use RandomForest"),
        (params_from_xgboost, {"missing": 0}, "missing=0"),
        (params_from_xgboost, {"booster": "gblinear", "lambda": 1}, "total weight"),
        (params_from_xgboost, {"device": "sycl:gpu"}, "device='sycl:gpu'"),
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
        (
            {"boost": "dart", "xgboost_dart_mode": 1, "uniform_drop": 1, "early_stopping": 2},
            "no effect under DART",
            "early_stopping",
            None,
        ),
        ({"scale_pos_weight": 2, "early_stopping": 2}, "in the metric", "class_weight", [1, 2]),
    ],
)
def test_what_can_only_be_approached_warns(params, message, name, value):
    with pytest.warns(UserWarning, match=message):
        assert params_from_lightgbm(params).get(name) == value
