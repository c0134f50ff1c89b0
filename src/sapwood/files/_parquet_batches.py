"""Parquet files as the batches that `Dataset.from_batches` takes."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sapwood.data._batches import MakeBatches
from sapwood.data._columns import Array, Column
from sapwood.data._tables import Table
from sapwood.files._parquet import ParquetFiles
from sapwood.files._parquet_sheets import BatchedSheets, whole_sheet
from sapwood.files._sheet import Sheet, values_of

_ROLES = {"target": "target", "sample_weight": "weight", "offset": "offset", "qid": "query"}


def parquet_batches(path: Any, columns: Any, per_row: dict[str, Any], memory: int) -> MakeBatches:
    """`per_row` has the names that each argument of `from_parquet` gives, or None."""
    paths = list(path) if isinstance(path, list | tuple) else [path]
    if not (paths and all(isinstance(each, str | os.PathLike) and each != "" for each in paths)):
        raise ValueError(f"path is {path!r}, but it must be a file, a folder or a list of them.")
    files = ParquetFiles.at(list(map(Path, paths)), memory)
    with whole_sheet(files) as whole:
        given = {k: x for k, x in per_row.items() if x is not None or k == "target"}
        roles = {argument: _positions(whole, argument, x) for argument, x in given.items()}
        used = [x for x in whole.positions if not any(x in each for each in roles.values())]
        used = used if columns is None else _positions(whole, "columns", columns)
        for position in set(used) & set(roles["target"]):
            raise ValueError(f"{whole.title(position)} is the target, so columns may not have it.")
        if not used:
            raise ValueError(f"{files.name} has no column to learn from.")
    sheets = BatchedSheets(files)

    def batches() -> Iterator[tuple[Table, Array, dict[str, Array]]]:
        for sheet in sheets:
            vectors = {k: _vectors(sheet, _ROLES[k], each) for k, each in roles.items()}
            yield _table(sheet, used), vectors.pop("target"), vectors

    return batches


def _positions(sheet: Sheet, argument: str, given: Any) -> list[int]:
    takes_list = argument not in ("sample_weight", "qid")
    names = list(given) if takes_list and np.iterable(given) else [given]
    names = [given] if isinstance(given, str) else names
    if not (names and all(isinstance(name, str) for name in names)):
        wanted = "a column's name" + ", or a list of them" * takes_list
        raise TypeError(f"{argument} is a {type(given).__name__}, but it must be {wanted}.")
    return sheet.find(names, argument)


def _table(sheet: Sheet, used: list[int]) -> Table:
    def read(_: str, place: int) -> Column:
        column = sheet.typed(used[place], "Leave it out of columns.")
        is_declared = names[place] in sheet.declared
        return replace(column.categories(), type_name="categories") if is_declared else column

    names = [sheet.names[position] for position in used]
    return Table(sheet.places.file, len(sheet), len(used), read, names)


def _vectors(sheet: Sheet, role: str, positions: list[int]) -> Array:
    found = []
    for position in positions:
        column = sheet.typed(position, f"It cannot be the {role}.")
        sheet.require_role(position, role, column)
        found.append(values_of(column))
    return np.column_stack(found) if found[1:] else found[0]
