"""Lets a command send records down the pipeline, and wait until Postgres has them."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count

import psycopg

from licensestream.runtime import logs
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.progress import (
    Positions,
    behind,
    is_replaying,
    sink_positions,
    unannounced,
)
from licensestream.runtime.postgres.runs import running_stages
from licensestream.runtime.run import Run
from licensestream.runtime.settings import StageSettings
from licensestream.runtime.ticking import ticking
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.topics import VERDICT_TOPICS, Topic
from licensestream.services import disk
from licensestream.services.backend import Backend
from licensestream.services.settings import UpkeepSettings
from licensestream.services.supervisor import Supervisor
from licensestream.sinks.settings import SinkSettings, topics_read
from licensestream.streams.replay.replayer import Replayer
from licensestream.streams.settings import GROUP as STREAM

_failures: dict[str, Exception] = {}


def raise_if_failed(backend: Backend) -> None:
    """Raises the error of a stage that `supervising` gave up on."""
    if failure := _failures.get(backend.database_url):
        raise failure


@contextmanager
def supervising(backend: Backend, supervisor: Supervisor, also: Callable[[], None]) -> Iterator[None]:
    """Ticks the supervisor on a thread, calls `also` every second, and stops the stages at the end."""
    ticks = count(1)

    def tick() -> None:
        if backend.database_url in _failures:
            return
        try:
            supervisor.tick()
            if next(ticks) % 20 == 0:
                also()
        except Exception as error:
            _failures[backend.database_url] = error if isinstance(error, Refused | Unavailable) else Refused(str(error))

    try:
        with closing(supervisor), ticking(0.05, tick):
            yield
    finally:
        _failures.pop(backend.database_url, None)


@contextmanager
def stream_and_sink(backend: Backend) -> Iterator[None]:
    """Runs a stream and a sink for the duration, whenever no other process does."""
    logs.configure(backend.config)
    if backend.config.supervised:  # `up` runs them.
        yield
        return
    supervisor = Supervisor(backend, backend.config.with_defaults(log_level="warning"))

    def start_missing() -> None:
        with suppress(psycopg.OperationalError), backend.database() as db:
            for stage in {"stream", "sink"} - running_stages(db):
                supervisor.add(stage)

    start_missing()
    with supervising(backend, supervisor, start_missing):
        yield


def drain(backend: Backend, run: Run | None = None) -> None:
    """Returns when Postgres holds all that the topics held and has published its changes, or `run` must stop."""
    run, cluster = run or Run("drain"), Offsets(backend.kafka)
    patience = backend.config.get(StageSettings).stall_seconds
    db: Database | None = None

    def database() -> Database:
        nonlocal db
        db = db if db and not db.closed else backend.database()
        return db

    def wait(stage: str, left: Callable[[], int]) -> None:
        last, since, total = -1, time.monotonic(), 0
        while True:
            raise_if_failed(backend)
            with suppress(Unavailable, psycopg.OperationalError):
                if (now_left := left()) == 0:
                    return
                if now_left != last:
                    last, since, total = now_left, time.monotonic(), max(total, now_left)
                    run.done, run.total = total - now_left, total
            if time.monotonic() - since > min(patience, 5) and (full := disk.full(backend.folders())):
                raise full
            if time.monotonic() - since > patience:
                raise Unavailable(
                    f"The {stage} made no progress for {patience:.0f} seconds. See `licensestream status`."
                )
            if not run.rest(0.03 if last < 1000 else 0.2):
                return

    def wait_for(stage: str, topics: list[Topic], positions: Callable[[], Positions]) -> None:
        ends: dict[tuple[Topic, int], int] = {}

        def left() -> int:
            ends.update(ends or cluster.ends(topics))
            return behind(positions(), ends)

        wait(stage, left)

    try:
        wait_for("stream", list(VERDICT_TOPICS), lambda: cluster.committed(STREAM))
        wait_for("sink", topics_read(backend.config.get(SinkSettings).keep_raw), lambda: sink_positions(database()))
        wait("sink", lambda: unannounced(database()))
    finally:
        if db:
            db.close()


def catch_up(backend: Backend, run: Run | None = None) -> None:
    """Returns when Postgres holds what the topics hold, under the current rules, or when `run` is asked to stop."""
    run = run or Run("replay")
    with ExitStack() as stack:
        db = stack.enter_context(backend.database())
        replayer = stack.enter_context(closing(Replayer(backend.kafka, backend.config.get(UpkeepSettings), run)))
        while True:
            drain(backend, run)
            while replayer.step(db) and not run.stopping.is_set():
                raise_if_failed(backend)
            drain(backend, run)
            if run.stopping.is_set() or not is_replaying(db):
                return
