import json
from contextlib import closing, contextmanager

import pytest

from licensestream.runtime.run import Run
from licensestream.schema.topics import Topic
from licensestream.streams.replay import tables
from licensestream.streams.replay.replayer import Replayer
from licensestream.streams.settings import ReplaySettings
from tests.support.topics import (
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
        assert work() == len(EVENTS) and classes(filled)["A@2.0.0"] == "proprietary"
    assert [change["kind"] for change in records(filled, Topic.CHANGES)] == ["reclassification"] * 6


def test_a_verdict_from_a_late_worker_is_replayed(filled):
    with upkeep(filled) as work:
        put_spdx(filled, spdx_with(ISC=False))
        work()
        late = [leaf("Late", "1.0", "ISC")]
        put(filled, Topic.LEAVES, late, partition=0)
        put_verdicts(filled, late, first=len(EVENTS))
        assert work() == 1
    assert classes(filled)["Late@1.0.0"] == "proprietary"


def test_a_new_classifier_replays_everything(filled):
    with upkeep(filled) as work:
        work()
        query(filled, "UPDATE replays SET revision = 0; UPDATE versions SET revision = 0, classification = 'unknown'")
        assert work() == len(EVENTS)
    assert classes(filled)["B@1.0.0"] == "open_source"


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
    assert "no package Absent" in cli("replay", "--dry-run", "--package", "Absent", check=False).stderr
