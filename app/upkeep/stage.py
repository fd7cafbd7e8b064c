"""What every stage has around its work: an audit record, signals, a watchdog and a liveness check."""

import gc
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import structlog

from licensestream.backend import Backend
from licensestream.schema.admin import verify_topics
from licensestream.schema.run import Run
from licensestream.upkeep import logs
from licensestream.upkeep.audit import Audit
from licensestream.upkeep.exits import EXIT_CRASHED, SUPERVISED
from licensestream.upkeep.settings import StageSettings
from licensestream.upkeep.ticking import ticking

STOP_SECONDS = 20
_TICK = 1.0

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


class _Watchdog:
    """Ends a process that is stuck, so that whatever started it can start another."""

    def __init__(self, run: Run, stall_seconds: float) -> None:
        self._run, self._stall_seconds = run, stall_seconds
        self._parent = socket.socket(fileno=os.dup(0)) if os.environ.pop(SUPERVISED, None) else None
        self._ticks_stopping = 0

    def __call__(self) -> None:
        if self._parent:
            try:
                with suppress(BlockingIOError):
                    self._parent.send(b".", socket.MSG_DONTWAIT)
            except OSError:
                self._run.stopping.set()
        self._ticks_stopping += self._run.stopping.is_set()
        if self._ticks_stopping * _TICK > STOP_SECONDS:
            self._exit("did not stop in time")
        if time.monotonic() - self._run.beat_at > self._stall_seconds:
            self._exit("stopped making progress")

    def _exit(self, why: str) -> None:
        log.error(f"The stage {why}", stage=self._run.stage)
        sys.stderr.flush()
        os._exit(EXIT_CRASHED)


@contextmanager
def running(name: str, backend: Backend) -> Iterator[Run]:
    """The body must call `run.beat` often, and return once `run.stopping` is set."""
    logs.configure()
    settings, run = StageSettings(), Run(name)
    gc.set_threshold(50_000, 10, 10)  # At the default, collecting takes a seventh of the time and finds little.
    sys.setswitchinterval(0.0005)  # A thread that waits for a server would lose 5 ms at each answer.
    with ExitStack() as stack:
        stack.enter_context(structlog.contextvars.bound_contextvars(stage=name))
        stack.enter_context(on_stop_signal(run.stopping))
        if settings.metrics_port:
            from licensestream.upkeep.probes import serving

            stack.enter_context(serving(backend, run, settings))
        stack.enter_context(ticking(_TICK, _Watchdog(run, settings.stall_seconds)))
        audit = stack.enter_context(closing(Audit(backend, run)))
        audit.record()
        try:
            with ticking(_TICK, audit.record, patience=5):
                if name != "serve":  # It can answer without Kafka.
                    verify_topics(backend.kafka)
                yield run
        except BaseException as error:
            audit.record("failed", str(error) or type(error).__name__)
            raise
        audit.record("finished")
