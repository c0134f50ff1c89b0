"""Notices a column of numbers that has arrived as text, and would be learnt as categories.

One cell such as "n/a", or a decimal comma, is enough for a CSV reader to leave a column as text.
Only distinct values are looked at, and at first only a sample of those.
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


def telling_level(levels: Sequence[str]) -> str | None:
    """If most of these values are numbers, one to show: if possible, one that no reader takes."""
    sample = [level.strip() for level in levels[:: len(levels) // _SAMPLE + 1]]
    votes = [bool(_AS_PEOPLE_WRITE.fullmatch(x)) for x in sample if not _STAND_IN.fullmatch(x)]
    if 2 * sum(votes) <= len(votes):
        return None
    return next((level for level in levels if not _PLAIN.fullmatch(level)), levels[0])


def warn_of_numbers_as_text(title: str, column: Column, levels: Sequence[str]) -> None:
    """`levels` are those that are learnt. A categorical type is the caller's own choice."""
    if not isinstance(column, Categories) or (column.kind, column.type_name) != (Kind.TEXT, "text"):
        return
    if (level := telling_level(levels)) is not None:
        row = np.argmax(column.codes == column.levels.index(level))
        warn(
            f"{title} looks like numbers, but holds text such as {level!r} in row {row}, so each "
            "value is taken as a category with no order. Convert the column to numbers; or if "
            "they are categories, name it in categorical_features or give it a categorical type."
        )
