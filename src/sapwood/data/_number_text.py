"""Notices a column of numbers that has arrived as text, and would be learnt as categories.

One cell such as "n/a", or a decimal comma, is enough for a CSV reader to leave a column as text.
Both the distinct values and the rows are sampled, since the numbers may be a minority of either.
"""

import re
from collections.abc import Sequence

import numpy as np

from sapwood.data._columns import Categories, Column, Kind
from sapwood.data._warnings import warn

_SAMPLE = 200

_PLAIN = re.compile(r"\s*[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?\s*", re.ASCII | re.IGNORECASE)
_FORMATTED = re.compile(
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
# Placeholders for a missing value count neither as numbers nor as text.
_PLACEHOLDER = re.compile(r"\W*|#.*|n\.?[/ ]?a\.?|nan|null|none|missing|unknown", re.IGNORECASE)


def are_mostly_numbers(cells: Sequence[str]) -> bool:
    sample = [cell.strip() for cell in cells[:: len(cells) // _SAMPLE + 1]]
    votes = [bool(_FORMATTED.fullmatch(x)) for x in sample if not _PLACEHOLDER.fullmatch(x)]
    return 2 * sum(votes) > len(votes)


def telling_level(column: Categories, levels: Sequence[str]) -> str | None:
    """If the column is mostly numbers, a level to show: preferably one that does not parse."""
    rows = len(column.codes)
    # Golden-ratio steps do not fall in with any periodic pattern in the rows.
    places = (np.arange(_SAMPLE - 1) * 0.6180339887 % 1 * rows).astype(int)
    codes = column.codes if rows < _SAMPLE else column.codes[places]
    cells = [column.levels[code] for code in codes.tolist() if code >= 0]
    if not (levels and (are_mostly_numbers(levels) or are_mostly_numbers(cells))):
        return None
    return next((level for level in levels if not _PLAIN.fullmatch(level)), levels[0])


def warn_of_numbers_as_text(title: str, column: Column, levels: Sequence[str]) -> None:
    """`levels` are those of the training rows. A column of a categorical type never warns."""
    if not isinstance(column, Categories) or (column.kind, column.type_name) != (Kind.TEXT, "text"):
        return
    if (level := telling_level(column, sorted(levels))) is not None:
        row = int((column.codes == column.levels.index(level)).argmax())
        warn(
            f"{title} looks like numbers, but holds text such as {level!r} in row {row}, so each "
            "value is taken as a category with no order. Convert the column to numbers; or if "
            "they are categories, name it in categorical_features or give it a categorical type."
        )
