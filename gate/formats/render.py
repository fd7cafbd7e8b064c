"""A report as text, in each format but the terminal's table."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable

from licensestream.gate.formats.cyclonedx import cyclonedx
from licensestream.gate.formats.sarif import sarif
from licensestream.gate.formats.wording import HEADINGS, line
from licensestream.gate.manifests.manifest import printable
from licensestream.gate.report import CheckedPackage, Report

_COLUMNS = (
    "purl", "name", "version", "allowed", "outcome", "classification", "license", "flags", "why", "reasoning",
    "nearest_version", "files",
)  # fmt: skip
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$!]")
_AUTOLINK = re.compile(r"(?<=@)|(?<=#)(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def _json(document: object) -> str:
    return json.dumps(document, indent=2) + "\n"


def _csv(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for entry in report.entries:
        fields = dict(entry) | {"allowed": str(entry.allowed).lower(), "files": "; ".join(entry.files)}
        if isinstance(entry, CheckedPackage):
            fields |= {"flags": " ".join(entry.flags), "nearest_version": entry.nearest and entry.nearest.version}
        else:
            fields |= {"version": entry.requested, "classification": "unknown", "reasoning": entry.problem}
        cells = (printable(fields.get(name) or "", 10_000) for name in _COLUMNS)
        writer.writerow(f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell for cell in cells)
    return text.getvalue()


def _escape(text: str) -> str:
    """A forge finds links and mentions even in escaped text, so an empty comment splits those."""
    return _AUTOLINK.sub("<!---->", _MARKUP.sub(r"\\\g<0>", text))


def _markdown_table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> list[str]:
    headings = list(headings)
    return [f"| {' | '.join(map(_escape, cells))} |" for cells in (headings, ["---"] * len(headings), *rows)] + [""]


def _markdown(report: Report) -> str:
    lines = ["## Licence check", "", f"**{report.summary}**", ""]
    if notable := [line(entry) for entry in report.entries if entry.outcome in ("denied", "warned", "excepted")]:
        lines += _markdown_table(HEADINGS, notable)
    if report.notes:
        lines += [*(f"- {_escape(printable(note, 1000))}" for note in report.notes), ""]
    if rest := [line(entry)[:4] for entry in report.entries if entry.outcome in ("allowed", "ignored")]:
        lines += [f"<details><summary>{len(rest)} allowed or ignored</summary>", ""]
        lines += [*_markdown_table(HEADINGS[:4], rest), "</details>", ""]
    return "\n".join(lines)


FORMATS: dict[str, Callable[[Report], str]] = {
    "json": lambda report: _json(report.model_dump(mode="json")),
    "csv": _csv,
    "markdown": _markdown,
    "sarif": lambda report: _json(sarif(report)),
    "cyclonedx": lambda report: _json(cyclonedx(report)),
}


def render(report: Report, format: str) -> str:
    return FORMATS[format](report)
