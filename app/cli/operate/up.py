"""`up`."""

from collections.abc import Callable

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.cli.terminal import err, following
from licensestream.producers.license_db.settings import LicenseDbSettings
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.producers.releases.settings import ReleaseSettings
from licensestream.producers.spdx.settings import SpdxSettings
from licensestream.queries.rows import EVERY
from licensestream.queries.stats import stats
from licensestream.runtime.config import Config
from licensestream.runtime.run import Run
from licensestream.runtime.settings import StageSettings
from licensestream.runtime.stage import on_stop_signal
from licensestream.services.backend import Backend, connect
from licensestream.services.settings import QualitySettings, UpkeepSettings
from licensestream.sinks.settings import SinkSettings
from licensestream.streams.settings import StreamSettings
from licensestream.web.settings import WebSettings

GROUPS = (
    *(CatalogSettings, ReleaseSettings, SpdxSettings, LicenseDbSettings, StreamSettings, SinkSettings, WebSettings),
    *(UpkeepSettings, QualitySettings, StageSettings, *BACKEND),
)


def run_up(backend: Backend, *, once: bool, on_ready: Callable[[], None] | None = None) -> None:
    """Without `once`, `on_ready` is called when Postgres first holds all that the catalog has."""
    from licensestream.upkeep.up import Up

    # Routine lines would break up the progress bar.
    config = backend.config.with_defaults(log_level="warning") if err.is_terminal else backend.config
    run = Run("up")
    with on_stop_signal(run.stopping), following("Catalog", lambda: (run.done, run.total)):
        pipeline = Up(backend, run, config)
        pipeline.once() if once else pipeline.forever(on_ready)
    if once and run.stopping.is_set():
        raise click.Abort


@settings(*GROUPS)
@click.command()
@click.option(
    "--once", is_flag=True, help="Exit when Postgres holds all that the catalog and the registries had at the start."
)
def up(config: Config, once: bool) -> None:
    """Run every stage, with the pages and the API."""
    with connect(config) as backend:
        run_up(backend, once=once)
        if once:
            with backend.database() as db:
                count = stats(db, EVERY).versions.total
                command = "stats" if count == stats(db).versions.total else "stats --ecosystem all"
            err.print(f"Up to date, with {count:,} versions. `licensestream {command}` shows their licences.")
