"""npm, PyPI and Maven through every stage: on demand, by tracking and by feed."""

import json
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import click
import pytest

from licensestream.cli.ask.export import export
from licensestream.producers.releases.producer import produce_releases
from licensestream.producers.releases.seeking import position_at
from licensestream.producers.releases.settings import ReleaseSettings
from licensestream.queries import stats
from licensestream.queries.changes import ChangeFilter, all_changes
from licensestream.registries.local.addresses import Addresses
from licensestream.registries.opening import open_registry
from licensestream.registries.sources import Source
from licensestream.runtime.kafka.transactions import read_cursors
from licensestream.runtime.run import Run
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.timestamps import from_datetime
from licensestream.schema.topics import Topic
from licensestream.services.pipeline import catch_up, drain
from licensestream.services.settings import UpkeepSettings
from licensestream.streams.replay.replayer import Replayer
from licensestream.upkeep.health import health
from tests.support.loopback import serving
from tests.support.releases import FakeRegistries
from tests.support.seed import EULA
from tests.support.topics import put, query, records

LONG_AGO = datetime.now(UTC) - timedelta(days=400)


def named(kind, word):
    return {"npm": f"@acme/{word}", "pypi": f"acme-{word}", "maven": f"com.acme/{word}"}[kind]


def purl(kind, word, version=None):
    return ecosystem_of(kind).purl(named(kind, word), version)


@pytest.fixture
def publish(nuget):
    def one(kind, word, version, expression="MIT", **fields):
        nuget.releases.publish(kind, named(kind, word), version, expression=expression, **fields)

    return one


@pytest.fixture
def produce(module_backend, monkeypatch):
    """One pass of the trackers and the chosen feeds, to the point where Postgres has it."""
    monkeypatch.setattr("licensestream.producers.releases.context.PATIENCE_SECONDS", 0)
    monkeypatch.setattr("licensestream.producers.releases.follower._LAST_PAUSES", (0,))

    def once(**settings):
        config = module_backend.config.with_settings(**{"since": ""} | settings)
        chosen, run = config.get(ReleaseSettings), Run("produce-releases")
        try:
            produce_releases(
                module_backend.kafka,
                chosen,
                Addresses(chosen, config.variables),
                module_backend.database,
                run,
                once=True,
            )
        finally:
            drain(module_backend)
        return run

    return once


def relicensings(db, package):
    found = all_changes(db, ChangeFilter(package))
    return [(one.before.version, one.after.version, one.direction, one.live) for one in found]


def states(answers, package):
    held = replace(answers, demand=None).histories([package])[0]
    return {one.version: "deleted" if one.deleted else "listed" if one.listed else "yanked" for one in held}


def test_a_lookup_fetches_once_and_keeps_namesakes_apart(answers, nuget, db, module_backend):
    nuget.push("twin", "1.0.0", expression="Apache-2.0")
    nuget.releases.publish("npm", "twin", "1.0.0", expression="SEE LICENSE IN EULA.txt", files={"EULA.txt": EULA})
    nuget.releases.publish("pypi", "twin", "1.0.0", expression="ISC")
    asked = ["twin@1.0.0", "pkg:npm/twin@1.0.0", "pkg:pypi/Twin@1.0", "pkg:npm/twin@9.9.9", "pkg:npm/Twin@1.0.0"]

    found = answers.verdicts(asked)

    assert [(one.ecosystem, one.classification, one.unknown_reason) for one in found] == [
        ("nuget", "open_source", None),
        ("npm", "proprietary", None),
        ("pypi", "open_source", None),
        *[("npm", "unknown", "not_found")] * 2,
    ]
    assert (answers.text(asked[1]), json.loads(answers.leaf(asked[1]))["name"]) == (EULA, "twin")
    requests = len(nuget.requests)
    assert (answers.verdicts(asked), len(nuget.requests)) == (found, requests)
    # What was released stays NuGet's.
    assert {one["ecosystem"] for one in records(module_backend, Topic.VERDICTS)} == {"nuget"}
    assert db.execute("SELECT license FROM latest_versions WHERE name = 'twin'").fetchall() == [("Apache-2.0",)]
    assert db.execute("SELECT ecosystem FROM latest_releases WHERE name = 'twin' ORDER BY 1").fetchall() == [
        ("npm",),
        ("pypi",),
    ]
    assert stats.stats(db).versions.by_class["proprietary"] == 0 < stats.stats(db, ["npm"]).versions.total


@pytest.mark.parametrize(("kind", "early"), [("npm", "2.0.0-rc.1"), ("pypi", "2.0.0rc1"), ("maven", "2.0.0-RC1")])
def test_the_latest_is_the_highest_that_a_package_manager_would_take(answers, publish, kind, early):
    for version in ("1.10.0", early, "1.9.0"):
        publish(kind, "latest", version)
    answers.verdicts([purl(kind, "latest", early)])
    assert answers.verdicts([purl(kind, "latest")])[0].version == "1.10.0"
    assert [one.version for one in answers.histories([purl(kind, "latest")])[0]] == ["1.9.0", "1.10.0", early]


def test_a_registry_that_fails_is_no_answer_and_a_private_name_is_not_asked_or_tracked(answers, nuget, monkeypatch, db):
    monkeypatch.setattr("licensestream.producers.releases.demand._PATIENCE_SECONDS", 0)
    nuget.override("/npm/broken*", 503, times=100)
    with pytest.raises(Unavailable, match=r"Could not fetch pkg:npm/broken@1\.0\.0"):
        answers.verdicts(["pkg:npm/broken@1.0.0"])
    [hidden] = answers.verdicts(["pkg:npm/%40ours/secret@1.0.0"], ["@ours/*"])
    assert (hidden.flags, [path for path in nuget.paths() if "secret" in path]) == (("private",), [])
    assert db.execute("SELECT FROM tracked WHERE package ~ 'broken|secret'").rowcount == 0


def test_watch_has_its_packages_tracked_and_hears_of_new_versions_alone(
    run, answers, publish, produce, db, module_backend, tmp_path
):
    kinds, posts = ["npm", "pypi", "maven"], []
    for kind in kinds:
        for version, expression in (("0.1.0", "GPL-3.0-only"), ("1.0.0", "MIT"), ("1.1.0", "MIT"), ("1.2.0", "MIT")):
            publish(kind, "grid", version, expression)
    sbom = {"bomFormat": "CycloneDX", "components": [{"purl": purl(kind, "grid", "1.0.0")} for kind in kinds]}
    (tmp_path / "bom.json").write_text(json.dumps(sbom))
    with serving(lambda _path, body: (200, posts.append(json.loads(body)["text"]) or b"", {})) as url:
        run("watch", "bom.json", "--webhook", url, "--once")
        for kind in kinds:
            publish(kind, "grid", "2.0.0", "BUSL-1.1")
        answers.verdicts([purl("pypi", "grid", "2.0.0")])  # A lookup that beats the tracker takes no alert away.
        produce()
        run("watch", "bom.json", "--webhook", url, "--once")

    for kind in kinds:
        assert relicensings(db, purl(kind, "grid")) == [("1.2.0", "2.0.0", "tighter", True)]
        assert list(states(answers, purl(kind, "grid"))) == ["1.0.0", "1.2.0", "2.0.0"]
    assert list(all_changes(db, ChangeFilter())) == records(module_backend, Topic.CHANGES) == []
    assert sorted(text.partition(" is relicensed (tighter)")[0] for text in posts) == sorted(
        f"{named(kind, 'grid')} ({kind}) 2.0.0" for kind in kinds
    )


def test_an_unchanged_package_costs_one_conditional_request(answers, publish, produce, nuget):
    publish("npm", "calm", "1.0.0")
    answers.verdicts([purl("npm", "calm", "1.0.0")])
    produce()
    nuget.requests.clear()
    run = produce()
    [request] = [one for one in nuget.requests if "calm" in one.path]
    assert (run.counts["releases"], "If-None-Match" in request.headers) == (0, True)


def test_yanks_and_deletions_are_state_and_keep_the_verdict(answers, publish, produce, nuget):
    for kind in ("npm", "pypi", "maven"):
        publish(kind, "state", "1.0.0")
        publish(kind, "state", "2.0.0", "BUSL-1.1")
        answers.histories([purl(kind, "state")])
    nuget.releases.yank("acme-state", "2.0.0")
    nuget.releases.remove("npm", "@acme/state")
    nuget.releases.remove("maven", "com.acme/state", "2.0.0")
    produce()
    assert states(answers, purl("pypi", "state")) == {"1.0.0": "listed", "2.0.0": "yanked"}
    assert states(answers, purl("npm", "state")) == {"1.0.0": "deleted", "2.0.0": "deleted"}
    assert states(answers, purl("maven", "state")) == {"1.0.0": "listed", "2.0.0": "deleted"}
    assert {one.license for one in answers.verdicts([purl(k, "state", "2.0.0") for k in ("npm", "pypi")])} == {
        "BUSL-1.1"
    }

    nuget.releases.unyank("acme-state", "2.0.0")
    publish("maven", "state", "2.0.0", "ISC")
    produce()
    back = answers.verdicts([purl(kind, "state", "2.0.0") for kind in ("pypi", "maven")])
    assert [(one.listed, one.deleted, one.license) for one in back] == [(True, False, "BUSL-1.1"), (True, False, "ISC")]


def test_a_tracked_package_that_fails_shows_in_the_status_and_loses_nothing(
    answers, publish, produce, nuget, db, module_backend
):
    def gate():
        return next(one for one in health(module_backend, db).gates if one.name == "maven_tracked")

    publish("maven", "flaky", "1.0.0")
    answers.verdicts([purl("maven", "flaky", "1.0.0")])
    publish("maven", "flaky", "2.0.0", "BUSL-1.1")
    nuget.override("/maven/*/flaky-2.0.0.pom", 503, times=1)
    produce()
    assert (gate().passed, "1 did not answer" in gate().detail) == (False, True)
    produce()
    assert (gate().passed, relicensings(db, purl("maven", "flaky"))) == (True, [("1.0.0", "2.0.0", "tighter", True)])


def test_what_a_company_registry_gave_is_not_asked_of_the_public_one(answers, publish, produce, nuget, db, monkeypatch):
    publish("npm", "inside", "1.0.0")
    answers.verdicts([purl("npm", "inside", "1.0.0")])
    monkeypatch.setattr("licensestream.registries.local.addresses.public_source", lambda _: Source("", nuget.base))
    monkeypatch.setattr("licensestream.registries.local.addresses.is_public_host", lambda *_: True)
    nuget.requests.clear()
    produce(npm_registry="")
    [(error,)] = db.execute("SELECT error FROM tracked WHERE package = 'NPM:@acme/inside'")
    assert ("LICENSESTREAM_NPM_REGISTRY" in error, [path for path in nuget.paths() if "inside" in path]) == (True, [])


def test_an_archive_that_failed_is_pending_until_someone_waits_for_it(answers, publish, nuget, monkeypatch):
    monkeypatch.setattr("licensestream.producers.releases.demand._PATIENCE_SECONDS", 0)
    publish("npm", "slow", "1.0.0", "SEE LICENSE IN LICENSE", files={"LICENSE": EULA})
    nuget.override("/npm/*slow-1.0.0.tgz", 503, times=1)
    [first] = answers.verdicts([purl("npm", "slow", "1.0.0")])
    [then] = answers.completed([first.purl], 30, lambda _done: None)
    assert [(one.classification, "fetch_pending" in one.flags) for one in (first, then)] == [
        ("unknown", True),
        ("proprietary", False),
    ]


def test_a_feed_brings_new_versions_with_their_neighbours_and_puts_a_failing_package_off(
    answers, publish, produce, nuget, db, module_backend
):
    def cursor():
        return json.loads(read_cursors(module_backend.kafka, Run("test"))["npm/live"])

    for kind in ("npm", "pypi"):
        for word in ("fed", "stuck", "quiet"):
            publish(kind, word, "0.9.0", "GPL-3.0-only", uploaded=LONG_AGO)
            publish(kind, word, "1.0.0", uploaded=LONG_AGO)
    produce(follow="npm,pypi")
    for kind in ("pypi", "npm"):
        publish(kind, "stuck", "2.0.0", "BUSL-1.1")
        publish(kind, "fed", "2.0.0", "BUSL-1.1")
    nuget.override("/npm/*stuck", 503, times=2)

    with pytest.raises(Unavailable, match="pkg:npm/%40acme/stuck"):
        produce(follow="npm")
    assert (cursor()["position"], list(cursor()["waiting"])) == (len(nuget.releases.journal), ["@acme/stuck"])
    produce(follow="npm,pypi")

    assert cursor()["waiting"] == {}
    for kind in ("npm", "pypi"):
        for word in ("fed", "stuck"):
            assert relicensings(db, purl(kind, word)) == [("1.0.0", "2.0.0", "tighter", True)]
        assert states(answers, purl(kind, "quiet")) == {}
    # What a feed brought is tracked once someone asks for it.
    answers.verdicts([purl("npm", "fed", "2.0.0")])
    assert db.execute("SELECT package FROM tracked WHERE package ~ 'fed|stuck'").fetchall() == [("NPM:@acme/fed",)]

    put(module_backend, Topic.CURSORS, [(b"npm/live", json.dumps(cursor() | {"position": 10**9}).encode())])
    with pytest.raises(Refused, match="it was reset"):
        produce(follow="npm")
    produce(follow="npm", since="all")
    assert relicensings(db, purl("npm", "quiet")) == [("0.9.0", "1.0.0", "looser", False)]
    assert query(module_backend, "SELECT origin FROM rejects") == [("npm/live",)]


@pytest.mark.parametrize("kind", ["npm", "pypi"])
def test_a_date_finds_its_place_in_a_feed(kind, monkeypatch):
    monkeypatch.setattr("licensestream.registries.pypi.feed.CALLS_A_SECOND", 1000)
    ecosystem = ecosystem_of(kind)
    with FakeRegistries() as server:
        for day in range(40):
            server.releases.publish(kind, f"p{day}", "1.0.0", uploaded=(at := LONG_AGO + timedelta(days=day)))
            server.releases.journal[-1] = server.releases.packages[kind, f"p{day}"].entries[0] = (
                server.releases.journal[-1]._replace(at=at)
            )

        async def place(feed, day):
            async with open_registry(ecosystem, server.address(ecosystem), ReleaseSettings()) as registry:
                return await position_at(from_datetime(LONG_AGO + timedelta(days=day)), 40, feed, registry)

        before, middle, after = (server.follow(ecosystem, partial(place, day=day)) for day in (-1, 24.5, 50))
    assert (before, middle, after) == (0, {"npm": 16, "pypi": 25}[kind], 40)


def test_commands_override_replay_and_list_one_ecosystems_package(run, answers, nuget, db, module_backend):
    nuget.push("ruled", "1.0.0", expression="MIT")
    for kind in ("npm", "pypi"):
        nuget.releases.publish(kind, "ruled", "1.0.0", expression="MIT")
    asked = ["ruled@1.0.0", "pkg:npm/ruled@1.0.0", "pkg:pypi/ruled@1.0.0", "pkg:npm/ruled@5.0.0"]
    answers.verdicts(asked[:3])
    requests = len(nuget.requests)

    run("override", "add", "pkg:npm/ruled", "--license", "LicenseRef-Acme", "--reason", "Legal said so.")
    assert [one.signal == "override" for one in answers.verdicts(asked)] == [False, True, False, True]
    exported = {one["purl"]: one["license"] for one in run.lines("export", "--ecosystem", "npm")}
    assert (exported[asked[1]], {one.split("/")[0] for one in exported}) == ("LicenseRef-Acme", {"pkg:npm"})
    with pytest.raises(click.BadParameter, match="give one, or all"):
        export.make_context("export", ["--ecosystem", "npm", "--ecosystem", "pypi"])

    before = query(module_backend, "SELECT * FROM release_versions")
    db.execute("UPDATE versions SET reasoning = '' WHERE package >= 'A' AND package < '['")
    with closing(Replayer(module_backend.kafka, UpkeepSettings(), Run("replay"))) as replayer:
        replayer.request(db, None)
    catch_up(module_backend)
    assert sorted(map(repr, query(module_backend, "SELECT * FROM release_versions"))) == sorted(map(repr, before))
    assert len(nuget.requests) == requests


def test_refetch_reads_an_archive_that_the_metadata_gave_no_cause_to_read(run, answers, publish, produce, nuget):
    publish("pypi", "masked", "1.0.0", files={"LICENSE": EULA})
    asked = [purl("pypi", "masked", "1.0.0")]
    assert answers.verdicts(asked)[0].classification == "open_source"
    run("refetch", purl("pypi", "masked"), "--read-archives", "always")
    nuget.releases.yank("acme-masked", "1.0.0")
    produce()
    assert [(one.classification, one.listed) for one in answers.verdicts(asked)] == [("proprietary", False)]
