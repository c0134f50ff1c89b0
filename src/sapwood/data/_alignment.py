"""Rows are paired by position, so pandas indexes that pair them another way are refused."""

from itertools import combinations
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series


def require_aligned(arguments: dict[str, Any]) -> None:
    """Raises if two of these have the same index in different orders.

    Indexes with different labels say nothing about which rows go together.
    """
    indexes = {
        name: values.index
        for name, values in arguments.items()
        if is_pandas_series(values) or is_pandas_dataframe(values)
    }
    for (first, one), (second, other) in combinations(indexes.items(), 2):
        if len(one) != len(other) or one.equals(other):
            continue
        codes = one.append(other).factorize()[0].reshape(2, -1)
        differs = codes[0] != codes[1]
        if differs.any() and np.array_equal(*np.sort(codes)):
            row = int(differs.argmax())
            (own,), (others,) = (x[row : row + 1].tolist() for x in (one, other))
            raise ValueError(
                f"{first} and {second} have the same index in different orders: row {row} is "
                f"{own!r} in one and {others!r} in the other. To pair the rows by label, reindex "
                f"{second} like {first}. To pair them by position, pass its to_numpy()."
            )
