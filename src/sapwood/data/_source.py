"""Feeds a table's rows to the core, a batch at a time.

What the core can read in place is handed over as it is. Anything else is converted in batches of
bounded size, so that no copy of the table ever exists.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from sapwood import _core
from sapwood.data._arrays import is_readable, readable
from sapwood.data._columns import Array, Mask, Values
from sapwood.data._gpu import on_host, to_gpu, wait_for_stream
from sapwood.data._tables import Table, parts_of

Reader: TypeAlias = Callable[[slice], Values]

BATCH_CELLS = 1 << 20
LEAST_BATCH_ROWS = 1 << 12


class Source(ABC):
    """The rows of a table that `keep` marks, or all of them, in the columns of a schema."""

    on_gpu = False
    is_sparse = False
    columns_per_pass = 0  # how many columns to read at once if passes are slow, or else 0

    def __init__(self, rows: int, keep: Mask | None) -> None:
        self._all_rows = rows
        self._keep = keep
        self.rows = rows if keep is None else int(np.count_nonzero(keep))

    @abstractmethod
    def batches(self, first: int, last: int) -> Iterator[_core.Batch]:
        """Columns [first, last) of all the rows, in order."""

    def _row_ranges(self, columns: int) -> Iterator[tuple[_core.Batch, slice, Any]]:
        """For each range of rows: an empty batch, the range, and the rows in it that are kept."""
        length = max(BATCH_CELLS // max(columns, 1), LEAST_BATCH_ROWS)
        for start in range(0, self._all_rows, length):
            rows = slice(start, min(start + length, self._all_rows))
            if self._keep is None:
                yield _core.Batch(rows.stop - start), rows, slice(None)
            elif len(kept := np.flatnonzero(self._keep[rows])):
                yield _core.Batch(len(kept)), rows, kept


class ColumnSource(Source):
    def __init__(self, readers: Sequence[Reader], rows: int, keep: Mask | None) -> None:
        super().__init__(rows, keep)
        self._readers = readers

    def batches(self, first: int, last: int) -> Iterator[_core.Batch]:
        for batch, rows, kept in self._row_ranges(last - first):
            for read in self._readers[first:last]:
                if (values := read(rows).take(kept)).array.dtype == object:
                    batch.add_texts(tuple(values.array))
                else:
                    batch.add_column(*values)
            yield batch


class GpuSource(ColumnSource):
    """CuPy columns. They go in one batch, and are copied on the GPU if rows are left out."""

    on_gpu = True

    @cached_property
    def _kept(self) -> Any:
        return slice(None) if self._keep is None else to_gpu(np.flatnonzero(self._keep))

    def batches(self, first: int, last: int) -> Iterator[_core.Batch]:
        batch = _core.Batch(self.rows)
        for read in self._readers[first:last]:
            values = to_gpu(read(slice(0, self._all_rows)).array)  # an empty column's are NumPy's
            batch.add_device_column(values[self._kept])
        wait_for_stream()
        yield batch

    def batches_on_host(self, first: int, last: int) -> Iterator[_core.Batch]:
        batch = _core.Batch(self.rows)
        for read in self._readers[first:last]:
            values = on_host(read(slice(0, self._all_rows)).array)
            batch.add_column(*Values(values if self._keep is None else values[self._keep]))
        yield batch


class DenseSource(Source):
    def __init__(self, matrix: Array, keep: Mask | None) -> None:
        super().__init__(len(matrix), keep)
        self._matrix = matrix

    def batches(self, first: int, last: int) -> Iterator[_core.Batch]:
        columns = self._matrix[:, first:last]
        if self._keep is None and is_readable(columns.dtype):
            whole = _core.Batch(self.rows)
            whole.add_matrix(columns)
            yield whole
            return
        for batch, rows, kept in self._row_ranges(last - first):
            batch.add_matrix(readable(columns[rows][kept]))
            yield batch


class SparseSource(Source):
    """A CSC matrix with sorted indices and no duplicates."""

    is_sparse = True

    def __init__(self, matrix: Any, keep: Mask | None) -> None:
        super().__init__(matrix.shape[0], keep)
        if keep is not None:
            matrix = matrix[keep]
            matrix.sort_indices()
        self._values = readable(matrix.data)
        self._indices = np.ascontiguousarray(matrix.indices)
        self._starts = matrix.indptr

    def batches(self, first: int, last: int) -> Iterator[_core.Batch]:
        batch = _core.Batch(self.rows)
        batch.add_sparse(self._values, self._indices, self._starts[first : last + 1])
        yield batch


class PartsSource(Source):
    """A table in parts, each of which `match` reads when its turn comes."""

    columns_per_pass = 256  # a pass reads every text column, whichever are asked for

    def __init__(self, table: Table, keep: Mask | None, match: Callable[..., Source]) -> None:
        super().__init__(table.rows, keep)
        self._table, self._match = table, match
        self.is_sparse = table.is_sparse

    def batches(self, first: int, last: int) -> Iterator[_core.Batch]:
        for part, keep in parts_of(self._table, self._keep):
            if part.rows > 0:
                yield from self._match(part, keep=keep).batches(first, last)


def column_source(
    table: Table, readers: Sequence[Reader], keep: Mask | None, is_read_on_host: bool
) -> Source:
    if table.gpu_array is None:
        return ColumnSource(readers, table.rows, keep)
    if not is_read_on_host:
        return GpuSource(readers, table.rows, keep)
    whole = (read(slice(0, table.rows)) for read in readers)
    return ColumnSource([x._replace(array=on_host(x.array)).take for x in whole], table.rows, keep)


def matrix_source(matrix: Any, keep: Mask | None) -> Source:
    return (DenseSource if isinstance(matrix, np.ndarray) else SparseSource)(matrix, keep)
