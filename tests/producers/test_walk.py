"""The catalog producer on the real broker: its cursor, and what it does about a failing catalog."""

import asyncio
import json
import os
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from licensestream.producers.nuget import walk
from licensestream.producers.nuget.refetch import retry_rejects
from licensestream.runtime.run import Run
from licensestream.schema.errors import Fenced, Refused, Unavailable
from licensestream.schema.leaves import raw_leaf
from licensestream.schema.timestamps import from_datetime
from licensestream.schema.topics import Topic
from tests.support.nuget import CUT
from tests.support.waiting import eventually


def push_days_ago(nuget, *days):
    stamps = [from_datetime(datetime.now(UTC) - timedelta(days=ago)) for ago in days]
    for ago, stamp in zip(days, stamps, strict=True):
        with nuget.commit(at=stamp):
            nuget.push(f"Days{ago}", "1.0.0", expression="MIT")
    return stamps


def test_every_leaf_arrives_verbatim_through_faults_and_a_second_run_fetches_none(log, nuget):
    for commit in range(10):
        with nuget.commit():
            for number in range(3):
                nuget.push(f"Acme.P{commit}", f"1.{number}.0", expression="MIT")
    nuget.unlist("Acme.P1", "1.0.0")
    nuget.delete("ACME.P2", "1.0.0.0")
    nuget.fail_rate = 0.15

    run = log.produce()

    assert nuget.faults_served
    assert [raw_leaf(value) for value in log.values(Topic.LEAVES)] == [
        json.dumps(nuget.documents.leaf(event)).encode()
        for event in sorted(nuget.events, key=lambda event: (event.commit, nuget.documents.leaf_url(event)))
    ]
    assert (run.done, run.total, run.watermark) == (32, 32, nuget.events[-1].commit)
    nuget.fail_rate = 0
    nuget.requests.clear()
    assert log.produce().counts["leaves"] == 0
    assert not nuget.requested("leaf")


def test_the_cursor_stays_before_a_commit_with_a_failing_leaf_and_the_next_run_resumes(log, nuget):
    first = nuget.push("Acme.A", "1.0.0", expression="MIT")
    with nuget.commit():
        nuget.push("Acme.B", "1.0.0", expression="MIT")
        failing = nuget.leaf_path(nuget.push("Acme.C", "1.0.0", expression="MIT"))
    nuget.push("Acme.D", "1.0.0", expression="MIT")
    nuget.override(failing, 503)

    with log.following() as run:
        eventually(lambda: run.watermark == first.commit and len(nuget.requested(failing)) > 3)
    assert [name for name, *_ in log.versions()] == ["Acme.A"]
    assert log.cursors()[-1].position == first.commit
    with pytest.raises(Unavailable, match="HTTP 503"):
        log.produce(outage_seconds=0.3)

    nuget.restore(failing)
    log.produce()
    assert [name for name, *_ in log.versions()] == ["Acme.A", "Acme.B", "Acme.C", "Acme.D"]
    assert not log.rejects()


def test_a_slow_leaf_does_not_stop_the_fetching_of_later_pages(log, nuget):
    events = [nuget.push(f"Acme.P{number}", "1.0.0", expression="MIT") for number in range(30)]

    async def last_of_all(_request):
        while len(nuget.requested("leaf")) < len(events):
            await asyncio.sleep(0.01)

    nuget.override(nuget.leaf_path(events[0]), last_of_all)
    log.produce(concurrency=3)
    assert [event.facts.id for event in log.events()] == [event.name for event in events]


def test_a_commit_larger_than_a_batch_never_holds_the_cursor_inside_it(log, nuget, monkeypatch):
    monkeypatch.setattr(walk, "_BATCH_BYTES", 2000)
    with nuget.commit() as stamp:
        for number in range(12):
            nuget.push(f"Acme.P{number}", "1.0.0", expression="MIT")
    log.produce()
    *before, last = log.cursors()
    assert len(before) > 2
    assert {cursor.position for cursor in before[:-1]} == {last.start}
    assert (last.position, len(log.events())) == (stamp, 12)


def test_it_follows_new_commits_with_conditional_requests_and_outlasts_an_outage(log, nuget):
    with log.following(since="") as run:  # The catalog is empty.
        eventually(lambda: [request for request in nuget.requested("index") if request.status == 304])
        with nuget.away():
            nuget.push("Acme.A", "1.0.0", expression="MIT")
            run.stopping.wait(0.3)
        eventually(lambda: run.counts["leaves"])
    assert log.versions() == [("Acme.A", "1.0.0", True)]
    assert run.checked_at


def test_a_page_from_a_stale_cache_is_asked_for_again(log, nuget):
    nuget.push("Acme.A", "1.0.0", expression="MIT")
    stale = nuget.documents.at("/v3/catalog/page0.json")
    nuget.push("Acme.B", "1.0.0", expression="MIT")
    nuget.override("page", stale, times=2)
    assert log.produce().counts["leaves"] == 2


def test_a_stale_page_is_asked_for_again_however_long_it_took_to_come(log, nuget):
    with nuget.commit():
        nuget.push("Acme.A", "1.0.0", expression="MIT")
        nuget.push("Acme.B", "1.0.0", expression="MIT")
    whole = nuget.documents.at("/v3/catalog/page0.json")

    async def slow(_):
        await asyncio.sleep(0.5)
        return whole | {"items": whole["items"][:1]}

    nuget.override("page", slow, times=1)
    assert log.produce(missing_leaf_seconds=0.3).counts["leaves"] == 2


def test_a_first_run_takes_the_catalogs_last_day_and_since_then_no_longer_counts(log, nuget):
    push_days_ago(nuget, 40, 30.5, 30)
    log.produce(since="")
    log.produce(since="all")
    assert log.versions() == [("Days30.5", "1.0.0", True), ("Days30", "1.0.0", True)]


def test_since_is_strict_and_only_the_last_week_is_live(log, nuget):
    stamps = push_days_ago(nuget, 20, 10, 6, 0)
    log.produce(since=stamps[0])
    assert log.versions() == [("Days10", "1.0.0", False), ("Days6", "1.0.0", True), ("Days0", "1.0.0", True)]


def test_an_edit_to_an_old_version_is_history(log, nuget):
    today = from_datetime(datetime.now(UTC))
    nuget.push("Deprecated", "1.0.0", created="2019-06-18T16:55:03.2Z", lastEdited=today)
    nuget.push("New", "1.0.0", lastEdited=today)
    nuget.push("Odd", "1.0.0", lastEdited=["0001-01-01T00:00:00Z"])
    log.produce()
    assert log.versions() == [("Deprecated", "1.0.0", False), ("New", "1.0.0", True), ("Odd", "1.0.0", True)]


def test_a_second_producer_fences_the_first(log, nuget):
    nuget.push("Acme.A", "1.0.0", expression="MIT")
    with pytest.raises(Fenced), log.following() as first:
        eventually(lambda: first.counts["leaves"])
        log.produce()
        nuget.push("Acme.B", "1.0.0", expression="MIT")
        first.ended.result(timeout=60)
    log.produce()
    assert [name for name, *_ in log.versions()] == ["Acme.A", "Acme.B"]


def test_bad_leaves_go_to_rejects_and_can_be_asked_for_again(log, nuget):
    def push(name, answer=None, times=float("inf"), **fields):
        path = nuget.leaf_path(nuget.push(name, "1.0.0", expression="MIT", **fields))
        if answer:
            nuget.override(path, answer, times)
        return path

    broken, gone = push("Broken", b'{"id": "Broken"'), push("Gone", 404)
    push("Huge", description="x" * 3 * 2**20)
    push("Large", description="x" * 3 * 2**19)
    push("Late", 404, times=1)
    push("Cut", CUT, times=2)
    push("Garbled", b"<html>Sign in", times=1)
    nuget.push_raw("Odd", "1.0.0", b'{"id": "Odd", "version": "one", "catalog:commitTimeStamp": "2024-01-01"}')

    run = log.produce(max_leaf_mb=2)

    assert [name for name, *_ in log.versions()] == ["Large", "Late", "Cut", "Garbled"]
    assert run.watermark == nuget.events[-1].commit
    reasons = {reject.package: reject.reason for reject in log.rejects()}
    assert list(reasons) == ["broken", "gone", "huge", "odd"]
    assert "HTTP 404" in reasons["gone"] and "2 MiB" in reasons["huge"] and "not a NuGet version" in reasons["odd"]

    nuget.restore(broken)
    nuget.restore(gone)
    log.configure(max_leaf_mb=20)
    for counts in ({"leaves": 3, "rejects": 1}, {"leaves": 0, "rejects": 1}):
        retry_rejects(log.kafka, log.settings, run := Run("refetch"))
        assert dict(run.counts) == counts
    assert log.versions()[4:] == [(name, "1.0.0", True) for name in ("Broken", "Gone", "Huge")]


def test_a_long_wait_for_a_leafs_first_404_does_not_count_against_it(log, nuget):
    async def slow(_):
        await asyncio.sleep(0.5)
        return 404

    nuget.override(nuget.leaf_path(nuget.push("Late", "1.0.0", expression="MIT")), slow, times=1)
    log.produce(missing_leaf_seconds=0.3)
    assert [name for name, *_ in log.versions()] == ["Late"] and not log.rejects()


def test_a_leaf_that_the_broker_will_not_hold_is_kept_in_parts(log, nuget):
    entry = ConfigEntry("max.message.bytes", "50000", incremental_operation=AlterConfigOpType.SET)
    topic, admin = ConfigResource("topic", log.kafka.name(Topic.LEAVES), incremental_configs=[entry]), log.kafka.admin()
    admin.incremental_alter_configs([topic])[topic].result()
    with nuget.commit():
        nuget.push("Acme.A", "1.0.0", expression="MIT")
        nuget.push("Acme.B", "1.0.0", expression="MIT", description=os.urandom(100_000).hex())
        nuget.push("Acme.C", "1.0.0", expression="MIT")
    log.produce()
    assert [name for name, *_ in log.versions()] == ["Acme.A", "Acme.B", "Acme.C"]
    assert log.values(Topic.PARTS) and not log.rejects()


def test_a_long_run_of_rejects_stops_the_walk(log, nuget):
    for number in range(4):
        nuget.push_raw(f"Acme.P{number}", "1.0.0", b"[]")
    with pytest.raises(Refused, match="3 rejects in a row"):
        log.produce(max_rejects_in_a_row=3)
    assert log.cursors()[-1].position < nuget.events[-1].commit


def test_a_wrong_index_is_named(log, nuget):
    flat = {"@id": nuget.base, "@type": ["PackageBaseAddress/3.0.0"]}
    for answer, message in (
        (404, "not a NuGet V3 service index"),
        (web.Response(text="<html>"), "not a NuGet V3 service index"),
        ({"resources": [flat]}, "has no catalog"),
    ):
        nuget.override("service", answer)
        with pytest.raises(Refused, match=message):
            log.produce()
