"""What all readers of a NuGet V3 server share: its service index, and its JSON documents."""

from typing import NamedTuple

from pydantic import Field, ValidationError

from licensestream.registries.http.client import Gone, Http, Misconfigured, TooLarge, shown
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.record import Model, explain, parse

MAX_LISTING_BYTES = 64 * 2**20
"""For an index or a page. nuget.org's largest has 6 MB."""

# Only the first of these lists versions that need SemVer 2.
_REGISTRATIONS = ("RegistrationsBaseUrl/3.6.0", "RegistrationsBaseUrl/3.4.0", "RegistrationsBaseUrl")


class _Resource(Model):
    url: str = Field(alias="@id")
    types: str | tuple[str, ...] = Field(alias="@type")


class _ServiceIndex(Model):
    resources: tuple[_Resource, ...]


class Resources(NamedTuple):
    catalog: str | None
    package_base: str
    registrations: str | None


async def discover(http: Http, index: str, *, patient: bool) -> Resources:
    cure = "Set LICENSESTREAM_NUGET_INDEX to one such as https://api.nuget.org/v3/index.json."
    try:
        listed = parse(_ServiceIndex, await http.read(index, limit=MAX_LISTING_BYTES, patient=patient)).resources
    except (Gone, TooLarge, ValidationError) as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        raise Refused(f"{shown(index)} is not a NuGet V3 service index ({reason}). {cure}") from None
    except Misconfigured as error:
        raise Misconfigured(f"{shown(index)} cannot be asked: {error}.") from None
    except Unavailable as error:
        raise Unavailable(f"{shown(index)} did not answer ({error}). Check the network and the proxy.") from None
    urls = {
        kind: resource.url
        for resource in reversed(listed)
        for kind in ([resource.types] if isinstance(resource.types, str) else resource.types)
    }
    if "PackageBaseAddress/3.0.0" not in urls:
        raise Refused(f"The service index {shown(index)} has no PackageBaseAddress. {cure}")
    registrations = next((urls[kind] for kind in _REGISTRATIONS if kind in urls), None)
    return Resources(urls.get("Catalog/3.0.0"), urls["PackageBaseAddress/3.0.0"], registrations)
