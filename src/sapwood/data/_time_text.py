"""A column of text, as the dates or times that the core's parser reads in it."""

import re

import numpy as np

from sapwood import _core
from sapwood.data._columns import NOT_A_TIME, Categories, Form, Kind, Mask, Numbers, Values
from sapwood.data._gpu import on_host
from sapwood.data._messages import quoted, require_unicode

_NANOSECONDS = re.compile(r"\d\d[.,]\d{6}0{0,2}[1-9]")


def as_times(title: str, text: Categories, kind: Kind, order: int, keep: Mask | None) -> Numbers:
    """Raises if a row that `keep` marks holds neither such a time nor a placeholder for none."""
    codes = on_host(text.codes)
    require_unicode(title, text.levels)
    counts, tick, unreadable = _core.read_times(text.levels, kind, order)
    if len(unreadable):
        is_bad = np.isin(codes, unreadable.astype(np.int64))
        if len(rows := np.flatnonzero(is_bad if keep is None else is_bad & keep)):
            cell = text.levels[codes[rows[0]]]
            reason = _core.why_unreadable(cell, kind, order)
            raise ValueError(
                f"{title} held {kind.phrase} in training but holds text {quoted(cell)} in row "
                f"{rows[0]}{reason}"
            )
    by_code = np.append(counts, NOT_A_TIME)
    return Numbers(kind, kind.phrase, lambda rows: Values(by_code[codes[rows]], None, tick))


def form_as_times(text: Categories) -> Form:
    """A form that would hold the text exactly, should it prove to be times."""
    return Form(np.dtype(np.int64), 1 if _NANOSECONDS.search("\n".join(text.levels)) else 1000)
