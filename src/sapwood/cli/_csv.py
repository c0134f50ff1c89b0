"""Reads a CSV or TSV file with DuckDB's read_csv, and checks that the result is one table.

With its defaults, DuckDB responds to one irregular line by reading the whole file as one column,
or by dropping every line above it. So it reads each cell as text and pads short lines with NULL,
and the checks here find the header and name any irregular line.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from duckdb import DuckDBPyConnection, InvalidInputException

from sapwood.cli._dialect import Dialect
from sapwood.data._columns import Array
from sapwood.data._messages import counted, quoted
from sapwood.data._number_text import are_mostly_numbers
from sapwood.data._warnings import warn
from sapwood.files._raw_table import Locations, RawTable, literal, normalized

_MAX_HEADER_ROW = 50
_MAX_LINE_BYTES = 1 << 24
_OPTIONS = f"""header = false, quote = '"', escape = '"', comment = '',
               max_line_size = {_MAX_LINE_BYTES}"""
_LENIENT = "null_padding = true, strict_mode = false"
# The first mode that finds columns gives the separator. Strict mode finds none if a line is
# irregular, and the lenient ones alone are misled by quoted cells that hold other separators.
_SNIFFER_MODES = ("strict_mode = true", "ignore_errors = true", _LENIENT)
_CAUSES = {  # by the words in DuckDB's error
    "unterminated quote": "has a quotation mark that is not closed, or text after the closing one",
    "Maximum line size": f"is longer than {_MAX_LINE_BYTES:,} bytes",
    "Expected Number of Columns": "has more cells than the lines above it",
}
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?")


def read_csv(
    database: DuckDBPyConnection, path: Path, file: str, dialect: Dialect, hints: Sequence[str]
) -> RawTable:
    """`file` is the name for messages, and `hints` are names that the header probably holds."""
    separator, columns = _load(database, path, file, dialect.delimiter)
    query = rf"SELECT list_count([{columns}]), regexp_matches(concat({columns}), '[^\s\pZ]')"
    lengths, is_filled = database.execute(f"{query} FROM cells").fetchnumpy().values()
    numbers = _line_numbers(database, path, columns, len(lengths))
    lines, records = Locations(file, "line", numbers), np.flatnonzero(is_filled)
    if not len(records):
        raise ValueError(f"{file} is empty.")

    query = f"SELECT {columns} FROM cells WHERE record IN ? ORDER BY record"
    rows = database.execute(query, [records[:_MAX_HEADER_ROW].tolist()]).fetchall()
    top = [[cell.strip() for cell in row if cell is not None] for row in rows]
    if dialect.header is False:
        first, body, names = records[0], records, list(map(str, range(len(top[0]))))
    else:
        header = _header_row(top, hints, dialect.header, lines.take(records))
        first, body = records[header], records[header + 1 :]
        names = [unicodedata.normalize("NFC", name) for name in top[header]]
    if not len(body):
        raise ValueError(f"{file} has a header, but no rows.")
    database.execute(
        "DELETE FROM cells WHERE record < ? OR record IN (SELECT unnest(?::BIGINT[]))",
        [int(body[0]), np.flatnonzero(~is_filled).tolist()],
    )
    types = ["VARCHAR"] * len(names)
    raw = RawTable(database, lines.take(body), names, types, dialect.header is not False, separator)
    width = _checked_width(raw, lengths[body], lines.of(first))
    raw = replace(raw, names=names[:width], types=types[:width])

    empty = int(np.count_nonzero(~is_filled[first:]))
    if width == 1:  # with one column, a blank line is an empty row too
        empty += int(numbers[body[-1]] - numbers[first] - (body[-1] - first))
    if empty:
        warn(f"{file} has {counted(empty, 'empty row')}, skipped.")
    for position, name in enumerate(raw.names):
        if not name and len(raw.fetch("record", f"trim(c{position}) <> ''")):
            warn(f"column {position} of {file} has no name, and is left out.")
    return raw


def refuse_totals(raw: RawTable) -> None:
    """Refuses a last row of sums, which would otherwise be learnt as one more example."""
    if raw.separator is None or (last := len(raw) - 1) < 2:
        return
    (row,) = raw.execute(f"SELECT * EXCLUDE (record) FROM cells LIMIT 1 OFFSET {last}").fetchall()
    position, cell = next((i, cell) for i, cell in enumerate(row) if cell.strip())
    is_same = f"c{position} = {literal(cell)}"
    if _TOTAL.fullmatch(normalized(cell)) and len(raw.fetch("1", is_same)) < 2:
        raise ValueError(
            f"{raw.describe_cell(position, last)}, so that looks like a row of totals. Delete it, "
            "or if it is data, move it up."
        )


def _sniff(database: DuckDBPyConnection, source: str, options: str) -> tuple[str, int]:
    """The separator and the number of columns, or 1 if DuckDB's sniffer finds no table."""
    query = f"""SELECT Delimiter, len(Columns)
                FROM sniff_csv({source}, all_varchar = true, {_OPTIONS}, {options})"""
    with suppress(InvalidInputException):
        ((separator, width),) = database.execute(query).fetchall()
        return separator, width
    return ",", 1


def _load(
    database: DuckDBPyConnection, path: Path, file: str, given: str | None
) -> tuple[str, str]:
    """Creates the table `cells`. Returns the separator, and the columns as an SQL list."""
    source = literal(str(path))
    sniffed = (_sniff(database, source, mode) for mode in _SNIFFER_MODES)
    separator = given or next((x for x, width in sniffed if width > 1), ",")
    _, width = _sniff(database, source, f"delim = {literal(separator)}, {_LENIENT}")
    # DuckDB drops an extra empty cell at the end of a line, so a spare column makes it visible.
    columns = [f"c{position}" for position in range(width + 1)]
    try:
        # `nullstr` matches no unquoted cell, so only the padding is NULL.
        database.execute(
            f"""CREATE TABLE cells AS SELECT *, row_number() OVER () - 1 AS record FROM read_csv(
                    {source}, {_OPTIONS}, delim = {literal(separator)}, auto_detect = false,
                    columns = {dict.fromkeys(columns, "VARCHAR")}, new_line = '\\n', nullstr = '\n',
                    null_padding = true, allow_quoted_nulls = false, parallel = false,
                    hive_partitioning = false)"""
        )
    except InvalidInputException as error:
        line = re.search(r"Line: (\d+)", text := str(error))
        cause = next((x for words, x in _CAUSES.items() if words in text), "cannot be read as CSV")
        raise ValueError(f"{f'line {line[1]} of ' if line else ''}{file} {cause}.") from None
    return separator, ", ".join(columns)


def _line_numbers(database: DuckDBPyConnection, path: Path, columns: str, records: int) -> Array:
    """Each record's first line. DuckDB drops blank lines, and a quoted cell may span several."""
    with path.open("rb") as file:
        lines = np.flatnonzero(np.fromiter(map(b"\n".__ne__, file), bool)) + 1
    if len(lines) == records:
        return lines
    breaks = f"len(regexp_extract_all(concat_ws(',', {columns}), '\\n+'))"
    more = database.execute(f"SELECT {breaks} AS more FROM cells").fetchnumpy()["more"]
    starts: Array = lines.take(np.arange(records) + np.cumsum(more) - more, mode="clip")
    return starts


def _header_row(
    top: list[list[str]], hints: Sequence[str], is_certain: bool | None, lines: Locations
) -> int:
    """The first full row with the most hinted names, or else the first full row.

    A full row, unlike a title, fills over half as many cells as the rows below it do.
    """
    wanted = {normalized(hint) for hint in hints if not are_mostly_numbers([hint])}
    counts = [sum(map(bool, row)) for row in top]
    full = [i for i, count in enumerate(counts) if 2 * count > np.median(counts[i:])]
    hits = [len(wanted.intersection(map(normalized, top[i]))) for i in full]
    named = [i for i, count in zip(full, hits, strict=True) if count == max(hits) > 0]
    even = [i for i in named if len(top[i]) == len(top[-1])]
    row = top[index := (even or named or full)[0]]
    numbers = [cell for cell in row if are_mostly_numbers([cell])]
    if numbers and not (named or is_certain or row == list(map(str, range(len(row))))):
        raise ValueError(
            f"{lines.in_file(index)} holds {quoted(numbers[0])}, so it may be data and not the "
            "names of the columns. Give --no-header or --header."
            + " If the names are in a line above it, give --separator."
            * bool(index)
        )
    if index:
        warn(f"the header of {lines.file} is in {lines.of(index)}. The lines above are skipped.")
    return index


def _checked_width(raw: RawTable, lengths: Array, first_line: str) -> int:
    """The number of columns, given each row's number of cells. Refuses a row that differs."""
    width, length = len(raw.names), int(lengths[0])
    # A trailing separator may be on the header alone, or on every row but the header.
    is_trailing = (lengths == length).all() and length <= width + 1 and not any(raw.names[length:])
    if is_trailing and not len(raw.fetch("1", f"c{width} <> ''")):
        return min(length, width)
    if (lengths != width).any():
        row = int(np.argmax(lengths != width))
        raise ValueError(
            f"{raw.locations.in_file(row)} has {counted(lengths[row], 'cell')}, but {first_line} "
            f"has {width}. Fix or delete it; a cell that holds {raw.separator!r} needs quotation "
            "marks. If that is not what divides the cells, give --separator."
        )
    return width
