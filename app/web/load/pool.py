"""The server's connections to Postgres. It tells having none to spare from Postgres being away."""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

from licensestream.queries import rows
from licensestream.runtime.postgres import Database
from licensestream.web.load.lanes import Busy

WAIT_SECONDS = 3

_LEND_SECONDS: float = WAIT_SECONDS
_CONNECTIONS = 12
_FRESH_SECONDS = 0.2


def _opened(url: str, size: int) -> ConnectionPool[Database]:
    def check(db: Database) -> None:
        try:
            pool.check_connection(db)
        except psycopg.OperationalError:
            pool.check()  # After a restart all are dead, and the pool would pause before trying each.
            raise

    pool: ConnectionPool[Database] = ConnectionPool(
        url,
        kwargs={"autocommit": True, "client_encoding": "utf8", "connect_timeout": 5, "tcp_user_timeout": 10_000},
        min_size=1,
        max_size=size,
        open=True,
        check=check,
        timeout=_LEND_SECONDS,
        # The pool's back-off would delay recovery by minutes. Once it gives up, the next request tries afresh.
        reconnect_timeout=1,
    )
    return pool


class Connections:
    """Probes have a connection and a thread of their own, so that no other request holds them up."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._prober = ThreadPoolExecutor(1, "probe")
        self._probing: Future[float] | None = None

    def __enter__(self) -> None:
        self._pool, self._own = _opened(self._url, _CONNECTIONS), _opened(self._url, 1)

    def __exit__(self, *_error: object) -> None:
        self._prober.shutdown(wait=False, cancel_futures=True)
        self._pool.close()
        self._own.close()

    @contextmanager
    def lend(self) -> Iterator[Database]:
        try:
            with self._pool.connection() as db:
                yield db
        except PoolTimeout:
            stats = self._pool.get_stats()
            if stats["pool_size"] >= _CONNECTIONS and self._is_answering():
                raise Busy from None
            raise

    def _is_answering(self) -> bool:
        try:
            return self._probe().exception(WAIT_SECONDS) is None
        except TimeoutError:
            return False

    def _try(self) -> float:
        with self._own.connection() as db:
            rows.unindexed(db, [])  # It fails unless the tables can be read.
        return time.monotonic()

    def _probe(self) -> Future[float]:
        """Those who ask together share one query."""
        last = self._probing
        if last is None or (last.done() and (last.exception() or time.monotonic() - last.result() > _FRESH_SECONDS)):
            last = self._probing = self._prober.submit(self._try)
        return last

    async def probe(self) -> None:
        """Raises psycopg's error unless the tables can be read."""
        try:
            await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(self._probe())), WAIT_SECONDS + 1)
        except TimeoutError:
            raise psycopg.OperationalError("no answer in time") from None
