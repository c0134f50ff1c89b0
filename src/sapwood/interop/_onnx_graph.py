"""Builds an ONNX graph a node at a time, with names that cannot clash with the user's."""

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

try:
    import onnx
except ImportError as error:
    raise ImportError("Exporting to ONNX needs onnx: pip install 'sapwood[onnx]'") from error

from onnx import helper, numpy_helper

from sapwood.data._columns import Array

_ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)]
_IR_VERSION = 10  # the first that has those, so that the most runtimes can load the model
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers holds less than 2 GB


class MatrixColumn(NamedTuple):
    """A column of a matrix."""

    matrix: str
    column: int


def matrix_columns(matrix: str, width: int) -> list[MatrixColumn]:
    return [MatrixColumn(matrix, column) for column in range(width)]


class Graph:
    """Values are referred to by name. An input that is not a name becomes a constant."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.model = helper.make_model(
            helper.make_graph([], "sapwood", [], []),
            opset_imports=_OPSETS,
            ir_version=_IR_VERSION,
            producer_name="sapwood",
            producer_version=version("sapwood"),
        )
        self._graph, self._taken, self._bytes = self.model.graph, {"", *reserved}, 0

    def fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def add_input(self, name: str, dtype: Any, shape: Sequence[int]) -> str:
        self._graph.input.append(_described(name, dtype, shape))
        return name

    def add_output(self, name: str, value: str, dtype: Any, shape: Sequence[int]) -> None:
        name = self.fresh(name)
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(_described(name, dtype, shape))

    def op(self, kind: str, *operands: Any, results: int = 1, **attributes: Any) -> str:
        """Returns the last of the results."""
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        outputs = [self.fresh(f"{kind}{len(self._taken)}") for _ in range(results)]
        given = {k: _tensor(x) if isinstance(x, np.ndarray) else x for k, x in attributes.items()}
        domain = _ML if kind in ("LabelEncoder", "TreeEnsemble") else ""
        node = helper.make_node(kind, inputs, outputs, None, None, domain, **given)
        self._count(node.ByteSize())
        self._graph.node.append(node)
        return outputs[-1]

    def constant(self, values: Any) -> str:
        self._count((array := np.asarray(values)).nbytes)
        name = self.fresh(f"constant{len(self._taken)}")
        self._graph.initializer.append(_tensor(array, name))
        return name

    def cast(self, value: str, dtype: Any = np.float64) -> str:
        return self.op("Cast", value, to=_element_type(dtype))

    def columns(self, matrix: str, which: Any) -> str:
        return self.op("Gather", matrix, np.asarray(which, np.int64), axis=1)

    def joined(self, matrices: Sequence[str]) -> str:
        return self.op("Concat", *matrices, axis=1) if matrices[1:] else matrices[0]

    def matrix(self, columns: Iterable[MatrixColumn]) -> str:
        runs = groupby(columns, key=lambda place: place.matrix)
        return self.joined([self.columns(name, [x.column for x in run]) for name, run in runs])

    def sum_in_order(self, tensor: str, axis: int) -> str:
        """A runtime's ReduceSum and MatMul may add in any order."""
        running = self.op("CumSum", tensor, np.int64(axis))
        return self.op("Gather", running, np.int64(-1), axis=axis)

    def count_below(self, ascending: Array, value: str) -> str:
        """How many of the numbers are below each value, by a binary search, as int64."""
        place, count = self.constant(np.int64(0)), len(ascending) + 1
        padded = self.constant(np.append(0, ascending)) if count > 1 else ""
        while half := np.int64(count // 2):
            middle = self.op("Add", place, half)
            is_below = self.op("Less", self.op("Gather", padded, middle), value)
            place, count = self.op("Where", is_below, middle, place), count - int(half)
        return place

    def encoded(self, value: str, keys: Array, numbers: Any, other: int) -> str:
        """Maps each of `keys` to its number, and anything else to `other`, as int64."""
        if not len(keys):  # which ONNX does not allow
            keys, numbers = np.array(["" if keys.dtype == object else 0], keys.dtype), [other]
        return self.op(
            "LabelEncoder",
            value,
            keys_tensor=keys,
            values_tensor=np.array(numbers, np.int64),
            default_tensor=np.array([other], np.int64),
        )

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > _MOST_BYTES:
            raise ValueError(
                "This model needs more than the 2 GB that an ONNX model can hold. Fit fewer or "
                "smaller trees, or serve it with Sapwood's C API."
            )


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _tensor(array: Array, name: str | None = None) -> onnx.TensorProto:
    return numpy_helper.from_array(array, name)


def _described(name: str, dtype: Any, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, _element_type(dtype), ["rows", *shape])
