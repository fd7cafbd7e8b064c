"""`lookup --server` as a whole process, against `serve` on embedded servers. docs/performance.md gives the method."""

import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import catalog
from benchmarks.gate import environ_for
from benchmarks.rig import Rig, wait_until
from benchmarks.server import serving
from licensestream.runtime.config import Config
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.services.backend import Backend
from licensestream.services.embedded import embedded
from licensestream.services.pipeline import drain

_EVENTS = 2000
_ROUNDS = 21


def _fill(rig: Rig) -> None:
    rig.backend.migrate()
    rig.run("produce", "spdx", "--once")
    rig.run("produce", "nuget", "--once", "--since", "all")
    with rig.running("stream"), rig.running("sink"):
        drain(rig.backend)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _lookup(rig: Rig) -> float:
    """The client has no home and no address of Kafka or Postgres."""
    item, port = catalog.event(0), _free_port()
    command = [sys.executable, "-m", "licensestream", "lookup", f"{item.name}@{item.version}", "--offline"]
    command += ["--server", f"http://127.0.0.1:{port}"]
    environ = environ_for(rig.served, rig.home / "client") | {"LICENSESTREAM_HOME": str(rig.home / "client")}
    times = []
    with rig.running("serve", "--port", str(port)) as serve:
        wait_until(lambda: not subprocess.run(command, env=environ, capture_output=True).returncode, serve, 0.5)
        for _ in range(_ROUNDS):
            began = time.perf_counter()
            output = subprocess.run(command, env=environ, capture_output=True, text=True, check=True).stdout
            times.append(time.perf_counter() - began)
            if not output.startswith(f"{item.name} {item.version}  {item.classification}") or "not_found" in output:
                raise SystemExit(f"The lookup failed: {output}")
    return statistics.median(times)


def measure() -> Iterator[tuple[str, float]]:
    with (
        tempfile.TemporaryDirectory() as home,
        serving(_EVENTS) as served,
        embedded(Path(home), kafka=True, postgres=True, on_start=lambda _: None) as at,
    ):
        rig = Rig(Backend(Kafka(kafka=at.kafka), at.database_url or "", Config({})), served, Path(home))
        _fill(rig)
        yield "lookup_server", _lookup(rig)
