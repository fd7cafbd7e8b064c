"""Has what the index lacks fetched from its registry, within a server's limits."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from licensestream.queries.answers import fetch_log
from licensestream.queries.answers.awaiting import Arrivals, Unanswered
from licensestream.registries.http.rests import Rests
from licensestream.runtime.postgres import Database
from licensestream.schema.identity.purls import Wanted
from licensestream.services.backend import Backend

FETCHES_AT_ONCE = 8

_SERVER_SECONDS = 100
"""The longest that a server fetches for one request."""


class Allowance:
    """So many versions a minute, which may all be taken at once."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self._left, self._at = float(per_minute), time.monotonic()
        self._lock = threading.Lock()

    def take(self, count: int, *, on_credit: bool = False) -> int:
        """Returns how many were granted."""
        with self._lock:
            now = time.monotonic()
            self._left = min(self.per_minute, self._left + (now - self._at) * self.per_minute / 60)
            granted = count if on_credit else max(0, min(count, int(self._left)))
            self._left, self._at = self._left - granted, now
            return granted


class _Source(Protocol):
    def fetch(
        self, db: Database, wanted: Sequence[Wanted], every: bool
    ) -> tuple[dict[Wanted, Unanswered], list[Wanted], int]:
        """What has no answer yet, what does not exist, and how many versions came beyond one for each."""

    def complete(
        self, db: Database, wanted: Sequence[Wanted], seconds: float, horizon: float, on_progress: Callable[[int], None]
    ) -> bool:
        """As `Demand.complete`."""


class Demand:
    """Safe to share between threads."""

    def __init__(self, backend: Backend, per_minute: int | None = None) -> None:
        """A server gives `per_minute`."""
        self._backend, self._seconds = backend, per_minute and _SERVER_SECONDS
        # Whole packages have an allowance of their own, so that advice never starves a build of its verdicts.
        self._allowances = {every: Allowance(per_minute or sys.maxsize) for every in (False, True)}
        self._slots = threading.Semaphore(FETCHES_AT_ONCE)
        self.arrivals, self._rests = Arrivals(backend), Rests()

    def _by_source(self, wanted: Sequence[Wanted]) -> Iterator[tuple[_Source, list[Wanted]]]:
        """Each half is imported only if it is needed, to keep a lookup quick."""
        from licensestream.runtime import logs

        logs.configure(self._backend.config)  # Or the producer would log to standard output.
        if own := [one for one in wanted if one.ecosystem.has_catalog]:
            from licensestream.queries.answers.catalog_demand import CatalogDemand

            yield CatalogDemand(self._backend, self.arrivals, self._rests), own
        if own := [one for one in wanted if not one.ecosystem.has_catalog]:
            from licensestream.queries.answers.release_demand import ReleaseDemand

            yield ReleaseDemand(self._backend, self.arrivals, self._rests, self._seconds), own

    def fetch(self, wanted: Sequence[Wanted], every: bool = False) -> dict[Wanted, Unanswered]:
        """With `every`, all of each package's versions. What is not returned is now indexed, or does not exist."""
        if not self._slots.acquire(blocking=False):
            return dict.fromkeys(wanted, Unanswered("this server is busy with other fetches"))
        try:
            granted = self._allowances[every].take(len(wanted))
            limited = Unanswered("this server has reached its limit of fetches for the minute")
            unanswered = dict.fromkeys(wanted[granted:], limited)
            for source, own in self._by_source(wanted[:granted]):
                with self._backend.database() as db:
                    late, lacking, more = source.fetch(db, own, every)
                    # How many versions a whole package has is known only now.
                    self._allowances[every].take(more, on_credit=True)
                    fetch_log.remember(db, lacking, set(own).difference(late, lacking), every)
                unanswered |= late
            return unanswered
        finally:
            self._slots.release()

    def complete(
        self, wanted: Sequence[Wanted], seconds: float, horizon: float, on_progress: Callable[[int], None]
    ) -> bool:
        """Asks for these versions' pending documents for up to `seconds`, and waits until their verdicts show them.

        Returns whether asking again can help, for a caller who has `horizon` seconds in all.
        """
        if not self._slots.acquire(blocking=False):
            return True
        try:
            granted, before = self._allowances[False].take(len(wanted)), 0
            unfinished = granted < len(wanted)
            for source, own in self._by_source(wanted[:granted]):

                def advance(done: int, before: int = before) -> None:
                    on_progress(before + done)

                with self._backend.database() as db:
                    unfinished |= source.complete(db, own, seconds * len(own) / granted, horizon, advance)
                before += len(own)
            return unfinished
        finally:
            self._slots.release()
