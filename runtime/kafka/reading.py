"""Bounded reads of a topic, outside any consumer group."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.offsets import patient
from licensestream.runtime.kafka.pointers import MARK, Pointer
from licensestream.schema.errors import Unavailable
from licensestream.schema.record import BadRecord, decoded
from licensestream.schema.topics import Topic

TIMEOUT = 30

_JOINED_BYTES = 16 * 2**20
_READING = {"enable.partition.eof": True, "fetch.wait.max.ms": 10}
_SPARSE = {"max.partition.fetch.bytes": 1, "queued.min.messages": 1, "fetch.queue.backoff.ms": 1}


def place(message: Message) -> tuple[int, int]:
    """The partition and offset of a message that came from a broker."""
    partition, offset = message.partition(), message.offset()
    assert partition is not None and offset is not None
    return partition, offset


class Joiner:
    """Puts a record that was kept in parts together again. It is not safe to share between threads."""

    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka
        self._parts: Reader | None = None

    def close(self) -> None:
        if self._parts:
            self._parts.close()
            self._parts = None

    def whole(self, value: bytes | None) -> bytes | None:
        """Raises `BadRecord` if the parts are gone for good, and `Unavailable` if Kafka is only away."""
        if not value or not value.startswith(MARK):
            return value
        pointer = decoded(Pointer.model_validate_json, value)
        reader = self._parts = self._parts or Reader(self._kafka, Topic.PARTS)
        wanted, joined = set(pointer.parts), b""
        if max(wanted) < reader.ends()[0]:
            batches = reader.stored({0: min(wanted)}, {0: max(wanted) + 1})
            joined = b"".join(one.value() or b"" for batch in batches for one in batch if one.offset() in wanted)
        if hashlib.sha256(joined).hexdigest() != pointer.sha256:
            name = self._kafka.name(Topic.PARTS)
            raise BadRecord(f"its {pointer.size:,} bytes were kept in {name}, which no longer holds them")
        return joined


class Reader:
    """Reads committed records of one topic. It is not safe to share between threads.

    A `sparse` one fetches a batch at a time, which is quicker for a few records and slower for many.
    """

    def __init__(self, kafka: Kafka, topic: Topic, *, sparse: bool = False) -> None:
        self._topic = kafka.name(topic)
        self._joiner = Joiner(kafka)
        self._consumer: Consumer = kafka.consumer(extra=_READING | (_SPARSE if sparse else {}))

    def close(self) -> None:
        self._joiner.close()
        self._consumer.close()

    @patient
    def ends(self) -> dict[int, int]:
        """For each partition, the offset after its last settled record or marker."""
        try:
            listed = self._consumer.list_topics(self._topic, timeout=TIMEOUT).topics[self._topic]
            if listed.error:
                raise KafkaException(listed.error)
            return {
                number: self._consumer.get_watermark_offsets(TopicPartition(self._topic, number), timeout=TIMEOUT)[1]
                for number in sorted(listed.partitions)
            }
        except KafkaException as error:
            raise Unavailable(f"Kafka cannot serve {self._topic}: {error.args[0].str()}.") from error

    def batches(self, starts: Mapping[int, int], ends: Mapping[int, int], size: int = 500) -> Iterator[list[Message]]:
        """The records from `starts` (0 where absent) to just before `ends`, in order within each partition.

        Each is whole, but one whose parts are gone stays a pointer, which no decoder takes.
        Fetching begins at once, so that several readers can wait for the broker together.
        """
        return self._joined(self.stored(starts, ends, size))

    def _joined(self, batches: Iterator[list[Message]]) -> Iterator[list[Message]]:
        for batch in batches:
            first = weight = 0
            for after, message in enumerate(batch, 1):
                if (value := message.value()) and value.startswith(MARK):
                    with suppress(BadRecord):
                        message.set_value(whole := self._joiner.whole(value) or b"")
                        weight += len(whole)
                if weight > _JOINED_BYTES or after == len(batch):
                    yield batch[first:after]
                    first, weight = after, 0

    def stored(self, starts: Mapping[int, int], ends: Mapping[int, int], size: int = 500) -> Iterator[list[Message]]:
        """As `batches`, with each pointer left as it is."""
        unfinished = {number for number, end in ends.items() if starts.get(number, 0) < end}
        self._consumer.assign([TopicPartition(self._topic, number, starts.get(number, 0)) for number in unfinished])
        return self._until(ends, unfinished, size, self._consumer.poll(0))  # Nothing is fetched before a poll.

    def _until(
        self, ends: Mapping[int, int], unfinished: set[int], size: int, early: Message | None
    ) -> Iterator[list[Message]]:
        try:
            deadline = time.monotonic() + TIMEOUT
            while unfinished:
                first, early = self._consumer.poll(0.5) if early is None else early, None
                batch, fetched = [], [first, *self._consumer.consume(size, 0)] if first is not None else []
                if len(ends) == 1 and len(fetched) > 1 and not any(map(Message.error, fetched)):
                    number, offset = place(fetched[-1])
                    if offset + 1 < ends[number]:  # The usual case in a replay, which needs no look at each.
                        batch, fetched = fetched, []
                for message in fetched:
                    error = message.error()
                    if error and error.code() != KafkaError._PARTITION_EOF:
                        continue  # The client retries; the deadline catches a fault that lasts.
                    number, offset = place(message)
                    if not error and offset < ends[number]:
                        batch.append(message)
                    if number in unfinished and offset + (0 if error else 1) >= ends[number]:
                        unfinished.remove(number)
                if batch:
                    yield batch
                    deadline = time.monotonic() + TIMEOUT
                elif time.monotonic() > deadline:
                    raise Unavailable(f"Kafka sent nothing from {self._topic} for {TIMEOUT} seconds.")
        finally:
            with suppress(RuntimeError):  # The reader was closed before this generator.
                self._consumer.unassign()

    def at(self, partition: int, offset: int) -> bytes | None:
        """The value of one record."""
        batches = list(self.stored({partition: offset}, {partition: offset + 1}, size=1))
        try:
            return self._joiner.whole(batches[0][0].value()) if batches and batches[0][0].offset() == offset else None
        except BadRecord as error:
            raise Unavailable(f"The record {self._topic}/{partition}/{offset} is not kept: {error}.") from None


def read_all(kafka: Kafka, topic: Topic) -> Iterator[Message]:
    """Every record that the topic holds now, up to the first open transaction."""
    with closing(Reader(kafka, topic)) as reader:
        for batch in reader.batches({}, reader.ends()):
            yield from batch
