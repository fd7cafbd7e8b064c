"""Records on their way to a topic, and a way to send them with no transaction."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, Self

from confluent_kafka import KafkaError, KafkaException, Message

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.limits import TOO_LARGE
from licensestream.runtime.kafka.reading import TIMEOUT, place
from licensestream.runtime.kafka.splitting import Splitter
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.rejects import Reject
from licensestream.schema.topics import Topic


class Outgoing(NamedTuple):
    topic: Topic
    key: bytes
    value: bytes | None
    origin: str | None = None
    """Where it came from, for the reject that replaces it if it neither fits nor can be split."""
    retry: dict[str, str] | None = None
    """That reject's `retry`."""

    @classmethod
    def of_reject(cls, reject: Reject) -> Self:
        return cls(Topic.REJECTS, reject.key, reject.encode())

    @property
    def size(self) -> int:
        return len(self.value or b"")

    def fitted(self, splitter: Splitter, stage: str, *, refused: bool = False) -> "Outgoing":
        """Itself, or what takes its place because it is too large, or because the broker has `refused` its size."""
        if self.value is None and not refused:
            return self
        try:
            key, value = (splitter.shrink if refused else splitter.fit)(self.topic, self.key, self.value or b"")
        except Refused as error:
            if self.origin is None:
                raise
            package, reason = self.key.decode(errors="replace"), str(error).rstrip(".")
            reject = Reject(stage=stage, origin=self.origin, reason=reason, package=package, retry=self.retry)
            return self.of_reject(reject).fitted(splitter, stage)
        return self if value is self.value else self._replace(key=key, value=value)


class Sender:
    """An idempotent producer. It has no transactional id, so it fences nobody and holds no reader back."""

    def __init__(self, kafka: Kafka, stage: str) -> None:
        self._kafka, self._stage = kafka, stage
        self._producer = kafka.producer({"message.timeout.ms": TIMEOUT * 1000})
        self._splitter = Splitter(kafka)

    def send(self, records: Iterable[Outgoing]) -> list[int]:
        """Returns once the broker holds the records, with their offsets."""
        records = [record.fitted(self._splitter, self._stage) for record in records]
        offsets: dict[int, int] = {}
        errors: dict[int, KafkaError] = {}

        def delivered(number: int, error: KafkaError | None, message: Message) -> None:
            if error:
                errors[number] = error
            else:
                offsets[number] = place(message)[1]

        for number, record in enumerate(records):
            while True:
                try:
                    topic = self._kafka.name(record.topic)
                    self._producer.produce(topic, record.value, record.key, on_delivery=partial(delivered, number))
                except BufferError:
                    self._producer.poll(0.1)
                    continue
                except KafkaException as error:
                    errors[number] = error.args[0]
                break
        while self._producer.flush(0.5):  # In short waits, so that Ctrl-C works.
            pass
        for number, failure in errors.items():
            record = records[number]
            if failure.code() not in TOO_LARGE:
                raise Unavailable(f"Kafka did not take a record for {self._kafka.name(record.topic)}: {failure.str()}.")
            # The broker refuses whole batches, so only a record that was sent alone is known to be the cause.
            if len(records) == 1:
                record = record.fitted(self._splitter, self._stage, refused=True)
            [offsets[number]] = self.send([record])
        return [offsets[number] for number in range(len(records))]
