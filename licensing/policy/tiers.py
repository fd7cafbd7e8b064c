"""The `[allow]`, `[warn]` and `[deny]` tables, and which of them a licence falls under."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from licensestream.licensing.policy.packages import matches
from licensestream.licensing.spdx.expressions import BadExpression, Term, evaluate, parse, terms
from licensestream.licensing.spdx.index import SpdxIndex, bundled_list
from licensestream.schema.verdicts import Classification, Verdict

TIERS = ("allow", "warn", "deny")
KINDS = ("classes", "licenses", "patterns", "flags")

_GNU = re.compile(r"(.+?)(-only|-or-later)?")
_CLASS_NAMES = {"open_source": "open-source", "proprietary": "proprietary"}
# Whoever warns of these means open source that has them, and not that a EULA with one should pass.
_ALSO_OF_OPEN_SOURCE = frozenset({"copyleft", "strong_copyleft", "commercial_alternative", "maintenance_fee"})


@cache
def spdx() -> SpdxIndex:
    return SpdxIndex(bundled_list())


def canonical(term: Term) -> Term:
    """One spelling for `GPL-3.0+`, `gpl-3.0-or-later` and their like."""
    name, later = term.id.lower(), term.or_later
    if not term.is_reference and (parts := _GNU.fullmatch(name)):
        name, later = parts[1], later or parts[2] == "-or-later"
    return Term(name, later, term.exception and term.exception.lower())


@dataclass(frozen=True)
class Selection:
    """One of the three tables."""

    classes: frozenset[str] = frozenset()
    licenses: frozenset[Term] = frozenset()
    """In their canonical spelling."""
    patterns: tuple[str, ...] = ()
    flags: frozenset[str] = frozenset()

    def __or__(self, other: "Selection") -> "Selection":
        patterns = tuple(dict.fromkeys(self.patterns + other.patterns))
        return Selection(
            self.classes | other.classes, self.licenses | other.licenses, patterns, self.flags | other.flags
        )

    def __sub__(self, other: "Selection") -> "Selection":
        dropped = {pattern.lower() for pattern in other.patterns}
        patterns = tuple(pattern for pattern in self.patterns if pattern.lower() not in dropped)
        return Selection(
            self.classes - other.classes, self.licenses - other.licenses, patterns, self.flags - other.flags
        )

    def has_pattern_for(self, term: Term | None) -> bool:
        return term is not None and any(matches(term.id, pattern) for pattern in self.patterns)


class Level(IntEnum):
    ALLOW = 0
    WARN = 1
    DENY = 2


class Rating(NamedTuple):
    level: Level
    objections: tuple[str, ...] = ()


class Licence(NamedTuple):
    name: str
    term: Term | None
    classification: Classification
    flags: frozenset[str]
    added: frozenset[str]
    """Flags that the package's own words put on top of a standard licence."""


def _denies(what: str) -> Rating:
    return Rating(Level.DENY, (f"denies {what}",))


def _warns(what: str) -> Rating:
    return Rating(Level.WARN, (f"warns of {what}",))


def _at(level: Level, ratings: list[Rating]) -> Rating:
    return Rating(level, tuple(text for one in ratings if one.level == level for text in one.objections))


class Tiers(NamedTuple):
    allow: Selection
    warn: Selection
    deny: Selection

    def under(self, later: "Tiers") -> "Tiers":
        """The entries of both. One that both list stands where `later` has it."""
        moved = later.allow | later.warn | later.deny
        return Tiers(*((mine - moved) | theirs for mine, theirs in zip(self, later, strict=True)))

    def rate_verdict(self, verdict: Verdict) -> Rating:
        """An AND fares as its worst term, and an OR as its best choice."""
        flags = frozenset(verdict.flags)
        try:
            tree = parse(verdict.license or "")
        except BadExpression:
            return self.rate(Licence("its licence", None, verdict.classification, flags, flags))
        licences = licences_of(verdict, terms(tree))
        return evaluate(
            tree,
            lambda term: self.rate(licences[term]),
            lambda parts: _at(max(part.level for part in parts), parts),
            lambda choices: _at(min(choice.level for choice in choices), choices),
        )

    def rate(self, licence: Licence) -> Rating:
        """A name outranks a pattern or a flag, and those a class; among equals, the strictest wins."""
        if denied := self.deny.flags & licence.added:
            return _denies(f"the flag {min(denied)}")
        rating = self._by_name(licence) or self._by_kind(licence)
        if rating.level == Level.ALLOW and (warned := self.warn.flags & licence.added):
            return _warns(f"the flag {min(warned)}")
        return rating

    def _by_name(self, licence: Licence) -> Rating | None:
        if not licence.term:
            return None
        term = canonical(licence.term)
        if term in self.allow.licenses:
            return Rating(Level.ALLOW)
        if term in self.warn.licenses:
            return _warns(licence.name)
        wider = {Term(term.id, later, rider) for later in (False, term.or_later) for rider in (None, term.exception)}
        if self.deny.licenses & (wider | {Term(term.id, True)}):
            return _denies(licence.name)
        if self.warn.licenses & wider:
            return _warns(licence.name)
        return Rating(Level.ALLOW) if self.allow.licenses & wider else None

    def _by_kind(self, licence: Licence) -> Rating:
        allow, warn, deny = self
        name, term, classification = licence[:3]
        if denied := deny.flags & licence.flags:
            return _denies(f"the flag {min(denied)}, which {name} has")
        if deny.has_pattern_for(term):
            return _denies(name)
        if warn.has_pattern_for(term):
            return _warns(name)
        described = f"{name}, which is {_CLASS_NAMES[classification]}"
        if allow.flags & licence.flags or allow.has_pattern_for(term) or classification in allow.classes:
            rating = Rating(Level.ALLOW)
        elif classification in warn.classes:
            rating = _warns(described)
        else:
            rating = Rating(
                Level.DENY, (f"{'denies' if classification in deny.classes else 'does not allow'} {described}",)
            )
        warned = warn.flags & licence.flags
        if rating.level == Level.DENY and classification != "open_source":
            warned -= _ALSO_OF_OPEN_SOURCE
        return _warns(f"the flag {min(warned)}, which {name} has") if warned else rating


def licences_of(verdict: Verdict, parts: list[Term]) -> dict[Term, Licence]:
    """Each term's own class and flags. The verdict outranks the bundled SPDX list, which may be older than its."""
    known = {}
    for term in set(parts):
        try:
            known[term] = spdx().judge(term.id)
        except BadExpression:
            continue
    try:
        agrees = spdx().judge(verdict.license or "").classification == verdict.classification
    except BadExpression:
        agrees = False
    added = frozenset(verdict.flags).difference(*(terms.flags for terms in known.values()))
    found = {}
    for term in parts:
        own = known.get(term)
        trusted = own is not None and (agrees or (term.is_reference and len(parts) > 1))
        found[term] = Licence(
            str(term),
            term,
            own.classification if own and trusted else verdict.classification,
            (own.flags if own else frozenset()) | added,
            frozenset() if term.is_reference else added,
        )
    return found
