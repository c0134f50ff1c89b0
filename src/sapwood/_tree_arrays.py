"""Decodes the packed fields of a tree's arrays, as docs/file-format.md lays them out."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sapwood import _core

Indices = NDArray[np.intp]


class RuleKind(IntEnum):
    """The core's. The first two hold thresholds, and the others words of levels."""

    THRESHOLDS = 0
    REVERSED_THRESHOLDS = 1
    LEFT_SUBSET = 2
    RIGHT_SUBSET = 3
    LISTED_LEVELS = 4


def node_values(arrays: "_core.TreeArrays") -> Any:
    """A sparse matrix of nodes by outputs."""
    parts = arrays["values"], arrays["value_outputs"], arrays["value_starts"]
    return sparse.csr_array(parts, shape=(len(arrays["children"]), arrays["width"]))


def rule_levels(
    arrays: "_core.TreeArrays", rule: int, total: int
) -> tuple[Indices, Indices, int | None]:
    """The levels that a rule lists, the branch of each, and that of all others if it has one.

    Its column has `total` levels. Thresholds on an ordered column list them all.
    """
    kind = int(arrays["rule_kind"][rule])
    first, size = int(arrays["rule_first"][rule]), int(arrays["rule_size"][rule])
    if kind <= RuleKind.REVERSED_THRESHOLDS:
        levels = np.arange(total)
        below = arrays["thresholds"][first : first + size].searchsorted(levels)
        return levels, below if kind == RuleKind.THRESHOLDS else size - below, None
    words = arrays["level_words"][first : first + size]
    if kind == RuleKind.LISTED_LEVELS:
        levels, branches = words[: size - size % 2].astype(np.intp).reshape(2, size // 2)
        return levels, branches, int(words[-1]) if size % 2 else None
    levels = set_bits(words)
    return levels, np.full(len(levels), int(kind == RuleKind.RIGHT_SUBSET)), None


def set_bits(words: NDArray[Any]) -> Indices:
    """The places of the ones in a run of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
