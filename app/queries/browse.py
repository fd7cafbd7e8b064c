"""What the pages show besides verdicts. Each query reads a small table, or one package's part of an index."""

from datetime import datetime
from typing import Any, NamedTuple

from psycopg.rows import dict_row

from licensestream.queries import rows
from licensestream.queries.answers.fallbacks import with_license_db
from licensestream.runtime.postgres import Database
from licensestream.schema.changes import Direction
from licensestream.schema.identity.nuget import fold
from licensestream.schema.verdicts import Verdict


class Release(NamedTuple):
    verdict: Verdict
    uploaded: datetime | None
    relicensed: Direction | None
    """How its terms differ from the version before, if they do."""
    unconfirmed: bool = False
    """Whether that rests on terms that were not read or not recognised."""
    compared_with: str | None = None
    """The version that they differ from, where unknown ones lie between."""


def search(db: Database, prefix: str, limit: int, after: str = "") -> list[Verdict]:
    """The latest version of each package whose name begins so, by name, which puts an exact match first."""
    found = db.execute(
        f"""
        SELECT latest.* FROM (
            SELECT package, version_order FROM packages
            WHERE package >= %(prefix)s AND package < %(prefix)s || chr(1114111) AND package > %(after)s
            ORDER BY package LIMIT %(limit)s
        ) p, LATERAL (
            SELECT {rows.columns()} FROM versions v WHERE v.package = p.package AND v.version_order = p.version_order
            LIMIT 1
        ) latest ORDER BY p.package
        """,
        {"prefix": fold(prefix), "after": fold(after), "limit": limit},
    )
    return with_license_db(db, [rows.verdict(row) for row in found])


def arrivals(db: Database, limit: int) -> list[tuple[Verdict, datetime]]:
    found = db.execute(
        f"""
        SELECT arrived.*, a.at FROM (SELECT * FROM arrivals ORDER BY id DESC LIMIT %s) a, LATERAL (
            SELECT {rows.columns()} FROM versions v WHERE v.package = a.package AND v.version_order = a.version_order
            LIMIT 1
        ) arrived ORDER BY a.id DESC
        """,
        [limit],
    ).fetchall()
    verdicts = with_license_db(db, [rows.verdict(row) for row in found])
    return [(verdict, row[-1]) for verdict, row in zip(verdicts, found, strict=True)]


def releases(db: Database, name: str) -> list[Release]:
    """A package's versions, lowest first."""
    found = db.execute(
        f"""
        SELECT {rows.columns()}, CASE WHEN v.created > 0 THEN ticks_to_time(v.created) END, r.direction,
               r.direction IS NOT NULL AND v.classification = 'unknown',
               CASE WHEN r.record @> '{{"across_unknown": true}}' THEN r.record #>> '{{before,version}}' END
        FROM versions v LEFT JOIN relicensings r
            ON r.package = v.package AND r.after_order = v.version_order AND NOT r.withdrawn
        WHERE v.package = %s ORDER BY v.version_order
        """,
        [fold(name)],
    ).fetchall()
    verdicts = with_license_db(db, [rows.verdict(row) for row in found])
    return [Release(verdict, *row[rows.WIDTH :]) for verdict, row in zip(verdicts, found, strict=True)]


def recent_runs(db: Database, limit: int) -> list[dict[str, Any]]:
    query = "SELECT stage, status, started_at, ended_at, counts, error FROM runs ORDER BY started_at DESC LIMIT %s"
    return db.cursor(row_factory=dict_row).execute(query, [limit]).fetchall()


def recent_rejects(db: Database, limit: int) -> list[dict[str, Any]]:
    query = "SELECT at, stage, package, origin, reason FROM rejects ORDER BY at DESC LIMIT %s"
    return db.cursor(row_factory=dict_row).execute(query, [limit]).fetchall()
