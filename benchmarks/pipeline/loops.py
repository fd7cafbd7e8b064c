"""Bare loops: the least that each stage could do. Each returns events a second."""

import asyncio
import json
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from confluent_kafka import TopicPartition

from benchmarks.server import Served
from licensestream.registries.http.client import Http
from licensestream.registries.http.settings import HttpSettings
from licensestream.runtime.kafka.reading import read_all
from licensestream.schema.leaves import LeafEvent
from licensestream.schema.topics import Topic
from licensestream.services.backend import Backend
from licensestream.sinks.rows import COLUMNS, decode, one_per_version
from licensestream.sinks.tables.verdicts import INCOMING_TYPES, TEMP_TABLES

_UPSERT = f"""
INSERT INTO bare AS b SELECT * FROM incoming ON CONFLICT (package, version_order) DO UPDATE
SET ({", ".join(COLUMNS)}) = ROW(excluded.*) WHERE excluded.state_commit > b.state_commit
"""


def fetch(served: Served) -> float:
    """Every page and leaf, 50 at once with our client, and no licence file."""

    async def work() -> None:
        async with Http(HttpSettings()) as http:

            async def drain(urls: Iterator[str]) -> None:
                for url in urls:
                    await http.read(url, limit=2**24, patient=True)

            for page in json.loads(await http.read(f"{served.base}/v3/catalog/index.json", limit=2**24))["items"]:
                urls = iter([item["@id"] for item in json.loads(await http.read(page["@id"], limit=2**24))["items"]])
                await asyncio.gather(*(drain(urls) for _ in range(50)))

    began = time.perf_counter()
    asyncio.run(work())
    return served.events / (time.perf_counter() - began)


def consume(backend: Backend, events: int) -> float:
    """Consumes each leaf event, validates it, and produces a record of a verdict's size to a spare topic."""
    kafka = backend.kafka
    producer, target, left, began = kafka.producer(), kafka.name(Topic.RETRIES), events, 0.0
    with closing(kafka.consumer("bare")) as consumer:
        consumer.assign([TopicPartition(kafka.name(Topic.LEAVES), number, 0) for number in range(kafka.partitions)])
        while left > 0:
            messages = consumer.consume(min(left, 1000), 1)
            began = began or time.perf_counter()
            for message in messages:
                value = message.value() or b""
                LeafEvent.decode(value)
                producer.produce(target, value[:500], message.key())
            producer.poll(0)
            left -= len(messages)
        producer.flush()
        return events / (time.perf_counter() - began)


def upsert(backend: Backend) -> float:
    """COPY and a guarded upsert of rows that are decoded already, 5,000 to a transaction, into a table of its own."""
    messages, seconds, count = read_all(backend.kafka, Topic.VERDICTS), 0.0, 0
    with backend.database() as db:
        db.execute(TEMP_TABLES)
        db.execute("CREATE TABLE bare (LIKE incoming, PRIMARY KEY (package, version_order))")
        while batch := [decode(message.value() or b"") for message in islice(messages, 5000)]:
            rows, began = one_per_version(batch), time.perf_counter()
            with db.transaction():
                with db.cursor().copy("COPY incoming FROM STDIN (FORMAT BINARY)") as copy:
                    copy.set_types(INCOMING_TYPES)
                    for row in rows:
                        copy.write_row(row[:-1])
                db.execute(_UPSERT)
            seconds, count = seconds + time.perf_counter() - began, count + len(batch)
        db.execute("DROP TABLE bare")
    return count / seconds
