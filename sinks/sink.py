"""The sink's side of Kafka. It decodes the next batch while Postgres writes the last."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.kafka.reading import Joiner, place
from licensestream.runtime.postgres import Database
from licensestream.runtime.rejects import RejectRun
from licensestream.runtime.run import Run
from licensestream.schema.errors import Unavailable
from licensestream.schema.rejects import Reject
from licensestream.schema.topics import CHANGE_TOPICS, VERSION_VERDICTS, Topic
from licensestream.sinks import rebuild, rows
from licensestream.sinks.batches import Batch, Entry, Place
from licensestream.sinks.settings import GROUP, SinkSettings, topics_read
from licensestream.sinks.store import Stopped, Store
from licensestream.sinks.tables import alerts, imports, mirrors, offsets, projects

T = TypeVar("T")

_DECODERS: dict[Topic, Callable[[bytes], Any]] = {
    Topic.VERDICTS: rows.decode,
    Topic.RELEASE_VERDICTS: rows.decode_release,
    Topic.IMPORT_VERDICTS: imports.decode,
    Topic.RULES: mirrors.rule,
    Topic.CURSORS: mirrors.cursor,
    Topic.REJECTS: mirrors.reject,
    Topic.LEAVES: mirrors.leaf,
    Topic.TRACKED: mirrors.tracked_package,
    Topic.PROJECTS: projects.decode,
    Topic.ALERTS: alerts.decode,
}
# 64 KB holds about a thousand compressed verdicts.
_FETCHING = {"enable.partition.eof": True, "fetch.wait.max.ms": 50, "max.partition.fetch.bytes": 64 * 1024}
_BATCH_BYTES = 4 * 2**20
_SLICE_WEIGHT = 4  # A byte of a licence-database slice or a project takes that much more memory once decoded.
_TRICKLE = 100  # Fewer records than this are no backlog, and are written without waiting for more.
_IDLE_SECONDS = 0.5
_VERIFY_SECONDS = 10


class _Sink:
    def __init__(
        self, kafka: Kafka, settings: SinkSettings, store: Store, writer: ThreadPoolExecutor, run: Run
    ) -> None:
        self._kafka, self._store, self._writer, self._run = kafka, store, writer, run
        self._settings = settings
        self._topics = {kafka.name(topic): topic for topic in topics_read(self._settings.keep_raw)}
        self._cluster = Offsets(kafka)
        self._rejects = RejectRun(settings)
        self._batch = Batch()
        self.joiner = Joiner(kafka)
        self._positions: dict[Place, int] = {}
        self._writing: tuple[Future[None], Batch] | None = None
        self.consumer: Consumer = kafka.consumer(GROUP, _FETCHING)

    def _wait(self, future: Future[T]) -> T:
        while not wait([future], 0.5).done:
            self._run.beat()
        return future.result()

    def _in_postgres(self, work: Callable[[Database], T]) -> T:
        return self._wait(self._writer.submit(self._store.patiently, work))

    def _verify(self, db: Database) -> dict[Place, int]:
        stored, ids = offsets.read(db), self._cluster.ids()
        ends = self._cluster.ends([*_DECODERS, *CHANGE_TOPICS])
        offsets.verify(self._kafka, stored, ids, ends)
        offsets.register(db, [at for at in ends if at not in stored and at[0] in _DECODERS], ids, ends)
        return ends

    def _prepare(self, db: Database) -> None:
        committed = self._cluster.committed(GROUP, VERSION_VERDICTS)
        rebuild.begin_if_behind(db, self._kafka, self._run, committed, self._verify(db))

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._hand_over()
        self._finish()
        self._in_postgres(self._prepare)
        stored = self._in_postgres(offsets.read)
        self._positions = {}
        for partition in partitions:
            at = self._topics[partition.topic], partition.partition
            partition.offset = self._positions[at] = stored[at].next_offset
        consumer.assign(partitions)

    def _take(self, message: Message) -> int:
        """Adds a message to the batch, and returns its weight."""
        error = message.error()
        if error and error.code() != KafkaError._PARTITION_EOF:
            if error.fatal():
                raise KafkaException(error)
            return 0  # The client retries.
        topic, (partition, offset), batch = self._topics[message.topic() or ""], place(message), self._batch
        at = topic, partition
        if at not in batch.starts:
            # What was fetched just before a rebalance may belong to a partition that has gone, or begun anew.
            if at not in self._positions or (error and offset <= self._positions[at]):
                return 0
            batch.starts[at] = self._positions[at]
        batch.ends[at] = self._positions[at] = offset if error else offset + 1
        value = message.value()
        if error or (value is None and topic in (Topic.CURSORS, Topic.TRACKED, Topic.PROJECTS)):
            return 0
        try:
            value = self.joiner.whole(value)
            batch.entries[topic].append(Entry(partition, offset, _DECODERS[topic](value or b"")))
            self._rejects.end()
        except ValueError as wrong:
            reject = Reject.of_record("sink", f"{message.topic()}/{partition}/{offset}", value, wrong)
            self._rejects.add(reject)
            batch.rejects.append(reject)
        return len(value or b"") * (_SLICE_WEIGHT if topic in (Topic.IMPORT_VERDICTS, Topic.PROJECTS) else 1)

    def _collect(self) -> None:
        first = self.consumer.poll(_IDLE_SECONDS if self._writing is None else 0.02)
        if first is None:
            return
        count, weight, deadline = 1, self._take(first), time.monotonic() + self._settings.batch_seconds
        while (room := self._settings.batch_size - count) > 0 and weight < _BATCH_BYTES:
            # As many as should fit, if they are like those so far.
            fitting = min(room, 500, count, (_BATCH_BYTES - weight) * count // (weight + 1) + 1)
            messages = self.consumer.consume(fitting, 0)
            patience = min(deadline - time.monotonic(), math.inf if count > _TRICKLE else 0.03)
            if not messages and not (messages := self.consumer.consume(1, max(0, patience))):
                break
            count += len(messages)
            weight += sum(map(self._take, messages))

    def _finish(self) -> None:
        if self._writing:
            (future, batch), self._writing = self._writing, None
            self._wait(future)
            if done := [TopicPartition(self._kafka.name(t), p, end) for (t, p), end in batch.ends.items()]:
                self._run.watermark = f"{done[0].topic}/{done[0].partition}/{done[0].offset}"
                with suppress(KafkaException):  # Postgres has the offsets that count.
                    self.consumer.commit(offsets=done, asynchronous=True)

    def _hand_over(self) -> None:
        self._finish()
        batch, self._batch = self._batch, Batch()
        self._writing = self._writer.submit(self._store.write, batch), batch

    def work(self) -> None:
        self._in_postgres(self._verify)
        self.consumer.subscribe(list(self._topics), on_assign=self._on_assign)
        verified_at = time.monotonic()
        while not self._run.stopping.is_set():
            self._collect()
            if self._batch.ends or self._writing is None:
                self._hand_over()
            else:
                self._finish()
            if time.monotonic() - verified_at > _VERIFY_SECONDS:
                with suppress(Unavailable):
                    self._in_postgres(self._verify)
                verified_at = time.monotonic()
            self._run.beat()
        self._finish()


def run_sink(kafka: Kafka, settings: SinkSettings, connect: Callable[[], Database], run: Run) -> None:
    """Writes until asked to stop."""
    with closing(Store(kafka, connect, run)) as store, ThreadPoolExecutor(1) as writer, suppress(Stopped):
        sink = _Sink(kafka, settings, store, writer, run)
        try:
            sink.work()
        finally:
            run.stopping.set()
            sink.joiner.close()
            sink.consumer.close()
