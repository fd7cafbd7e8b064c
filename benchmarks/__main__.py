"""`make bench`: every figure in one run, on embedded Kafka and Postgres. docs/performance.md gives the method."""

import json
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks import gate, peers, report, startup
from benchmarks.pipeline import backfills, baseline, latency, loops, replays, stages
from benchmarks.rig import Rig
from benchmarks.server import Served, serving
from licensestream.runtime.config import Config
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.services.backend import Backend
from licensestream.services.embedded import embedded

PARTS = ("baseline", "stages", "pipeline", "latency", "backfills", "gate", "peers", "startup")
Measured = Iterator[tuple[str, float]]


def _stages(rig: Rig) -> Measured:
    yield "producer", stages.producer(rig)
    yield "stream", stages.stream(rig)
    yield "bare_upsert", loops.upsert(rig.backend)
    yield "sink", stages.sink(rig)
    yield from replays.measure(rig)
    rig.verify()


def _pipeline(rig: Rig, *, with_latency: bool) -> Measured:
    yield from stages.end_to_end(rig).items()
    rig.verify()
    yield from ((f"disk_{name}", size) for name, size in stages.disk(rig).items())
    yield "lookup", stages.lookup(rig)
    if with_latency:
        yield from ((f"latency_{name}", seconds) for name, seconds in latency.measure(rig).items())
        rig.verify()


def _measure(served: Served, home: Path, parts: tuple[str, ...]) -> Measured:
    with embedded(home, kafka=True, postgres=True, on_start=lambda _: None) as at:
        whole = Backend(Kafka(kafka=at.kafka), at.database_url or "", Config({}))
        apart = Backend(Kafka(kafka=at.kafka, topic_prefix="stages-"), f"{whole.database_url}_stages", Config({}))
        with whole.database() as db:
            db.execute("CREATE DATABASE postgres_stages")
            if "baseline" in parts:
                result = baseline.run(db, served, min(served.events, 20_000))
                yield from {"baseline": result.per_second, "disk_baseline": result.bytes_per_event}.items()
        if {"stages", "pipeline", "latency"} & set(parts):
            yield "bare_fetch", loops.fetch(served)
        rigs = Rig(apart, served, home), Rig(whole, served, home)
        if "stages" in parts:
            apart.migrate()
            yield from _stages(rigs[0])
        if "pipeline" in parts or "latency" in parts:
            whole.migrate()
            yield from _pipeline(rigs[1], with_latency="latency" in parts)
        if "backfills" in parts:
            yield from backfills.measure(whole, home, served.events)
        for name in sorted(rigs[0].peaks | rigs[1].peaks):
            yield f"memory_{name}", max(rig.peaks.get(name, 0) for rig in rigs)


def _parts(events: int, delay_ms: int, parts: tuple[str, ...]) -> Measured:
    if "gate" in parts:
        yield from gate.measure()
    if "peers" in parts:
        yield from peers.measure()
    if "startup" in parts:
        yield from startup.measure()
    if set(parts) - {"gate", "peers", "startup"}:
        with tempfile.TemporaryDirectory() as home, serving(events, delay_ms) as served:
            yield from _measure(served, Path(home), parts)


@click.command()
@click.option("--events", type=click.IntRange(20_000), default=100_000, show_default=True)
@click.option("--only", type=click.Choice(PARTS), multiple=True, help="Measure only these parts.")
@click.option("--delay-ms", default=0, help="Delay every answer of the catalog, as a network would.")
@click.option("--save", type=click.Path(path_type=Path), help="Write the figures to this JSON file.")
@click.option("--against", type=click.Path(exists=True, path_type=Path), help="Show the growth from such a file.")
def main(events: int, only: tuple[str, ...], delay_ms: int, save: Path | None, against: Path | None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    figures: report.Figures = {"events": events}
    for name, value in _parts(events, delay_ms, only or PARTS):
        figures[name] = value
        click.echo(f"{name}: {value:,.2f}", err=True)
    if save:
        save.write_text(json.dumps(figures))
    report.show(figures, json.loads(against.read_text()) if against else None)


main()
