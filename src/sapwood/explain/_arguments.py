"""Validates the integer arguments of the explanation methods."""

import math
from numbers import Integral
from typing import Any

from sapwood._settings import Seed, core_seed


def checked_index(argument: str, given: Any, count: int) -> int:
    if not (isinstance(given, Integral) and 0 <= int(given) < count):
        raise ValueError(
            f"{argument} is {given!r}, but it must be a whole number from 0 to {count - 1}."
        )
    return int(given)


def checked_count(argument: str, given: Any, least: int = 0) -> int:
    if not (isinstance(given, Integral) and int(given) >= least):
        raise ValueError(f"{argument} is {given!r}, but it must be a whole number from {least} up.")
    return int(given)


def checked_limit(argument: str, given: Any, least: int = 0) -> float:
    """The limit, which is infinite for None."""
    return math.inf if given is None else checked_count(argument, given, least)


def checked_seed(random_state: Seed) -> int:
    return checked_count("random_state", core_seed(random_state))
