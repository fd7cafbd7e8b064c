"""Every version's verdict, as of one moment, by package and then version order."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import Field

from licensestream.queries import rows
from licensestream.queries.answers.fallbacks import with_license_db
from licensestream.runtime.postgres import Database
from licensestream.schema.releases import MAX_NAME_LENGTH
from licensestream.schema.timestamps import Timestamp, from_ticks
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import Generation, SourceEvent, Verdict, VerdictRecord

_BATCH = 2000


class ExportedRecord(VerdictRecord):
    """What a subscriber needs to go on applying the rule for which record wins."""

    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)
    state_commit: Timestamp
    """The catalog commit that `listed` and `deleted` come from."""


class Snapshot:
    def __init__(self, db: Database, ecosystems: rows.Ecosystems) -> None:
        self._db, self._ecosystems = db, list(ecosystems)

    def count(self) -> int:
        """Of the versions that are not deleted, which is near enough for a progress bar."""
        query = "SELECT coalesce(sum(count), 0) FROM tallies WHERE scope = 'version' AND ecosystem = ANY(%s)"
        row = self._db.execute(query, [self._ecosystems]).fetchone()
        return int(row[0]) if row else 0

    def offsets(self, topic: Topic = Topic.VERDICTS) -> dict[int, int]:
        """For each partition of a topic of verdicts, the first offset that this snapshot lacks."""
        query = "SELECT partition, next_offset FROM sink_offsets WHERE topic = %s ORDER BY 1"
        return dict(self._db.execute(query, [topic.value]).fetchall())

    def verdicts(self) -> Iterator[list[Verdict]]:
        """In batches, as `lookup` would answer."""
        for batch in self._batches(rows.columns()):
            yield with_license_db(self._db, [rows.verdict(row) for row in batch])

    def records(self) -> Iterator[list[ExportedRecord]]:
        """In batches, as the verdicts topic has them."""
        ranks = (
            "created, documents, verdict_commit, source_partition, source_offset, live, "
            "revision, rules_offset, state_commit, nullif(-read_rank, 9223372036854775807)"
        )
        for batch in self._batches(f"{rows.columns()}, {ranks}"):
            yield [_record(row) for row in batch]

    def _batches(self, columns: str) -> Iterator[list[tuple[Any, ...]]]:
        with self._db.cursor("export") as cursor:
            cursor.execute(
                f"SELECT {columns} FROM versions v WHERE ecosystem_of(package) = ANY(%s) "
                "ORDER BY package, version_order",
                [self._ecosystems],
            )
            while batch := cursor.fetchmany(_BATCH):
                yield batch


def _record(row: tuple[Any, ...]) -> ExportedRecord:
    created, documents, commit, partition, offset, live, revision, rules_offset, state, read = row[rows.WIDTH :]
    event = SourceEvent(
        created=from_ticks(created),
        documents=documents,
        commit=from_ticks(commit),
        partition=partition,
        offset=offset,
        live=live,
        read_at=None if read is None else from_ticks(read),
    )
    generation = Generation(revision, rules_offset)
    return ExportedRecord(**dict(rows.verdict(row)), event=event, generation=generation, state_commit=from_ticks(state))


@contextmanager
def snapshot(db: Database, ecosystems: rows.Ecosystems = rows.CATALOG) -> Iterator[Snapshot]:
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield Snapshot(db, ecosystems)
