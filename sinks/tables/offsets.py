"""The sink's watermark: its offsets in Postgres, with the id of the topic that they belong to."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.postgres import Database
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.topics import Topic
from licensestream.sinks.batches import Batch, Place

_BEHIND_PROJECTS = (Topic.RULES, Topic.IMPORT_VERDICTS, Topic.PROJECTS, Topic.ALERTS)
_CURE = "Nothing was skipped. Restore the topic, or see 'A recreated topic' in docs/operations.md."


class Position(NamedTuple):
    topic_id: str
    next_offset: int
    announced: int
    rebuilt_at: int


def _positions(rows: Iterable[tuple[Any, ...]]) -> dict[Place, Position]:
    return {(Topic(topic), partition): Position(*rest) for topic, partition, *rest in rows}


def read(db: Database) -> dict[Place, Position]:
    return _positions(db.execute("SELECT * FROM sink_offsets"))


def register(db: Database, places: Iterable[Place], ids: Mapping[Topic, str], ends: Mapping[Place, int]) -> None:
    """No project is judged until what it rests on is read as far as `announced`."""
    db.cursor().executemany(
        "INSERT INTO sink_offsets VALUES (%s, %s, %s, 0, %s) ON CONFLICT DO NOTHING",
        [(at[0].value, at[1], ids[at[0]], ends[at] * (at[0] in _BEHIND_PROJECTS)) for at in sorted(places)],
    )


def verify(kafka: Kafka, stored: Mapping[Place, Position], ids: Mapping[Topic, str], ends: Mapping[Place, int]) -> None:
    """`ends` must have been read after `stored`."""
    for (topic, partition), position in stored.items():
        if position.topic_id != ids[topic]:
            raise Refused(f"The topic {kafka.name(topic)} was recreated since this database last read it. {_CURE}")
        if position.next_offset > (end := ends.get((topic, partition), 0)):
            raise Refused(
                f"Partition {partition} of {kafka.name(topic)} ends at offset {end}, but this database has read it to "
                f"{position.next_offset}. {_CURE}"
            )


def lock(db: Database, places: Iterable[Place]) -> dict[Place, Position]:
    """A sink that has lost a partition, and does not know yet, takes turns with the one that has it."""
    rows = db.execute(
        "SELECT * FROM sink_offsets WHERE topic || '/' || partition = ANY(%s) ORDER BY topic, partition FOR UPDATE",
        [[f"{topic}/{partition}" for topic, partition in places]],
    )
    return _positions(rows)


def advance(db: Database, batch: Batch) -> dict[Place, Position]:
    """Returns the positions before."""
    before = lock(db, batch.ends)
    for place, start in batch.starts.items():
        if place not in before or before[place].next_offset < start:
            raise Unavailable("The database went back in time, as after a restore. Start the sink again to fill it.")
    db.cursor().executemany(
        "UPDATE sink_offsets SET next_offset = %s WHERE (topic, partition) = (%s, %s) AND next_offset < %s",
        [(end, topic.value, partition, end) for (topic, partition), end in batch.ends.items()],
    )
    return before


def begin_rebuild(db: Database, announced: Mapping[Place, int], ends: Mapping[Place, int]) -> None:
    """Verdicts before `announced` publish no change, and the rebuild lasts until the sink reaches `ends`."""
    db.cursor().executemany(
        "UPDATE sink_offsets SET announced = greatest(announced, %s), rebuilt_at = %s "
        "WHERE (topic, partition) = (%s, %s)",
        [(announced[place], ends[place], place[0].value, place[1]) for place in sorted(announced)],
    )
