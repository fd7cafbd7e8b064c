import json
import socket
import subprocess
from contextlib import closing

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from licensestream.runtime.postgres import runs
from licensestream.runtime.run import Run
from licensestream.schema.cursors import CatalogCursor
from licensestream.schema.topics import Topic
from licensestream.services.settings import UpkeepSettings
from licensestream.streams.replay.replayer import Replayer
from licensestream.streams.settings import ReplaySettings
from licensestream.upkeep.health import health
from licensestream.upkeep.lag import LagMeter
from licensestream.upkeep.maintain import purge
from licensestream.upkeep.stage import running
from tests.support.config import configured
from tests.support.topics import leaf, put, put_spdx, put_verdicts, query, sink_all, transaction
from tests.support.waiting import eventually


def failing(backend):
    with backend.database() as db:
        return {gate.name for gate in health(backend, db).gates if not gate.passed}


def test_each_gate_fails_for_its_own_cause(backend, cli):
    empty = cli("status", "--json", check=False)
    assert empty.returncode == 1 and not json.loads(empty.stdout)["ok"]
    assert failing(backend) == {"spdx_list", "catalog_fresh", "spdx_fresh", "classification_fresh"}

    for stage in ("produce-nuget", "produce-spdx", "stream", "sink"):
        with running(stage, backend) as run:
            run.checked()
    put_spdx(backend)
    put_verdicts(backend, [leaf("A", "1.0")])
    spans = [("2024-01-01", "2024-02-01"), ("2024-02-01", "2024-03-01"), ("2025-01-01", "2025-02-01")]
    put(backend, Topic.CURSORS, [(a, CatalogCursor(name=a, start=a, position=b).encode()) for a, b in spans])
    sink_all(backend)
    with backend.database() as db, closing(Replayer(backend.kafka, ReplaySettings(), Run("maintain"))) as replayer:
        replayer.step(db)
        assert [(span.start[:10], span.end[:10]) for span in health(backend, db).coverage] == [
            ("2024-01-01", "2024-03-01"),
            spans[2],
        ]
    assert failing(backend) == set()

    query(backend, "UPDATE runs SET checked_at = now() - interval '13 hours'")
    put_verdicts(backend, [leaf("B", "1.0", None)], first=1)
    put(backend, Topic.VERDICTS, [(b"junk", b"junk")])
    sink_all(backend)
    eventually(lambda: sink_all(backend) or query(backend, "SELECT 1 FROM rejects"))
    assert failing(backend) == {"catalog_fresh", "unknown_jump", "rejects"}
    backend = configured(backend, max_unknown_percent=49)
    assert "unknown_share" in failing(backend)
    assert "FAILS" in cli("status").stdout  # No blocking gate fails, so it exits 0.


def test_lag_counts_events_and_no_markers(backend):
    for abort in (False, True, False):
        with transaction(backend, abort=abort) as send:
            send(*leaf("A", "1.0"))
            send(*leaf("A", "2.0"))
    with backend.database() as db, closing(LagMeter(backend.kafka, exact=100)) as meter:
        eventually(lambda: meter.measure(db)["stream"][0] >= 4)
        lags = meter.measure(db)
    assert lags["stream"][0] == 4 and lags["stream"][1] > 0 and lags["sink"] == (0, 0)


def test_runs_are_recorded_closed_and_purged(backend):
    with running("backfill", backend) as run:
        run.counts["leaves"], run.watermark = 3, "here"
        run.checked()
    with pytest.raises(ValueError, match="secret"), running("backfill", backend):
        raise ValueError("postgresql://me:secret@db/x failed")
    assert query(backend, "SELECT status, counts, watermark, error FROM runs ORDER BY started_at") == [
        ("finished", {"leaves": 3}, "here", None),
        ("failed", {}, None, "postgresql://***@db/x failed"),
    ]
    query(backend, "UPDATE runs SET status = 'running', ended_at = NULL, heartbeat_at = now() - interval '40 days'")
    with backend.database() as db:
        runs.close_dead(db, 30)
        assert query(backend, "SELECT DISTINCT status FROM runs") == [("failed",)]
        purge(db, UpkeepSettings())
    assert query(backend, "SELECT watermark FROM runs") == [("here",)]  # It holds the last successful check.


def test_maintain_serves_its_probes_and_is_fenced_by_a_second_copy(backend, cli):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    first = cli.start("maintain", "--metrics-port", port, stderr=subprocess.PIPE)
    eventually(lambda: query(backend, "SELECT 1 FROM lags"))
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        assert client.get("/healthz").status_code == 200
        metrics = {
            family.name: family.samples for family in text_string_to_metric_families(client.get("/metrics").text)
        }
    assert {s.labels["gate"]: s.value for s in metrics["licensestream_gate_passed"]}["spdx_list"] == 0
    assert {s.labels["stage"] for s in metrics["licensestream_lag_events"]} == {"stream", "sink"}

    second = cli.start("maintain")
    assert "Another `maintain` has taken over" in first.communicate(timeout=60)[1]
    assert first.returncode == 2 and second.poll() is None
