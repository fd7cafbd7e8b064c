"""A check's report for a terminal or a build log."""

import textwrap
from collections import Counter
from collections.abc import Iterator

import click

from licensestream.gate.formats.wording import HEADINGS, Line, filled, line, notable, unread_lines
from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.report import Report

_TABLE_WIDTH = 180
"""In a narrower terminal the columns would fold the names, so each row is a paragraph."""
_COLOURS = {"denied": "red", "warned": "yellow", "allowed": "green"}
_INDENT = " " * 9


def _paragraphs(rows: list[Line], width: int) -> Iterator[str]:
    for row in rows:
        result = click.style(f"{row.outcome:<9}", fg=_COLOURS.get(row.outcome))
        yield f"{result}{click.style(f'{row.name} {row.version}', bold=True)}  {row.license}"
        details = {HEADINGS.before: row.before, HEADINGS.origin: row.origin, "Nearest passing version": row.nearest}
        for text in (row.why, *(f"{label}: {text}" for label, text in details.items() if text)):
            yield textwrap.fill(text, width, initial_indent=_INDENT, subsequent_indent=_INDENT)
    yield ""


def _rows(rows: list[Line], to_terminal: bool) -> Iterator[str]:
    from licensestream.cli.terminal import out, table, table_text

    if not (to_terminal and out.is_terminal):
        yield table_text(*filled(rows), whole=(HEADINGS.name, HEADINGS.version))
    elif out.width >= _TABLE_WIDTH:
        table(*filled(rows))
    else:
        yield from _paragraphs(rows, out.width)


def lines(report: Report, *, everything: bool, to_terminal: bool) -> Iterator[str]:
    if rows := notable(report, everything=everything):
        yield from _rows(rows, to_terminal)
    # What has no exact version is never passed over in silence, even where the policy lets it through.
    for entry in () if everything or report.base else report.unresolved:
        if entry.outcome in ("allowed", "ignored"):
            yield f"Not looked up: {f'{entry.name} {entry.requested}'.rstrip()} ({entry.problem})."
    licences = Counter(line(package).license for package in report.packages if package.outcome == "allowed")
    if licences:
        yield "Allowed: " + ", ".join(f"{count} {name}" for name, count in licences.most_common()) + "."
    yield from unread_lines(report)
    yield from (f"Note: {printable(note, 2000)}" for note in report.notes)
    yield click.style(printable(report.made_with.sentence), dim=True)
    yield click.style(report.summary, fg="green" if report.passed else "red", bold=True)
