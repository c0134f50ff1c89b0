"""Maps the raw values of a numeric categorical column to level codes."""

import numpy as np

from sapwood.data._columns import Kind, number_level, rounded_level
from sapwood.data._schema import Feature


def needs_integers(feature: Feature) -> bool:
    """Whether the levels are times, or are integers of which a double could round some."""
    if feature.value_kind != Kind.NUMBER:
        return True
    if not all(x.lstrip("-").isdecimal() and abs(int(x)) < 2**127 for x in feature.levels):
        return False
    return any(2**53 <= abs(int(x)) < 2**64 or rounded_level(x) != x for x in feature.levels)


def codes_of_integers(feature: Feature) -> dict[int, int]:
    return {int(level.partition(" ")[0]): code for code, level in enumerate(feature.levels, 1)}


def codes_of_doubles(feature: Feature) -> dict[float, int]:
    """A level such as 0.1 is matched in single precision too."""
    codes: dict[float, int] = {}
    for code, level in enumerate(feature.levels, 1):
        if rounded_level(level) != level:
            raise ValueError(
                f"Column {feature.name!r} has the category {level}, which a double would round, "
                "and its categories fit no type of integer. Convert it to text and fit again."
            )
        double = float(level)
        near = (double, float(np.float32(double))) if abs(double) < 2**24 else (double,)
        codes |= {number: code for number in near if number_level(number) == level}
    return codes
