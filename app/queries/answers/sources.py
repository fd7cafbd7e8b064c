"""The event behind a verdict. Postgres remembers where it is; Kafka holds it."""

from contextlib import closing

from licensestream.licensing.classifier import Classifier
from licensestream.licensing.texts.documents.readable import readable_text
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import Reader
from licensestream.schema.leaves import LeafEvent, raw_leaf
from licensestream.schema.releases import ReleaseEvent
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import Evidence


def _read(kafka: Kafka, topic: Topic, partition: int, offset: int) -> bytes | None:
    with closing(Reader(kafka, topic)) as reader:
        return reader.at(partition, offset)


def raw_record(kafka: Kafka, topic: Topic, partition: int, offset: int) -> bytes | None:
    """The registry's own."""
    if not (value := _read(kafka, topic, partition, offset)):
        return None
    return raw_leaf(value) if topic is Topic.LEAVES else ReleaseEvent.model_validate_json(value).raw.encode() or None


def text_of(kafka: Kafka, topic: Topic, partition: int, offset: int, evidence: Evidence) -> str | None:
    if not (value := _read(kafka, topic, partition, offset)):
        return None
    if topic is Topic.LEAVES:
        documents = LeafEvent.decode(value).documents
    else:
        event = ReleaseEvent.model_validate_json(value)
        documents = (*event.documents, *Classifier.bundled().evidence_in(event.statement)[1])
    return next((readable_text(document) for document in documents if document.sha256 == evidence.sha256), None)
