"""The retries topic, as a queue ordered by when each retry is due."""

import sqlite3

import structlog

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import Reader, place
from licensestream.schema.record import explain
from licensestream.schema.retries import Retry
from licensestream.schema.topics import Topic

_TAKEN = "taken"  # Sorts after every timestamp.

log = structlog.get_logger()


class RetryQueue:
    """A copy of the topic in a temporary file, because a backfill can leave millions of retries. For one thread."""

    def __init__(self, kafka: Kafka) -> None:
        self._reader = Reader(kafka, Topic.RETRIES)
        self._next = 0
        self._db = sqlite3.connect("")
        self._db.executescript(
            """
            PRAGMA journal_mode = OFF;
            CREATE TABLE retries (key BLOB PRIMARY KEY, live INT, passing INT, due TEXT, record BLOB);
            CREATE INDEX by_due ON retries (live, due);
            """
        )

    def close(self) -> None:
        self._reader.close()
        self._db.close()

    def catch_up(self, most: int = 50_000) -> bool:
        """Reads on through the topic. True once it has reached the end."""
        end = self._reader.ends()[0]
        stop = min(end, self._next + most)
        with self._db:
            for batch in self._reader.batches({0: self._next}, {0: stop}) if self._next < stop else ():
                for message in batch:
                    self._apply(message.key() or b"", message.value(), place(message)[1])
        self._next = max(stop, self._next)
        return stop == end

    def take(self, *, live: bool, due_by: str, most: int) -> list[Retry]:
        """A retry that was taken is not offered again until the topic has a new record for it."""
        query = "SELECT key, record FROM retries WHERE live = ? AND due <= ? ORDER BY due LIMIT ?"
        with self._db:
            rows = self._db.execute(query, (live, due_by, most)).fetchall()
            self._db.executemany("UPDATE retries SET due = ? WHERE key = ?", [(_TAKEN, key) for key, _ in rows])
        return [Retry.model_validate_json(record) for _, record in rows]

    def hurry(self, due: str) -> int:
        """Brings forward the retries whose fault may have passed, and returns how many there are."""
        with self._db:
            return self._db.execute("UPDATE retries SET due = ? WHERE passing AND due != ?", (due, _TAKEN)).rowcount

    def _apply(self, key: bytes, value: bytes | None, offset: int) -> None:
        if value is None:
            self._db.execute("DELETE FROM retries WHERE key = ?", (key,))
            return
        try:
            retry = Retry.model_validate_json(value)
        except ValueError as error:
            log.warning("Passed over an unreadable retry", offset=offset, reason=explain(error))
            return
        row = retry.key, retry.live, retry.passing, retry.due, value
        self._db.execute("INSERT OR REPLACE INTO retries VALUES (?, ?, ?, ?, ?)", row)
