"""The rows that a model learns from, and those that it is validated on.

Rows of weight 0 are left out here, with any category or class that only they have. So the core
never sees them, and the model is the one that the other rows alone would give.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sapwood import _core
from sapwood.data._columns import Array, Mask
from sapwood.data._schema import Schema, Survey
from sapwood.data._source import Source
from sapwood.data._tables import open_table
from sapwood.data._targets import (
    Doubles,
    Labels,
    read_labels,
    read_numbers,
    read_weights,
    weigh_classes,
)


class Examples(NamedTuple):
    source: Source
    targets: Doubles  # a class is given by its place in the classes
    weights: Doubles | None


class Given:
    """A table, its targets and its weights, as the caller passed them."""

    def __init__(self, X: Any, y: Any, weights: Any, classifies: bool, suffix: str = "") -> None:
        self.table = table = open_table(X, f"X{suffix}")
        if table.rows == 0 or table.width == 0:
            raise ValueError(
                f"{table.argument} has 0 {'feature' if table.rows else 'sample'}(s) "
                f"(shape={table.rows, table.width}) while a minimum of 1 is required."
            )
        self._suffix = suffix
        self._y = (read_labels if classifies else read_numbers)(y, f"y{suffix}", table)
        self._weights = read_weights(weights, f"sample_weight{suffix}", table)

    def class_weights(self, class_weight: Any) -> dict[Any, float]:
        if class_weight is None or not isinstance(self._y, Labels):
            return {}
        return weigh_classes(class_weight, self._y, self._weights)

    def weigh(self, class_weights: dict[Any, float]) -> Mask | None:
        """Applies the class weights. Returns the rows that count, or None if all do."""
        if class_weights and isinstance(self._y, Labels):
            factors = np.array([class_weights.get(x, 1.0) for x in self._y.classes.tolist()])
            self._weights = factors[self._y.codes] * (1 if self._weights is None else self._weights)
        if self._weights is None or self._weights.all():
            return None
        if not self._weights.any():
            raise ValueError(f"Every weight of {self.table.argument}'s rows is zero.")
        return self._weights > 0

    def classes(self, keep: Mask | None) -> Array | None:
        if not isinstance(self._y, Labels):
            return None
        return self._y.classes if keep is None else self._y.classes[np.unique(self._y.codes[keep])]

    def targets(self, classes: Array | None, keep: Mask | None) -> Doubles:
        if not isinstance(self._y, Labels) or classes is None:
            return _kept(self._y, keep)
        places = self._y.recode(classes)
        unknown = places < 0 if keep is None else (places < 0) & keep
        if unknown.any():
            row = int(np.argmax(unknown))
            raise ValueError(
                f"y{self._suffix} holds {self._y.classes.tolist()[self._y.codes[row]]!r} in row "
                f"{row}, but the classes in training are {classes.tolist()}."
            )
        return _kept(places, keep)

    def examples(self, source: Source, classes: Array | None, keep: Mask | None) -> Examples:
        weights = None if self._weights is None else _kept(self._weights, keep)
        return Examples(source, self.targets(classes, keep), weights)


class HoldOut(NamedTuple):
    """Asks for a share of the training rows to be set aside for validation."""

    fraction: float
    seed: int


@dataclass(frozen=True)
class TrainingData:
    schema: Schema
    classes: Array | None
    class_weights: dict[Any, float]
    training: Examples
    validation: Examples | None


def prepare(
    given: Given,
    validation: Given | HoldOut | None,
    *,
    class_weight: Any,
    categorical_features: Any,
    owner: str,
) -> TrainingData:
    class_weights = given.class_weights(class_weight)
    keep = given.weigh(class_weights)
    classes = given.classes(keep)
    held = None
    if isinstance(validation, HoldOut):
        counted = np.ones(given.table.rows, bool) if keep is None else keep
        held = np.zeros_like(counted)
        held[counted] = _core.choose_hold_out(
            given.targets(classes, keep), 0 if classes is None else len(classes), *validation
        )
        keep = counted & ~held

    survey = Survey(given.table, categorical_features, keep)
    checks = None
    if isinstance(validation, Given):
        rows = validation.weigh(class_weights)
        checks = validation.examples(
            survey.schema.match(validation.table, owner, rows), classes, rows
        )
    elif held is not None:
        checks = given.examples(survey.source(held), classes, held)
    training = given.examples(survey.source(keep), classes, keep)
    return TrainingData(survey.schema, classes, class_weights, training, checks)


def _kept(values: Any, keep: Mask | None) -> Doubles:
    kept: Doubles = values if keep is None else values[keep]
    return kept
