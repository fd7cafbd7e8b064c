"""Turns a source record into its verdict record. The Faust agent and a replay both call this."""

from collections.abc import Hashable
from contextlib import suppress
from hashlib import blake2b, sha256
from typing import NamedTuple

from pydantic_core import to_json

from licensestream.licensing.classifier import REVISION, Classifier
from licensestream.licensing.imports import judge_slice
from licensestream.licensing.memo import Memo
from licensestream.licensing.trails import KeptTrail
from licensestream.schema.identity.ecosystems import NUGET
from licensestream.schema.identity.nuget import fold, nuget_purl
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.leaves import Declaration, LeafEvent
from licensestream.schema.record import BadRecord, decoded
from licensestream.schema.releases import ReleaseEvent
from licensestream.schema.rules import Rules
from licensestream.schema.timestamps import BEGINNING
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import Finding, Generation
from licensestream.streams import halves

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


class _Judged(NamedTuple):
    """What the rules and the documents put into a verdict record."""

    fields: bytes
    """JSON without its braces."""
    digest: int
    documents: int
    read_at: str | None


def _documents(event: Event) -> int:
    return 2 if not event.missing else 1 if event.documents else 0


def _record(subject: dict[str, object], judged: _Judged, state: dict[str, object]) -> bytes:
    """A VerdictRecord, without the cost of building one."""
    return b"%s,%s,%s" % (to_json(subject)[:-1], judged.fields, to_json(state)[1:])


def generation_of(rules: Rules) -> Generation:
    return Generation(REVISION, rules.offset)


class Judge:
    """Applies one state of the rules."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.generation = rules, generation_of(rules)
        self._trail = KeptTrail()
        self.classifier = Classifier(rules, self._trail)
        self._overridden = {key.name for one in rules.overrides.values() if (key := one.package_key)}
        self._leaves: Memo[Hashable, _Judged] = Memo(megabytes=16)
        self._releases: Memo[Hashable, tuple[Finding, bytes, int]] = Memo(megabytes=8)

    def verdict(self, source: Topic, partition: int, offset: int, value: bytes | None) -> tuple[bytes, bytes]:
        """A key and a value. Raises `BadRecord` if `value` is no record of the source topic."""
        if source is Topic.LEAVES:
            return self._on_leaf(*self._leaf(value or b""), partition, offset)
        if source is Topic.RELEASES:
            return self._on_release(*self._release(value or b""), partition, offset)
        self._trail.take()
        return judge_slice(value or b"", self.classifier, self.generation, partition, offset)

    def differs(self, source: Topic, value: bytes | None, digest: int) -> bool:
        """Whether the event's verdict has another digest now."""
        if source is Topic.LEAVES:
            with suppress(ValueError):
                head, fetched = halves.split(value or b"")
                if judged := self._leaves.get(self._key(halves.glance(head), fetched)):
                    return judged.digest != digest
        try:
            return (self._leaf if source is Topic.LEAVES else self._release)(value or b"")[1].digest != digest
        except BadRecord:
            return False

    def finding(self, event: Event) -> Finding:
        self._trail.take()  # What others who use the classifier have left on it.
        if isinstance(event, ReleaseEvent):
            if event.kind == "state":
                return _STATE_ONLY
            return self.classifier.of_release(event.statement, event.documents, event.missing)
        if event.facts.is_delete:
            return _DELETED
        return self.classifier.classify(event.facts, event.documents, event.missing)

    def _encoded(self, finding: Finding) -> tuple[bytes, int]:
        """For the finding that was made last."""
        said = to_json(finding.__dict__ | {"rests_on": sorted(set(self._trail.keys))})
        digest = int.from_bytes(blake2b(said, digest_size=8).digest()) >> 11
        return b'%s,"digest":%d' % (said[1:-1], digest), digest

    def _judged(self, event: LeafEvent) -> _Judged:
        return _Judged(*self._encoded(self.finding(event)), _documents(event), event.read_at)

    def _key(self, facts: Declaration | halves.Glance, fetched: bytes) -> Hashable:
        """All that a finding depends on. The package's name counts only beside documents, or for an override."""
        own = fetched != halves.NOTHING_FETCHED and (facts.id, sha256(fetched).digest())
        overridden = fold(facts.id) in self._overridden and (facts.id, facts.version)
        return facts.license_expression, facts.license_file, facts.license_url, facts.types, own, overridden

    def _leaf(self, value: bytes) -> tuple[LeafEvent, _Judged]:
        """An event that declares the same as an earlier one, with the same documents, is not read to its end."""
        try:
            head, fetched = halves.split(value)
            event = halves.read(head)
            if judged := self._leaves.get(key := self._key(event.facts, fetched)):
                return event, judged
            event = halves.joined(event, fetched)
        except ValueError:
            event = decoded(LeafEvent.decode, value)
            return event, self._judged(event)
        judged = self._judged(event)
        if not (event.documents and event.missing):  # Or its `read_at` may be its own commit.
            self._leaves.keep(key, judged, len(repr(key)), fixed_bytes=300 + len(judged.fields))
        return event, judged

    def _release(self, value: bytes) -> tuple[ReleaseEvent, _Judged]:
        finding = self.finding(event := decoded(ReleaseEvent.model_validate_json, value))
        key = id(finding), tuple(self._trail.keys)
        if (held := self._releases.get(key)) is None:  # It keeps the finding, so that no other takes its id.
            fields, digest = self._encoded(finding)
            held = self._releases.keep(key, (finding, fields, digest), len(fields))
        return event, _Judged(*held[1:], _documents(event), event.read_at)

    def _on_leaf(self, event: LeafEvent, judged: _Judged, partition: int, offset: int) -> tuple[bytes, bytes]:
        facts = event.facts
        name, version, deleted = facts.id, facts.version, facts.is_delete
        subject = {"v": 1, "purl": nuget_purl(name, version), "ecosystem": NUGET.name, "name": name, "version": version}
        state = {
            "listed": facts.is_listed,
            "deleted": deleted,
            "event": {
                "created": BEGINNING if deleted else facts.created or BEGINNING,
                "documents": -1 if deleted else judged.documents,
                "commit": facts.commit,
                "partition": partition,
                "offset": offset,
                "live": event.live,
                "read_at": judged.read_at,
            },
            "generation": self.generation,
        }
        return f"{fold(name)}/{version.lower()}@{partition}:{offset}".encode(), _record(subject, judged, state)

    def _on_release(self, event: ReleaseEvent, judged: _Judged, partition: int, offset: int) -> tuple[bytes, bytes]:
        wanted, details = event.statement.wanted, event.kind == "details"
        ecosystem, name, version = wanted
        subject = {"v": 1, "purl": wanted.purl, "ecosystem": ecosystem.name, "name": name, "version": version}
        state = {
            "listed": event.listed,
            "deleted": event.deleted,
            "event": {
                "created": (details and event.uploaded) or BEGINNING,
                "documents": judged.documents if details else -1,
                "commit": event.observed_at,
                "partition": partition,
                "offset": offset,
                "live": event.live,
                "read_at": judged.read_at,
            },
            "generation": self.generation,
        }
        return f"{wanted.version_key}@{partition}:{offset}".encode(), _record(subject, judged, state)
