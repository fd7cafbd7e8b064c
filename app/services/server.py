"""One server of a home, as any process sees it: all that is known about it lies in its folder.

    data/    what the server keeps; it appears by a rename, once it is fully set up
    alive    locked by the server process itself, so a reused pid or a reboot misleads nobody
    pid      means something only while `alive` is locked
    ready    exists from the end of its start to the beginning of its stop
    users    share-locked by each command that uses it
    ports    those it had last
    log      its output; `log.1` is the part before

Whoever starts or stops a server holds the home's start-up lock.
"""

import os
import random
import shutil
import signal
import socket
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from licensestream.schema.errors import Refused, Unavailable
from licensestream.services import disk
from licensestream.services.locks import held, locked

HOST = "127.0.0.1"
MAX_LOG_BYTES = 5 * 1024 * 1024
_START_SECONDS = 600  # Recovery after a crash reads the logs that were open.
_STOP_SECONDS = 60
_PORTS = range(20_000, 32_768)  # Below those of outgoing connections, which could take one during a restart.

Command = Sequence[str | Path]


class Server(ABC):
    title: ClassVar[str]
    programs: ClassVar[tuple[str, ...]]
    _port_count: ClassVar[int] = 1
    _ready_line: ClassVar[bytes]
    _stop_signal: ClassVar[signal.Signals]
    _environment: ClassVar[dict[str, str]]

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.users = folder / "users"
        self._data = folder / "data"
        self._draft = folder / "draft"
        self._log = folder / "log"
        self._setup: subprocess.Popen[bytes] | None = None

    @property
    @abstractmethod
    def address(self) -> str: ...

    @abstractmethod
    def _prepare_setup(self) -> Command:
        """Returns the command that creates `data` in the draft folder, where it is run."""

    @abstractmethod
    def _prepare_run(self) -> Command:
        """Returns the command that serves. Like the setup's, it must name a path in the server's folder."""

    @property
    def ports(self) -> list[int]:
        try:
            return [int(port) for port in (self.folder / "ports").read_text().split()]
        except (FileNotFoundError, ValueError):
            return []

    @property
    def alive(self) -> bool:
        return held(self.folder / "alive", exclusively=True)

    @property
    def ready(self) -> bool:
        return (self.folder / "ready").exists() and self.alive

    @property
    def pid(self) -> int | None:
        import psutil

        # Postgres's workers share the lock and can outlive their parent, so the command line must agree too.
        with suppress(psutil.Error, FileNotFoundError, ValueError):
            process = psutil.Process(int((self.folder / "pid").read_text()))
            if self.alive and any(f"{self.folder}{os.sep}" in word for word in process.cmdline()):
                return process.pid
        return None

    def set_up(self, *, keep_ports: bool) -> None:
        """The first step of a start. Each of the three returns early, so that two servers can start together."""
        ports = self.ports
        if len(ports) != self._port_count or not all(map(_free, ports)):
            if keep_ports and ports:
                raise Unavailable(f"{self.title} cannot start again while another program has a port of {ports}.")
            ports = []
            while len(ports) < self._port_count:
                if (port := random.SystemRandom().choice(_PORTS)) not in ports and _free(port):
                    ports.append(port)
            (self.folder / "ports").write_text(" ".join(map(str, ports)))
        if not self._data.exists():
            shutil.rmtree(self._draft, ignore_errors=True)
            self._draft.mkdir()
            self._setup = self._spawn(self._prepare_setup(), self._draft)

    def launch(self) -> None:
        if self._setup:
            if self._setup.wait():
                raise self._failure("could not create its data folder")
            (self._draft / "data").rename(self._data)
            shutil.rmtree(self._draft)
            self._setup = None
        process = self._spawn(self._prepare_run(), self.folder)
        threading.Thread(target=process.wait, daemon=True).start()  # Leaves no zombie.

    def await_ready(self) -> None:
        # The log, not the port: whatever answers on a port may be another program.
        deadline = time.monotonic() + _START_SECONDS
        while self._ready_line not in self._log.read_bytes():
            if not self.alive:
                raise self._failure("stopped while starting")
            if full := disk.full([self.folder]):  # The line might never be written.
                raise full
            if time.monotonic() > deadline:
                raise self._failure(f"did not start in {_START_SECONDS} seconds")
            time.sleep(0.02)
        (self.folder / "ready").touch()

    def ask_to_stop(self) -> None:
        (self.folder / "ready").unlink(missing_ok=True)
        self._signal(self._stop_signal)

    def await_stop(self) -> None:
        for _ in range(2):
            deadline = time.monotonic() + _STOP_SECONDS
            while time.monotonic() < deadline:
                if not self.alive:
                    return
                time.sleep(0.02)
            self._signal(signal.SIGKILL)
        raise Refused(f"{self.title} will not stop. End the process that has {self.folder / 'alive'} open.")

    def trim_log(self) -> None:
        with suppress(OSError):
            if self._log.stat().st_size > MAX_LOG_BYTES and self.ready:
                shutil.copyfile(self._log, self.folder / "log.1")
                os.truncate(self._log, 0)

    def _signal(self, number: signal.Signals) -> None:
        if pid := self.pid:
            with suppress(ProcessLookupError):
                os.killpg(pid, number)

    def _spawn(self, command: Command, cwd: Path) -> subprocess.Popen[bytes]:
        with suppress(FileNotFoundError):
            self._log.replace(self.folder / "log.1")
        with locked(self.folder / "alive") as alive, self._log.open("ab") as log:
            return subprocess.Popen(
                # The child records its own pid, since we could be killed before we did.
                ["/bin/sh", "-c", 'echo $$ > "$0"; exec "$@"', self.folder / "pid", *command],
                cwd=cwd,
                env={"PATH": os.environ.get("PATH", os.defpath), "TZ": "UTC"} | self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[alive],
                start_new_session=True,  # Ctrl-C must stop the stages before their servers.
            )

    def _failure(self, what: str) -> Exception:
        text = self._log.read_text(errors="replace")
        if disk.full([self.folder]) or any(words in text for words in disk.NO_ROOM):
            return disk.DiskFull(self.folder)
        lines = text.splitlines()
        tail = [f"  {line[:300]}" for line in lines if line.strip() and not line.startswith(("\tat ", "\t... "))][-8:]
        return Refused("\n".join([f"The embedded {self.title} {what}. Its log, {self._log}, ends:", *tail]))


def _free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
