"""Runs many fetches at once and hands their results over in order, in bounded memory."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

_MOST_RESULTS = 10_000
_MOST_BYTES = 24 * 2**20

T = TypeVar("T")


class OrderedPool(Generic[T]):
    """One task adds work and another takes results. A slow fetch holds back the results after it, not their fetches.

    A worker goes straight from one fetch to the next. With a task for each, the requests leave in bursts, and the
    network is idle while their answers are read.
    """

    def __init__(self, concurrency: int, weigh: Callable[[T], int]) -> None:
        self._concurrency, self._weigh = concurrency, weigh
        self._results: deque[asyncio.Future[T]] = deque()
        self._waiting: deque[tuple[Callable[[], Awaitable[T]], asyncio.Future[T]]] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self._bytes = 0
        self._room, self._filled = asyncio.Event(), asyncio.Event()

    def __len__(self) -> int:
        return len(self._results)

    def _add(self) -> asyncio.Future[T]:
        self._results.append(result := asyncio.get_running_loop().create_future())
        self._filled.set()
        return result

    async def start(self, work: Callable[[], Awaitable[T]]) -> None:
        """Waits for room, then queues `work`."""
        while len(self) > _MOST_RESULTS:
            self._room.clear()
            await self._room.wait()
        self._waiting.append((work, self._add()))
        self._hire()

    def put(self, result: T) -> None:
        """Adds a result that needs no work."""
        self._bytes += self._weigh(result)
        self._add().set_result(result)

    async def take(self) -> T:
        """The oldest result. Raises what its work raised."""
        while not self._results:
            self._filled.clear()
            await self._filled.wait()
        result = await self._results[0]
        self._results.popleft()
        self._bytes -= self._weigh(result)
        if len(self) < _MOST_RESULTS * 0.9:
            self._room.set()
        self._hire()
        return result

    async def close(self) -> None:
        self._waiting.clear()
        pending: list[asyncio.Future[Any]] = [*self._workers, *self._results]
        for future in pending:
            future.cancel()
        await asyncio.gather(*pending, return_exceptions=True)

    def _hire(self) -> None:
        for _ in range(min(self._concurrency - len(self._workers), len(self._waiting))):
            if self._bytes <= _MOST_BYTES:
                self._workers.add(asyncio.create_task(self._work()))

    async def _work(self) -> None:
        try:
            while self._waiting and self._bytes <= _MOST_BYTES:
                work, result = self._waiting.popleft()
                try:
                    value = await work()
                except Exception as error:
                    if not result.done():
                        result.set_exception(error)
                else:
                    self._bytes += self._weigh(value)
                    if not result.done():
                        result.set_result(value)
        finally:
            self._workers.discard(asyncio.current_task())
