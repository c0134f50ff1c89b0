"""Result tables. This is the one module that needs pandas, and it imports it only when called."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["DataFrame", "matrix_table", "table_of"]

# Text that starts with +, - or @ is dangerous only if it has a function call or a reference.
# Without one it is left unchanged, because labels such as "-ve" are common.
_FORMULA = re.compile(r"\s*(=|[+\-@].*[(!])", re.DOTALL)


def table_of(columns: Mapping[str, Any]) -> "DataFrame":
    """Text that a spreadsheet would run as a formula is escaped with a leading apostrophe."""
    import pandas as pd

    return pd.DataFrame({name: _escape_formulas(cells) for name, cells in columns.items()})


def matrix_table(values: Any, names: list[str], index: Any) -> "DataFrame":
    """`values` is by row, name and output. With several outputs, a column is a name and one."""
    import pandas as pd

    rows, count, outputs = values.shape
    columns = pd.Index(_escape_formulas(names), name="column")
    if outputs > 1:
        columns = pd.MultiIndex.from_product([columns, range(outputs)], names=["column", "output"])
    return pd.DataFrame(values.reshape(rows, count * outputs), index, columns)


def _escape_formulas(cells: Any) -> Any:
    if isinstance(cells, np.ndarray) and cells.dtype.kind not in "OU":
        return cells
    return [f"'{x}" if isinstance(x, str) and _FORMULA.match(x) else x for x in cells]
