"""The rows that a model learns from, and those that it is validated on.

Rows of weight 0 are left out here, with any category that only they have. So the core never sees
them, and the model is the one that the other rows alone would give.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sapwood import _core
from sapwood.data._alignment import require_aligned
from sapwood.data._census import Census
from sapwood.data._columns import Array, Mask
from sapwood.data._gpu import on_host
from sapwood.data._schema import Schema, Survey
from sapwood.data._source import Source
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import (
    Doubles,
    Labels,
    as_indicator,
    class_fields,
    fill_labels,
    in_declared_order,
    read_labels,
    read_numbers,
    read_offsets,
    read_queries,
    read_weights,
    require,
    split_targets,
    weigh_classes,
)
from sapwood.data._warnings import warn
from sapwood.data._workers import ALONE

_FEW_ROWS = 20  # so few may well have a class each


class Examples(NamedTuple):
    source: Source | _core.Dataset
    targets: Doubles  # by row and target; a class is given by its place in the classes
    weights: Doubles | None
    offsets: Doubles | None = None  # by output and row
    queries: NDArray[np.uint32] | None = None


ClassWeights: TypeAlias = list[dict[Any, float]]  # for each target, or empty


def require_cells(table: Table) -> Table:
    rows = table.workers.total(table.rows)
    if rows == 0 or table.width == 0:
        raise ValueError(
            f"{table.argument} has 0 {'feature' if rows else 'sample'}(s) "
            f"(shape={rows, table.width}) while a minimum of 1 is required."
        )
    return table


class Given:
    """A table, its targets and its weights, as the caller passed them."""

    def __init__(
        self,
        X: Any,
        y: Any,
        weights: Any,
        classifies: bool,
        suffix: str = "",
        *,
        several_targets: bool = False,
        skips_unlabelled: bool = False,
        offset: Any = None,
        qid: Any = None,
    ) -> None:
        self.table = table = require_cells(open_table(X, f"X{suffix}"))
        if table.parts is not None and table is not X:
            raise TypeError("A Dataset has only bins, and only a gradient booster learns from it.")
        per_row = {"y": y, "sample_weight": weights, "offset": offset, "qid": qid}
        require_aligned({name + suffix: values for name, values in per_row.items()})
        self._name = name = f"y{suffix}"
        self._vectors = vectors = split_targets(y) if several_targets else [y]
        self._names = names = (
            [f"column {i} of {name}" for i in range(len(vectors))] if vectors[1:] else [name]
        )
        self.unlabelled: Mask = np.zeros(0, bool)  # with `skips_unlabelled`: they get no weight
        if skips_unlabelled:
            filled, self.unlabelled = fill_labels(y, name, table)
            vectors = [filled]
        targets = list(zip(vectors, names, strict=True))
        self._labels = [read_labels(*target, table) for target in targets if classifies]
        self._numbers = [read_numbers(*target, table) for target in targets if not classifies]
        self.offsets = read_offsets(offset, f"offset{suffix}", table)
        self.queries = read_queries(qid, f"qid{suffix}", table)
        self.target_count = len(vectors)
        self._weights = read_weights(weights, f"sample_weight{suffix}", table)
        if self.unlabelled.any():
            self._weights = np.where(
                self.unlabelled, 0.0, 1 if self._weights is None else self._weights
            )

    def move_to_host(self) -> None:
        if self.table.gpu_array is not None:
            self.table = open_table(on_host(self.table.gpu_array), self.table.argument)

    def in_bins(self, binned: _core.Dataset, keep: Mask | None) -> "Given":
        """The rows that `keep` marks, whose columns are these bins."""
        table = replace(table_of_bins(binned), workers=self.table.workers)
        return self._with(table, lambda values: _kept(values, keep))

    def sample(self, keep: Mask | None) -> "Given":
        """The rows that `keep` marks. If they are in bins, each worker gets those of them all."""
        workers = self.table.workers
        if self.table.binned is None:
            rows = copy(self)
            if keep is not None:
                rows._weights = np.where(keep, 1.0 if self._weights is None else self._weights, 0)
            return rows
        binned = _binned_rows(self.table.binned, keep)
        table = table_of_bins(binned if workers is ALONE else binned.gathered(workers))
        return self._with(table, lambda values: workers.joined(_kept(values, keep)))

    def _with(self, table: Table, change: Callable[[Any], Any]) -> "Given":
        """For another table, whose rows `change` takes from any array of these."""
        rows = copy(self)
        rows.table = table
        rows._labels = [Labels(each.classes, change(each.codes)) for each in self._labels]
        rows._numbers = list(map(change, self._numbers))
        rows._weights, rows.queries = change(self._weights), change(self.queries)
        rows.offsets = None if self.offsets is None else change(self.offsets.T).T
        return rows

    def require_counts(self) -> None:
        self.require_range(0, np.inf, "0 or more under the Poisson criterion")

    def require_range(self, least: float, most: float, wanted: str) -> None:
        for numbers in self._numbers:
            require((least <= numbers) & (numbers <= most), numbers, self._name, wanted)

    def require_indicators(self) -> None:
        if self._labels[1:]:
            self._labels = list(map(as_indicator, self._labels, self._names))

    def warn_of_many_classes(self) -> None:
        rows = self.table.workers.total(self.table.rows)
        for name, labels in zip(self._names, self._labels, strict=False):
            if _FEW_ROWS < rows < 2 * len(labels.classes):
                warn(
                    f"{name} has {len(labels.classes)} classes in {rows} rows, so most have "
                    "too few rows to learn from. If it is a quantity, use a regressor."
                )

    def class_weights(self, class_weight: Any, rows: Mask | None = None) -> ClassWeights:
        """Balancing goes by `rows`, or else by them all."""
        if class_weight is None:
            return []
        count = len(self._labels)
        if count == 1 or isinstance(class_weight, str):
            class_weight = [class_weight] * count
        elif not isinstance(class_weight, list | tuple) or len(class_weight) != count:
            raise ValueError(
                f"class_weight is {class_weight!r}, but {self._name} has {count} columns, so it "
                "must be 'balanced' or a list with a dict for each."
            )
        pairs = zip(class_weight, self._labels, strict=True)
        weights = self._weights
        if rows is not None:
            weights = np.where(rows, 1.0 if weights is None else weights, 0.0)
        return [weigh_classes(each, labels, weights, self.table.workers) for each, labels in pairs]

    def weigh(self, class_weights: ClassWeights, apart: bool = False) -> Mask | None:
        """Applies the class weights, or if they are kept `apart`, only those of 0.

        Returns the rows that count, or None if all do on every worker.
        """
        for by_label, labels in zip(class_weights, self._labels, strict=False):
            factors = np.array([by_label.get(x, 1.0) for x in labels.classes.tolist()])
            factors = np.sign(factors) if apart else factors
            self._weights = factors[labels.codes] * (1 if self._weights is None else self._weights)
        workers = self.table.workers
        if self._weights is None or not workers.any(not self._weights.all()):
            return None
        if not workers.any(self._weights.any()):
            raise ValueError(f"Every weight of {self.table.argument}'s rows is zero.")
        return self._weights > 0

    def classes(self, keep: Mask | None) -> list[Array]:
        distinct = self.table.workers.distinct
        return [
            labels.classes
            if keep is None
            else labels.classes[distinct(np.unique(labels.codes[keep]))]
            for labels in self._labels
        ]

    def declared_classes(self, classes: list[Array]) -> tuple[list[Array], int]:
        """One target's classes in their declared order, and how many are declared."""
        ordered, count = in_declared_order(classes[0], self._vectors[0])
        return [ordered], count

    def targets(self, classes: list[Array], keep: Mask | None) -> Doubles:
        if len(classes) != len(self._labels):
            raise ValueError(
                f"{self._name} has {len(self._labels)} targets, but the model has {len(classes)}."
            )
        pairs = zip(self._labels, classes, strict=True)
        columns = self._numbers or [self._places(*pair, keep) for pair in pairs]
        targets: Doubles = _kept(
            np.column_stack(columns) if columns[1:] else columns[0][:, None], keep
        )
        return targets

    def examples(
        self, source: Source | _core.Dataset, classes: list[Array], keep: Mask | None
    ) -> Examples:
        weights, queries = _kept(self._weights, keep), _kept(self.queries, keep)
        offsets = (
            None if self.offsets is None else np.ascontiguousarray(_kept(self.offsets.T, keep).T)
        )
        return Examples(source, self.targets(classes, keep), weights, offsets, queries)

    def _places(self, labels: Labels, classes: Array, keep: Mask | None) -> Doubles:
        places = labels.recode(classes)
        unknown = places < 0 if keep is None else (places < 0) & keep
        if unknown.any():
            row = int(np.argmax(unknown))
            raise ValueError(
                f"{self._name} holds {labels.classes.tolist()[labels.codes[row]]!r} in row "
                f"{row}, but the classes in training are {classes.tolist()}."
            )
        return places


class HoldOut(NamedTuple):
    """Asks for a share of the training rows to be set aside for validation."""

    fraction: float
    seed: int

    def choose(self, given: Given, classes: list[Array], keep: Mask | None) -> Mask:
        """Among the rows that count: whole queries, or else in proportion from each class."""
        workers = given.table.workers
        if given.queries is not None:
            own, places = np.unique(_kept(given.queries, keep), return_inverse=True)
            distinct = workers.distinct(own)
            chosen = _core.choose_hold_out(np.zeros(len(distinct)), 0, *self, ALONE)
            held: Mask = chosen[distinct.searchsorted(own)][places]
            return held
        strata = len(classes[0]) if len(classes) == 1 else 0
        return _core.choose_hold_out(given.targets(classes, keep)[:, 0], strata, *self, workers)


class Fold(NamedTuple):
    """Marks the training table's rows that are learnt from, and those that are validated on."""

    learnt: Mask
    held: Mask


@dataclass(frozen=True)
class TrainingData:
    schema: Schema
    classes: list[Array]  # for each target; none for regression
    declared_classes: int  # with `as_declared`: how many there are, counting those that never occur
    class_weights: ClassWeights
    keep: Mask | None  # the rows that are learnt from, or None for all
    training: Examples
    validation: Examples | None

    def weights_by_output(self) -> list[float]:
        """The class weights, for a learner that keeps them apart. No row has a class of 0."""
        pairs = zip(self.class_weights, self.classes, strict=False)
        return [by_label.get(x) or 1.0 for by_label, labels in pairs for x in labels.tolist()]

    def described(self) -> tuple[Any, list[tuple[list[str], str]]]:
        """The schema and the classes, as the core takes them."""
        return self.schema.fields(), list(map(class_fields, self.classes))


def prepare(
    given: Given,
    validation: Given | HoldOut | Fold | None,
    *,
    class_weight: Any,
    categorical_features: Any,
    owner: str,
    as_declared: bool = False,
    every_class: bool = False,
    class_weights_apart: bool = False,
    like: tuple[Schema, list[Array]] | None = None,
    extends: bool = False,
) -> TrainingData:
    """Reads the rows for a learner.

    With `as_declared`, levels and classes keep the order that their types give them. With
    `every_class`, one that only rows of weight 0 have still counts. `like` gives the schema and the
    classes of an earlier fit; with `extends`, that schema gains any new categories.
    """
    class_weights = given.class_weights(
        class_weight, validation.learnt if isinstance(validation, Fold) else None
    )
    keep = given.weigh(class_weights, class_weights_apart)
    classes, declared = given.classes(None if every_class else keep), 0
    if as_declared and classes:
        classes, declared = given.declared_classes(classes)
    if like is not None:
        classes = like[1]
    counted, held = np.ones(given.table.rows, bool) if keep is None else keep, None
    if isinstance(validation, HoldOut):
        held = np.zeros_like(counted)
        held[counted] = validation.choose(given, classes, keep)
        keep = counted & ~held
    elif isinstance(validation, Fold):
        keep, held = counted & validation.learnt, counted & validation.held
        if not (keep.any() and held.any()):
            raise ValueError("cv gives a fold with a side whose rows all have weight 0.")

    source: Callable[[Mask | None], Source | _core.Dataset]
    if (binned := given.table.binned) is not None:
        schema, source = Schema.of(binned), partial(_binned_rows, binned)
    elif given.table.parts is not None:
        census = Census.of(
            given.table, categorical_features, keep, owner, like[0] if like else None
        )
        schema, source = census.schema, census.source
    elif like is not None:
        schema = replace(like[0], was_empty=None)  # the new trees may read any column
        schema = schema.extended(given.table, owner, keep) if extends else schema
        source = partial(schema.match, given.table, owner)
    else:
        survey = Survey(given.table, categorical_features, keep, as_declared)
        schema, source = survey.schema, survey.source
    checks = None
    if isinstance(validation, Given):
        rows = validation.weigh(class_weights)
        own = validation.table.binned
        if binned is None and given.table.parts is None:
            earlier = like[0] if like else None
            schema = replace(schema, was_empty=partial(_is_empty, given.table, earlier))
        matched = _binned_rows(own, rows) if own else schema.match(validation.table, owner, rows)
        checks = validation.examples(matched, classes, rows)
    elif held is not None:
        checks = given.examples(source(held), classes, held)
    training = given.examples(source(keep), classes, keep)
    return TrainingData(schema, classes, declared, class_weights, keep, training, checks)


def _is_empty(table: Table, like: Schema | None, index: int) -> bool:
    """Whether neither the table nor an earlier fit has a value in a feature's column."""
    if like is not None and not (like.was_empty and like.was_empty(index)):
        return False
    return table.column(index if like is None else like.positions(table, "")[index]).is_empty()


def table_of_bins(binned: _core.Dataset) -> Table:
    return replace(Schema.from_fields(*binned.schema()).heading(), rows=binned.rows, binned=binned)


def _binned_rows(binned: _core.Dataset, keep: Mask | None) -> _core.Dataset:
    return binned if keep is None else binned.some_rows(keep, 1)


def _kept(values: Any, keep: Mask | None) -> Any:
    return values if keep is None or values is None else values[keep]
