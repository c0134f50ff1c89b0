"""Parquet files as a sheet of all their rows, or as a sheet for each batch of them, in order.

A batch answers what a whole sheet does, so one reader serves both. Each expression that a batch is
asked for joins the one query that streams the later batches, which reads no other column.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from sapwood.files._parquet import ParquetFiles
from sapwood.files._sheet import Masked, Places, Sheet, cursor

_CHUNK = 2048  # the rows in one of DuckDB's
_MOST_BATCH_CELLS = 1 << 21
_MOST_BATCH_CHUNKS = 64
_MEMORY_PER_CELL = 128  # bytes: a batch of numbers takes a sixteenth of the limit


@dataclass(frozen=True, kw_only=True)
class ParquetSheet(Sheet):
    files: ParquetFiles

    def fetch(self, expression: str, where: str = "true") -> Masked:
        found = _stream(self, [expression], f"WHERE {where}", _MOST_BATCH_CHUNKS)
        return _joined([_shared(values) for (values,) in found])


@dataclass(frozen=True, kw_only=True)
class _Batch(Sheet):
    whole: ParquetSheet
    start: int
    fetched: dict[str, Masked]
    wanted: list[str]

    def fetch(self, expression: str, where: str = "true") -> Masked:
        if expression not in self.fetched:
            rows = f"LIMIT {len(self)} OFFSET {self.start}"
            found = _stream(self.whole, [expression], rows, _MOST_BATCH_CHUNKS)
            self.fetched[expression] = _joined([values for (values,) in found])
            if expression not in self.wanted:
                self.wanted.append(expression)
        values = self.fetched[expression]
        return values if where == "true" else values[self.fetch(where).filled(False)]

    def cell(self, expression: str, row: int) -> str:
        return self.whole.cell(expression, self.start + row)


@contextmanager
def whole_sheet(files: ParquetFiles, in_batches: bool = False) -> Iterator[ParquetSheet]:
    *starts, rows = accumulate(files.rows, initial=0)
    parts = [(x, part.name) for x, part in zip(starts, files.parts, strict=True)]
    places = Places(files.name, "row", range(1, rows + 1), parts if parts[1:] else ())
    with files.connected() as database:
        if in_batches or files.memory is not None:  # each thread would hold its own pages
            database.execute("SET threads = 1")
        yield ParquetSheet(
            database, places, files.names, files.types, declared=files.declared, files=files
        )


class BatchedSheets:
    """Each pass over it reads the files afresh."""

    def __init__(self, files: ParquetFiles, noted: set[int] | None = None) -> None:
        self._files, self._noted = files, set(noted or ())
        self._wanted: list[str] = []
        cells = _MOST_BATCH_CELLS if files.memory is None else files.memory // _MEMORY_PER_CELL
        chunks = min(cells, _MOST_BATCH_CELLS) // len(files.names) // _CHUNK
        self._chunks = min(max(chunks, 1), _MOST_BATCH_CHUNKS)

    def __iter__(self) -> Iterator[Sheet]:
        with whole_sheet(self._files, in_batches=True) as sheet:
            whole, start = replace(sheet, noted=self._noted), 0
            while start < len(whole):
                asked = list(self._wanted)
                with closing(_stream(whole, asked, f"OFFSET {start}", self._chunks)) as stream:
                    while start < len(whole) and asked == self._wanted:
                        fetched = dict(zip(asked, next(stream, []), strict=False)) if asked else {}
                        yield (batch := self._batch(whole, start, fetched))
                        start += len(batch)

    def _batch(self, whole: ParquetSheet, start: int, fetched: dict[str, Masked]) -> Sheet:
        left = len(whole) - start
        rows = min(map(len, fetched.values()), default=0)
        if not self._wanted:
            rows = min(self._chunks * _CHUNK, left)
        if not 0 < rows <= left:
            raise ValueError(f"{self._files.name} has changed since it was first read.")
        places = whole.places._replace(numbers=whole.places.numbers[start : start + rows])
        return _Batch(
            *(whole.database, places, whole.names, whole.types),
            declared=whole.declared,
            noted=whole.noted,
            whole=whole,
            start=start,
            fetched=fetched,
            wanted=self._wanted,
        )


def _stream(
    sheet: ParquetSheet, expressions: Sequence[str], rows: str, chunks: int
) -> Generator[list[Masked], None, None]:
    """The values of each expression, some rows at a time, and once even if there are none.

    Without Arrow, DuckDB streams only frames. Those take NaN for NULL, so NULL is asked for too.
    """
    pairs = ", ".join(f"{x} AS v{i}, v{i} IS NULL AS g{i}" for i, x in enumerate(expressions))
    with sheet.files.naming_faults(), closing(cursor(sheet.database)) as own:
        frame = own.execute(f"SELECT {pairs} FROM cells {rows}").fetch_df_chunk(chunks)
        while True:
            yield [_masked(frame[f"v{i}"], frame[f"g{i}"]) for i in range(len(expressions))]
            if not len(frame := own.fetch_df_chunk(chunks)):
                return


def _masked(values: Any, gaps: Any) -> Masked:
    dtype = getattr(values.dtype, "numpy_dtype", None)  # of nullable integers and flags
    array = values.to_numpy() if dtype is None else values.to_numpy(dtype, na_value=dtype.type(0))
    return np.ma.MaskedArray(array, gaps.to_numpy())


def _shared(values: Masked) -> Masked:
    """Rows with the same text get one object between them."""
    if values.dtype != object:
        return values
    cells, first = values.data.tolist(), dict[Any, Any]()
    return np.ma.MaskedArray(np.fromiter(map(first.setdefault, cells, cells), object), values.mask)


def _joined(pieces: list[Masked]) -> Masked:
    join: Any = np.ma.concatenate  # older NumPy gives it no annotations
    joined: Masked = join(pieces)
    return joined
