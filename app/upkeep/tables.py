"""What upkeep reads from Postgres, and `lags`, which it writes."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from licensestream.runtime.findings import Finding
from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.progress import UNKNOWN_SHARE
from licensestream.runtime.postgres.runs import DEAD

Lags = Mapping[str, tuple[int, float]]
"""For each stage, the events that wait and how many seconds the oldest has."""

_KEEP_LAG = """
INSERT INTO lags VALUES (%s, %s, %s, now())
ON CONFLICT (stage) DO UPDATE SET events = excluded.events, seconds = excluded.seconds, measured_at = now()
"""
_STAGES = f"""
SELECT DISTINCT ON (stage) stage, CASE WHEN dead THEN 'failed' ELSE status END, heartbeat_at, done, total, watermark,
       CASE WHEN dead THEN '{DEAD}' ELSE error END
FROM (SELECT *, status = 'running' AND heartbeat_at < now() - make_interval(secs => %s) AS dead FROM runs) r
ORDER BY stage, status = 'running' AND NOT dead DESC, heartbeat_at DESC
"""
_FINDINGS = """
SELECT jsonb_array_elements(findings) FROM runs
WHERE status = 'running' AND heartbeat_at >= now() - make_interval(secs => %s) ORDER BY started_at
"""
# A run that was killed is not marked at once. It has ended if it fell silent before the stage's newest began.
_CRASH_LOOPS = """
SELECT stage, count(*), (array_agg(error ORDER BY heartbeat_at DESC))[1] FROM (
    SELECT *, max(started_at) OVER same AS newest,
           bool_or(status = 'running' AND heartbeat_at > now() - span AND heartbeat_at - started_at > span) OVER same
           AS steady
    FROM runs, make_interval(secs => %s) span WHERE heartbeat_at > now() - 4 * span WINDOW same AS (PARTITION BY stage)
) r
WHERE NOT steady AND (status = 'failed' OR status = 'running' AND heartbeat_at < least(newest, now() - interval '3 s'))
GROUP BY 1 HAVING count(*) >= 3
"""
_PRODUCING = """
SELECT done, total, checked_at IS NOT NULL FROM runs WHERE stage = 'produce-nuget' AND started_at > now() - %s
ORDER BY started_at DESC LIMIT 1
"""
_CONTENT = f"""
SELECT max(list_version), count(*) FILTER (WHERE osi_approved), {UNKNOWN_SHARE},
       (SELECT unknown_share FROM replays WHERE unknown_share IS NOT NULL ORDER BY id DESC LIMIT 1),
       (SELECT count(DISTINCT origin) FROM rejects WHERE at > now() - interval '1 hour')
FROM spdx_licenses
"""


class Content(NamedTuple):
    list_version: str | None
    osi_approved: int
    unknown_percent: float | None
    unknown_percent_at_replay: float | None
    rejects_in_hour: int


def content(db: Database) -> Content:
    [row] = db.execute(_CONTENT)
    return Content(*row)


def keep_lags(db: Database, lags: Lags) -> None:
    for stage, (events, seconds) in lags.items():
        db.execute(_KEEP_LAG, [stage, events, seconds])


def lags_of_last_minute(db: Database) -> Lags:
    rows = db.execute("SELECT stage, events, seconds FROM lags WHERE measured_at > now() - interval '1 minute'")
    return {stage: (events, seconds) for stage, events, seconds in rows}


def time_since_checks(db: Database) -> dict[str, timedelta]:
    query = "SELECT stage, greatest(now() - max(checked_at), '0') FROM runs WHERE checked_at IS NOT NULL GROUP BY 1"
    return dict(db.execute(query).fetchall())


def last_runs(db: Database, dead_seconds: float) -> list[tuple[Any, ...]]:
    """For each stage: its name, status, heartbeat, done, total, watermark and error. A living run comes first."""
    return db.execute(_STAGES, [dead_seconds]).fetchall()


def findings(db: Database, dead_seconds: float) -> list[Finding]:
    """Those of the living runs."""
    return [Finding(*(one[name] for name in Finding._fields)) for (one,) in db.execute(_FINDINGS, [dead_seconds])]


def crash_loops(db: Database, dead_seconds: float) -> dict[str, tuple[int, str | None]]:
    """The stages that ended several times of late and have not run steadily since: how often, and the last error."""
    return {stage: (count, error) for stage, count, error in db.execute(_CRASH_LOOPS, [dead_seconds])}


def catalog_progress(db: Database, started_within: timedelta) -> tuple[int, int, bool] | None:
    """The catalog producer's done and total, and whether it has heard from the catalog."""
    return db.execute(_PRODUCING, [started_within]).fetchone()


def catalog_cursors(db: Database) -> list[tuple[str, str]]:
    """Each one's start and position."""
    query = "SELECT record ->> 'start', record ->> 'position' FROM cursors WHERE record ->> 'kind' = 'catalog'"
    return db.execute(query).fetchall()


def records_handled(db: Database) -> list[tuple[Any, ...]]:
    """By stage and kind."""
    query = "SELECT stage, key, sum(value::numeric) FROM runs, jsonb_each_text(counts) GROUP BY 1, 2"
    return db.execute(query).fetchall()


def verdict_counts(db: Database) -> list[tuple[Any, ...]]:
    """NuGet's, by scope, class and signal."""
    query = "SELECT scope, classification, signal, sum(count) FROM tallies WHERE ecosystem = 'nuget' GROUP BY 1, 2, 3"
    return db.execute(query).fetchall()


def release_counts(db: Database) -> list[tuple[Any, ...]]:
    """The others', by ecosystem, scope, class and signal."""
    return db.execute(
        "SELECT ecosystem, scope, classification, signal, sum(count) FROM tallies WHERE ecosystem <> 'nuget' "
        "GROUP BY 1, 2, 3, 4"
    ).fetchall()


def feeds(db: Database) -> list[tuple[str, int, int, float]]:
    """Each feed's cursor, its position, how many packages it has put off, and the seconds since it was caught up."""
    return db.execute(
        "SELECT name, (record ->> 'position')::bigint, (SELECT count(*) FROM jsonb_object_keys(record -> 'waiting')), "
        "greatest(0, extract(epoch FROM now() - (record ->> 'caught_up_at')::timestamptz))::float8 "
        "FROM cursors WHERE record ->> 'kind' = 'feed' ORDER BY name"
    ).fetchall()
