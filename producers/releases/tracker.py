"""Asks the tracked packages of one ecosystem for new versions, each at its turn."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, nullcontext
from functools import partial

import structlog

from licensestream.producers.releases.context import Context
from licensestream.producers.releases.harvest import Arrival, Harvester, Visit, event_record
from licensestream.producers.releases.held import Holding, holdings
from licensestream.registries.local.addresses import MANAGERS
from licensestream.registries.polling import Budget, is_digest
from licensestream.registries.releases.protocol import Listed, Unchanged, Unusable
from licensestream.runtime.kafka.sending import Sender
from licensestream.runtime.postgres import Database, tracked
from licensestream.runtime.postgres.progress import is_rebuilding
from licensestream.runtime.postgres.tracked import Due, Heard
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import Ecosystem
from licensestream.schema.releases import ReleaseEvent

_AT_ONCE = 16
_PER_SECOND = 5
"""Packages, unless more are needed to ask for all within half the interval."""
_LONGEST_PAUSE_SECONDS = 30
"""While the registry is down, so that health soon learns that it is back."""
_BYTES_A_VERSION = 3000
"""An estimate of a listing's size."""

log = structlog.get_logger()


def _arrival(ecosystem: Ecosystem, due: Due, held: Holding) -> Callable[[Listed], Arrival]:
    """A version is live if the package lacked it when tracking began. Without that list, if it is above what was."""
    history = set(map(ecosystem.sort_key, due.history or ()))
    floor = b"" if due.history is not None else max((key for key, one in held.items() if not one.live), default=b"\xff")

    def arrival(one: Listed) -> Arrival:
        key = ecosystem.sort_key(one.version)
        return "live" if key > floor and key not in history else None

    return arrival


class Tracker:
    def __init__(self, context: Context, ecosystem: Ecosystem) -> None:
        self._context, self._ecosystem, self._settings = context, ecosystem, context.settings
        self._harvester: Harvester | None = None
        self._sender: Sender | None = None
        self._stack = AsyncExitStack()
        self._contact = context.run.contact(ecosystem.name, f"The registry of the tracked {ecosystem.name} packages")
        self._budget = Budget(self._settings.poll_mb_per_day, partial(context.run.slowed, ecosystem.name))
        self._needless_bytes, self._answered = 0, False

    async def run(self, *, once: bool) -> None:
        """With `once`, each package is asked about once, whether or not it is due."""
        context, interval, began, outages = self._context, self._settings.track_seconds, time.monotonic(), 0
        async with self._stack:
            while True:
                turn = time.monotonic()
                due = await context.in_postgres(partial(self._take, turn - began if once else interval))
                if due:
                    outages = 0 if await self._ask_all(due) else outages + 1
                elif once and due is not None:
                    return
                if outages and once:
                    log.warning("Not every tracked package was asked about", ecosystem=self._ecosystem.name)
                    return
                if not outages:
                    context.run.checked()
                if not due:
                    await context.rest(min(interval / 4, 1))
                elif outages:
                    await context.rest(min(2 ** min(outages, 20), _LONGEST_PAUSE_SECONDS, interval))
                elif not once:
                    count = await context.in_postgres(partial(tracked.count, ecosystem=self._ecosystem.name))
                    pace = turn + len(due) / max(_PER_SECOND, 2 * count / interval) - time.monotonic()
                    await context.rest(max(pace, self._saving()))

    def _saving(self) -> float:
        """How long to wait for the listings that were downloaded only to be found unchanged."""
        size, self._needless_bytes = self._needless_bytes, 0
        why = f"Tracking {self._ecosystem.name} meets a server or a proxy that ignores conditional requests"
        return self._budget.spend(size, why)

    def _take(self, unchecked_seconds: float, db: Database) -> list[Due] | None:
        """None while the database is being rebuilt, and so does not know what is held."""
        return None if is_rebuilding(db) else tracked.take(db, self._ecosystem.name, unchecked_seconds, _AT_ONCE)

    async def _ask_all(self, due: list[Due]) -> bool:
        """Returns False if the registry seems to be down."""
        context = self._context
        held = await context.in_postgres(partial(holdings, packages=[one.package for one in due]))
        try:
            self._harvester = self._harvester or await self._stack.enter_async_context(context.open(self._ecosystem))
        except Refused as error:
            answers = [(self._again(one, error), list[ReleaseEvent]()) for one in due]
        else:
            answers = await asyncio.gather(*(self._ask(self._harvester, one, held[one.package]) for one in due))
        if records := [event_record(event) for _, events in answers for event in events]:
            self._sender = self._sender or Sender(context.kafka, context.run.stage)
            await asyncio.to_thread(self._sender.send, records)
        await context.in_postgres(partial(tracked.note, answers=[heard for heard, _ in answers]))
        context.run.counts.update(tracked=len(due), releases=len(records))
        if failed := [heard for heard, _ in answers if heard.error]:
            log.warning("Tracked packages did not answer", packages=len(failed), cause=failed[0].error)
        return sum(heard.tries > 0 for heard in failed) < _AT_ONCE

    def _again(self, due: Due, error: Exception | None = None) -> Heard:
        seconds = min(self._settings.later_retry_seconds * 2 ** min(due.tries, 30), self._settings.track_seconds)
        if self._contact.fault:
            seconds = min(seconds, _LONGEST_PAUSE_SECONDS)
        return Heard(due.package, None, due.tries + 1, seconds, str(error).replace("\0", "")[:500] if error else None)

    def _bar(self, due: Due) -> str | None:
        """Why this process must not ask: it would give a company's name away, and hear of a namesake."""
        addresses, manager, name = self._context.addresses, MANAGERS[self._ecosystem], due.package.name
        if not addresses.is_shared(self._ecosystem, name):
            return f"{name} now goes to a registry that the index does not read."
        if not due.public and not addresses.is_chosen(self._ecosystem):
            return f"{name} was not found in the public registry. Give the one that has it in {manager.variable}."
        return None

    async def _ask(self, harvester: Harvester, due: Due, held: Holding) -> tuple[Heard, list[ReleaseEvent]]:
        name, incomplete = due.package.name, any(one.pending and not one.deleted for one in held.values())
        if bar := self._bar(due):
            return Heard(due.package, error=bar), []
        visit = Visit(harvester, name, held)
        size = _BYTES_A_VERSION * max(len(held), len(due.history or ()))
        try:
            # One package that keeps failing, while others answer, is no outage.
            with self._contact.asking() if not (due.tries and self._answered) or self._contact.fault else nullcontext():
                listing = await visit.list_versions(None if incomplete else due.validator)
            self._answered = True
            if listing and due.validator and listing.validator == due.validator and not incomplete:
                self._needless_bytes += size
            await visit.take_in(_arrival(self._ecosystem, due, held))
            await visit.restate()
        except Unchanged:
            self._answered = True
            self._needless_bytes += size * is_digest(due.validator)
            return Heard(due.package, due.validator), []
        except (Unavailable, Unusable) as error:
            return self._again(due, error), visit.events
        if visit.lagging or visit.missing:
            return self._again(due), visit.events
        # A listing counts as dealt with only once Postgres shows all of it.
        return Heard(due.package, listing.validator if listing and not visit.events else None), visit.events
