"""The `maintain` stage: all the work that no event triggers."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import psycopg
import structlog

from licensestream.runtime.postgres import Database
from licensestream.runtime.run import Run
from licensestream.schema.errors import Fenced, Unavailable
from licensestream.services.backend import Backend
from licensestream.services.settings import UpkeepSettings
from licensestream.streams.replay.replayer import Replayer
from licensestream.upkeep.lag import LagMeter

_LOCK = 0x6C73_0006

_FENCE = """
SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND objid = %s AND classid = 0 AND granted
AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_CLOSE_DEAD = """
UPDATE runs SET status = 'failed', ended_at = heartbeat_at, error = 'Its heartbeat stopped.' WHERE id IN (
    SELECT id FROM runs WHERE status = 'running' AND heartbeat_at < now() - make_interval(secs => %s)
    FOR UPDATE SKIP LOCKED
)
"""
# Freshness counts from a stage's last successful check, however old.
_PURGE_RUNS = """
DELETE FROM runs WHERE ended_at < now() - make_interval(secs => %s)
AND id NOT IN (SELECT DISTINCT ON (stage) id FROM runs ORDER BY stage, checked_at DESC NULLS LAST)
"""

log = structlog.get_logger()


def close_dead_runs(db: Database, settings: UpkeepSettings) -> None:
    db.execute(_CLOSE_DEAD, [settings.dead_run_seconds])


def purge(db: Database, settings: UpkeepSettings) -> None:
    seconds = settings.keep_runs_days * 86400
    db.execute(_PURGE_RUNS, [seconds])
    db.execute("DELETE FROM rejects WHERE at < now() - make_interval(secs => %s)", [seconds])
    for table in ("not_found", "listings"):
        db.execute(f"DELETE FROM {table} WHERE checked_at < now() - interval '1 day'")


@dataclass
class _Chore:
    seconds: float
    work: Callable[[Database], None]
    due_at: float = 0


def _take_over(db: Database, *, first: bool) -> None:
    if first:
        db.execute(_FENCE, [_LOCK])
        db.execute("SELECT pg_advisory_lock(%s)", [_LOCK])
    elif db.execute("SELECT pg_try_advisory_lock(%s)", [_LOCK]).fetchone() == (False,):
        raise Fenced("Another `maintain` has taken over this database. Run only one.")


def maintain(backend: Backend, run: Run) -> None:
    settings = backend.config.get(UpkeepSettings)
    with closing(LagMeter(backend.kafka, exact=500)) as meter:
        chores = [
            _Chore(5, meter.record),
            _Chore(5, lambda db: close_dead_runs(db, settings)),
            _Chore(3600, lambda db: purge(db, settings)),
        ]
        first = True
        while not run.stopping.is_set():
            try:
                with backend.database() as db, closing(Replayer(backend.kafka, settings, run)) as replayer:
                    _take_over(db, first=first)
                    first = False
                    while replayer.step(db) or run.rest(0.5):
                        for chore in chores:
                            if time.monotonic() >= chore.due_at:
                                chore.work(db)
                                chore.due_at = time.monotonic() + chore.seconds
                        run.checked()
                        if run.stopping.is_set():
                            return
            except (psycopg.OperationalError, Unavailable) as error:
                log.warning("Upkeep is waiting for a server", error=str(error).partition("\n")[0])
                run.rest(2)
