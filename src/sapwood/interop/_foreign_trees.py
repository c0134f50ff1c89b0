"""The common form that the importers give another library's binary trees and columns.

The source identifies a category by an integer *code*, and Sapwood by value. So a column keeps the
code of each of its levels, and a split on codes becomes a split on levels.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sapwood.data._columns import Array, Kind
from sapwood.data._objects import object_column
from sapwood.data._schema import Feature
from sapwood.data._tables import Table, open_table
from sapwood.data._targets import Doubles

if TYPE_CHECKING:
    from sapwood._core import BinaryTreeArrays

_PAST_FLOAT32 = 2.0**128  # where the float32 after the largest would be


class Unsupported(ValueError):
    """The source model is valid, but Sapwood cannot import it."""


@dataclass(frozen=True)
class Column:
    feature: Feature
    codes: Array | None = None  # of each level
    null_code: int | None = None  # the code of None, if the source treats None as a category

    @classmethod
    def of_values(cls, name: str, values: Sequence[Any]) -> Self:
        """The levels get the same text as they would from a table that holds these values."""
        title = f"the list of categories of column {name!r}"
        found = object_column(title, np.fromiter(values, object, len(values))).categories()
        named = np.flatnonzero(found.codes >= 0)
        levels = [found.levels[place] for place in found.codes[named].tolist()]
        null_code = next((code for code, value in enumerate(values) if value is None), None)
        return cls(Feature(name, found.kind, levels), named, null_code)

    @classmethod
    def of_codes(cls, name: str, codes: Array) -> Self:
        return cls(Feature(name, Kind.NUMBER_CATEGORY, list(map(str, codes.tolist()))), codes)

    @classmethod
    def as_declared(cls, name: str, table: Table | None, position: int) -> Self | None:
        """From the categories in the column's dtype. None if it declares none."""
        if table is None or (declared := table.declared(position)) is None:
            return None
        kind = table.column(position).categories().kind
        return cls(Feature(name, kind, declared.levels), np.arange(len(declared.levels)))


@dataclass(frozen=True)
class ForeignTree:
    """A binary tree. Its root is node 0, and each array has an item for every node."""

    left: Array  # negative at a leaf
    right: Array
    feature: Array
    threshold: Doubles  # the largest value, or code, that goes left
    missing_left: Array
    values: Doubles  # by node, and maybe output. NaN at an inner node means its children's mean
    weight: Doubles  # the cover, by which TreeSHAP weights a node's children
    rows: Array
    gain: Doubles
    listed: Mapping[int, Array] = field(default_factory=dict)  # a categorical split's codes
    listed_go_left: bool = True
    notes: Mapping[str, Doubles] = field(default_factory=dict)

    def scaled(self, factor: float) -> Self:
        return replace(self, values=self.values * factor)

    def arrays(self, columns: "Columns", output: int = 0) -> "BinaryTreeArrays":
        missing_left, subsets = self.missing_left.astype(bool), {}
        inner = np.flatnonzero(self.left >= 0)
        for node in inner[columns.is_categorical[self.feature[inner]]].tolist():
            column = columns[self.feature[node]]
            if column.null_code is not None:
                missing_left[node] = self._go_left(node, column.null_code)
            against = self._go_left(node, column.codes) != missing_left[node]
            bits = np.packbits(np.pad(against, (0, -len(against) % 32)), bitorder="little")
            subsets[node] = np.trim_zeros(bits.view("<u4"), "b").tolist() or [0]
        if self.listed.keys() & set(inner.tolist() if self.listed else ()) - subsets.keys():
            raise ValueError("a tree splits a column of numbers by category.")
        return {
            "first_output": output,
            "width": 1 if self.values.ndim == 1 else self.values.shape[1],
            "left": self.left,
            "right": self.right,
            "feature": self.feature,
            "threshold": self.threshold,
            "missing_left": missing_left,
            "subsets": subsets,
            "values": self.values,
            "rows": self.rows,
            "weight": self.weight,
            "gain": np.fmax(self.gain, 0),
            "node_notes": self.notes,
        }

    def _go_left(self, node: int, codes: Any) -> Any:
        if node in self.listed:
            return np.isin(codes, self.listed[node]) == self.listed_go_left
        return codes <= self.threshold[node]


class Columns:
    """A source's columns. Those that `categorical` leaves out hold numbers."""

    def __init__(
        self, names: Sequence[str], named: bool, categorical: Mapping[int, Column]
    ) -> None:
        if named and len(set(names)) < len(names):
            raise Unsupported("Two of the model's columns have one name.")
        self._categorical = categorical
        self.is_categorical = np.zeros(len(names), bool)
        self.is_categorical[list(categorical)] = True
        features = [
            categorical[i].feature if i in categorical else Feature(name)
            for i, name in enumerate(names)
        ]
        self.fields = features, named

    def __getitem__(self, position: int) -> Column:
        return self._categorical[position]


def example_table(X: Any, width: int) -> Table | None:
    if X is None:
        return None
    if (table := open_table(X)).width != width:
        raise Unsupported(
            f"X has {table.width} columns, but the model has {width}. Pass those of training, in "
            "their order."
        )
    return table


def last_rounding_to(singles: Array) -> Doubles:
    """For each float32, the largest double that rounds to it or to less.

    XGBoost and scikit-learn round a value to float32 before they test it. With this as the
    threshold, the unrounded value takes the same branch.
    """
    with np.errstate(over="ignore"):
        ends = singles, np.nextafter(singles, np.float32(np.inf))
        middle = sum(end.astype(np.float64).clip(-_PAST_FLOAT32, _PAST_FLOAT32) for end in ends) / 2
        last = np.where(np.float32(middle) <= singles, middle, np.nextafter(middle, -np.inf))
    return np.where(singles == np.inf, np.inf, last)
