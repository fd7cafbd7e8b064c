"""Puts what a release stored back on real servers, with every record at its old offset."""

import gzip
import json
import re
from contextlib import closing
from pathlib import Path

from confluent_kafka import TopicPartition

from licensestream.runtime.kafka.admin import ensure_topics
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.schema.topics import Topic
from tests.support.waiting import eventually

RELEASES = sorted(path.name.removesuffix(".json.gz") for path in Path(__file__).with_name("stored").iterdir())


def thawed(release, catalog="http://registry.example"):
    """`catalog` takes the place of the one that the release followed."""
    text = gzip.decompress(Path(__file__).with_name("stored").joinpath(f"{release}.json.gz").read_bytes()).decode()
    overdue = re.sub(r'(\\"due\\":\\")\d{4}-\d\d-\d\d', r"\g<1>2024-01-03", text)  # Whatever this machine's clock says.
    return json.loads(overdue.replace("http://registry.example", catalog))


def _refill(kafka, plain, transactional, partition):
    """An offset without a record held a marker. A transaction puts one there again, and an aborted one fills two."""
    topic, number, cluster = Topic(partition["topic"]), partition["partition"], Offsets(kafka)

    def transact(key, value, finish, end):
        transactional.begin_transaction()
        transactional.produce(kafka.name(topic), value, key, number)
        assert transactional.flush(60) == 0
        finish(60)
        eventually(lambda: cluster.ends([topic])[topic, number] == end)

    offsets = [offset for offset, *_ in partition["records"]] + [partition["end"]]
    for (offset, key, value), following in zip(partition["records"], offsets[1:], strict=True):
        if (following - offset) % 2:
            plain.produce(kafka.name(topic), value, key, number)
            assert plain.flush(60) == 0
        else:
            transact(key, value, transactional.commit_transaction, offset + 2)
        for end in reversed(range(following, offset + 2, -2)):
            transact(key, "", transactional.abort_transaction, end)
    assert cluster.ends([topic])[topic, number] == partition["end"]


def restore_topics(kafka, stored):
    ensure_topics(kafka)
    plain = kafka.producer({"linger.ms": 0})
    transactional = kafka.producer({"transactional.id": kafka.name("restore"), "retry.backoff.ms": 10})
    transactional.init_transactions(60)
    for partition in stored["partitions"]:
        _refill(kafka, plain, transactional, partition)
    for group in ("stream", "sink"):
        offsets = [
            TopicPartition(kafka.name(one["topic"]), one["partition"], one["groups"][group])
            for one in stored["partitions"]
            if group in one["groups"]
        ]
        with closing(kafka.consumer(group)) as consumer:
            consumer.commit(offsets=offsets, asynchronous=False)


def restore_database(backend, stored):
    """Only the topics' ids are edited, since a broker chooses those itself."""
    with backend.database() as db:
        db.execute(stored["database"].replace("SET transaction_timeout = 0;", "").encode())  # New in Postgres 17.
        for topic, topic_id in Offsets(backend.kafka).ids().items():
            db.execute("UPDATE public.sink_offsets SET topic_id = %s WHERE topic = %s", [topic_id, topic.value])
