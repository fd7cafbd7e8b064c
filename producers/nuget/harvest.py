"""Turns the address of a catalog leaf into records: its event with the documents, or a reject."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from licensestream.licensing.classifier import Classifier
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.registries.http.client import Gone, Http, TooLarge, shown
from licensestream.registries.http.missing_documents import seconds_until_useful
from licensestream.registries.http.rests import Rests
from licensestream.registries.http.settings import FetchSettings
from licensestream.registries.nuget.documents import DocumentFetcher
from licensestream.registries.nuget.service import Resources, discover
from licensestream.runtime.kafka.sending import Outgoing
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.nuget import fold
from licensestream.schema.leaves import Document, Leaf, LeafEvent, MissingDocument
from licensestream.schema.record import explain
from licensestream.schema.rejects import EXCERPT_BYTES, Reject
from licensestream.schema.retries import Retry, worth_asking_again
from licensestream.schema.timestamps import from_datetime
from licensestream.schema.topics import Topic

USUAL_LEAF_BYTES = 2**19
"""A larger leaf is fetched on its own, so that fifty of them are never in memory at once."""


class Unusable(Exception):
    """The leaf is malformed, gone or too large. Publish `reject` and move on."""

    def __init__(self, reject: Reject) -> None:
        super().__init__(reject.reason)
        self.reject = reject


class Source(NamedTuple):
    """Where a leaf is, and how its event is to be marked."""

    url: str
    live: bool
    name: str | None = None

    @property
    def retry(self) -> dict[str, str]:
        """For a reject, from which `retry-rejects` makes a source again."""
        return {"url": self.url, "live": "true" if self.live else "false"}


def in_seconds(seconds: float) -> str:
    return from_datetime(datetime.now(UTC) + timedelta(seconds=seconds))


def event_record(event: LeafEvent, raw: bytes) -> Outgoing:
    return Outgoing(Topic.LEAVES, event.key, event.encode_with(raw), event.url, Source(event.url, event.live).retry)


def retry_record(retry: Retry) -> Outgoing:
    return Outgoing(Topic.RETRIES, retry.key, retry.encode(), retry.url, Source(retry.url, retry.live).retry)


class Harvester:
    def __init__(self, http: Http, resources: Resources, documents: DocumentFetcher, stage: str) -> None:
        self.http, self.resources, self.documents, self.stage = http, resources, documents, stage
        self.settings = CatalogSettings()
        self._large = asyncio.Lock()

    async def leaf(self, source: Source, *, patient: bool = True) -> tuple[Leaf, bytes]:
        """Raises `Unusable`, or `Unavailable` when the server's faults outlast our patience."""
        try:
            return await self.usual_leaf(source, patient=patient)
        except TooLarge:
            return await self.large_leaf(source, patient=patient)

    async def usual_leaf(self, source: Source, *, patient: bool = True) -> tuple[Leaf, bytes]:
        """As `leaf`, but raises `TooLarge` for one that needs `large_leaf`."""
        return await self._read(source, USUAL_LEAF_BYTES, patient)

    async def large_leaf(self, source: Source, *, patient: bool = True) -> tuple[Leaf, bytes]:
        async with self._large:
            try:
                return await self._read(source, self.settings.max_leaf_mb * 2**20, patient)
            except TooLarge as error:
                raise self._unusable(source, f"the leaf is {error}, set by LICENSESTREAM_MAX_LEAF_MB") from None

    async def records(self, source: Source, leaf: Leaf, raw: bytes, *, patient: bool = False) -> list[Outgoing]:
        """The leaf's event, and a retry if a document may yet arrive."""
        if not self.documents.classifier.needs_documents(leaf):
            return [event_record(LeafEvent(live=source.live, url=source.url, facts=leaf), raw)]
        root_file = self.documents.root_file(leaf, raw)
        documents, missing = await self.documents.fetch(leaf, root_file, patient=patient)
        return self.records_with(source, leaf, raw, root_file, documents, missing)

    def records_with(
        self,
        source: Source,
        leaf: Leaf,
        raw: bytes,
        root_file: str | None,
        documents: tuple[Document, ...],
        missing: tuple[MissingDocument, ...],
    ) -> list[Outgoing]:
        """As `records`, for what has been fetched."""
        event = LeafEvent(live=source.live, url=source.url, facts=leaf, documents=documents, missing=missing)
        records = [event_record(event, raw)]
        if any(miss.state == "pending" for miss in missing):
            wait = 0 if worth_asking_again(missing) else self.settings.later_retry_seconds
            due = in_seconds(max(wait, seconds_until_useful(missing)))
            retry = Retry(
                url=source.url,
                live=source.live,
                facts=leaf,
                root_file=root_file,
                documents=documents,
                missing=missing,
                due=due,
            )
            records.append(retry_record(retry))
        return records

    async def _read(self, source: Source, limit: int, patient: bool) -> tuple[Leaf, bytes]:
        missing_since, pause, unreadable = 0.0, 0.1, 0
        while True:
            began, raw = time.monotonic(), b""
            try:
                raw = await self.http.read(source.url, limit=limit, patient=patient)
                return Leaf.parse(raw), raw
            except Gone as error:  # A page can reach a cache before its leaves do.
                missing_since = missing_since or time.monotonic()  # An outage before it does not count.
                if error.status != 404 or began > missing_since + self.settings.missing_leaf_seconds:
                    raise self._unusable(source, f"the leaf is gone: {error}") from None
            except ValueError as error:  # A body that has no stated length can be cut without a sign.
                if (unreadable := unreadable + 1) == 3:
                    raise self._unusable(source, f"the leaf is malformed: {explain(error)}", raw) from None
            except Unavailable as error:
                raise Unavailable(f"The catalog did not serve {shown(source.url)} ({error}). Try later.") from None
            await asyncio.sleep(pause)
            pause = min(2 * pause, 2)

    def _unusable(self, source: Source, reason: str, raw: bytes = b"") -> Unusable:
        return Unusable(
            Reject(
                stage=self.stage,
                origin=source.url,
                reason=reason,
                package=source.name and fold(source.name),
                excerpt=raw[:EXCERPT_BYTES].decode(errors="replace") or None,
                retry=source.retry,
            )
        )


@asynccontextmanager
async def harvesting(
    stage: str, patience: float, on_wait: Callable[[], object] = lambda: None, rests: Rests | None = None
) -> AsyncIterator[Harvester]:
    """Connects to the configured NuGet server. A patient request waits `patience` seconds for a fault to pass."""
    settings = FetchSettings()
    async with Http(settings, patience=patience, on_wait=on_wait) as http:
        resources = await discover(http, CatalogSettings().nuget_index, patient=True)
        # The installed list has no links, so what is fetched never depends on which list happens to be in force.
        async with DocumentFetcher(http, resources.package_base, Classifier.bundled(), settings, rests) as documents:
            yield Harvester(http, resources, documents, stage)
