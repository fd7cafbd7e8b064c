"""The topics, and how each must be kept."""

from enum import StrEnum
from typing import NamedTuple

from licensestream.schema.identity.ecosystems import NUGET

MAX_RECORD_BYTES = 32 * 1024 * 1024
MIN_RECORD_BYTES = 500_000
"""A topic that takes less is refused at the start."""
FRAMING_BYTES = 1024
"""More than Kafka adds to a record."""
ALWAYS_FITS = MIN_RECORD_BYTES - FRAMING_BYTES


class Topic(StrEnum):
    LEAVES = "leaves"
    IMPORTS = "imports"
    RULES = "rules"
    CURSORS = "cursors"
    RETRIES = "retries"
    VERDICTS = "verdicts"
    IMPORT_VERDICTS = "import-verdicts"
    CHANGES = "changes"
    REJECTS = "rejects"
    RELEASES = "releases"
    RELEASE_VERDICTS = "release-verdicts"
    RELEASE_CHANGES = "release-changes"
    TRACKED = "tracked"
    PROJECTS = "projects"
    ALERTS = "alerts"
    PARTS = "parts"

    @property
    def compacted(self) -> bool:
        return self in (*_TABLES, *VERDICT_TOPICS.values())

    @property
    def partitioned(self) -> bool:
        return self not in (*_TABLES, Topic.REJECTS, Topic.ALERTS, Topic.PARTS)

    @property
    def config(self) -> dict[str, str]:
        size = {"max.message.bytes": str(MAX_RECORD_BYTES)}
        if self.compacted:
            # Only closed segments are compacted, so the busy small topics roll theirs often.
            return size | {"cleanup.policy": "compact", "segment.bytes": str(2**26), "segment.ms": str(86_400_000)}
        return size | {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


_TABLES = (Topic.RULES, Topic.CURSORS, Topic.RETRIES, Topic.TRACKED, Topic.PROJECTS)


class Lane(NamedTuple):
    """The topics that a package version passes through."""

    events: Topic
    verdicts: Topic
    changes: Topic


CATALOG_LANE = Lane(Topic.LEAVES, Topic.VERDICTS, Topic.CHANGES)
"""NuGet's alone: its subscribers fold names and order versions in NuGet's way."""
RELEASE_LANE = Lane(Topic.RELEASES, Topic.RELEASE_VERDICTS, Topic.RELEASE_CHANGES)
LANES = (CATALOG_LANE, RELEASE_LANE)
CHANGE_TOPICS = tuple(lane.changes for lane in LANES)
VERSION_VERDICTS = tuple(lane.verdicts for lane in LANES)

VERDICT_TOPICS = {lane.events: lane.verdicts for lane in LANES} | {Topic.IMPORTS: Topic.IMPORT_VERDICTS}
"""Where the verdicts on each source go, under the same partition number."""


def lane_of(ecosystem: str) -> Lane:
    return CATALOG_LANE if ecosystem == NUGET.name else RELEASE_LANE
