"""`tail` and `addresses`: a first look at the public topics, and where a subscriber finds them."""

import json
import signal
from collections.abc import Iterable, Iterator
from contextlib import closing

import click
from confluent_kafka import Message, TopicPartition

from licensestream.cli.options import BACKEND, settings
from licensestream.runtime.config import Config
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import Reader, read_all
from licensestream.schema.topics import Topic
from licensestream.services.backend import connect

_PUBLIC = (Topic.VERDICTS, Topic.CHANGES, Topic.REJECTS, Topic.RELEASE_VERDICTS, Topic.RELEASE_CHANGES)


def _follow(kafka: Kafka, topic: Topic, from_start: bool) -> Iterator[Message]:
    with closing(Reader(kafka, topic)) as reader:
        ends = reader.ends()
    with closing(kafka.consumer()) as consumer:
        name = kafka.name(topic)
        consumer.assign([TopicPartition(name, number, 0 if from_start else end) for number, end in ends.items()])
        click.echo(f"Following {name}. Ctrl-C ends it.", err=True)
        while True:
            message = consumer.poll(0.5)
            if message is not None and not message.error():  # The client retries by itself.
                yield message


def _print(messages: Iterable[Message]) -> None:
    for message in messages:
        try:
            # Encoded afresh in ASCII, so that a record stays one line and cannot steer a terminal.
            click.echo(json.dumps(json.loads(message.value() or b""), separators=(",", ":")))
        except (ValueError, RecursionError):
            click.echo(f"{message.topic()}/{message.partition()}/{message.offset()} is not JSON.", err=True)


@settings(*BACKEND)
@click.command()
@click.argument("topic", type=click.Choice([topic.value for topic in _PUBLIC], case_sensitive=False))
@click.option("--from-start", is_flag=True, help="Begin with the oldest record, not with the next to arrive.")
@click.option("--once", is_flag=True, help="Print what the topic holds now, from its start, and exit.")
def tail(config: Config, topic: str, from_start: bool, once: bool) -> None:
    """Print a topic as JSON Lines. It joins no consumer group, and so moves nobody's offsets."""
    with connect(config) as backend:
        kafka = backend.kafka
        _print(read_all(kafka, Topic(topic)) if once else _follow(kafka, Topic(topic), from_start))


@settings(*BACKEND)
@click.command()
@click.option("--json", "as_json", is_flag=True, help="One object.")
@click.option("--hold", is_flag=True, help="Keep the embedded services running until Ctrl-C.")
def addresses(config: Config, as_json: bool, hold: bool) -> None:
    """Print the broker's and the database's addresses, and the public topics' names.

    The database's holds its password. Embedded services answer only while a command, such as `up`, uses them.
    """
    with connect(config) as backend:
        topics = {topic.value: backend.kafka.name(topic) for topic in _PUBLIC}
        found = {"kafka": backend.kafka.kafka, "database_url": backend.database_url}
        if as_json:
            click.echo(json.dumps(found | {"topics": topics}))
        else:
            for label, value in (found | topics).items():
                click.echo(f"{label:<16} {value}")
        if hold:
            signal.pause()
