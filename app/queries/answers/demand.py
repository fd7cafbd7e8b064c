"""Has what the index lacks fetched from nuget.org, and waits until it has come down the pipeline."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.producers.spdx.settings import SpdxSettings
from licensestream.queries import rows, rules
from licensestream.queries.answers import fetch_log
from licensestream.registries.http.rests import Rests
from licensestream.runtime.postgres import Database
from licensestream.runtime.run import Run
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.nuget import version_key
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.timestamps import to_ticks
from licensestream.schema.verdicts import FETCH_PENDING
from licensestream.services.backend import Backend

PIPELINE_SECONDS = 60
FETCHES_AT_ONCE = 8

_ONE_TRY_SECONDS = 10


class Unanswered(NamedTuple):
    why: str
    failed: bool = False
    """False if the answer is only delayed."""


class _Awaited(NamedTuple):
    """How a version's row shows that an event has arrived. By default, it only has to be there."""

    other_than_offset: int = -1
    from_commit: int = -(2**63)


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


class Demand:
    """Safe to share between threads."""

    def __init__(self, backend: Backend, per_minute: int = sys.maxsize) -> None:
        self._backend = backend
        # Whole packages have an allowance of their own, so that advice never starves a build of its verdicts.
        self._allowances = {every: Allowance(per_minute) for every in (False, True)}
        self._slots = threading.Semaphore(FETCHES_AT_ONCE)
        self._lock, self._stages, self._waiting = threading.Lock(), ExitStack(), 0
        self._rests = Rests()

    def fetch(self, wanted: Sequence[Wanted], every: bool = False) -> dict[Wanted, Unanswered]:
        """With `every`, all of each package's versions. What is not returned is now indexed, or does not exist."""
        if not self._slots.acquire(blocking=False):
            return dict.fromkeys(wanted, Unanswered("this server is busy with other fetches"))
        try:
            granted = self._allowances[every].take(len(wanted))
            limited = Unanswered("this server has reached its limit of fetches for the minute")
            unanswered = dict.fromkeys(wanted[granted:], limited)
            if granted:
                with self._backend.database() as db:
                    unanswered |= self._fetch(db, wanted[:granted], every)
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
            granted = self._allowances[False].take(len(wanted))
            with self._backend.database() as db:
                sent, unfinished = self._complete(db, wanted[:granted], seconds, horizon, on_progress)
                return bool(self._wait(db, sent)) or unfinished or granted < len(wanted)
        finally:
            self._slots.release()

    def _complete(
        self, db: Database, wanted: Sequence[Wanted], seconds: float, horizon: float, on_progress: Callable[[int], None]
    ) -> tuple[dict[Wanted, _Awaited], bool]:
        """Returns what was sent, and whether the time ran out."""
        found = rows.find_rows(db, wanted, "v.source_partition, v.source_offset, v.flags")
        places = {one: (row[0], row[1]) for one, row in found.items() if one.version and FETCH_PENDING in row[2]}
        if not places:
            return {}, False
        from licensestream.producers.nuget.completion import complete
        from licensestream.runtime import logs

        logs.configure(self._backend.config)
        kafka, distinct = self._backend.kafka, set(places.values())
        settings = self._backend.config.get(CatalogSettings)
        try:
            done = complete(
                kafka, settings, distinct, self._rests, seconds=seconds, horizon=horizon, on_progress=on_progress
            )
        except Unavailable as error:
            logging.getLogger(__name__).warning("Pending documents stay pending: %s", error)
            return {}, False
        changed = (one for one in places if version_key(one.name, one.version or "") in done.changed)
        return {one: _Awaited(other_than_offset=places[one][1]) for one in changed}, bool(done.unfinished)

    def _fetch(self, db: Database, wanted: Sequence[Wanted], every: bool) -> dict[Wanted, Unanswered]:
        from licensestream.producers.nuget.demand import Want, fetch_packages
        from licensestream.runtime import logs

        logs.configure(self._backend.config)  # Or the producer would log to standard output.
        # The stored event is completed, not fetched anew, so that it keeps the documents that it has.
        awaited, _ = self._complete(db, wanted, _ONE_TRY_SECONDS, 0, lambda _done: None)
        have = rows.listed_states(db, (one.key for one in wanted))
        wants = {one: Want(one.name, one.version, every) for one in wanted}
        seconds = min(30 + len(wanted) / 20, 100)
        settings = self._backend.config.get(CatalogSettings)
        answered = fetch_packages(
            self._backend.kafka, settings, wants.values(), have=have, listed=have, seconds=seconds, rests=self._rests
        )
        outcomes = {one: answered[want] for one, want in wants.items()}
        sent: dict[Wanted, set[Wanted]] = {}
        for one, outcome in outcomes.items():
            new = {one._replace(version=v) for v in outcome.versions if version_key(one.name, v) not in have}
            restated = {one._replace(version=v): to_ticks(commit) for v, commit in outcome.restated}
            sent[one] = new | restated.keys()
            awaited |= dict.fromkeys(new, _Awaited())
            awaited |= {v: awaited.get(v, _Awaited())._replace(from_commit=at) for v, at in restated.items()}
        # How many versions a whole package has is known only now.
        self._allowances[every].take(sum(len(versions) - 1 for versions in sent.values() if versions), on_credit=True)
        late = self._wait(db, awaited)
        unanswered = {
            one: Unanswered(outcome.detail, failed=True)
            if outcome.status == "failed"
            else Unanswered("it was fetched, and is still in the pipeline")
            for one, outcome in outcomes.items()
            if outcome.status == "failed" or one in late or not late.isdisjoint(sent[one])
        }
        lacking = [one for one in wanted if outcomes[one].status == "not_found"]
        arrived = [one for one in wanted if outcomes[one].status == "found" and one not in unanswered]
        fetch_log.remember(db, lacking, arrived, every)
        return unanswered

    def _wait(self, db: Database, awaited: Mapping[Wanted, _Awaited]) -> set[Wanted]:
        """Returns those that did not arrive in time."""
        if not (late := set(awaited)):
            return late
        from licensestream.services.pipeline import raise_if_failed

        with self._sharing_stages(db):
            deadline = time.monotonic() + PIPELINE_SECONDS
            while late and time.monotonic() < deadline:
                time.sleep(0.05)
                raise_if_failed(self._backend)
                for one, (offset, commit) in rows.find_rows(db, late, "v.source_offset, v.state_commit").items():
                    if offset != awaited[one].other_than_offset and commit >= awaited[one].from_commit:
                        late.remove(one)
        return late

    @contextmanager
    def _sharing_stages(self, db: Database) -> Iterator[None]:
        """Threads that wait together share one stream and one sink, if these have to be started."""
        from licensestream.producers.spdx.producer import produce_spdx
        from licensestream.services.pipeline import stream_and_sink

        with self._lock:
            if not self._waiting:
                if not rules.has_spdx(db):
                    settings = self._backend.config.get(SpdxSettings)  # The stream waits for a list.
                    produce_spdx(self._backend.kafka, settings, Run("produce-spdx"), once=True)
                self._stages.enter_context(stream_and_sink(self._backend))
            self._waiting += 1
        try:
            yield
        finally:
            with self._lock:
                self._waiting -= 1
                if not self._waiting:
                    self._stages.close()
