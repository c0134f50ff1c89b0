"""A training table, as the core's training layer sees it (`Table` in cpp/train/training_set.hpp).

The core infers the schema, from summaries of the columns that are made here. It then asks for the
rows in that schema's columns.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product, starmap
from typing import Any

import numpy as np

from sapwood import _core
from sapwood.data._arrays import readable
from sapwood.data._columns import TIME_KINDS, Categories, Column, Declared, Form, Kind, Mask
from sapwood.data._frames import is_ordered
from sapwood.data._gpu import array_module
from sapwood.data._messages import require_unicode
from sapwood.data._number_text import warn_of_numbers_as_text
from sapwood.data._schema import ORDERED_FORM, Schema, SchemaFields, conform, marked_columns
from sapwood.data._source import PartsSource, Source, column_source, matrix_source
from sapwood.data._tables import Table, parts_of
from sapwood.data._time_text import form_as_times
from sapwood.data._zones import ZoneRules, ZoneSample


class TableReader:
    """`owner` names the estimator in errors."""

    def __init__(self, table: Table, categorical_features: Any, owner: str) -> None:
        self.table, self.categorical_features, self.owner = table, categorical_features, owner
        # Adds to the columns that are marked as categorical, if a new schema is inferred.
        self.mark_more: Callable[[set[int]], set[int]] = lambda marked: marked
        # A whole table's columns are converted once, if its schema is inferred from them.
        self._columns: list[Column] | None = None
        # For a table in parts: how they hold each column, and under None how they hold a matrix.
        self._forms: defaultdict[int | None, set[tuple[Kind, Form]]] | None = None
        self._checked_for_numbers: set[int] = set()
        # `begin` sets these for each inference.
        self._known = Schema.of_numbers(0)
        self._marked: set[int] = set()
        self._matrix_description = ""
        self._zones: defaultdict[int, ZoneSample] = defaultdict(ZoneSample)

    def columns(self) -> SchemaFields:
        for position, name in enumerate(self.table.names or ()):
            require_unicode(self.table.title(position), [name])
        return Schema.outline(self.table).fields()

    def infer_schema(self, keep: Mask | None, earlier: Schema | None = None) -> Schema:
        """For one worker. An `earlier` schema gains any new categories."""
        builder = self.new_builder(earlier, {})
        self.summarize(keep, builder)
        return Schema.from_fields(*builder.finish())

    def new_builder(
        self, earlier: Schema | None, settings: Mapping[str, Any]
    ) -> _core.SchemaBuilder:
        """`settings` are the core's, and may say which text is free text."""
        columns = earlier.fields() if earlier else self.columns()
        return _core.SchemaBuilder(columns, earlier is not None, self.table.argument, settings)

    def summarize(self, keep: Mask | None, builder: _core.SchemaBuilder) -> None:
        self.begin(builder)
        if self.table.parts is None:
            return self._summarize_whole(keep, builder)
        for part, kept in parts_of(self.table, keep):
            self.add_part(part, kept, builder)
        self.join_parts(builder)

    def begin(self, builder: _core.SchemaBuilder) -> None:
        self._known = Schema.from_fields(*builder.columns())
        self._marked = set()
        if not builder.extends():
            given = marked_columns(self.table, "categorical_features", self.categorical_features)
            self._marked = self.mark_more(given)
        self._forms = None if self.table.parts is None else defaultdict(set)
        self._matrix_description, self._zones = "", defaultdict(ZoneSample)

    def time_zone(self, index: int) -> ZoneRules | None:
        """The zone of a column of zoned times, by the rows that were last summarized."""
        return self._zones[index].rules()

    def _summarize_whole(self, keep: Mask | None, builder: _core.SchemaBuilder) -> None:
        table = self.table
        if builder.extends():
            self._columns, positions = None, self._known.positions(table, self.owner)
            for index, feature in self._known.categorical.items():
                position = positions[index]
                column = conform(table.title(position), table.column(position), feature)
                self._add(builder, index, table, position, column, keep, has_values=True)
            return
        if self._columns is None:
            width = 0 if self._is_plain_matrix(table) else table.width
            self._columns = [self._as_marked(i, table.column(i)) for i in range(width)]
        for index, column in enumerate(self._columns):
            self._add(builder, index, table, index, column, keep, has_values=True)

    def add_part(self, part: Table, keep: Mask | None, builder: _core.SchemaBuilder) -> None:
        assert self._forms is not None
        positions = self._positions_in(part, builder.extends())
        if self._is_plain_matrix(part):
            if part.rows > 0:
                dtype = readable(np.empty(0, part.matrix.dtype)).dtype
                self._forms[None].add((Kind.NUMBER, Form(dtype, 0)))
                self._matrix_description = f"{part.argument} holds {dtype}"
            return
        for index, position in enumerate(positions):
            column, forms = self._as_marked(index, part.column(position)), self._forms[index]
            has_values = part.rows > 0 and not column.is_empty()
            if builder.extends() and has_values:
                column = conform(part.title(position), column, self._known.features[index], keep)
            self._add(builder, index, part, position, column, keep, has_values)
            if part.rows > 0 and not isinstance(column, Categories):
                first = column.read(slice(0, 1))
                forms.add((column.kind, Form(first.array.dtype, first.tick)))
            elif isinstance(column, Categories) and column.type_name == "text":
                forms.update(product(TIME_KINDS, [form_as_times(column)]))

    def join_parts(self, builder: _core.SchemaBuilder) -> None:
        """Shares among the workers how their parts hold each column."""
        assert self._forms is not None
        everyone = self.table.workers.share((self._known.fields(), self._forms, self._zones))
        self._zones = defaultdict(ZoneSample)
        for rank, (columns, forms, zones) in enumerate(everyone):
            if columns != everyone[0][0]:
                raise ValueError(
                    f"{self.table.argument} has other columns on worker {rank} than on worker 0, "
                    "or another order of them."
                )
            for index, more in forms.items():
                self._forms[index] |= more
            for index, zone in zones.items():
                self._zones[index] += zone
        for index in self._forms.keys() if self._matrix_description else ():
            if index is not None:
                builder.add(index, Kind.NUMBER, self._matrix_description, [], [], False, [])

    def hold_as_doubles(self, indices: Iterable[int]) -> None:
        """Those of these features that are numbers then have no origin."""
        assert self._forms is not None
        for index in indices:
            self._forms[index].add((Kind.NUMBER, Form(np.dtype(np.float64), 0)))

    def read(
        self, keep: Mask | None, fields: SchemaFields, any_kind: Sequence[bool] = ()
    ) -> Source:
        schema = Schema.from_fields(*fields)
        if self._columns:  # the schema was inferred from these
            titles = map(self.table.title, range(self.table.width))
            columns = (
                conform(title, column, feature, keep) if feature.kind.is_time else column
                for title, column, feature in zip(
                    titles, self._columns, schema.features, strict=True
                )
            )
            readers = [*starmap(schema.reader, enumerate(columns))]
            return column_source(self.table, readers, keep, schema.is_read_on_host)
        if self._columns is not None:  # or from a matrix of numbers
            return matrix_source(self.table.matrix, keep)
        if self._forms is not None:  # or from the table's parts
            match = partial(schema.match, owner=self.owner, forms=self._common_forms(schema))
            return PartsSource(self.table, keep, match)
        if any_kind:
            schema = replace(schema, was_empty=any_kind.__getitem__)
        return schema.match(self.table, self.owner, keep)

    def _is_plain_matrix(self, table: Table) -> bool:
        return table.matrix is not None and not self._marked and self._known.all_numbers

    def _as_marked(self, index: int, column: Column) -> Column:
        if index not in self._marked:
            return column
        return replace(column.categories(), type_name="categories")

    def _positions_in(self, part: Table, may_have_more: bool) -> Sequence[int]:
        named = self._known.named
        if not may_have_more and (part.names is not None) != named:
            raise ValueError(
                f"{part.argument} has {'no ' * named}column names, unlike the rows before it."
            )
        positions = self._known.positions(part, self.owner)
        if not may_have_more and part.width > len(positions):
            extra = min(set(range(part.width)) - set(positions))
            raise ValueError(f"{part.title(extra)} is not among the columns of the rows before it.")
        return positions

    def _add(
        self,
        builder: _core.SchemaBuilder,
        index: int,
        table: Table,
        position: int,
        column: Column,
        keep: Mask | None,
        has_values: bool,
    ) -> None:
        title, known = table.title(position), self._known.features[index].kind
        if has_values and not isinstance(column, Categories) and column.zone:
            self._zones[index] += column.zone(slice(None) if keep is None else keep)
        if known.is_time or known == Kind.FREE_TEXT:  # the builder keeps these as they are
            return None
        if not builder.extends() and table.rows:
            declared = declared_order(table, position, column)
            declared = declared or (table.declared(position) if builder.keeps_declared() else None)
            if declared:
                require_unicode(title, declared.levels)
                description = f"{title} holds ordered categories"
                return builder.add(index, declared.kind, description, [], *declared[1:], [])
        levels, counts = _levels_seen(column, keep)
        require_unicode(title, levels)
        if levels and not builder.extends() and index not in self._checked_for_numbers:
            self._checked_for_numbers.add(index)
            warn_of_numbers_as_text(title, column, levels)
        description = f"{title} holds {column.type_name}" if has_values else ""
        is_categories = bool(levels) and column.type_name != "text"
        date_order = 0 if isinstance(column, Categories) else column.date_order
        return builder.add(
            index, column.kind, description, levels, [], False, counts, is_categories, date_order
        )

    def _common_forms(self, schema: Schema) -> list[Form | None]:
        """So a column that is of integers in one part and of floats in another is of floats."""
        found = dict(self._forms or {})
        of_matrices = found.pop(None, set())
        if not found:
            return [_joined(of_matrices, Kind.NUMBER)] * len(schema.features)
        return [
            ORDERED_FORM if x.ordered else _joined(found.get(i, set()) | of_matrices, x.kind)
            for i, x in enumerate(schema.features)
        ]


def _joined(forms: set[tuple[Kind, Form]], kind: Kind) -> Form | None:
    own = [form for held, form in forms if held == kind]
    return common_form(own) if own else None


def common_form(forms: Sequence[Form]) -> Form:
    dtypes, ticks = zip(*forms, strict=True)
    return Form(np.result_type(*dtypes), math.gcd(*ticks))


def declared_order(table: Table, position: int, column: Column) -> Declared | None:
    """The categories of the table's `column`, if it is ordered and has any."""
    if not isinstance(column, Categories):
        return None
    declared = None
    if column.ordered:
        declared = Declared(column.kind, column.levels, ordered=True)
    elif table.native_column is not None and is_ordered(table.native_column(position)):
        declared = table.declared(position)
    return declared if declared and declared.levels else None


def _levels_seen(column: Column, keep: Mask | None) -> tuple[list[str], list[int]]:
    """The levels that occur. If they may be free text, also the rows of each."""
    if not (isinstance(column, Categories) and column.kind.is_categorical):
        return [], []
    xp = array_module(column.codes)
    codes = column.codes if keep is None else column.codes[keep]
    if column.kind == Kind.TEXT and len(codes):
        counts = xp.bincount(codes.astype(np.int32) + 1)[1:]
        found = xp.flatnonzero(counts)
        return [column.levels[code] for code in found.tolist()], counts[found].tolist()
    seen = xp.zeros(len(column.levels) + 1, bool)
    seen[codes.astype(np.int32)] = True  # CuPy before 14.2 wraps -1 round in the codes' own type
    return [column.levels[code] for code in xp.flatnonzero(seen[:-1]).tolist()], []
