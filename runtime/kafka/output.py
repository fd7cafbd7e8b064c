"""Sends records in bulk, and says when the broker holds them all."""

from confluent_kafka import KafkaError, Message

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.limits import TOO_LARGE
from licensestream.runtime.kafka.splitting import Splitter
from licensestream.runtime.run import Run
from licensestream.schema.errors import Unavailable
from licensestream.schema.topics import ALWAYS_FITS, Topic

DELIVERY_SECONDS = 60


class Output:
    """After an error, nothing sent since the last `flush` may be taken as delivered."""

    def __init__(self, kafka: Kafka, run: Run) -> None:
        self._names = {topic: kafka.name(topic) for topic in Topic}
        self._kafka, self._run = kafka, run
        self._splitter = Splitter(kafka, run.beat)
        self._refused: list[Message] = []
        self._failure: str | None = None
        self._producer = kafka.producer(
            {
                "message.timeout.ms": DELIVERY_SECONDS * 1000,
                "delivery.report.only.error": True,
                "on_delivery": self._failed,
            }
        )

    def _failed(self, error: KafkaError | None, message: Message) -> None:
        if error and error.code() in TOO_LARGE and len(message.key() or b"") + len(message) > ALWAYS_FITS:
            self._refused.append(message)  # The broker takes less than it says.
        elif error:
            self._failure = f"Kafka did not take a record for {message.topic()}: {error.str()}."

    def send(self, topic: Topic, key: bytes, value: bytes, partition: int = -1) -> None:
        if len(key) + len(value) > ALWAYS_FITS:
            key, value = self._splitter.fit(topic, key, value)
        self._produce(topic, key, value, partition)

    def _produce(self, topic: Topic, key: bytes, value: bytes, partition: int) -> None:
        while True:
            try:
                return self._producer.produce(self._names[topic], value, key, partition)
            except BufferError:
                self.flush()

    def flush(self) -> None:
        while self._producer.flush(0.005):  # With only errors reported, nothing wakes a longer wait.
            self._run.beat()
        if self._failure:
            raise Unavailable(self._failure)
        if self._refused:
            message = self._refused.pop(0)
            topic, partition = self._kafka.topic_of(message.topic() or ""), message.partition()
            key, value = self._splitter.shrink(topic, message.key() or b"", message.value() or b"")
            self._produce(topic, key, value, -1 if partition is None else partition)
            self.flush()
