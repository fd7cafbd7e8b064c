"""Carries replays out, a few seconds at a time.

All progress is in Postgres, so any process can take the next step on any partition that no other has leased, and a
quick replay never waits behind a long one.
"""

import time
from collections import Counter
from collections.abc import Generator
from contextlib import closing, suppress

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.kafka.rules import RulesLog
from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.progress import behind, is_rebuilding, is_replaying, sink_positions
from licensestream.runtime.run import Run
from licensestream.schema.errors import Refused
from licensestream.schema.identity.purls import package_named
from licensestream.schema.imports import Slice
from licensestream.schema.topics import VERDICT_TOPICS, Topic
from licensestream.streams.judge import Judge, decode_event, subject_of
from licensestream.streams.relay import Relay
from licensestream.streams.replay import tables
from licensestream.streams.replay.planner import Planner
from licensestream.streams.replay.scope import Scope
from licensestream.streams.replay.selection import Selection
from licensestream.streams.replay.sources import Chunk, Sources
from licensestream.streams.replay.tables import Moves, Replay
from licensestream.streams.settings import ReplaySettings

_STEP_SECONDS = 3


def _scope_of(package: str | None) -> Scope:
    return Scope("packages", (package_named(package).stored,)) if package else Scope("all")


def _has_any(value: bytes | None, terms: tuple[str, ...]) -> bool:
    with suppress(ValueError):
        return not Slice.model_validate_json(value or b"").named_terms.isdisjoint(terms)
    return False


class Replayer:
    def __init__(self, kafka: Kafka, settings: ReplaySettings, run: Run) -> None:
        self._run, self._backlog = run, settings.replay_backlog
        self._cluster, self._rules, self._sources = Offsets(kafka), RulesLog(kafka), Sources(kafka)
        self._planner = Planner(kafka, self._cluster, self._rules)
        self._relay = Relay(kafka, run, None)
        self._judge: Judge | None = None
        self._unpaced = 0
        self._selections: dict[tuple[int, str], Selection] = {}

    def close(self) -> None:
        self._forget_all_but(set())
        self._rules.close()
        self._sources.close()

    def _forget_all_but(self, wanted: set[tuple[int, str]]) -> None:
        for key in self._selections.keys() - wanted:
            self._selections.pop(key).close()

    def _current_judge(self) -> Judge | None:
        rules = self._rules.refresh()
        if rules.spdx and (self._judge is None or self._judge.rules is not rules):
            self._judge = Judge(rules)
        return self._judge

    def _required_judge(self) -> Judge:
        if (judge := self._current_judge()) is None:
            raise Refused("There is no SPDX list to classify by. Run `licensestream produce spdx --once`.")
        return judge

    def request(self, db: Database, package: str | None) -> None:
        """Adds a replay of one package or of all, unless one of all is there to resume."""
        self._planner.request(db, _scope_of(package), self._required_judge())

    def _chunks(self, db: Database, replay: Replay, share: str, judge: Judge) -> Generator[Chunk, None, None]:
        """The events of one share that are to be published, from where it stands."""
        scope, start, end = replay.scope, replay.positions.get(share, 0), replay.ends[share]
        source, partition = Topic(share.partition("/")[0]), int(share.partition("/")[2])
        if scope.kind == "all":
            yield from self._sources.between(source, partition, start, end)
        elif source is Topic.IMPORTS:
            for chunk in self._sources.between(source, partition, start, end):
                yield chunk._replace(records=[one for one in chunk.records if _has_any(one[1], scope.terms)])
        else:
            selection = self._selections.get((replay.id, share))
            if selection is None or selection.db is not db:
                selection = self._selections[replay.id, share] = Selection(db, scope, source, partition, start)
            for digests in selection.pages(start):
                for chunk in self._sources.at(source, partition, digests):
                    if scope.kind == "differing":
                        chunk.records[:] = [r for r in chunk.records if judge.differs(source, r[1], digests[r[0]])]
                    yield chunk
        yield Chunk(source, partition, [], end)

    def _note(self, replay: Replay, share: str, position: int) -> None:
        replay.positions[share] = position
        self._run.total = sum(replay.ends.values())
        self._run.done = min(sum(replay.positions.values()), self._run.total)

    def _sink_is_within(self, db: Database, backlog: int, deadline: float) -> bool:
        ends = self._cluster.ends(VERDICT_TOPICS.values())
        while behind(sink_positions(db), ends) > backlog:
            if time.monotonic() > deadline or not self._run.rest(0.01):
                return False
        return True

    def _send(self, db: Database, replay: Replay, share: str, judge: Judge, deadline: float) -> bool:
        """Says whether there is time for more."""
        with closing(self._chunks(db, replay, share, judge)) as chunks:
            for chunk in chunks:
                sent = self._relay.send(judge, chunk.source, chunk.partition, chunk.records)
                self._note(replay, share, chunk.position)
                self._run.beat()
                self._unpaced += sent * (1000 if chunk.source is Topic.IMPORTS else 1)
                if self._unpaced > self._backlog // 4:
                    self._unpaced = 0
                    self._sink_is_within(db, self._backlog, deadline)
                if time.monotonic() > deadline or self._run.stopping.is_set():
                    return False
        return True

    def _advance(self, db: Database, replay: Replay, judge: Judge) -> bool:
        """False if other processes hold all that is left of it."""
        deadline, worked = time.monotonic() + _STEP_SECONDS, False
        for share in sorted(replay.open_shares, key=lambda share: (replay.id, share) not in self._selections):
            with tables.leased(db, replay, share) as ours:
                if not ours:
                    continue
                if not worked and not self._sink_is_within(db, self._backlog, deadline):
                    return True
                try:
                    worked, in_time = True, self._send(db, replay, share, judge, deadline)
                    self._relay.flush()
                    tables.save(db, replay, share)
                except BaseException:
                    self._forget_all_but(set())  # They are ahead of what was saved.
                    raise
                if not in_time:
                    return True
        if replay.open_shares:
            return worked
        if self._sink_is_within(db, 0, deadline + _STEP_SECONDS):
            tables.finish(db, replay)
        return True

    def step(self, db: Database) -> bool:
        """Works for a few seconds at most, and says whether work is left."""
        if (judge := self._current_judge()) is None:
            return False
        if is_rebuilding(db) or not self._planner.plan(db, judge):
            self._run.rest(0.2)
            return True
        replays = tables.unfinished(db)
        self._forget_all_but({(replay.id, share) for replay in replays for share in replay.open_shares})
        # The judge is no older than the rules that they were added under.
        if replays and not any(self._advance(db, replay, self._required_judge()) for replay in replays):
            self._run.rest(0.1)
        self._planner.note_checkpoint(db)
        return is_replaying(db)

    def rehearse(self, db: Database, package: str | None) -> Moves:
        """What a replay would move. It writes nothing."""
        judge, scope = self._required_judge(), _scope_of(package)
        ends = {share: end for share, end in self._planner.ends(scope).items() if not share.startswith(Topic.IMPORTS)}
        replay = Replay(0, scope, ends, {})
        moves: Moves = Counter()
        for share in ends:
            for chunk in self._chunks(db, replay, share, judge):
                found = []
                for offset, value in chunk.records:
                    try:
                        event = decode_event(chunk.source, value or b"")
                    except ValueError:
                        continue
                    subject = subject_of(event)
                    found.append((subject.key.stored, subject.order, offset, judge.finding(event).classification))
                moves.update(tables.would_move(db, chunk.partition, found))
                self._note(replay, share, chunk.position)
        self._forget_all_but(set())
        return moves
