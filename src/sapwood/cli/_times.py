"""Dates and times in text. DuckDB parses them; which spelling a column has is settled here.

A column has one order of day, month and year. If two orders fit all of its cells and disagree, the
user must choose.
"""

import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from sapwood.data._columns import Kind
from sapwood.files._sheet import literal

_CLOCK = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?"
_ISO = r"\d{4}[-/]\d\d?[-/]\d\d?"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"""( {_ISO} | \d{{4}}\.\d\d\.\d\d | \d\d?\.\d\d?\.\d{{4}} | \d\d\.\d\d\.\d\d
         | \d\d?[-/]\d\d?[-/](\d\d){{1,2}}
         | \d\d?[-\ ]{_MONTH}[-\ ](\d\d){{1,2}} | {_MONTH}\ \d\d?,?\ \d{{4}}
         ) ([\ T]{_CLOCK}.*)?""",
    re.VERBOSE | re.IGNORECASE,
)
_ZONE = r"\d:\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]

# Two-digit years come first, since %Y would take 24 for the year 24.
_ORDERS = [
    ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y", "%d.%m.%y", "%d.%m.%Y"],
    ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"],
    ["%y/%m/%d", "%y-%m-%d"],
]
_UNAMBIGUOUS = [
    *map("".join, product(["%d %b ", "%d %B ", "%d-%b-", "%d-%B-"], ["%y", "%Y"])),
    *map("".join, product(["%b %d", "%B %d"], [", %Y", " %Y"])),
]


class Reading(NamedTuple):
    sql: str  # gives microseconds, or NULL for a cell that it cannot read
    formats: Sequence[str] = ()  # those that tell it from the other readings


def time_kind(cells: Sequence[str], has_format: bool) -> Kind | None:
    """What kind of time most of these cells look like, if any."""

    def are_most(pattern: str | re.Pattern[str]) -> bool:
        return 2 * sum(bool(re.fullmatch(pattern, cell)) for cell in cells) > len(cells)

    if has_format or are_most(_DATE):
        is_zoned = any(re.search(_ZONE, cell) for cell in cells)
        return Kind.ZONED_TIMESTAMP if is_zoned else Kind.TIMESTAMP
    return Kind.DURATION if are_most(rf"(\d+ days? )?{_CLOCK}") else None


def formatted(text: str, formats: Sequence[str]) -> str:
    return f"try_strptime({text}, [{', '.join(map(literal, formats))}])"


def punctuation(text: str) -> str:
    return f"regexp_replace({text}, '[[:alnum:]]+', '', 'g')"


def readings(text: str, kind: Kind, given: Sequence[str], marks: Sequence[str]) -> list[Reading]:
    """The ways to read the SQL expression `text`. The first needs no choice of order.

    `marks` has each `punctuation` that the column does, so that few formats need be tried.
    """
    if kind == Kind.DURATION:
        interval = f"try_cast(regexp_replace({text}, '^(\\d+:\\d\\d)$', '\\1:00') AS INTERVAL)"
        return [Reading(f"round(1e6 * epoch({interval}))::BIGINT")]
    is_zoned = kind == Kind.ZONED_TIMESTAMP
    dashed = (
        rf"regexp_replace({text}, '^(\d{{4}})\.(\d\d)\.', '\1-\2-')"
        if any(x.startswith("..") for x in marks)
        else text
    )
    cast = f"try_cast({dashed} AS {'TIMESTAMPTZ' if is_zoned else 'TIMESTAMP'})"
    iso = f"CASE WHEN regexp_matches({dashed}, '^{_ISO}') THEN {cast} END"

    def reading(formats: Sequence[str]) -> str:
        ways = [formatted(text, formats)] if formats else []
        time = ", ".join([*ways, iso] if given else [iso, *ways])
        # A cast alone would drop a zone, or assume one.
        fits = f"regexp_matches({text}, '{_ZONE}') = {is_zoned}"
        return f"CASE WHEN {fits} THEN epoch_us(coalesce({time})) END"

    def likely(dates: Sequence[str]) -> list[str]:
        formats = (date + clock for clock in _CLOCKS for date in dates)
        return [each for each in formats if re.sub("%.", "", each) in marks]

    if given or is_zoned:
        return [Reading(reading(given))]
    plain = likely(_UNAMBIGUOUS)
    orders = filter(None, map(likely, _ORDERS))
    return [Reading(reading(plain)), *(Reading(reading(x + plain), x) for x in orders)]
