"""Runs every stage, until the catalog's end or until told to stop."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import filelock
import psycopg

from licensestream.portfolio.judge import Judge
from licensestream.producers.license_db.settings import LicenseDbSettings
from licensestream.producers.releases.settings import ReleaseSettings
from licensestream.runtime.config import Config
from licensestream.runtime.postgres import tracked
from licensestream.runtime.run import Run
from licensestream.schema.errors import Refused
from licensestream.services import disk
from licensestream.services.backend import Backend, BackendSettings
from licensestream.services.pipeline import catch_up, drain, raise_if_failed, supervising
from licensestream.services.supervisor import Supervisor
from licensestream.upkeep import tables


@contextmanager
def alone_in(home: Path) -> Iterator[None]:
    lock = filelock.FileLock(home / "up.lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise Refused(f"Another `up` is running in {home}. Stop it, or choose another LICENSESTREAM_HOME.") from None
    try:
        yield
    finally:
        lock.release()


class Up:
    """`run` carries the progress, and the request to stop. `config` is for the stages."""

    def __init__(self, backend: Backend, run: Run, config: Config) -> None:
        self._backend, self._run = backend, run
        self._supervisor = Supervisor(backend, config)
        self._home = backend.config.get(BackendSettings).home.expanduser()
        self._started_at = datetime.now(UTC)
        self._caught_up = threading.Event()
        self._following, self._waits_for_room = True, True

    def _look_after(self) -> None:
        if (self._home / "services.lock").exists():
            from licensestream.services.embedded import revive

            try:
                revive(self._home)
            except disk.DiskFull:  # The stages say so in the log.
                if not self._waits_for_room:
                    raise
        with suppress(psycopg.OperationalError), self._backend.database() as db:
            if progress := tables.catalog_progress(db, datetime.now(UTC) - self._started_at):
                done, total, checked = progress
                if self._following:
                    self._run.done, self._run.total = done, total
                if checked and done >= total:
                    self._caught_up.set()

    def _wait_while(self, condition: Callable[[], bool]) -> None:
        while condition() and self._run.rest(0.05):
            raise_if_failed(self._backend)

    @contextmanager
    def _stages(self, suffix: str, *others: str) -> Iterator[None]:
        imports = self._backend.config.get(LicenseDbSettings).license_db_source
        producers = ["spdx", "nuget"] + ["license-db"] * bool(imports)
        with alone_in(self._home):
            self._backend.migrate()
            with self._backend.database() as db:
                if not suffix or self._backend.config.get(ReleaseSettings).follow or tracked.standings(db):
                    producers.append("releases")
            for command in (*(f"produce {name}{suffix}" for name in producers), "stream", "sink", *others):
                self._supervisor.add(command)
            with supervising(self._backend, self._supervisor, self._look_after):
                yield

    def once(self) -> None:
        self._waits_for_room = False
        with self._stages(" --once"):
            self._wait_while(lambda: self._supervisor.working)
            self._following = False
            catch_up(self._backend, self._run)
            with self._backend.database() as db:
                Judge(self._backend.kafka).settle(db)
            drain(self._backend, self._run)

    def forever(self, on_ready: Callable[[], None] | None) -> None:
        with self._stages("", "maintain", "serve"):
            if on_ready:
                self._wait_while(lambda: not self._caught_up.is_set())
                with suppress(disk.DiskFull):
                    drain(self._backend, self._run)
                if not self._run.stopping.is_set():
                    on_ready()
            self._wait_while(lambda: True)
