"""The processes that share one fit. Each makes the same calls, in the same order."""

import pickle
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

_Value = TypeVar("_Value")


class Workers:
    """A single process. A subclass for several supplies `rank`, `size` and `exchange`."""

    rank = 0
    size = 1

    def exchange(self, messages: list[bytes]) -> list[bytes]:
        """Sends messages[r] to worker r, and returns what each sent to this one."""
        return messages

    def check(self) -> None:
        """Raises if the fit has been cancelled. Call it during long work between exchanges."""

    def share(self, value: _Value) -> list[_Value]:
        """Allgather: every worker's value, by rank."""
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
        """Every worker's array, concatenated in rank order. Empty ones do not affect the dtype."""
        if rows is None or self.size == 1:
            return rows
        return np.concatenate([each for each in self.share(rows) if len(each)] or [rows])

    def distinct(self, values: Any) -> Any:
        """The sorted union of the workers' values. Each worker's must be sorted and distinct."""
        return values if self.size == 1 else np.unique(self.joined(values))


ALONE = Workers()

# The workers that run the same ensemble fit on the same rows, each growing a share of the trees.
TREE_WORKERS: ContextVar[Workers] = ContextVar("tree_workers", default=ALONE)


def sendable(error: BaseException) -> BaseException:
    """The error, or one that quotes it if it would not survive pickling."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(repr(error))
    return error
