"""What answers where the index does not: an override, the licence database, or the reason why nothing can."""

from collections.abc import Iterable, Sequence

from licensestream.gate.answers import NOT_INDEXED, PRIVATE, lacking
from licensestream.queries import license_db
from licensestream.queries.rules import overriding
from licensestream.runtime.postgres import Database
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.verdicts import FETCH_PENDING, Finding, Verdict


def absent(wanted: Wanted) -> Finding:
    if not wanted.ecosystem.indexed:
        return lacking(f"No imported licence database has this {wanted.ecosystem.name} package version.")
    registry = wanted.ecosystem.registry.replace("the ", "The ")
    return lacking(f"{registry} has no such {'package version' if wanted.version else 'package'}.")


def not_indexed(why: str) -> Finding:
    return lacking(f"Not indexed yet: {why}.", NOT_INDEXED)


def private() -> Finding:
    return lacking("The name is private, so only an override can answer, and none does.", PRIVATE)


def about(wanted: Wanted, finding: Finding) -> Verdict:
    """A verdict on a version that the index lacks."""
    return Verdict.of(wanted, finding, listed=finding.unknown_reason != "not_found")


def overridden(db: Database, wanted: Iterable[Wanted]) -> dict[Wanted, Verdict]:
    """The stream applies overrides to what the index holds. This applies them to the rest."""
    asked = list(wanted)
    if (rules := overriding(db, {one.key for one in asked})) is None:
        return {}
    from licensestream.licensing.classifier import Classifier

    classifier = Classifier(rules)
    findings = {one: classifier.override_for(one.name, one.version, one.ecosystem) for one in asked}
    return {one: about(one, finding) for one, finding in findings.items() if finding}


def _declares_unread_terms(verdict: Verdict) -> bool:
    evidence = verdict.evidence
    if not verdict.wanted.ecosystem.has_catalog and verdict.unknown_reason == "unrecognised_text":
        return True  # Their metadata can hold the text itself.
    return verdict.unknown_reason == "bad_expression" or (evidence is not None and evidence.origin == "declared_file")


def with_license_db(db: Database, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """The last step of classification: the licence database fills in what is still unknown."""
    gaps = [
        (place, verdict)
        for place, verdict in enumerate(verdicts)
        if verdict.classification == "unknown" and verdict.signal != "override" and PRIVATE not in verdict.flags
    ]
    filled = list(verdicts)
    if not gaps or license_db.is_empty(db):
        return filled
    found = license_db.lookup(db, [gap.wanted for _, gap in gaps])
    for (place, gap), imported in zip(gaps, found, strict=True):
        if imported is None or (imported.classification == "open_source" and _declares_unread_terms(gap)):
            continue
        has_own_reason = gap.wanted.ecosystem.has_catalog or gap.unknown_reason != "not_found"
        if imported.classification == "unknown" and has_own_reason:
            continue
        if gap.unknown_reason == "not_found" and not gap.deleted:
            filled[place] = imported.model_copy(update={"flags": imported.flags + gap.flags})
        else:
            finding = {field: getattr(imported, field) for field in Finding.model_fields}
            # The package's own document outranks the database, and may yet say something else.
            flags = imported.flags + (FETCH_PENDING,) * (FETCH_PENDING in gap.flags)
            filled[place] = gap.model_copy(update=finding | {"flags": flags})
    return filled
