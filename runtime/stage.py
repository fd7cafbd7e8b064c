"""What keeps a stage's loop honest: it stops when asked, and its process ends when it is stuck."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog

from licensestream.runtime.exits import EXIT_CRASHED
from licensestream.runtime.run import Run

STOP_SECONDS = 20
TICK_SECONDS = 1.0

log = structlog.get_logger()


@contextmanager
def on_stop_signal(stopping: threading.Event) -> Iterator[None]:
    """The first SIGTERM or Ctrl-C sets the event, and a second one interrupts."""

    def handle(_number: int, _frame: object) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt
        stopping.set()

    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


class Watchdog:
    """Ends a process that is stuck, so that whatever started it can start another."""

    def __init__(self, run: Run, stall_seconds: float, *, supervised: bool) -> None:
        self._run, self._stall_seconds = run, stall_seconds
        self._parent = socket.socket(fileno=os.dup(0)) if supervised else None
        self._ticks_stopping = 0

    def __call__(self) -> None:
        if self._parent:
            try:
                with suppress(BlockingIOError):
                    self._parent.send(b".", socket.MSG_DONTWAIT)
            except OSError:
                self._run.stopping.set()
        self._ticks_stopping += self._run.stopping.is_set()
        if self._ticks_stopping * TICK_SECONDS > STOP_SECONDS:
            self._exit("did not stop in time")
        if time.monotonic() - self._run.beat_at > self._stall_seconds:
            self._exit("stopped making progress")

    def _exit(self, why: str) -> None:
        log.error(f"The stage {why}", stage=self._run.stage)
        sys.stderr.flush()
        os._exit(EXIT_CRASHED)
