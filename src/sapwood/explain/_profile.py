"""One column of a table: its distinct values, its missing cells, and each value as text."""

import numpy as np

from sapwood._tree_arrays import Indices
from sapwood.data._columns import Array, Categories, Kind, Mask
from sapwood.data._schema import Feature, conform
from sapwood.data._tables import Table
from sapwood.explain._formatting import level_text, number_text, time_text

_TIMES = Kind.TIMESTAMP, Kind.ZONED_TIMESTAMP, Kind.DURATION


class ColumnProfile:
    keys: Array  # each row's number, count of ticks, or level's code
    is_missing: Mask

    def __init__(
        self, feature: Feature, table: Table, position: int, knows_kind: bool = True
    ) -> None:
        self.position, self.feature = position, feature
        column = table.column(position)
        self.kind = feature.kind if knows_kind else column.kind
        if column.kind == Kind.TEXT and self.kind in _TIMES and not column.is_empty():
            column = conform(table.title(position), column, feature)
        self.column = column.categories() if self.kind == Kind.NUMBER_CATEGORY else column
        if isinstance(self.column, Categories):
            self.keys, self.is_missing, self._tick = self.column.codes, self.column.codes < 0, 0
        else:
            values = self.column.read(slice(0, table.rows))
            self.keys, self.is_missing, self._tick = values.array, values.gaps(), values.tick

    def distinct(self) -> tuple[Indices, Indices]:
        """For each distinct value in ascending order, its first row and its count."""
        present = np.flatnonzero(~self.is_missing)
        _, first, counts = np.unique(self.keys[present], return_index=True, return_counts=True)
        return present[first], counts

    def number(self, row: int) -> float:
        """Exact for integers. A time is in nanoseconds."""
        value: float = self.keys[row].item() * (self._tick or 1)
        return value

    def text(self, row: int) -> str:
        if self.is_missing[row]:
            return "missing"
        if isinstance(self.column, Categories):
            return level_text(self.column.levels[self.keys[row]], self.column.kind)
        number = self.number(row)
        if self._tick:
            return time_text(int(number), self.column.kind)
        return str(number) if isinstance(number, int) else number_text(number, 3)

    def texts(self, rows: list[int]) -> list[str]:
        """For rows of distinct values. If two numbers would round alike, none is rounded."""
        texts = list(map(self.text, rows))
        if self.kind == Kind.NUMBER and len(set(texts)) < len(texts):
            return [repr(self.number(row)) for row in rows]
        return texts

    def ranks(self, rows: Indices) -> Indices:
        """The index of each row's level among the training levels. Unseen levels come last."""
        assert isinstance(self.column, Categories)
        places = {level: place for place, level in enumerate(self.feature.levels)}
        return np.array([places.get(self.column.levels[x], len(places)) for x in self.keys[rows]])

    def unseen(self) -> int:
        """How many rows have a level that training did not."""
        if not (isinstance(self.column, Categories) and self.feature.levels):
            return 0
        known = set(self.feature.levels)
        is_new = np.array([level not in known for level in self.column.levels] + [False])
        return int(is_new[self.keys].sum())
