"""Calendar parts and date differences as ONNX operators, on doubles less their origins."""

import numpy as np

from sapwood.interop._onnx_graph import Graph
from sapwood.interop._transforms import ALWAYS_WHOLE, Calendar, CalendarPart, DateDifference

_DAY_SECONDS, _ERA_DAYS = 86_400, 146_097  # an era is 400 years
_EPOCH_DAY = 719_468  # 1 January 1970, counted from 1 March 0000

# A year that is counted from March, so that its leap day is its last.
_DAYS = np.arange("2023-03-01", "2024-03-01", dtype="M8[D]")
_BY_DAY = {
    CalendarPart.DAY: (_DAYS - _DAYS.astype("M8[M]")).astype(np.int64) + 1,
    CalendarPart.MONTH: _DAYS.astype("M8[M]").astype(np.int64) % 12 + 1,
    CalendarPart.DAY_OF_YEAR: (_DAYS - _DAYS.astype("M8[Y]")).astype(np.int64) + 1,
}
_NEW_YEAR = 306


def days_between(graph: Graph, difference: DateDifference, first: str, second: str) -> str:
    op, origins = graph.op, difference.origins
    micros = op("Div", op("Add", op("Sub", second, first), origins[1] - origins[0]), 1e3)
    has_fraction = op("Less", op("Abs", micros), ALWAYS_WHOLE)
    return op("Div", op("Where", has_fraction, op("Round", micros), micros), 864e8)


def calendar_parts(graph: Graph, calendar: Calendar, value: str) -> str:
    op = graph.op
    rounded = op("Div", op("Add", value, calendar.origins[0]), 1e9)
    size = op("Max", op("Abs", rounded), op("Div", op("Abs", value), 1e9))
    seconds = op("Add", rounded, op("Mul", size, 2.0**-52))
    is_missing = op("IsNaN", value)
    instant = graph.cast(op("Floor", op("Where", is_missing, 0.0, seconds)), np.int64)
    parts = _parts_of(graph, _local_time(graph, calendar, instant))
    wanted = graph.joined([parts[CalendarPart(part)] for part in calendar.parts])
    return op("Where", is_missing, np.nan, graph.cast(wanted))


def _local_time(graph: Graph, calendar: Calendar, instant: str) -> str:
    if not len(calendar.offsets):
        return instant
    place = graph.count_below(calendar.transitions - 1, instant)
    return graph.op("Add", instant, graph.op("Gather", calendar.offsets.astype(np.int64), place))


def _parts_of(graph: Graph, seconds: str) -> dict[CalendarPart, str]:
    def op(kind: str, *operands: str | int) -> str:
        return graph.op(kind, *(x if isinstance(x, str) else np.int64(x) for x in operands))

    clock = op("Mod", seconds, _DAY_SECONDS)  # it takes the divisor's sign
    days = op("Div", op("Sub", seconds, clock), _DAY_SECONDS)
    in_era = op("Mod", op("Add", days, _EPOCH_DAY), _ERA_DAYS)
    century = op("Div", op("Add", op("Mul", in_era, 4), 3), _ERA_DAYS)
    in_century = op("Sub", in_era, op("Mul", century, 36_524))
    year = op("Div", op("Add", op("Mul", in_century, 4), 3), 1461)
    day = op("Sub", in_century, op("Div", op("Mul", year, 1461), 4))
    parts = {part: graph.op("Gather", table, day) for part, table in _BY_DAY.items()}
    is_leap = op(
        "And",
        op("Equal", op("Mod", year, 4), 0),
        op("Or", op("Greater", year, 0), op("Equal", century, 0)),
    )
    leap_day = graph.cast(op("And", is_leap, op("Less", day, _NEW_YEAR)), np.int64)
    return parts | {
        CalendarPart.HOUR: op("Div", clock, 3600),
        CalendarPart.WEEKDAY: op("Mod", op("Add", days, 3), 7),
        CalendarPart.DAY_OF_YEAR: op("Add", parts[CalendarPart.DAY_OF_YEAR], leap_day),
    }
