"""Which events a change of rules can affect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from licensestream.licensing.classifier import REVISION, Classifier, same_effect
from licensestream.licensing.overrides import Overrides
from licensestream.runtime.kafka.rules import RulesLog
from licensestream.schema.leaves import Document, LeafEvent
from licensestream.schema.rules import Override, SpdxList
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import Generation
from licensestream.streams.judge import Event, decode_event, subject_of
from licensestream.streams.replay.sources import Chunk


@dataclass(frozen=True)
class Scope:
    """The events to classify again. The `replays` table explains the kinds."""

    kind: Literal["packages", "matches", "all"]
    packages: tuple[str, ...] = ()
    """As they are stored."""
    overrides: tuple[Override, ...] = ()


def scope_since(log: RulesLog, generation: Generation, spdx: SpdxList) -> Scope:
    """What may have another verdict now than under `generation`, whose list was `spdx`, or under any in between."""
    rules = log.since(generation.rules_offset) if generation.revision == REVISION else None
    if rules is None or any(isinstance(rule, SpdxList) and not same_effect(spdx, rule) for rule in rules):
        return Scope("all")
    overrides = [rule for rule in rules if isinstance(rule, Override)]
    packages = tuple(sorted({key.stored for override in overrides if (key := override.package_key)}))
    others = tuple(override for override in overrides if not override.package)
    return Scope("matches" if others else "packages", packages, others)


def _evidence(event: Event, classifier: Classifier) -> tuple[list[str | None], list[Document]]:
    own: tuple[Sequence[str | None], Sequence[Document]]
    own = ([event.facts.license_url], []) if isinstance(event, LeafEvent) else classifier.evidence_in(event.statement)
    return [*own[0], *(document.final_url for document in event.documents)], [*own[1], *event.documents]


def matching(chunks: Iterator[Chunk], scope: Scope, classifier: Classifier) -> Iterator[Chunk]:
    """Leaves only the events of the scope's packages, and those that its overrides apply or applied to."""
    overrides, packages = Overrides(scope.overrides), set(scope.packages)

    def matches(source: Topic, value: bytes | None) -> bool:
        try:
            event = decode_event(source, value or b"")
        except ValueError:
            return False
        urls, documents = _evidence(event, classifier)
        return (
            subject_of(event).key.stored in packages
            or any(overrides.for_url(url) for url in urls if url)
            or any(document.sha256 in overrides.by_hash for document in documents)
        )

    for chunk in chunks:
        yield chunk._replace(records=[record for record in chunk.records if matches(chunk.source, record[1])])
