"""Recorded projects, on a running pipeline."""

from dataclasses import replace
from datetime import timedelta

import pytest

from licensestream.cli.ask.projects import projects, who_uses
from licensestream.gate.report import today
from licensestream.portfolio import queries
from licensestream.portfolio.judge import Judge
from licensestream.portfolio.records import Asked
from licensestream.producers.releases.producer import produce_releases
from licensestream.producers.releases.settings import ReleaseSettings
from licensestream.registries.local.addresses import Addresses
from licensestream.runtime.kafka.rules import publish_rule
from licensestream.runtime.run import Run
from licensestream.schema.errors import Refused
from licensestream.schema.projects import Gap, Use
from licensestream.schema.rules import ReleaseOverride
from licensestream.schema.timestamps import now
from licensestream.schema.topics import Topic
from tests.gate.direct.helpers import npm_lock
from tests.support.gate import git, lock_file, write
from tests.support.seed import MARKUP, MIT
from tests.support.servers import fresh_database
from tests.support.site import serving
from tests.support.topics import leaf, put, put_override, records, sink_all


def names(alert):
    return [one.project for one in alert.projects]


def test_check_records_what_it_checked_and_a_later_record_replaces_it(commands, registry, tmp_path, db, portfolio):
    registry.push("Acme.Core", "1.0.0", expression="MIT")
    registry.push("Acme.Core", "2.0.0", expression="BUSL-1.1")
    registry.releases.publish("npm", "@acme/grid", "1.0.0", expression="MIT")
    installed = {"name": "@acme/grid", "version": "1.0.0", "license": "MIT"}
    files = {"packages.lock.json": lock_file("Acme.Core@1.0.0", "Secret.Lib@1.0.0"), **npm_lock()}
    files |= {"node_modules/@acme/grid/package.json": installed, "node_modules/@acme/grid/LICENSE": MIT}
    write(tmp_path, files | {"licensestream.toml": 'private = ["Secret.*"]\nignore = ["Secret.*"]'})
    git("init")
    git("commit", "--allow-empty", "--message", "First")
    assert commands(".", "--record", "shop/web", "--owner", "Payments")["passed"]
    stored = portfolio.detail("shop/web")
    assert (stored.passed, stored.packages, stored.owner, len(stored.commit)) == (True, 3, "Payments", 40)
    assert commands.users("secret.lib") == [("shop/web", "pkg:nuget/Secret.Lib@1.0.0")]
    assert not [path for path in registry.paths() if "secret" in path.lower()]
    assert db.execute("SELECT FROM tracked WHERE package = 'NPM:@acme/grid'").rowcount  # Though it is installed.

    write(tmp_path, {"packages.lock.json": lock_file("Acme.Core@2.0.0")})
    write(tmp_path, {"node_modules/@acme/grid/LICENSE": f"{MIT}\nCommercial use is prohibited."})
    assert not commands(".", "--record", "shop/web")["passed"]
    assert commands.outcomes()["shop/web"] is False
    assert [one.name for one in portfolio.detail("shop/web").entries] == ["@acme/grid (npm)", "Acme.Core"]
    assert commands.users("pkg:nuget/Acme.Core") == [("shop/web", "pkg:nuget/Acme.Core@2.0.0")]
    assert not db.execute("SELECT FROM used WHERE package = 'secret.lib'").rowcount

    assert "BUSL-1.1" in commands.run("show", "shop/web", command=projects).stdout
    commands.run("remove", "shop/web", command=projects)
    assert ("shop/web" in commands.outcomes(), commands.users("Acme.Core")) == (False, [])
    with pytest.raises(Refused, match="No project is named"):
        commands.run("remove", "shop/web", command=projects)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--record", "a", "--direct"], "--direct uses none"),
        (["--record", "a", "--base", "main"], "whole project"),
        (["--record", "a", "--server", "http://127.0.0.1:1"], "write token"),
        (["--record", "a\x1b[2J"], "no project's name"),
        (["--record", "a/../b"], "another name"),
        (["--owner", "a"], "Add --record"),
    ],
)
def test_a_record_that_cannot_be_made_is_refused_at_once(commands, arguments, cause):
    with pytest.raises(Refused, match=cause):
        commands.run(".", *arguments)


def test_a_relicensing_is_one_alert_that_names_the_projects_with_an_older_version(
    record, news, registry, module_backend
):
    registry.push("Acme.Log", "1.0.0", expression="MIT")
    for version in ("1.0.0", "1.1.0"):
        registry.releases.publish("pypi", "charts", version, expression="MIT")
    record("old", "pkg:pypi/charts@1.0.0", "pkg:pypi/charts@1.1.0", "Acme.Log@1.0.0", owner="Data")
    record("ranged", gaps=[Gap(kind="unresolved", name="charts", requested=">=1", ecosystem="pypi")])
    record("namesake", Use(purl="pkg:pypi/charts@1.0.0", private=True))
    record("other", "Acme.Log@1.0.0")
    assert news() == []

    registry.releases.publish("pypi", "charts", "2.0.0", expression="BUSL-1.1")
    settings = module_backend.config.get(ReleaseSettings).model_copy(update={"since": None})
    addresses = Addresses(settings, module_backend.config.variables)
    produce_releases(module_backend.kafka, settings, addresses, module_backend.database, Run("releases"), once=True)
    record("newer", "pkg:pypi/charts@2.0.0")
    [alert] = news()
    assert [(one.project, one.owner, one.versions) for one in alert.projects] == [
        ("old", "Data", ("1.0.0", "1.1.0")),
        ("ranged", None, (None,)),
    ]
    assert (alert.kind, alert.change.before.version, alert.is_update) == ("relicensing", "1.1.0", False)

    put(module_backend, Topic.LEAVES, [leaf("Acme.Log", "3.0.0", "BUSL-1.1")])
    assert [(one.kind, names(one)) for one in news()] == [("relicensing", ["old", "other"])]
    put(module_backend, Topic.LEAVES, [leaf("Acme.Log", "2.0.0", "MIT")])
    assert [(one.is_update, one.change.before.version) for one in news()] == [(True, "2.0.0")]
    put_override(module_backend, "MIT", package="Acme.Log")
    assert [(one.kind, names(one)) for one in news()] == [("withdrawal", ["old", "other"])]


def test_an_override_makes_a_project_fail_once_and_its_removal_mends_it(
    record, news, registry, module_backend, portfolio
):
    registry.push("Acme.Mail", "1.0.0", url="https://opensource.org/licenses/MIT")
    record("mailer", "Acme.Mail@1.0.0")
    record(
        "tests only",
        Use(purl="Acme.Mail@1.0.0", scope="development"),
        policy='[development.allow]\nclasses = ["open_source", "proprietary"]',
    )
    put_override(module_backend, "BUSL-1.1", url="https://opensource.org/licenses/MIT")
    [alert] = news()
    assert (alert.kind, names(alert), alert.entries[0].license) == ("failing", ["mailer"], "BUSL-1.1")
    assert (portfolio.detail("mailer").passed, portfolio.detail("tests only").passed) == (False, True)
    put_override(module_backend, "BUSL-1.1", removed=True, url="https://opensource.org/licenses/MIT")
    assert (news(), portfolio.detail("mailer").passed) == ([], True)


def test_an_override_by_name_reaches_a_private_package(record, news, module_backend, registry):
    assert not record("inside", "pkg:npm/own@1.0.0", policy='private = ["own"]').passed
    for license, alerts in (("MIT", []), ("BUSL-1.1", ["failing"])):
        said = {"license": license, "author": "a", "reason": "r", "created_at": now()}
        publish_rule(module_backend.kafka, ReleaseOverride(id="own", ecosystem="npm", package="own", **said))
        assert [one.kind for one in news()] == alerts
    assert not [path for path in registry.paths() if "own" in path]


def test_an_exception_is_announced_before_it_ends_and_then_fails_the_project(record, news, registry, module_backend):
    registry.push("Acme.Paid", "1.0.0", expression="BUSL-1.1")
    end = today() + timedelta(days=20)
    policy = f'[[exceptions]]\npackage = "Acme.Paid"\nreason = "Paid for."\nexpires = {end}'
    assert record("paying", "Acme.Paid@1.0.0", policy=policy).next_expiry == end
    days = (end - timedelta(days=15), end - timedelta(days=14), end, end + timedelta(days=1), today())
    told = [[one.kind for one in news(Judge(module_backend.kafka, lambda day=day: day))] for day in days]
    assert told == [[], ["exception_ending"], [], ["failing"], []]


@pytest.mark.parametrize(
    ("gap", "policy", "passed"),
    [
        (Gap(kind="unresolved", name="left", requested="^1", ecosystem="npm"), None, False),
        (Gap(kind="unresolved", name="left", requested="^1", ecosystem="npm"), 'ignore = ["left"]', True),
        (Gap(kind="file", name="a.props"), 'ignore = ["*"]', False),
        (Gap(kind="unread", name="go.mod"), None, True),
        (Gap(kind="unread", name="go.mod"), 'unread = "deny"', False),
        (Gap(kind="unrestored", name="a.csproj"), 'unknown = "allow"\nunrestored = "deny"', False),
    ],
)
def test_what_was_not_looked_up_counts_as_in_a_check(record, gap, policy, passed):
    assert record(f"gaps/{gap.kind} {passed}", gaps=[gap], policy=policy).passed is passed


@pytest.fixture(scope="module")
def tools(registry):
    for version, licence in (("1.0.0", "MIT"), ("1.5.0", "MIT OR GPL-2.0-only"), ("2.0.0", "GPL-2.0-or-later")):
        registry.releases.publish("npm", "@acme/tool", version, expression=licence)
    return {
        f"tool{number}": f"pkg:npm/%40acme/tool@{version}" for number, version in enumerate(("1.0.0", "1.5.0", "2.0.0"))
    }


def test_who_uses_a_version_a_range_a_licence_or_a_flag(record, commands, portfolio, tools):
    for name, purl in (tools | {"tool3": tools["tool0"]}).items():
        record(name, purl)
    for arguments, expected in {
        "pkg:npm/@acme/tool": "0312",
        "pkg:npm/%40acme/tool@1.5.0": "1",
        "pkg:npm/@acme/tool@[1.2.0,)": "12",
        "pkg:npm/@acme/tool --versions >=1.0.0,<2.0.0": "031",
        "--licence gpl-2.0": "12",
        "--license GPL-*": "12",
        "pkg:npm/@acme/tool --license MIT": "031",
        "--flag strong-copyleft": "2",
        "acme.tool": "",
    }.items():
        assert "".join(name[-1] for name, _ in commands.users(*arguments.split())) == expected, arguments
    pages = [portfolio.users(Asked(purl="pkg:npm/@acme/tool", limit=1))]
    while cursor := pages[-1].next_cursor:
        pages.append(portfolio.users(Asked(purl="pkg:npm/@acme/tool", limit=1, cursor=cursor)))
    assert [use.project[-1] for page in pages for use in page.uses] == list("0312")
    for arguments, cause in {
        "": "Name a package",
        "--license GLP-3.0": "Did you mean",
        "a@^1.0": "not a version",
    }.items():
        with pytest.raises(Refused, match=cause):
            commands.run(*arguments.split(), command=who_uses)


def test_a_server_takes_writes_only_with_its_write_token(module_backend, commands, tmp_path, registry):
    registry.push("Acme.Web", "1.0.0", expression="BUSL-1.1")
    write(tmp_path, {"packages.lock.json": lock_file("Acme.Web@1.0.0")})
    with serving(module_backend) as site:
        assert site.put("/api/v1/projects/a", json={}).status_code == 403
    with serving(module_backend, token="read", write_token="write", web_fetches_per_minute=100) as site:
        client = {"LICENSESTREAM_SERVER": str(site.base_url), "LICENSESTREAM_TOKEN": "read"}
        with pytest.raises(Refused, match="WRITE_TOKEN"):
            commands.run(".", "--record", "remote", LICENSESTREAM_WRITE_TOKEN="read", **client)
        assert site.get("/api/v1/projects", headers={"Authorization": "Bearer write"}).status_code == 401
        client["LICENSESTREAM_WRITE_TOKEN"] = "write"
        assert not commands(".", "--record", "team/remote 1", "--owner", MARKUP, **client)["passed"]
        assert commands.outcomes(**client)["team/remote 1"] is False
        assert commands.users("Acme.Web", **client) == [("team/remote 1", "pkg:nuget/Acme.Web@1.0.0")]
        site.headers["Authorization"] = "Bearer read"
        for path in ("/projects", "/projects/team/remote%201", "/who-uses?purl=acme.web&flag=", "/packages/Acme.Web"):
            shown = site.get(path).text
            assert ("team/remote 1" in shown, "&lt;img" in shown, "<img src=x" in shown) == (True, True, False), path
        for body in ({"packages": [{"purl": "a"}]}, {"policy": ["["]}, {"pakages": []}):
            assert (
                site.put("/api/v1/projects/a", json=body, headers={"Authorization": "Bearer write"}).status_code == 422
            )
        commands.run("remove", "team/remote 1", command=projects, **client)
        assert site.get("/projects/team/remote%201").status_code == 404


def test_a_rebuilt_database_has_the_same_projects_and_announces_nothing_again(
    record, news, module_backend, servers, db, registry
):
    registry.push("Acme.Last", "1.0.0", expression="MIT")
    record("last", "Acme.Last@1.0.0")
    put(module_backend, Topic.LEAVES, [leaf("Acme.Last", "2.0.0", "BUSL-1.1")])
    assert [one.kind for one in news()] == ["relicensing"]
    put_override(module_backend, "SSPL-1.0", package="Acme.Last", versions="1.0.0")
    assert "failing" in [one.kind for one in news()]

    def held(connection):
        standings = [one.model_dump(exclude={"judged_at"}) for one in queries.standings(connection, today())]
        return standings, queries.alerts_after(connection, -1), records(module_backend, Topic.ALERTS)

    before = held(db)
    with fresh_database(servers) as url, pytest.MonkeyPatch.context() as patch:
        patch.setattr("licensestream.sinks.sink.GROUP", "another-sink")
        (rebuilt := replace(module_backend, database_url=url)).migrate()
        sink_all(rebuilt)
        with rebuilt.database() as other:
            Judge(rebuilt.kafka).settle(other)
            assert held(other) == before
