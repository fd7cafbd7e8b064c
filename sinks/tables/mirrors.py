"""Copies the rules, cursors, rejects, tracked packages and raw leaves to tables, so that queries need no Kafka."""

from collections.abc import Sequence

from pydantic_core import from_json

from licensestream.runtime.postgres import Database, tracked
from licensestream.schema.leaves import raw_leaf
from licensestream.schema.rejects import Reject
from licensestream.schema.releases import Tracked
from licensestream.schema.rules import Rule, SpdxList, decode_rule
from licensestream.schema.timestamps import to_datetime
from licensestream.sinks.batches import Entry
from licensestream.sinks.text import storable

_RULE = """
INSERT INTO rules AS r VALUES (%s, %s, %s) ON CONFLICT (key) DO UPDATE
SET rules_offset = excluded.rules_offset, record = excluded.record WHERE excluded.rules_offset > r.rules_offset
"""
_SPDX = """
INSERT INTO spdx_licenses
SELECT DISTINCT ON (id) id, name, osi_approved, fsf_libre, deprecated, record ->> 'version'
FROM rules, jsonb_populate_recordset(NULL::spdx_licenses, record -> 'licenses') WHERE key = 'spdx'
"""
_CURSOR = "INSERT INTO cursors VALUES (%s, %s) ON CONFLICT (name) DO UPDATE SET record = excluded.record"
_REJECT = "INSERT INTO rejects VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING"


def rule(value: bytes) -> Rule:
    decode_rule(value)  # What the stream refuses must not stand here either.
    return decode_rule(storable(value))


def write_rules(db: Database, entries: Sequence[Entry]) -> None:
    for entry in entries:
        newer = db.execute(_RULE, [entry.item.key.decode(), entry.offset, entry.item.encode().decode()]).rowcount
        if newer and isinstance(entry.item, SpdxList):
            db.execute("DELETE FROM spdx_licenses")
            db.execute(_SPDX)


def cursor(value: bytes) -> tuple[str, str]:
    record = from_json(value := storable(value))
    if not isinstance(record, dict) or not all(isinstance(record.get(field), str) for field in ("kind", "name")):
        raise ValueError("not a cursor: it has no kind and name")
    return record["name"], value.decode()


def write_cursors(db: Database, entries: Sequence[Entry]) -> None:
    db.cursor().executemany(_CURSOR, dict(entry.item for entry in entries).items())


def reject(value: bytes) -> Reject:
    return Reject.model_validate_json(storable(value))


def write_rejects(db: Database, entries: Sequence[Entry]) -> None:
    rows = [(r.origin, r.stage, r.reason, r.package, to_datetime(r.at), offset) for _, offset, r in entries]
    db.cursor().executemany(_REJECT, rows)


def purge_rejects(db: Database, older_than_seconds: float) -> None:
    db.execute("DELETE FROM rejects WHERE at < now() - make_interval(secs => %s)", [older_than_seconds])


def tracked_package(value: bytes) -> Tracked:
    return Tracked.model_validate_json(storable(value))


def write_tracked(db: Database, entries: Sequence[Entry]) -> None:
    tracked.add(db, [entry.item for entry in entries])


def leaf(value: bytes) -> str | None:
    """None for what is no leaf event, which the stream rejects."""
    return storable(raw_leaf(value)).decode(errors="replace") or None


def write_leaves(db: Database, entries: Sequence[Entry]) -> None:
    db.execute(
        "INSERT INTO leaves SELECT p, o, leaf::jsonb FROM unnest(%b::integer[], %b::bigint[], %b::text[]) "
        "e (p, o, leaf) WHERE leaf IS NOT NULL ON CONFLICT DO NOTHING",
        [list(column) for column in zip(*entries, strict=True)],
    )
