"""What the trackers and the followers of one process share."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from typing import TypeVar

import psycopg
import structlog

from licensestream.producers.releases.harvest import Harvester, harvesting
from licensestream.producers.releases.settings import ReleaseSettings
from licensestream.registries.http.rests import Rests
from licensestream.registries.local.addresses import Addresses
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.postgres import Database
from licensestream.runtime.run import Run
from licensestream.schema.identity.ecosystems import Ecosystem

PATIENCE_SECONDS = 15
"""With a server that fails. The package is then put off, and the others go on."""

T = TypeVar("T")

log = structlog.get_logger()


class Context:
    def __init__(
        self, kafka: Kafka, settings: ReleaseSettings, addresses: Addresses, connect: Callable[[], Database], run: Run
    ) -> None:
        self.kafka, self.settings, self.addresses, self.run, self.rests = kafka, settings, addresses, run, Rests()
        self._connect, self._thread = connect, ThreadPoolExecutor(1, "postgres")
        self._db: Database | None = None

    def close(self) -> None:
        self._thread.shutdown()
        if self._db:
            self._db.close()

    def open(self, ecosystem: Ecosystem) -> AbstractAsyncContextManager[Harvester]:
        """Raises `Refused` if no address is known."""
        address = self.addresses.default(ecosystem)
        return harvesting(ecosystem, address, self.settings, PATIENCE_SECONDS, self.run.beat, self.rests)

    async def rest(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            await asyncio.sleep(min(left, 1))
            self.run.beat()

    async def in_postgres(self, work: Callable[[Database], T]) -> T:
        """Waits for as long as Postgres is away."""

        def call() -> T:
            if self._db is None or self._db.closed:
                self._db = self._connect()
            return work(self._db)

        while True:
            try:
                return await asyncio.get_running_loop().run_in_executor(self._thread, call)
            except psycopg.OperationalError as error:
                log.warning("Waiting for Postgres", error=str(error).partition("\n")[0])
                await self.rest(2)
