"""Which NuGet server is asked, and how."""

from pydantic import Field

from licensestream.registries.http.settings import WEB_ADDRESS, FetchSettings


class NuGetSettings(FetchSettings):
    nuget_index: str = Field(
        "https://api.nuget.org/v3/index.json",
        pattern=WEB_ADDRESS,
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
