"""Lets only a few large requests run at once, so that small ones and probes get through."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from licensestream.schema.errors import Unavailable

SMALL_BYTES = 8 * 1024
"""About 200 purls."""


class Busy(Unavailable):
    def __init__(self, cause: str = "other requests") -> None:
        super().__init__(f"The server is busy with {cause}. Try again in a few seconds.")
        self.retry_after = str(random.randint(2, 6))  # So that those who were turned away do not return together.


@dataclass(order=True)
class _Turn:
    size: int
    granted: asyncio.Event = field(default_factory=asyncio.Event, compare=False)


@dataclass
class Lanes:
    """For one event loop. The smallest of the waiting large requests goes first."""

    working: int = 2
    """The large requests that may compute at once. Python gives them one core between them."""
    work_seconds: float = 2
    """After this long, one is taken to be waiting for a registry, and another may start."""
    open_at_once: int = 8
    open_bytes: int = 40 * 2**20
    waiting: int = 64
    wait_seconds: float = 10
    small_at_once: int = 256

    def __post_init__(self) -> None:
        self._queue: list[_Turn] = []
        self._open: dict[int, _Turn] = {}
        self._working: set[int] = set()
        self._small = 0

    def _advance(self) -> None:
        while self._queue and len(self._working) < self.working and len(self._open) < self.open_at_once:
            turn = min(self._queue)
            if self._open and turn.size + sum(one.size for one in self._open.values()) > self.open_bytes:
                return
            self._queue = [one for one in self._queue if one is not turn]
            self._open[id(turn)] = turn
            self._working.add(id(turn))
            turn.granted.set()

    def _rest(self, turn: _Turn) -> None:
        self._working.discard(id(turn))
        self._advance()

    @asynccontextmanager
    async def _large(self, size: int) -> AsyncIterator[None]:
        if sum(one.size <= size for one in self._queue) >= self.waiting or len(self._queue) >= 4 * self.waiting:
            raise Busy("large requests")
        self._queue.append(turn := _Turn(size))
        timer = None
        try:
            self._advance()
            with suppress(TimeoutError):
                await asyncio.wait_for(turn.granted.wait(), self.wait_seconds)
            if not turn.granted.is_set():
                raise Busy("large requests")
            timer = asyncio.get_running_loop().call_later(self.work_seconds, self._rest, turn)
            yield
        finally:
            if timer:
                timer.cancel()
            self._queue = [one for one in self._queue if one is not turn]
            self._open.pop(id(turn), None)
            self._rest(turn)

    @asynccontextmanager
    async def turn(self, size: int) -> AsyncIterator[None]:
        """Raises `Busy`."""
        if size > SMALL_BYTES:
            async with self._large(size):
                yield
            return
        if self._small >= self.small_at_once:
            raise Busy
        self._small += 1
        try:
            yield
        finally:
            self._small -= 1
