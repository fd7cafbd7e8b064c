"""Creates the topics, and refuses ones that would lose records."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from shlex import quote

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ClusterMetadata
from confluent_kafka.cimpl import NewTopic

from licensestream.runtime.kafka.admission import admitted
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.limits import Configs, configs_of, limit_in
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.topics import CHANGE_TOPICS, MAX_RECORD_BYTES, MIN_RECORD_BYTES, VERDICT_TOPICS, Topic

TIMEOUT = 15

_RETENTION = ("cleanup.policy", "retention.ms", "retention.bytes")
_DISLIKED = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)
_NOT_ALLOWED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED, *_DISLIKED)
_USUAL_LIMITS = (MAX_RECORD_BYTES, 8 * 2**20, 2 * 2**20)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")

log = logging.getLogger(__name__)


def _ours(kafka: Kafka, cluster: ClusterMetadata) -> dict[Topic, int]:
    """The partition count of each of our topics that exists."""
    listed = cluster.topics
    return {topic: len(listed[kafka.name(topic)].partitions) for topic in Topic if kafka.name(topic) in listed}


@contextmanager
def _connected(kafka: Kafka) -> Iterator[tuple[AdminClient, dict[Topic, int]]]:
    admin, cluster = admitted(kafka.properties(), TIMEOUT)
    try:
        yield admin, _ours(kafka, cluster)
    except KafkaException as error:
        cause = error.args[0]
        refused = f"Kafka refused: {cause.str().rstrip('.')}."
        if cause.code() == KafkaError.INVALID_REPLICATION_FACTOR:
            raise Refused(f"{refused} Change LICENSESTREAM_REPLICATION_FACTOR.") from None
        if cause.code() in _NOT_ALLOWED:
            commands = instructions(kafka, segments=cause.code() not in _DISLIKED)
            raise Refused(f"{refused} An administrator must run these:\n{commands}") from None
        raise Unavailable(f"Kafka failed: {cause.str().rstrip('.')}.") from error


def _partitions(kafka: Kafka, topic: Topic, existing: Mapping[Topic, int]) -> int:
    twin = next((b if a == topic else a for a, b in VERDICT_TOPICS.items() if topic in (a, b)), topic)
    return existing.get(twin, kafka.partitions) if topic.partitioned else 1


def _config(topic: Topic, limit: int | None, *, segments: bool) -> dict[str, str]:
    """Without a limit, the broker's own applies. Segments only make compaction prompt, and some services fix them."""
    config = topic.config | {"max.message.bytes": str(limit or "")}
    return {key: value for key, value in config.items() if value and (segments or not key.startswith("segment."))}


def instructions(kafka: Kafka, *, segments: bool = True) -> str:
    """The commands that create the topics and grant the rights. A cluster with a stated limit is taken as managed."""
    limit = kafka.kafka_max_record_bytes
    segments = segments and not limit
    replicas = f" --replication-factor {kafka.replication_factor}" if kafka.replication_factor > 0 else ""
    server = f"--bootstrap-server {quote(kafka.kafka or 'BROKER')}"
    if kafka.kafka_tls or kafka.kafka_username:
        server += " --command-config admin.properties"
    principal = quote(f"User:{kafka.kafka_username or 'USER'}")
    creates = [
        f"kafka-topics.sh {server} --create --if-not-exists --topic {kafka.name(topic)} "
        f"--partitions {_partitions(kafka, topic, {})}{replicas} "
        + " ".join(f"--config {key}={value}" for key, value in _config(topic, limit, segments=segments).items())
        for topic in Topic
    ]
    grants = [
        f"kafka-acls.sh {server} --add --allow-principal {principal} "
        f"--resource-pattern-type prefixed --{resource} {quote(kafka.topic_prefix)} "
        + " ".join(f"--operation {operation}" for operation in operations)
        for resource, operations in {
            "topic": ("Read", "Write", "Describe", "DescribeConfigs"),
            "group": ("Read", "Describe"),
            "transactional-id": ("Write", "Describe"),
        }.items()
    ]
    return "\n".join(creates + grants)


def _create(admin: AdminClient, kafka: Kafka, existing: Mapping[Topic, int]) -> list[str]:
    """Returns the names of those that this call created. No broker tells its policy, so it asks for less and less."""
    limits = [kafka.kafka_max_record_bytes] if kafka.kafka_max_record_bytes else _USUAL_LIMITS
    due = {kafka.name(topic): topic for topic in Topic if topic not in existing}
    created, refusals = [], []
    for limit, segments in product([*limits, None], (True, False)):
        new = [
            NewTopic(
                name,
                _partitions(kafka, topic, existing),
                kafka.replication_factor,
                config=_config(topic, limit, segments=segments),
            )
            for name, topic in due.items()
        ]
        for name, future in admin.create_topics(new, request_timeout=2 * TIMEOUT).items():
            try:
                future.result()
                created.append(name)
            except KafkaException as error:
                if error.args[0].code() in _DISLIKED:
                    refusals.append(error)
                    continue
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # Another migrate was quicker.
                    raise
            del due[name]
        if not due:
            return created
    raise refusals[-1]


def _await_all(admin: AdminClient, kafka: Kafka) -> dict[Topic, int]:
    """A client that asks before the brokers know of a topic is told that it does not exist."""
    deadline = time.monotonic() + TIMEOUT
    while len(found := _ours(kafka, admin.list_topics(timeout=TIMEOUT))) < len(Topic) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found


def _verify(admin: AdminClient, kafka: Kafka, partitions: Mapping[Topic, int]) -> None:
    for topic in Topic:
        if topic not in partitions:
            raise Refused(
                f"The topic {kafka.name(topic)} does not exist, or is hidden from us. Run `licensestream migrate`."
            )
        if partitions[topic] != (wanted := _partitions(kafka, topic, partitions)) and topic not in CHANGE_TOPICS:
            raise Refused(
                f"The topic {kafka.name(topic)} has {partitions[topic]} partitions, and must have {wanted}. "
                "A source and its verdicts have equally many; the other topics but those of changes have one."
            )
    configs = configs_of(admin, kafka, Topic)
    for topic, config in configs.items():
        if (limit := limit_in(kafka, config)) < MIN_RECORD_BYTES:
            raise Refused(
                f"The topic {kafka.name(topic)} takes records of only {limit:,} bytes. "
                f"Set max.message.bytes on it to {MIN_RECORD_BYTES} or more."
            )
        if topic in (*CHANGE_TOPICS, Topic.REJECTS):
            continue  # An operator may let these expire: nothing is rebuilt from them but their own history.
        keys = [key for key in _RETENTION if key in topic.config and key in config]
        if wrong := [key for key in keys if config[key].value != topic.config[key]]:
            has = " and ".join(f"{key}={config[key].value}" for key in wrong)
            needs = " and ".join(f"{key}={topic.config[key]}" for key in wrong)
            raise Refused(
                f"The topic {kafka.name(topic)} has {has}, which would delete records that a replay needs. "
                f"Set {needs} on it."
            )
    if warning := _unreplicated(kafka, admin.list_topics(timeout=TIMEOUT), configs):
        log.warning(warning)


def _unreplicated(kafka: Kafka, cluster: ClusterMetadata, configs: Configs) -> str | None:
    names = [name for name in map(kafka.name, Topic) if name in cluster.topics]
    lone = [name for name in names if any(len(one.replicas) == 1 for one in cluster.topics[name].partitions.values())]
    # The embedded broker is alone on this machine, and syncs each write to disk in place of replicas.
    flush = configs[Topic.LEAVES].get("flush.messages")
    is_local = len(cluster.brokers) == 1 and all(broker.host in _LOOPBACK for broker in cluster.brokers.values())
    if not lone or (is_local and flush and flush.value == "1"):
        return None
    which = f"{lone[0]} has" if len(lone) == 1 else f"{lone[0]} and {len(lone) - 1} more of our topics have"
    cure = "Add replicas" if len(cluster.brokers) > 1 else "Add brokers, and then replicas"
    return (
        f"{which} a replication factor of 1, so the loss of one broker's disk loses events. "
        f"{cure} with kafka-reassign-partitions.sh, and set LICENSESTREAM_REPLICATION_FACTOR for new topics."
    )


def replication_warning(kafka: Kafka, seconds: float = TIMEOUT) -> str | None:
    """A sentence if some topic has a single copy, unless the broker is the embedded one. Raises `Unavailable`."""
    admin, cluster = admitted(kafka.properties(), seconds)
    try:
        return _unreplicated(kafka, cluster, configs_of(admin, kafka, [Topic.LEAVES]))
    except KafkaException as error:
        raise Unavailable(f"Kafka cannot describe the topics: {error.args[0].str().rstrip('.')}.") from error


def ensure_topics(kafka: Kafka) -> list[str]:
    """Creates the topics that are missing, checks all, and returns the names of the new ones."""
    with _connected(kafka) as (admin, existing):
        created = _create(admin, kafka, existing) if len(existing) < len(Topic) else []
        _verify(admin, kafka, _await_all(admin, kafka))
    return created


def verify_topics(kafka: Kafka) -> None:
    with _connected(kafka) as (admin, existing):
        _verify(admin, kafka, existing)


def topic_ids(admin: AdminClient, kafka: Kafka) -> dict[Topic, str]:
    """Each topic's id, which changes if it is deleted and made again."""
    futures = admin.describe_topics(TopicCollection([kafka.name(topic) for topic in Topic]), request_timeout=TIMEOUT)
    assert isinstance(futures, dict)
    try:
        return {kafka.topic_of(name): str(future.result().topic_id) for name, future in futures.items()}
    except KafkaException as error:
        raise Unavailable(f"Kafka cannot describe the topics: {error.args[0].str().rstrip('.')}.") from error
