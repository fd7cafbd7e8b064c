"""What answers where the catalog does not: an override, the licence database, or the reason why nothing can."""

from collections.abc import Iterable, Sequence

from licensestream.gate.answers import NOT_INDEXED, PRIVATE
from licensestream.runtime.postgres import Database
from licensestream.schema.identity.ecosystems import NUGET
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.verdicts import FETCH_PENDING, Finding, Verdict

_ANY_IMPORT = "SELECT FROM license_db_versions UNION ALL SELECT FROM license_db_packages LIMIT 1"


def _not_found(reasoning: str, *flags: str) -> Finding:
    return Finding(
        classification="unknown", signal="none", reasoning=reasoning, flags=flags, unknown_reason="not_found"
    )


def absent(wanted: Wanted) -> Finding:
    if not wanted.ecosystem.indexed:
        return _not_found(f"No imported licence database has this {wanted.ecosystem.name} package version.")
    return _not_found(f"nuget.org has no such {'package version' if wanted.version else 'package'}.")


def not_indexed(why: str) -> Finding:
    return _not_found(f"Not indexed yet: {why}.", NOT_INDEXED)


def private() -> Finding:
    return _not_found("The name is private, so only an override can answer, and none does.", PRIVATE)


def about(wanted: Wanted, finding: Finding) -> Verdict:
    """A verdict on a version that the catalog lacks."""
    return Verdict.of(wanted, finding, listed=finding.unknown_reason != "not_found")


def overridden(db: Database, wanted: Iterable[Wanted]) -> dict[Wanted, Verdict]:
    """The stream applies overrides to what the catalog holds. This applies them to the rest."""
    asked = list(wanted)
    keys = {one.key for one in asked}
    stored = db.execute("SELECT rules_offset, record FROM rules WHERE key LIKE 'override/%'") if asked else ()
    records = [(offset, record) for offset, record in stored if NUGET.key(record.get("package") or "") in keys]
    if not records:
        return {}

    from licensestream.licensing.classifier import Classifier
    from licensestream.licensing.spdx.index import bundled_list
    from licensestream.schema.rules import Override, Rules, SpdxList

    row = db.execute("SELECT record FROM rules WHERE key = 'spdx'").fetchone()
    rules = Rules(SpdxList.model_validate(row[0]) if row else bundled_list())
    classifier = Classifier(rules.after((offset, Override.model_validate(record)) for offset, record in records))
    findings = {one: classifier.override_for(one.name, one.version, one.ecosystem) for one in asked}
    return {one: about(one, finding) for one, finding in findings.items() if finding}


def _declares_unread_terms(verdict: Verdict) -> bool:
    evidence = verdict.evidence
    return verdict.unknown_reason == "bad_expression" or (evidence is not None and evidence.origin == "declared_file")


def with_license_db(db: Database, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """The last step of classification: the licence database fills in what is still unknown."""
    gaps = [
        (place, verdict)
        for place, verdict in enumerate(verdicts)
        if verdict.classification == "unknown" and verdict.signal != "override" and PRIVATE not in verdict.flags
    ]
    filled = list(verdicts)
    if not gaps or db.execute(_ANY_IMPORT).fetchone() is None:
        return filled
    from licensestream.queries import license_db

    found = license_db.lookup(db, [gap.wanted for _, gap in gaps])
    for (place, gap), imported in zip(gaps, found, strict=True):
        if imported is None or (imported.classification == "open_source" and _declares_unread_terms(gap)):
            continue
        if gap.wanted.ecosystem.indexed and imported.classification == "unknown":
            continue
        if gap.unknown_reason == "not_found" and not gap.deleted:
            filled[place] = imported.model_copy(update={"flags": imported.flags + gap.flags})
        else:
            finding = {field: getattr(imported, field) for field in Finding.model_fields}
            # The package's own document outranks the database, and may yet say something else.
            flags = imported.flags + (FETCH_PENDING,) * (FETCH_PENDING in gap.flags)
            filled[place] = gap.model_copy(update=finding | {"flags": flags})
    return filled
