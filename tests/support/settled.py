"""Reads a topic that is written in transactions."""

import time
from contextlib import closing

from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.kafka.reading import Reader


def read_settled(kafka, topic, *, joined=True):
    """A commit returns before its markers are written, so this gives open transactions a few seconds to end."""
    written, deadline = Offsets(kafka).ends([topic]), time.monotonic() + 5
    with closing(Reader(kafka, topic)) as reader:
        while any(end < written[topic, n] for n, end in reader.ends().items()) and time.monotonic() < deadline:
            time.sleep(0.02)
        read = reader.batches if joined else reader.stored
        return [message for batch in read({}, reader.ends()) for message in batch]
