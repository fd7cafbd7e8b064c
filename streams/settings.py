"""The stream's settings."""

from pydantic import Field

from licensestream.runtime.config import Settings

GROUP = "stream"


class StreamSettings(Settings):
    spdx_wait_seconds: float = Field(
        120, ge=0, description="How long the stream holds events back for a first SPDX list before it gives up."
    )
