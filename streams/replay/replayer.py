"""Starts the replays that new rules need, and carries them out a few seconds at a time.

All progress is in Postgres, so any process can take the next step, and a quick replay never waits behind a long one.
"""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

import structlog

from licensestream.licensing.classifier import REVISION
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.kafka.rules import RulesLog
from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.locks import Lock
from licensestream.runtime.postgres.progress import (
    IMPORTS,
    any_stale,
    behind,
    is_rebuilding,
    is_replaying,
    sink_positions,
    take_stale,
)
from licensestream.runtime.run import Run
from licensestream.schema.errors import Refused
from licensestream.schema.identity.purls import package_named
from licensestream.schema.topics import LANES, VERDICT_TOPICS, Topic
from licensestream.streams.judge import Judge, decode_event, subject_of
from licensestream.streams.relay import Relay
from licensestream.streams.replay import tables
from licensestream.streams.replay.scope import Scope, matching, scope_since
from licensestream.streams.replay.sources import Chunk, Sources
from licensestream.streams.replay.tables import Moves, Replay
from licensestream.streams.settings import ReplaySettings

_STEP_SECONDS = 3
_MOST_PACKAGES = 1000
"""With more stale packages than this, reading everything is quicker."""


log = structlog.get_logger()


def _scope_of(package: str) -> Scope:
    return Scope("packages", (package_named(package).stored,))


class Replayer:
    def __init__(self, kafka: Kafka, settings: ReplaySettings, run: Run) -> None:
        self._run, self._backlog = run, settings.replay_backlog
        self._cluster, self._rules, self._sources = Offsets(kafka), RulesLog(kafka), Sources(kafka)
        self._relay = Relay(kafka, run, None)
        self._judge: Judge | None = None

    def close(self) -> None:
        self._rules.close()
        self._sources.close()

    def _current_judge(self) -> Judge | None:
        rules = self._rules.refresh()
        if rules.spdx and (self._judge is None or self._judge.rules is not rules):
            self._judge = Judge(rules)
        return self._judge

    def _required_judge(self) -> Judge:
        if (judge := self._current_judge()) is None:
            raise Refused("There is no SPDX list to classify by. Run `licensestream produce spdx --once`.")
        return judge

    def _ends(self, scope: Scope) -> dict[str, int]:
        sources = {"packages": [], "matches": [lane.events for lane in LANES], "all": list(VERDICT_TOPICS)}[scope.kind]
        ends = self._cluster.ends(sources) if sources else {}
        return {f"{topic}/{partition}": end for (topic, partition), end in sorted(ends.items())}

    def _add(self, db: Database, scope: Scope, judge: Judge, *, complete: bool) -> None:
        tables.add(db, scope, judge.rules, self._ends(scope), complete=complete)
        if scope.kind != "packages" or scope.packages:
            log.info("Replaying", scope=scope.kind, packages=len(scope.packages))

    def _is_due(self, db: Database, judge: Judge) -> bool:
        newest = tables.newest(db)
        if newest and newest[1].revision > REVISION:
            raise Refused("A newer licensestream has classified this database. Upgrade this one.")
        return newest is None or newest[1] < judge.generation

    def _add_due(self, db: Database, judge: Judge) -> None:
        if not self._is_due(db, judge):
            return
        with tables.starting(db):
            if not self._is_due(db, judge):
                return
            if newest := tables.newest(db):
                scope = scope_since(self._rules, newest[1], tables.spdx_of(db, newest[0]))
                self._add(db, scope, judge, complete=True)
            elif tables.has_older_verdicts(db, judge.generation):
                self._add(db, Scope("all"), judge, complete=True)
            else:  # It reads nothing, so the sink marks every older verdict that still arrives.
                tables.add(db, Scope("all"), judge.rules, {}, complete=True)

    def _add_stale(self, db: Database, judge: Judge) -> None:
        with tables.starting(db):
            if (packages := take_stale(db, _MOST_PACKAGES)) is None:
                self._add(db, Scope("all"), judge, complete=True)
                return
            if named := tuple(package for package in packages if package != IMPORTS):
                self._add(db, Scope("packages", named), judge, complete=False)
            if IMPORTS in packages:
                ends = {key: end for key, end in self._ends(Scope("all")).items() if key.startswith(Topic.IMPORTS)}
                tables.add(db, Scope("all"), judge.rules, ends, complete=False)

    def request(self, db: Database, package: str | None) -> None:
        """Adds a replay of one package or of all, unless one of all is there to resume."""
        judge = self._required_judge()
        self._is_due(db, judge)
        with tables.starting(db):
            if package:
                self._add(db, _scope_of(package), judge, complete=False)
            elif not any(f"{Topic.LEAVES}/0" in r.ends and r.scope.kind == "all" for r in tables.unfinished(db)):
                self._add(db, Scope("all"), judge, complete=True)

    def _chunks(self, db: Database, replay: Replay, judge: Judge) -> Iterator[Chunk]:
        if replay.scope.kind == "packages":
            for topic, partition, offsets in tables.events_of(db, replay.scope.packages):
                start = replay.positions.get(f"{topic}/{partition}", 0)
                yield from self._sources.at(topic, partition, [offset for offset in offsets if offset >= start])
        for key, end in replay.ends.items():
            if (start := replay.positions.get(key, 0)) < end:
                source, number = key.split("/")
                chunks = self._sources.between(Topic(source), int(number), start, end)
                yield from (
                    matching(chunks, replay.scope, judge.classifier) if replay.scope.kind == "matches" else chunks
                )

    def _note(self, replay: Replay, chunk: Chunk) -> None:
        replay.positions[f"{chunk.source}/{chunk.partition}"] = chunk.position
        if replay.ends:
            self._run.done, self._run.total = sum(replay.positions.values()), sum(replay.ends.values())

    def _sink_is_within(self, db: Database, backlog: int, deadline: float) -> bool:
        ends = self._cluster.ends(VERDICT_TOPICS.values())
        while behind(sink_positions(db), ends) > backlog:
            if time.monotonic() > deadline or not self._run.rest(0.02):
                return False
        return True

    def _advance(self, db: Database, replay: Replay, judge: Judge) -> None:
        deadline, unpaced, sent_all = time.monotonic() + _STEP_SECONDS, 0, False
        if not self._sink_is_within(db, self._backlog, deadline):
            return
        with closing(self._chunks(db, replay, judge)) as chunks:  # type: ignore[type-var]
            for chunk in chunks:
                sent = self._relay.send(judge, chunk.source, chunk.partition, chunk.records)
                self._note(replay, chunk)
                self._run.beat()
                unpaced += sent * (1000 if chunk.source is Topic.IMPORTS else 1)
                if unpaced > self._backlog // 4:
                    unpaced = 0
                    self._sink_is_within(db, self._backlog, deadline)
                if time.monotonic() > deadline or self._run.stopping.is_set():
                    break
            else:
                sent_all = True
        self._relay.flush()
        tables.save(db, replay)
        if sent_all and self._sink_is_within(db, 0, deadline + _STEP_SECONDS):
            tables.finish(db, replay)

    def step(self, db: Database) -> bool:
        """Works for a few seconds at most, and says whether work is left."""
        if (judge := self._current_judge()) is None:
            return False
        if is_rebuilding(db) or not Lock.REPLAY_STEP.try_keep(db):
            self._run.rest(0.2)
            return True
        try:
            self._add_due(db, judge)
            if not tables.unfinished(db) and any_stale(db):
                self._add_stale(db, judge)
            for replay in tables.unfinished(db)[:1]:
                self._advance(db, replay, self._required_judge())  # No older than the rules that it was added under.
        finally:
            if not db.closed:
                Lock.REPLAY_STEP.release(db)
        return is_replaying(db)

    def rehearse(self, db: Database, package: str | None) -> Moves:
        """What a replay would move. It writes nothing."""
        judge = self._required_judge()
        scope = _scope_of(package) if package else Scope("matches")
        replay = Replay(0, scope if package else Scope("all"), self._ends(scope), {})
        moves: Moves = Counter()
        for chunk in self._chunks(db, replay, judge):
            found = []
            for offset, value in chunk.records:
                try:
                    event = decode_event(chunk.source, value or b"")
                except ValueError:
                    continue
                subject = subject_of(event)
                found.append((subject.key.stored, subject.order, offset, judge.finding(event).classification))
            moves.update(tables.would_move(db, chunk.partition, found))
            self._note(replay, chunk)
        return moves
