"""Reads XGBoost's models from JSON or UBJSON, without importing XGBoost."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from sapwood import _core
from sapwood._settings import REFUSES_SPARSE, SPARSE_SETTING
from sapwood.data._columns import Array, Mask
from sapwood.data._tables import open_table
from sapwood.data._warnings import warn
from sapwood.interop import _ubjson
from sapwood.interop._contents import Link
from sapwood.interop._foreign_trees import ForeignTree, Unsupported, last_rounding_to
from sapwood.interop._imported import (
    BECOMES_CLASSIFIER,
    MAX_COLUMNS,
    MAX_OUTPUTS,
    ImportedBooster,
    checked_size,
    is_instance,
    parse_errors,
)
from sapwood.interop._missing_sentinel import Sentinel, with_sentinel
from sapwood.interop._params import CUSTOM_LOSS, Params, reals
from sapwood.interop._xgboost_columns import columns_of
from sapwood.interop._xgboost_params import ALIASES, translate

_SORTED_QUANTILES_VERSION = [3, 4]  # XGBoost sorts predicted quantiles from here on

_MIN_PROBABILITY = np.float32(1e-6)  # XGBoost keeps a base score this far from 0 and from 1
_MIN_MEAN = 1e-300  # stands for 0, whose logarithm a model cannot hold

_REGRESSION = "squarederror linear squaredlogerror pseudohubererror absoluteerror quantileerror"
_LOG_LINK = "count:poisson reg:gamma reg:tweedie survival:cox survival:aft"
_LOGISTIC = ("binary:logistic", "reg:logistic")  # whose base score is a probability
_LINKS = (
    {f"reg:{name}": Link.IDENTITY for name in (*_REGRESSION.split(), "expectileerror")}
    | {f"rank:{name}": Link.IDENTITY for name in ("ndcg", "map", "pairwise")}
    | dict.fromkeys(_LOG_LINK.split(), Link.EXPONENTIAL)
    | dict.fromkeys([*_LOGISTIC, "binary:logitraw", "binary:hinge"], Link.LOGISTIC)
    | dict.fromkeys(["multi:softmax", "multi:softprob"], Link.SOFTMAX)
)


def from_xgboost(model: Any, X: Any = None, *, missing: float | None = None) -> Any:
    """Turn an XGBoost model into a fitted Sapwood booster that gives the same predictions.

    Parameters
    ----------
    model : XGBoost estimator, Booster, or path of a saved model
        As in XGBoost's own predictions, an estimator ends at its best round after early stopping,
        and a Booster has all its rounds. A file is read without XGBoost.
    X : table, optional
        The training table. It gives the categories of a model that knows only their codes, as one
        from before XGBoost 3.1 does. If it is sparse, `missing` is 0.
    missing : float, optional
        A value that counts as missing, besides NaN. By default it is an estimator's own. XGBoost
        takes the absent entries of a sparse matrix to be missing: to do likewise, give 0, and to
        take them as 0, give NaN. With neither, a model that tells 0 from missing refuses sparse X.

    Returns
    -------
    GradientBoostingRegressor, GradientBoostingClassifier or GradientBoostingRanker

    Raises
    ------
    ValueError
        If the file is damaged, or Sapwood cannot form the objective's predictions.

    Examples
    --------
    >>> import xgboost
    >>> from sklearn.datasets import make_friedman1
    >>> from sapwood.interop import from_xgboost
    >>> X, y = make_friedman1(200, random_state=0)
    >>> source = xgboost.XGBRegressor(n_estimators=5, n_jobs=1).fit(X, y)
    >>> print(abs(from_xgboost(source).predict(X) - source.predict(X)).max() < 1e-4)
    True
    """
    is_given, is_estimator = missing is not None, is_instance(model, "xgboost", "XGBModel")
    if not is_given:
        missing = 0 if sparse.issparse(X) else model.missing if is_estimator else None
    if not (missing is None or isinstance(missing, Real)):
        raise ValueError(f"missing is {missing!r}, but it must be a number, or None.")
    value = math.nan if missing is None else float(missing)
    takes_sparse = is_given and math.isnan(value)
    X = None if X is None else open_table(X)  # first, so its errors do not blame the model
    if isinstance(model, str | os.PathLike):
        data = Path(model).read_bytes()
        with parse_errors(repr(os.fspath(model)), "XGBoost"):
            document = _parsed(data)
            noted = document["learner"]["attributes"].get("scikit_learn")
            kind = noted and json.loads(noted).get("_estimator_type", "")
            imported = read_document(document, {}, noted is not None, X, value, takes_sparse)
            return _estimator(imported, document, kind == "classifier" if kind else None)
    booster = model.get_booster() if is_estimator else model
    if not is_instance(booster, "xgboost", "Booster"):
        raise TypeError(
            f"model is a {type(model).__name__}, but it must be an XGBoost estimator, a Booster, "
            "or the path of a saved model."
        )
    with parse_errors("model", "XGBoost"):
        document, config = json.loads(booster.save_raw("json")), json.loads(booster.save_config())
        imported = read_document(document, config["learner"], is_estimator, X, value, takes_sparse)
        if is_estimator and callable(model.objective):
            imported.arguments["loss"] = CUSTOM_LOSS
        return _estimator(imported, document, is_classifier(model) if is_estimator else None)


def _estimator(imported: ImportedBooster, document: Any, classified: bool | None) -> Any:
    if classified and document["learner"]["objective"]["name"] == "binary:logitraw":
        raise Unsupported(
            "Under binary:logitraw, XGBClassifier takes a margin for a probability, and divides "
            "the classes at 0.5. Import its Booster, which becomes a classifier that does so at 0."
        )
    return imported.estimator(classified=classified)


def _parsed(data: bytes) -> Any:
    if data.startswith(b"binf"):
        raise Unsupported(
            "The file is in the binary format that XGBoost has retired. Open it with a version "
            "that can, and save it as JSON."
        )
    return _ubjson.loads(data) if data.startswith(b"{L") else json.loads(data)


def read_document(
    document: Any,
    config: Any,
    ends_at_best: bool,
    X: Any,
    missing: float,
    takes_sparse: bool = False,
) -> ImportedBooster:
    """`config` has the parameters of training, which a file does not keep."""
    learner = document["learner"]
    sizes, objective = learner["learner_model_param"], learner["objective"]["name"]
    width = checked_size("columns", sizes["num_feature"], MAX_COLUMNS)
    count = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    outputs = checked_size("outputs", count, MAX_OUTPUTS)
    link = _link(objective, outputs, document["version"])
    base = np.broadcast_to(_margins(objective, sizes["base_score"]), outputs)

    booster = learner["gradient_booster"]
    body = booster.get("gbtree", booster)["model"]
    params = dict(_flat(config)) | dict(_flat(learner["objective"]))
    params |= {"objective": objective, "num_class": sizes["num_class"], "booster": booster["name"]}
    arguments = translate(Params("XGBoost", params, ALIASES, strict=False))
    if booster["name"] == "gblinear":
        if not math.isnan(missing) and missing != 0:
            raise Unsupported(f"A linear model cannot take missing={missing}. Train it with NaN.")
        weights = np.array(body["weights"], np.float64).reshape(width + 1, outputs)
        columns = columns_of(document, body, [], X, width)
        intercepts = base[0] + weights[-1]  # every output starts from the first's base score
        imported = ImportedBooster(columns, link, intercepts.tolist(), [], arguments)
        imported.slopes = weights[:-1].ravel().tolist()
        imported.recorded[_core.ROUNDS_SETTING] = int(body.get("boosted_rounds", 1))
        imported.ranks = objective.startswith("rank:")
        return imported

    best = learner["attributes"].get("best_iteration") if ends_at_best else None
    trees = _trees(body, booster.get("weight_drop", body.get("weight_drop")), outputs, best)
    every = [tree for each in trees for tree in each]
    columns = columns_of(document, body, every, X, width)
    imported = ImportedBooster(columns, link, base.tolist(), trees, arguments)
    imported.ranks = objective.startswith("rank:")
    if not math.isnan(missing):
        imported.trees = [[_with_missing(tree, missing) for tree in each] for each in trees]
    zero_differs = (_sentinel(0).misroutes(x, _numeric_splits(x)).any() for x in every)
    if missing != 0 and not takes_sparse and any(zero_differs):
        imported.recorded[SPARSE_SETTING] = REFUSES_SPARSE
    return imported


def _link(objective: str, outputs: int, version: list[int]) -> Link:
    if objective not in _LINKS or (objective == "reg:expectileerror" and outputs > 1):
        raise Unsupported(f"Sapwood cannot turn raw scores into predictions as {objective} does.")
    if objective == "reg:logistic":
        warn(BECOMES_CLASSIFIER)
    if outputs > 1 and _LINKS[objective] == Link.LOGISTIC:
        return Link.LOGISTIC_EACH
    if outputs > 1 and objective == "reg:quantileerror" and version >= _SORTED_QUANTILES_VERSION:
        return Link.SORTED
    return _LINKS[objective]


def _margins(objective: str, base_score: str) -> Array:
    """The base score as raw scores. Uses float32 like XGBoost, which matters near probability 1."""
    base = np.array(reals(base_score), np.float32)
    if objective in _LOGISTIC:
        base = -np.log(
            np.float32(1) / base.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY) - np.float32(1)
        )
    if _LINKS[objective] == Link.EXPONENTIAL:
        base = np.where(base == 0, math.log(_MIN_MEAN), np.log(base))
    return base


def _flat(config: Any) -> Iterator[tuple[str, str]]:
    """Flattens the nested parameters. A float32 such as 0.300000012 is shortened to 0.3."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _flat(value)
        elif isinstance(value, str):
            is_real = "." in value and value.replace(".", "", 1).isdigit()
            yield key, str(np.float32(value)) if is_real else value


def _trees(body: Any, weights: Any, outputs: int, best: str | None) -> list[list[ForeignTree]]:
    """By output. A round's parallel trees become rounds of their own."""
    sizes = body["gbtree_model_param"]
    if len(body["trees"]) != (count := int(sizes["num_trees"])):
        raise ValueError("its number of trees does not match num_trees")
    if best is not None:
        per_round = outputs * int(sizes.get("num_parallel_tree", 1))
        starts = body.get("iteration_indptr", range(0, count + 1, per_round))
        count = starts[min(int(best) + 1, len(starts) - 1)]
    found: list[list[ForeignTree]] = [[] for _ in range(outputs)]
    for index, fields in enumerate(body["trees"][:count]):
        tree = _tree(fields).scaled(weights[index] if weights else 1)
        for output, values in enumerate(tree.values.T, body["tree_info"][index]):
            gain = tree.gain / tree.values.shape[1]
            found[output].append(replace(tree, values=values, gain=gain))
    return found


def _tree(fields: Any) -> ForeignTree:
    left, right = (np.array(fields[side + "_children"], np.int64) for side in ("left", "right"))
    conditions = np.array(fields["split_conditions"], np.float32)
    values = conditions[:, None]
    if (width := int(fields["tree_param"].get("size_leaf_vector", 1))) > 1:
        leaves = np.array(fields.get("leaf_weights", fields["base_weights"]), np.float32)
        places = np.where(left < 0, right, 0) if "leaf_weights" in fields else slice(None)
        values = leaves.reshape(-1, width)[places]
    cover = np.array(fields.get("sum_hessian", np.ones(len(left))), np.float64)
    codes = np.array(fields.get("categories", []), np.int64)
    sets = (fields.get("categories_" + key, []) for key in ("nodes", "segments", "sizes"))
    return ForeignTree(
        left,
        right,
        np.array(fields["split_indices"], np.int64),
        last_rounding_to(np.nextafter(conditions, np.float32(-np.inf))),  # it tests x < t
        np.array(fields["default_left"], bool),
        np.where(left[:, None] < 0, values.astype(np.float64), np.nan),
        cover,
        np.ceil(cover).clip(0, _core.MAX_ROWS),  # XGBoost stores no row counts
        np.array(fields.get("loss_changes", np.zeros(len(left))), np.float64),
        {node: codes[first : first + size] for node, first, size in zip(*sets, strict=True)},
        listed_go_left=False,
    )


def _numeric_splits(tree: ForeignTree) -> Mask:
    marks: Mask = tree.left >= 0
    marks[list(tree.listed)] = False
    return marks


def _sentinel(value: float) -> Sentinel:
    single = np.float32(value)
    ends = last_rounding_to(np.array([np.nextafter(single, np.float32(-np.inf)), single]))
    return Sentinel(ends[0], ends[1], f"missing={value:g}")


def _with_missing(tree: ForeignTree, value: float) -> ForeignTree:
    """Treats `value` as missing, in numeric splits and also as a category's code."""
    listed = {
        node: codes[codes != value] if tree.missing_left[node] else np.append(codes, value)
        for node, codes in tree.listed.items()
    }
    return with_sentinel(replace(tree, listed=listed), _numeric_splits(tree), _sentinel(value))
