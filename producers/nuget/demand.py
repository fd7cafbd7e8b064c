"""Fetches packages that someone asks about, and sends them down the pipeline as history."""

import asyncio
import time
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from licensestream.producers.nuget.harvest import Harvester, Source, harvesting
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.registries.http.rests import Rests
from licensestream.registries.nuget.registrations import Registered, Registration
from licensestream.registries.nuget.registry import UnusableLeaf
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.nuget import fold, normalise_version, version_key
from licensestream.schema.leaves import Leaf

_STAGE = "fetch"
_LINK_SECONDS = 5
_BATCH_BYTES = 8 * 2**20
_MOST_UNLISTED = 20


class Want(NamedTuple):
    """One version; without one, the latest that is listed; with `every`, all of them."""

    name: str
    version: str | None = None
    every: bool = False


class Outcome(NamedTuple):
    status: Literal["found", "not_found", "failed"]
    """`failed` says nothing about whether the package exists."""
    versions: tuple[str, ...] = ()
    """Those that the leaves topic now holds, normalised."""
    detail: str = ""
    """Why it failed, or what is missing from those found."""
    restated: tuple[tuple[str, str], ...] = ()
    """The package's versions at hand that were listed or unlisted since, each with the commit of its new event."""


def fetch_packages(
    kafka: Kafka,
    settings: CatalogSettings,
    wants: Iterable[Want],
    *,
    have: Container[str] = (),
    seconds: float = 30,
    listed: Mapping[str, bool] | None = None,
    rests: Rests | None = None,
) -> dict[Want, Outcome]:
    """Returns once the leaves topic holds what was found. It uses no cursor and no transaction, so it fences nobody.

    `have` holds the `version_key` of each version to leave out, unless the server contradicts what `listed` has under
    that key. What takes longer than `seconds` has failed.
    """
    outcomes = dict.fromkeys(wants, Outcome("failed", detail=f"the NuGet server did not answer in {seconds:g} seconds"))
    if not outcomes:
        return outcomes
    demand = _Demand(Sender(kafka, _STAGE), have, listed or {}, outcomes)
    asyncio.run(demand.fetch(settings, seconds, rests))
    demand.sender.send(demand.records)
    if demand.unsent:
        raise demand.unsent
    return {want: one._replace(restated=demand.restated.get(fold(want.name), ())) for want, one in outcomes.items()}


class _Demand:
    def __init__(
        self, sender: Sender, have: Container[str], listed: Mapping[str, bool], outcomes: dict[Want, Outcome]
    ) -> None:
        self.sender, self._have, self._listed, self._outcomes = sender, have, listed, outcomes
        self.restated: dict[str, tuple[tuple[str, str], ...]] = {}
        self.records: list[Outgoing] = []
        self.unsent: Unavailable | None = None
        self._bytes = 0
        self._fetches: dict[str, asyncio.Task[bool]] = {}

    async def fetch(self, settings: CatalogSettings, seconds: float, rests: Rests | None) -> None:
        # Many links to one host must not use the time up, as if the NuGet server had not answered.
        self._patient_until = time.monotonic() + seconds / 3
        try:
            # A server that refuses connections is not waited for as long as one that is merely slow.
            async with (
                asyncio.timeout(seconds),
                harvesting(settings, _STAGE, patience=min(seconds / 2, 5), rests=rests) as harvester,
            ):
                await self._fetch_all(harvester)
        except TimeoutError:
            pass
        except Unavailable as error:
            self._outcomes.update(dict.fromkeys(self._outcomes, Outcome("failed", detail=str(error).rstrip("."))))

    async def _fetch_all(self, harvester: Harvester) -> None:
        self._harvester, self._slots = harvester, asyncio.Semaphore(harvester.settings.concurrency)
        by_package: dict[str, list[Want]] = {}
        for want in self._outcomes:
            by_package.setdefault(fold(want.name), []).append(want)
        waiting = iter(by_package.items())

        async def work() -> None:
            for name, wants in waiting:
                registration = harvester.registry.registration(name)
                await asyncio.gather(*(self._answer(want, registration) for want in wants))

        try:
            await asyncio.gather(*(work() for _ in range(harvester.settings.concurrency)))
        finally:
            for task in self._fetches.values():
                task.cancel()
            await asyncio.gather(*self._fetches.values(), return_exceptions=True)

    async def _answer(self, want: Want, registration: Registration) -> None:
        try:
            found = await self._versions(want, registration)
            for one in filter(partial(self._contradicts, want.name), registration.seen()):
                with suppress(UnusableLeaf):
                    await self._once(want.name, one)
            unread = len(await registration.every()) - len(found) if want.every else 0
            detail = f"{unread:,} of its versions could not be read" if unread else ""
            versions = tuple(one.version for one in found)
            self._outcomes[want] = Outcome("found" if found else "not_found", versions, detail)
        except (Unavailable, UnusableLeaf) as error:
            self._outcomes[want] = Outcome("failed", detail=str(error).rstrip("."))

    async def _versions(self, want: Want, registration: Registration) -> list[Registered]:
        if want.every:
            return await self._every(want.name, await registration.every())
        if want.version is None:
            return await self._latest(want.name, registration)
        try:
            version = normalise_version(want.version)
        except ValueError:
            return []
        if found := await registration.find(version):
            await self._once(want.name, found)
        return [found] if found else []

    async def _every(self, name: str, versions: list[Registered]) -> list[Registered]:
        """One unreadable leaf does not hide the package's other versions."""
        fetches = [self._once(name, one) for one in versions]
        await asyncio.gather(*fetches, return_exceptions=True)
        found = []
        for one, fetch in zip(versions, fetches, strict=True):
            with suppress(UnusableLeaf):
                fetch.result()
                found.append(one)
        if versions and not found:
            raise Unavailable("none of the package's leaves is readable")
        return found

    async def _latest(self, name: str, registration: Registration) -> list[Registered]:
        versions = await registration.newest()
        if not any(one.listed for one in versions):
            versions = await registration.every()
        found = []
        # Not every server says in the registration which versions are unlisted, but each leaf does.
        for one in ([one for one in versions if one.listed] or versions[-1:])[::-1][:_MOST_UNLISTED]:
            found.append(one)
            if await self._once(name, one):
                break
        return found

    def _contradicts(self, name: str, one: Registered) -> bool:
        return one.says_listed and self._listed.get(version_key(name, one.version), one.listed) != one.listed

    def _once(self, name: str, one: Registered) -> asyncio.Task[bool]:
        key = version_key(name, one.version)
        if key not in self._fetches:
            self._fetches[key] = asyncio.create_task(self._harvest(name, one))
        return self._fetches[key]

    async def _harvest(self, name: str, one: Registered) -> bool:
        """Returns whether the version is listed."""
        key = version_key(name, one.version)
        was_listed = self._listed.get(key) if key in self._have else None
        if key in self._have and (was_listed is None or (one.says_listed and one.listed == was_listed)):
            return one.listed
        source, harvester = Source(one.url, live=False, name=name), self._harvester
        async with self._slots:
            try:
                leaf, raw = await harvester.registry.leaf(source.url)
            except UnusableLeaf as error:
                self.records.append(Outgoing.of_reject(harvester.reject(source, error)))
                raise
            if leaf.is_listed != was_listed:
                self._keep(await self._records(source, leaf, raw))
                if key in self._have:
                    self.restated[fold(name)] = (*self.restated.get(fold(name), ()), (one.version, leaf.commit))
        return leaf.is_listed

    async def _records(self, source: Source, leaf: Leaf, raw: bytes) -> list[Outgoing]:
        if (patience := min(_LINK_SECONDS, self._patient_until - time.monotonic())) > 0:
            with suppress(TimeoutError):
                return await asyncio.wait_for(self._harvester.records(source, leaf, raw, patient=True), patience)
        return await self._harvester.records(source, leaf, raw)

    def _keep(self, records: list[Outgoing]) -> None:
        self.records += records
        self._bytes += sum(record.size for record in records)
        if self._bytes > _BATCH_BYTES:
            batch, self.records, self._bytes = self.records, [], 0
            try:
                self.sender.send(batch)
            except Unavailable as error:
                self.unsent = error  # Versions that were already called found are in it, so the whole call fails.
                raise
