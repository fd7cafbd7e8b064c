"""Makes a record fit its topic: its bytes go to the parts topic, and a pointer takes its place.

The broker holds every part before the pointer is sent, and parts are in no transaction. So whoever sees a pointer
can read its parts, and a kill or an abort leaves only parts that nothing points to.
"""

import hashlib
from collections.abc import Callable
from functools import cached_property

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.limits import record_limit
from licensestream.runtime.kafka.pointers import MARK, PART_BYTES, Pointer
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.rejects import EXCERPT_BYTES, Reject
from licensestream.schema.topics import ALWAYS_FITS, FRAMING_BYTES, Topic

_DELIVERY_SECONDS = 60


def _shortened(value: bytes) -> tuple[bytes, bytes]:
    """Subscribers read rejects, so one stays a reject."""
    reject = Reject.model_validate_json(value)
    cut: dict[str, object] = {
        name: f"{text[:EXCERPT_BYTES]}… ({len(text) - EXCERPT_BYTES:,} more characters are not kept)"
        for name, text in reject
        if isinstance(text, str) and len(text) > EXCERPT_BYTES
    }
    if len(str(reject.retry)) > 4 * EXCERPT_BYTES:
        cut |= {"retry": None, "reason": f"{cut.get('reason', reject.reason)} (too large to be tried again)"}
    reject = reject.model_copy(update=cut)
    return reject.key, reject.encode()


class Splitter:
    """It connects only once it meets a large record."""

    def __init__(self, kafka: Kafka, beat: Callable[[], object] = lambda: None) -> None:
        self._kafka, self._beat = kafka, beat

    @cached_property
    def _admin(self) -> AdminClient:
        return self._kafka.admin()

    @cached_property
    def _producer(self) -> Producer:
        return self._kafka.producer({"message.timeout.ms": _DELIVERY_SECONDS * 1000, "linger.ms": 0})

    def fit(self, topic: Topic, key: bytes, value: bytes) -> tuple[bytes, bytes]:
        """The key and value to send. Sizes count before compression, so the answer never depends on its luck."""
        size = len(key) + len(value)
        if size <= ALWAYS_FITS or size + FRAMING_BYTES <= record_limit(self._admin, self._kafka, [topic]):
            return key, value
        return self.shrink(topic, key, value)

    def shrink(self, topic: Topic, key: bytes, value: bytes) -> tuple[bytes, bytes]:
        """For a record that is known not to fit. Raises `Refused`, having written nothing, if it cannot be split."""
        if topic is Topic.REJECTS and (short := _shortened(value))[1] != value:
            return short
        # An older worker would pass over a pointer among the rules, and go on classifying without that rule.
        if topic in (Topic.RULES, Topic.REJECTS) or not value or value.startswith(MARK) or len(key) > PART_BYTES:
            raise Refused(
                f"A record of {len(key) + len(value):,} bytes is too large for {self._kafka.name(topic)}, and cannot "
                "be split. Raise that topic's max.message.bytes, and LICENSESTREAM_KAFKA_MAX_RECORD_BYTES if it is set."
            )
        digest = hashlib.sha256(value).hexdigest()
        return key, Pointer(parts=self._store(digest, value), size=len(value), sha256=digest).encode()

    def _store(self, digest: str, value: bytes) -> tuple[int, ...]:
        name = self._kafka.name(Topic.PARTS)
        offsets: list[int] = []
        errors: list[KafkaError] = []

        def delivered(error: KafkaError | None, message: Message) -> None:
            errors.append(error) if error else offsets.append(message.offset() or 0)

        for number, start in enumerate(range(0, len(value), PART_BYTES)):
            part, key = value[start : start + PART_BYTES], f"{digest}/{number}".encode()
            try:
                self._producer.produce(name, part, key, 0, on_delivery=delivered)
            except KafkaException as error:
                errors.append(error.args[0])
            if errors or number % 16 == 15 or start + PART_BYTES >= len(value):
                while self._producer.flush(0.5):
                    self._beat()
            if errors:
                raise Unavailable(f"Kafka did not take a record for {name}: {errors[0].str()}.")
        return tuple(sorted(offsets))
