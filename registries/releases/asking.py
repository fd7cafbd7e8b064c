"""Asks a registry for its records, and says in a sentence why it gave none."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Coroutine, Hashable, Iterable, Mapping
from typing import Any, Generic, TypeVar

import httpx

from licensestream.registries.http.addresses import NotPublic
from licensestream.registries.http.client import Denied, Gone, TooLarge, shown
from licensestream.registries.http.confined import ConfinedHttp, is_segment
from licensestream.registries.releases.protocol import Listed, Unchanged, Unusable
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.ecosystems import Ecosystem
from licensestream.schema.identity.orders import MAX_VERSION_LENGTH
from licensestream.schema.record import explain
from licensestream.schema.timestamps import pad

MAX_LISTING_BYTES = 256 * 2**20
MAX_RECORD_BYTES = 8 * 2**20
LACKING = (404, 410)

_DIGEST = "sha256:"
_FORGET_SECONDS = 3600

T = TypeVar("T")


class Asker:
    """`title` begins a sentence: `The npm registry at https://registry.example/`."""

    def __init__(self, http: ConfinedHttp, kind: str, url: str) -> None:
        self.http = http
        self.title = f"{kind[0].upper()}{kind[1:]} at {shown(url)}"
        self._large = asyncio.Lock()

    async def record(
        self, url: str, what: str, headers: Mapping[str, str] | None = None, limit: int = MAX_RECORD_BYTES
    ) -> httpx.Response | None:
        """None only if the server says that it has no such thing. Raises `Unavailable` and `Unusable`."""
        try:
            try:
                return await self.http.get(url, limit=min(limit, MAX_RECORD_BYTES), headers=headers)
            except TooLarge:
                if limit <= MAX_RECORD_BYTES:
                    raise
            async with self._large:  # So that dozens of the largest are never in memory at once.
                return await self.http.get(url, limit=limit, headers=headers)
        except TooLarge as error:
            raise Unusable(f"the record of {what} is {error}") from None
        except (Gone, Denied, NotPublic, Unavailable) as error:
            if isinstance(error, Gone) and error.status in LACKING:
                return None
            raise self.failure(what, error) from None

    async def listing(
        self, url: str, name: str, accept: str, validator: str | None
    ) -> tuple[httpx.Response, str] | None:
        """With its validator, which is a digest where the server sends no ETag. Raises `Unchanged`."""
        headers = {"Accept": accept}
        if validator and not validator.startswith(_DIGEST):
            headers["If-None-Match"] = validator
        if (response := await self.record(url, name, headers, MAX_LISTING_BYTES)) is None:
            return None
        if response.status_code == 304 and "If-None-Match" in headers:
            raise Unchanged
        tag = response.headers.get("etag", "")
        if not (0 < len(tag) <= 200 and tag.isascii() and tag.isprintable()):
            tag = _DIGEST + hashlib.sha256(response.content).hexdigest()
        if tag == validator and tag.startswith(_DIGEST):
            raise Unchanged
        return response, tag

    async def optional(self, url: str, accept: str = "*/*") -> bytes | None:
        """For what can be had in another way: None whatever the fault, as proxies refuse what they lack in any way."""
        try:
            return (await self.http.get(url, limit=MAX_RECORD_BYTES, patient=False, headers={"Accept": accept})).content
        except (Gone, Denied, NotPublic, TooLarge, Unavailable):
            return None

    def failure(self, what: str, cause: Exception) -> Unavailable:
        if isinstance(cause, Denied):
            return Unavailable(f"{self.title} refused {what} ({cause}).")
        if isinstance(cause, ValueError):
            return Unavailable(f"{self.title} did not answer for {what} in its protocol ({explain(cause)}).")
        return Unavailable(f"{self.title} did not serve {what} ({cause}).")


class Shortcut:
    """A cheaper way to ask, which not every server has. One that has never worked is left alone for an hour."""

    def __init__(self) -> None:
        self._worked, self._next_try = False, 0.0

    @property
    def is_open(self) -> bool:
        return self._worked or time.monotonic() >= self._next_try

    def worked(self) -> None:
        self._worked = True

    def failed(self) -> None:
        """It did not give what the long way then gave."""
        self._next_try = time.monotonic() + _FORGET_SECONDS


class Shared(Generic[T]):
    """Makes one request for all who want the same thing at the same time."""

    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Task[T]] = {}

    async def get(self, key: Hashable, load: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if key not in self._running:
            self._running[key] = asyncio.create_task(load())
            self._running[key].add_done_callback(lambda task: self._end(key, task))
        return await asyncio.shield(self._running[key])

    def _end(self, key: Hashable, task: asyncio.Task[T]) -> None:
        del self._running[key]
        if not task.cancelled():
            task.exception()  # Or asyncio would log it, if all who waited have left.

    async def close(self) -> None:
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def is_version(text: str) -> bool:
    return len(text) <= MAX_VERSION_LENGTH and is_segment(text)


def in_order(ecosystem: Ecosystem, versions: Iterable[Listed]) -> list[Listed]:
    """Each once, without what cannot be asked for."""
    distinct = {ecosystem.sort_key(one.version): one for one in versions if is_version(one.version)}
    return [distinct[key] for key in sorted(distinct)]


def timestamp(value: object) -> str | None:
    try:
        return pad(value) if isinstance(value, str) else None
    except ValueError:
        return None
