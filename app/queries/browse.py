"""What the pages show besides verdicts. No query reads the whole of `versions`."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from licensestream.queries import rows
from licensestream.queries.answers.fallbacks import with_license_db
from licensestream.runtime.postgres import Database
from licensestream.schema.changes import Direction
from licensestream.schema.identity.ecosystems import INDEXED, NUGET, PackageKey
from licensestream.schema.verdicts import Verdict

MOST_MATCHES = 2000
"""A search ranks so many of the matching names, the shortest."""

_LAST = chr(0x10FFFF)
_SEPARATORS = str.maketrans("-_/@:", ".....")

# It reads every name once, which needs no extension and costs the sink no index.
_MATCHING = """
SELECT package FROM packages WHERE CASE WHEN package < 'A' OR package >= '[' THEN strpos(package, %(nuget)s)
    ELSE strpos(lower(substr(package, strpos(package, ':') + 1)), %(words)s ->> lower(split_part(package, ':', 1)))
END > 0
ORDER BY octet_length(package) - strpos(package, ':'), package LIMIT %(most)s
"""
_HIGHEST = f"""
SELECT highest.* FROM unnest(%s::text[]) WITH ORDINALITY asked (package, number) JOIN packages p USING (package),
LATERAL (
    SELECT {rows.columns()} FROM versions v WHERE v.package = p.package AND v.version_order = p.version_order LIMIT 1
) highest ORDER BY number
"""


class Release(NamedTuple):
    verdict: Verdict
    uploaded: datetime | None
    relicensed: Direction | None
    """How its terms differ from the version before, if they do."""
    unconfirmed: bool = False
    """Whether that rests on terms that were not read or not recognised."""
    compared_with: str | None = None
    """The version that they differ from, where unknown ones lie between."""


class Matches(NamedTuple):
    verdicts: list[Verdict]
    """On each package's highest indexed version."""
    next_after: str | None
    cut: bool = False
    """Whether more than `MOST_MATCHES` names match."""


def _ranges(after: str) -> Iterator[tuple[str, str]]:
    """For each ecosystem, the stored keys that come after the name `after`."""
    for ecosystem in INDEXED:
        first = ecosystem.key("").stored
        low = max(first, PackageKey(ecosystem.name, after).stored + "\x01" * bool(after))
        if first:
            yield low, first + _LAST
        else:  # All of NuGet, whose keys lie on both sides of the others'.
            yield from ((low, "A"), (max(low, "["), _LAST))


def _listed(db: Database, limit: int, after: str) -> list[Verdict]:
    """The packages with one of the first `limit` folded names after `after`."""
    lows, highs = zip(*_ranges(after), strict=True)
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


def _rank(name: str, word: str) -> tuple[bool, bool, bool, bool, int]:
    """The name itself; then names with it as a whole part, at their start, at a part's start; the shortest first."""
    parts = f".{name.translate(_SEPARATORS)}."
    part = f".{word.translate(_SEPARATORS).strip('.')}"
    return name != word, f"{part}." not in parts, not name.startswith(word), part not in parts, len(name)


def search(db: Database, text: str, limit: int, after: str = "") -> Matches:
    """The packages whose names hold `text`, best first. Without a text, all in the order of their names."""
    if not text:
        found = _listed(db, limit + 1, after)
        names = list(dict.fromkeys(one.wanted.key.name for one in found))
        shown = [one for one in found if one.wanted.key.name not in names[limit:]]
        return Matches(shown, names[limit - 1] if names[limit:] else None)
    words = {one.name: one.fold(text).lower() for one in INDEXED}
    asked = {"nuget": words[NUGET.name], "words": Jsonb(words), "most": MOST_MATCHES + 1}
    keys = [PackageKey.of_stored(package) for (package,) in db.execute(_MATCHING, asked)]
    ranked = sorted(keys[:MOST_MATCHES], key=lambda key: _rank(key.name.lower(), words[key.ecosystem]))
    stored = [key.stored for key in ranked]
    start = stored.index(after) + 1 if after in stored else 0
    page = stored[start : start + limit]
    verdicts = with_license_db(db, [rows.verdict(row) for row in db.execute(_HIGHEST, [page]).fetchall()])
    return Matches(verdicts, page[-1] if stored[start + limit :] else None, len(keys) > MOST_MATCHES)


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
