"""Publishes the verdict on each record of a batch, or its reject."""

from collections.abc import Iterable

from licensestream.schema.kafka import Kafka
from licensestream.schema.output import Output
from licensestream.schema.rejects import Reject, RejectRun
from licensestream.schema.run import Run
from licensestream.schema.topics import VERDICT_TOPICS, Topic
from licensestream.streams.judge import Judge


class Relay:
    def __init__(self, kafka: Kafka, run: Run) -> None:
        self._kafka, self._run = kafka, run
        self._output = Output(kafka, run)
        self._rejects = RejectRun()

    def __call__(
        self, judge: Judge, source: Topic, partition: int, records: Iterable[tuple[int, bytes | None]]
    ) -> None:
        """Takes offsets and values, and returns once the broker holds all that they gave."""
        target, send, verdicts = VERDICT_TOPICS[source], self._output.send, 0
        for offset, value in records:
            try:
                key, verdict = judge.verdict(source, partition, offset, value)
            except ValueError as error:
                origin = f"{self._kafka.name(source)}/{partition}/{offset}"
                reject = Reject.of_record(self._run.stage, origin, value, error)
                self._rejects.add(reject)
                send(Topic.REJECTS, reject.key, reject.encode())
                self._run.counts["rejects"] += 1
            else:
                self._rejects.end()
                send(target, key, verdict, partition)
                verdicts += 1
            self._run.beat()
        self._output.flush()
        self._run.counts["verdicts"] += verdicts
