"""What every stage has around its work: an audit record, signals, a watchdog and a liveness check."""

import gc
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import structlog

from licensestream.runtime import logs
from licensestream.runtime.kafka.admin import verify_topics
from licensestream.runtime.run import Run
from licensestream.runtime.settings import StageSettings
from licensestream.runtime.stage import TICK_SECONDS, Watchdog, on_stop_signal
from licensestream.runtime.ticking import ticking
from licensestream.services.backend import Backend
from licensestream.upkeep.audit import Audit
from licensestream.upkeep.sentry import Sentry


@contextmanager
def running(name: str, backend: Backend) -> Iterator[Run]:
    """The body must call `run.beat` often, and return once `run.stopping` is set."""
    logs.configure(backend.config)
    settings, run = backend.config.get(StageSettings), Run(name)
    gc.set_threshold(50_000, 10, 10)  # At the default, collecting takes a seventh of the time and finds little.
    sys.setswitchinterval(0.0005)  # A thread that waits for a server would lose 5 ms at each answer.
    with ExitStack() as stack:
        stack.enter_context(structlog.contextvars.bound_contextvars(stage=name))
        stack.enter_context(on_stop_signal(run.stopping))
        if settings.metrics_port:
            from licensestream.upkeep.probes import serving

            stack.enter_context(serving(backend, run, settings))
        stack.enter_context(
            ticking(TICK_SECONDS, Watchdog(run, settings.stall_seconds, supervised=backend.config.supervised))
        )
        audit = stack.enter_context(closing(Audit(backend, run)))
        audit.record()
        sentry = Sentry(backend, run)
        stack.enter_context(ticking(sentry.seconds, sentry, patience=0.5))
        try:
            with ticking(TICK_SECONDS, audit.record, patience=5):
                if name != "serve":  # It can answer without Kafka.
                    verify_topics(backend.kafka)
                yield run
        except BaseException as error:
            audit.record("failed", str(backend.disk_full(error) or error) or type(error).__name__)
            raise
        audit.record("finished")
