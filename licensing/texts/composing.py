"""Composes the verdict on a text from its segments alone."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from licensestream.licensing.reading import COMMERCIAL, OWN_TERMS, OwnTerms, Reading
from licensestream.licensing.spdx.flags import flags_of
from licensestream.licensing.texts.attribution import Attribution, attribute
from licensestream.licensing.texts.licences import COMMONS_CLAUSE, Licences, family, is_copyleft
from licensestream.licensing.texts.segments import WHOLE, Kind, Segment, Subject
from licensestream.licensing.texts.wording.mildness import files_named, is_mild, only_points
from licensestream.licensing.texts.wording.prose import FLAGS

_EITHER = re.compile(r"\beither\b.* or ", re.IGNORECASE)


def _joined(terms: Sequence[tuple[str, ...]]) -> str:
    """All of the terms, each of which is one licence or a choice of them."""
    choices = [" OR ".join(term) for term in dict.fromkeys(terms)]
    return " AND ".join(f"({choice})" if " OR " in choice and len(choices) > 1 else choice for choice in choices)


def _most_telling(limits: Sequence[Segment]) -> Segment:
    return next((limit for flag in FLAGS for limit in limits if flag in limit.flags), limits[0])


def _binding_parts(found: Attribution, licences: Licences) -> dict[tuple[str, ...], str]:
    """The parts' terms that ask more of the package's user than a notice, each with its part's name."""
    own = {family(name) for term in found.own if len(term) == 1 for name in term}
    binding: dict[tuple[str, ...], str] = {}
    for term, part in found.parts:
        if not any(map(licences.is_permissive, term)) and not own.intersection(map(family, term)):
            binding.setdefault(term, part)
            own.update(map(family, term) if len(term) == 1 else ())
    return binding


def _describe(found: Attribution, parts: dict[tuple[str, ...], str]) -> str:
    said = [f"{'has the text of' if found.has_text else 'names'} {_joined(found.own)}"] if found.own else []
    said += [
        f"{'with' if said else 'puts'} {part or 'a part'} under {_joined([term])}"
        for term, part in list(parts.items())[:3]
    ]
    return ", ".join(said)


def _demands(segments: Sequence[Segment], found: Attribution) -> list[Segment]:
    """The offers that some users must take, unless a strong copyleft demands their source anyway."""
    shares_source = any(is_copyleft(name, strong=True) for term in found.own for name in term)
    return [segment for segment in segments if segment.kind is Kind.OFFER and segment.exclusive and not shares_source]


def own_terms(segments: Sequence[Segment], licences: Licences) -> OwnTerms | None:
    """None if they put any of the package under closed terms."""
    found = attribute(segments, licences)
    parts = _binding_parts(found, licences)

    # A long collection of notices holds old licences of every wording. There, a limit with no flag is only a doubt.
    others = {s for s in found.among_notices if not s.flags} if found.is_collection else set()

    def grave(kind: Kind) -> Iterator[Segment]:
        return (s for s in segments if s.kind is kind and s not in others and not is_mild(s, s in found.among_notices))

    def is_closed(name: str) -> bool:
        return licences.is_exact(name) and licences.is_closed(name)

    binding = (t for t in parts if not found.is_collection or t in found.own_parts or any(map(flags_of, t)))
    closed = any(all(map(is_closed, term)) for term in (*found.own, *binding))
    if closed or any(grave(Kind.RESTRICTION)) or any(s.kind is Kind.STANDARD and s.text for s in segments):
        return None
    # With no licence of its own, a grant for the tests may be all that the text grants.
    partial = (s for s in segments if not found.own and s.kind is Kind.GRANT and s.subject not in WHOLE)
    sentences = {segment.text for segment in segments if segment.kind is Kind.UNEXPLAINED}
    unsettled = (
        s
        for s in found.unsettled
        if s not in others
        if s.text not in sentences or not is_mild(s, s in found.among_notices)
    )
    limits = (s for s in segments if s.kind is Kind.RESTRICTION and s in others and not is_mild(s, True))
    doubt = next(chain(limits, grave(Kind.UNEXPLAINED), _demands(segments, found), unsettled, partial), None)
    shut = next((f"a component is under {_joined([term])}" for term in parts if all(map(is_closed, term))), None)
    pointers = [sentence for sentence in sorted(sentences) if files_named(sentence) and only_points(sentence)]
    return OwnTerms(
        granted=(*found.own, *(term for term in parts if term in found.own_parts)),
        bundled=tuple(name for term in parts if term not in found.own_parts for name in term),
        doubt=shut or (doubt and (doubt.text or f"the licence lacks the word {doubt.part}")),
        files=tuple(name for sentence in pointers for name in files_named(sentence)),
        any_file=len(pointers) == 1 and bool(_EITHER.search(pointers[0])),
    )


def compose(segments: Sequence[Segment], licences: Licences) -> Reading:
    """Open source needs a grant for the package itself, with no restriction and nothing unexplained."""
    if eula := next((s for s in segments if s.kind is Kind.STANDARD and s.text), None):
        return Reading("holds the vendor's own terms", eula.licences[0], eula.flags, eula.text)
    found = attribute(segments, licences)
    parts = _binding_parts(found, licences)
    vague = [name for term in (*found.own, *parts) for name in term if not licences.is_exact(name)]
    terms = [term for term in (*found.own, *parts) if all(map(licences.is_exact, term))]
    described = _describe(found, parts)

    offers = [segment for segment in segments if segment.kind is Kind.OFFER]
    limits = [segment for segment in segments if segment.kind is Kind.RESTRICTION]
    flags = frozenset().union(*(limit.flags for limit in limits))
    closed = [term for term in terms if all(map(licences.is_closed, term))]
    if closed and (not limits or closed[0] in found.own or (COMMONS_CLAUSE,) in closed):
        return Reading(described, _joined(terms), flags, _most_telling(limits).text if limits else None)
    if limits:
        limit = _most_telling(limits)
        part = found.limited_parts.get(limit)
        if found.own and part is not None and all(other in found.limited_parts for other in limits):
            summary = f"{described}, but puts {part or 'a part'} under closed terms"
            return Reading(summary, _joined([*terms, (OWN_TERMS,)]), flags, limit.text, beside_licence=True)
        summary = f"{described}, but limits it" if found.own else "holds the vendor's own terms"
        return Reading(summary, OWN_TERMS, flags, limit.text, beside_licence=bool(found.own))

    if not found.own:
        granted = next((s for s in segments if s.kind is Kind.GRANT and s.subject not in WHOLE), None)
        if found.parts or granted:
            return Reading("grants nothing for the package itself", quote=granted.text if granted else None)
        return Reading("is no licence that we recognise")
    if doubts := [*(s for s in segments if s.kind is Kind.UNEXPLAINED), *_demands(segments, found), *found.unsettled]:
        if not doubts[0].text:
            return Reading(f'{described}, but without the word "{doubts[0].part}"')
        return Reading(f"{described}, beside words that may limit it", quote=doubts[0].text)
    if vague:
        return Reading(f"{described}, but {vague[0]} is no single licence of SPDX's")
    if offers:
        own = _joined(found.own)
        terms = [(f"({own})" if " AND " in own else own, COMMERCIAL), *parts]
        described += ", and offers paid terms instead"
    if outside := next((s for s in segments if s.subject is Subject.OUTSIDE), None):
        described += ", and refers to things under other terms"
    return Reading(described, _joined(terms), quote=outside.text if outside else None)
