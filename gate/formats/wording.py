"""A report in words, which the formats share."""

from typing import NamedTuple

from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.report import CheckedPackage, CheckedUnresolved, Report
from licensestream.schema.identity.ecosystems import NUGET


class Line(NamedTuple):
    outcome: str
    name: str
    version: str
    license: str
    before: str
    why: str
    origin: str
    nearest: str

    @property
    def sentence(self) -> str:
        more = {"Before": self.before, "Brought in": self.origin}
        facts = "".join(f" {label}: {text}." for label, text in more.items() if text)
        advice = f" The nearest version that passes is {self.nearest}." if self.nearest else ""
        return f"{self.name} {self.version}".rstrip() + f" ({self.license}): {self.why}{facts}{advice}"


HEADINGS = Line("Result", "Package", "Version", "Licence", "Before", "Why", "Brought in", "Nearest passing")


def origin(direct: bool | None, path: tuple[str, ...], scope: str) -> str:
    if direct and len(path) <= 2:
        said = f"directly, by {path[0]}" if path else "directly"
    else:
        kind = "directly, and also" if direct else "transitively" if direct is False or path[2:] else ""
        said = f"{kind} through {' > '.join(path[:-1])}".strip() if path else kind
    return ", ".join(filter(None, [said, "for development" * (scope == "development")]))


def line(entry: CheckedPackage | CheckedUnresolved) -> Line:
    """Each cell is one line of printable text."""
    name, before, nearest = entry.name, "new" if entry.change == "added" else "", ""
    if isinstance(entry, CheckedUnresolved):
        version, license = entry.requested, "unknown"
        why = f"{entry.why} Cause: {entry.problem.rstrip('.')}."
    else:
        version, license, why = entry.version or "", entry.license or entry.classification, printable(entry.why)
        if entry.outcome in ("denied", "warned"):
            why += f" {printable(entry.reasoning)}" + (f" It comes from {entry.source}." if entry.source else "")
        if other := entry.nearest:
            nearest = other.version + (f" ({other.license})" if other.license else "")
        if entry.before:
            before = f"{entry.before.version} ({entry.before.license or entry.before.classification})"
    if entry.ecosystem not in (None, NUGET.name) and not (isinstance(entry, CheckedUnresolved) and entry.is_file):
        name = f"{name} ({entry.ecosystem})"  # A name alone is NuGet's.
    brought = origin(entry.direct, entry.path, entry.scope)
    if isinstance(entry, CheckedUnresolved) and entry.is_file and entry.files != (entry.name,):
        brought = f"by {entry.files[0]}" + (f" and {len(entry.files) - 1:,} more" if entry.files[1:] else "")
    cells = (name, version, license, before, why, brought, nearest)
    return Line(entry.outcome, *(printable(cell, 1000) for cell in cells))


def filled(rows: list[Line]) -> tuple[list[str], list[list[str]]]:
    """The headings and the rows, less the columns that are empty throughout."""
    kept = [number for number in range(len(HEADINGS)) if number < 4 or any(row[number] for row in rows)]
    return [HEADINGS[number] for number in kept], [[row[number] for number in kept] for row in rows]


def notable(report: Report, *, everything: bool = False) -> list[Line]:
    """What a person should look at. Against a base, that is all that changed."""
    quiet = () if everything or report.base else ("allowed", "ignored")
    return [line(entry) for entry in report.entries if entry.outcome not in quiet]


def unread_lines(report: Report) -> list[str]:
    """Every unread manifest, on one line for each kind and outcome."""
    groups: dict[tuple[str, str], list[str]] = {}
    for one in report.unread:
        groups.setdefault((one.kind, printable(one.why)), []).append(one.path)
    return [f"Not read ({kind}): {', '.join(paths)}. {why}" for (kind, why), paths in groups.items()]
