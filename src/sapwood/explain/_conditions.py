"""The condition that a branch puts on a column, shared by tree text, plots and rules."""

import math
from typing import NamedTuple


class Levels(NamedTuple):
    """The listed levels of a column, or with `negated` all the others."""

    listed: frozenset[int] = frozenset()
    negated: bool = True

    def __and__(self, other: "Levels") -> "Levels":
        if self.negated and other.negated:
            return Levels(self.listed | other.listed)
        some, rest = (other, self) if self.negated else (self, other)
        kept = some.listed - rest.listed if rest.negated else some.listed & rest.listed
        return Levels(kept, negated=False)

    def size(self, total: int) -> int:
        return total - len(self.listed) if self.negated else len(self.listed)

    def members(self, total: int) -> list[int]:
        return sorted(set(range(total)) - self.listed if self.negated else self.listed)


class Condition(NamedTuple):
    """The values of a column that pass: `low` < value <= `high`, or some of its levels."""

    feature: int
    low: float | None = None  # None for no bound, because -inf is a valid threshold
    high: float = math.inf
    levels: Levels = Levels()
    missing: bool = False  # whether missing values are known to pass too

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(
            self.feature,
            max((low for low in (self.low, other.low) if low is not None), default=None),
            min(self.high, other.high),
            self.levels & other.levels,
            self.missing and other.missing,
        )


Path = dict[int, Condition]  # by column, the combined conditions from the root to a node


def extended(path: Path, condition: Condition) -> Path:
    earlier = path.get(condition.feature)
    return path | {condition.feature: condition if earlier is None else earlier & condition}
