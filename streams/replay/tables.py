"""A replay's side of Postgres: what is due, who works on it, how far it has come, and what it moved."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from psycopg.types.json import Jsonb

from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.locks import Lock
from licensestream.runtime.postgres.progress import UNKNOWN_SHARE
from licensestream.schema.rules import Rules, SpdxList
from licensestream.schema.verdicts import Generation
from licensestream.streams.judge import generation_of
from licensestream.streams.replay.scope import Scope

_WHOLE = ("differing", "all")
_OUTDATED = """
SELECT EXISTS (SELECT FROM versions WHERE (revision, rules_offset) < (%(revision)s, %(rules_offset)s))
    OR EXISTS (SELECT FROM license_db_terms WHERE generation < ARRAY[%(revision)s, %(rules_offset)s]::numeric[])
"""
_WOULD_MOVE = """
SELECT v.classification, e.classification, count(*)
FROM unnest(%b::text[], %b::bytea[], %b::bigint[], %b::text[])
    e (package, version_order, source_offset, classification),
LATERAL (SELECT * FROM versions v WHERE (v.package, v.version_order) = (e.package, e.version_order) LIMIT 1) v
WHERE (v.source_partition, v.source_offset) = (%s, e.source_offset) AND v.classification <> e.classification
GROUP BY 1, 2
"""

Moves = Counter[tuple[str, str]]
"""How many versions went from one class to another."""


@dataclass(frozen=True)
class Replay:
    id: int
    scope: Scope
    ends: dict[str, int]
    """For each share, which is one partition of a source, as 'topic/partition'."""
    positions: dict[str, int]

    @property
    def open_shares(self) -> list[str]:
        return [share for share, end in self.ends.items() if self.positions.get(share, 0) < end]


@contextmanager
def starting(db: Database) -> Iterator[None]:
    """No sink writes verdicts meanwhile."""
    with db.transaction():
        Lock.REPLAY_START.hold(db)
        yield


def newest(db: Database) -> tuple[int, Generation] | None:
    """The id and generation of the last replay that brings all verdicts up to date."""
    row = db.execute(
        "SELECT id, revision, rules_offset FROM replays WHERE complete ORDER BY id DESC LIMIT 1"
    ).fetchone()
    return row and (row[0], Generation(*row[1:]))


def spdx_of(db: Database, replay: int) -> SpdxList:
    [(spdx,)] = db.execute("SELECT convert_from(spdx, 'UTF8') FROM replays WHERE id = %s", [replay])
    return SpdxList.model_validate_json(spdx)


def add(
    db: Database, scope: Scope, rules: Rules, ends: dict[str, int], published: dict[str, int], *, complete: bool
) -> None:
    """Call it under `starting`."""
    if complete:
        db.execute("UPDATE replays SET spdx = NULL WHERE spdx IS NOT NULL")
    if complete and ends and scope.kind in _WHOLE:
        covered = "UPDATE replays SET finished_at = now() WHERE finished_at IS NULL AND %s IN (scope, 'all')"
        db.execute(covered, [scope.kind])
    db.execute(
        "INSERT INTO replays (scope, packages, keys, terms, complete, revision, rules_offset, spdx, ends, published, "
        f"moves_before, unknown_share) VALUES ({'%s, ' * 11} CASE WHEN %s THEN {UNKNOWN_SHARE} END)",
        [
            *(scope.kind, list(scope.packages), list(scope.keys), list(scope.terms), complete, *generation_of(rules)),
            *(rules.spdx.encode() if complete and rules.spdx else None, Jsonb(ends), Jsonb(published)),
            *(Jsonb([[*pair, count] for pair, count in moves(db).items()]), scope.kind in _WHOLE),
        ],
    )


def unfinished(db: Database) -> list[Replay]:
    """The quick ones first, and of those the newest."""
    rows = db.execute(
        "SELECT id, scope, packages, keys, terms, ends, positions FROM replays WHERE finished_at IS NULL "
        "ORDER BY scope = ANY(%s), id DESC",
        [list(_WHOLE)],
    )
    return [
        Replay(number, Scope(kind, tuple(packages), tuple(keys), tuple(terms)), ends, positions)
        for number, kind, packages, keys, terms, ends, positions in rows
    ]


@contextmanager
def leased(db: Database, replay: Replay, share: str) -> Iterator[bool]:
    """Whether this share is still open, and ours meanwhile. It brings `replay.positions` up to date."""
    with Lock.REPLAY_SHARE.lease(db, f"{replay.id}/{share}") as ours:
        if ours:
            [(positions,)] = db.execute("SELECT positions FROM replays WHERE id = %s", [replay.id])
            replay.positions.update(positions)
        yield ours and share in replay.open_shares


def save(db: Database, replay: Replay, share: str) -> None:
    moved = Jsonb({share: replay.positions.get(share, 0)})
    db.execute("UPDATE replays SET positions = positions || %s WHERE id = %s", [moved, replay.id])


def finish(db: Database, replay: Replay) -> None:
    db.execute(
        "UPDATE replays SET finished_at = now(), "
        f"unknown_share = CASE WHEN scope = ANY(%s) THEN least(unknown_share, {UNKNOWN_SHARE}) END "
        "WHERE id = %s AND finished_at IS NULL",
        [list(_WHOLE), replay.id],
    )


def moves(db: Database) -> Moves:
    """All that new rules have ever moved."""
    rows = db.execute("SELECT before, after, sum(count)::bigint FROM moves GROUP BY 1, 2")
    return Counter({(before, after): count for before, after, count in rows})


def moves_before_unfinished(db: Database) -> Moves:
    """`moves` as it stood when the oldest unfinished replay began, or as it stands if there is none."""
    row = db.execute("SELECT moves_before FROM replays WHERE finished_at IS NULL ORDER BY id LIMIT 1").fetchone()
    return Counter({(before, after): count for before, after, count in row[0]}) if row else moves(db)


def has_older_verdicts(db: Database, generation: Generation) -> bool:
    return db.execute(_OUTDATED, generation._asdict()).fetchone() == (True,)


def would_move(db: Database, partition: int, judged: Sequence[tuple[str, bytes, int, str]]) -> Moves:
    """`judged` has each event's package, version order, offset and new class."""
    rows = db.execute(_WOULD_MOVE, [*map(list, zip(*judged, strict=True)), partition]) if judged else ()
    return Counter({(before, after): count for before, after, count in rows})
