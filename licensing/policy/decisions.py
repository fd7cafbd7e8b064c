"""Decides whether a verdict meets a policy. docs/policy.md states the rules for users."""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Literal, NamedTuple

from licensestream.licensing.policy.packages import matches, names, naming, spells, split
from licensestream.licensing.policy.tiers import TIERS, Level, Selection, Tiers, canonical, licences_of, spdx
from licensestream.licensing.policy.waivers import Permit, Waiver, stem
from licensestream.licensing.spdx.expressions import Term
from licensestream.licensing.spdx.flags import flags_of
from licensestream.schema.identity.ecosystems import Ecosystem
from licensestream.schema.verdicts import FETCH_PENDING, Verdict

__all__ = ["Decision", "OnUnknown", "Outcome", "Policy", "Scope", "Waiver", "canonical", "spdx"]

Outcome = Literal["denied", "warned", "excepted", "ignored", "allowed"]
OnUnknown = Literal["deny", "warn", "allow"]
Scope = Literal["runtime", "development"]
"""`development` is what does not ship: a test project's packages, build tools and analysers."""

_ON_UNKNOWN: dict[OnUnknown, Outcome] = {"deny": "denied", "warn": "warned", "allow": "allowed"}
_BY_LEVEL: tuple[Outcome, ...] = ("allowed", "warned", "denied")
_OPEN_SOURCE = Selection(classes=frozenset({"open_source"}))
_COPYLEFT = frozenset({"copyleft", "strong_copyleft"})


class Decision(NamedTuple):
    outcome: Outcome
    why: str
    waiver: Waiver | None = None
    """The exception that applied, or would have but for its date."""


@dataclass(frozen=True)
class Policy:
    allow: Selection = _OPEN_SOURCE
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
    warn: Selection = field(default_factory=Selection)
    lock: Permit | None = None
    """Set if its own file says `locked`."""
    floor: "Policy | None" = None
    """The nearest locked base, for the same scope. No licence fares better than it does there."""
    sha256: str = field(default="", compare=False)
    """Of its file, or of its chain as docs/policy.md says."""
    texts: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """As TOML, after those that it extends. `parse_policies` gives the same policy for them."""

    @property
    def merits(self) -> Hashable:
        """Equal for two policies for which `on_merit` always gives the same outcome."""
        return self.tiers, self.unknown, self.floor and self.floor.merits

    @cached_property
    def tiers(self) -> Tiers:
        return Tiers(self.allow, self.warn, self.deny)

    @property
    def locked(self) -> "list[Policy]":
        """Those of the chain that bind a policy which extends this one, nearest first."""
        return [self] * (self.lock is not None) + (self.floor.locked if self.floor else [])

    def of(self, scope: Scope) -> "Policy":
        return self.development if scope == "development" and self.development else self

    def counted(self, verdict: Verdict) -> Verdict:
        """A verdict that still awaits a document counts as unknown, unless that would let denied terms through."""
        if FETCH_PENDING not in verdict.flags or verdict.classification == "unknown":
            return verdict
        if self.floor:  # An exception must see the licence that the base fails it for.
            seen = self.floor.counted(verdict)
            if self.floor._on_counted(seen).outcome == "denied":
                return seen
        if self.tiers.rate_verdict(verdict).level > TIERS.index(self.unknown):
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
        candidates = self.waivers.get(stem(path), []) + self.waivers.get("*", [])
        fitting = [
            waiver
            for waiver in candidates
            if ("/" in waiver.package or waiver.package in ("*", naming(None, path))) and matches(path, waiver.package)
            if waiver.covers(None, None, None)
        ]
        return merit if merit.outcome == "allowed" else _waived(merit, fitting, today)

    def on_merit(self, verdict: Verdict) -> Decision:
        """By the licence alone, without ignored packages and exceptions."""
        return self._on_counted(self.counted(verdict))

    def _on_counted(self, verdict: Verdict) -> Decision:
        own = self._on_own_terms(verdict)
        if self.floor and _is_worse(base := self.floor._on_counted(verdict), own):
            return base._replace(why=re.sub("(?<=[Tt]he )policy", "locked base", base.why))
        return own

    def _on_own_terms(self, verdict: Verdict) -> Decision:
        if verdict.classification == "unknown":
            if denied := self.deny.flags.intersection(verdict.flags):
                return Decision("denied", f"The policy denies the flag {min(denied)}.")
            if self.unknown == "allow" and (warned := self.warn.flags.intersection(verdict.flags)):
                return Decision("warned", f"The policy warns of the flag {min(warned)}.")
            return self._on_unknown("Its licence is unknown")
        level, objections = self.tiers.rate_verdict(verdict)
        said = "; and it ".join(dict.fromkeys(objections)) or f"allows {verdict.license or 'its licence'}"
        rated = Decision(_BY_LEVEL[level], f"The policy {said}.")
        if level != Level.DENY and not verdict.license and (self.deny.licenses or self.deny.patterns):
            copyleft = _COPYLEFT.intersection(verdict.flags)
            if copyleft and (akin := self._denied_open.get(copyleft)):
                return Decision("denied", f"Its licence has no id and may be {akin}, which the policy denies.")
            if not self._is_clear_of_denied(verdict):
                unnamed = self._on_unknown("Its licence has no name to compare with those denied")
                return rated if _is_worse(rated, unnamed) else unnamed
        return rated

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
            found["*" if re.search(r"[*?[]", name) else stem(name)].append(waiver)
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
        candidates = self.waivers.get(stem(name), []) + self.waivers.get("*", [])
        spelt = [waiver for waiver in candidates if spells(waiver.package, ecosystem, name)]
        own = [waiver for waiver in spelt if waiver.is_for(ecosystem)]
        if ecosystem and spelt and not own:
            hint = f'is for another ecosystem. One for this package would say "{naming(ecosystem.name, name)}".'
            return merit._replace(why=f"{merit.why} The exception for {spelt[0].package} {hint}")
        return _waived(merit, [waiver for waiver in own if waiver.covers(ecosystem, version, license)], today)

    def allows(self, verdict: Verdict, licences: list[Term]) -> set[Term]:
        """Those of the verdict's licences that it has no objection to. One that it warns of counts if it must."""
        levels = {term: self.tiers.rate(licence).level for term, licence in licences_of(verdict, licences).items()}
        must = Level.WARN in levels.values() and self.tiers.rate_verdict(verdict).level == Level.WARN
        own = {term for term, level in levels.items() if level <= (Level.WARN if must else Level.ALLOW)}
        return own - self.floor._denied(verdict, licences) if self.floor else own

    def _denied(self, verdict: Verdict, licences: list[Term]) -> set[Term]:
        own = {term for term, one in licences_of(verdict, licences).items() if self.tiers.rate(one).level == Level.DENY}
        return own | self.floor._denied(verdict, licences) if self.floor else own


def _is_worse(one: Decision, other: Decision) -> bool:
    return _BY_LEVEL.index(one.outcome) > _BY_LEVEL.index(other.outcome)


def _waived(merit: Decision, fitting: list[Waiver], today: date) -> Decision:
    if not fitting:
        return merit
    waiver = max(fitting, key=lambda one: (not one.is_too_long(today), one.expires))
    if waiver.is_too_long(today):
        why = f"Its exception runs longer than the {waiver.max_days} days that the locked base permits."
        return Decision(merit.outcome, f"{merit.why} {why}", waiver)
    if waiver.expires < today:
        return Decision(merit.outcome, f"{merit.why} Its exception ended on {waiver.expires}.", waiver)
    return Decision("excepted", waiver.sentence, waiver)
