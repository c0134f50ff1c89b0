"""Generated tables to benchmark on. Each is the same on every run."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

TEST_ROWS = 100_000


class Task(NamedTuple):
    X: Any
    y: NDArray[Any]
    X_test: Any
    y_test: NDArray[Any]
    classifies: bool


def numeric(rows: int, columns: int, *, classifies: bool = True) -> Task:
    """Continuous float32 columns. The target depends on each, and on neighbouring pairs."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((rows + TEST_ROWS, columns), np.float32)
    return _task(X, _signal(X, rng), rng, classifies)


def few_values(rows: int, columns: int) -> Task:
    """As `numeric`, with flags and counts of up to 15 values in place of the numbers."""
    rng = np.random.default_rng(6)
    X = rng.standard_normal((rows + TEST_ROWS, columns), np.float32)
    signal = _signal(X, rng)
    for j in range(columns):
        X[:, j] = np.digitize(X[:, j], np.linspace(-2, 2, (3, 4, 8, 16)[j % 4])[1:-1])
    return _task(X, signal, rng, classifies=True)


def classes(rows: int, columns: int, count: int) -> Task:
    """Each class is a cloud around a random point, seen through a nonlinear map."""
    rng = np.random.default_rng(7)
    y = rng.integers(0, count, rows + TEST_ROWS)
    hidden = 1.5 * rng.standard_normal((count, 12))[y] + rng.standard_normal((len(y), 12))
    X = np.sin(hidden @ rng.standard_normal((12, columns)) / 5).astype(np.float32)
    return Task(X[:rows], y[:rows], X[rows:], y[rows:], classifies=True)


def numeric_on_device(cupy: ModuleType, rows: int, columns: int) -> Task:
    """As `numeric`, in CuPy arrays and from CuPy's random numbers."""
    cupy.random.seed(1)
    X = cupy.random.standard_normal((rows + TEST_ROWS, columns)).astype(np.float32)
    signal = _signal(X, np.random.default_rng(1), cupy)
    y = (2 * signal + cupy.random.logistic(size=len(X)) > 0).astype(np.int32)
    return Task(X[:-TEST_ROWS], y[:-TEST_ROWS], X[-TEST_ROWS:], y[-TEST_ROWS:], classifies=True)


def numeric_batches(rows: int, columns: int, batch_rows: int) -> Iterator[tuple[Any, Any]]:
    """As `numeric`, with the test rows first and then the others in batches."""
    for number, start in enumerate([None, *range(0, rows, batch_rows)]):
        rng = np.random.default_rng([5, number])
        count = TEST_ROWS if start is None else min(batch_rows, rows - start)
        X = rng.standard_normal((columns, count), np.float32).T
        y = 2 * _signal(X, np.random.default_rng(1)) + rng.logistic(size=count) > 0
        yield np.ascontiguousarray(X), y.astype(np.float32)


def mixed(rows: int) -> Task:
    """A pandas frame: 16 numeric columns with NaNs, and categories of 5 to 5,000 levels."""
    rng = np.random.default_rng(2)
    total = rows + TEST_ROWS
    numbers = rng.standard_normal((total, 16))
    signal = _signal(numbers, rng)
    numbers[rng.random(numbers.shape) < 0.05] = np.nan
    frame = pd.DataFrame(numbers).add_prefix("number_")
    for levels in (5, 20, 100, 1000, 5000):
        codes = (levels * rng.random(total) ** 3).astype(int)  # a few levels are common
        signal += 0.3 * rng.standard_normal(levels)[codes]
        names = [f"level {code}" for code in range(levels)]
        frame[f"category_{levels}"] = pd.Categorical.from_codes(codes, names)
    return _task(frame, signal, rng, classifies=True)


def words(rows: int, columns: int, per_row: int) -> Task:
    """A CSR matrix of counts. As with words, a column's frequency falls with its rank."""
    rng = np.random.default_rng(3)
    total = rows + TEST_ROWS
    ranks = (float(columns + 10) / 10) ** rng.random(total * per_row) * 10 - 10
    places = np.repeat(np.arange(total, dtype=np.int32), per_row), ranks.astype(np.int32)
    X = sparse.csr_matrix((np.ones(len(ranks), np.float32), places), (total, columns))
    signal = X.sign() @ (rng.standard_normal(columns) * (rng.random(columns) < 0.1))
    return _task(X, (signal - signal.mean()) / signal.std(), rng, classifies=True)


def one_hot(rows: int, categories: int, levels: int) -> Task:
    """A CSR matrix with a column for each level of each category."""
    rng = np.random.default_rng(4)
    codes = rng.integers(0, levels, (rows + TEST_ROWS, categories)) + levels * np.arange(categories)
    starts = np.arange(0, codes.size + 1, categories)
    X = sparse.csr_matrix((np.ones(codes.size, np.float32), codes.ravel(), starts))
    signal = X @ rng.standard_normal(X.shape[1]) ** 3
    return _task(X, (signal - signal.mean()) / signal.std(), rng, classifies=True)


def _signal(X: NDArray[Any], rng: np.random.Generator, xp: ModuleType = np) -> NDArray[np.float64]:
    signal = xp.zeros(len(X))
    for j in range(X.shape[1]):
        own, neighbour = X[:, j], X[:, j - 1]
        alone, together = rng.standard_normal(2)
        signal += alone * xp.cos(own + j) + together * xp.maximum(own, 0) * (neighbour > 0)
    return (signal - signal.mean()) / signal.std()


def _task(X: Any, signal: NDArray[np.float64], rng: np.random.Generator, classifies: bool) -> Task:
    y = 2 * signal + rng.logistic(size=len(signal))
    if classifies:
        y = (y > 0).astype(np.int64)
    return Task(X[:-TEST_ROWS], y[:-TEST_ROWS], X[-TEST_ROWS:], y[-TEST_ROWS:], classifies)
