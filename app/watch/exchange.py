"""One HTTP request, with a deadline for the whole of it. httpx's own timeouts start again with every byte."""

import asyncio
from collections.abc import Mapping

import httpx

from licensestream.registries.http.client import PRODUCT
from licensestream.registries.http.deadlines import retry_after
from licensestream.registries.http.streaming import fault_of, streaming_client
from licensestream.registries.http.transport import Lasting
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.trust import TrustSettings

_LONGEST_WAIT_SECONDS = 600


class Later(Unavailable):
    """A fault that may pass, and the least time to wait."""

    def __init__(self, cause: str, seconds: float = 0) -> None:
        super().__init__(cause)
        self.seconds = min(max(seconds, 0), _LONGEST_WAIT_SECONDS)


class Overdue(Later):
    """The deadline passed, so the request may have been acted on."""


def exchange(
    who: str,
    url: httpx.URL,
    body: bytes | None,
    headers: Mapping[str, str],
    seconds: float,
    trust: TrustSettings,
    *,
    read: bool,
) -> httpx.Response:
    """Posts `body`, or without one gets. Raises `Later` for a fault that may pass, naming `who` and never the URL."""

    async def ask() -> httpx.Response:
        sent = {"User-Agent": PRODUCT, **headers} | ({"Content-Type": "application/json"} if body else {})
        async with (
            asyncio.timeout(seconds),
            streaming_client(trust) as client,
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
        if isinstance(fault := fault_of(error), Lasting):
            raise Refused(f"{who} cannot be reached: {fault}.") from None
        raise Later(f"{who} did not answer ({fault}).") from None
    if response.is_server_error or response.status_code in (408, 429):
        wait = retry_after(response.headers.get("Retry-After", ""))
        raise Later(f"{who} answered HTTP {response.status_code}.", wait)
    return response
