import os
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest

from licensestream.producers.nuget.catalog import produce_nuget
from licensestream.runtime.kafka.admin import ensure_topics
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.run import Run
from licensestream.schema.cursors import LIVE_CURSOR, CatalogCursor
from licensestream.schema.leaves import LeafEvent
from licensestream.schema.rejects import Reject
from licensestream.schema.topics import Topic
from tests.support.nuget import FakeNuGet
from tests.support.settled import read_settled


class Log:
    """A test's own topics on the real broker, and the catalog producer that writes them."""

    def __init__(self, kafka):
        self.kafka = kafka

    def produce(self, **settings):
        configure(**settings)
        run = Run("produce-nuget")
        produce_nuget(self.kafka, run, once=True)
        return run

    @contextmanager
    def following(self, **settings):
        configure(**{"poll_seconds": 0.05} | settings)
        run = Run("produce-nuget")
        with ThreadPoolExecutor(1) as thread:
            run.ended = thread.submit(produce_nuget, self.kafka, run, once=False)
            try:
                yield run
            finally:
                run.stopping.set()
        run.ended.result()

    def values(self, topic):
        return [message.value() for message in read_settled(self.kafka, topic)]

    def events(self):
        return [LeafEvent.decode(value) for value in self.values(Topic.LEAVES)]

    def versions(self):
        return [(event.facts.id, event.facts.version, event.live) for event in self.events()]

    def rejects(self):
        return [Reject.model_validate_json(value) for value in self.values(Topic.REJECTS)]

    def retries(self):
        latest = {message.key(): message.value() for message in read_settled(self.kafka, Topic.RETRIES)}
        return [value for value in latest.values() if value]

    def cursors(self):
        messages = read_settled(self.kafka, Topic.CURSORS)
        return [CatalogCursor.model_validate_json(m.value()) for m in messages if m.key() == LIVE_CURSOR.encode()]


def configure(**settings):
    os.environ.update({f"LICENSESTREAM_{name.upper()}": str(value) for name, value in settings.items()})


@pytest.fixture(name="configure")
def _configure():
    return configure


@pytest.fixture
def nuget():
    with FakeNuGet(page_size=5) as server:
        os.environ.update(server.environ())
        configure(since="all", missing_leaf_seconds=0.3)
        yield server


@pytest.fixture
def site():
    """A host that licence URLs name."""
    with FakeNuGet() as server:
        yield server


@pytest.fixture
def log(servers):
    kafka = Kafka(kafka=servers.kafka, topic_prefix=f"test-{uuid.uuid4().hex[:12]}-", partitions=1)
    ensure_topics(kafka)
    yield Log(kafka)
    admin = kafka.admin()
    wait(admin.delete_topics([kafka.name(topic) for topic in Topic]).values(), timeout=30)
