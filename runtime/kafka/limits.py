"""How large a record the cluster takes."""

from collections.abc import Iterable, Mapping

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigEntry, ConfigResource, ResourceType

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.schema.errors import Unavailable
from licensestream.schema.topics import MIN_RECORD_BYTES, Topic

TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)

_UNREPORTED = 1_000_000  # Just under Kafka's default, and under what Event Hubs takes.
_TIMEOUT = 15

Configs = dict[Topic, Mapping[str, ConfigEntry]]


def configs_of(admin: AdminClient, kafka: Kafka, topics: Iterable[Topic]) -> Configs:
    resources = [ConfigResource(ResourceType.TOPIC, kafka.name(topic)) for topic in topics]
    futures = admin.describe_configs(resources, request_timeout=_TIMEOUT)
    return {kafka.topic_of(resource.name): future.result() for resource, future in futures.items()}


def limit_in(kafka: Kafka, config: Mapping[str, ConfigEntry]) -> int:
    """The smaller of the topic's limit and the operator's."""
    reported = str(config["max.message.bytes"].value) if "max.message.bytes" in config else ""
    return min(int(reported) if reported.isdigit() else kafka.kafka_max_record_bytes or _UNREPORTED, kafka.ceiling)


def record_limit(admin: AdminClient, kafka: Kafka, topics: Iterable[Topic]) -> int:
    """What all of these topics take now."""
    try:
        return min(limit_in(kafka, config) for config in configs_of(admin, kafka, topics).values())
    except KafkaException as error:
        if error.args[0].code() in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.UNKNOWN_TOPIC_OR_PART):
            return MIN_RECORD_BYTES  # Whoever writes to it next says what is wrong.
        raise Unavailable(f"Kafka did not say how large a record may be: {error.args[0].str().rstrip('.')}.") from error
