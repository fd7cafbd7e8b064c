"""Keeps each package's latest version, from the rows in `moved`."""

from licensestream.runtime.postgres import Database

TERMS = "(classification || ' ' || coalesce(license, '') || ' ' || array_to_string(flags, ' '))"
"""Two versions for which this is equal are never a relicensing."""

_LEAD = """CASE WHEN classification = 'unknown' THEN CASE
    WHEN evidence ->> 'origin' = 'url' THEN left(evidence ->> 'location', 600)
    ELSE 'sha256:' || left(evidence ->> 'sha256', 64) END END"""
_COLUMNS = (
    "version_order, source_partition, listed, deleted, name, version, classification, license, signal, unknown_reason"
)
_ALL = [*_COLUMNS.split(", "), "lead"]
_LATEST_FIRST = "deleted, listed DESC, version_order DESC"

_TAKES_OVER = """(excluded.version_order = p.version_order
    OR (p.deleted, excluded.listed, excluded.version_order) > (excluded.deleted, p.listed, p.version_order))"""
_SET = ", ".join(f"{column} = CASE WHEN {_TAKES_OVER} THEN excluded.{column} ELSE p.{column} END" for column in _ALL)

_UPSERT = f"""
INSERT INTO packages AS p (package, {_COLUMNS}, lead, sole_terms)
SELECT package, {_COLUMNS}, {_LEAD}, CASE WHEN uniform THEN md5(terms)::uuid END FROM (
    SELECT DISTINCT ON (package) *, min(terms) OVER whole = max(terms) OVER whole AS uniform
    FROM (SELECT package, {_COLUMNS}, evidence, {TERMS} COLLATE "C" AS terms FROM moved) m
    WINDOW whole AS (PARTITION BY package) ORDER BY package, {_LATEST_FIRST}
) best
ON CONFLICT (package) DO UPDATE SET {_SET},
    sole_terms = CASE WHEN p.sole_terms = excluded.sole_terms THEN p.sole_terms END
WHERE {_TAKES_OVER} OR (p.sole_terms IS NOT NULL AND p.sole_terms IS DISTINCT FROM excluded.sole_terms)
"""

# A version that is unlisted or deleted may have been the latest, and then any other may take its place.
_RESCAN = f"""
UPDATE packages p SET ({_COLUMNS}, lead) = (
    SELECT {_COLUMNS}, {_LEAD} FROM versions v WHERE v.package = p.package ORDER BY {_LATEST_FIRST} LIMIT 1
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
