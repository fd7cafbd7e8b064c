"""The real broker and database that tests share, and each test's own part of them."""

import os
import uuid
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import psycopg

from licensestream.runtime.kafka.admin import ensure_topics
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.postgres.migrate import migrate
from licensestream.services.backend import Backend
from licensestream.services.embedded import Addresses, embedded
from tests.support.config import config


@contextmanager
def shared_servers(home):
    """Those that the environment names; else containers, if Docker answers; else the embedded services."""
    kafka, url = os.getenv("LICENSESTREAM_TEST_KAFKA"), os.getenv("LICENSESTREAM_TEST_DATABASE_URL")
    with ExitStack() as stack:
        if not (kafka and url):
            own = stack.enter_context(
                _containers()
                if _docker_answers()
                else embedded(home, kafka=not kafka, postgres=not url, on_start=lambda _: None)
            )
            kafka, url = kafka or own.kafka, url or own.database_url
        yield Addresses(kafka, url)


def _docker_answers():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def _containers():
    from testcontainers.community.kafka import KafkaContainer
    from testcontainers.community.postgres import PostgresContainer

    broker = KafkaContainer("confluentinc/cp-kafka:7.9.0").with_kraft()
    for name, value in {
        "TRANSACTION_STATE_LOG_REPLICATION_FACTOR": 1,
        "TRANSACTION_STATE_LOG_NUM_PARTITIONS": 1,
        "TRANSACTION_STATE_LOG_MIN_ISR": 1,
        "GROUP_MIN_SESSION_TIMEOUT_MS": 1000,
        "AUTO_CREATE_TOPICS_ENABLE": "false",
    }.items():
        broker.with_env(f"KAFKA_{name}", str(value))
    with broker, PostgresContainer("postgres:17", driver=None) as database:
        yield Addresses(broker.get_bootstrap_server(), database.get_connection_url())


@contextmanager
def fresh_database(servers, *, migrated=True):
    name = f"test_{uuid.uuid4().hex[:12]}"
    url = urlsplit(servers.database_url)._replace(path=f"/{name}").geturl()
    with psycopg.connect(servers.database_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    try:
        if migrated:
            with psycopg.connect(url, autocommit=True) as db:
                migrate(db)
        yield url
    finally:
        with psycopg.connect(servers.database_url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@contextmanager
def fresh_backend(servers, variables=(), *, migrated=True):
    """A topic prefix and a database that nobody else uses."""
    kafka = Kafka(kafka=servers.kafka, topic_prefix=f"test-{uuid.uuid4().hex[:12]}-", partitions=2)
    with fresh_database(servers, migrated=migrated) as url:
        try:
            if migrated:
                ensure_topics(kafka)
            yield Backend(kafka, url, config(variables))
        finally:
            admin = kafka.admin()
            if own := [name for name in admin.list_topics(timeout=30).topics if name.startswith(kafka.topic_prefix)]:
                wait(admin.delete_topics(own).values(), timeout=30)
