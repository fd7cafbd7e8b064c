"""Brings the projects' outcomes and alerts up to date. Any process may, and they take turns."""

import time
from collections.abc import Callable
from datetime import date
from functools import cached_property

from licensestream.gate.report import today
from licensestream.portfolio import news, standings, verdicts
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.output import Output
from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.locks import Lock
from licensestream.runtime.run import Run
from licensestream.sinks.tables import alerts, outbox, projects

_VERSIONS_A_PROJECT = 20
_PROJECTS_A_STEP = 250
_SWEEP_SECONDS = 3600
_IS_READY = """
SELECT FROM projects
WHERE NOT EXISTS (SELECT FROM sink_offsets WHERE next_offset < greatest(announced, rebuilt_at)) LIMIT 1
"""


class Judge:
    def __init__(self, kafka: Kafka, day: Callable[[], date] = today) -> None:
        self._kafka, self._day = kafka, day
        self._swept_at = time.monotonic()

    @cached_property
    def _output(self) -> Output:
        return Output(self._kafka, Run("projects"))

    def step(self, db: Database, *, wait: bool = True, most: int = _PROJECTS_A_STEP) -> bool:
        """Returns whether more is due. Nothing is judged while the database is being filled from the topics."""
        if not db.execute(_IS_READY).rowcount:
            return False
        with db.transaction():
            if wait:
                Lock.PROJECTS.hold(db)
            elif not Lock.PROJECTS.try_hold(db):
                return False
            db.execute("SET LOCAL jit = off")
            moved, day = projects.take_unjudged(db, most * _VERSIONS_A_PROJECT), self._day()
            standings.reopen(db, verdicts.refresh(db, moved) if moved else [])
            judged = standings.judge(db, day, most) if standings.any_due(db, day) else []
            found = [*news.of_relicensings(db), *news.of_projects(db, judged, day)]
            alerts.announce(db, found)
        if found and wait:
            outbox.publish(db, self._output)  # Or else the sink will.
        return bool(moved or judged or found)

    def is_due(self, db: Database) -> bool:
        """Whether some outcome may be out of date."""
        return bool(db.execute("SELECT FROM unjudged LIMIT 1").rowcount) or standings.any_due(db, self._day())

    def settle(self, db: Database) -> None:
        while self.step(db):
            pass

    def sweep(self, db: Database) -> None:
        """Now and then, for a verdict that one sink wrote while another wrote the first project to use it."""
        if time.monotonic() - self._swept_at > _SWEEP_SECONDS:
            projects.note_all(db)
            self._swept_at = time.monotonic()
