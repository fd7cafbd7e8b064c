"""Has what the index lacks fetched from nuget.org, and waits until it has come down the pipeline."""

import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from licensestream.backend import Backend, Database
from licensestream.queries import recent, rows
from licensestream.queries.purls import Wanted
from licensestream.schema.identity import fold, version_key
from licensestream.schema.run import Run
from licensestream.schema.verdicts import FETCH_PENDING

PIPELINE_SECONDS = 60
FETCHES_AT_ONCE = 8


class Unanswered(NamedTuple):
    why: str
    failed: bool = False
    """False if the answer is only delayed."""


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

    def _fetch(self, db: Database, wanted: Sequence[Wanted], every: bool) -> dict[Wanted, Unanswered]:
        from licensestream.producers.demand import Want, fetch_packages
        from licensestream.upkeep import logs

        logs.configure()  # Or the producer would log to standard output.
        have, stale = _held(db, wanted)
        wants = {one: Want(one.name, one.version, every) for one in wanted}
        seconds = min(30 + len(wanted) / 20, 100)
        answered = fetch_packages(self._backend.kafka, wants.values(), have=have, seconds=seconds)
        outcomes = {one: answered[want] for one, want in wants.items()}
        sent = {
            one: {one._replace(version=v) for v in outcome.versions if version_key(one.name, v) not in have}
            for one, outcome in outcomes.items()
        }
        # How many versions a whole package has is known only now.
        self._allowances[every].take(sum(len(versions) - 1 for versions in sent.values() if versions), on_credit=True)
        late = self._wait(db, set().union(*sent.values()), stale)
        unanswered = {
            one: Unanswered(outcome.detail, failed=True)
            if outcome.status == "failed"
            else Unanswered("it was fetched, and is still in the pipeline")
            for one, outcome in outcomes.items()
            if outcome.status == "failed" or not late.isdisjoint(sent[one])
        }
        lacking = [one for one in wanted if outcomes[one].status == "not_found"]
        arrived = [one for one in wanted if outcomes[one].status == "found" and one not in unanswered]
        recent.remember(db, lacking, arrived, every)
        return unanswered

    def _wait(self, db: Database, sent: set[Wanted], stale: Mapping[str, int]) -> set[Wanted]:
        """Returns those that did not arrive in time."""
        if not sent:
            return sent
        from licensestream.upkeep.pipeline import raise_if_failed

        with self._flowing(db):
            deadline = time.monotonic() + PIPELINE_SECONDS
            while sent and time.monotonic() < deadline:
                time.sleep(0.05)
                raise_if_failed(self._backend)
                for one, (offset,) in rows.find_rows(db, sent, "v.source_offset").items():
                    if offset != stale.get(version_key(one.name, one.version or "")):
                        sent.remove(one)
        return sent

    @contextmanager
    def _flowing(self, db: Database) -> Iterator[None]:
        """Threads that wait together share one stream and one sink, if these have to be started."""
        from licensestream.producers.spdx import produce_spdx
        from licensestream.upkeep.pipeline import flowing

        with self._lock:
            if not self._waiting:
                if db.execute("SELECT FROM rules WHERE key = 'spdx'").fetchone() is None:
                    produce_spdx(self._backend.kafka, Run("produce-spdx"), once=True)  # The stream waits for a list.
                self._stages.enter_context(flowing(self._backend))
            self._waiting += 1
        try:
            yield
        finally:
            with self._lock:
                self._waiting -= 1
                if not self._waiting:
                    self._stages.close()


def _held(db: Database, wanted: Sequence[Wanted]) -> tuple[set[str], dict[str, int]]:
    """The indexed versions that need no fetch, and the source offsets of those wanted again for their documents."""
    exact = {version_key(one.name, one.version) for one in wanted if one.version}
    query = "SELECT package, version, source_offset, %s = ANY(flags) FROM versions WHERE package = ANY(%s)"
    have, stale = set(), {}
    for package, version, offset, pending in db.execute(query, [FETCH_PENDING, [fold(one.name) for one in wanted]]):
        if (key := version_key(package, version)) in exact and pending:
            stale[key] = offset
        else:
            have.add(key)
    return have, stale
