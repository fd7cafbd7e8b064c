"""Runs the product's commands as processes, and watches their memory."""

import os
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks import catalog
from benchmarks.server import Served
from licensestream.services import embedded
from licensestream.services.backend import Backend


def _command(process: psutil.Process) -> str | None:
    words = process.cmdline()
    if "benchmarks.server" in words:
        return "the catalog's server"
    return " ".join(words[words.index("licensestream") + 1 :]).partition(" --")[0] if "licensestream" in words else None


class Rig:
    """`peaks` has the highest resident memory of each command in MB, and under "all" that of all with the servers."""

    def __init__(self, backend: Backend, served: Served, home: Path) -> None:
        self.backend, self.served, self.home = backend, served, home
        self.peaks: dict[str, float] = {}
        own = {name: value for name, value in os.environ.items() if not name.startswith("LICENSESTREAM_")}
        self.environ = own | served.environ | backend.environ()
        self.environ |= {"LICENSESTREAM_HOME": str(home), "LICENSESTREAM_LOG_LEVEL": "warning"}

    def _sample(self, root: psutil.Process, count: int) -> None:
        total = 0.0
        for process in [root, *root.children()]:
            if name := _command(process):
                total += (size := process.memory_info().rss / 1e6)
                self.peaks[name] = max(self.peaks.get(name, 0), size)
        if count % 10 == 0:  # Postgres's processes share their buffers, so each counts its share. That is slow to read.
            for pid in filter(None, (embedded.pid(self.home, "kafka"), embedded.pid(self.home, "postgres"))):
                server = psutil.Process(pid)
                total += sum(member.memory_full_info().pss for member in [server, *server.children()]) / 1e6
            self.peaks["all"] = max(self.peaks.get("all", 0), total)

    def cpu_seconds(self) -> Counter[str]:
        """So far, for each process that this one has started."""
        spent: Counter[str] = Counter()
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                name = _command(process) or {"java": "Kafka", "postgres": "Postgres"}.get(process.name(), "other")
                spent[name] += sum(process.cpu_times()[:4])
        return spent

    @contextmanager
    def running(self, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
        command = [sys.executable, "-m", "licensestream", *arguments]
        with subprocess.Popen(command, env=self.environ, stdout=subprocess.DEVNULL) as process:

            def watch(root: psutil.Process) -> None:
                count = 0
                while process.returncode is None:
                    time.sleep(0.5)
                    with suppress(psutil.Error):
                        self._sample(root, count := count + 1)

            threading.Thread(target=watch, args=[psutil.Process(process.pid)], daemon=True).start()
            try:
                yield process
            finally:
                process.terminate()

    def run(self, *arguments: str) -> None:
        with self.running(*arguments) as process:
            if process.wait():
                raise SystemExit(f"`{' '.join(arguments)}` failed.")

    def verify(self) -> None:
        """Compares every row with what the catalog must give."""
        wanted = catalog.expected(self.served.events)
        with self.backend.database() as db:
            rows = db.cursor().stream(
                "SELECT name, version, classification, listed, deleted FROM versions WHERE package NOT LIKE 'live.%'"
            )
            wrong = [row for row in rows if wanted.pop(row[:2], None) != row[2:]]
        if wrong or wanted:
            raise SystemExit(f"{len(wrong)} rows are wrong and {len(wanted)} missing: {wrong[:3]} {list(wanted)[:3]}")


def wait_until(condition: Callable[[], object], process: "subprocess.Popen[bytes]", pause: float = 0.1) -> None:
    while not condition():
        if process.poll() is not None:
            raise SystemExit(f"{process.args!r} ended early.")
        time.sleep(pause)
