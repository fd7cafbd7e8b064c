"""`replay`."""

import json
from contextlib import closing

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.cli.terminal import following, out, table
from licensestream.queries import rows
from licensestream.runtime.config import Config
from licensestream.runtime.kafka.admin import verify_topics
from licensestream.runtime.run import Run
from licensestream.runtime.settings import StageSettings
from licensestream.schema.errors import Refused
from licensestream.schema.identity.purls import package_named
from licensestream.services.backend import Backend, connect
from licensestream.services.pipeline import catch_up, drain, stream_and_sink
from licensestream.services.settings import UpkeepSettings
from licensestream.streams.replay import tables
from licensestream.streams.replay.replayer import Replayer
from licensestream.streams.replay.tables import Moves
from licensestream.upkeep.stage import running


def _require(backend: Backend, package: str | None) -> None:
    with backend.database() as db:
        if package and rows.unindexed(db, [package_named(package)]):
            raise Refused(
                f"The index has no package {package}. Check the name, or fetch it with `licensestream lookup`."
            )


def _rehearse(backend: Backend, package: str | None) -> Moves:
    verify_topics(backend.kafka)
    _require(backend, package)
    run = Run("replay")
    with (
        backend.database() as db,
        closing(Replayer(backend.kafka, backend.config.get(UpkeepSettings), run)) as replayer,
        following("Reading", lambda: (run.done, run.total)),
    ):
        return replayer.rehearse(db, package)


def _replay(backend: Backend, package: str | None, *, due: bool) -> Moves:
    with (
        stream_and_sink(backend),
        running("replay", backend) as run,
        following("Replaying", lambda: (run.done, run.total)),
    ):
        with (
            backend.database() as db,
            closing(Replayer(backend.kafka, backend.config.get(UpkeepSettings), run)) as replayer,
        ):
            before = tables.moves_before_unfinished(db)
            if package:
                drain(backend, run)
                _require(backend, package)
            if not due:
                replayer.request(db, package)
        catch_up(backend, run)
        if run.stopping.is_set():
            raise Refused("The replay was interrupted. Run it again, or let `maintain` run, to resume it.")
    with backend.database() as db:
        return tables.moves(db) - before


@settings(UpkeepSettings, StageSettings, *BACKEND)
@click.command()
@click.option("--package", metavar="NAME", help="Only this package: a NuGet name, or a purl.")
@click.option("--due", is_flag=True, help="Force nothing: only take a share of the replays that are due.")
@click.option("--dry-run", is_flag=True, help="Show what would move, and write nothing.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
def replay(config: Config, package: str | None, due: bool, dry_run: bool, as_json: bool) -> None:
    """Reclassify from the topics, with no network."""
    if due and (package or dry_run):
        raise click.UsageError("--due goes with neither --package nor --dry-run.")
    with connect(config) as backend:
        moves = _rehearse(backend, package) if dry_run else _replay(backend, package, due=due)
    rows = sorted((before, after, count) for (before, after), count in moves.items())
    if as_json:
        for row in rows:
            click.echo(json.dumps(dict(zip(("from", "to", "versions"), row, strict=True))))
    elif rows:
        table(["From", "To", "Versions"], rows, "Would move" if dry_run else "Moved")
    else:
        out.print("No version would change class." if dry_run else "No version changed class.")
