"""A check of a folder that holds all four ecosystems."""

import json
import tomllib

import pytest

from licensestream.cli.ask.policy import init_policy
from licensestream.gate.formats.render import FORMATS
from tests.support.gate import lock_file

PROJECT = {"scripts": {"app": "app --watch"}, "dependencies": {"app": "^1.0.0"}}
PACKAGES = {
    "": PROJECT,
    "node_modules/app": {"version": "1.0.0", "dependencies": {"@acme/grid": "2"}},
    "node_modules/@acme/grid": {"version": "1.0.0"},
    "node_modules/app/node_modules/@acme/grid": {"version": "2.0.0"},
}
FILES = {
    "packages.lock.json": lock_file("Acme.Log@1.0.0"),
    "web/package.json": json.dumps(PROJECT, indent=1),
    "web/package-lock.json": json.dumps({"lockfileVersion": 3, "packages": PACKAGES}, indent=1),
    "api/requirements.txt": "# Not acme-grid 1.0.\nAcme_Grid==2.0\nloose>=1\n",
    "jvm/gradle.lockfile": "other:grid:1.0=runtimeClasspath\ncom.acme:grid:2.0=runtimeClasspath\n",
    "android/build.gradle": "dependencies { implementation libs.grid }",
}


@pytest.fixture
def gate(gate, nuget, repository):
    for ecosystem, name, version, licence in (
        ("npm", "app", "1.0.0", "MIT"),
        ("npm", "@acme/grid", "1.0.0", "MIT"),
        ("npm", "@acme/grid", "2.0.0", "BUSL-1.1"),
        ("pypi", "acme-grid", "2.0", "BUSL-1.1"),
        ("maven", "other/grid", "1.0", "MIT"),
        ("maven", "com.acme/grid", "2.0", "BUSL-1.1"),
    ):
        nuget.releases.publish(ecosystem, name, version, expression=licence)
    repository(FILES)
    return gate


def places(gate, form):
    results = json.loads(gate.run(".", "--format", form, "--no-nearest").stdout)["runs"][0]["results"]
    found = (one["locations"][0]["physicalLocation"] for one in results)
    return {(one["artifactLocation"]["uri"], one["region"]["startLine"]) for one in found}


def test_sarif_points_at_the_line_that_declares_a_package(gate):
    others = {("api/requirements.txt", 2), ("api/requirements.txt", 3), ("jvm/gradle.lockfile", 2)}
    others.add(("android/build.gradle", 1))
    assert places(gate, "sarif") == others | {("web/package.json", 6)}
    assert places(gate, "sarif-per-file") == others | {("web/package-lock.json", 21)}


@pytest.mark.parametrize("form", ["table", *FORMATS])
def test_every_format_names_the_failures_in_words_of_their_own_ecosystems(gate, form):
    result = gate.run(".", "--format", form, "--ecosystem", "npm,pypi,maven", "--no-nearest", COLUMNS="400")
    assert result.exit_code == 1
    assert all(name in result.stdout for name in ("acme/grid", "acme-grid", "loose", "android/build.gradle"))
    assert not any(word in result.output.lower() for word in ("nuget", "dotnet", "packages.lock.json"))


def test_choosing_nuget_leaves_the_others_out_and_says_so(gate):
    report = gate(".", "--ecosystem", "nuget")
    assert (report["passed"], [one["path"] for one in report["files"]]) == (True, ["packages.lock.json"])
    assert [note.partition(":")[0] for note in report["notes"]] == [
        "Not checked, being of another ecosystem than nuget"
    ]


def test_the_starter_policy_accepts_packages_ranges_and_files(gate):
    text = gate.run("--accept", ".", "--output", "-", command=init_policy).stdout
    assert {one["package"] for one in tomllib.loads(text)["exceptions"]} == {
        *("pkg:npm/@acme/grid", "pkg:pypi/acme-grid", "pkg:pypi/loose", "pkg:maven/com.acme/grid"),
        "android/build.gradle",
    }
    gate.run("--accept", ".", command=init_policy)
    assert gate(".", "--no-nearest")["passed"]


def test_a_branch_is_judged_for_its_versions_its_registries_and_the_scripts_that_it_touches(
    gate, commit, repository, nuget
):
    commit({"api/requirements.txt": "-r more/needs.txt", "api/more/needs.txt": "acme-grid==1.0"})
    assert gate(".", "--base", "main")["unresolved"] == []
    repository({"api/more/needs.txt": "acme-grid==2.0", "web/.npmrc": "save-exact=true"})
    [changed] = gate(".", "--base", "main", "--no-nearest")["packages"]
    assert (changed["name"], changed["before"]["version"]) == ("acme-grid", "1.0")
    commit({})
    repository({"web/.npmrc": f"@acme:registry={nuget.base}/npm/", "gradle/libs.versions.toml": ""})
    report = gate(".", "--base", "main", "--no-nearest")
    assert {one["name"] for one in report["packages"]} == {"app", "@acme/grid"}
    assert [one["name"] for one in report["unresolved"]] == ["android/build.gradle"]
