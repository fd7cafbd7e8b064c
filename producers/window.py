"""Runs many fetches at once and hands their results over in order, in bounded memory."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

_MOST_RESULTS = 10_000
_MOST_BYTES = 24 * 2**20

T = TypeVar("T")


class Window(Generic[T]):
    """One task adds work and another takes results. A slow fetch holds back the results after it, not their fetches."""

    def __init__(self, concurrency: int, weigh: Callable[[T], int]) -> None:
        self._concurrency, self._weigh = concurrency, weigh
        self._results: deque[asyncio.Future[T]] = deque()
        self._running = self._bytes = 0
        self._room, self._filled = asyncio.Event(), asyncio.Event()

    def __len__(self) -> int:
        return len(self._results)

    async def start(self, work: Callable[[], Awaitable[T]]) -> None:
        """Waits for room, then starts `work`."""
        while self._running >= self._concurrency or self._bytes > _MOST_BYTES or len(self) > _MOST_RESULTS:
            self._room.clear()
            await self._room.wait()
        self._running += 1
        self._results.append(asyncio.create_task(self._run(work)))
        self._filled.set()

    def put(self, result: T) -> None:
        """Adds a result that needs no work."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        done.set_result(result)
        self._bytes += self._weigh(result)
        self._results.append(done)
        self._filled.set()

    async def take(self) -> T:
        """The oldest result. Raises what its work raised."""
        while not self._results:
            self._filled.clear()
            await self._filled.wait()
        result = await self._results[0]
        self._results.popleft()
        self._bytes -= self._weigh(result)
        self._room.set()
        return result

    async def close(self) -> None:
        for result in self._results:
            result.cancel()
        await asyncio.gather(*self._results, return_exceptions=True)

    async def _run(self, work: Callable[[], Awaitable[T]]) -> T:
        try:
            result = await work()
        finally:
            self._running -= 1
            self._room.set()
        self._bytes += self._weigh(result)
        return result
