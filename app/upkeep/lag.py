"""Measures how far the stream and the sink are behind, in events and in seconds."""

import time
from collections.abc import Iterable

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.kafka.reading import Reader
from licensestream.runtime.postgres import Database
from licensestream.runtime.postgres.progress import Positions, sink_positions
from licensestream.schema.topics import VERDICT_TOPICS, Topic
from licensestream.streams.settings import GROUP as STREAM
from licensestream.upkeep import tables


class LagMeter:
    """Offsets also count transaction markers and aborted records, so it reads up to `exact` offsets of a partition.

    Beyond them, it takes the rest to hold events at the same rate.
    """

    def __init__(self, kafka: Kafka, exact: int) -> None:
        self._cluster, self._exact = Offsets(kafka), exact
        self._readers = {topic: Reader(kafka, topic) for topic in (*VERDICT_TOPICS, *VERDICT_TOPICS.values())}

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()

    def _lag(self, topics: Iterable[Topic], positions: Positions) -> tuple[int, float]:
        events, oldest = 0, time.time()
        for topic in topics:
            reader = self._readers[topic]
            limit = max(self._exact // 100, 10) if topic in (Topic.IMPORTS, Topic.IMPORT_VERDICTS) else self._exact
            for partition, end in reader.ends().items():
                if (start := positions.get((topic, partition), 0)) < end:
                    stop, count = min(end, start + limit), 0
                    for batch in reader.batches({partition: start}, {partition: stop}):
                        count, oldest = count + len(batch), min(oldest, batch[0].timestamp()[1] / 1000)
                    events += round(count * (end - start) / (stop - start))
        return events, max(0, time.time() - oldest) if events else 0

    def measure(self, db: Database) -> dict[str, tuple[int, float]]:
        return {
            "stream": self._lag(VERDICT_TOPICS, self._cluster.committed(STREAM)),
            "sink": self._lag(VERDICT_TOPICS.values(), sink_positions(db)),
        }

    def record(self, db: Database) -> None:
        tables.keep_lags(db, self.measure(db))
