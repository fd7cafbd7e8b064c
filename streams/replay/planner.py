"""Adds the replays that new rules, a late worker or a rebuilt database need."""

import time
from dataclasses import replace

import structlog

from licensestream.licensing.classifier import REVISION
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.kafka.rules import RulesLog
from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.progress import (
    IMPORTS,
    Positions,
    any_stale,
    behind,
    is_rebuilding,
    is_replaying,
    sink_positions,
    take_stale,
)
from licensestream.schema.errors import Refused
from licensestream.schema.topics import LANES, VERSION_VERDICTS, Topic
from licensestream.streams.judge import Judge
from licensestream.streams.replay import checkpoint, tables
from licensestream.streams.replay.checkpoint import Checkpoint
from licensestream.streams.replay.scope import Scope, scope_since
from licensestream.streams.replay.selection import any_without_basis, differing_terms

_MOST_PACKAGES = 10_000
"""In one replay of stale packages."""
_MOST_UNCHECKED = 500_000
"""The sink waits while the verdicts after a checkpoint are read. With more, every version is judged instead."""
_CHECKPOINT_SECONDS = 30

log = structlog.get_logger()


def _by_share(ends: Positions) -> dict[str, int]:
    return {f"{topic}/{partition}": end for (topic, partition), end in sorted(ends.items())}


class Planner:
    def __init__(self, kafka: Kafka, cluster: Offsets, rules: RulesLog) -> None:
        self._kafka, self._cluster, self._rules = kafka, cluster, rules
        self._noted: tuple[int, float] | None = None

    def ends(self, scope: Scope) -> dict[str, int]:
        sources = [lane.events for lane in LANES if scope.kind != "packages" or scope.packages]
        sources += [Topic.IMPORTS] * (scope.kind == "all" or bool(scope.terms))
        return _by_share(self._cluster.ends(sources)) if sources else {}

    def _add(self, db: Database, scope: Scope, judge: Judge, *, complete: bool) -> None:
        if scope.kind in ("matches", "differing"):
            scope = replace(scope, terms=differing_terms(db, judge.classifier))
        published = _by_share(self._cluster.ends(VERSION_VERDICTS)) if scope.kind == "all" else {}
        tables.add(db, scope, judge.rules, ends := self.ends(scope), published, complete=complete)
        if ends:
            log.info("Replaying", scope=scope.kind, packages=len(scope.packages))

    def _is_due(self, db: Database, judge: Judge) -> bool:
        newest = tables.newest(db)
        if newest and newest[1].revision > REVISION:
            raise Refused("A newer licensestream has classified this database. Upgrade this one.")
        return newest is None or newest[1] < judge.generation

    def _add_first(self, db: Database, judge: Judge) -> bool:
        """For a database that is new or rebuilt. False while the sink has yet to bring the earlier verdicts."""
        positions, ends = sink_positions(db), self._cluster.ends(VERSION_VERDICTS)
        known = checkpoint.read(self._kafka, ends)
        if known and (known.generation > judge.generation or behind(ends, known.positions)):
            known = None  # It is of other rules or topics than these.
        unbegun = any(ends.values()) and not any(map(positions.get, ends))
        if unbegun or (known and behind(positions, known.positions)):
            return False
        scope = Scope("differing") if tables.has_older_verdicts(db, judge.generation) else None
        if scope and any_without_basis(db):
            self._add(db, Scope("all"), judge, complete=True)
            return True
        tables.add(db, Scope("all"), judge.rules, {}, {}, complete=True)  # From now on the sink notes what is late.
        if scope and known and behind(known.positions, ends) <= _MOST_UNCHECKED:
            scope = scope_since(self._rules, known.generation, None)
            late = checkpoint.late_since(self._kafka, known, positions)
            terms = differing_terms(db, judge.classifier)
            self._add(db, Scope("packages", tuple(sorted(late)), terms=terms), judge, complete=False)
        if scope:
            self._add(db, scope, judge, complete=False)
        return True

    def _add_due(self, db: Database, judge: Judge) -> bool:
        if (newest := tables.newest(db)) is None:
            return self._add_first(db, judge)
        scope = scope_since(self._rules, newest[1], tables.spdx_of(db, newest[0]))
        # Verdicts without a basis are from a release that ranked a version's events in another way.
        whole = scope.kind == "differing" and any_without_basis(db)
        self._add(db, Scope("all") if whole else scope, judge, complete=True)
        return True

    def plan(self, db: Database, judge: Judge) -> bool:
        """False if it is too early to say what is due."""
        if self._is_due(db, judge):
            with tables.starting(db):
                if self._is_due(db, judge) and not self._add_due(db, judge):
                    return False
        if any_stale(db) and not tables.unfinished(db):
            with tables.starting(db):
                stale = take_stale(db, _MOST_PACKAGES)
                named = tuple(package for package in stale if package != IMPORTS)
                terms = differing_terms(db, judge.classifier) if IMPORTS in stale else ()
                self._add(db, Scope("packages", named, terms=terms), judge, complete=False)
        return True

    def request(self, db: Database, scope: Scope, judge: Judge) -> None:
        """A replay of all is not added while one is there to resume."""
        self._is_due(db, judge)
        with tables.starting(db):
            if scope.kind != "all":
                self._add(db, scope, judge, complete=False)
            elif not any(f"{Topic.LEAVES}/0" in r.ends and r.scope.kind == "all" for r in tables.unfinished(db)):
                self._add(db, scope, judge, complete=True)

    def note_checkpoint(self, db: Database) -> None:
        """After each complete replay, and now and then between them."""
        positions = {place: at for place, at in sink_positions(db).items() if place[0] in VERSION_VERDICTS}
        if not positions or not (newest := tables.newest(db)) or is_replaying(db) or is_rebuilding(db):
            return
        if not self._noted or self._noted[0] != newest[0] or time.monotonic() > self._noted[1]:
            checkpoint.write(self._kafka, Checkpoint(newest[1], positions))
            self._noted = newest[0], time.monotonic() + _CHECKPOINT_SECONDS
