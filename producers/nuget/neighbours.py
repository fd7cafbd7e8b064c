"""Fetches the versions on either side of a live one, so that a relicensing shows before any backfill."""

import asyncio

from cachetools import LRUCache, TTLCache

from licensestream.producers.nuget.harvest import Harvester, Source, in_seconds, retry_record
from licensestream.registries.nuget.registrations import Registration
from licensestream.registries.nuget.registry import UnusableLeaf
from licensestream.runtime.kafka.sending import Outgoing
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.nuget import fold
from licensestream.schema.leaves import Leaf
from licensestream.schema.retries import Retry

_IN_STRIDE_SECONDS = 2


class Neighbours:
    """`covered_after` is where the walk began: it publishes every later leaf itself."""

    def __init__(self, harvester: Harvester, covered_after: str) -> None:
        self._harvester, self._covered_after = harvester, covered_after
        self._covered: LRUCache[str, bool] = LRUCache(50_000)
        # A stale list lacks only new versions, which the walk brings.
        self._registrations: TTLCache[str, Registration] = TTLCache(64, ttl=60)

    def covers(self, url: str) -> None:
        """The walk publishes this leaf, so it need not be fetched as a neighbour."""
        self._covered[url] = True

    async def in_stride(self, source: Source, leaf: Leaf) -> list[Outgoing]:
        """The neighbours' records, or a retry if they would hold the walk up."""
        try:
            async with asyncio.timeout(_IN_STRIDE_SECONDS):
                return await self.records(leaf)
        except (Unavailable, TimeoutError):
            return [retry_record(Retry(kind="neighbours", url=source.url, live=True, facts=leaf, due=in_seconds(0)))]

    async def records(self, leaf: Leaf) -> list[Outgoing]:
        """History events for the neighbours that the topic may lack. Raises `Unavailable`."""
        harvester, name = self._harvester, fold(leaf.id)
        registration = self._registrations.get(name) or harvester.registry.registration(name, patient=False)
        self._registrations[name] = registration
        records: list[Outgoing] = []
        for neighbour in await registration.neighbours(leaf.version):
            # One that was fetched as another's neighbour is fetched again: that other may never be committed.
            if neighbour.url in self._covered:
                continue
            source = Source(neighbour.url, live=False, name=name)
            try:
                facts, raw = await harvester.registry.leaf(source.url, patient=False)
            except UnusableLeaf as error:
                records.append(Outgoing.of_reject(harvester.reject(source, error)))
                continue
            if facts.commit <= self._covered_after:
                records += await harvester.records(source, facts, raw)
            else:
                self.covers(neighbour.url)
        return records
