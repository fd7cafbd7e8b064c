"""Writes records and the cursor that accounts for them in one Kafka transaction."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from functools import partial
from typing import Self

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.limits import TOO_LARGE, record_limit
from licensestream.runtime.kafka.reading import TIMEOUT, Reader
from licensestream.runtime.kafka.sending import Outgoing
from licensestream.runtime.kafka.splitting import Splitter
from licensestream.runtime.run import Run
from licensestream.schema.errors import Fenced, Refused, Unavailable
from licensestream.schema.record import Record
from licensestream.schema.topics import ALWAYS_FITS, FRAMING_BYTES, Topic

TRANSACTION_SECONDS = 15
"""Short, because the open transaction of a killed producer holds readers back for this long."""
_BROKER_SECONDS = 120
_IDLE_SECONDS = 5
_ATTEMPTS = 5
_BATCH_BYTES = 4 * 2**20  # Before compression. Leaves then take a tenth less disk than at 1 MB.
_FENCED = (KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH)
_NO_TOPIC = (KafkaError._UNKNOWN_PARTITION, KafkaError.TOPIC_AUTHORIZATION_FAILED)
_FORBIDDEN = (
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
)


def settled_end(kafka: Kafka, topic: Topic, run: Run) -> int:
    """The end of a one-partition topic, once every transaction that is open on it now has ended.

    Producers share these topics, so another's open transaction can hide our own last commit from a reader.
    """
    name, deadline = kafka.name(topic), time.monotonic() + _BROKER_SECONDS
    end: int | None = None
    with (
        closing(kafka.consumer(extra={"isolation.level": "read_uncommitted"})) as written,
        closing(kafka.consumer()) as settled,
    ):
        while True:
            try:
                end = _end(written, name) if end is None else end
                if _end(settled, name) >= end:
                    return end
                fault = f"Another producer's transaction on {name} has not ended."
            except KafkaException as error:
                if error.args[0].code() in _NO_TOPIC:
                    raise Refused(f"Kafka has no topic {name} for us. Run `licensestream migrate`.") from error
                fault = f"Kafka cannot serve {name}: {error.args[0].str()}. Check the broker."
            if not run.rest(0.05) or time.monotonic() > deadline:
                raise Unavailable(fault)


def _end(consumer: Consumer, topic: str) -> int:
    end: int = consumer.get_watermark_offsets(TopicPartition(topic, 0), timeout=TIMEOUT)[1]
    return end


class CursorTable:
    """The last committed value of every cursor, passing over records that are not `valid`. It reads each only once."""

    def __init__(self, kafka: Kafka, run: Run, valid: Callable[[bytes], bool] = bool) -> None:
        self._kafka, self._run, self._valid = kafka, run, valid
        self._reader, self._turn = Reader(kafka, Topic.CURSORS), threading.Lock()
        self._cursors: dict[str, bytes] = {}
        self._next = 0

    def close(self) -> None:
        if self._turn.acquire(timeout=1):  # Or another thread still waits for the broker.
            self._reader.close()
            self._turn.release()

    def settled(self) -> dict[str, bytes]:
        """With all that was committed before this call."""
        end = settled_end(self._kafka, Topic.CURSORS, self._run)
        with self._turn:
            return self._read(end, self._run.beat)

    def latest(self) -> dict[str, bytes]:
        """It waits for no open transaction, and so can be behind."""
        with self._turn:
            return self._read(self._reader.ends()[0], lambda: None)

    def _read(self, end: int, beat: Callable[[], None]) -> dict[str, bytes]:
        for batch in self._reader.batches({0: self._next}, {0: end}) if self._next < end else ():
            beat()
            for message in batch:
                name, value = (message.key() or b"").decode(errors="replace"), message.value()
                if value is None:
                    self._cursors.pop(name, None)
                elif self._valid(value):
                    self._cursors[name] = value
        self._next = max(self._next, end)
        return dict(self._cursors)


def read_cursors(kafka: Kafka, run: Run, valid: Callable[[bytes], bool] = bool) -> dict[str, bytes]:
    with closing(CursorTable(kafka, run, valid)) as table:
        return table.settled()


def _batch_bytes(kafka: Kafka) -> int:
    try:
        return min(record_limit(kafka.admin(), kafka, Topic) - FRAMING_BYTES, _BATCH_BYTES)
    except Unavailable:  # A publisher waits longer than this for its broker.
        return ALWAYS_FITS


class Publisher:
    """The only writer under `name`: making one fences the last, and settles its open transaction.

    Read cursors only after that. Any call may raise `Fenced`, or `Unavailable` when the broker stayed away or a
    transaction's fate is unknown. After either this publisher is spent: to go on, make another and reread the cursor.
    """

    def __init__(self, kafka: Kafka, name: str, run: Run) -> None:
        self._kafka, self._name, self._run = kafka, name, run
        self._cursor: Outgoing | None = None
        self._committed_at = time.monotonic()
        self._splitter = Splitter(kafka, run.beat)
        self._producer = kafka.producer(
            {
                "transactional.id": kafka.name(name),
                "transaction.timeout.ms": TRANSACTION_SECONDS * 1000,
                "retry.backoff.ms": 10,  # The broker asks for a retry while it still writes the last commit's markers.
            },
            _batch_bytes(kafka),
        )
        with suppress(KafkaException):  # With no connection yet, the next step would sleep for half a second.
            self._producer.list_topics(kafka.name(Topic.CURSORS), timeout=1)
        try:
            self._finish(self._producer.init_transactions, _BROKER_SECONDS)
        except KafkaException as error:
            raise self._explain(error.args[0], expired=False) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._producer.purge(blocking=False)
        self._producer.poll(0)

    def cursors(self, valid: Callable[[bytes], bool] = bool) -> dict[str, bytes]:
        return read_cursors(self._kafka, self._run, valid)

    def publish(self, records: Iterable[Outgoing], cursor: Record | None = None, key: str | None = None) -> int:
        """Commits `records` with `cursor`, whose key is `key` or else our name. Download first: this must be quick.

        Returns how many records became rejects, because they neither fit nor could be split.
        """
        given = list(records)
        if cursor is not None:
            given.append(Outgoing(Topic.CURSORS, (key or self._name).encode(), cursor.encode()))
        self._await_broker()
        batch = [record.fitted(self._splitter, self._run.stage) for record in given]
        alone: set[int] = set()
        failures = 0
        while True:
            began = time.time()  # Unlike the monotonic clock, it counts the time that a laptop slept.
            refused: set[int] = set()
            try:
                if error := self._transact(batch, alone, refused if failures else None):
                    self._finish(self._producer.abort_transaction, TRANSACTION_SECONDS)
            except KafkaException as failure:
                raise self._explain(failure.args[0], expired=time.time() - began > TRANSACTION_SECONDS) from failure
            if not error:
                self._committed_at = time.monotonic()
                self._cursor = self._cursor if cursor is None else batch[-1]
                return sum(sent.topic != record.topic for sent, record in zip(batch, given, strict=True))
            self._await_broker()
            # The broker refuses whole batches, so only a record that was sent alone is known to be the cause.
            for number in refused & alone:
                batch[number] = batch[number].fitted(self._splitter, self._run.stage, refused=True)
            alone |= refused
            failures += not refused
            if failures == _ATTEMPTS:
                raise self._explain(error, expired=True)

    def idle(self) -> None:
        """Call while there is nothing to publish. Only a write shows a fence, so it repeats the cursor now and then."""
        if self._cursor and time.monotonic() - self._committed_at > _IDLE_SECONDS:
            self.publish([self._cursor])

    def _transact(self, batch: list[Outgoing], alone: set[int], refused: set[int] | None) -> KafkaError | None:
        """Commits, or returns why the transaction must be aborted. Noting which were `refused` slows each record."""

        def delivered(number: int, error: KafkaError | None, _message: Message | None) -> None:
            if refused is not None and error and error.code() in TOO_LARGE:
                refused.add(number)

        producer = self._producer
        producer.begin_transaction()
        try:
            for number, record in enumerate(batch):
                if number in alone:
                    producer.flush(TRANSACTION_SECONDS)
                topic, callback = (
                    self._kafka.name(record.topic),
                    None if refused is None else partial(delivered, number),
                )
                try:
                    try:
                        producer.produce(topic, record.value, record.key, on_delivery=callback)
                    except BufferError:
                        producer.flush(TRANSACTION_SECONDS + 1)  # By then each record is delivered or has failed.
                        producer.produce(topic, record.value, record.key, on_delivery=callback)
                except KafkaException as failure:
                    error: KafkaError = failure.args[0]
                    delivered(number, error, None)
                    return error  # If it is fatal, the abort says why.
                if number in alone:
                    producer.flush(TRANSACTION_SECONDS)
            self._finish(producer.commit_transaction, TRANSACTION_SECONDS)
        except KafkaException as failure:
            cause: KafkaError = failure.args[0]
            if not cause.txn_requires_abort():
                raise
            return cause
        return None

    def _finish(self, step: Callable[[float], object], seconds: float) -> None:
        """Waits for one step, beating. librdkafka resumes a call that timed out; it does not repeat it."""
        began = time.monotonic()
        while True:
            self._run.beat()
            try:
                step(1)
                return
            except KafkaException as error:
                waited = time.monotonic() - began
                if not error.args[0].retriable() or waited > (3 if self._run.stopping.is_set() else seconds):
                    raise
                time.sleep(0.01)

    def _await_broker(self) -> None:
        """No transaction begins while the broker is away, so a restart between two leaves none in doubt."""
        deadline = time.monotonic() + _BROKER_SECONDS
        while True:
            try:
                self._producer.list_topics(self._kafka.name(Topic.CURSORS), timeout=2)
                return
            except KafkaException as error:
                if not self._run.rest(0.1) or time.monotonic() > deadline:
                    raise self._explain(error.args[0], expired=False) from error

    def _explain(self, error: KafkaError, *, expired: bool) -> Exception:
        name = self._kafka.name(self._name)
        # The broker also fences a transaction that timed out, with no rival in sight.
        if error.code() in _FENCED and not expired:
            return Fenced(f"Another producer took over {name}, so this one stopped. Run only one for each cursor.")
        if error.code() in _FORBIDDEN:
            return Refused(f"Kafka refused {name}: {error.str()}. `licensestream migrate` lists what to grant.")
        return Unavailable(
            f"Kafka did not complete a transaction of {name}: {error.str()}. Check the broker; nothing is lost."
        )
