"""Walks a past range of the catalog, share by share, beside any other process that was given the same range."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

import structlog

from licensestream.producers.nuget.catalog import is_cursor, with_catalog
from licensestream.producers.nuget.harvest import Harvester
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.producers.nuget.shares import Shares
from licensestream.producers.nuget.walk import Walk
from licensestream.registries.nuget.catalog import CatalogPages
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.sending import Outgoing
from licensestream.runtime.kafka.transactions import CursorTable, Publisher
from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.claims import Claim, claiming
from licensestream.runtime.run import Run
from licensestream.runtime.ticking import ticking
from licensestream.schema.cursors import LIVE_CURSOR, CatalogCursor
from licensestream.schema.errors import Fenced, Unavailable
from licensestream.schema.timestamps import BEGINNING
from licensestream.schema.topics import Topic

_WAIT_SECONDS = 0.25
_PROGRESS_SECONDS = 2

log = structlog.get_logger()


def backfill(
    kafka: Kafka,
    database: Callable[[], Database],
    settings: CatalogSettings,
    run: Run,
    start: str = BEGINNING,
    end: str | None = None,
) -> None:
    """Publishes the commits after `start` and up to `end` as history. The same range resumes where it stopped.

    Without an `end`, it stops where the live cursor began, or else at the head. Unless it is stopped or has had its
    `max_pages`, it returns only when every share is done, whoever took it.
    """
    name = f"nuget/backfill/{start}/{end or 'open'}"
    with (
        closing(CursorTable(kafka, run, is_cursor)) as table,
        claiming(database, kafka.session_timeout_seconds) as claim,
    ):
        live = table.settled().get(LIVE_CURSOR)

        async def work(harvester: Harvester, pages: CatalogPages) -> None:
            last = end or (CatalogCursor.model_validate_json(live).start if live else pages.head)
            shares = Shares(name, start, min(last, pages.head), pages.summaries)
            await _Worker(kafka, table, claim, shares, harvester, pages, run).work()

        with_catalog(settings, run, work, bounded=True)


class _Worker:
    """Postgres's lock says who should walk a share. Kafka's fence, by the share's name, says who can."""

    def __init__(
        self,
        kafka: Kafka,
        table: CursorTable,
        claim: Claim,
        shares: Shares,
        harvester: Harvester,
        pages: CatalogPages,
        run: Run,
    ) -> None:
        self._kafka, self._table, self._claim, self._shares = kafka, table, claim, shares
        self._harvester, self._pages, self._run = harvester, pages, run
        self._stored: dict[str, CatalogCursor] = {}
        self._noting = threading.Lock()

    async def work(self) -> None:
        with ticking(_PROGRESS_SECONDS, self._look_quietly, patience=1):
            await asyncio.to_thread(self._look_quietly)
            waited = False
            while self._pages.pages_left != 0 and (left := self._shares.unfinished(self._stored)):
                if name := await self._take([share.name for share in left]):
                    await self._walk_or_yield(name)
                    continue
                if not waited:
                    log.info("Waiting for the shares that other processes hold", shares=len(left))
                waited = True
                await asyncio.sleep(_WAIT_SECONDS)
                self._learn(await asyncio.to_thread(self._table.latest))
                self._run.beat()
        self._note()

    async def _take(self, names: list[str]) -> str | None:
        deadline = time.monotonic() + self._harvester.settings.outage_seconds
        while True:
            self._run.beat()
            try:
                return await asyncio.to_thread(self._claim.take, names)
            except Unavailable as error:
                if time.monotonic() > deadline:
                    raise Unavailable(f"{error} Check it, and run again to resume.") from error
            await asyncio.sleep(_WAIT_SECONDS)

    async def _walk_or_yield(self, name: str) -> None:
        try:
            await self._walk(name)
        except Fenced:
            if await asyncio.to_thread(self._claim.held):  # The rival takes no part in our locks.
                raise
            log.warning("Another process took over a share", share=name)

    async def _walk(self, name: str) -> None:
        with await asyncio.to_thread(Publisher, self._kafka, name, self._run) as publisher:
            self._learn(await asyncio.to_thread(self._table.settled))
            if cuts := self._shares.cut(self._stored):  # Until then there is one share, and this process has it.
                records = [Outgoing(Topic.CURSORS, cut.name.encode(), cut.encode()) for cut in cuts]
                await asyncio.to_thread(publisher.publish, records)
                self._note(*cuts)
            for share in self._shares.unfinished(self._stored):
                if share.name == name:
                    walk = Walk(self._harvester, publisher, share, self._run, on_commit=self._note)
                    await walk.run(self._pages, follow=False)

    def _look_quietly(self) -> None:
        with suppress(Unavailable):  # The walk tells of it.
            self._learn(self._table.latest())

    def _learn(self, values: dict[str, bytes]) -> None:
        self._note(*map(CatalogCursor.model_validate_json, values.values()))

    def _note(self, *cursors: CatalogCursor) -> None:
        """A reader can be behind this process's own commits, so a cursor never moves back."""
        with self._noting:
            stored = dict(self._stored)
            for one in cursors:
                stored[one.name] = max(one, stored.get(one.name, one), key=lambda at: (at.position, at.pages or 0))
            self._stored = stored
            self._run.done, self._run.total, self._run.watermark = self._shares.progress(stored)
