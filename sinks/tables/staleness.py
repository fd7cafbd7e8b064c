"""Notes the packages whose verdicts come from a worker that was late with new rules."""

from collections.abc import Sequence
from typing import NamedTuple

from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.locks import Lock
from licensestream.runtime.postgres.progress import (
    IMPORTS,
    mark_stale,
)
from licensestream.schema.identity.ecosystems import PackageKey
from licensestream.schema.topics import lane_of
from licensestream.schema.verdicts import Generation
from licensestream.sinks.batches import Entry


class _Replay(NamedTuple):
    generation: Generation
    scope: str
    packages: frozenset[str]
    ends: dict[str, int]


def _later_than(db: Database, generation: tuple[int, int]) -> list[_Replay]:
    # Under the lock, a replay either sees this batch's rows, or is seen here.
    Lock.REPLAY_START.hold(db, shared=True)
    rows = db.execute(
        "SELECT revision, rules_offset, scope, packages, ends FROM replays "
        "WHERE complete AND (revision, rules_offset) > (%s, %s) "
        "AND id >= (SELECT max(id) FROM replays WHERE complete AND scope = 'all')",
        generation,
    )
    return [_Replay(Generation(*row[:2]), row[2], frozenset(row[3]), row[4]) for row in rows]


def check_verdicts(db: Database, entries: Sequence[Entry]) -> None:
    """The entries are of one topic."""
    rows = [entry.item for entry in entries]
    source = lane_of(PackageKey.of_stored(rows[0].package).ecosystem).events
    stale: set[str] = set()
    for replay in _later_than(db, min((row.revision, row.rules_offset) for row in rows)):
        for row in rows:
            if (row.revision, row.rules_offset) < replay.generation and (
                row.package in replay.packages
                if replay.scope == "packages"
                else row.source_offset >= replay.ends.get(f"{source}/{row.source_partition}", 0)
            ):
                stale.add(row.package)
    mark_stale(db, stale)


def check_imports(db: Database, entries: Sequence[Entry]) -> None:
    later = _later_than(db, min(entry.item.generation for entry in entries))
    if floor := max((replay.generation for replay in later if replay.scope == "all"), default=None):
        terms = list({term for entry in entries for term in entry.item.terms})
        outdated = "SELECT FROM license_db_terms WHERE term = ANY(%s) AND generation < %s::numeric[] LIMIT 1"
        mark_stale(db, {IMPORTS} if db.execute(outdated, [terms, list(floor)]).rowcount else set())
