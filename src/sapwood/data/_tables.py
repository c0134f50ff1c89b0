"""Opens whatever the caller passed as a table, without converting any of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy import sparse

from sapwood import _core
from sapwood.data._arrays import array_column, as_array, readable
from sapwood.data._columns import Array, Column, Declared, Kind, Mask, Numbers, Values
from sapwood.data._cudf import cudf_column
from sapwood.data._frames import declared_levels, pandas_column, series_column
from sapwood.data._gpu import as_cupy, is_cudf, is_on_gpu, on_host_for
from sapwood.data._workers import ALONE, Workers


class NamedColumns(NamedTuple):
    """The columns that `groups` and `time` name. That of the groups is taken out of the table."""

    groups_name: str | None = None
    groups_position: int | None = None  # where it was, if the caller's positions count it
    time_name: str | None = None


@dataclass(frozen=True)
class Table:
    argument: str  # its name in errors, such as "X_val"
    rows: int
    width: int
    read_column: Callable[[str, int], Column]  # from its title and its position
    names: list[str] | None = None
    matrix: Any = None  # if all the columns are plain numbers: a NumPy array, or a CSC matrix
    gpu_array: Any = None  # if the table is on a GPU: a CuPy array, or a cuDF frame
    native_column: Callable[[int], Any] | None = None  # if the table is a data frame
    pandas_frame: Any = None  # if it is one
    record: Any = None  # if it is one record: a dict, or a list in the training order
    binned: _core.Dataset | None = None  # if it is a Dataset, which has no columns to read
    parts: Callable[[], Iterator["Table"]] | None = None  # if it is batches or partitions
    as_learnt: Callable[[Any], "Table"] | None = None  # for a file: rereads it in a Schema
    is_sparse: bool = False
    workers: Workers = ALONE  # if it is this worker's rows of a larger table
    named_columns: NamedColumns = NamedColumns()  # noqa: RUF009

    def title(self, position: int) -> str:
        return f"column {self.names[position] if self.names else position!r} of {self.argument}"

    def column(self, position: int) -> Column:
        return self.read_column(self.title(position), position)

    def declared(self, position: int) -> Declared | None:
        if self.native_column is None:
            return None
        return declared_levels(self.title(position), self.native_column(position))


def open_table(X: Any, argument: str = "X") -> Table:
    if isinstance(X, Table):
        return X
    if isinstance(X, np.ndarray):
        return _array_table(X, argument)
    if sparse.issparse(X):
        return _sparse_table(X, argument)
    if is_pandas_dataframe(X):
        return _pandas_table(X, argument)
    if is_cudf(X):
        return _cudf_table(X, argument)
    if is_on_gpu(X):
        return _gpu_table(as_cupy(X, argument), argument)
    if isinstance(streamed := getattr(X, "_streamed", None), Table):  # a Dataset from batches
        return streamed
    frame = nw.from_native(as_frame(X), pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame. Collect it first.")
    if isinstance(frame, nw.DataFrame):
        return Table(
            argument,
            *frame.shape,
            lambda title, position: series_column(title, frame[:, position]),
            list(map(str, frame.columns)),
            native_column=lambda position: frame[:, position].to_native(),
        )
    return _array_table(as_array(X), argument)


def table_of_parts(
    argument: str,
    rows: int,
    like: Table,
    parts: Callable[[], Iterator[Table]],
    workers: Workers = ALONE,
) -> Table:
    """A table with the columns of `like`. It keeps no reference to that table's data."""

    def refuse(*_: Any) -> Column:
        raise TypeError(f"{argument} comes in batches, and this needs a table in memory.")

    return Table(
        argument,
        rows,
        like.width,
        refuse,
        like.names,
        parts=parts,
        is_sparse=like.is_sparse,
        workers=workers,
        named_columns=like.named_columns,
    )


def without_column(table: Table, name: str) -> Table:
    """The same table less this column. Nothing is copied."""
    names, native, parts, as_learnt = table.names, table.native_column, table.parts, table.as_learnt
    if names is None:  # a part that has no names is refused when it is read
        return table
    kept = [position for position, each in enumerate(names) if each != name]
    return replace(
        table,
        width=len(kept),
        names=[names[position] for position in kept],
        read_column=lambda title, position: table.read_column(title, kept[position]),
        native_column=native and (lambda position: native(kept[position])),
        parts=parts and (lambda: (without_column(part, name) for part in parts())),
        as_learnt=as_learnt and (lambda schema: without_column(as_learnt(schema), name)),
    )


def as_passed(table: Table) -> Table:
    """For resolving positions and masks: the heading, with the column of groups put back."""
    name, position, _ = table.named_columns
    if name is None or position is None or table.names is None:
        return table
    names = [*table.names[:position], name, *table.names[position:]]
    return Table(table.argument, 0, len(names), table.read_column, names)


def parts_of(table: Table, keep: Mask | None) -> Iterator[tuple[Table, Mask | None]]:
    """Each part, with its slice of `keep`."""
    assert table.parts is not None
    done = 0
    for part in table.parts():
        rows = slice(done, done := done + part.rows)
        yield part, None if keep is None or keep[rows].all() else keep[rows]


def as_frame(X: Any) -> Any:
    """narwhals takes Arrow's tables, but not its record batches."""
    if type(X).__name__ == "RecordBatch" and (arrow := nw.dependencies.get_pyarrow()):
        return arrow.table(X)
    return X


def _pandas_table(frame: Any, argument: str) -> Table:
    labels = frame.columns.tolist()
    by_label = frame.columns.is_unique and frame.columns.nlevels == 1  # quicker than by position

    def series(position: int) -> Any:
        return frame[labels[position]] if by_label else frame.iloc[:, position]

    return Table(
        argument,
        len(frame),
        len(labels),
        lambda title, position: pandas_column(title, series(position)),
        list(map(str, labels)),
        native_column=series,
        pandas_frame=frame,
    )


def _array_table(X: Array, argument: str) -> Table:
    masked = isinstance(X, np.ma.MaskedArray)
    array = np.asarray(X)
    fields = array.dtype.names if array.ndim == 1 else None
    if not fields:
        _check_shape(array.shape, argument)

    def read_column(title: str, position: int) -> Column:
        key: Any = fields[position] if fields else np.s_[:, position]
        if array[key].ndim != 1:
            raise ValueError(f"{title} holds an array in each row. Give each item its own column.")
        return array_column(title, array[key], np.ma.getmaskarray(X[key]) if masked else None)

    if fields:
        return Table(argument, len(array), len(fields), read_column, list(fields))
    matrix = array if array.dtype.kind in "biuf" and not masked else None
    return Table(argument, len(array), array.shape[1], read_column, matrix=matrix)


def _gpu_table(X: Any, argument: str) -> Table:
    _check_shape(X.shape, argument)
    if X.dtype.kind not in "biuf":
        raise ValueError(f"{argument} holds {X.dtype}, but on a GPU it must hold real numbers.")
    return Table(
        argument,
        X.shape[0],
        X.shape[1],
        lambda title, position: array_column(title, X[:, position]),
        gpu_array=X,
    )


def _cudf_table(frame: Any, argument: str) -> Table:
    _check_shape(frame.shape, argument)
    labels = list(frame.columns)  # cuDF allows no two alike
    if any(getattr(frame[label].dtype, "kind", "O") in "Mm" for label in labels):
        return open_table(on_host_for("Reading times", frame, argument), argument)
    return Table(
        argument,
        len(frame),
        len(labels),
        lambda title, position: cudf_column(title, frame[labels[position]]),
        list(map(str, labels)),
        gpu_array=frame,
        native_column=lambda position: frame[labels[position]],
    )


def _sparse_table(X: Any, argument: str) -> Table:
    _check_shape(X.shape, argument)
    if X.dtype.kind == "c":
        raise ValueError(f"{argument} holds {X.dtype}. Complex data not supported.")
    matrix = X.tocsc()
    if not matrix.has_canonical_format:
        matrix = matrix.copy() if matrix is X else matrix
        matrix.sum_duplicates()

    def read_column(_: str, position: int) -> Column:
        column = matrix[:, [position]]
        return Numbers(
            Kind.NUMBER,
            matrix.dtype.name,
            lambda rows: Values(readable(column[rows].toarray().ravel())),
        )

    return Table(argument, X.shape[0], X.shape[1], read_column, matrix=matrix, is_sparse=True)


def only_columns(X: Any, wanted: Array) -> Any:
    """A CSR matrix with zeros in all but the columns that this mask marks."""
    kept = np.flatnonzero(wanted.take(X.indices))
    starts = kept.searchsorted(X.indptr).astype(X.indptr.dtype)
    return sparse.csr_array((X.data.take(kept), X.indices.take(kept), starts), X.shape)


def _check_shape(shape: tuple[int, ...], argument: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"{argument} has shape {shape}, but it must be a 2D table. Reshape your data with "
            "reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
        )
    if shape[0] > _core.MAX_ROWS:
        raise ValueError(f"{argument} has {shape[0]} rows, and the limit is {_core.MAX_ROWS}.")
