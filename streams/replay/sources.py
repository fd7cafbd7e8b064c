"""Reads the source topics again, with plain consumers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import Reader
from licensestream.schema.topics import VERDICT_TOPICS, Topic

_WORTH_A_SEEK = 500
"""Reading past fewer records than this is quicker than asking the broker again."""


class Chunk(NamedTuple):
    source: Topic
    partition: int
    records: list[tuple[int, bytes | None]]
    position: int
    """Where to carry on from."""


class Sources:
    def __init__(self, kafka: Kafka) -> None:
        self._readers = {source: Reader(kafka, source) for source in VERDICT_TOPICS}

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()

    def between(self, source: Topic, partition: int, start: int, end: int) -> Iterator[Chunk]:
        size = 5 if source is Topic.IMPORTS else 1000
        for batch in self._readers[source].batches({partition: start}, {partition: end}, size):
            records = [(message.offset() or 0, message.value()) for message in batch]
            yield Chunk(source, partition, records, records[-1][0] + 1)
        yield Chunk(source, partition, [], end)

    def at(self, source: Topic, partition: int, offsets: Sequence[int]) -> Iterator[Chunk]:
        """The events at these offsets, which are in order."""
        wanted, first = set(offsets), 0
        for last, offset in enumerate(offsets):
            if last + 1 == len(offsets) or offsets[last + 1] - offset > _WORTH_A_SEEK:
                for chunk in self.between(source, partition, offsets[first], offset + 1):
                    yield chunk._replace(records=[record for record in chunk.records if record[0] in wanted])
                first = last + 1
