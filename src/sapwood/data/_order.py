"""One order of categories, from the lists that a column's parts declare."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise

_ADVICE = "Give every part the same list of categories, or make the column unordered."


def merged_order(
    title: str, orders: Iterable[Sequence[str]], seen: Iterable[str] = ()
) -> list[str]:
    """Raises unless just one order of all their levels, and of those `seen`, agrees with each."""
    orders = list(orders)
    below: dict[str, set[str]] = {level: set() for level in chain(*orders, seen)}
    for low, high in chain.from_iterable(map(pairwise, orders)):
        below[high].add(low)
    try:
        levels = list(TopologicalSorter(below).static_order())
    except CycleError as error:
        low, high, *_ = error.args[1]
        raise ValueError(
            f"{title} is ordered, but its parts disagree on whether {low!r} is below {high!r}. "
            + _ADVICE
        ) from None
    for low, high in pairwise(levels):
        if low not in below[high]:
            raise ValueError(
                f"{title} is ordered, but no part says whether {low!r} is below {high!r}. {_ADVICE}"
            )
    return levels
