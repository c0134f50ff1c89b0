"""Says where two fitted models first differ, so that one run on a GPU locates a fault."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numpy as np

from sapwood import _core
from sapwood._tree_arrays import RuleKind

Fields = Iterator[tuple[str, Any]]  # each one's name and value


def assert_same_model(on_gpu: Any, on_cpu: Any) -> None:
    """Raises AssertionError, with `differences`, unless the estimators save the same bytes."""
    __tracebackhide__ = True
    if found := differences(on_gpu, on_cpu):
        raise AssertionError("\n".join(found))


def differences(on_gpu: Any, on_cpu: Any) -> list[str]:
    """The first difference in the trees, and the first in each other part of the model.

    A model stores no cuts, so a difference in them shows as one in a threshold.
    """
    models = on_gpu._fitted.model, on_cpu._fitted.model
    saved = [model.to_bytes() for model in models]
    if saved[0] == saved[1]:
        return []
    pairs = [[_trees(model) for model in models]]
    for name in ("schema", "origins", "classes", "settings", "assembly", "base_scores", "history"):
        pairs.append([_flattened(name, getattr(model, name)()) for model in models])
    found = [line for pair in pairs if (line := _first_difference(*pair))]
    return found or [_first_difference(*(_flattened("file", list(each)) for each in saved))]


def _first_difference(on_gpu: Fields, on_cpu: Fields) -> str:
    for (name, value), (cpu_name, cpu_value) in zip_longest(on_gpu, on_cpu, fillvalue=("", None)):
        if name != cpu_name:
            return f"the GPU has {name or 'no more'} where the CPU has {cpu_name or 'no more'}"
        if repr(value) != repr(cpu_value):  # unlike ==, this tells -0 from 0, and matches NaNs
            return f"{name}: {value!r} on the GPU, {cpu_value!r} on the CPU"
    return ""


def _flattened(name: str, value: Any) -> Fields:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{name}[{key!r}]", item)
    else:
        yield name, value


def _trees(model: _core.Model) -> Fields:
    for index in range(model.trees()):
        for name, value in _nodes(model.tree(index)):
            yield f"tree {index}, {name}", value


def _nodes(tree: Any) -> Fields:
    """In the order of their causes: the splits from the root down, the leaves, and their sums."""
    nodes = range(len(tree["children"]))
    for node in nodes:
        for name in ("rows", "children"):
            yield f"node {node}, {name}", tree[name][node].item()
        if tree["children"][node]:
            for name, value in _split(tree, node):
                yield f"node {node}, {name}", value
    for node in sorted(nodes, key=lambda node: tree["children"][node]):
        values = tree["values"][tree["value_starts"][node] : tree["value_starts"][node + 1]]
        yield f"node {node}, weight", tree["weight"][node].item()
        yield f"node {node}, value", values.tolist()


def _split(tree: Any, node: int) -> Fields:
    rule = tree["first_rule"][node]
    first, size = tree["rule_first"][rule], tree["rule_size"][rule]
    yield "feature", tree["rule_feature"][rule].item()
    yield "kind of rule", RuleKind(tree["rule_kind"][rule]).name
    if tree["rule_kind"][rule] <= RuleKind.REVERSED_THRESHOLDS:
        yield "threshold", tree["thresholds"][first : first + size].tolist()
    else:
        yield "level bits", tree["level_words"][first : first + size].tolist()
    yield "child for missing values", tree["unplaced"][node].item()
    yield "gain", tree["gain"][node].item()
