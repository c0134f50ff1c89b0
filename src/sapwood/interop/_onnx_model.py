"""A model as an ONNX graph: its blend of trees or its parts, its link, and its labels."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from sapwood.data._columns import Array
from sapwood.interop._contents import LARGEST_TERM, Blend, Contents, Link, Part
from sapwood.interop._lowering import BinaryTree, lowered_trees
from sapwood.interop._onnx_columns import Input, Operands, add_inputs, add_offset
from sapwood.interop._onnx_graph import Graph, MatrixColumn, matrix_columns
from sapwood.interop._onnx_trees import summed


def graph_of(contents: Contents) -> Graph:
    graph = Graph(feature.name for feature in contents.features)
    operands = Operands(graph, contents, add_inputs(graph, contents))
    scores = _scores(operands, is_compared=bool(contents.classes))
    if contents.needs_offset:
        scores = graph.op("Add", scores, add_offset(graph, contents.outputs))
    outputs = _linked(graph, contents, scores)
    if not contents.classes:
        graph.add_output("prediction", outputs, float, [contents.outputs])
        return graph
    classes = [np.sort(_onnx_labels(labels)).tolist() for labels in contents.classes]
    graph.model.metadata_props.add(key="classes", value=json.dumps(classes))
    if contents.link == Link.LOGISTIC_EACH:
        winners = graph.cast(graph.op("Greater", scores, 0.0), np.int64)
        _add_labels(graph, "label", contents.classes[0], winners, [contents.outputs])
        graph.add_output("probabilities", outputs, float, [contents.outputs])
        return graph
    targets = zip(contents.outputs_by_target(), contents.probabilities_by_target(), strict=True)
    for target, (own, by_class) in enumerate(targets):
        suffix = f"_{target}" if contents.classes[1:] else ""
        if contents.link == Link.LOGISTIC:
            winners = graph.cast(graph.op("Greater", graph.columns(scores, 0), 0.0), np.int64)
        else:
            ranked = outputs if contents.link == Link.SAMME else scores
            winners = graph.op("ArgMax", graph.columns(ranked, own), axis=1, keepdims=0)
        _add_labels(graph, "label" + suffix, contents.classes[target], winners, [])
        graph.add_output(
            "probabilities" + suffix, graph.columns(outputs, by_class), float, [len(own)]
        )
    return graph


def _add_labels(graph: Graph, name: str, classes: Array, winners: str, shape: list[int]) -> None:
    labels = _onnx_labels(classes)
    graph.add_output(name, graph.op("Gather", labels, winners), labels.dtype, shape)


def _onnx_labels(classes: Array) -> Array:
    """The labels in an ONNX type. Bytes become text, decoded as in a model file."""
    if classes.dtype.kind == "S":
        classes = np.char.decode(classes, "latin-1")
    return classes.astype(object) if classes.dtype.kind == "U" else classes


def _scores(operands: Operands, is_compared: bool) -> str:
    """Raw scores. `is_compared` says that they pick a label or meet a later part's thresholds.

    Means and votes often tie there, so they are then summed in the order that Sapwood sums them.
    """
    graph, contents, op = operands.graph, operands.contents, operands.graph.op
    add = partial(op, "Add")
    if contents.parts:
        scores = reduce(add, _of_parts(operands))
    elif contents.blend == Blend.MEDIAN:
        scores = _median(operands)
    elif contents.link == Link.SOFTMAX:
        scores = _by_class(operands)
    else:
        in_order = is_compared and contents.blend != Blend.SUM
        scores = summed(operands, list(lowered_trees(contents)), contents.outputs, in_order)
    if contents.divisor != 1:
        scores = op("Div", scores, float(contents.divisor))
    if contents.base_scores.any():
        scores = add(scores, contents.base_scores)
    if sloping := np.flatnonzero(contents.slopes.any(axis=1)).tolist():
        values = graph.matrix(map(operands.number, sloping))
        values = op(
            "Clip", op("Where", op("IsNaN", values), 0.0, values), -LARGEST_TERM, LARGEST_TERM
        )
        scores = add(scores, op("MatMul", values, contents.slopes[sloping]))
    return scores


def _by_class(operands: Operands) -> str:
    """One node for each class, so that classes with equal trees are summed alike and stay tied."""
    trees, outputs = list(lowered_trees(operands.contents)), operands.contents.outputs
    if any(tree.values.shape[1] > 1 for tree in trees):
        return summed(operands, trees, outputs, in_order=False)
    by_class: list[list[BinaryTree]] = [[] for _ in range(outputs)]
    for tree in trees:
        by_class[tree.first_output].append(replace(tree, first_output=0))
    return operands.graph.joined([summed(operands, own, 1, in_order=False) for own in by_class])


def _median(operands: Operands) -> str:
    """The weighted median: the least tree value with half the weight at or below it."""
    graph, op, contents = operands.graph, operands.graph.op, operands.contents
    by_weight = sorted(
        zip(contents.tree_weights, lowered_trees(contents), strict=True), key=lambda x: x[0]
    )  # the core also orders equal values by weight
    weights = [weight for weight, _ in by_weight]
    apart = [replace(tree, first_output=i) for i, (_, tree) in enumerate(by_weight)]
    values = summed(operands, apart, len(weights), in_order=False)
    order = _ascending(graph, values, len(weights))
    below = op("CumSum", op("Gather", weights, order), np.int64(1))
    is_short = op("Less", below, op("Div", graph.columns(below, [len(weights) - 1]), 2.0))
    rank = op("ReduceSum", graph.cast(is_short, np.int64), np.array([1], np.int64))
    return op("GatherElements", values, op("GatherElements", order, rank, axis=1), axis=1)


def _ascending(graph: Graph, matrix: str, width: int) -> str:
    """For each row, the columns in order of their values."""
    return graph.op("TopK", matrix, np.array([width], np.int64), results=2, largest=0)


def _of_parts(operands: Operands) -> list[str]:
    """The terms of the sum."""
    graph, contents, columns, answers = (
        operands.graph,
        operands.contents,
        list(operands.columns),
        [],
    )
    for part in contents.parts:
        answers.append(_of_part(graph, part, columns))
        columns += matrix_columns(
            answers[-1], part.contents.model.width(False) * (max(part.pools) + 1)
        )
    return (
        answers[-contents.averaged_parts :] if contents.averaged_parts else [graph.joined(answers)]
    )


def _of_part(graph: Graph, part: Part, columns: Sequence[MatrixColumn | Input]) -> str:
    contents, inputs, offsets, pools = part
    windows = [[columns[i + offset] for i in inputs] for offset in offsets]
    own = _stack_windows(graph, windows) if windows[1:] else windows[0]
    answers = _linked(graph, contents, _scores(Operands(graph, contents, own), is_compared=True))
    if not windows[1:]:
        return answers
    shape = np.array([-1, len(windows), contents.model.width(False)], np.int64)
    by_window, sizes = graph.op("Reshape", answers, shape), np.bincount(pools)
    # A pool that is smaller than the largest is filled with window 0, divided by infinity.
    is_member = np.arange(sizes.max()) < sizes[:, None]
    members = np.zeros(is_member.shape, np.int64)
    members[is_member] = np.argsort(pools, kind="stable")
    divisors = np.where(is_member, sizes[:, None], np.inf)[..., None]
    terms = graph.op("Div", graph.columns(by_window, members), divisors)
    return graph.op("Flatten", graph.sum_in_order(terms, axis=2))


def _stack_windows(
    graph: Graph, windows: list[list[MatrixColumn | Input]]
) -> list[MatrixColumn | Input]:
    """A row for each window of each row, so that one copy of the trees serves them all."""
    columns: list[MatrixColumn | Input] = []
    for same in zip(*windows, strict=True):
        side_by_side = graph.matrix(
            x if isinstance(x, MatrixColumn) else MatrixColumn(x.matrix, 0) for x in same
        )
        columns.append(
            _like(same[0], graph.op("Reshape", side_by_side, np.array([-1, 1], np.int64)))
        )
    return columns


def _like(column: MatrixColumn | Input, matrix: str) -> MatrixColumn | Input:
    return (
        MatrixColumn(matrix, 0) if isinstance(column, MatrixColumn) else Input(matrix, column.dtype)
    )


def _linked(graph: Graph, contents: Contents, scores: str) -> str:
    op, link = graph.op, contents.link
    if link == Link.IDENTITY:
        return scores
    if link == Link.EXPONENTIAL:
        return op("Exp", scores)
    if link == Link.SORTED:
        return op("GatherElements", scores, _ascending(graph, scores, contents.outputs), axis=1)
    if contents.is_logistic:  # a runtime's Sigmoid may round a small probability to 0
        powers = op("Exp", op("Mul", scores, [1.0, -1.0] if link == Link.LOGISTIC else -1.0))
        return op("Reciprocal", op("Add", powers, 1.0))
    return op("Softmax", op("Mul", scores, contents.softmax_scale), axis=1)
