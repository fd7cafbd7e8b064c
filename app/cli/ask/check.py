"""`check` and `init-policy`: the build gate."""

import sys
from datetime import datetime, timedelta
from pathlib import Path

import click

from licensestream.cli.ask import showing
from licensestream.cli.ask.judging import FETCHING, READING, judging, telling
from licensestream.cli.ask.options import asking_settings
from licensestream.cli.ask.surveying import PATH, Subject, save, surveying
from licensestream.gate.formats.render import FORMATS, dropped, render
from licensestream.gate.formats.wording import unread_lines
from licensestream.gate.inventory import take_stock
from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.policies import DEFAULT_FILE, read_policy
from licensestream.gate.report import Report, today
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused

EXIT_FAILED = 1
SBOMS = ("cyclonedx", "spdx")
_GRACE = timedelta(days=90)


def _rendered(report: Report, form: str, everything: bool) -> bytes:
    if form != "table":
        return render(report, form).encode(errors="replace")
    lines = showing.lines(report, everything=everything, to_terminal=False)
    return "".join(f"{click.unstyle(line)}\n" for line in lines).encode(errors="replace")


def _write(report: Report, form: str, output: Path | None, everything: bool) -> None:
    for loss in dropped(report, form):
        click.echo(f"Note: {printable(loss, 2000)}", err=True)
    if output:
        save(output, _rendered(report, form, everything))
    if output or form == "table":  # Beside a file, the build's log should still say what failed.
        for line in showing.lines(report, everything=everything, to_terminal=not output):
            click.echo(line, err=bool(output))
        return
    click.echo(_rendered(report, form, everything), nl=False)
    for note in (*unread_lines(report), *report.notes) if form in ("csv", *SBOMS) else ():
        click.echo(f"Note: {printable(note, 2000)}", err=True)
    click.echo(report.summary, err=True)


@asking_settings
@click.command()
@surveying(scope="all")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", *FORMATS], case_sensitive=False),
    default="table",
    metavar="FORMAT",
    help=f"table, {', '.join(FORMATS)}.",
)
@click.option("--json", "as_json", is_flag=True, help="Short for --format json.")
@click.option("--output", "-o", type=PATH, metavar="FILE", help="Write the report there.")
@click.option("--all", "everything", is_flag=True, help="List allowed and ignored packages in the table too.")
@click.option("--nearest/--no-nearest", default=True, help="Look for a version that passes, for each that fails.")
@click.option("--copyrights", is_flag=True, help="Fetch every package's files, for an SBOM's copyright lines.")
def check(
    config: Config,
    subject: Subject,
    form: str,
    as_json: bool,
    output: Path | None,
    everything: bool,
    nearest: bool,
    copyrights: bool,
) -> None:
    """Hold the lock files, projects and SBOMs of NuGet, npm, PyPI and Maven against a licence policy.

    A PATH is a file, a folder to search, or - for standard input. With no policy, only open source passes.
    Exits 0 if the policy holds, 1 if it does not, and 2 on bad input or no answer.
    """
    output = None if str(output) == "-" else output
    policy, inventory = subject.read(output)
    with judging(config, inventory, policy, nearest=nearest) as (report, answers):
        if form in SBOMS and not as_json:
            from licensestream.gate.notices.collecting import with_credits
            from licensestream.queries.answers.papers import routed_papers

            with routed_papers(config, answers, telling(FETCHING)) as papers:
                report = with_credits(report, papers, every=copyrights)
    _write(report, "json" if as_json else form, output, everything)
    if not report.passed:
        sys.exit(EXIT_FAILED)


@asking_settings
@click.command("init-policy")
@click.option("--output", "-o", type=PATH, default=DEFAULT_FILE, show_default=True, help="The file; - prints it.")
@click.option("--accept", type=PATH, multiple=True, metavar="PATH", help="Write exceptions for what fails here today.")
@click.option(
    "--expires", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="Their last day.  [default: in 90 days]"
)
@click.option("--exclude", multiple=True, metavar="GLOB", help="Paths to leave out, as in .gitignore.")
@click.option("--private", multiple=True, metavar="PATTERN", help="Names that are never sent to a public registry.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def init_policy(
    config: Config,
    output: Path,
    accept: tuple[Path, ...],
    expires: datetime | None,
    exclude: tuple[str, ...],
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
        inventory = take_stock(Surveyor(exclude, on_read=telling(READING)).survey(accept))
        with judging(config, inventory, policy, nearest=False) as (report, _):
            failures = [entry for entry in report.entries if not entry.allowed]
        for line in unread_lines(report):
            click.echo(line, err=True)
    content = starter(private, failures, last_day).encode()
    if str(output) == "-":
        click.echo(content, nl=False)
        return
    output.write_bytes(content)
    accepted = f", accepting {len(failures)} of today's failures until {last_day}" if failures else ""
    click.echo(f"Wrote {output}{accepted}.", err=True)
