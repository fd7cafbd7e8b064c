"""A Google Cloud Storage bucket, through its anonymous JSON API."""

import asyncio
import base64
import gzip
import hashlib
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, TypeVar, cast
from urllib.parse import quote

import google_crc32c
import httpx
import structlog
import tenacity
from pydantic import Field, ValidationError

from licensestream.producers.license_db.files import File
from licensestream.registries.http.client import PRODUCT, Busy, Gone, Misconfigured, checked, passes, unavailable
from licensestream.registries.http.deadlines import Deadline, TooSlow
from licensestream.registries.http.settings import HttpSettings
from licensestream.registries.http.streaming import fault_of, streaming_client
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.record import Model

log = structlog.get_logger()
T = TypeVar("T")

_TRIES = 8
_MAX_LISTING_BYTES = 64 * 2**20
_BACK_OFF = tenacity.wait_exponential(multiplier=0.1, max=10) + tenacity.wait_random(0, 0.1)
_LONGEST_WAIT_SECONDS = 30
_SEQUENCE_DIGITS = 10
_crc32c: Callable[[], Any] = google_crc32c.Checksum
_LISTING = re.compile(r"^/storage/v1/b/([^/]+)(?:/o)?/?$")


class _Item(Model):
    name: str
    size: int
    generation: int = 0
    """When the object was written, in microseconds."""
    md5: str | None = Field(None, alias="md5Hash")
    crc32c: str | None = None
    media_link: str = Field("", alias="mediaLink")
    encoding: str = Field("identity", alias="contentEncoding")


class _Page(Model):
    items: tuple[_Item, ...] = ()
    prefixes: tuple[str, ...] = ()
    token: str | None = Field(None, alias="nextPageToken")


@dataclass(frozen=True)
class _Object(File):
    item: _Item


def _pause(state: tenacity.RetryCallState) -> float:
    fault = state.outcome and state.outcome.exception()
    return max(_BACK_OFF(state), min(fault.seconds, _LONGEST_WAIT_SECONDS) if isinstance(fault, Busy) else 0)


class Bucket:
    """It has a client of its own, because `Http` holds a whole body in memory."""

    def __init__(self, source: str, gs_endpoint: str, settings: HttpSettings) -> None:
        """`source` is gs://BUCKET, or the bucket's or its listing's URL. A folder may follow the bucket's name."""
        try:
            url = httpx.URL(source.strip())
            endpoint = httpx.URL(gs_endpoint) if url.scheme == "gs" else url.copy_with(path="")
        except httpx.InvalidURL:
            raise Refused("The licence database's source or endpoint is no valid URL. Correct it.") from None
        path = f"{url.host}{url.path}" if url.scheme == "gs" else _LISTING.sub(r"\1", url.path)
        bucket, _, prefix = path.strip("/").partition("/")
        if not bucket:
            raise Refused("The licence database's URL names no bucket. Write gs://BUCKET or https://HOST/BUCKET.")
        self._endpoint = str(endpoint.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self.uri = f"{'gs:/' if url.scheme == 'gs' else self._endpoint}/{bucket}/{prefix}".rstrip("/")
        self._query = endpoint.params
        self._objects = f"storage/v1/b/{quote(bucket, safe='')}/o"
        self._prefix = f"{prefix}/" if prefix else ""
        self._login = (endpoint.username, endpoint.password) if endpoint.userinfo else None
        self._settings = settings

    def folders(self, parent: str) -> list[str]:
        prefix = f"{self._prefix}{parent}/" if parent else self._prefix
        found = set()
        for page in self._pages(prefix=prefix, delimiter="/"):
            for name in (*page.prefixes, *(item.name for item in page.items)):  # Not every mirror knows `delimiter`.
                folder, slash, _ = name.removeprefix(prefix).partition("/")
                if slash:
                    found.add(folder)
        return sorted(found)

    def files(self, folder: str, sequence: int) -> Iterator[File]:
        prefix = f"{self._prefix}{folder}/"
        # The server compares names as text, which holds for sequences of full length and not for unpadded chunks.
        start = {"startOffset": f"{prefix}{sequence}/"} if len(str(sequence)) == _SEQUENCE_DIGITS else {}
        for page in self._pages(prefix=prefix, **start):
            for item in page.items:
                if not item.name.endswith("/"):
                    yield _Object(folder, item.name.removeprefix(prefix), item.size, item.generation * 1000, item)

    @contextmanager
    def open(self, file: File, beat: Callable[[], None]) -> Iterator[IO[bytes]]:
        """Downloads to disk first: a row that was imported cannot be taken back when the checksum fails."""
        assert isinstance(file, _Object)
        with tempfile.TemporaryFile() as copy:
            try:
                self._retrying(file.path, lambda: self._download(file.item, copy, beat))
            except Gone as error:
                raise Unavailable(f"{self.uri} lists {file.path}, but answered {error} for it.") from None
            copy.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=copy, mode="rb")) if file.item.encoding == "gzip" else copy

    def settled(self, file: File) -> bool:
        return True  # An object appears whole, or not at all.

    def _pages(self, **query: str) -> Iterator[_Page]:
        def get() -> _Page:
            listing = bytearray()
            self._get(f"{self._endpoint}/{self._objects}", query, None, listing.extend, _MAX_LISTING_BYTES)
            return _Page.model_validate_json(listing)

        while True:
            try:
                page = self._retrying("its listing", get)
            except (Gone, ValidationError) as error:
                answer = error if isinstance(error, Gone) else "something other than a listing"
                raise Refused(
                    f"{self.uri} answered {answer}. Check its name and endpoint, and that anyone may list it."
                ) from None
            yield page
            if not page.token:
                return
            query["pageToken"] = page.token

    def _download(self, item: _Item, copy: IO[bytes], beat: Callable[[], None]) -> None:
        beat()
        url, query = item.media_link, {}
        if not url.startswith(f"{self._endpoint}/"):  # A mirror of the API may still link to Google.
            url = f"{self._endpoint}/download/{self._objects}/{quote(item.name, safe='')}"
            query = {"alt": "media"} | ({"generation": str(item.generation)} if item.generation else {})
        copy.seek(0)
        copy.truncate()
        checksum = hashlib.md5(usedforsecurity=False) if item.md5 else _crc32c()

        def keep(block: bytes) -> None:
            beat()
            checksum.update(block)
            copy.write(block)

        self._get(url, query, item.encoding, keep, item.size)
        expected = item.md5 or item.crc32c
        if copy.tell() != item.size or (expected and base64.b64encode(checksum.digest()).decode() != expected):
            raise Unavailable("the download does not match the listing's size or checksum")

    def _get(
        self, url: str, query: dict[str, str], stored_as: str | None, keep: Callable[[bytes], None], limit: int
    ) -> None:
        """Stops once past `limit`. Sizes and checksums are of the stored bytes, which `stored_as` asks for."""
        address = httpx.URL(url).copy_merge_params(self._query.merge(query))
        headers = {"User-Agent": PRODUCT} | ({"Accept-Encoding": stored_as} if stored_as else {})
        silence = self._settings.http_timeout_seconds

        async def get() -> None:
            async with (
                streaming_client(self._settings) as client,
                Deadline(self._settings) as deadline,
                client.stream(
                    "GET", address, headers=headers, auth=self._login, timeout=silence, follow_redirects=True
                ) as response,
            ):
                if response.status_code in (401, 403):  # From a bucket, these do not pass.
                    raise Gone(f"HTTP {response.status_code} {response.reason_phrase}")
                checked(response)
                left = limit
                async for block in response.aiter_raw() if stored_as else response.aiter_bytes():
                    keep(block)
                    deadline.received(len(block))
                    if (left := left - len(block)) < 0:
                        break

        try:
            asyncio.run(get())
        except TooSlow as error:
            raise Unavailable(str(error)) from None
        except httpx.RequestError as error:
            raise unavailable(fault_of(error)) from None

    def _retrying(self, what: str, attempt: Callable[[], T]) -> T:
        def report(state: tenacity.RetryCallState) -> None:
            cause = str(state.outcome and state.outcome.exception())
            log.warning("Waiting for a server", url=self.uri, cause=cause, seconds=round(state.upcoming_sleep))

        retry, stop = tenacity.retry_if_exception(passes), tenacity.stop_after_attempt(_TRIES)
        try:
            return tenacity.Retrying(retry=retry, stop=stop, wait=_pause, before_sleep=report, reraise=True)(attempt)
        except Misconfigured as error:
            raise Misconfigured(f"{self.uri} cannot be asked: {error}.") from None
        except Unavailable as error:
            raise Unavailable(f"{self.uri} did not serve {what} in {_TRIES} tries: {error}.") from None
