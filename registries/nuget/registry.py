"""Asks a NuGet V3 server for a package's versions, their leaves and their licence documents."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from licensestream.licensing.classifier import Classifier
from licensestream.registries.http.client import Gone, Http, TooLarge, shown
from licensestream.registries.http.rests import Rests
from licensestream.registries.nuget.documents import DocumentFetcher
from licensestream.registries.nuget.registrations import Registration
from licensestream.registries.nuget.service import Resources, discover
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.registries.registry import Registry, Release
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.nuget import normalise_version
from licensestream.schema.leaves import Leaf
from licensestream.schema.record import explain

USUAL_LEAF_BYTES = 2**19
"""A larger leaf is fetched on its own, so that fifty of them are never in memory at once."""


class UnusableLeaf(Exception):
    """The leaf is malformed, gone or too large. Record that and move on."""

    def __init__(self, reason: str, raw: bytes = b"") -> None:
        super().__init__(reason)
        self.raw = raw


class NuGetRegistry(Registry):
    def __init__(self, settings: NuGetSettings, http: Http, resources: Resources, documents: DocumentFetcher) -> None:
        self._settings, self.http, self.resources, self.documents = settings, http, resources, documents
        self._large = asyncio.Lock()

    async def versions(self, name: str) -> list[str]:
        return [one.version for one in await self.registration(name).every()]

    async def release(self, name: str, version: str) -> Release | None:
        try:
            version = normalise_version(version)
        except ValueError:
            return None
        if (found := await self.registration(name).find(version)) is None:
            return None
        try:
            return await self.with_documents(*await self.leaf(found.url), patient=True)
        except UnusableLeaf as error:
            raise Unavailable(str(error)) from None

    def registration(self, name: str, *, patient: bool = True) -> Registration:
        if self.resources.registrations is None:
            raise Unavailable("the NuGet server has no registration resource")
        return Registration(self.http, self.resources.registrations, name, patient=patient)

    async def with_documents(self, leaf: Leaf, raw: bytes, *, patient: bool) -> Release:
        """Only with `patient` does it wait for a slow document."""
        if not self.documents.classifier.needs_documents(leaf):
            return Release(leaf, (), (), raw)
        documents, missing = await self.documents.fetch(leaf, self.documents.root_file(leaf, raw), patient=patient)
        return Release(leaf, documents, missing, raw)

    async def leaf(self, url: str, *, patient: bool = True) -> tuple[Leaf, bytes]:
        """Raises `UnusableLeaf`, or `Unavailable` when the server's faults outlast our patience."""
        try:
            return await self.usual_leaf(url, patient=patient)
        except TooLarge:
            return await self.large_leaf(url, patient=patient)

    async def usual_leaf(self, url: str, *, patient: bool = True) -> tuple[Leaf, bytes]:
        """As `leaf`, but raises `TooLarge` for one that needs `large_leaf`."""
        return await self._read(url, USUAL_LEAF_BYTES, patient)

    async def large_leaf(self, url: str, *, patient: bool = True) -> tuple[Leaf, bytes]:
        async with self._large:
            try:
                return await self._read(url, self._settings.max_leaf_mb * 2**20, patient)
            except TooLarge as error:
                raise UnusableLeaf(f"the leaf is {error}, set by LICENSESTREAM_MAX_LEAF_MB") from None

    async def _read(self, url: str, limit: int, patient: bool) -> tuple[Leaf, bytes]:
        missing_since, pause, unreadable = 0.0, 0.1, 0
        while True:
            began, raw = time.monotonic(), b""
            try:
                raw = await self.http.read(url, limit=limit, patient=patient)
                return Leaf.parse(raw), raw
            except Gone as error:  # A page can reach a cache before its leaves do.
                missing_since = missing_since or time.monotonic()  # An outage before it does not count.
                if error.status != 404 or began > missing_since + self._settings.missing_leaf_seconds:
                    raise UnusableLeaf(f"the leaf is gone: {error}") from None
            except ValueError as error:  # A body that has no stated length can be cut without a sign.
                if (unreadable := unreadable + 1) == 3:
                    raise UnusableLeaf(f"the leaf is malformed: {explain(error)}", raw) from None
            except Unavailable as error:
                raise Unavailable(f"The catalog did not serve {shown(url)} ({error}). Try later.") from None
            await asyncio.sleep(pause)
            pause = min(2 * pause, 2)


@asynccontextmanager
async def open_nuget(
    settings: NuGetSettings, patience: float, on_wait: Callable[[], object] = lambda: None, rests: Rests | None = None
) -> AsyncIterator[NuGetRegistry]:
    """A patient request waits `patience` seconds for a fault to pass."""
    async with Http(settings, patience=patience, on_wait=on_wait) as http:
        resources = await discover(http, settings.nuget_index, patient=True)
        # The installed list has no links, so what is fetched never depends on which list happens to be in force.
        async with DocumentFetcher(http, resources.package_base, Classifier.bundled(), settings, rests) as documents:
            yield NuGetRegistry(settings, http, resources, documents)
