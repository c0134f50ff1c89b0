"""Cross features in ONNX."""

import numpy as np
from numpy.typing import NDArray

from sapwood.interop._onnx_graph import Graph
from sapwood.interop._transforms import SMALLEST_DIVISOR, CrossFeatures, CrossOperation


def cross_features(graph: Graph, transform: CrossFeatures, *inputs: str) -> str:
    """A matrix with a column for each output. Each input is a matrix of one column."""
    op = graph.op
    first, second = (
        _rounded(graph, x, *bins) for x, bins in zip(inputs, transform.bins(), strict=True)
    )

    def output(operation: CrossOperation) -> str:
        match operation:
            case CrossOperation.DIFFERENCE:
                return op("Sub", first, second)
            case CrossOperation.RATIO:
                is_zero = op("Less", op("Abs", second), SMALLEST_DIVISOR)
                return op("Where", is_zero, np.nan, op("Div", first, second))
            case CrossOperation.PRODUCT:
                return op("Mul", first, second)
            case CrossOperation.SCALED_SUM:
                return op("Add", first, op("Mul", transform.scale, second))
            case CrossOperation.SCALED_DIFFERENCE:
                return op("Sub", first, op("Mul", transform.scale, second))

    return graph.joined([output(CrossOperation(x)) for x in transform.operations])


def _rounded(
    graph: Graph, value: str, cuts: NDArray[np.float64], middles: NDArray[np.float64]
) -> str:
    found = graph.op("Gather", middles, graph.count_below(cuts, value))
    return graph.op("Where", graph.op("IsNaN", value), np.nan, found)
