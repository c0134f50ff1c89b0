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
_PARTS = {
    CalendarPart.HOUR: "hour({})",
    CalendarPart.WEEKDAY: "isodow({}) - 1",
    CalendarPart.DAY: "day({})",
    CalendarPart.MONTH: "month({})",
    CalendarPart.DAY_OF_YEAR: "dayofyear({})",
}
_ROUNDER = 1.5 * 2.0**52  # adding it rounds a double to a whole number, with ties to even


def nanoseconds(query: Query, raw: str, kind: Kind, name: str) -> str:
    """A time, or its text in ISO 8601, as a 128-bit integer. Text with no digit is missing."""
    shown, is_text = f"CAST({raw} AS VARCHAR)", f"regexp_matches(typeof({raw}), '^(VARCHAR|ENUM)')"
    problem = text(f"Column {name!r} holds text that the query cannot read as a time: ")
    branches = [
        (f"NOT {is_text} OR regexp_full_match(trim({shown}), '{_READABLE[kind]}')", raw),
        (f"regexp_matches({shown}, '[1-9]')", f"error({problem} || {shown})"),
    ]
    time = query.let(case("", branches, "NULL"))
    if kind == Kind.DURATION:
        exact = f"CAST({time} AS TIME_NS)"
        coarse = f"CAST(CAST({time} AS VARCHAR) AS INTERVAL)"
        is_exact = f"typeof({time}) = 'TIME_NS'"
    else:
        exact = f"CAST({time} AS TIMESTAMP_NS)"
        coarse = f"CAST({time} AS {'TIMESTAMP' if kind == Kind.TIMESTAMP else 'TIMESTAMPTZ'})"
        is_exact = f"typeof({time}) LIKE 'TIMESTAMP%' AND typeof({time}) NOT LIKE '%ZONE'"
        is_exact = "TRUE" if kind == Kind.TIMESTAMP else is_exact
    # epoch_ns fails past 292 years, but no value as large as that has nanoseconds.
    fine = case("", [(is_exact, f"try(epoch_ns({exact}))")], "NULL")
    return f"coalesce({fine}, CAST(epoch_us({coarse}) AS HUGEINT) * 1000)"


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
