"""The topics, and how each must be kept."""

from enum import StrEnum

MAX_RECORD_BYTES = 32 * 1024 * 1024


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

    @property
    def compacted(self) -> bool:
        return self in (Topic.RULES, Topic.CURSORS, Topic.RETRIES, Topic.VERDICTS, Topic.IMPORT_VERDICTS)

    @property
    def partitioned(self) -> bool:
        return self not in (Topic.RULES, Topic.CURSORS, Topic.RETRIES, Topic.REJECTS)

    @property
    def config(self) -> dict[str, str]:
        size = {"max.message.bytes": str(MAX_RECORD_BYTES)}
        if self.compacted:
            # Only closed segments are compacted, so the busy small topics roll theirs often.
            return size | {"cleanup.policy": "compact", "segment.bytes": str(2**26), "segment.ms": str(86_400_000)}
        return size | {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


VERDICT_TOPICS = {Topic.LEAVES: Topic.VERDICTS, Topic.IMPORTS: Topic.IMPORT_VERDICTS}
"""Where the verdicts on each source go, under the same partition number."""
