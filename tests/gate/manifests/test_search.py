"""What a search of a folder finds."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.manifests.read import read_manifest
from licensestream.schema.errors import Refused
from tests.support.gate import lock_file, project, reference, surveyed

LOCK = {"packages.lock.json": lock_file("Log@1.0.0")}
CHARTS = project(reference("Charts@1.0"))
PAKET_LOCK = """RESTRICTION: == net10.0
NUGET
  remote: https://www.nuget.org/api/v2
    Charts (1.0) - redirects: force
      Core (>= 2.1)
    Core (2.1)
GITHUB
  remote: acme/snippets
    src/Util.fs (0123abc)

GROUP Build
NUGET
  remote: https://registry.example/v3/index.json
    Core (3.0.1-rc.1)
"""


@pytest.mark.parametrize("name", ["a.wixproj", "a.CSPROJ", "a.esproj", "a.msbuildproj", "build.proj", "a.novelproj"])
def test_every_kind_of_project_is_read(repository, name):
    repository({name: CHARTS, "a.pbxproj": "// !$*UTF8*$!", "old.vcproj": "<VisualStudioProject/>"})
    assert set(surveyed()) == {"Charts@1.0.0"}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            ".config/dotnet-tools.json",
            '// Ours.\n{"isRoot": true, "tools": {"A": {"version": "1.0"}, "B": {},}}',
            "A@1.0.0 ?B",
        ),
        ("dotnet-tools.json", {"version": 1, "tools": {"A": {"version": "1.0"}}}, "A@1.0.0"),
        ("run.fsx", '#r "nuget: A, 1.0"\n#r "nuget:B"\n// #r "nuget: C, 1.0"', "A@1.0.0 ?B"),
        ("build.cake", '#addin "nuget:?package=A&version=1.0"\n#tool B\n#load "./x.cake"', "A@1.0.0 ?B"),
        ("paket.lock", PAKET_LOCK, "Charts@1.0.0 Core@2.1.0 Core@3.0.1-rc.1 ?acme/snippets"),
        ("paket.dependencies", "source ./x\nnuget A 1.0 redirects: on\nnuget B ~> 2\ngithub c/d", "A@1.0.0 ?B ?c/d"),
        ("App/paket.references", "A copy_local: false\ngroup Test\n  B\nFile: x.fs", "?A ?B"),
        ("a.csproj", project(more=r'<Import Project="..\.paket\Paket.Restore.targets" />'), "?paket.lock"),
    ],
)
def test_what_else_names_packages_is_read(repository, name, content, expected):
    repository({name: content})
    assert set(surveyed()) == set(expected.split())


def test_paket_is_held_against_its_lock_file_above_the_folder(repository):
    repository({"paket.lock": PAKET_LOCK, "paket.dependencies": "nuget charts ~> 1.0\n", "App/a.csproj": project()})
    repository({"App/paket.references": "Charts\nLost"})
    found = surveyed("App")
    assert set(found) == {"Charts@1.0.0", "Core@2.1.0", "Core@3.0.1-rc.1", "?acme/snippets", "?Lost"}
    assert (found["Core@2.1.0"].path[1:], found["Core@3.0.1-rc.1"].scope) == (
        ("Charts 1.0.0", "Core 2.1.0"),
        "development",
    )
    repository({"paket.dependencies": "nuget Charts >= 2.0 prerelease\n"})
    assert "it lacks Charts >= 2.0" in surveyed("App")["?paket.lock"].dependency.problem


def test_an_empty_lock_file_is_an_error(repository):
    repository({"paket.lock": "\n"})
    with pytest.raises(Refused, match="it is empty"):
        surveyed()


def test_named_files_that_lead_to_each_other_are_read_once(repository):
    repository(
        {"paket.lock": PAKET_LOCK, "a.csproj": project('<ProjectReference Include="*.csproj"/>'), "b.csproj": CHARTS}
    )
    paths = ["paket.lock", "a.csproj", "b.csproj"]
    assert [one.path for one in Surveyor().survey(map(Path, paths)).manifests] == paths


@given(st.integers(0, len(PAKET_LOCK)), st.integers(0, 20), st.text(" \n()A1:", max_size=4))
def test_a_damaged_paket_lock_is_read_or_refused(start, length, patch):
    try:
        manifest = read_manifest("paket.lock", (PAKET_LOCK[:start] + patch + PAKET_LOCK[start + length :]).encode())
    except Refused as error:
        assert str(error).isprintable()
    else:
        assert all(package.purl.startswith("pkg:nuget/") for package in manifest.packages)


def test_an_sbom_is_read_at_any_depth_and_a_lock_file_in_it_is_no_package(repository):
    inner = {"type": "application", "name": "Ours", "components": [{"purl": "pkg:nuget/Deep@1.0", "bom-ref": "deep"}]}
    components = [
        {"type": "application", "name": "App/packages.lock.json", "bom-ref": "lock"},
        {"type": "application", "name": "Some Database"},
        {"purl": "pkg:nuget/Top@1.0", "bom-ref": "top"},
        {"purl": "pkg:nuget/Lint@1.0", "scope": "excluded"},
    ]
    links = [{"ref": "lock", "dependsOn": ["top"]}, {"ref": "top", "dependsOn": ["deep"]}]
    metadata = {"component": {"name": "Product", "components": [inner, {"type": "library", "name": "Vendored"}]}}
    repository(
        {"x.json": {"bomFormat": "CycloneDX", "metadata": metadata, "components": components, "dependencies": links}}
    )
    found = surveyed()
    assert {name: entry.scope[0] for name, entry in found.items()} == {
        "Top@1.0.0": "r",
        "Deep@1.0.0": "r",
        "Lint@1.0.0": "d",
        "?Some Database": "r",
        "?Vendored": "r",
    }
    assert found["Deep@1.0.0"].path == ("x.json", "Top 1.0.0", "Deep 1.0.0")


def test_folders_behind_links_are_searched_once_and_other_links_are_reported(repository):
    repository(
        LOCK | {"../outside/lib/a.csproj": CHARTS, "../outside/Directory.Build.props": project(reference("Far@1"))}
    )
    for link, target in {"lib": "../outside/lib", "again": "lib", "loop": ".", "up": "..", "gone": "nowhere"}.items():
        Path(link).symlink_to(target)
    Path("self").symlink_to("self")
    Path("logo.png").symlink_to("nowhere")
    found = surveyed()
    assert set(found) == {"Log@1.0.0", "Charts@1.0.0", "Far@1.0.0", "?up", "?gone", "?self"}
    assert len(found["Charts@1.0.0"].found) == 1


def test_unread_kinds_are_named_and_installed_packages_are_not_searched(repository):
    unread = {
        "native/Cargo.lock": "cargo",
        "go.mod": "golang",
        "web/bun.lockb": "npm",
        "GEMFILE": "gem",
        "build.sbt": "maven",
        ".venv/pyvenv.cfg": "pypi",
        "sbom.spdx": "spdx",
        "bom.json": "empty",
    }
    repository(LOCK | dict.fromkeys([*unread, ".venv/lib/setup.py", "p/a/1.0/.nupkg.metadata"], ""))
    repository({"p/a/1.0/content/a.csproj": CHARTS, "a.nuspec": "<dependency id='A'/>", "b.nuspec": "<package/>"})
    survey = Surveyor().survey([Path()])
    assert {one.path: one.kind for one in survey.unread} == unread | {"a.nuspec": "nuget"}
    assert [one.path for one in survey.manifests] == ["packages.lock.json"]
    for path in ("native", "native/Cargo.lock"):
        with pytest.raises(
            Refused, match=r"native/Cargo.lock.* kind that is read|kind that is read.* native/Cargo.lock"
        ):
            surveyed(path)


@pytest.mark.parametrize(
    "pattern", ["samples", "Samples/", "./src/samples", r"src\samples\**", "**/demo/*", "*.wixproj"]
)
def test_an_excluded_project_is_not_read_even_through_a_solution_and_the_report_says_so(repository, pattern):
    solution = '<Solution><Project Path="src/samples/demo/a.wixproj"/></Solution>'
    repository(LOCK | {"src/samples/demo/a.wixproj": CHARTS, "All.slnx": solution})
    assert set(surveyed(exclude=[pattern])) == {"Log@1.0.0"}
    excluded, unused = Surveyor([pattern, "smaples"]).survey([Path()]).notes
    assert "being excluded: src/samples" in excluded and "smaples matches no" in unused


def test_excluding_everything_is_an_error(repository):
    repository(LOCK)
    for path in (".", "packages.lock.json"):
        with pytest.raises(Refused, match="no manifest"):
            surveyed(path, exclude=["*.json"])


def test_the_reports_own_file_is_not_read(repository):
    repository(LOCK | {"bom.json": "{half"})
    assert set(surveyed(outputs=[os.stat("bom.json")])) == {"Log@1.0.0"}  # noqa: PTH116
