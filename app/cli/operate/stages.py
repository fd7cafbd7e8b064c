"""`stream`, `sink`, `maintain` and `migrate`: one stage as one process."""

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.runtime.config import Config
from licensestream.runtime.kafka.admin import instructions
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.settings import StageSettings
from licensestream.services.backend import connect
from licensestream.services.settings import QualitySettings, UpkeepSettings
from licensestream.sinks.settings import SinkSettings
from licensestream.streams.settings import StreamSettings
from licensestream.upkeep.stage import running


@settings(StreamSettings, StageSettings, *BACKEND)
@click.command()
def stream(config: Config) -> None:
    """Classify events, as one worker of the Faust stream."""
    with connect(config) as backend, running("stream", backend) as run:
        from licensestream.streams.worker import run_stream

        run_stream(backend.kafka, config.get(StreamSettings), run)


@settings(SinkSettings, StageSettings, *BACKEND)
@click.command()
def sink(config: Config) -> None:
    """Write verdicts to Postgres, and publish the changes."""
    with connect(config) as backend, running("sink", backend) as run:
        from licensestream.sinks.sink import run_sink

        run_sink(backend.kafka, config.get(SinkSettings), backend.database, run)


@settings(UpkeepSettings, QualitySettings, StageSettings, *BACKEND)
@click.command()
def maintain(config: Config) -> None:
    """Replay when the rules change, measure lag, and tidy the audit."""
    with connect(config) as backend, running("maintain", backend) as run:
        from licensestream.upkeep import maintain as upkeep

        upkeep.maintain(backend, run)


@settings(*BACKEND)
@click.command()
@click.option("--print", "print_only", is_flag=True, help="Only print the commands for a Kafka administrator.")
def migrate(config: Config, print_only: bool) -> None:
    """Create the topics and tables that are missing."""
    if print_only:
        click.echo(instructions(config.get(Kafka)))
        return
    with connect(config) as backend:
        created = backend.migrate()
    click.echo(f"Created or applied: {', '.join(created)}." if created else "The topics and tables are up to date.")
