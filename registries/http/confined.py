"""The client for one registry, which keeps its credentials to it and its packages out of private networks."""

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import IO
from urllib.parse import quote, unquote

import httpx
from yarl import URL

from licensestream.registries.http.addresses import Guard, NotPublic
from licensestream.registries.http.client import PRODUCT, Busy, Denied, Gone, Http, T, checked, unavailable
from licensestream.registries.http.rests import Rests
from licensestream.registries.http.settings import FetchSettings
from licensestream.registries.http.transport import Exchange, Transport
from licensestream.schema.errors import Unavailable

MAX_REDIRECTS = 10

_HEADERS = {"User-Agent": PRODUCT, "Accept-Encoding": "gzip"}
_REDIRECTS = (301, 302, 303, 307, 308)
_CLIMBS = re.compile(r"[/\\]\.\.(?:[/\\;]|$)")
_ENCODED = re.compile(r"(?:https?://[a-z0-9.-]+(?::[0-9]+)?)?/(?!/)[\w%.~!$&'()*+,;=:@/?-]*", re.ASCII)
_NO_SEGMENT = re.compile(r"\.{0,2}|.*[/\\\x00-\x1f\ud800-\udfff].*", re.DOTALL)
_LONGEST_OWN_WAIT_SECONDS = 5
_FAILURES_OF_A_DEAD_SERVER = 3
_DEAD_SECONDS = 5


class Own(str):
    """An address that we made from the registry's. Any other is taken for one that a package names."""


def is_segment(text: str) -> bool:
    """Whether a server, however it decodes it, takes it for the name of one file or folder."""
    return not _NO_SEGMENT.fullmatch(text)


def below(base: str, *segments: str) -> Own:
    return Own(base + "/".join(quote(segment, safe="@") for segment in segments))


class ConfinedHttp(Http):
    """`roots` are the folders that hold the registry, on the first's host. The credentials go nowhere else.

    An address that is not `Own`, and each redirect from it, may lead only to the registry's host or a public one.
    Beside the errors of `Http`, a request raises `Denied` and `NotPublic`.
    """

    def __init__(
        self,
        settings: FetchSettings,
        roots: Sequence[str],
        authorization: str | None,
        *,
        patience: float,
        rests: Rests,
        on_wait: Callable[[], object],
    ) -> None:
        self._roots, self._rests = [URL(root) for root in roots], rests
        self._authorization = " ".join((authorization or "").strip().split(maxsplit=1))
        super().__init__(settings, patience=patience, on_wait=on_wait)
        self._guard = Guard(settings.link_allowed_networks)
        self._guarded = Transport(self._timeout, settings, self._guard, paced=settings)
        self._failures, self._failed_at, self._failure = 0, 0.0, ""

    async def __aexit__(self, *_: object) -> None:
        await super().__aexit__()
        await self._guarded.aclose()
        await self._guard.close()

    def is_under(self, url: str) -> bool:
        try:
            return self._is_under(_parsed(url))
        except ValueError:
            return False

    async def download(self, url: str, into: IO[bytes], *, limit: int) -> None:
        """As a patient `get`, for a body that is too large for memory."""
        await self._trying(url, lambda: self._once(url, limit, {"Accept-Encoding": "identity"}, into=into), True)

    async def wait(self, seconds: float) -> None:
        """Calls `on_wait` meanwhile."""
        await self._sleep(seconds)

    async def call(self, url: str, body: bytes, read: Callable[[bytes], T], *, limit: int) -> T:
        """A patient POST of XML that changes nothing. It is tried again also if `read` raises `Unavailable`."""

        async def once() -> T:
            return read((await self._once(url, limit, {"Content-Type": "text/xml"}, post=body)).content)

        return await self._trying(url, once, True)

    async def get(
        self, url: str, *, limit: int, patient: bool = True, headers: Mapping[str, str] | None = None
    ) -> httpx.Response:
        return await super().get(url, limit=limit, patient=patient, headers=headers)

    async def _trying(self, url: str, once: Callable[[], Awaitable[T]], patient: bool) -> T:
        """A registry that is down costs the first few requests their patience, and not each of thousands."""
        if not isinstance(url, Own):
            return await super()._trying(url, once, patient)
        if self._failures >= _FAILURES_OF_A_DEAD_SERVER and time.monotonic() < self._failed_at + _DEAD_SECONDS:
            raise Unavailable(self._failure)
        try:
            result = await super()._trying(url, once, patient)
        except Unavailable as error:
            if patient:
                self._failures, self._failed_at, self._failure = self._failures + 1, time.monotonic(), str(error)
            raise
        except Gone:
            self._failures = 0
            raise
        self._failures = 0
        return result

    async def _once(
        self,
        url: str,
        limit: int,
        headers: Mapping[str, str] | None,
        post: bytes | None = None,
        into: IO[bytes] | None = None,
    ) -> httpx.Response:
        if into:
            into.seek(0)
            into.truncate()
        try:
            target = _parsed(url)
            for _ in range(MAX_REDIRECTS + 1):
                target = _web_address(target)
                exchange = await self._hop(target, isinstance(url, Own), headers or {}, limit, post, into)
                response = exchange.response()
                if exchange.status not in _REDIRECTS or "location" not in response.headers:
                    response.read()
                    response.stream = httpx.ByteStream(b"")  # See `Http._once`.
                    response.extensions["url"] = str(target)
                    return self._checked(response, target)
                target = target.join(_parsed(response.headers["location"]))
        except ValueError:
            raise Gone("a malformed address") from None
        raise Gone(f"more than the limit of {MAX_REDIRECTS} redirects")

    async def _hop(
        self, url: URL, own: bool, headers: Mapping[str, str], limit: int, post: bytes | None, into: IO[bytes] | None
    ) -> Exchange:
        if (rest := self._rests.of(url.raw_authority)).left > 0 and not rest.down:
            raise throttled(rest.left)
        if self._pace:
            await self._pace.turn()
        headers = {**_HEADERS, **headers}
        if self._authorization and self._is_under(url):
            if not (self._authorization.isascii() and self._authorization.isprintable()):
                raise Denied("the credentials that are set for it hold a character that a header cannot")
            headers["Authorization"] = self._authorization
        transport = self._transport
        try:
            if not own and not self._is_at_host(url):
                if transport.proxy_for(url.scheme, url.raw_authority):
                    await asyncio.wait_for(self._guard.check_name(url.raw_host or ""), self._timeout.connect)
                else:
                    transport = self._guarded
            return await transport.exchange(str(url), headers, limit, post, into)
        except (httpx.TransportError, TimeoutError) as error:
            if isinstance(refusal := getattr(error.__cause__, "os_error", None), NotPublic):
                raise refusal from None
            raise unavailable(error) from error

    def _checked(self, response: httpx.Response, url: URL) -> httpx.Response:
        try:
            return checked(response)
        except Busy as error:
            if error.status in (401, 403) and not error.seconds:
                if not self._authorization:
                    raise Denied(f"{error}, and no credentials are set for it") from None
                if not self._is_under(url):
                    raise Denied(f"{error} from outside the registry, where its credentials are not sent") from None
                raise Denied(f"{error} to the credentials that are set for it") from None
            if error.seconds > _LONGEST_OWN_WAIT_SECONDS:
                self._rests.begin(url.raw_authority, error.seconds, str(error), down=False)
            raise

    def _is_at_host(self, url: URL) -> bool:
        """A registry behind a TLS proxy may write its own addresses with the other scheme."""
        root = self._roots[0]
        same_port = url.port == root.port or (url.is_default_port() and root.is_default_port())
        return same_port and (url.raw_host or "").lower() == root.raw_host

    def _is_under(self, url: URL) -> bool:
        if not self._is_at_host(url) or url.scheme != self._roots[0].scheme or _CLIMBS.search(unquote(url.path)):
            return False
        return any(self._is_at_host(root) and url.path.startswith(root.path) for root in self._roots)


def throttled(seconds: float) -> Busy:
    return Busy(httpx.Response(429, headers={"Retry-After": str(math.ceil(seconds))}))


def _parsed(url: str) -> URL:
    """One that needs no more encoding is sent as it was written, as a signed address must be."""
    return URL(url, encoded=bool(_ENCODED.fullmatch(url)))


def _web_address(url: URL) -> URL:
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise Gone("not an http or https address")
    return url.with_user(None) if "@" in url.raw_authority else url
