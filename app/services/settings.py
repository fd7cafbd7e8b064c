"""The settings of supervision, upkeep and the quality gates."""

from pydantic import Field

from licensestream.schema.record import Model
from licensestream.streams.settings import ReplaySettings


class UpkeepSettings(ReplaySettings):
    dead_run_seconds: float = Field(30, gt=0, description="A run with no heartbeat for this long is marked failed.")
    keep_runs_days: float = Field(30, gt=0, description="How long ended runs, and the list of rejects, are kept.")


class QualitySettings(Model):
    min_osi_approved: int = Field(100, description="Blocking: the fewest OSI-approved licences in the SPDX list.")
    max_unknown_percent: float = Field(70, description="Warning: the highest share of unknown versions.")
    max_unknown_jump_percent: float = Field(
        10, description="Warning: how many points that share may rise since the last replay began."
    )
    max_rejects_per_hour: int = Field(0, description="Warning: the most rejects in the past hour.")
    disk_warning_mb: float = Field(
        2000, ge=0, description="Warning: the least free space on the disk of the embedded services."
    )
    catalog_fresh_hours: float = Field(12, gt=0, description="Freshness: the longest since the catalog answered.")
    spdx_fresh_days: float = Field(10, gt=0, description="Freshness: the longest since SPDX answered.")
    classification_fresh_hours: float = Field(
        24, gt=0, description="Freshness: the longest since the stream and the sink last made progress or had no work."
    )
