"""Licences as metadata names them, which is often without an id, and how several combine."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from licensestream.licensing.reading import COMMERCIAL
from licensestream.licensing.spdx.expressions import BadExpression, parse, terms
from licensestream.licensing.spdx.flags import flags_of
from licensestream.licensing.spdx.index import Freedom, SpdxIndex, Terms, bundled_list
from licensestream.licensing.texts.licences import COMMONS_CLAUSE, family, usual_id
from licensestream.schema.verdicts import Finding

_VERSION = re.compile(r"-\d.*")
_FREE = frozenset({"free_not_osi"})


class Claim(NamedTuple):
    terms: Terms
    """Its `license` is empty if any name in it stands for several licences, as "BSD" does."""
    families: frozenset[str]

    @property
    def is_open(self) -> bool:
        return self.terms.freedom is Freedom.APPROVED

    @property
    def is_restricted(self) -> bool:
        return self.terms.freedom is Freedom.RESTRICTED

    @property
    def label(self) -> str:
        return self.terms.license or ", ".join(sorted(self.families)) or "closed terms"


CLOSED = Claim(Terms("", Freedom.RESTRICTED, frozenset()), frozenset())
"""Terms that are only called proprietary."""


def family_of(name: str) -> str:
    """`GPL` for every version of the GPL, and `BSD` for every count of clauses."""
    return "BSD" if name == "0BSD" else _VERSION.sub("", usual_id(name) or name)


@cache
def _approved_families() -> frozenset[str]:
    return frozenset(family_of(entry.id) for entry in bundled_list().licenses if entry.osi_approved)


def of_expression(spdx: SpdxIndex, expression: str) -> Claim:
    """Raises `BadExpression`."""
    judged = spdx.judge(expression)
    return Claim(judged, frozenset(family_of(term.id) for term in terms(parse(judged.license))))


def ids_of(claim: Claim) -> set[str]:
    return {family(term.id) for term in terms(parse(claim.terms.license))} if claim.terms.license else set()


def of_name(spdx: SpdxIndex, name: str) -> Claim:
    """For an id, or a family's name. A family is open source if OSI has approved a version of it."""
    try:
        return of_expression(spdx, name)
    except BadExpression:
        freedom = Freedom.APPROVED if name in _approved_families() else Freedom.RESTRICTED
        return Claim(Terms("", freedom, flags_of(f"{name}-") | flags_of(f"{name}-1")), frozenset({family_of(name)}))


def of_finding(spdx: SpdxIndex, finding: Finding) -> Claim:
    free = Freedom.FREE if "free_not_osi" in finding.flags else Freedom.RESTRICTED
    freedom = Freedom.APPROVED if finding.classification == "open_source" else free
    families = of_expression(spdx, finding.license).families if finding.license else frozenset()
    return Claim(Terms(finding.license or "", freedom, frozenset(finding.flags)), families)


def _joined(claims: Sequence[Claim], operator: str, freedom: Freedom, flags: frozenset[str]) -> Claim:
    names = list(dict.fromkeys(claim.terms.license for claim in claims))
    other = " AND " if operator == " OR " else " OR "
    license = operator.join(f"({name})" if other in name and len(names) > 1 else name for name in names)
    flags = flags | _FREE if freedom is Freedom.FREE else flags - _FREE
    families = frozenset().union(*(claim.families for claim in claims))
    return Claim(Terms(license if all(names) else "", freedom, flags), families)


def every(claims: Sequence[Claim]) -> Claim:
    flags = frozenset().union(*(claim.terms.flags for claim in claims))
    return _joined(claims, " AND ", min(claim.terms.freedom for claim in claims), flags)


def either(claims: Sequence[Claim]) -> Claim:
    """The Commons Clause is a rider on another licence, so it is never an alternative to it."""
    if any(COMMONS_CLAUSE in claim.families for claim in claims):
        return every(claims)
    best = max(claim.terms.freedom for claim in claims)
    flags = frozenset.intersection(*(claim.terms.flags for claim in claims if claim.terms.freedom is best))
    if best is Freedom.APPROVED and CLOSED in claims:
        paid = Claim(CLOSED.terms._replace(license=COMMERCIAL), frozenset())
        claims, flags = [paid if claim == CLOSED else claim for claim in claims], flags | {"commercial_alternative"}
    return _joined(claims, " OR ", best, flags)


def listed_together(claims: Sequence[Claim]) -> Claim:
    """Where nothing says whether they are a choice, all apply. The public domain adds nothing to an open licence."""
    if any(claim.is_open for claim in claims):
        claims = [claim for claim in claims if claim.terms.flags != _FREE]
    exact = frozenset().union(*(claim.families for claim in claims if claim.terms.license))
    return every([claim for claim in claims if claim.terms.license or not (claim.families and claim.families <= exact)])


def adds_copyleft(claim: Claim, to: Claim) -> bool:
    return "copyleft" in claim.terms.flags and not claim.families <= to.families
