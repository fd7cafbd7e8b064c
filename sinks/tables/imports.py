"""Writes the verdicts on slices of a licence database. Any order, with any repeats, gives the same rows."""

from collections.abc import Sequence

from pydantic_core import to_json

from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.locks import Lock
from licensestream.schema.imports import SliceVerdict

_TERMS = """
INSERT INTO license_db_terms AS held
SELECT DISTINCT ON (term) * FROM json_populate_recordset(NULL::license_db_terms, %s::json)
ORDER BY term, generation DESC
ON CONFLICT (term) DO UPDATE
SET (classification, license, flags, generation)
    = (excluded.classification, excluded.license, excluded.flags, excluded.generation)
WHERE excluded.generation > held.generation
"""

_TALLY = """
INSERT INTO license_db_tallies AS held SELECT %(holds)s, %(purl_type)s, count(*) FROM written WHERE added
HAVING count(*) > 0
ON CONFLICT (holds, purl_type) DO UPDATE SET count = held.count + excluded.count
"""

_VERSIONS = f"""
WITH written AS (
    INSERT INTO license_db_versions
    SELECT %(purl_type)s, entry ->> 0, entry ->> 1, entry ->> 2 FROM jsonb_array_elements(%(entries)s::jsonb) entry
    ON CONFLICT DO NOTHING RETURNING true AS added
) {_TALLY}"""

# Two sources can give different records the same rank. Comparing the records keeps the order of arrival out of it.
_PACKAGES = f"""
WITH written AS (
    INSERT INTO license_db_packages AS held
    SELECT DISTINCT ON (name) %(purl_type)s, name, rank, jsonb_strip_nulls(entry - 'name' - 'rank') AS record
    FROM jsonb_array_elements(%(entries)s::jsonb) entry, jsonb_to_record(entry) AS key (name text, rank bigint[])
    ORDER BY name, rank DESC, record DESC
    ON CONFLICT (purl_type, name) DO UPDATE SET rank = excluded.rank, record = excluded.record
    WHERE (excluded.rank, excluded.record) > (held.rank, held.record)
    RETURNING xmax = 0 AS added
) {_TALLY}"""


def decode(value: bytes) -> SliceVerdict:
    """Raises ValueError for anything that `write` could not store."""
    return SliceVerdict.model_validate_json(value)


def write(db: Database, records: Sequence[SliceVerdict]) -> None:
    """Runs inside the caller's transaction."""
    if not records:
        return
    # Slices of different partitions share rows, so two sinks would deadlock if they did not take turns.
    Lock.IMPORTS.hold(db)
    terms = [
        {"term": term, "generation": record.generation, **verdict.model_dump()}
        for record in records
        for term, verdict in record.terms.items()
    ]
    db.execute(_TERMS, [to_json(terms).decode()])
    for record in records:
        for holds, statement, entries in (
            ("versions", _VERSIONS, record.versions),
            ("packages", _PACKAGES, record.packages),
        ):
            if entries:
                db.execute(
                    statement, {"holds": holds, "purl_type": record.purl_type, "entries": to_json(entries).decode()}
                )
