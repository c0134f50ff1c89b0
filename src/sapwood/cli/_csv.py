"""Finds the table in a CSV or TSV file: its header, and the rows that hold data.

DuckDB parses the file, but left to itself it answers one odd line by reading the whole file as one
column, or by dropping all that lies above it. So it is asked only for the separator, and then for
every cell as text, with NULL where a line has run out of cells.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np

from sapwood.cli._dialect import Dialect
from sapwood.data._columns import Array
from sapwood.data._messages import counted, quoted
from sapwood.data._number_text import are_mostly_numbers
from sapwood.data._warnings import warn
from sapwood.files._raw_table import Locations, RawTable, literal, normalized

_MAX_HEADER_ROW = 50  # rows
_MAX_LINE_BYTES = 1 << 24  # bytes
_QUOTING = f"""quote = '"', escape = '"', comment = '', max_line_size = {_MAX_LINE_BYTES}"""
_LENIENT = "null_padding = true, strict_mode = false"
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?")


def read_csv(
    database: duckdb.DuckDBPyConnection,
    path: Path,
    file: str,
    dialect: Dialect,
    header_hints: Sequence[str],
) -> RawTable:
    """`header_hints` are names that the header is likely to hold."""
    separator = dialect.delimiter or _separator(database, path)
    room = _load(database, path, file, separator)
    everything = ", ".join(f"c{position}" for position in range(room))
    query = f"""SELECT list_count([{everything}]) AS length,
                regexp_matches(concat({everything}), '[^\\s\\pZ]') AS filled FROM cells"""
    shape = database.execute(query).fetchnumpy()
    numbers = _line_numbers(database, path, everything, len(shape["length"]))
    lines = Locations(file, "line", numbers)
    records = np.flatnonzero(shape["filled"])
    if not len(records):
        raise ValueError(f"{file} is empty.")

    def cells_of(some: Array) -> list[list[str]]:
        query = f"SELECT {everything} FROM cells WHERE record IN ({', '.join(map(str, some))})"
        rows = database.execute(f"{query} ORDER BY record").fetchall()
        return [[cell.strip() for cell in row if cell is not None] for row in rows]

    top = cells_of(records[:_MAX_HEADER_ROW])
    if dialect.header is False:
        model, body = records[0], records
        names = list(map(str, range(len(top[0]))))
    else:
        place = _header_place(top, header_hints, dialect.header, lines.take(records))
        model, body = records[place], records[place + 1 :]
        names = [unicodedata.normalize("NFC", name) for name in top[place]]
    if not len(body):
        raise ValueError(f"{file} has a header, but no rows.")

    lengths, width = shape["length"][body], len(names)
    if (lengths == lengths[0]).all():  # a separator may end just the header, or just the rows
        is_bare = f"SELECT count(*) = 0 FROM cells WHERE record >= {body[0]} AND c{width} <> ''"
        if (
            not any(names[lengths[0] :])
            and lengths[0] <= width + 1
            and database.execute(is_bare).fetchall()[0][0]
        ):
            width = lengths[0]
            names = names[:width]
    _require_even(lengths, width, lines.take(body), lines.of(model), separator)
    empty = int(np.count_nonzero(~shape["filled"][model:]))
    if width == 1:  # then a blank line is a row too
        empty += int(numbers[body[-1]] - numbers[model] - (body[-1] - model))
    if empty:
        warn(f"{file} has {counted(empty, 'empty row')}, passed over.")
    blank = np.flatnonzero(~shape["filled"]).tolist()
    database.execute(
        f"DELETE FROM cells WHERE record < {body[0]} OR record IN (SELECT unnest(?::BIGINT[]))",
        [blank],
    )
    types = ["VARCHAR"] * len(names)
    raw = RawTable(database, lines.take(body), names, types, dialect.header is not False, separator)
    for position in (position for position, name in enumerate(names) if not name):
        if len(raw.fetch("record", f"trim(c{position}) <> ''")):
            warn(f"column {position} of {file} has no name, and is left out.")
    return raw


def refuse_totals(raw: RawTable) -> None:
    """A last row of sums would be learnt from as if it were one more example."""
    if raw.separator is None or (last := len(raw) - 1) < 2:
        return
    query = f"SELECT * EXCLUDE (record) FROM cells LIMIT 1 OFFSET {last}"
    (row,) = raw.database.execute(query).fetchall()
    position, cell = next((i, cell) for i, cell in enumerate(row) if cell.strip())
    if (
        _TOTAL.fullmatch(normalized(cell))
        and len(raw.fetch("1", f"c{position} = {literal(cell)}")) < 2
    ):
        raise ValueError(
            f"{raw.describe_cell(position, last)}, so that looks like a row of totals. Delete it, "
            "or if it is data, move it up."
        )


def _sniff(database: duckdb.DuckDBPyConnection, path: Path, options: str) -> tuple[str, int]:
    """The separator and the number of columns, or 1 if DuckDB can make nothing of the file."""
    query = f"""SELECT Delimiter, len(Columns)
                FROM sniff_csv(?, all_varchar = true, header = false, {_QUOTING}, {options})"""
    with suppress(duckdb.InvalidInputException):
        ((separator, width),) = database.execute(query, [str(path)]).fetchall()
        return separator, width
    return ",", 1


def _separator(database: duckdb.DuckDBPyConnection, path: Path) -> str:
    """One that divides all the lines evenly is best, since commas may also be decimal marks."""
    for options in ("strict_mode = true", "ignore_errors = true", _LENIENT):
        separator, width = _sniff(database, path, options)
        if width > 1:
            return separator
    return ","


def _load(database: duckdb.DuckDBPyConnection, path: Path, file: str, separator: str) -> int:
    """Makes `cells`, and gives its number of columns: one more than the longest line needs."""
    room = _sniff(database, path, f"delim = {literal(separator)}, {_LENIENT}")[1] + 1
    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(room))
    try:
        database.execute(
            f"""CREATE TABLE cells AS SELECT *, row_number() OVER () - 1 AS record FROM read_csv(
                    {literal(str(path))}, columns = {{{columns}}}, delim = {literal(separator)},
                    auto_detect = false, header = false, {_QUOTING}, new_line = '\\n',
                    null_padding = true, parallel = false, hive_partitioning = false,
                    nullstr = '\n', allow_quoted_nulls = false)"""
        )
    except duckdb.InvalidInputException as error:
        line = re.search(r"Line: (\d+)", text := str(error))
        why = (
            "has a quotation mark that is not closed, or text after the closing one"
            if "unterminated quote" in text
            else f"is longer than {_MAX_LINE_BYTES:,} bytes"
            if "Maximum line size" in text
            else "has more cells than the lines above it"
            if "Expected Number of Columns" in text
            else "cannot be read as CSV"
        )
        raise ValueError(f"{f'line {line[1]} of ' if line else ''}{file} {why}.") from None
    return room


def _line_numbers(
    database: duckdb.DuckDBPyConnection, path: Path, everything: str, records: int
) -> Array:
    """Where each record starts. DuckDB drops blank lines, and a quoted cell may span several."""
    with path.open("rb") as file:
        lines = np.flatnonzero(np.fromiter(map(b"\n".__ne__, file), bool)) + 1
    if len(lines) == records:
        return lines
    breaks = f"len(regexp_extract_all(concat_ws(',', {everything}), '\\n+'))"
    more = database.execute(f"SELECT {breaks} AS more FROM cells").fetchnumpy()["more"]
    starts: Array = lines.take(np.arange(records) + np.cumsum(more) - more, mode="clip")
    return starts


def _header_place(
    top: list[list[str]], header_hints: Sequence[str], is_certain: bool | None, locations: Locations
) -> int:
    """The first full row that holds a clue, or else the first full row. A title is not full."""
    wanted = {normalized(clue) for clue in header_hints if not are_mostly_numbers([clue])}
    counts = [sum(map(bool, row)) for row in top]
    full = [i for i, count in enumerate(counts) if 2 * count > np.median(counts[i:])]
    hits = [len(wanted.intersection(map(normalized, top[i]))) for i in full]
    named = [i for i, count in zip(full, hits, strict=True) if count == max(hits) > 0]
    even = [i for i in named if len(top[i]) == len(top[-1])]
    place = (even or named or full)[0]
    row = top[place]
    numbers = [cell for cell in row if are_mostly_numbers([cell])]
    if numbers and not (named or is_certain or row == list(map(str, range(len(row))))):
        raise ValueError(
            f"{locations.in_file(place)} holds {quoted(numbers[0])}, so it may be data "
            "and not the names of the columns. Give --no-header or --header."
        )
    if place:
        warn(
            f"the header of {locations.file} is in {locations.of(place)}. "
            "The lines above it are skipped."
        )
    return place


def _require_even(
    lengths: Array, width: int, locations: Locations, model: str, separator: str
) -> None:
    if (lengths != width).any():
        row = int(np.argmax(lengths != width))
        raise ValueError(
            f"{locations.in_file(row)} has {counted(lengths[row], 'cell')}, but {model} "
            f"has {width}. Mend or delete it; a cell that holds {separator!r} needs quotation "
            "marks. If that is not what divides the cells, give --separator."
        )
