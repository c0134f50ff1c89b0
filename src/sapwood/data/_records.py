"""One record, as a table of one row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_series

from sapwood.data._objects import object_column
from sapwood.data._tables import Table


def record_table(record: Any, by_name: bool) -> Table:
    """`by_name` is whether the model knows its columns' names."""
    if is_pandas_series(record):
        record = record.to_dict() if by_name else record.tolist()
    elif by_name and hasattr(record, "_asdict"):
        record = record._asdict()
    elif by_name and hasattr(record, "keys"):  # a database's row may be a sequence as well
        record = dict(record)
    elif isinstance(record, np.void | np.ma.mvoid) and record.dtype.names:
        fields = {name: record[name] for name in record.dtype.names}
        record = fields if by_name else list(fields.values())
    names = None
    if isinstance(record, Mapping):
        if not by_name:
            raise TypeError(
                "record has names, but the training columns had none. Give a sequence of values."
            )
        names, record = list(map(str, record)), dict(record)
        values = list(record.values())
    elif isinstance(record, str | bytes) or not (
        isinstance(record, Sequence) or (isinstance(record, np.ndarray) and record.ndim == 1)
    ):
        raise TypeError(
            f"record is a {type(record).__name__}, but it must be a dict or a flat sequence of "
            "values. For a table, use predict."
        )
    else:
        values = record = [None if x is np.ma.masked else x for x in record]
    cells = np.fromiter(values, object, len(values))
    return Table(
        "record",
        1,
        len(values),
        lambda title, position: object_column(title, cells[position : position + 1]),
        names,
        record=record,
    )
