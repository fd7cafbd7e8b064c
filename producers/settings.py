"""Settings of the catalog and SPDX producers."""

from pydantic import Field, field_validator

from licensestream.runtime.config import Settings
from licensestream.schema.timestamps import BEGINNING, pad

_HTTP = r"(?i)^https?://[^\s/]\S*$"


def moment(text: str) -> str:
    """A date, a time, a catalog timestamp or `all`, as a padded timestamp."""
    return BEGINNING if text.strip().lower() == "all" else pad(text.strip().upper())


class NuGetSettings(Settings):
    nuget_index: str = Field(
        "https://api.nuget.org/v3/index.json",
        pattern=_HTTP,
        description="A NuGet V3 service index. Every other NuGet address is discovered from it.",
    )
    concurrency: int = Field(50, ge=1, le=1000, description="Leaves fetched at once.")
    max_leaf_mb: int = Field(20, ge=1, le=24, description="A larger leaf goes to the rejects topic.")
    missing_leaf_seconds: float = Field(
        10, ge=0, description="How long a leaf may answer 404 before it goes to the rejects topic."
    )
    outage_seconds: float = Field(
        120, gt=0, description="How long a run that has an end waits for a failing server before it gives up."
    )


class WalkSettings(NuGetSettings):
    max_pages: int | None = Field(None, ge=1, description="End the run after this many catalog pages.")


class CatalogSettings(WalkSettings):
    since: str | None = Field(
        None,
        description="Start strictly after this date, time or catalog timestamp, or `all`. "
        "It counts only while there is no cursor. Unless set, it is one day before the catalog's newest commit.",
    )
    poll_seconds: float = Field(3, gt=0, description="How often to ask the catalog for news.")
    later_retries: int = Field(14, ge=1, le=30, description="How often a missing document is asked for again.")
    later_retry_seconds: float = Field(5, gt=0, description="The wait before the first of those. Each next doubles.")

    @field_validator("since")
    @classmethod
    def _is_a_moment(cls, text: str | None) -> str | None:
        return text and moment(text)


class SpdxSettings(Settings):
    spdx_url: str = Field(
        "https://spdx.org/licenses/licenses.json",
        pattern=_HTTP,
        description="SPDX's licenses.json; exceptions.json lies beside it.",
    )
    spdx_refresh_hours: float = Field(7 * 24, gt=0, description="How often to look for a new list, after each start.")
