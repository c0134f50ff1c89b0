"""A model's schema: learnt from the training table, and matched to every later one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from itertools import repeat, starmap
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from sapwood.data._arrays import readable
from sapwood.data._columns import (
    Categories,
    Column,
    Form,
    Kind,
    Mask,
    Numbers,
    Values,
    code_type,
    kind_of_level,
)
from sapwood.data._frames import pandas_record
from sapwood.data._gpu import array_module
from sapwood.data._number_text import warn_of_numbers_as_text
from sapwood.data._source import PartsSource, Reader, Source, column_source, matrix_source
from sapwood.data._tables import Table
from sapwood.data._warnings import warn


class Feature(NamedTuple):
    name: str
    kind: Kind = Kind.NUMBER
    levels: Sequence[str] = ()

    @property
    def value_kind(self) -> Kind:
        """That of the raw values, which for a numbered category are numbers or times."""
        if self.kind != Kind.NUMBER_CATEGORY:
            return self.kind
        return kind_of_level(self.levels[0]) if self.levels else Kind.NUMBER


def plain_names(width: int) -> list[str]:
    """For columns that have no names of their own."""
    return [f"x{position}" for position in range(width)]


@dataclass(frozen=True)
class Schema:
    features: Sequence[Feature]
    named: bool  # whether columns are matched by name, and not by position

    @classmethod
    def from_fields(
        cls, features: Sequence[tuple[str, int, Sequence[str]]], named: bool
    ) -> "Schema":
        return cls([Feature(name, Kind(kind), levels) for name, kind, levels in features], named)

    @classmethod
    def of_numbers(cls, width: int) -> "Schema":
        """Columns of plain numbers, matched by position."""
        return cls(list(map(Feature, plain_names(width))), named=False)

    @classmethod
    def outline(cls, table: Table) -> "Schema":
        """The table's columns, as if all held numbers."""
        _find_columns(table, table.names or [], "Training")
        names = table.names or plain_names(table.width)
        return cls(list(map(Feature, names)), named=table.names is not None)

    def fields(self) -> tuple[Sequence[Feature], bool]:
        return self.features, self.named

    def number_categories(self) -> list[str] | list[int] | None:
        """The value of `categorical_features` that gives this schema."""
        places = [i for i, f in enumerate(self.features) if f.kind == Kind.NUMBER_CATEGORY]
        return self.marking(places) or None

    def marking(self, places: list[int]) -> list[str] | list[int]:
        """The value of an argument that marks these columns."""
        return [self.features[i].name for i in places] if self.named else places

    def heading(self) -> Table:
        """The columns with no rows, for arguments to mark."""
        names = [feature.name for feature in self.features] if self.named else None
        return Table("X", 0, len(self.features), lambda *_: Numbers(Kind.NUMBER, "", _gaps), names)

    def match(
        self, table: Table, owner: str, keep: Mask | None = None, forms: Sequence[Form | None] = ()
    ) -> Source:
        """Reads `table` as the training table was read. `owner` names the estimator in errors.

        `forms` says how to hold each column, where the parts of one table must be alike.
        """
        if table.parts is not None:
            return PartsSource(table, keep, partial(self.match, owner=owner))
        positions = self.positions(table, owner)
        if table.matrix is not None and self.all_numbers:
            own = Form(readable(np.empty(0, table.matrix.dtype)).dtype, 0)
            if all(form == own for form in forms):
                return matrix_source(table.matrix, keep)
        readers = [*starmap(self.reader, enumerate(self._columns_at(table, positions)))]
        return column_source(table, [*map(_held_as, readers, forms)] or readers, keep)

    def record_in(self, table: Table) -> Any:
        """A table of one row as Python values, or None unless those mean what the columns do."""
        if table.pandas_frame is None or not self.named:
            return table.record
        return pandas_record(table.pandas_frame, table.names or [], self._categorical_names)

    def columns(self, table: Table, owner: str) -> Iterator[Column]:
        """The column of `table` for each feature."""
        return self._columns_at(table, self.positions(table, owner))

    def _columns_at(self, table: Table, positions: Sequence[int]) -> Iterator[Column]:
        for feature, position in zip(self.features, positions, strict=True):
            yield conform(table.title(position), table.column(position), feature)

    def extended(self, table: Table, owner: str, keep: Mask | None) -> "Schema":
        """With any categories that are new in `table`, after the known ones."""
        features = list(self.features)
        for index, position in enumerate(self.positions(table, owner)):
            feature = features[index]
            if not feature.kind.is_categorical:
                continue
            seen = levels_seen(
                conform(table.title(position), table.column(position), feature), keep
            )
            new = [level for level in seen if level not in self._level_ids[index]]
            require_unicode(table.title(position), new)
            features[index] = feature._replace(levels=[*feature.levels, *new])
        return Schema(features, self.named)

    def reader(self, index: int, column: Column) -> Reader:
        if not isinstance(column, Categories):
            return column.read
        known = self._level_ids[index]
        places = [*map(known.get, column.levels, repeat(-1)), -1]
        ids = array_module(column.codes).array(places, code_type(len(known)))
        return lambda rows: Values(ids[column.codes[rows]])

    @cached_property
    def all_numbers(self) -> bool:
        return all(feature.kind == Kind.NUMBER for feature in self.features)

    @cached_property
    def _categorical_names(self) -> set[str]:
        return {x.name for x in self.features if x.kind.is_categorical}

    @cached_property
    def _level_ids(self) -> list[dict[str, int]]:
        return [{level: i for i, level in enumerate(feature.levels)} for feature in self.features]

    def positions(self, table: Table, owner: str) -> Sequence[int]:
        if self.named and table.names is not None:
            return _find_columns(table, [feature.name for feature in self.features], "The model")
        if table.width != len(self.features):
            raise ValueError(
                f"{table.argument} has {table.width} features, but {owner} is expecting "
                f"{len(self.features)} features as input."
            )
        if self.named and table.record is None:
            warn(
                f"{table.argument} does not have valid feature names, but {owner} was fitted with "
                "feature names. Its columns are taken in the training order.",
            )
        return range(table.width)


class Survey:
    """A training table's schema, from the rows that `keep` marks, and its columns as read once.

    With `as_declared`, a column whose type lists its categories keeps that list, in its order.
    """

    def __init__(
        self, table: Table, categorical_features: Any, keep: Mask | None, as_declared: bool = False
    ) -> None:
        marked = marked_columns(table, "categorical_features", categorical_features)
        self.schema = Schema.outline(table)
        self._table = table
        self._columns: list[Column] = []
        if table.matrix is not None and not marked:
            return
        features = []
        for position, (name, *_) in enumerate(self.schema.features):
            column = table.column(position)
            if position in marked:
                column = column.categories()
            self._columns.append(column)
            declared = table.declared(position) if as_declared else None
            levels = declared.levels if declared else levels_seen(column, keep)
            features.append(Feature(name, column.kind, levels))
            require_unicode(table.title(position), [name, *features[-1].levels])
            if position not in marked:
                warn_of_numbers_as_text(table.title(position), column, levels)
        self.schema = Schema(features, named=table.names is not None)

    def source(self, keep: Mask | None) -> Source:
        if not self._columns:
            return matrix_source(self._table.matrix, keep)
        readers = [self.schema.reader(index, column) for index, column in enumerate(self._columns)]
        return column_source(self._table, readers, keep)


def levels_seen(column: Column, keep: Mask | None) -> list[str]:
    """Sorted, so that neither the order of the rows nor the declared categories shape the model."""
    if not isinstance(column, Categories):
        return []
    xp = array_module(column.codes)
    seen = xp.zeros(len(column.levels) + 1, bool)
    codes = column.codes if keep is None else column.codes[keep]
    seen[codes.astype(np.int32)] = True  # CuPy before 14.2 wraps -1 round in the codes' own type
    levels = {column.levels[code] for code in xp.flatnonzero(seen[:-1]).tolist()}
    return sorted_levels(levels, column.kind)


def sorted_levels(levels: Iterable[str], kind: Kind) -> list[str]:
    if kind == Kind.TEXT:
        return sorted(levels)
    return sorted(levels, key=lambda level: Decimal(level.partition(" ")[0]))


def _held_as(read: Reader, form: Form | None) -> Reader:
    return read if form is None else lambda rows: read(rows).held_as(form)


def require_unicode(title: str, texts: list[str]) -> None:
    try:
        "".join(texts).encode()
    except UnicodeEncodeError as error:
        culprit = error.object[error.start]
        raise ValueError(f"{title} holds {culprit!r}, which is not valid Unicode.") from None


def conform(title: str, column: Column, feature: Feature) -> Column:
    if feature.kind == Kind.NUMBER_CATEGORY and column.kind != Kind.TEXT:
        found = column.categories()
        held, holds = ([kind_of_level(x) for x in side.levels[:1]] for side in (feature, found))
        if held and holds and held != holds:
            raise ValueError(
                f"{title} held categories of {held[0].phrase} in training but holds "
                f"{holds[0].phrase} here. Convert it, or train on these."
            )
        return found
    if column.kind == feature.kind:
        return column
    if column.is_empty():  # readers can only guess the type of a column with no values
        return column if isinstance(column, Numbers) else Numbers(feature.kind, "nothing", _gaps)
    raise ValueError(
        f"{title} held {feature.kind.phrase} in training but holds {column.type_name} here. "
        f"Convert it to {feature.kind.phrase}, or train on {column.kind.phrase}."
    )


def _gaps(rows: slice) -> Values:
    return Values(np.broadcast_to(np.nan, rows.stop - rows.start))


def _find_columns(table: Table, wanted: Sequence[str], needer: str) -> list[int]:
    names = table.names or []
    positions = {name: position for position, name in enumerate(names)}
    if absent := [name for name in wanted if name not in positions]:
        more = f", and {len(absent) - 5} more" if len(absent) > 5 else ""
        raise ValueError(
            f"{needer} needs columns that {table.argument} lacks: "
            f"{', '.join(map(repr, absent[:5]))}{more}."
        )
    if len(positions) < len(names):
        counts = Counter(names)
        for name in wanted:
            if counts[name] > 1:
                raise ValueError(
                    f"{table.argument} has {counts[name]} columns named {name!r}. Rename them."
                )
    return [positions[name] for name in wanted]


def _unambiguous(table: Table, argument: str, position: int) -> int:
    if table.names and table.names[position] != str(position) and str(position) in table.names:
        raise ValueError(
            f"{argument} holds {position}, which is one column's position and another's "
            f"name. Give names as text: {table.names[position]!r} or '{position}'."
        )
    return position


def marked_columns(table: Table, argument: str, given: Any) -> set[int]:
    """The positions of the columns that an argument gives by name, by position or as a mask."""
    by_type = isinstance(given, str) and (argument, given) == ("categorical_features", "from_dtype")
    if given is None or by_type:
        return set()
    items: list[Any] = list(given) if np.iterable(given) and not isinstance(given, str) else [None]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) == table.width:
            return set(np.flatnonzero(items).tolist())
    elif all(isinstance(item, str) for item in items):
        return set(_find_columns(table, items, argument))
    elif all(isinstance(item, Integral) and 0 <= int(item) < table.width for item in items):
        return {_unambiguous(table, argument, int(item)) for item in items}
    raise ValueError(
        f"{argument} is {given!r}, but it must be a list of column names, a list of "
        f"positions from 0 to {table.width - 1}, or a mask of {table.width} booleans."
    )
