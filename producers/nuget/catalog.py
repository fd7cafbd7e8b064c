"""The catalog producer: where it starts, and what runs beside its walk."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial

import structlog

from licensestream.producers.nuget.harvest import Harvester, harvesting
from licensestream.producers.nuget.neighbours import Neighbours
from licensestream.producers.nuget.retries import RetryLane
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.producers.nuget.walk import Walk
from licensestream.registries.http.client import Http, shown
from licensestream.registries.nuget.catalog import CatalogPages, await_service
from licensestream.registries.polling import Polling
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.transactions import Publisher
from licensestream.runtime.run import Run
from licensestream.runtime.tasks import first_of, run_until_stopped
from licensestream.schema.cursors import LIVE_CURSOR, CatalogCursor
from licensestream.schema.errors import Refused
from licensestream.schema.timestamps import BEGINNING, from_datetime, to_datetime

FIRST_RUN = timedelta(days=1)
LIVE_SPAN = timedelta(days=7)

log = structlog.get_logger()


def produce_nuget(kafka: Kafka, settings: CatalogSettings, run: Run, *, once: bool) -> None:
    """Follows the catalog until the run is stopped. With `once`, ends at the head that it first sees."""
    with Publisher(kafka, LIVE_CURSOR, run) as publisher:
        stored = _stored(publisher).get(LIVE_CURSOR)
        if stored and settings.since and settings.since < stored.start:
            log.warning("--since is ignored, because there is a cursor. `licensestream backfill` walks the past")

        async def work(harvester: Harvester, pages: CatalogPages) -> None:
            cursor = stored or _first_cursor(settings.since, pages.head)
            log.info("Following the catalog", after=cursor.position, head=pages.head)
            registered = harvester.registry.resources.registrations
            neighbours = Neighbours(harvester, cursor.start) if registered and cursor.start > BEGINNING else None
            lane = RetryLane(kafka, harvester, neighbours, run)

            async def walk() -> None:
                await Walk(harvester, publisher, cursor, run, neighbours).run(pages, follow=not once)
                lane.finish()
                await asyncio.Event().wait()

            await first_of(walk(), lane.run())

        with_catalog(settings, run, work, bounded=once or settings.max_pages is not None)


def with_catalog(
    settings: CatalogSettings, run: Run, work: Callable[[Harvester, CatalogPages], Awaitable[None]], *, bounded: bool
) -> None:
    patience = settings.outage_seconds if bounded else math.inf

    async def connected() -> None:
        if not bounded:  # Opening the registry would wait as long, but tell health nothing.
            async with Http(settings, on_wait=run.beat) as http:
                await await_service(http, settings.nuget_index, run)
        async with harvesting(settings, run.stage, patience, run.beat) as harvester:
            if (catalog := harvester.registry.resources.catalog) is None:
                raise Refused(
                    f"The feed {shown(settings.nuget_index)} has no catalog. "
                    "Set LICENSESTREAM_NUGET_INDEX to nuget.org's index, or to a mirror of it."
                )
            pages = CatalogPages(harvester.registry.http, catalog, settings, run, patience, settings.max_pages)
            tell = partial(run.slowed, "catalog")
            pages.polling = Polling("The catalog's index", settings.poll_seconds, settings.poll_mb_per_day, tell)
            await pages.refresh()
            await work(harvester, pages)

    run_until_stopped(run, connected())


def is_cursor(value: bytes) -> bool:
    try:
        CatalogCursor.model_validate_json(value)
    except ValueError:
        return False
    return True


def _stored(publisher: Publisher) -> dict[str, CatalogCursor]:
    return {name: CatalogCursor.model_validate_json(value) for name, value in publisher.cursors(is_cursor).items()}


def _first_cursor(since: str | None, head: str) -> CatalogCursor:
    """Counted back from the catalog's head, so that a mirror that lags, or a wrong clock, skips nothing."""
    newest = min(to_datetime(head), datetime.now(UTC))

    def before(span: timedelta) -> str:
        return from_datetime(newest - span) if newest.year > 1 else BEGINNING

    start = since or before(FIRST_RUN)
    return CatalogCursor(name=LIVE_CURSOR, start=start, position=start, live_after=max(start, before(LIVE_SPAN)))
