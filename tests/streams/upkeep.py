"""Stands in for `maintain` and the stream, in this process."""

from contextlib import closing, contextmanager

from licensestream.runtime.kafka.reading import read_all
from licensestream.runtime.run import Run
from licensestream.schema.topics import VERDICT_TOPICS
from licensestream.streams.replay.replayer import Replayer
from licensestream.streams.settings import ReplaySettings
from tests.support.topics import JUDGE, put, query, sink_running
from tests.support.waiting import eventually


def classify_all(backend, judge=JUDGE):
    for source, target in VERDICT_TOPICS.items():
        verdicts = {}
        for one in read_all(backend.kafka, source):
            verdict = judge.verdict(source, one.partition(), one.offset(), one.value())
            verdicts.setdefault(one.partition(), []).append(verdict)
        for partition, batch in verdicts.items():
            put(backend, target, batch, partition)


@contextmanager
def upkeep(backend):
    """A sink, and a function that does what is due and says how many verdicts that took."""
    run = Run("maintain")
    with (
        sink_running(backend) as caught_up,
        backend.database() as db,
        closing(Replayer(backend.kafka, ReplaySettings(), run)) as replayer,
    ):

        def work():
            run.counts.clear()
            caught_up()
            eventually(lambda: not replayer.step(db))
            caught_up(lambda: not query(backend, "SELECT 1 FROM unsettled"))
            return run.counts["verdicts"]

        yield work
