"""Asks again, beside the walk, for the documents and neighbours that an event was published without."""

import asyncio
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from licensestream.producers.nuget.harvest import Harvester, Source, event_record, in_seconds, retry_record
from licensestream.producers.nuget.neighbours import Neighbours
from licensestream.producers.nuget.retry_queue import RetryQueue
from licensestream.registries.http.missing_documents import Postponed, missed, seconds_until_useful
from licensestream.registries.nuget.registry import UnusableLeaf
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.runtime.kafka.transactions import settled_end
from licensestream.runtime.run import Run
from licensestream.schema.errors import Unavailable
from licensestream.schema.leaves import LeafEvent, MissingDocument
from licensestream.schema.retries import Retry
from licensestream.schema.timestamps import now
from licensestream.schema.topics import Topic

_AT_ONCE = 25
"""For live events and for history, each, so that a backfill's retries never hold back an alert."""
_LOOK_SECONDS = 0.5
_LAST_PAUSES = (0, 1, 2, 4, 8, 15, 30)
"""How a run that has an end sees passing faults through."""
_LONGEST_WAIT_SECONDS = 7 * 86_400
_LONGEST_POSTPONEMENT_SECONDS = 3600

T = TypeVar("T")


class _Result(NamedTuple):
    records: list[Outgoing]
    retry: Outgoing
    """The next try, or a tombstone."""


def _source(retry: Retry) -> Source:
    return Source(retry.url, retry.live, retry.facts.id)


def _states(missing: Iterable[MissingDocument]) -> set[tuple[str, str]]:
    return {(miss.origin, miss.state) for miss in missing}


def _postponed(missing: Iterable[MissingDocument]) -> bool:
    return any(isinstance(miss, Postponed) and not miss.uses_a_try for miss in missing)


class RetryLane:
    def __init__(self, kafka: Kafka, harvester: Harvester, neighbours: Neighbours | None, run: Run) -> None:
        self._kafka, self._harvester, self._neighbours, self._run = kafka, harvester, neighbours, run
        self._sender = Sender(kafka, run.stage)
        self._thread = ThreadPoolExecutor(1, "retries")
        self._running: dict[asyncio.Task[_Result], bool] = {}
        self._finishing = asyncio.Event()

    def finish(self) -> None:
        """Makes `run` end once it has tried what is due, and has seen passing faults through."""
        self._finishing.set()

    async def run(self) -> None:
        queue = await self._call(partial(RetryQueue, self._kafka))
        try:
            while not self._finishing.is_set():
                if not await self._turn(queue, now()):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._finishing.wait(), _LOOK_SECONDS)
            await self._call(partial(settled_end, self._kafka, Topic.RETRIES, self._run))
            cutoff = now()
            for pause in (*_LAST_PAUSES, None):
                while await self._turn(queue, cutoff):
                    pass
                if pause is None or not await self._call(partial(queue.hurry, cutoff)):
                    break
                await asyncio.sleep(pause)
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)
            self._thread.submit(queue.close)
            self._thread.shutdown(wait=False)

    async def _turn(self, queue: RetryQueue, due_by: str) -> bool:
        """Starts what is due and publishes what has ended. False if there was nothing to do."""
        deadline = time.monotonic() + self._harvester.settings.outage_seconds
        while True:
            self._run.beat()
            try:
                return await self._step(queue, due_by)
            except Unavailable:  # Kafka is restarting, or moving a partition. No result is dropped before it is sent.
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(_LOOK_SECONDS)

    async def _step(self, queue: RetryQueue, due_by: str) -> bool:
        if not await self._call(queue.catch_up):
            return True
        for live in (True, False):
            room = _AT_ONCE - list(self._running.values()).count(live)
            for retry in await self._call(partial(queue.take, live=live, due_by=due_by, most=room)):
                self._running[asyncio.create_task(self._try(retry))] = live
        if not self._running:
            return False
        await asyncio.wait(self._running, timeout=_LOOK_SECONDS / 2)
        if ended := [task for task in self._running if task.done()]:
            results = [task.result() for task in ended]
            await self._call(partial(self._publish, results))
            self._run.counts["retried"] += len(results)
            for task in ended:
                del self._running[task]
        return True

    def _publish(self, results: list[_Result]) -> None:
        # Events first: a crash between the two repeats an event, and never forgets one.
        self._sender.send(record for result in results for record in result.records)
        self._sender.send(result.retry for result in results)

    async def _try(self, retry: Retry) -> _Result:
        last = retry.attempts + 1 >= self._harvester.settings.later_retries
        records: list[Outgoing] = []
        try:
            if retry.kind == "documents":
                records, retry = await self._documents(retry, last=last)
            elif self._neighbours:
                records = await self._neighbours.records(retry.facts)
            again = any(miss.state == "pending" for miss in retry.missing)
        except UnusableLeaf as error:
            records, again = [Outgoing.of_reject(self._harvester.reject(_source(retry), error))], False
        except Unavailable:
            again = retry.kind == "documents" or not last  # An event must not stay pending for want of its leaf.
        return _Result(records, retry_record(self._next(retry)) if again else Outgoing(Topic.RETRIES, retry.key, None))

    def _next(self, retry: Retry) -> Retry:
        if _postponed(retry.missing):
            attempts, postponements = retry.attempts, retry.postponements + 1
            doublings, longest = postponements, _LONGEST_POSTPONEMENT_SECONDS
        else:
            attempts, postponements = retry.attempts + 1, 0
            doublings, longest = attempts, _LONGEST_WAIT_SECONDS
        wait = min(self._harvester.settings.later_retry_seconds * 2 ** min(doublings, 64), longest)
        due = in_seconds(max(wait, seconds_until_useful(retry.missing)))
        return retry.model_copy(update={"attempts": attempts, "postponements": postponements, "due": due})

    async def _documents(self, retry: Retry, *, last: bool) -> tuple[list[Outgoing], Retry]:
        """Returns the retry with what is held and missing now."""
        fetcher = self._harvester.registry.documents
        documents, missing = await fetcher.fetch(retry.facts, retry.root_file, patient=True, held=retry.documents)
        if last and not _postponed(missing):
            missing = tuple(
                missed(miss.origin, miss.location, "failed", f"gave up after {retry.attempts + 2} tries: {miss.detail}")
                if miss.state == "pending"
                else miss
                for miss in missing
            )
        after = retry.model_copy(update={"documents": documents, "missing": missing})
        if _states(missing) == _states(retry.missing):
            return [], after
        leaf, raw = await self._harvester.registry.leaf(retry.url, patient=False)
        event = LeafEvent(live=retry.live, url=retry.url, facts=leaf, documents=documents, missing=missing)
        return [event_record(event, raw)], after

    async def _call(self, blocking: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, blocking)
