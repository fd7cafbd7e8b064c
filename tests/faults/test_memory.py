"""Memory stays flat from 50,000 events to 500,000, also while Postgres is down."""

import time

import psutil
import pytest

from benchmarks import catalog
from benchmarks.server import serving
from licensestream.backend import Backend
from licensestream.schema.kafka import Kafka
from licensestream.schema.offsets import Offsets
from licensestream.schema.topics import Topic
from licensestream.services import embedded
from licensestream.upkeep.pipeline import drain
from tests.support.cli import Cli
from tests.support.topics import query

pytestmark = pytest.mark.faults

EVENTS = 500_000


def test_memory_is_flat(tmp_path):
    with (
        embedded.embedded(tmp_path, kafka=True, postgres=True, on_start=lambda _: None) as at,
        serving(EVENTS) as served,
    ):
        backend = Backend(Kafka(kafka=at.kafka), at.database_url)
        backend.migrate()
        cluster = Offsets(backend.kafka)
        with Cli(backend, tmp_path / "unused") as cli:
            cli.env |= served.environ
            cli("produce", "spdx", "--once")
            commands = ("produce nuget --since all", "stream", "sink")
            stages = {command: psutil.Process(cli.start(*command.split()).pid) for command in commands}

            def peaks_until(verdicts):
                peaks = dict.fromkeys(stages, 0)
                while sum(cluster.ends([Topic.VERDICTS]).values()) < verdicts:
                    peaks = {name: max(peaks[name], stage.memory_info().rss >> 20) for name, stage in stages.items()}
                    time.sleep(0.2)
                return peaks

            phases = {"to 50,000": peaks_until(50_000), "to 200,000": peaks_until(200_000)}
            embedded.stop(tmp_path, "postgres")
            phases["to 400,000, without Postgres"] = peaks_until(400_000)
            embedded.start(tmp_path, "postgres")
            phases["to 500,000"] = peaks_until(EVENTS)
            drain(backend)
        assert query(backend, "SELECT count(*) FROM versions") == [(len(catalog.expected(EVENTS)),)]
    print(*(f"Peak MB {phase}: {peaks}" for phase, peaks in phases.items()), sep="\n")
    for peaks in phases.values():
        # A stage that has fallen behind fills its batches and queues, which are bounded.
        assert all(peaks[name] <= first + 50 for name, first in phases["to 50,000"].items()), phases
