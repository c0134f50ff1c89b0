"""Reads scikit-learn's trees and columns. For its histogram booster, that takes private fields."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.preprocessing import OrdinalEncoder

from sapwood._tree_arrays import set_bits
from sapwood.data._columns import Array
from sapwood.data._schema import plain_names
from sapwood.data._targets import Doubles
from sapwood.data._warnings import warn
from sapwood.interop._foreign_trees import (
    Column,
    Columns,
    ForeignTree,
    Unsupported,
    last_rounding_to,
)

_BY_BITS, _BY_HASH = 1, 2  # kinds of split


def columns_of(model: Any, members_columns: Sequence[tuple[Any, Array]] = ()) -> Columns:
    """`members_columns` pairs each member that encodes its own categories with its columns."""
    width, named = model.n_features_in_, hasattr(model, "feature_names_in_")
    names = list(model.feature_names_in_) if named else plain_names(width)
    found: dict[int, Column] = {}
    plain: set[int] = set()
    for reader, positions in members_columns or [(model, np.arange(width))]:
        lists = _categories(reader)
        for own, position in enumerate(positions.tolist()):
            if own not in lists:
                plain.add(position)
                continue
            column = Column.of_values(names[position], lists[own].tolist())
            if found.setdefault(position, column).feature != column.feature:
                plain.add(position)
    for position, column in found.items():
        if position in plain:
            raise Unsupported(
                f"The trees disagree on the categories of column {names[position]!r}."
            )
        if column.null_code is not None:
            warn(
                f"scikit-learn took None in column {names[position]!r} for a category. NaN and "
                "unseen categories will go where None does."
            )
    return Columns(names, named, found)


def _categories(model: Any) -> dict[int, Array]:
    if (marks := getattr(model, "is_categorical_", None)) is None:
        return {}
    (encoder,) = (
        x for _, x, _ in model._preprocessor.transformers_ if isinstance(x, OrdinalEncoder)
    )
    return dict(zip(np.flatnonzero(marks).tolist(), encoder.categories_, strict=True))


def cart_nodes(tree: Any, values: Doubles, positions: Array | None = None) -> ForeignTree:
    """`positions` has the model's column for each of the tree's."""
    left, right, weight = tree.children_left, tree.children_right, tree.weighted_n_node_samples
    with np.errstate(over="ignore"):
        singles = tree.threshold.astype(np.float32)
    singles = np.where(
        singles > tree.threshold, np.nextafter(singles, -np.float32(np.inf)), singles
    )
    risk, rows, missing_left = weight * tree.impurity, tree.n_node_samples, tree.missing_go_to_left
    # If training had none, scikit-learn sends missing values to the larger child.
    saw_missing = (missing_left != (rows[left] > rows[right])) | (tree.threshold == np.inf)
    nodes = ForeignTree(
        left,
        right,
        tree.feature,
        last_rounding_to(singles),
        missing_left,
        values,
        weight,
        rows,
        risk - risk[left] - risk[right],
        _left_codes(tree),
        notes={"impurity": tree.impurity, "saw_missing": saw_missing & (left >= 0)},
    )
    return nodes if positions is None else replace(nodes, feature=positions[tree.feature.clip(0)])


def _left_codes(tree: Any) -> dict[int, Array]:
    kinds = getattr(tree, "split_kind", np.zeros(0))
    if not (splits := np.flatnonzero(kinds > 0).tolist()):
        return {}
    if kinds.max() > _BY_HASH:
        raise Unsupported("A tree has a kind of split that this version of Sapwood does not know.")
    words = tree.__getstate__()["nodes"]["left_cat_bitset"]
    counts = tree._n_categories[tree.feature]
    return {
        node: set_bits(words[node])
        if kinds[node] == _BY_BITS
        else _odd_hash_codes(words[node, 0], counts[node])
        for node in splits
    }


def _odd_hash_codes(seed: np.uint32, count: int) -> Array:
    """A random split sends left the codes whose "lowbias32" hash is odd."""
    mixed = np.arange(count, dtype=np.uint32) ^ seed
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ (mixed >> np.uint32(shift))) * np.uint32(factor)
    return np.flatnonzero(mixed & 1)


def histogram_nodes(model: Any) -> list[list[ForeignTree]]:
    """By output and round. The booster moves its categorical columns to the front."""
    marks = model.is_categorical_
    positions = (
        np.arange(model.n_features_in_) if marks is None else np.argsort(~marks, kind="stable")
    )

    def nodes_of(predictor: Any) -> ForeignTree:
        nodes, words = predictor.nodes, predictor.raw_left_cat_bitsets
        is_leaf = nodes["is_leaf"] > 0
        by_category = np.flatnonzero((nodes["is_categorical"] > 0) & ~is_leaf).tolist()
        return ForeignTree(
            np.where(is_leaf, -1, nodes["left"].astype(np.int64)),
            nodes["right"],
            positions[nodes["feature_idx"]],
            nodes["num_threshold"],
            nodes["missing_go_to_left"],
            np.where(is_leaf, nodes["value"], np.nan),
            nodes["count"],
            nodes["count"],
            nodes["gain"],
            {node: set_bits(words[nodes["bitset_idx"][node]]) for node in by_category},
        )

    return [list(map(nodes_of, each)) for each in zip(*model._predictors, strict=True)]
