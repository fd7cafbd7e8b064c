"""`produce`, `backfill`, `refetch` and `retry-rejects`: the commands that put events on the topics."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_args

import click

from licensestream.cli.operate.license_db import license_db
from licensestream.cli.options import BACKEND, settings
from licensestream.cli.terminal import err, plain, progress
from licensestream.producers.following import moment
from licensestream.producers.nuget.settings import CatalogSettings, WalkSettings
from licensestream.producers.releases.settings import ReleaseSettings
from licensestream.producers.spdx.settings import SpdxSettings
from licensestream.queries import rows
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.runtime.config import Config
from licensestream.runtime.postgres import Database
from licensestream.runtime.run import Run
from licensestream.runtime.settings import StageSettings
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.purls import Wanted, package_named
from licensestream.schema.timestamps import BEGINNING
from licensestream.schema.verdicts import UnknownReason
from licensestream.services.backend import Backend, connect

_REASONS = [reason for reason in get_args(UnknownReason) if reason != "not_found"]


class Moment(click.ParamType):
    name = "when"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return moment(value)
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


@contextmanager
def _job(stage: str, backend: Backend, label: str) -> Iterator[Run]:
    """A run that has an end, with a progress bar. One that is stopped early does not exit 0."""
    from licensestream.upkeep.stage import running

    ended = threading.Event()
    with running(stage, backend) as run, progress(label) as advance:

        def show() -> None:
            while not ended.wait(0.2):
                advance(run.done, run.total)

        threading.Thread(target=show, daemon=True).start()
        try:
            yield run
        finally:
            ended.set()
        stopped = run.stopping.is_set()
    if stopped:
        raise click.Abort


@click.group()
def produce() -> None:
    """Runs one producer as one process."""


produce.add_command(license_db)


@settings(CatalogSettings, StageSettings, *BACKEND)
@produce.command()
@click.option("--once", is_flag=True, help="Exit when the topic holds all that the catalog had at the start.")
def nuget(config: Config, once: bool) -> None:
    """Follows the NuGet catalog, and publishes each leaf with its licence documents."""
    from licensestream.producers.nuget.catalog import produce_nuget
    from licensestream.upkeep.stage import running

    with (
        connect(config) as backend,
        _job("produce-nuget", backend, "Catalog") if once else running("produce-nuget", backend) as run,
    ):
        produce_nuget(backend.kafka, config.get(CatalogSettings), run, once=once)


@settings(ReleaseSettings, StageSettings, *BACKEND)
@produce.command()
@click.option("--once", is_flag=True, help="Ask for each tracked package once, read each feed to its end, and exit.")
def releases(config: Config, once: bool) -> None:
    """Asks npm, PyPI and Maven for new versions of the tracked packages, and follows the chosen feeds."""
    from licensestream.producers.releases.producer import produce_releases
    from licensestream.registries.local.addresses import Addresses
    from licensestream.upkeep.stage import running

    chosen = config.get(ReleaseSettings)
    with (
        connect(config) as backend,
        _job("produce-releases", backend, "Releases") if once else running("produce-releases", backend) as run,
    ):
        produce_releases(backend.kafka, chosen, Addresses(chosen, config.variables), backend.database, run, once=once)


@settings(SpdxSettings, StageSettings, *BACKEND)
@produce.command()
@click.option("--once", is_flag=True, help="Look once, and exit.")
def spdx(config: Config, once: bool) -> None:
    """Publishes the SPDX licence list, at the start and whenever it changes."""
    from licensestream.producers.spdx.producer import produce_spdx
    from licensestream.upkeep.stage import running

    with connect(config) as backend, running("produce-spdx", backend) as run:
        produce_spdx(backend.kafka, config.get(SpdxSettings), run, once=once)


@settings(WalkSettings, StageSettings, *BACKEND)
@click.command()
@click.option("--from", "start", type=Moment(), default="all", help="Start strictly after this.  [default: all]")
@click.option("--to", "end", type=Moment(), help="Stop at this.  [default: where the live walk began]")
def backfill(config: Config, start: str, end: str | None) -> None:
    """Walks a past range of the catalog with cursors of its own. The same range resumes where it stopped.

    Processes that are given the same range share it, and take over from one that dies.
    """
    from licensestream.producers.nuget.backfill import backfill as walk_range

    if end == BEGINNING:
        raise click.BadParameter("give a date or a time, or leave it out.", param_hint="--to")
    if end and end <= start:
        raise click.BadParameter("it must be later than --from.", param_hint="--to")
    with connect(config) as backend, _job("backfill", backend, "Backfill") as run:
        walk_range(backend.kafka, backend.database, config.get(CatalogSettings), run, start, end)
    err.print(f"Published {run.counts['leaves']:,} leaves and rejected {run.counts['rejects']:,}, to {run.watermark}.")
    if run.counts["leaves"]:
        err.print("A running `licensestream up`, or the next `up --once`, classifies them.")


def _refetch_releases(backend: Backend, db: Database, wanted: list[Wanted]) -> None:
    from licensestream.queries.answers.awaiting import Arrivals
    from licensestream.queries.answers.release_demand import ReleaseDemand
    from licensestream.registries.http.rests import Rests

    demand, total = ReleaseDemand(backend, Arrivals(backend), Rests()), len(wanted)
    with progress("Releases") as advance:
        harvest = demand.send(db, wanted, "again", on_progress=lambda done: advance(done, total))
    late = demand.late(db, harvest)
    err.print(f"Fetched {len(harvest.sent):,} of {total:,} versions of npm, PyPI and Maven again.")
    if failed := next(((one, outcome.detail) for one, outcome in harvest.outcomes.items() if outcome.detail), None):
        raise Unavailable(f"Could not fetch {failed[0].purl}: {failed[1]}.")
    if late:
        raise Unavailable(f"{len(late):,} of them are still in the pipeline. See `licensestream status`.")


@settings(NuGetSettings, RegistrySettings, StageSettings, *BACKEND)
@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--package", "packages", multiple=True, metavar="NAME", help="The same as naming it.")
@click.option("--reason", "reasons", multiple=True, type=click.Choice(_REASONS, case_sensitive=False))
def refetch(config: Config, names: tuple[str, ...], packages: tuple[str, ...], reasons: tuple[str, ...]) -> None:
    """Fetches licence documents again: those of the named packages, or of all that are unknown for a --reason.

    A NAME is a NuGet name, or a purl.
    """
    from licensestream.producers.nuget.refetch import refetch as fetch_again
    from licensestream.services.pipeline import drain, stream_and_sink

    wanted = [package_named(name) for name in names + packages]
    if not (wanted or reasons):
        raise click.UsageError("Name a package, or give --reason.")
    with connect(config) as backend, backend.database() as db:
        if absent := rows.unindexed(db, wanted):
            raise Refused(
                f"There is no package {plain(absent[0].name)} yet. Check the name; `lookup` fetches a new one."
            )
        with _job("refetch", backend, "Documents") as run, rows.event_places(db, wanted, reasons) as (count, places):
            run.total = count
            fetch_again(backend.kafka, config.get(CatalogSettings), places, run)
        if run.counts["leaves"]:
            with stream_and_sink(backend):
                drain(backend)
        others = rows.chosen_releases(db, wanted, reasons)
        if run.done or not others:
            err.print(f"Asked again for {run.done:,} versions; the documents of {run.counts['leaves']:,} changed.")
        if others:
            _refetch_releases(backend, db, others)


@settings(NuGetSettings, StageSettings, *BACKEND)
@click.command("retry-rejects")
def retry_rejects(config: Config) -> None:
    """Asks again for the catalog leaves that were rejected. One that still fails is rejected anew."""
    from licensestream.producers.nuget.refetch import retry_rejects as ask_again
    from licensestream.services.pipeline import drain, stream_and_sink

    with connect(config) as backend:
        with _job("refetch", backend, "Rejects") as run:
            ask_again(backend.kafka, config.get(CatalogSettings), run)
        if run.counts["leaves"]:
            with stream_and_sink(backend):
                drain(backend)
    err.print(f"Recovered {run.counts['leaves']:,} leaves; {run.counts['rejects']:,} were rejected again.")
