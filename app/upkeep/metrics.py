"""Prometheus metrics."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import psycopg
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from licensestream.runtime.findings import Finding
from licensestream.runtime.postgres import Database, tracked
from licensestream.runtime.run import Run
from licensestream.services.backend import Backend
from licensestream.upkeep import tables
from licensestream.upkeep.deadline import in_postgres
from licensestream.upkeep.health import Health, health, without_postgres


@dataclass
class _Fixed(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def _metric(name: str, description: str, labels: str, samples: Iterable[Sequence[object]]) -> Metric:
    """Each sample is its labels and then its value."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"licensestream_{name}", description, labels=labels.split())
    for *names, value in samples:
        if value is not None:
            family.add_metric([str(label) for label in names], float(value))  # type: ignore[arg-type]
    return family


def render_run(run: Run) -> bytes:
    """What this process has done."""
    counts = [(run.stage, kind, count) for kind, count in dict(run.counts).items()]
    silence = [(run.stage, time.monotonic() - run.beat_at)]
    metrics = [
        _metric("process_records_total", "Records that this process has handled.", "stage kind", counts),
        _metric("process_silence_seconds", "Time since this process last made progress.", "stage", silence),
    ]
    return generate_latest(_Fixed(metrics))


def _of_gates(state: Health) -> list[Metric]:
    gates = [(gate.name, gate.level, gate.passed) for gate in state.gates]
    faults = [(gate.name, gate.level, gate.cause, 1) for gate in state.gates if gate.cause]
    return [
        _metric("gate_passed", "1 if the quality gate passes.", "gate level", gates),
        _metric("fault", "1 for each outage or warning of one, with its cause.", "gate level cause", faults),
        _metric("health", "1 for the pipeline's state.", "state", [(state.state, 1)]),
    ]


def render_promptly(backend: Backend, seen: Iterable[Finding] = ()) -> bytes:
    """As `render`, on a connection of its own. If Postgres does not answer in time, the metrics say that."""
    try:
        return in_postgres(backend, lambda db: render(backend, db))
    except psycopg.OperationalError as error:
        return generate_latest(_Fixed(_of_gates(without_postgres(backend, error, seen))))


def render(backend: Backend, db: Database) -> bytes:
    """The whole pipeline, as Postgres knows it."""
    state = health(backend, db)
    running = [(stage.stage, stage.status == "running") for stage in state.stages]
    events = [(stage.stage, stage.lag_events) for stage in state.stages]
    seconds = [(stage.stage, stage.lag_seconds) for stage in state.stages]
    tracking = [(one.ecosystem, one.packages) for one in tracked.standings(db)]
    metrics = [
        *_of_gates(state),
        _metric("stage_running", "1 if a run of the stage has a heartbeat.", "stage", running),
        _metric("lag_events", "Events that wait for the stage.", "stage", events),
        _metric("lag_seconds", "How long the oldest of them has waited.", "stage", seconds),
        _metric(
            "records_total", "Records handled, over the runs that are kept.", "stage kind", tables.records_handled(db)
        ),
        _metric(
            "verdicts", "Versions and packages, by verdict.", "scope classification signal", tables.verdict_counts(db)
        ),
        _metric(
            "release_verdicts",
            "Versions and packages of npm, PyPI and Maven, by verdict.",
            "ecosystem scope classification signal",
            tables.release_counts(db),
        ),
        _metric("tracked_packages", "Packages that are asked for new versions.", "ecosystem", tracking),
    ]
    return generate_latest(_Fixed(metrics))
