"""Waits until what was fetched has come down the pipeline."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import NamedTuple

from licensestream.producers.spdx.settings import SpdxSettings
from licensestream.queries import rows, rules
from licensestream.runtime.postgres import Database, tracked
from licensestream.runtime.postgres.progress import sink_positions
from licensestream.runtime.run import Run
from licensestream.schema.identity.ecosystems import PackageKey
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.topics import Topic
from licensestream.services.backend import Backend

PIPELINE_SECONDS = 60
"""For the next verdict to arrive."""


class Unanswered(NamedTuple):
    why: str
    failed: bool = False
    """False if the answer is only delayed."""


IN_PIPELINE = Unanswered("it was fetched, and is still in the pipeline")


class Awaited(NamedTuple):
    """How a version's row shows that an event has arrived. By default, it only has to be there."""

    other_than_offset: int = -1
    from_commit: int = -(2**63)


class Arrivals:
    """Safe to share between threads."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._lock, self._stages, self._waiting = threading.Lock(), ExitStack(), 0

    def wait(
        self, db: Database, awaited: Mapping[Wanted, Awaited], newly_tracked: Collection[PackageKey] = ()
    ) -> set[Wanted]:
        """Returns the versions that did not arrive in time."""
        late, untracked = set(awaited), set(newly_tracked)
        if not (late or untracked):
            return late
        from licensestream.services.pipeline import raise_if_failed

        with self._sharing_stages(db):
            deadline = time.monotonic() + PIPELINE_SECONDS
            while (late or untracked) and time.monotonic() < deadline:
                time.sleep(max(0.05, len(late) / 5000))
                raise_if_failed(self._backend)
                untracked -= tracked.among(db, untracked)
                for one, (offset, commit) in rows.find_rows(db, late, "v.source_offset, v.state_commit").items():
                    if offset != awaited[one].other_than_offset and commit >= awaited[one].from_commit:
                        late.remove(one)
                        deadline = time.monotonic() + PIPELINE_SECONDS
        return late

    def reach(self, connection: Callable[[], AbstractContextManager[Database]], topic: Topic, offset: int) -> bool:
        """Whether the sink has written that record of a topic with one partition in time."""
        from licensestream.services.pipeline import raise_if_failed

        with ExitStack() as stack:
            with connection() as db:
                stack.enter_context(self._sharing_stages(db))
            deadline = time.monotonic() + PIPELINE_SECONDS
            while time.monotonic() < deadline:
                with connection() as db:
                    if sink_positions(db).get((topic, 0), 0) > offset:
                        return True
                time.sleep(0.03)
                raise_if_failed(self._backend)
        return False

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
