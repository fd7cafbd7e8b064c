"""The settings of logs and of a stage's process."""

from typing import Literal

from pydantic import Field

from licensestream.schema.record import Model


class StageSettings(Model):
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least level logged.")
    log_format: Literal["auto", "json", "text"] = Field("auto", description="`auto` is text on a terminal, else JSON.")
    metrics_port: int | None = Field(
        None, ge=1, le=65535, description="A port on which a stage serves its own /healthz and /metrics."
    )
    metrics_host: str = Field("127.0.0.1", description="The address that this port is bound to.")
    unreachable_seconds: float = Field(
        30, gt=0, description="Health calls a source or the broker unreachable once it was asked in vain for this long."
    )
    stall_seconds: float = Field(180, gt=0, description="A stage that makes no progress for this long is restarted.")
