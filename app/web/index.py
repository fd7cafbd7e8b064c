"""The server's hold on the index: a pool of connections, and one allowance of fetches for all clients."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from typing import Annotated

from cachetools import LRUCache
from fastapi import Depends, Request

from licensestream.portfolio.local import LocalPortfolio
from licensestream.queries.answers.awaiting import Arrivals
from licensestream.queries.answers.demand import Allowance, Demand
from licensestream.queries.answers.local import LocalAnswers
from licensestream.queries.answers.papers import PublicPapers
from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.trust import trusting
from licensestream.schema.errors import Unavailable
from licensestream.schema.trust import TrustSettings
from licensestream.services.backend import Backend
from licensestream.web.load.pool import WAIT_SECONDS, Connections


class Index:
    def __init__(self, backend: Backend, fetches_per_minute: int) -> None:
        self.backend = backend
        self.demand = Demand(backend, fetches_per_minute) if fetches_per_minute else None
        self._arrivals = self.demand.arrivals if self.demand else Arrivals(backend)
        self._archives = Allowance(fetches_per_minute)
        self._readers = ThreadPoolExecutor(4, "text")
        self._texts: LRUCache[str, str] = LRUCache(8_000_000, getsizeof=len)
        self._lock = threading.Lock()
        self.connections = Connections(trusting(backend.database_url, backend.config.get(TrustSettings)))

    def close(self) -> None:
        self._readers.shutdown(wait=False, cancel_futures=True)

    def text(self, purl: str, sha256: str) -> str | None:
        """A verdict's licence text, for a page: kept once read, and not waited for long while Kafka is away."""
        with self._lock:
            if (kept := self._texts.get(sha256)) is not None:
                return kept
        reading = self._readers.submit(self.answers().text, purl)
        try:
            text = reading.result(WAIT_SECONDS)
        except TimeoutError:
            reading.cancel()
            raise Unavailable("Kafka, which holds it, is not answering. Try again soon.") from None
        with self._lock, suppress(ValueError):  # It is larger than the cache.
            if text is not None:
                self._texts[sha256] = text
        return text

    def portfolio(self) -> LocalPortfolio:
        return LocalPortfolio(self.answers(), self._arrivals, patient=False)

    def papers(self, offline: bool = False) -> PublicPapers:
        return PublicPapers(self.backend.config, self._archives.take, offline=offline or not self.demand)

    def connection(self) -> AbstractContextManager[Database]:
        return self.connections.lend()

    def answers(self, offline: bool = False) -> LocalAnswers:
        return LocalAnswers(self.backend.kafka, self.connection, None if offline else self.demand)


async def _index(request: Request) -> Index:
    index: Index = request.app.state.index
    return index


TheIndex = Annotated[Index, Depends(_index)]
