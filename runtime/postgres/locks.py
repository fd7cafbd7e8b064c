"""Postgres's advisory locks. Two releases can share a database, so a number never changes its meaning."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from zlib import crc32

from licensestream.runtime.postgres import Database

_EVICT = """
SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND objid = %s AND classid = 0 AND granted
AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


class Lock(IntEnum):
    MIGRATE = 0x6C73_0001
    REPLAY_START = 0x6C73_0002
    """A row is added to `replays` under it. A sink shares it for each batch."""
    OUTBOX = 0x6C73_0003
    REPLAY_SHARE = 0x6C73_0004
    IMPORTS = 0x6C73_0005
    MAINTAIN = 0x6C73_0006
    PROJECTS = 0x6C73_0007

    def _call(self, db: Database, function: str) -> bool:
        return db.execute(f"SELECT {function}(%s)", [self.value]).fetchone() != (False,)

    def hold(self, db: Database, *, shared: bool = False) -> None:
        """Until the transaction ends."""
        self._call(db, "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock")

    def try_hold(self, db: Database) -> bool:
        return self._call(db, "pg_try_advisory_xact_lock")

    def seize(self, db: Database) -> None:
        """Ends the connection that has it, and keeps it until `release` or the end of this one."""
        db.execute(_EVICT, [self.value])
        self._call(db, "pg_advisory_lock")

    def try_keep(self, db: Database) -> bool:
        """Until `release` or the end of the connection."""
        return self._call(db, "pg_try_advisory_lock")

    def release(self, db: Database) -> None:
        self._call(db, "pg_advisory_unlock")

    @contextmanager
    def lease(self, db: Database, name: str) -> Iterator[bool]:
        """Says whether the part of that name was free. Postgres ends a holder that is silent for two minutes."""
        key = [self.value, crc32(name.encode()) >> 1]
        if db.execute("SELECT pg_try_advisory_lock(%s::integer, %s::integer)", key).fetchone() != (True,):
            yield False
            return
        try:
            db.execute("SET idle_session_timeout = '2min'")
            yield True
        finally:
            if not db.closed:
                db.execute("RESET idle_session_timeout")
                db.execute("SELECT pg_advisory_unlock(%s::integer, %s::integer)", key)
