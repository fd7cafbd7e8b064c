"""Faust as it must be to lose no record. This overrides private names, so both it and aiokafka are pinned.

Stock Faust 0.15.3                                            | Here
--------------------------------------------------------------|------------------------------------------------
reads aborted transactions                                    | reads committed records only
empties the agent's queue after a start or a rebalance        | fetches a batch again unless the agent finished it
acknowledges a record whose agent raised, or whose send failed | commits only what the agent says is finished
never commits past a transaction marker, or an early abort    | commits the fetch position, which passes them
can drop a table update that arrives during a rebalance       | updates the table as the record is fetched
spends four asyncio tasks on each record                      | hands the agent each fetched batch as one event
"""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import faust
import mode
from aiokafka import AIOKafkaConsumer, ConsumerRecord
from aiokafka.errors import KafkaError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from faust.types.tuples import ConsumerMessage

SETTINGS: dict[str, Any] = {
    "agent_supervisor": mode.CrashingSupervisor,  # The default restarts the agent, and hides its error.
    "env_prefix": "LICENSESTREAM_FAUST_",  # Else a stray BROKER_URL outranks our arguments.
    "web_enabled": False,  # It would serve the table on every interface.
    "topic_allow_declare": False,
    "topic_disable_leader": True,
    "table_standby_replicas": 0,
    "key_serializer": "raw",  # A record that Faust fails to decode never reaches the agent.
    "value_serializer": "raw",
}

_FETCH_SECONDS = 0.25
_DROPPED_AFTER_SECONDS = 1.0


@dataclass
class Batch:
    """Consecutive records of one partition. The agent sets `finished` once their results are safe."""

    topic: str
    partition: int
    records: list[ConsumerRecord]
    state: Any
    """aiokafka's record of the partition. A rebalance replaces it."""
    taken: bool = False
    finished: bool = False


class _BatchMessage(ConsumerMessage):
    batch: Batch


class _Thread(driver.AIOKafkaConsumerThread):
    handed: tuple[Batch, ...] = ()
    _committed: Mapping[TP, int] = {}

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"  # These are read by start(), which has not run yet.
        assert isinstance(self.app, App)
        for name, value in self.app.consumer_attributes.items():
            setattr(consumer, name, value)
        return consumer

    def _table(self, topic: str) -> Any:
        return next((table for table in self.app.tables.values() if topic in table.changelog_topic.topics), None)

    def _inputs(self, consumer: AIOKafkaConsumer) -> dict[TP, Any]:
        subscription = consumer._subscription.subscription
        assignment = subscription and subscription.assignment
        if not assignment or not assignment.active or consumer._subscription.reassignment_in_progress:
            return {}
        return {tp: assignment.state_value(tp) for tp in assignment.tps if self._table(tp.topic) is None}

    def _rewind(self, consumer: AIOKafkaConsumer) -> None:
        for batch in self.handed:
            if not batch.finished and batch.state.has_valid_position:
                # The fetcher drops what it read ahead, once the position no longer matches.
                batch.state.seek(min(batch.state.position, batch.records[0].offset))
        self.handed = ()

    async def settle(self, consumer: AIOKafkaConsumer) -> None:
        """Rewinds to the first unfinished record, so that every position is safe, and commits them."""
        self._rewind(consumer)
        positions = {tp: state.position for tp, state in self._inputs(consumer).items() if state.has_valid_position}
        if positions and positions != self._committed:
            with contextlib.suppress(KafkaError, TimeoutError):  # The next fetch tries again.
                await asyncio.wait_for(consumer.commit(positions), 5)
                self._committed = positions

    async def _fetch_records(
        self,
        consumer: AIOKafkaConsumer,
        active_partitions: set[TP],
        timeout: float | None = None,
        max_records: int | None = None,
    ) -> Any:
        await self.settle(consumer)
        fetched = dict(await super()._fetch_records(consumer, active_partitions, _FETCH_SECONDS, max_records))
        for tp, records in fetched.items():
            if (table := self._table(tp.topic)) is not None:
                for record in records:
                    table.absorb(record.offset, record.value)
            else:
                state = consumer._subscription.subscription.assignment.state_value(tp)
                fetched[tp] = [Batch(tp.topic, tp.partition, records, state)]
                self.handed += tuple(fetched[tp])
        return fetched


class _Consumer(driver.Consumer):
    _thread: _Thread

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """Fetches in step with the agent, so memory holds one fetch."""
        assert isinstance(self.app, App)
        for batch in self._thread.handed:
            deadline = time.monotonic() + _DROPPED_AFTER_SECONDS
            while not batch.taken and time.monotonic() < deadline:
                await asyncio.sleep(0.001)
        for tp in [tp for tp in self._read_offset if not self._is_changelog_tp(tp)]:
            del self._read_offset[tp]  # Else Faust discards a rewound batch as already read.
        self.app.on_fetch()
        return await super()._getmany(active_partitions, timeout)

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        if not isinstance(record, Batch):
            return super()._to_message(tp, record)
        offset, generation = record.records[0].offset, self.app.consumer_generation_id
        message = _BatchMessage(
            tp.topic, tp.partition, offset, time.time(), 0, None, b"", b"", None, tp=tp, generation_id=generation
        )
        message.batch = record
        return message

    async def commit_finished(self) -> None:
        await self._thread.call_thread(self._thread.settle, self._thread._ensure_consumer())


class _Transport(driver.Transport):
    Consumer = _Consumer


class ExternalTable(faust.GlobalTable):
    """A table on a one-partition topic that another program writes. It holds the offset and value of each key."""

    def __init__(self, app: faust.App, name: str, topic: str, decode: Callable[[bytes], tuple[bytes, Any]]) -> None:
        self._topic, self._decode = topic, decode
        self._lock = threading.Lock()
        self.offset = -1
        # With a larger buffer, the table never sees an update after the start.
        super().__init__(app, name=name, partitions=1, recovery_buffer_size=1, key_type=bytes, value_type=bytes)

    def _changelog_topic_name(self) -> str:
        return self._topic  # Faust's assignor ignores the `changelog_topic` argument.

    def absorb(self, offset: int, value: bytes | None) -> None:
        if offset > self.offset:
            with self._lock, contextlib.suppress(ValueError):  # Raising would hang recovery.
                key, decoded = self._decode(value or b"")
                self.data[key] = offset, decoded
                self.offset = offset

    def entries(self) -> list[tuple[int, Any]]:
        """A copy, since the consumer's thread goes on writing."""
        with self._lock:
            return list(self.data.values())

    def apply_changelog_batch(self, batch: Iterable[Any]) -> None:
        """`absorb` has seen these records already."""


class App(faust.App):
    on_fetch: Callable[[], None] = staticmethod(lambda: None)
    consumer_attributes: Mapping[str, Any] = {}

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def batch_agent(self, topics: list[str], handle: Callable[[Batch], None]) -> None:
        """`handle` runs on the event loop. The group's heartbeats have a thread of their own."""

        async def classify(stream: Any) -> AsyncIterator[None]:
            async for event in stream.events():
                handle(event.message.batch)
                event.message.batch.taken = True
                yield

        self.agent(self.topic(*topics, acks=False, allow_empty=True), name="classify")(classify)

    async def commit_finished(self) -> None:
        assert isinstance(self.consumer, _Consumer)
        await self.consumer.commit_finished()
