"""`class_weight`, as the core takes it and a model file keeps it: "balanced", or JSON pairs."""

import json
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

from sapwood import _core
from sapwood._settings import Value
from sapwood.data._columns import Array

ClassWeights: TypeAlias = list[dict[Any, float]]  # by target and label

_WORDS = ("balanced", "balanced_subsample")


def given_class_weights(class_weight: Any, classes: list[Array], lenient: bool) -> ClassWeights:
    """There are none for None or a word. If `lenient`, a dict may name any classes."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight in _WORDS):
        return []
    by_target = class_weight if classes[1:] else [class_weight]
    if not isinstance(by_target, list | tuple) or len(by_target) != len(classes):
        raise ValueError(
            f"class_weight is {class_weight!r}, but y has {len(classes)} columns, so it must be "
            "'balanced' or a list with a dict for each."
        )
    pairs = zip(by_target, classes, strict=True)
    return [_by_label(each, labels.tolist(), lenient) for each, labels in pairs]


def _by_label(given: Any, labels: list[Any], lenient: bool) -> dict[Any, float]:
    if isinstance(given, list | tuple) and len(given) == len(labels):
        given = dict(zip(labels, given, strict=True))
    if not isinstance(given, Mapping):
        raise ValueError(
            f"class_weight is {given!r}, but it must be 'balanced', a dict, None, or a list with a "
            f"weight for each of the {len(labels)} classes."
        )
    if lenient:
        given = {label: given.get(label, 1) for label in labels}
    # A fold of cross-validation may lack a class, so only a likely misspelling is refused.
    if (unknown := set(given) - set(labels)) and not set(labels) <= set(given):
        raise ValueError(f"class_weight names {unknown.pop()!r}, but the classes are {labels}.")
    for label, weight in given.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) <= _core.LARGEST_WEIGHT):
            raise ValueError(
                f"class_weight gives {label!r} the weight {weight!r}, but a weight must be a "
                f"number from 0 to {_core.LARGEST_WEIGHT:g}."
            )
    return {label: float(given[label]) for label in labels if label in given}


def recorded_class_weight(class_weight: Any, weights: ClassWeights) -> Value:
    if class_weight is None or isinstance(class_weight, str):
        return class_weight
    pairs = [list(by_label.items()) for by_label in weights]
    return json.dumps(pairs if pairs[1:] else pairs[0], default=lambda x: x.decode("latin-1"))


def class_weight_from(text: Any, classes: list[Array]) -> Any:
    if text == "balanced":
        return text
    targets = json.loads(text) if classes[1:] else [json.loads(text)]
    weights = [
        {key.encode("latin-1") if isinstance(labels[0], bytes) else key: x for key, x in pairs}
        for pairs, labels in zip(targets, classes, strict=True)
    ]
    return weights if classes[1:] else weights[0]
