"""Formats names, numbers and times as one-line text, with enough digits not to mislead."""

import math
import re
import unicodedata
from fractions import Fraction
from itertools import count

import numpy as np
from numpy.typing import NDArray

from sapwood.data._columns import Kind, kind_of_level
from sapwood.data._messages import one_line

WEKA_DECIMALS = 6
_SECOND = 10**9


def level_text(level: str, kind: Kind) -> str:
    if kind == Kind.NUMBER_CATEGORY and (unit := kind_of_level(level)) != Kind.NUMBER:
        return time_text(int(level.partition(" ")[0]), unit)
    return one_line(level)


def number_text(number: float, decimals: int) -> str:
    """Rounded to `decimals` places, or to that many significant digits if that keeps more."""
    return _shortest(round(number, _places(number, decimals)))


def statistic_text(number: float, scale: float | None = None) -> str:
    """Rounded at the third significant digit of `scale`, which defaults to the number itself."""
    if not math.isfinite(number):
        return "undefined" if math.isnan(number) else str(number)
    if not (scale and math.isfinite(scale)):
        scale = abs(number) or 100
    last = math.floor(math.log10(max(scale, abs(number) * 1e-12))) - 2
    if not (number := round(float(number), max(-last, 0))):
        return f"{0:.{-last if -7 <= last < 0 else 0}f}"
    if last >= -7 and abs(number) < 1e12:
        return f"{number:,.{max(-last, 0)}f}"
    return f"{number:.{max(math.floor(math.log10(abs(number))) - last, 0)}e}"


def half_up(number: float, decimals: int) -> float:
    """Rounds half up, as Weka does. The 1e-9 makes an inexactly summed half round up too."""
    if not abs(number) < 2**52:
        return number
    whole = math.trunc(number)
    part = math.floor(abs(number - whole) * 10**decimals + 0.5 + 1e-9) / 10**decimals
    return round(whole + math.copysign(part, number), decimals)


def weka_threshold_text(threshold: float) -> str:
    return _shortest(half_up(threshold, WEKA_DECIMALS))


def threshold_text(threshold: float, others: NDArray[np.float64], decimals: int | None) -> str:
    """Keeps enough digits to tell the threshold from `others`, its column's sorted thresholds.

    If `decimals` is None, the text also never looks like a round number unless it is one.
    """
    if abs(threshold) <= math.ulp(0) or math.isinf(threshold):
        return _shortest(round(threshold, 0))
    noise, close = _noise(threshold), within_noise(threshold, others)
    nearby = [*others[: close.start][-1:].tolist(), *others[close.stop :][:1].tolist()]
    slack = min((abs(x - threshold) / 2 for x in nearby), default=math.inf)
    first = _places(threshold, WEKA_DECIMALS if decimals is None else decimals)
    if decimals is None and round(threshold, first) == round(threshold, first - 3):
        slack = 0
    roundings = (round(threshold, places) for places in count(first))
    return _shortest(next(x for x in roundings if abs(x - threshold) <= max(0.99 * slack, noise)))


def within_noise(threshold: float, others: NDArray[np.float64]) -> slice:
    """The slice of the sorted thresholds that differ from this one only by rounding error."""
    reach = 2 * _noise(threshold) if math.isfinite(threshold) else 0
    first = others.searchsorted(threshold - reach)
    return slice(int(first), int(others.searchsorted(threshold + reach, "right")))


def integer_threshold_text(threshold: float, origin: float, kind: Kind) -> str:
    """For a column of times or large integers, whose thresholds are relative to its origin."""
    if not abs(threshold) < 2**120:
        return _shortest(threshold)
    exact = Fraction(origin) + Fraction(threshold)
    if kind == Kind.NUMBER:
        return str(math.floor(exact))
    rounder = (round(exact / unit) * unit for unit in (_SECOND, 10**6, 10**3))
    near = (time for time in rounder if abs(time - exact) <= 2 * math.ulp(threshold))
    return time_text(next(near, math.floor(exact)), kind)


def wrapped(text: str, width: int, most_lines: int) -> list[str]:
    """Lines that fit a width, in which a Chinese character counts twice.

    A text that is too long loses its middle, since long names often differ only at the end.
    """
    if _width(text) <= width:
        return [text]
    lines = [""]
    for word in re.findall(r"[^ _/]*[ _/]*", text):
        fits = _width(word.rstrip()) <= width
        for piece in [word] if fits else word:
            if _width((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    if len(lines) > most_lines:
        tail = text[-width:]
        while _width(tail) >= width:
            tail = tail[1:]
        lines[most_lines - 1 :] = ["…" + tail]
    return [line.rstrip() for line in lines]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)


def _places(number: float, decimals: int) -> int:
    if number == 0 or not math.isfinite(number):
        return decimals
    return max(decimals, max(decimals, 1) - 1 - math.floor(math.log10(abs(number))))


def _noise(threshold: float) -> float:
    """A bound on a midpoint threshold's rounding error, as when 2.45 is stored as 2.4499999881."""
    digits = math.frexp(threshold)[0] * 2**32
    of_float32 = abs(threshold) < 2**12 and abs(digits - round(digits)) < 1e-5
    return abs(threshold) * 2.0**-23 if of_float32 else min(64 * math.ulp(threshold), 0.01)


def _shortest(number: float) -> str:
    if number.is_integer() and abs(number) <= 2**64:
        return str(int(number))
    return np.format_float_positional(number) if 1e-6 <= abs(number) < 1 else repr(number)


def time_text(nanoseconds: int, kind: Kind) -> str:
    is_duration = kind == Kind.DURATION
    seconds, part = divmod(abs(nanoseconds) if is_duration else nanoseconds, _SECOND)
    days, seconds = divmod(seconds, 86400)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    clock += f".{part:09}".rstrip("0") if part else ""
    if is_duration:
        words = [f"{days} day{'s' * (days > 1)}"] if days else []
        words += [clock] if seconds or part or not days else []
        return "-" * (nanoseconds < 0) + " ".join(words)
    date = str(np.datetime64(days, "D"))
    if kind == Kind.ZONED_TIMESTAMP:
        return f"{date} {clock} UTC"
    return f"{date} {clock}" if seconds or part else date
