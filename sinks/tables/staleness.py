"""Notes the packages whose verdicts come from a worker that was late with new rules."""

from collections.abc import Sequence
from typing import NamedTuple

from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.locks import Lock
from licensestream.runtime.postgres.progress import IMPORTS, mark_stale
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import Generation
from licensestream.sinks.batches import Entry


class _Replay(NamedTuple):
    generation: Generation
    scope: str
    packages: frozenset[str]
    keys: frozenset[int]
    published: dict[str, int]

    def missed(self, topic: Topic, entry: Entry) -> bool:
        """Whether this replay would have corrected the verdict, had it come sooner."""
        row = entry.item
        if (row.revision, row.rules_offset) >= self.generation:
            return False
        if self.scope in ("differing", "all"):
            return entry.offset >= self.published.get(f"{topic}/{entry.partition}", 0)
        matches = self.scope == "matches" and (row.rests_on is None or not self.keys.isdisjoint(row.rests_on))
        return matches or row.package in self.packages


def _later_than(db: Database, generation: tuple[int, int]) -> list[_Replay]:
    # Under the lock, a replay either sees this batch's rows, or is seen here.
    Lock.REPLAY_START.hold(db, shared=True)
    rows = db.execute(
        "SELECT revision, rules_offset, scope, packages, keys, published FROM replays "
        "WHERE complete AND (revision, rules_offset) > (%s, %s) "
        "AND id >= (SELECT max(id) FROM replays WHERE complete AND scope = 'all')",
        generation,
    )
    return [_Replay(Generation(*row[:2]), row[2], frozenset(row[3]), frozenset(row[4]), row[5]) for row in rows]


def check_verdicts(db: Database, topic: Topic, entries: Sequence[Entry]) -> None:
    later = _later_than(db, min((entry.item.revision, entry.item.rules_offset) for entry in entries))
    mark_stale(db, {entry.item.package for replay in later for entry in entries if replay.missed(topic, entry)})


def check_imports(db: Database, entries: Sequence[Entry]) -> None:
    later = _later_than(db, min(entry.item.generation for entry in entries))
    mark_stale(db, {IMPORTS for replay in later if replay.scope != "packages"})
