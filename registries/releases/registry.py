"""What the three registries do alike: they take turns, refuse what can be no name, and follow links last."""

import asyncio
from abc import ABC, abstractmethod
from bisect import bisect_left
from typing import ClassVar

from licensestream.registries.releases.asking import Asker, Shared, is_version
from licensestream.registries.releases.documents import Documents
from licensestream.registries.releases.protocol import Fetched, Listed, Listing, ReleaseRegistry
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.schema.identity.ecosystems import Ecosystem
from licensestream.schema.releases import MAX_NAME_LENGTH


class Registry(ReleaseRegistry, ABC):
    ecosystem: ClassVar[Ecosystem]

    def __init__(self, base: str, asker: Asker, documents: Documents, concurrency: int) -> None:
        self._base, self._asker, self._documents = base, asker, documents
        self._slots = asyncio.Semaphore(concurrency)
        self._listings: Shared[Listing | None] = Shared()
        self._prepare()

    @staticmethod
    def folders(url: str, settings: RegistrySettings) -> list[str]:
        """Those that hold the registry which has this address."""
        return [url]

    async def close(self) -> None:
        await self._listings.close()

    async def listing(self, name: str, validator: str | None = None) -> Listing | None:
        if len(name) > MAX_NAME_LENGTH or not self._is_name(name := self.ecosystem.fold(name)):
            return None
        async with self._slots:
            return await self._listing(name, validator)

    async def release(self, name: str, version: str, listing: Listing | None = None) -> Fetched | None:
        if len(name) > MAX_NAME_LENGTH or not (
            self._is_name(name := self.ecosystem.fold(name)) and is_version(version)
        ):
            return None
        async with self._slots:
            fetched = await self._release(name, version, listing)
        return fetched and await self._documents.with_links(fetched)  # Links queue by their own hosts.

    def _find(self, listing: Listing | None, version: str) -> Listed | None:
        """In any spelling."""
        versions, key = listing.versions if listing else (), self.ecosystem.sort_key
        at = bisect_left(versions, key(version), key=lambda one: key(one.version))
        return versions[at] if at < len(versions) and key(versions[at].version) == key(version) else None

    async def _shared_listing(self, name: str) -> Listing | None:
        return await self._listings.get(name, lambda: self._listing(name, None))

    @abstractmethod
    def _prepare(self) -> None:
        """Sets up what the registry remembers."""

    @abstractmethod
    def _is_name(self, name: str) -> bool: ...

    @abstractmethod
    async def _listing(self, name: str, validator: str | None) -> Listing | None: ...

    @abstractmethod
    async def _release(self, name: str, version: str, listing: Listing | None) -> Fetched | None: ...
