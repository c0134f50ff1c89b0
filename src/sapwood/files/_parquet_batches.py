"""Parquet files as the batches that `Dataset.from_batches` takes."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sapwood.data._batches import MakeBatches
from sapwood.data._columns import Array, Categories, Column, Kind
from sapwood.data._schema import Schema
from sapwood.data._tables import NamedColumns, Table
from sapwood.files._parquet import ParquetFiles
from sapwood.files._parquet_table import ParquetTable, open_parquet
from sapwood.files._raw_table import RawTable, values_of

_ROLES = {"target": "target", "sample_weight": "weight", "offset": "offset", "qid": "query"}
_ROLES |= {"groups": "group"}


def parquet_batches(path: Any, columns: Any, per_row: dict[str, Any], memory: int) -> MakeBatches:
    """`per_row` maps arguments of `from_parquet`, such as "target", to column names or None."""
    paths = list(path) if isinstance(path, list | tuple) else [path]
    if not (paths and all(isinstance(each, str | os.PathLike) and each != "" for each in paths)):
        raise ValueError(f"path is {path!r}, but it must be a file, a folder or a list of them.")
    files = ParquetFiles.at(list(map(Path, paths)), memory)
    with open_parquet(files) as whole:
        given = {k: x for k, x in per_row.items() if x is not None or k == "target"}
        roles = {argument: _positions(whole, argument, x) for argument, x in given.items()}
        aside = {x for k, each in roles.items() if k not in ("groups", "time") for x in each}
        used = [x for x in whole.positions if x not in aside]
        used = used if columns is None else _positions(whole, "columns", columns)
        named, time = NamedColumns(), roles.pop("time", [])
        for position in roles.get("groups", []):
            named = NamedColumns(
                whole.names[position], used.index(position) if position in used else None
            )
            used = [x for x in used if x != position]
        named = named._replace(time_name=whole.names[time[0]] if time else None)
        for position in set(used) & set(roles["target"]):
            raise ValueError(f"{whole.title(position)} is the target, so columns may not have it.")
        if not used:
            raise ValueError(f"{files.name} has no column to learn from.")
    # An index is not a feature by default, but an existing model may have learnt from it.
    spare = [x for x, name in enumerate(files.names) if name in files.indexes and x not in used]

    def batches() -> Iterator[tuple[Table, Array, dict[str, Any]]]:
        for raw in whole.batches(chain(used, spare, time, *roles.values())):
            vectors: dict[str, Any] = {k: _vectors(raw, _ROLES[k], x) for k, x in roles.items()}
            vectors["time"] = _table(raw, time, [], NamedColumns()) if time else None
            yield _table(raw, used, spare, named), vectors.pop("target"), vectors

    return batches


def _positions(raw: RawTable, argument: str, given: Any) -> list[int]:
    takes_list = argument in ("target", "columns", "offset")
    names = list(given) if takes_list and np.iterable(given) else [given]
    names = [given] if isinstance(given, str) else names
    if not (names and all(isinstance(name, str) for name in names)):
        wanted = "a column's name" + ", or a list of them" * takes_list
        raise TypeError(f"{argument} is a {type(given).__name__}, but it must be {wanted}.")
    return raw.find(names, argument)


def _table(
    raw: ParquetTable,
    used: list[int],
    spare: list[int],
    named: NamedColumns,
    like: Schema | None = None,
) -> Table:
    def read(_: str, place: int) -> Column:
        name, advice = names[place], "Leave it out of columns."
        if feature := features.get(name):
            column = raw.typed(positions[place], advice, feature.value_kind, feature.levels)
            is_categorical = isinstance(column, Categories)
        else:
            column, is_categorical = raw.typed(positions[place], advice), name in raw.declared
        return replace(column.categories(), type_name="categories") if is_categorical else column

    features = {x.name: x for x in like.features} if like and like.named else {}
    positions = used + [position for position in spare if raw.names[position] in features]
    names = [raw.names[position] for position in positions]
    as_learnt = partial(_table, raw, used, spare, named)
    return Table(
        raw.locations.file,
        len(raw),
        len(names),
        read,
        names,
        as_learnt=as_learnt,
        named_columns=named,
    )


def _vectors(raw: ParquetTable, role: str, positions: list[int]) -> Array:
    found = []
    for position in positions:
        kind = Kind.NUMBER if raw.types[position] == "INTERVAL" else None
        column = raw.typed(position, f"It cannot be the {role}.", kind)
        raw.require_role(position, role, column)
        is_id = role in ("query", "group") and pa.types.is_decimal(raw.files.types[position])
        found.append(raw.loaded[position].to_numpy() if is_id else values_of(column))
    return np.column_stack(found) if found[1:] else found[0]
