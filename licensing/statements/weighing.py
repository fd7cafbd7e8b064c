"""Weighs a release's metadata against its licence files. A file can make the verdict stricter, but never looser."""

from collections.abc import Sequence
from typing import NamedTuple

from licensestream.licensing import findings
from licensestream.licensing.findings import short, unknown
from licensestream.licensing.reading import Reading
from licensestream.licensing.spdx.index import SpdxIndex
from licensestream.licensing.statements import claims
from licensestream.licensing.statements.claims import Claim
from licensestream.licensing.statements.files import is_named
from licensestream.licensing.statements.metadata import FIELD, Metadata
from licensestream.licensing.texts.licences import Licences
from licensestream.schema.leaves import Document, MissingDocument
from licensestream.schema.verdicts import Finding

_ANY_LICENCE_FILE = ("license", "licence", "license.txt", "license.md")


class File(NamedTuple):
    document: Document
    reading: Reading
    finding: Finding
    """What it would decide by itself."""

    @property
    def name(self) -> str:
        return short(self.document.location, 80) if self.document.location != FIELD else "its license field"

    def is_named(self, named: str) -> bool:
        return is_named(self.document.location, named)


def _prefixed(finding: Finding, metadata: Metadata) -> Finding:
    reasoning = f"{metadata.said}. {finding.reasoning}" if metadata.said else finding.reasoning
    return finding.model_copy(update={"reasoning": reasoning})


def _declared(metadata: Metadata, claim: Claim, remark: str = "") -> Finding:
    if link := metadata.link:
        return link.model_copy(update={"reasoning": f"{metadata.said}. {link.reasoning}{remark}"})
    terms = claim.terms
    if terms.license:
        meaning = "" if metadata.said.endswith(f" {short(terms.license)}") else f": {short(terms.license)}"
        reasoning = f"{metadata.said}{meaning}, {findings.standing(terms)}."
    elif claim.is_open:
        reasoning = f"{metadata.said}, which is open source, but does not say which version or variant applies."
    else:
        reasoning = f"{metadata.said}, which is no OSI-approved licence."
    return findings.decided(terms, "expression", reasoning + remark)


def _is_option(closed: Claim, claim: Claim) -> bool:
    """Whether closed terms are only one option of the declared choice, as CDDL-1.1 is of "CDDL or GPL"."""
    if claim.terms.license:
        return claims.ids_of(closed) <= claims.ids_of(claim)
    return len(claim.families) > 1 and "copyleft" in closed.terms.flags and closed.families <= claim.families


def _closed(spdx: SpdxIndex, claim: Claim | None, files: Sequence[File]) -> Finding | None:
    """With no metadata to vouch for the package, a file counts whole, with its components."""
    limiting = (file for file in files if file.reading.own is None or claim is None)
    closed = [file.finding for file in limiting if file.finding.classification == "proprietary"]
    if claim and claim.is_open:
        closed = [finding for finding in closed if not _is_option(claims.of_finding(spdx, finding), claim)]
    return findings.strictest(closed) if closed else None


def _doubt(file: File, files: Sequence[File]) -> Finding | None:
    own, name = file.reading.own, findings.name_of(file.document)
    if own is None:
        return None if file.finding.license else file.finding
    evidence = findings.evidence_of(file.document, own.doubt)
    if own.doubt and own.granted:
        return unknown("unrecognised_text", f'{name} has words that may limit the licence: "{own.doubt}"', evidence)
    if own.doubt:
        return unknown("unrecognised_text", f'{name} has terms that we do not recognise: "{own.doubt}"', evidence)
    if absent := next((named for named in own.files if not any(one.is_named(named) for one in files)), None):
        return unknown("unrecognised_text", f"{name} points to {short(absent, 80)}, which was not read.", evidence)
    return None


def _granted(spdx: SpdxIndex, files: Sequence[File]) -> list[tuple[Claim, File]]:
    """Each licence or choice that the files give the package itself, but for the texts that belong to another."""
    granted = [
        (claims.either([claims.of_name(spdx, name) for name in term]), file)
        for file in files
        for term in (file.reading.own.granted if file.reading.own else ())
    ]
    for file in files:
        if (own := file.reading.own) and own.any_file:
            options = [[claim for claim, other in granted if other.is_named(named)] for named in own.files]
            granted += [(claims.either(list(map(claims.every, options))), file)] if all(options) else []
    choices = [claims.ids_of(claim) for claim, _ in granted if " OR " in claim.terms.license]
    lesser = any(
        claim.families == {"LGPL"} for claim, _ in granted
    )  # An addition to the GPL, whose text comes with it.
    return [
        (claim, file)
        for claim, file in granted
        if not any(set() < claims.ids_of(claim) < choice for choice in choices)
        and not (
            lesser and claim.families == {"GPL"} and len(file.reading.own.granted if file.reading.own else ()) == 1
        )
    ]


def _from_files(granted: Sequence[tuple[Claim, File]], together: Claim) -> Finding:
    files = list({file.name: file for _, file in granted}.values())
    names = short(" and ".join(file.name for file in files), 200)
    reasoning = f"By {names} it is under {short(together.label)}, {findings.standing(together.terms)}."
    return findings.decided(together.terms, "file", reasoning, findings.evidence_of(files[0].document))


def _bundled(files: Sequence[File]) -> str:
    names = list(dict.fromkeys(name for file in files if file.reading.own for name in file.reading.own.bundled))
    return f" It has notices of bundled components under {short(', '.join(names))}." if names else ""


def _not_supplied(metadata: Metadata, files: Sequence[File]) -> list[Finding]:
    """A pointer to plain LICENSE is met by a licence file of any name."""
    files = [file for file in files if file.document.location != FIELD]
    return [
        findings.not_supplied(named)
        for named in metadata.pointers
        if not any(file.is_named(named) or named.lower() in _ANY_LICENCE_FILE for file in files)
    ]


def _combined(spdx: SpdxIndex, metadata: Metadata, granted: list[tuple[Claim, File]], remarks: str) -> Finding:
    """Where nothing limits the package or leaves a doubt."""
    claim = metadata.claim
    if not granted:
        assert claim is not None
        return _declared(metadata, claim, remarks)
    together = claims.listed_together([one for one, _ in granted])
    found = _from_files(granted, together)
    if claim is None:
        alone = granted[0][1].finding
        if alone.classification == together.terms.classification and len({file.name for _, file in granted}) == 1:
            return alone
        return found.model_copy(update={"reasoning": found.reasoning + remarks})
    agree = claim.families <= together.families
    completes = agree and not claim.terms.license and (metadata.weak or len(claim.families) == 1)
    outranks = metadata.weak and together.is_open and not agree and not claims.adds_copyleft(claim, together)
    if together.terms.license and (completes or outranks):
        return _prefixed(found.model_copy(update={"reasoning": found.reasoning + remarks}), metadata)
    licences = Licences(spdx)
    further = [
        (one, file)
        for one, file in granted
        if not one.families & claim.families
        and ("copyleft" in one.terms.flags or not (one.is_open or licences.is_permissive(one.label)))
    ]
    if further:
        added = claims.every([one for one, _ in further])
        reasoning = f"{metadata.said}, but {further[0][1].name} puts it, or a part, under {added.label}, so both count."
        evidence = findings.evidence_of(further[0][1].document)
        return findings.decided(claims.every([claim, added]).terms, "file", reasoning + remarks, evidence)
    if not claim.families & together.families:
        remarks = f" {found.reasoning}{remarks}"
    return _declared(metadata, claim, remarks)


def _weigh(spdx: SpdxIndex, metadata: Metadata, files: Sequence[File], missing: Sequence[MissingDocument]) -> Finding:
    claim = metadata.claim
    closed = _closed(spdx, claim, files)
    if claim and claim.is_restricted and not (closed and not claim.terms.license):
        return _declared(metadata, claim)
    if closed:
        return _prefixed(closed, metadata)
    granted = _granted(spdx, files)
    if claim and not claim.is_open and granted and all(one == claim for one, _ in granted) and not missing:
        return _declared(metadata, claim)  # It is no open source, whatever else the licence's own text may hold.
    doubts = [doubt for file in files if (doubt := _doubt(file, files))]
    unread = [*map(findings.from_missing, missing), *_not_supplied(metadata, files)]
    undecided = [*metadata.bars, *(_prefixed(finding, metadata) for finding in (*unread, *doubts))]
    if claim is None:
        own = (file for file in files if file.reading.own and file.reading.own.granted)
        undecided += [file.finding for file in own if file.finding.classification == "unknown"]
    if not granted:
        undecided += metadata.gaps
        if claim is None or metadata.pointers:
            undecided += [file.finding for file in files if file.finding.classification == "unknown"]
    if undecided or not (claim or granted):
        return findings.most_telling(undecided)
    return _combined(spdx, metadata, granted, _bundled(files))


def weigh(spdx: SpdxIndex, metadata: Metadata, files: Sequence[File], missing: Sequence[MissingDocument]) -> Finding:
    finding = _weigh(spdx, metadata, files, [absent for absent in missing if absent.origin != "url"])
    awaits = any(absent.state == "pending" for absent in missing)
    return findings.provisional(finding) if awaits else finding
