"""Times in SQL: reading a column of them, and their calendar parts and differences.

No expression depends on the session's time zone, or on the zone rules that DuckDB has.
"""

from sapwood.data._columns import Kind
from sapwood.interop._sql_text import Query, as_double, case, double, text
from sapwood.interop._transforms import ALWAYS_WHOLE, Calendar, CalendarPart, DateDifference

# The text that DuckDB's casts read in full. They ignore what they do not know, such as "PM".
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_DAY = r"\d{4}-\d\d?-\d\d?|\d{4}/\d\d?/\d\d?"
_READABLE = {
    Kind.TIMESTAMP: rf"({_DAY})([ T]{_CLOCK})?",
    Kind.ZONED_TIMESTAMP: rf"({_DAY})[ T]{_CLOCK}(Z| UTC|[+-]\d\d(:?\d\d)?)",
    Kind.DURATION: _CLOCK,
}
_TYPES = {
    Kind.TIMESTAMP: "TIMESTAMP",
    Kind.ZONED_TIMESTAMP: "TIMESTAMPTZ",
    Kind.DURATION: "INTERVAL",
}
_PARTS = {
    CalendarPart.HOUR: "hour({})",
    CalendarPart.WEEKDAY: "isodow({}) - 1",
    CalendarPart.DAY: "day({})",
    CalendarPart.MONTH: "month({})",
    CalendarPart.DAY_OF_YEAR: "dayofyear({})",
}
_ROUNDER = 1.5 * 2.0**52  # adding it rounds a double to a whole number, with ties to even


def nanoseconds(raw: str, kind: Kind, name: str) -> str:
    """A time, or its text in ISO 8601, as a 128-bit integer. Text with no digit is missing.

    Every branch must compile for a column of any type, so each casts it.
    """

    def has_type(pattern: str) -> str:
        return f"regexp_matches(typeof({raw}), '{pattern}')"

    def to_microsecond(value: str, sql_type: str) -> str:
        return f"CAST(epoch_us(CAST({value} AS {sql_type})) AS HUGEINT) * 1000"

    shown = f"trim(CAST({raw} AS VARCHAR))"
    whole = to_microsecond(rf"regexp_replace({shown}, '\.\d+', '')", _TYPES[kind])
    exact = rf"{whole} + CAST(rpad(regexp_extract({shown}, '\.(\d+)', 1), 9, '0') AS BIGINT)"
    problem = text(f"Column {name!r} holds text that the query cannot read as a time: ")
    readings = [
        (f"regexp_full_match({shown}, '{_READABLE[kind]}')", exact),
        (f"regexp_matches({shown}, '[1-9]')", f"error({problem} || {shown})"),
    ]
    branches = [
        (has_type("^(VARCHAR|ENUM)"), case("", readings, "NULL")),
        (has_type("^TIME(STAMPTZ)?_NS"), exact),
    ]
    if kind == Kind.DURATION:
        return case("", branches, to_microsecond(shown, "INTERVAL"))
    branches.append((has_type("ZONE$"), to_microsecond(raw, "TIMESTAMPTZ")))
    # epoch_ns fails past 292 years, but no value as large as that has nanoseconds.
    fine = f"try(epoch_ns(CAST({raw} AS TIMESTAMP_NS)))"
    return case("", branches, f"coalesce({fine}, {to_microsecond(raw, 'TIMESTAMP')})")


def days_between(query: Query, difference: DateDifference, first: str, second: str) -> str:
    between = double(difference.origins[1] - difference.origins[0])
    micros = query.let(f"({second} - {first} + ({between})) / 1e3")
    nearest = f"({micros} + {double(_ROUNDER)}) - {double(_ROUNDER)}"
    whole = case("", [(f"abs({micros}) < {double(ALWAYS_WHOLE)}", nearest)], micros)
    return query.let(f"({whole}) / 864e8")


def calendar_parts(query: Query, calendar: Calendar, value: str) -> list[str]:
    rounded = query.let(f"({value} + ({double(calendar.origins[0])})) / 1e9")
    slack = f"greatest(abs({rounded}), abs({value}) / 1e9) * {double(2.0**-52)}"
    instant = query.let(f"CAST(floor({rounded} + {slack}) AS BIGINT)")
    offset = _offset_at(instant, calendar.transitions.tolist(), calendar.offsets.tolist() or [0])
    local = query.let(f"make_timestamp(({instant} + ({offset})) * 1000000)")
    return [query.let(as_double(_PARTS[CalendarPart(x)].format(local))) for x in calendar.parts]


def _offset_at(instant: str, transitions: list[int], offsets: list[int]) -> str:
    """A binary search, as nested conditions."""
    branches = []
    while transitions:
        half = len(offsets) // 2
        earlier = _offset_at(instant, transitions[: half - 1], offsets[:half])
        branches.append((f"{instant} < {transitions[half - 1]}", earlier))
        transitions, offsets = transitions[half:], offsets[half:]
    return case("", branches, str(offsets[0]))
