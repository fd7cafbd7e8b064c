"""What a check found."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from importlib.metadata import version
from typing import Literal, NamedTuple, get_args

from pydantic import Field, SkipValidation, computed_field

from licensestream.gate.answers import NOT_INDEXED, InForce
from licensestream.gate.inventory import Found
from licensestream.gate.manifests.manifest import Manifest
from licensestream.gate.nearest import Nearest
from licensestream.licensing.classifier import REVISION
from licensestream.licensing.policy.decisions import Outcome, Scope
from licensestream.schema.record import Model
from licensestream.schema.verdicts import Classification, Verdict

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


class Ruling(Model):
    allowed: bool
    """False only for what fails the check."""
    outcome: Outcome
    why: str


class Brought(Ruling):
    files: tuple[str, ...]
    scope: Scope = "runtime"
    direct: bool | None = None
    """Null where no manifest tells."""
    path: tuple[str, ...] = ()
    """From a project to this entry."""
    change: Literal["added", "changed"] | None = None
    found: SkipValidation[Sequence[Found]] = Field((), exclude=True, repr=False)


class Before(Model):
    version: str
    license: str | None
    classification: Classification


class CheckedPackage(Brought, Verdict):
    nearest: Nearest | None = None
    source: str | None = None
    """The company's feed or the folder that answered. Null for the public source."""
    before: Before | None = None


class CheckedUnresolved(Brought):
    name: str
    requested: str
    problem: str
    ecosystem: str | None = None
    """Null for an SBOM's entry without a purl."""
    is_file: bool = False


class CheckedUnread(Ruling):
    path: str
    kind: str


class CheckedFile(Model):
    path: str
    format: str
    packages: int
    transitive: bool


class IdleException(Model):
    package: str
    versions: str
    expires: date
    cause: str


class MadeWith(Model):
    """For an audit."""

    product: str = Field(default_factory=lambda: version("licensestream"))
    rules: str = str(REVISION)
    """The classifier's revision. An index adds a dot and the number of its latest change of overrides or list."""
    spdx_list: str = "unknown"
    policy: str = "default"
    """Or the SHA-256 of the policy's file."""

    @property
    def sentence(self) -> str:
        rules = f"rules {self.rules}, SPDX list {self.spdx_list}"
        return f"Made by licensestream {self.product}, {rules}, policy {self.policy}."


class Credit(NamedTuple):
    """What an SBOM takes from a package's own files."""

    declared: str | None = None
    """The SPDX expression that its metadata alone gives."""
    copyrights: Sequence[str] = ()
    homepage: str | None = None
    repository: str | None = None
    terms: str | None = None
    """Its own licence text."""


class Report(Model):
    packages: tuple[CheckedPackage, ...]
    """One for each distinct version: failures first, then by name."""
    unresolved: tuple[CheckedUnresolved, ...]
    unread: tuple[CheckedUnread, ...] = ()
    idle_exceptions: tuple[IdleException, ...] = ()
    files: tuple[CheckedFile, ...]
    notes: tuple[str, ...]
    base: str | None = None
    made_with: MadeWith = Field(default_factory=MadeWith)
    credits: SkipValidation[Mapping[str, Credit]] = Field({}, exclude=True, repr=False)
    """By purl, for the packages whose files were read."""
    manifests: SkipValidation[Sequence[Manifest]] = Field((), exclude=True, repr=False)

    def under(self, rules: InForce) -> "Report":
        revision = f"{rules.revision or 'unknown'}{'' if rules.change is None else f'.{rules.change}'}"
        used = {"rules": revision, "spdx_list": " and ".join(rules.spdx_lists) or "none"}
        return self.model_copy(update={"made_with": self.made_with.model_copy(update=used)})

    @property
    def entries(self) -> list[CheckedPackage | CheckedUnresolved]:
        return sorted((*self.packages, *self.unresolved), key=lambda entry: OUTCOMES.index(entry.outcome))

    @property
    def unanswered(self) -> list[CheckedPackage]:
        """An answer that is only late must not pass for "unknown", which a policy may allow."""
        return [
            one
            for one in self.packages
            if NOT_INDEXED in one.flags and one.classification == "unknown" and one.outcome != "ignored"
        ]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return all(entry.allowed for entry in (*self.packages, *self.unresolved, *self.unread))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        counts = Counter(entry.outcome for entry in self.entries)
        checked = counted(len(self.packages), "new or changed package" if self.base else "package")
        if self.unresolved:
            are_files = any(entry.is_file for entry in self.unresolved)
            checked += f" and {len(self.unresolved)} {'unresolved' if are_files else 'with no exact version'}"
        shares = ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES if counts[outcome])
        where = f"{checked} in {counted(len(self.files), 'file')}"
        unread = f"; {counted(len(self.unread), 'manifest')} not read" if self.unread else ""
        return f"{'Passed' if self.passed else 'Failed'}: {where}{f' ({shares})' if shares else ''}{unread}."


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def today() -> date:
    return datetime.now(UTC).date()
