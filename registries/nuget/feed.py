"""Asks a V3 feed that has no catalog, as a company's has none. Its flat container is all that every feed must have."""

from contextlib import suppress
from urllib.parse import quote

from licensestream.registries.http.archives import Damaged, OverLimit
from licensestream.registries.http.client import Gone, Http, TooLarge
from licensestream.registries.nuget.contents import leaf_of, nuspec_among
from licensestream.registries.nuget.documents import DocumentFetcher
from licensestream.registries.nuget.service import MAX_LISTING_BYTES
from licensestream.registries.unpacking import MAX_FILE_BYTES
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.nuget import fold, normalise_version, version_order
from licensestream.schema.leaves import Leaf
from licensestream.schema.record import Model, explain, parse

_LACKING = (404, 410)


class _Versions(Model):
    versions: tuple[str, ...]


class Feed:
    """A feed that fails raises `Unavailable` or `Denied`, and is never taken for one that lacks the package."""

    def __init__(self, http: Http, package_base: str, documents: DocumentFetcher) -> None:
        self._http, self._base, self._documents = http, package_base.rstrip("/"), documents

    async def versions(self, name: str) -> list[str]:
        """Lowest first."""
        url = f"{self._base}/{quote(fold(name), safe='')}/index.json"
        try:
            listed = parse(_Versions, await self._http.read(url, limit=MAX_LISTING_BYTES, patient=True)).versions
            return sorted(map(normalise_version, listed), key=version_order)
        except (Gone, TooLarge, ValueError) as error:
            _raise_unless_lacking(error)
            return []

    async def described(self, name: str, version: str) -> tuple[Leaf, bytes] | None:
        """The package's leaf, as the catalog would have it, and its .nuspec."""
        try:
            nuspec = await self._nuspec(name, version)
            return leaf_of(nuspec, name, version), nuspec
        except (Gone, TooLarge, OverLimit, Damaged, ValueError) as error:
            _raise_unless_lacking(error)
            return None

    async def _nuspec(self, name: str, version: str) -> bytes:
        spelt = quote(fold(name), safe="")
        with suppress(Gone):  # Not every feed serves it apart from the archive.
            url = f"{self._base}/{spelt}/{version.lower()}/{spelt}.nuspec"
            return await self._http.read(url, limit=MAX_FILE_BYTES, patient=True)
        async with self._documents.archive(name, version) as archive:
            return await archive.read(nuspec_among(await archive.open()), MAX_FILE_BYTES)


def _raise_unless_lacking(error: Exception) -> None:
    if not isinstance(error, Gone) or error.status not in _LACKING:
        raise Unavailable(f"its answer is unusable: {explain(error) if isinstance(error, ValueError) else error}")
