"""Reads the source topics again, with plain consumers, and finds what a change of rules can affect."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from licensestream.licensing.classifier import REVISION, same_effect
from licensestream.licensing.overrides import Overrides
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import Reader, place
from licensestream.schema.identity import fold
from licensestream.schema.leaves import LeafEvent
from licensestream.schema.rules import Override, Rules, SpdxList, decode_rule
from licensestream.schema.topics import VERDICT_TOPICS, Topic
from licensestream.schema.verdicts import Generation

_WORTH_A_SEEK = 500
"""Reading past fewer records than this is quicker than asking the broker again."""


@dataclass(frozen=True)
class Scope:
    """The events to classify again. The `replays` table explains the kinds."""

    kind: Literal["packages", "matches", "all"]
    packages: tuple[str, ...] = ()
    overrides: tuple[Override, ...] = ()


class Chunk(NamedTuple):
    source: Topic
    partition: int
    records: list[tuple[int, bytes | None]]
    position: int
    """Where to carry on from."""


class RulesLog:
    """Follows the rules topic."""

    def __init__(self, kafka: Kafka) -> None:
        self._reader = Reader(kafka, Topic.RULES)
        self._position = 0
        self._seen: dict[int, SpdxList | Override | None] = {}
        self.rules = Rules()
        self.close = self._reader.close

    def refresh(self) -> Rules:
        ends = self._reader.ends()
        if ends[0] > self._position:
            for batch in self._reader.batches({0: self._position}, ends):
                for message in batch:
                    offset = place(message)[1]
                    self._seen[offset] = None
                    with suppress(ValueError):
                        rule = self._seen[offset] = decode_rule(message.value() or b"")
                        self.rules = self.rules.apply(rule, offset)
            self._position = ends[0]
        return self.rules

    def scope_since(self, generation: Generation, spdx: SpdxList) -> Scope:
        """What may have another verdict now than under `generation`, whose list was `spdx`, or under any in between."""
        offsets = range(generation.rules_offset + 1, self.rules.offset + 1)
        if generation.revision != REVISION or any(offset not in self._seen for offset in offsets):
            return Scope("all")  # A rule that compaction has removed may have been applied.
        rules = [self._seen[offset] for offset in offsets]
        if any(isinstance(rule, SpdxList) and not same_effect(spdx, rule) for rule in rules):
            return Scope("all")
        overrides = [rule for rule in rules if isinstance(rule, Override)]
        packages = tuple(sorted({fold(override.package) for override in overrides if override.package}))
        others = tuple(override for override in overrides if not override.package)
        return Scope("matches" if others else "packages", packages, others)


class Sources:
    def __init__(self, kafka: Kafka) -> None:
        self._readers = {source: Reader(kafka, source) for source in VERDICT_TOPICS}

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()

    def between(self, source: Topic, partition: int, start: int, end: int) -> Iterator[Chunk]:
        size = 1000 if source is Topic.LEAVES else 5
        for batch in self._readers[source].batches({partition: start}, {partition: end}, size):
            records = [(message.offset() or 0, message.value()) for message in batch]
            yield Chunk(source, partition, records, records[-1][0] + 1)
        yield Chunk(source, partition, [], end)

    def at(self, partition: int, offsets: Sequence[int]) -> Iterator[Chunk]:
        """The leaf events at these offsets, which are in order."""
        wanted, first = set(offsets), 0
        for last, offset in enumerate(offsets):
            if last + 1 == len(offsets) or offsets[last + 1] - offset > _WORTH_A_SEEK:
                for chunk in self.between(Topic.LEAVES, partition, offsets[first], offset + 1):
                    yield chunk._replace(records=[record for record in chunk.records if record[0] in wanted])
                first = last + 1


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
