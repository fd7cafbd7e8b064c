"""Decides whether a verdict meets a policy. docs/check.md states the rules for users."""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property, lru_cache
from typing import Literal, NamedTuple

from licensestream.licensing.policy.packages import excepted_ecosystem, matches, names, naming, spells, split
from licensestream.licensing.spdx.expressions import BadExpression, Term, evaluate, parse, terms
from licensestream.licensing.spdx.flags import flags_of
from licensestream.licensing.spdx.index import SpdxIndex, bundled_list
from licensestream.schema.identity.ecosystems import NUGET, Ecosystem
from licensestream.schema.identity.nuget import fold
from licensestream.schema.identity.ranges import VersionRange
from licensestream.schema.verdicts import FETCH_PENDING, Classification, Verdict

Outcome = Literal["denied", "warned", "excepted", "ignored", "allowed"]
OnUnknown = Literal["deny", "warn", "allow"]
Scope = Literal["runtime", "development"]
"""`development` is what does not ship: a test project's packages, build tools and analysers."""

_ON_UNKNOWN: dict[OnUnknown, Outcome] = {"deny": "denied", "warn": "warned", "allow": "allowed"}
_GNU = re.compile(r"(.+?)(-only|-or-later)?")
_COPYLEFT = frozenset({"copyleft", "strong_copyleft"})
_CLASS_NAMES = {"open_source": "open-source", "proprietary": "proprietary"}


@cache
def spdx() -> SpdxIndex:
    return SpdxIndex(bundled_list())


@lru_cache(maxsize=4096)
def _range(ecosystem: Ecosystem, text: str) -> VersionRange:
    return ecosystem.range(text)


def _stem(name: str) -> str:
    """Equal for names that any ecosystem takes for the same."""
    return re.sub(r"[-_.:/]+", "-", fold(name))


def canonical(term: Term) -> Term:
    """One spelling for `GPL-3.0+`, `gpl-3.0-or-later` and their like."""
    name, later = term.id.lower(), term.or_later
    if not term.is_reference and (parts := _GNU.fullmatch(name)):
        name, later = parts[1], later or parts[2] == "-or-later"
    return Term(name, later, term.exception and term.exception.lower())


@dataclass(frozen=True)
class Selection:
    """The `[allow]` or the `[deny]` table."""

    classes: frozenset[str] = frozenset()
    licenses: frozenset[Term] = frozenset()
    """In their canonical spelling."""
    patterns: tuple[str, ...] = ()
    flags: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Waiver:
    """An entry of `[[exceptions]]`."""

    package: str
    reason: str
    expires: date
    """The last day on which it holds."""
    versions: str = "*"
    license: str | None = None

    def is_for(self, ecosystem: Ecosystem | None) -> bool:
        """An SBOM's entry without a purl has no ecosystem, and only its name to go by."""
        return ecosystem is None or excepted_ecosystem(self.package) in (None, ecosystem)

    def covers(self, ecosystem: Ecosystem | None, version: str | None, license: str | None) -> bool:
        if self.license and self.license.lower() != (license or "unknown").lower():
            return False
        if self.versions in ("*", version):
            return True
        try:
            return version is not None and version in _range(ecosystem or NUGET, self.versions)
        except ValueError:  # A version that has no place in the order can only be named exactly.
            return False


class Decision(NamedTuple):
    outcome: Outcome
    why: str
    waiver: Waiver | None = None
    """The exception that applied, or would have but for its date."""


class _Licence(NamedTuple):
    name: str
    term: Term | None
    classification: Classification
    flags: frozenset[str]
    added: frozenset[str]
    """Flags that the package's own words put on top of a standard licence."""


@dataclass(frozen=True)
class Policy:
    allow: Selection = Selection(classes=frozenset({"open_source"}))
    deny: Selection = field(default_factory=Selection)
    unknown: OnUnknown = "deny"
    ignore: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    exceptions: tuple[Waiver, ...] = ()
    unread: OnUnknown = "warn"
    """For a manifest of a kind that is not read."""
    unrestored: Literal["deny", "warn"] = "warn"
    """For a file that lists no transitive packages."""
    development: "Policy | None" = None
    """The whole policy for that scope, where it differs."""
    sha256: str = field(default="", compare=False)
    """Of its file."""
    texts: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """As TOML, after those that it extends. `parse_policies` gives the same policy for them."""

    @property
    def merits(self) -> Hashable:
        """Equal for two policies for which `on_merit` always gives the same outcome."""
        return self.allow, self.deny, self.unknown

    def of(self, scope: Scope) -> "Policy":
        return self.development if scope == "development" and self.development else self

    def counted(self, verdict: Verdict) -> Verdict:
        """A verdict that still awaits a document counts as unknown, unless that would let denied terms through."""
        if FETCH_PENDING not in verdict.flags or verdict.classification == "unknown":
            return verdict
        if self.unknown != "deny" and self._objections(verdict):
            return verdict
        return verdict.model_copy(
            update={
                "classification": "unknown",
                "license": None,
                "signal": "none",
                "reasoning": f"A licence document has not been fetched yet, and may overturn this: {verdict.reasoning}",
                "flags": (FETCH_PENDING,),
                "unknown_reason": "fetch_failed",
            }
        )

    def decide(self, verdict: Verdict, today: date) -> Decision:
        verdict = self.counted(verdict)
        return self._excuse(self.on_merit(verdict), *verdict.wanted, verdict.license, today)

    def decide_unresolved(self, name: str, requested: str, today: date, ecosystem: Ecosystem | None) -> Decision:
        merit = self._on_unknown("It names no exact version")
        return self._excuse(merit, ecosystem, name, requested or None, None, today)

    def decide_file(self, path: str, today: date, *, unread: bool = False) -> Decision:
        """For a file that could bring in any package, so that no pattern of package names lets it pass."""
        merit = self._on_unknown("What it brings in is not known")
        if unread:
            why = f'Its packages are not checked, and the policy has unread = "{self.unread}".'
            merit = Decision(_ON_UNKNOWN[self.unread], why)
        return self._excuse_file(merit, path, today)

    def decide_unrestored(self, path: str, today: date) -> Decision:
        merit = Decision("denied", 'What it brings in is not known, and the policy has unrestored = "deny".')
        return self._excuse_file(merit, path, today)

    def _excuse_file(self, merit: Decision, path: str, today: date) -> Decision:
        candidates = self.waivers.get(_stem(path), []) + self.waivers.get("*", [])
        fitting = [
            waiver
            for waiver in candidates
            if ("/" in waiver.package or waiver.package in ("*", naming(None, path))) and matches(path, waiver.package)
            if waiver.covers(None, None, None)
        ]
        return merit if merit.outcome == "allowed" else _waived(merit, fitting, today)

    def on_merit(self, verdict: Verdict) -> Decision:
        """By the licence alone, without ignored packages and exceptions."""
        verdict = self.counted(verdict)
        if verdict.classification == "unknown":
            if denied := self.deny.flags.intersection(verdict.flags):
                return Decision("denied", f"The policy denies the flag {min(denied)}.")
            return self._on_unknown("Its licence is unknown")
        objections = self._objections(verdict)
        if objections:
            return Decision("denied", f"The policy {'; and it '.join(dict.fromkeys(objections))}.")
        if not verdict.license and (self.deny.licenses or self.deny.patterns):
            copyleft = _COPYLEFT.intersection(verdict.flags)
            if copyleft and (akin := self._denied_open.get(copyleft)):
                return Decision("denied", f"Its licence has no id and may be {akin}, which the policy denies.")
            if not self._is_clear_of_denied(verdict):
                return self._on_unknown("Its licence has no name to compare with those denied")
        return Decision("allowed", f"The policy allows {verdict.license or 'its licence'}.")

    def _is_clear_of_denied(self, verdict: Verdict) -> bool:
        """Whether a name such as "BSD", which no catalog leaf can declare, rules out every denied licence."""
        named = verdict.signal == "expression" and not verdict.wanted.ecosystem.has_catalog
        flags = _COPYLEFT.intersection(verdict.flags)
        return named and verdict.classification == "open_source" and not any(d <= flags for d in self._denied_open)

    @cached_property
    def _denied_open(self) -> dict[frozenset[str], str]:
        """For each strength of copyleft, and for none, an open licence of that strength that the deny list covers."""
        found: dict[frozenset[str], str] = {}
        for entry in spdx().licenses.values():
            term, flags = canonical(Term(entry.id)), flags_of(entry.id)
            named = any(denied.id == term.id for denied in self.deny.licenses)
            covered = named or any(matches(entry.id, pattern) for pattern in self.deny.patterns)
            if covered and entry.osi_approved and term not in self.allow.licenses:
                found.setdefault(flags, entry.id)
        return found

    def _on_unknown(self, cause: str) -> Decision:
        return Decision(_ON_UNKNOWN[self.unknown], f'{cause}, and the policy has unknown = "{self.unknown}".')

    @cached_property
    def waivers(self) -> dict[str, list[Waiver]]:
        """The exceptions by the stem of their name, with the patterns under `*`."""
        found = defaultdict(list)
        for waiver in self.exceptions:
            name = split(waiver.package)[1]
            found["*" if re.search(r"[*?[]", name) else _stem(name)].append(waiver)
        return dict(found)

    def _excuse(
        self,
        merit: Decision,
        ecosystem: Ecosystem | None,
        name: str,
        version: str | None,
        license: str | None,
        today: date,
    ) -> Decision:
        if pattern := next((pattern for pattern in self.ignore if names(pattern, ecosystem, name)), None):
            return Decision("ignored", f"The policy ignores {pattern}.")
        if merit.outcome == "allowed":
            return merit
        candidates = self.waivers.get(_stem(name), []) + self.waivers.get("*", [])
        spelt = [waiver for waiver in candidates if spells(waiver.package, ecosystem, name)]
        own = [waiver for waiver in spelt if waiver.is_for(ecosystem)]
        if ecosystem and spelt and not own:
            hint = f'is for another ecosystem. One for this package would say "{naming(ecosystem.name, name)}".'
            return merit._replace(why=f"{merit.why} The exception for {spelt[0].package} {hint}")
        return _waived(merit, [waiver for waiver in own if waiver.covers(ecosystem, version, license)], today)

    def allows(self, verdict: Verdict, licences: list[Term]) -> set[Term]:
        """Those of the verdict's licences that it has no objection to."""
        return {term for term, licence in _licences(verdict, licences).items() if not self._object(licence)}

    def _objections(self, verdict: Verdict) -> list[str]:
        flags = frozenset(verdict.flags)
        try:
            tree = parse(verdict.license or "")
        except BadExpression:
            return self._object(_Licence("its licence", None, verdict.classification, flags, flags))
        licences = _licences(verdict, terms(tree))
        return evaluate(
            tree,
            lambda term: self._object(licences[term]),
            lambda parts: [objection for part in parts for objection in part],
            lambda choices: [objection for choice in choices for objection in choice] if all(choices) else [],
        )

    def _object(self, licence: _Licence) -> list[str]:
        """No objection, or one. A name outranks a pattern or a flag, and those a class; among equals, denial wins."""
        allow, deny, name = self.allow, self.deny, licence.name
        if denied := deny.flags & licence.added:
            return [f"denies the flag {min(denied)}"]
        if term := licence.term and canonical(licence.term):
            if term in allow.licenses:
                return []
            wider = {
                Term(term.id, later, rider) for later in (False, term.or_later) for rider in (None, term.exception)
            }
            if deny.licenses & (wider | {Term(term.id, True)}):
                return [f"denies {name}"]
            if allow.licenses & wider:
                return []
        if denied := deny.flags & licence.flags:
            return [f"denies the flag {min(denied)}, which {name} has"]
        spelt = licence.term.id if licence.term else None
        if spelt and any(matches(spelt, pattern) for pattern in deny.patterns):
            return [f"denies {name}"]
        if allow.flags & licence.flags or (spelt and any(matches(spelt, pattern) for pattern in allow.patterns)):
            return []
        if licence.classification in allow.classes:
            return []
        verb = "denies" if licence.classification in deny.classes else "does not allow"
        return [f"{verb} {name}, which is {_CLASS_NAMES[licence.classification]}"]


def _waived(merit: Decision, fitting: list[Waiver], today: date) -> Decision:
    if not fitting:
        return merit
    waiver = max(fitting, key=lambda one: one.expires)
    if waiver.expires < today:
        return Decision(merit.outcome, f"{merit.why} Its exception ended on {waiver.expires}.", waiver)
    return Decision("excepted", f"Excepted until {waiver.expires}: {waiver.reason}", waiver)


def _licences(verdict: Verdict, parts: list[Term]) -> dict[Term, _Licence]:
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
        found[term] = _Licence(
            str(term),
            term,
            own.classification if own and trusted else verdict.classification,
            (own.flags if own else frozenset()) | added,
            frozenset() if term.is_reference else added,
        )
    return found
