"""The sink's side of Postgres: one transaction for each batch, tried until it succeeds."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import psycopg
import structlog

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.output import Output
from licensestream.runtime.postgres import Database, runs
from licensestream.runtime.postgres.progress import (
    can_settle,
    is_rebuilding,
)
from licensestream.runtime.run import Run
from licensestream.schema.rejects import Reject
from licensestream.schema.topics import VERSION_VERDICTS, Topic
from licensestream.sinks.batches import Batch, Entry, Place
from licensestream.sinks.tables import (
    alerts,
    imports,
    mirrors,
    offsets,
    outbox,
    projects,
    relicensings,
    staleness,
    verdicts,
)

T = TypeVar("T")

_CANNOT_HOLD = (
    psycopg.DataError,
    psycopg.errors.CheckViolation,
    psycopg.errors.ProgramLimitExceeded,
    psycopg.errors.StatementTooComplex,
)
_MIRRORS = {
    Topic.RULES: mirrors.write_rules,
    Topic.CURSORS: mirrors.write_cursors,
    Topic.REJECTS: mirrors.write_rejects,
    Topic.LEAVES: mirrors.write_leaves,
    Topic.TRACKED: mirrors.write_tracked,
    Topic.PROJECTS: projects.write,
    Topic.ALERTS: alerts.write,
}

log = structlog.get_logger()


class Stopped(Exception):
    """The sink was asked to stop while it waited for Postgres."""


class Store:
    """Use it from one thread."""

    def __init__(self, kafka: Kafka, connect: Callable[[], Database], run: Run) -> None:
        self._kafka, self._connect, self._run = kafka, connect, run
        self._output = Output(kafka, run)
        self._db: Database | None = None

    def close(self) -> None:
        if self._db:
            self._db.close()

    def _connection(self) -> Database:
        if self._db is None or self._db.closed:
            self._db = db = self._connect()
            db.prepare_threshold = None  # A plan made while the tables were empty would scan them.
            db.execute("SET jit = off; SET temp_buffers = '32MB'; SET work_mem = '16MB'")
            # A frozen sink must not hold its locks against the one that took its partitions over.
            db.execute("SET idle_in_transaction_session_timeout = '20s'")
            if db.info.server_version >= 170000:
                db.execute("SET transaction_timeout = '90s'")
        return self._db

    def patiently(self, work: Callable[[Database], T]) -> T:
        pause, contact = 0.1, self._run.contact("postgres", "Postgres")
        while True:
            try:
                done = work(self._connection())
            except (psycopg.OperationalError, psycopg.InternalError, psycopg.InterfaceError) as error:
                if isinstance(error, psycopg.InternalError) and not (error.sqlstate or "").startswith("25"):
                    raise
                self.close()
                contact.failed(cause := str(error).partition("\n")[0])
                if pause < 2:
                    log.warning("Waiting for Postgres", error=cause)
                if not self._run.rest(pause := min(pause * 2, 2)):
                    raise Stopped from error
            else:
                contact.answered()
                return done

    def write(self, batch: Batch) -> None:
        """Also does what an earlier batch, or an earlier sink, left to be done."""
        if batch.ends:
            self._run.counts.update(self.patiently(lambda db: self._transaction(db, batch)))
        self.patiently(self._settle)
        self._run.counts["published"] += self.patiently(lambda db: outbox.publish(db, self._output))
        self._run.checked()

    def _transaction(self, db: Database, batch: Batch) -> dict[str, int]:
        rejects = list(batch.rejects)
        with db.transaction():
            before = offsets.advance(db, batch)
            for topic in sorted(batch.entries):
                # What another sink, or a commit whose answer was lost, has written is not written again.
                unread = [e for e in batch.entries[topic] if e.offset >= before[topic, e.partition].next_offset]
                self._write_or_reject(db, topic, unread, before, rejects)
            outbox.add(db, Topic.REJECTS, ((reject.key, reject.encode()) for reject in rejects))
            runs.beat(db, self._run)
        counts = {topic.value: len(entries) for topic, entries in batch.entries.items() if topic is not Topic.REJECTS}
        return counts | {"rejects": len(rejects)}

    def _write_or_reject(
        self,
        db: Database,
        topic: Topic,
        entries: Sequence[Entry],
        before: dict[Place, offsets.Position],
        rejects: list[Reject],
    ) -> None:
        if not entries:
            return
        try:
            with db.transaction():
                self._write(db, topic, entries, before)
        except _CANNOT_HOLD as error:
            if len(entries) > 1:
                for half in (entries[: len(entries) // 2], entries[len(entries) // 2 :]):
                    self._write_or_reject(db, topic, half, before, rejects)
            elif topic is not Topic.REJECTS:
                origin = f"{self._kafka.name(topic)}/{entries[0].partition}/{entries[0].offset}"
                reason = f"Postgres cannot hold it: {str(error).splitlines()[0][:200]}"
                rejects.append(Reject(stage="sink", origin=origin, reason=reason))

    def _write(
        self, db: Database, topic: Topic, entries: Sequence[Entry], before: dict[Place, offsets.Position]
    ) -> None:
        if topic in VERSION_VERDICTS:
            staleness.check_verdicts(db, topic, entries)
            rebuilding = any(p.next_offset < p.rebuilt_at for p in before.values())
            rebuilding |= is_rebuilding(db)
            limits = {partition: position.announced for (t, partition), position in before.items() if t is topic}
            for announced in (True, False):
                if rows := [e.item for e in entries if (e.offset < limits[e.partition]) is announced]:
                    verdicts.write_rows(db, rows, rebuilding=rebuilding, announced=announced)
        elif topic is Topic.IMPORT_VERDICTS:
            imports.write(db, [entry.item for entry in entries])
            staleness.check_imports(db, entries)
            projects.note_imported(db)
        else:
            _MIRRORS[topic](db, entries)
            if topic is Topic.RULES:
                projects.note_overridden(db, entries)

    def _settle(self, db: Database) -> None:
        if can_settle(db):
            with db.transaction():
                offsets.lock(db, [place for place in offsets.read(db) if place[0] in VERSION_VERDICTS])
                relicensings.settle(db)
