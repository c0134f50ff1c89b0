"""The schema of a table that comes in parts: batches from a file, or partitions on workers.

It is the one that the parts would have if they were joined. So a column that is empty in one part
takes its kind from the others, and one that is of integers here and floats there is of floats. One
that is ordered in any part is ordered.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from sapwood.data._arrays import readable
from sapwood.data._columns import Categories, Column, Declared, Form, Kind, Mask
from sapwood.data._number_text import warn_of_numbers_as_text
from sapwood.data._order import merged_order
from sapwood.data._schema import (
    ORDERED_FORM,
    Feature,
    Schema,
    conform,
    declared_order,
    levels_seen,
    marked_columns,
    require_unicode,
    sorted_levels,
)
from sapwood.data._source import PartsSource, Source
from sapwood.data._tables import Table, parts_of


@dataclass
class _Facts:
    """What the parts so far have shown of one column."""

    declared: Kind | None = None  # by the first part, which may have had no values
    kinds: dict[Kind, str] = field(default_factory=dict)  # with words for where each was found
    levels: set[str] = field(default_factory=set)
    forms: set[tuple[Kind, Form]] = field(default_factory=set)
    orders: set[tuple[str, ...]] = field(default_factory=set)

    def add(self, title: str, column: Column, keep: Mask | None, has_rows: bool) -> None:
        self.declared = column.kind if self.declared is None else self.declared
        if has_rows and column.kind not in self.kinds and not column.is_empty():
            self.kinds[column.kind] = f"{title} holds {column.type_name}"
        if isinstance(column, Categories):
            levels = levels_seen(column, keep)
            require_unicode(title, levels)
            if not self.levels:
                warn_of_numbers_as_text(title, column, levels)
            self.levels.update(levels)
        elif has_rows:
            first = column.read(slice(0, 1))
            self.forms.add((column.kind, Form(first.array.dtype, first.tick)))

    def add_order(self, title: str, order: Declared) -> None:
        require_unicode(title, list(order.levels))
        self.kinds.setdefault(order.kind, f"{title} holds ordered categories")
        self.orders.add(tuple(order.levels))

    def merge(self, later: "_Facts") -> None:
        self.declared = later.declared if self.declared is None else self.declared
        self.kinds = later.kinds | self.kinds
        self.levels |= later.levels
        self.forms |= later.forms
        self.orders |= later.orders

    def kind(self) -> Kind:
        if len(self.kinds) > 1:
            first, second, *_ = self.kinds.values()
            raise ValueError(f"{first}, but {second}. Give the column one type throughout.")
        return next(iter(self.kinds), self.declared or Kind.NUMBER)

    def form(self, feature: Feature) -> Form | None:
        if feature.ordered:
            return ORDERED_FORM
        if not (forms := [form for own, form in self.forms if own == feature.kind]):
            return None
        dtypes, ticks = zip(*forms, strict=True)
        return Form(np.result_type(*dtypes), math.gcd(*ticks))


class Census:
    """As a Survey, a part at a time. With `like`, the schema is that one and any new categories."""

    def __init__(
        self, first: Table, categorical_features: Any, owner: str, like: Schema | None = None
    ) -> None:
        self._owner, self._like = owner, like
        self._outline = like or Schema.outline(first)
        self._marked = marked_columns(
            first, "categorical_features", None if like else categorical_features
        )
        self._facts: defaultdict[int, _Facts] = defaultdict(_Facts)
        self._matrices = _Facts()  # what parts that are matrices show of all the columns alike

    @classmethod
    def of(
        cls,
        table: Table,
        categorical_features: Any,
        keep: Mask | None,
        owner: str,
        like: Schema | None,
    ) -> "Census":
        census = cls(table, categorical_features, owner, like)
        for part, kept in parts_of(table, keep):
            census.add(part, kept)
        census.finish(table)
        return census

    def add(self, part: Table, keep: Mask | None) -> None:
        outline = self._outline
        if not self._like and (part.names is not None) != outline.named:
            raise ValueError(
                f"{part.argument} has {'no ' * outline.named}column names, unlike the rows before "
                "it."
            )
        positions = outline.positions(part, self._owner)
        if not self._like and part.width > len(positions):
            extra = min(set(range(part.width)) - set(positions))
            raise ValueError(f"{part.title(extra)} is not among the columns of the rows before it.")
        if part.matrix is not None and not self._marked and outline.all_numbers:
            return self._add_matrix(part)
        for index, position in enumerate(positions):
            title, column = part.title(position), part.column(position)
            if not self._like and part.rows and (order := declared_order(part, position, column)):
                self._facts[index].add_order(title, order)
            if self._like and not column.is_empty():
                column = conform(title, column, self._like.features[index])
            elif index in self._marked:
                column = replace(column.categories(), type_name="categories")
            self._facts[index].add(title, column, keep, part.rows > 0)

    def _add_matrix(self, part: Table) -> None:
        if part.rows > 0:
            dtype = readable(np.empty(0, part.matrix.dtype)).dtype
            self._matrices.kinds.setdefault(Kind.NUMBER, f"{part.argument} holds {dtype}")
            self._matrices.forms.add((Kind.NUMBER, Form(dtype, 0)))

    def finish(self, table: Table) -> None:
        """Joins the workers' findings. `table` is the whole of this worker's parts."""
        self._table = table
        own = self._outline.fields(), self._facts, self._matrices
        (outline, merged, matrices), *others = table.workers.share(own)
        for rank, (theirs, later, their_matrices) in enumerate(others, 1):
            if theirs != outline:
                raise ValueError(
                    f"{table.argument} has other columns on worker {rank} than on worker 0, or "
                    "another order of them."
                )
            matrices.merge(their_matrices)
            for index, more in later.items():
                merged[index].merge(more)
        if not merged:
            self.schema = self._outline
            self._forms = [matrices.form(Feature(""))] * len(self.schema.features)
            return
        for facts in merged.values():
            facts.merge(matrices)
        features = list(map(self._feature, self._outline.features, merged.values()))
        self.schema = Schema(features, self._outline.named)
        self._forms = list(map(_Facts.form, merged.values(), features))

    def _feature(self, known: Feature, facts: _Facts) -> Feature:
        kind = known.kind if self._like else facts.kind()
        if facts.orders:
            title = f"column {known.name!r} of {self._table.argument}"
            return Feature(known.name, kind, merged_order(title, facts.orders, facts.levels), True)
        new = sorted_levels(facts.levels.difference(known.levels), kind)
        return Feature(known.name, kind, [*known.levels, *new], known.ordered)

    def hold_as_doubles(self, indices: Iterable[int]) -> None:
        """Those of these features that are numbers then have no origin."""
        for index in indices:
            if self.schema.features[index].kind == Kind.NUMBER:
                self._forms[index] = Form(np.dtype(np.float64), 0)

    def source(self, keep: Mask | None) -> Source:
        return PartsSource(
            self._table, keep, partial(self.schema.match, owner=self._owner, forms=self._forms)
        )
