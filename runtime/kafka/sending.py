"""Records on their way to a topic, and a way to send them with no transaction."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, Self

from confluent_kafka import KafkaError, KafkaException, Message

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import TIMEOUT, place
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.rejects import Reject
from licensestream.schema.topics import Topic

TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


class Outgoing(NamedTuple):
    topic: Topic
    key: bytes
    value: bytes | None
    origin: str | None = None
    """Where it came from, for the reject that replaces it if the broker refuses its size."""
    retry: dict[str, str] | None = None
    """That reject's `retry`."""

    @classmethod
    def of_reject(cls, reject: Reject) -> Self:
        return cls(Topic.REJECTS, reject.key, reject.encode())

    @property
    def size(self) -> int:
        return len(self.value or b"")

    def too_large(self, stage: str) -> "Outgoing":
        """The reject that takes the place of a record that Kafka will not hold."""
        reason = f"Kafka refused a record of {self.size:,} bytes: raise max.message.bytes of the {self.topic} topic"
        if self.origin is None:
            raise Refused(f"{reason}.")
        package = self.key.decode(errors="replace")
        return self.of_reject(Reject(stage=stage, origin=self.origin, reason=reason, package=package, retry=self.retry))


class Sender:
    """An idempotent producer. It has no transactional id, so it fences nobody and holds no reader back."""

    def __init__(self, kafka: Kafka, stage: str) -> None:
        self._kafka, self._stage = kafka, stage
        self._producer = kafka.producer({"message.timeout.ms": TIMEOUT * 1000})

    def send(self, records: Iterable[Outgoing]) -> list[int]:
        """Returns once the broker holds the records, with their offsets."""
        records = list(records)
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
            [offsets[number]] = self.send([record.too_large(self._stage) if len(records) == 1 else record])
        return [offsets[number] for number in range(len(records))]
