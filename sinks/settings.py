"""The sink's settings."""

from pydantic import Field

from licensestream.runtime.rejects import RejectSettings
from licensestream.schema.topics import VERDICT_TOPICS, Topic

GROUP = "sink"


class SinkSettings(RejectSettings):
    batch_size: int = Field(5000, ge=1, description="The most records that the sink writes in one transaction.")
    batch_seconds: float = Field(0.5, gt=0, description="The longest that a record waits for its batch to fill.")
    keep_raw: bool = Field(False, description="Also keep each raw leaf in Postgres, as JSONB.")


def topics_read(keep_raw: bool) -> list[Topic]:
    mirrored = [Topic.RULES, Topic.CURSORS, Topic.REJECTS, Topic.TRACKED, Topic.PROJECTS, Topic.ALERTS] + [
        Topic.LEAVES
    ] * keep_raw
    return [*VERDICT_TOPICS.values(), *mirrored]
