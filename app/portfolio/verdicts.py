"""Keeps `used_verdicts`: the verdict that each version in use has now."""

from collections.abc import Sequence

from licensestream.gate.direct.weighing import strictness
from licensestream.portfolio.questions import terms_text
from licensestream.queries import rows
from licensestream.queries.answers import fallbacks
from licensestream.runtime.postgres import Database
from licensestream.schema.identity.purls import Wanted, parse_purl
from licensestream.schema.verdicts import Finding, Verdict

_KEEP = """
INSERT INTO used_verdicts AS v SELECT used, terms, verdict::jsonb
FROM unnest(%b::integer[], %b::text[], %b::text[]) given (used, terms, verdict)
ON CONFLICT (used) DO UPDATE SET (terms, verdict) = (excluded.terms, excluded.verdict)
WHERE v.verdict <> excluded.verdict RETURNING used, xmax = 0
"""


def _unindexed(wanted: Wanted) -> Finding:
    if wanted.ecosystem.indexed:
        return fallbacks.not_indexed(f"{wanted.ecosystem.registry} lacked it when last asked, or has not answered")
    return fallbacks.absent(wanted)


def _chosen(
    wanted: Wanted, private: bool, own: Verdict | None, override: Verdict | None, indexed: Verdict | None
) -> Verdict:
    """As `check` chooses. An installed copy's files can only make the index's verdict stricter."""
    if override:
        return override
    if private or indexed is None:
        return own or fallbacks.about(wanted, fallbacks.private())
    if own is None or indexed.signal == "override":
        return indexed
    return own if indexed.unknown_reason == "not_found" else max(indexed, own, key=strictness)


def refresh(db: Database, ids: Sequence[int]) -> list[int]:
    """Returns those whose verdict was there before, and has changed."""
    query = "SELECT id, purl, private, finding FROM used WHERE id = ANY(%s) AND version IS NOT NULL FOR KEY SHARE"
    used = [(row[0], parse_purl(row[1]), row[2], row[3]) for row in db.execute(query, [list(ids)])]
    public = list({wanted for _, wanted, private, _ in used if not private})
    found = rows.find(db, [one for one in public if one.ecosystem.indexed])
    filled = fallbacks.with_license_db(db, [found.get(one) or fallbacks.about(one, _unindexed(one)) for one in public])
    indexed = dict(zip(public, filled, strict=True))
    overrides = fallbacks.overridden(db, {wanted for _, wanted, _, _ in used})
    verdicts = [
        _chosen(
            wanted,
            private,
            finding and Verdict.of(wanted, Finding.model_validate(finding)),
            overrides.get(wanted),
            indexed.get(wanted),
        )
        for _, wanted, private, finding in used
    ]
    columns = [row[0] for row in used], list(map(terms_text, verdicts)), [one.model_dump_json() for one in verdicts]
    return [number for number, is_new in db.execute(_KEEP, columns) if not is_new]
