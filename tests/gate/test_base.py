"""--base judges what a branch adds or changes."""

from pathlib import Path

import pytest

from licensestream.registries.nuget.sources import NUGET_ORG
from licensestream.schema.errors import Refused
from tests.support.gate import assets, git, lock_file, nuget_config, nupkg, project, reference

APP, ASSETS = "App/App.csproj", "App/obj/project.assets.json"


def judged(gate, *arguments):
    report = gate(*arguments or ["."], "--base", "main")
    return {one["name"]: one["before"] and one["before"]["version"] for one in report["packages"]}


def test_only_changes_are_judged_and_markdown_shows_the_licence_before_and_after(gate, commit, repository):
    commit({"a b/packages.lock.json": lock_file("Acme.Grid@1.0.0", "Acme.Charts@1.0.0"), "go.mod": ""})
    assert gate(".", "--base", "main")["passed"]
    git("switch", "--create", "feature")
    commit({"a b/packages.lock.json": lock_file("Acme.Grid@2.0.0", "Acme.Charts@1.0.0", "Acme.Log@1.0.0")})
    git("switch", "main")
    commit({"later/packages.lock.json": lock_file("Acme.Grid@2.0.0")})
    git("switch", "feature")
    repository({"Cargo.toml": ""})
    result = gate.run(".", "--base", "main", "--format", "markdown")
    rows = [line.split(" | ")[:5] for line in result.stdout.splitlines() if line.startswith(("| denied", "| allowed"))]
    assert rows == [
        ["| denied", "Acme.Grid", "2.0.0", "BUSL-1.1", "1.0.0 (MIT)"],
        ["| allowed", "Acme.Log", "1.0.0", "MIT", "new"],
    ]
    assert result.exit_code == 1 and "Not read, and as in main: go.mod" in result.stdout
    assert [one["path"] for one in gate(".", "--base", "main")["unread"]] == ["Cargo.toml"]


def test_a_restore_that_git_does_not_hold_is_new_only_where_a_reference_changed(gate, commit, repository, monkeypatch):
    items = reference("Acme.Log@1.*") + reference("Acme.Tools@1.0", 'PrivateAssets="all"')
    asked = {"Acme.Log": "[1.*, )", "Acme.Tools": {"version": "1.0.0", "suppressParent": "All"}}
    graph = {"Acme.Log/1.0.0": {"Acme.Charts": "1.0.0", "Acme.Grid": "1.0.0"}, "Acme.Tools/1.0.0": {"Dev": "1.0.0"}}
    graph |= {"Acme.Charts/1.0.0": {}, "Dev/1.0.0": {}}
    commit({APP: project(items), ASSETS: assets(asked, graph | {"Acme.Grid/1.0.0": {}})})
    assert judged(gate) == {}
    graph |= {"Acme.Core/1.0.0": {"Acme.Grid": "2.0.0", "Dev": "1.0.0"}, "Acme.Grid/2.0.0": {}}
    repository(
        {APP: project(items + reference("Acme.Core@1.0")), ASSETS: assets(asked | {"Acme.Core": "1.0.0"}, graph)}
    )
    assert set(judged(gate)) == {"Acme.Core", "Acme.Grid", "Dev"}
    monkeypatch.chdir("App")
    assert set(judged(gate)) == {"Acme.Core", "Acme.Grid", "Dev"}
    repository({APP: project(items + reference("Acme.Core@1.0"), "<TargetFramework>net48</TargetFramework>")})
    assert "Acme.Charts" in judged(gate)


LOG = {ASSETS: assets({"Acme.Log": "1.0.0"}, {"Acme.Log/1.0.0": {"Acme.Charts": "1.0.0"}, "Acme.Charts/1.0.0": {}})}
IF_PRO = reference("Acme.Log@1.0", "Condition=\"'$(Pro)' == 'true'\"")
CHARTS = project(reference("Acme.Charts@1.0"))
TESTS = "<IsTestProject>true</IsTestProject>"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            {APP: project(), "Directory.Packages.props": project(reference("Acme.Charts@1.0", kind="PackageVersion"))},
            {APP: project(reference("Acme.Charts"))},
        ),
        ({APP: project(IF_PRO, "<Pro>false</Pro>")}, LOG | {APP: project(IF_PRO, "<Pro>true</Pro>")}),
        ({APP: project('<PackageReference Include="@(Wanted)"/>')}, LOG),
        ({APP: project(reference("Acme.Log@$(Read)"))}, LOG),
        (
            {APP: project(reference("Acme.Log@1.0"), TESTS)},
            LOG | {"b.csproj": project(f'<ProjectReference Include="{APP}"/>')},
        ),
        ({APP: CHARTS, "b/nuget.config": nuget_config({"corp": "."})}, {"b/b.csproj": CHARTS}),
        ({APP: CHARTS}, {"Directory.Build.props": project("", "<RestoreSources>.</RestoreSources>")}),
        ({APP: CHARTS, "Acme.Charts.1.0.nupkg": "old"}, {"Acme.Charts.1.0.nupkg": "new"}),
    ],
    ids=[
        "unused central",
        "switch",
        "item list",
        "unknown version",
        "tests ship",
        "other config",
        "sources",
        "archive",
    ],
)
def test_what_the_base_only_seems_to_have_is_judged(gate, commit, repository, before, after):
    commit(before)
    repository(after)
    assert "Acme.Charts" in judged(gate, ".", "--scope", "runtime")


def test_a_reference_under_an_unchanged_condition_is_as_in_the_base(gate, commit, repository):
    commit(LOG | {APP: project(IF_PRO, "<Pro>true</Pro><OtherVersion>1.0</OtherVersion>")})
    repository({APP: project(IF_PRO, "<Pro>true</Pro><OtherVersion>2.0</OtherVersion>")})
    assert judged(gate) == {}


def test_what_is_excluded_is_not_the_bases_either(gate, commit, repository):
    commit({APP: project(), "samples/a.csproj": CHARTS})
    repository({APP: CHARTS})
    for pattern in ("samples", Path("samples").absolute()):
        assert judged(gate, ".", "--exclude", pattern) == {"Acme.Charts": None}


def test_a_package_that_begins_to_ship_is_judged(gate, commit):
    commit({APP: project(reference("Acme.Charts@1.0", 'PrivateAssets="all"')), "run.cs": "#:package Acme.Tools@1.0"})
    git("switch", "--create", "feature")
    commit({APP: project(reference("Acme.Charts@1.0"))})
    assert judged(gate) == {"Acme.Charts": "1.0.0"}


def test_a_change_of_sources_has_everything_judged(gate, commit, repository):
    commit(
        {"packages.lock.json": lock_file("Acme.Grid@1.0.0"), "Acme.Grid.1.0.0.nupkg": nupkg("Acme.Grid", "SSPL-1.0")}
    )
    repository({"nuget.config": nuget_config({"public": NUGET_ORG, "here": "."})})
    [found] = gate(".", "--base", "main")["packages"]
    assert (found["license"], found["before"]) == ("SSPL-1.0", None)
    commit({})
    repository({"nuget.config": nuget_config({"public": NUGET_ORG, "here": "."}, more="<packageSourceCredentials/>")})
    assert judged(gate) == {}


def test_a_base_that_is_unreadable_or_lacks_the_folder_has_everything_judged(gate, commit, repository):
    commit({"packages.lock.json": "<<<<<<<"})
    repository({name: lock_file("Acme.Charts@1.0.0") for name in ("packages.lock.json", "new/packages.lock.json")})
    assert judged(gate) == judged(gate, "new") == {"Acme.Charts": None}


@pytest.mark.parametrize("ref", ["absent", "--output=x", "", "main..main", "^main"])
def test_a_ref_that_git_lacks_is_an_error(gate, commit, ref):
    commit({"packages.lock.json": lock_file("Acme.Log@1.0.0")})
    with pytest.raises(Refused, match="git has no commit"):
        gate(".", f"--base={ref}")
