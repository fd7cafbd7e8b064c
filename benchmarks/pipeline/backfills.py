"""One backfill process against two, on a catalog that takes 50 ms to answer."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from benchmarks.rig import Rig
from benchmarks.server import serving
from licensestream.runtime.kafka.reading import read_all
from licensestream.schema.leaves import LeafEvent
from licensestream.schema.topics import Topic
from licensestream.services.backend import Backend

_DELAY_MS = 50


def _rate(rig: Rig, processes: int) -> float:
    """From the first request for the catalog until the last process has ended."""
    rig.backend.migrate()
    rig.served.ask("first-request")
    with ExitStack() as stack:
        started = [stack.enter_context(rig.running("backfill")) for _ in range(processes)]
        if any(process.wait() for process in started):
            raise SystemExit("`backfill` failed.")
        seconds = time.time() - rig.served.ask("first-request")["at"]
    urls = Counter(LeafEvent.decode(one.value() or b"").url for one in read_all(rig.backend.kafka, Topic.LEAVES))
    if not len(urls) == urls.total() == rig.served.events:
        raise SystemExit(f"{processes} backfills published {len(urls)} leaves in {urls.total()} events.")
    return float(rig.served.events / seconds)


def measure(backend: Backend, home: Path, events: int) -> Iterator[tuple[str, float]]:
    with serving(events, _DELAY_MS) as served:
        for processes in (1, 2):
            name = f"backfills_{processes}"
            with backend.database() as db:
                db.execute(f"CREATE DATABASE postgres_{name}")
            kafka = backend.kafka.model_copy(update={"topic_prefix": f"{name}-"})
            own = replace(backend, kafka=kafka, database_url=f"{backend.database_url}_{name}")
            yield name, _rate(Rig(own, served, home), processes)
