"""Where a catalog walk or a feed stands. It is committed in the transaction that holds the events."""

from typing import Literal

from pydantic import Field

from licensestream.schema.record import Model, Record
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


class Waiting(Model):
    """A package that a feed named, and that is to be asked about again."""

    position: int
    revision: int | None = None
    tries: int = 0
    due: Timestamp


class FeedCursor(Record):
    """The releases topic holds what the feed of npm or PyPI named up to `position`, but for the `waiting`."""

    kind: Literal["feed"] = "feed"
    name: str
    position: int
    began_at: Timestamp
    live_after: int
    """The feed's head at `began_at`."""
    uploaded_after: Timestamp
    """A feed names packages, not versions. Those of their versions that were uploaded later are fetched."""
    caught_up_at: Timestamp
    """When the feed was last read to its end, to the minute; at first, `began_at`."""
    waiting: dict[str, Waiting] = Field(default_factory=dict)
