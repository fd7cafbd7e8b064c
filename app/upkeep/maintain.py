"""The `maintain` stage: all the work that no event triggers."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import psycopg
import structlog

from licensestream.portfolio.judge import Judge
from licensestream.runtime.findings import Finding
from licensestream.runtime.kafka.admin import replication_warning
from licensestream.runtime.kafka.decisions import keep_decisions
from licensestream.runtime.postgres import Database, runs
from licensestream.runtime.postgres.locks import Lock
from licensestream.runtime.run import Run
from licensestream.schema.errors import Fenced, Unavailable
from licensestream.services.backend import Backend
from licensestream.services.disk import told_by
from licensestream.services.settings import UpkeepSettings
from licensestream.sinks.tables import mirrors
from licensestream.streams.replay.replayer import Replayer
from licensestream.upkeep.lag import LagMeter

log = structlog.get_logger()


def purge(db: Database, settings: UpkeepSettings) -> None:
    seconds = settings.keep_runs_days * 86400
    runs.purge(db, seconds)
    mirrors.purge_rejects(db, seconds)


def _note_replication(backend: Backend, run: Run) -> None:
    warning = replication_warning(backend.kafka)
    run.note("kafka_replicated", Finding("kafka_replicated", "warning", warning, "single copy") if warning else None)


@dataclass
class _Chore:
    seconds: float
    work: Callable[[Database], None]
    due_at: float = 0


def _take_over(db: Database, *, first: bool) -> None:
    if first:
        Lock.MAINTAIN.seize(db)
    elif not Lock.MAINTAIN.try_keep(db):
        raise Fenced("Another `maintain` has taken over this database. Run only one.")


def maintain(backend: Backend, run: Run) -> None:
    settings = backend.config.get(UpkeepSettings)
    with closing(LagMeter(backend.kafka, exact=500)) as meter:
        judge = Judge(backend.kafka)
        chores = [
            _Chore(60, judge.sweep),
            _Chore(5, meter.record),
            _Chore(5, lambda db: runs.close_dead(db, settings.dead_run_seconds)),
            _Chore(600, lambda _: _note_replication(backend, run)),
            _Chore(3600, lambda db: purge(db, settings)),
        ]
        first = True
        while not run.stopping.is_set():
            try:
                with backend.database() as db, closing(Replayer(backend.kafka, settings, run)) as replayer:
                    _take_over(db, first=first)
                    first = False
                    keep_decisions(backend.kafka)
                    while any([replayer.step(db), judge.step(db)]) or run.rest(0.5):
                        for chore in chores:
                            if time.monotonic() >= chore.due_at:
                                chore.work(db)
                                chore.due_at = time.monotonic() + chore.seconds
                        run.checked()
                        if run.stopping.is_set():
                            return
            except (psycopg.OperationalError, Unavailable) as error:
                cause = str(backend.disk_full(error) or told_by(error) or error)
                log.warning("Upkeep is waiting for a server", error=cause.partition("\n")[0])
                run.rest(2)
