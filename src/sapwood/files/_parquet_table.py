"""Parquet files as a RawTable, either of all their rows or of one batch at a time.

Both have the same interface, so one reader serves both. Arrow reads the files. DuckDB sees only the
loaded columns, and is used only to parse text and to format a cell.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Self

import duckdb
import pyarrow as pa

from sapwood.data._columns import Categories, Column, Kind
from sapwood.files._parquet import ParquetFiles
from sapwood.files._parquet_types import BYTES, TEXT, arrow_column, in_order, is_period, key_as
from sapwood.files._raw_table import Locations, RawTable, connect, values_of

_MIN_BATCH_ROWS = 1 << 11
_MAX_BATCH_ROWS = 1 << 17
_MAX_BATCH_CELLS = 1 << 21
_MEMORY_PER_CELL = 128  # bytes: a batch of numbers takes a sixteenth of the limit
_SQL_NAMES = {
    "large_string": "VARCHAR",
    "double": "DOUBLE",
    "int64": "BIGINT",
    "bool": "BOOLEAN",
}


@dataclass(frozen=True, kw_only=True)
class ParquetTable(RawTable):
    files: ParquetFiles
    loaded: dict[int, pa.ChunkedArray] = field(default_factory=dict)  # by position

    def only(self, positions: Iterable[int]) -> Self:
        loaded = {position: self.loaded.get(position) for position in positions}
        if absent := [position for position, array in loaded.items() if array is None]:
            table = pa.concat_tables(self.files.read(absent, _MAX_BATCH_ROWS))
            loaded.update(zip(absent, table.columns, strict=True))
        return replace(self, loaded=loaded)

    def batches(self, positions: Iterable[int]) -> Iterator[Self]:
        """Yields batches of these columns. It reopens the files, so this table may be closed."""
        wanted, start = list(dict.fromkeys(positions)), 0
        cells = min((self.files.memory or 1 << 62) // _MEMORY_PER_CELL, _MAX_BATCH_CELLS)
        rows = min(max(cells // len(wanted), _MIN_BATCH_ROWS), _MAX_BATCH_ROWS)
        with closing(connect(None)) as database:
            for table in _rebatched(self.files.read(wanted, rows), rows):
                numbers = self.locations.numbers[start : (start := start + len(table))]
                yield replace(
                    self,
                    database=database,
                    locations=self.locations._replace(numbers=numbers),
                    loaded=dict(zip(wanted, table.columns, strict=True)),
                )

    def execute(self, query: str) -> duckdb.DuckDBPyConnection:
        columns = {f"c{position}": _for_sql(array) for position, array in self.loaded.items()}
        return self.database.register("cells", pa.table(columns)).execute(query)

    def typed(
        self, position: int, advice: str, kind: Kind | None = None, levels: Sequence[str] = ()
    ) -> Column:
        """A column as its Parquet type, or as the `kind` and `levels` that a model learnt.

        `advice` ends the error for a nested column.
        """
        name, title = self.names[position], self.title(position)
        if pa.types.is_nested(self.files.types[position]):
            raise ValueError(f"{title} holds lists or records. {advice}")
        array = self.only([position]).loaded[position]
        if name in self.files.keys:
            array = array.cast(self.files.keys[name]) if kind is None else key_as(array, kind)
        column = arrow_column(title, array, kind, levels)
        is_new = kind is None and isinstance(column, Categories)
        return self.as_declared(position, column.categories()) if is_new else column

    def as_declared(self, position: int, column: Categories) -> Categories:
        """The column with all its declared levels in order, if it is an ordered categorical."""
        name = self.names[position]
        levels = self.files.levels(name) if self.files.dictionaries.get(name) else []
        return in_order(column, levels) if levels else column


@contextmanager
def open_parquet(files: ParquetFiles) -> Iterator[ParquetTable]:
    *starts, rows = accumulate(files.rows, initial=0)
    parts = [(x, part.name) for x, part in zip(starts, files.parts, strict=True)]
    locations = Locations(files.name, "row", range(1, rows + 1), parts if parts[1:] else ())
    types = [_sql_name(files.keys.get(*x)) for x in zip(files.names, files.types, strict=True)]
    with closing(connect(None)) as database:
        yield ParquetTable(
            *(database, locations, files.names, types),
            declared=files.declared,
            indexes=files.indexes,
            files=files,
        )


def _sql_name(own: pa.DataType) -> str:
    return "INTERVAL" if pa.types.is_duration(own) else _SQL_NAMES.get(str(own), str(own))


def _rebatched(tables: Iterable[pa.Table], max_rows: int) -> Iterator[pa.Table]:
    """Concatenates small tables, since each batch has a fixed cost."""
    waiting: list[pa.Table] = []
    rows = 0
    for table in tables:
        if waiting and rows + len(table) > max_rows:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
        waiting.append(table)
        rows += len(table)
    yield pa.concat_tables(waiting)


def _for_sql(array: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Converts to text any type that DuckDB lacks, or formats differently from Python."""
    if array.type == BYTES:
        return pa.array(values_of(arrow_column("", array)), TEXT)
    if is_period(array.type):
        return pa.array(array.to_pandas().astype("string"), TEXT)
    return array.cast(TEXT) if pa.types.is_decimal(array.type) else array
