"""A model as an ONNX graph: its blend of trees or its parts, its link, and its labels."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from sapwood.data._columns import Array
from sapwood.interop._contents import LARGEST_TERM, Blend, Contents, Link, Part
from sapwood.interop._lowering import lowered_trees
from sapwood.interop._onnx_columns import Input, Readings, add_inputs
from sapwood.interop._onnx_graph import Graph, Place, places
from sapwood.interop._onnx_trees import summed


def graph_of(contents: Contents) -> Graph:
    graph = Graph(feature.name for feature in contents.features)
    scores = _scores(Readings(graph, contents, add_inputs(graph, contents)))
    outputs = _linked(graph, contents, scores)
    if not contents.classes:
        graph.add_output("prediction", outputs, float, [contents.outputs])
        return graph
    classes = [np.sort(_held(labels)).tolist() for labels in contents.classes]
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
            winners = graph.op("ArgMax", graph.columns(scores, own), axis=1, keepdims=0)
        _add_labels(graph, "label" + suffix, contents.classes[target], winners, [])
        graph.add_output(
            "probabilities" + suffix, graph.columns(outputs, by_class), float, [len(own)]
        )
    return graph


def _add_labels(graph: Graph, name: str, classes: Array, winners: str, shape: list[int]) -> None:
    labels = _held(classes)
    graph.add_output(name, graph.op("Gather", labels, winners), labels.dtype, shape)


def _held(classes: Array) -> Array:
    """In a type that ONNX has. Its strings are UTF-8, so bytes become text as in a model file."""
    if classes.dtype.kind == "S":
        classes = np.char.decode(classes, "latin-1")
    return classes.astype(object) if classes.dtype.kind == "U" else classes


def _scores(readings: Readings) -> str:
    graph, contents, op = readings.graph, readings.contents, readings.graph.op
    add = partial(op, "Add")
    if contents.parts:
        terms = _of_parts(readings)
    elif contents.blend == Blend.MEDIAN:
        terms = [_median(readings)]
    else:
        terms = list(summed(readings, lowered_trees(contents), contents.outputs))
    scores = reduce(add, terms) if terms else readings.zeros(contents.outputs)
    if contents.divisor != 1:
        scores = op("Div", scores, float(contents.divisor))
    if contents.base_scores.any():
        scores = add(scores, contents.base_scores)
    if sloping := np.flatnonzero(contents.slopes.any(axis=1)).tolist():
        values = graph.matrix(map(readings.number, sloping))
        values = op(
            "Clip", op("Where", op("IsNaN", values), 0.0, values), -LARGEST_TERM, LARGEST_TERM
        )
        scores = add(scores, op("MatMul", values, contents.slopes[sloping]))
    return scores


def _median(readings: Readings) -> str:
    """The least of the trees' values that has half the weight at or below it."""
    graph, op, weights = readings.graph, readings.graph.op, readings.contents.tree_weights
    apart = (replace(x, first_output=i) for i, x in enumerate(lowered_trees(readings.contents)))
    values = reduce(partial(op, "Add"), summed(readings, apart, len(weights)))
    order = _ascending(graph, values, len(weights))
    below = op("CumSum", op("Gather", weights, order), np.int64(1))
    is_short = op("Less", below, op("Div", graph.columns(below, [len(weights) - 1]), 2.0))
    rank = op("ReduceSum", graph.cast(is_short, np.int64), np.array([1], np.int64))
    return op("GatherElements", values, op("GatherElements", order, rank, axis=1), axis=1)


def _ascending(graph: Graph, matrix: str, width: int) -> str:
    """For each row, the columns in order of their values."""
    return graph.op("TopK", matrix, np.array([width], np.int64), results=2, largest=0)


def _of_parts(readings: Readings) -> list[str]:
    """What is to be summed."""
    graph, contents, columns, answers = (
        readings.graph,
        readings.contents,
        list(readings.columns),
        [],
    )
    for part in contents.parts:
        answers.append(_of_part(graph, part, columns))
        columns += places(answers[-1], part.contents.model.width(False) * (max(part.pools) + 1))
    return (
        answers[-contents.averaged_parts :] if contents.averaged_parts else [graph.joined(answers)]
    )


def _of_part(graph: Graph, part: Part, columns: Sequence[Place | Input]) -> str:
    contents, inputs, offsets, pools = part
    windows = [[columns[i + offset] for i in inputs] for offset in offsets]
    own = _end_to_end(graph, windows) if windows[1:] else windows[0]
    answers = _linked(graph, contents, _scores(Readings(graph, contents, own)))
    if not windows[1:]:
        return answers
    width, members = contents.model.width(False), np.equal.outer(np.arange(max(pools) + 1), pools)
    by_window = graph.op("Reshape", answers, np.array([-1, len(windows), width], np.int64))
    pooled = graph.op("MatMul", members / members.sum(axis=1, keepdims=True), by_window)
    return graph.op("Flatten", pooled)


def _end_to_end(graph: Graph, windows: list[list[Place | Input]]) -> list[Place | Input]:
    """A row for each window of each row, so that one copy of the trees serves them all."""
    columns: list[Place | Input] = []
    for same in zip(*windows, strict=True):
        side_by_side = graph.matrix(x if isinstance(x, Place) else Place(x.matrix, 0) for x in same)
        columns.append(
            _like(same[0], graph.op("Reshape", side_by_side, np.array([-1, 1], np.int64)))
        )
    return columns


def _like(column: Place | Input, matrix: str) -> Place | Input:
    return Place(matrix, 0) if isinstance(column, Place) else Input(matrix, column.dtype)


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
