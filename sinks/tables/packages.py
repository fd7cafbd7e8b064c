"""Keeps each package's latest version, from the rows in `moved`."""

from licensestream.runtime.postgres import Database

TERMS = "(classification || ' ' || coalesce(license, '') || ' ' || array_to_string(flags, ' '))"
"""Two versions for which this is equal are never a relicensing."""

_UNKNOWN_DOCUMENT = """CASE WHEN classification = 'unknown' THEN CASE
    WHEN evidence ->> 'origin' = 'url' THEN left(evidence ->> 'location', 600)
    ELSE 'sha256:' || left(evidence ->> 'sha256', 64) END END"""
_COLUMNS = (
    "version_order, source_partition, listed, deleted, name, version, classification, license, signal, unknown_reason"
)
_ALL = [*_COLUMNS.split(", "), "unknown_document"]
_LATEST_FIRST = "deleted, listed DESC, version_order DESC"

_TAKES_OVER = """(excluded.version_order = p.version_order
    OR (p.deleted, excluded.listed, excluded.version_order) > (excluded.deleted, p.listed, p.version_order))"""
_SET = ", ".join(f"{column} = CASE WHEN {_TAKES_OVER} THEN excluded.{column} ELSE p.{column} END" for column in _ALL)

_UPSERT = f"""
INSERT INTO packages AS p (package, {_COLUMNS}, unknown_document, unchanged_terms_digest)
SELECT package, {_COLUMNS}, {_UNKNOWN_DOCUMENT}, CASE WHEN uniform THEN md5(terms)::uuid END FROM (
    SELECT DISTINCT ON (package) *, min(terms) OVER whole = max(terms) OVER whole AS uniform
    FROM (SELECT package, {_COLUMNS}, evidence, {TERMS} COLLATE "C" AS terms FROM moved) m
    WINDOW whole AS (PARTITION BY package) ORDER BY package, {_LATEST_FIRST}
) best
ON CONFLICT (package) DO UPDATE SET {_SET},
    unchanged_terms_digest = CASE
        WHEN p.unchanged_terms_digest = excluded.unchanged_terms_digest THEN p.unchanged_terms_digest END
WHERE {_TAKES_OVER}
    OR (p.unchanged_terms_digest IS NOT NULL
        AND p.unchanged_terms_digest IS DISTINCT FROM excluded.unchanged_terms_digest)
"""

# A version that is unlisted or deleted may have been the latest, and then any other may take its place.
_RESCAN = f"""
UPDATE packages p SET ({_COLUMNS}, unknown_document) = (
    SELECT {_COLUMNS}, {_UNKNOWN_DOCUMENT} FROM versions v WHERE v.package = p.package
    ORDER BY {_LATEST_FIRST} LIMIT 1
) WHERE package = ANY(%s)
"""
_DEMOTED = """
SELECT package FROM moved m
WHERE was IS NOT NULL AND ((was -> 'deleted')::boolean, listed) < (deleted, (was -> 'listed')::boolean)
AND version_order = (SELECT version_order FROM packages p WHERE p.package = m.package)
"""


def update(db: Database) -> None:
    demoted = [package for (package,) in db.execute(_DEMOTED)]
    db.execute(_UPSERT)
    if demoted:
        db.execute(_RESCAN, [demoted])
