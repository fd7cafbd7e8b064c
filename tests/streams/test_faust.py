"""Each of streams/faust_fixes.py's repairs, on a real broker."""

import subprocess

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.postgres.progress import behind
from licensestream.schema.topics import Topic
from tests.support.topics import leaf, put, put_override, put_spdx, records, spdx_with, transaction
from tests.support.waiting import eventually


def committed(backend):
    return Offsets(backend.kafka).committed("stream")


def classified(backend):
    """Waits until the group's offsets have passed every record and marker, and returns the verdicts by name."""
    cluster = Offsets(backend.kafka)
    eventually(lambda: not behind(cluster.committed("stream"), cluster.ends([Topic.LEAVES])))
    return {verdict["name"]: verdict for verdict in records(backend, Topic.VERDICTS)}


def test_aborted_records_are_passed_over_and_markers_never_hold_the_commit_back(backend, cli):
    put_spdx(backend)
    put(backend, Topic.LEAVES, [leaf("AtZero", "1.0")], partition=0)
    producer = backend.kafka.producer({"transactional.id": backend.kafka.name("test"), "linger.ms": 0})
    producer.init_transactions(60)
    for number in range(21):
        with transaction(backend, producer, abort=number % 10 == 0) as send:  # The first and the last are aborted.
            send(*leaf(f"P{number}", "1.0"))
    stream = cli.start("stream", env={"BROKER_URL": "kafka://127.0.0.1:1"})

    assert set(classified(backend)) == {"AtZero"} | {f"P{number}" for number in range(21) if number % 10}
    stream.terminate()
    assert stream.wait(30) == 0


def test_a_backlog_survives_starts_and_rebalances_and_rules_arrive_meanwhile(backend, cli):
    put_spdx(backend)
    put(backend, Topic.LEAVES, [leaf(f"P{number}", "1.0") for number in range(6000)])
    first, _second = cli.start("stream"), cli.start("stream")
    eventually(lambda: any(committed(backend).values()))
    first.terminate()
    offset = put_spdx(backend, spdx_with(MIT=False))
    put(backend, Topic.LEAVES, [leaf(f"Q{number}", "1.0") for number in range(2000)])
    assert len(classified(backend)) == 8000

    put(backend, Topic.LEAVES, [leaf("Late", "1.0")])
    late = classified(backend)["Late"]
    assert (late["classification"], late["generation"][1]) == ("proprietary", offset)


def test_events_wait_for_a_list_and_garbage_hangs_nothing(backend, cli):
    big = leaf("Big", "1.0", description="x" * 17_000_000)
    put(backend, Topic.RULES, [(b"spdx", b"{"), (b"gone", None)])
    put(backend, Topic.LEAVES, [leaf("A", "1.0"), (b"junk", b"\xff"), (None, None), big], partition=0)
    refused = cli("stream", "--spdx-wait-seconds", "0.3", check=False)
    assert refused.returncode == 2 and "no SPDX list" in refused.stderr and "Traceback" not in refused.stderr
    assert not any(committed(backend).values()) and not records(backend, Topic.VERDICTS)

    put_override(backend, "ISC", package="A")
    stream = cli.start("stream", stderr=subprocess.PIPE)
    assert any("Waiting for an SPDX list" in line for line in stream.stderr)
    put_spdx(backend)  # The batch was handed over unfinished, so only a rewind brings it back.
    assert {name: verdict["license"] for name, verdict in classified(backend).items()} == {"A": "ISC", "Big": "MIT"}
    origins = {reject["origin"] for reject in records(backend, Topic.REJECTS)}
    assert origins == {f"{backend.kafka.name(Topic.LEAVES)}/0/{offset}" for offset in (1, 2)}


def test_an_error_in_the_agent_commits_nothing_of_its_batch(backend, cli):
    put_spdx(backend)
    put(backend, Topic.LEAVES, [leaf("A", "1.0"), *[(b"junk", b"junk")] * 5, leaf("B", "1.0")], partition=0)
    stopped = cli("stream", "--max-rejects-in-a-row", "3", check=False)
    assert stopped.returncode == 2 and "3 rejects in a row" in stopped.stderr
    assert not any(committed(backend).values())


def test_a_failed_send_commits_nothing(backend, cli):
    put_spdx(backend)
    stream = cli.start("stream", stderr=subprocess.PIPE)
    put(backend, Topic.LEAVES, [leaf("A", "1.0")], partition=0)
    classified(backend)
    before = committed(backend)
    limit = ConfigEntry("max.message.bytes", "80", incremental_operation=AlterConfigOpType.SET)
    admin, topic = backend.kafka.admin(), ConfigResource("topic", backend.kafka.name(Topic.VERDICTS))
    topic.add_incremental_config(limit)
    admin.incremental_alter_configs([topic])[topic].result()

    eventually(lambda: admin.describe_configs([topic])[topic].result()["max.message.bytes"].value == "80")
    put(backend, Topic.LEAVES, [leaf("B", "1.0")], partition=0)
    assert "Kafka did not take a record" in stream.communicate(timeout=120)[1]
    assert stream.returncode == 2 and committed(backend) == before
