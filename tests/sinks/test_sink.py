import json
from dataclasses import replace

import pytest

from licensestream.runtime.kafka.admin import ensure_topics
from licensestream.runtime.kafka.offsets import Offsets
from licensestream.runtime.postgres.locks import Lock
from licensestream.schema.errors import Refused
from licensestream.schema.topics import Topic
from tests.support.config import configured
from tests.support.servers import fresh_database
from tests.support.topics import (
    JUDGE,
    classes,
    leaf,
    put,
    put_spdx,
    put_verdicts,
    query,
    records,
    sink_all,
    sink_running,
)
from tests.support.waiting import eventually


def story(changes):
    return [(c["kind"], c["before"]["version"], c["after"]["version"], c["revision"], c["live"]) for c in changes]


def test_a_relicensing_follows_its_neighbours(backend):
    steps = [
        [leaf("A", "7.0", "Apache-2.0", live=False), leaf("A", "8.0", "BUSL-1.1")],
        [leaf("A", "7.1", "Apache-2.0")],  # Later by date, but between them by version.
        [leaf("A", "7.0", "Apache-2.0", listed=False), leaf("A", "8.1", "BUSL-1.1")],
        [leaf("A", "7.2", "BUSL-1.1", live=False)],
    ]
    with sink_running(backend) as caught_up:
        for number, step in enumerate(steps):
            put_verdicts(backend, step, first=10 * number)
            caught_up()
    assert story(records(backend, Topic.CHANGES)) == [
        ("relicensing", "7.0.0", "8.0.0", 1, True),
        ("relicensing", "7.1.0", "8.0.0", 2, True),
        ("relicensing", "7.1.0", "7.2.0", 1, False),
        ("withdrawal", "7.1.0", "8.0.0", 3, True),
    ]
    assert Offsets(backend.kafka).committed("sink", [Topic.VERDICTS])[Topic.VERDICTS, 0] == 6


def test_garbage_and_text_that_postgres_cannot_hold_stop_nothing(backend):
    backend = configured(backend, keep_raw=True)
    nul = leaf("Nul", "1.0", "MIT\x00", description="\x00 \ud800 \\u0000")
    huge = leaf("Huge", "1.0")
    put(backend, Topic.LEAVES, [nul, (huge[0], huge[1][:-2] + b', "size": 1e999999}}'), leaf("Last", "1.0")], 0)
    put_verdicts(backend, [nul])
    key, value = JUDGE.verdict(Topic.LEAVES, 0, 9, leaf("Far", "1.0")[1])
    beyond = json.dumps(json.loads(value) | {"version": "one"}).encode()
    put(backend, Topic.VERDICTS, [(key, b"{"), (key, beyond), (key, None)], 0)
    for topic in (Topic.RULES, Topic.CURSORS, Topic.REJECTS, Topic.IMPORT_VERDICTS):
        put(backend, topic, [(b"junk", b"[]")], 0)
    put_verdicts(backend, [leaf("Last", "1.0")], first=2)
    put_spdx(backend)

    with sink_running(backend) as caught_up:
        caught_up(lambda: len(query(backend, "SELECT 1 FROM rejects")) == 8)
    assert classes(backend) == {"Nul@1.0.0": "unknown", "Last@1.0.0": "open_source"}
    assert query(backend, "SELECT leaf ->> 'description' FROM package_versions WHERE name = 'Nul'") == [
        ("\ufffd \ufffd \\u0000",)
    ]
    origins = {
        origin.removeprefix(backend.kafka.topic_prefix) for (origin,) in query(backend, "SELECT origin FROM rejects")
    }
    assert origins >= {"leaves/0/1", "verdicts/0/1", "verdicts/0/2", "verdicts/0/3", "rules/0/0", "rejects/0/0"}
    joined = "SELECT osi_approved FROM package_versions v JOIN spdx_licenses s ON s.id = v.license"
    assert query(backend, joined) == [(True,)]


def test_a_long_run_of_rejects_stops_the_sink(backend):
    backend = configured(backend, max_rejects_in_a_row=2)
    put(backend, Topic.VERDICTS, [(b"junk", b"junk")] * 3, 0)
    with pytest.raises(Refused, match="2 rejects in a row"):
        sink_all(backend)


def test_a_recreated_or_shorter_topic_stops_the_sink(backend):
    put_verdicts(backend, [leaf("A", "1.0")])
    sink_all(backend)
    query(backend, "UPDATE sink_offsets SET next_offset = next_offset * 5 WHERE topic = 'verdicts'")
    with (
        pytest.raises(Refused, match="ends at offset 1, but this database has read it to 5"),
        sink_running(backend) as wait,
    ):
        wait(lambda: False)

    query(backend, "UPDATE sink_offsets SET next_offset = next_offset / 5 WHERE topic = 'verdicts'")
    admin, name = backend.kafka.admin(), backend.kafka.name(Topic.VERDICTS)
    admin.delete_topics([name])[name].result()
    eventually(lambda: name not in admin.list_topics(timeout=10).topics)
    ensure_topics(backend.kafka)
    put_verdicts(backend, [leaf("B", "1.0"), leaf("C", "1.0")], first=1)
    with pytest.raises(Refused, match=f"{name} was recreated"), sink_running(backend) as wait:
        wait(lambda: False)
    assert set(classes(backend)) == {"A@1.0.0"}

    query(backend, "DELETE FROM sink_offsets WHERE topic = 'verdicts'")  # The cure in docs/operations.md.
    sink_all(backend)
    assert set(classes(backend)) == {"A@1.0.0", "B@1.0.0", "C@1.0.0"}


def test_an_empty_database_is_rebuilt_without_announcing_anything_again(backend, servers):
    steps = [
        [leaf("A", "1.0"), leaf("A", "3.0", "BUSL-1.1"), leaf("B", "1.0", None)],
        [leaf("A", "2.0"), leaf("B", "1.0", "MIT")],
    ]
    with sink_running(backend) as caught_up:
        for number, step in enumerate(steps):
            put_verdicts(backend, step, first=10 * number)
            caught_up()
    announced = records(backend, Topic.CHANGES)
    assert sorted(change["kind"] for change in announced) == ["reclassification", "relicensing", "relicensing"]
    kept = "SELECT id, revision, before_order, published_at FROM relicensings WHERE package = 'a'"

    put_verdicts(backend, [leaf("C", "1.0"), leaf("C", "2.0", "BUSL-1.1")], first=20)
    with fresh_database(servers) as url:
        rebuilt = configured(replace(backend, database_url=url), batch_size=1)
        sink_all(rebuilt)
        assert classes(rebuilt).items() > classes(backend).items()
        assert query(rebuilt, kept) == query(backend, kept)
    news = [change for change in records(backend, Topic.CHANGES) if change not in announced]
    assert [change["id"] for change in news] == ["relicensing:c/2.0.0"]


def test_killing_the_sink_between_its_commit_and_its_publish_loses_no_change(backend, cli):
    put_verdicts(backend, [leaf("A", "1.0"), leaf("A", "2.0", "BUSL-1.1")])
    with backend.database() as db:
        Lock.OUTBOX.seize(db)  # So that the sink gets no further.
        sink = cli.start("sink")
        eventually(lambda: query(backend, "SELECT 1 FROM outbox"))
        sink.kill()
        sink.wait()
    assert len(classes(backend)) == 2 and not records(backend, Topic.CHANGES)
    sink_all(backend)
    assert story(records(backend, Topic.CHANGES)) == [("relicensing", "1.0.0", "2.0.0", 1, True)]


def test_the_sink_outlasts_a_lost_connection(backend):
    with sink_running(backend) as caught_up:
        caught_up(lambda: query(backend, "SELECT 1 FROM sink_offsets"))
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        assert query(backend, f"SELECT pg_terminate_backend(pid) {others}")
        put_verdicts(backend, [leaf("A", "1.0")])
        caught_up()
    assert classes(backend) == {"A@1.0.0": "open_source"}
