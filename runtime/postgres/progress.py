"""How far the sink and the replays have come, and `stale_packages`, through which the one asks for the other."""

from collections.abc import Collection, Mapping

from licensestream.runtime.postgres import Database
from licensestream.schema.topics import Topic

IMPORTS = ""
"""Stands for the licence database in `stale_packages`."""

UNKNOWN_SHARE = """(
    SELECT (100 * coalesce(sum(count) FILTER (WHERE classification = 'unknown'), 0) / nullif(sum(count), 0))::float8
    FROM tallies WHERE scope = 'version' AND ecosystem = 'nuget'
)"""
"""Of NuGet's versions, in SQL and in percent. A replay records it, and a quality gate compares with that."""

_REBUILDING = "EXISTS (SELECT FROM sink_offsets WHERE next_offset < rebuilt_at)"
_STALE = "EXISTS (SELECT FROM stale_packages)"
_REPLAYING = f"(EXISTS (SELECT FROM replays WHERE finished_at IS NULL) OR {_STALE})"
_CAN_SETTLE = f"(EXISTS (SELECT FROM unsettled) AND NOT {_REBUILDING} AND NOT {_REPLAYING})"

Positions = Mapping[tuple[Topic, int], int]


def _holds(db: Database, condition: str) -> bool:
    return db.execute(f"SELECT {condition}").fetchone() == (True,)


def is_rebuilding(db: Database) -> bool:
    return _holds(db, _REBUILDING)


def is_replaying(db: Database) -> bool:
    return _holds(db, _REPLAYING)


def can_settle(db: Database) -> bool:
    """Whether versions wait to be compared, and no rebuild or replay would make neighbours differ."""
    return _holds(db, _CAN_SETTLE)


def unannounced(db: Database) -> int:
    """What the sink can compare or publish now."""
    unsettled = f"CASE WHEN {_CAN_SETTLE} THEN (SELECT count(*) FROM unsettled) ELSE 0 END"
    [(count,)] = db.execute(f"SELECT (SELECT count(*) FROM outbox) + {unsettled}")
    return int(count)


def sink_positions(db: Database) -> Positions:
    rows = db.execute("SELECT topic, partition, next_offset FROM sink_offsets")
    return {(Topic(topic), partition): offset for topic, partition, offset in rows}


def behind(positions: Positions, ends: Positions) -> int:
    """In offsets, which include transaction markers."""
    return sum(max(0, end - positions.get(place, 0)) for place, end in ends.items())


def mark_stale(db: Database, packages: Collection[str]) -> None:
    if packages:
        db.execute("INSERT INTO stale_packages SELECT unnest(%s::text[]) ON CONFLICT DO NOTHING", [sorted(packages)])


def any_stale(db: Database) -> bool:
    return _holds(db, _STALE)


def take_stale(db: Database, most: int) -> list[str]:
    first = "SELECT package FROM stale_packages ORDER BY 1 LIMIT %s"
    taken = db.execute(f"DELETE FROM stale_packages WHERE package IN ({first}) RETURNING package", [most])
    return [package for (package,) in taken]
