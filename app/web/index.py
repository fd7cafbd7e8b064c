"""The server's hold on the index: a pool of connections, and one allowance of fetches for all clients."""

from contextlib import AbstractContextManager
from typing import Annotated

import psycopg
from fastapi import Depends, Request
from psycopg_pool import ConnectionPool

from licensestream.backend import Backend, Database
from licensestream.queries.demand import Demand
from licensestream.queries.local import LocalAnswers

_WAIT_SECONDS = 3


class Index:
    def __init__(self, backend: Backend, fetches_per_minute: int) -> None:
        self.backend = backend
        self.demand = Demand(backend, fetches_per_minute) if fetches_per_minute else None
        self.pool: ConnectionPool[Database] = ConnectionPool(
            backend.database_url,
            kwargs={"autocommit": True, "client_encoding": "utf8", "connect_timeout": 5, "tcp_user_timeout": 10_000},
            min_size=1,
            max_size=8,
            open=False,
            check=self._check,
            timeout=_WAIT_SECONDS,
            # The pool's back-off would delay recovery by minutes. Once it gives up, the next request tries afresh.
            reconnect_timeout=1,
        )

    def _check(self, db: Database) -> None:
        try:
            self.pool.check_connection(db)
        except psycopg.OperationalError:
            self.pool.check()  # After a restart all are dead, and the pool would pause before trying each.
            raise

    def connection(self) -> AbstractContextManager[Database]:
        return self.pool.connection()

    def answers(self, offline: bool = False) -> LocalAnswers:
        return LocalAnswers(self.backend.kafka, self.connection, None if offline else self.demand)


async def _index(request: Request) -> Index:
    index: Index = request.app.state.index
    return index


TheIndex = Annotated[Index, Depends(_index)]
