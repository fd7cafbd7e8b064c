"""Backfills on the real broker and database: alone, side by side, killed and frozen."""

import asyncio
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.producers.nuget.backfill import backfill
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.producers.nuget.shares import Shares
from licensestream.registries.nuget.catalog import Summary
from licensestream.runtime.kafka.sending import Outgoing, Sender
from licensestream.runtime.run import Run
from licensestream.schema.cursors import CatalogCursor
from licensestream.schema.leaves import LeafEvent, raw_leaf
from licensestream.schema.timestamps import BEGINNING, from_ticks
from licensestream.schema.topics import Topic
from tests.producers.test_walk import push_days_ago
from tests.support.config import config
from tests.support.settled import read_settled
from tests.support.topics import classes, put_verdicts, records, sink_all
from tests.support.waiting import eventually


@pytest.fixture
def database(database_url):
    return partial(psycopg.connect, database_url, autocommit=True)


def hold_back(nuget, event):
    """The first request for its leaf is answered once the returned event is set."""
    go = threading.Event()

    async def held(_request):
        while not go.is_set():
            await asyncio.sleep(0.01)

    nuget.override(nuget.leaf_path(event), held, times=1)
    return go


def test_a_backfill_is_history_resumes_and_stops_where_the_live_walk_began(log, nuget, database):
    stamps = push_days_ago(nuget, *range(13, 0, -1))
    with log.following(since=stamps[-2]) as live:
        eventually(lambda: live.counts["leaves"])
        log.configure(max_pages=1)
        backfill(log.kafka, database, log.settings, first := Run("backfill"))
        log.configure(max_pages="")
        backfill(log.kafka, database, log.settings, second := Run("backfill"))
        nuget.push("Acme.New", "1.0.0", expression="MIT")
        eventually(lambda: live.counts["leaves"] == 2)  # It was not fenced.
    assert (first.counts["leaves"], second.counts["leaves"]) == (5, 7)
    assert [name for name, _, live in log.versions() if not live] == [f"Days{ago}" for ago in range(13, 1, -1)]


def test_a_backfill_takes_what_is_after_its_start_and_up_to_its_end(log, nuget, database):
    stamps = push_days_ago(nuget, *range(13, 0, -1))
    backfill(log.kafka, database, log.settings, Run("backfill"), stamps[3], stamps[6])
    assert [name for name, *_ in log.versions()] == ["Days9", "Days8", "Days7"]
    backfill(log.kafka, database, log.settings, run := Run("backfill"), "2999-01-01T00:00:00.0000000Z")
    assert (run.counts["leaves"], run.total) == (0, 0)


def test_a_range_with_one_cursor_resumes_and_shares_what_is_left(log, nuget, database):
    stamps = push_days_ago(nuget, *range(30, 0, -1))
    name = f"nuget/backfill/{BEGINNING}/open"
    record = f'{{"v":1,"kind":"catalog","name":"{name}","start":"{BEGINNING}","position":"{stamps[6]}",'
    record += f'"end":"{stamps[-1]}","live_after":null,"pages":6}}'
    Sender(log.kafka, "test").send([Outgoing(Topic.CURSORS, name.encode(), record.encode())])

    backfill(log.kafka, database, log.settings, run := Run("backfill"))

    assert [name for name, *_ in log.versions()] == [f"Days{ago}" for ago in range(23, 0, -1)]
    assert {CatalogCursor.model_validate_json(one).start for one in log.values(Topic.CURSORS)} == {
        BEGINNING,
        stamps[14],
    }
    assert (run.done, run.total, run.watermark) == (30, 30, stamps[-1])
    nuget.push("Acme.New", "1.0.0", expression="MIT")
    backfill(log.kafka, database, log.settings, run := Run("backfill"))
    assert run.counts["leaves"] == 1


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_share_of_a_killed_or_frozen_process_is_taken_over(cli, backend, nuget, blow):
    licences = ["MIT"] * 10 + ["BUSL-1.1"] * 10  # The change lies between the two shares, and the later ends first.
    events = [nuget.push(f"Acme.P{n % 4}", f"1.{n}.0", expression=licence) for n, licence in enumerate(licences)]
    go = hold_back(nuget, events[3])
    victim = cli.start("backfill", env=nuget.environ() | {"LICENSESTREAM_SESSION_TIMEOUT_SECONDS": 2})
    eventually(lambda: len(read_settled(backend.kafka, Topic.LEAVES)) == 3)
    settings, run = config().with_variables(nuget.environ()).get(CatalogSettings), Run("backfill")

    with ThreadPoolExecutor(1) as thread:
        try:
            survivor = thread.submit(backfill, backend.kafka, backend.database, settings, run)
            eventually(lambda: run.counts["leaves"] == 10)
            assert not run.stopping.wait(0.3) and not survivor.done()
            assert (run.total, run.watermark) == (20, events[2].commit) and run.done < 20
            victim.send_signal(blow)
            survivor.result(timeout=120)
        finally:
            run.stopping.set()
            go.set()

    assert (run.counts["leaves"], run.done, run.watermark) == (17, 20, events[-1].commit)
    if blow == signal.SIGSTOP:
        victim.send_signal(signal.SIGCONT)
        assert victim.wait(120) == 0
    values = [message.value() for message in read_settled(backend.kafka, Topic.LEAVES)]
    published = sorted(((LeafEvent.decode(one), raw_leaf(one)) for one in values), key=lambda one: one[0].facts.commit)
    assert [(event.live, json.loads(raw)) for event, raw in published] == [
        (False, nuget.documents.leaf(event)) for event in events
    ]
    if blow == signal.SIGKILL:
        put_verdicts(backend, [(None, value) for value in values])
        sink_all(backend)
        assert classes(backend) == {
            f"Acme.P{n % 4}@1.{n}.0": "open_source" if n < 10 else "proprietary" for n in range(20)
        }
        changes = records(backend, Topic.CHANGES)
        assert not any(one["live"] for one in changes)
        last = {one["id"]: (one["before"]["version"], one["after"]["version"]) for one in changes}
        assert sorted(last.values()) == [(f"1.{n}.0", f"1.{n + 4}.0") for n in range(6, 10)]


@given(st.lists(st.tuples(st.integers(1, 300), st.integers(0, 3000)), max_size=200), st.integers(0, 299), st.data())
def test_shares_cover_the_range_end_to_end(listed, first, data):
    pages = [Summary(url="page", commit=from_ticks(tick), count=count) for tick, count in sorted(listed)]
    start, end = from_ticks(first), from_ticks(data.draw(st.integers(first + 1, 300)))
    shares = Shares("range", start, end, pages)
    stored = {one.name: one for one in shares.cut({})}

    cut = shares.of(stored)
    assert [one.start for one in cut] + [end] == [start] + [one.end for one in cut]
    assert shares.unfinished(stored) == cut and not (stored and shares.cut(stored))
    assert shares.progress(stored)[::2] == (0, start)

    done = {one.name: one.model_copy(update={"position": one.end, "pages": len(pages)}) for one in cut}
    total = shares.progress(stored)[1]
    assert not shares.unfinished(done) and shares.progress(done) == (total, total, end)
    del done[data.draw(st.sampled_from(sorted(done)))]
    assert shares.unfinished(done)
