"""Opens the credit of an input column up by its *parts*: the columns derived from it.

The same trees, given the derived columns as inputs, are an ordinary model. So every way to explain
a model serves for its parts.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from sapwood._model import Fitted
from sapwood._settings import checked_jobs
from sapwood._tree_arrays import Indices
from sapwood.data._columns import Kind, Numbers, Values
from sapwood.data._tables import Table


def checked_by(by: Any, *, takes_words: bool = True) -> str:
    choices = ("column", "part", "word")[: 2 + takes_words]
    if not (isinstance(by, str) and by in choices):
        raise ValueError(f"by is {by!r}, but it must be one of {choices}.")
    return by


def with_parts(fitted: Fitted, table: Table, owner: str, n_jobs: int | None) -> Table:
    """The table that `fitted.by_part` reads: the model's columns, and then the derived ones."""
    if fitted.by_part is fitted:
        return table
    width = len(fitted.by_part.schema.features)
    columns, done = list(fitted.schema.columns(table, owner)), 0
    inputs = Table(table.argument, table.rows, len(columns), lambda _, i: columns[i])
    derived = np.empty((width - len(columns), table.rows))
    for batch in replace(fitted.schema, named=False).match(inputs, owner).batches(0, len(columns)):
        rows = slice(done, done := done + batch.rows)
        derived[:, rows] = fitted.model.derived_values(batch, checked_jobs(n_jobs))
    columns += [Numbers(Kind.NUMBER, "floats", Values(x).take) for x in derived]
    return replace(inputs, width=width)


def listed_parts(fitted: Fitted) -> Indices:
    """Positions in `fitted.by_part`. Free text is left out, since only its parts get credit."""
    return np.flatnonzero([x.kind != Kind.FREE_TEXT for x in fitted.by_part.schema.features])


def parts_from(fitted: Fitted, columns: Indices) -> Indices:
    """Those of `listed_parts` that are among these input columns, or are derived from one."""
    is_chosen = np.isin(np.arange(len(fitted.schema.features)), columns)
    transforms = fitted.model.assembly()["transforms"]
    derived = [np.full(width, is_chosen[inputs].any()) for _, inputs, width, _ in transforms]
    listed = listed_parts(fitted)
    return listed[np.concatenate([is_chosen, *derived])[listed]]
