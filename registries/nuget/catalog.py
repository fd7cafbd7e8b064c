"""Reads the catalog's index and pages into one sequence of leaves, marked where a cursor may rest."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import groupby
from operator import attrgetter
from typing import Annotated, Any, NamedTuple, Protocol, TypeVar

import httpx
import structlog
from pydantic import Field

from licensestream.registries.http.client import Busy, Gone, Http, Misconfigured, TooLarge, shown
from licensestream.registries.nuget.service import MAX_LISTING_BYTES
from licensestream.registries.nuget.settings import NuGetSettings
from licensestream.registries.polling import Polling
from licensestream.schema.cursors import CatalogCursor
from licensestream.schema.errors import Unavailable
from licensestream.schema.record import Model, explain, parse
from licensestream.schema.rejects import EXCERPT_BYTES, Reject
from licensestream.schema.timestamps import BEGINNING, Timestamp

_COMMIT = attrgetter("commit")
_LONGEST_PAUSE_SECONDS = 10

log = structlog.get_logger()
T = TypeVar("T")


class Item(Model):
    """A page's entry for one leaf."""

    url: str = Field(alias="@id")
    commit: Timestamp = Field(alias="commitTimeStamp")
    name: str | None = Field(None, alias="nuget:id")


class Summary(Model):
    """The index's entry for one page. It can be wrong about the page's last commit."""

    url: str = Field(alias="@id")
    commit: Timestamp = Field(alias="commitTimeStamp")
    count: int = 0


class _Index(Model):
    items: tuple[Summary, ...]
    commit: Timestamp = Field(BEGINNING, alias="commitTimeStamp")


class _Page(Model):
    items: tuple[Annotated[Item | Any, Field(union_mode="left_to_right")], ...]


class Mark(NamedTuple):
    """Everything up to this commit has been listed."""

    position: str
    pages: int


class Contact(Protocol):
    def asking(self) -> AbstractContextManager[None]: ...


class Progress(Protocol):
    """The part of a stage's run that the reader keeps up to date."""

    stage: str
    total: int

    def beat(self) -> None: ...

    def contact(self, name: str, title: str) -> Contact: ...


async def _rest(run: Progress, seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        run.beat()
        await asyncio.sleep(min(left, 1))


async def _insist(url: str, ask: Callable[[], Awaitable[T]], run: Progress, patience: float) -> T:
    """Nothing can take the place of an index or a page, so any fault in one is waited out."""
    deadline, pause, contact = time.monotonic() + patience, 0.05, run.contact("catalog", "The NuGet catalog")
    while True:
        run.beat()
        wait, lasting = pause, False
        with suppress(Unavailable), contact.asking():
            try:
                return await ask()
            except (Gone, TooLarge, Unavailable, ValueError) as error:
                cause = explain(error) if isinstance(error, ValueError) else str(error)
                wait = max(pause, error.seconds if isinstance(error, Busy) else 0)
                lasting = isinstance(error, Misconfigured)
                raise Unavailable(f"{shown(url)} failed ({cause})") from None
        if lasting and patience < math.inf:
            raise Misconfigured(f"{shown(url)} cannot be asked: {cause}.")
        if time.monotonic() + wait - pause > deadline:
            raise Unavailable(f"The catalog did not serve {shown(url)} ({cause}). Run again later to resume.")
        if wait > 1:
            log.warning("Waiting for the catalog", url=shown(url), cause=cause)
        await _rest(run, wait)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


async def await_service(http: Http, index: str, run: Progress) -> None:
    """Returns once the service index, which is small, gives any answer that is no passing fault."""

    async def ask() -> None:
        with suppress(Gone, TooLarge):
            await http.read(index, limit=MAX_LISTING_BYTES)

    await _insist(index, ask, run, math.inf)


class CatalogPages:
    """`patience` is how long to wait for a document that is missing or unreadable."""

    def __init__(
        self, http: Http, url: str, settings: NuGetSettings, run: Progress, patience: float, max_pages: int | None
    ) -> None:
        self.head = BEGINNING
        self.pages_left = max_pages
        self._http, self._url, self._settings, self._run, self._patience = http, url, settings, run, patience
        self._response: httpx.Response | None = None
        self._pages: list[Summary] = []
        self._spent: tuple[Summary, str] | None = None
        """A page, and a position after which it has nothing."""
        self.polling: Polling | None = None

    @property
    def summaries(self) -> Sequence[Summary]:
        """In the order of their last commits."""
        return self._pages

    async def refresh(self) -> None:
        """Reads the index, if it has changed."""

        def read(response: httpx.Response) -> None:
            before = self.head, self._pages
            if response is not self._response:
                index = parse(_Index, response.content)
                self._pages = sorted(index.items, key=lambda page: (page.commit, len(page.url), page.url))
                self.head = max([index.commit, *map(_COMMIT, self._pages[-1:])])
                self._response = response
                if self.polling:
                    self.polling.downloaded(len(response.content), news=(self.head, self._pages) != before)
            elif self.polling:
                self.polling.not_modified()

        await self._insist(self._url, read, self._response)

    async def await_turn(self) -> None:
        """Waits while polling is slowed. The service index is asked meanwhile, so that an outage still shows."""
        while self.polling and (left := self.polling.seconds_left):
            await _rest(self._run, min(left, _LONGEST_PAUSE_SECONDS))
            if self.polling.seconds_left:
                await await_service(self._http, self._settings.nuget_index, self._run)

    async def after(self, cursor: CatalogCursor, *, counting: bool = True) -> AsyncIterator[Item | Reject | Mark]:
        """What follows `cursor`, in commit order, up to its end or to the head that the index last gave.

        With `counting`, the leaves are added to the run's total.
        """
        # A page can be newer than the index, and then the rest of its last commit may be on a page not yet listed.
        end = min(cursor.end or self.head, self.head)
        known = len(self._pages) if cursor.pages is None else cursor.pages
        newcomer = self._by_age(known) if known < len(self._pages) else None
        if end <= cursor.position and not newcomer:
            return
        pages = self._from(cursor.position, newcomer)
        # The first two pages may lie mostly behind the cursor, so they count only once they are read.
        estimates = {page.url: page.count for page in pages[2:] if page.commit <= end}
        if counting:
            self._run.total += sum(estimates.values())
        held: dict[str, Item] = {}
        # The order of pages that end in the same commit is unknown, so they are read together.
        for _, together in groupby(pages, _COMMIT):
            listed: list[Item] = []
            wanted: dict[str, Item] = {}
            for page in together:
                items, rejects = await self._read(page)
                after = cursor.start if page is newcomer else cursor.position
                fresh = {item.url: item for item in items if after < item.commit <= end}
                if counting:
                    self._run.total += len(fresh.keys() - held.keys()) - estimates.get(page.url, 0)
                listed += items
                wanted |= fresh
                for reject in rejects if fresh or page.commit > cursor.position else ():
                    yield reject
                if page is not self._pages[-1] and all(item.commit <= cursor.position for item in items):
                    self._spent = page, cursor.position
                if fresh and self.pages_left:
                    self.pages_left -= 1
                    if not self.pages_left:
                        end = max(map(_COMMIT, fresh.values()))
            if not listed:
                continue
            # Pages overlap, so an item is safe only once the next page is seen to begin after it.
            floor = min(map(_COMMIT, listed))
            for entry in self._marked([held.pop(url) for url in list(held) if held[url].commit < floor], cursor):
                yield entry
            held |= wanted
            if floor > end:
                break
        for entry in self._marked([item for item in held.values() if item.commit <= end], cursor):
            yield entry
        yield Mark(max(end, cursor.position), len(self._pages))

    def _by_age(self, number: int) -> Summary:
        return sorted(self._pages, key=lambda page: (len(page.url), page.url))[number]

    def _from(self, position: str, newcomer: Summary | None) -> list[Summary]:
        """The pages that end after `position`, and the one before them, in case it ends later than the index says."""
        pages = self._pages
        first = next((n for n, page in enumerate(pages) if page.commit > position or page is newcomer), len(pages))
        spent = self._spent[0] if self._spent and self._spent[1] <= position else None
        return pages[first:] if not first or pages[first - 1] == spent else pages[first - 1 :]

    def _marked(self, items: Iterable[Item], cursor: CatalogCursor) -> Iterator[Item | Mark]:
        for commit, together in groupby(sorted(items, key=attrgetter("commit", "url")), _COMMIT):
            yield from together
            if commit > cursor.position:
                yield Mark(commit, len(self._pages))

    async def _read(self, page: Summary) -> tuple[list[Item], list[Reject]]:
        stale_since = 0.0

        def read(response: httpx.Response) -> tuple[list[Item], list[Reject]]:
            nonlocal stale_since
            entries = parse(_Page, response.content).items
            items = [entry for entry in entries if isinstance(entry, Item)]
            # A cache can serve a page as it was before the index was written. Only the newest pages can be that young.
            behind = len(items) == len(entries) and max(map(_COMMIT, items), default=BEGINNING) < page.commit
            young = behind and page in self._pages[-3:]
            wait = self._settings.outage_seconds if young else self._settings.missing_leaf_seconds
            if behind or len(entries) < page.count:
                stale_since = stale_since or time.monotonic()  # An outage before it does not count.
                if time.monotonic() - stale_since < wait:
                    raise ValueError("it is older than the index says")
                log.warning("Taking a page that holds less than the index says", url=shown(page.url))
            reason = "a page lists an item without a readable @id or commitTimeStamp"
            return items, [
                Reject(stage=self._run.stage, origin=page.url, reason=reason, excerpt=str(entry)[:EXCERPT_BYTES])
                for entry in entries
                if not isinstance(entry, Item)
            ]

        return await self._insist(page.url, read)

    async def _insist(self, url: str, read: Callable[[httpx.Response], T], known: httpx.Response | None = None) -> T:
        async def ask() -> T:
            return read(await self._http.get_if_changed(url, known, limit=MAX_LISTING_BYTES))

        return await _insist(url, ask, self._run, self._patience)
