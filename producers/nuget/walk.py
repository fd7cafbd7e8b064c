"""Walks the catalog from a cursor, and commits what it fetched together with the cursor's new position."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial

import structlog

from licensestream.producers.nuget.harvest import Harvester, Source
from licensestream.producers.nuget.neighbours import Neighbours
from licensestream.producers.nuget.ordered_pool import OrderedPool
from licensestream.registries.http.client import TooLarge
from licensestream.registries.nuget.catalog import CatalogPages, Item, Mark
from licensestream.registries.nuget.registry import UnusableLeaf
from licensestream.runtime.kafka.sending import Outgoing
from licensestream.runtime.kafka.transactions import Publisher
from licensestream.runtime.rejects import RejectRun
from licensestream.runtime.run import Run
from licensestream.runtime.tasks import first_of
from licensestream.schema.cursors import CatalogCursor
from licensestream.schema.rejects import Reject
from licensestream.schema.topics import Topic

_BATCH_BYTES = 8 * 2**20
_BATCH_SECONDS = 0.5
_LISTED_AHEAD = 4000  # More than a page, so that the next is at hand when this one runs out.

Listed = Item | Reject | Mark | None
"""None ends the walk."""
Fetched = list[Outgoing] | Source | Reject | Mark | None
"""A source stands for a leaf that is too large to be fetched beside others."""

log = structlog.get_logger()


def _weigh(fetched: Fetched) -> int:
    return sum(record.size for record in fetched) if isinstance(fetched, list) else 0


class Walk:
    """Four tasks, each ahead of the next: list, fetch, gather in order, commit.

    It keeps the run's progress and watermark, unless it is a part of some larger work, whose `on_commit` does.
    """

    def __init__(
        self,
        harvester: Harvester,
        publisher: Publisher,
        cursor: CatalogCursor,
        run: Run,
        neighbours: Neighbours | None = None,
        on_commit: Callable[[CatalogCursor], None] | None = None,
    ) -> None:
        self.cursor, self._on_commit = cursor, on_commit
        self._harvester, self._publisher, self._run, self._neighbours = harvester, publisher, run, neighbours
        self._listed: asyncio.Queue[Listed] = asyncio.Queue(_LISTED_AHEAD)
        self._pool = OrderedPool(harvester.settings.concurrency, _weigh)
        self._gathered: list[Outgoing] = []
        self._gathered_bytes = self._leaves = 0
        self._last_mark: tuple[Mark, int, int] | None = None
        """With how many of the gathered records, and of the walk's leaves, lie before it."""
        self._contact = run.contact("catalog", "The server of the NuGet catalog's leaves")
        self._ended = False
        self._due, self._taken = asyncio.Event(), asyncio.Event()

    async def run(self, pages: CatalogPages, *, follow: bool) -> None:
        """Ends at the head that `pages` last saw or, with `follow`, never."""
        try:
            await first_of(self._list(pages, follow), self._fetch(), self._gather(), self._commit())
            if not self._on_commit:
                self._run.total = self._run.done
        finally:
            await self._pool.close()

    async def _entries(self, pages: CatalogPages, follow: bool) -> AsyncIterator[Listed]:
        listed, clock = self.cursor, asyncio.get_running_loop().time
        while True:
            next_poll = clock() + self._harvester.settings.poll_seconds
            entry = None
            async for entry in pages.after(listed, counting=not self._on_commit):
                yield entry
            self._run.checked()
            if isinstance(entry, Mark):
                listed = listed.model_copy(update=entry._asdict())
            if not follow or pages.pages_left == 0:
                break
            await asyncio.sleep(next_poll - clock())
            await pages.await_turn()
            await pages.refresh()
        yield None

    async def _list(self, pages: CatalogPages, follow: bool) -> None:
        async for entry in self._entries(pages, follow):
            if self._neighbours and isinstance(entry, Item):
                self._neighbours.covers(entry.url)
            await self._listed.put(entry)
        await asyncio.Event().wait()  # The last commit ends the walk.

    async def _fetch(self) -> None:
        live_after = self.cursor.live_after
        while True:
            entry = await self._listed.get()
            if isinstance(entry, Item):
                source = Source(entry.url, live_after is not None and entry.commit > live_after, entry.name)
                await self._pool.start(partial(self._harvest, source))
            else:
                self._pool.put(entry)

    async def _harvest(self, source: Source, *, large: bool = False) -> Fetched:
        harvester, registry = self._harvester, self._harvester.registry
        try:
            with self._contact.asking():
                leaf, raw = await (registry.large_leaf if large else registry.usual_leaf)(source.url)
        except TooLarge:
            return source
        except UnusableLeaf as error:
            return harvester.reject(source, error)
        if source.live and leaf.is_late_edit:  # Or an old relicensing would page someone today.
            source = source._replace(live=False)
        records = await harvester.records(source, leaf, raw)
        if self._neighbours and source.live and not leaf.is_delete:
            return await self._neighbours.in_stride(source, leaf) + records
        return records

    async def _gather(self) -> None:
        rejects = RejectRun(self._harvester.settings)
        while True:
            fetched = await self._pool.take()
            if isinstance(fetched, Source):
                fetched = await self._harvest(fetched, large=True)
            if isinstance(fetched, list):
                rejects.end()
                self._keep(fetched)
            elif isinstance(fetched, Reject):
                rejects.add(fetched)
                log.warning("Rejected a leaf", url=fetched.origin, reason=fetched.reason)
                self._keep([Outgoing.of_reject(fetched)])
            elif isinstance(fetched, Mark):
                self._last_mark = fetched, len(self._gathered), self._leaves
            else:
                self._ended = True
            if not self._pool and self._listed.empty():
                self._due.set()
            while self._gathered_bytes > _BATCH_BYTES:
                self._due.set()
                self._taken.clear()
                await self._taken.wait()

    def _keep(self, records: list[Outgoing]) -> None:
        self._gathered += records
        self._gathered_bytes += _weigh(records)
        self._leaves += 1

    async def _commit(self) -> None:
        await self._publish([], self.cursor)  # From here on, --since no longer counts.
        while not self._ended or self._last_mark:
            with suppress(TimeoutError):
                async with asyncio.timeout(_BATCH_SECONDS):
                    await self._due.wait()
            self._due.clear()
            self._run.beat()
            if self._last_mark:
                (mark, count, leaves), self._last_mark = self._last_mark, None
                await self._publish(self._take(count), self.cursor.model_copy(update=mark._asdict()))
                if not self._on_commit:
                    self._run.done = leaves
                self._run.checked()
            elif self._gathered_bytes > _BATCH_BYTES:  # A commit too large to hold. A crash repeats this part of it.
                await self._publish(self._take(len(self._gathered)), self.cursor)
            else:
                await asyncio.to_thread(self._publisher.idle)

    def _take(self, count: int) -> list[Outgoing]:
        taken, self._gathered = self._gathered[:count], self._gathered[count:]
        self._gathered_bytes = _weigh(self._gathered)
        self._taken.set()
        return taken

    async def _publish(self, records: list[Outgoing], cursor: CatalogCursor) -> None:
        too_large = await asyncio.to_thread(self._publisher.publish, records, cursor)
        self.cursor = cursor
        if self._on_commit:
            self._on_commit(cursor)
        else:
            self._run.watermark = cursor.position
        topics = [record.topic for record in records]
        self._run.counts["leaves"] += topics.count(Topic.LEAVES) - too_large
        self._run.counts["rejects"] += topics.count(Topic.REJECTS) + too_large
        self._run.counts["deferred"] += topics.count(Topic.RETRIES)
