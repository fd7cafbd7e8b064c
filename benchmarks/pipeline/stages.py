"""The rate of each stage alone, and of all together. None counts the time that a process takes to start."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from benchmarks import catalog
from benchmarks.rig import Rig, wait_until
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.postgres.progress import Positions, behind, sink_positions
from licensestream.schema.topics import Topic
from licensestream.services.pipeline import drain


def producer(rig: Rig) -> float:
    rig.run("produce", "spdx", "--once")
    rig.served.ask("first-request")
    rig.run("produce", "nuget", "--once", "--since", "all")
    return float(rig.served.events / (time.time() - rig.served.ask("first-request")["at"]))


def _on_a_backlog(rig: Rig, stage: str, topic: Topic, positions: Callable[[], Positions]) -> float:
    ends = Offsets(rig.backend.kafka).ends([topic])
    whole = behind({}, ends)
    with rig.running(stage) as process:
        wait_until(lambda: behind(positions(), ends) < whole, process, 0.02)
        began, left = time.perf_counter(), behind(positions(), ends)
        wait_until(lambda: not behind(positions(), ends), process, 0.05)
        return rig.served.events * left / whole / (time.perf_counter() - began)


def stream(rig: Rig) -> float:
    cluster = Offsets(rig.backend.kafka)
    return _on_a_backlog(rig, "stream", Topic.LEAVES, lambda: cluster.committed("stream"))


def sink(rig: Rig) -> float:
    with rig.backend.database() as db:
        return _on_a_backlog(rig, "sink", Topic.VERDICTS, lambda: sink_positions(db))


def end_to_end(rig: Rig) -> dict[str, float]:
    """From the first request for the catalog until Postgres has the last row, with all of `up` running.

    Beside the rate, it gives each part's microseconds of CPU for an event.
    """
    head = catalog.commit_of(rig.served.events - 1)
    rig.served.ask("first-request")
    before = rig.cpu_seconds()
    with rig.running("up", "--since", "all", "--port", "0") as up, rig.backend.database() as db:
        wait_until(lambda: db.execute("SELECT FROM cursors WHERE record ->> 'position' >= %s", [head]).rowcount, up)
        drain(rig.backend)
        rate = rig.served.events / (time.time() - rig.served.ask("first-request")["at"])
        spent = rig.cpu_seconds() - before
    return {"end_to_end": rate} | {f"cpu_{name}": 1e6 * seconds / rig.served.events for name, seconds in spent.items()}


def disk(rig: Rig) -> dict[str, float]:
    """Bytes an event, in our topics and in our tables with their indexes."""
    files = (rig.home / "kafka/data").glob(f"{rig.backend.kafka.topic_prefix}*/*")
    with rig.backend.database() as db:
        [(tables,)] = db.execute(
            "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE schemaname = 'public'"
        )
    sizes = {"kafka": sum(file.stat().st_blocks * 512 for file in files), "postgres": int(tables)}
    return {name: size / rig.served.events for name, size in sizes.items()}


def lookup(rig: Rig) -> float:
    """The median seconds of a whole process that finds the running embedded services by their home."""
    item = catalog.event(0)
    environ = {name: value for name, value in rig.environ.items() if name not in rig.backend.environ()}
    times = []
    for _ in range(15):
        began = time.perf_counter()
        command = [sys.executable, "-m", "licensestream", "lookup", f"{item.name}@{item.version}"]
        output = subprocess.run(command, env=environ, capture_output=True, text=True, check=True).stdout
        times.append(time.perf_counter() - began)
        if item.name not in output or "not_found" in output:
            raise SystemExit(f"The lookup failed: {output}")
    return statistics.median(times)
