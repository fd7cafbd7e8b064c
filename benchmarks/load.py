"""Floods a `serve` process with large requests, and times small ones and probes meanwhile.

    python -m benchmarks.load [--clients 50] [--seconds 30]

Each client posts 5,000 indexed purls again and again, and heeds no `Retry-After`.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from benchmarks.web import serving
from tests.support.cli import Cli
from tests.support.gate import lock_file
from tests.support.seed import Seed
from tests.support.servers import fresh_backend, shared_servers

_PURLS = [f"pkg:nuget/Vendor.Component{number}@1.0.0" for number in range(5000)]
_JSON = {"Content-Type": "application/json"}


def _until(deadline: float, once: Callable[[], object], pause: float = 0) -> tuple[Counter[object], list[float]]:
    outcomes, seconds = Counter[object](), []
    while (began := time.monotonic()) < deadline:
        outcomes[once()] += 1
        seconds.append(time.monotonic() - began)
        time.sleep(pause)
    return outcomes, seconds


def _megabytes() -> float:
    return max(one.memory_info().rss for one in psutil.Process().children() if "serve" in one.cmdline()) / 1e6


def _flood(client: httpx.Client, cli: Cli, folder: Path, clients: int, seconds: float) -> bool:
    body, deadline = json.dumps({"purls": _PURLS}).encode(), time.monotonic() + seconds

    def large() -> str:
        response = client.post("/api/v1/verdicts", content=body, headers=_JSON)
        return "answered" if response.is_success else response.json()["detail"]

    small = {
        "/healthz": lambda: client.get("/healthz").status_code,
        "One verdict": lambda: client.get("/api/v1/verdicts", params={"purl": _PURLS[0]}).status_code,
        "check --server": lambda: cli("check", folder, "--server", client.base_url, check=False).returncode,
    }
    with ThreadPoolExecutor(clients + len(small)) as threads:
        flooding = [threads.submit(_until, deadline, large) for _ in range(clients)]
        timing = {name: threads.submit(_until, deadline, once, 0.2) for name, once in small.items()}
    print("Large requests:", dict(sum((one.result()[0] for one in flooding), Counter[object]())))
    for name, future in timing.items():
        outcomes, times = future.result()
        print(f"{name}: {dict(outcomes)}, median {statistics.median(times):.2f} s, longest {max(times):.2f} s")
    return all(set(future.result()[0]) <= {0, 200} for future in timing.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        shared_servers(Path(folder) / "servers") as servers,
        fresh_backend(servers) as backend,
        Cli(backend, Path(folder) / "home") as cli,
    ):
        with Seed(backend) as seed:
            for number in range(len(_PURLS)):
                seed.add(f"Vendor.Component{number}", "1.0.0", "MIT")
        (project := Path(folder) / "packages.lock.json").write_text(lock_file(*(one[10:] for one in _PURLS[:2])))
        with serving(cli) as client:
            client.get("/healthz").raise_for_status()
            before, empty = _megabytes(), b'{"purls":[' + b"{}," * 10_000_000 + b"{}]}"
            status = client.post("/api/v1/verdicts", content=empty, headers=_JSON).status_code
            print(f"30 MB of empty values: {status}, and the server went from {before:.0f} to {_megabytes():.0f} MB")
            return 0 if _flood(client, cli, project, options.clients, options.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
