"""Writes verdicts: COPY, one guarded upsert, and what follows from the rows that it changed."""

from collections.abc import Iterable, Sequence

from licensestream.runtime.postgres import Database
from licensestream.schema.verdicts import VerdictRecord
from licensestream.sinks.rows import COLUMNS, Row, one_per_version, row_of
from licensestream.sinks.tables import changes, packages, projects

_ARRIVALS_KEPT = 100

TEMP_TABLES = """
CREATE TEMP TABLE incoming (
    package text COLLATE "C", version_order bytea, state_commit bigint, deleted boolean, listed boolean,
    first_commit bigint, live boolean, created bigint, documents smallint, read_rank bigint, verdict_commit bigint,
    source_partition integer, source_offset bigint, revision integer, rules_offset bigint, basis bigint, digest bigint,
    name text, version text, classification text, license text, signal text, reasoning text, flags text,
    unknown_reason text, evidence text
) ON COMMIT DELETE ROWS;

-- The rows that are new, or differ in more than their rank. `was` is the row before.
CREATE TEMP TABLE moved (LIKE versions, was jsonb, by_rules boolean) ON COMMIT DELETE ROWS;
"""
INCOMING_TYPES = (
    "text bytea int8 bool bool int8 bool int8 int2 int8 int8 int4 int8 int4 int8 int8 int8" + " text" * 9
).split()

_STATE = ("state_commit", "deleted", "listed")
_ARRIVAL = ("first_commit", "live")
_EVENT = ("created", "documents", "read_rank", "verdict_commit", "source_partition", "source_offset")
_FINDING = (
    "name",
    "version",
    "classification",
    "license",
    "signal",
    "reasoning",
    "flags",
    "unknown_reason",
    "evidence",
)
_GENERATION = ("revision", "rules_offset")
_RANK = (*_EVENT, *_GENERATION)
_VERDICT = ("basis", "digest", *_FINDING)


def _of(table: str, columns: Iterable[str]) -> str:
    return f"({', '.join(f'{table}.{column}' for column in columns)})"


_NEWER_STATE = "(excluded.state_commit, excluded.deleted, v.listed) > (v.state_commit, v.deleted, excluded.listed)"
_EARLIER = "(excluded.first_commit, v.live) < (v.first_commit, excluded.live)"
# At equal rank the later record stands, so that a replay repairs a row that was edited by hand.
_BETTER_VERDICT = f"""CASE WHEN {_of("excluded", _RANK)} = {_of("v", _RANK)}
    THEN {_of("excluded", _VERDICT)} IS DISTINCT FROM {_of("v", _VERDICT)}
    ELSE {_of("excluded", _RANK)} > {_of("v", _RANK)} END"""
_GROUPS = {_NEWER_STATE: _STATE, _EARLIER: _ARRIVAL, _BETTER_VERDICT: _RANK + _VERDICT}
_SET = ", ".join(
    f"({', '.join(columns)}) = (SELECT {_of('excluded', columns)[1:-1]} WHERE {wins} "
    f"UNION ALL SELECT {_of('v', columns)[1:-1]} LIMIT 1)"
    for wins, columns in _GROUPS.items()
)
_SHOWN = ("deleted", "listed", "live", *_FINDING)
# Only a replay brings the same event again, or an earlier one under later rules.
_REPLAYED = f"""(o.source_partition = w.source_partition AND (o.source_offset = w.source_offset
    OR (o.source_offset > w.source_offset AND {_of("o", _GENERATION)} < {_of("w", _GENERATION)})))"""

_UPSERT = f"""
WITH written AS (
    INSERT INTO versions AS v ({", ".join(COLUMNS)})
    SELECT {", ".join(COLUMNS[:-3])},
           CASE flags WHEN '[]' THEN '{{}}' ELSE ARRAY(SELECT jsonb_array_elements_text(flags::jsonb)) END,
           unknown_reason, evidence::jsonb
    FROM incoming ORDER BY package, version_order
    ON CONFLICT (package, version_order) DO UPDATE SET {_SET} WHERE {" OR ".join(_GROUPS)}
    RETURNING v.*, v.xmax = 0 AS added
)
INSERT INTO moved ({", ".join(COLUMNS)}, was, by_rules)
SELECT {_of("w", COLUMNS)[1:-1]}, old.was, coalesce(old.by_rules, false) FROM written w LEFT JOIN LATERAL (
    SELECT to_jsonb(o) AS was, {_REPLAYED} AND {_of("o", _FINDING)} IS DISTINCT FROM {_of("w", _FINDING)} AS by_rules
    FROM versions o WHERE NOT w.added AND (o.package, o.version_order) = (w.package, w.version_order)
    AND {_of("o", _SHOWN)} IS DISTINCT FROM {_of("w", _SHOWN)} LIMIT 1
) old ON true WHERE w.added OR old.was IS NOT NULL
"""

_BASES = """
INSERT INTO bases SELECT basis, keys::integer[] FROM unnest(%b::bigint[], %b::text[]) new (basis, keys)
ORDER BY basis ON CONFLICT DO NOTHING
"""

_MOVES = """
INSERT INTO moves AS m SELECT source_partition, was ->> 'classification', classification, count(*) FROM moved
WHERE by_rules AND was ->> 'classification' <> classification GROUP BY 1, 2, 3
ON CONFLICT (source_partition, before, after) DO UPDATE SET count = m.count + excluded.count
"""

_ARRIVALS = f"""
WITH added AS (
    INSERT INTO arrivals (package, version_order) SELECT package, version_order FROM (
        SELECT * FROM moved WHERE was IS NULL AND NOT deleted ORDER BY state_commit DESC LIMIT 25
    ) newest ORDER BY state_commit RETURNING id
) DELETE FROM arrivals WHERE id IN (
    SELECT id FROM arrivals WHERE id <= (SELECT max(id) FROM added) - {_ARRIVALS_KEPT} FOR UPDATE SKIP LOCKED
)
"""


def write_rows(db: Database, rows: Sequence[Row], *, rebuilding: bool, announced: bool) -> int:
    """Runs inside the caller's transaction, and returns how many rows are new or different.

    `announced` says that the changes from these records were published before the database was rebuilt.
    """
    if db.execute("SELECT to_regclass('pg_temp.incoming')").fetchone() == (None,):
        db.execute(TEMP_TABLES)
    db.execute("DELETE FROM incoming; DELETE FROM moved")
    with db.cursor().copy("COPY incoming FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(INCOMING_TYPES)
        for row in (rows := one_per_version(rows)):
            copy.write_row(row[:-1])
    if bases := {row.basis: row.rests_on for row in rows if row.rests_on}:
        db.execute(_BASES, [list(bases), [f"{{{str(list(keys))[1:-1]}}}" for keys in bases.values()]])
    moved = db.execute(_UPSERT).rowcount
    if moved:
        packages.update(db)
        changes.find(db, rebuilding=rebuilding, announced=announced)
        projects.note_moved(db)
        db.execute(_MOVES)
        db.execute(_ARRIVALS)
    return moved


def write(db: Database, records: Iterable[VerdictRecord]) -> int:
    """Writes records that did not come through Kafka, in one transaction."""
    with db.transaction():
        db.execute("SET LOCAL jit = off")
        return write_rows(db, [row_of(record) for record in records], rebuilding=False, announced=False)
