"""Every part of a date or a time is read, or the cell is refused with its readings."""

import datetime as dt
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from sapwood.cli._column_reader import ColumnReader
from sapwood.cli._dialect import Dialect
from sapwood.cli._reading import opened
from sapwood.data._columns import Kind
from support import cases


@pytest.fixture
def read(tmp_path):
    """The kind of a column of these cells, and its nanoseconds."""

    def read(cells, kind=None, is_legacy=False, **options):
        (path := tmp_path / "a.csv").write_text("\n".join(["x", *cells]), encoding="utf-8")
        with opened(path, dialect := Dialect(separator="|", **options), ["x"]) as raw:
            reader = ColumnReader(raw, 0, dialect, is_legacy=is_legacy)
            column = reader.inferred() if kind is None else reader.of_kind(kind)
        values = column.read(slice(None))
        return column.kind, [x * values.tick for x in values.array.tolist()]

    return read


def nanoseconds(times):
    return [pd.Timestamp(time).value for time in times]


DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%a, %B %d, %Y"]
CLOCKS = [" %H:%M", "T%H:%M:%S", " %I:%M %p", " %I:%M:%S%p", ", %I:%M:%S.%f %p"]


@pytest.mark.parametrize("zone", [None, " %Z", "%z", " GMT%z", " %z %Z", " {}", "%z[{}]"])
def test_times_come_back_from_each_way_of_writing_them(read, zone):
    rng = np.random.default_rng(0)
    places = ["America/New_York", "Europe/Paris", "Australia/Adelaide", "Asia/Tokyo", "Etc/UTC"]
    for day in DAYS:
        cells, times = [], []
        for minutes in rng.integers(0, 30_000_000, 60).tolist():
            place = str(rng.choice(places))
            time = dt.datetime.fromtimestamp(60 * minutes, ZoneInfo(place))
            cells.append(time.strftime(day + rng.choice(CLOCKS) + (zone or "").format(place)))
            times.append(time if zone else time.replace(tzinfo=None))
        kind = Kind.ZONED_TIMESTAMP if zone else Kind.TIMESTAMP
        assert read(cells) == (kind, nanoseconds(times)), day


ONE_READING = {
    "midnight": ("2024-01-31 12:05 AM", "2024-01-31 00:05", {}),
    "noon": ("2024-01-31 12:05:00 p.m.", "2024-01-31 12:05", {}),
    "a bare hour": ("31 Jan 2024 1pm", "2024-01-31 13:00", {}),
    "the end of the day": ("2024-01-31 24:00", "2024-02-01", {}),
    "the earliest short year": ("1/31/69", "1969-01-31", {}),
    "the latest short year": ("31-Jan-49", "2049-01-31", {}),
    "a month of four letters": ("Mon, 30 Sept 2024", "2024-09-30", {}),
    "points": ("5.1.2024", "2024-01-05", {}),
    "nanoseconds": ("1964-01-31 01:30:00.123456789", "1964-01-31 01:30:00.123456789", {}),
    "seven decimals": ("31/1/2024 1:30:00,9999999 PM", "2024-01-31 13:30:00.9999999", {}),
    "a weekday that settles the order": ("Thu 01/02/2024", "2024-02-01", {}),
    "an offset in hours": ("2024-01-31 10:00 UTC-3", "2024-01-31 13:00Z", {}),
    "a zone whose offset changed": ("2012-01-31 10:00 MSK", "2012-01-31 06:00Z", {}),
    "a given zone": ("2024-01-31 10:00 IST", "2024-01-31 04:30Z", {"zone": ["IST=+05:30"]}),
    "a given place": ("2024-07-31 1:00 PM ET", "2024-07-31 17:00Z", {"zone": ["ET=US/Eastern"]}),
    "a given order": ("01/02/2024 1:00 PM", "2024-02-01 13:00", {"date_format": ["%d/%m/%Y"]}),
    "a given century": ("31/01/55", "2055-01-31", {"date_format": ["%d/%m/%y"]}),
    "a format with a zone": ("EST 2024 31", "2024-01-31 05:00Z", {"date_format": ["%Z %Y %j"]}),
    "a format with an offset": ("+0100 2024", "2023-12-31 23:00Z", {"date_format": ["%z %Y"]}),
    "a format that spells out the zone": (
        "2024-01-31 10:00 EST",
        "2024-01-31 10:00",
        {"date_format": ["%Y-%m-%d %H:%M EST"]},
    ),
}


@cases(("cell", "time", "options"), ONE_READING)
def test_a_cell_with_one_reading_gets_it(read, cell, time, options):
    kind = Kind.ZONED_TIMESTAMP if time.endswith("Z") else Kind.TIMESTAMP
    assert read([cell], **options) == (kind, nanoseconds([time]))


def test_times_of_day_and_durations_keep_every_part(read):
    hours = read(["12:30 AM", "1:30 am", "12:30 PM", "1:30:00 PM", "13:30"])
    assert hours == (Kind.DURATION, [int(x * 3600e9) for x in (0.5, 1.5, 12.5, 13.5, 13.5)])
    spans = pd.to_timedelta([-1, 1, 10**15 + 1, -(10**14)], "ns")
    assert read(list(map(str, spans))) == (Kind.DURATION, [span.value for span in spans])


REFUSED = {
    "a name of several zones": (["2024-01-31 10:00 CST"], "--zone CST=.08:00 or .* CST=-06:00"),
    "an unknown zone": (["2024-01-31 10:00:00 XYZ"], "'XYZ' is not a known time zone"),
    "two zones": (["2024-01-31 10:00:00 +0100 EST"], "not a known time zone"),
    "the repeated hour": (
        ["2024-10-27 02:30 Europe/Paris"],
        r"twice, at UTC\+02:00 and at UTC\+01",
    ),
    "the skipped hour": (["2024-03-31 02:30 Europe/Paris"], "skipped"),
    "a zone in some cells": (["2024-01-31 10:00 EST", "2024-01-31 10:00"], "line 3.*time zone"),
    "no such hour": (["2024-01-31 13:30:00 AM"], "line 2"),
    "no such minute": (["31/01/2024 1:75"], "line 2"),
    "no such year": (["31/01/0000"], "line 2"),
    "no such month": (["Marble 3 2024"], "line 2"),
    "a range": (["2024-01-31 10:00 - 11:00"], "line 2"),
    "the wrong weekday": (["Mon, 31 Jan 2024"], "line 2"),
    "either order": (["01/02/2024 1:00 PM"], "%d/%m/%Y or --date-format %m/%d/%Y"),
    "either century": (["1/31/55"], "1955 or 2055"),
    "hours or minutes": (["59:30", "1:02:10"], "hours and minutes, or minutes and seconds"),
    "a word after a time": (["10:30", "11:30", "12:30 ago"], "'12:30 ago' in line 4"),
}


@cases(("cells", "words"), REFUSED)
def test_a_cell_with_two_readings_or_none_is_refused(read, cells, words):
    with pytest.raises(ValueError, match=words):
        read(cells)


@pytest.mark.parametrize("rest", [" EST", " Europe/Paris", "Z", "+02", " (BC)", " or so"])
def test_a_model_of_times_with_no_zone_has_nothing_dropped_for_it(read, rest):
    with pytest.raises(ValueError, match="line 2"):
        read([f"2024-01-31 10:00:00{rest}"], Kind.TIMESTAMP)


def test_the_zone_option_reaches_training_and_prediction(run, refusal):
    Path("a.csv").write_text("x,y\n2024-01-31 10:00 IST,1.5\n2024-01-31 10:00 GMT,2.5\n")
    assert "--zone IST=+05:30" in refusal("train a.csv -t y -o m")
    assert "--zone is 'IST'" in refusal("train a.csv -t y -o m --zone IST")
    run("train a.csv -t y -o m -m cart --holdout 0 --zone IST=Asia/Kolkata")
    assert run("predict m a.csv --zone IST=+05:30").table["prediction"].tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("cell", "formats", "clock"),
    [
        ("2024-01-31 01:30 PM", None, "01:30"),
        ("2024/1/31 1:30:15.5 pm", None, "01:30:15.5"),
        ("2024.01.31 12:30:15 AM", None, "12:30:15"),
        ("2024-01-31 1:30 EST", None, "01:30"),
        ("2024-01-31 1:30:15 GMT+1", None, "01:30:15"),
        ("2024-01-31 1:30:15 PM", ["%d/%m/%Y"], "01:30:15"),
        ("31/01/2024 01:30 PM", None, "13:30"),
        ("31 Jan 2024 12:30:15 AM", None, "00:30:15"),
        ("2024-01-31 1:30:15 PM", ["%Y-%m-%d %I:%M:%S %p"], "13:30:15"),
        ("2024-01-31 1:30:15 EST", ["%Y-%m-%d %H:%M:%S %Z"], "06:30:15"),
    ],
)
def test_a_model_of_the_first_release_gets_the_time_that_it_learnt(read, cell, formats, clock):
    """Each clock is what that release made of the cell."""
    _, times = read([cell], Kind.TIMESTAMP, is_legacy=True, date_format=formats)
    assert times == nanoseconds([f"2024-01-31 {clock}"])
