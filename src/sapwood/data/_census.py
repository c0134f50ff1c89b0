"""The schema of a table that comes in parts: batches from a file, or partitions on workers.

It is the one that the parts would have if they were joined. So a column that is empty in one part
takes its kind from the others, and one that is of integers here and floats there is of floats.
"""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from sapwood.data._arrays import readable
from sapwood.data._columns import Categories, Column, Form, Kind, Mask
from sapwood.data._number_text import warn_of_numbers_as_text
from sapwood.data._schema import (
    Feature,
    Schema,
    conform,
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

    def merge(self, later: "_Facts") -> None:
        self.declared = later.declared if self.declared is None else self.declared
        self.kinds = later.kinds | self.kinds
        self.levels |= later.levels
        self.forms |= later.forms

    def kind(self) -> Kind:
        if len(self.kinds) > 1:
            first, second, *_ = self.kinds.values()
            raise ValueError(f"{first}, but {second}. Give the column one type throughout.")
        return next(iter(self.kinds), self.declared or Kind.NUMBER)

    def form(self, kind: Kind) -> Form | None:
        if not (forms := [form for own, form in self.forms if own == kind]):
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
        self._facts = [_Facts() for _ in self._outline.features]
        self._matrix_types: set[Any] = set()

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
            if self._like and not column.is_empty():
                column = conform(title, column, self._like.features[index])
            elif index in self._marked:
                column = replace(column.categories(), type_name="categories")
            self._facts[index].add(title, column, keep, part.rows > 0)

    def _add_matrix(self, part: Table) -> None:
        dtype = readable(np.empty(0, part.matrix.dtype)).dtype
        if part.rows == 0 or dtype in self._matrix_types:
            return
        self._matrix_types.add(dtype)
        for position, facts in enumerate(self._facts):
            facts.kinds.setdefault(Kind.NUMBER, f"{part.title(position)} holds {dtype}")
            facts.forms.add((Kind.NUMBER, Form(dtype, 0)))

    def finish(self, table: Table) -> None:
        """Joins the workers' findings. `table` is the whole of this worker's parts."""
        self._table = table
        (outline, merged), *others = table.workers.share((self._outline.fields(), self._facts))
        for rank, (theirs, later) in enumerate(others, 1):
            if theirs != outline:
                raise ValueError(
                    f"{table.argument} has other columns on worker {rank} than on worker 0, or "
                    "another order of them."
                )
            for facts, more in zip(merged, later, strict=True):
                facts.merge(more)
        features = list(map(self._feature, self._outline.features, merged))
        self.schema = Schema(features, self._outline.named)
        self._forms = [x.form(feature.kind) for x, feature in zip(merged, features, strict=True)]

    def _feature(self, known: Feature, facts: _Facts) -> Feature:
        kind = known.kind if self._like else facts.kind()
        new = sorted_levels(facts.levels.difference(known.levels), kind)
        return Feature(known.name, kind, [*known.levels, *new])

    def source(self, keep: Mask | None) -> Source:
        return PartsSource(
            self._table, keep, partial(self.schema.match, owner=self._owner, forms=self._forms)
        )
