"""`stream`, `sink`, `maintain` and `migrate`: one stage as one process."""

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.runtime.kafka.admin import instructions
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.rejects import RejectSettings
from licensestream.runtime.settings import StageSettings
from licensestream.services.backend import connect
from licensestream.sinks.settings import SinkSettings
from licensestream.streams.settings import StreamSettings
from licensestream.upkeep.settings import GateSettings, UpkeepSettings
from licensestream.upkeep.stage import running


@settings(StreamSettings, RejectSettings, StageSettings, *BACKEND)
@click.command()
def stream() -> None:
    """Classify events, as one worker of the Faust stream."""
    with connect() as backend, running("stream", backend) as run:
        from licensestream.streams.worker import run_stream

        run_stream(backend.kafka, run)


@settings(SinkSettings, RejectSettings, StageSettings, *BACKEND)
@click.command()
def sink() -> None:
    """Write verdicts to Postgres, and publish the changes."""
    with connect() as backend, running("sink", backend) as run:
        from licensestream.sinks.sink import run_sink

        run_sink(backend.kafka, backend.database, run)


@settings(UpkeepSettings, GateSettings, StageSettings, *BACKEND)
@click.command()
def maintain() -> None:
    """Replay when the rules change, measure lag, and tidy the audit."""
    with connect() as backend, running("maintain", backend) as run:
        from licensestream.upkeep import maintain as upkeep

        upkeep.maintain(backend, run)


@settings(*BACKEND)
@click.command()
@click.option("--print", "print_only", is_flag=True, help="Only print the commands for a Kafka administrator.")
def migrate(print_only: bool) -> None:
    """Create the topics and tables that are missing."""
    if print_only:
        click.echo(instructions(Kafka()))
        return
    with connect() as backend:
        created = backend.migrate()
    click.echo(f"Created or applied: {', '.join(created)}." if created else "The topics and tables are up to date.")
