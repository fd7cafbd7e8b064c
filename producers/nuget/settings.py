"""The settings of the catalog producer."""

from pydantic import Field

from licensestream.producers.following import FollowSettings
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.runtime.rejects import RejectSettings


class WalkSettings(RejectSettings, NuGetSettings):
    max_pages: int | None = Field(None, ge=1, description="End the run after this many catalog pages.")


class CatalogSettings(FollowSettings, WalkSettings):
    pass
