"""A model as strict JSON, in the layout of docs/exporting.md."""

import json
import math
from collections import defaultdict
from typing import Any

from sapwood import _core
from sapwood.interop._contents import (
    SHARE_OUT,
    STOP_HERE,
    Contents,
    Nodes,
    ThresholdRule,
    contents_of,
)
from sapwood.interop._transforms import (
    Calendar,
    CalendarPart,
    CrossFeatures,
    CrossOperation,
    DateDifference,
    SeenValues,
    TargetStatistics,
    TextFeatures,
    Transform,
)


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
    contents = contents_of(model)
    document = {"format": "sapwood", "version": _version(contents)} | _model(contents)
    return json.dumps(document, allow_nan=False, separators=(",", ":"))


def described_features(contents: Contents) -> list[dict[str, Any]]:
    return [
        # An origin is text because many readers of JSON round an integer past 2^53.
        {"name": x.name, "kind": x.kind.name.lower(), "origin": str(origin), "levels": [*x.levels]}
        for x, origin in zip(contents.features, contents.origins, strict=True)
    ]


def described_transform(transform: Transform) -> dict[str, Any]:
    fields: dict[str, Any]
    match transform:
        case TargetStatistics():
            kind, fields = "statistics", {}
        case Calendar():
            kind, fields = (
                "calendar",
                {
                    "parts": [CalendarPart(part).name.lower() for part in transform.parts],
                    "transitions": transform.transitions.tolist(),
                    "offsets": transform.offsets.tolist() or [0],
                },
            )
        case DateDifference():
            kind, fields = "days_between", {}
        case CrossFeatures():
            kind, fields = (
                "cross",
                {
                    "edges": [transform.first_edges.tolist(), transform.second_edges.tolist()],
                    "scale": transform.scale.item(),
                    "operations": [CrossOperation(x).name.lower() for x in transform.operations],
                },
            )
        case SeenValues():
            kind, fields = "seen", {"values": list(map(_strict, transform.values.tolist()))}
        case TextFeatures():
            kind, fields = "text", {name: x.tolist() for name, x in transform.arrays.items()}
    return {"kind": kind, "columns": transform.columns} | fields


def _version(contents: Contents) -> int:
    """A reader of version 1 knows no derived columns but statistics. It gets what it can read."""
    own = 1 if all(isinstance(x, TargetStatistics) for x in contents.transforms) else 2
    return max([own, *(_version(part.contents) for part in contents.parts)])


def _model(contents: Contents) -> dict[str, Any]:
    model, names = contents.model, defaultdict(list)
    for column, name in contents.derived_names().items():
        names[column.transform].append(name)
    general = _calibration(model, known=False)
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
        "derived": [
            described_transform(transform) | {"names": names[index]}
            for index, transform in enumerate(contents.transforms)
        ],
        "statistics": [
            _statistics(x) for x in contents.transforms if isinstance(x, TargetStatistics)
        ],
        "parts": [
            {"model": _model(part), "inputs": inputs, "offsets": offsets, "pools": pools}
            for part, inputs, offsets, pools in contents.parts
        ],
        "averaged_parts": contents.averaged_parts,
        # A reader that knows of no scale must not take scaled errors for plain ones.
        "calibration": general["bands"] if general and not general["scale"] else [],
        "scaled_calibration": general if general and general["scale"] else None,
        "known_calibration": _calibration(model, known=True),
        "history": {name: list(map(_strict, each)) for name, each in model.history().items()},
    }


def _calibration(model: _core.Model, known: bool) -> dict[str, Any] | None:
    bands = [
        {"output": output, "top": _strict(top), "errors": errors, "shares": shares}
        for output, top, errors, shares in model.calibration(known)
    ]
    if (scale := model.error_scale(known)) is None:
        return {"bands": bands, "scale": None} if bands else None
    described = _model(Contents(scale))
    return {"bands": bands, "scale": {x: described[x] for x in ("base_scores", "trees", "derived")}}


def _statistics(statistics: TargetStatistics) -> dict[str, Any]:
    columns, cells, values = statistics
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
