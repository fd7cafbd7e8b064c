"""What the sink and a replay agree on."""

from collections.abc import Mapping

from licensestream.runtime.postgres import Database
from licensestream.schema.topics import Topic

REPLAY_START_LOCK = 0x6C73_0002
"""The advisory lock under which a row is added to `replays`. A sink shares it for each batch."""

IMPORTS = ""
"""Stands for the licence database in `stale_packages`."""

REBUILDING = "EXISTS (SELECT FROM sink_offsets WHERE next_offset < rebuilt_at)"
REPLAYING = "(EXISTS (SELECT FROM replays WHERE finished_at IS NULL) OR EXISTS (SELECT FROM stale_packages))"
CAN_SETTLE = f"(EXISTS (SELECT FROM unsettled) AND NOT {REBUILDING} AND NOT {REPLAYING})"
"""Conditions in SQL."""


Positions = Mapping[tuple[Topic, int], int]


def sink_positions(db: Database) -> Positions:
    rows = db.execute("SELECT topic, partition, next_offset FROM sink_offsets")
    return {(Topic(topic), partition): offset for topic, partition, offset in rows}


def behind(positions: Positions, ends: Positions) -> int:
    """In offsets, which include transaction markers."""
    return sum(max(0, end - positions.get(place, 0)) for place, end in ends.items())
