"""Puts records on a backend's topics, reads them back, and runs a sink in this process."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from licensestream.licensing.spdx.index import bundled_list
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.kafka.rules import publish_rule
from licensestream.runtime.postgres.progress import behind, sink_positions
from licensestream.runtime.run import Run
from licensestream.schema.leaves import Document, Leaf, LeafEvent
from licensestream.schema.rules import Override, Rules
from licensestream.schema.timestamps import now
from licensestream.schema.topics import Topic
from licensestream.services.pipeline import drain, stream_and_sink
from licensestream.sinks.settings import SinkSettings, topics_read
from licensestream.sinks.sink import run_sink
from licensestream.streams.judge import Judge
from tests.support.settled import read_settled
from tests.support.waiting import eventually

JUDGE = Judge(Rules(bundled_list(), offset=0))


def leaf(name, version, expression="MIT", *, live=True, commit=None, text=None, linked=(), missing=(), **fields):
    """The key and value of a leaf event. `text` is that of a declared licence file; `linked` are further documents."""
    document = {"id": name, "version": version, "catalog:commitTimeStamp": commit or now(), "listed": True}
    document |= {"created": "2024-01-01T00:00:00Z", "licenseExpression": expression}
    document |= {"licenseFile": "LICENSE"} if text or missing else {}
    raw = json.dumps(document | fields).encode()
    documents = [Document(origin="declared_file", location="LICENSE", text=text)] if text else []
    event = LeafEvent(
        live=live, url="http://127.0.0.1/leaf", facts=Leaf.parse(raw), documents=[*documents, *linked], missing=missing
    )
    return event.key, event.encode_with(raw)


def deletion(name, version, **fields):
    return leaf(name, version, None, **{"@type": "PackageDelete"}, **fields)


def spdx_with(version="9.9", **approved):
    """The bundled list, with some licences' approval changed."""
    licenses = [
        e.model_copy(update={"osi_approved": approved.get(e.id, e.osi_approved)}) for e in bundled_list().licenses
    ]
    return bundled_list().model_copy(update={"licenses": tuple(licenses), "version": version})


def put_spdx(backend, spdx=None):
    return publish_rule(backend.kafka, spdx or bundled_list())


def put_override(backend, license, removed=False, **target):
    name = "/".join(target.values())
    rule = Override(id=name, license=license, author="a", reason="r", created_at=now(), removed=removed, **target)
    return publish_rule(backend.kafka, rule)


def put(backend, topic, records, partition=-1):
    producer = backend.kafka.producer()
    for key, value in records:
        producer.produce(backend.kafka.name(topic), value, key, partition)
    assert producer.flush(60) == 0


def put_verdicts(backend, leaves, first=0, judge=JUDGE):
    """The verdicts that these events would get at offsets from `first` of partition 0."""
    put(backend, Topic.VERDICTS, [judge.verdict(Topic.LEAVES, 0, n, v) for n, (_, v) in enumerate(leaves, first)], 0)


@contextmanager
def transaction(backend, producer=None, *, abort=False):
    """Yields a function that sends leaf events to partition 0."""
    if producer is None:
        producer = backend.kafka.producer({"transactional.id": backend.kafka.name("test")})
        producer.init_transactions(60)
    producer.begin_transaction()
    yield lambda key, value: producer.produce(backend.kafka.name(Topic.LEAVES), value, key, 0)
    producer.flush(60)
    producer.abort_transaction(60) if abort else producer.commit_transaction(60)


def records(backend, topic):
    """By partition, since a reader gets the partitions in any order."""
    messages = sorted(read_settled(backend.kafka, topic), key=lambda message: message.partition())
    return [json.loads(message.value()) for message in messages]


def query(backend, sql, *parameters):
    with backend.database() as db:
        cursor = db.execute(sql, parameters or None)
        return cursor.fetchall() if cursor.description else None


def classes(backend):
    return dict(query(backend, "SELECT name || '@' || version, classification FROM versions"))


def sunk(backend):
    """Whether the sink has nothing left to read, compare or publish."""
    ends = Offsets(backend.kafka).ends(topics_read(backend.config.get(SinkSettings).keep_raw))
    with backend.database() as db:
        return not behind(sink_positions(db), ends) and not db.execute("SELECT FROM outbox").rowcount


@contextmanager
def sink_running(backend):
    """Yields a function that waits for the sink to catch up, and raises the sink's error if it has one."""
    run = Run("sink")
    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(run_sink, backend.kafka, backend.config.get(SinkSettings), backend.database, run)

        def caught_up(also=lambda: True):
            eventually(lambda: (work.done() and work.result()) or (also() and sunk(backend)))

        try:
            yield caught_up
        finally:
            run.stopping.set()
        work.result()


def sink_all(backend):
    with sink_running(backend) as caught_up:
        caught_up(lambda: not query(backend, "SELECT 1 FROM unsettled"))


@contextmanager
def pipeline_running(backend):
    """With an SPDX list, and the stream and the sink as processes."""
    put_spdx(backend)
    with stream_and_sink(backend):
        drain(backend)
        yield backend
