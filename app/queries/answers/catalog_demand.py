"""Fetches NuGet packages for someone who is waiting for their verdicts."""

import logging
from collections.abc import Callable, Sequence

from licensestream.producers.nuget.completion import complete
from licensestream.producers.nuget.demand import Want, fetch_packages
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.queries import rows
from licensestream.queries.answers.awaiting import IN_PIPELINE, Arrivals, Awaited, Unanswered
from licensestream.registries.http.rests import Rests
from licensestream.runtime.postgres import Database
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.nuget import version_key
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.timestamps import to_ticks
from licensestream.schema.verdicts import FETCH_PENDING
from licensestream.services.backend import Backend

_ONE_TRY_SECONDS = 10


class CatalogDemand:
    def __init__(self, backend: Backend, arrivals: Arrivals, rests: Rests) -> None:
        self._kafka, self._settings = backend.kafka, backend.config.get(CatalogSettings)
        self._arrivals, self._rests = arrivals, rests

    def complete(
        self, db: Database, wanted: Sequence[Wanted], seconds: float, horizon: float, on_progress: Callable[[int], None]
    ) -> bool:
        sent, unfinished = self._complete(db, wanted, seconds, horizon, on_progress)
        return bool(self._arrivals.wait(db, sent)) or unfinished

    def _complete(
        self, db: Database, wanted: Sequence[Wanted], seconds: float, horizon: float, on_progress: Callable[[int], None]
    ) -> tuple[dict[Wanted, Awaited], bool]:
        """Returns what was sent, and whether the time ran out."""
        found = rows.find_rows(db, wanted, "v.source_partition, v.source_offset, v.flags")
        places = {one: (row[0], row[1]) for one, row in found.items() if one.version and FETCH_PENDING in row[2]}
        if not places:
            return {}, False
        kafka, settings, distinct = self._kafka, self._settings, set(places.values())
        try:
            done = complete(
                kafka, settings, distinct, self._rests, seconds=seconds, horizon=horizon, on_progress=on_progress
            )
        except Unavailable as error:
            logging.getLogger(__name__).warning("Pending documents stay pending: %s", error)
            return {}, False
        changed = (one for one in places if version_key(one.name, one.version or "") in done.changed)
        return {one: Awaited(other_than_offset=places[one][1]) for one in changed}, bool(done.unfinished)

    def fetch(
        self, db: Database, wanted: Sequence[Wanted], every: bool
    ) -> tuple[dict[Wanted, Unanswered], list[Wanted], int]:
        # The stored event is completed, not fetched anew, so that it keeps the documents that it has.
        awaited, _ = self._complete(db, wanted, _ONE_TRY_SECONDS, 0, lambda _done: None)
        have = rows.listed_states(db, (one.key for one in wanted))
        wants = {one: Want(one.name, one.version, every) for one in wanted}
        seconds = min(30 + len(wanted) / 20, 100)
        answered = fetch_packages(
            self._kafka, self._settings, wants.values(), have=have, listed=have, seconds=seconds, rests=self._rests
        )
        outcomes = {one: answered[want] for one, want in wants.items()}
        sent: dict[Wanted, set[Wanted]] = {}
        for one, outcome in outcomes.items():
            new = {one._replace(version=v) for v in outcome.versions if version_key(one.name, v) not in have}
            restated = {one._replace(version=v): to_ticks(commit) for v, commit in outcome.restated}
            sent[one] = new | restated.keys()
            awaited |= dict.fromkeys(new, Awaited())
            awaited |= {v: awaited.get(v, Awaited())._replace(from_commit=at) for v, at in restated.items()}
        late = self._arrivals.wait(db, awaited)
        unanswered = {
            one: Unanswered(outcome.detail, failed=True) if outcome.detail else IN_PIPELINE
            for one, outcome in outcomes.items()
            if outcome.detail or one in late or not late.isdisjoint(sent[one])
        }
        lacking = [one for one in wanted if outcomes[one].status == "not_found"]
        return unanswered, lacking, sum(len(versions) - 1 for versions in sent.values() if versions)
