"""Holds manifests against a policy."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import get_args

from pydantic import Field, SkipValidation, computed_field

from licensestream.gate.answers import PRIVATE, Answers
from licensestream.gate.manifests.manifest import Manifest, Package, Unresolved
from licensestream.gate.manifests.read import read_manifest
from licensestream.gate.nearest import Nearest, find_nearest
from licensestream.gate.policies import read_policy
from licensestream.licensing.policy.decisions import Decision, Outcome, Policy
from licensestream.schema.errors import Refused
from licensestream.schema.record import Model
from licensestream.schema.verdicts import FETCH_PENDING, Verdict

MAX_PACKAGES = 100_000
MAX_UPLOADED_PACKAGES = 5000

_OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
_EXPIRY_NOTICE = timedelta(days=14)


class Ruling(Model):
    allowed: bool
    """False only for what fails the check."""
    outcome: Outcome
    why: str
    files: tuple[str, ...]


class CheckedPackage(Ruling, Verdict):
    nearest: Nearest | None = None


class CheckedUnresolved(Ruling):
    name: str
    requested: str
    problem: str
    ecosystem: str | None = None
    """Null for an SBOM's entry without a purl."""


class CheckedFile(Model):
    path: str
    format: str
    packages: int
    transitive: bool


class Report(Model):
    packages: tuple[CheckedPackage, ...]
    """One for each distinct version: failures first, then by name."""
    unresolved: tuple[CheckedUnresolved, ...]
    files: tuple[CheckedFile, ...]
    notes: tuple[str, ...]
    manifests: SkipValidation[Sequence[Manifest]] = Field((), exclude=True, repr=False)

    @property
    def entries(self) -> list[CheckedPackage | CheckedUnresolved]:
        return sorted((*self.packages, *self.unresolved), key=lambda entry: _OUTCOMES.index(entry.outcome))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return all(entry.allowed for entry in self.entries)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        counts = Counter(entry.outcome for entry in self.entries)
        checked = _count(len(self.packages), "package")
        if self.unresolved:
            checked += f" and {len(self.unresolved)} with no exact version"
        shares = ", ".join(f"{counts[outcome]} {outcome}" for outcome in _OUTCOMES if counts[outcome])
        where = f"{checked} in {_count(len(self.files), 'file')}"
        return f"{'Passed' if self.passed else 'Failed'}: {where}{f' ({shares})' if shares else ''}."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def today() -> date:
    return datetime.now(UTC).date()


def _ruling(decision: Decision, files: Iterable[str]) -> dict[str, object]:
    return {"allowed": decision.outcome != "denied", "outcome": decision.outcome, "why": decision.why, "files": files}


def _file_notes(manifest: Manifest) -> list[str]:
    notes = list(manifest.notes)
    if not manifest.transitive:
        cure = "list with --include-transitive" if manifest.format == "dotnet-list" else "run `dotnet restore`"
        where = "" if manifest.format == "dotnet-list" else " and check the folder"
        notes.append(f"It lists no transitive packages. To cover them, {cure}{where}.")
    elif not manifest.packages and not manifest.unresolved and manifest.format != "msbuild":
        notes.append("It lists no packages.")
    return [f"{manifest.path}: {note}" for note in notes]


def _exception_notes(policy: Policy, decisions: Iterable[Decision], day: date) -> list[str]:
    used = {decision.waiver for decision in decisions}
    return [
        f"The exception for {waiver.package} ends on {waiver.expires}."
        for waiver in policy.exceptions
        if waiver in used and day <= waiver.expires <= day + _EXPIRY_NOTICE
    ]


def _is_awaited(verdict: Verdict, policy: Policy, day: date) -> bool:
    return FETCH_PENDING in verdict.flags and policy.decide(verdict, day).outcome != "ignored"


def _pending_notes(count: int) -> list[str]:
    if not count:
        return []
    whose = f"A licence document of {_count(count, 'package')} has not been fetched yet"
    return [f"{whose}. Until it is, a package fares no better than one whose licence is unknown. Check again later."]


def check_manifests(
    answers: Answers,
    manifests: Sequence[Manifest],
    policy: Policy,
    *,
    nearest: bool = True,
    day: date | None = None,
    wait: Callable[[list[str]], list[Verdict]] | None = None,
) -> Report:
    """With `nearest`, each failure's other versions are fetched, to name one that would pass.

    `wait` is given the purls whose documents are pending, and returns the verdicts on them after a while.
    """
    day = day or today()
    wanted: dict[str, Package] = {}
    files: dict[str | Unresolved, list[str]] = {}
    for manifest in manifests:
        for package in manifest.packages:
            wanted.setdefault(key := package.version_key, package)
            files.setdefault(key, []).append(manifest.path)
        for entry in manifest.unresolved:
            files.setdefault(entry, []).append(manifest.path)
    if len(wanted) > MAX_PACKAGES:
        raise Refused(f"There are more than {MAX_PACKAGES:,} packages. Check fewer files at a time.")

    keys = sorted(wanted, key=str.lower)
    verdicts = answers.verdicts([wanted[key].purl for key in keys], policy.private)
    if wait and (pending := [one.purl for one in verdicts if _is_awaited(one, policy, day)]):
        completed = dict(zip(pending, wait(pending), strict=True))
        verdicts = [completed.get(one.purl, one) for one in verdicts]
    verdicts = [policy.counted(verdict) for verdict in verdicts]
    decisions = [policy.decide(verdict, day) for verdict in verdicts]
    open_ends = {
        entry: policy.decide_unresolved(entry.name, entry.requested, day, entry.ecosystem)
        for entry in sorted((key for key in files if isinstance(key, Unresolved)), key=lambda entry: entry[:3])
    }
    notes = [note for manifest in manifests for note in _file_notes(manifest)]
    notes += _exception_notes(policy, [*decisions, *open_ends.values()], day)
    notes += _pending_notes(sum(_is_awaited(verdict, policy, day) for verdict in verdicts))
    failed = [verdict for verdict, decision in zip(verdicts, decisions, strict=True) if decision.outcome == "denied"]
    if any(PRIVATE in verdict.flags for verdict in failed):
        notes.append("A private package has no known licence. Add yours to `ignore`, or use `licensestream override`.")
    alternatives = find_nearest(answers, failed, policy) if nearest else {}

    packages = [
        CheckedPackage.model_validate(
            dict(verdict) | _ruling(decision, files[key]) | {"nearest": alternatives.get(verdict.purl)}
        )
        for key, verdict, decision in zip(keys, verdicts, decisions, strict=True)
    ]
    return Report(
        packages=tuple(sorted(packages, key=lambda package: _OUTCOMES.index(package.outcome))),
        unresolved=tuple(
            CheckedUnresolved.model_validate(
                entry._asdict()
                | {"ecosystem": entry.ecosystem and entry.ecosystem.name}
                | _ruling(decision, files[entry])
            )
            for entry, decision in open_ends.items()
        ),
        files=tuple(
            CheckedFile(path=one.path, format=one.format, packages=len(one.packages), transitive=one.transitive)
            for one in manifests
        ),
        notes=tuple(notes),
        manifests=manifests,
    )


def check_upload(
    answers: Answers, filename: str, content: bytes, policy: bytes | None = None, wait_seconds: float = 0
) -> Report:
    """For a stranger's file: `filename` is only a label, and the disk is never touched."""
    rules = read_policy("the policy", policy) if policy and policy.strip() else Policy()
    manifest = read_manifest(filename, content)
    if len(manifest.packages) + len(manifest.unresolved) > MAX_UPLOADED_PACKAGES:
        raise Refused(f"{manifest.path} has more than {MAX_UPLOADED_PACKAGES:,} packages. Use `licensestream check`.")

    def wait(purls: list[str]) -> list[Verdict]:
        return answers.completed(purls, wait_seconds, lambda _done: None)

    return check_manifests(answers, [manifest], rules, wait=wait)
