"""A scanner's windows and input shape, as the JSON that the core takes."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sapwood._model import Fitted
from sapwood._settings import Value, checked_size
from sapwood.data._gpu import on_host_for


def window_settings(estimator: Any, X: Any) -> dict[str, Value]:
    windows, shape = estimator.windows, estimator.input_shape
    if windows is not None:
        if isinstance(windows, str) or not np.iterable(windows):
            raise ValueError(f"windows is {windows!r}, but it must be a list of sizes.")
        sizes = [
            _sizes("windows", x) if np.iterable(x) else _sizes("windows", x)[0] for x in windows
        ]
        windows = json.dumps(sizes)
    if shape is None and _has_images(X):
        shape = X.shape[1:]
    shape = None if shape is None else json.dumps(_sizes("input_shape", shape))
    return {"windows": windows, "input_shape": shape}


def window_arguments(fitted: Fitted) -> dict[str, Any]:
    """The values of `windows` and `input_shape` that a model records, if it has windows."""
    if "windows" not in fitted.settings:
        return {}
    windows, shape = (json.loads(fitted.settings[name]) for name in ("windows", "input_shape"))
    shape, width = tuple(_sizes("input_shape", shape)), len(fitted.schema.features)
    if math.prod(shape) != width:  # a file could claim any size
        raise ValueError(f"input_shape is {shape!r}, but the model has {width} columns.")
    return {"windows": list(map(tuple, windows)), "input_shape": shape}


def flattened(X: Any, shape: Sequence[int] | None = None) -> Any:
    """An array of images as a table. They must have the shape, if one is given."""
    if _has_images(X) and shape and X.shape[1:] != tuple(shape):
        raise ValueError(f"X has images of shape {X.shape[1:]}, but training had {tuple(shape)}.")
    return X.reshape(len(X), math.prod(X.shape[1:])) if _has_images(X) else X


def as_trained(fitted: Fitted, X: Any) -> Any:
    """X as a table, if the model scans images."""
    shape = fitted.settings.get("input_shape")
    return flattened(on_host_for("Scanning images", X), json.loads(shape)) if shape else X


def _has_images(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim > 2


def _sizes(name: str, given: Any) -> list[int]:
    return [checked_size(f"a size in {name}", x) for x in np.array(given, object).ravel()]
