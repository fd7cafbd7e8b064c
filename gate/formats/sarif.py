"""A report as SARIF 2.1.0, for code scanning."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from licensestream.gate.formats.lines import Lines
from licensestream.gate.formats.wording import Line, line, origin
from licensestream.gate.inventory import Found
from licensestream.gate.manifests.disk import absolute
from licensestream.gate.manifests.manifest import Manifest
from licensestream.gate.report import CheckedPackage, CheckedUnresolved, Report
from licensestream.schema.identity.nuget import fold

_RULES = {
    "license-not-allowed": (
        "The policy does not allow the package's licence.",
        "Move to a version that passes, replace the package, or add an exception to the policy.",
    ),
    "license-unknown": (
        "The package's licence is unknown.",
        "Read its terms, and then add an override or an exception.",
    ),
    "version-unresolved": (
        "The dependency names no exact version, so its licence cannot be looked up.",
        "Restore or lock the project before the check, or mend the cause that the message gives.",
    ),
    "manifest-unread": (
        "The manifest is of a kind that is not read, so its packages are not checked.",
        "Check an SBOM of it, or set `unread` in the policy.",
    ),
}
_LEVELS = {"denied": "error", "warned": "warning", "excepted": "note"}
_BUILT = ("project.assets.json", "deps.json")

_Entry = CheckedPackage | CheckedUnresolved


def _uri(path: Path, root: Path) -> str:
    if path.is_relative_to(root):
        path = path.relative_to(root)
    return path.as_uri() if path.is_absolute() else quote(path.as_posix())


def _rule(entry: _Entry) -> str:
    if isinstance(entry, CheckedUnresolved):
        return "version-unresolved"
    return "license-unknown" if entry.classification == "unknown" else "license-not-allowed"


def _result(rule: str, outcome: str, text: str, uri: str, number: int | None) -> dict[str, Any]:
    return {
        "ruleId": rule,
        "level": _LEVELS[outcome],
        "message": {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text)},  # Brackets would make a link.
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": number or 1}}}],
    }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _identity(words: Line) -> str:
    return f"{fold(words.name)}@{words.version}"


def _fingerprints(identity: str) -> dict[str, Any]:
    """GitHub reads only the first, and would otherwise make it from the line's text."""
    digest = _digest(identity)
    return {"partialFingerprints": {"primaryLocationLineHash": f"{digest[:16]}:1", "use/v1": digest}}


def _per_file(entry: _Entry, lines: Lines) -> Iterator[dict[str, Any]]:
    words = line(entry)
    for manifest, _ in entry.found:
        uri = _uri(Path(manifest.path), Path.cwd())
        result = _result(
            _rule(entry), entry.outcome, words.sentence, uri, lines.of(manifest, entry.name, words.version)
        )
        result["partialFingerprints"] = {"package/v1": _digest(_identity(words))}
        if entry.outcome == "excepted":
            result["suppressions"] = [{"kind": "external", "justification": entry.why}]
        yield result


def _top(found: Found) -> str:
    """The name of the direct dependency that brings it in."""
    top = found.use.top
    return top.dependency.name if top.dependency else top.label if found.manifest.lock else f"{top.label}.csproj"


def _tracked(manifest: Manifest) -> Path:
    """What a build writes is not in the repository, so code scanning cannot show it."""
    if (project := manifest.restored_project) and project.is_file():
        return project
    return manifest.file or Path(manifest.path)


def _per_project(entry: _Entry, lines: Lines, root: Path, files: Mapping[str, Manifest]) -> Iterator[dict[str, Any]]:
    def head_of(found: Found) -> Manifest:
        return files.get(found.use.top.asked_by, found.manifest.head)

    projects: dict[Path, list[Found]] = {}
    for found in entry.found:
        projects.setdefault(_tracked(head_of(found)), []).append(found)
    general = line(entry)
    for project, uses in projects.items():
        first = min(uses, key=lambda one: (one.use.scope != "runtime", len(one.use.chain) or 1000))
        head, words = head_of(first), general
        if entry.path:
            path = (head.path, *chain) if (chain := first.use.chain) else ()
            words = general._replace(origin=origin(first.use.node.direct, path, first.use.scope))
        places = [(head, _top(first)), *((one.manifest, entry.name) for one in uses)]
        tracked = ((one, lines.of(one, name, words.version)) for one, name in places if one.format not in _BUILT)
        file, number = next(((_tracked(one), number) for one, number in tracked if number), (project, None))
        if head.format in _BUILT and project == head.file:
            number = lines.of(head, entry.name)
        result = _result(_rule(entry), entry.outcome, words.sentence, _uri(file, root), number)
        yield result | _fingerprints(f"{_identity(words)} {_uri(project, root)}")


def sarif(report: Report, *, per_file: bool = False) -> dict[str, Any]:
    """`per_file` gives a result for every file that names a package, and an excepted one with a suppression."""
    shown = ("denied", "warned", "excepted") if per_file else ("denied", "warned")
    entries = [entry for entry in report.entries if entry.outcome in shown]
    lines = Lines({name for entry in entries for name in (entry.name, *map(_top, entry.found))})
    root = next((one for one in (Path.cwd(), *Path.cwd().parents) if (one / ".git").exists()), Path.cwd())
    files = {one.path: one for one in report.manifests}
    results = [
        one for e in entries for one in (_per_file(e, lines) if per_file else _per_project(e, lines, root, files))
    ]
    notes = list(report.notes)
    for one in report.unread:
        text, uri = f"{one.path} is not read ({one.kind}). {one.why}", _uri(absolute(one.path), root)
        notes.append(text)
        if one.outcome in ("denied", "warned"):
            results.append(_result("manifest-unread", one.outcome, text, uri, None) | _fingerprints(uri))
    rules = [
        {"id": rule, "shortDescription": {"text": text}, "fullDescription": {"text": text}, "help": {"text": cure}}
        for rule, (text, cure) in _RULES.items()
    ]
    notifications = [{"level": "note", "message": {"text": note}} for note in notes]
    run = {
        "tool": {"driver": {"name": "licensestream", "version": version("licensestream"), "rules": rules}},
        "properties": {"madeWith": report.made_with.model_dump()},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
