"""The columns of an XGBoost model, which may have its categories' names or only their codes."""

from itertools import pairwise
from typing import Any

import numpy as np

from sapwood.data._columns import Array, Kind
from sapwood.data._schema import plain_names
from sapwood.data._tables import Table
from sapwood.data._warnings import warn
from sapwood.interop._foreign_trees import Column, Columns, ForeignTree, Unsupported, example_table

_MAX_CODES, _MIN_CODES = 1 << 20, 256
_UNSIGNED_BITS = {12: 16, 14: 32}  # by type, of the categories that UBJSON holds as signed
_BYTE_OFFSETS_VERSION = [
    3,
    4,
]  # earlier ones index the names' UTF-8 by character counts


def columns_of(document: Any, body: Any, trees: list[ForeignTree], X: Any, width: int) -> Columns:
    learner, table = document["learner"], example_table(X, width)
    named = bool(learner.get("feature_names"))
    names = learner["feature_names"] if named else plain_names(width)
    if len(names) != width:
        raise ValueError("its number of columns does not match num_feature")
    if named and table is not None and table.names not in (None, names):
        raise Unsupported("X has other columns than the model. Pass those of training, in order.")

    kinds = enumerate(learner.get("feature_types", []))
    splits: dict[int, list[tuple[Array, bool]]] = {i: [] for i, kind in kinds if kind == "c"}
    for tree in trees:
        for node, codes in tree.listed.items():
            splits.setdefault(int(tree.feature[node]), []).append((codes, tree.missing_left[node]))
    encodings, found = body.get("cats", {}).get("enc"), {}
    for position, own in splits.items():
        name, declared = names[position], Column.as_declared(names[position], table, position)
        if encodings and (encoding := encodings[position])["values"]:
            found[position] = _by_name(name, encoding, document["version"], declared)
        else:
            found[position] = declared or _by_code(name, own, named, table, position)
    return Columns(names, named, found)


def _by_name(name: str, encoding: Any, version: list[int], declared: Column | None) -> Column:
    if "offsets" not in encoding:
        bits = _UNSIGNED_BITS.get(encoding.get("type"))
        return Column.of_values(name, [x % 2**bits if bits else x for x in encoding["values"]])
    text, ends = bytes(byte % 256 for byte in encoding["values"]), encoding["offsets"]
    levels = declared.feature.levels if declared else []
    if declared and len(levels) == len(ends) - 1 and "".join(levels).encode().startswith(text):
        return declared
    if version < _BYTE_OFFSETS_VERSION and not text.isascii():
        raise Unsupported(
            f"XGBoost before 3.4 garbles categories that are not ASCII, as in column {name!r}. "
            "Pass the training table, or its first rows, as X."
        )
    return Column.of_values(name, [text[first:end].decode() for first, end in pairwise(ends)])


def _by_code(
    name: str, splits: list[tuple[Array, bool]], named: bool, table: Table | None, position: int
) -> Column:
    """XGBoost sends an unlisted code left, but Sapwood treats an unknown level as missing. If any
    split sends missing values right, extra codes are registered as levels, so that they go left.
    """
    count = max((int(codes.max(initial=-1)) for codes, _ in splits), default=-1) + 1
    if count > _MAX_CODES:
        raise Unsupported(f"Column {name!r} has codes past the limit of {_MAX_CODES:,}.")
    differs = not all(missing_left for _, missing_left in splits)
    known = np.arange(-1, max(2 * count, _MIN_CODES)) if differs else np.arange(count)
    if table is None and (named or differs):
        warn(
            f"The model has only codes for the categories of column {name!r}, so it takes those, "
            f"and any from {known.max(initial=-1) + 1} up counts as missing. Pass the training "
            "table as X."
        )
    elif table is not None and (column := table.column(position)).kind == Kind.NUMBER:
        known = np.union1d(known, [int(x) for x in column.categories().levels if x.isdigit()])
    return Column.of_codes(name, known.astype(np.int64))
