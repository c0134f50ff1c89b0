"""LightGBM's parameters as the arguments of Sapwood's boosters."""

import math
from collections.abc import Mapping
from typing import Any

from sapwood.interop import _params as read
from sapwood.interop._lightgbm_names import ALIASES, INERT, LOSSES, METRICS, NO_METRIC, OBJECTIVES
from sapwood.interop._params import CUSTOM_LOSS, EXTRAS_OFF, Arguments, Params, rescale

_SEEDS = ("seed", "bagging_seed", "feature_fraction_seed", "drop_seed")
_RANKING_KEYS = ("lambdarank_truncation_level", "lambdarank_norm", "label_gain")
_FILE_KEYS = """config data valid input_model output_model output_result label_column weight_column
group_column ignore_column parser_config_file convert_model convert_model_language"""


def params_from_lightgbm(params: Mapping[str, Any]) -> dict[str, Any]:
    """Translate LightGBM's parameters to the arguments of a Sapwood booster.

    What is not given takes LightGBM's default, so that the trees have the same shape. Where
    LightGBM scales a loss differently, the rate and the penalties are scaled to match.

    Parameters
    ----------
    params : dict
        As `lightgbm.train` takes it, or an estimator's ``get_params()``. Any alias will do, and
        values may be text, as in a configuration file.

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
    >>> from sapwood.interop import params_from_lightgbm
    >>> arguments = params_from_lightgbm({"application": "binary", "num_leaves": "63"})
    >>> arguments["loss"], arguments["max_leaf_nodes"], arguments["l2_regularization"]
    ('log_loss', 63, 0.0)
    """
    return translate(Params("LightGBM", params, ALIASES))


def translate(params: Params) -> Arguments:
    arguments = EXTRAS_OFF | _trees(params) | _booster(params) | _columns(params) | _runtime(params)
    objective = _objective(params)
    _set_loss(params, arguments, objective)
    arguments |= _monitoring(params, objective)
    _weigh_classes(params, arguments, objective)
    _refuse_the_rest(params)
    params.finish()
    return arguments


def _trees(params: Params) -> Arguments:
    depth = params.take("max_depth", -1)
    return {
        "n_estimators": params.take("num_iterations", 100),
        "learning_rate": params.take("learning_rate", 0.1),
        "grow_policy": "leafwise",
        "max_leaf_nodes": params.take("num_leaves", 31),
        "max_depth": depth if depth > 0 else None,
        "min_samples_leaf": params.take("min_data_in_leaf", 20) or 1,
        "min_child_weight": params.take("min_sum_hessian_in_leaf", 1e-3),
        "min_split_gain": params.take("min_gain_to_split", 0.0),
        "l1_regularization": params.take("lambda_l1", 0.0),
        "l2_regularization": params.take("lambda_l2", 0.0),
        "max_delta_step": max(params.take("max_delta_step", 0.0), 0.0),
        "leaf_smoothing": params.take("path_smooth", 0.0),
        "max_bins": params.take("max_bin", 255),
        "min_samples_bin": params.take("min_data_in_bin", 3),
    }


def _booster(params: Params) -> Arguments:
    kinds = {"gbdt": "gbdt", "gbrt": "gbdt", "dart": "dart", "goss": "goss"}
    if params.take("boosting", "gbdt") in ("rf", "random_forest"):
        params.refuse("boosting", "use RandomForestClassifier or RandomForestRegressor")
    kind = params.choose("boosting", "gbdt", kinds)
    is_goss = params.choose("data_sample_strategy", "bagging", {"bagging": False, "goss": True})
    arguments = _sampling(params, is_goss or kind == "goss")
    params.ignore("drop_rate skip_drop max_drop xgboost_dart_mode uniform_drop")
    if kind != "dart":
        return arguments
    if not (params.take("xgboost_dart_mode", False) and params.take("uniform_drop", False)):
        params.note("boosting", "Sapwood drops as with xgboost_dart_mode and uniform_drop set")
    most = params.take("max_drop", 50)
    return arguments | {
        "booster": "dart",
        "drop_rate": params.take("drop_rate", 0.1),
        "skip_drop": params.take("skip_drop", 0.5),
        "max_drop": most if most > 0 else None,
    }


def _sampling(params: Params, is_goss: bool) -> Arguments:
    share, period = params.take("bagging_fraction", 1.0), params.take("bagging_freq", 0)
    top, other = params.take("top_rate", 0.2), params.take("other_rate", 0.1)
    if share == 1 and not is_goss:
        return {}
    if is_goss:
        if share != 1 and period > 0:
            params.refuse("bagging_fraction", "GOSS does its own sampling")
        kept = round(top + other, 12)
        return {} if kept == 1 else {"sampling": "goss", "subsample": kept, "top_fraction": top}
    if period <= 0:
        params.note("bagging_fraction", "as in LightGBM, it has no effect while bagging_freq is 0")
        return {}
    if period > 1:
        params.note("bagging_freq", "Sapwood draws new rows in every round")
    return {"subsample": share}


def _columns(params: Params) -> Arguments:
    arguments: Arguments = {
        "max_features": params.take("feature_fraction", 1.0),
        "max_features_per_level": 1.0,
        "max_features_per_node": params.take("feature_fraction_bynode", 1.0),
    }
    if any(signs := params.take("monotone_constraints", (), read.integers)):
        arguments["monotonic_cst"] = signs
    if groups := params.take("interaction_constraints", (), read.groups):
        arguments["interaction_cst"] = {"groups": groups, "unlisted": "unused"}
    marked = params.take("categorical_feature", "auto", read.as_given)
    if not isinstance(marked, str):
        columns = read.items(marked)
    elif marked.startswith("name:"):
        columns = [name.strip() for name in marked.removeprefix("name:").split(",")]
    else:
        columns = [] if marked == "auto" else params.take("categorical_feature", [], read.integers)
    return arguments | ({"categorical_features": columns} if columns else {})


def _runtime(params: Params) -> Arguments:
    """LightGBM's seeds are summed into one, so that changing any of them changes the draws."""
    devices = {"cpu": "cpu", "gpu": "cuda", "cuda": "cuda"}
    device = params.choose("device_type", "cpu", devices)
    return {
        "device": read.with_gpu_index(device, params.take("gpu_device_id", -1)),
        "n_jobs": params.take("num_threads", 0) or None,
        "random_state": sum(params.take(name, 0, read.seed) for name in _SEEDS) % 2**63,
    }


def _objective(params: Params) -> str:
    """An estimator's parameters may have no objective. A ranking key then implies lambdarank."""
    if callable(params.take("objective", None, read.as_given)):
        params.refuse("objective", "pass the function to the estimator, as loss")
    name = params.take("objective", "lambdarank" if any(x in params for x in _RANKING_KEYS) else "")
    return OBJECTIVES.get(name, name)


def _set_loss(params: Params, arguments: Arguments, name: str) -> None:
    params.ignore("num_class alpha sigmoid poisson_max_delta_step tweedie_variance_power")
    params.ignore(" ".join(_RANKING_KEYS))
    if not name:
        params.require("add objective, on which its meaning depends", sigmoid=1.0)
        return
    if name not in LOSSES:
        params.refuse("objective", f"Sapwood has {', '.join(LOSSES)}")
    arguments["loss"] = LOSSES.get(name, CUSTOM_LOSS)
    read.require_newton_steps(params, arguments)
    if name in ("huber", "quantile"):
        arguments["huber_delta" if name == "huber" else name] = params.take("alpha", 0.9)
    elif name == "tweedie":
        arguments["tweedie_power"] = params.take("tweedie_variance_power", 1.5)
    elif name == "poisson":
        rescale(arguments, hessian=math.exp(min(params.take("poisson_max_delta_step", 0.7), 99)))
    elif name == "binary":
        if not 1e-50 < (slope := params.take("sigmoid", 1.0)) < 1e50:
            raise ValueError(f"{params.shown('sigmoid')} must be between 1e-50 and 1e50.")
        rescale(arguments, slope, slope**2, slope)
    elif name == "multiclass" and params.take("num_class", 1) == 2:
        rescale(arguments, hessian=2, score=2)  # one tree stands for two that mirror each other
    elif name == "lambdarank":
        arguments |= _ranking(params)


def _ranking(params: Params) -> Arguments:
    params.require("Sapwood has no such setting", sigmoid=1.0, lambdarank_norm=True)
    gains = params.take("label_gain", list[float](), read.reals)
    is_exponential = all(math.log2(abs(gain + 1) or 0.5) == i for i, gain in enumerate(gains))
    if not is_exponential and gains != list(range(len(gains))):
        params.refuse("label_gain", "a gain is either the relevance r, or 2**r - 1")
    return {
        "max_rank": params.take("lambdarank_truncation_level", 30),
        "relevance_gain": "exponential" if is_exponential else "linear",
    }


def _weigh_classes(params: Params, arguments: Arguments, objective: str) -> None:
    is_binary = objective in ("", "binary") and params.take("num_class", 1) == 1
    balances = params.take("is_unbalance", False)
    if balances and not is_binary:
        params.refuse("is_unbalance", "it needs a binary objective")
    read.weigh_positive_class(params, arguments, is_binary)
    others = {
        "is_unbalance": "balanced" if balances and is_binary else None,
        "class_weight": params.take("class_weight", None, read.as_given),
    }
    for key, weights in others.items():
        if weights is None:
            continue
        if "class_weight" in arguments:
            params.refuse(key, "another key weighs the classes too")
        arguments["class_weight"] = weights
        read.note_weighted_metric(params, key, arguments)


def _monitoring(params: Params, objective: str) -> Arguments:
    stopping = read.early_stopping(params.take("early_stopping_round", 0))
    if stopping and params.take("boosting", "gbdt") == "dart":
        params.note("early_stopping_round", "as in LightGBM, it has no effect under DART")
        stopping = {}
    places = sorted(params.take("eval_at", [1, 2, 3, 4, 5], read.integers))
    usual = ["ndcg"] if objective == "lambdarank" and (stopping or "eval_at" in params) else []
    found: dict[str, str | None] = {}
    for name in params.take("metric", usual, read.words):
        if (ours := METRICS.get(name)) in ("ndcg", "map"):
            found |= {f"{name}@{k}": f"{ours}@{k}" for k in places}
        elif name not in NO_METRIC:
            found[name] = ours
    if stopping and "metric" in params and not found:
        params.refuse("metric", "early stopping needs one. Give your own function in metrics")
    if not params.take("first_metric_only", False) and stopping and len(found) > 1:
        params.note("early_stopping_round", f"Sapwood goes by {next(iter(found))} alone")
    return stopping | read.known_metrics(params, "metric", found, bool(stopping))


def _refuse_the_rest(params: Params) -> None:
    params.ignore(INERT)
    params.require(
        "Sapwood has no such setting",
        extra_trees=False,
        linear_tree=False,
        reg_sqrt=False,
        pos_bagging_fraction=1.0,
        neg_bagging_fraction=1.0,
        bagging_by_query=False,
        early_stopping_min_delta=0.0,
        monotone_constraints_method="basic",
        monotone_penalty=0.0,
        feature_contri=None,
        forcedsplits_filename=None,
        forcedbins_filename=None,
        max_bin_by_feature=None,
        cegb_penalty_split=0.0,
        cegb_penalty_feature_lazy=None,
        cegb_penalty_feature_coupled=None,
        lambdarank_position_bias_regularization=0.0,
        multi_error_top_k=1,
    )
    params.require(
        "Sapwood has its own guard against fitting noise in categories",
        cat_l2=10.0,
        cat_smooth=10.0,
        max_cat_threshold=32,
        max_cat_to_onehot=4,
        min_data_per_group=100,
    )
    params.require("only NaN and nulls are missing", use_missing=True, zero_as_missing=False)
    params.require("to start from other scores, pass offset to fit", boost_from_average=True)
    params.require("a fit uses one machine", num_machines=1)
    params.require("a fit uses one GPU", num_gpu=1, gpu_device_id_list=None)
    params.require(
        "it is about files or prediction, and is no argument of an estimator",
        task="train",
        header=False,
        save_binary=False,
        snapshot_freq=-1,
        start_iteration_predict=0,
        num_iteration_predict=-1,
        **dict.fromkeys(
            ["predict_raw_score", "predict_leaf_index", "predict_contrib", "pred_early_stop"], False
        ),
        **dict.fromkeys(_FILE_KEYS.split()),
    )
