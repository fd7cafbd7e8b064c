"""The settings of the producer for npm, PyPI and Maven."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from licensestream.producers.following import FollowSettings
from licensestream.registries.http.settings import WEB_ADDRESS
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.schema.record import Model


def _feeds(value: object) -> object:
    if not isinstance(value, str):
        return value
    names = sorted(set(value.lower().replace(",", " ").split()) - {"nuget"})  # Its catalog is always followed.
    if "maven" in names:
        raise ValueError("Maven Central's terms forbid following it, and its packages are tracked once looked up")
    return names


class TrackSettings(Model):
    track_seconds: float = Field(
        21_600,
        gt=0,
        le=10**9,
        description="How often a package of npm, PyPI or Maven that was looked up is asked for new versions.",
    )


class ReleaseSettings(TrackSettings, FollowSettings, RegistrySettings):
    follow: Annotated[tuple[Literal["npm", "pypi"], ...], BeforeValidator(_feeds)] = Field(
        (), description="Also follow this registry's whole feed: npm or pypi. Repeat it, or write npm,pypi."
    )
    npm_feed: str | None = Field(
        None, pattern=WEB_ADDRESS, description="The base address of npm's changes feed, for `--follow npm`."
    )

    @model_validator(mode="after")
    def _knows_the_feed(self) -> Self:
        if "npm" in self.follow and not self.npm_feed:
            raise ValueError("Following npm needs the address of its changes feed in LICENSESTREAM_NPM_FEED")
        return self
