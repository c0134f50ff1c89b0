"""Row subsets and column replacement, for permutation importance and partial dependence.

The table keeps its own type, because a stack's member or a scorer may be from another library.
Values only ever move between rows, so no type has to be converted. If only Sapwood reads it,
`coded` converts it once to Sapwood's columns, so that later copies move codes and no text.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy import sparse

from sapwood._tree_arrays import Indices
from sapwood.data._arrays import as_array
from sapwood.data._columns import Categories, Column
from sapwood.data._tables import Table, as_frame, open_table


class Rows(ABC):
    def __init__(self, table: Any) -> None:
        self.table = table

    def __len__(self) -> int:
        return int(self.table.shape[0])

    @property
    def cells_per_row(self) -> float:
        return float(self.table.shape[1])

    def take(self, rows: Indices) -> Self:
        return type(self)(self.table[rows])

    def coded(self) -> "Rows":
        table = open_table(self.table)
        if table.matrix is not None:
            return self
        everything = np.arange(table.rows)
        columns = [_taken(table.column(i), everything) for i in range(table.width)]
        return _CodedRows(_table_of(columns, table.rows, table))

    @abstractmethod
    def values(self, column: int, rows: Indices) -> Any:
        """The column's values in these rows, in the form that `with_column` takes."""

    @abstractmethod
    def with_column(self, column: int, values: Any) -> AbstractContextManager[Any]:
        """The table with one column replaced. It may write in place: call it on a `take` copy."""


class _ArrayRows(Rows):
    @property
    def cells_per_row(self) -> float:
        return len(self.table.dtype.names or ()) or super().cells_per_row

    def values(self, column: int, rows: Indices) -> Any:
        return self.table[self._key(column)][rows]

    @contextmanager
    def with_column(self, column: int, values: Any) -> Iterator[Any]:
        """In place, since copying a wide array can take longer than predicting from it."""
        key = self._key(column)
        before, self.table[key] = self.table[key].copy(), values
        try:
            yield self.table
        finally:
            self.table[key] = before

    def _key(self, column: int) -> Any:
        fields = self.table.dtype.names
        return fields[column] if fields else np.s_[:, column]


class _SparseRows(Rows):
    @property
    def cells_per_row(self) -> float:
        return float(self.table.nnz / max(len(self), 1))

    def values(self, column: int, rows: Indices) -> Any:
        return self.table[:, [column]][rows]

    def with_column(self, column: int, values: Any) -> AbstractContextManager[Any]:
        parts = self.table[:, :column], values, self.table[:, column + 1 :]
        return nullcontext(sparse.hstack(parts, "csc"))


class _PandasRows(Rows):
    """Uses pandas directly, because narwhals rejects some column labels that pandas allows."""

    def take(self, rows: Indices) -> Self:
        return type(self)(self.table.iloc[rows].reset_index(drop=True))

    def values(self, column: int, rows: Indices) -> Any:
        return self.table.iloc[:, column].iloc[rows].reset_index(drop=True)

    def with_column(self, column: int, values: Any) -> AbstractContextManager[Any]:
        twin = self.table.copy(deep=False)
        twin.isetitem(column, values)
        return nullcontext(twin)


class _FrameRows(Rows):
    def take(self, rows: Indices) -> Self:
        return type(self)(nw.from_native(self.table)[rows].to_native())

    def values(self, column: int, rows: Indices) -> Any:
        return nw.from_native(self.table)[:, column][rows]

    def with_column(self, column: int, values: Any) -> AbstractContextManager[Any]:
        return nullcontext(nw.from_native(self.table).with_columns(values).to_native())


class _CodedRows(Rows):
    """The table is a `Table`, whose columns have been read."""

    def __len__(self) -> int:
        return int(self.table.rows)

    @property
    def cells_per_row(self) -> float:
        return float(self.table.width)

    def take(self, rows: Indices) -> Self:
        columns = [self.values(column, rows) for column in range(self.table.width)]
        return type(self)(_table_of(columns, len(rows), self.table))

    def coded(self) -> Rows:
        return self

    def values(self, column: int, rows: Indices) -> Column:
        return _taken(self.table.column(column), rows)

    def with_column(self, column: int, values: Any) -> AbstractContextManager[Any]:
        columns = [values if i == column else self.table.column(i) for i in range(self.table.width)]
        return nullcontext(_table_of(columns, len(self), self.table))


def _table_of(columns: list[Column], rows: int, like: Table) -> Table:
    return Table(like.argument, rows, like.width, lambda _, i: columns[i], like.names)


def _taken(column: Column, rows: Indices) -> Column:
    """Drops the levels that these rows lack, since every prediction looks up every level."""
    if isinstance(column, Categories):
        used, places = np.unique(np.append([-1], column.codes[rows]), return_inverse=True)
        levels = [column.levels[code] for code in used[1:].tolist()]
        return replace(column, codes=(places[1:] - 1).astype(column.codes.dtype), levels=levels)
    return column.take(rows)


def rows_of(X: Any, positions: Sequence[int]) -> Rows:
    """Selects the columns at these positions. A table without names keeps all its columns."""
    if isinstance(X, Table):
        return _CodedRows(X)
    if sparse.issparse(X):
        return _SparseRows(X.tocsc())
    if is_pandas_dataframe(X):
        return _PandasRows(X.iloc[:, list(positions)])
    frame = nw.from_native(as_frame(X), pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _FrameRows(_selected(frame, list(positions)))
    array = as_array(X)
    fields = array.dtype.names
    return _ArrayRows(array[[fields[i] for i in positions]] if fields else array)


def _selected(frame: nw.DataFrame[Any], positions: list[int]) -> Any:
    names, part = frame.columns, frame[:, positions]
    if frame.implementation.is_pyarrow():  # Arrow cannot take rows of string views
        arrow, table = nw.dependencies.get_pyarrow(), part.to_native()
        fields = (
            x.with_type(arrow.large_string()) if str(x.type) == "string_view" else x
            for x in table.schema
        )
        return table.cast(arrow.schema(fields))
    # polars gives a name to a column whose name is empty.
    return part.rename(
        dict(zip(part.columns, (names[i] for i in positions), strict=True))
    ).to_native()
