"""The settings of logs, stages, upkeep and the quality gates."""

from typing import Literal

from pydantic import Field

from licensestream.schema.settings import Settings


class StageSettings(Settings):
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least level logged.")
    log_format: Literal["auto", "json", "text"] = Field("auto", description="`auto` is text on a terminal, else JSON.")
    metrics_port: int | None = Field(
        None, ge=1, le=65535, description="A port on which a stage serves its own /healthz and /metrics."
    )
    metrics_host: str = Field("127.0.0.1", description="The address that this port is bound to.")
    stall_seconds: float = Field(180, gt=0, description="A stage that makes no progress for this long is restarted.")


class UpkeepSettings(Settings):
    dead_run_seconds: float = Field(30, gt=0, description="A run with no heartbeat for this long is marked failed.")
    keep_runs_days: float = Field(30, gt=0, description="How long ended runs, and the list of rejects, are kept.")
    replay_backlog: int = Field(
        30_000, ge=1000, description="A replay waits while the sink is this many verdicts behind."
    )


class GateSettings(Settings):
    min_osi_approved: int = Field(100, description="Blocking: the fewest OSI-approved licences in the SPDX list.")
    max_unknown_percent: float = Field(70, description="Warning: the highest share of unknown versions.")
    max_unknown_jump_percent: float = Field(
        10, description="Warning: how many points that share may rise since the last replay began."
    )
    max_rejects_per_hour: int = Field(0, description="Warning: the most rejects in the past hour.")
    catalog_fresh_hours: float = Field(12, gt=0, description="Freshness: the longest since the catalog answered.")
    spdx_fresh_days: float = Field(10, gt=0, description="Freshness: the longest since SPDX answered.")
    classification_fresh_hours: float = Field(
        24, gt=0, description="Freshness: the longest since the stream and the sink last made progress or had no work."
    )
