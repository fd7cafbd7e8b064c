"""Records of several megabytes, on topics that take half of one."""

import json
import random
from contextlib import closing
from dataclasses import replace

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from licensestream.queries.answers.sources import raw_record, text_of
from licensestream.runtime.kafka.admin import ensure_topics
from licensestream.runtime.kafka.decisions import publish_decision
from licensestream.runtime.kafka.output import Output
from licensestream.runtime.kafka.pointers import MARK, Pointer
from licensestream.runtime.kafka.reading import read_all
from licensestream.runtime.kafka.rules import publish_rule, read_rules
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.runtime.kafka.splitting import Splitter
from licensestream.runtime.kafka.transactions import Publisher
from licensestream.runtime.rejects import RejectRun, RejectSettings
from licensestream.runtime.run import Run
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.imports import Checkpoint, Slice
from licensestream.schema.leaves import Document, LeafEvent, raw_leaf
from licensestream.schema.projects import Affected, Alert, Project, Use
from licensestream.schema.record import BadRecord
from licensestream.schema.rejects import Reject
from licensestream.schema.releases import ReleaseEvent, Statement
from licensestream.schema.rules import Override
from licensestream.schema.timestamps import now
from licensestream.schema.topics import FRAMING_BYTES, MIN_RECORD_BYTES, VERDICT_TOPICS, Topic
from licensestream.schema.verdicts import VerdictRecord
from licensestream.sinks.tables import alerts
from licensestream.streams.relay import Relay
from licensestream.streams.replay.sources import Sources
from tests.support.config import configured
from tests.support.seed import MIT
from tests.support.servers import fresh_backend
from tests.support.settled import read_settled
from tests.support.topics import JUDGE, classes, leaf, put, query, records, sink_all, spdx_with
from tests.support.waiting import eventually

NOISE = random.Random(1).randbytes(800_000).hex()  # Too large even once it is compressed.
RESTRICTED = f"{MIT}\nCommercial use is prohibited."


@pytest.fixture(scope="module")
def small(servers):
    """Only the broker knows the limit."""
    with fresh_backend(servers) as large:
        kafka = large.kafka.model_copy(update={"topic_prefix": f"{large.kafka.topic_prefix}small-", "partitions": 1})
        ensure_topics(kafka.model_copy(update={"kafka_max_record_bytes": MIN_RECORD_BYTES}))
        yield configured(replace(large, kafka=kafka), {}, keep_raw=True)


def stored(kafka, topic):
    return read_settled(kafka, topic, joined=False)


def judge_all(kafka):
    """As the stream does: from the records as the topics hold them."""
    relay = Relay(kafka, Run("stream"), RejectRun(RejectSettings()))
    for topic in VERDICT_TOPICS:
        relay.send(JUDGE, topic, 0, [(one.offset(), one.value()) for one in stored(kafka, topic)])
    relay.flush()


def test_large_events_get_the_verdicts_of_whole_ones_and_keep_their_records(small):
    kafka = small.kafka
    key, event = leaf("Acme.Big", "1.0.0", None, text=RESTRICTED, description=NOISE)
    release = ReleaseEvent(
        live=True,
        observed_at=now(),
        statement=Statement(ecosystem="npm", name="big", version="1.0.0", expression="SEE LICENSE IN L"),
        documents=[Document(origin="declared_file", location="L", text=RESTRICTED)],
        raw=NOISE,
    )
    rows = [(NOISE[at : at + 400], "1.0.0", "BUSL-1.1") for at in range(0, len(NOISE), 400)]
    whole = {
        Topic.LEAVES: event,
        Topic.RELEASES: release.encode(),
        Topic.IMPORTS: Slice(origin="0.csv:1", purl_type="npm", versions=rows).encode(),
    }
    cursor = Checkpoint(name="license-db/a", source=NOISE, format="v1", purl_type="npm", holds="versions")
    with Publisher(kafka, "large", Run("test")) as publisher:
        assert not publisher.publish(
            [Outgoing(t, key, whole[t], "here") for t in (Topic.LEAVES, Topic.IMPORTS)], cursor
        )
        assert publisher.cursors() == {"large": cursor.encode()}
    Sender(kafka, "test").send([Outgoing(Topic.RELEASES, release.key, release.encode(), "here")])

    judge_all(kafka)
    with closing(Sources(kafka)) as replayed:
        for topic, value in whole.items():
            [pointer], [verdict] = stored(kafka, topic), read_all(kafka, VERDICT_TOPICS[topic])
            assert verdict.value() == JUDGE.verdict(topic, 0, 0, value)[1]
            assert next(replayed.between(topic, 0, 0, 1)).records == [(0, value)]
            with pytest.raises(BadRecord):  # What a worker that knows no pointers does.
                JUDGE.verdict(topic, 0, 0, pointer.value())
    assert raw_record(kafka, Topic.LEAVES, 0, 0) == raw_leaf(event)
    assert raw_record(kafka, Topic.RELEASES, 0, 0) == NOISE.encode()
    evidence = VerdictRecord.model_validate(records(small, Topic.VERDICTS)[0]).evidence
    assert text_of(kafka, Topic.LEAVES, 0, 0, evidence) == LeafEvent.decode(event).documents[0].text

    uses = [Use(purl=f"pkg:npm/p{NOISE[at : at + 60]}@1.0.0", private=True) for at in range(0, 1_200_000, 60)]
    project = Project(name="large", recorded_at=now(), packages=uses)
    Sender(kafka, "test").send([Outgoing(Topic.PROJECTS, project.key, project.encode())])
    affected = [Affected(project=use.purl) for use in uses]
    with small.database() as db:
        alerts.announce(db, [Alert(id="a", revision=1, kind="relicensing", at=now(), projects=affected)])
    sink_all(small)
    assert classes(small) == {"Acme.Big@1.0.0": "proprietary", "big@1.0.0": "proprietary"}
    assert query(small, "SELECT leaf->>'description' FROM leaves") == [(NOISE,)]
    assert query(small, "SELECT count(*) FROM used") == [(20_000,)]
    assert [len(alert["projects"]) for alert in records(small, Topic.ALERTS)] == [20_000]
    assert not records(small, Topic.REJECTS)


def test_records_around_the_limit_arrive_whole_and_in_order(small):
    edge = MIN_RECORD_BYTES - FRAMING_BYTES - 1
    values = [random.Random(size).randbytes(size) for size in (edge - 1, edge, edge + 1, 9, 750_000, 300_000, 300_000)]
    Sender(small.kafka, "test").send(Outgoing(Topic.RETRIES, b"k", value) for value in values)
    assert [one.value() for one in read_all(small.kafka, Topic.RETRIES)] == values
    assert [n for n, one in enumerate(stored(small.kafka, Topic.RETRIES)) if one.value().startswith(MARK)] == [2, 4]


def test_a_rule_that_cannot_be_split_is_refused_and_nothing_is_written(small):
    with pytest.raises(Refused, match=r"cannot be split\. Raise that topic's max\.message\.bytes"):
        publish_rule(small.kafka, spdx_with(NOISE))
    override = Override(id="a", package="A", license="MIT", author="a", reason="r", created_at=now())
    with pytest.raises(Refused, match="Shorten it"):
        publish_decision(small.kafka, override.model_copy(update={"reason": NOISE}))
    assert read_rules(small.kafka).offset == -1


def test_a_setting_outranks_the_topics_and_lost_parts_and_cut_rejects_say_so(backend):
    kafka = backend.kafka.model_copy(update={"kafka_max_record_bytes": MIN_RECORD_BYTES})
    Sender(kafka, "test").send([Outgoing.of_reject(Reject(stage="test", origin=NOISE, reason="No leaf"))])
    lost = [Pointer(parts=[offset], size=600_000, sha256="0").encode() for offset in (0, 99)]
    put(backend, Topic.PARTS, [(b"other", b"other")])
    put(backend, Topic.LEAVES, [(b"a", value) for value in lost], 0)
    judge_all(kafka)
    cut, *gone = records(backend, Topic.REJECTS)
    assert cut["origin"] == f"{NOISE[:2000]}… (1,598,000 more characters are not kept)"
    assert ["parts, which no longer holds them" in one["reason"] for one in gone] == [True, True]
    with pytest.raises(Unavailable, match="is not kept: its 600,000 bytes"):
        raw_record(kafka, Topic.LEAVES, 0, 0)


def test_a_limit_that_falls_under_a_record_on_its_way_does_not_wedge_the_output(backend):
    kafka = backend.kafka.model_copy(update={"kafka_properties": {"linger.ms": 30_000, "batch.size": 10**7}})
    entry = ConfigEntry("max.message.bytes", "500000", incremental_operation=AlterConfigOpType.SET)
    topic, admin = ConfigResource("topic", kafka.name(Topic.ALERTS), incremental_configs=[entry]), kafka.admin()
    admin.incremental_alter_configs([topic])[topic].result()
    eventually(lambda: admin.describe_configs([topic])[topic].result()["max.message.bytes"].value == "500000")
    output, values = Output(kafka, Run("test")), [json.dumps(text).encode() for text in (NOISE, "small")]
    for value in values:
        output._produce(Topic.ALERTS, b"k", value, -1)  # As after a check that the old limit passed.
    output.flush()
    assert sorted(one.value() for one in read_all(kafka, Topic.ALERTS)) == sorted(values)


def test_parts_left_by_a_writer_that_died_before_their_pointer_do_no_harm(small):
    kafka, (key, event) = small.kafka, leaf("Acme.Twice", "1.0.0", "MIT", description=NOISE)
    before = [one.value() for one in read_all(kafka, Topic.LEAVES)]
    Splitter(kafka).fit(Topic.LEAVES, key, event)
    assert [one.value() for one in read_all(kafka, Topic.LEAVES)] == before
    Sender(kafka, "test").send([Outgoing(Topic.LEAVES, key, event)])
    assert [one.value() for one in read_all(kafka, Topic.LEAVES)] == [*before, event]
