"""`projects` and `who-uses`: the recorded projects, and what they use."""

from collections.abc import Iterator

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.cli.terminal import err, plain, table
from licensestream.gate.report import counted
from licensestream.portfolio.access import Portfolio, open_portfolio
from licensestream.portfolio.records import Asked, Standing, Usage
from licensestream.queries.answers.settings import ClientSettings
from licensestream.runtime.config import Config
from licensestream.schema.errors import Refused

_NONE = "No project is recorded. `licensestream check --record NAME PATH` records one."

_client = settings(ClientSettings, *BACKEND, shown=("server",))
_json = click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")


def _outcome(one: Standing) -> str:
    said = {True: "passed", False: "failed", None: "not judged yet"}[one.passed]
    return said if one.current or one.passed is None else f"{said}, being judged again"


def _row(one: Standing) -> tuple[object, ...]:
    counts = one.packages, one.denied, one.warned, one.excepted
    return one.project, _outcome(one), one.owner or "", *counts, one.next_expiry or "", f"{one.recorded_at:%Y-%m-%d}"


def _table(found: list[Standing]) -> None:
    headings = ["Project", "Outcome", "Owner", "Packages", "Denied", "Warned", "Excepted", "Next expiry", "Recorded"]
    table(headings, map(_row, found))


def _absent(name: str) -> Refused:
    return Refused(f"No project is named {name[:200]!r}. `licensestream projects` lists them.")


@_client
@click.group(invoke_without_command=True)
@click.option("--owner", metavar="OWNER", help="Only this owner's.")
@click.option("--failing", is_flag=True, help="Only those that do not pass.")
@_json
def projects(config: Config, owner: str | None, failing: bool, as_json: bool) -> None:
    """List the recorded projects, each with its outcome as of now."""
    if (context := click.get_current_context()).invoked_subcommand:
        context.obj = config
        return
    with open_portfolio(config) as portfolio:
        every = portfolio.standings()
    found = [one for one in every if one.fits(owner, failing)]
    if as_json:
        for one in found:
            click.echo(one.model_dump_json().encode())
    elif found:
        _table(found)
    if not found:
        err.print(f"None of {counted(len(every), 'project')} fits." if every else _NONE)


@_client
@click.command()
@click.argument("name")
@_json
def show(config: Config, name: str, as_json: bool) -> None:
    """Show what is denied, warned of or excepted in a project."""
    with open_portfolio(config) as portfolio:
        if (found := portfolio.detail(name)) is None:
            raise _absent(name)
    if as_json:
        return click.echo(found.model_dump_json(exclude={"untracked"}).encode())
    _table([found])
    if rows := [(one.outcome, one.name, one.version, one.license or "", one.why) for one in found.entries]:
        table(["Result", "Package", "Version", "Licence", "Why"], rows)
    if more := found.denied + found.warned + found.excepted - len(rows):
        err.print(f"{more:,} more are not shown. `check` lists them all.")
    return None


@_client
@click.command()
@click.argument("name")
def remove(config: Config, name: str) -> None:
    """Remove a project."""
    with open_portfolio(config) as portfolio:
        if not portfolio.remove(name):
            raise _absent(name)
    err.print(f"Removed {plain(name)}.")


projects.add_command(show)
projects.add_command(remove)


def _uses(portfolio: Portfolio, asked: Asked) -> Iterator[Usage]:
    while True:
        yield from (page := portfolio.users(asked)).uses
        if page.next_cursor is None:
            return
        asked = asked.model_copy(update={"cursor": page.next_cursor})


def _how(one: Usage) -> str:
    ways = {True: "direct", False: "transitive", None: ""}[one.direct], one.scope, "private" * one.private
    return ", ".join(filter(None, ways))


@_client
@click.command("who-uses")
@click.argument("purl", required=False)
@click.option("--versions", metavar="RANGE", help='Only these, such as "[1.0,2.0)" or "<2.0".')
@click.option("--license", "--licence", "license", metavar="ID", help='An SPDX id, or a pattern such as "GPL-*".')
@click.option("--flag", metavar="FLAG", help="Such as strong_copyleft.")
@click.option("--class", "classification", metavar="CLASS", help="open_source, proprietary or unknown.")
@_json
def who_uses(config: Config, as_json: bool, **question: str | None) -> None:
    """List the recorded projects that use a package, a licence or a flag.

    PURL may be a NuGet name, and may have a version or a range after an @.
    """
    with open_portfolio(config) as portfolio:
        uses, rows = _uses(portfolio, Asked.model_validate(question)), []
        for one in uses:
            if as_json:
                click.echo(one.model_dump_json().encode())
            else:
                rows.append(
                    (one.project, one.purl, one.license or one.classification or "", _how(one), one.owner or "")
                )
        if rows:
            table(["Project", "Package", "Licence", "How", "Owner"], rows)
        elif not as_json:
            count = len(portfolio.standings())
            err.print(f"None of {counted(count, 'recorded project')} uses that." if count else _NONE)
