"""Turns a source record into its verdict record. The Faust agent and a replay both call this."""

from pydantic_core import to_json

from licensestream.licensing.classifier import REVISION, Classifier
from licensestream.licensing.imports import judge_slice
from licensestream.schema.identity.ecosystems import NUGET
from licensestream.schema.identity.nuget import fold, nuget_purl
from licensestream.schema.leaves import LeafEvent
from licensestream.schema.record import decoded
from licensestream.schema.rules import Rules
from licensestream.schema.timestamps import BEGINNING
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import Finding, Generation

_DELETED = Finding(
    classification="unknown",
    signal="none",
    reasoning="The catalog deleted this version, and none of its details have been seen.",
    unknown_reason="not_found",
)


def generation_of(rules: Rules) -> Generation:
    return Generation(REVISION, rules.offset)


class Judge:
    """Applies one state of the rules."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.generation = rules, generation_of(rules)
        self._classifier = Classifier(rules)

    def verdict(self, source: Topic, partition: int, offset: int, value: bytes | None) -> tuple[bytes, bytes]:
        """A key and a value. Raises `BadRecord` if `value` is no record of the source topic."""
        if source is Topic.IMPORTS:
            return judge_slice(value or b"", self._classifier, self.generation, partition, offset)
        return self.on_event(decoded(LeafEvent.decode, value or b""), partition, offset)

    def finding(self, event: LeafEvent) -> Finding:
        if event.facts.is_delete:
            return _DELETED
        return self._classifier.classify(event.facts, event.documents, event.missing)

    def on_event(self, event: LeafEvent, partition: int, offset: int) -> tuple[bytes, bytes]:
        facts = event.facts
        deleted = facts.is_delete
        # A VerdictRecord, without the cost of building one.
        record = {
            "v": 1,
            "purl": nuget_purl(facts.id, facts.version),
            "ecosystem": NUGET.name,
            "name": facts.id,
            "version": facts.version,
            **self.finding(event).__dict__,
            "listed": facts.is_listed,
            "deleted": deleted,
            "event": {
                "created": BEGINNING if deleted else facts.created or BEGINNING,
                "documents": -1 if deleted else 2 if not event.missing else 1 if event.documents else 0,
                "commit": facts.commit,
                "partition": partition,
                "offset": offset,
                "live": event.live,
                "read_at": event.read_at,
            },
            "generation": self.generation,
        }
        return f"{fold(facts.id)}/{facts.version.lower()}@{partition}:{offset}".encode(), to_json(record)
