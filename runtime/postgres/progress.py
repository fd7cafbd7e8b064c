"""What the sink and a replay agree on."""

REPLAY_START_LOCK = 0x6C73_0002
"""The advisory lock under which a row is added to `replays`. A sink shares it for each batch."""

IMPORTS = ""
"""Stands for the licence database in `stale_packages`."""

REBUILDING = "EXISTS (SELECT FROM sink_offsets WHERE next_offset < rebuilt_at)"
REPLAYING = "(EXISTS (SELECT FROM replays WHERE finished_at IS NULL) OR EXISTS (SELECT FROM stale_packages))"
CAN_SETTLE = f"(EXISTS (SELECT FROM unsettled) AND NOT {REBUILDING} AND NOT {REPLAYING})"
"""Conditions in SQL."""
