"""Refills a database that is empty or restored, without publishing an old change again."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, islice

import structlog

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import read_all
from licensestream.runtime.postgres import Database
from licensestream.runtime.run import Run
from licensestream.schema.changes import Change
from licensestream.schema.timestamps import to_datetime
from licensestream.schema.topics import CHANGE_TOPICS, VERSION_VERDICTS
from licensestream.sinks.batches import Place
from licensestream.sinks.tables import offsets, relicensings
from licensestream.sinks.text import storable

log = structlog.get_logger()


def _relicensing(value: bytes | None) -> Change | None:
    with suppress(ValueError):
        change = Change.model_validate_json(storable(value or b""))
        if change.kind != "reclassification" and change.before.wanted.order and change.after.wanted.order:
            return change
    return None


def _recall(db: Database, kafka: Kafka, run: Run) -> None:
    """Reads what was announced back from the changes topics."""
    messages = chain.from_iterable(read_all(kafka, topic) for topic in CHANGE_TOPICS)
    while chunk := list(islice(messages, 1000)):
        changes = [change for message in chunk if (change := _relicensing(message.value()))]
        with db.transaction():
            relicensings.keep(db, [(change, to_datetime(change.at)) for change in changes])
            relicensings.defer(db, [relicensings.Span(change.after.wanted.key.stored) for change in changes])
        run.beat()


def begin_if_behind(
    db: Database, kafka: Kafka, run: Run, committed: Mapping[Place, int], ends: Mapping[Place, int]
) -> None:
    """`committed` are the group's offsets, which trail the database's unless it has lost something."""
    stored = {place: position for place, position in offsets.read(db).items() if place[0] in VERSION_VERDICTS}
    untouched = not any(position.next_offset or position.rebuilt_at for position in stored.values())
    announced = {place: committed.get(place, 0) for place in stored}
    if (
        untouched
        and not any(announced.values())
        and any(end for (topic, _), end in ends.items() if topic in CHANGE_TOPICS)
    ):
        announced = {place: ends[place] for place in stored}  # The group's offsets have expired.
    if all(announced[place] <= max(position.next_offset, position.announced) for place, position in stored.items()):
        if any(position.next_offset < position.rebuilt_at for position in stored.values()):
            _recall(db, kafka, run)  # The last start may have died while doing so.
        return
    log.info("The database is behind what was already published. Rebuilding it from Kafka")
    offsets.begin_rebuild(db, announced, ends)
    _recall(db, kafka, run)
