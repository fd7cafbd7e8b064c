"""`status`."""

import json
import sys
from contextlib import closing
from datetime import UTC, datetime

import click

from licensestream.cli.options import BACKEND, settings
from licensestream.cli.terminal import err, out, plain, table
from licensestream.queries.license_db import SourceStatus, sources
from licensestream.runtime.config import Config
from licensestream.runtime.kafka.admin import verify_topics
from licensestream.runtime.postgres import Database
from licensestream.schema.errors import Unavailable
from licensestream.services.backend import Backend, connect
from licensestream.services.settings import QualitySettings
from licensestream.upkeep.health import Health, Stage, duration, health
from licensestream.upkeep.lag import LagMeter


def _lags(backend: Backend, db: Database) -> dict[str, tuple[int, float]]:
    try:
        verify_topics(backend.kafka)
        with closing(LagMeter(backend.kafka, exact=20_000)) as meter:
            return meter.measure(db)
    except Unavailable as error:
        err.print(f"The lag cannot be measured. {plain(error)}")
        return {}


def _stage_row(stage: Stage) -> list[object]:
    age = max(0, (datetime.now(UTC) - stage.heartbeat_at).total_seconds()) if stage.heartbeat_at else None
    return [
        stage.stage,
        stage.status.replace("_", " "),
        None if age is None else f"{duration(age)} ago",
        None if stage.lag_events is None else f"{stage.lag_events:,}",
        None if stage.lag_seconds is None else duration(stage.lag_seconds),
        stage.error,
    ]


def _show(state: Health, imported: list[SourceStatus]) -> None:
    gates = [(gate.name, gate.level, "ok" if gate.passed else "FAILS", gate.detail) for gate in state.gates]
    table(["Gate", "Level", "Result", "Detail"], gates)
    table(["Stage", "Status", "Heartbeat", "Events behind", "Time behind", "Error"], map(_stage_row, state.stages))
    if imported:
        table(
            [name.replace("_", " ").capitalize() for name in SourceStatus.model_fields],
            (dict(s).values() for s in imported),
        )
    out.print(plain(f"Catalog covered: {'; '.join(map(str, state.coverage)) or 'none yet'}."), soft_wrap=True)


@settings(QualitySettings, *BACKEND)
@click.command()
@click.option("--json", "as_json", is_flag=True, help="One JSON object.")
def status(config: Config, as_json: bool) -> None:
    """Show the quality gates and each stage's lag. Exits 1 if a blocking gate fails."""
    with connect(config) as backend, backend.database() as db:
        state, imported = health(backend, db, _lags(backend, db)), sources(db)
    if as_json:
        click.echo(
            json.dumps(state.model_dump(mode="json") | {"sources": [s.model_dump(mode="json") for s in imported]})
        )
    else:
        _show(state, imported)
    sys.exit(0 if state.ok else 1)
