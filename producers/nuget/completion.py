"""Asks for the documents that stored events still lack, for someone who is waiting for the verdicts."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from licensestream.producers.nuget.harvest import Harvester, Source, harvesting
from licensestream.producers.nuget.refetch import events_at
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.registries.http.insisting import insisting
from licensestream.registries.http.missing_documents import substance
from licensestream.registries.http.rests import Rests
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import Reader
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.schema.identity.nuget import version_key
from licensestream.schema.leaves import LeafEvent, raw_leaf
from licensestream.schema.topics import Topic

_STAGE = "fetch"
_SEND_SECONDS = 1


class Completed(NamedTuple):
    """Both hold `version_key`s."""

    changed: set[str]
    """The versions that have a new event in the topic."""
    unfinished: set[str]
    """Those for which more time could have helped."""


def complete(
    kafka: Kafka,
    settings: CatalogSettings,
    places: Iterable[tuple[int, int]],
    rests: Rests,
    *,
    seconds: float,
    horizon: float,
    on_progress: Callable[[int], None],
) -> Completed:
    """Works on the events at `places` (partition and offset) for `seconds` at most. Raises `Unavailable`.

    It gives up on a document that cannot be asked for again within `horizon` seconds.
    `on_progress` hears how many events it has ended with.
    """
    with closing(Reader(kafka, Topic.LEAVES)) as reader:
        values = list(events_at(reader, sorted(places)))
    completion = _Completion(Sender(kafka, _STAGE), settings, time.monotonic() + horizon)
    asyncio.run(completion.run(values, rests, time.monotonic() + seconds, on_progress))
    return completion.result


class _Completion:
    def __init__(self, sender: Sender, settings: CatalogSettings, horizon: float) -> None:
        self._sender, self._settings, self._horizon = sender, settings, horizon
        self._records: list[Outgoing] = []
        self.result = Completed(set(), set())

    async def run(
        self, values: Sequence[bytes], rests: Rests, deadline: float, on_progress: Callable[[int], None]
    ) -> None:
        async with harvesting(self._settings, _STAGE, patience=5, rests=rests) as harvester:
            slots = asyncio.Semaphore(harvester.settings.concurrency)
            tasks = {asyncio.create_task(self._see_through(harvester, slots, value)) for value in values}
            try:
                while tasks and (left := deadline - time.monotonic()) > 0:
                    ended, tasks = await asyncio.wait(tasks, timeout=min(left, _SEND_SECONDS))
                    await asyncio.gather(*ended)
                    await self._send()
                    on_progress(len(values) - len(tasks))
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
            await self._send()

    async def _send(self) -> None:
        records, self._records = self._records, []
        if records:
            await asyncio.to_thread(self._sender.send, records)

    async def _see_through(self, harvester: Harvester, slots: asyncio.Semaphore, value: bytes) -> None:
        event, raw = LeafEvent.decode(value), raw_leaf(value)
        source, leaf, documents, missing = Source(event.url, event.live), event.facts, event.documents, event.missing
        key, root_file = version_key(leaf.id, leaf.version), harvester.registry.documents.root_file(leaf, raw)
        fetch = partial(harvester.registry.documents.fetch, leaf, root_file, patient=True)
        self.result.unfinished.add(key)
        before = substance(documents, missing)
        async for outcome in insisting(lambda held: fetch(held=held), (documents, missing), slots, self._horizon):
            if substance(*outcome) != before:
                before = substance(*outcome)
                self._records += harvester.records_with(source, leaf, raw, *outcome)
                self.result.changed.add(key)
        self.result.unfinished.remove(key)
