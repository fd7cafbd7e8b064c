"""Writes overrides together with their log, and reads that log."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from confluent_kafka import KafkaError

from licensestream.runtime.decisions import LogEntry, Removal, Written, copy_of, log_of, uncopied
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import TIMEOUT, place, read_all
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.rules import Override
from licensestream.schema.timestamps import from_datetime
from licensestream.schema.topics import ALWAYS_FITS, FRAMING_BYTES, Topic


def _written(kafka: Kafka) -> list[Written]:
    found = []
    for message in read_all(kafka, Topic.RULES):
        if message.key() != b"spdx":
            at = from_datetime(datetime.fromtimestamp(max(message.timestamp()[1], 0) / 1000, UTC))
            with suppress(ValueError):  # The sink sends a bad rule to rejects.
                found.append(Written.decode(place(message)[1], at, message.value() or b""))
    return [one for one in found if one]


def read_decisions(kafka: Kafka) -> list[LogEntry]:
    """Who added, replaced or removed which override, oldest first. It writes nothing."""
    return log_of(_written(kafka))


def keep_decisions(kafka: Kafka, superseded: str | None = None) -> None:
    """Copies the records that have no copy, if compaction may take one now or once that override changes."""
    records = _written(kafka)
    last = {one.rule.id: one.offset for one in records if not one.is_copy and one.rule.id != superseded}
    alone = uncopied(records)
    if any(one.offset != last.get(one.rule.id) for one in alone):
        copies = (copy_of(one.rule, one.removal, one.offset) for one in alone)
        Sender(kafka, "rules").send(Outgoing(Topic.RULES, *copy) for copy in copies)


def _send_as_one(kafka: Kafka, records: Sequence[tuple[bytes, bytes]]) -> None:
    """A broker appends a batch whole or not at all, and this topic can have no transaction."""
    if (size := sum(len(key) + len(value) for key, value in records)) > ALWAYS_FITS - FRAMING_BYTES:
        raise Refused(f"The override and its log entry take {size:,} bytes, too many for one write. Shorten it.")
    waits = {"linger.ms": TIMEOUT * 1000, "message.timeout.ms": 2 * TIMEOUT * 1000}
    producer = kafka.producer(waits | {"batch.num.messages": len(records)})
    outcomes: list[KafkaError | None] = []
    for key, value in records:
        producer.produce(kafka.name(Topic.RULES), value, key, 0, on_delivery=lambda error, _: outcomes.append(error))
    while len(outcomes) < len(records):
        producer.poll(0.05)  # A flush would send a batch that is not full yet.
    if failure := next((one for one in outcomes if one is not None), None):
        raise Unavailable(f"Kafka did not take a record for {kafka.name(Topic.RULES)}: {failure.str()}.")


def publish_decision(kafka: Kafka, rule: Override, removal: Removal | None = None) -> None:
    """Adds or replaces the override, or with `removal` removes it."""
    rule = rule.model_copy(update={"removed": removal is not None})
    keep_decisions(kafka, superseded=rule.id)
    _send_as_one(kafka, [copy_of(rule, removal), (rule.key, rule.encode())])
