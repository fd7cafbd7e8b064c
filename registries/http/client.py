"""The client for servers that the operator configured: nuget.org, SPDX and a licence database."""

import asyncio
import logging
import math
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version
from typing import NamedTuple, Self, TypeVar

import aiohttp
import httpx
import structlog
import tenacity

from licensestream.registries.http.deadlines import retry_after
from licensestream.registries.http.settings import HttpSettings
from licensestream.registries.http.transport import Lasting, Overdue, TooLarge, Transport
from licensestream.schema.errors import Unavailable

__all__ = ["PRODUCT", "Busy", "Denied", "Gone", "Http", "Login", "Pace", "TooLarge", "Unavailable", "checked", "shown"]

PRODUCT = f"licensestream/{version('licensestream')}"
# nuget.org leaves clients that begin this way out of its download counts.
_USER_AGENT = f"Mozilla/5.0 (compatible; MSIE 9.0; Windows NT 6.1; Trident/5.0; AppInsights) {PRODUCT}"
_HEADERS = {"User-Agent": _USER_AGENT, "Accept-Encoding": "gzip"}
_PASSING = frozenset({401, 403, 407, 408, 425, 429})  # nuget.org answers 403 when a quota is spent.
_PLAIN_URL = re.compile(r"https?://[a-z0-9.-]+(?::[0-9]+)?/[\w%./+~-]*", re.ASCII)
_QUICK_TRIES = 5
_QUICK_WAIT_SECONDS = 5
_LONGEST_WAIT_SECONDS = 3600
_BACK_OFF = tenacity.wait_exponential(multiplier=0.05, max=30) + tenacity.wait_random(0, 0.05)

log = structlog.get_logger()
T = TypeVar("T")


class Gone(Exception):
    """The server has no such thing, or never accepts this request. Asking again at once cannot help."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


class Denied(Exception):
    """A company's feed wants other credentials. Asking again cannot help."""


class Misconfigured(Unavailable):
    """See `Lasting`. It is not tried again, and says nothing about what was asked for."""


def unavailable(error: Exception) -> Unavailable:
    return (Misconfigured if isinstance(error, Lasting) else Unavailable)(str(error) or "no answer in time")


def passes(error: BaseException) -> bool:
    return isinstance(error, Unavailable) and not isinstance(error, Misconfigured)


def _host_only(record: logging.LogRecord) -> bool:
    """httpx logs each request's address, and a webhook's path or a signed query is a secret."""
    if isinstance(record.args, tuple):
        record.args = tuple(one.netloc.decode() if isinstance(one, httpx.URL) else one for one in record.args)
    return True


logging.getLogger("httpx").addFilter(_host_only)


class Login(NamedTuple):
    """For a company's feed. The header goes to the feed's own scheme, host and port, and nowhere else."""

    url: str
    authorization: str | None = None

    def headers_for(self, url: str) -> dict[str, str]:
        own, other = httpx.URL(self.url), httpx.URL(url)
        is_own = (own.scheme, own.host, own.port) == (other.scheme, other.host, other.port)
        return {"Authorization": self.authorization} if self.authorization and is_own else {}


class Busy(Unavailable):
    """The server answered, with a fault that passes. `seconds` is the wait that it asked for, or 0."""

    def __init__(self, response: httpx.Response) -> None:
        super().__init__(_status(response))
        self.status = response.status_code
        self.seconds = min(max(retry_after(response.headers.get("retry-after", "0")), 0), _LONGEST_WAIT_SECONDS)


def _status(response: httpx.Response) -> str:
    return f"HTTP {response.status_code} {response.reason_phrase}".rstrip()


def shown(url: str) -> str:
    """Without the password or token that it may hold."""
    try:
        return str(httpx.URL(url).copy_with(userinfo=b"", query=None))
    except (httpx.InvalidURL, ValueError):
        return "a malformed address"


def checked(response: httpx.Response) -> httpx.Response:
    """Raises `Busy` or `Gone` unless the request succeeded."""
    status = response.status_code
    if status < 300 or status == 304:
        return response
    if status >= 500 or status in _PASSING:
        raise Busy(response)
    raise Gone(_status(response), status)


class Pace:
    """Spaces requests evenly."""

    def __init__(self, per_second: float) -> None:
        self._gap = 1 / per_second
        self._next = 0.0

    async def turn(self) -> None:
        now = time.monotonic()
        start = max(self._next, now)
        self._next = start + self._gap
        await asyncio.sleep(start - now)


class Http:
    """An async context manager, to be made inside the event loop that uses it.

    `on_wait` is called about once a second while a request waits to be tried again, so that a stage can show
    that it is alive. An exception from it ends the request.
    """

    def __init__(
        self,
        settings: HttpSettings,
        *,
        patience: float = math.inf,
        on_wait: Callable[[], object] = lambda: None,
        login: Login | None = None,
    ) -> None:
        self._login = login
        silence, rate = settings.http_timeout_seconds, settings.http_requests_per_second
        self._timeout = aiohttp.ClientTimeout(connect=silence, sock_read=silence)
        self._transport = Transport(self._timeout, settings, paced=settings)
        self._client = httpx.AsyncClient(transport=self._transport, follow_redirects=True, trust_env=False)
        self._pace = Pace(rate) if rate else None
        self._patience, self._on_wait = patience, on_wait
        self._quiet_until = 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def get(
        self, url: str, *, limit: int, patient: bool = False, headers: Mapping[str, str] | None = None
    ) -> httpx.Response:
        """A successful response, with at most `limit` bytes of `content` after decompression.

        Raises `Gone` or `TooLarge`. A passing fault gets a few quick tries and then raises `Unavailable`;
        with `patient`, it is tried for the client's `patience`, in seconds. Messages leave the URL to the caller.
        """
        return await self._trying(url, lambda: self._once(url, limit, headers), patient)

    async def read(self, url: str, *, limit: int, patient: bool = False) -> bytes:
        """The content that `get` gives, at half the cost: httpx comes in only where there is more to do than read."""
        return await self._trying(url, lambda: self._read_once(url, limit), patient)

    async def _trying(self, url: str, once: Callable[[], Awaitable[T]], patient: bool) -> T:
        try:
            return await once()
        except Unavailable as error:
            faults = [error]

        async def attempt() -> T:
            if faults:  # The first try ran outside tenacity, which costs too much to set up for every request.
                raise faults.pop()
            return await once()

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(passes),
            stop=tenacity.stop_before_delay(self._patience) if patient else _out_of_quick_tries,
            wait=_pause,
            sleep=self._sleep,
            before_sleep=lambda state: self._report(url, state),
            reraise=True,
        )
        result: T = await retrying(attempt)
        return result

    async def get_if_changed(
        self, url: str, previous: httpx.Response | None, *, limit: int, patient: bool = False
    ) -> httpx.Response:
        """As `get`, but returns `previous` itself if the server says that it still holds."""
        known = previous.headers if previous else httpx.Headers()
        # Last-Modified has whole seconds and can hide a second change, so it serves only where there is no ETag.
        ask, by = ("If-None-Match", "etag") if "etag" in known else ("If-Modified-Since", "last-modified")
        response = await self.get(url, limit=limit, patient=patient, headers={ask: known[by]} if by in known else None)
        return previous if previous and response.status_code == 304 else response

    async def _read_once(self, url: str, limit: int) -> bytes:
        if not self._login and _PLAIN_URL.fullmatch(url):
            if self._pace:
                await self._pace.turn()
            try:
                exchange = await self._transport.exchange(url, _HEADERS, limit)
            except httpx.TransportError as error:
                raise unavailable(error) from error
            except ValueError:
                raise Gone("a malformed address") from None
            if exchange.status == 200:
                return exchange.body
            if exchange.status >= 400:
                checked(exchange.response())
        return (await self._once(url, limit, None)).content

    async def _once(self, url: str, limit: int, headers: Mapping[str, str] | None) -> httpx.Response:
        if self._pace:
            await self._pace.turn()
        try:
            headers = {**_HEADERS, **(headers or {}), **(self._login.headers_for(url) if self._login else {})}
            request = httpx.Request("GET", url, headers=headers, extensions={"limit": limit})
            if request.url.scheme not in ("http", "https") or not request.url.raw_host:
                raise Gone("not an http or https address")
            response = await self._client.send(request)
            # httpx ties a response to its stream in a cycle, which would keep the body until a collection.
            response.stream = httpx.ByteStream(b"")
            if self._login and response.status_code in (401, 403):
                raise Denied(_status(response))
            return checked(response)
        except (httpx.InvalidURL, ValueError):  # They quote it, or a part of its password.
            raise Gone("a malformed address") from None
        except httpx.RemoteProtocolError:
            raise Unavailable("it redirects to a malformed address") from None
        except httpx.TooManyRedirects as error:
            raise Gone(str(error)) from None
        except httpx.TransportError as error:
            raise unavailable(error) from error

    async def _sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._on_wait()
            await asyncio.sleep(min(left, 1))

    def _report(self, url: str, state: tenacity.RetryCallState) -> None:
        # A fault that passes at once is no news, and fifty requests that wait for one server are one piece of it.
        is_news = _out_of_quick_tries(state) or isinstance(getattr(_fault(state), "__cause__", None), Overdue)
        if is_news and time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + 10
            log.warning("Waiting for a server", url=shown(url), cause=str(_fault(state)), seconds=round(_pause(state)))


def _fault(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _pause(state: tenacity.RetryCallState) -> float:
    fault = _fault(state)
    return max(_BACK_OFF(state), fault.seconds if isinstance(fault, Busy) else 0)


def _out_of_quick_tries(state: tenacity.RetryCallState) -> bool:
    spent = (state.seconds_since_start or 0) + _pause(state)
    return state.attempt_number >= _QUICK_TRIES or spent > _QUICK_WAIT_SECONDS
