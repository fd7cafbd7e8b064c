"""Compares neighbouring versions with the relicensings announced so far, and announces the difference."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from licensestream.licensing.compare import direction
from licensestream.runtime.postgres import Database
from licensestream.schema.changes import Change
from licensestream.schema.timestamps import from_ticks, now, to_datetime
from licensestream.schema.verdicts import FETCH_PENDING
from licensestream.sinks.rows import verdict_of
from licensestream.sinks.tables import outbox
from licensestream.sinks.tables.packages import TERMS


class Span(NamedTuple):
    """The versions of a package from `low` to `high`, in `version_order`."""

    package: str
    low: bytes = b""
    high: bytes = b"\xff"


_COUNTS = f"package = s.package AND NOT deleted AND '{FETCH_PENDING}' <> ALL(flags)"
_ROW = "(SELECT to_jsonb(v) FROM versions v WHERE (v.package, v.version_order) = (s.package, pair.{}))"
_KNOWN = "classification <> 'unknown'"

# A version is compared with the last known one below it; of a run of unknown versions, only the first is.
# So a change within a span also moves the pairs up to the next known version above it.
_PAIRS = f"""
WITH s AS MATERIALIZED (
    SELECT package, low,
        coalesce((SELECT version_order FROM versions WHERE {_COUNTS} AND {_KNOWN} AND version_order < low
                  ORDER BY version_order DESC LIMIT 1), low) AS below,
        coalesce((SELECT version_order FROM versions WHERE {_COUNTS} AND {_KNOWN} AND version_order > high
                  ORDER BY version_order LIMIT 1), '\\xff') AS above
    FROM unnest(%b::text[], %b::bytea[], %b::bytea[]) s (package, low, high)
)
SELECT s.package, pair.after_order, {_ROW.format("before_order")}, {_ROW.format("after_order")}, across, NULL::jsonb
FROM s, LATERAL (
    SELECT version_order AS after_order, NOT lag({_KNOWN}) OVER every AS across,
           CASE WHEN {_KNOWN} THEN lag(version_order) OVER alike ELSE lag(version_order) OVER every END AS before_order,
           CASE WHEN {_KNOWN} THEN {TERMS} <> lag({TERMS}) OVER alike ELSE lag({_KNOWN}) OVER every END AS differ
    FROM versions WHERE {_COUNTS} AND version_order BETWEEN below AND above
    WINDOW every AS (ORDER BY version_order), alike AS (PARTITION BY {_KNOWN} ORDER BY version_order)
) pair WHERE differ AND after_order >= low
UNION ALL
SELECT s.package, after_order, NULL, NULL, NULL, record FROM s, LATERAL (
    SELECT * FROM relicensings WHERE package = s.package AND after_order BETWEEN low AND above OFFSET 0
) announced
"""

_KEEP = """
INSERT INTO relicensings AS r VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)
ON CONFLICT (package, after_order) DO UPDATE
SET (before_order, revision, direction, live, withdrawn, published_at, found_at, record) = (
    excluded.before_order, excluded.revision, excluded.direction, excluded.live, excluded.withdrawn,
    excluded.published_at, excluded.found_at, excluded.record
) WHERE excluded.revision > r.revision
"""

_DEFER = """
INSERT INTO unsettled AS u SELECT * FROM unnest(%b::text[], %b::bytea[], %b::bytea[])
ON CONFLICT (package) DO UPDATE SET low = least(u.low, excluded.low), high = greatest(u.high, excluded.high)
"""

_DATE = """
UPDATE relicensings r SET published_at = ticks_to_time(CASE WHEN v.created > 0 THEN v.created ELSE v.verdict_commit END)
FROM versions v WHERE r.package = ANY(%s) AND (v.package, v.version_order) = (r.package, r.after_order)
"""


def _columns(spans: Iterable[Span]) -> list[list[Any]]:
    widest: dict[str, Span] = {}
    for span in spans:
        other = widest.get(span.package, span)
        widest[span.package] = Span(span.package, min(span.low, other.low), max(span.high, other.high))
    return [list(column) for column in zip(*sorted(widest.values()), strict=True)]


def _relicensing(before_row: dict[str, Any], after_row: dict[str, Any], across_unknown: bool) -> Change | None:
    before, after = verdict_of(before_row), verdict_of(after_row)
    if (way := direction(before, after)) is None:
        return None
    return Change(
        id=f"relicensing:{after.wanted.version_key}",
        revision=1,
        kind="relicensing",
        live=after_row["live"],
        name=after.name,
        direction=way,
        before=before,
        after=after,
        at=now(),
        across_unknown=across_unknown,
    )


def _gist(change: Change) -> tuple[object, ...]:
    sides = [(str(side.version).lower(), side.classification, side.license) for side in (change.before, change.after)]
    return change.kind, change.direction, change.across_unknown, sides


def _news(found: Change | None, announced: Change | None) -> Change | None:
    if announced is None:
        return found
    following = {"revision": announced.revision + 1}
    if found is None:
        withdrawal = announced.model_copy(update=following | {"kind": "withdrawal", "at": now()})
        return withdrawal if announced.kind == "relicensing" else None
    if _gist(found) == _gist(announced) and found.live <= announced.live:
        return None
    return found.model_copy(update=following)


def keep(db: Database, changes: Iterable[tuple[Change, datetime]]) -> None:
    """Notes changes as announced, each with the upload time of its later version."""
    rows = [
        (
            *(c.after.wanted.key.stored, c.after.wanted.order, c.before.wanted.order, c.id, c.revision),
            *(c.direction, c.live, c.kind == "withdrawal", published_at, to_datetime(c.at), c.encode().decode()),
        )
        for c, published_at in changes
    ]
    if rows:
        db.cursor().executemany(_KEEP, rows)


def compare(db: Database, spans: Sequence[Span]) -> None:
    if not spans:
        return
    found: dict[tuple[str, bytes], Change | None] = {}
    announced: dict[tuple[str, bytes], Change] = {}
    uploads: dict[tuple[str, bytes], int] = {}
    for package, order, before, after, across_unknown, record in db.execute(_PAIRS, _columns(spans)).fetchall():
        if record:
            announced[package, order] = Change.model_validate(record)
        else:
            found[package, order] = _relicensing(before, after, across_unknown)
            uploads[package, order] = after["created"] if after["created"] > 0 else after["verdict_commit"]
    news = [
        (change, to_datetime(from_ticks(uploads[key]) if key in uploads else change.at))
        for key in sorted(found.keys() | announced.keys())
        if (change := _news(found.get(key), announced.get(key)))
    ]
    keep(db, news)
    outbox.add_changes(db, [change for change, _ in news])


def defer(db: Database, spans: Sequence[Span]) -> None:
    if spans:
        db.execute(_DEFER, _columns(spans))


def settle(db: Database, limit: int = 500) -> int:
    """Compares some deferred spans, and returns how many."""
    taken = db.execute(
        "DELETE FROM unsettled WHERE package = ANY(ARRAY(SELECT package FROM unsettled LIMIT %s)) RETURNING *", [limit]
    )
    spans = [Span(*row) for row in taken]
    compare(db, spans)
    db.execute(_DATE, [[span.package for span in spans]])  # Those read back from the topic have no upload time.
    return len(spans)
