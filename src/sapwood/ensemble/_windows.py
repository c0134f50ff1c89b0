"""Where the windows lie in a row that holds a sequence or an image, and which are pooled."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sapwood._settings import plain_count

Shape: TypeAlias = tuple[int, ...]

WINDOW_PARAMETERS = """\
    stride : int, default=1
        The step from one window to the next, along each axis.
    pooling : int, default=1
        The outputs of this many neighbouring windows along each axis are averaged.
    input_shape : tuple of int, optional
        What a row holds, in row-major order, such as (height, width) or (height, width, channels).
        By default it is a sequence, or for an array of more than two axes, the array's own shape.
"""


class Scan(NamedTuple):
    cells: list[int]  # of a window, counted from its offset
    offsets: list[int]
    pools: list[int]


def flattened(X: Any, shape: Sequence[int] | None = None) -> Any:
    """An array of images as a table. They must have the shape, if one is given."""
    if _has_images(X) and shape and X.shape[1:] != tuple(shape):
        raise ValueError(f"X has images of shape {X.shape[1:]}, but training had {tuple(shape)}.")
    return X.reshape(len(X), math.prod(X.shape[1:])) if _has_images(X) else X


def shape_of(given: Any, X: Any, width: int) -> Shape:
    if given is None:
        return tuple(X.shape[1:]) if _has_images(X) else (width,)
    shape = _sizes("input_shape", given)
    if math.prod(shape) != width:
        raise ValueError(f"input_shape is {given!r}, but X has {width} columns.")
    return shape


def window_shapes(given: Any, shape: Shape) -> list[Shape]:
    """A number is a square on the first two axes. Any axis that is left over is taken whole."""
    if given is None:
        given = sorted({max(min(shape[:2]) // part, 1) for part in (16, 8, 4)})
    if isinstance(given, str) or not np.iterable(given) or not len(given := list(given)):
        raise ValueError(f"windows is {given!r}, but it must be a list of sizes.")
    shapes = []
    for window in given:
        sizes = _sizes("windows", window) * (1 if np.iterable(window) else len(shape[:2]))
        if len(sizes) > len(shape) or any(a > b for a, b in zip(sizes, shape, strict=False)):
            raise ValueError(f"windows has {window!r}, which does not fit in the shape {shape}.")
        shapes.append(sizes + shape[len(sizes) :])
    return shapes


def scan_of(shape: Shape, window: Shape, stride: int, pooling: int) -> Scan:
    places = np.arange(math.prod(shape)).reshape(shape)
    starts = places[tuple(slice(0, n - w + 1, stride) for n, w in zip(shape, window, strict=True))]
    blocks = np.indices(starts.shape).reshape(len(shape), -1) // pooling
    pools = np.ravel_multi_index(tuple(blocks), blocks.max(axis=1) + 1)
    cells = places[tuple(map(slice, window))]
    return Scan(cells.ravel().tolist(), starts.ravel().tolist(), np.ravel(pools).tolist())


def _has_images(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim > 2


def _sizes(name: str, given: Any) -> Shape:
    return tuple(plain_count(f"a size in {name}", x) for x in np.array(given, object).ravel())
