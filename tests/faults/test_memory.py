"""Memory stays flat from 50,000 events to 500,000, also while Postgres is down."""

import time

import psutil
import pytest

from benchmarks import catalog
from benchmarks.server import serving
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.schema.topics import Topic
from licensestream.services import embedded
from licensestream.services.backend import Backend
from licensestream.services.pipeline import drain
from tests.support.cli import Cli
from tests.support.config import config
from tests.support.topics import query

pytestmark = pytest.mark.faults

EVENTS = 500_000


def test_memory_is_flat(tmp_path):
    with (
        embedded.embedded(tmp_path, kafka=True, postgres=True, on_start=lambda _: None) as at,
        serving(EVENTS) as served,
    ):
        backend = Backend(Kafka(kafka=at.kafka), at.database_url, config())
        backend.migrate()
        cluster = Offsets(backend.kafka)
        with Cli(backend, tmp_path / "unused") as cli:
            cli.env |= served.environ
            cli("produce", "spdx", "--once")
            commands = ("produce nuget --since all", "stream", "sink")
            stages = {command: psutil.Process(cli.start(*command.split()).pid) for command in commands}

            def watch(peaks, until):
                while not until():
                    peaks |= {name: max(peaks[name], stage.memory_info().rss >> 20) for name, stage in stages.items()}
                    time.sleep(0.2)

            def classified(count):
                return lambda: sum(cluster.ends([Topic.VERDICTS]).values()) >= count

            def peaks_around_an_outage(first, last, end):
                """Postgres is down from one count of events to the other, and then the sink catches up."""
                peaks = dict.fromkeys(stages, 0)
                watch(peaks, classified(first))
                embedded.stop(tmp_path, "postgres")
                watch(peaks, classified(last))
                embedded.start(tmp_path, "postgres")
                watch(peaks, lambda: sum(cluster.committed("sink", [Topic.VERDICTS]).values()) >= end)
                return peaks

            early = peaks_around_an_outage(1000, 40_000, 50_000)
            late = peaks_around_an_outage(150_000, 400_000, EVENTS)
            drain(backend)
        assert query(backend, "SELECT count(*) FROM versions") == [(len(catalog.expected(EVENTS)),)]
    print(f"Peak MB to 50,000 events: {early}", f"Peak MB to 500,000 events: {late}", sep="\n")
    assert all(late[name] <= 1.15 * early[name] for name in stages), (early, late)
