"""A file's cells in DuckDB, before the kind of each column is decided.

The relation `cells` has the columns c0, c1 and so on, so no name from the file enters a query.
"""

import difflib
import unicodedata
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import duckdb
import numpy as np

from sapwood.data._arrays import array_column
from sapwood.data._columns import Array, Categories, Column, Kind
from sapwood.data._messages import listed, quoted

Masked: TypeAlias = "np.ma.MaskedArray[Any, Any]"

_SESSION = "SET enable_progress_bar = false; SET TimeZone = 'UTC'"


class Locations(NamedTuple):
    """Where each row is in its file, counting from 1."""

    file: str
    unit: str  # "line" or "row"
    numbers: Array | range
    parts: Sequence[tuple[int, str]] = ()  # for several files: each one's row offset and name

    def of(self, row: int) -> str:
        number = self.numbers[row]
        if not self.parts:
            return f"{self.unit} {number}"
        before, name = self.parts[bisect_left(self.parts, number, key=lambda x: x[0]) - 1]
        return f"{self.unit} {number - before} ({name})"

    def in_file(self, row: int) -> str:
        return f"{self.of(row)} of {self.file}"

    def take(self, rows: Array) -> "Locations":
        own = self.numbers
        return self._replace(
            numbers=(np.arange(own.start, own.stop) if isinstance(own, range) else own)[rows]
        )


@dataclass(frozen=True)
class RawTable:
    database: duckdb.DuckDBPyConnection
    locations: Locations
    names: list[str]  # "" for a skipped column; with no header, the positions
    types: list[str]  # DuckDB's names, where it has one
    has_header: bool = True
    separator: str | None = None  # None for Parquet
    declared: Collection[str] = ()  # the columns that the file declares categorical
    indexes: Collection[str] = ()  # pandas index columns, which are read only if named
    noted: set[int] = field(default_factory=set)  # columns that already got a note, such as on NA

    def __len__(self) -> int:
        return len(self.locations.numbers)

    @property
    def positions(self) -> list[int]:
        return [i for i, name in enumerate(self.names) if name and name not in self.indexes]

    def only(self, positions: Iterable[int]) -> Self:
        """A table on which these columns can be queried. A Parquet table loads them here."""
        return self

    def execute(self, query: str) -> duckdb.DuckDBPyConnection:
        return self.database.execute(query)

    def fetch(self, expression: str, where: str = "true") -> Masked:
        query = f"SELECT {expression} AS found FROM cells WHERE {where}"
        return np.ma.asarray(self.execute(query).fetchnumpy()["found"])

    def require_role(self, position: int, role: str, column: Column) -> None:
        """Raises unless the column can serve in a role such as target, weight or query."""
        is_coded = isinstance(column, Categories)
        gaps = (
            column.codes < 0 if isinstance(column, Categories) else column.read(slice(None)).gaps()
        )
        if gaps.any():
            raise ValueError(
                f"{self.describe_cell(position, int(np.argmax(gaps)))}, but each row needs its "
                f"{role}. Fill it in, or delete the row."
            )
        if not (is_coded or column.kind == Kind.NUMBER or role in ("query", "group", "time")):
            raise ValueError(
                f"{self.title(position)} holds {column.kind.phrase}, which no {role} can."
            )

    def title(self, position: int) -> str:
        name = quoted(self.names[position]) if self.has_header else position
        return f"column {name} of {self.locations.file}"

    def cell(self, expression: str, row: int) -> str:
        query = f"SELECT ({expression})::VARCHAR FROM cells LIMIT 1 OFFSET {row}"
        return self.execute(query).fetchall()[0][0] or ""

    def describe_cell(self, position: int, row: int) -> str:
        """The start of a message about one cell."""
        cell = self.only([position]).cell(f"c{position}", row)
        shown = quoted(cell) if cell else "nothing"
        return f"{self.title(position)} holds {shown} in {self.locations.of(row)}"

    def find(self, names: Sequence[str], needed_by: str) -> list[int]:
        """The positions of these columns. `needed_by` names who asks, for the error.

        An exact match wins. Otherwise letter case is ignored, and "_" matches a space.
        """

        def key(name: str) -> str:
            return normalized(name).replace(" ", "_")

        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            if name:
                exact.setdefault(name, []).append(position)
                loose.setdefault(key(name), []).append(position)
        found = [exact.get(name) or loose.get(key(name), []) for name in names]
        if absent := [name for name, each in zip(names, found, strict=True) if not each]:
            near = difflib.get_close_matches(absent[0], exact, 1)
            has = f"columns 0 to {len(exact) - 1}" if not self.has_header else listed([*exact])
            if self.separator and len(self.names) == 1:
                near, has = [], "only one column, so give its --separator"
            raise ValueError(
                f"{needed_by} needs {listed(list(map(repr, absent)))}, which {self.locations.file} "
                + (f"lacks. Did you mean {quoted(near[0])}?" if near else f"lacks. It has {has}.")
            )
        for name, each in zip(names, found, strict=True):
            if each[1:]:
                raise ValueError(
                    f"{self.locations.file} has {len(each)} columns named {quoted(name)}. "
                    "Rename them."
                )
        return [each[0] for each in found]


def masked_column(title: str, values: Array) -> Column:
    gaps = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    return array_column(title, np.ma.getdata(values), gaps)


def values_of(column: Column) -> Array:
    if isinstance(column, Categories):
        text: Array = np.array([*column.levels, None], object)[column.codes]
        return text
    values = column.read(slice(None))
    return np.where(gaps, np.nan, values.array) if (gaps := values.gaps()).any() else values.array


def normalized(text: str) -> str:
    """The text without differences of Unicode form, case, outer spaces or a final period."""
    return unicodedata.normalize("NFKC", text).casefold().strip().removesuffix(".")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def connect(folder: Path | None) -> duckdb.DuckDBPyConnection:
    """A connection that installs and loads no extension, and spills only to `folder`."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            # These two optimizers introduce joins, which may reorder the rows.
            "disabled_optimizers": "in_clause,late_materialization",
            "python_enable_replacements": False,
            "temp_directory": str(folder / "spill") if folder else "",
        }
    )
    return database.execute(_SESSION)
