"""Reads a topic that is written in transactions."""

import time
from contextlib import closing

from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.kafka.reading import Reader


def read_settled(kafka, topic):
    """A commit returns before its markers are written, so this gives open transactions a few seconds to end."""
    written, deadline = Offsets(kafka).ends([topic]), time.monotonic() + 5
    with closing(Reader(kafka, topic)) as reader:
        while any(end < written[topic, n] for n, end in reader.ends().items()) and time.monotonic() < deadline:
            time.sleep(0.02)
        return [message for batch in reader.batches({}, reader.ends()) for message in batch]
