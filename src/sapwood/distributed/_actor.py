"""One Dask worker's part in a fit: an async actor.

Its methods run on the worker's event loop, and never block it. The work has a thread of its own,
and not one of the worker's, so two fits cannot each hold a thread that the other is waiting for.
"""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, NamedTuple

import cloudpickle
from distributed import get_worker
from distributed.protocol import to_serialize

from sapwood.data._warnings import KEPT
from sapwood.data._workers import Workers, sendable


class WorkerLostError(RuntimeError):
    """The fit cannot go on with these workers."""


class Outcome(NamedTuple):
    value: Any
    error: BaseException | None
    warnings: list[str]


class WorkerActor(Workers):
    def __init__(self, data: Any) -> None:
        self.data = data  # what Dask brought here
        self.state: Any = None  # what one piece of work leaves for the next
        self._exchanges = 0
        self._worker = get_worker()
        self._thread = ThreadPoolExecutor(1, "sapwood")
        self._arrival = threading.Condition()
        self._inbox: dict[tuple[int, int], bytes] = {}  # by exchange and sender
        self._failure: str | None = None

    @property
    def threads(self) -> int:
        return int(self._worker.state.nthreads)

    async def join(self, rank: int, addresses: list[str], keys: list[str]) -> None:
        self.rank, self.size = rank, len(addresses)
        self._peers = list(zip(map(self._worker.rpc, addresses), keys, strict=True))

    async def run(self, work: bytes) -> bytes:
        """`work` is a function of this actor, and the result is an Outcome. Both are pickled."""
        return await asyncio.wrap_future(self._thread.submit(copy_context().run, self._run, work))

    async def deliver(self, exchange: int, sender: int, message: bytes) -> None:
        with self._arrival:
            self._inbox[exchange, sender] = message
            self._arrival.notify()

    async def abort(self, why: str = "the fit was aborted") -> None:
        """Every exchange raises from now on."""
        with self._arrival:
            self._failure = self._failure or why
            self._arrival.notify()

    async def leave(self) -> None:
        """Frees the rows and the thread, since Dask may keep an actor long after its release."""
        self._thread.submit(vars(self).update, data=None, state=None, _inbox={})
        self._thread.shutdown(wait=False)

    def check(self) -> None:
        if self._failure:
            raise WorkerLostError(self._failure)

    def exchange(self, messages: list[bytes]) -> list[bytes]:
        number, others = self._exchanges, [r for r in range(self.size) if r != self.rank]
        self._exchanges += 1
        with self._arrival:
            for rank in others if self._failure is None else ():
                self._worker.loop.add_callback(self._send, rank, number, messages[rank])
            self._arrival.wait_for(
                lambda: self._failure or all((number, r) in self._inbox for r in others)
            )
            self.check()
            return [self._inbox.pop((number, rank), b"") for rank in range(self.size)]

    # A plain Actor handle would start a Client on the worker, and wait for ever on a lost peer.
    async def _send(self, rank: int, number: int, message: bytes) -> None:
        peer, key = self._peers[rank]
        try:
            await peer.actor_execute(
                actor=key, function="deliver", args=[number, self.rank, to_serialize(message)]
            )
        except Exception as error:
            await self.abort(f"{self._worker.address} could not reach {peer.address}: {error!r}")

    def _run(self, work: bytes) -> bytes:
        kept: list[str] = []
        KEPT.set(kept)
        try:
            outcome = Outcome(cloudpickle.loads(work)(self), None, kept)
        except Exception as error:
            outcome = Outcome(None, sendable(error), kept)
        return bytes(cloudpickle.dumps(outcome))
