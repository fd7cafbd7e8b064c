"""A named piece of work that one process has at a time, by an advisory lock that ends with its connection."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import psycopg

from licensestream.runtime.postgres import Database
from licensestream.runtime.ticking import ticking
from licensestream.schema.errors import Unavailable


class Claim:
    """It shares work out, and guards nothing: whoever takes over must fence the last holder."""

    def __init__(self, connect: Callable[[], Database], seconds: float) -> None:
        self._connect, self._seconds = connect, seconds
        self._db: Database | None = None
        self._name: str | None = None
        self._unbroken = False
        self._turn = threading.Lock()

    def take(self, names: Iterable[str]) -> str | None:
        """Gives up what it has, and takes the first that nobody holds. Raises `Unavailable`."""
        with self._turn:
            self._name = None
            try:
                self._session().execute("SELECT pg_advisory_unlock_all()")
                self._name = next(filter(self._lock, names), None)
                self._unbroken = self._name is not None
            except psycopg.OperationalError as error:
                self._hang_up()
                raise Unavailable("Postgres, which shares the work out, is not answering.") from error
            return self._name

    def renew(self) -> None:
        """After a broken connection, it takes its work again if that is still free."""
        with self._turn:
            try:
                if self._name:
                    self._lock(self._name)
            except psycopg.OperationalError:
                self._hang_up()

    def held(self) -> bool:
        """Whether it has had its work without a break."""
        self.renew()
        return self._unbroken

    def close(self) -> None:
        if self._turn.acquire(timeout=1):  # Or a renewal hangs on a frozen server.
            self._name = None
            self._hang_up()
            self._turn.release()

    def _lock(self, name: str) -> bool:
        query = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0))"
        return self._session().execute(query, [name]).fetchone() == (True,)

    def _session(self) -> Database:
        if self._db is None:
            self._db = self._connect()
            self._db.execute("SELECT set_config('idle_session_timeout', %s, false)", [f"{self._seconds * 1000:.0f}"])
        return self._db

    def _hang_up(self) -> None:
        db, self._db, self._unbroken = self._db, None, False
        if db:
            db.close()


@contextmanager
def claiming(connect: Callable[[], Database], seconds: float) -> Iterator[Claim]:
    """Postgres takes the claim from a process that is silent for `seconds`, as a frozen one or a lost machine is."""
    claim = Claim(connect, seconds)
    try:
        with ticking(seconds / 5, claim.renew, patience=1):
            yield claim
    finally:
        claim.close()
