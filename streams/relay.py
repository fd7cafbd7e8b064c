"""Publishes the verdict on each record of a batch, or its reject."""

from collections.abc import Iterable

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.output import Output
from licensestream.runtime.rejects import RejectRun
from licensestream.runtime.run import Run
from licensestream.schema.record import BadRecord
from licensestream.schema.rejects import Reject
from licensestream.schema.topics import VERDICT_TOPICS, Topic
from licensestream.streams.judge import Judge

Records = Iterable[tuple[int, bytes | None]]
"""Offsets and values."""


class Relay:
    """A replay is not `rejecting`, since the stream has reported the same records."""

    def __init__(self, kafka: Kafka, run: Run, *, rejecting: bool = True) -> None:
        self._kafka, self._run, self._rejecting = kafka, run, rejecting
        self._output = Output(kafka, run)
        self._rejects = RejectRun()
        self.flush = self._output.flush

    def send(self, judge: Judge, source: Topic, partition: int, records: Records) -> int:
        """Returns the number of verdicts. The broker holds them after `flush`."""
        target, send, beat, verdicts = VERDICT_TOPICS[source], self._output.send, self._run.beat, 0
        for offset, value in records:
            try:
                key, verdict = judge.verdict(source, partition, offset, value)
            except BadRecord as error:
                if self._rejecting:
                    origin = f"{self._kafka.name(source)}/{partition}/{offset}"
                    self._reject(Reject.of_record(self._run.stage, origin, value, error))
            else:
                self._rejects.end()
                send(target, key, verdict, partition)
                verdicts += 1
            beat()
        self._run.counts["verdicts"] += verdicts
        return verdicts

    def _reject(self, reject: Reject) -> None:
        self._rejects.add(reject)
        self._output.send(Topic.REJECTS, reject.key, reject.encode())
        self._run.counts["rejects"] += 1
