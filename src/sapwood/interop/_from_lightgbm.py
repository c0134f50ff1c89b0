"""Reads LightGBM's models from their text form, without importing LightGBM."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sapwood._settings import FOREST_SETTING
from sapwood._tree_arrays import set_bits
from sapwood.data._columns import Array
from sapwood.data._tables import open_table
from sapwood.data._warnings import warn
from sapwood.interop._contents import Link
from sapwood.interop._foreign_trees import ForeignTree, Unsupported
from sapwood.interop._imported import (
    BECOMES_CLASSIFIER,
    MAX_OUTPUTS,
    ImportedBooster,
    checked_size,
    is_instance,
    parse_errors,
)
from sapwood.interop._lightgbm_columns import columns_of
from sapwood.interop._lightgbm_names import ALIASES
from sapwood.interop._lightgbm_params import translate
from sapwood.interop._missing_sentinel import Sentinel, with_sentinel
from sapwood.interop._params import Params

_TINY = float(np.float32(1e-35))  # LightGBM treats any magnitude up to this as 0
_ZERO = Sentinel(float(np.nextafter(-_TINY, -1)), _TINY, "zero_as_missing")

_HEAD_BYTES = 1000

# In a split's decision_type: two flag bits, and then two bits for the missing type.
_BY_CATEGORY, _DEFAULT_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING = 0, 1

_RANKING = ("lambdarank", "rank_xendcg")
_LINKS = (
    dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile"], Link.IDENTITY)
    | dict.fromkeys(["mape", "custom", *_RANKING], Link.IDENTITY)
    | dict.fromkeys(["poisson", "gamma", "tweedie"], Link.EXPONENTIAL)
    | dict.fromkeys(["binary", "cross_entropy"], Link.LOGISTIC)
    | {"multiclass": Link.SOFTMAX, "multiclassova": Link.LOGISTIC_EACH}
)
_WARNINGS = {
    "cross_entropy": BECOMES_CLASSIFIER,
    "multiclassova": "A model of multiclassova becomes a classifier with a label of 0 or 1 for "
    "each class. LightGBM's class is predict_proba(X).argmax(axis=1).",
}


def from_lightgbm(model: Any, X: Any = None) -> Any:
    """Turn a LightGBM model into a fitted Sapwood booster that gives the same predictions.

    Parameters
    ----------
    model : LightGBM estimator, Booster, or path of a saved model
        After early stopping, the rounds up to the best are taken, as LightGBM predicts with them.
    X : data frame, optional
        The training table, or its first rows. It restores the spaces in column names, which
        LightGBM turns to underscores, and says which columns were pandas categoricals.

    Returns
    -------
    GradientBoostingRegressor, GradientBoostingClassifier or GradientBoostingRanker

    Raises
    ------
    ValueError
        If the file is damaged, or the model has linear trees or an objective whose predictions
        Sapwood cannot form.

    Examples
    --------
    >>> import lightgbm
    >>> from sklearn.datasets import make_friedman1
    >>> from sapwood.interop import from_lightgbm
    >>> X, y = make_friedman1(200, random_state=0)
    >>> source = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1).fit(X, y)
    >>> print(abs(from_lightgbm(source).predict(X) - source.predict(X)).max() < 1e-9)
    True
    """
    X = None if X is None else open_table(X)  # first, so its errors do not blame the model
    if isinstance(model, str | os.PathLike):
        data = Path(model).read_bytes()
        with parse_errors(repr(os.fspath(model)), "LightGBM"):
            return read_text(data.decode(), X).estimator()
    booster = model.booster_ if is_instance(model, "lightgbm", "LGBMModel") else model
    if not is_instance(booster, "lightgbm", "Booster"):
        raise TypeError(
            f"model is a {type(model).__name__}, but it must be a LightGBM estimator, a Booster, "
            "or the path of a saved model."
        )
    with parse_errors("model", "LightGBM"):
        imported = read_text(booster.model_to_string(), X)
        if booster is not model and is_classifier(model):
            _name_classes(imported, model.classes_, model)
        return imported.estimator(classified=None if booster is model else is_classifier(model))


def read_text(text: str, X: Any) -> ImportedBooster:
    body, ended, tail = text.replace("\r\n", "\n").partition("\nend of trees\n")
    if not ended:
        raise ValueError("it has no 'end of trees'")
    head, *blocks = map(_fields, re.split(r"\nTree=\d+\n", body))
    if len(head.get("tree_sizes", "").split()) not in (0, len(blocks)):
        raise ValueError("its number of trees does not match tree_sizes")
    if "\nparameters:\n" in tail and "\nend of parameters" not in tail:
        raise ValueError("it has no 'end of parameters'")
    params = dict(re.findall(r"^\[(\w+): (.*)\]$", tail, re.MULTILINE))
    objective, *options = head.get("objective", "custom").split()
    if objective not in _LINKS or "sqrt" in options:
        what = "reg_sqrt" if "sqrt" in options else f"the objective {objective}"
        raise Unsupported(f"Sapwood cannot turn raw scores into predictions as {what} does.")
    if objective in _WARNINGS:
        warn(_WARNINGS[objective])

    outputs = checked_size("outputs", head["num_tree_per_iteration"], MAX_OUTPUTS)
    averaged = len(blocks) // outputs if "average_output" in head else 0
    scale = sigmoid_of(head) / (averaged or 1)
    trees = [_tree(block).scaled(scale) for block in blocks]
    columns = columns_of(head, params.pop("categorical_feature", ""), tail, trees, X)
    params["objective"] = objective
    if (objective, outputs) == ("multiclass", 2):
        averaged *= 2  # each of the two trees becomes a round
    return ImportedBooster(
        columns,
        _LINKS[objective],
        [0.0] * outputs,  # LightGBM folds its base score into the first trees
        [trees[output::outputs] for output in range(outputs)],
        translate(Params("LightGBM", params, ALIASES, strict=False)),
        ranks=objective in _RANKING,
        recorded={FOREST_SETTING: averaged} if averaged else {},
    )


def read_head(path: Path) -> dict[str, str]:
    """A saved model's header fields, up to feature_names. Empty if the file is not a model."""
    with path.open("rb") as file:
        start = file.read(_HEAD_BYTES).decode("latin-1").replace("\r\n", "\n")
    return _fields(start.partition("\nfeature_names=")[0]) if start.startswith("tree\n") else {}


def sigmoid_of(head: dict[str, str]) -> float:
    """The factor that converts LightGBM's raw score to log-odds."""
    _, *options = head.get("objective", "custom").split()
    return float(dict(x.split(":") for x in options).get("sigmoid", 1))


def _name_classes(imported: ImportedBooster, labels: Array, model: Any) -> None:
    """Adds the class labels and weights, which an estimator has and its Booster lacks."""
    if callable(model.objective):
        imported.link = Link.SOFTMAX if imported.base_scores[1:] else Link.LOGISTIC
    if len(labels) < 2:
        raise Unsupported("The classifier has only one class.")
    imported.labels = labels
    if model.class_weight is not None:
        imported.arguments["class_weight"] = model.class_weight


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _tree(fields: dict[str, str]) -> ForeignTree:
    """LightGBM numbers its splits and its leaves separately. Here the leaves follow the splits."""
    if fields.get("is_linear", "0") != "0":
        raise Unsupported(
            "The model has linear_tree set, and Sapwood's leaves hold only constants."
        )

    def numbers(key: str, kind: type = np.float64) -> Array:
        return np.array(fields[key].split(), kind)

    def of_splits(key: str, kind: type = np.float64) -> Array:
        return np.append(numbers(key, kind), np.zeros(len(leaves), kind))

    def children(key: str) -> Array:
        given = numbers(key, np.int64)
        return np.append(np.where(given < 0, len(given) + ~given, given), np.full(len(leaves), -1))

    leaves = numbers("leaf_value")
    if len(leaves) != int(fields["num_leaves"]) or len(numbers("left_child")) != len(leaves) - 1:
        raise ValueError("a tree's number of leaves does not match num_leaves")
    decisions, given = of_splits("decision_type", np.int64), of_splits("threshold")
    by_category, missing = decisions & _BY_CATEGORY > 0, decisions >> 2 & 3
    listed = {}
    if by_category.any():
        words, starts = numbers("cat_threshold", np.uint32), numbers("cat_boundaries", np.int64)
        for node in np.flatnonzero(by_category).tolist():
            listed[node] = set_bits(words[starts[int(given[node])] : starts[int(given[node]) + 1]])
    near_zero = np.where(given < 0, _ZERO.below, _ZERO.last)
    default_left = np.where(missing == _NOTHING_MISSING, given >= 0, decisions & _DEFAULT_LEFT > 0)
    counts = np.append(numbers("internal_count"), numbers("leaf_count") if len(leaves) > 1 else 0)
    tree = ForeignTree(
        children("left_child"),
        children("right_child"),
        of_splits("split_feature", np.int64),
        np.where(abs(given) <= _TINY, near_zero, given),
        default_left & ~by_category,
        np.append(np.full(len(leaves) - 1, np.nan), leaves),
        counts,
        counts,
        of_splits("split_gain"),
        listed,
    )
    return with_sentinel(tree, (missing == _ZERO_MISSING) & ~by_category, _ZERO)
