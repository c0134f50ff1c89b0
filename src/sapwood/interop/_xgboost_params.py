"""XGBoost's parameters as the arguments of Sapwood's boosters."""

import math
import re
from collections.abc import Mapping
from typing import Any

from sapwood.interop import _params as read
from sapwood.interop._params import CUSTOM_LOSS, EXTRAS_OFF, Arguments, Params, alias_table, rescale

ALIASES = alias_table("""
eta learning_rate;
gamma min_split_loss;
lambda reg_lambda;
alpha reg_alpha;
nthread n_jobs;
seed random_state;
n_estimators num_round num_boost_round;
""")

# Ignored: they only affect XGBoost's speed or logging, or tune a feature that is itself refused.
_INERT = """
verbosity silent validate_parameters disable_default_eval_metric seed_per_iteration predictor
importance_type enable_categorical use_label_encoder max_cached_hist_node refresh_leaf use_rmm
fail_on_invalid_gpu_id sparse_threshold aft_loss_distribution aft_loss_distribution_scale
lambdarank_bias_norm top_k
"""

_LOSSES = {
    "reg:squarederror": "squared_error",
    "reg:linear": "squared_error",
    "reg:absoluteerror": "absolute_error",
    "reg:pseudohubererror": "huber",
    "reg:quantileerror": "quantile",
    "count:poisson": "poisson",
    "reg:gamma": "gamma",
    "reg:tweedie": "tweedie",
    "reg:logistic": "log_loss",
    "binary:logistic": "log_loss",
    "binary:logitraw": "log_loss",
    "multi:softmax": "log_loss",
    "multi:softprob": "log_loss",
    "rank:ndcg": "lambdarank",
    "rank:pairwise": "pairwise",
}

# Sapwood's name is first. An error rate is logged as accuracy, and a likelihood as deviance.
_METRICS = alias_table("""
root_mean_squared_error rmse;
mean_absolute_error mae;
mean_absolute_percentage_error mape;
mean_poisson_deviance poisson-nloglik;
mean_gamma_deviance gamma-nloglik gamma-deviance;
mean_pinball_loss quantile;
log_loss logloss mlogloss;
accuracy error merror;
roc_auc auc;
average_precision aucpr;
""")

_DEFAULT_TOP_K = 32  # the default cut-off in XGBoost's ranking losses and its metrics
_ONE_BYTE_BINS = 255  # XGBoost's 256, and a bin for missing values, would take two bytes a cell


def params_from_xgboost(params: Mapping[str, Any]) -> dict[str, Any]:
    """Translate XGBoost's parameters to the arguments of a Sapwood booster.

    What is not given takes XGBoost's default, so that the trees have the same shape. Where
    XGBoost scales a loss differently, the rate and the penalties are scaled to match.

    Parameters
    ----------
    params : dict
        As `xgboost.train` takes it, or an estimator's ``get_params()``. Values may be text. The
        rounds are ``n_estimators`` or ``num_boost_round``, and by default 100.

    Returns
    -------
    dict
        For `GradientBoostingRegressor`, `GradientBoostingClassifier` or `GradientBoostingRanker`,
        whichever suits the objective. With no objective it has no ``loss``, and suits all three.

    Raises
    ------
    ValueError
        Naming any key that is unknown, or whose value Sapwood cannot honour. One that it can
        only approximate gives a warning.

    Examples
    --------
    >>> from sapwood.interop import params_from_xgboost
    >>> arguments = params_from_xgboost({"objective": "reg:gamma", "eta": 0.05})
    >>> arguments["loss"], arguments["learning_rate"], arguments["max_depth"]
    ('gamma', 0.05, 6)
    """
    return translate(Params("XGBoost", params, ALIASES))


def translate(params: Params) -> Arguments:
    boosters = {"gbtree": "tree", "dart": "dart", "gblinear": "linear"}
    if (booster := params.choose("booster", "gbtree", boosters)) == "linear":
        arguments = _linear(params)
    else:
        arguments = EXTRAS_OFF | _trees(params) | _sampling(params) | _dropout(params, booster)
    arguments |= {"n_estimators": params.take("n_estimators", 100)} | _runtime(params)
    arguments |= _constraints(params) | _monitoring(params)
    _set_objective(params, arguments)
    is_binary = arguments.get("loss", "log_loss") == "log_loss" and params.take("num_class", 0) < 2
    read.weigh_positive_class(params, arguments, is_binary)
    _refuse_the_rest(params)
    params.finish()
    return arguments


def _trees(params: Params) -> Arguments:
    params.require("choose the method with tree_method", updater=None)
    policy = params.choose("grow_policy", "depthwise", {"depthwise": False, "lossguide": True})
    methods = {"auto": "hist", "gpu_hist": "hist"} | {x: x for x in ("hist", "approx", "exact")}
    method, bins = params.choose("tree_method", "auto", methods), params.take("max_bin", 256)
    leaves = params.take("max_leaves", 0) or None
    arguments = {
        "learning_rate": params.take("eta", 0.3),
        "grow_policy": "leafwise" if policy and leaves else "depthwise",
        "max_depth": params.take("max_depth", 6) or None,
        "max_leaf_nodes": leaves,
        "split_method": method,
        "min_samples_leaf": 1,
        "min_child_weight": params.take("min_child_weight", 1.0),
        "min_split_gain": params.take("gamma", 0.0),
        "l1_regularization": params.take("alpha", 0.0),
        "l2_regularization": params.take("lambda", 1.0),
        "max_delta_step": _max_delta_step(params),
    }
    strategies = {"one_output_per_tree": False, "multi_output_tree": True}
    if params.choose("multi_strategy", "one_output_per_tree", strategies):
        params.note("multi_strategy", "Sapwood finds the splits from a projection of the gradients")
        arguments["multi_strategy"] = "multi_output_tree"
    if method != "exact":
        arguments["max_bins"] = _ONE_BYTE_BINS if bins == 256 else bins
    return arguments


def _max_delta_step(params: Params) -> float:
    is_poisson = params.take("objective", "", read.as_given) == "count:poisson"
    return params.take("max_delta_step", 0.7 if is_poisson else 0.0)


def _linear(params: Params) -> Arguments:
    why = "l1_regularization and l2_regularization are such penalties times the total weight"
    params.require(why, **{"alpha": 0.0, "lambda": 0.0})
    params.require("Sapwood takes the columns in order", feature_selector="cyclic")
    params.ignore("updater")
    return {"booster": "linear", "learning_rate": params.take("eta", 0.5), "l2_regularization": 0.0}


def _sampling(params: Params) -> Arguments:
    method = params.choose("sampling_method", "uniform", {"uniform": "", "gradient_based": "mvs"})
    share = params.take("subsample", 1.0)
    return {
        "subsample": share,
        "max_features": params.take("colsample_bytree", 1.0),
        "max_features_per_level": params.take("colsample_bylevel", 1.0),
        "max_features_per_node": params.take("colsample_bynode", 1.0),
    } | ({"sampling": method} if method and share < 1 else {})


def _dropout(params: Params, booster: str) -> Arguments:
    params.require(
        "Sapwood's DART has no such setting",
        sample_type="uniform",
        normalize_type="tree",
        one_drop=False,
    )
    rate, skip = params.take("rate_drop", 0.0), params.take("skip_drop", 0.0)
    if booster != "dart" and rate == 0:
        return {}
    return {"booster": "dart", "drop_rate": rate, "skip_drop": skip, "max_drop": None}


def _runtime(params: Params) -> Arguments:
    usual = "cuda" if params.take("tree_method", "auto") == "gpu_hist" else "cpu"
    device = params.take("device", usual).replace("gpu", "cuda")
    if not re.fullmatch("cpu|cuda(:[0-9]+)?", device):
        params.refuse("device", "it must be cpu, cuda or gpu, or one GPU such as cuda:1")
        device = usual
    return {
        "device": read.with_gpu_index(device, params.take("gpu_id", -1)),
        "n_jobs": params.take("nthread", 0) or None,
        "random_state": params.take("seed", 0, read.seed) % 2**63,
    }


def _constraints(params: Params) -> Arguments:
    signs: Any = params.take("monotone_constraints", {}, read.as_given)
    if not isinstance(signs, Mapping):  # a list may stop short of the last column
        signs = dict(enumerate(params.take("monotone_constraints", (), read.integers)))
    groups = params.take("interaction_constraints", (), read.groups)
    types = params.take("feature_types", list[str](), read.words)
    arguments = {
        "monotonic_cst": {column: sign for column, sign in signs.items() if sign},
        "interaction_cst": groups and {"groups": groups, "unlisted": "alone"},
        "categorical_features": [i for i, kind in enumerate(types) if kind == "c"],
    }
    return {name: value for name, value in arguments.items() if value}


def _monitoring(params: Params) -> Arguments:
    stopping = read.early_stopping(params.take("early_stopping_rounds", 0))
    ranks = params.take("objective", "", read.as_given) in ("rank:ndcg", "rank:pairwise")
    places = params.take("lambdarank_num_pair_per_sample", _DEFAULT_TOP_K)
    names = params.take("eval_metric", [f"ndcg@{places}"] if ranks and stopping else [], read.words)
    if "aucpr" in names:
        params.note("eval_metric", "Sapwood's average_precision does not interpolate as aucpr does")
    # XGBoost stops early by the last metric, and Sapwood by the first.
    found = {name: _metric(params, name) for name in names[-1:] + names[:-1]}
    return stopping | read.known_metrics(params, "eval_metric", found, bool(stopping))


def _metric(params: Params, name: str) -> str | None:
    kind, at, places = name.partition("@")
    if kind in ("ndcg", "map") and (places.isdigit() or not at):
        return f"{kind}@{places or _DEFAULT_TOP_K}"
    if name == f"tweedie-nloglik@{params.take('tweedie_variance_power', 1.5):g}":
        return "mean_tweedie_deviance"  # which has the power of the loss
    return _METRICS.get(name)


def _set_objective(params: Params, arguments: Arguments) -> None:
    params.ignore("num_class huber_slope quantile_alpha tweedie_variance_power ndcg_exp_gain")
    if callable(params.take("objective", None, read.as_given)):
        params.refuse("objective", "pass the function to the estimator, as loss")
    if not (name := params.take("objective", "")):
        return
    if name not in _LOSSES:
        params.refuse("objective", f"Sapwood has {', '.join(_LOSSES)}")
    arguments["loss"] = loss = _LOSSES.get(name, CUSTOM_LOSS)
    read.require_newton_steps(params, arguments)
    if loss == "huber":
        params.note("objective", "Sapwood has Huber's own loss, and not this smooth form of it")
        arguments["huber_delta"] = params.take("huber_slope", 1.0)
    elif loss == "quantile":
        shares = params.take("quantile_alpha", [0.5], read.reals)
        arguments["quantile"] = shares[0] if len(shares) == 1 else shares
    elif loss == "tweedie":
        arguments["tweedie_power"] = params.take("tweedie_variance_power", 1.5)
    elif loss == "poisson":
        rescale(arguments, hessian=math.exp(min(_max_delta_step(params), 99)))
    elif name.startswith("multi:") or (loss == "log_loss" and params.take("num_class", 0) > 2):
        _match_softmax(params, arguments)  # as XGBClassifier does, whatever its objective
    elif name.startswith("rank:"):
        _match_ranking(params, arguments)


def _match_softmax(params: Params, arguments: Arguments) -> None:
    """XGBoost's Hessian is 2p(1-p), and ours K/(K-1) p(1-p)."""
    if (classes := params.take("num_class", 0)) < 2:
        params.refuse("objective", "add num_class, on which the size of XGBoost's steps depends")
    elif classes == 2:  # one tree stands for two that mirror each other
        rescale(arguments, hessian=2, score=2)
    else:
        rescale(arguments, hessian=2 * (classes - 1) / classes)


def _match_ranking(params: Params, arguments: Arguments) -> None:
    """XGBoost doubles each pair's Hessian."""
    rescale(arguments, hessian=2)
    arguments.pop("multi_strategy", None)  # a ranker has one output
    arguments["relevance_gain"] = "exponential" if params.take("ndcg_exp_gain", True) else "linear"
    if arguments["loss"] == "lambdarank":
        arguments["max_rank"] = params.take("lambdarank_num_pair_per_sample", _DEFAULT_TOP_K)
    else:
        params.note("objective", "Sapwood takes all pairs alike, whatever their ranks and scores")


def _refuse_the_rest(params: Params) -> None:
    params.ignore(_INERT)
    params.require(
        "Sapwood has no such setting",
        process_type="default",
        feature_weights=None,
        lambdarank_pair_method="topk",
        lambdarank_unbiased=False,
        lambdarank_normalization=True,
        lambdarank_score_normalization=True,
    )
    params.require(
        "Sapwood has its own guard against fitting noise in categories",
        max_cat_to_onehot=4,
        max_cat_threshold=64,
    )
    params.require("use RandomForestClassifier or RandomForestRegressor", num_parallel_tree=1)
    params.require("to start from other scores, pass offset to fit", base_score=None)
    params.require("Sapwood's callbacks go to fit", callbacks=None)
    if str(params.take("missing", "nan", read.as_given)).lower() != "nan":
        params.refuse("missing", "only NaN and nulls are missing")
