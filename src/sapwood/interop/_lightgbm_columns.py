"""The columns of a LightGBM model, which lists pandas categories but not their columns."""

import json
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from sapwood.data._schema import plain_names
from sapwood.data._tables import Table
from sapwood.interop._foreign_trees import Column, Columns, ForeignTree, Unsupported, example_table
from sapwood.interop._params import integers


def columns_of(
    head: dict[str, str], marked: str, tail: str, trees: list[ForeignTree], X: Any
) -> Columns:
    names, infos = head["feature_names"].split(" "), head["feature_infos"].split(" ")
    if not len(names) == len(infos) == int(head["max_feature_idx"]) + 1:
        raise ValueError("its number of columns does not match max_feature_idx")
    named = names != [f"Column_{position}" for position in range(len(names))]
    table = example_table(X, len(names))
    names = _original_names(names, table) if named else plain_names(len(names))

    # A column's info is its range, or its category codes, or "none" if it was unusable.
    codes = {
        position: {int(code) for code in info.split(":")} - {-1}
        for position, info in enumerate(infos)
        if info != "none" and not info.startswith("[")
    }
    for position in integers(marked) if re.fullmatch(r"[\d,]+", marked) else ():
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


def _original_names(names: list[str], table: Table | None) -> list[str]:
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

    A categorical that is ordered, or that categorical_feature leaves out, is split numerically on
    its codes. Some codes may be unused, so any column of small integers could be a categorical.
    """
    if table is not None and lists:
        found = [i for i in range(table.width) if table.declared(i) is not None]
        if len(found) != len(lists):
            raise Unsupported(
                f"X has {len(found)} categorical columns, but the model had {len(lists)}."
            )
        return found

    largest = {i: max(own, default=-1) for i, own in codes.items()}
    for position, info in enumerate(infos):
        if span := re.fullmatch(r"none|\[\d+:(\d+)\]", info):
            largest.setdefault(position, int(span[1] or -1))
    if (only := _unique_match(lists, largest, largest)) is not None:
        return only

    # By default LightGBM marks the categoricals, so a match among the marked columns is accepted.
    # Numeric categories given to the wrong column would raise no error at prediction, so for them
    # the match must also be unique among the other columns, except those that hold only 0 and 1.
    has_numbers = any(x and not isinstance(x[0], str) and x != list(range(len(x))) for x in lists)
    alternatives = [i for i, top in largest.items() if has_numbers and top > 1]
    only = _unique_match(lists, largest, {*codes, *alternatives})
    if only is not None and codes.keys() >= set(only):
        return only
    raise Unsupported(
        "The model does not show which of its columns were pandas categoricals. Pass the training "
        "table, or its first rows, as X."
    )


def _unique_match(
    lists: list[list[Any]], largest: dict[int, int], columns: Collection[int]
) -> list[int] | None:
    """Matches the lists, in order, to columns whose codes they cover. None unless it is unique."""

    def first_match(step: int) -> list[int]:
        rest = iter(sorted(columns)[::step])
        found = [next((i for i in rest if largest[i] < len(x)), -1) for x in lists[::step]]
        return found[::step]

    found = first_match(1)
    return found if -1 not in found and found == first_match(-1) else None
