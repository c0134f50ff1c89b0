"""The transforms that compute a model's derived columns, as the exporters see them.

Each exporter has a `match` on `Transform`. If one lacks a kind, mypy reports a missing return.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sapwood._tree_arrays import Indices
from sapwood.data._columns import Array


class TargetStatistics(NamedTuple):
    """A cell is a level code, or a pair of them, that occurred in training."""

    columns: tuple[int, ...]
    cells: Indices  # by cell and column, ascending
    values: NDArray[np.float32]  # by cell and output; the last row is for unseen cells


Transform: TypeAlias = TargetStatistics


def _target_statistics(
    columns: tuple[int, ...], starts: Array, second_codes: Array, values: Array
) -> TargetStatistics:
    first_codes = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    cells = np.column_stack([first_codes, second_codes.astype(np.intp)])[:, : len(columns)]
    return TargetStatistics(columns, cells, values.reshape(len(cells) + 1, -1))


# By the kind's name in the core. Each takes the input columns, and the kind's arrays by name.
DECODERS: dict[str, Callable[..., Transform]] = {"category statistics": _target_statistics}
