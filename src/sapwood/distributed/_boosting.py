"""Boosting on a Dask cluster. Each worker runs an ordinary fit on its own rows.

The client drives the rounds, so callbacks, the progress bar and Ctrl-C are the caller's own. If a
worker is lost, the rows are redistributed, and the fit resumes from the last finished round.
"""

import math
import time
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Self

import dask
import numpy as np
from dask.utils import parse_bytes

from sapwood import _core
from sapwood._dataset import Dataset
from sapwood.data._tables import open_table, table_of_parts
from sapwood.data._workers import ALONE
from sapwood.distributed._actor import WorkerActor
from sapwood.distributed._partitions import Partitions, spread
from sapwood.distributed._worker_group import (
    WorkerGroup,
    active_client,
    living_workers,
    with_retries,
)
from sapwood.ensemble._boosting_fit import BoostingArguments, LocalFit, Rows

# The client takes a copy of the model now and then, in case no worker survives.
_SECONDS_PER_SNAPSHOT = 10

# A call to the workers takes milliseconds, which is longer than a small table's round.
_SECONDS_PER_CALL = 0.1

# With fewer bytes of X than this, a worker waits on each tree's exchanges longer than it works.
_BYTES_PER_WORKER = "128 MB"

_SUFFIXES = ("", "_val")


class _Status(NamedTuple):
    rounds_done: int
    finished: bool
    metrics: list[tuple[str, float]]


class _Start(NamedTuple):
    """What a worker needs, besides the partitions that Dask brings."""

    estimator: Any
    seconds: float  # left of max_time
    arguments: dict[str, Any]  # those that are the same for every row
    pieces: dict[str, list[Any]]  # its rows of those that were on the client
    first_rows: dict[str, int]  # of X and X_val
    tuning: bytes | None  # what the trials picked, if the fit is being resumed
    resumed: bytes | None
    rounds_done: int


class ClusterFit:
    """The client's side of the fit, which it steps as it would a LocalFit."""

    workers = ALONE

    def __init__(
        self,
        arguments: BoostingArguments,
        training: Rows,
        validation: Rows | None,
        has_callbacks: bool,
    ) -> None:
        arguments.require_distributable()
        self._client, self._deadline = active_client(), arguments.deadline
        self._estimator = copy(arguments.estimator).set_params(
            random_state=arguments.settings["random_state"], verbose=0
        )
        sides = {k: x for k, x in zip(_SUFFIXES, (training, validation), strict=True) if x}
        self._arguments: dict[str, Any] = {}
        self._spread: dict[str, dict[str, Partitions]] = {k: {} for k in sides}  # for X and X_val
        self._take(sides)
        self._group: WorkerGroup | None = None
        self._tuning: bytes | None = None
        self._rounds = 0
        self._needs_each_round = has_callbacks or self._deadline < math.inf
        self._rounds_per_call = 1
        self._status = _Status(0, False, [])
        self._copy: bytes | None = None
        self._copied_at = time.monotonic()

    def __enter__(self) -> Self:
        try:
            self._with_recovery(lambda group: None)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._group is not None:
            self._group.close()
        self._spread = {}  # a traceback may keep this object, but must not keep the partitions

    def rounds(self) -> int:
        return self._rounds

    def rounds_done(self) -> int:
        return self._status.rounds_done

    def finished(self) -> bool:
        return self._status.finished

    def metrics(self) -> list[tuple[str, float]]:
        return self._status.metrics

    def step(self) -> None:
        """Runs about a tenth of a second of rounds, or with callbacks or max_time just one."""
        wanted, began = self.rounds_done() + self._rounds_per_call, time.monotonic()

        def advance(group: WorkerGroup) -> None:
            if self.rounds_done() < wanted:  # a survivor may have finished the round
                self._status = group.run(partial(_advance, wanted))[0]
            if time.monotonic() > self._copied_at + _SECONDS_PER_SNAPSHOT:
                self._copy = group.run(partial(_model, False))[0]
                self._copied_at = time.monotonic()

        self._with_recovery(advance)
        if not self._needs_each_round:
            growth = min(2, _SECONDS_PER_CALL / max(time.monotonic() - began, 1e-6))
            self._rounds_per_call = max(round(self._rounds_per_call * growth), 1)

    def model(self) -> _core.Model:
        return _core.Model.from_bytes(
            self._with_recovery(lambda group: group.run(partial(_model, True))[0])
        )

    snapshot = model

    def _take(self, sides: dict[str, Rows]) -> None:
        given = {}
        for suffix, rows in sides.items():
            if isinstance(rows.X, Dataset):
                raise TypeError("X_val is a Dataset, and X is on a cluster. Pass the table itself.")
            for name, value in {"X": rows.X, **rows.per_row}.items():
                if value is None or np.isscalar(value):
                    self._arguments[name + suffix] = value
                else:
                    given[name, suffix] = value
        for (name, suffix), parts in spread(self._client, given).items():
            own = self._spread[suffix]
            own[name] = parts
            if parts.rows != own["X"].rows:
                raise ValueError(
                    f"{name}{suffix} has {parts.rows} rows, but X{suffix} has {own['X'].rows}."
                )

    def _with_recovery(self, act: Callable[[WorkerGroup], Any]) -> Any:
        return with_retries(lambda: act(self._group or self._start()), self._recover)

    def _start(self) -> WorkerGroup:
        living, X = living_workers(self._client), self._spread[""]["X"]
        count = min(len(living), self._useful_workers())
        shares = {suffix: own["X"].row_ranges(count) for suffix, own in self._spread.items()}
        seconds = max(self._deadline - time.monotonic(), 0)
        data, starts = [], []
        for rank in range(count):
            each = [
                (name + suffix, parts, shares[suffix][rank])
                for suffix, own in self._spread.items()
                for name, parts in own.items()
            ]
            data.append({name: parts.on_workers(rows) for name, parts, rows in each})
            here = {name: parts.on_client(rows) for name, parts, rows in each}
            first_rows = {suffix: own[rank].start for suffix, own in shares.items()}
            start = _Start(
                self._estimator,
                seconds,
                self._arguments,
                here,
                first_rows,
                self._tuning,
                self._copy,
                self.rounds_done(),
            )
            starts.append(partial(_begin, start))
        self._group = group = WorkerGroup(self._client, X.assign_workers(shares[""], living), data)
        tuning, rounds, status = group.run(starts)[0]
        if self._tuning is None:
            self._tuning, self._rounds, self._status = tuning, rounds, status
        return group

    def _useful_workers(self) -> int:
        least = parse_bytes(dask.config.get("sapwood.bytes-per-worker", _BYTES_PER_WORKER))
        return max(sum(own["X"].bytes for own in self._spread.values()) // max(int(least), 1), 1)

    def _recover(self) -> None:
        group, self._group = self._group, None
        if group is not None and self._tuning and (found := group.close(_last_state)):
            status, self._copy = found
            self._status = max(self._status, status, key=lambda each: each.rounds_done)
        elif group is not None:
            group.close()
        for own in self._spread.values():
            for partitions in own.values():
                partitions.restore()


# The rest runs on the workers.


def _begin(start: _Start, actor: WorkerActor) -> tuple[bytes, int, _Status]:
    estimator = start.estimator
    if estimator.n_jobs is None:
        estimator.n_jobs = actor.threads
    arguments = BoostingArguments(estimator)
    arguments.deadline = time.monotonic() + start.seconds
    earlier = estimator._fitted if estimator.warm_start else None
    rows = {suffix: _own_rows(start, suffix, actor) for suffix in start.first_rows}
    resumed = _core.Model.from_bytes(start.resumed) if start.resumed else None
    try:
        training = arguments.read(rows[""])
        validation = arguments.read(rows["_val"], "_val") if "_val" in rows else None
        with arguments.job(training, validation, earlier) as job:
            actor.state = fit = LocalFit(job, start.tuning, resumed)
    except ValueError as error:
        if any(start.first_rows.values()) and " row " in str(error):
            firsts = " and ".join(
                f"row {row} of X{suffix}" for suffix, row in start.first_rows.items()
            )
            error.add_note(f"The worker that found this begins at {firsts}, and counts from 0.")
        raise
    return fit.tuning(), fit.rounds(), _advance(start.rounds_done, actor)


def _own_rows(start: _Start, suffix: str, actor: WorkerActor) -> Rows:
    def pieces(name: str) -> list[Any]:
        return [*actor.data[name + suffix], *start.pieces[name + suffix]]

    parts, row = [], start.first_rows[suffix]
    for piece in pieces("X"):
        parts.append(open_table(piece, f"X{suffix}[{row}:]" if row else f"X{suffix}"))
        row += parts[-1].rows
    table = table_of_parts(
        f"X{suffix}", row - start.first_rows[suffix], parts[0], partial(iter, parts), actor
    )
    per_row = {
        name: start.arguments[name + suffix]
        if name + suffix in start.arguments
        else _joined(pieces(name))
        for name in ("y", "sample_weight", "offset", "qid", "groups", "time")
        if name + suffix in start.arguments or name + suffix in start.pieces
    }
    return Rows(table, per_row)


def _joined(pieces: list[Any]) -> Any:
    if not pieces[1:]:
        return pieces[0]
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    from dask.dataframe.dispatch import concat  # it needs pyarrow, which arrays do not

    return concat(pieces)


def _advance(rounds_done: int, actor: WorkerActor) -> _Status:
    fit = actor.state
    while fit.rounds_done() < rounds_done and not fit.finished():
        fit.step()
    return _Status(fit.rounds_done(), fit.finished(), fit.metrics())


def _model(is_final: bool, actor: WorkerActor) -> bytes | None:
    if actor.rank > 0 and not is_final:
        return None
    model: _core.Model = actor.state.model() if is_final else actor.state.snapshot()
    return model.to_bytes() if actor.rank == 0 else None


def _last_state(actor: WorkerActor) -> tuple[_Status, bytes] | None:
    if actor.state is None or actor.state.rounds_done() == 0:
        return None
    return _advance(0, actor), actor.state.snapshot().to_bytes()
