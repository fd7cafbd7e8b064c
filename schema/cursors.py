"""Where a catalog walk stands. It is committed in the transaction that holds the walk's events."""

from typing import Literal

from licensestream.schema.record import Record
from licensestream.schema.timestamps import Timestamp

LIVE_CURSOR = "nuget/live"


class CatalogCursor(Record):
    """The leaves topic holds every commit after `start`, up to and including `position`."""

    kind: Literal["catalog"] = "catalog"
    name: str
    start: Timestamp
    position: Timestamp
    end: Timestamp | None = None
    """Where a backfill stops."""
    live_after: Timestamp | None = None
    """Later commits are live, and the rest history. A backfill has none."""
    pages: int | None = None
    """How many pages the index had. The next to appear may begin before `position`."""
