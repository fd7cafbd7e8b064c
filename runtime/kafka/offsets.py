"""Asks the cluster where topics end, and where consumer groups stand."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from confluent_kafka import Consumer, IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from licensestream.runtime.kafka.admin import topic_ids
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.schema.errors import Unavailable
from licensestream.schema.topics import VERDICT_TOPICS, Topic

TIMEOUT = 10

# For a moment after a topic is created or a broker starts, a partition has no leader.
patient = retry(
    retry=retry_if_exception_type(Unavailable), stop=stop_after_delay(TIMEOUT), wait=wait_fixed(0.2), reraise=True
)


@contextmanager
def asking_offsets() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise Unavailable(f"Kafka did not give its offsets: {error.args[0].str().rstrip('.')}.") from error


class Offsets:
    def __init__(self, kafka: Kafka) -> None:
        self._kafka, self._admin = kafka, kafka.admin()
        self._members: dict[str, Consumer] = {}

    @patient
    def ids(self) -> dict[Topic, str]:
        return topic_ids(self._admin, self._kafka)

    def _partitions(self, topics: Iterable[Topic]) -> list[TopicPartition]:
        return [
            TopicPartition(name, number)
            for name in map(self._kafka.name, topics)
            for number in self._admin.list_topics(name, timeout=TIMEOUT).topics[name].partitions
        ]

    @patient
    def ends(self, topics: Collection[Topic]) -> dict[tuple[Topic, int], int]:
        """Past open transactions too, since one that has just committed still looks open."""
        with asking_offsets():
            latest: OffsetSpec = OffsetSpec.latest()  # type: ignore[no-untyped-call]
            asked = dict.fromkeys(self._partitions(topics), latest)
            if not asked:
                raise Unavailable("Kafka has none of the topics. Run `licensestream migrate`.")
            level = IsolationLevel.READ_UNCOMMITTED
            answers = self._admin.list_offsets(asked, isolation_level=level, request_timeout=TIMEOUT)
            return {(self._kafka.topic_of(p.topic), p.partition): f.result().offset for p, f in answers.items()}

    @patient
    def committed(self, group: str, topics: Collection[Topic] = VERDICT_TOPICS) -> dict[tuple[Topic, int], int]:
        # An admin client that asks this while the broker is down goes on timing out long after it is back.
        if group not in self._members:
            self._members[group] = self._kafka.consumer(group)  # It never subscribes, so it never joins the group.
        with asking_offsets():
            answers = self._members[group].committed(self._partitions(topics), timeout=TIMEOUT)
        return {(self._kafka.topic_of(p.topic), p.partition): p.offset for p in answers if p.offset >= 0}
