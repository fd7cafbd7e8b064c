"""Follows the topics of changes for the user of some manifests."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing

import structlog
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.kafka.reading import TIMEOUT, place
from licensestream.schema.changes import Change
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.ecosystems import PackageKey
from licensestream.schema.record import explain
from licensestream.schema.topics import CHANGE_TOPICS
from licensestream.watch.alerts import Holdings, Reread, gist
from licensestream.watch.messages import of_change
from licensestream.watch.webhook import Webhook

_LONGEST_POST_MS = 86_400_000

log = structlog.get_logger()


def _partition_of(message: Message) -> tuple[str, int]:
    return message.topic() or "", place(message)[0]


class _Partition:
    """One partition, read from its start. The part before the group's offset only tells what was posted already."""

    def __init__(self, committed: int) -> None:
        self.committed = committed
        self.position = 0
        self._newest: dict[str, Change] = {}
        self._posted: dict[str, object] = {}
        self._due: dict[str, int] = {}
        """The ids that may need a post, each with the offset of its first such record, in that order."""

    def add(self, change: Change, offset: int) -> None:
        held = self._newest.get(change.id)
        if change.kind == "reclassification" or (held and held.revision >= change.revision):
            return
        self._newest[change.id] = change
        if offset >= self.committed:
            self._due.setdefault(change.id, offset)
        elif change.kind == "relicensing" and change.live:
            self._posted[change.id] = gist(change)
        else:
            self._posted.pop(change.id, None)

    def post(self, holdings: Holdings, webhook: Webhook, group: str, commit: Callable[[int], None]) -> None:
        """Only where each relicensing ended up is told, so a backlog does not replay every step."""
        # An offset is committed only when nothing before it is still due.
        for key, done in zip(self._due, [*self._due.values(), self.position][1:], strict=True):
            change, told = self._newest[key], self._posted.get(key)
            news = gist(change) if change.kind == "relicensing" else None
            if news == told or (news and not change.live) or not (versions := holdings.behind(change)):
                continue
            webhook.post(of_change(change, versions, bool(told and news), group))
            log.info("Posted", kind=change.kind, package=change.name, version=change.after.version)
            self._posted[key] = news
            commit(done)
        self._due.clear()
        if self.position > self.committed:
            commit(self.position)
            self.committed = self.position


class Watcher:
    def __init__(self, kafka: Kafka, group: str, read_holdings: Callable[[], Holdings], webhook: Webhook) -> None:
        self._kafka, self._group, self._webhook = kafka, group, webhook
        self._manifests = Reread(read_holdings)
        self._partitions: dict[tuple[str, int], _Partition] = {}

    def run(self, *, once: bool) -> None:
        """With `once`, returns when all that the topics held at the start is dealt with."""
        unread = {(self._kafka.name(topic), number) for topic, number in Offsets(self._kafka).ends(CHANGE_TOPICS)}
        extra = {"enable.partition.eof": True, "max.poll.interval.ms": _LONGEST_POST_MS}
        with closing(self._kafka.consumer(self._group, extra)) as consumer:
            consumer.subscribe(list(map(self._kafka.name, CHANGE_TOPICS)), on_assign=self._assigned)
            log.info("Watching", packages=len(self._manifests.holdings), group=self._kafka.name(self._group))
            heard = time.monotonic()
            while unread or not once:
                if (message := consumer.poll(0.5)) is None:
                    self._manifests.refresh()
                    if once and time.monotonic() - heard > 2 * TIMEOUT:
                        raise Unavailable(
                            "Kafka sent nothing. Check the broker, and that no other watch has this name."
                        )
                elif not (error := message.error()):
                    self._take(message)
                    heard = time.monotonic()
                elif error.code() == KafkaError._PARTITION_EOF:
                    self._post(consumer, *_partition_of(message))
                    unread.discard(_partition_of(message))
                    heard = time.monotonic()
                else:
                    log.warning("Kafka reported a fault", cause=error.str())

    def _assigned(self, consumer: Consumer, assigned: Iterable[TopicPartition]) -> None:
        committed = consumer.committed(list(assigned), timeout=TIMEOUT)
        self._partitions = {(one.topic, one.partition): _Partition(max(one.offset, 0)) for one in committed}
        consumer.assign([TopicPartition(*where, OFFSET_BEGINNING) for where in self._partitions])

    def _take(self, message: Message) -> None:
        (topic, number), offset = _partition_of(message), place(message)[1]
        partition = self._partitions[topic, number]
        partition.position = offset + 1
        if offset >= partition.committed:
            self._manifests.refresh()
        if PackageKey.of_stored((message.key() or b"").decode(errors="replace")) not in self._manifests.holdings:
            return
        try:
            change = Change.model_validate_json(message.value() or b"")
            self._manifests.holdings.behind(change)
        except ValueError as error:
            log.warning("Passed over a record", origin=f"{topic}/{number}/{offset}", cause=explain(error))
        else:
            partition.add(change, offset)

    def _post(self, consumer: Consumer, topic: str, number: int) -> None:
        def commit(offset: int) -> None:
            try:
                consumer.commit(offsets=[TopicPartition(topic, number, offset)], asynchronous=False)
            except KafkaException as error:
                log.warning("An offset was not saved, so an alert may be repeated", cause=error.args[0].str())

        self._partitions[topic, number].post(self._manifests.holdings, self._webhook, self._group, commit)
