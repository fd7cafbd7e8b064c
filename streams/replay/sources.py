"""Reads the source topics again, with plain consumers."""

from collections import deque
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from confluent_kafka import Message

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import Reader
from licensestream.schema.topics import Topic

_WORTH_A_SEEK = 200
"""Reading past fewer records than this is quicker than asking the broker again."""
_SHORT_RUN = 1000
_AT_ONCE = 2
"""Runs whose batches are being fetched and unpacked, each on the thread of its own reader."""


class Chunk(NamedTuple):
    source: Topic
    partition: int
    records: list[tuple[int, bytes | None]]
    position: int
    """Where to carry on from."""


def _runs(offsets: list[int]) -> list[range]:
    """The stretches to read. The offsets are in order."""
    gaps = [(before, after) for before, after in pairwise(offsets) if after - before > _WORTH_A_SEEK]
    firsts, lasts = offsets[:1] + [after for _, after in gaps], [before for before, _ in gaps] + offsets[-1:]
    return [range(first, last + 1) for first, last in zip(firsts, lasts, strict=True)]


class Sources:
    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka
        self._readers: dict[tuple[Topic, bool, int], Reader] = {}

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()

    def _reader(self, source: Topic, *, sparse: bool = False, turn: int = 0) -> Reader:
        if (key := (source, sparse, turn)) not in self._readers:
            self._readers[key] = Reader(self._kafka, source, sparse=sparse)
            self._readers[key].ends()  # With no connection yet, its first read would sleep half a second.
        return self._readers[key]

    def between(self, source: Topic, partition: int, start: int, end: int) -> Iterator[Chunk]:
        size = 5 if source is Topic.IMPORTS else 1000
        for batch in self._reader(source).batches({partition: start}, {partition: end}, size):
            records = [(message.offset() or 0, message.value()) for message in batch]
            yield Chunk(source, partition, records, records[-1][0] + 1)

    def at(self, source: Topic, partition: int, wanted: Collection[int]) -> Iterator[Chunk]:
        """The events at these offsets, which are in order."""
        begun: deque[Iterator[list[Message]]] = deque()

        def finish(leaving: int) -> Iterator[Chunk]:
            while len(begun) > leaving:
                for batch in begun.popleft():
                    records = [(at, message.value()) for message in batch if (at := message.offset() or 0) in wanted]
                    yield Chunk(source, partition, records, (batch[-1].offset() or 0) + 1)

        for number, run in enumerate(_runs(list(wanted))):
            reader = self._reader(source, sparse=len(run) < _SHORT_RUN, turn=number % _AT_ONCE)
            begun.append(reader.batches({partition: run.start}, {partition: run.stop}, min(len(run) - 1, 1000)))
            yield from finish(_AT_ONCE - 1)
        yield from finish(0)
