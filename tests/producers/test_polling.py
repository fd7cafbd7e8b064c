"""Polling where conditional requests are ignored, and outages of npm, PyPI and Maven."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from licensestream.producers.releases.producer import produce_releases
from licensestream.producers.releases.settings import ReleaseSettings
from licensestream.registries.local.addresses import Addresses
from licensestream.registries.polling import Budget, Polling
from licensestream.runtime.run import Run
from licensestream.schema.identity.ecosystems import PYPI, ecosystem_of
from tests.support.config import config
from tests.support.releases import FakeRegistries
from tests.support.waiting import eventually

DAY = 86_400


def slowed(run):
    return [one.detail for one in run.findings(60) if one.cause == "polling slowed"]


@pytest.mark.parametrize("headers", [{}, {"ETag": '"ignored"'}])
def test_the_catalog_is_polled_slowly_until_a_304_returns(log, nuget, headers):
    nuget.push("Acme.A", "1.0.0", expression="MIT")
    nuget.override("index", lambda request: web.json_response(nuget.documents.at(request.path), headers=headers))
    with log.following(poll_seconds=0.02) as run:
        [why] = eventually(lambda: slowed(run))
        assert "ignores conditional requests" in why and "2,000 MB a day" in why
        nuget.push("Acme.B", "1.0.0", expression="MIT")
        eventually(lambda: run.done == 2 and len(nuget.requested("index")) > 5)
        fourth, fifth = nuget.requested("index")[3:5]
        assert fifth.at - fourth.at >= 0.2
        nuget.restore("index")
        eventually(lambda: not slowed(run))
        assert 304 in [request.status for request in nuget.requested("index")]


@pytest.mark.parametrize("seed", range(5))
def test_a_day_of_polling_keeps_to_the_budget_and_recovers_though_each_slow_poll_has_news(seed):
    now, told, dice = [0.0], [], random.Random(seed)
    polling, size = Polling("It", 3, 2000, told.append, lambda: now[0]), dice.randrange(10**6, 40 * 10**6)

    def poll(seconds, *, conditional):
        end, downloads = now[0] + seconds, 0
        while now[0] < end:
            before, now[0] = now[0], now[0] + max(3, polling.seconds_left)
            news = now[0] // 60 != before // 60
            if conditional and not news:
                polling.not_modified()
            else:
                polling.downloaded(size, news=news)
                downloads += 1
        return downloads * size

    assert 1.9e9 < poll(DAY, conditional=False) <= 2e9 + 6 * size and told[-1]
    poll(8 * size * DAY / 2e9, conditional=True)
    assert told[-1] is None and polling.seconds_left == 0


def test_many_small_downloads_keep_to_the_budget():
    now, told, spent = [0.0], [], 0
    budget = Budget(100, told.append, lambda: now[0])
    while now[0] < DAY:
        now[0] += max(1, budget.spend(400_000, "It wastes"))
        spent += 400_000
    assert spent == pytest.approx(100e6 * 25 / 24, rel=0.01)
    assert (told[0], told[-1]) == (None, "It wastes, so it is slowed to 100 MB a day.")
    assert (budget.spend(0, "It wastes"), told[-1]) == (0, None)


@pytest.mark.parametrize("headers", [{}, {"ETag": '"ignored"'}])
def test_the_list_of_projects_is_polled_slowly_until_a_304_returns(headers):
    now, told = [0.0], []
    listed = {"meta": {"_last-serial": 1}, "projects": [{"name": "a", "_last-serial": 1}]}
    with FakeRegistries() as server:
        server.releases.publish("pypi", "a", "1")
        server.override("/pypi/pypi", 405)
        server.override("/pypi/simple/", lambda _: web.json_response(listed, headers=headers))

        async def read(feed):
            feed.polling = Polling("It", 3, 2000, told.append, lambda: now[0])
            for _ in range(20):
                assert len(await feed.after(0)) == 1
            assert len(server.requested("/pypi/simple/")) == 4 and "ignores conditional" in told[-1]
            server.restore("/pypi/simple/")
            for _ in range(2):
                now[0] += 30
                await feed.after(0)

        server.follow(PYPI, read)
    assert told[-1] is None


@pytest.mark.parametrize("kind", ["npm", "pypi", "maven"])
def test_tracking_says_when_its_registry_is_unreachable_and_when_it_is_slowed(module_backend, db, monkeypatch, kind):
    monkeypatch.setattr("licensestream.producers.releases.context.PATIENCE_SECONDS", 0)
    monkeypatch.setattr("licensestream.registries.http.confined._DEAD_SECONDS", 0)
    name, run = "com.acme/grid" if kind == "maven" else "grid", Run("produce-releases")
    db.execute("DELETE FROM tracked")
    row = [ecosystem_of(kind).key(name).stored, kind, ["1.0.0"]]
    db.execute("INSERT INTO tracked VALUES (%s, %s, now(), true, %s, now())", row)

    def causes():
        return {one.name: one.cause for one in run.findings(0.1) if one.cause}

    with FakeRegistries() as server, ThreadPoolExecutor(1) as thread:
        server.releases.publish(kind, name, "1.0.0")
        server.mirror = True
        server.override(f"/{kind}/*", 503)
        given = config(server.environ(), track_seconds=0.1, poll_mb_per_day=0.1)
        settings = given.get(ReleaseSettings)
        addresses = Addresses(settings, given.variables)
        ended = thread.submit(produce_releases, module_backend.kafka, settings, addresses, module_backend.database, run)
        try:
            eventually(lambda: causes() == {f"{kind}_reachable": "unreachable"})
            server.restore(f"/{kind}/*")
            eventually(lambda: causes() == {f"{kind}_polling": "polling slowed"})
        finally:
            run.stopping.set()
    ended.result()
