"""Turns a catalog leaf into records: its event with the documents, or a reject."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.registries.http.missing_documents import seconds_until_useful
from licensestream.registries.http.rests import Rests
from licensestream.registries.nuget.registry import NuGetRegistry, UnusableLeaf, open_nuget
from licensestream.runtime.kafka.sending import Outgoing
from licensestream.schema.identity.nuget import fold
from licensestream.schema.leaves import Document, Leaf, LeafEvent, MissingDocument
from licensestream.schema.rejects import EXCERPT_BYTES, Reject
from licensestream.schema.retries import Retry, worth_asking_again
from licensestream.schema.timestamps import from_datetime
from licensestream.schema.topics import Topic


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
    def __init__(self, registry: NuGetRegistry, settings: CatalogSettings, stage: str) -> None:
        self.registry, self.settings, self._stage = registry, settings, stage

    async def records(self, source: Source, leaf: Leaf, raw: bytes, *, patient: bool = False) -> list[Outgoing]:
        """The leaf's event, and a retry if a document may yet arrive."""
        release = await self.registry.with_documents(leaf, raw, patient=patient)
        return self.records_with(source, leaf, raw, release.documents, release.missing)

    def records_with(
        self,
        source: Source,
        leaf: Leaf,
        raw: bytes,
        documents: tuple[Document, ...],
        missing: tuple[MissingDocument, ...],
    ) -> list[Outgoing]:
        """As `records`, for what has been fetched."""
        event = LeafEvent(live=source.live, url=source.url, facts=leaf, documents=documents, missing=missing)
        records = [event_record(event, raw)]
        if any(miss.state == "pending" for miss in missing):
            wait = 0 if worth_asking_again(missing) else self.settings.later_retry_seconds
            retry = Retry(
                url=source.url,
                live=source.live,
                facts=leaf,
                root_file=self.registry.documents.root_file(leaf, raw),
                documents=documents,
                missing=missing,
                due=in_seconds(max(wait, seconds_until_useful(missing))),
            )
            records.append(retry_record(retry))
        return records

    def reject(self, source: Source, error: UnusableLeaf) -> Reject:
        return Reject(
            stage=self._stage,
            origin=source.url,
            reason=str(error),
            package=source.name and fold(source.name),
            excerpt=error.raw[:EXCERPT_BYTES].decode(errors="replace") or None,
            retry=source.retry,
        )


@asynccontextmanager
async def harvesting(
    settings: CatalogSettings,
    stage: str,
    patience: float,
    on_wait: Callable[[], object] = lambda: None,
    rests: Rests | None = None,
) -> AsyncIterator[Harvester]:
    async with open_nuget(settings, patience, on_wait, rests) as registry:
        yield Harvester(registry, settings, stage)
