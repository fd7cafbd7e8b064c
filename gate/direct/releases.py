"""Asks any number of registries of npm, PyPI and Maven, each with its own credentials."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from cachetools import LRUCache

from licensestream.licensing.classifier import Classifier
from licensestream.registries.http.client import shown
from licensestream.registries.http.rests import Rests
from licensestream.registries.local.addresses import address_of
from licensestream.registries.opening import open_registry
from licensestream.registries.releases.documents import Documents
from licensestream.registries.releases.protocol import Fetched, Listing, ReleaseRegistry
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.registries.sources import Source
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.ecosystems import Ecosystem
from licensestream.schema.identity.purls import Wanted


class Releases:
    def __init__(
        self,
        settings: RegistrySettings,
        classifier: Classifier,
        rests: Rests,
        stack: AsyncExitStack,
        patience: float,
        taking: type[Documents],
    ) -> None:
        self._settings, self._classifier, self._rests = settings, classifier, rests
        self._stack, self._patience, self._taking = stack, patience, taking
        self._open: dict[tuple[Ecosystem, Source], ReleaseRegistry] = {}
        self._listings: LRUCache[object, Listing] = LRUCache(200)

    @asynccontextmanager
    async def _asking(self, ecosystem: Ecosystem, source: Source) -> AsyncIterator[ReleaseRegistry]:
        if (ecosystem, source) not in self._open:
            opening = open_registry(
                ecosystem,
                address_of(source),
                self._settings,
                classifier=lambda: self._classifier,
                patience=self._patience,
                rests=self._rests,
                taking=self._taking,
            )
            self._open[ecosystem, source] = await self._stack.enter_async_context(opening)
        try:
            yield self._open[ecosystem, source]
        except Unavailable as error:  # A variable in its address may have held a token.
            raise Unavailable(str(error).replace(shown(address_of(source).url), source.title)) from None

    async def versions(self, source: Source, wanted: Wanted, *, listed: bool) -> list[str]:
        async with self._asking(wanted.ecosystem, source) as registry:
            if (listing := await registry.listing(wanted.name)) is None:
                return []
        self._listings[source, wanted.key] = listing
        if listed and (latest := wanted.ecosystem.latest(one[:2] for one in listing.versions)):
            return [latest]
        return [one.version for one in listing.versions]

    async def release(self, source: Source, wanted: Wanted) -> Fetched | None:
        async with self._asking(wanted.ecosystem, source) as registry:
            return await registry.release(wanted.name, wanted.version or "", self._listings.get((source, wanted.key)))
