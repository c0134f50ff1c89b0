"""Constraints on columns, which may be named or numbered, as the positions that the core takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sapwood.data._schema import marked_columns
from sapwood.data._tables import Table

# The most columns that one path may have, for each word that interaction_cst may be.
MOST_INTERACTING = {"no_interactions": 1, "pairwise": 2}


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
    """As in scikit-learn, the columns that no group lists make one more."""
    if isinstance(given, str) or not np.iterable(given):
        raise ValueError(
            f"interaction_cst is {given!r}, but it must be 'pairwise', 'no_interactions', or a "
            "list of groups of columns."
        )
    groups = [marked_columns(table, "interaction_cst", group) for group in given]
    rest = set(range(table.width)).difference(*groups)
    return [sorted(group) for group in [*groups, rest] if group]
