"""One request to a server that the user named. No redirect is followed, and the caller sets the deadline."""

import http.client
import re
import ssl
import zlib
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import NamedTuple, Protocol
from urllib.request import getproxies

from licensestream.schema.errors import Refused

_PLAIN = re.compile(r"(?P<scheme>https?)://(?P<host>[a-z0-9][a-z0-9.-]*(?::[0-9]{1,5})?)(?P<path>(?:/[\w-]+)*)", re.A)
_CONNECT_SECONDS = 10


class Reply(NamedTuple):
    status_code: int
    retry_after: str
    content: bytes

    @property
    def is_success(self) -> bool:
        return 200 <= self.status_code < 300

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")


class BadAddress(ValueError):
    """It is no URL."""


class NoReply(Exception):
    """Its message quotes no header, since one may hold a token."""


class Sender(Protocol):
    host: str
    """With its port, and without any password."""

    def send(self, method: str, path: str, headers: Mapping[bytes, bytes], body: bytes | None) -> Reply: ...

    def close(self) -> None: ...


class _Straight:
    def __init__(self, address: re.Match[str], tls: ssl.SSLContext, seconds: float) -> None:
        self.host, self._path, self._seconds = address["host"], address["path"], seconds
        self._tls = tls if address["scheme"] == "https" else None

    def _connection(self) -> http.client.HTTPConnection:
        if self._tls:
            return http.client.HTTPSConnection(self.host, timeout=_CONNECT_SECONDS, context=self._tls)
        return http.client.HTTPConnection(self.host, timeout=_CONNECT_SECONDS)

    def send(self, method: str, path: str, headers: Mapping[bytes, bytes], body: bytes | None) -> Reply:
        named = {name.decode(): value for name, value in headers.items()} | {"Accept-Encoding": b"gzip"}
        try:
            with closing(self._connection()) as connection:
                connection.connect()
                connection.sock.settimeout(self._seconds)
                with suppress(ConnectionError, ssl.SSLEOFError):  # A server may refuse before it has read the body.
                    connection.request(method, self._path + path, body, named)
                response = connection.getresponse()
                content = response.read()
            if content and response.getheader("Content-Encoding", "").lower() == "gzip":
                content = zlib.decompress(content, wbits=31)
        except OSError as error:
            raise NoReply(str(error)) from error
        except (http.client.HTTPException, ValueError, OverflowError, zlib.error) as error:
            raise NoReply(type(error).__name__) from None
        return Reply(response.status, response.getheader("Retry-After", ""), content)

    def close(self) -> None:
        """No connection outlives its request."""


class _General:
    def __init__(self, base: str, tls: ssl.SSLContext | bool, seconds: float) -> None:
        import httpx

        timeout = httpx.Timeout(seconds, connect=_CONNECT_SECONDS)
        try:
            self.host = httpx.URL(base).netloc.decode()
        except httpx.InvalidURL:
            raise BadAddress from None
        try:
            self._client = httpx.Client(base_url=base, timeout=timeout, verify=tls)
        except (httpx.InvalidURL, ValueError, ImportError):  # They quote the proxy's address. SOCKS needs a package.
            raise Refused("A proxy's address is unusable. Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY.") from None

    def send(self, method: str, path: str, headers: Mapping[bytes, bytes], body: bytes | None) -> Reply:
        import httpx

        try:
            response = self._client.request(method, path, headers=headers, content=body)
        except httpx.LocalProtocolError as error:
            raise NoReply(type(error).__name__) from None
        except httpx.HTTPError as error:
            raise NoReply(str(error)) from error
        return Reply(response.status_code, response.headers.get("Retry-After", ""), response.content)

    def close(self) -> None:
        self._client.close()


def sender_for(base: str, tls: ssl.SSLContext | bool, seconds: float) -> Sender:
    """httpx takes a sixth of a lookup to load, so it is left for a proxy, or an address with more than host and path.

    `seconds` is how long the server may stay silent. Raises `BadAddress`.
    """
    address = _PLAIN.fullmatch(base)
    if address and isinstance(tls, ssl.SSLContext) and not getproxies().keys() & {address["scheme"], "all"}:
        return _Straight(address, tls, seconds)
    return _General(base, tls, seconds)
