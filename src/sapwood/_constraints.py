"""Constraints on columns, which may be named or numbered, as the JSON that the core takes."""

import json
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from sapwood._model import Fitted
from sapwood._settings import Value
from sapwood.data._schema import Schema, marked_columns
from sapwood.data._tables import Table, as_passed

# What becomes of the columns that no group of interaction_cst lists.
_UNLISTED = ("together", "alone", "unused")


def monotone_text(given: Any, learnt: Table) -> str:
    table = as_passed(learnt)
    signs = list(given) if np.iterable(given) else []
    if isinstance(given, Mapping):
        signs = [0] * table.width
        for column, sign in given.items():
            signs[marked_columns(table, "monotonic_cst", [column]).pop()] = sign
    if len(signs) != table.width or not all(np.isscalar(x) and x in (-1, 0, 1) for x in signs):
        raise ValueError(
            f"monotonic_cst is {given!r}, but it must hold -1, 0 or 1 for each of the "
            f"{table.width} columns, or be a dict of those by column."
        )
    if table is not learnt and table.names:
        del signs[table.names.index(str(learnt.named_columns.groups_name))]
    return json.dumps(list(map(int, signs)))


def monotone_argument(text: str | None, fitted: Fitted) -> list[int] | dict[str, int] | None:
    """The value of monotonic_cst that a model records. A list would lack a column of groups."""
    signs: list[int] | None = json.loads(text or "null")
    if signs is None or "groups_name" not in fitted.model.findings():
        return signs
    return {x.name: sign for x, sign in zip(fitted.schema.features, signs, strict=True) if sign}


def id_position(given: Any, table: Table) -> Value:
    if isinstance(given, str) and given == "auto":
        return given
    if isinstance(given, bool) or not isinstance(given, str | Integral):
        raise ValueError(
            f"id_feature is {given!r}, but it must be 'auto', None, or a column's name or position."
        )
    if not (found := marked_columns(table, "id_feature", [given])):
        raise ValueError(
            f"id_feature is {given!r}, the column that groups names, which is not learnt from. "
            "Give only one of the two."
        )
    return found.pop()


def interaction_text(given: Any, table: Table) -> str:
    if isinstance(given, str) and given in ("pairwise", "no_interactions"):
        return given
    listed, unlisted = given, "together"
    if isinstance(given, Mapping) and given.keys() == {"groups", "unlisted"}:
        listed, unlisted = given["groups"], given["unlisted"]
    if isinstance(listed, str | Mapping) or not np.iterable(listed) or unlisted not in _UNLISTED:
        raise ValueError(
            f"interaction_cst is {given!r}, but it must be 'pairwise', 'no_interactions', a list "
            f"of groups of columns, or a dict of 'groups' and 'unlisted', one of {_UNLISTED}."
        )
    groups = [sorted(marked_columns(table, "interaction_cst", group)) for group in listed]
    return json.dumps({"groups": groups, "unlisted": unlisted})


def interaction_argument(groups: list[list[int]], schema: Schema) -> Any:
    """The value of interaction_cst that gives these groups."""
    marked = list(map(schema.marking, groups))
    lists_all = len(set().union(*groups)) == len(schema.features)
    return marked if lists_all else {"groups": marked, "unlisted": "unused"}
