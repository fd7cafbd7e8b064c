"""`check` and `init-policy`: the build gate."""

import sys
import textwrap
import time
from collections import Counter
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.gate.answers import NOT_INDEXED, Answers
from licensestream.gate.formats.render import FORMATS, render
from licensestream.gate.formats.wording import HEADINGS, Line, line
from licensestream.gate.manifests.find import read_paths
from licensestream.gate.manifests.manifest import Manifest, printable
from licensestream.gate.policies import DEFAULT_FILE, load_policy, read_policy
from licensestream.gate.report import Report, check_manifests, today
from licensestream.licensing.policy.decisions import Policy
from licensestream.queries.answers.opening import open_answers
from licensestream.queries.answers.settings import ClientSettings, WaitSettings
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.verdicts import FETCH_PENDING, Verdict

EXIT_FAILED = 1
_TABLE_WIDTH = 160
"""In a narrower terminal six columns would fold the names, so each row is a paragraph."""
_COLOURS = {"denied": "red", "warned": "yellow", "allowed": "green"}
_GRACE = timedelta(days=90)
_PROGRESS_SECONDS = 10

_PATH = click.Path(path_type=Path, allow_dash=True)


def _wait(answers: Answers, seconds: float, purls: list[str]) -> list[Verdict]:
    from licensestream.cli.terminal import err, progress

    count = f"{len(purls):,} package{'s' * (len(purls) > 1)}"
    err.print(f"Waiting up to {seconds:g} seconds (--wait-seconds) for the licence documents of {count}.")
    began = told_at = time.monotonic()
    with progress("Licence documents") as advance:

        def show(done: int) -> None:
            nonlocal told_at
            advance(done, len(purls))
            if not err.is_terminal and time.monotonic() - told_at > _PROGRESS_SECONDS:  # A build log shows no bar.
                told_at = time.monotonic()
                err.print(f"Still waiting for {len(purls) - done:,} of {count}, after {told_at - began:.0f} seconds.")

        verdicts = answers.completed(purls, seconds, show)
    err.print(f"Still pending: {sum(FETCH_PENDING in verdict.flags for verdict in verdicts):,} of {count}.")
    return verdicts


def _check(config: Config, manifests: list[Manifest], policy: Policy, *, nearest: bool) -> Report:
    client, seconds = config.get(ClientSettings), config.get(WaitSettings).wait_seconds
    with open_answers(config) as answers:
        wait = partial(_wait, answers, seconds) if seconds and not client.offline else None
        report = check_manifests(answers, manifests, policy, nearest=nearest, wait=wait)
    # An answer that is only late must not pass for "unknown", which a policy may allow.
    for package in () if client.offline else report.packages:
        if NOT_INDEXED in package.flags and package.classification == "unknown" and package.outcome != "ignored":
            raise Unavailable(f"There is no answer for {package.purl}. {package.reasoning} Try again.")
    return report


def _show_rows(rows: list[Line]) -> None:
    from licensestream.cli.terminal import out, table

    if not out.is_terminal or out.width >= _TABLE_WIDTH:
        width = len(HEADINGS) - (not any(row.nearest for row in rows))
        table(HEADINGS[:width], (row[:width] for row in rows))
        return
    for row in rows:
        result = click.style(f"{row.outcome:<9}", fg=_COLOURS.get(row.outcome))
        click.echo(f"{result}{click.style(f'{row.name} {row.version}', bold=True)}  {row.license}")
        for text in filter(None, (row.why, row.nearest and f"Nearest passing version: {row.nearest}")):
            click.echo(textwrap.fill(text, out.width, initial_indent=" " * 9, subsequent_indent=" " * 9))
    click.echo()


def _show(report: Report, everything: bool) -> None:
    quiet = () if everything else ("allowed", "ignored")
    if rows := [line(entry) for entry in report.entries if entry.outcome not in quiet]:
        _show_rows(rows)
    # What has no exact version is never passed over in silence, even where the policy lets it through.
    for entry in report.unresolved:
        if entry.outcome in quiet:
            click.echo(f"Not looked up: {f'{entry.name} {entry.requested}'.rstrip()} ({entry.problem}).")
    licences = Counter(line(package).license for package in report.packages if package.outcome == "allowed")
    if licences:
        click.echo("Allowed: " + ", ".join(f"{count} {name}" for name, count in licences.most_common()) + ".")
    for note in report.notes:
        click.echo(f"Note: {printable(note, 1000)}")
    click.secho(report.summary, fg="green" if report.passed else "red", bold=True)


@settings(ClientSettings, WaitSettings, NuGetSettings, *BACKEND)
@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=_PATH)
@click.option("--policy", type=_PATH, metavar="FILE", help=f"The policy.  [default: {DEFAULT_FILE}, if there is one]")
@click.option("--format", "form", type=click.Choice(["table", *FORMATS], case_sensitive=False), default="table")
@click.option("--json", "as_json", is_flag=True, help="Short for --format json.")
@click.option("--all", "everything", is_flag=True, help="List allowed and ignored packages in the table too.")
@click.option("--nearest/--no-nearest", default=True, help="Look for a version that passes, for each that fails.")
def check(
    config: Config,
    paths: tuple[Path, ...],
    policy: Path | None,
    form: str,
    as_json: bool,
    everything: bool,
    nearest: bool,
) -> None:
    """Hold lock files, projects and SBOMs against a licence policy.

    A PATH is a file, a folder to search, or - for standard input. With no policy, only open source passes.
    Exits 0 if the policy holds, 1 if it does not, and 2 on bad input or no answer.
    """
    rules, source = load_policy(policy)
    manifests = read_paths(paths)
    if source and not policy:
        click.echo(f"Using the policy in {source}.", err=True)
    report = _check(config, manifests, rules, nearest=nearest)
    if form == "table" and not as_json:
        _show(report, everything)
    else:
        click.echo(render(report, "json" if as_json else form).encode(), nl=False)
        for note in report.notes if form in ("csv", "cyclonedx") else ():
            click.echo(f"Note: {printable(note, 1000)}", err=True)
        click.echo(report.summary, err=True)
    if not report.passed:
        sys.exit(EXIT_FAILED)


@settings(ClientSettings, WaitSettings, NuGetSettings, *BACKEND)
@click.command("init-policy")
@click.option("--output", "-o", type=_PATH, default=DEFAULT_FILE, show_default=True, help="The file; - prints it.")
@click.option("--accept", type=_PATH, multiple=True, metavar="PATH", help="Write exceptions for what fails here today.")
@click.option(
    "--expires", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="Their last day.  [default: in 90 days]"
)
@click.option("--private", multiple=True, metavar="PATTERN", help="Names that are never sent to nuget.org.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def init_policy(
    config: Config,
    output: Path,
    accept: tuple[Path, ...],
    expires: datetime | None,
    private: tuple[str, ...],
    force: bool,
) -> None:
    """Write a commented starter policy.

    With --accept, today's failures become exceptions, so that an old project can adopt the gate at once.
    """
    from licensestream.gate.starter import starter

    last_day = expires.date() if expires else today() + _GRACE
    if last_day < today():
        raise Refused(f"{last_day} has passed, so the exceptions would not hold. Give --expires a later day.")
    if str(output) != "-" and output.exists() and not force:
        raise Refused(f"{output} exists. Add --force to replace it, or give --output another file.")
    policy = read_policy("--private", starter(private, [], last_day).encode())
    failures = []
    if accept:
        report = _check(config, read_paths(accept), policy, nearest=False)
        failures = [entry for entry in report.entries if not entry.allowed]
    content = starter(private, failures, last_day).encode()
    if str(output) == "-":
        click.echo(content, nl=False)
        return
    output.write_bytes(content)
    accepted = f", accepting {len(failures)} of today's failures until {last_day}" if failures else ""
    click.echo(f"Wrote {output}{accepted}.", err=True)
