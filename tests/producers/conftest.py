import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest

from licensestream.producers.nuget.catalog import produce_nuget
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.runtime.kafka.admin import ensure_topics
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.run import Run
from licensestream.schema.cursors import LIVE_CURSOR, CatalogCursor
from licensestream.schema.leaves import LeafEvent
from licensestream.schema.rejects import Reject
from licensestream.schema.topics import Topic
from tests.support.config import config
from tests.support.settled import read_settled


class Log:
    """A test's own topics on the real broker, and the catalog producer that writes them."""

    def __init__(self, kafka):
        self.kafka, self.config = kafka, config(since="all", missing_leaf_seconds=0.3)

    def configure(self, variables=(), **settings):
        self.config = self.config.with_variables(dict(variables)).with_settings(**settings)

    @property
    def settings(self):
        return self.config.get(CatalogSettings)

    def produce(self, **settings):
        self.configure(**settings)
        run = Run("produce-nuget")
        produce_nuget(self.kafka, self.settings, run, once=True)
        return run

    @contextmanager
    def following(self, **settings):
        self.configure(**{"poll_seconds": 0.05} | settings)
        run = Run("produce-nuget")
        with ThreadPoolExecutor(1) as thread:
            run.ended = thread.submit(produce_nuget, self.kafka, self.settings, run, once=False)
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


@pytest.fixture
def log(servers, nuget):
    kafka = Kafka(kafka=servers.kafka, topic_prefix=f"test-{uuid.uuid4().hex[:12]}-", partitions=1)
    ensure_topics(kafka)
    log = Log(kafka)
    log.configure(nuget.environ())
    yield log
    admin = kafka.admin()
    wait(admin.delete_topics([kafka.name(topic) for topic in Topic]).values(), timeout=30)
