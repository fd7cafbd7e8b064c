"""Holds an inventory against a policy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from glob import escape

from licensestream.gate import notes
from licensestream.gate.answers import PRIVATE, Answers
from licensestream.gate.inventory import Entry, Found, Inventory, take_stock
from licensestream.gate.manifests.dependencies import Package, Unresolved, unresolved_file
from licensestream.gate.manifests.find import Survey
from licensestream.gate.manifests.graph import Node, Use
from licensestream.gate.manifests.manifest import Manifest
from licensestream.gate.manifests.read import read_manifest
from licensestream.gate.nearest import find_nearest
from licensestream.gate.policies import read_policy
from licensestream.gate.report import (
    OUTCOMES,
    Before,
    CheckedFile,
    CheckedPackage,
    CheckedUnread,
    CheckedUnresolved,
    MadeWith,
    Report,
    today,
)
from licensestream.licensing.policy.decisions import Decision, Policy
from licensestream.registries.sources import Source
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import NUGET, Ecosystem
from licensestream.schema.verdicts import FETCH_PENDING, Verdict

MAX_UPLOADED_PACKAGES = 5000

Wait = Callable[[list[str]], list[Verdict]]
"""Is given the purls whose documents are pending, and returns the verdicts on them after a while."""


def _ruling(decision: Decision) -> dict[str, object]:
    return {"allowed": decision.outcome != "denied", "outcome": decision.outcome, "why": decision.why}


def _brought(entry: Entry, decision: Decision) -> dict[str, object]:
    files = [one.manifest.path for one in entry.found]
    place = {"files": files, "scope": entry.scope, "direct": entry.direct, "path": entry.path}
    return _ruling(decision) | place | {"change": entry.change, "found": entry.found}


class _Check:
    def __init__(self, answers: Answers, inventory: Inventory, policy: Policy, day: date) -> None:
        self._answers, self._inventory, self._policy, self._day = answers, inventory, policy, day
        self.decisions: list[Decision] = []
        self.notes: list[str] = []

    def _is_awaited(self, verdict: Verdict) -> bool:
        return FETCH_PENDING in verdict.flags and self._policy.decide(verdict, self._day).outcome != "ignored"

    def _verdicts(self, packages: Sequence[Package], wait: Wait | None) -> list[Verdict]:
        verdicts = self._answers.verdicts([one.purl for one in packages], self._policy.private) if packages else []
        if wait and (pending := [one.purl for one in verdicts if self._is_awaited(one)]):
            completed = dict(zip(pending, wait(pending), strict=True))
            verdicts = [completed.get(one.purl, one) for one in verdicts]
        return verdicts

    def packages(self, wait: Wait | None, *, nearest: bool) -> Iterator[CheckedPackage]:
        held = self._inventory.entries
        entries = [held[key] for key in sorted((key for key in held if isinstance(key, str)), key=str.lower)]
        verdicts = self._verdicts([one.dependency for one in entries if isinstance(one.dependency, Package)], wait)
        policies = [self._policy.of(entry.scope) for entry in entries]
        verdicts = [policy.counted(verdict) for policy, verdict in zip(policies, verdicts, strict=True)]
        decisions = [policy.decide(verdict, self._day) for policy, verdict in zip(policies, verdicts, strict=True)]
        self.decisions += decisions
        self.notes += notes.pending_notes(sum(map(self._is_awaited, verdicts)))
        failed = [pair[:2] for pair in zip(verdicts, policies, decisions, strict=True) if pair[2].outcome == "denied"]
        if private := {verdict.ecosystem for verdict, _ in failed if PRIVATE in verdict.flags}:
            cure = "Restore" if private == {NUGET.name} else "Install"
            self.notes.append(f"A private package has no known licence. {cure} it, or add yours to `ignore`.")
        alternatives = find_nearest(self._answers, failed) if nearest else {}
        earlier = list(dict.fromkeys(entry.before for entry in entries if entry.before))
        before = {
            package: Before(version=package.version, license=one.license, classification=one.classification)
            for package, one in zip(earlier, self._verdicts(earlier, None), strict=True)
        }
        for entry, verdict, decision in zip(entries, verdicts, decisions, strict=True):
            more = {"nearest": alternatives.get(verdict.purl), "before": entry.before and before[entry.before]}
            yield CheckedPackage.model_validate(dict(verdict) | _brought(entry, decision) | more)

    def _unrestored(self) -> Iterator[tuple[Unresolved, Entry, Decision]]:
        """In a check of a part, only the files that bring some of that part in."""
        judged = {one.manifest for entry in self._inventory.entries.values() for one in entry.found}
        for manifest in self._inventory.manifests:
            if not manifest.transitive and (manifest in judged or not self._inventory.is_partial):
                node = Node(gap := unresolved_file(manifest.path, notes.lacks_transitive(manifest), manifest.ecosystem))
                use = Use(node, "development" if manifest.for_tests else "runtime", None, node)
                yield gap, Entry(gap, [Found(manifest, use)]), self._policy.decide_unrestored(gap.name, self._day)

    def unresolved(self) -> Iterator[CheckedUnresolved]:
        gaps = list(self._unrestored()) if self._policy.unrestored == "deny" else []
        for gap, entry in self._inventory.entries.items():
            if isinstance(gap, Unresolved):
                policy = self._policy.of(entry.scope)
                if gap.is_file:
                    gaps.append((gap, entry, policy.decide_file(gap.name, self._day)))
                else:
                    gaps.append((gap, entry, policy.decide_unresolved(*gap[:2], self._day, gap.ecosystem)))
        for gap, entry, decision in sorted(gaps, key=lambda one: one[0][:3]):
            self.decisions.append(decision)
            fields = gap._asdict() | {"ecosystem": gap.ecosystem and gap.ecosystem.name} | _brought(entry, decision)
            yield CheckedUnresolved.model_validate(fields | ({"direct": None, "path": ()} if gap.is_file else {}))

    def unread(self) -> Iterator[CheckedUnread]:
        for path, kind, _ in self._inventory.unread:
            self.decisions.append(decision := self._policy.decide_file(path, self._day, unread=True))
            yield CheckedUnread.model_validate({"path": path, "kind": kind} | _ruling(decision))


def check_inventory(
    answers: Answers,
    inventory: Inventory,
    policy: Policy,
    *,
    nearest: bool = True,
    day: date | None = None,
    wait: Wait | None = None,
) -> Report:
    """With `nearest`, each failure's other versions are fetched, to name one that would pass."""
    day = day or today()
    check = _Check(answers, inventory, policy, day)
    packages = sorted(check.packages(wait, nearest=nearest), key=lambda package: OUTCOMES.index(package.outcome))
    unresolved, unread = tuple(check.unresolved()), tuple(check.unread())
    idle = notes.idle_exceptions(policy, check.decisions, day, is_partial=inventory.is_partial)
    said = [*inventory.notes, *notes.file_notes(inventory.manifests), *check.notes]
    return Report(
        packages=tuple(packages),
        unresolved=unresolved,
        unread=unread,
        idle_exceptions=tuple(idle),
        files=tuple(
            CheckedFile(path=one.path, format=one.format, packages=len(one.packages), transitive=one.transitive)
            for one in inventory.manifests
        ),
        notes=(*said, *notes.ending_notes(policy, check.decisions, day), *notes.idle_notes(idle)),
        base=inventory.base,
        made_with=MadeWith(policy=policy.sha256 or "default"),
        manifests=inventory.manifests,
    )


def check_manifests(
    answers: Answers, manifests: Sequence[Manifest], policy: Policy, *, nearest: bool = True, wait: Wait | None = None
) -> Report:
    return check_inventory(answers, take_stock(Survey(manifests)), policy, nearest=nearest, wait=wait)


def check_upload(
    answers: Answers, filename: str, content: bytes, policy: bytes | None = None, wait_seconds: float = 0
) -> Report:
    """For a stranger's file: `filename` is only a label, and the disk is never touched."""
    rules = Policy() if policy is None else read_policy("the policy", policy)
    inventory = with_source_notes(uploaded([(filename, content)]))
    return check_inventory(answers, inventory, with_private(rules, inventory), wait=waiting(answers, wait_seconds))


def with_private(policy: Policy, inventory: Inventory, mirrors: Mapping[Ecosystem, Source] | None = None) -> Policy:
    """For answers that know only the public registries: a name that a file has from elsewhere is kept from them."""
    from licensestream.gate.origins import private_packages

    found = private_packages(inventory.manifests, mirrors or {}).values()
    names = sorted({escape(key.name) for keys in found for key in keys})
    return replace(policy, private=(*policy.private, *names)) if names else policy


def with_source_notes(inventory: Inventory, mirrors: Mapping[Ecosystem, Source] | None = None) -> Inventory:
    from licensestream.gate.origins import source_notes

    return replace(inventory, notes=[*inventory.notes, *source_notes(inventory.manifests, mirrors or {})])


def uploaded(files: Sequence[tuple[str, bytes]], *, runtime_only: bool = False) -> Inventory:
    manifests: list[Manifest] = []
    keys: set[object] = set()
    for name, content in files:
        manifests.append(manifest := read_manifest(name, content))
        keys.update(manifest.uses)
        if len(keys) > MAX_UPLOADED_PACKAGES:
            what = "The files have" if manifests[1:] else f"{manifest.path} has"
            raise Refused(f"{what} more than {MAX_UPLOADED_PACKAGES:,} packages. Use `licensestream check`.")
    return take_stock(Survey(manifests), runtime_only=runtime_only)


def waiting(answers: Answers, seconds: float) -> Wait:
    return lambda purls: answers.completed(purls, seconds, lambda _done: None)
