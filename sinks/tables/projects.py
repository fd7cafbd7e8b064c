"""Copies the projects topic to tables, and notes which of the versions in use have a new verdict."""

import hashlib
import uuid
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic_core import to_json

from licensestream.runtime.postgres import Database
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.identity.purls import Wanted, parse_purl
from licensestream.schema.projects import Contents, Project, Use
from licensestream.schema.rules import Override
from licensestream.schema.timestamps import to_datetime
from licensestream.sinks.batches import Entry
from licensestream.sinks.text import storable

_PROJECT = """
INSERT INTO projects AS p (name, owner, commit, recorded_at, record_offset, policy, gaps)
VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT (name) DO UPDATE
SET (owner, commit, recorded_at, record_offset, policy, gaps) = (
    excluded.owner, excluded.commit, excluded.recorded_at, excluded.record_offset, excluded.policy, excluded.gaps
) RETURNING id
"""
# Without the filter, each row that is already there would use up an id.
_USED = """
WITH added AS (
    INSERT INTO used (digest, package, version_order, version, purl, private, finding)
    SELECT digest, package, version_order, version, purl, private, finding::jsonb
    FROM unnest(%b::uuid[], %b::text[], %b::bytea[], %b::text[], %b::text[], %b::boolean[], %b::text[])
        given (digest, package, version_order, version, purl, private, finding)
    WHERE (SELECT id FROM used u WHERE u.digest = given.digest) IS NULL RETURNING id
) INSERT INTO unjudged SELECT id FROM added
"""
_USES = """
WITH given AS (
    SELECT (SELECT id FROM used u WHERE u.digest = g.digest) AS used, development, direct
    FROM unnest(%(digests)b::uuid[], %(development)b::boolean[], %(direct)b::boolean[]) g (digest, development, direct)
), written AS (
    INSERT INTO uses AS u SELECT %(project)s, * FROM given ON CONFLICT (project, used) DO UPDATE
    SET (development, direct) = (excluded.development, excluded.direct)
    WHERE (u.development, u.direct) IS DISTINCT FROM (excluded.development, excluded.direct)
) DELETE FROM uses WHERE project = %(project)s AND used NOT IN (SELECT used FROM given) RETURNING used
"""
_UNUSED = "DELETE FROM used d WHERE id = ANY(%s) AND (SELECT project FROM uses WHERE used = d.id LIMIT 1) IS NULL"
_MOVED = """
INSERT INTO unjudged SELECT d.id FROM moved m, LATERAL (
    SELECT id FROM used WHERE (package, version_order) = (m.package, m.version_order) OFFSET 0
) d WHERE EXISTS (SELECT FROM used)
"""


class _Row(NamedTuple):
    digest: uuid.UUID
    package: str
    version_order: bytes | None
    version: str | None
    purl: str
    private: bool
    finding: str | None
    development: bool
    direct: bool | None


def _row(wanted: Wanted, use: Use) -> _Row:
    finding = use.finding.model_dump_json() if use.finding else None
    digest = hashlib.sha256(f"{wanted.version_key} {use.private} {finding}".encode()).digest()[:16]
    order = wanted.order if wanted.version else None
    is_development = use.scope == "development"
    identity = uuid.UUID(bytes=digest), wanted.key.stored, order, wanted.version, wanted.purl
    return _Row(*identity, use.private, finding, is_development, use.direct)


def _rows(contents: Contents) -> Iterator[_Row]:
    for use in contents.packages:
        if not (wanted := parse_purl(use.purl)).version:
            raise ValueError(f"{use.purl[:100]} has no version")
        yield _row(wanted, use)
    for gap in contents.gaps:
        if gap.kind == "unresolved" and gap.ecosystem and gap.name:
            wanted = Wanted(ecosystem_of(gap.ecosystem), gap.name, None)
            yield _row(wanted, Use(purl=wanted.purl[:2000], scope=gap.scope, private=gap.private))


def rows_of(contents: Contents) -> list[_Row]:
    """One for each, which ships if any of its uses does. Raises ValueError."""
    try:
        rows = sorted(_rows(contents), key=lambda row: not row.development)
    except Refused as error:
        raise ValueError(str(error)) from None
    return list({row.digest: row for row in rows}.values())


def decode(value: bytes) -> tuple[Project, list[_Row]]:
    project = Project.model_validate_json(storable(value))
    return project, rows_of(project)


def _write(db: Database, offset: int, project: Project, rows: Sequence[_Row]) -> None:
    if project.removed:
        query = "WITH p AS (DELETE FROM projects WHERE name = %s RETURNING id) "
        dropped = db.execute(
            f"{query} DELETE FROM uses WHERE project = (SELECT id FROM p) RETURNING used", [project.name]
        )
    else:
        fields = project.name, project.owner, project.commit, to_datetime(project.recorded_at), offset
        [(number,)] = db.execute(_PROJECT, [*fields, list(project.policy), to_json(project.gaps).decode()])
        columns = [[row[place] for row in rows] for place in range(len(_Row._fields))]
        db.execute(_USED, columns[:7])
        given = {"digests": columns[0], "development": columns[7], "direct": columns[8]}
        dropped = db.execute(_USES, given | {"project": number})
    db.execute(_UNUSED, [[used for (used,) in dropped]])


def write(db: Database, entries: Sequence[Entry]) -> None:
    for entry in {entry.item[0].name: entry for entry in entries}.values():
        _write(db, entry.offset, *entry.item)


def note_moved(db: Database) -> None:
    """Of the rows in `moved`."""
    db.execute(_MOVED)


def note_overridden(db: Database, rules: Sequence[Entry]) -> None:
    """An override by name also bears on versions that the index lacks, and need not wait for a replay."""
    keys = (entry.item.package_key for entry in rules if isinstance(entry.item, Override))
    db.execute(
        "INSERT INTO unjudged SELECT id FROM used WHERE package = ANY(%s)", [[one.stored for one in keys if one]]
    )


def note_imported(db: Database) -> None:
    """Those that a licence database can bear on."""
    db.execute("""
        INSERT INTO unjudged SELECT used FROM used_verdicts
        WHERE terms LIKE '["unknown"%' OR terms LIKE '%"license_db"%'
        EXCEPT SELECT used FROM unjudged
    """)


def note_all(db: Database) -> None:
    db.execute("INSERT INTO unjudged SELECT id FROM used")


def take_unjudged(db: Database, most: int) -> list[int]:
    query = "DELETE FROM unjudged WHERE ctid = ANY(ARRAY(SELECT ctid FROM unjudged LIMIT %s)) RETURNING used"
    return sorted({used for (used,) in db.execute(query, [most])})
