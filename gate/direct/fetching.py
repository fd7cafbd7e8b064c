"""Fetches releases and their documents, from any number of feeds at once."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from cachetools import LRUCache

from licensestream.gate.direct.questions import Asking, Read
from licensestream.licensing.classifier import Classifier
from licensestream.registries.http.client import Denied, Http, Login
from licensestream.registries.http.insisting import Outcome, can_pass, insisting
from licensestream.registries.http.links import LinkFollower
from licensestream.registries.http.missing_documents import missed
from licensestream.registries.http.rests import Rests
from licensestream.registries.nuget.documents import DocumentFetcher, archive_name
from licensestream.registries.nuget.feed import Feed
from licensestream.registries.nuget.registrations import Registered, Registration
from licensestream.registries.nuget.registry import NuGetRegistry, UnusableLeaf
from licensestream.registries.nuget.service import discover
from licensestream.registries.registry import Release
from licensestream.registries.releases.documents import MAX_LINKS, Documents
from licensestream.registries.sources import Source
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.nuget import fold
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.leaves import Document, Leaf
from licensestream.schema.timestamps import BEGINNING

if TYPE_CHECKING:
    from licensestream.gate.direct.releases import Releases

_PATIENCE_SECONDS = 10
_FAULTS_IN_A_ROW = 5


class _Server:
    """One source. With a catalog it is read as the pipeline reads it, so that the verdicts are the same."""

    def __init__(self, registry: NuGetRegistry, *, has_catalog: bool) -> None:
        self.documents = registry.documents
        self._registry = registry
        self._feed = None if has_catalog else Feed(registry.http, registry.resources.package_base, registry.documents)
        self._registrations: LRUCache[str, Registration] = LRUCache(1000)
        self.faults: list[str] = []

    def _registration(self, name: str) -> Registration:
        if (found := self._registrations.get(fold(name))) is None:
            found = self._registrations[fold(name)] = self._registry.registration(name)
        return found

    async def versions(self, name: str, *, listed: bool) -> list[str]:
        """Lowest first. With `listed`, less those that are known to be unlisted, unless that leaves none."""
        if self._feed:
            return await self._feed.versions(name)
        found: list[Registered] = await self._registration(name).every()
        return [one.version for one in [one for one in found if one.listed or not listed] or found]

    async def described(self, name: str, version: str) -> tuple[Leaf, bytes, str | None] | None:
        """The leaf, the server's own record, and what to open the archive for."""
        if self._feed:
            found = await self._feed.described(name, version)
            return found and (*found, archive_name(name, version))
        if (registered := await self._registration(name).find(version)) is None:
            return None
        try:
            leaf, raw = await self._registry.leaf(registered.url)
        except UnusableLeaf as error:
            raise Unavailable(str(error)) from None
        return leaf, raw, self.documents.root_file(leaf, raw)


class Fetcher:
    """Its methods raise `Unavailable`, with a sentence that names the source, and `Unusable`."""

    _taking = Documents

    def __init__(self, asking: Asking, bundled: Classifier, stack: AsyncExitStack) -> None:
        self._settings, self._public, self._stack = asking.settings, asking.public, stack
        self._horizon = time.monotonic() + asking.wait_seconds
        # The installed list has no links, so what is fetched never depends on which list happens to be in force.
        self._classifier, self._rests = bundled, Rests()
        self._slots = asyncio.Semaphore(asking.settings.concurrency)
        self._servers: dict[Source, asyncio.Task[_Server]] = {}
        self._links: LinkFollower | None = None
        self._registry_settings = asking.registries

    @cached_property
    def _releases(self) -> "Releases":
        from licensestream.gate.direct.releases import Releases

        return Releases(
            self._registry_settings, self._classifier, self._rests, self._stack, _PATIENCE_SECONDS, self._taking
        )

    async def _open(self, source: Source) -> _Server:
        is_public = source.identity == self._public.identity
        login = Login(source.location, source.authorization) if source.authorization or not is_public else None
        http = await self._stack.enter_async_context(Http(self._settings, patience=_PATIENCE_SECONDS, login=login))
        try:
            resources = await discover(http, source.location, patient=False)
        except Refused:
            if is_public:
                raise
            raise Unavailable("it is no NuGet V3 feed. Give its index.json in nuget.config, or restore first") from None
        has_catalog = is_public and bool(resources.catalog and resources.registrations)
        documents = DocumentFetcher(
            http, resources.package_base, self._classifier, self._settings, self._rests, serves_licences=has_catalog
        )
        await self._stack.enter_async_context(documents)
        return _Server(NuGetRegistry(self._settings, http, resources, documents), has_catalog=has_catalog)

    @asynccontextmanager
    async def _asking(self, source: Source) -> AsyncIterator[_Server]:
        if source not in self._servers:
            self._servers[source] = asyncio.create_task(self._open(source))
        server = None
        try:
            server = await self._servers[source]
            async with self._slots:
                if len(server.faults) >= _FAULTS_IN_A_ROW:  # Or each package would wait out the same outage.
                    raise Unavailable(server.faults[0])
                yield server
                server.faults.clear()
        except (Denied, Unavailable) as error:
            cause = _denial(source, error) if isinstance(error, Denied) else str(error).rstrip(".")
            if server:
                server.faults.append(cause)
            raise Unavailable(f"The feed {source.title} failed: {cause}.") from None

    async def versions(self, source: Source, wanted: Wanted, *, listed: bool) -> list[str]:
        """Lowest first. With `listed`, the last is the one to take where none is named."""
        if not wanted.ecosystem.has_catalog:
            return await self._releases.versions(source, wanted, listed=listed)
        async with self._asking(source) as server:
            return await server.versions(wanted.name, listed=listed)

    async def release(self, source: Source, wanted: Wanted, *, with_raw: bool = False) -> Read | None:
        if wanted.ecosystem.has_catalog:
            return await self._of_nuget(source, wanted.name, wanted.version or "", with_raw)
        if (first := await self._releases.release(source, wanted)) is None:
            return None
        latest = first

        async def again(_held: object) -> Outcome:
            nonlocal latest
            latest = await self._releases.release(source, wanted) or first
            return latest[1:3]

        documents, missing = await self._see_through(again, first[1:3])
        return latest._replace(documents=documents, missing=missing)

    async def _of_nuget(self, source: Source, name: str, version: str, with_raw: bool) -> Release | None:
        async with self._asking(source) as server:
            if (found := await server.described(name, version)) is None:
                return None
            leaf, raw, root_file = found[0], found[1] * with_raw, found[2]
            del found  # A leaf can have megabytes, and a link a long queue.
            if not self._classifier.needs_documents(leaf):
                return Release(leaf, (), (), raw)
            outcome = await server.documents.fetch(leaf, root_file)
        try:
            again = server.documents.fetch
            outcome = await self._see_through(lambda held: again(leaf, root_file, patient=True, held=held), outcome)
        except Denied as error:
            raise Unavailable(f"The feed {source.title} failed: {_denial(source, error)}.") from None
        return Release(leaf, *outcome, raw)

    def _links_of(self, release: Read) -> list[str]:
        if not isinstance(release, Release):
            return self._classifier.links_to_follow(release.statement)
        url = release.declaration.license_url
        is_needed = url and self._classifier.needs_documents(release.declaration)
        return [url] if url and is_needed and not self._classifier.url_decides(url) else []

    async def with_link(self, release: Read) -> Read:
        """Adds the texts behind its licence URLs to a package that was read from disk."""
        if not (urls := self._links_of(release)):
            return release
        documents, missing = await self.follow(urls)
        return release._replace(documents=release.documents + documents, missing=release.missing + missing)

    async def follow(self, urls: Sequence[str]) -> Outcome:
        if self._links is None:
            self._links = LinkFollower(self._settings, self._rests)
            self._stack.push_async_callback(self._links.close)
        links = self._links

        async def follow(_held: object = (), patient: bool = True) -> Outcome:
            found = await asyncio.gather(*(links.follow(url, BEGINNING, patient=patient) for url in urls[:MAX_LINKS]))
            excess = f"the package names more than the limit of {MAX_LINKS} links"
            found += [missed("url", url, "over_limit", excess) for url in urls[MAX_LINKS:][:1]]
            documents = tuple(one for one in found if isinstance(one, Document))
            return documents, tuple(one for one in found if not isinstance(one, Document))

        return await self._see_through(follow, await follow(patient=False))

    async def _see_through(
        self, fetch: Callable[[tuple[Document, ...]], Awaitable[Outcome]], outcome: Outcome
    ) -> Outcome:
        if any(map(can_pass, outcome[1])) and (left := self._horizon - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    async for latest in insisting(fetch, outcome, self._slots, self._horizon):
                        outcome = latest
        return outcome


def _denial(source: Source, error: Denied) -> str:
    if source.authorization:
        return f"it answered {error} to the credentials that were given"
    variable = f", or in NuGetPackageSourceCredentials_{source.name}" if source.name else ""
    return f"it answered {error}. Give a Username and a ClearTextPassword in nuget.config{variable}"
