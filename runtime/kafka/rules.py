"""Writes to the rules topic."""

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.schema.rules import Override, SpdxList
from licensestream.schema.topics import Topic


def publish_rule(kafka: Kafka, rule: SpdxList | Override) -> int:
    """Returns the rule's offset. Never in a transaction: Faust's recovery would wait for the marker's offset."""
    return Sender(kafka, "rules").send([Outgoing(Topic.RULES, rule.key, rule.encode())])[0]
