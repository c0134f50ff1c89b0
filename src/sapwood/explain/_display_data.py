"""The `data` and `display_data` of a `shap.Explanation`: each cell as a number and as a label."""

import numpy as np
from scipy import sparse

from sapwood.data._columns import Array, Categories, Column, Kind
from sapwood.data._messages import shortened
from sapwood.data._schema import Feature, Schema
from sapwood.data._tables import Table
from sapwood.data._targets import Doubles
from sapwood.explain._formatting import level_text

_MISSING = "(missing)"
_MOST_CHARACTERS = 40  # of a free text


def display_data(schema: Schema, table: Table, owner: str) -> tuple[Doubles, Array | None]:
    """Both are by row and feature. There are no labels if every column holds plain numbers."""
    plain = schema.all_numbers
    if plain and table.matrix is not None:
        matrix = table.matrix.toarray() if sparse.issparse(table.matrix) else table.matrix
        return np.array(matrix, np.float64), None
    numbers = np.empty((table.rows, len(schema.features)))
    labels = None if plain else np.empty(numbers.shape, object)
    for index, column in enumerate(schema.columns(table, owner)):
        feature = schema.features[index]
        numbers[:, index] = _numbers(column, feature, table.rows)
        if labels is not None:
            is_number = feature.kind == Kind.NUMBER
            labels[:, index] = numbers[:, index] if is_number else _labels(column.categories())
    return numbers, labels


def _numbers(column: Column, feature: Feature, rows: int) -> Array:
    """A category becomes its index among the model's levels: unseen ones last, -1 if missing."""
    if isinstance(column, Categories):
        levels = dict.fromkeys([*feature.levels, *column.levels])
        places = {level: place for place, level in enumerate(levels)}
        return np.array([*map(places.get, column.levels), -1])[column.codes]
    values = column.read(slice(0, rows))
    gaps, numbers = values.gaps(), values.array.astype(np.float64) * (values.tick or 1)
    if feature.kind == Kind.NUMBER:
        return np.where(gaps, np.nan, numbers)
    # A label needs a position on the axis, so a missing time is put just before the earliest.
    present = np.zeros(1) if gaps.all() else numbers[~gaps]
    return np.where(gaps, present.min() - max(np.ptp(present) / 10, 1), numbers)


def _labels(column: Categories) -> Array:
    texts = [level_text(level, column.kind) for level in column.levels]
    if column.kind == Kind.FREE_TEXT:
        texts = [shortened(text, _MOST_CHARACTERS) for text in texts]
    return np.array([*texts, _MISSING], object)[column.codes]
