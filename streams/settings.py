"""The settings of the stream and of a replay."""

from pydantic import Field

from licensestream.runtime.rejects import RejectSettings
from licensestream.schema.record import Model

GROUP = "stream"


class StreamSettings(RejectSettings):
    spdx_wait_seconds: float = Field(
        120, ge=0, description="How long the stream holds events back for a first SPDX list before it gives up."
    )


class ReplaySettings(Model):
    replay_backlog: int = Field(
        30_000, ge=1000, description="A replay waits while the sink is this many verdicts behind."
    )
