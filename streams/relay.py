"""Publishes the verdict on each record of a batch, or its reject."""

from collections.abc import Iterable

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.output import Output
from licensestream.runtime.kafka.reading import Joiner
from licensestream.runtime.rejects import RejectRun
from licensestream.runtime.run import Run
from licensestream.schema.record import BadRecord
from licensestream.schema.rejects import Reject
from licensestream.schema.topics import VERDICT_TOPICS, Topic
from licensestream.streams.judge import Judge

Records = Iterable[tuple[int, bytes | None]]
"""Offsets and values."""


class Relay:
    """A replay has no `rejects`, since the stream has reported the same records."""

    def __init__(self, kafka: Kafka, run: Run, rejects: RejectRun | None) -> None:
        self._kafka, self._run, self._rejects = kafka, run, rejects
        self._output = Output(kafka, run)
        self._joiner = Joiner(kafka)
        self.flush = self._output.flush

    def send(self, judge: Judge, source: Topic, partition: int, records: Records) -> int:
        """Returns the number of verdicts. The broker holds them after `flush`."""
        target, send, beat, verdicts = VERDICT_TOPICS[source], self._output.send, self._run.beat, 0
        for offset, value in records:
            try:
                key, verdict = judge.verdict(source, partition, offset, self._joiner.whole(value))
            except BadRecord as error:
                if self._rejects:
                    origin = f"{self._kafka.name(source)}/{partition}/{offset}"
                    reject = Reject.of_record(self._run.stage, origin, value, error)
                    self._rejects.add(reject)
                    send(Topic.REJECTS, reject.key, reject.encode())
                    self._run.counts["rejects"] += 1
            else:
                if self._rejects:
                    self._rejects.end()
                send(target, key, verdict, partition)
                verdicts += 1
            beat()
        self._run.counts["verdicts"] += verdicts
        return verdicts
