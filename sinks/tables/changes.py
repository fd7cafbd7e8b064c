"""Finds the changes that the rows in `moved` bring, and puts them in the outbox."""

from typing import Any

from licensestream.licensing.compare import direction
from licensestream.runtime.postgres import Database
from licensestream.schema.changes import Change, Direction
from licensestream.schema.timestamps import now
from licensestream.schema.verdicts import Verdict
from licensestream.sinks.rows import verdict_of
from licensestream.sinks.tables import outbox, relicensings

_CAUTION = {"open_source": 0, "unknown": 1, "proprietary": 2}

_RECLASSIFIED = """
SELECT was, to_jsonb(m) - 'was' FROM moved m WHERE (was -> 'documents')::integer >= 0 AND NOT deleted AND (
    was ->> 'classification' <> classification OR was ->> 'license' IS DISTINCT FROM license
    OR (classification <> 'unknown' AND was -> 'flags' <> to_jsonb(flags))
)
"""

_SPANS = """
SELECT package, (array_agg(version_order ORDER BY version_order))[1],
       (array_agg(version_order ORDER BY version_order DESC))[1], by_rules
FROM moved GROUP BY package, by_rules
HAVING (SELECT unchanged_terms_digest IS NULL FROM packages p WHERE p.package = moved.package)
"""


def _direction(before: Verdict, after: Verdict) -> Direction:
    step = _CAUTION[after.classification] - _CAUTION[before.classification]
    return "tighter" if step > 0 else "looser" if step < 0 else direction(before, after) or "different"


def _reclassification(was: dict[str, Any], row: dict[str, Any]) -> Change:
    before, after = verdict_of(was), verdict_of(row)
    cause = "{source_partition}:{source_offset}/{revision}.{rules_offset}".format_map(row)
    return Change(
        id=f"reclassification:{after.wanted.version_key}@{cause}",
        revision=1,
        kind="reclassification",
        live=row["by_rules"] or row["live"],
        name=after.name,
        direction=_direction(before, after),
        before=before,
        after=after,
        at=now(),
    )


def find(db: Database, *, rebuilding: bool, announced: bool) -> None:
    if not announced:
        outbox.add_changes(db, [_reclassification(was, row) for was, row in db.execute(_RECLASSIFIED)])
    spans: dict[bool, list[relicensings.Span]] = {True: [], False: []}
    for package, low, high, by_rules in db.execute(_SPANS):
        spans[rebuilding or by_rules].append(relicensings.Span(package, low, high))
    # Half-way through a replay or a rebuild, neighbours differ for no reason of their own.
    relicensings.defer(db, spans[True])
    relicensings.compare(db, spans[False])
