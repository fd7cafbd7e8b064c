import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from licensestream.runtime.postgres.locks import Lock
from licensestream.runtime.run import Run
from licensestream.schema.imports import Slice
from licensestream.schema.topics import Topic
from licensestream.streams.replay import tables
from licensestream.streams.replay.replayer import Replayer
from licensestream.streams.settings import ReplaySettings
from tests.streams.upkeep import classify_all, upkeep
from tests.support.topics import (
    JUDGE,
    classes,
    deletion,
    leaf,
    put,
    put_override,
    put_spdx,
    put_verdicts,
    query,
    records,
    sink_running,
    spdx_with,
    sunk,
)
from tests.support.waiting import eventually

LINK = "https://example.com/terms"
EVENTS = [
    leaf("A", "1.0", "ISC"),
    leaf("A", "2.0", "ISC"),
    leaf("B", "1.0", "MIT"),
    leaf("Linked", "1.0", None, licenseUrl=LINK),
    leaf("Filed", "1.0", None, text="For non-commercial use only. All rights reserved."),
    deletion("Gone", "1.0"),
]


@pytest.fixture
def filled(backend):
    put_spdx(backend)
    put(backend, Topic.LEAVES, EVENTS, partition=0)
    put_verdicts(backend, EVENTS)
    return backend


def test_new_rules_replay_what_they_need_and_no_more(filled):
    with upkeep(filled) as work:
        assert work() == 0
        put_spdx(filled, spdx_with(version="only the number differs"))
        assert work() == 0

        put_override(filled, "BUSL-1.1", package="b")
        assert work() == 1 and classes(filled)["B@1.0.0"] == "proprietary"
        put_override(filled, "MIT", url=LINK)
        assert work() == 1 and classes(filled)["Linked@1.0.0"] == "open_source"
        put_override(filled, "MIT", url=LINK, removed=True)
        put_override(filled, "BUSL-1.1", package="b", removed=True)
        assert work() == 2 and (classes(filled)["B@1.0.0"], classes(filled)["Linked@1.0.0"]) == (
            "open_source",
            "unknown",
        )

        put_spdx(filled, spdx_with(ISC=False))
        assert work() == 2 and classes(filled)["A@2.0.0"] == "proprietary"
    assert [change["kind"] for change in records(filled, Topic.CHANGES)] == ["reclassification"] * 6


def test_a_verdict_from_a_late_worker_is_replayed_if_the_new_rules_bear_on_it(filled):
    with upkeep(filled) as work:
        work()
        put_spdx(filled, spdx_with(ISC=False))
        work()
        late = [leaf("Late", "1.0", "ISC"), leaf("Unmoved", "1.0", "MIT")]
        put(filled, Topic.LEAVES, late, partition=0)
        put_verdicts(filled, late, first=len(EVENTS))
        assert work() == 1 and classes(filled)["Late@1.0.0"] == "proprietary"
        put_verdicts(filled, EVENTS[:1])  # Compaction would keep this one, though Postgres does not.
        assert work() == 2


def test_a_new_classifier_publishes_and_rewrites_only_what_differs(filled):
    with upkeep(filled) as work:
        work()
        query(filled, "UPDATE replays SET revision = 0; UPDATE versions SET revision = 0")
        query(filled, "UPDATE versions SET classification = 'unknown', digest = 1 WHERE name = 'B'")
        others = "SELECT xmin::text FROM versions WHERE name <> 'B' ORDER BY package, version_order"
        before = query(filled, others)
        assert work() == 1 and classes(filled)["B@1.0.0"] == "open_source" and query(filled, others) == before

        query(filled, "UPDATE replays SET revision = 0; UPDATE versions SET revision = 0, basis = 0")
        assert work() == len(EVENTS)


def test_of_the_licence_database_only_the_slices_with_a_changed_term_are_replayed(backend):
    put_spdx(backend)
    slices = [Slice(origin="f:1", purl_type="gem", versions=[(term.lower(), "1", term)]) for term in ("ISC", "MIT")]
    put(backend, Topic.IMPORTS, [(b"k", one.encode()) for one in slices], partition=0)
    classify_all(backend)
    with upkeep(backend) as work:
        assert work() == 0
        put_spdx(backend, spdx_with(ISC=False))
        assert work() == 1
        put_spdx(backend, spdx_with(ISC=False, Zlib=False))
        assert work() == 0
        late = Slice(origin="f:2", purl_type="gem", versions=[("zlib", "1", "Zlib")]).encode()
        put(backend, Topic.IMPORTS, [(b"k", late)], partition=0)
        put(backend, Topic.IMPORT_VERDICTS, [JUDGE.verdict(Topic.IMPORTS, 0, 2, late)], partition=0)
        assert work() == 1
    assert dict(query(backend, "SELECT term, classification FROM license_db_terms")) == {
        "ISC": "proprietary",
        "MIT": "open_source",
        "Zlib": "proprietary",
    }


def test_a_rebuilt_database_replays_only_what_came_after_the_last_check(filled):
    with upkeep(filled) as work:
        work()
        put_spdx(filled, spdx_with(ISC=False))
        put_override(filled, "MIT", url=LINK)
        assert work() == 3
    put_override(filled, "BUSL-1.1", package="b")
    put(filled, Topic.LEAVES, late := [leaf("Late", "1.0", "ISC")], partition=0)
    put_verdicts(filled, late, first=len(EVENTS))
    before = classes(filled)
    query(filled, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    filled.migrate()
    with filled.database() as db, closing(Replayer(filled.kafka, ReplaySettings(), Run("maintain"))) as early:
        assert early.step(db) and not query(filled, "SELECT 1 FROM replays")
    with upkeep(filled) as work:
        assert work() == 2
    assert classes(filled) == before | {"B@1.0.0": "proprietary", "Late@1.0.0": "proprietary"}
    assert query(filled, "SELECT DISTINCT scope FROM replays WHERE ends <> '{}'") == [("packages",)]


def test_a_leased_partition_is_left_to_its_holder_until_that_is_gone(backend):
    put_spdx(backend)
    for partition in (0, 1):
        put(backend, Topic.LEAVES, [leaf(f"P{partition}", "1.0")], partition)
    with (
        sink_running(backend) as caught_up,
        backend.database() as db,
        backend.database() as other,
        closing(Replayer(backend.kafka, ReplaySettings(), Run("replay"))) as replayer,
    ):
        replayer.request(db, None)
        with Lock.REPLAY_SHARE.lease(other, f"{tables.unfinished(db)[0].id}/leaves/0") as held:
            caught_up(lambda: replayer.step(db) and classes(backend))
            assert held and replayer.step(db) and list(classes(backend)) == ["P1@1.0.0"]
            other.close()
        eventually(lambda: not replayer.step(db))
    assert len(classes(backend)) == 2


def test_killing_one_of_two_replays_loses_nothing_and_changes_no_row(backend, cli):
    put_spdx(backend)
    put(backend, Topic.LEAVES, [leaf(f"P{number}", "1.0", "ISC") for number in range(6000)])
    classify_all(backend)
    rows = "SELECT xmin::text, * FROM versions ORDER BY package"
    leases = "SELECT 1 FROM pg_locks, pg_database d WHERE (database, datname, classid) = (d.oid, current_catalog, %s)"
    with upkeep(backend) as work:
        work()
    before = query(backend, rows)
    with (
        backend.database() as db,
        closing(Replayer(backend.kafka, ReplaySettings(replay_backlog=1000), Run("replay"))) as survivor,
        ThreadPoolExecutor(1) as thread,
    ):
        survivor.request(db, None)
        doomed = cli.start("maintain", "--replay-backlog", 1000)  # With no sink, it stops in mid-partition.
        eventually(lambda: not sunk(backend))
        finished = thread.submit(eventually, lambda: not survivor.step(db))
        eventually(lambda: len(query(backend, leases, Lock.REPLAY_SHARE.value)) == 2)
        doomed.kill()
        with sink_running(backend):
            finished.result()
    published = Counter(verdict["name"] for verdict in records(backend, Topic.VERDICTS))
    assert len(published) == 6000 and min(published.values()) >= 2 and query(backend, rows) == before


def test_a_replay_resumes_where_it_stopped(backend, monkeypatch):
    put_spdx(backend)
    put(backend, Topic.LEAVES, [leaf(f"P{number}", "1.0") for number in range(2500)], partition=0)
    monkeypatch.setattr("licensestream.streams.replay.replayer._STEP_SECONDS", 0)
    first = Run("replay")
    with backend.database() as db, closing(Replayer(backend.kafka, ReplaySettings(), first)) as replayer:
        replayer.request(db, None)
        assert replayer.step(db) and tables.unfinished(db)
    monkeypatch.undo()
    with upkeep(backend) as work:
        assert 0 < first.counts["verdicts"] == 2500 - work() < 2500
    assert len(classes(backend)) == 2500


def test_the_command_gives_the_agents_verdicts_and_says_what_moved(backend, cli):
    put_spdx(backend)
    put(backend, Topic.LEAVES, [*EVENTS, (b"junk", b"junk")])
    cli.start("stream")
    with sink_running(backend) as caught_up:
        caught_up(lambda: len(classes(backend)) == len(EVENTS))
        from_agent, rows = records(backend, Topic.VERDICTS), query(backend, "SELECT xmin::text, * FROM versions")
    assert "No version changed class" in cli("replay").stdout
    assert sorted(map(json.dumps, records(backend, Topic.VERDICTS))) == sorted(map(json.dumps, from_agent * 2))
    assert query(backend, "SELECT xmin::text, * FROM versions") == rows and not records(backend, Topic.CHANGES)

    put_spdx(backend, spdx_with(ISC=False))
    moved = {"from": "open_source", "to": "proprietary", "versions": 2}
    assert json.loads(cli("replay", "--dry-run", "--json").stdout) == moved
    assert query(backend, "SELECT xmin::text, * FROM versions") == rows
    assert len(records(backend, Topic.VERDICTS)) == 2 * len(EVENTS)
    assert json.loads(cli("replay", "--package", "a", "--json").stdout) == moved
    put_spdx(backend)
    assert json.loads(cli("replay", "--due", "--json").stdout) == moved | {"from": "proprietary", "to": "open_source"}
    assert "no package Absent" in cli("replay", "--dry-run", "--package", "Absent", check=False).stderr
