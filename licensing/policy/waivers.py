"""A policy's exceptions."""

import re
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache

from licensestream.licensing.policy.packages import excepted_ecosystem
from licensestream.schema.identity.ecosystems import NUGET, Ecosystem
from licensestream.schema.identity.nuget import fold
from licensestream.schema.identity.ranges import VersionRange


@lru_cache(maxsize=4096)
def _range(ecosystem: Ecosystem, text: str) -> VersionRange:
    return ecosystem.range(text)


def stem(name: str) -> str:
    """Equal for names that any ecosystem takes for the same."""
    return re.sub(r"[-_.:/]+", "-", fold(name))


@dataclass(frozen=True)
class Waiver:
    """An entry of `[[exceptions]]`."""

    package: str
    reason: str
    expires: date
    """The last day on which it holds."""
    versions: str = "*"
    license: str | None = None
    approver: str | None = None
    ticket: str | None = None
    max_days: int | None = field(default=None, compare=False)
    """The longest term that a locked base permits it."""
    inherited: bool = field(default=False, compare=False)
    """Whether it stands in a base, which other repositories share."""

    @property
    def sentence(self) -> str:
        given = {"approved by": self.approver, "ticket": self.ticket}
        credit = ", ".join(f"{label} {text}" for label, text in given.items() if text)
        return f"Excepted until {self.expires}{f' ({credit})' if credit else ''}: {self.reason}"

    def is_too_long(self, today: date) -> bool:
        return self.max_days is not None and (self.expires - today).days > self.max_days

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


@dataclass(frozen=True)
class Permit:
    """The `[permit]` table: what a locked policy leaves to those that extend it."""

    exceptions: bool = False
    wildcards: bool = False
    require: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()
    max_days: int | None = None
    ignore: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
