"""Turns a source record into its verdict record. The Faust agent and a replay both call this."""

from hashlib import blake2b
from typing import Any

from pydantic_core import to_json

from licensestream.licensing.classifier import REVISION, Classifier
from licensestream.licensing.imports import judge_slice
from licensestream.licensing.memo import Memo
from licensestream.licensing.trails import KeptTrail
from licensestream.schema.identity.ecosystems import NUGET
from licensestream.schema.identity.nuget import fold, nuget_purl
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.leaves import LeafEvent, LeafEvidence
from licensestream.schema.record import decoded
from licensestream.schema.releases import ReleaseEvent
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
_STATE_ONLY = Finding(
    classification="unknown",
    signal="none",
    reasoning="This record only says whether the version is yanked or deleted. None of its details have been seen.",
    unknown_reason="not_found",
)

Event = LeafEvent | ReleaseEvent


def decode_event(source: Topic, value: bytes) -> Event:
    return LeafEvent.decode(value) if source is Topic.LEAVES else ReleaseEvent.model_validate_json(value)


def subject_of(event: Event) -> Wanted:
    return (
        Wanted(NUGET, event.facts.id, event.facts.version) if isinstance(event, LeafEvent) else event.statement.wanted
    )


def _documents(event: Event) -> int:
    return 2 if not event.missing else 1 if event.documents else 0


def generation_of(rules: Rules) -> Generation:
    return Generation(REVISION, rules.offset)


class Judge:
    """Applies one state of the rules."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.generation = rules, generation_of(rules)
        self._trail = KeptTrail()
        self.classifier = Classifier(rules, self._trail)
        self._fields: Memo[tuple[int, tuple[int, ...]], tuple[Finding, dict[str, Any]]] = Memo(megabytes=8)

    def verdict(self, source: Topic, partition: int, offset: int, value: bytes | None) -> tuple[bytes, bytes]:
        """A key and a value. Raises `BadRecord` if `value` is no record of the source topic."""
        if source is Topic.IMPORTS:
            self._trail.take()
            return judge_slice(value or b"", self.classifier, self.generation, partition, offset)
        if source is Topic.RELEASES:
            return self.on_release(decoded(ReleaseEvent.model_validate_json, value or b""), partition, offset)
        return self.on_event(decoded(LeafEvent.decode, value or b""), partition, offset)

    def finding(self, event: Event | LeafEvidence) -> Finding:
        self._trail.take()  # What others who use the classifier have left on it.
        if isinstance(event, ReleaseEvent):
            if event.kind == "state":
                return _STATE_ONLY
            return self.classifier.of_release(event.statement, event.documents, event.missing)
        if event.facts.is_delete:
            return _DELETED
        return self.classifier.classify(event.facts, event.documents, event.missing)

    def _judged(self, event: Event | LeafEvidence) -> dict[str, Any]:
        """The fields of a verdict record that the rules decide."""
        finding = self.finding(event)
        key = id(finding), tuple(self._trail.keys)
        if (held := self._fields.get(key)) is None:  # It keeps the finding, so that no other takes its id.
            fields = finding.__dict__ | {"rests_on": sorted(set(key[1]))}
            fields["digest"] = int.from_bytes(blake2b(said := to_json(fields), digest_size=8).digest()) >> 11
            held = self._fields.keep(key, (finding, fields), len(said))
        return held[1]

    def differs(self, source: Topic, value: bytes | None, digest: int) -> bool:
        """Whether the event's verdict has another digest now."""
        try:
            event = LeafEvidence.decode(value or b"") if source is Topic.LEAVES else decode_event(source, value or b"")
        except ValueError:
            return False
        return bool(self._judged(event)["digest"] != digest)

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
            **self._judged(event),
            "listed": facts.is_listed,
            "deleted": deleted,
            "event": {
                "created": BEGINNING if deleted else facts.created or BEGINNING,
                "documents": -1 if deleted else _documents(event),
                "commit": facts.commit,
                "partition": partition,
                "offset": offset,
                "live": event.live,
                "read_at": event.read_at,
            },
            "generation": self.generation,
        }
        return f"{fold(facts.id)}/{facts.version.lower()}@{partition}:{offset}".encode(), to_json(record)

    def on_release(self, event: ReleaseEvent, partition: int, offset: int) -> tuple[bytes, bytes]:
        wanted, details = event.statement.wanted, event.kind == "details"
        record = {
            "v": 1,
            "purl": wanted.purl,
            "ecosystem": wanted.ecosystem.name,
            "name": wanted.name,
            "version": wanted.version,
            **self._judged(event),
            "listed": event.listed,
            "deleted": event.deleted,
            "event": {
                "created": (details and event.uploaded) or BEGINNING,
                "documents": _documents(event) if details else -1,
                "commit": event.observed_at,
                "partition": partition,
                "offset": offset,
                "live": event.live,
                "read_at": event.read_at,
            },
            "generation": self.generation,
        }
        return f"{wanted.version_key}@{partition}:{offset}".encode(), to_json(record)
