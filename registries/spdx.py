"""Fetches the SPDX licence list."""

from operator import attrgetter

import httpx
from pydantic import Field

from licensestream.registries.http.client import Http, shown
from licensestream.registries.http.settings import HttpSettings
from licensestream.schema.record import Model, parse
from licensestream.schema.rules import SpdxLicense, SpdxList

MAX_LIST_BYTES = 16 * 2**20


class _License(Model):
    id: str = Field(alias="licenseId", min_length=1)
    name: str
    osi_approved: bool = Field(False, alias="isOsiApproved")
    fsf_libre: bool | None = Field(None, alias="isFsfLibre")
    deprecated: bool = Field(False, alias="isDeprecatedLicenseId")
    links: tuple[str, ...] = Field((), alias="seeAlso")


class _Licenses(Model):
    version: str = Field(alias="licenseListVersion")
    licenses: tuple[_License, ...]


class _Exception(Model):
    id: str = Field(alias="licenseExceptionId", min_length=1)


class _Exceptions(Model):
    exceptions: tuple[_Exception, ...]


async def fetch_spdx(url: str, settings: HttpSettings) -> SpdxList:
    """Raises what `Http.read` does, and ValueError for what is no such list."""
    async with Http(settings) as http:
        licenses = parse(_Licenses, await http.read(url, limit=MAX_LIST_BYTES))
        beside = str(httpx.URL(url).join("exceptions.json"))
        exceptions = parse(_Exceptions, await http.read(beside, limit=MAX_LIST_BYTES)).exceptions
    entries = {entry.id.lower(): SpdxLicense(**dict(entry)) for entry in licenses.licenses}
    if len(entries) < len(licenses.licenses):
        raise ValueError("it lists a licence twice")
    return SpdxList(
        version=licenses.version,
        source=shown(url),
        licenses=tuple(sorted(entries.values(), key=attrgetter("id"))),
        exceptions=tuple(sorted({exception.id for exception in exceptions})),
    )
