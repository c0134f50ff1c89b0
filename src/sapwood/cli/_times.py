"""Dates, times of day and durations in text, parsed by DuckDB into microseconds.

Text that the core's parser reads is left to it, so that a file and a data frame agree. This module
has the faster way for ISO 8601, and the formats that need the command line's options.

DuckDB ignores parts of a cell that it does not know, such as "PM", so it only gets text that
matches a strict pattern. `times_sql` handles ISO 8601 and --date-format. `parse_times` splits any
other cell into a date, a clock time and a zone, and refuses one that has two readings.
"""

import datetime as dt
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from sapwood import _core
from sapwood.cli._dialect import Dialect
from sapwood.data._columns import NOT_A_TIME, Array, Kind
from sapwood.files._raw_table import literal

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"""(?P<clock> \d{1,9} (?=:\d|\s?[ap]\.?m) (?: :[0-5]?\d (?: :[0-5]?\d (?:[.,]\d+)? )? )? )
    (?: \s*(?P<half>[ap])\.?m\b\.? )?"""
_TIMESTAMP = re.compile(
    rf"""(?: (?P<weekday> (?:mon|tue|wed|thu|fri|sat|sun)[a-z]* ) ,?\ )?
    (?P<date> \d{{4}}[-/]\d\d?[-/]\d\d? | \d{{4}}\.\d\d\.\d\d
        | \d\d?\.\d\d?\.\d{{4}} | \d\d\.\d\d\.\d\d | \d\d?[-/]\d\d?[-/](?:\d\d){{1,2}}
        | \d\d?[-\ ]{_MONTH}[-\ ](?:\d\d){{1,2}} | {_MONTH}\ \d\d?,?\ \d{{4}} )
    (?: (?:T|,?\s+(?:at\s)?) (?=\d\d?(?::\d|\s?[ap]\.?m))
        (?: {_CLOCK} \s* (?P<zone>(?![ap]\.?m\b)[a-z+-].*)? | (?P<bad_clock>.*) ) )?""",
    re.VERBOSE | re.IGNORECASE,
)
_DURATION = re.compile(
    rf"(?: (?P<days>-?\d{{1,7}})\ days?,?\ )? (?P<sign>[+-])? {_CLOCK}", re.VERBOSE | re.IGNORECASE
)
# Stricter than _DURATION, so that scores such as 2:1 are not inferred to be durations.
_LOOKS_LIKE_DURATION = re.compile(
    r"(-?\d+ days?,? [+-]?)?\d\d?(:\d\d(:\d\d(\.\d+)?)?|(:\d\d){0,2}(\.\d+)?\s?[ap]\.?m\.?)", re.I
)
# After a year-first date, Sapwood 0.1 ignored a last word such as PM or EST.
_BEFORE_LAST_WORD = re.compile(r"^(\d{4}[-/.].*:\d\d(?:\.\d+)?) (?!Z$|UTC$)[A-Za-z][\w/+-]*$")

# The text that DuckDB's casts read in full.
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_CLOCK = r"[ T]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"
_ISO_ZONE = r"(Z| UTC|[+-][01]\d(:?[0-5]\d)?)"
_IN_UNITS = r"(-?\d+(\.\d+)? ?((week|day|hour|hr|min|minute|sec|(milli|micro)?second)s?|[dhms]) ?)+"

_ORDERS = ("dmy", "mdy", "ymd")
_UNAMBIGUOUS_FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%b %d %Y", "%B %d %Y", "%b %d, %Y", "%B %d, %Y"),
    *(f"%d{mark}%{month}{mark}%{year}" for mark in "- " for month in "bB" for year in "Yy"),
]
# DuckDB's strptime also accepts shorter years, and would read 24 under %Y as the year 0024.
_YEAR_DIGITS = {"%Y": r"\d{4}", "%y": r"\d\d"}
_DAY_OR_MONTH_FIRST = [1, 2]  # as the core's DateOrder
_HOUR = 3_600_000_000  # microseconds


class BadCell(Exception):
    """`reason` completes a sentence about the cell. It is empty if the cell is no time at all."""

    def __init__(self, index: int | np.integer, reason: str = "") -> None:
        self.index, self.reason = int(index), reason


def time_kind(cells: Sequence[str], dialect: Dialect) -> Kind | None:
    """The kind of time that most of these cells look like, if any."""
    if any(_with_zone_last(cell, dialect) for cell in cells):
        return Kind.ZONED_TIMESTAMP
    stamps = [found for cell in cells if (found := _TIMESTAMP.fullmatch(cell))]
    if 2 * len(stamps) > len(cells):
        return Kind.ZONED_TIMESTAMP if any(x["zone"] for x in stamps) else Kind.TIMESTAMP
    durations = sum(bool(_LOOKS_LIKE_DURATION.fullmatch(cell)) for cell in cells)
    return Kind.DURATION if 2 * durations > len(cells) else None


def formatted_sql(text: str, kind: Kind, dialect: Dialect) -> str:
    """SQL for the time in `text`, or NULL unless it matches a --date-format and is of this kind."""

    def parsed(has_offset: bool) -> str:
        given = [
            x for x in dialect.date_format or () if "%Z" not in x and ("%z" in x) == has_offset
        ]
        formats = ", ".join(map(literal, given))
        return f"epoch_us(try_strptime({text}, [{formats}]))" if given else "NULL::BIGINT"

    is_zoned = kind == Kind.ZONED_TIMESTAMP
    is_utc = rf"regexp_matches({text}, '\d ?(Z|UTC)$')"  # a format may have these as plain text
    plain = f"CASE WHEN {is_utc} = {is_zoned} THEN {parsed(False)} END"
    return f"coalesce({parsed(True)}, {plain})" if is_zoned else plain


def times_sql(text: str, kind: Kind, dialect: Dialect, is_legacy: bool) -> str:
    """SQL for the time in `text`, or NULL for a cell that is left to `parse_times`."""

    def cast(pattern: str, to: str) -> str:
        return f"CASE WHEN regexp_full_match({text}, '{pattern}') THEN try_cast({text} AS {to}) END"

    if kind == Kind.DURATION:
        return f"round(1e6 * epoch({cast(_IN_UNITS, 'INTERVAL')}))::BIGINT"
    iso = (
        cast(_ISO_DAY + _ISO_CLOCK + _ISO_ZONE, "TIMESTAMPTZ")
        if kind == Kind.ZONED_TIMESTAMP
        else cast(f"{_ISO_DAY}({_ISO_CLOCK})?", "TIMESTAMP")
    )
    ways = [formatted_sql(text, kind, dialect), f"epoch_us({iso})"]
    if is_legacy and kind == Kind.TIMESTAMP:  # under %Z, Sapwood 0.1 learnt UTC times with no zone
        named = (literal(x) for x in dialect.date_format or () if "%Z" in x)
        ways += [f"epoch_us(try_strptime({text}, {each}))" for each in named]
    return f"coalesce({', '.join(ways)})"


def nanoseconds_sql(text: str, kind: Kind) -> str:
    """SQL for the nanoseconds in `text` beyond its whole microseconds, or NULL."""
    digits = rf"nullif(regexp_extract({text}, ':\d\d[.,]\d{{6}}(\d{{1,3}})', 1), '')"
    sign = rf"if(regexp_matches({text}, '-\d+:'), -1, 1)" if kind == Kind.DURATION else "1"
    return f"{sign} * rpad({digits}, 3, '0')::BIGINT"


def zone_sql(text: str) -> str:
    """SQL for what follows the clock time in `text`."""
    clock = r"(?:T\d+(?::\d+)*|\d(?::\d+)+|\d\s?[ap]\.?m\b)(?:[.,]\d+)?\s*(?:[ap]\.?m\b)?\.?"
    return rf"regexp_extract({text}, '(?i){clock}\s*(.*)', 1)"


def times_by_core(cells: list[str], kind: Kind, date_order: int) -> Array | None:
    """As `parse_times`, if the core reads every cell. A placeholder gives NOT_A_TIME.

    With no `date_order`, no cell may depend on one, since the cells must then settle it together.
    """
    orders = [date_order] if date_order else _DAY_OR_MONTH_FIRST
    readings = [_core.read_times(cells, kind, order) for order in orders]
    counts, tick, _ = readings[0]
    if any(len(unreadable) or (other != counts).any() for other, _, unreadable in readings):
        return None
    return np.where(counts == NOT_A_TIME, counts, counts // (1000 // tick))


def parse_times(
    database: DuckDBPyConnection, cells: list[str], kind: Kind, dialect: Dialect, is_legacy: bool
) -> Array:
    """Parses the distinct cells of one column. Raises BadCell."""
    if kind == Kind.DURATION:
        return _durations(database, _matches(_DURATION, cells))
    if is_legacy and kind == Kind.TIMESTAMP:
        cells = [_BEFORE_LAST_WORD.sub(r"\1", cell) for cell in cells]
    stamps = _matches(_TIMESTAMP, [_with_zone_last(cell, dialect) or cell for cell in cells])
    times = _dates(database, stamps, dialect.date_format or [], is_legacy)
    clocks = _clocks(database, stamps)
    is_zoned = kind == Kind.ZONED_TIMESTAMP
    is_bad = [bool(x["bad_clock"]) or bool(x["zone"]) != is_zoned for x in stamps]
    _refuse_any((clocks > 24 * _HOUR) | is_bad)
    times += clocks
    if is_zoned:
        zones = dialect.zones()
        for index, local in enumerate(times.astype("M8[us]").tolist()):
            if not isinstance(local, dt.datetime):  # past the year 9999
                raise BadCell(index)
            try:
                times[index] -= zones.offset(stamps[index]["zone"], local) // dt.timedelta(0, 0, 1)
            except ValueError as error:
                raise BadCell(index, str(error)) from None
    return times


def _with_zone_last(cell: str, dialect: Dialect) -> str | None:
    """Rewrites a cell that matches a --date-format with %Z. DuckDB would guess what IST means."""
    for given in (x for x in dialect.date_format or () if "%Z" in x):
        for word in re.findall(r"[A-Za-z][\w/+-]*", cell):
            with suppress(ValueError, re.error):
                time = dt.datetime.strptime(cell, given.replace("%Z", word))
                return f"{time.replace(tzinfo=None)} {time.strftime('%z') or word}"
    return None


def _dates(
    database: DuckDBPyConnection, stamps: list[re.Match[str]], given: list[str], is_legacy: bool
) -> Array:
    """The start of each date. The whole column must have one order of day, month and year."""
    distinct: dict[tuple[str, ...], int] = {}
    codes = [distinct.setdefault(x.group("weekday", "date"), len(distinct)) for x in stamps]
    weekdays, dates = zip(*distinct, strict=True)
    dates = tuple(re.sub(r"(?i)sept\b", "Sep", date) for date in dates)
    readings = [
        {k: x[codes] for k, x in _select(database, query, weekday=weekdays, date=dates).items()}
        for query in map(_dates_query, _candidate_formats(given))
    ]
    if not (fitting := [x for x in readings if x["fits"].all()]):
        raise BadCell(max(x["fits"].argmin() for x in readings))
    start, year, formats = (np.ma.getdata(fitting[0][x]) for x in ("start", "year", "format"))
    if len(differing := np.flatnonzero(np.any([x["start"] != start for x in fitting], axis=0))):
        options = (f"--date-format {shlex.quote(x['format'][differing[0]])}" for x in fitting)
        raise BadCell(
            differing[0],
            "and no date in the column tells the order of day, month and year. "
            f"Give {' or '.join(options)}.",
        )
    # POSIX and DuckDB read two digits as 1969 to 2068, but much other software as 1950 to 2049.
    for index in () if is_legacy else np.flatnonzero((year >= 2050) & (year <= 2068)):
        if "%y" in formats[index] and formats[index] not in given:
            raise BadCell(
                index,
                f"whose year may be {year[index] - 100} or {year[index]}. Write the years in full, "
                f"or for {year[index]} give --date-format {shlex.quote(formats[index])}.",
            )
    return start


def _candidate_formats(given: list[str]) -> list[list[str]]:
    """A list of formats for each order of day, month and year that the column may have."""

    def formats(order: str, marks: str) -> list[str]:
        fields = (order, order.replace("y", "Y"))
        return ["%" + f"{mark}%".join(each) for mark in marks for each in fields]

    if given:
        numeric = [x for order in _ORDERS for x in formats(order, "-/.") if x in given]
        return [_UNAMBIGUOUS_FORMATS + numeric]
    with_points = formats("dmy", ".")  # countries that write points put the day first
    return [_UNAMBIGUOUS_FORMATS + formats(order, "-/") + with_points for order in _ORDERS]


def _dates_query(formats: list[str]) -> str:
    """Parses each date by the first format that fits. A weekday must be that of the date."""
    cases = []
    for each in formats:
        shape = re.sub("%.", lambda code: _YEAR_DIGITS.get(code[0], r"\w+"), each)
        day = f"try_strptime(date, '{each}')"
        cases.append(
            f"""WHEN regexp_full_match(date, '{shape}') AND {day} IS NOT NULL
                THEN {{day: {day}, format: '{each}'}}"""
        )
    return f"""SELECT epoch_us(day) AS start, year(day) AS year, format,
                   coalesce(year > 0 AND dayname(day) ILIKE concat(weekday, '%'), false) AS fits
               FROM (SELECT weekday, unnest(CASE {" ".join(cases)} END) FROM parts)"""


def _clocks(database: DuckDBPyConnection, matches: list[re.Match[str]]) -> Array:
    """The time that each match's clock shows, with AM or PM applied; 0 if it has no clock."""
    text = "if(contains(clock, ':'), replace(clock, ',', '.'), clock || ':00')"
    query = f"""
        SELECT CASE lower(half)
            WHEN 'a' THEN if(t < {13 * _HOUR}, t % {12 * _HOUR}, NULL)
            WHEN 'p' THEN if(t // {_HOUR} BETWEEN 1 AND 23, t % {12 * _HOUR} + {12 * _HOUR}, NULL)
            ELSE t END AS found
        FROM (SELECT half, epoch_us(try_cast({text} AS INTERVAL)) AS t FROM parts)"""
    clocks, halves = [x["clock"] or "0" for x in matches], [x["half"] for x in matches]
    found = _select(database, query, clock=clocks, half=halves)["found"]
    _refuse_any(np.ma.getmaskarray(found))
    return np.array(found)


def _durations(database: DuckDBPyConnection, matches: list[re.Match[str]]) -> Array:
    clocks = _clocks(database, matches)
    has_two_parts = [x["clock"].count(":") == 1 and not (x["half"] or x["days"]) for x in matches]
    # Race times go from 59:30 to 1:02:10, whereas times of day go from 12:30 to 12:30:15.
    if not all(has_two_parts):
        _refuse_any(
            (clocks > 24 * _HOUR) & has_two_parts,
            "which may be hours and minutes, or minutes and seconds. Write all three in each cell.",
        )
    clocks[[x["sign"] == "-" for x in matches]] *= -1
    clocks += [24 * _HOUR * int(x["days"] or 0) for x in matches]
    return clocks


def _matches(pattern: re.Pattern[str], cells: list[str]) -> list[re.Match[str]]:
    matches = list(map(pattern.fullmatch, cells))
    _refuse_any(np.array([x is None for x in matches]))
    return [x for x in matches if x]


def _select(
    database: DuckDBPyConnection, query: str, **parts: Sequence[str | None]
) -> dict[str, Array]:
    """Runs a query on the table `parts`, which has these text columns."""
    table = pa.table({name: pa.array(cells, pa.string()) for name, cells in parts.items()})
    found = database.register("parts", table).execute(query).fetchnumpy()
    return {name: np.asanyarray(values) for name, values in found.items()}


def _refuse_any(is_bad: Array, reason: str = "") -> None:
    if is_bad.any():
        raise BadCell(is_bad.argmax(), reason)
