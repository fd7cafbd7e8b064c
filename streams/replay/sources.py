"""Reads the source topics again, with plain consumers."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import Reader
from licensestream.schema.topics import Topic

_WORTH_A_SEEK = 200
"""Reading past fewer records than this is quicker than asking the broker again."""
_SHORT_RUN = 1000


class Chunk(NamedTuple):
    source: Topic
    partition: int
    records: list[tuple[int, bytes | None]]
    position: int
    """Where to carry on from."""


class Sources:
    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka
        self._readers: dict[tuple[Topic, bool], Reader] = {}

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()

    def _reader(self, source: Topic, *, sparse: bool) -> Reader:
        if (source, sparse) not in self._readers:
            self._readers[source, sparse] = Reader(self._kafka, source, sparse=sparse)
            self._readers[source, sparse].ends()  # With no connection yet, its first read would sleep half a second.
        return self._readers[source, sparse]

    def between(self, source: Topic, partition: int, start: int, end: int) -> Iterator[Chunk]:
        size = 5 if source is Topic.IMPORTS else 1000
        for batch in self._reader(source, sparse=False).batches({partition: start}, {partition: end}, size):
            records = [(message.offset() or 0, message.value()) for message in batch]
            yield Chunk(source, partition, records, records[-1][0] + 1)

    def at(self, source: Topic, partition: int, wanted: Collection[int]) -> Iterator[Chunk]:
        """The events at these offsets, which are in order."""
        offsets, first = list(wanted), 0
        for last, offset in enumerate(offsets):
            if last + 1 == len(offsets) or offsets[last + 1] - offset > _WORTH_A_SEEK:
                start, count = offsets[first], offset - offsets[first] + 1
                reader = self._reader(source, sparse=count < _SHORT_RUN)
                for batch in reader.batches({partition: start}, {partition: offset + 1}, min(count - 1, 1000)):
                    records = [(at, message.value()) for message in batch if (at := message.offset() or 0) in wanted]
                    yield Chunk(source, partition, records, (batch[-1].offset() or 0) + 1)
                first = last + 1
