"""Fetches packages of npm, PyPI and Maven for someone who is waiting for their verdicts."""

import time
from collections.abc import Callable, Sequence

from licensestream.producers.releases.demand import Fetcher, Harvest, Mode
from licensestream.producers.releases.held import holdings
from licensestream.queries.answers.awaiting import IN_PIPELINE, Arrivals, Awaited, Unanswered
from licensestream.registries.http.insisting import PAUSES
from licensestream.registries.http.rests import Rests
from licensestream.registries.local.addresses import Addresses
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.runtime.postgres import Database, tracked
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.timestamps import to_ticks
from licensestream.services.backend import Backend


class ReleaseDemand:
    def __init__(self, backend: Backend, arrivals: Arrivals, rests: Rests, seconds: float | None = None) -> None:
        settings = backend.config.get(RegistrySettings)
        self._fetcher = Fetcher(backend.kafka, settings, Addresses(settings, backend.config.variables), rests)
        self._arrivals, self._seconds = arrivals, seconds

    def send(
        self,
        db: Database,
        wanted: Sequence[Wanted],
        mode: Mode,
        seconds: float | None = None,
        on_progress: Callable[[int], None] = lambda _done: None,
    ) -> Harvest:
        """Returns once the topics hold what was found."""
        packages = {one.key for one in wanted}
        return self._fetcher.fetch(
            wanted, holdings(db, packages), tracked.among(db, packages), mode, seconds=seconds, on_progress=on_progress
        )

    def late(self, db: Database, harvest: Harvest) -> set[Wanted]:
        """Waits for the events, and returns the versions whose events have not reached Postgres in time."""
        awaited = {one: Awaited(from_commit=to_ticks(at)) for one, at in harvest.sent.items()}
        return self._arrivals.wait(db, awaited, harvest.tracked)

    def fetch(
        self, db: Database, wanted: Sequence[Wanted], every: bool
    ) -> tuple[dict[Wanted, Unanswered], list[Wanted], int]:
        harvest = self.send(db, wanted, "every" if every else "asked", self._seconds)
        delayed = {one.key for one in self.late(db, harvest)}
        unanswered = {
            one: Unanswered(outcome.detail, failed=outcome.status == "failed") if outcome.detail else IN_PIPELINE
            for one, outcome in harvest.outcomes.items()
            if outcome.detail or one.key in delayed
        }
        lacking = [one for one, outcome in harvest.outcomes.items() if outcome.status == "not_found"]
        return unanswered, lacking, max(0, len(harvest.sent) - len(wanted))

    def complete(
        self, db: Database, wanted: Sequence[Wanted], seconds: float, horizon: float, on_progress: Callable[[int], None]
    ) -> bool:
        began, waiting = time.monotonic(), list(wanted)
        for pause in PAUSES:
            harvest = self.send(db, waiting, "asked", max(0, began + seconds - time.monotonic()))
            late = self.late(db, harvest)
            waits = {
                one: max(pause, outcome.retry_seconds or 0)
                for one, outcome in harvest.outcomes.items()
                if outcome.detail or outcome.retry_seconds is not None
            }
            spent = time.monotonic() - began
            waiting = [one for one, wait in waits.items() if spent + wait < horizon]
            on_progress(len(wanted) - len(waiting))
            if late or not waiting or spent + (wait := min(waits.values())) >= seconds:
                return bool(late or waiting)
            time.sleep(wait)
        return False
