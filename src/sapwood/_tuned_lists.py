"""The arguments `cross_features` and `blend`, to and from the JSON that the core takes."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from sapwood._settings import Value, core_value
from sapwood._transform_settings import is_auto
from sapwood.data._schema import Schema, marked_columns
from sapwood.data._tables import Table


def _is_list(given: Any) -> bool:
    return np.iterable(given) and not isinstance(given, str | bytes | Mapping)


def crosses_text(given: Any, table: Table) -> Value:
    if is_auto(given) or isinstance(given, bool | np.bool_):
        return core_value("cross_features", given)

    def position(column: Any) -> int:
        if not (found := marked_columns(table, "cross_features", [column])):
            raise ValueError(f"cross_features has {column!r}, which is not learnt from.")
        return found.pop()

    items = list(given) if _is_list(given) else [()]
    if not any(map(_is_list, items)):
        return json.dumps(sorted(marked_columns(table, "cross_features", items)))
    pairs = [list(item) if _is_list(item) else [] for item in items]
    if not all(len(pair) in (2, 3) for pair in pairs):
        raise ValueError(
            f"cross_features is {given!r}, but it must be 'auto', False, a list of columns, or a "
            "list of items such as ('a', 'b') and ('a', 'b', 'ratio')."
        )
    return json.dumps([[*map(position, pair[:2]), *map(str, pair[2:])] for pair in pairs])


def crosses_argument(text: str, schema: Schema) -> list[tuple[Any, ...]]:
    return [(*schema.marking(columns), operation) for *columns, operation in json.loads(text)]


def blend_text(given: Any) -> Value:
    if given is None or is_auto(given):
        return core_value("blend", given)
    members: list[Any] = list(given) if _is_list(given) else [None]
    if not all(isinstance(member, Mapping) for member in members):
        raise ValueError(f"blend is {given!r}, but it must be 'auto', None, or a list of dicts.")
    return json.dumps([{str(k): core_value(k, x) for k, x in each.items()} for each in members])
