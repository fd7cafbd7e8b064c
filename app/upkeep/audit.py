"""Keeps a run's row in the `runs` table."""

import os
import socket
from contextlib import suppress

import psycopg
from psycopg.types.json import Jsonb

from licensestream.runtime.logs import redact
from licensestream.runtime.postgres import Database
from licensestream.runtime.run import Run
from licensestream.services.backend import Backend

_RECORD = """
INSERT INTO runs VALUES (
    %(id)s, %(stage)s, %(host)s, %(pid)s, %(status)s, now(), now(), %(checked_at)s,
    CASE WHEN %(status)s <> 'running' THEN now() END, %(counts)s, %(done)s, %(total)s, %(watermark)s, %(error)s
) ON CONFLICT (id) DO UPDATE SET (status, heartbeat_at, checked_at, ended_at, counts, done, total, watermark, error) = (
    excluded.status, now(), excluded.checked_at, excluded.ended_at, excluded.counts, excluded.done, excluded.total,
    excluded.watermark, excluded.error
)
"""


def running_stages(db: Database) -> set[str]:
    """Those with an audit connection. Unlike a heartbeat, it ends the moment that the process does."""
    rows = db.execute(
        "SELECT application_name FROM pg_stat_activity "
        "WHERE datname = current_database() AND application_name LIKE 'licensestream %'"
    )
    return {name.removeprefix("licensestream ") for (name,) in rows}


class Audit:
    """A stage works on while Postgres is down, so a failed write waits for the next."""

    def __init__(self, backend: Backend, run: Run) -> None:
        self._backend, self._run = backend, run
        self._db: Database | None = None

    def record(self, status: str = "running", error: str | None = None) -> None:
        run = self._run
        row = {
            "id": run.id,
            "stage": run.stage,
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "status": status,
            "checked_at": run.checked_at,
            "counts": Jsonb(dict(run.counts)),
            "done": run.done,
            "total": run.total,
            "watermark": run.watermark,
            "error": error
            and redact(error, self._backend.config.secrets)
            .replace("\x00", "")
            .encode(errors="replace")
            .decode()[:2000],
        }
        with suppress(psycopg.Error):
            if self._db is None or self._db.closed:
                self._db = self._backend.database()
                self._db.execute("SELECT set_config('application_name', %s, false)", [f"licensestream {run.stage}"])
            self._db.execute(_RECORD, row)

    def close(self) -> None:
        if self._db:
            self._db.close()
