"""A report as SARIF 2.1.0, for code scanning."""

import hashlib
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from licensestream.gate.formats.wording import line
from licensestream.gate.report import CheckedPackage, CheckedUnresolved, Report
from licensestream.schema.identity.nuget import fold

_RULES = {
    "license-not-allowed": "The policy does not allow the package's licence.",
    "license-unknown": "The package's licence is unknown.",
    "version-unresolved": "The dependency names no exact version, so its licence cannot be looked up.",
}
_LEVELS = {"denied": "error", "warned": "warning", "excepted": "note"}
_WORD = re.compile(r"[\w.-]+")
_DECLARATION = re.compile(r'":\s*\{|\b(?:include|id)\s*=|pkg:', re.IGNORECASE)


def _lines_of(text: str, names: set[str]) -> dict[str, int]:
    """Where each name is declared, or else first mentioned. A lock file also names it under what depends on it."""
    declared: dict[str, int] = {}
    mentioned: dict[str, int] = {}
    for number, content in enumerate(re.split(r"\r\n?|\n", text), 1):
        for name in names.intersection(_WORD.findall(fold(content))):
            (declared if _DECLARATION.search(content) else mentioned).setdefault(name, number)
    return mentioned | declared


def _word(name: str) -> str:
    return fold(name).rpartition("/")[2]


def _uri(label: str) -> str:
    """Code scanning wants a path from the repository's root, which is where a build runs."""
    path = Path(label)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(path.as_posix())


def _rule(entry: CheckedPackage | CheckedUnresolved) -> str:
    if isinstance(entry, CheckedUnresolved):
        return "version-unresolved"
    return "license-unknown" if entry.classification == "unknown" else "license-not-allowed"


def _result(entry: CheckedPackage | CheckedUnresolved, path: str, number: int) -> dict[str, Any]:
    words = line(entry)
    place = {"artifactLocation": {"uri": _uri(path)}, "region": {"startLine": number}}
    identity = f"{fold(words.name)}@{words.version}".encode()
    result = {
        "ruleId": _rule(entry),
        "level": _LEVELS[entry.outcome],
        "message": {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", words.sentence)},  # Brackets would make a link.
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"package/v1": hashlib.sha256(identity).hexdigest()},
    }
    if entry.outcome == "excepted":
        result["suppressions"] = [{"kind": "external", "justification": entry.why}]
    return result


def sarif(report: Report) -> dict[str, Any]:
    entries = [entry for entry in report.entries if entry.outcome in _LEVELS]
    names = {_word(entry.name) for entry in entries}
    lines = {manifest.path: _lines_of(manifest.text, names) for manifest in report.manifests}
    driver = {
        "name": "licensestream",
        "version": version("licensestream"),
        "rules": [{"id": rule, "shortDescription": {"text": text}} for rule, text in _RULES.items()],
    }
    notes = [{"level": "note", "message": {"text": note}} for note in report.notes]
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": [
            _result(entry, path, lines[path].get(_word(entry.name), 1)) for entry in entries for path in entry.files
        ],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
