"""`class_weight` as a model file keeps it: "balanced", or JSON pairs of label and weight."""

import json
from typing import Any

from sapwood._settings import Value
from sapwood.data._columns import Array
from sapwood.data._examples import ClassWeights


def recorded_class_weight(class_weight: Any, weights: ClassWeights) -> dict[str, Value]:
    if class_weight is None:
        return {}
    if isinstance(class_weight, str):
        return {"class_weight": class_weight}
    pairs = [list(by_label.items()) for by_label in weights]
    text = json.dumps(pairs if pairs[1:] else pairs[0], default=lambda x: x.decode("latin-1"))
    return {"class_weight": text}


def class_weight_from(text: Any, classes: list[Array]) -> Any:
    if text == "balanced":
        return text
    targets = json.loads(text) if classes[1:] else [json.loads(text)]
    weights = [
        {key.encode("latin-1") if isinstance(labels[0], bytes) else key: x for key, x in pairs}
        for pairs, labels in zip(targets, classes, strict=True)
    ]
    return weights if classes[1:] else weights[0]
