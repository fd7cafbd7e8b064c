"""Which registries of npm, PyPI and Maven are asked, and how."""

from typing import Literal

from pydantic import Field

from licensestream.registries.http.settings import WEB_ADDRESS, FetchSettings


class RegistrySettings(FetchSettings):
    npm_registry: str | None = Field(
        None, pattern=WEB_ADDRESS, description="An npm registry's base address. Unless set, the one that npm uses."
    )
    pypi_index: str | None = Field(
        None, pattern=WEB_ADDRESS, description="A simple index's address. Unless set, the one that pip or uv uses."
    )
    pypi_files: str | None = Field(
        None,
        pattern=WEB_ADDRESS,
        description="A further folder on the index's host that is sent its credentials, "
        "for an index whose files do not lie beside `simple/`.",
    )
    maven_repository: str | None = Field(
        None, pattern=WEB_ADDRESS, description="A Maven repository's base address. Unless set, the one that Maven uses."
    )
    registry_concurrency: int = Field(
        32, ge=1, le=1000, description="Packages asked about at once, at each registry of npm, PyPI and Maven."
    )
    read_archives: Literal["needed", "always"] = Field(
        "needed",
        description="When the licence files in an npm, PyPI or Maven archive are read: "
        "where its metadata leaves doubt, or always.",
    )
