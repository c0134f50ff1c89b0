"""Constraints on columns, which may be named or numbered, as the positions that the core takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sapwood.data._schema import Schema, marked_columns
from sapwood.data._tables import Table

# The most columns that one path may have, for each word that interaction_cst may be.
MOST_INTERACTING = {"no_interactions": 1, "pairwise": 2}

# What becomes of the columns that no group of interaction_cst lists.
_UNLISTED = ("together", "alone", "unused")


def monotone_signs(given: Any, table: Table) -> list[int]:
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
    return list(map(int, signs))


def interaction_groups(given: Any, table: Table) -> list[list[int]]:
    """The core never splits on a column that is in none of these.

    By default the columns that no group lists make one more, as in scikit-learn.
    """
    listed, unlisted = given, "together"
    if isinstance(given, Mapping) and given.keys() == {"groups", "unlisted"}:
        listed, unlisted = given["groups"], given["unlisted"]
    if isinstance(listed, str | Mapping) or not np.iterable(listed) or unlisted not in _UNLISTED:
        raise ValueError(
            f"interaction_cst is {given!r}, but it must be 'pairwise', 'no_interactions', a list "
            f"of groups of columns, or a dict of 'groups' and 'unlisted', one of {_UNLISTED}."
        )
    groups = [marked_columns(table, "interaction_cst", group) for group in listed]
    rest = sorted(set(range(table.width)).difference(*groups))
    more = {"together": [rest], "alone": [[column] for column in rest], "unused": []}[unlisted]
    if not (found := [group for group in [*map(sorted, groups), *more] if group]):
        raise ValueError(f"interaction_cst is {given!r}, which leaves no column to split on.")
    return found


def interaction_argument(groups: list[list[int]], schema: Schema) -> Any:
    """The value of interaction_cst that gives these groups."""
    marked = list(map(schema.marking, groups))
    lists_all = len(set().union(*groups)) == len(schema.features)
    return marked if lists_all else {"groups": marked, "unlisted": "unused"}
