"""Writes results. An output file is written atomically, and may never be one of the inputs."""

import csv
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from sapwood import _writing
from sapwood.data._columns import Array

_ROWS_PER_WRITE = 1 << 14

# Against CSV injection: a cell is escaped if any spreadsheet would take it for a formula, unless
# it is only a number or only signs.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_HARMLESS = re.compile(
    r"\s*[+-]\.?\d[\d.,]*(e[+-]?\d+)?%?\s*|[ +\-/]+|[=@]", re.ASCII | re.IGNORECASE
)


def require_writable(output: Path | None, *inputs: Path | None) -> None:
    """Call this before the work starts, so that a bad path does not waste it."""
    if output is None or (output.exists() and not output.is_file() and not output.is_dir()):
        return
    if output.is_dir():
        raise ValueError(f"{output} is a folder. Give the name of a file to write.")
    for path in inputs:
        if path is not None and path.exists() and output.exists() and output.samefile(path):
            raise ValueError(
                f"{output} is also an input, and would be lost. Write to another file."
            )
        if path is not None and path.is_dir() and output.resolve().is_relative_to(path.resolve()):
            raise ValueError(f"{output} is in {path}, whose files are the data. Write elsewhere.")
    if not (folder := output.resolve().parent).is_dir():
        raise ValueError(f"{output} cannot be written, because there is no folder {folder}.")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"{output} cannot be written, because {folder} is read-only.")
    _writing.require_writable(output)


@contextmanager
def writing(output: Path | None) -> Iterator[IO[bytes]]:
    """None is standard output. A pipe or a device is written to, and not replaced."""
    if output is None:
        yield sys.stdout.buffer
    else:
        with _writing.writing(output) as file:
            yield file


def write_table(
    output: Path | None, names: Sequence[str] | None, columns: Sequence[Array], separator: str = ","
) -> None:
    with writing(output) as file:
        _write(file, names, columns, separator)


def write_batches(output: Path | None, batches: Iterable[Sequence[tuple[str, Array]]]) -> None:
    """Each batch has the same named columns. If the first batch fails, no file is opened."""
    batches = iter(batches)
    batches = chain([next(batches)], batches)
    with writing(output) as file:
        for number, batch in enumerate(batches):
            names, columns = zip(*batch, strict=True)
            _write(file, None if number else names, columns, ",")


def _write(
    file: IO[bytes], names: Sequence[str] | None, columns: Sequence[Array], separator: str
) -> None:
    if names is not None:
        file.write(_lines([[_escape_formula(name)] for name in names], separator))
    for start in range(0, len(columns[0]), _ROWS_PER_WRITE):
        chunks = (column[start : start + _ROWS_PER_WRITE] for column in columns)
        file.write(_lines(list(map(_cells, chunks)), separator))


def _lines(columns: Sequence[Sequence[Any]], separator: str) -> bytes:
    """csv.writer quotes only its own line terminator, so write CRLF and then change it to LF."""
    rows: list[str] = []
    sink = SimpleNamespace(write=rows.append)
    csv.writer(sink, delimiter=separator).writerows(zip(*columns, strict=True))
    return "".join(row.removesuffix("\r\n") + "\n" for row in rows).encode()


def _cells(column: Array) -> list[Any]:
    if column.dtype.kind == "S":
        column = column.astype(str)
    cells: list[Any] = column.tolist()
    return cells if column.dtype.kind in "biuf" else list(map(_escape_formula, cells))


def _escape_formula(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
