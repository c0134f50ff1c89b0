"""The time zone of a training column, as the table of offsets that a model stores."""

import datetime as dt
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from sapwood import _core

# The core's TimeZone: transitions in seconds since 1970, and the offsets before and after each.
ZoneRules: TypeAlias = tuple[Sequence[int], Sequence[int]]

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_SECOND = dt.timedelta(seconds=1)
# No zone left local mean time before 1840, and none has kept an offset for under three days.
_PROBES = range(
    (dt.datetime(1840, 1, 1, tzinfo=dt.UTC) - _EPOCH) // _SECOND,
    (dt.datetime(2101, 1, 1, tzinfo=dt.UTC) - _EPOCH) // _SECOND,
    3 * 86_400,
)


@dataclass(frozen=True)
class ZoneSample:
    """What some rows say of their zone. The samples of a table's parts add up to its own."""

    zones: tuple[str | dt.tzinfo, ...] = ()  # the distinct ones that the type or the values name
    # If each value has its own zone: arrays of instants in seconds, and of their offsets.
    offsets: tuple[tuple[NDArray[np.int64], NDArray[np.int32]], ...] = ()

    @classmethod
    def of_zone(cls, zone: str | dt.tzinfo) -> "ZoneSample":
        return cls((_by_name(zone),))

    @classmethod
    def of_times(cls, times: Sequence[dt.datetime]) -> "ZoneSample":
        zones = {id(x.tzinfo): x.tzinfo for x in times}.values()
        named = (_by_name(zone) for zone in zones if zone and zone.utcoffset(None) is None)
        seconds = np.array([(x - _EPOCH) // _SECOND for x in times], np.int64)
        offsets = np.array([_offset_of(x) for x in times], np.int32)
        return cls(_distinct(named), ((seconds, offsets),))

    def __add__(self, other: "ZoneSample") -> "ZoneSample":
        return ZoneSample(_distinct(self.zones + other.zones), self.offsets + other.offsets)

    def rules(self) -> ZoneRules | None:
        if self.offsets and len(self.zones) != 1:
            return _core.zone_of_offsets(*map(np.concatenate, zip(*self.offsets, strict=True)))
        if not self.zones:
            return None
        zone = self.zones[0]
        return _named_rules(zone) if isinstance(zone, str) else _rules(zone)


def _by_name(zone: str | dt.tzinfo) -> str | dt.tzinfo:
    """pytz's own rules end in 2037, so its zones are read from zoneinfo as others are."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or zone


def _distinct(zones: Iterable[str | dt.tzinfo]) -> tuple[str | dt.tzinfo, ...]:
    return tuple({repr(zone): zone for zone in zones}.values())  # dateutil's have no hash


@lru_cache(32)
def _named_rules(name: str) -> ZoneRules:
    if name.upper() == "UTC" or name[0] in "+-":  # Arrow names a fixed offset as "+05:30"
        return _rules(dt.datetime.strptime(name.upper().replace("UTC", "Z"), "%z").tzinfo)
    try:
        return _rules(ZoneInfo(name))
    except KeyError:
        raise ValueError(
            f"The rules of the time zone {name!r} were not found. Install tzdata, or convert the "
            "times to another zone."
        ) from None


def _rules(zone: dt.tzinfo | None) -> ZoneRules:
    """A tzinfo does not list its transitions, so they are found by bisection."""

    def offset_at(instant: int) -> int:
        return _offset_of(dt.datetime.fromtimestamp(instant, zone))

    offsets, transitions = [offset_at(_PROBES[0])], []
    for start, end in () if isinstance(zone, dt.timezone) else pairwise(_PROBES):
        if offset_at(end) != offsets[-1]:
            seconds = range(start, end + 1)
            first = seconds[bisect_left(seconds, True, key=lambda x: offset_at(x) != offsets[-1])]
            transitions.append(first)
            offsets.append(offset_at(first))
    return transitions, offsets


def _offset_of(time: dt.datetime) -> int:
    return (time.utcoffset() or dt.timedelta()) // _SECOND
