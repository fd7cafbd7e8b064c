"""Notes in Kafka how far the verdicts are up to date, so that a rebuilt database need not judge them again.

The note is the offsets of a consumer group without members, with the generation as their metadata.
"""

from contextlib import closing, suppress
from typing import NamedTuple

from confluent_kafka import KafkaException, TopicPartition

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.offsets import TIMEOUT, asking_offsets, patient
from licensestream.runtime.kafka.reading import Reader
from licensestream.runtime.postgres.progress import Positions
from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.record import Model
from licensestream.schema.topics import VERSION_VERDICTS
from licensestream.schema.verdicts import Generation

GROUP = "replayed"


class Checkpoint(NamedTuple):
    """The records before `positions`, with the replays that followed them, are right for `generation`."""

    generation: Generation
    positions: Positions


class _Made(Model):
    ecosystem: str
    name: str
    generation: Generation


def write(kafka: Kafka, checkpoint: Checkpoint) -> None:
    """One that is not written costs a rebuild some reading, and nothing else."""
    note = ".".join(map(str, checkpoint.generation))
    offsets = [TopicPartition(kafka.name(t), number, at, note) for (t, number), at in checkpoint.positions.items()]
    with closing(kafka.consumer(GROUP)) as consumer, suppress(KafkaException):
        consumer.commit(offsets=offsets, asynchronous=False)


@patient
def read(kafka: Kafka, places: Positions) -> Checkpoint | None:
    asked = [TopicPartition(kafka.name(topic), number) for topic, number in places]
    with closing(kafka.consumer(GROUP)) as consumer, asking_offsets():
        found = consumer.committed(asked, timeout=TIMEOUT)
    try:
        [note] = {one.metadata for one in found}
        revision, rules_offset = map(int, (note or "").split("."))
    except ValueError:
        return None
    return Checkpoint(
        Generation(revision, rules_offset), {(kafka.topic_of(p.topic), p.partition): p.offset for p in found}
    )


def late_since(kafka: Kafka, checkpoint: Checkpoint, ends: Positions) -> set[str]:
    """The packages that got a verdict from older rules between the checkpoint and `ends`."""
    late = set()
    for topic in VERSION_VERDICTS:
        first, last = ({n: at for (t, n), at in side.items() if t is topic} for side in (checkpoint.positions, ends))
        with closing(Reader(kafka, topic)) as reader:
            for message in (message for batch in reader.batches(first, last) for message in batch):
                with suppress(ValueError):  # The sink rejects it.
                    made = _Made.model_validate_json(message.value() or b"")
                    if made.generation < checkpoint.generation:
                        late.add(ecosystem_of(made.ecosystem).key(made.name).stored)
    return late
