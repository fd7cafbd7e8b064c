"""What the pages show besides verdicts. Each query reads a small table, or one package's part of an index."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from psycopg.rows import dict_row

from licensestream.queries import rows
from licensestream.queries.answers.fallbacks import with_license_db
from licensestream.runtime.postgres import Database
from licensestream.schema.changes import Direction
from licensestream.schema.identity.ecosystems import INDEXED, PackageKey
from licensestream.schema.verdicts import Verdict

_LAST = chr(0x10FFFF)


class Release(NamedTuple):
    verdict: Verdict
    uploaded: datetime | None
    relicensed: Direction | None
    """How its terms differ from the version before, if they do."""
    unconfirmed: bool = False
    """Whether that rests on terms that were not read or not recognised."""
    compared_with: str | None = None
    """The version that they differ from, where unknown ones lie between."""


def _ranges(prefix: str, after: str) -> Iterator[tuple[str, str]]:
    """For each ecosystem, the stored keys that begin with `prefix` and come after the name `after`."""
    for ecosystem in INDEXED:
        first = ecosystem.key(prefix).stored
        low = max(first, PackageKey(ecosystem.name, after).stored + "\x01" * bool(after))
        if first:
            yield low, first + _LAST
        else:  # All of NuGet, whose keys lie on both sides of the others'.
            yield from ((low, "A"), (max(low, "["), _LAST))


def search(db: Database, prefix: str, limit: int, after: str = "") -> list[Verdict]:
    """The latest version of each package with one of the first `limit` names that begin so.

    They are in the order of their folded names, which puts an exact match first. `after` is such a name.
    """
    lows, highs = zip(*_ranges(prefix, after), strict=True)
    found = db.execute(
        f"""
        SELECT latest.* FROM unnest(%s::text[], %s::text[]) span (low, high), LATERAL (
            SELECT package, version_order FROM packages WHERE package >= low AND package < high
            ORDER BY package LIMIT %s
        ) p, LATERAL (
            SELECT {rows.columns()} FROM versions v WHERE v.package = p.package AND v.version_order = p.version_order
            LIMIT 1
        ) latest
        """,
        [list(lows), list(highs), limit],
    )
    verdicts = sorted(map(rows.verdict, found), key=lambda one: one.wanted.key.name)
    names = set(list(dict.fromkeys(one.wanted.key.name for one in verdicts))[:limit])
    return with_license_db(db, [one for one in verdicts if one.wanted.key.name in names])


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


def releases(db: Database, package: PackageKey) -> list[Release]:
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
        [package.stored],
    ).fetchall()
    verdicts = with_license_db(db, [rows.verdict(row) for row in found])
    return [Release(verdict, *row[rows.WIDTH :]) for verdict, row in zip(verdicts, found, strict=True)]


def recent_runs(db: Database, limit: int) -> list[dict[str, Any]]:
    query = "SELECT stage, status, started_at, ended_at, counts, error FROM runs ORDER BY started_at DESC LIMIT %s"
    return db.cursor(row_factory=dict_row).execute(query, [limit]).fetchall()


def recent_rejects(db: Database, limit: int) -> list[dict[str, Any]]:
    query = "SELECT at, stage, package, origin, reason FROM rejects ORDER BY at DESC LIMIT %s"
    return db.cursor(row_factory=dict_row).execute(query, [limit]).fetchall()
