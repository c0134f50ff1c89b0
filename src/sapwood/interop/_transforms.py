"""The transforms that compute a model's derived columns, as the exporters see them.

Each exporter has a `match` on `Transform`. If one lacks a kind, mypy reports a missing return.
An exporter repeats the arithmetic of the kind's evaluator in cpp/model, so that it rounds alike.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sapwood._tree_arrays import Indices
from sapwood.data._columns import Array

ALWAYS_WHOLE = 2.0**51  # the core does not round a double of this size or more to a whole number
SMALLEST_DIVISOR = 1e-100  # a cross feature's ratio is missing below it


class TargetStatistics(NamedTuple):
    """A cell is a level code, or a pair of them, that occurred in training."""

    columns: tuple[int, ...]
    cells: Indices  # by cell and column, ascending
    values: NDArray[np.float32]  # by cell and output; the last row is for unseen cells


class CalendarPart(IntEnum):
    HOUR = 0
    WEEKDAY = 1
    DAY = 2
    MONTH = 3
    DAY_OF_YEAR = 4


class Calendar(NamedTuple):
    columns: tuple[int, ...]
    origins: NDArray[np.float64]
    parts: NDArray[np.uint8]  # by output: a CalendarPart
    transitions: NDArray[np.int64]  # in seconds since 1970
    offsets: NDArray[np.int32]  # before the first transition, and from each on. UTC has none


class DateDifference(NamedTuple):
    columns: tuple[int, ...]
    origins: NDArray[np.float64]


class SeenValues(NamedTuple):
    columns: tuple[int, ...]
    values: NDArray[np.float64]  # ascending. A category's is its place among the levels

    def as_table(self) -> TargetStatistics:
        """For a categorical column: the same function of its codes."""
        outputs = np.append(np.ones(len(self.values)), 0).astype(np.float32)
        return TargetStatistics(
            self.columns, self.values.astype(np.intp)[:, None] + 1, outputs[:, None]
        )


class TextFeatures(NamedTuple):
    columns: tuple[int, ...]
    arrays: dict[str, Array]


class CrossOperation(IntEnum):
    DIFFERENCE = 0
    RATIO = 1
    PRODUCT = 2
    SCALED_SUM = 3
    SCALED_DIFFERENCE = 4


class CrossFeatures(NamedTuple):
    """Each input is first rounded to the middle of its bin."""

    columns: tuple[int, ...]
    first_edges: NDArray[np.float64]
    second_edges: NDArray[np.float64]
    scale: NDArray[np.float64]  # one number
    operations: NDArray[np.uint8]  # by output: a CrossOperation

    def bins(self) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
        """For each input, its cuts and the middles of its bins. A cut is in the bin below it."""
        return [(x[1:-1], (x[:-1] + x[1:]) / 2) for x in (self.first_edges, self.second_edges)]


Transform: TypeAlias = (
    TargetStatistics | Calendar | DateDifference | SeenValues | TextFeatures | CrossFeatures
)


def _target_statistics(
    columns: tuple[int, ...], starts: Array, second_codes: Array, values: Array
) -> TargetStatistics:
    first_codes = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    cells = np.column_stack([first_codes, second_codes.astype(np.intp)])[:, : len(columns)]
    return TargetStatistics(columns, cells, values.reshape(len(cells) + 1, -1))


# By the kind's name in the core. Each takes the input columns, and the kind's arrays by name.
DECODERS: dict[str, Callable[..., Transform]] = {
    "category statistics": _target_statistics,
    "calendar parts": Calendar,
    "date differences": DateDifference,
    "cross features": CrossFeatures,
    "seen values": SeenValues,
    "text features": lambda columns, **arrays: TextFeatures(columns, arrays),
}


def refuse_text(format_name: str, column: str) -> NoReturn:
    raise ValueError(
        f"This model cannot be exported to {format_name}, which cannot express the text features "
        f"of column {column!r}. Fit with text_features=False, or serve it with Sapwood's C API."
    )
