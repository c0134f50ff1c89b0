"""Which worker gets which rows.

Random draws go by row number, so each worker takes one contiguous range of the rows. It is given
the range that it holds most of, and Dask brings it the rest from the other workers.
"""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate, chain, islice, pairwise
from typing import Any

import numpy as np
from dask.base import tokenize
from dask.sizeof import sizeof
from distributed import Client, Future

from sapwood.data._arrays import as_array
from sapwood.data._gpu import is_dask
from sapwood.distributed._graphs import partitions_of, simplified
from sapwood.distributed._lazy import rows_between
from sapwood.distributed._worker_group import each_of

_SLACK = 0.05  # a worker's row count may be off by this fraction, to avoid cutting a partition
_HASHED_ROWS = 256


def split_arguments(given: dict[Any, Any]) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """Those that are Dask collections, to be computed together, and the others."""
    if any(isinstance(value, Future) for value in given.values()):
        raise TypeError(
            "A Dask Future has no partitions. Pass a Dask array, frame or series, or its result()."
        )
    lazy = {key: value for key, value in given.items() if is_dask(value)}
    local = {key: value for key, value in given.items() if key not in lazy}
    return dict(zip(lazy, simplified(list(lazy.values())), strict=True)), local


def spread(client: Client, given: dict[Any, Any]) -> dict[Any, "Partitions"]:
    """Each argument's rows. Those of all the collections are made by one graph."""
    lazy, local = split_arguments(given)
    parts = {key: partitions_of(collection) for key, collection in lazy.items()}
    futures = iter(client.compute(list(chain(*parts.values())), optimize_graph=False))
    held = {key: list(islice(futures, len(own))) for key, own in parts.items()}
    return {key: Partitions(client, local.get(key), held.get(key, [])) for key in given}


class Partitions:
    """An argument with a value for each row, held on the client or as futures on the workers."""

    def __init__(self, client: Client, value: Any, futures: list[Future]) -> None:
        if isinstance(value, list | tuple):  # an empty slice of a list would have no columns
            value = as_array(value)
        self._client, self._value, self._futures = client, value, futures
        self._fingerprints = each_of(client, _fingerprint, futures)
        self.bytes = sum(each_of(client, _bytes_in, futures))  # on the workers
        self._edges = [
            0,
            *accumulate([rows for rows, _ in self._fingerprints] or [_rows_in(value)]),
        ]
        self.rows = self._edges[-1]

    def restore(self) -> None:
        """Waits until any that were lost have been made again."""
        if each_of(self._client, _fingerprint, self._futures) != self._fingerprints:
            raise RuntimeError(
                "A worker was lost, and Dask made its partitions again with other rows, or in "
                "another order, so X and y may not match. The collection must give the same rows "
                "in the same order each time: sort it, or write it to files first."
            )

    def row_ranges(self, count: int) -> list[range]:
        """Divides the rows into about equal ranges."""
        share, cuts = self.rows / count, []
        for index in range(1, count):
            near = min(self._edges, key=lambda edge: abs(edge - index * share))
            cuts.append(
                near if abs(near - index * share) <= _SLACK * share else round(index * share)
            )
        return [range(*pair) for pair in pairwise([0, *cuts, self.rows])]

    def assign_workers(self, ranges: list[range], workers: list[str]) -> list[str]:
        """A different worker for each range."""
        holders, held = self._client.who_has(self._futures), Counter[tuple[int, str]]()
        for rank, rows in enumerate(ranges):
            for index, start, stop in self._overlaps(rows):
                for worker in set(holders.get(self._futures[index].key, ())) & set(workers):
                    held[rank, worker] += stop - start
        homes: dict[int, str] = {}
        for (rank, worker), _ in held.most_common():
            if worker not in homes.values():
                homes.setdefault(rank, worker)
        spare = iter([worker for worker in workers if worker not in homes.values()])
        return [homes.get(rank) or next(spare) for rank in range(len(ranges))]

    def on_workers(self, rows: range) -> list[Any]:
        """Futures for these rows, and at least one. There are none for a value on the client."""
        if not self._futures:
            return []
        return [
            self._futures[index]
            if (start, stop) == (0, self._edges[index + 1] - self._edges[index])
            else self._client.submit(rows_between, self._futures[index], start, stop, pure=False)
            for index, start, stop in self._overlaps(rows) or [(0, 0, 0)]
        ]

    def on_client(self, rows: range) -> list[Any]:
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


def _bytes_in(partition: Any) -> int:
    """A pickled copy of `sizeof` itself would not know arrays and frames."""
    return int(sizeof(partition))


def _fingerprint(partition: Any) -> tuple[int, str]:
    """Its number of rows, and a hash of some that are spread evenly through it."""
    rows = _rows_in(partition)
    return rows, tokenize(rows_between(partition, 0, rows, rows // _HASHED_ROWS + 1))
