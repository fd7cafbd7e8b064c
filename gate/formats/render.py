"""A report as text, in each format but the terminal's table."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from licensestream.gate.formats.escaping import markdown as escaped
from licensestream.gate.formats.sarif import sarif
from licensestream.gate.formats.wording import HEADINGS, filled, line, notable, unread_lines
from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.report import CheckedPackage, Report

_COLUMNS = (
    "purl", "name", "version", "allowed", "outcome", "classification", "license", "flags", "why", "reasoning",
    "nearest_version", "files", "scope", "direct", "path", "source", "made_with",
)  # fmt: skip


def _json(document: object) -> str:
    return json.dumps(document, indent=2) + "\n"


def _csv_rows(report: Report) -> Iterator[dict[str, Any]]:
    for entry in report.entries:
        fields = dict(entry) | {"files": "; ".join(entry.files), "path": " > ".join(entry.path)}
        if isinstance(entry, CheckedPackage):
            yield fields | {"flags": " ".join(entry.flags), "nearest_version": entry.nearest and entry.nearest.version}
        else:
            yield fields | {"version": entry.requested, "classification": "unknown", "reasoning": entry.problem}
    for one in report.unread:
        said = {"classification": "unknown", "reasoning": f"The manifest is not read ({one.kind})."}
        yield dict(one) | said | {"name": one.path, "files": one.path, "path": ""}


def _csv(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for row in _csv_rows(report):
        fields = row | {"made_with": report.made_with.sentence}
        values = (str(value).lower() if isinstance(value, bool) else value or "" for value in map(fields.get, _COLUMNS))
        cells = (printable(value, 10_000) for value in values)
        writer.writerow(f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell for cell in cells)
    return text.getvalue()


def _markdown_table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> list[str]:
    headings = list(headings)
    return [f"| {' | '.join(map(escaped, cells))} |" for cells in (headings, ["---"] * len(headings), *rows)] + [""]


def _markdown(report: Report) -> str:
    against = f" against {escaped(printable(report.base))}" if report.base else ""
    lines = [f"## Licence check{against}", "", f"**{report.summary}**", ""]
    if rows := notable(report):
        lines += _markdown_table(*filled(rows))
    if notes := [*unread_lines(report), *(printable(note, 2000) for note in report.notes)]:
        lines += [*(f"- {escaped(note)}" for note in notes), ""]
    rest = [line(entry)[:4] for entry in report.entries if entry.outcome in ("allowed", "ignored")]
    if rest and not report.base:
        lines += [f"<details><summary>{len(rest)} allowed or ignored</summary>", ""]
        lines += [*_markdown_table(HEADINGS[:4], rest), "</details>", ""]
    return "\n".join([*lines, f"<sub>{escaped(report.made_with.sentence)}</sub>", ""])


def _cyclonedx(report: Report) -> str:
    """The writers of SBOMs are loaded when one is asked for, since other checks should not wait for them."""
    from licensestream.gate.formats.sboms.cyclonedx import cyclonedx

    return _json(cyclonedx(report))


def _spdx(report: Report) -> str:
    from licensestream.gate.formats.sboms.spdx import spdx

    return _json(spdx(report))


FORMATS: dict[str, Callable[[Report], str]] = {
    "json": lambda report: _json(report.model_dump(mode="json")),
    "csv": _csv,
    "markdown": _markdown,
    "sarif": lambda report: _json(sarif(report)),
    "sarif-per-file": lambda report: _json(sarif(report, per_file=True)),
    "cyclonedx": _cyclonedx,
    "spdx": _spdx,
}


def render(report: Report, format: str) -> str:
    return FORMATS[format](report)


def dropped(report: Report, format: str) -> list[str]:
    """A line for each SBOM that was read and loses data in this format. The document says the same."""
    if format not in ("cyclonedx", "spdx"):
        return []
    from licensestream.gate.formats.sboms.losses import losses

    return losses(report, format)
