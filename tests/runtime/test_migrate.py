from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.cimpl import NewTopic

from licensestream.runtime.kafka.admin import ensure_topics, instructions, replication_warning, verify_topics
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.schema.errors import Refused
from licensestream.schema.topics import Topic
from licensestream.services.backend import Backend
from tests.support.cli import Cli
from tests.support.servers import fresh_backend
from tests.support.waiting import eventually


@pytest.fixture
def empty(servers):
    with fresh_backend(servers, migrated=False) as backend:
        yield backend


def create(kafka, topic, partitions, config):
    admin = kafka.admin()
    admin.create_topics([NewTopic(kafka.name(topic), partitions, config=config)])[kafka.name(topic)].result()
    eventually(lambda: kafka.name(topic) in admin.list_topics(timeout=30).topics)


def test_migrations_are_safe_to_run_several_at_once(empty):
    with pytest.raises(Refused, match="Run `licensestream migrate`"):
        verify_topics(empty.kafka)
    with ThreadPoolExecutor(4) as pool:
        claimed = [name for names in pool.map(Backend.migrate, [empty] * 4) for name in names]
    with empty.database() as db:
        scripts = [name for (name,) in db.execute("SELECT name FROM migrations")]
    assert scripts
    assert sorted(claimed) == sorted(scripts + [empty.kafka.name(topic) for topic in Topic])
    assert empty.migrate() == []


def test_a_start_refuses_leaves_that_would_expire(empty, tmp_path):
    create(empty.kafka, Topic.LEAVES, 2, {"retention.ms": "604800000", "retention.bytes": "1000000000"})
    message = (
        f"The topic {empty.kafka.name(Topic.LEAVES)} has retention.ms=604800000 and retention.bytes=1000000000, "
        "which would delete records that a replay needs. Set retention.ms=-1 and retention.bytes=-1 on it."
    )
    with Cli(empty, tmp_path) as cli:
        for command in ("migrate", "produce nuget --once"):
            refused = cli(*command.split(), check=False)
            assert (refused.returncode, refused.stderr) == (2, f"Error: {message}\n")


@pytest.mark.parametrize(
    ("topic", "partitions", "config", "message"),
    [
        (Topic.LEAVES, 2, {"cleanup.policy": "compact", "retention.ms": "-1"}, "Set cleanup.policy=delete on it"),
        (Topic.CURSORS, 1, {"cleanup.policy": "compact,delete"}, "Set cleanup.policy=compact on it"),
        (Topic.RULES, 3, {"cleanup.policy": "compact"}, "has 3 partitions, and must have 1"),
        (Topic.REJECTS, 1, {"max.message.bytes": "100000"}, "only 100,000 bytes. Set max.message.bytes on it"),
        (Topic.PARTS, 1, {"retention.ms": "1000000"}, "Set retention.ms=-1 on it"),
    ],
)
def test_a_topic_that_would_lose_records_is_refused(empty, topic, partitions, config, message):
    create(empty.kafka, topic, partitions, config)
    with pytest.raises(Refused, match=message):
        ensure_topics(empty.kafka)


def test_an_administrators_own_choices_are_kept(empty):
    create(empty.kafka, Topic.LEAVES, 3, Topic.LEAVES.config)
    create(empty.kafka, Topic.REJECTS, 1, {"retention.ms": "604800000"})
    ensure_topics(empty.kafka)
    listed = empty.kafka.admin().list_topics(timeout=30).topics
    assert len(listed[empty.kafka.name(Topic.VERDICTS)].partitions) == 3


def test_printed_commands_ask_for_the_stated_limit_or_leave_it_to_the_broker():
    stated = instructions(Kafka(kafka_max_record_bytes=1_000_000))
    assert stated.count("--config max.message.bytes=1000000") == len(Topic) and "segment." not in stated
    assert "max.message.bytes" not in instructions(Kafka())


@pytest.mark.parametrize("flush", ["1", "1000"])
def test_a_single_copy_is_warned_of_unless_a_lone_local_broker_syncs_every_write(empty, caplog, flush):
    create(empty.kafka, Topic.LEAVES, 2, Topic.LEAVES.config | {"flush.messages": flush})
    ensure_topics(empty.kafka)
    verify_topics(empty.kafka)
    warning = replication_warning(empty.kafka)
    assert warning is None if flush == "1" else "a replication factor of 1" in warning
    logged = [one.message for one in caplog.records if one.name.endswith("kafka.admin")]
    assert logged == ([warning] * 2 if warning else [])


def test_more_replicas_than_brokers_names_the_setting(empty):
    with pytest.raises(Refused, match="LICENSESTREAM_REPLICATION_FACTOR"):
        ensure_topics(empty.kafka.model_copy(update={"replication_factor": 99}))
