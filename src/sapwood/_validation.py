"""The argument `validation`, and the folds of a splitter that is given there or as `cv`."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import BaseCrossValidator, BaseShuffleSplit, check_cv

from sapwood.data._columns import Mask
from sapwood.data._gpu import on_host
from sapwood.data._targets import for_scikit_learn
from sapwood.data._training_set import TrainingSet

Validation: TypeAlias = (
    Literal["auto", "shuffle"] | BaseCrossValidator | BaseShuffleSplit | Iterable[Any]
)
Fold: TypeAlias = tuple[NDArray[np.uint32], NDArray[np.uint32]]  # training rows, and held-out ones

_SPLITTER = "splitter"  # what a model records in place of one


def is_splitter(value: Any) -> bool:
    """Whether it is one of scikit-learn's kind, or an iterable of folds."""
    return not isinstance(value, str) and (hasattr(value, "split") or np.iterable(value))


def validation_word(validation: Any) -> str:
    """The core's setting. A splitter reaches it as the job's folds."""
    if is_splitter(validation):
        return "auto"
    if not (isinstance(validation, str) and validation in ("auto", "shuffle")):
        raise ValueError(
            f"validation is {validation!r}, but it must be 'auto', 'shuffle', or a splitter such "
            "as scikit-learn's KFold(5)."
        )
    return validation


def with_splitter(arguments: dict[str, Any], own: Mapping[str, Any] = {}) -> dict[str, Any]:
    """A model file keeps no splitter, so it comes from the estimator's `own`, or else is "auto"."""
    if arguments.get("validation") != _SPLITTER:
        return arguments
    validation = own.get("validation")
    return arguments | {"validation": validation if is_splitter(validation) else "auto"}


def folds_of(splitter: Any, argument: str, training: TrainingSet) -> list[Fold]:
    """A fold may repeat a row. `argument` names the splitter in errors."""
    numbers = np.arange(rows := training.table.rows, dtype=np.uint32)
    try:
        pairs = check_cv(splitter).split(*_inputs(training))
        folds = [(numbers[np.asarray(a)], numbers[np.asarray(b)]) for a, b in pairs]
    except (IndexError, ValueError) as error:
        raise ValueError(
            f"{argument} failed: {error} It must give row numbers below {rows}. A splitter that "
            "needs groups gets those that fit is given."
        ) from error
    _require_some(folds, argument)
    return folds


def masks_of(splitter: Any, argument: str, training: TrainingSet) -> list[tuple[Mask, Mask]]:
    """A booster's folds, as masks of this worker's rows. The splitter sees every worker's."""
    workers, (X, y, groups) = training.table.workers, _inputs(training)
    sizes, queries = workers.share(training.table.rows), workers.joined(training.queries)
    if workers.size > 1:
        X = np.empty((sum(sizes), 0))
        y, groups = (workers.joined(x if x is None else np.asarray(x)) for x in (y, groups))
    masks = []
    if workers.rank == 0:  # a splitter that has no seed would give each worker other folds
        for pair in check_cv(splitter).split(X, y, groups):
            masks.append(sides := tuple(_mask(rows, sum(sizes), argument) for rows in pair))
            if queries is not None and np.isin(queries[sides[1]], queries[sides[0]]).any():
                raise ValueError(
                    f"{argument} puts rows of one query on both sides of a fold. Split by groups."
                )
        _require_some(masks, argument)
    own = slice(first := sum(sizes[: workers.rank]), first + training.table.rows)
    return [(train[own], test[own]) for train, test in workers.share(masks)[0]]


def _inputs(training: TrainingSet) -> tuple[Any, Any, Any]:
    """A splitter's X, y and groups. A ranker's groups are by default its queries."""
    table, X, groups = training.table, training.X, training.group_values
    if table.binned or table.parts:
        X = np.empty((table.rows, 1))
    elif table.gpu_array is not None:  # the caller's own array may not have a shape
        X = table.gpu_array
    if groups is None:
        groups = training.queries
    elif groups.dtype.kind == "O" and not all(isinstance(x, str) for x in groups):
        groups = training.groups  # scikit-learn could not sort these
    return X, for_scikit_learn(on_host(training.y)), groups


def _require_some(folds: list[Any], argument: str) -> None:
    if not folds:
        raise ValueError(f"{argument} gave no folds. An iterator of folds can be used only once.")


def _mask(given: Any, count: int, argument: str) -> Mask:
    rows, mask = np.asarray(given), np.zeros(count, bool)
    if rows.dtype.kind in "iu" and rows.size and rows.min() >= 0 and rows.max() < count:
        mask[rows] = True
    if not 0 < mask.sum() == rows.size:
        raise ValueError(
            f"{argument} must give each side of a fold some distinct row numbers below {count}."
        )
    return mask
