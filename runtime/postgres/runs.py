"""The `runs` table: the audit of each stage's runs."""

import os
import socket
from collections.abc import Iterable

from psycopg.types.json import Jsonb

from licensestream.runtime.findings import Finding
from licensestream.runtime.postgres import Database
from licensestream.runtime.run import Run

DEAD = "Its heartbeat stopped. It was killed, is frozen or cannot reach Postgres."

_RECORD = """
INSERT INTO runs VALUES (
    %(id)s, %(stage)s, %(host)s, %(pid)s, %(status)s, now(), now(), %(checked_at)s,
    CASE WHEN %(status)s <> 'running' THEN now() END, %(counts)s, %(done)s, %(total)s, %(watermark)s, %(error)s,
    %(findings)s
) ON CONFLICT (id) DO UPDATE SET (
    status, heartbeat_at, checked_at, ended_at, counts, done, total, watermark, error, findings
) = (
    excluded.status, now(), excluded.checked_at, excluded.ended_at, excluded.counts, excluded.done, excluded.total,
    excluded.watermark, excluded.error, excluded.findings
)
"""
_CLOSE_DEAD = f"""
UPDATE runs SET status = 'failed', ended_at = heartbeat_at, error = '{DEAD}' WHERE id IN (
    SELECT id FROM runs WHERE status = 'running' AND heartbeat_at < now() - make_interval(secs => %s)
    FOR UPDATE SKIP LOCKED
)
"""
# Freshness counts from a stage's last successful check, however old.
_PURGE = """
DELETE FROM runs WHERE ended_at < now() - make_interval(secs => %s)
AND id NOT IN (SELECT DISTINCT ON (stage) id FROM runs ORDER BY stage, checked_at DESC NULLS LAST)
"""


def _storable(text: str) -> str:
    return text.replace("\x00", "").encode(errors="replace").decode()[:2000]


def record(db: Database, run: Run, status: str, error: str | None, findings: Iterable[Finding] = ()) -> None:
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
        "error": error and _storable(error),
        "findings": Jsonb([one._replace(detail=_storable(one.detail))._asdict() for one in findings]),
    }
    db.execute(_RECORD, row)


def beat(db: Database, run: Run) -> None:
    db.execute("UPDATE runs SET heartbeat_at = now() WHERE id = %s", [run.id])


def close_dead(db: Database, silent_seconds: float) -> None:
    db.execute(_CLOSE_DEAD, [silent_seconds])


def purge(db: Database, older_than_seconds: float) -> None:
    db.execute(_PURGE, [older_than_seconds])


def name_connection(db: Database, run: Run) -> None:
    db.execute("SELECT set_config('application_name', %s, false)", [f"licensestream {run.stage}"])


def running_stages(db: Database) -> set[str]:
    """Those with a named connection. Unlike a heartbeat, it ends the moment that the process does."""
    rows = db.execute(
        "SELECT application_name FROM pg_stat_activity "
        "WHERE datname = current_database() AND application_name LIKE 'licensestream %'"
    )
    return {name.removeprefix("licensestream ") for (name,) in rows}
