"""An ONNX graph's inputs, and the operands that trees compare, as columns of doubles."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from sapwood.data._columns import NOT_A_TIME, Array, Kind
from sapwood.data._schema import Feature
from sapwood.interop._category_codes import codes_of_doubles, codes_of_integers, needs_integers
from sapwood.interop._contents import Contents, DerivedColumn
from sapwood.interop._lowering import Lookup, Operand
from sapwood.interop._onnx_crosses import cross_features
from sapwood.interop._onnx_dates import calendar_parts, days_between
from sapwood.interop._onnx_graph import Graph, MatrixColumn, matrix_columns
from sapwood.interop._transforms import (
    ALWAYS_WHOLE,
    Calendar,
    CrossFeatures,
    DateDifference,
    SeenValues,
    TargetStatistics,
    TextFeatures,
    refuse_text,
)

_INT64 = range(NOT_A_TIME + 1, 2**63)  # its least value stands for a missing one


class Input(NamedTuple):
    """A column of categories or of 64-bit integers, as it was given."""

    matrix: str  # of one column
    dtype: type


def add_inputs(graph: Graph, contents: Contents) -> list[MatrixColumn | Input]:
    """One input for each column, or a single matrix if they are all plain numbers with no names."""
    dtypes = list(map(_input_type, contents.features, _origins(contents)))
    plain = [
        x.kind == Kind.NUMBER and t is float for x, t in zip(contents.features, dtypes, strict=True)
    ]
    if all(plain) and not contents.named:
        return [*matrix_columns(graph.add_input(graph.fresh("X"), float, [len(plain)]), len(plain))]
    columns: list[MatrixColumn | Input] = []
    for feature, dtype, is_plain in zip(contents.features, dtypes, plain, strict=True):
        name = graph.add_input(feature.name or graph.fresh("_"), dtype, [])
        matrix = graph.op("Unsqueeze", name, np.array([1], np.int64))
        columns.append(MatrixColumn(matrix, 0) if is_plain else Input(matrix, dtype))
    return columns


def add_offset(graph: Graph, scores: int) -> str:
    """The input is a vector if there is one raw score. The result is always a matrix."""
    name = graph.add_input(graph.fresh("offset"), float, [scores] if scores > 1 else [])
    return graph.op("Flatten", name)


def _input_type(feature: Feature, origins: set[int]) -> type:
    if feature.value_kind == Kind.TEXT:
        return object
    if feature.kind == Kind.NUMBER_CATEGORY:
        if not needs_integers(feature):
            return float
        wanted = list(codes_of_integers(feature))
    else:
        wanted = list(origins - {0})
        if feature.kind == Kind.NUMBER and not wanted:
            return float
    if not all(value in _INT64 for value in wanted):
        raise ValueError(
            f"Column {feature.name!r} has values that are beyond ONNX's 64-bit integers, or as "
            "nanoseconds would be. Convert it to floats or text and fit again, or use to_sql."
        )
    return np.int64


def _origins(contents: Contents) -> list[set[int]]:
    """For each column, its origins in the model and in the parts that read it."""
    found = [{origin} for origin in contents.origins]
    for part, inputs, offsets, _ in contents.parts:
        for column, origins in zip(inputs, _origins(part), strict=True):
            for offset in offsets if column < len(found) and any(origins) else []:
                found[column + offset] |= origins
    return found


class Operands:
    """The operands of one model or part, given the raw column for each of its features."""

    def __init__(
        self, graph: Graph, contents: Contents, columns: Sequence[MatrixColumn | Input]
    ) -> None:
        self.graph, self.contents, self.columns = graph, contents, columns
        self.number, self._codes = cache(self._read_number), cache(self._read_codes)
        self._derived = cache(self._apply_transform)

    def matrix(self, operands: Iterable[Operand]) -> tuple[str, dict[Operand, int]]:
        """A matrix of all these operands, and each one's column in it."""
        found: dict[Operand, MatrixColumn] = {}
        lookups: dict[int, list[Lookup]] = {}
        for operand in dict.fromkeys(operands):
            if isinstance(operand, Lookup):
                lookups.setdefault(operand.column, []).append(operand)
            elif isinstance(operand, DerivedColumn):
                found[operand] = MatrixColumn(self._derived(operand.transform), operand.output)
            else:
                found[operand] = self.number(operand)
        for column, each in lookups.items():
            table = np.column_stack([lookup.branches for lookup in each])
            found.update(
                zip(
                    each,
                    matrix_columns(self._rows_of(table, self._codes(column)), len(each)),
                    strict=True,
                )
            )
        order = sorted(found, key=found.__getitem__)
        return self.graph.matrix(found[x] for x in order), {x: i for i, x in enumerate(order)}

    def zeros(self, width: int) -> str:
        """A matrix with a row for each of the input's."""
        rows = self.graph.op("Shape", self.columns[0].matrix, end=1)
        shape = self.graph.op("Concat", rows, np.array([width], np.int64), axis=0)
        return self.graph.op("ConstantOfShape", shape, value=np.zeros(1))

    def _rows_of(self, table: Array, rows: str) -> str:
        return self.graph.cast(self.graph.op("GatherND", table, rows))

    def _read_number(self, column: int) -> MatrixColumn:
        raw, op, cast = self.columns[column], self.graph.op, self.graph.cast
        if isinstance(raw, MatrixColumn):
            return raw
        # The difference from the origin may not fit an int64. Those of the two halves are exact
        # as doubles, so their sum is rounded once, as Sapwood's difference is.
        origin = self.contents.origins[column]
        low = op("Mod", raw.matrix, np.int64(2**32))
        high = op("Sub", cast(op("Sub", raw.matrix, low)), float(origin - origin % 2**32))
        value = op("Add", high, op("Sub", cast(low), float(origin % 2**32)))
        return MatrixColumn(
            op("Where", op("Equal", raw.matrix, np.int64(NOT_A_TIME)), np.nan, value), 0
        )

    def _read_codes(self, column: int) -> str:
        feature, raw = self.contents.features[column], self.columns[column]
        assert isinstance(raw, Input)
        codes: dict[str, int] | dict[float, int] | dict[int, int]
        if raw.dtype is object:
            codes = {level: code for code, level in enumerate(feature.levels, 1)}
        else:
            codes = codes_of_doubles(feature) if raw.dtype is float else codes_of_integers(feature)
        return self.graph.encoded(
            raw.matrix, np.array(list(codes), raw.dtype), list(codes.values()), 0
        )

    def _apply_transform(self, index: int) -> str:
        """A matrix with a column for each of the transform's outputs."""
        graph = self.graph
        match transform := self.contents.evaluated(index):
            case TargetStatistics(columns, cells, values):
                key, keys = self._codes(columns[0]), cells[:, 0].astype(np.int64)
                if columns[1:]:
                    key = graph.op("Mul", key, np.int64(2**32))
                    key = graph.op("Add", key, self._codes(columns[1]))
                    keys = keys * 2**32 + cells[:, 1]
                return self._rows_of(values, graph.encoded(key, keys, range(len(keys)), len(keys)))
            case Calendar():
                return calendar_parts(graph, transform, *self._inputs(transform.columns))
            case DateDifference():
                return days_between(graph, transform, *self._inputs(transform.columns))
            case CrossFeatures():
                return cross_features(graph, transform, *self._inputs(transform.columns))
            case SeenValues():
                (value,), op = self._inputs(transform.columns), graph.op
                is_small = op("Less", op("Abs", value), ALWAYS_WHOLE)
                has_fraction = op("And", is_small, op("Less", op("Floor", value), value))
                key = op("Where", has_fraction, graph.cast(graph.cast(value, np.float32)), value)
                seen = transform.values
                return graph.cast(graph.encoded(key, seen, np.ones(len(seen)), 0))
            case TextFeatures(columns):
                refuse_text("ONNX", self.contents.features[columns[0]].name)

    def _inputs(self, columns: Sequence[int]) -> list[str]:
        return [self.graph.matrix([self.number(column)]) for column in columns]
