"""The leaf event behind a verdict. Postgres remembers where it is; Kafka holds it."""

from contextlib import closing

from licensestream.licensing.texts.documents.readable import readable_text
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import Reader
from licensestream.schema.leaves import LeafEvent
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import Evidence


def read_event(kafka: Kafka, partition: int, offset: int) -> bytes | None:
    with closing(Reader(kafka, Topic.LEAVES)) as reader:
        return reader.at(partition, offset)


def text_of(event: bytes, evidence: Evidence) -> str | None:
    documents = LeafEvent.decode(event).documents
    return next((readable_text(document) for document in documents if document.sha256 == evidence.sha256), None)
