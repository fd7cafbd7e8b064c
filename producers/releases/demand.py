"""Fetches the packages of npm, PyPI and Maven that someone asks about, as history, and has them tracked."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from licensestream.producers.releases.harvest import (
    Harvester,
    Visit,
    can_be_stored,
    event_record,
    harvesting,
    is_public,
)
from licensestream.producers.releases.held import Holding
from licensestream.registries.http.insisting import can_pass
from licensestream.registries.http.missing_documents import seconds_until_useful
from licensestream.registries.http.rests import Rests
from licensestream.registries.local.addresses import Addresses
from licensestream.registries.releases.protocol import Unusable
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import Ecosystem, PackageKey, ecosystem_of
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.releases import Tracked
from licensestream.schema.timestamps import now
from licensestream.schema.topics import Topic

MOST_VERSIONS = 1000
"""Of a whole package, the highest so many are fetched."""

_STAGE = "fetch"
_BATCH_BYTES = 2 * 2**20
_PATIENCE_SECONDS = 5
_FAULTS_IN_A_ROW = 64
"""After so many packages have failed, and none has been answered in between, the rest are not asked for."""

Mode = Literal["asked", "every", "again"]
"""The versions asked for; all of their packages'; or those asked for anew, though the index holds them."""


class Outcome(NamedTuple):
    status: Literal["found", "not_found", "failed", "unasked"]
    """The last two say nothing about whether the package exists."""
    detail: str = ""
    retry_seconds: float | None = None
    """When asking again may bring a document that is still pending."""


_NOT_YET = Outcome("unasked", "its turn to be fetched has not come")


@dataclass
class Harvest:
    outcomes: dict[Wanted, Outcome]
    sent: dict[Wanted, str] = field(default_factory=dict)
    """The versions that have a new event, each with its time."""
    tracked: set[PackageKey] = field(default_factory=set)
    """The packages that were not tracked before."""


@dataclass(frozen=True)
class Fetcher:
    """It uses no cursor and no transaction, so it fences nobody."""

    kafka: Kafka
    settings: RegistrySettings
    addresses: Addresses
    rests: Rests

    def fetch(
        self,
        wanted: Sequence[Wanted],
        held: Mapping[PackageKey, Holding],
        tracked: Container[PackageKey],
        mode: Mode = "asked",
        *,
        seconds: float | None = None,
        on_progress: Callable[[int], None] = lambda _done: None,
    ) -> Harvest:
        """Returns once the topics hold what was found. It works for `seconds` at most."""
        late = Outcome("failed", f"the registry did not answer in {seconds or 0:g} seconds")
        demand = _Demand(self, Harvest(dict.fromkeys(wanted, late)), held, tracked, mode, on_progress)
        asyncio.run(demand.run(seconds))
        demand.sender.send(demand.records)
        outcomes = demand.harvest.outcomes
        if any(outcome.status in ("found", "not_found") for outcome in outcomes.values()):  # Time was short, no more.
            outcomes |= {one: _NOT_YET for one, outcome in outcomes.items() if outcome is late}
        return demand.harvest


class _Demand:
    def __init__(
        self,
        fetcher: Fetcher,
        harvest: Harvest,
        held: Mapping[PackageKey, Holding],
        tracked: Container[PackageKey],
        mode: Mode,
        on_progress: Callable[[int], None],
    ) -> None:
        self._fetcher, self.harvest, self._held, self._tracked, self._mode = fetcher, harvest, held, tracked, mode
        self._on_progress, self._done, self._bytes = on_progress, 0, 0
        self.sender = Sender(fetcher.kafka, _STAGE)
        self.records: list[Outgoing] = []

    def _end(self, wanted: Iterable[Wanted], outcome: Outcome) -> None:
        for one in wanted:
            self.harvest.outcomes[one] = outcome
            self._done += 1
        self._on_progress(self._done)

    async def run(self, seconds: float | None) -> None:
        asked: dict[str, dict[str, list[Wanted]]] = defaultdict(lambda: defaultdict(list))
        for one in self.harvest.outcomes:
            asked[one.ecosystem.name][one.key.name].append(one)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(*(self._ask(ecosystem_of(name), packages) for name, packages in asked.items()))

    async def _ask(self, ecosystem: Ecosystem, packages: Mapping[str, list[Wanted]]) -> None:
        fetcher, waiting, faults = self._fetcher, iter(packages.items()), list[Outcome]()
        try:
            address = fetcher.addresses.default(ecosystem)
        except Refused as error:
            return self._end((one for own in packages.values() for one in own), _failed(error))

        async def work(harvester: Harvester) -> None:
            for name, wanted in waiting:
                if not can_be_stored(name):
                    self._end(wanted, Outcome("not_found"))
                elif not fetcher.addresses.is_shared(ecosystem, name):
                    self._end(wanted, Outcome("unasked", "its name goes to a registry that the index does not read"))
                elif len(faults) >= _FAULTS_IN_A_ROW:
                    self._end(wanted, faults[-1])
                elif fault := await self._visit(harvester, name, wanted):
                    faults.append(fault)
                    self._end(wanted, fault)
                else:
                    faults.clear()

        async with harvesting(ecosystem, address, fetcher.settings, _PATIENCE_SECONDS, rests=fetcher.rests) as one:
            await asyncio.gather(*(work(one) for _ in range(min(one.concurrency, len(packages)))))
        return None

    async def _visit(self, harvester: Harvester, name: str, wanted: list[Wanted]) -> Outcome | None:
        """Returns the fault, if there was one."""
        package, since = harvester.ecosystem.key(name), now()
        visit = Visit(harvester, name, self._held[package])
        try:
            outcomes = await self._answer(visit, wanted, package)
        except (Unavailable, Unusable) as error:
            return _failed(error)
        finally:
            self._keep([event_record(event) for event in visit.events])
            self.harvest.sent |= {event.statement.wanted: event.observed_at for event in visit.events}
        if package not in self._tracked and any(outcome.status == "found" for outcome in outcomes.values()):
            public = is_public(harvester.ecosystem, self._fetcher.addresses)
            versions = tuple(one.version for one in visit.listed.values()) if visit.listing else None
            record = Tracked.model_validate(dict(package._asdict(), since=since, public=public, versions=versions))
            self._keep([Outgoing(Topic.TRACKED, record.key, record.encode())])
            self.harvest.tracked.add(package)
        for one, outcome in outcomes.items():
            self._end([one], outcome)
        if self._bytes > _BATCH_BYTES:  # The pipeline works on these while the rest are fetched.
            batch, self.records, self._bytes = self.records, [], 0
            self.sender.send(batch)
        return None

    async def _answer(self, visit: Visit, wanted: list[Wanted], package: PackageKey) -> dict[Wanted, Outcome]:
        ecosystem = wanted[0].ecosystem
        if self._mode == "again":
            await visit.refetch([one.order for one in wanted])
        whole = self._mode == "every" or not all(one.version for one in wanted)
        if whole:
            await visit.list_versions()
        elif package not in self._tracked:
            with suppress(Unusable):
                await visit.list_versions()
        every = [visit.listed[key].version for key in sorted(visit.listed)[-MOST_VERSIONS:]]
        latest = ecosystem.latest((one.version, one.listed) for one in visit.listed.values())
        versions = {one: every if self._mode == "every" else [one.version or latest or ""] for one in wanted}
        existing = set(map(ecosystem.sort_key, await visit.ensure(v for own in versions.values() for v in own)))
        if whole:
            await visit.restate()
        outcomes = {}
        for one, own in versions.items():
            keys = existing.intersection(map(ecosystem.sort_key, own))
            passing = [miss for key in keys for miss in visit.missing.get(key, ()) if can_pass(miss)]
            wait = seconds_until_useful(passing) if passing else None
            outcomes[one] = Outcome("found" if keys else "not_found", retry_seconds=wait)
        return outcomes

    def _keep(self, records: list[Outgoing]) -> None:
        self.records += records
        self._bytes += sum(record.size for record in records)


def _failed(error: Exception) -> Outcome:
    return Outcome("failed", str(error).rstrip("."))
