"""Records that are written in the sink's transaction, and published after it."""

from collections.abc import Iterable, Sequence

from licensestream.runtime.kafka.output import Output
from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.locks import Lock
from licensestream.schema.changes import Change
from licensestream.schema.topics import CHANGE_TOPICS, Topic, lane_of

_CHUNK = 2000


def add(db: Database, topic: Topic, records: Iterable[tuple[bytes, bytes]]) -> None:
    if rows := [(topic.value, key, value) for key, value in records]:
        with db.cursor().copy("COPY outbox (topic, key, value) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


def add_changes(db: Database, changes: Sequence[Change]) -> None:
    for topic in CHANGE_TOPICS:
        own = (change for change in changes if lane_of(change.after.ecosystem).changes is topic)
        add(db, topic, ((change.after.wanted.key.stored.encode(), change.encode()) for change in own))


def publish(db: Database, output: Output) -> int:
    """Empties the outbox, unless another sink is doing so. A crash repeats records, and never loses one."""
    published = 0
    while db.execute("SELECT FROM outbox LIMIT 1").rowcount:
        with db.transaction():
            if not Lock.OUTBOX.try_hold(db):
                break
            rows = db.execute("SELECT id, topic, key, value FROM outbox ORDER BY id LIMIT %s", [_CHUNK]).fetchall()
            for _, topic, key, value in rows:
                output.send(Topic(topic), key, value)
            output.flush()
            db.execute("DELETE FROM outbox WHERE id = ANY(%s)", [[row[0] for row in rows]])
        published += len(rows)
    return published
