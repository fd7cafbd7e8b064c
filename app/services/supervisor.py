"""Runs stages as child processes, and restarts those that die or freeze."""

import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import structlog

from licensestream.runtime.config import Config
from licensestream.runtime.exits import EXIT_CRASHED, EXIT_NO_ANSWER, EXIT_UNAVAILABLE, SUPERVISED
from licensestream.runtime.settings import StageSettings
from licensestream.runtime.stage import STOP_SECONDS
from licensestream.schema.errors import Refused
from licensestream.services import disk
from licensestream.services.backend import Backend
from licensestream.services.settings import UpkeepSettings

_STEADY_SECONDS = 60
"""A stage that ran this long has recovered, and its back-off begins anew."""
_MOST_CRASHES = 5
_LONGEST_PAUSE = 15

log = structlog.get_logger()


@dataclass
class _Child:
    arguments: list[str]
    process: "subprocess.Popen[bytes] | None" = None
    link: socket.socket | None = None
    started_at: float = 0
    silent_after: float = 0
    due_at: float = 0
    restarts: int = 0
    crashes: int = 0

    @property
    def once(self) -> bool:
        return "--once" in self.arguments


class Supervisor:
    """Call `tick` often. A stage with `--once` is done when it exits 0."""

    def __init__(self, backend: Backend, config: Config) -> None:
        self._environ = {**config.variables, **backend.environ(), SUPERVISED: "1"}
        self._environ.pop("LICENSESTREAM_METRICS_PORT", None)  # They cannot all have it.
        self._start_seconds = config.get(StageSettings).stall_seconds
        self._silence_seconds = config.get(UpkeepSettings).dead_run_seconds
        self._children: dict[str, _Child] = {}
        self._folders = backend.folders()

    def add(self, command: str) -> None:
        if command not in self._children:
            self._children[command] = child = _Child(command.split())
            self._start(child)

    @property
    def working(self) -> bool:
        """Whether a stage that has an end has not reached it."""
        return any(child.once for child in self._children.values())

    def _start(self, child: _Child) -> None:
        child.link, theirs = socket.socketpair()
        child.link.setblocking(False)
        with theirs:  # In a session of its own, so that Ctrl-C reaches it through us, before the servers stop.
            child.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "licensestream", *child.arguments],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=self._environ,
                start_new_session=True,
            )
        child.started_at = time.monotonic()
        child.silent_after = child.started_at + self._start_seconds

    def _ended(self, name: str, child: _Child, code: int) -> None:
        steady = time.monotonic() - child.started_at > _STEADY_SECONDS
        if steady:
            child.restarts = child.crashes = 0
        child.crashes += code == EXIT_CRASHED or (child.once and code == EXIT_UNAVAILABLE)
        hopeless = code == EXIT_NO_ANSWER or (steady and child.once and code == EXIT_UNAVAILABLE)
        if full := disk.full(self._folders):
            if child.once:
                raise full
            child.crashes, hopeless = 0, False  # However it ended, it may work once there is room.
        if hopeless or child.crashes >= _MOST_CRASHES:
            raise Refused(f"Gave up on `{name}`, which cannot work as it is. Its error is above.")
        pause = min(0.25 * 2**child.restarts, _LONGEST_PAUSE)
        child.restarts, child.due_at = min(child.restarts + 1, 10), time.monotonic() + pause
        log.warning("A stage ended, and starts again", command=name, exit_code=code, in_seconds=pause)

    def tick(self) -> None:
        """Raises Refused for a stage that can never work."""
        for name, child in list(self._children.items()):
            if child.process is None or child.link is None:
                if time.monotonic() >= child.due_at:
                    self._start(child)
                continue
            with suppress(OSError):
                if child.link.recv(65536):
                    child.silent_after = time.monotonic() + self._silence_seconds
            if (code := child.process.poll()) is not None:
                child.link.close()
                child.process = None
                if code == 0 and child.once:
                    del self._children[name]
                else:
                    self._ended(name, child, code)
            elif time.monotonic() > child.silent_after:
                log.warning("A stage is frozen", command=name)
                child.process.kill()

    def close(self) -> None:
        running = [child for child in self._children.values() if child.process]
        for child in running:
            assert child.process
            child.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child in running:
            assert child.process and child.link
            try:
                child.process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                child.process.kill()
                child.process.wait()
            child.link.close()
        self._children.clear()
