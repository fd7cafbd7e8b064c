"""How long an exchange may take, and how long a server asks us to wait."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Self

from licensestream.registries.http.settings import HttpSettings


class TooSlow(TimeoutError):
    """The message gives the limit, and its settings."""


class Watch:
    """One timer for the deadlines of many exchanges. Timers for each would take a sixth of a small request's CPU."""

    def __init__(self, settings: HttpSettings) -> None:
        self._pause = min(settings.http_timeout_seconds / 20, 1)
        self._checks: set[Callable[[float], None]] = set()
        self._ticking = False

    def add(self, check: Callable[[float], None]) -> None:
        self._checks.add(check)
        if not self._ticking:
            self._tick(-math.inf)

    def remove(self, check: Callable[[float], None]) -> None:
        self._checks.remove(check)

    def _tick(self, before: float) -> None:
        """It judges by the time of the last tick, so that a loop that was held up first reads what has arrived."""
        for check in self._checks:
            check(before)
        self._ticking = bool(self._checks)
        if self._ticking:
            asyncio.get_running_loop().call_later(self._pause, self._tick, time.monotonic())


class Deadline:
    """An async context manager for a whole exchange of any size. Each byte that arrives buys a little more time.

    No more than the first allowance can be saved up, so a fast start does not pay for a long drip.
    With a shared `watch`, silence ends the exchange too, with a plain `TimeoutError`.
    """

    def __init__(self, settings: HttpSettings, watch: Watch | None = None) -> None:
        self._seconds, self._rate = 2 * settings.http_timeout_seconds, settings.http_lowest_bytes_per_second
        self._watch, self._silence = watch or Watch(settings), settings.http_timeout_seconds if watch else math.inf
        self._silent = False

    async def __aenter__(self) -> Self:
        self._heard = time.monotonic()
        self._due = self._heard + self._seconds
        self._timeout = await asyncio.timeout(None).__aenter__()
        self._watch.add(self._check)
        return self

    def received(self, size: int) -> None:
        self._heard = time.monotonic()
        self._due = min(self._due + size / self._rate, self._heard + self._seconds)

    def _check(self, at: float) -> None:
        if at > min(self._due, self._heard + self._silence) and self._timeout.when() is None:
            self._silent = self._heard + self._silence < self._due
            self._timeout.reschedule(0)

    async def __aexit__(self, kind: type[BaseException] | None, error: BaseException | None, _trace: object) -> None:
        self._watch.remove(self._check)
        try:
            await self._timeout.__aexit__(kind, error, None)
        except TimeoutError:
            if self._silent:
                raise
            raise TooSlow(
                f"the answer was too slow: it fell {self._seconds:g} seconds behind {self._rate:,} bytes a second "
                "(LICENSESTREAM_HTTP_LOWEST_BYTES_PER_SECOND)"
            ) from None


def retry_after(value: str) -> float:
    """The seconds that the header asks for, as a number or a date. A date with no zone is in UTC."""
    with suppress(ValueError, OverflowError):
        if value.isdecimal():
            return float(value)
        when = parsedate_to_datetime(value)
        return when.replace(tzinfo=when.tzinfo or UTC).timestamp() - time.time()
    return 0
