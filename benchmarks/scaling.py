"""Time training out of core and on Dask, beside the peers. Use an idle machine.

Each fit has a process of its own, and its time includes binning.
"""

import argparse
import hashlib
import os
import resource
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tables
from measuring import in_new_process
from sklearn.metrics import log_loss

import sapwood
from sapwood.distributed import mpi_fit

BATCH_ROWS = 250_000
DEPTH, RATE = 8, 0.1

Row = dict[str, Any]


def write_table(folder: Path, rows: int, columns: int) -> None:
    """One file for each batch, and one of test rows. The last column is the target."""
    for number, batch in enumerate(tables.numeric_batches(rows, columns, BATCH_ROWS)):
        np.save(folder / f"{number - 1:05}" if number else folder / "test", np.column_stack(batch))


def batches(folder: Path, mapped: Any = None) -> Iterator[tuple[Any, Any]]:
    return (read(path, mapped) for path in sorted(folder.glob("[0-9]*.npy")))


def read(path: Path, mapped: Any = None) -> tuple[Any, Any]:
    table = np.load(path, mapped)
    return table[:, :-1], table[:, -1]


def whole(folder: Path) -> tuple[Any, Any]:
    """Filled a batch at a time, so that the table is never held twice."""
    shapes = [X.shape for X, _ in batches(folder, "r")]
    rows = sum(shape[0] for shape in shapes)
    X, y = np.empty((rows, shapes[0][1]), np.float32), np.empty(rows, np.float32)
    for start, batch in zip(range(0, rows, BATCH_ROWS), batches(folder), strict=True):
        X[start : start + BATCH_ROWS], y[start : start + BATCH_ROWS] = batch
    return X, y


def booster(rounds: int, **more: Any) -> Any:
    return sapwood.GradientBoostingClassifier(
        n_estimators=rounds,
        learning_rate=RATE,
        max_depth=DEPTH,
        max_leaf_nodes=None,
        grow_policy="depthwise",
        **more,
    )


def report(
    folder: Path, fit: Callable[[], Any], predict: Callable[[Any, Any], Any] | None = None
) -> Row:
    start = time.perf_counter()
    model = fit()
    row: Row = {"Fit, s": f"{time.perf_counter() - start:.1f}"}
    row["Peak, GB"] = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9:.2f}"
    X, y = read(folder / "test.npy")
    row["Test loss"] = (
        f"{log_loss(y, predict(model, X) if predict else model.predict_proba(X)):.4f}"
    )
    row["Model's hash"] = ""
    if hasattr(model, "save"):
        model.save(folder / "model")
        row["Model's hash"] = hashlib.sha256((folder / "model").read_bytes()).hexdigest()[:8]
    return row


def in_memory(folder: Path, rounds: int) -> Row:
    return report(folder, partial(booster(rounds, n_jobs=2).fit, *whole(folder)))


def from_batches(folder: Path, rounds: int) -> Row:
    data = partial(
        sapwood.Dataset.from_batches, partial(batches, folder), folder, "384MB", n_jobs=2
    )
    return report(folder, lambda: booster(rounds, n_jobs=2).fit(data()))


XGBOOST = {"objective": "binary:logistic", "max_depth": DEPTH, "eta": RATE, "max_bin": 255}


def xgboost_external(folder: Path, rounds: int) -> Row:
    import xgboost

    class Batches(xgboost.DataIter):
        def reset(self) -> None:
            self.left = batches(folder)

        def next(self, take: Callable[..., None]) -> bool:
            if batch := next(self.left, None):
                take(data=batch[0], label=batch[1])
            return batch is not None

    def fit() -> Any:
        (source := Batches(str(folder / "xgboost"))).reset()
        data = xgboost.ExtMemQuantileDMatrix(source, max_bin=255, nthread=2)
        return xgboost.train(XGBOOST | {"nthread": 2}, data, rounds)

    return report(folder, fit, xgboost.Booster.inplace_predict)


def on_cluster(library: str, workers: int, folder: Path, rounds: int) -> Row:
    """The table is on the workers before the clock starts."""
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
        paths = sorted(folder.glob("[0-9]*.npy"))
        table = da.concatenate(
            [
                da.from_delayed(dask.delayed(np.load)(x), np.load(x, "r").shape, np.float32)
                for x in paths
            ]
        )
        X, y = dask.persist(
            *(x.map_blocks(np.ascontiguousarray) for x in (table[:, :-1], table[:, -1]))
        )
        wait([X, y])
        client.run(lambda: bool(__import__(library)))
        if library == "sapwood":
            row = report(folder, partial(booster(rounds).fit, X, y))
        elif library == "xgboost":
            from xgboost import Booster
            from xgboost.dask import DaskQuantileDMatrix, train

            data = partial(DaskQuantileDMatrix, client, X, y, max_bin=255)
            row = report(
                folder,
                lambda: train(client, XGBOOST, data(), rounds)["booster"],
                Booster.inplace_predict,
            )
        else:
            from lightgbm import DaskLGBMClassifier

            model = DaskLGBMClassifier(
                n_estimators=rounds,
                learning_rate=RATE,
                max_depth=DEPTH,
                num_leaves=2**DEPTH,
                verbose=-1,
            )
            row = report(folder, lambda: model.fit(X, y).to_local())
    return row | {"Peak, GB": ""}


def traffic(workers: int, folder: Path, rounds: int) -> Row:
    """What the busiest worker sends for a tree, counted by threads that stand in for workers."""
    X, y = whole(folder)
    comms, sent = ThreadComm.joined(workers), []

    def fit(comm: ThreadComm) -> None:
        rows = slice(len(y) * comm.rank // workers, len(y) * (comm.rank + 1) // workers)
        marks: list[tuple[int, int]] = []
        note = [lambda _: marks.append((comm.exchanges, comm.bytes))]
        mpi_fit(booster(rounds, n_jobs=1), X[rows], y[rows], comm=comm, callbacks=note)
        sent.append(np.subtract(marks[-1], marks[0]) / (rounds - 1))

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(fit, comms))
    exchanges, size = np.max(sent, axis=0)
    return {"Exchanges a tree": f"{exchanges:.0f}", "MB sent a tree": f"{size / 1e6:.2f}"}


class ThreadComm:
    """The subset of an MPI communicator that mpi_fit uses, implemented with threads."""

    def __init__(self, rank: int, board: list[Any], barrier: threading.Barrier) -> None:
        self.rank, self._board, self._barrier = rank, board, barrier
        self.exchanges = self.bytes = 0

    @classmethod
    def joined(cls, size: int) -> list["ThreadComm"]:
        board, barrier = [None] * size, threading.Barrier(size)
        return [cls(rank, board, barrier) for rank in range(size)]

    def Get_rank(self) -> int:
        return self.rank

    def Get_size(self) -> int:
        return len(self._board)

    def alltoall(self, messages: list[Any]) -> list[Any]:
        self.exchanges += 1
        self.bytes += sum(len(each) for each in messages if isinstance(each, bytes))
        self._board[self.rank] = messages
        self._barrier.wait()
        found = [theirs[self.rank] for theirs in self._board]
        self._barrier.wait()
        return found


# For each benchmark: the rows, the columns, the rounds and the fits to compare.
CASES: dict[str, tuple[int, int, int, dict[str, Callable[[Path, int], Row]]]] = {
    "out-of-core": (
        20_000_000,
        100,
        10,
        {
            "Sapwood, in memory": in_memory,
            "Sapwood, from batches": from_batches,
            "XGBoost, external memory": xgboost_external,
        },
    ),
    "dask": (
        10_000_000,
        28,
        50,
        {
            "Sapwood, one process": in_memory,
            "Sapwood, two workers": partial(on_cluster, "sapwood", 2),
            "XGBoost, two workers": partial(on_cluster, "xgboost", 2),
            "LightGBM, two workers": partial(on_cluster, "lightgbm", 2),
        },
    ),
    "traffic": (10_000_000, 28, 6, {f"{n} workers": partial(traffic, n) for n in (2, 8, 64)}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--folder", help="where the table and the caches go, for a while")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--only", default="", help="run the fits whose names have this")
    given = parser.parse_args()
    rows, columns, rounds, fits = CASES[given.case]

    with tempfile.TemporaryDirectory(dir=given.folder) as name:
        in_new_process(write_table, Path(name), given.rows or rows, columns)
        os.sync()
        for place, title in enumerate(title for title in fits if given.only in title):
            row = {"Fit": title} | in_new_process(fits[title], Path(name), given.rounds or rounds)
            if place == 0:
                print("|", " | ".join(row), "|\n|---|" + "--:|" * (len(row) - 1))
            print("|", " | ".join(row.values()), "|", flush=True)


if __name__ == "__main__":
    main()
