"""Notices a column of numbers that has arrived as text, and would be learnt as categories.

One cell such as "n/a", or a decimal comma, is enough for a CSV reader to leave a column as text.
Samples of the distinct values and of the rows each vote, since either may hide the numbers.
"""

import re
from collections.abc import Sequence

import numpy as np

from sapwood.data._columns import Categories, Column, Kind
from sapwood.data._warnings import warn

_SAMPLE = 200

_PLAIN = re.compile(r"\s*[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?\s*", re.ASCII | re.IGNORECASE)
_AS_PEOPLE_WRITE = re.compile(
    r"""
    [(+\-\u2212]? [$€£¥]? \s? [+\-\u2212]?
    ( \d{1,3} (,\d{2,3})* ,\d{3} (\.\d+)?                 # 1,234.5 and 1,23,456
    | \d{1,3} (\.\d{3}){1,2} (,\d+)?                      # 1.234,5, but no network address
    | \d{1,3} ([\s'\u2019]\d{3})+ ([.,]\d+)?              # 1 234,5
    | \d+ [.,] \d+ [^\W\d]{1,3}                           # 12.5kg, but no "12A" or "1st"
    | (\d+ ([.,]\d*)? | [.,]\d+) (e[+-]?\d+)?
    )
    (\s? [%$€£¥] | \s [^\W\d]{1,3})? [)\-]?
    """,
    re.VERBOSE | re.IGNORECASE,
)
# What is written in place of a number says nothing either way.
_STAND_IN = re.compile(r"\W*|#.*|n\.?[/ ]?a\.?|nan|null|none|missing|unknown", re.IGNORECASE)


def are_mostly_numbers(cells: Sequence[str]) -> bool:
    sample = [cell.strip() for cell in cells[:: len(cells) // _SAMPLE + 1]]
    votes = [bool(_AS_PEOPLE_WRITE.fullmatch(x)) for x in sample if not _STAND_IN.fullmatch(x)]
    return 2 * sum(votes) > len(votes)


def telling_level(column: Categories, levels: Sequence[str]) -> str | None:
    """If it is mostly numbers, one of `levels` to show: if possible, one that no reader takes."""
    rows = len(column.codes)
    # Steps of the golden ratio keep time with no pattern in the rows.
    places = (np.arange(_SAMPLE - 1) * 0.6180339887 % 1 * rows).astype(int)
    codes = column.codes if rows < _SAMPLE else column.codes[places]
    cells = [column.levels[code] for code in codes.tolist() if code >= 0]
    if not (levels and (are_mostly_numbers(levels) or are_mostly_numbers(cells))):
        return None
    return next((level for level in levels if not _PLAIN.fullmatch(level)), levels[0])


def warn_of_numbers_as_text(title: str, column: Column, levels: Sequence[str]) -> None:
    """`levels` are those that are learnt. A categorical type is the caller's own choice."""
    if not isinstance(column, Categories) or (column.kind, column.type_name) != (Kind.TEXT, "text"):
        return
    if (level := telling_level(column, sorted(levels))) is not None:
        row = np.argmax(column.codes == column.levels.index(level))
        warn(
            f"{title} looks like numbers, but holds text such as {level!r} in row {row}, so each "
            "value is taken as a category with no order. Convert the column to numbers; or if "
            "they are categories, name it in categorical_features or give it a categorical type."
        )
