"""`notices`: the third-party notices that a product ships."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from licensestream.cli.ask.judging import FETCHING, judging, telling
from licensestream.cli.ask.options import asking_settings
from licensestream.cli.ask.surveying import PATH, Subject, save, surveying
from licensestream.gate.manifests.dependencies import printable
from licensestream.gate.notices.collecting import collect, remarks
from licensestream.gate.notices.rendering import FORMATS, Renderer, format_of
from licensestream.queries.answers.papers import routed_papers
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused

EXIT_FAILED = 1
_SHOWN_GAPS = 50
_FILE = click.Path(path_type=Path, exists=True, dir_okay=False)


@asking_settings
@click.command()
@surveying(scope="runtime")
@click.option(
    "--format",
    "form",
    type=click.Choice(FORMATS, case_sensitive=False),
    metavar="FORMAT",
    help=f"{', '.join(FORMATS)}.  [default: by the file's extension, or text]",
)
@click.option("--json", "as_json", is_flag=True, help="Short for --format json.")
@click.option("--output", "-o", type=PATH, metavar="FILE", help="Write the notices there.")
@click.option("--check", "committed", type=PATH, metavar="FILE", help="Write nothing; exit 1 if FILE is out of date.")
@click.option("--strict", is_flag=True, help="Exit 1 if anything is incomplete.")
@click.option("--template", type=_FILE, metavar="FILE", help="Your own Jinja template.")
@click.option(
    "--texts",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    metavar="FOLDER",
    help="Texts for packages that lack theirs, in FOLDER/ECOSYSTEM/NAME/.",
)
def notices(
    config: Config,
    subject: Subject,
    form: str | None,
    as_json: bool,
    output: Path | None,
    committed: Path | None,
    strict: bool,
    template: Path | None,
    texts: Path | None,
) -> None:
    """Write the third-party notices for what `check` would read: each package's own copyright lines and texts.

    Exits 0, or 1 for --strict or --check, and 2 on bad input or no answer.
    """
    output = None if str(output) == "-" else output
    if output and committed:
        raise Refused("--check writes nothing, so --output cannot go with it. Drop one of them.")
    renderer = Renderer("json" if as_json else form or format_of(output, committed, template), template)
    policy, inventory = subject.read(output or committed)
    policy = replace(policy, unrestored="deny")  # So that a file without its transitive packages is reported.
    with (
        # An installed package is judged as its registry's copy is, so that an install does not change the file.
        judging(config, inventory, policy, nearest=False, weighs_copies=False) as (report, answers),
        routed_papers(config, answers, telling(FETCHING)) as papers,
    ):
        found = collect(report, policy, papers, texts)
    is_stale = bool(committed and not (committed.is_file() and renderer.matches(found, committed.read_bytes())))
    if output:
        save(output, renderer.render(found))
    elif not committed:
        click.echo(renderer.render(found), nl=False)
    lines = [f"Note: {note}" for note in remarks(report, found)]
    lines += (f"Incomplete: {gap.name}. {gap.cause}" for gap in found.incomplete[:_SHOWN_GAPS])
    lines += [f"The notices list {more:,} more."] if (more := len(found.incomplete[_SHOWN_GAPS:])) else []
    lines.append(found.summary)
    if committed:
        state = "is out of date" if committed.is_file() else "does not exist"
        lines.append(f"{committed} {state}. Write it with --output." if is_stale else f"{committed} is up to date.")
    for line in lines:
        click.echo(printable(line, 2000), err=True)
    if is_stale or (strict and found.incomplete):
        sys.exit(EXIT_FAILED)
