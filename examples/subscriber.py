"""Keeps every package version's verdict in memory, and prints each as it changes. It needs only confluent-kafka.

    python examples/subscriber.py BOOTSTRAP_SERVERS [--export FILE --offsets FILE] [--once]

docs/subscribing.md explains the rule in `merge`.
"""

import argparse
import json
import math
import re
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

Record = dict[str, Any]


def rank(record: Record) -> list[Any]:
    event = record["event"]
    earliness = -int(re.sub(r"\D", "", event["read_at"])) if event.get("read_at") else -math.inf
    later = [event["commit"], event["partition"], event["offset"], *record["generation"]]
    return [event["created"], event["documents"], earliness, *later]


def state_rank(record: Record) -> tuple[str, bool, bool]:
    return record.get("state_commit", record["event"]["commit"]), record["deleted"], not record["listed"]


def merge(held: Record, new: Record) -> Record:
    """The verdict of the higher rank, with the state of the newer commit. Order and repeats do not matter."""
    commit, deleted, unlisted = max(state_rank(held), state_rank(new))
    return max(new, held, key=rank) | {"state_commit": commit, "deleted": deleted, "listed": not unlisted}


def shown(record: Record) -> Record:
    return {key: record[key] for key in ("purl", "classification", "license", "listed", "deleted")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("servers")
    parser.add_argument("--topic", default="licensestream-verdicts")
    parser.add_argument("--export", type=Path, help="the output of `licensestream export --offsets FILE`")
    parser.add_argument("--offsets", type=Path, help="that FILE")
    parser.add_argument("--once", action="store_true", help="exit at the end of the topic")
    args = parser.parse_args()
    if bool(args.export) != bool(args.offsets):
        parser.error("--export and --offsets go together")

    verdicts: dict[tuple[str, str], Record] = {}
    offsets: dict[str, int] = {}
    if args.export:
        offsets = json.loads(args.offsets.read_bytes())["offsets"]
        with args.export.open("rb") as lines:
            verdicts = {(one["name"].lower(), one["version"].lower()): one for one in map(json.loads, lines)}

    # Nothing outlives this process, so it commits no offsets.
    settings = {"group.id": "example", "enable.auto.commit": False, "enable.partition.eof": True}
    consumer = Consumer({"bootstrap.servers": args.servers, "isolation.level": "read_committed", **settings})
    unread = set(consumer.list_topics(args.topic, timeout=30).topics[args.topic].partitions)
    if not unread:
        parser.error(f"there is no topic {args.topic}")
    consumer.assign([TopicPartition(args.topic, number, offsets.get(str(number), 0)) for number in unread])
    while unread or not args.once:
        if (message := consumer.poll(1)) is None:
            continue
        if error := message.error():
            if error.code() == KafkaError._PARTITION_EOF:
                unread -= {message.partition()}
            continue
        record = json.loads(message.value() or b"")
        key = record["name"].lower(), record["version"].lower()
        held = verdicts.get(key)
        verdicts[key] = merge(held or record, record)
        if held is None or shown(held) != shown(verdicts[key]):
            print(json.dumps(shown(verdicts[key])), flush=True)
    consumer.close()


if __name__ == "__main__":
    main()
