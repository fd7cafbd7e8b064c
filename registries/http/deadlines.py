"""How long an exchange may take, and how long a server asks us to wait."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Self

from licensestream.registries.http.settings import HttpSettings


class TooSlow(TimeoutError):
    """The message gives the limit, and its settings."""


class Deadline:
    """An async context manager for a whole exchange of any size. Each byte that arrives buys a little more time.

    No more than the first allowance can be saved up, so a fast start does not pay for a long drip.
    """

    def __init__(self, settings: HttpSettings) -> None:
        self._seconds, self._rate = 2 * settings.http_timeout_seconds, settings.http_lowest_bytes_per_second

    async def __aenter__(self) -> Self:
        self._timeout = await asyncio.timeout(self._seconds).__aenter__()
        return self

    def received(self, size: int) -> None:
        if not self._timeout.expired():
            latest = asyncio.get_running_loop().time() + self._seconds
            self._timeout.reschedule(min((self._timeout.when() or 0) + size / self._rate, latest))

    async def __aexit__(self, kind: type[BaseException] | None, error: BaseException | None, _trace: object) -> None:
        try:
            await self._timeout.__aexit__(kind, error, None)
        except TimeoutError:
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
