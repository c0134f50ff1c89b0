"""The rows that a booster's trials hold out, and whether those could judge anything."""

import math
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from sapwood import _core
from sapwood._losses import LOSSES
from sapwood.data._columns import Array, Mask
from sapwood.data._examples import Examples, Fold, Given, HoldOut
from sapwood.data._targets import Doubles
from sapwood.data._workers import Workers

_LEAST_ROWS, _LEAST_QUERIES = 10, 10
_MOST_COPIES = 0.3  # as a share of the rows
_FOLDS = 5
_WANTED_HELD_SCORES = 3000  # folds are added until their rows have so many
_MOST_ROWS = _FOLDS << 16


def can_judge(rows: Examples, classes: list[Array], loss: str, workers: Workers) -> bool:
    """Not with too few rows, nor where a few hold most of the weight or variance."""
    targets, given, queries = map(workers.joined, (rows.targets, rows.weights, rows.queries))
    rows, count = Examples(rows.source, targets, given, None, queries), len(targets)
    weights = np.ones(count) if rows.weights is None else rows.weights
    if rows.queries is not None and _queries_with_pairs(rows.queries, targets) < _LEAST_QUERIES:
        return False
    if _effective_count(weights) < _LEAST_ROWS or count < 2 * max(map(len, classes), default=0):
        return False
    if not LOSSES[loss].sensitive_to_outliers:
        return True
    gaps = abs(rows.targets - np.median(rows.targets, axis=0)).max(axis=1)
    if not gaps.any():
        return False
    return _effective_count(weights * (gaps / gaps.max()) ** 2) >= min(10, count / 20)


def has_many_copies(rows: Examples) -> bool:
    """A held-out copy rewards memorising. Rows that are alike by chance differ in some targets."""
    if not isinstance(rows.source, _core.Dataset):
        return False
    _, first, kinds = np.unique(rows.source.row_hashes(), return_index=True, return_inverse=True)
    is_repetitive = len(first) < (1 - _MOST_COPIES) * len(kinds)
    return is_repetitive and np.array_equal(rows.targets[first[kinds]], rows.targets)


def _queries_with_pairs(queries: Array, relevance: Doubles) -> int:
    """How many have rows of different relevance."""
    _, first, places = np.unique(queries, return_index=True, return_inverse=True)
    return len(np.unique(places[relevance[first[places], 0] != relevance[:, 0]]))


def effective_rows(rows: Examples, workers: Workers) -> float:
    """Uneven weights make the rows count as fewer."""
    weights = workers.joined(rows.weights)
    return workers.total(len(rows.targets)) if weights is None else _effective_count(weights)


def _effective_count(sizes: Doubles) -> float:
    """How many equal terms would make a sum as steady as that of these."""
    shares = sizes / sizes.max()
    return math.fsum(shares) ** 2 / math.fsum(shares * shares)


def sample_of(given: Given, class_weight: Any, seed: int) -> tuple[Given, int]:
    """As many rows as trials need, and the number of all those that count."""
    first, rows, _ = _by_draw(copy(given), class_weight, seed)
    return given.sample(first(_MOST_ROWS / rows) if rows > _MOST_ROWS else None), rows


def folds_of(given: Given, class_weight: Any, seed: int) -> list[Fold]:
    """Fifths of the rows that count, as early stopping would hold them out."""
    first, rows, classes = _by_draw(given, class_weight, seed)
    used, share = first(1), 1 / _FOLDS
    folds, taken, scores = [], np.zeros_like(used), share * rows * scores_of(classes, given)
    for index in range(min(math.ceil(_WANTED_HELD_SCORES / scores), _FOLDS)):
        held = first(min((index + 1) * share, 1 - 1e-9)) & ~taken
        taken |= held
        if held.any():
            folds.append(Fold(used & ~held, held))
    return folds


def _by_draw(
    given: Given, class_weight: Any, seed: int
) -> tuple[Callable[[float], Mask], int, list[Array]]:
    """A function that marks a share of the rows that count; their number; and their classes."""
    keep = given.weigh(given.class_weights(class_weight))
    classes = given.classes(keep)
    counted = np.ones(given.table.rows, bool) if keep is None else keep

    def first(share: float) -> Mask:
        chosen = counted.copy()
        if share < 1:
            chosen[counted] = HoldOut(share, seed).choose(given, classes, keep)
        return chosen

    return first, given.table.workers.total(int(counted.sum())), classes


def scores_of(classes: list[Array], given: Given) -> int:
    """For each row."""
    return len(classes[0]) if classes and len(classes[0]) > 2 else given.target_count
