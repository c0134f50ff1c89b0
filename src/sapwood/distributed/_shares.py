"""Which worker gets which rows.

Random draws go by row number, so each worker takes one unbroken stretch of the rows. It is given
the stretch that it holds most of, and Dask brings it the rest from the other workers.
"""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from distributed import Client, Future

from sapwood.data._arrays import as_array
from sapwood.data._gpu import is_dask
from sapwood.distributed._lazy import partitions_of, rows_between
from sapwood.distributed._team import each_of

_SLACK = 0.05  # a share may be this much off, to spare cutting a partition


def made_together(client: Client, given: dict[Any, Any]) -> dict[Any, Any]:
    """The arguments, with the Dask collections among them on their way to the workers.

    X and y are mostly cut from one table. Apart, each would read it again, and perhaps find its
    rows in another order. Dask shares no work between arrays and frames, and warns if they mix.
    """
    if any(isinstance(value, Future) for value in given.values()):
        raise TypeError(
            "A Dask Future has no partitions. Pass a Dask array, frame or series, or its result()."
        )
    given = dict(given)
    for mark in ("chunks", "divisions"):  # of arrays, and of frames and series
        own = {k: x for k, x in given.items() if is_dask(x) and hasattr(type(x), mark)}
        if len(own) > 1:
            given.update(zip(own, client.persist(list(own.values())), strict=True))
    return given


class Partitions:
    """An argument with something for each row. A Dask collection is held on the workers."""

    def __init__(self, client: Client, value: Any) -> None:
        if isinstance(value, list | tuple):  # an empty stretch of one would have no columns
            value = as_array(value)
        self._client, self._value = client, None if is_dask(value) else value
        self._futures = client.compute(partitions_of(value)) if is_dask(value) else []
        self._edges = self._find_edges()
        self.rows = self._edges[-1]

    def restore(self) -> None:
        """Waits until any that were lost have been made again."""
        if self._find_edges() != self._edges:
            raise RuntimeError(
                "A worker was lost, and Dask made its partitions again with other numbers of "
                "rows. The collection must give the same rows each time."
            )

    def _find_edges(self) -> list[int]:
        counts = each_of(self._client, _rows_in, self._futures) or [_rows_in(self._value)]
        return [0, *accumulate(counts)]

    def stretches(self, count: int) -> list[range]:
        """About equal ones."""
        share, cuts = self.rows / count, []
        for index in range(1, count):
            near = min(self._edges, key=lambda edge: abs(edge - index * share))
            cuts.append(
                near if abs(near - index * share) <= _SLACK * share else round(index * share)
            )
        return [range(*pair) for pair in pairwise([0, *cuts, self.rows])]

    def homes(self, stretches: list[range], workers: list[str]) -> list[str]:
        """A different worker for each stretch."""
        holders, held = self._client.who_has(self._futures), Counter[tuple[int, str]]()
        for rank, rows in enumerate(stretches):
            for index, start, stop in self._overlaps(rows):
                for worker in set(holders.get(self._futures[index].key, ())) & set(workers):
                    held[rank, worker] += stop - start
        homes: dict[int, str] = {}
        for (rank, worker), _ in held.most_common():
            if worker not in homes.values():
                homes.setdefault(rank, worker)
        spare = iter([worker for worker in workers if worker not in homes.values()])
        return [homes.get(rank) or next(spare) for rank in range(len(stretches))]

    def on_workers(self, rows: range) -> list[Any]:
        """Futures for these rows, and at least one. There are none for a value that is here."""
        if not self._futures:
            return []
        return [
            self._futures[index]
            if (start, stop) == (0, self._edges[index + 1] - self._edges[index])
            else self._client.submit(rows_between, self._futures[index], start, stop, pure=False)
            for index, start, stop in self._overlaps(rows) or [(0, 0, 0)]
        ]

    def here(self, rows: range) -> list[Any]:
        return [] if self._futures else [rows_between(self._value, rows.start, rows.stop)]

    def _overlaps(self, rows: range) -> list[tuple[int, int, int]]:
        """Each partition that has some of the rows, and where they are in it."""
        first = max(bisect_left(self._edges, rows.start) - 1, 0)
        return [
            (index, max(rows.start, start) - start, min(rows.stop, stop) - start)
            for index, (start, stop) in enumerate(pairwise(self._edges[first:]), first)
            if max(rows.start, start) < min(rows.stop, stop)
        ]


def _rows_in(value: Any) -> int:
    return int(value.shape[0]) if np.ndim(getattr(value, "shape", 0)) else len(value)
