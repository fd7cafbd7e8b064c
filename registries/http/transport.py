"""An httpx transport on aiohttp's connection pool, which costs a fraction of httpx's own for each request."""

import os
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import lru_cache
from typing import IO, NamedTuple

import aiohttp
import httpx
from yarl import URL

from licensestream.registries.http.addresses import Guard
from licensestream.registries.http.deadlines import Deadline, TooSlow, Watch
from licensestream.registries.http.settings import HttpSettings
from licensestream.schema.trust import TrustSettings, distrust

BAD_PROXY = "the proxy's address is malformed or not http. Correct HTTPS_PROXY, HTTP_PROXY or ALL_PROXY"

_CA_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class TooLarge(Exception):
    """The body is past the caller's limit. Record that and move on."""

    def __init__(self, limit: int) -> None:
        super().__init__(f"larger than the limit of {limit / 2**20:g} MiB")


class Lasting(httpx.TransportError):
    """A certificate or a proxy's address is wrong, so that asking again at once cannot help."""


class Overdue(httpx.TransportError):
    """The deadline passed."""


class Exchange(NamedTuple):
    status: int
    headers: Sequence[tuple[bytes, bytes]]
    body: bytes

    def response(self) -> httpx.Response:
        headers = [pair for pair in self.headers if pair[0].lower() not in (b"content-encoding", b"set-cookie")]
        return httpx.Response(self.status, headers=headers, stream=httpx.ByteStream(self.body))


class Transport(httpx.AsyncBaseTransport):
    """Reads each body whole, decompressed, up to the request's `limit` extension. Keeps no cookies.

    With `paced`, each exchange has a `Deadline` in place of `timeout`.
    No error quotes an address, which may hold a secret.
    """

    def __init__(
        self,
        timeout: aiohttp.ClientTimeout,
        trust: TrustSettings,
        guard: Guard | None = None,
        paced: HttpSettings | None = None,
    ) -> None:
        self._paced, self._watch = paced, Watch(paced) if paced else None
        sockets = guard.open_socket if guard else None
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, ssl=trust.context(_CA_FILES), ttl_dns_cache=60, resolver=guard, socket_factory=sockets
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None) if paced else timeout,
            max_field_size=2**16,  # Content security policies outgrow the default.
        )
        self._proxies = urllib.request.getproxies()
        self.proxy_for = lru_cache(maxsize=1024)(self._proxy_for)

    def _proxy_for(self, scheme: str, authority: str) -> URL | None:
        proxy = (self._proxies.get(scheme) or self._proxies.get("all") or "").strip()
        if not proxy or urllib.request.proxy_bypass(authority):
            return None
        with suppress(ValueError):
            url = URL(proxy if "://" in proxy else f"http://{proxy}")
            if url.scheme in ("http", "https") and url.host and url.port and "@" not in url.path_qs + url.fragment:
                return url
        raise Lasting(BAD_PROXY)

    async def exchange(
        self, url: str, headers: Mapping[str, str], limit: int, post: bytes | None = None, into: IO[bytes] | None = None
    ) -> Exchange:
        """One request to an address that is already encoded. With `into`, a successful answer's body goes there."""
        target = URL(url, encoded=True)
        proxy = self.proxy_for(target.scheme, target.raw_authority) if self._proxies else None
        try:
            async with (
                Deadline(self._paced, self._watch) if self._paced else nullcontext() as deadline,
                self._session.request(
                    "GET" if post is None else "POST",
                    target,
                    headers=headers,
                    data=post,
                    proxy=proxy,
                    allow_redirects=False,
                ) as response,
            ):
                return Exchange(response.status, response.raw_headers, await _read(response, limit, into, deadline))
        except (aiohttp.ClientError, OSError) as error:
            if cause := distrust(error):
                raise Lasting(cause) from error
            raise (Overdue if isinstance(error, TimeoutError) else httpx.TransportError)(_cause(error)) from error

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url.copy_with(userinfo=b"") if request.url.userinfo else request.url  # It is in a header by now.
        return (await self.exchange(str(url), request.headers, request.extensions["limit"])).response()

    async def send(self, request: httpx.Request) -> httpx.Response:
        """One request, without a client: no redirect is followed."""
        response = await self.handle_async_request(request)
        response.request = request
        response.read()
        return response

    async def aclose(self) -> None:
        await self._session.close()


def _cause(error: Exception) -> str:
    match error:
        case TooSlow() | aiohttp.ClientConnectorError():  # They name no more than a host.
            return str(error)
        case TimeoutError():
            return "no answer in time"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered HTTP {error.status}. Check HTTPS_PROXY and NO_PROXY"
        case OSError(errno=int(number)) if number > 1:
            return os.strerror(number)
    return f"the answer broke off ({type(error).__name__})"


async def _read(
    response: aiohttp.ClientResponse, limit: int, into: IO[bytes] | None, deadline: Deadline | None
) -> bytes:
    chunks: list[bytes] = []
    size, keep = 0, into.write if into and response.status < 300 else chunks.append
    if response.status < 300 and (response.content_length or 0) > limit:
        raise TooLarge(limit)
    if deadline:
        deadline.received(0)
    while chunk := await response.content.readany():
        size += len(chunk)
        if size > limit:
            if response.status < 300:
                raise TooLarge(limit)
            break  # An error page says nothing about the size of what was asked for.
        keep(chunk)
        if deadline and not response.content.at_eof():
            deadline.received(len(chunk))
    return b"".join(chunks)
