"""A table that is read in batches, over several passes, from a function of the caller's.

The first pass finds the schema and keeps the targets. Every later pass is checked against it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from sapwood import _core
from sapwood.data._arrays import concatenated
from sapwood.data._columns import Array, Mask
from sapwood.data._gpu import on_host_for
from sapwood.data._objects import interned
from sapwood.data._related import RelatedReader, is_name, without_groups
from sapwood.data._schema import Schema, SchemaFields
from sapwood.data._source import Source
from sapwood.data._table_reader import TableReader
from sapwood.data._tables import Table, open_table, table_of_parts
from sapwood.data._targets import read_vector, read_weights, split_targets

MakeBatches: TypeAlias = Callable[[], Iterable[Any]]
Vectors: TypeAlias = dict[str, list[Array]]  # by the name of fit's argument: each of its columns

_EXTRAS = ("sample_weight", "offset", "qid")
_RELATED = ("groups", "time")


class _Batch(NamedTuple):
    part: Table
    vectors: Vectors
    related: dict[str, Any]  # any groups and time, as given. Only the first pass reads them


class Batches:
    """If `like` is given, the columns are read in that schema, and none is inferred.

    `related` may have the groups and the time of all the batches, by name or as arrays.
    `settings_for` gives the core's settings of the derived columns, once the columns are known.
    """

    def __init__(
        self,
        make_batches: MakeBatches,
        categorical_features: Any,
        like: Schema | None,
        related: Mapping[str, Any],
        settings_for: Callable[[Table], Mapping[str, Any]],
    ) -> None:
        if not callable(make_batches):
            raise TypeError(
                f"make_batches is a {type(make_batches).__name__}, but the batches are read "
                "several times, so it must be a function that starts them afresh on each call."
            )
        self._make, self._like = make_batches, like
        self._fingerprints: dict[int, int] = {}
        self.related = RelatedReader()
        opened = _open_batches(make_batches, like)
        batches: Iterator[_Batch] = (self._take_related(each, related) for each in opened)
        if (first := next(batches, None)) is None:
            raise ValueError("make_batches() gave no rows.")
        heading, shape = table_of_parts("X", 0, first.part, self._parts), _shape_of(first)
        self.reader = reader = TableReader(heading, categorical_features, "the Dataset")
        self.settings = settings_for(heading)
        self._summaries = builder = reader.new_builder(like, self.settings)
        reader.begin(builder)
        found, rows = [], 0
        batches, first = chain([first], batches), None
        for batch in batches:
            part, vectors, _ = batch
            if _shape_of(batch) != shape:
                raise ValueError(
                    f"{part.argument} has {_shape_of(batch)}, but the first has {shape}."
                )
            weights = vectors.get("sample_weight")
            keep = (
                None
                if weights is None
                else read_weights(weights[0], f"sample_weight of {part.argument}", part)
            )
            reader.add_part(part, None if keep is None else keep > 0, builder)
            found.append(vectors)
            if (rows := rows + part.rows) > _core.MAX_ROWS:
                raise ValueError(
                    f"The batches have over {_core.MAX_ROWS} rows, which is the limit."
                )
        self.vectors: Vectors = {
            name: [
                concatenated(pieces) for pieces in zip(*(each[name] for each in found), strict=True)
            ]
            for name in found[0]
        }
        self.table = reader.table = replace(heading, rows=rows)
        self.related.add(self.table, **{k: x for k, x in related.items() if not is_name(x)})
        reader.join_parts(builder)
        self.has_new_levels = like is not None and Schema.from_fields(*builder.finish()) != like

    def summarize(self, builder: _core.SchemaBuilder) -> None:
        """Gives the builder what the first pass found in the rows that have weight."""
        builder.copy_summaries(self._summaries)

    def read(
        self, keep: Mask | None, fields: SchemaFields, columns_per_pass: int, n_jobs: int | None
    ) -> Source:
        self._schema = self._like or Schema.from_fields(*fields)
        inner = (
            self._schema.match(self.table, "the reference", keep)
            if self.has_new_levels
            else self.reader.read(keep, fields)
        )
        return _CheckedSource(inner, self._schema, columns_per_pass, n_jobs, self._fingerprints)

    def unchecked(self) -> Table:
        """The table, with no reference to this object and so none to its copy of the targets."""
        make, rows = self._make, self.table.rows
        return replace(
            self.table, parts=lambda: (part for _, part, _ in _with_row_ranges(make, rows, None))
        )

    def _take_related(self, batch: _Batch, of_all: Mapping[str, Any]) -> _Batch:
        """Reads the batch's groups and time, and gives it without a column of groups."""
        for name in batch.related.keys() & {k for k, x in of_all.items() if x is not None}:
            raise ValueError(f"{name} is given both to from_batches and in {batch.part.argument}.")
        given = batch.related | {k: x for k, x in of_all.items() if is_name(x)}
        self.related.add(batch.part, **given)
        return batch._replace(part=without_groups(batch.part, **given))

    def _parts(self) -> Iterator[Table]:
        for rows, part, vectors in _with_row_ranges(self._make, self.table.rows, self._like):
            for name, columns in self.vectors.items():
                now = vectors.get(name, [])
                if len(now) != len(columns) or not all(
                    map(_are_equal, (x[rows] for x in columns), now)
                ):
                    _raise_changed(f"{name} is not what it was in {part.argument}")
            known = self._schema
            if not self._like and any(x.levels for x in known.features):
                weights = vectors.get("sample_weight")
                keep = weights[0] > 0 if weights else None
                if TableReader(part, None, "the Dataset").infer_schema(keep, known) != known:
                    _raise_changed(f"{part.argument} has new categories")
            yield part


class _CheckedSource(Source):
    """A source that raises if a column's values change from one pass to the next.

    `fingerprints` has those of the columns that any source of these rows has read.
    """

    def __init__(
        self,
        inner: Source,
        schema: Schema,
        columns_per_pass: int,
        n_jobs: int | None,
        fingerprints: dict[int, int],
    ) -> None:
        super().__init__(inner.rows, None)
        self.columns_per_pass = columns_per_pass
        self._inner, self._schema, self._n_jobs = inner, schema, n_jobs
        self._fingerprints = fingerprints

    def batches(self, first: int, last: int) -> Iterator[_core.Batch]:
        sums, done = np.zeros(last - first, np.uint64), 0
        for batch in self._inner.batches(first, last):
            sums += batch.fingerprints(done, self._n_jobs)
            done += batch.rows
            yield batch
        for index, found in enumerate(sums.tolist(), first):
            if self._fingerprints.setdefault(index, found) != found:
                _raise_changed(f"column {self._schema.features[index].name!r} has other values")


def _open_batches(make_batches: MakeBatches, like: Schema | None) -> Iterator[_Batch]:
    for number, batch in enumerate(make_batches()):
        name = f"batch {number}"
        if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
            raise TypeError(
                f"{name} is a {type(batch).__name__}, but it must be a tuple of X, y, and "
                "optionally weights or a dict."
            )
        extras = batch[2] if batch[2:] else None
        extras = extras if isinstance(extras, Mapping) else {"sample_weight": extras}
        if unknown := extras.keys() - set(known := _EXTRAS + _RELATED):
            raise ValueError(f"{name} has {unknown.pop()!r}, but its dict may have only {known}.")
        part = open_table(on_host_for("Reading batches", batch[0], "each batch"), name)
        if part.rows == 0:
            continue
        if like and part.as_learnt:
            part = part.as_learnt(like)
        given = {"y": batch[1]} | {
            key: extras[key] for key in _EXTRAS if extras.get(key) is not None
        }
        related = {key: extras[key] for key in _RELATED if extras.get(key) is not None}
        yield _Batch(part, {key: _columns(x, key, part) for key, x in given.items()}, related)


def _columns(given: Any, name: str, part: Table) -> list[Array]:
    """Copies of the vectors, since the caller may reuse one buffer for every batch."""
    several = split_targets(given) if name in ("y", "offset") else [given]
    vectors = [np.full(part.rows, given)] if np.isscalar(given) and name != "y" else several
    return [interned(name, read_vector(each, name, part)) for each in vectors]


def _with_row_ranges(
    make_batches: MakeBatches, rows: int, like: Schema | None
) -> Iterator[tuple[slice, Table, Vectors]]:
    done = 0
    for part, vectors, _ in _open_batches(make_batches, like):
        if done + part.rows > rows:
            _raise_changed(f"there are more than the {rows} rows that there were")
        yield slice(done, done := done + part.rows), part, vectors
    if done < rows:
        _raise_changed(f"there are {done} rows, and there were {rows}")


def _shape_of(batch: _Batch) -> str:
    widths = [f"{len(columns)} column(s) of {name}" for name, columns in batch.vectors.items()]
    return ", ".join([*widths, *batch.related])


def _are_equal(then: Array, now: Array) -> bool:
    return bool((then == now).all())


def _raise_changed(how: str) -> NoReturn:
    raise ValueError(
        f"The batches changed between passes: {how}. Each call of make_batches() must give the "
        "same rows in the same order, from a fresh iterator."
    )
