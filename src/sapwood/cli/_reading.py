"""Reads a data file as rows, either for training or to match a model's schema.

A model of a file with no header names its features column_0, column_1 and so on by their positions
in the file, and keeps a placeholder, unused_N, for each column that it ignores. From these names,
prediction can tell whether a file also holds the target.
"""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from sapwood.cli._column_reader import ColumnReader
from sapwood.cli._csv import read_csv, refuse_totals
from sapwood.cli._dialect import Dialect, Format, copy_as_utf8, is_parquet, name_of
from sapwood.cli._libsvm import SparseFile, read_libsvm
from sapwood.cli._rows import ReadTable, Rows, Stream, are_whole, feature_of
from sapwood.data._arrays import array_column
from sapwood.data._columns import Array, Categories, Column, Kind
from sapwood.data._messages import counted, listed
from sapwood.data._related import read_related
from sapwood.data._schema import Feature, Schema
from sapwood.data._tables import NamedColumns
from sapwood.data._warnings import warn
from sapwood.files._parquet import ParquetFiles
from sapwood.files._parquet_table import ParquetTable, open_parquet
from sapwood.files._raw_table import RawTable, connect, values_of

Source: TypeAlias = RawTable | SparseFile
_T = TypeVar("_T")
_Read = TypeVar("_Read")

_BY_POSITION = re.compile(r"(column|unused)_(\d+)")
_MAX_ERRORS = 10


@dataclass(frozen=True)
class Roles:
    """The columns that the user named, by role."""

    target: Sequence[str] = ()
    weight: Sequence[str] = ()
    query: Sequence[str] = ()
    offset: Sequence[str] = ()
    group: Sequence[str] = ()
    time: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    keep: Sequence[str] = ()

    def named(self) -> list[str]:
        return [name for names in vars(self).values() for name in names]

    def positions(self, raw: RawTable, *roles: str) -> list[int]:
        return [x for role in roles for x in raw.find(getattr(self, role), f"--{role}")]

    def non_features(self, raw: RawTable) -> list[int]:
        return self.positions(raw, "target", "weight", "query", "offset", "group", "ignore")


class ExpectedColumns(NamedTuple):
    """The features and targets that a model expects of a file."""

    schema: Schema
    classes: Sequence[Array]  # for each target; none for regression
    targets: int
    # Sapwood 0.1 merged all spellings, ignored PM and zone names, and read 55 as 2055.
    is_legacy: bool = False

    def file_positions(self) -> list[int] | None:
        """The features' positions in the training file, if that file had no header."""
        found = [_BY_POSITION.fullmatch(feature.name) for feature in self.schema.features]
        return [int(x[2]) for x in found if x] if self.schema.named and all(found) else None

    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.schema.features if self.schema.named]


@contextmanager
def opened(
    path: Path, dialect: Dialect, header_hints: Sequence[str], memory: int | None = None
) -> Iterator[Source]:
    """Opens a file of any format. `memory` is the limit in bytes that sizes Parquet batches."""
    if is_parquet(path, dialect):
        with open_parquet(ParquetFiles.at([path], memory)) as raw:
            yield raw
        return
    with tempfile.TemporaryDirectory(prefix="sapwood-") as folder:
        copy, file = Path(folder, "data"), name_of(path)
        if copy_as_utf8(path, dialect, copy) == Format.LIBSVM:
            yield read_libsvm(copy, file, dialect.first_index or 0)
            return
        with closing(connect(Path(folder))) as database:
            yield read_csv(database, copy, file, dialect, header_hints)


def training_rows(
    source: Source, dialect: Dialect, roles: Roles, classifies: bool | None, streams: bool = False
) -> Rows:
    """`classifies` is None if the task will be inferred. With `streams`, X stays on disk."""
    if isinstance(source, SparseFile):
        return _sparse_rows(source, roles, source.matrix.shape[1])
    return _with_related(
        _table_rows(source, dialect, roles, classifies, streams), source, dialect, roles
    )


def _with_related(rows: Rows, raw: RawTable, dialect: Dialect, roles: Roles) -> Rows:
    """Adds the ranks of the groups and of the time, and the names that the model has for them."""
    columns: dict[str, Column] = {}
    names: dict[str, str] = {}
    for role in ("group", "time"):
        for position in roles.positions(raw, role):
            names[role] = raw.names[position] if raw.has_header else f"column_{position}"
            if isinstance(rows.X, ReadTable) and names[role] in (features := rows.X.names or []):
                columns[role] = rows.X.column(features.index(names[role]))
            else:
                reader = ColumnReader(raw, position, dialect, may_be_text=True)
                columns[role] = reader.categories() if role == "group" else reader.inferred()
            raw.require_role(position, role, columns[role])
    if not columns:
        return rows
    table = ReadTable.of(
        rows.locations.file, len(rows), list(columns.values()), list(names.values())
    )
    groups, time, _ = read_related(table, names.get("group"), names.get("time"), None)
    named = NamedColumns(names.get("group"), None, names.get("time"))
    return replace(rows, groups=groups, time=time, named_columns=named)


def _table_rows(
    source: RawTable, dialect: Dialect, roles: Roles, classifies: bool | None, streams: bool
) -> Rows:
    aside, targets = roles.non_features(source), _target_positions(source, roles)
    categorical, numeric = (set(roles.positions(source, x)) for x in ("categorical", "numeric"))
    both = categorical & numeric | {*roles.positions(source, "time")} & {
        *roles.positions(source, "group")
    }
    for position in [*(x for x in aside if aside.count(x) > 1), *both]:
        raise ValueError(f"{source.title(position)} is given two roles.")

    def read(position: int) -> Column:
        reader = ColumnReader(source, position, dialect, may_be_text=True)
        if position in targets and (classifies is False or source.types[position] == "INTERVAL"):
            return ColumnReader(source, position, dialect).of_kind(Kind.NUMBER)
        if position in aside and position not in targets:
            return _unused(source)
        if position in categorical:
            return reader.categories(are_classes=position in targets)
        return reader.of_kind(Kind.NUMBER) if position in numeric else reader.inferred()

    wanted = sorted({*source.positions, *categorical, *numeric, *roles.positions(source, "time")})
    for position, name in enumerate(source.names):
        if name in source.indexes and position not in wanted + aside:
            warn(
                f"{source.title(position)} is a data frame's index, which is left out. To learn "
                "from it, name it in --numeric or --categorical."
            )
    if not (used := [x for x in wanted if x not in aside]):
        raise ValueError(f"{source.locations.file} has no column to learn from.")
    if source.has_header:
        names = [source.names[position] for position in used]
        source.find(names, "Training")
    else:
        used = [x for x in source.positions if x not in targets]
        names = [f"{'unused' if x in aside else 'column'}_{x}" for x in used]
    if streams and isinstance(source, ParquetTable):
        are_empty: list[bool] = []

        # Inferring a kind needs all of a column's cells, so load one column at a time.
        def feature(position: int) -> Feature:
            column = read(position)
            are_empty.append(column.is_empty())
            return feature_of(source.names[position], column)

        labels = _read_all(read, targets)
        schema = Schema(_read_all(feature, used), named=True, was_empty=are_empty.__getitem__)
        expected = ExpectedColumns(schema, [], len(targets))
        return _rows_with_roles(
            source, dialect, roles, _stream(expected, source, dialect, used), labels
        )
    source = source.only([*targets, *used])
    columns = _read_all(read, [*targets, *used])
    X = ReadTable.of(source.locations.file, len(source), columns[len(targets) :], names)
    rows = _rows_with_roles(source, dialect, roles, X, columns[: len(targets)])
    return (
        _with_declared_levels(rows, source.files, targets)
        if isinstance(source, ParquetTable)
        else rows
    )


def _with_declared_levels(rows: Rows, files: ParquetFiles, targets: list[int]) -> Rows:
    """Adds the levels that Parquet categoricals declare. ID3, C4.5 and CHAID use their order."""

    def listing(place: int) -> Any:
        name, column = rows.X.names[place], rows.X.column(place)
        levels = files.levels(name) if column.kind == Kind.TEXT else []
        return pd.Categorical([], levels, column.ordered) if levels else None

    is_text = rows.y.ndim == 1 and rows.y.dtype == object
    classes = files.levels(files.names[targets[0]]) if is_text else []
    return replace(rows, X=replace(rows.X, native_column=listing), classes=classes)


def rows_like(
    expected: ExpectedColumns, source: Source, dialect: Dialect, roles: Roles, streams: bool = False
) -> Rows:
    """Each column is read as the kind that it was in training. `streams` allows a Stream."""
    features = expected.schema.features
    if isinstance(source, SparseFile):
        rows = _sparse_rows(source, roles, len(features))
        if expected.schema.named:
            warn(f"{source.locations.file} names no columns, so the training order is assumed.")
            columns = [array_column("", x) for x in rows.X.toarray().T]
            return replace(
                rows,
                X=ReadTable.of(rows.locations.file, len(rows), columns, expected.feature_names()),
            )
        return rows

    is_by_position = expected.file_positions() is not None
    is_guess = source.separator and source.has_header and dialect.header is None
    if is_guess and (is_by_position or not expected.schema.named):
        warn(
            f"{source.locations.file} is taken to have a header. If it has none, give --no-header."
        )
    positions = _feature_positions(expected, source, roles)
    X: Stream | ReadTable
    if streams and isinstance(source, ParquetTable) and _can_stream(expected, source, positions):
        X = _stream(expected, source, dialect, positions)
    else:
        X = _table_like(expected, source, dialect, positions)
    targets = _target_positions(source, roles) if roles.target else []
    if targets and len(targets) != expected.targets:
        raise ValueError(
            f"The model has {counted(expected.targets, 'target')}. Give each a --target."
        )
    labels = []
    for place, position in enumerate(targets):
        known: list[Any] = expected.classes[place].tolist() if expected.classes else [0]
        kind = Kind.TEXT if isinstance(known[0], str) else Kind.NUMBER
        reader = ColumnReader(source, position, dialect, is_legacy=expected.is_legacy)
        labels.append(reader.of_kind(kind, known))
    return _rows_with_roles(source, dialect, roles, X, labels)


def batches_like(
    expected: ExpectedColumns, source: Source, dialect: Dialect, roles: Roles
) -> Iterator[Rows]:
    """As `rows_like`, but Parquet comes a batch at a time."""
    sources: Iterable[Source] = [source]
    if isinstance(source, ParquetTable) and _can_stream(
        expected, source, positions := _feature_positions(expected, source, roles)
    ):
        others = roles.positions(source, "target", "weight", "query", "offset", "keep")
        sources = source.batches(positions + others)
    return (rows_like(expected, each, dialect, roles) for each in sources)


def _can_stream(expected: ExpectedColumns, raw: RawTable, positions: list[int]) -> bool:
    """False if dates are text, since telling days from months may take the whole column."""
    return all(
        raw.types[position] != "VARCHAR" or feature.value_kind in (Kind.NUMBER, Kind.TEXT)
        for feature, position in zip(expected.schema.features, positions, strict=True)
    )


def _stream(
    expected: ExpectedColumns, whole: ParquetTable, dialect: Dialect, positions: list[int]
) -> Stream:
    def read() -> Iterator[ReadTable]:
        batches = whole.batches(positions)
        return (_table_like(expected, raw, dialect, positions) for raw in batches)

    return Stream(expected.schema, len(whole), read)


def _table_like(
    expected: ExpectedColumns, raw: RawTable, dialect: Dialect, positions: list[int]
) -> ReadTable:
    def read(index: int) -> Column:
        feature, was_empty = expected.schema.features[index], expected.schema.was_empty
        if feature.name.startswith("unused_") and is_by_position:
            return _unused(raw)
        reader = ColumnReader(raw, positions[index], dialect, is_legacy=expected.is_legacy)
        try:
            return reader.like(feature)
        except ValueError:
            if not (was_empty and was_empty(index)):
                raise
            return _unused(raw, np.nan)

    raw, is_by_position = raw.only(positions), expected.file_positions() is not None
    columns = _read_all(read, range(len(positions)))
    table: ReadTable = ReadTable.of(
        raw.locations.file, len(raw), columns, expected.feature_names() or None
    )
    return table


def _read_all(read: Callable[[_T], _Read], items: Sequence[_T]) -> list[_Read]:
    """Reports the errors of several columns together, so that the user can fix them in one go."""
    columns, errors = [], []
    for item in items:
        try:
            columns.append(read(item))
        except ValueError as error:
            errors.append(str(error))
            if len(errors) == _MAX_ERRORS:
                break
    if errors:
        raise ValueError("\nAlso, ".join(errors))
    return columns


def _unused(raw: RawTable, value: float = 0.0) -> Column:
    return array_column("", np.broadcast_to(value, len(raw)))


def _target_positions(raw: RawTable, roles: Roles) -> list[int]:
    if not roles.target:
        raise ValueError(
            f"Give --target, the column to predict. {raw.locations.file} has "
            f"{listed([name for name in raw.names if name])}."
        )
    refuse_totals(raw)
    return roles.positions(raw, "target")


def _feature_positions(expected: ExpectedColumns, raw: RawTable, roles: Roles) -> list[int]:
    count, places = len(expected.schema.features), expected.file_positions()
    if raw.has_header and expected.schema.named:
        return raw.find(expected.feature_names(), "The model")
    if places and max(places) < len(raw.names) == count + expected.targets:
        return places
    aside = roles.non_features(raw)
    if len(left := [x for x in raw.positions if x not in aside]) != count:
        raise ValueError(
            f"The model takes {counted(count, 'column')} by position, but {raw.locations.file} "
            f"gives it {len(left):,}." + " Name the others with --ignore." * (len(left) > count)
        )
    return left


def _rows_with_roles(
    raw: RawTable, dialect: Dialect, roles: Roles, X: Any, targets: list[Column]
) -> Rows:
    def vector(role: str, columns: Sequence[Column] | None = None) -> Array | None:
        found = []
        for place, position in enumerate(roles.positions(raw, role)):
            reader = ColumnReader(raw, position, dialect)
            if role == "query":
                column: Column = reader.categories()
            else:
                column = columns[place] if columns else reader.of_kind(Kind.NUMBER)
            found.append(_role_values(raw, position, role, column))
        if len({each.dtype.kind in "OU" for each in found}) > 1:
            found = [(x.astype(np.int64) if are_whole(x) else x).astype(object) for x in found]
        return np.column_stack(found) if found[1:] else found[0] if found else None

    kept = [
        (raw.names[x], ColumnReader(raw, x, dialect).as_written())
        for x in roles.positions(raw, "keep")
    ]
    y = vector("target", targets)
    return Rows(X, raw.locations, y, vector("weight"), vector("offset"), vector("query"), kept)


def _role_values(raw: RawTable, position: int, role: str, column: Column) -> Array:
    raw.require_role(position, role, column)
    if isinstance(column, Categories) and role == "query":
        return column.codes
    values = values_of(column)
    if column.kind == Kind.NUMBER_CATEGORY:
        with suppress(ValueError, OverflowError):  # then the labels stay text
            return values.astype(np.int64)
    return values


def _sparse_rows(source: SparseFile, roles: Roles, width: int) -> Rows:
    file, matrix = source.locations.file, source.matrix
    for role in ("weight", "query", "offset", "group", "time", "numeric", "keep"):
        if getattr(roles, role):
            raise ValueError(f"{file} is LibSVM, which has no column for --{role} to name.")
    if roles.target:
        warn(f"--target is not used: {file} is LibSVM, whose lines start with the target.")
    if matrix.shape[1] > width:
        warn(f"{file} has columns past the model's {width:,}, which are left out.")
    matrix.resize(matrix.shape[0], width)
    matrix.data[np.isin(matrix.indices, sparse_columns(roles.ignore, width))] = 0
    return Rows(matrix, source.locations, source.labels, queries=source.queries)


def sparse_columns(names: Sequence[str], width: int) -> list[int]:
    for name in names:
        if not (name.isdecimal() and int(name) < width):
            raise ValueError(f"A LibSVM column is an index from 0 to {width - 1}, not {name!r}.")
    return list(map(int, names))
