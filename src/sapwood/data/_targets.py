"""Targets, class labels and weights, checked row by row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from sapwood import _core
from sapwood.data._alignment import require_aligned
from sapwood.data._arrays import as_array
from sapwood.data._columns import Array, Kind, Mask
from sapwood.data._frames import declared_values, frame_columns, numpy_friendly
from sapwood.data._gpu import array_module, as_cupy, is_cudf, is_on_gpu, on_gpu_of, on_host
from sapwood.data._objects import common_kind, factorize, number_values
from sapwood.data._tables import Table

Doubles: TypeAlias = NDArray[np.float64]

_SAVED_TYPES = (
    r"bool|str|bytes|object|u?int(8|16|32|64)|float(16|32|64|128)"
    r"|(datetime|timedelta)64\[([YMWDhms]|[mun]s)\]"  # of an imported model's classes
)


def split_targets(y: Any) -> list[Any]:
    """A vector for each target of `y`, which may be a table of them."""
    if y is None or sparse.issparse(y):
        return [y]
    if columns := frame_columns(y):
        return columns
    if _is_gpu_array(y):
        y = as_cupy(y)
    elif not hasattr(y := on_host(y), "shape"):
        y = as_array(y)
    if len(y.shape) != 2 or not y.shape[1]:
        return [y]
    matrix = y if _is_gpu_array(y) else np.asanyarray(y)
    return [matrix[:, column] for column in range(y.shape[1])]


def _is_gpu_array(values: Any) -> bool:
    """A cuDF series is not one: it may hold nulls or text, and is read through pandas."""
    return is_on_gpu(values) and not is_cudf(values)


def read_numbers(y: Any, argument: str, table: Table) -> Doubles:
    return np.ascontiguousarray(read_floats(y, argument, table), np.float64)


def read_floats(y: Any, argument: str, table: Table) -> Array:
    """As `read_numbers`, but float32 stays as it is."""
    array = read_vector(y, argument, table)
    numbers = array if array.dtype == np.float32 else _as_doubles(array, argument)
    largest = _core.LARGEST_TARGET
    wanted = f"a finite number, at most {largest:g} in size"
    _require_within(numbers, -largest, largest, argument, wanted)
    return numbers


def read_weights(weights: Any, argument: str, table: Table) -> Doubles | None:
    if weights is None:
        return None
    array = (
        np.full(table.rows, weights)
        if np.isscalar(weights)
        else read_vector(weights, argument, table)
    )
    numbers = _as_doubles(array, argument)
    largest = _core.LARGEST_WEIGHT
    _require_within(numbers, 0, largest, argument, f"a number from 0 to {largest:g}")
    return numbers


def read_offsets(offset: Any, argument: str, table: Table) -> Doubles | None:
    """By output and row."""
    if offset is None:
        return None
    vectors = [np.full(table.rows, offset)] if np.isscalar(offset) else split_targets(offset)
    return np.array([read_numbers(each, argument, table) for each in vectors])


def read_queries(qid: Any, argument: str, table: Table) -> NDArray[np.uint32] | None:
    """A number for each row's query, in the sorted order of the ids."""
    if qid is None:
        return None
    ids = read_vector(qid, argument, table)
    if ids.dtype.kind in "OT":
        codes, distinct = factorize(argument, ids.astype(object, copy=False))
        require(codes >= 0, ids, argument, "a query's id")
        common_kind(argument, codes, distinct)
        own, places = np.unique(np.fromiter(distinct, object), return_inverse=True)
        places = places[codes]
    else:
        require(ids == ids, ids, argument, "a query's id")
        own, places = np.unique(ids, return_inverse=True)
    if table.workers.size > 1:
        places = table.workers.distinct(own).searchsorted(own)[places]
    return np.asarray(places, np.uint32)


def read_either(y: Any, argument: str, table: Table) -> tuple[list[str], str, Doubles]:
    """Reads a target whose task is not yet known. Returns its labels, if any, type and values."""
    array = read_vector(y, argument, table)
    if array.dtype.kind == "O" and not _are_labels(array.tolist()):
        return [], "float64", read_numbers(array, argument, table)
    if array.dtype.kind in "bf" or (array.dtype.kind in "iu" and np.abs(array * 1.0).max() < 2**53):
        return [], array.dtype.name, read_numbers(array, argument, table)
    labels = read_labels(array, argument, table)
    return *class_fields(labels.classes), labels.codes.astype(np.float64)


def _are_labels(values: list[Any]) -> bool:
    """True if any value is text, or if all are integers, which stay exact as labels."""
    return any(isinstance(x, str | bytes) for x in values) or all(
        isinstance(x, Integral | np.bool_) for x in values
    )


@dataclass(frozen=True)
class Labels:
    classes: Array  # sorted
    codes: Array  # each row's index into `classes`

    def recode(self, classes: Array) -> Array:
        """Each row's index into another list of classes, or -1."""
        places = {label: place for place, label in enumerate(classes.tolist())}
        recoded: Array = np.array([places.get(x, -1) for x in self.classes.tolist()], float)
        return recoded[self.codes]


def read_labels(y: Any, argument: str, table: Table) -> Labels:
    """The classes are those of all the workers."""
    if _is_gpu_array(y) and (small := _as_bytes_on_gpu(y := as_cupy(y))) is not None:
        own = _code_bytes(read_vector(small, argument, table), y.dtype)
    elif len(labels := read_vector(y, argument, table)):
        own = _own_labels(labels, argument)
    else:
        own = Labels(labels, np.zeros(0, np.uint8))
    if table.workers.size == 1:
        return own
    found = [each for each in table.workers.share(own.classes) if len(each)]
    if len({each.dtype.kind in "biuf" for each in found}) > 1:
        raise ValueError(f"{argument} holds numbers on some workers, and text on others.")
    classes = np.unique(np.concatenate(found))
    return Labels(classes, own.recode(classes).astype(np.min_scalar_type(len(classes))))


def _as_bytes_on_gpu(labels: Any) -> Any:
    """Labels that are whole numbers from 0 to 255, in the smallest form to copy, or else None."""
    if labels.dtype.kind not in "biuf" or labels.nbytes == 0:
        return None
    with on_gpu_of(labels):
        small = labels.astype(np.uint8)
        return small if (small == labels).all() else None


def _own_labels(labels: Array, argument: str) -> Labels:
    if labels.dtype.kind in "OT":
        codes, distinct = factorize(argument, labels.astype(object, copy=False))
        require(codes >= 0, labels, argument, "a class label")
        if common_kind(argument, codes, distinct) == Kind.TEXT and isinstance(distinct[0], str):
            classes, places = np.unique(np.array(distinct, object), return_inverse=True)
            return Labels(classes, places[codes])
        # NumPy would round integers past int64.
        integers = all(np.dtype(type(x)).kind in "iu" for x in distinct)
        labels = (number_values(distinct).array if integers else np.array(distinct))[codes]
        if integers and labels.dtype.kind == "f":
            raise ValueError(f"{argument} holds integers that need over 64 bits. Make them text.")
    if labels.dtype.kind not in "biufUS":
        raise ValueError(
            f"Unknown label type: {argument} holds {labels.dtype}. "
            "Class labels must be booleans, integers or text."
        )
    if labels.dtype.kind == "f":
        require(np.isfinite(labels), labels, argument, "a class label")
        wanted = "a class label. Unknown label type: continuous. Use a regressor for such a target"
        require(labels == np.round(labels), labels, argument, wanted)
    return _code_labels(labels)


def fill_labels(y: Any, argument: str, table: Table) -> tuple[Array, Mask]:
    """`y` with its first label in place of any that is missing, and the rows where one was."""
    labels = read_vector(y, argument, table)
    if labels.dtype.kind in "OT":
        gaps = factorize(argument, labels.astype(object, copy=False))[0] < 0
    else:
        gaps = labels != labels
    return labels[np.where(gaps, gaps.argmin(), np.arange(len(gaps)))], gaps


def _code_labels(labels: Array) -> Labels:
    if labels.dtype.kind in "biuf" and labels.min() >= 0 and int(labels.max()) < 256:
        return _code_bytes(labels.astype(np.uint8), labels.dtype)
    classes = np.unique(labels)
    return Labels(
        classes, np.searchsorted(classes, labels).astype(np.min_scalar_type(len(classes)))
    )


def _code_bytes(labels: Array, dtype: np.dtype[Any]) -> Labels:
    """A search for a byte ends at its first row, so this is far quicker than counting."""
    data = labels.tobytes()
    classes = bytes(label for label in range(int(labels.max()) + 1) if label in data)
    if classes[-1] >= len(classes):
        places = bytes.maketrans(classes, bytes(range(len(classes))))
        labels = np.frombuffer(data.translate(places), np.uint8)
    return Labels(np.array(list(classes), dtype), labels)


def declared_order_of(classes: Array, y: Any) -> tuple[list[int], int]:
    """The classes' indices in the order that y's type lists them, and how many it lists."""
    if (found := declared_values((frame_columns(y) or [y])[0])) is not None:
        ranks = {label: rank for rank, label in enumerate(np.asarray(found[0]).tolist())}
        if ranks.keys() >= set(labels := classes.tolist()):
            return np.argsort([ranks[label] for label in labels]).tolist(), len(ranks)
    return [], 0


def labels_at(classes: Array, places: Array) -> Array:
    """The labels at these indices, on the same device, except that a GPU cannot hold text."""
    if classes.dtype.kind not in "biuf":
        places = on_host(places)
    labels: Array = array_module(places).asarray(classes)[places]
    return labels


def class_fields(classes: Array) -> tuple[list[str], str]:
    """Class labels as a model file keeps them: as text, with the name of their type."""
    type_name = {"U": "str", "S": "bytes"}.get(classes.dtype.kind, classes.dtype.name)
    if type_name == "bytes":
        classes = np.char.decode(classes, "latin-1")
    return list(map(str, classes.tolist())), type_name


def classes_from_fields(labels: Sequence[str], type_name: str) -> Array:
    dtype = saved_type(type_name)
    if dtype.kind == "b":
        return np.array([label == "True" for label in labels])
    # NumPy pads all text to the longest, so one long label among many would take gigabytes.
    lengths = list(map(len, labels))
    if dtype.kind in "US" and len(labels) * max(lengths) > max(16 * sum(lengths), 1 << 20):
        dtype = np.dtype(object)
    if type_name == "bytes":
        return np.array([label.encode("latin-1") for label in labels], dtype)
    return np.array(labels, dtype)


def saved_type(name: str) -> np.dtype[Any]:
    """Accepts only names that `class_fields` gives, since other dtypes may be of any size."""
    if not re.fullmatch(_SAVED_TYPES, name):
        raise ValueError(f"the file is damaged: {name[:40]!r} is not a type of label or target.")
    return np.dtype(name)


def read_vector(values: Any, argument: str, table: Table) -> Array:
    if values is None:
        raise ValueError(
            f"fit requires {argument} to be passed, but the target {argument} is None."
        )
    if sparse.issparse(values):
        raise ValueError(f"{argument} is a sparse matrix, but it must be a dense vector.")
    require_aligned({table.argument: table.pandas_frame, argument: values})
    array = _unmasked(values)
    if array.dtype.kind == "c":
        raise ValueError(f"{argument} holds {array.dtype}. Complex data not supported.")
    if array.shape[1:] == (1,):
        if argument not in ("groups", "time"):
            column_or_1d(np.empty((1, 1)), warn=True)  # scikit-learn's own warning, which names y
        array = array[:, 0]
    require_one_per_row(values, array.shape, argument, table)
    return array


def require_one_per_row(values: Any, shape: tuple[int, ...], argument: str, table: Table) -> None:
    if shape != (table.rows,):
        values = values[()] if isinstance(values, np.ndarray) else values  # unwraps one object
        is_opaque = not shape and not np.isscalar(values)
        found = f"is a {type(values).__name__}" if is_opaque else f"has shape {shape}"
        raise ValueError(
            f"{argument} {found}, but it must hold one value for each of the "
            f"{table.rows} rows of {table.argument}."
        )


def _unmasked(values: Any) -> Array:
    """With None in place of any masked value."""
    array = as_array(numpy_friendly(on_host(values)))
    if np.ma.is_masked(array):
        return np.where(np.ma.getmaskarray(array), np.array(None), array)
    return np.asarray(array)


def for_scikit_learn(y: Any) -> Any:
    """scikit-learn refuses NumPy's StringDType and numbers held as objects, and ignores masks."""
    dtype = getattr(y, "dtype", None)
    is_odd = np.ma.is_masked(y) or (isinstance(dtype, np.dtype) and dtype.kind in "OT")
    if not is_odd:
        return y
    objects = _unmasked(y).astype(object)
    return objects if isinstance(next(objects.flat, ""), str) else np.array(objects.tolist())


def _as_doubles(array: Array, argument: str) -> Doubles:
    if array.dtype.kind == "O":
        codes, distinct = factorize(argument, array)
        if (kind := common_kind(argument, codes, distinct)) == Kind.NUMBER:
            return np.array([*distinct, np.nan], np.float64)[codes]
        raise ValueError(f"{argument} holds {kind.phrase}, but it must hold numbers.")
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{argument} holds {array.dtype}, but it must hold real numbers.")
    return np.ascontiguousarray(array, np.float64)


def _require_within(numbers: Array, least: float, most: float, argument: str, wanted: str) -> None:
    """The extremes take no temporary array, and are NaN if any number is."""
    if not least <= float(numbers.min(initial=0)) <= float(numbers.max(initial=0)) <= most:
        doubles = numbers.astype(np.float64)
        require((doubles >= least) & (doubles <= most), doubles, argument, wanted)


def require(usable: Mask, values: Array, argument: str, wanted: str) -> None:
    if not usable.all():
        row = int(np.argmin(usable))
        shown = str(values[row]).replace("nan", "NaN")
        raise ValueError(f"{argument} holds {shown} in row {row}, but it must be {wanted}.")
