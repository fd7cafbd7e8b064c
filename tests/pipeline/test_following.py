"""What the catalog producer's events become: which text stays, and what is announced."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce

import pytest
from aiohttp import web

from examples.subscriber import merge
from licensestream.producers.nuget.catalog import produce_nuget
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.registries.http import links
from licensestream.runtime.run import Run
from licensestream.schema.topics import Topic
from licensestream.schema.verdicts import VerdictRecord
from licensestream.services.pipeline import drain
from licensestream.sinks.tables import verdicts
from tests.support import loopback
from tests.support.gate import lock_file
from tests.support.seed import EULA, MIT
from tests.support.servers import fresh_database
from tests.support.site import serving
from tests.support.topics import query, records
from tests.support.waiting import eventually


@pytest.fixture
def produce(module_backend, nuget):
    def once(**settings):
        catalog = module_backend.config.with_settings(**settings).get(CatalogSettings)
        produce_nuget(module_backend.kafka, catalog, Run("produce-nuget"), once=True)
        drain(module_backend)

    return once


@contextmanager
def following(backend, **settings):
    run, catalog = Run("produce-nuget"), backend.config.with_settings(**settings).get(CatalogSettings)
    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(produce_nuget, backend.kafka, catalog, run, once=False)
        try:
            yield
        finally:
            run.stopping.set()
    ended.result()


def settled(indexed, purl):
    verdict = indexed(purl)
    return verdict if not {"fetch_pending", "not_indexed"} & set(verdict.flags) else None


def test_a_throttling_host_uses_no_retry_up(module_backend, nuget, site, indexed, monkeypatch):
    monkeypatch.setattr(links, "_LONGEST_BUSY_WAIT_SECONDS", 0)  # So that a rest of a second is not sat out in place.
    monkeypatch.setattr(links, "_AT_ONCE_FOR_A_HOST", 1)  # One link's request begins a rest, and the other meets it.
    site.override("/throttled/?", lambda _request: web.Response(status=429, headers={"Retry-After": "1"}))
    for number in range(2):
        nuget.push(f"Throttled{number}", "1.0.0", url=f"{site.base}/throttled/{number}")

    with following(module_backend, later_retries=2, later_retry_seconds=0.01):
        ended = [eventually(lambda n=number: settled(indexed, f"Throttled{n}@1.0.0")) for number in range(2)]

    assert all("gave up after 3 tries" in verdict.reasoning for verdict in ended)
    assert min(len(site.requested(f"/throttled/{number}")) for number in range(2)) >= 2


def test_the_text_of_release_day_outlasts_unlisting_a_refetch_a_replay_and_a_rebuild(
    module_backend, servers, nuget, site, produce, indexed, run
):
    site.override("/acme/main/LICENSE", MIT.encode())
    nuget.push("Moving", "1.0.0", url=f"{site.base}/acme/main/LICENSE")
    produce()
    first = indexed("Moving@1.0.0")
    assert (first.license, first.flags) == ("MIT", ("moving_branch",))

    site.override("/acme/main/LICENSE", EULA.encode())
    nuget.unlist("Moving", "1.0.0")
    produce()
    run("refetch", "Moving")
    run("replay")
    assert indexed("Moving@1.0.0") == first.model_copy(update={"listed": False})
    assert not [change for change in records(module_backend, Topic.CHANGES) if change["name"] == "Moving"]

    published = [one for one in records(module_backend, Topic.VERDICTS) if one["name"] == "Moving"]
    [exported] = [one for one in run.lines("export", "--offsets", "offsets.json") if one["name"] == "Moving"]
    assert "proprietary" in {one["classification"] for one in published}
    assert reduce(merge, published, exported)["license"] == reduce(merge, published[::-1])["license"] == "MIT"
    assert exported["event"]["read_at"] == first.evidence.fetched_at

    row = "SELECT * FROM versions WHERE package = 'moving'"
    with fresh_database(servers) as url, replace(module_backend, database_url=url).database() as rebuilt:
        for record in reversed(published):
            verdicts.write(rebuilt, [VerdictRecord.model_validate(record)])
        assert rebuilt.execute(row).fetchall() == query(module_backend, row)


def test_a_retry_asks_only_for_what_is_missing(module_backend, nuget, site, produce, indexed):
    site.override("/half/LICENSE", EULA.encode())
    nuget.push("Half", "1.0.0", url=f"{site.base}/half/LICENSE", files={"LICENSE": MIT})
    nuget.override("/v3/flat/half/*", 404)
    produce(later_retry_seconds=0.1)
    assert "fetch_pending" in indexed("Half@1.0.0").flags

    site.override("/half/LICENSE", 404)
    nuget.restore("/v3/flat/half/*")
    with following(module_backend, later_retry_seconds=0.1):
        assert eventually(lambda: settled(indexed, "Half@1.0.0")).classification == "proprietary"
    assert len(site.requested("/half/LICENSE")) == 1


def test_refetch_replaces_a_text_that_was_no_licence_and_loses_none(nuget, site, produce, indexed, run):
    for name in ("Outage", "Vanished"):
        site.override(f"/{name}", b"We are back soon.")
        nuget.push(name, "1.0.0", url=f"{site.base}/{name}")
    produce()
    nuget.unlist("Outage", "1.0.0")
    produce()
    site.override("/Outage", MIT.encode())
    site.override("/Vanished", 404)
    assert "the documents of 1 changed" in run("refetch", "Outage", "Vanished").stderr
    assert (indexed("Outage@1.0.0").license, indexed("Vanished@1.0.0").unknown_reason) == ("MIT", "unrecognised_text")


def test_a_move_to_an_unread_link_is_unconfirmed_and_hides_no_relicensing(
    module_backend, nuget, site, produce, run, tmp_path
):
    site.override("/unread", 404)
    nuget.push("Drifting", "1.0.0", expression="MIT")
    nuget.push("Drifting", "2.0.0", url=f"{site.base}/unread")
    nuget.push("Drifting", "2.1.0", url=f"{site.base}/unread")
    nuget.push("Drifting", "3.0.0", file=EULA)
    produce(later_retry_seconds=0.1)

    def story(changes):
        sides = [
            (c["before"]["version"], c["after"]["version"], c["unconfirmed"], c["across_unknown"]) for c in changes
        ]
        return sorted(sides)

    def announced():
        changes = [one for one in records(module_backend, Topic.CHANGES) if one["kind"] != "reclassification"]
        last = {one["id"]: one for one in changes if one["name"] == "Drifting"}
        return [one for one in last.values() if one["kind"] == "relicensing"]

    expected = [("1.0.0", "2.0.0", True, False), ("1.0.0", "3.0.0", False, True)]
    assert story(announced()) == story(run.lines("changes", "--package", "Drifting", "--json")) == expected
    assert {(one["before"]["license"], one["direction"]) for one in announced()} == {("MIT", "tighter")}
    assert run("changes", "--package", "Drifting").stdout.count("tighter (unconfirmed)") == 1

    with serving(module_backend) as server:
        assert story(server.get("/api/v1/changes?package=Drifting").json()["changes"]) == expected
        assert server.get("/changes?package=Drifting").text.count("Tighter, unconfirmed") == 1
        page, feed = server.get("/packages/Drifting").text, server.get("/changes.atom?package=Drifting").text
    assert "Perhaps relicensed in 2.0.0" in page and "Relicensed between 1.0.0 and 3.0.0" in page
    assert page.count("Tighter, unconfirmed") == feed.count('term="unconfirmed"') == 1
    assert "2.0.0: MIT → unknown (unconfirmed)" in feed and feed.count("The terms are tighter") == 1

    posts = []
    (tmp_path / "packages.lock.json").write_text(lock_file("Drifting@1.0.0"))
    with loopback.serving(lambda _path, body: posts.append(json.loads(body)) or (200, b"", {})) as hook:
        run("watch", "packages.lock.json", "--webhook", hook, "--once")
    unconfirmed, confirmed = sorted(post["text"] for post in posts)
    assert unconfirmed.startswith("Drifting 2.0.0 may be relicensed (unconfirmed): from MIT (open source) to unknown")
    assert confirmed.startswith("Drifting 3.0.0 is relicensed (tighter): from MIT (open source)")
    assert "The last version known to be under the old terms is 1.0.0." in confirmed

    site.override("/unread", MIT.encode())
    run("refetch", "Drifting")
    assert story(announced()) == [("2.1.0", "3.0.0", False, False)]


def test_an_override_of_every_version_says_what_it_changes_and_hides(nuget, produce, run):
    for major, expression in enumerate(["MIT", "MIT", "BUSL-1.1", "BUSL-1.1", "GPL-3.0-only"], 1):
        nuget.push("Overridden", f"{major}.0.0", expression=expression)
    produce()
    add = ("override", "add", "Overridden", "--reason", "Legal said so.", "--license")
    assert "It hides no known relicensing." in run(*add, "AGPL-3.0-only", "--versions", "5.0").stderr

    told = run(*add, "MIT").stderr

    assert "It changes the licence of 2 of the 5 versions of Overridden in the index." in told
    assert "It hides 1 relicensing:\n  2.0.0 (MIT) to 3.0.0 (BUSL-1.1): tighter\n" in told
    assert [one["after"]["version"] for one in run.lines("changes", "--package", "Overridden", "--json")] == ["5.0.0"]
