"""Which events a change of rules can affect."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from licensestream.licensing.classifier import REVISION, same_effect
from licensestream.licensing.overrides import Overrides
from licensestream.runtime.kafka.rules import RulesLog
from licensestream.schema.identity.nuget import fold
from licensestream.schema.leaves import LeafEvent
from licensestream.schema.rules import Override, SpdxList
from licensestream.schema.verdicts import Generation
from licensestream.streams.replay.sources import Chunk


@dataclass(frozen=True)
class Scope:
    """The events to classify again. The `replays` table explains the kinds."""

    kind: Literal["packages", "matches", "all"]
    packages: tuple[str, ...] = ()
    overrides: tuple[Override, ...] = ()


def scope_since(log: RulesLog, generation: Generation, spdx: SpdxList) -> Scope:
    """What may have another verdict now than under `generation`, whose list was `spdx`, or under any in between."""
    rules = log.since(generation.rules_offset) if generation.revision == REVISION else None
    if rules is None or any(isinstance(rule, SpdxList) and not same_effect(spdx, rule) for rule in rules):
        return Scope("all")
    overrides = [rule for rule in rules if isinstance(rule, Override)]
    packages = tuple(sorted({fold(override.package) for override in overrides if override.package}))
    others = tuple(override for override in overrides if not override.package)
    return Scope("matches" if others else "packages", packages, others)


def matching(chunks: Iterator[Chunk], scope: Scope) -> Iterator[Chunk]:
    """Leaves only the events of the scope's packages, and those that its overrides apply or applied to."""
    overrides, packages = Overrides(scope.overrides), set(scope.packages)

    def matches(value: bytes | None) -> bool:
        try:
            event = LeafEvent.decode(value or b"")
        except ValueError:
            return False
        urls = [event.facts.license_url, *(document.final_url for document in event.documents)]
        return (
            fold(event.facts.id) in packages
            or any(overrides.for_url(url) for url in urls if url)
            or any(document.sha256 in overrides.by_hash for document in event.documents)
        )

    for chunk in chunks:
        yield chunk._replace(records=[record for record in chunk.records if matches(record[1])])
