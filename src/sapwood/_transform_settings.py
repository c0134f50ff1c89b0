"""The arguments `calendar_features` and `text_features`, to and from the core's form of them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from sapwood._model import Fitted
from sapwood._settings import Value
from sapwood.data._schema import marked_columns
from sapwood.data._tables import Table

TransformColumns: TypeAlias = Literal["auto"] | bool | Sequence[str] | Sequence[int]

TRANSFORM_SETTINGS = ("calendar_features", "text_features")


def is_auto(given: Any) -> bool:
    return isinstance(given, str) and given == "auto"


def transform_settings(arguments: Mapping[str, Any], table: Table) -> dict[str, Value]:
    """Those of the two that are among the arguments. Columns become JSON, by position."""
    return {x: _setting(x, arguments[x], table) for x in TRANSFORM_SETTINGS if x in arguments}


def _setting(name: str, given: Any, table: Table) -> Value:
    if is_auto(given):
        return "auto"
    if isinstance(given, bool | np.bool_):
        return bool(given)
    if isinstance(given, str) or not np.iterable(given):
        raise ValueError(
            f"{name} is {given!r}, but it must be 'auto', True, False, or a list of columns."
        )
    return json.dumps(sorted(marked_columns(table, name, given)))


def with_those_of_tree(arguments: Mapping[str, Any], of_tree: Mapping[str, Any]) -> dict[str, Any]:
    """An ensemble's arguments, with any columns that its `estimator` asks for."""
    joined = dict(arguments)
    for name in TRANSFORM_SETTINGS:
        if (asked := of_tree.get(name, False)) is False:
            continue
        if not is_auto(arguments[name]):
            raise ValueError(f"{name} is given both here and in estimator.")
        joined[name] = asked
    return joined


def transform_arguments(fitted: Fitted) -> dict[str, Any]:
    """The arguments that give the model's transforms, if it records any."""
    recorded = {x: fitted.settings[x] for x in TRANSFORM_SETTINGS if x in fitted.settings}
    return {
        name: x if isinstance(x, bool) or is_auto(x) else fitted.schema.marking(json.loads(x))
        for name, x in recorded.items()
    }
