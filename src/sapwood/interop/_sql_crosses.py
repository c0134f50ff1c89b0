"""Cross features in SQL."""

from sapwood.interop._sql_text import Query, case, double
from sapwood.interop._transforms import SMALLEST_DIVISOR, CrossFeatures, CrossOperation


def cross_features(query: Query, transform: CrossFeatures, *inputs: str) -> list[str]:
    """A name for each output. The inputs are NULL where they are missing."""
    first, second = (
        query.let(case("", [(f"{x} IS NULL", "NULL")], _rounded(x, [*cuts], [*middles])))
        for x, (cuts, middles) in zip(inputs, transform.bins(), strict=True)
    )
    scaled = f"{double(transform.scale.item())} * {second}"
    divides = f"abs({second}) >= {double(SMALLEST_DIVISOR)}"
    expressions = {
        CrossOperation.DIFFERENCE: f"{first} - {second}",
        CrossOperation.RATIO: case("", [(divides, f"{first} / {second}")], "NULL"),
        CrossOperation.PRODUCT: f"{first} * {second}",
        CrossOperation.SCALED_SUM: f"{first} + {scaled}",
        CrossOperation.SCALED_DIFFERENCE: f"{first} - {scaled}",
    }
    return [query.let(expressions[CrossOperation(x)]) for x in transform.operations]


def _rounded(value: str, cuts: list[float], middles: list[float]) -> str:
    """A binary search. The query names equal expressions once, so transforms share it."""
    if not cuts:
        return double(middles[0])
    half = len(cuts) // 2
    low = _rounded(value, cuts[:half], middles[: half + 1])
    high = _rounded(value, cuts[half + 1 :], middles[half + 1 :])
    return case("", [(f"{value} <= {double(cuts[half])}", low)], high)
