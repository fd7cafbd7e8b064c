"""Follows the feed of npm or PyPI. The cursor, with the packages that are put off, commits with the events."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Literal, NamedTuple

import structlog

from licensestream.producers.releases.context import Context
from licensestream.producers.releases.harvest import Arrival, Harvester, Visit, can_be_stored, event_record
from licensestream.producers.releases.held import Holding, holdings
from licensestream.producers.releases.seeking import position_at
from licensestream.registries.http.insisting import can_pass
from licensestream.registries.polling import Polled, Polling
from licensestream.registries.releases.protocol import Changed, ChangeFeed, Listed, Unusable
from licensestream.runtime.kafka.sending import Outgoing
from licensestream.runtime.kafka.transactions import Publisher
from licensestream.schema.cursors import FeedCursor, Waiting
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.rejects import Reject
from licensestream.schema.timestamps import BEGINNING, from_datetime, now, to_datetime

MOST_WAITING = 500
"""With so many packages put off, the feed is read no further until some have answered."""

_PACKAGES_AT_ONCE = 100
_TRANSACTION_BYTES = 16 * 2**20
_FEED_DELAY = timedelta(days=1)
"""How long after its upload a feed may name a version."""
_HEAD_SECONDS = 300
_PAUSE_SECONDS = 5
_LONGEST_WAIT_SECONDS = 6 * 3600
_LAST_PAUSES = (0, 1, 2, 4, 8, 15, 30)
"""How a run that has an end sees passing faults through."""
_TRIES = {"absent": 4, "stale": 9}
"""At the default pace these last a minute, and longer than a registry's cache of a listing."""

log = structlog.get_logger()


class _Trouble(NamedTuple):
    kind: Literal["fault", "stale", "absent", "documents", "unusable"]
    detail: str = ""
    passing: bool = False


def arrival(cursor: FeedCursor, position: int, version: Listed) -> Arrival:
    """How a version enters the index when the feed names its package at `position`."""
    in_live_part = position > cursor.live_after
    if version.uploaded is None:  # A bare proxy tells no times, and an old relicensing must not page anybody.
        return "history"
    recent = from_datetime(to_datetime(cursor.began_at) - _FEED_DELAY) if in_live_part else cursor.began_at
    return "live" if version.uploaded > recent else "history" if version.uploaded > cursor.uploaded_after else None


def _steps(page: Sequence[Changed]) -> Iterator[tuple[dict[str, Waiting], int]]:
    """Some packages and the position that they reach. One that the page names twice is asked about once, for both."""
    last = {entry.name: entry.position for entry in page}
    revisions = {entry.name: entry.revision for entry in page if entry.revision}
    step, due = dict[str, Waiting](), now()
    for entry in page:
        if position := last.pop(entry.name, None):
            step[entry.name] = Waiting(position=position, revision=revisions.get(entry.name), due=due)
        if len(step) == _PACKAGES_AT_ONCE or entry is page[-1]:
            yield step, entry.position
            step = {}


class Follower:
    def __init__(self, context: Context, harvester: Harvester, feed: ChangeFeed, publisher: Publisher) -> None:
        self._context, self._harvester, self._feed, self._publisher = context, harvester, feed, publisher
        self._ecosystem, self._settings = harvester.ecosystem, context.settings
        self._slots = asyncio.Semaphore(harvester.concurrency)
        self._troubles: dict[str, _Trouble] = {}
        self._answered_at = self._head_at = float("-inf")
        self._cursor: FeedCursor
        name, settings = self._ecosystem.name, self._settings
        self._contact = context.run.contact(name, f"The feed of {name}")
        self._registry = context.run.contact(name, f"The registry behind the feed of {name}")
        if isinstance(feed, Polled):
            title, tell = f"The list of projects of {name}", partial(context.run.slowed, f"{name}_feed")
            feed.polling = Polling(title, settings.poll_seconds, settings.poll_mb_per_day, tell)

    async def run(self, name: str, *, once: bool) -> None:
        """With `once`, returns when the topic holds what the feed had at the start."""
        stored = (await asyncio.to_thread(self._publisher.cursors)).get(name)
        cursor = None
        with suppress(ValueError):
            cursor = FeedCursor.model_validate_json(stored or b"")
        if stored and not cursor:
            raise Refused(f"The cursor {name} is damaged. Delete its record from the cursors topic to start anew.")
        end = await self._begin(name, cursor, once=once)
        while not once or len(self._cursor.waiting) < MOST_WAITING or await self._see_through():
            await self._retry(now())
            if len(self._cursor.waiting) >= MOST_WAITING:
                await self._idle()
                continue
            page = await self._page(once=once)
            read_whole = await self._read(page)
            if once and read_whole and (not page or self._cursor.position >= end):
                await self._see_through()
                return await self._note_end()
            if not page:
                await self._note_end()
                await self._idle()
                if time.monotonic() - self._head_at > _HEAD_SECONDS:
                    await self._begin(name, self._cursor, once=once)
        raise Unavailable(f"{MOST_WAITING} packages that the {self._ecosystem.name} feed named have not appeared.")

    async def _patiently(self, error: Unavailable, *, once: bool) -> None:
        if once:
            raise error
        log.warning("Waiting for the feed", ecosystem=self._ecosystem.name, cause=str(error))
        await self._context.rest(max(self._settings.poll_seconds, _PAUSE_SECONDS))

    async def _page(self, *, once: bool) -> list[Changed]:
        while True:
            try:
                with self._contact.asking():
                    page = await self._feed.after(self._cursor.position)
            except Unavailable as error:
                await self._patiently(error, once=once)
            else:
                self._context.run.checked()
                return page

    async def _begin(self, name: str, cursor: FeedCursor | None, *, once: bool) -> int:
        """Commits where to start, unless `cursor` still fits the feed. Returns the feed's head."""
        began_at, head, since = now(), None, self._settings.since
        while head is None:
            try:
                with self._contact.asking():
                    head, self._head_at = await self._feed.head(), time.monotonic()
            except Unavailable as error:
                await self._patiently(error, once=once)
        records = []
        if cursor and head < 0.9 * cursor.position:  # A head trails its feed, but never by so much.
            reason = f"The {self._ecosystem.name} feed ends at {head:,}, far below the cursor's {cursor.position:,}"
            if not since:
                raise Refused(
                    f"{reason}: it was reset, or is another feed. Give --since all to read it from its beginning, "
                    "or a date to begin there."
                )
            reject = Reject(stage=self._context.run.stage, origin=name, reason=f"{reason}, so it was begun anew.")
            records, cursor = [Outgoing.of_reject(reject)], None
        if cursor is None:
            position = 0 if since else head
            if since and since != BEGINNING:
                position = await position_at(since, head, self._feed, self._harvester.registry)
            cursor = FeedCursor(
                name=name,
                position=position,
                began_at=began_at,
                live_after=head,
                uploaded_after=since or from_datetime(to_datetime(began_at) - _FEED_DELAY),
                caught_up_at=began_at,
            )
        await self._commit(records, cursor)
        return head

    async def _note_end(self) -> None:
        if datetime.now(UTC) - to_datetime(self._cursor.caught_up_at) > timedelta(minutes=1):
            await self._commit([], self._cursor.model_copy(update={"caught_up_at": now()}))

    async def _idle(self) -> None:
        await asyncio.to_thread(self._publisher.idle)
        await self._context.rest(self._settings.poll_seconds)

    async def _read(self, page: Sequence[Changed]) -> bool:
        """False if it stopped because too many packages are waiting."""
        for packages, position in _steps(page):
            await self._step(packages, position)
            await self._retry(now())
            if len(self._cursor.waiting) >= MOST_WAITING:
                return False
        return True

    async def _retry(self, due_by: str) -> None:
        if due := {name: one for name, one in self._cursor.waiting.items() if one.due <= due_by}:
            await self._step(due, self._cursor.position)

    async def _see_through(self) -> bool:
        """Asks again at once for what may pass. Returns whether there is room to read on."""
        for pause in _LAST_PAUSES:
            unknown = _Trouble("fault", passing=True)  # Put off by an earlier run.
            due = {n: one for n, one in self._cursor.waiting.items() if self._troubles.get(n, unknown).passing}
            if not due:
                break
            await self._context.rest(pause)
            await self._step(due, self._cursor.position)
        if faults := [(name, one.detail) for name, one in self._troubles.items() if one.kind == "fault"]:
            raise Unavailable(f"Could not fetch {self._ecosystem.purl(faults[0][0])}: {faults[0][1]}")
        return len(self._cursor.waiting) < MOST_WAITING

    async def _step(self, packages: Mapping[str, Waiting], position: int) -> None:
        ecosystem, context, waiting = self._ecosystem, self._context, dict(self._cursor.waiting)
        asked = {name: one for name, one in packages.items() if context.addresses.is_shared(ecosystem, name)}
        keys = [ecosystem.key(name) for name in asked if can_be_stored(name)]
        held = await context.in_postgres(partial(holdings, packages=keys))
        visits = await asyncio.gather(*(self._visit(n, one, held.get(ecosystem.key(n))) for n, one in asked.items()))
        records: list[Outgoing] = []
        for name in packages:
            waiting.pop(name, None)
            self._troubles.pop(name, None)
        for (name, entry), (events, trouble) in zip(asked.items(), visits, strict=True):
            records += events
            if trouble and (later := self._later(entry, trouble, len(waiting))):
                waiting[name], self._troubles[name] = later, trouble
            elif trouble and trouble.detail:
                origin, package = f"{self._cursor.name}/{entry.position}", ecosystem.key(name[:600]).stored
                reject = Reject(stage=context.run.stage, origin=origin, reason=trouble.detail, package=package)
                records.append(Outgoing.of_reject(reject))
                context.run.counts["rejects"] += 1
            context.run.counts["releases"] += len(events)
        await self._commit(records, self._cursor.model_copy(update={"position": position, "waiting": waiting}))

    def _later(self, entry: Waiting, trouble: _Trouble, waiting: int) -> Waiting | None:
        """None to give up. A pending document stays flagged in its verdict, so it may make room for the rest."""
        most = _TRIES.get(trouble.kind, self._settings.later_retries)
        if trouble.kind == "unusable" or (trouble.kind in ("documents", "absent") and waiting > MOST_WAITING // 2):
            return None
        # While the registry answers for no package at all, none uses its tries up.
        in_outage = trouble.kind == "fault" and time.monotonic() - self._answered_at > _HEAD_SECONDS
        if entry.tries >= most and not in_outage:
            return None
        longest = _HEAD_SECONDS if in_outage else _LONGEST_WAIT_SECONDS
        wait = timedelta(seconds=min(self._settings.later_retry_seconds * 2**entry.tries, longest))
        tries = min(entry.tries + 1, 6) if in_outage else entry.tries + 1
        return entry.model_copy(update={"tries": tries, "due": from_datetime(datetime.now(UTC) + wait)})

    async def _visit(self, name: str, entry: Waiting, held: Holding | None) -> tuple[list[Outgoing], _Trouble | None]:
        if held is None:
            return [], _Trouble("unusable", "The name is too long, or holds a control character.")
        async with self._slots:
            visit = Visit(self._harvester, name, held, last_try=entry.tries >= self._settings.later_retries)
            try:
                trouble = await self._look(visit, entry)
                self._answered_at = time.monotonic()
            except Unavailable as error:
                trouble = _Trouble("fault", str(error), passing=True)
            except Unusable as error:
                trouble = _Trouble("unusable", str(error))
        self._context.run.beat()
        return [event_record(event) for event in visit.events], trouble

    async def _look(self, visit: Visit, entry: Waiting) -> _Trouble | None:
        # One package that keeps failing, while others answer, is no outage.
        with self._registry.asking() if not entry.tries or self._registry.fault else nullcontext():
            listing = await visit.list_versions()
        await visit.take_in(partial(arrival, self._cursor, entry.position))
        await visit.restate()
        if listing is None:  # Deleted, or so new that the registry lacks it.
            return _Trouble("absent") if entry.position > self._cursor.live_after else None
        if listing.revision is not None and listing.revision < (entry.revision or 0):
            return _Trouble("stale", "The registry never showed the change that its feed announced.", passing=True)
        if visit.lagging:
            return _Trouble("stale", "The registry lists a version that it does not serve.")
        missing = [miss for own in visit.missing.values() for miss in own]
        return _Trouble("documents", passing=any(map(can_pass, missing))) if missing else None

    async def _commit(self, records: list[Outgoing], cursor: FeedCursor) -> None:
        """What is too much for one transaction goes ahead of the cursor, so a crash can only repeat it."""
        part: list[Outgoing] = []
        size = 0
        for record in records:
            if part and size + record.size > _TRANSACTION_BYTES:
                await asyncio.to_thread(self._publisher.publish, part)
                part, size = [], 0
            part.append(record)
            size += record.size
        await asyncio.to_thread(self._publisher.publish, part, cursor)
        self._cursor, self._context.run.watermark = cursor, f"{cursor.name}/{cursor.position}"
