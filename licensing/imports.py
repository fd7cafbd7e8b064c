"""Classifies a slice of an external licence database."""

from licensestream.licensing.classifier import Classifier
from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.imports import Slice, SliceVerdict, TermVerdict
from licensestream.schema.record import decoded
from licensestream.schema.verdicts import Generation


def judge_term(term: str, classifier: Classifier) -> TermVerdict:
    finding = classifier.expression(term)
    return TermVerdict(classification=finding.classification, license=finding.license, flags=finding.flags)


def judge_slice(
    value: bytes, classifier: Classifier, generation: Generation, partition: int, offset: int
) -> tuple[bytes, bytes]:
    """The key and value for the import-verdicts topic. Raises `BadRecord` if `value` is no slice."""
    piece = decoded(Slice.model_validate_json, value)
    fold = ecosystem_of(piece.purl_type).fold
    names = {name: fold(name) for name in {name for name, _, _ in piece.versions}}
    verdict = SliceVerdict.model_construct(  # The rows were checked just now.
        origin=piece.origin,
        purl_type=piece.purl_type,
        versions=tuple((names[name], version, term) for name, version, term in piece.versions),
        packages=tuple(package.model_copy(update={"name": fold(package.name)}) for package in piece.packages),
        terms={term: judge_term(term, classifier) for term in sorted(piece.named_terms)},
        generation=generation,
    )
    return f"{partition}:{offset}".encode(), verdict.encode()
