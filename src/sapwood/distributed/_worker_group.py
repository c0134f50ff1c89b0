"""The client's handle on the workers of one fit. Each wait polls that they are still alive."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

import cloudpickle
import dask
from dask.utils import parse_timedelta
from distributed import Client, Future, get_client, get_worker, worker_client

from sapwood.data._warnings import warn
from sapwood.distributed._actor import Outcome, WorkerActor, WorkerLostError

Work = Callable[[WorkerActor], Any]
_Result = TypeVar("_Result")

_POLL_SECONDS = 0.2
_MOST_TRIES = 4  # in a row, with nothing finished between them


def active_client() -> Client:
    try:
        client: Client = get_client()
    except ValueError:
        raise ValueError(
            "X is a Dask collection, and there is no Client to train on. Start one, as with "
            "Client(LocalCluster()), or pass X.compute()."
        ) from None
    if client.asynchronous:
        raise ValueError(
            "fit waits for the model, so it cannot use a Client with asynchronous=True."
        )
    return client


def _open(client: Client) -> Client:
    if client.status != "running":
        raise RuntimeError("The Client was closed, or lost its scheduler, during the fit.")
    return client


def living_workers(client: Client) -> list[str]:
    """Their addresses. It waits until there is at least one."""
    found: dict[str, int] = client.sync(_some_workers, client)
    return sorted(found)


def each_of(client: Client, function: Callable[[Any], Any], futures: Sequence[Future]) -> list[Any]:
    """Maps the function over the futures. If a worker dies, Dask recomputes those that it can."""
    with _naming_lost_data(), _seceding():
        results = _open(client).map(function, futures, pure=False)
        found: list[Any] = client.sync(_watched, client, (), lambda: _gathered(client, results))
    return found


def _seceding() -> AbstractContextManager[Any]:
    """A fit that is itself a task holds a worker's thread, which the tasks it waits for need."""
    try:
        get_worker()
    except ValueError:
        return nullcontext()
    lent: AbstractContextManager[Any] = worker_client()
    return lent


@contextmanager
def _naming_lost_data() -> Iterator[None]:
    try:
        yield
    except CancelledError as error:
        raise RuntimeError(
            "Some of the data was lost with a worker, or cancelled, and Dask cannot make it again. "
            "Build the collection from files or tasks, and not from scattered data."
        ) from error


def with_retries(attempt: Callable[[], _Result], recover: Callable[[], None]) -> _Result:
    for _ in range(_MOST_TRIES):
        try:
            with _naming_lost_data():
                return attempt()
        except WorkerLostError as error:
            last = error
            recover()
    raise RuntimeError(
        f"The fit lost a worker {_MOST_TRIES} times in a row. The last time, {last}."
    )


class WorkerGroup:
    """An actor on each of some workers. Each holds its `data`, with any futures computed."""

    def __init__(self, client: Client, addresses: list[str], data: Sequence[Any]) -> None:
        self._client, self._addresses = client, addresses
        self._futures = [
            client.submit(WorkerActor, own, actor=True, workers=[address], pure=False)
            for address, own in zip(addresses, data, strict=True)
        ]
        keys = [future.key for future in self._futures]
        try:
            with _seceding():
                self._actors = self._wait(lambda: _gathered(client, self._futures))
            self._wait(
                lambda: asyncio.gather(
                    *(self._call(r, "join", r, addresses, keys) for r in self.ranks)
                )
            )
        except BaseException:
            client.cancel(self._futures)
            raise

    @property
    def ranks(self) -> range:
        return range(len(self._addresses))

    def run(self, work: Work | Sequence[Work]) -> list[Any]:
        """Runs one function on every actor, or one function on each. It raises the first error."""
        each = (
            [cloudpickle.dumps(work)] * len(self.ranks)
            if callable(work)
            else list(map(cloudpickle.dumps, work))
        )
        outcomes: list[Outcome] = self._wait(
            lambda: asyncio.gather(*map(self._run, self.ranks, each))
        )
        for message in dict.fromkeys(x for outcome in outcomes for x in outcome.warnings):
            warn(message)
        return [outcome.value for outcome in outcomes]

    def close(self, last: Work | None = None) -> Any:
        """Stops the surviving actors. It runs `last` on them, and returns the first result."""
        found = None
        if not self._actors:
            return None
        with suppress(OSError, RuntimeError):  # the client itself may be closed
            left = [r for r in self.ranks if self._addresses[r] in _open(self._client).nthreads()]
            for rank in left:
                with suppress(WorkerLostError):
                    self._wait(partial(self._call, rank, "abort"), rank)
            for rank in left if last else ():
                with suppress(WorkerLostError):
                    found = (
                        found
                        or self._wait(partial(self._run, rank, cloudpickle.dumps(last)), rank).value
                    )
            for rank in left:
                with suppress(WorkerLostError):
                    self._wait(partial(self._call, rank, "leave"), rank)
            self._client.cancel(self._futures)
        self._actors, self._futures = [], []
        return found

    def _wait(self, start: Callable[[], Awaitable[Any]], only: int | None = None) -> Any:
        needed = self._addresses if only is None else [self._addresses[only]]
        return _open(self._client).sync(_watched, self._client, needed, start)

    async def _call(self, rank: int, method: str, *arguments: Any) -> Any:
        try:
            return await getattr(self._actors[rank], method)(*arguments)
        except (OSError, RuntimeError) as error:
            raise WorkerLostError(f"{self._addresses[rank]} did not answer: {error!r}") from None

    async def _run(self, rank: int, work: bytes) -> Outcome:
        outcome: Outcome = cloudpickle.loads(await self._call(rank, "run", work))
        if outcome.error is not None:
            raise outcome.error
        return outcome


async def _gathered(client: Client, futures: Sequence[Future]) -> Any:
    return await client.gather(list(futures), asynchronous=True)


async def _watched(
    client: Client, needed: Sequence[str], start: Callable[[], Awaitable[Any]]
) -> Any:
    task = asyncio.ensure_future(start())
    try:
        while (await asyncio.wait([task], timeout=_POLL_SECONDS))[1]:
            living = await (_open(client).nthreads() if needed else _some_workers(client))
            if gone := [address for address in needed if address not in living]:
                raise WorkerLostError(f"{gone[0]} left the cluster")
        return task.result()
    finally:
        task.cancel()
        task.add_done_callback(lambda done: done.cancelled() or done.exception())


async def _some_workers(client: Client) -> Any:
    seconds = parse_timedelta(dask.config.get("sapwood.timeout", "60s"))
    deadline = time.monotonic() + seconds
    while not (living := await _open(client).nthreads()):
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"The cluster has had no worker for {seconds:g} seconds. Dask's setting "
                "sapwood.timeout says how long to wait."
            )
        await asyncio.sleep(_POLL_SECONDS)
    return living
