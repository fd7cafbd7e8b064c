"""The `alerts` table. The topic is what lasts, so a rebuild fills the table again and nothing is announced twice."""

from collections.abc import Sequence

from licensestream.runtime.postgres import Database
from licensestream.schema.projects import Alert
from licensestream.schema.topics import Topic
from licensestream.sinks.batches import Entry
from licensestream.sinks.tables import outbox
from licensestream.sinks.text import storable

_ALERT = """
INSERT INTO alerts AS a VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT (id, revision) DO UPDATE
SET (kind, quiet, topic_offset, record) = (excluded.kind, excluded.quiet, excluded.topic_offset, excluded.record)
WHERE a.topic_offset IS NULL
"""


def _keep(db: Database, alerts: Sequence[tuple[Alert, int | None]]) -> None:
    rows = [(one.id, one.revision, one.kind, one.quiet, at, storable(one.encode()).decode()) for one, at in alerts]
    db.cursor().executemany(_ALERT, rows)


def announce(db: Database, alerts: Sequence[Alert]) -> None:
    """Inside the caller's transaction."""
    if alerts:
        _keep(db, [(alert, None) for alert in alerts])
        outbox.add(db, Topic.ALERTS, ((alert.id.encode(), alert.encode()) for alert in alerts))


def decode(value: bytes) -> Alert:
    return Alert.model_validate_json(storable(value))


def write(db: Database, entries: Sequence[Entry]) -> None:
    """A repeat keeps the place of the first."""
    _keep(db, [(entry.item, entry.offset) for entry in entries])
