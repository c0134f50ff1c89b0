"""The rows that a model learns from, and those that it is validated on.

Rows of weight 0 are left out here, with any category that only they have. So the core never sees
them, and the model is the one that the other rows alone would give.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sapwood import _core
from sapwood.data._columns import Array, Mask
from sapwood.data._schema import Schema, Survey
from sapwood.data._source import Source
from sapwood.data._tables import open_table
from sapwood.data._targets import (
    Doubles,
    Labels,
    class_fields,
    fill_labels,
    in_declared_order,
    read_labels,
    read_numbers,
    read_weights,
    require,
    split_targets,
    weigh_classes,
)


class Examples(NamedTuple):
    source: Source
    targets: Doubles  # by row and target; a class is given by its place in the classes
    weights: Doubles | None


ClassWeights: TypeAlias = list[dict[Any, float]]  # for each target, or empty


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
    ) -> None:
        self.table = table = open_table(X, f"X{suffix}")
        if table.rows == 0 or table.width == 0:
            raise ValueError(
                f"{table.argument} has 0 {'feature' if table.rows else 'sample'}(s) "
                f"(shape={table.rows, table.width}) while a minimum of 1 is required."
            )
        self._name = name = f"y{suffix}"
        self._vectors = vectors = split_targets(y) if several_targets else [y]
        names = [f"column {i} of {name}" for i in range(len(vectors))] if vectors[1:] else [name]
        self.unlabelled: Mask = np.zeros(0, bool)  # with `skips_unlabelled`: they get no weight
        if skips_unlabelled:
            filled, self.unlabelled = fill_labels(y, name, table)
            vectors = [filled]
        targets = list(zip(vectors, names, strict=True))
        self._labels = [read_labels(*target, table) for target in targets if classifies]
        self._numbers = [read_numbers(*target, table) for target in targets if not classifies]
        self._weights = read_weights(weights, f"sample_weight{suffix}", table)
        if self.unlabelled.any():
            self._weights = np.where(
                self.unlabelled, 0.0, 1 if self._weights is None else self._weights
            )

    def require_counts(self) -> None:
        for numbers in self._numbers:
            require(numbers >= 0, numbers, self._name, "0 or more under the Poisson criterion")

    def class_weights(self, class_weight: Any) -> ClassWeights:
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
        return [weigh_classes(each, labels, self._weights) for each, labels in pairs]

    def weigh(self, class_weights: ClassWeights, apart: bool = False) -> Mask | None:
        """Applies the class weights, or if they are kept `apart`, only those of 0.

        Returns the rows that count, or None if all do.
        """
        for by_label, labels in zip(class_weights, self._labels, strict=False):
            factors = np.array([by_label.get(x, 1.0) for x in labels.classes.tolist()])
            factors = np.sign(factors) if apart else factors
            self._weights = factors[labels.codes] * (1 if self._weights is None else self._weights)
        if self._weights is None or self._weights.all():
            return None
        if not self._weights.any():
            raise ValueError(f"Every weight of {self.table.argument}'s rows is zero.")
        return self._weights > 0

    def classes(self, keep: Mask | None) -> list[Array]:
        return [
            labels.classes if keep is None else labels.classes[np.unique(labels.codes[keep])]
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
        return _kept(np.column_stack(columns) if columns[1:] else columns[0][:, None], keep)

    def examples(self, source: Source, classes: list[Array], keep: Mask | None) -> Examples:
        weights = None if self._weights is None else _kept(self._weights, keep)
        return Examples(source, self.targets(classes, keep), weights)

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
    validation: Given | HoldOut | None,
    *,
    class_weight: Any,
    categorical_features: Any,
    owner: str,
    as_declared: bool = False,
    every_class: bool = False,
    class_weights_apart: bool = False,
    like: tuple[Schema, list[Array]] | None = None,
) -> TrainingData:
    """Reads the rows for a learner.

    With `as_declared`, levels and classes keep the order that their types give them. With
    `every_class`, one that only rows of weight 0 have still counts. `like` gives the schema and the
    classes of an earlier fit.
    """
    class_weights = given.class_weights(class_weight)
    keep = given.weigh(class_weights, class_weights_apart)
    classes, declared = given.classes(None if every_class else keep), 0
    if as_declared and classes:
        classes, declared = given.declared_classes(classes)
    if like is not None:
        schema, classes = like
        training = given.examples(schema.match(given.table, owner, keep), classes, keep)
        return TrainingData(schema, classes, declared, class_weights, keep, training, None)
    held = None
    if isinstance(validation, HoldOut):
        counted = np.ones(given.table.rows, bool) if keep is None else keep
        held = np.zeros_like(counted)
        held[counted] = _core.choose_hold_out(
            given.targets(classes, keep), sum(map(len, classes)), *validation
        )
        keep = counted & ~held

    survey = Survey(given.table, categorical_features, keep, as_declared)
    checks = None
    if isinstance(validation, Given):
        rows = validation.weigh(class_weights)
        checks = validation.examples(
            survey.schema.match(validation.table, owner, rows), classes, rows
        )
    elif held is not None:
        checks = given.examples(survey.source(held), classes, held)
    training = given.examples(survey.source(keep), classes, keep)
    return TrainingData(survey.schema, classes, declared, class_weights, keep, training, checks)


def _kept(values: Any, keep: Mask | None) -> Doubles:
    kept: Doubles = values if keep is None else values[keep]
    return kept
