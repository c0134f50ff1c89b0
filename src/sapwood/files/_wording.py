"""A file's own text in a message, where it must neither flood the terminal nor send it commands."""

from collections.abc import Sequence

from sapwood.explain._formatting import one_line, shortened

_MOST_LISTED = 8
_LONGEST_CELL = 60


def quoted(cell: object) -> str:
    return shortened(repr(cell), _LONGEST_CELL)


def listed(names: Sequence[object]) -> str:
    shown = ", ".join(shortened(one_line(name), _LONGEST_CELL) for name in names[:_MOST_LISTED])
    more = len(names) - _MOST_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown
