"""The parsed rows of a file, in a form that every estimator accepts."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from sapwood.data._columns import Array, Categories, Column, Kind, Mask
from sapwood.data._schema import Feature, Schema, plain_names
from sapwood.data._tables import NamedColumns, Table, table_of_parts
from sapwood.files._raw_table import Locations, values_of


class ReadTable(Table):
    """A table of parsed columns. It supports row indexing, which scikit-learn's stacking needs."""

    @classmethod
    def of(cls, file: str, rows: int, columns: Sequence[Column], names: list[str] | None) -> Any:
        return cls(file, rows, len(columns), lambda _, position: columns[position], names)

    @property
    def columns(self) -> list[Column]:
        return list(map(self.column, range(self.width)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.width

    def __getitem__(self, key: Any) -> Any:
        rows = np.arange(self.rows)[key[0] if isinstance(key, tuple) else key]
        some = self.of(self.argument, len(rows), [_take(x, rows) for x in self.columns], self.names)
        return replace(some, native_column=self.native_column)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """For a stack that passes the columns through to its final estimator."""
        return np.asarray(np.column_stack(list(map(values_of, self.columns))), dtype)


class FileError(ValueError):
    """An error in a streamed file, raised during a fit or a score. It already names its row."""


@dataclass(frozen=True)
class Stream:
    """Columns that stay in their files, and are read a batch at a time on each pass."""

    schema: Schema
    rows: int
    read: Callable[[], Iterator[ReadTable]]

    def parts(self) -> Iterator[tuple[slice, ReadTable]]:
        done = 0
        try:
            for part in self.read():
                yield slice(done, done := done + part.rows), part
        except ValueError as error:
            raise FileError(str(error)) from None

    def table(self) -> Table:
        """The stream as a lazy table, from which a booster can predict."""
        heading = self.schema.heading()
        return table_of_parts("X", self.rows, heading, lambda: (x for _, x in self.parts()))

    def __getitem__(self, keep: Mask) -> "Stream":
        def read() -> Iterator[ReadTable]:
            return (part[keep[rows]] for rows, part in self.parts() if keep[rows].any())

        return Stream(self.schema, int(keep.sum()), read)


def feature_of(name: str, column: Column) -> Feature:
    """The readers mark all text as categories, unless it looks like free text."""
    if not isinstance(column, Categories):
        return Feature(name, column.kind, date_order=column.date_order)
    if column.type_name == "text":
        return Feature(name, Kind.FREE_TEXT)
    return Feature(name, column.kind, column.levels, column.ordered)


def are_whole(values: Array) -> bool:
    if values.dtype.kind != "f":
        return values.dtype.kind in "iu"
    return bool(((values == np.round(values)) & (np.abs(values) < 2**53)).all())


def _take(column: Column, rows: Array) -> Column:
    if isinstance(column, Categories):
        return column.take(rows, column.type_name)
    return column.take(rows)


@dataclass(frozen=True)
class Rows:
    X: Any  # a ReadTable, a Stream, or a CSR matrix
    locations: Locations
    y: Any = None  # a column for each target, if there are several
    weights: Array | None = None
    offsets: Array | None = None
    queries: Array | None = None
    kept: list[tuple[str, Array]] = field(default_factory=list)
    classes: Sequence[str] = ()  # in the order that a Parquet categorical declares, if any
    groups: Array | None = None  # ranks, as is the time
    time: Array | None = None
    named_columns: NamedColumns = NamedColumns()  # noqa: RUF009

    def __len__(self) -> int:
        return len(self.locations.numbers)

    def take(self, rows: Array) -> "Rows":
        names = ("X", "y", "weights", "offsets", "queries", "groups", "time")
        vectors = {name: getattr(self, name) for name in names}
        some = {name: x[rows] for name, x in vectors.items() if x is not None}
        return replace(self, locations=self.locations.take(rows), kept=[], **some)

    def predicted(self, method: Callable[..., Array]) -> Array:
        """What a model's `predict` or the like gives for these rows."""
        if not isinstance(self.X, Stream):
            return method(self.X, **self.for_predict())
        given = self.for_predict().items()
        found = [method(X, **{k: x[rows] for k, x in given}) for rows, X in self.X.parts()]
        return np.concatenate(found)

    def schema(self) -> Schema:
        if isinstance(self.X, Stream):
            return self.X.schema
        if not isinstance(self.X, ReadTable):
            return Schema.of_numbers(self.X.shape[1])
        pairs = zip(self.X.names or plain_names(self.X.width), self.X.columns, strict=True)
        features = [feature_of(name, x)._replace(ordered=False) for name, x in pairs]
        return Schema(features, self.X.names is not None, lambda i: self.X.column(i).is_empty())

    def y_for_fit(self) -> Any:
        return pd.Categorical(self.y, self.classes) if self.classes else self.y

    def for_fit(self, suffix: str = "") -> dict[str, Any]:
        """The arguments of `fit` and `score`, besides X and y, that these rows have."""
        given = {"sample_weight": self.weights, "offset": self.offsets, "qid": self.queries}
        return {name + suffix: x for name, x in given.items() if x is not None}

    def for_training(self) -> dict[str, Any]:
        """Those, and the arguments that only the rows to learn from have."""
        given = {"groups": self.groups, "time": self.time}
        return self.for_fit() | {name: x for name, x in given.items() if x is not None}

    def with_names(self, X: Any) -> Any:
        """X or a part of it, marked so that the model records its columns of groups and time."""
        return replace(X, named_columns=self.named_columns) if isinstance(X, Table) else X

    def for_predict(self) -> dict[str, Any]:
        return {} if self.offsets is None else {"offset": self.offsets}


@contextmanager
def located_errors(rows: Rows, validation: Rows | None = None) -> Iterator[None]:
    """Rewrites an estimator's errors to name roles and lines, not arguments and row indexes."""
    try:
        yield
    except FileError:
        raise
    except ValueError as error:
        match = re.match(r"(y|sample_weight|offset)(_val)? holds", text := str(error))
        locations = (validation if validation and match and match[2] else rows).locations

        def location(found: re.Match[str]) -> str:
            return f"in {locations.of(int(found[1]))}" + (f" of {locations.file}" if match else "")

        if match:
            role = {"y": "target", "sample_weight": "weight"}.get(match[1], match[1])
            text = f"the {role} holds{text[match.end() :]}"
        raise ValueError(re.sub(r"in row (\d+)(?=,|\. )", location, text, count=1)) from None
