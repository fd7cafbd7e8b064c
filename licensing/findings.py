"""The finding of each step, in words. Reasoning is stored for every version, so it is short and never dated."""

from collections.abc import Sequence

from licensestream.licensing.reading import Reading
from licensestream.licensing.spdx.expressions import BadExpression
from licensestream.licensing.spdx.index import Freedom, SpdxIndex, Terms
from licensestream.schema.leaves import Document, MissingDocument
from licensestream.schema.rules import Override
from licensestream.schema.verdicts import FETCH_PENDING, Evidence, Finding, Signal, UnknownReason

_MAX_LOCATION = 2048
_STANDING = {
    Freedom.APPROVED: "OSI-approved",
    Freedom.FREE: "free, but not OSI-approved",
    Freedom.RESTRICTED: "not OSI-approved",
}


def short(text: str, length: int = 120) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def decided(terms: Terms, signal: Signal, reasoning: str, evidence: Evidence | None = None) -> Finding:
    return Finding(
        classification=terms.classification,
        license=terms.license or None,
        signal=signal,
        reasoning=reasoning,
        flags=tuple(sorted(terms.flags)),
        evidence=evidence,
    )


def unknown(reason: UnknownReason, reasoning: str, evidence: Evidence | None = None) -> Finding:
    return Finding(
        classification="unknown", signal="none", reasoning=reasoning, unknown_reason=reason, evidence=evidence
    )


def standing(terms: Terms) -> str:
    if " OR " in terms.license or " AND " in terms.license:
        return f"which can{'' if terms.freedom is Freedom.APPROVED else 'not'} be met by OSI-approved licences alone"
    return f"which is {_STANDING[terms.freedom]}"


def evidence_of(document: Document, quote: str | None = None) -> Evidence:
    return Evidence(
        origin=document.origin,
        location=document.location[:_MAX_LOCATION],
        sha256=document.sha256,
        quote=quote,
        fetched_at=document.fetched_at,
    )


def link_evidence(url: str) -> Evidence:
    return Evidence(origin="url", location=url[:_MAX_LOCATION])


def from_override(spdx: SpdxIndex, override: Override, evidence: Evidence | None = None) -> Finding:
    reasoning = f"Override {override.id} by {override.author} sets {short(override.license)}: {override.reason}"
    update = {"signal": "override", "reasoning": reasoning, "evidence": evidence}
    return from_expression(spdx, override.license).model_copy(update=update)


def from_expression(spdx: SpdxIndex, expression: str) -> Finding:
    try:
        terms = spdx.judge(expression)
    except BadExpression as error:
        return unknown("bad_expression", f'Declares "{short(expression)}", which cannot be judged: {error}.')
    return decided(terms, "expression", f"Declares {short(terms.license)}, {standing(terms)}.")


def unrecognised_url(url: str) -> Finding:
    return unknown("unrecognised_url", "The licence URL is not a known one, and was not followed.", link_evidence(url))


def from_url(spdx: SpdxIndex, url: str, licenses: Sequence[str]) -> Finding:
    try:
        terms = spdx.judge(" AND ".join(licenses))
    except BadExpression:
        return unrecognised_url(url)
    if len(licenses) == 1:
        return decided(terms, "url", f"The licence URL names {terms.license}, {standing(terms)}.", link_evidence(url))
    reasoning = f"The licence URL names one of {short(', '.join(licenses))}, each {_STANDING[terms.freedom]}."
    return decided(terms._replace(license=""), "url", reasoning, link_evidence(url))


def name_of(document: Document | MissingDocument) -> str:
    if document.origin == "url":
        return "The text behind the licence URL"
    return ("The undeclared file " if document.origin == "package_file" else "") + short(document.location, 80)


def from_text(spdx: SpdxIndex, document: Document, reading: Reading, moving: bool) -> Finding:
    evidence = evidence_of(document, reading.quote)
    reasoning = f"{name_of(document)} {reading.summary}" + (f': "{reading.quote}"' if reading.quote else ".")
    if reading.license is None:
        return unknown("unrecognised_text", reasoning, evidence)
    try:
        terms = spdx.judge(reading.license)
    except BadExpression as error:
        return unknown("unrecognised_text", f"{name_of(document)} cannot be judged: {error}.", evidence)
    flags = terms.flags | reading.flags | ({"moving_branch"} if moving else set())
    return decided(terms._replace(flags=flags), "url" if document.origin == "url" else "file", reasoning, evidence)


def from_missing(absent: MissingDocument) -> Finding:
    evidence = Evidence(origin=absent.origin, location=absent.location[:_MAX_LOCATION])
    detail = short(absent.detail, 200).rstrip(".")
    if absent.state == "not_followed" and absent.origin == "url":
        return unrecognised_url(absent.location)
    if absent.state == "over_limit":
        return unknown("fetch_failed", f"{name_of(absent)} is past a limit: {detail}.", evidence)
    if absent.state == "pending":
        pending = unknown("fetch_failed", f"{name_of(absent)} has not been fetched yet: {detail}.", evidence)
        return pending.model_copy(update={"flags": (FETCH_PENDING,)})
    return unknown("fetch_failed", f"{name_of(absent)} could not be fetched: {detail}.", evidence)


def provisional(finding: Finding) -> Finding:
    return finding.model_copy(update={"flags": tuple(sorted({*finding.flags, FETCH_PENDING}))})


def not_supplied(path: str) -> Finding:
    evidence = Evidence(origin="declared_file", location=path[:_MAX_LOCATION])
    return unknown("fetch_failed", f"Declares the file {short(path, 80)}, whose text was not fetched.", evidence)


def strictest(found: Sequence[Finding]) -> Finding:
    """Of several files in one step, any may hold the terms that bind."""
    order = ("proprietary", "unknown", "open_source")
    return min(found, key=lambda finding: (order.index(finding.classification), -len(finding.flags)))


def most_telling(undecided: Sequence[Finding]) -> Finding:
    """Why no step decided: a fetch that may yet succeed, or else the first step's reason."""
    if not undecided:
        return unknown("nothing_declared", "Declares no licence expression, file or link.")
    first = undecided[0]
    pending = next((finding for finding in undecided if FETCH_PENDING in finding.flags), None)
    if pending and (first.evidence is None or first.evidence.origin == "declared_file"):
        return first.model_copy(update={"flags": pending.flags})  # Step 7 must still see the unread terms.
    return pending or first
