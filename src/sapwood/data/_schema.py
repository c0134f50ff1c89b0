"""A model's schema: the columns that it was trained on, and the matching of any table to them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import repeat, starmap
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sapwood import _core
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
    rounded_level,
    were_rounded,
)
from sapwood.data._frames import pandas_record
from sapwood.data._gpu import array_module, on_host
from sapwood.data._source import PartsSource, Reader, Source, column_source, matrix_source
from sapwood.data._tables import Table, as_passed
from sapwood.data._time_text import as_times
from sapwood.data._warnings import warn

# Each feature's fields, or the number of features if all are plain.
FeatureFields: TypeAlias = Sequence[tuple[str, int, Sequence[str], bool, int]] | int

SchemaFields: TypeAlias = tuple[FeatureFields, bool]  # and whether the columns have names

# Trees split an ordered column's codes as they do numbers, so a missing one is NaN.
ORDERED_FORM = Form(np.dtype(np.float64), 0)


class Feature(NamedTuple):
    name: str
    kind: Kind = Kind.NUMBER
    levels: Sequence[str] = ()
    ordered: bool = False  # whether the levels run from lowest to highest
    date_order: int = 0  # the core's DateOrder, by which its text is read

    @property
    def value_kind(self) -> Kind:
        """The kind of the raw values, which for a numbered category are numbers or times."""
        if self.kind != Kind.NUMBER_CATEGORY:
            return Kind.TEXT if self.kind == Kind.FREE_TEXT else self.kind
        return kind_of_level(self.levels[0]) if self.levels else Kind.NUMBER


def plain_names(width: int) -> list[str]:
    """For columns that have no names of their own."""
    return [f"x{position}" for position in range(width)]


@dataclass(frozen=True)
class PlainFeatures(Sequence[Feature]):
    """Columns of numbers with no names. There may be millions, so each is made when asked for."""

    width: int

    def __len__(self) -> int:
        return self.width

    def __getitem__(self, index: Any) -> Any:
        found = range(self.width)[index]
        return [self[i] for i in found] if isinstance(found, range) else Feature(f"x{found}")


@dataclass(frozen=True)
class Schema:
    features: Sequence[Feature]
    named: bool  # whether columns are matched by name, and not by position
    # Whether a column had no value in training. Its kind is then a guess, and it may hold anything.
    was_empty: Callable[[int], bool] | None = field(default=None, compare=False)

    @classmethod
    def from_fields(cls, features: FeatureFields, named: bool) -> "Schema":
        if isinstance(features, int):
            return cls.of_numbers(features)
        return cls([Feature(x[0], Kind(x[1]), *x[2:]) for x in features], named)

    @classmethod
    def of(cls, trained: _core.Model | _core.Dataset) -> "Schema":
        @cache
        def empty() -> list[bool]:  # called only if a column does not conform
            return trained.empty_columns()

        return replace(cls.from_fields(*trained.schema()), was_empty=lambda index: empty()[index])

    @classmethod
    def of_numbers(cls, width: int) -> "Schema":
        """Columns of plain numbers, matched by position."""
        return cls(PlainFeatures(width), named=False)

    @classmethod
    def outline(cls, table: Table) -> "Schema":
        """The table's columns, as if all held numbers."""
        if table.names is None:
            return cls.of_numbers(table.width)
        find_columns(table, table.names, "Training")
        return cls(list(map(Feature, table.names)), named=True)

    def fields(self) -> SchemaFields:
        features = self.features
        return len(features) if isinstance(features, PlainFeatures) else features, self.named

    @cached_property
    def categorical(self) -> dict[int, Feature]:
        """The features that are categorical, by position."""
        listed = () if isinstance(self.features, PlainFeatures) else self.features
        return {i: feature for i, feature in enumerate(listed) if feature.kind.is_categorical}

    def number_categories(self) -> list[str] | list[int] | None:
        """The value of `categorical_features` that gives this schema."""
        places = [i for i, x in self.categorical.items() if x.kind == Kind.NUMBER_CATEGORY]
        return self.marking(places) or None

    def require_categories(self, heading: Table, categorical_features: Any) -> None:
        """A Dataset, or an earlier model, has already settled each column's kind."""
        marked = marked_columns(heading, "categorical_features", categorical_features)
        if not all(self.features[i].kind.is_categorical for i in marked):
            raise ValueError(
                "categorical_features is not what the Dataset or the earlier model was made with."
            )

    def marking(self, places: list[int]) -> list[str] | list[int]:
        """The value of an argument that marks these columns."""
        return [self.features[i].name for i in places] if self.named else places

    def heading(self) -> Table:
        """A table with these columns and no rows, for resolving arguments that name columns."""
        names = [feature.name for feature in self.features] if self.named else None
        return Table(
            "X", 0, len(self.features), lambda *_: Numbers(Kind.NUMBER, "", _all_missing), names
        )

    def match(
        self, table: Table, owner: str, keep: Mask | None = None, forms: Sequence[Form | None] = ()
    ) -> Source:
        """Reads `table` as the training table was read. `owner` names the estimator in errors.

        `forms` gives each column's storage type, so that all the parts of one table agree.
        """
        if table.parts is not None:
            return PartsSource(table, keep, partial(self.match, owner=owner))
        table = table.as_learnt(self) if table.as_learnt else table
        positions = self.positions(table, owner)
        if table.matrix is not None and self.all_numbers:
            own = Form(readable(np.empty(0, table.matrix.dtype)).dtype, 0)
            if all(form == own for form in forms):
                return matrix_source(table.matrix, keep)
        readers = [*starmap(self.reader, enumerate(self._columns_at(table, positions, keep)))]
        readers = [*map(_held_as, readers, forms)] or readers
        return column_source(table, readers, keep, self.is_read_on_host)

    def record_in(self, table: Table) -> Any:
        """A table of one row as Python values, or None if those would lose a column's type."""
        if table.pandas_frame is None or not self.named:
            return table.record
        return pandas_record(table.pandas_frame, table.names or [], self._categorical_names)

    def columns(self, table: Table, owner: str) -> Iterator[Column]:
        """The column of `table` for each feature."""
        return self._columns_at(table, self.positions(table, owner))

    def _columns_at(
        self, table: Table, positions: Sequence[int], keep: Mask | None = None
    ) -> Iterator[Column]:
        for index, (feature, position) in enumerate(zip(self.features, positions, strict=True)):
            try:
                column = conform(table.title(position), table.column(position), feature, keep)
            except (TypeError, ValueError):
                if self.was_empty is None or not self.was_empty(index):
                    raise
                column = Numbers(feature.kind, "", _all_missing)
            yield column

    def reader(self, index: int, column: Column) -> Reader:
        if not isinstance(column, Categories):
            return column.read
        if self.features[index].kind == Kind.FREE_TEXT:
            texts, codes = np.array([*column.levels, None], object), on_host(column.codes)
            return lambda rows: Values(texts[codes[rows]])
        known, ordered = self._level_ids[index], self.features[index].ordered
        gap, dtype = (np.nan, ORDERED_FORM.dtype) if ordered else (-1, code_type(len(known)))
        places = [*map(known.get, column.levels, repeat(gap)), gap]
        ids = array_module(column.codes).array(places, dtype)
        return lambda rows: Values(ids[column.codes[rows]])

    @cached_property
    def all_numbers(self) -> bool:
        features = self.features
        return isinstance(features, PlainFeatures) or all(x.kind == Kind.NUMBER for x in features)

    @cached_property
    def has_free_text(self) -> bool:
        return not self.all_numbers and any(x.kind == Kind.FREE_TEXT for x in self.features)

    @cached_property
    def is_read_on_host(self) -> bool:
        """Only the host reads free text, and times, which a table on a GPU can hold as text."""
        return self.has_free_text or (
            not self.all_numbers and any(x.kind.is_time for x in self.features)
        )

    @cached_property
    def _categorical_names(self) -> set[str]:
        return {x.name for x in self.features if x.kind.is_categorical or x.kind == Kind.FREE_TEXT}

    @cached_property
    def _level_ids(self) -> list[dict[str, int]]:
        return [{level: i for i, level in enumerate(feature.levels)} for feature in self.features]

    def positions(self, table: Table, owner: str) -> Sequence[int]:
        if self.named and table.names is not None:
            return find_columns(table, [feature.name for feature in self.features], "The model")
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


def _held_as(read: Reader, form: Form | None) -> Reader:
    return read if form is None else lambda rows: read(rows).held_as(form)


def conform(title: str, column: Column, feature: Feature, keep: Mask | None = None) -> Column:
    """The column as the feature's kind. Text need read as times only in the rows of `keep`."""
    if feature.kind == Kind.NUMBER_CATEGORY and column.kind != Kind.TEXT:
        found = column.categories()
        held, holds = ([kind_of_level(x) for x in side.levels[:1]] for side in (feature, found))
        if held and holds and held != holds:
            raise ValueError(
                f"{title} held categories of {held[0].phrase} in training but holds "
                f"{holds[0].phrase} here. Convert it, or train on these."
            )
        if found.is_unrounded and were_rounded(feature.levels):
            return replace(found, levels=list(map(rounded_level, found.levels)), is_unrounded=False)
        return found
    if column.kind == feature.kind:
        return column
    if (column.kind, feature.kind) == (Kind.TEXT, Kind.FREE_TEXT):
        return replace(column, kind=Kind.FREE_TEXT)
    if column.is_empty():  # readers can only guess the type of a column with no values
        return (
            column
            if isinstance(column, Numbers)
            else Numbers(feature.kind, "nothing", _all_missing)
        )
    if feature.kind.is_time and isinstance(column, Categories) and column.kind == Kind.TEXT:
        return as_times(title, column, feature.kind, feature.date_order, keep)
    wanted = Kind.TEXT if feature.kind == Kind.FREE_TEXT else feature.kind
    raise ValueError(
        f"{title} held {feature.kind.phrase} in training but holds {column.type_name} here. "
        f"Convert it to {wanted.phrase}, or train on {column.kind.phrase}."
    )


def _all_missing(rows: slice) -> Values:
    return Values(np.broadcast_to(np.nan, rows.stop - rows.start))


def find_columns(table: Table, wanted: Sequence[str], needed_by: str) -> list[int]:
    names = table.names or []
    positions = {name: position for position, name in enumerate(names)}
    if absent := [name for name in wanted if name not in positions]:
        more = f", and {len(absent) - 5} more" if len(absent) > 5 else ""
        raise ValueError(
            f"{needed_by} needs columns that {table.argument} lacks: "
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
    """The positions of the columns that an argument gives by name, by position or as a mask.

    The argument counts any column of groups, which the result leaves out.
    """
    if (whole := as_passed(table)) is table:
        return _marked(table, argument, given)
    gone = find_columns(whole, [str(table.named_columns.groups_name)], "groups")[0]
    return {i - (i > gone) for i in _marked(whole, argument, given) - {gone}}


def _marked(table: Table, argument: str, given: Any) -> set[int]:
    by_type = isinstance(given, str) and (argument, given) == ("categorical_features", "from_dtype")
    if given is None or by_type:
        return set()
    items: list[Any] = list(given) if np.iterable(given) and not isinstance(given, str) else [None]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) == table.width:
            return set(np.flatnonzero(items).tolist())
    elif all(isinstance(item, str) for item in items):
        return set(find_columns(table, items, argument))
    elif all(isinstance(item, Integral) and 0 <= int(item) < table.width for item in items):
        return {_unambiguous(table, argument, int(item)) for item in items}
    raise ValueError(
        f"{argument} is {given!r}, but it must be a list of column names, a list of "
        f"positions from 0 to {table.width - 1}, or a mask of {table.width} booleans."
    )
