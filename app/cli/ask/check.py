"""`check`: the build gate."""

import sys
from pathlib import Path

import click

from licensestream.cli.ask import showing
from licensestream.cli.ask.judging import FETCHING, judging, telling
from licensestream.cli.ask.options import asking_settings
from licensestream.cli.ask.surveying import PATH, Subject, save, surveying
from licensestream.gate.formats.render import FORMATS, dropped, render
from licensestream.gate.formats.wording import unread_lines
from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.report import Report
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused

EXIT_FAILED = 1
SBOMS = ("cyclonedx", "spdx")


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
@click.option("--copyrights", is_flag=True, help="Fetch every package for an SBOM's copyrights.")
@click.option("--record", metavar="NAME", help="Also store the packages as this project.")
@click.option("--owner", metavar="OWNER", help="Whom that project's alerts are for.")
@click.option("--commit", metavar="ID", help="That project's commit.  [default: git's HEAD]")
def check(
    config: Config,
    subject: Subject,
    form: str,
    as_json: bool,
    output: Path | None,
    everything: bool,
    nearest: bool,
    copyrights: bool,
    record: str | None,
    owner: str | None,
    commit: str | None,
) -> None:
    """Hold the lock files, projects and SBOMs of NuGet, npm, PyPI and Maven against a licence policy.

    A PATH is a file, a folder to search, or - for standard input. With no policy, only open source passes.
    Exits 0 if the policy holds, 1 if it does not, and 2 on bad input or no answer.
    """
    output = None if str(output) == "-" else output
    recording = None
    if record is not None:
        from licensestream.cli.ask.recording import Recording

        (recording := Recording(record, owner or None, commit)).verify(config, subject)
    elif owner or commit:
        raise Refused("--owner and --commit describe a recorded project. Add --record NAME.")
    policy, inventory = subject.read(output)
    with judging(config, inventory, policy, nearest=nearest) as (report, answers):
        if form in SBOMS and not as_json:
            from licensestream.gate.notices.collecting import with_credits
            from licensestream.queries.answers.papers import routed_papers

            with routed_papers(config, answers, telling(FETCHING)) as papers:
                report = with_credits(report, papers, every=copyrights)
        _write(report, "json" if as_json else form, output, everything)
        if recording:
            recording.store(config, subject, report, policy, answers)
    if not report.passed:
        sys.exit(EXIT_FAILED)
