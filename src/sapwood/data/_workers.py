"""The processes that share one fit. Each makes the same calls, in the same order."""

import pickle
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

_Value = TypeVar("_Value")


class Workers:
    """One process alone. A subclass for several supplies `rank`, `size` and `exchange`."""

    rank = 0
    size = 1

    def exchange(self, messages: list[bytes]) -> list[bytes]:
        """Sends messages[r] to worker r, and returns what each sent to this one."""
        return messages

    def check(self) -> None:
        """Raises if the fit has been called off. It is for long work between two exchanges."""

    def share(self, value: _Value) -> list[_Value]:
        """Every worker's value, by rank."""
        if self.size == 1:
            return [value]
        own, ranks = pickle.dumps(value), range(self.size)
        found = self.exchange([b"" if rank == self.rank else own for rank in ranks])
        return [value if rank == self.rank else pickle.loads(found[rank]) for rank in ranks]

    def total(self, count: int) -> int:
        return sum(self.share(count))

    def any(self, holds: Any) -> bool:
        return any(self.share(bool(holds)))

    def joined(self, rows: Any) -> Any:
        """Every worker's array, in rank order. An empty one says nothing of the type."""
        if rows is None or self.size == 1:
            return rows
        return np.concatenate([each for each in self.share(rows) if len(each)] or [rows])

    def distinct(self, values: Any) -> Any:
        """All the workers' values, sorted, from each one's own distinct and sorted ones."""
        return values if self.size == 1 else np.unique(self.joined(values))


ALONE = Workers()

# Those that are making this same fit, on the same rows, and each grow a share of its trees.
TREE_WORKERS: ContextVar[Workers] = ContextVar("tree_workers", default=ALONE)


def sendable(error: BaseException) -> BaseException:
    """The error, or one that quotes it if it would not survive pickling."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(repr(error))
    return error
