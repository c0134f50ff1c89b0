"""A model as strict JSON, in the layout of docs/exporting.md."""

import json
import math
from typing import Any

from sapwood.interop._contents import (
    SHARE_OUT,
    STOP_HERE,
    Contents,
    Nodes,
    ThresholdRule,
    contents_of,
)
from sapwood.interop._transforms import TargetStatistics, Transform

_VERSION = 1


def to_json(model: Any) -> str:
    """Write all that a fitted model holds as JSON, for other programs to read.

    Numbers keep every digit. Strict JSON has no infinity or NaN, so those are the strings
    ``"Infinity"``, ``"-Infinity"`` and ``"NaN"``. docs/exporting.md describes the layout.

    Examples
    --------
    >>> import json, sapwood
    >>> from sapwood.interop import to_json
    >>> model = sapwood.DecisionTreeRegressor().fit([[1], [2]], [10, 20])
    >>> json.loads(to_json(model))["trees"][0]["nodes"][0]["rules"]
    [{'feature': 0, 'thresholds': [1.5], 'reversed': False}]
    """
    document = {"format": "sapwood", "version": _VERSION} | _model(contents_of(model))
    return json.dumps(document, allow_nan=False, separators=(",", ":"))


def described_features(contents: Contents) -> list[dict[str, Any]]:
    return [
        # An origin is text because many readers of JSON round an integer past 2^53.
        {"name": x.name, "kind": x.kind.name.lower(), "origin": str(origin), "levels": [*x.levels]}
        for x, origin in zip(contents.features, contents.origins, strict=True)
    ]


def _model(contents: Contents) -> dict[str, Any]:
    model = contents.model
    return {
        "family": model.family(),
        "settings": {name: _strict(value) for name, value in model.settings().items()},
        "named": contents.named,
        "features": described_features(contents),
        "classes": [{"labels": labels, "type": dtype} for labels, dtype in model.classes()],
        "link": contents.link.name.lower(),
        "base_scores": contents.base_scores.tolist(),
        "needs_offset": contents.needs_offset,
        "blend": contents.blend.name.lower(),
        "trees": list(map(_tree, contents.trees(), contents.tree_weights)),
        "slopes": contents.slopes.tolist(),
        "statistics": list(map(_transform, contents.transforms)),
        "parts": [
            {"model": _model(part), "inputs": inputs, "offsets": offsets, "pools": pools}
            for part, inputs, offsets, pools in contents.parts
        ],
        "averaged_parts": contents.averaged_parts,
        "calibration": [
            {"output": output, "top": _strict(top), "errors": errors, "shares": shares}
            for output, top, errors, shares in model.calibration()
        ],
        "history": {name: list(map(_strict, each)) for name, each in model.history().items()},
    }


def _transform(transform: Transform) -> dict[str, Any]:
    match transform:
        case TargetStatistics(columns, cells, values):
            return {
                "columns": columns,
                "cells": cells.tolist(),
                "figures": values[:-1].tolist(),
                "other": values[-1].tolist(),
            }


def _tree(nodes: Nodes, weight: float) -> dict[str, Any]:
    arrays, written = nodes.arrays, []
    rows, gains = arrays["rows"].tolist(), arrays["gain"].tolist()
    for node, values in enumerate(nodes.values.toarray().tolist()):
        fields = {"rows": rows[node], "weight": nodes.weight[node], "values": values}
        if count := nodes.children[node]:
            first, unplaced = nodes.first_child[node], nodes.unplaced[node]
            fields |= {
                "gain": _strict(gains[node]),
                "children": list(range(first, first + count)),
                "rules": [_rule(nodes, number) for number in nodes.rule_numbers(node)],
                "unplaced": {SHARE_OUT: "share", STOP_HERE: "stop"}.get(unplaced, unplaced),
            }
        written.append(fields)
    notes = {
        kind: {name: list(map(_strict, note.tolist())) for name, note in each.items()}
        for kind, each in [
            ("node_notes", arrays["node_notes"]),
            ("rule_notes", arrays["rule_notes"]),
        ]
    }
    return {"first_output": nodes.first_output, "weight": weight, "nodes": written} | notes


def _rule(nodes: Nodes, number: int) -> dict[str, Any]:
    rule = nodes.rule(number)
    if isinstance(rule, ThresholdRule):
        return rule._asdict() | {"thresholds": list(map(_strict, rule.thresholds))}
    return rule._asdict() | {"levels": rule.levels.tolist(), "branches": rule.branches.tolist()}


def _strict(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value
