"""Reads LightGBM's models from their text form, which needs no LightGBM."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from sapwood._tree_arrays import set_bits
from sapwood.data._columns import Array
from sapwood.data._schema import plain_names
from sapwood.data._tables import Table, open_table
from sapwood.data._warnings import warn
from sapwood.interop._contents import Link
from sapwood.interop._foreign_trees import (
    Column,
    Columns,
    Nodes,
    Unsupported,
    example_table,
)
from sapwood.interop._imported import (
    MOST_OUTPUTS,
    NOW_CLASSIFIES,
    Boosted,
    checked_size,
    reading,
)
from sapwood.interop._lightgbm_names import ALIASES
from sapwood.interop._lightgbm_params import translate
from sapwood.interop._params import Params, wholes
from sapwood.interop._stand_ins import StandIn, with_stand_in

_TINY = float(np.float32(1e-35))  # LightGBM reads whatever is this small as 0
_ZERO = StandIn(float(np.nextafter(-_TINY, -1)), _TINY, "zero_as_missing")

# In a split's decision_type: two flags, and then what counts as missing.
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
    "cross_entropy": NOW_CLASSIFIES,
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
    X = None if X is None else open_table(X)  # its faults are not the model's
    if isinstance(model, str | os.PathLike):
        data = Path(model).read_bytes()
        with reading(repr(os.fspath(model)), "LightGBM"):
            return read_text(data.decode(), X).estimator()
    booster = model.booster_ if hasattr(type(model), "booster_") else model
    if not hasattr(booster, "model_to_string"):
        raise TypeError(
            f"model is a {type(model).__name__}, but it must be a LightGBM estimator, a Booster, "
            "or the path of a saved model."
        )
    with reading("model", "LightGBM"):
        boosted = read_text(booster.model_to_string(), X)
        if (labels := getattr(model, "classes_", None)) is not None:
            _name_classes(boosted, labels, model.class_weight)
        return boosted.estimator(was_regressor=booster is not model and is_regressor(model))


def read_text(text: str, X: Any) -> Boosted:
    body, ended, tail = text.replace("\r\n", "\n").partition("\nend of trees\n")
    if not ended:
        raise ValueError("it has no 'end of trees'")
    head, *blocks = map(_fields, re.split(r"\nTree=\d+\n", body))
    if len(head.get("tree_sizes", "").split()) not in (0, len(blocks)):
        raise ValueError("it has not as many trees as it lists")
    if "\nparameters:\n" in tail and "\nend of parameters" not in tail:
        raise ValueError("it has no 'end of parameters'")
    params = dict(re.findall(r"^\[(\w+): (.*)\]$", tail, re.MULTILINE))
    objective, *options = head.get("objective", "custom").split()
    if objective not in _LINKS or "sqrt" in options:
        what = "reg_sqrt" if "sqrt" in options else f"the objective {objective}"
        raise Unsupported(f"Sapwood cannot turn raw scores into predictions as {what} does.")
    if objective in _WARNINGS:
        warn(_WARNINGS[objective])

    outputs = checked_size("outputs", head["num_tree_per_iteration"], MOST_OUTPUTS)
    scale = float(dict(x.split(":") for x in options).get("sigmoid", 1))
    if "average_output" in head and blocks:
        scale /= len(blocks) // outputs
    trees = [_tree(block).scaled(scale) for block in blocks]
    columns = _columns(head, params.pop("categorical_feature", ""), tail, trees, X)
    params["objective"] = objective
    return Boosted(
        columns,
        _LINKS[objective],
        [0.0] * outputs,  # LightGBM adds its own to the first trees
        [trees[output::outputs] for output in range(outputs)],
        translate(Params("LightGBM", params, ALIASES, strict=False)),
        ranks=objective in _RANKING,
    )


def _name_classes(boosted: Boosted, labels: Array, class_weight: Any) -> None:
    """An estimator knows more of its classes than its Booster does."""
    if boosted.link == Link.IDENTITY:  # a loss of the user's own
        boosted.link = Link.SOFTMAX if boosted.base_scores[1:] else Link.LOGISTIC
    if len(labels) < 2:
        raise Unsupported("The classifier has only one class.")
    boosted.labels = labels
    if class_weight is not None:
        boosted.arguments["class_weight"] = class_weight
    elif isinstance(by_place := boosted.arguments.get("class_weight"), dict):
        boosted.arguments["class_weight"] = {labels[k]: x for k, x in by_place.items()}


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _tree(fields: dict[str, str]) -> Nodes:
    """LightGBM numbers its splits and its leaves apart. Here the leaves follow the splits."""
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
        raise ValueError("a tree has not as many leaves as it says")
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
    tree = Nodes(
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
    return with_stand_in(tree, (missing == _ZERO_MISSING) & ~by_category, _ZERO)


def _columns(head: dict[str, str], marked: str, tail: str, trees: list[Nodes], X: Any) -> Columns:
    names, infos = head["feature_names"].split(" "), head["feature_infos"].split(" ")
    if not len(names) == len(infos) == int(head["max_feature_idx"]) + 1:
        raise ValueError("it has not as many columns as it says")
    named = names != [f"Column_{position}" for position in range(len(names))]
    table = example_table(X, len(names))
    names = _true_names(names, table) if named else plain_names(len(names))

    # A column's info is its range, or its codes, or "none" if it was of no use.
    codes = {
        position: {int(code) for code in info.split(":")} - {-1}
        for position, info in enumerate(infos)
        if info != "none" and not info.startswith("[")
    }
    for position in wholes(marked) if re.fullmatch(r"[\d,]+", marked) else ():
        codes.setdefault(position, set())
    for tree in trees:
        for node, listed in tree.listed.items():
            codes.setdefault(int(tree.feature[node]), set()).update(listed.tolist())
    found = {i: Column.of_codes(names[i], np.array(sorted(x), int)) for i, x in codes.items()}

    noted = re.search(r"^pandas_categorical:(.*)", tail, re.MULTILINE)
    lists = (json.loads(noted[1]) if noted else None) or []
    for position, values in zip(_pandas_columns(lists, infos, codes, table), lists, strict=True):
        found[position] = Column.of_values(names[position], values)
    return Columns(names, named, found)


def _true_names(names: list[str], table: Table | None) -> list[str]:
    if table is None or table.names is None:
        return names
    for name, given in zip(names, table.names, strict=True):
        if given.replace(" ", "_") != name:
            raise Unsupported(
                f"X has the column {given!r} where the model has {name!r}. Pass the columns of "
                "training, in their order."
            )
    return table.names


def _pandas_columns(
    lists: list[list[Any]], infos: list[str], codes: dict[int, set[int]], table: Table | None
) -> list[int]:
    """Which columns the lists of categories belong to. LightGBM keeps only their order.

    It splits an ordered categorical as it would its codes, so that one looks like numbers.
    """
    if table is not None and lists:
        found = [i for i in range(table.width) if table.declared(i) is not None]
        if len(found) != len(lists):
            raise Unsupported(
                f"X has {len(found)} categorical columns, but the model had {len(lists)}."
            )
        return found

    def fits(position: int, size: int, or_ordered: bool) -> bool:
        if position in codes:
            return max(codes[position], default=-1) < size
        return or_ordered and infos[position] == f"[0:{size - 1}]"

    def first_fit(positions: range, sizes: list[int], or_ordered: bool) -> list[int]:
        rest = iter(positions)
        return [next((i for i in rest if fits(i, size, or_ordered)), -1) for size in sizes]

    every, sizes = range(len(infos)), list(map(len, lists))
    for or_ordered in (False, True):
        found = first_fit(every, sizes, or_ordered)
        if -1 not in found and found == first_fit(every[::-1], sizes[::-1], or_ordered)[::-1]:
            return found
    raise Unsupported(
        "The model does not show which of its columns were pandas categoricals. Pass the training "
        "table, or its first rows, as X."
    )
