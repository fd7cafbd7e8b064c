"""Asks again when the operator says so: for the documents of stored events, and for rejected leaves."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import groupby, islice
from typing import Literal

from licensestream.licensing.classifier import Classifier
from licensestream.producers.nuget.harvest import Harvester, Source, harvesting
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.registries.http.missing_documents import substance
from licensestream.registries.nuget.registry import UnusableLeaf
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import Reader, place
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.runtime.kafka.transactions import Publisher, settled_end
from licensestream.runtime.run import Run
from licensestream.runtime.tasks import run_until_stopped
from licensestream.schema.leaves import Declaration, Document, Leaf, LeafEvent, raw_leaf
from licensestream.schema.record import Record
from licensestream.schema.rejects import Reject
from licensestream.schema.topics import Topic

REJECTS_CURSOR = "nuget/rejects"

_NEARBY_OFFSETS = 1000
_AT_ONCE = 100
_REJECTS_AT_ONCE = 8  # Some were rejected for their size.


class RejectsCursor(Record):
    """The leaves rejected before `offset` were asked for again. One that failed again has a later reject."""

    kind: Literal["rejects"] = "rejects"
    name: str = REJECTS_CURSOR
    offset: int = 0


def refetch(kafka: Kafka, settings: CatalogSettings, places: Iterable[tuple[int, int]], run: Run) -> None:
    """Fetches the documents of the events at `places` (partition and offset, sorted), and publishes what differs."""
    sender = Sender(kafka, run.stage)

    async def work(events: Iterator[bytes]) -> None:
        async with harvesting(settings, run.stage, settings.outage_seconds, run.beat) as harvester:
            while values := await asyncio.to_thread(lambda: list(islice(events, _AT_ONCE))):
                results = await asyncio.gather(*(_with_documents(harvester, value) for value in values))
                await asyncio.to_thread(sender.send, [record for records in results for record in records])
                run.counts["leaves"] += sum(map(bool, results))
                run.done += len(values)
                run.beat()

    with closing(Reader(kafka, Topic.LEAVES)) as reader:
        run_until_stopped(run, work(events_at(reader, places)))


def events_at(reader: Reader, places: Iterable[tuple[int, int]]) -> Iterator[bytes]:
    """`places` are partitions and offsets, sorted."""
    for (partition, _), nearby in groupby(places, lambda at: (at[0], at[1] // _NEARBY_OFFSETS)):
        offsets = {offset for _, offset in nearby}
        for batch in reader.batches({partition: min(offsets)}, {partition: max(offsets) + 1}):
            yield from (message.value() or b"" for message in batch if place(message)[1] in offsets)


async def _with_documents(harvester: Harvester, value: bytes) -> list[Outgoing]:
    """No document is lost, and a link is read again only if its text was no known licence, such as an outage page."""
    old, raw, fetcher = LeafEvent.decode(value), raw_leaf(value), harvester.registry.documents
    if not fetcher.classifier.needs_documents(old.facts):
        return []
    root_file = fetcher.root_file(old.facts, raw)
    linked = [document for document in old.documents if document.origin == "url"]
    held = linked if _is_recognised(fetcher.classifier, old.facts, linked) else []
    fetched, missing = await fetcher.fetch(old.facts, root_file, patient=True, held=held)
    kept = [document for document in old.documents if document.origin in {miss.origin for miss in missing}]
    rank = {"first_fetched_at": linked[0].first_fetched_at or linked[0].fetched_at} if linked else {}
    documents = (*kept, *(one.model_copy(update=rank) if one.origin == "url" else one for one in fetched))
    missing = tuple(miss for miss in missing if miss.origin not in {document.origin for document in kept})
    if substance(documents, missing) == substance(old.documents, old.missing):
        return []
    return harvester.records_with(Source(old.url, old.live), old.facts, raw, documents, missing)


def _is_recognised(classifier: Classifier, leaf: Leaf, linked: list[Document]) -> bool:
    link_alone = Declaration(id=leaf.id, version=leaf.version, license_url=leaf.license_url)
    return classifier.classify(link_alone, linked).classification != "unknown"


def retry_rejects(kafka: Kafka, settings: CatalogSettings, run: Run) -> None:
    """Asks for each rejected leaf that has not been asked for since."""
    with Publisher(kafka, REJECTS_CURSOR, run) as publisher:
        stored = publisher.cursors().get(REJECTS_CURSOR)
        cursor = RejectsCursor()
        with suppress(ValueError):
            cursor = RejectsCursor.model_validate_json(stored or b"")
        rejected = _rejected(kafka, cursor.offset, settled_end(kafka, Topic.REJECTS, run))
        run.total = len(rejected)

        async def work() -> None:
            async with harvesting(settings, run.stage, settings.outage_seconds, run.beat) as harvester:
                for first in range(0, len(rejected), _REJECTS_AT_ONCE):
                    part = rejected[first : first + _REJECTS_AT_ONCE]
                    results = await asyncio.gather(*(_once_more(harvester, source) for _, source in part))
                    records = [record for records in results for record in records]
                    too_large = await asyncio.to_thread(
                        publisher.publish, records, RejectsCursor(offset=part[-1][0] + 1)
                    )
                    failed = too_large + sum(record.topic == Topic.REJECTS for record in records)
                    run.counts.update(leaves=len(part) - failed, rejects=failed)
                    run.done += len(part)

        if rejected:
            run_until_stopped(run, work())


def _rejected(kafka: Kafka, start: int, end: int) -> list[tuple[int, Source]]:
    """Each leaf once, at the offset of its last reject."""
    found: dict[str, tuple[int, Source]] = {}
    with closing(Reader(kafka, Topic.REJECTS)) as reader:
        for message in (message for batch in reader.batches({0: start}, {0: end}) for message in batch):
            with suppress(ValueError):
                reject = Reject.model_validate_json(message.value() or b"")
                if reject.retry and (url := reject.retry.get("url")):
                    live = reject.retry.get("live") == "true" or (url in found and found[url][1].live)
                    found[url] = place(message)[1], Source(url, live, reject.package)
    return sorted(found.values())


async def _once_more(harvester: Harvester, source: Source) -> list[Outgoing]:
    try:
        return await harvester.records(source, *await harvester.registry.leaf(source.url), patient=True)
    except UnusableLeaf as error:
        return [Outgoing.of_reject(harvester.reject(source, error))]
