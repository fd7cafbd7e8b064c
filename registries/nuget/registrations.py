"""Finds the catalog leaves of a package's versions through the registration resource."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from pydantic import Field

from licensestream.registries.http.client import Gone, Http, TooLarge
from licensestream.registries.nuget.service import MAX_LISTING_BYTES
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.nuget import fold, normalise_version, version_order
from licensestream.schema.record import M, Model, explain, parse


class _Entry(Model):
    url: str = Field(alias="@id")
    version: str
    listed: bool | None = None


class _Item(Model):
    entry: _Entry = Field(alias="catalogEntry")


class _Items(Model):
    items: tuple[_Item, ...]


class _Page(Model):
    url: str = Field(alias="@id")
    lower: str
    upper: str
    items: tuple[_Item, ...] | None = None


class _Index(Model):
    pages: tuple[_Page, ...] = Field(alias="items")


class Registered(NamedTuple):
    order: bytes
    version: str
    url: str
    """Of its newest catalog leaf."""
    listed: bool
    says_listed: bool = True
    """False where the server leaves `listed` out, so that only the leaf tells."""


class Registration:
    """One package's versions, lowest first. Each page is fetched once, and only when it is needed.

    A package that the server lacks has no versions. Any other fault raises `Unavailable`.
    """

    def __init__(self, http: Http, base: str, name: str, *, patient: bool) -> None:
        self._http, self._patient = http, patient
        self._url = f"{base.rstrip('/')}/{quote(fold(name), safe='')}/index.json"
        self._pages: list[_Page] | None = None if name.strip(".") else []  # Dots alone would climb the path.
        self._read: dict[int, list[Registered]] = {}
        self._lock = asyncio.Lock()

    async def every(self) -> list[Registered]:
        return await self._of(lambda bounds: list(range(len(bounds))))

    def seen(self) -> list[Registered]:
        """Those of the pages that have been read."""
        return [one for page in self._read.values() for one in page]

    async def newest(self) -> list[Registered]:
        """Those of the last page."""
        return await self._of(lambda bounds: [n for n, (_, upper) in enumerate(bounds) if upper == bounds[-1][1]])

    async def find(self, version: str) -> Registered | None:
        order = version_order(version)
        found = await self._of(lambda bounds: [n for n, (low, high) in enumerate(bounds) if low <= order <= high])
        return next((one for one in found if one.order == order), None)

    async def neighbours(self, version: str) -> list[Registered]:
        """The versions just below and just above `version`, which need not be registered yet."""
        order = version_order(version)

        def around(bounds: list[tuple[bytes, bytes]]) -> list[int]:
            below = [n for n, (lower, _) in enumerate(bounds) if lower < order]
            return below[-1:] + [n for n, (_, upper) in enumerate(bounds) if upper > order][:1]

        found = await self._of(around)
        return [one for one in found if one.order < order][-1:] + [one for one in found if one.order > order][:1]

    async def _of(self, choose: Callable[[list[tuple[bytes, bytes]]], list[int]]) -> list[Registered]:
        async with self._lock:
            try:
                pages = await self._index()
                chosen = set(choose([(version_order(page.lower), version_order(page.upper)) for page in pages]))
                for number in sorted(chosen - self._read.keys()):
                    items = pages[number].items or (await self._get(_Items, pages[number].url)).items
                    self._read[number] = _registered(items)
            except (Gone, TooLarge, ValueError) as error:
                cause = explain(error) if isinstance(error, ValueError) else error
                raise Unavailable(f"the package's registration is unreadable: {cause}") from None
        return sorted(one for number in chosen for one in self._read[number])

    async def _index(self) -> list[_Page]:
        if self._pages is None:
            try:
                pages = (await self._get(_Index, self._url)).pages
            except Gone as error:
                if error.status not in (400, 404, 410):  # nuget.org answers 400 to a name that no package can have.
                    raise
                pages = ()
            self._pages = sorted(pages, key=lambda page: version_order(page.lower))
        return self._pages

    async def _get(self, model: type[M], url: str) -> M:
        return parse(model, await self._http.read(url, limit=MAX_LISTING_BYTES, patient=self._patient))


def _registered(items: tuple[_Item, ...]) -> list[Registered]:
    found = []
    for entry in (item.entry for item in items):
        with suppress(ValueError):  # Its leaf would be rejected too.
            version = normalise_version(entry.version)
            found.append(
                Registered(
                    version_order(version), version, entry.url, entry.listed is not False, entry.listed is not None
                )
            )
    return found
