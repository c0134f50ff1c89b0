"""Dates, times of day and durations in text, as microseconds.

Every part of a cell is read, or the cell is refused. DuckDB's casts pass over what they do not
know, such as "PM", so they get only the cells that match a strict pattern. The rest are read here.

A column has one order of day, month and year. If two orders fit all of its cells and disagree, the
user must choose.
"""

import datetime as dt
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from sapwood.cli._dialect import Dialect
from sapwood.data._columns import Kind
from sapwood.files._raw_table import literal

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH, _WEEKDAY = (f"(?:{'|'.join(x[:3] for x in names)})[a-z]*" for names in (_MONTHS, _WEEKDAYS))
_STAMP = re.compile(
    rf"""( (?: {_WEEKDAY},?\ )?
           (?: \d{{4}}[-/]\d\d?[-/]\d\d? | \d{{4}}\.\d\d\.\d\d
             | \d\d?\.\d\d?\.\d{{4}} | \d\d\.\d\d\.\d\d | \d\d?[-/]\d\d?[-/](?:\d\d){{1,2}}
             | \d\d?[-\ ]{_MONTH}[-\ ](?:\d\d){{1,2}} | {_MONTH}\ \d\d?,?\ \d{{4}} )
         ) (?: (?:T|,?\s+(?:at\s)?) (\d\d?(?::\d|\s?[ap]\.?m).*) )?""",
    re.VERBOSE | re.IGNORECASE,
)
_CLOCK = r"""(?P<hour>\d{1,9}) (?=:\d|\s?[ap]\.?m)
    (?: :(?P<minute>[0-5]?\d) (?: :(?P<second>[0-5]?\d) (?:[.,](?P<fraction>\d+))? )? )?
    (?: \s*(?P<half>[ap])\.?m\b\.? )?"""
_TIME = re.compile(rf"{_CLOCK} \s* (?P<zone>(?![ap]\.?m\b)[a-z+-].*)?", re.VERBOSE | re.IGNORECASE)
_DURATION = re.compile(
    rf"(?: (?P<days>-?\d{{1,7}})\ days?,?\ )? (?P<sign>[+-])? {_CLOCK}", re.VERBOSE | re.IGNORECASE
)
_LOOKS_LIKE_DURATION = re.compile(
    r"(-?\d+ days?,? [+-]?)?\d\d?(:\d\d(:\d\d(\.\d+)?)?|(:\d\d){0,2}(\.\d+)?\s?[ap]\.?m\.?)", re.I
)
# Where the year came first, Sapwood 0.1 passed over a last word, such as PM or EST.
_BEFORE_LAST_WORD = re.compile(r"^(\d{4}[-/.].*:\d\d(?:\.\d+)?) (?!Z$|UTC$)[A-Za-z][\w/+-]*$")

# What DuckDB is trusted with.
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_CLOCK = r"[ T]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"
_ISO_ZONE = r"(Z| UTC|[+-][01]\d(:?[0-5]\d)?)"
_IN_UNITS = r"(-?\d+(\.\d+)? ?((week|day|hour|hr|min|minute|sec|(milli|micro)?second)s?|[dhms]) ?)+"

_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_DAY = dt.timedelta(days=1)
_ORDERS = ("dmy", "mdy", "ymd")
# Two digits are a year from 1969 to 2068 in POSIX, but from 1950 to 2049 in much else.
_YEARS_IN_DOUBT = range(2050, 2069)


class BadCell(Exception):
    """`why` continues a sentence about the cell at `place`. It is empty if that is just no time."""

    def __init__(self, place: int, why: str = "") -> None:
        self.place, self.why = place, why


class _Day(NamedTuple):
    start: dt.datetime
    format: str  # as --date-format would give it


def time_kind(cells: Sequence[str], dialect: Dialect) -> Kind | None:
    """What kind of time most of these cells look like, if any."""
    if any(_by_format_with_name(cell, dialect) for cell in cells):
        return Kind.ZONED_TIMESTAMP
    stamps = [found for cell in cells if (found := _STAMP.fullmatch(cell))]
    if 2 * len(stamps) > len(cells):
        is_zoned = any((time := _time(stamp[2])) and time[1] for stamp in stamps)
        return Kind.ZONED_TIMESTAMP if is_zoned else Kind.TIMESTAMP
    durations = sum(bool(_LOOKS_LIKE_DURATION.fullmatch(cell)) for cell in cells)
    return Kind.DURATION if 2 * durations > len(cells) else None


def formatted_sql(text: str, kind: Kind, dialect: Dialect) -> str:
    """The time in the SQL expression `text`, if it has a given format and is of this kind."""

    def parsed(has_offset: bool) -> str:
        given = [
            x for x in dialect.date_format or () if "%Z" not in x and ("%z" in x) == has_offset
        ]
        formats = ", ".join(map(literal, given))
        return f"epoch_us(try_strptime({text}, [{formats}]))" if given else "NULL::BIGINT"

    is_zoned = kind == Kind.ZONED_TIMESTAMP
    is_utc = rf"regexp_matches({text}, '\d ?(Z|UTC)$')"  # a format may spell these out
    plain = f"CASE WHEN {is_utc} = {is_zoned} THEN {parsed(False)} END"
    return f"coalesce({parsed(True)}, {plain})" if is_zoned else plain


def times_sql(text: str, kind: Kind, dialect: Dialect, is_legacy: bool) -> str:
    """The time in the SQL expression `text`, or NULL for a cell that is left to `read_times`."""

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
    if is_legacy and kind == Kind.TIMESTAMP:  # under %Z it learnt DuckDB's instants, with no zone
        named = (literal(x) for x in dialect.date_format or () if "%Z" in x)
        ways += [f"epoch_us(try_strptime({text}, {each}))" for each in named]
    return f"coalesce({', '.join(ways)})"


def nanoseconds_sql(text: str, kind: Kind) -> str:
    """What the time in the SQL expression `text` has beyond its microseconds, or NULL."""
    digits = rf"nullif(regexp_extract({text}, ':\d\d[.,]\d{{6}}(\d{{1,3}})', 1), '')"
    sign = rf"if(regexp_matches({text}, '-\d+:'), -1, 1)" if kind == Kind.DURATION else "1"
    return f"{sign} * rpad({digits}, 3, '0')::BIGINT"


def read_times(cells: Sequence[str], kind: Kind, dialect: Dialect, is_legacy: bool) -> list[int]:
    """The distinct cells of one column. Raises BadCell."""
    if kind == Kind.DURATION:
        return _durations(cells)
    if is_legacy and kind == Kind.TIMESTAMP:
        cells = [_BEFORE_LAST_WORD.sub(r"\1", cell) for cell in cells]
    stamps = list(map(_STAMP.fullmatch, cells))
    named = [_by_format_with_name(x, dialect) for x in cells] if dialect.date_format else []
    firsts: dict[str, int] = {}
    for place, stamp in enumerate(stamps):
        if not (named and named[place]):
            if stamp is None:
                raise BadCell(place)
            firsts.setdefault(stamp[1], place)
    days = _days(firsts, given := dialect.date_format or ())
    if not is_legacy:
        _require_centuries(days, firsts, given)
    time_of, zones = cache(_time), dialect.zones()
    found = []
    for place, stamp in enumerate(stamps):
        zone: str | None
        try:
            if named and (pair := named[place]):
                local, zone = pair
            elif stamp and (time := time_of(stamp[2])):
                local, zone = days[stamp[1]].start + time[0], time[1]
            else:
                raise BadCell(place)
            if bool(zone) != (kind == Kind.ZONED_TIMESTAMP):
                raise BadCell(place)
            since = local - _EPOCH - zones.offset(zone, local) if zone else local - _EPOCH
        except OverflowError:
            raise BadCell(place) from None
        except ValueError as error:
            raise BadCell(place, str(error)) from None
        found.append(since // _MICROSECOND)
    return found


def _by_format_with_name(cell: str, dialect: Dialect) -> tuple[dt.datetime, str] | None:
    """The local time and the zone, under a format with %Z. DuckDB would guess at the zone."""
    for given in (x for x in dialect.date_format or () if "%Z" in x):
        for word in re.findall(r"[A-Za-z][\w/+-]*", cell):
            with suppress(ValueError, re.error):
                time = dt.datetime.strptime(cell, given.replace("%Z", word))
                return time.replace(tzinfo=None), f"{time:%z}" or word
    return None


# Days


def _days(firsts: dict[str, int], given: Sequence[str]) -> dict[str, _Day]:
    """Each day in the column's one order. `firsts` has the first cell that holds each."""
    readings = [{text: _day(text, order, given) for text in firsts} for order in _ORDERS]
    fitting = [{k: x for k, x in each.items() if x} for each in readings if all(each.values())]
    if not fitting:
        raise BadCell(max(min(firsts[k] for k, x in each.items() if not x) for each in readings))
    for text, day in fitting[0].items():
        if any(other[text].start != day.start for other in fitting):
            options = " or ".join(f"--date-format {shlex.quote(x[text].format)}" for x in fitting)
            raise BadCell(
                firsts[text],
                "and no date in the column tells the order of day, month and year. "
                f"Give {options}.",
            )
    return fitting[0]


def _require_centuries(days: dict[str, _Day], firsts: dict[str, int], given: Sequence[str]) -> None:
    for text, (start, spelling) in days.items():
        if "%y" in spelling and start.year in _YEARS_IN_DOUBT and spelling not in given:
            raise BadCell(
                firsts[text],
                f"whose year may be {start.year - 100} or {start.year}. Write the years in full, "
                f"or for {start.year} give --date-format {shlex.quote(spelling)}.",
            )


def _day(text: str, order: str, given: Sequence[str]) -> _Day | None:
    """A weekday must be the date's own, so it may settle the order."""
    *weekday, date = re.split(rf"(?i)^({_WEEKDAY}),? ", text)
    day = _date(date, order, given)
    is_wrong = day and weekday and not _WEEKDAYS[day.start.weekday()].startswith(weekday[1].lower())
    return None if is_wrong else day


def _date(text: str, order: str, given: Sequence[str]) -> _Day | None:
    """A date that has only one order, or whose format is given, is the same in every `order`."""
    first, mark, second, other_mark, third = re.split(r"(\W+)", text)
    if len(first) == 4 and first.isdecimal():
        order = "ymd"
    elif not (first + second).isdecimal():
        order = "dby" if first.isdecimal() else "bdy"
    elif given:
        days = (_day_in(each, first, mark, second, other_mark, third) for each in _ORDERS)
        return next((day for day in days if day and day.format in given), None)
    elif mark == ".":  # those who write points put the day first
        order = "dmy"
    return _day_in(order, first, mark, second, other_mark, third)


def _day_in(order: str, *parts: str) -> _Day | None:
    """`parts` are three fields, with the marks between them."""
    fields = dict(zip(order, parts[::2], strict=True))
    if len(fields["y"]) not in (2, 4) or len(fields["d"]) > 2:
        return None
    year, is_short = int(fields["y"]), len(fields["y"]) == 2
    if is_short:
        year += 2000 if 2000 + year < _YEARS_IN_DOUBT.stop else 1900
    if "b" in fields:
        starts = [month.startswith(fields["b"].lower()) for month in _MONTHS]
        month = starts.index(True) + 1 if any(starts) else 0
    else:
        month = int(fields["m"])
    codes = order if is_short else order.replace("y", "Y")
    try:
        start = dt.datetime(year, month, int(fields["d"]))
    except ValueError:
        return None
    return _Day(start, f"%{codes[0]}{parts[1]}%{codes[1]}{parts[3]}%{codes[2]}")


# Clocks


def _clock(found: re.Match[str]) -> dt.timedelta | None:
    hour, half = int(found["hour"]), (found["half"] or "").lower()
    if half:
        if hour not in (range(13) if half == "a" else range(1, 24)):
            return None
        hour = hour % 12 + 12 * (half == "p")
    seconds = 3600 * hour + 60 * int(found["minute"] or 0) + int(found["second"] or 0)
    return dt.timedelta(0, seconds, int((found["fraction"] or "")[:6].ljust(6, "0")))


def _time(text: str | None) -> tuple[dt.timedelta, str | None] | None:
    """The time of day and any zone, from what follows a date."""
    if text is None:
        return dt.timedelta(), None
    if (found := _TIME.fullmatch(text)) and (clock := _clock(found)) is not None and clock <= _DAY:
        return clock, found["zone"]
    return None


def _durations(cells: Sequence[str]) -> list[int]:
    found, short = [], {}
    for place, parts in enumerate(map(_DURATION.fullmatch, cells)):
        if parts is None or (clock := _clock(parts)) is None:
            raise BadCell(place)
        whole = int(parts["days"] or 0) * _DAY + (-clock if parts["sign"] == "-" else clock)
        found.append(whole // _MICROSECOND)
        if not (parts["second"] or parts["half"] or parts["days"]):
            short[place] = clock
    # Running times go from 59:30 to 1:02:10, but times of day from 12:30 to 12:30:15.
    if len(short) < len(cells) and (long := [k for k, clock in short.items() if clock > _DAY]):
        raise BadCell(
            long[0],
            "which may be hours and minutes, or minutes and seconds. Write all three in each cell.",
        )
    return found
