"""The caller's table, targets and weights, as the core's training layer takes them.

Here they are only checked and converted. Rows are weighted, left out and held out in cpp/train.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood import _core
from sapwood.data._alignment import require_aligned
from sapwood.data._columns import Array, Mask
from sapwood.data._related import read_related, without_groups
from sapwood.data._schema import Schema
from sapwood.data._table_reader import TableReader
from sapwood.data._tables import NamedColumns, Table, open_table
from sapwood.data._targets import (
    Doubles,
    class_fields,
    declared_order_of,
    fill_labels,
    read_floats,
    read_labels,
    read_offsets,
    read_queries,
    read_weights,
    split_targets,
)


class Target(NamedTuple):
    """As in cpp/train/training_set.hpp."""

    name: str
    values: Array  # the core takes uint8, float32 and float64
    labels: list[str]
    type_name: str
    declared_order: list[int]
    declared_classes: int


class CodedTargets(NamedTuple):
    """What the core makes of the rows that have weight."""

    targets: Doubles  # by row and target. A class is its place in the model's classes
    weights: Doubles | None
    offsets: Doubles | None  # by raw score and row
    queries: NDArray[np.uint32] | None

    @classmethod
    def from_core(
        cls, arrays: tuple[Array, ...], like: "TrainingSet", weighted: bool
    ) -> "CodedTargets":
        """The core's absent arrays are empty, as are all those of a worker that has no rows."""
        targets, weights, offsets, queries = arrays
        return cls(
            targets,
            weights if weighted else None,
            None if like.offsets is None else offsets.reshape(len(like.offsets), len(targets)),
            None if like.queries is None else queries,
        )


class TrainingSet:
    """`suffix` ends the names of the arguments in errors, and `owner` names the estimator.

    With `skips_unlabelled`, a row that has no label gets no weight.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        classifies: bool,
        owner: str,
        *,
        categorical_features: Any = None,
        suffix: str = "",
        several_targets: bool = False,
        skips_unlabelled: bool = False,
        offset: Any = None,
        qid: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> None:
        self.X, self.y = X, y  # as they were given, for a splitter
        table = require_cells(open_table(X, f"X{suffix}"))
        if table.parts is not None and table is not X:
            raise TypeError("A Dataset has only bins, and only a gradient booster learns from it.")
        self.table = without_groups(table, groups, time)
        self.reader = TableReader(self.table, categorical_features, owner)
        per_row = {"y": y, "sample_weight": sample_weight, "offset": offset, "qid": qid}
        per_row |= {"groups": groups, "time": time}
        require_aligned({name + suffix: values for name, values in per_row.items()})

        self.classes: list[Array] = []  # of each target, among all the rows
        self.targets: list[Target] = []
        self.unlabelled: Mask = np.zeros(0, bool)
        vectors = split_targets(y) if several_targets else [y]
        for index, vector in enumerate(vectors):
            name, values = f"column {index} of y{suffix}" if vectors[1:] else f"y{suffix}", vector
            if skips_unlabelled:
                values, self.unlabelled = fill_labels(vector, name, table)
            if not classifies:
                self.targets.append(Target(name, read_floats(values, name, table), [], "", [], 0))
                continue
            labels = read_labels(values, name, table)
            codes = labels.codes if labels.codes.dtype == np.uint8 else labels.codes.astype(float)
            declared = declared_order_of(labels.classes, vector)
            self.classes.append(labels.classes)
            self.targets.append(Target(name, codes, *class_fields(labels.classes), *declared))

        self.offsets = read_offsets(offset, f"offset{suffix}", table)
        self.queries = read_queries(qid, f"qid{suffix}", table)
        self.weights = read_weights(sample_weight, f"sample_weight{suffix}", table)
        if self.unlabelled.any():
            self.weights = np.where(
                self.unlabelled, 0.0, 1 if self.weights is None else self.weights
            )
        self.groups, self.time, self.group_values = read_related(table, groups, time, self.weights)


def require_cells(table: Table) -> Table:
    rows = table.workers.total(table.rows)
    if rows == 0 or table.width == 0:
        raise ValueError(
            f"{table.argument} has 0 {'feature' if rows else 'sample'}(s) "
            f"(shape={rows, table.width}) while a minimum of 1 is required."
        )
    return table


def table_of_bins(binned: _core.Dataset, argument: str = "X") -> Table:
    heading = Schema.from_fields(*binned.schema()).heading()
    found = binned.named_columns
    kinds = {"groups_name": str, "groups_position": int, "time_name": str}
    if not all(type(value) is kinds.get(name) for name, value in found.items()):
        raise ValueError("the dataset file is damaged: its named columns are not valid.")
    named = NamedColumns(**found)
    return replace(heading, argument=argument, rows=binned.rows, binned=binned, named_columns=named)
