"""Time zones in text: an offset, an abbreviation, or an IANA name such as Europe/Paris.

A zone that could mean two offsets raises an error that names them. DuckDB cannot do this: it picks
one meaning for IST, applies daylight saving to CET, and picks one reading of a repeated hour.
"""

import datetime as dt
import re
import shlex
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from sapwood.data._columns import Array, Values
from sapwood.data._messages import quoted
from sapwood.data._zones import ZoneSample

_OFFSET = re.compile(
    r"(?:UTC|GMT)?\s?([+-])(\d\d|\d(?!\d))(?::?([0-5]\d))?(?::([0-5]\d))?", re.IGNORECASE
)
# Go writes "+0100 CET", and Java "+01:00[Europe/Paris]".
_OFFSET_AND_NAME = re.compile(r"([+-][\d:]+|Z)(?: (\w+)|\[(.+)\])")
_ABBREVIATIONS = {
    "+00:00": "Z UT UTC GMT WET",
    "+01:00": "CET MEZ WEST WAT BST IST",
    "+02:00": "CEST MESZ EET CAT SAST IST",
    "+03:00": "EEST EAT IDT AST",
    "+04:00": "GST",
    "+05:00": "PKT",
    "+05:30": "IST",
    "+06:00": "BST",
    "+07:00": "WIB",
    "+08:00": "AWST HKT SGT CST PST SST",
    "+09:00": "JST KST",
    "+09:30": "ACST",
    "+10:00": "AEST",
    "+10:30": "ACDT",
    "+11:00": "AEDT",
    "+12:00": "NZST",
    "+13:00": "NZDT",
    "-02:00": "GST",
    "-02:30": "NDT",
    "-03:00": "ADT BRT",
    "-03:30": "NST",
    "-04:00": "EDT AST CDT",
    "-05:00": "EST CDT CST",
    "-06:00": "CST MDT",
    "-07:00": "MST PDT",
    "-08:00": "PST AKDT",
    "-09:00": "AKST HDT",
    "-10:00": "HST",
    "-11:00": "SST",
    "Europe/Moscow": "MSK",  # its offset has changed over the years
}


class Zones:
    """`given` holds the values of --zone. Errors from `offset` complete a sentence about a cell."""

    def __init__(self, given: Sequence[str]) -> None:
        self._known: dict[str, dt.tzinfo] = {}
        for pair in given:
            name, _, meaning = (part.strip() for part in pair.partition("="))
            if not name or (zone := _zone(meaning)) is None:
                raise ValueError(
                    f"--zone is {pair!r}, but it must be a name, '=', and an offset or a zone, as "
                    "in IST=+05:30 or ET=America/New_York."
                )
            self._known[name] = zone

    def named(self, text: str) -> dt.tzinfo:
        """The zone that the text after a cell's clock time names, or else UTC."""
        both = _OFFSET_AND_NAME.fullmatch(text)
        names = [text, *([both[3], both[1]] if both else text.split()[:1])]
        found = (self._known.get(name) or _zone(name) for name in names if name)
        return next(filter(None, found), dt.UTC)

    def offset(self, name: str, local: dt.datetime) -> dt.timedelta:
        """How far ahead of UTC the zone's clocks are when they show `local`."""
        if name not in self._known and (both := _OFFSET_AND_NAME.fullmatch(name)):
            offset, label = self.offset(both[1], local), both[2] or both[3]
            zones = filter(None, map(_zone, _meanings(label) or [label]))
            if any(x.utcoffset(local.replace(fold=k)) == offset for x in zones for k in (0, 1)):
                return offset
        zone = self._known.get(name) or self._known.setdefault(name, _required(name))
        before = zone.utcoffset(local) or dt.timedelta()
        if isinstance(zone, dt.timezone):
            return before
        after = zone.utcoffset(local.replace(fold=1)) or dt.timedelta()
        if before < after:
            raise ValueError("a time that the clocks skipped. Fix the cell.")
        if before > after:
            raise ValueError(
                f"a time that came twice, at {dt.timezone(before)} and at {dt.timezone(after)}. "
                "Write its offset in place of the zone."
            )
        return before


def _meanings(name: str) -> list[str]:
    return [zone for zone, names in _ABBREVIATIONS.items() if name.upper() in names.split()]


def _zone(text: str) -> dt.tzinfo | None:
    if len(meanings := _meanings(text)) == 1:
        text = meanings[0]
    try:
        if found := _OFFSET.fullmatch(text):
            hours, minutes, seconds = (int(part or 0) for part in found.groups()[1:])
            size = dt.timedelta(hours=hours, minutes=minutes, seconds=seconds)
            return dt.timezone(-size if found[1] == "-" else size)
        return ZoneInfo(text) if "/" in text else None
    except (KeyError, ValueError, OSError):
        return None


def _required(name: str) -> dt.tzinfo:
    if zone := _zone(name):
        return zone
    if meanings := _meanings(name):
        options = " or ".join(f"--zone {name}={meaning}" for meaning in meanings)
        raise ValueError(f"and {name} is the name of several time zones. Give {options}.")
    raise ValueError(
        f"and {quoted(name)} is not a known time zone. Give its offset, as in --zone "
        f"{shlex.quote(f'{name}=+01:00')}, or if it is no zone, the column's --date-format."
    )


def zone_sample(
    zones: Zones, times: Values, codes: Array, texts: list[str], rows: Any
) -> ZoneSample:
    """What some rows say of their column's zone. `codes` has the place of each one's zone text."""
    times, named = times.take(rows), list(map(zones.named, texts))
    present = ~times.gaps()
    seconds, codes = times.array[present] // (10**9 // times.tick), codes[rows][present]
    sample = ZoneSample()
    for code in np.unique(codes).tolist():
        zone, own = named[code] if code >= 0 else dt.UTC, seconds[codes == code]
        if isinstance(zone, dt.timezone):
            offsets = np.full(len(own), zone.utcoffset(None).total_seconds(), np.int32)
            sample += ZoneSample((), ((own, offsets),))
        else:
            sample += ZoneSample.of_times(
                [dt.datetime.fromtimestamp(x, zone) for x in own.tolist()]
            )
    return sample
