"""Numbers in text: decimal and thousands marks, and ids that a double would round."""

import math
import re
from decimal import Decimal

from sapwood.cli._dialect import Dialect
from sapwood.data._columns import exact_level
from sapwood.files._raw_table import literal

_MINUS = "\u2212"
_SIGN = f"[+{_MINUS}-]?"
_SPACES = "[ \u00a0\u202f]"
_WHOLE = re.compile(r"\s*([+-]?[0-9]+)(\.0*)?\s*")


def digits_sql(cell: str, dialect: Dialect) -> str:
    """SQL for `cell` with a decimal point and no thousands marks, or NULL if it is malformed.

    DuckDB's own `thousands` option drops the mark wherever it stands, and so reads 1,5 as 15.
    """
    digits, decimal, thousands = cell, dialect.decimal_mark, dialect.thousands
    if thousands:
        mark = _SPACES if thousands == " " else f"[{thousands}]"
        grouped = rf"\s*{_SIGN}\d{{1,3}}({mark}\d{{2,3}})*{mark}\d{{3}}([{decimal}]\d*)?\s*"
        digits = f"""CASE WHEN regexp_full_match({cell}, {literal(grouped)})
                     THEN regexp_replace({cell}, {literal(mark)}, '', 'g') ELSE {cell} END"""
    if decimal == ",":
        digits = f"CASE WHEN NOT contains({digits}, '.') THEN replace({digits}, ',', '.') END"
    digits = f"replace({digits}, '{_MINUS}', '-')"
    # A cast would read 1_2 as 12, and +-1 as -1.
    is_malformed = " OR ".join(f"contains({cell}, '{x}')" for x in ("_", "+-", f"+{_MINUS}"))
    return f"CASE WHEN NOT ({is_malformed}) THEN {digits} END"


def marks_for(cell: str) -> str | None:
    """The options that would make this cell a number, for an error message."""
    ways = {
        "--decimal ',' or --thousands ','": r"\d{1,3},\d{3}",
        "--decimal ','": r"\d*,\d+([eE].*)?",
        "--thousands ','": r"\d{1,3}(,\d{2,3})+(\.\d*)?",
        "--decimal ',' --thousands '.'": r"\d{1,3}(\.\d{3})+(,\d*)?",
        "--decimal '.'": r"\d*\.\d+",
        "--thousands ' '": rf"\d{{1,3}}({_SPACES}\d{{3}})+(\.\d*)?",
        "--decimal ',' --thousands ' '": rf"\d{{1,3}}({_SPACES}\d{{3}})+,\d*",
        '--thousands "\'"': r"\d{1,3}('\d{3})+(\.\d*)?",
    }
    return next((k for k, x in ways.items() if re.fullmatch(_SIGN + x, cell, re.ASCII)), None)


def integer_level(digits: str) -> str | None:
    """The category level with every digit kept, if the text is an integer."""
    return exact_level(Decimal(found[1])) if (found := _WHOLE.fullmatch(digits)) else None


def loses_digits(digits: str) -> bool:
    """Whether a double would round this whole number, or overflow as with the code 12E345."""
    if math.isinf(number := float(digits)):
        return "inf" not in digits.lower()
    kept = (Decimal(number), Decimal(repr(number)))
    return bool(_WHOLE.fullmatch(digits)) and Decimal(digits) not in kept
