"""Turns the difference between a package in its registry and in the index into events."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Literal

from licensestream.licensing.classifier import Classifier
from licensestream.producers.releases.held import Held, Holding
from licensestream.registries.http.missing_documents import missed
from licensestream.registries.http.rests import Rests
from licensestream.registries.local.addresses import Addresses, is_public_host
from licensestream.registries.local.setups import host_of
from licensestream.registries.opening import open_registry
from licensestream.registries.releases.protocol import Address, Fetched, Listed, Listing, ReleaseRegistry, Unusable
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.runtime.kafka.sending import Outgoing
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.ecosystems import Ecosystem
from licensestream.schema.identity.orders import MAX_VERSION_LENGTH
from licensestream.schema.leaves import MissingDocument
from licensestream.schema.releases import MAX_NAME_LENGTH, ReleaseEvent, Statement
from licensestream.schema.timestamps import from_datetime, now
from licensestream.schema.topics import Topic

PENDING_FOR = timedelta(days=1)
"""A document that has failed for this long is given up."""

Arrival = Literal["live", "history"] | None
"""How a listed version is to enter the index. None leaves it out."""


def can_be_stored(name: str, version: str = "0") -> bool:
    return (
        0 < len(name) <= MAX_NAME_LENGTH and 0 < len(version) <= MAX_VERSION_LENGTH and (name + version).isprintable()
    )


def is_public(ecosystem: Ecosystem, addresses: Addresses) -> bool:
    return is_public_host(ecosystem, host_of(addresses.default(ecosystem).url))


def pending(missing: Iterable[MissingDocument]) -> list[MissingDocument]:
    return [miss for miss in missing if miss.state == "pending"]


def event_record(event: ReleaseEvent) -> Outgoing:
    return Outgoing(Topic.RELEASES, event.key, event.encode(), event.statement.wanted.purl)


async def _all(works: Iterable[Awaitable[object]]) -> None:
    """Lets each end before it raises, so that one fault costs no other version its event."""
    for result in await asyncio.gather(*works, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result


class Harvester:
    def __init__(self, ecosystem: Ecosystem, registry: ReleaseRegistry, concurrency: int) -> None:
        self.ecosystem, self.registry, self.concurrency = ecosystem, registry, concurrency
        self.slots = asyncio.Semaphore(concurrency)


@asynccontextmanager
async def harvesting(
    ecosystem: Ecosystem,
    address: Address,
    settings: RegistrySettings,
    patience: float,
    on_wait: Callable[[], object] = lambda: None,
    rests: Rests | None = None,
) -> AsyncIterator[Harvester]:
    classifier = cache(Classifier.bundled)
    async with open_registry(
        ecosystem, address, settings, classifier=classifier, patience=patience, rests=rests, on_wait=on_wait
    ) as registry:
        yield Harvester(ecosystem, registry, settings.registry_concurrency)


class Visit:
    """One look at one package. Its methods may raise `Unavailable`, and `events` then has what was found before."""

    def __init__(self, harvester: Harvester, name: str, held: Holding, *, last_try: bool = False) -> None:
        self._harvester, self._ecosystem, self.name, self._held = harvester, harvester.ecosystem, name, held
        self._last_try = last_try
        self._fetches: dict[bytes, asyncio.Task[bool]] = {}
        self._listed_at = now()
        self.listing: Listing | None = None
        self.listed: dict[bytes, Listed] = {}
        self.events: list[ReleaseEvent] = []
        self.missing: dict[bytes, list[MissingDocument]] = {}
        """The documents that are still pending, by version."""
        self.lagging = False
        """Whether a new version was listed, but not served."""

    async def list_versions(self, validator: str | None = None) -> Listing | None:
        """May also raise `Unchanged` and `Unusable`."""
        self._listed_at = now()
        self.listing = await self._harvester.registry.listing(self.name, validator)
        usable = (one for one in self.listing.versions if can_be_stored(self.name, one.version)) if self.listing else ()
        self.listed = {self._ecosystem.sort_key(one.version): one for one in usable}
        return self.listing

    async def ensure(self, versions: Iterable[str]) -> list[str]:
        """Fetches as history those that the index lacks or holds incomplete. Returns those that exist."""
        asked = {self._ecosystem.sort_key(one): one for one in versions if can_be_stored(self.name, one)}
        due = [key for key in asked if key not in self._held or self._held[key].pending]
        await _all(self._once(key, asked[key], live=False) for key in due)
        return [version for key, version in asked.items() if key in self._held or self._fetches[key].result()]

    async def take_in(self, arrival: Callable[[Listed], Arrival]) -> None:
        """Fetches the versions that are news, with those on either side, so that a relicensing shows."""
        keys, new = sorted(self.listed), {}
        for place, key in enumerate(keys):
            way, held = arrival(self.listed[key]), self._held.get(key)
            if way and (held is None or (way == "live" and not held.live)):
                new[place] = way == "live"
        beside = {near for place in new for near in (place - 1, place + 1) if 0 <= near < len(keys)} - new.keys()
        # These come first: once a new version is held, nothing asks for its neighbours again.
        await self.ensure(self.listed[keys[place]].version for place in beside)
        await _all(self._arrive(keys[place], live=live) for place, live in new.items())

    async def restate(self) -> None:
        """Brings what is held up to the listing: yanks, deletions, returns, and documents that were pending."""
        await _all(self._restate(key, held) for key, held in self._held.items() if key not in self._fetches)

    async def refetch(self, keys: Iterable[bytes]) -> None:
        """Fetches held versions whole, whatever their verdicts."""
        await _all(map(self._refetch, keys))

    async def _arrive(self, key: bytes, *, live: bool) -> None:
        held, listed = self._held.get(key), self.listed[key]
        if held and not (held.deleted or held.pending):  # A lookup was quicker.
            self._state(held, self._listed_at, listed=listed.listed, live=True)
        elif not await self._once(key, listed.version, live=live):
            self.lagging = True

    async def _restate(self, key: bytes, held: Held) -> None:
        listed = self.listed.get(key)
        if listed and not (held.deleted or held.pending):
            if listed.listed != held.listed:
                self._state(held, self._listed_at, listed=listed.listed)
        elif listed or not held.deleted:
            await self._once(key, held.version, live=False)  # A listing can lack a version that exists.

    def _state(self, held: Held, at: str, *, listed: bool, deleted: bool = False, live: bool = False) -> None:
        statement = self._statement(held.version)
        self.events.append(
            ReleaseEvent(kind="state", live=live, observed_at=at, listed=listed, deleted=deleted, statement=statement)
        )

    def _statement(self, version: str, unread: str | None = None) -> Statement:
        fields = {"ecosystem": self._ecosystem.name, "name": self.name, "version": version, "unread": unread}
        return Statement.model_validate(fields)

    def _once(self, key: bytes, version: str, *, live: bool) -> asyncio.Task[bool]:
        if key not in self._fetches:
            self._fetches[key] = asyncio.create_task(self._fetch(key, version, live=live))
        return self._fetches[key]

    async def _release(self, key: bytes, version: str) -> Fetched | None:
        async with self._harvester.slots:
            try:
                fetched = await self._harvester.registry.release(self.name, version, self.listing)
            except Unusable as error:  # It exists, so it gets a verdict that says why it is unknown.
                return Fetched(self._statement(version, str(error).rstrip(".")))
        if fetched and (fetched.statement.name, fetched.statement.wanted.order) != (self.name, key):
            raise Unavailable(f"Asked for {self._ecosystem.purl(self.name, version)}, the registry gave another.")
        return fetched

    async def _fetch(self, key: bytes, version: str, *, live: bool) -> bool:
        """Returns whether the version exists."""
        at, held, listed = now(), self._held.get(key), self.listed.get(key)
        fetched = await self._release(key, listed.version if listed else version)
        if fetched is None:
            if held and not held.deleted:
                self._state(held, at, listed=False, deleted=True)
            return False
        missing, is_listed = fetched.missing, listed.listed if listed else fetched.listed
        if self._last_try or (held and held.fetched_at < from_datetime(datetime.now(UTC) - PENDING_FOR)):
            missing = tuple(
                missed(miss.origin, miss.location, "failed", f"gave up: {miss.detail}") if pending([miss]) else miss
                for miss in missing
            )
        if waiting := pending(missing):
            self.missing[key] = waiting
        if held and not held.deleted and (waiting or not held.pending):
            if live or is_listed != held.listed:
                self._state(held, at, listed=is_listed, live=live)
            return True
        self._details(fetched._replace(missing=missing, listed=is_listed), key, at, live=live)
        return True

    async def _refetch(self, key: bytes) -> None:
        at = now()
        if fetched := await self._release(key, self._held[key].version):
            self._details(fetched, key, at, live=False)

    def _details(self, fetched: Fetched, key: bytes, at: str, *, live: bool) -> None:
        # The upload time ranks first, and a proxy may not tell it, so it never falls below what is held.
        times = (fetched.uploaded, key in self.listed and self.listed[key].uploaded)
        uploaded = max((*filter(None, times), *([self._held[key].uploaded] if key in self._held else [])), default=None)
        self.events.append(
            ReleaseEvent(
                live=live,
                observed_at=at,
                uploaded=uploaded,
                listed=fetched.listed,
                statement=fetched.statement,
                documents=fetched.documents,
                missing=fetched.missing,
                raw=fetched.raw,
            )
        )
