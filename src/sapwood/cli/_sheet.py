"""A file's cells in DuckDB, before anything is decided about what they mean.

The relation `cells` has the columns c0, c1 and so on. No name from the file ever enters a query.
"""

import difflib
import json
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np

from sapwood.cli._console import listed, quoted
from sapwood.data._columns import Array
from sapwood.data._warnings import warn


class Places(NamedTuple):
    """Where each row is in its file, counting from 1."""

    file: str
    unit: str  # "line" or "row"
    numbers: Array

    def of(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]}"

    def take(self, rows: Array) -> "Places":
        return self._replace(numbers=self.numbers[rows])


@dataclass(frozen=True)
class Sheet:
    database: duckdb.DuckDBPyConnection
    places: Places
    names: list[str]  # "" for a column that is passed over; with no header, their positions
    types: list[str]
    has_header: bool = True
    separator: str | None = None  # None if the file gives the columns' types
    declared: Collection[str] = ()  # the columns that it says are categorical

    def __len__(self) -> int:
        return len(self.places.numbers)

    @property
    def positions(self) -> list[int]:
        return [position for position, name in enumerate(self.names) if name]

    def fetch(self, expression: str, where: str = "true") -> "np.ma.MaskedArray[Any, Any]":
        query = f"SELECT {expression} AS found FROM cells WHERE {where}"
        return np.ma.asarray(self.database.execute(query).fetchnumpy()["found"])

    def title(self, position: int) -> str:
        name = quoted(self.names[position]) if self.has_header else position
        return f"column {name} of {self.places.file}"

    def cell(self, expression: str, row: int) -> str:
        query = f"SELECT ({expression})::VARCHAR FROM cells LIMIT 1 OFFSET {row}"
        return self.database.execute(query).fetchall()[0][0] or ""

    def holding(self, position: int, row: int) -> str:
        """The start of a message about one cell."""
        shown = quoted(cell) if (cell := self.cell(f"c{position}", row)) else "nothing"
        return f"{self.title(position)} holds {shown} in {self.places.of(row)}"

    def find(self, names: Sequence[str], needer: str) -> list[int]:
        """Letter case, or "_" for a space, matters only where it tells two columns apart."""

        def key(name: str) -> str:
            return folded(name).replace(" ", "_")

        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for position in self.positions:
            exact.setdefault(self.names[position], []).append(position)
            loose.setdefault(key(self.names[position]), []).append(position)
        found = [exact.get(name) or loose.get(key(name), []) for name in names]
        if absent := [name for name, each in zip(names, found, strict=True) if not each]:
            near = difflib.get_close_matches(absent[0], exact, 1)
            has = f"columns 0 to {len(exact) - 1}" if not self.has_header else listed([*exact])
            if self.separator and len(self.names) == 1:
                near, has = [], "only one column, so give its --separator"
            raise ValueError(
                f"{needer} needs {listed(list(map(repr, absent)))}, which {self.places.file} "
                + (f"lacks. Did you mean {quoted(near[0])}?" if near else f"lacks. It has {has}.")
            )
        for name, each in zip(names, found, strict=True):
            if each[1:]:
                raise ValueError(
                    f"{self.places.file} has {len(each)} columns named {quoted(name)}. Rename them."
                )
        return [each[0] for each in found]


def folded(text: str) -> str:
    """What is left of a word without the ways in which people's typing differs."""
    return unicodedata.normalize("NFKC", text).casefold().strip().removesuffix(".")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def connect(folder: Path) -> duckdb.DuckDBPyConnection:
    """It fetches and loads no extension, and spills only to `folder`."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": str(folder / "spill"),
        }
    )
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return database


def parquet_sheet(database: duckdb.DuckDBPyConnection, path: Path, file: str) -> Sheet:
    source = f"read_parquet({literal(str(path))}, hive_partitioning = false)"
    try:
        described = database.execute(f"DESCRIBE FROM {source}").fetchall()
        written = database.execute("SELECT name FROM parquet_schema(?)", [str(path)]).fetchall()[1:]
    except duckdb.Error:
        raise ValueError(f"{file} is not a Parquet file, or is damaged.") from None
    # DuckDB renames columns whose names differ only in case. Nested ones lengthen the schema.
    names = [row[0] for row in (written if len(written) == len(described) else described)]
    aliases = ", ".join(f"c{position}" for position in range(len(names)))
    database.execute(f"CREATE VIEW cells AS FROM {source} AS file({aliases})")
    ((rows,),) = database.execute("SELECT count(*) FROM cells").fetchall()
    if not rows:
        raise ValueError(f"{file} has no rows.")
    if any(is_index := [name.startswith("__index_level_") for name in names]):
        warn(f"{file} holds a data frame's index, which is left out.")
        names = ["" if skip else name for name, skip in zip(names, is_index, strict=True)]
    places = Places(file, "row", np.arange(1, rows + 1))
    types = [row[1] for row in described]
    return Sheet(database, places, names, types, declared=_categoricals(database, path))


def _categoricals(database: duckdb.DuckDBPyConnection, path: Path) -> set[str]:
    """Parquet has no such type, but pandas leaves a note of it."""
    query = "SELECT value FROM parquet_kv_metadata(?) WHERE key = 'pandas'::BLOB"
    with suppress(ValueError, LookupError, TypeError):
        columns = json.loads(database.execute(query, [str(path)]).fetchall()[0][0])["columns"]
        return {each["field_name"] for each in columns if each["pandas_type"] == "categorical"}
    return set()
