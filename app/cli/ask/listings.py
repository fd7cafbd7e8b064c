"""`changes` and `stats`: what the index holds."""

from itertools import islice
from typing import get_args

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.cli.terminal import err, table
from licensestream.queries import stats as shares
from licensestream.queries.changes import ChangeFilter, Relicensing, all_changes
from licensestream.queries.extent import coverage, inexact
from licensestream.queries.rows import CATALOG, EVERY, Ecosystems, ecosystems
from licensestream.queries.sample import sample_command
from licensestream.runtime.config import Config
from licensestream.runtime.postgres import Database
from licensestream.schema.changes import Direction
from licensestream.schema.identity.purls import parse_purl
from licensestream.schema.verdicts import Verdict
from licensestream.services.backend import connect


def _only_one(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> str | None:
    """`check` takes several, so here the last must not silently stand for them all."""
    if len(set(given)) > 1:
        raise click.BadParameter("give one, or all.")
    return given[0] if given else None


ecosystem_option = click.option(
    "--ecosystem",
    type=click.Choice([*EVERY, "all"], case_sensitive=False),
    multiple=True,
    callback=_only_one,
    help="Whose packages.  [default: nuget]",
)


def _hint_at_others(db: Database, ecosystem: str | None) -> None:
    """The default is NuGet, which must not pass for all there is."""
    if not ecosystem and shares.stats(db, set(EVERY) - set(CATALOG)).versions.total:
        err.print("That is NuGet alone. The index has other ecosystems too: add --ecosystem all.")


def _tell_extent(config: Config, db: Database, chosen: Ecosystems, consequence: str) -> None:
    if sample_command(config):
        err.print("These are of the demo's sample, with invented dates, and of no registry.")
    elif caveat := coverage(db).caveat(chosen):
        err.print(f"{consequence} {caveat}")


def _terms(verdict: Verdict) -> str:
    return f"{verdict.version}  {verdict.license or verdict.classification}"


def _name(change: Relicensing) -> str:
    return change.after.wanted.label


def _way(change: Relicensing) -> str:
    return f"{change.direction} (unconfirmed)" if change.unconfirmed else change.direction


@settings(*BACKEND)
@click.command()
@click.option("--package", metavar="NAME", help="Only this package: a NuGet name, or a purl.")
@click.option("--since", metavar="WHEN", help="Only versions uploaded at or after this date or time.")
@click.option("--until", metavar="WHEN", help="Only versions uploaded before this date or time.")
@click.option("--direction", type=click.Choice(get_args(Direction), case_sensitive=False))
@ecosystem_option
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Only the newest N.")
@click.option("--json", "as_json", is_flag=True, help="One relicensing a line.")
def changes(
    config: Config,
    package: str | None,
    since: str | None,
    until: str | None,
    direction: Direction | None,
    ecosystem: str | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """List the relicensings, newest first."""
    wanted = ChangeFilter(package, since, until, direction, ecosystem)
    if wanted.untracked:
        err.print(wanted.untracked)
        return
    with connect(config) as backend, backend.database() as db:
        found = islice(all_changes(db, wanted), limit)
        if as_json:
            for change in found:
                click.echo(change.model_dump_json().encode())
            return
        listed = list(found)
        if rows := [(c.published_at.date(), _name(c), _terms(c.before), _terms(c.after), _way(c)) for c in listed]:
            table(["Uploaded", "Package", "Before", "After", "Terms"], rows)
        else:
            err.print("No relicensing matches.")
        if count := len(inexact(db, listed)):
            err.print(f"For {count:,} of these, the change may have come in an earlier version, which the index lacks.")
        chosen = (parse_purl(package).ecosystem.name,) if package and not ecosystem else ecosystems(ecosystem)
        _tell_extent(config, db, chosen, "Only indexed versions are compared, so there may be more.")
        _hint_at_others(db, ecosystem or package)


def _share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.1%})" if total else "0"


def show_stats(found: shares.Stats, chosen: Ecosystems = CATALOG) -> None:
    versions, packages = found.versions, found.packages
    for heading, by_version, by_package in (
        ("Class", versions.by_class, packages.by_class),
        ("Signal", versions.by_signal, packages.by_signal),
        ("Unknown because", versions.by_unknown_reason, packages.by_unknown_reason),
    ):
        rows = [
            (key, _share(count, versions.total), _share(by_package.get(key, 0), packages.total))
            for key, count in by_version.items()
        ]
        if rows:
            table([heading, "Versions", "Packages"], rows)
    if found.licenses:
        table(
            ["Licence", "Class", "Packages"],
            [(row.license, row.classification, _share(row.packages, packages.total)) for row in found.licenses[:10]],
        )
    source = "NuGet catalog" if chosen == CATALOG else ", ".join(chosen)
    table(
        ["Source", "Holds"],
        [(source, f"{versions.total:,} versions of {packages.total:,} packages")]
        + [(f"{s.source} ({s.format}, {s.purl_type})", f"{s.rows:,} rows") for s in found.sources],
    )


@settings(*BACKEND)
@click.command()
@click.option("--unknown", is_flag=True, help="List the URLs and texts that leave most packages unknown.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=25, metavar="N", help="How many --unknown lists.")
@ecosystem_option
@click.option("--json", "as_json", is_flag=True, help="One object; with --unknown, one a line.")
def stats(config: Config, unknown: bool, limit: int, ecosystem: str | None, as_json: bool) -> None:
    """Show the licence shares, by version and by package."""
    chosen = ecosystems(ecosystem)
    with connect(config) as backend, backend.database() as db:
        if not unknown:
            found = shares.stats(db, chosen)
            if as_json:
                return click.echo(found.model_dump_json().encode())
            show_stats(found, chosen)
            _tell_extent(config, db, chosen, "These are the shares of a partial index, not of a registry.")
            return _hint_at_others(db, ecosystem)
        documents = shares.unknown_documents(db, limit, chosen)
    if as_json:
        for one in documents:
            click.echo(one.model_dump_json().encode())
    elif documents:
        rows = [(f"{one.packages:,}", one.target, one.unknown_reason, one.examples[0]) for one in documents]
        table(["Packages", "URL, or SHA-256 of the text", "Unknown because", "Example"], rows)
        program = sample_command(config) or "licensestream"
        err.print(f"Read one with `{program} lookup --text EXAMPLE`, and settle it with `{program} override add`.")
    else:
        err.print("No URL or text leaves a package unknown.")
    return None
