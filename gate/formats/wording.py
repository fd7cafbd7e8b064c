"""An entry of a report in words, which the formats share."""

from typing import NamedTuple

from licensestream.gate.manifests.manifest import printable
from licensestream.gate.report import CheckedPackage, CheckedUnresolved
from licensestream.schema.identity.ecosystems import NUGET


class Line(NamedTuple):
    outcome: str
    name: str
    version: str
    license: str
    why: str
    nearest: str

    @property
    def sentence(self) -> str:
        advice = f" The nearest version that passes is {self.nearest}." if self.nearest else ""
        return f"{self.name} {self.version}".rstrip() + f" ({self.license}): {self.why}{advice}"


HEADINGS = ("Result", "Package", "Version", "Licence", "Why", "Nearest passing")


def line(entry: CheckedPackage | CheckedUnresolved) -> Line:
    """Each cell is one line of printable text."""
    if isinstance(entry, CheckedUnresolved):
        version, license, nearest = entry.requested, "unknown", ""
        why = f"{entry.why} Cause: {entry.problem.rstrip('.')}."
    else:
        version, license = entry.version or "", entry.license or entry.classification
        why = (
            f"{printable(entry.why)} {printable(entry.reasoning)}"
            if entry.outcome in ("denied", "warned")
            else entry.why
        )
        other = entry.nearest
        nearest = other.version + (f" ({other.license})" if other.license else "") if other else ""
    name = entry.name
    if isinstance(entry, CheckedPackage) and entry.ecosystem != NUGET.name:  # A name alone is NuGet's.
        name = f"{name} ({entry.ecosystem})"
    return Line(
        entry.outcome, printable(name), printable(version), printable(license), printable(why, 1000), printable(nearest)
    )
