"""The settings that the catalog's producer and the feeds' share."""

from pydantic import Field, field_validator

from licensestream.schema.record import Model
from licensestream.schema.timestamps import BEGINNING, pad


def moment(text: str) -> str:
    """A date, a time, a catalog timestamp or `all`, as a padded timestamp."""
    return BEGINNING if text.strip().lower() == "all" else pad(text.strip().upper())


class BudgetSettings(Model):
    poll_mb_per_day: float = Field(
        2000, gt=0, description="The most to download from one source by polling, if it ignores conditional requests."
    )


class FollowSettings(BudgetSettings):
    since: str | None = Field(
        None,
        description="Start strictly after this date, time or catalog timestamp, or `all`. "
        "It counts only while there is no cursor. Unless set, it is one day before the catalog's newest commit, "
        "and now for the feeds of npm and PyPI.",
    )
    poll_seconds: float = Field(3, gt=0, description="How often to ask the catalog, and each feed, for news.")
    later_retries: int = Field(14, ge=1, le=30, description="How often a missing document is asked for again.")
    later_retry_seconds: float = Field(5, gt=0, description="The wait before the first of those. Each next doubles.")

    @field_validator("since")
    @classmethod
    def _is_a_moment(cls, text: str | None) -> str | None:
        return text and moment(text)
