"""One HTTP request, with a deadline for the whole of it. httpx's own timeouts start again with every byte."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cache

import httpx

from licensestream.registries.http.client import PRODUCT
from licensestream.schema.errors import Unavailable

_LONGEST_WAIT_SECONDS = 600
_tls = cache(httpx.create_ssl_context)


class Later(Unavailable):
    """A fault that may pass, and the least time to wait."""

    def __init__(self, cause: str, seconds: float = 0) -> None:
        super().__init__(cause)
        self.seconds = min(max(seconds, 0), _LONGEST_WAIT_SECONDS)


class Overdue(Later):
    """The deadline passed, so the request may have been acted on."""


def retry_after(value: str) -> float:
    with suppress(ValueError, OverflowError):
        if value.isdecimal():
            return float(value)
        when = parsedate_to_datetime(value)
        return when.replace(tzinfo=when.tzinfo or UTC).timestamp() - time.time()
    return 0


def exchange(
    who: str, url: httpx.URL, body: bytes | None, headers: Mapping[str, str], seconds: float, *, read: bool
) -> httpx.Response:
    """Posts `body`, or without one gets. Raises `Later` for a fault that may pass, naming `who` and never the URL."""

    async def ask() -> httpx.Response:
        sent = {"User-Agent": PRODUCT, **headers} | ({"Content-Type": "application/json"} if body else {})
        async with (
            asyncio.timeout(seconds),
            httpx.AsyncClient(timeout=None, verify=_tls()) as client,
            client.stream("POST" if body else "GET", url, content=body, headers=sent) as response,
        ):
            if read:
                await response.aread()
            return response

    try:
        response = asyncio.run(ask())
    except TimeoutError:
        raise Overdue(f"{who} did not answer within {seconds:g} seconds.") from None
    except httpx.RequestError as error:
        raise Later(f"{who} did not answer ({type(error).__name__}).") from None
    if response.is_server_error or response.status_code in (408, 429):
        wait = retry_after(response.headers.get("Retry-After", ""))
        raise Later(f"{who} answered HTTP {response.status_code}.", wait)
    return response
