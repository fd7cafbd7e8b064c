"""From a commit being served to its change on the topic, which is published after its row is written."""

import json
import random
import statistics
import threading
import time
from contextlib import closing

from confluent_kafka import TopicPartition

from benchmarks import catalog
from benchmarks.rig import Rig
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.schema.topics import Topic
from licensestream.services.pipeline import drain

_COMMITS = 60


def _percentile_95(rig: Rig) -> float:
    kafka, dice = rig.backend.kafka, random.Random(0)
    sent: dict[str, float] = {}
    seen: dict[str, float] = {}
    with closing(kafka.consumer("latency")) as consumer:
        ends = Offsets(kafka).ends([Topic.CHANGES])
        consumer.assign([TopicPartition(kafka.name(topic), number, end) for (topic, number), end in ends.items()])
        due, deadline = time.monotonic(), time.monotonic() + 300
        while len(sent) < _COMMITS or not sent.keys() <= seen.keys():
            if len(sent) < _COMMITS and time.monotonic() > due:
                commit = rig.served.ask("relicense")
                sent[commit["name"]], due = commit["at"], time.monotonic() + dice.uniform(0, 0.6)
            if (message := consumer.poll(0.02)) is not None and not message.error():
                seen.setdefault(json.loads(message.value() or b"")["name"], time.time())
            if time.monotonic() > deadline:
                raise SystemExit(f"No change came for {sorted(sent.keys() - seen.keys())}.")
    return statistics.quantiles([seen[name] - at for name, at in sent.items()], n=20, method="inclusive")[-1]


def _during(rig: Rig, stage: str) -> float:
    """The stage is started again whenever it ends, and the commits begin once it is under way."""
    over = threading.Event()

    def repeat() -> None:
        rounds = 0
        while not over.is_set():
            rounds += 1  # Another range has another cursor.
            span = ["--to", catalog.commit_of(rig.served.events - rounds * catalog.COMMIT)] * (stage == "backfill")
            with rig.running(stage, *span) as process:
                while process.poll() is None and not over.wait(0.1):
                    pass

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        time.sleep(5)
        return _percentile_95(rig)
    finally:
        over.set()
        thread.join()


def measure(rig: Rig) -> dict[str, float]:
    with rig.running("up", "--port", "0"):
        time.sleep(10)
        figures = {"idle": _percentile_95(rig), "backfill": _during(rig, "backfill")}
        drain(rig.backend)
        return figures | {"replay": _during(rig, "replay")}
