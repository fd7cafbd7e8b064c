"""`status`."""

import json
import sys
from contextlib import closing
from datetime import UTC, datetime

import click
import psycopg

from licensestream.cli.options import BACKEND, settings
from licensestream.cli.terminal import err, out, plain, table
from licensestream.queries.license_db import SourceStatus, sources
from licensestream.runtime.config import Config
from licensestream.runtime.exits import EXIT_NO_ANSWER
from licensestream.runtime.findings import Finding, reachable, unreachable
from licensestream.runtime.kafka.admin import verify_topics
from licensestream.runtime.kafka.admission import admitted
from licensestream.schema.errors import Unavailable
from licensestream.services.backend import Backend, connect
from licensestream.services.disk import DiskFull
from licensestream.services.settings import QualitySettings
from licensestream.upkeep.deadline import in_postgres, within
from licensestream.upkeep.health import Health, Stage, duration, health, of_findings, without_postgres
from licensestream.upkeep.lag import LagMeter
from licensestream.upkeep.sentry import KAFKA_SECONDS
from licensestream.upkeep.tables import Lags

_LAG_SECONDS = 20


def _measure(backend: Backend) -> Lags:
    verify_topics(backend.kafka)
    with backend.database() as db, closing(LagMeter(backend.kafka, exact=20_000)) as meter:
        return meter.measure(db)


def _ask_kafka(backend: Backend) -> tuple[Finding, Lags]:
    title = f"Kafka at {backend.kafka.kafka}"
    try:
        admitted(backend.kafka.properties(), KAFKA_SECONDS)
    except Unavailable as error:
        return unreachable("kafka", title, str(error).replace(title, "it", 1)), {}
    lags: Lags = {}
    try:
        lags = within(_LAG_SECONDS, lambda: _measure(backend))
    except (Unavailable, TimeoutError) as error:
        err.print(f"The lag cannot be measured. {plain(error)}")
    return reachable("kafka", title), lags


def _look(config: Config) -> tuple[Health, list[SourceStatus], int]:
    """With the exit code."""
    try:
        with connect(config) as backend:
            try:
                kafka, lags = _ask_kafka(backend)
                state, imported = in_postgres(backend, lambda db: (health(backend, db, lags, [kafka]), sources(db)))
            except psycopg.OperationalError as error:
                if full := backend.disk_full(error):
                    raise full from error
                err.print("Error: Postgres did not answer. Check the server and LICENSESTREAM_DATABASE_URL.")
                return without_postgres(backend, error), [], EXIT_NO_ANSWER
    except DiskFull as error:
        return of_findings([Finding("disk_writable", "blocking", str(error), "disk full")]), [], 1
    return state, imported, 0 if state.ok else 1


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
    if not state.stages:
        return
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
    state, imported, code = _look(config)
    if as_json:
        click.echo(
            json.dumps(state.model_dump(mode="json") | {"sources": [s.model_dump(mode="json") for s in imported]})
        )
    else:
        _show(state, imported)
        out.print(plain(f"{state.state.capitalize()}. {state.summary}"), soft_wrap=True)
    sys.exit(code)
