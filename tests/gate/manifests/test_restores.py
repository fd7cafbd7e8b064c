"""A project beside its restore: what that settles, when it is stale, and which packages ship."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.gate.manifests.find import read_paths
from licensestream.gate.manifests.nuget.ranges import request
from licensestream.gate.notes import file_notes
from tests.support.gate import assets, project, reference, surveyed

APP, ASSETS = "App/App.csproj", "App/obj/project.assets.json"
GRAPH = {"Grid/1.2.0": {"Core": "1.0.0"}, "Core/1.0.0": {}}
RESTORED = {"Grid@1.2.0", "Core@1.0.0"}


def lock(requested):
    grid = {"type": "Direct", "requested": requested, "resolved": "1.2.0", "dependencies": {"Core": "1.0.0"}}
    return {"Grid": grid, "Core": {"type": "Transitive", "resolved": "1.0.0"}}


@pytest.mark.parametrize("kind", ["assets", "lock", "lock of version 3"])
@pytest.mark.parametrize(
    ("restored", "now", "more"),
    [
        ("[1.*, )", "Grid@1.*", ""),
        ("[1.1.0, )", "Grid@1.1", ""),
        ("[1.0.0, 2.0.0)", "grid@[1,2)", ""),
        ("[1.2.0, )", "Grid@[1.2]", ""),
        ("[1.*, )", "Grid@$(Unknown)", ""),
        ("[1.*, )", "Grid@2.*", "stale ?Grid"),
        ("[1.2.0, )", "Grid@*", "stale ?Grid"),
        ("[1.2.0, )", "Grid@2.0", "stale Grid@2.0.0"),
        ("[1.2.0, )", "Grid@1.0", "stale Grid@1.0.0"),
        ("[1.2.0, )", "Grid;New@1.2", "stale New@1.2.0"),
    ],
)
def test_a_restore_settles_only_what_it_was_made_for(repository, kind, restored, now, more):
    path, content = {
        "assets": (ASSETS, assets({"Grid": {"version": restored}}, GRAPH)),
        "lock": ("App/packages.lock.json", {"version": 1, "dependencies": {"net10.0": lock(restored)}}),
        "lock of version 3": (
            "App/packages.App.lock.json",
            {"version": 3, "server": {"framework": "net10.0", "dependencies": lock(restored)}},
        ),
    }[kind]
    repository({APP: project(reference(now)), path: content})
    assert set(surveyed()) == RESTORED | set(more.replace("stale", f"?{path}").split())


def test_a_reference_under_a_condition_that_the_restore_did_not_meet_is_checked_and_not_stale(repository):
    items = reference("Grid@1.2") + reference("Native@1.0", "Condition=\"'$(OS)' == 'Windows_NT'\"")
    repository({APP: project(items), ASSETS: assets({"Grid": "1.2.0"}, GRAPH)})
    assert set(surveyed()) == RESTORED | {"Native@1.0.0"}


@pytest.mark.parametrize(
    ("properties", "folder"),
    [
        ("<UseArtifactsOutput>true</UseArtifactsOutput>", "artifacts/obj/App"),
        ("<ArtifactsPath>$(MSBuildThisFileDirectory)out</ArtifactsPath>", "out/obj/App"),
        (r"<BaseIntermediateOutputPath>..\tmp\$(MSBuildProjectName)\</BaseIntermediateOutputPath>", "tmp/App"),
    ],
)
def test_a_restore_is_found_outside_the_folder_that_is_checked(repository, properties, folder):
    repository({APP: project(reference("Grid@1.*")), "Directory.Build.props": project("", properties)})
    repository({f"{folder}/project.assets.json": assets({"Grid": "[1.*, )"}, GRAPH, output=f"/src/{folder}/")})
    assert set(surveyed("App")) == set(surveyed(APP)) == RESTORED


def test_a_restore_finds_its_project_by_the_paths_of_another_machine(repository):
    restore = assets({"Grid": "[1.*, )"}, GRAPH, r"D:\a\App\App.csproj", "D:\\a\\elsewhere\\")
    repository({APP: project(reference("Grid@1.*")), "elsewhere/project.assets.json": restore})
    assert set(surveyed()) == RESTORED


def test_one_projects_restore_does_not_answer_for_its_neighbour(repository):
    ranged = project(reference("Grid@1.*"))
    repository({APP: ranged, "App/Other.csproj": ranged, ASSETS: assets({"Grid": "[1.*, )"}, GRAPH)})
    assert [one.manifest.path for one in surveyed()["?Grid"].found] == ["App/Other.csproj"]


def test_central_versions_that_no_restore_chose_are_not_packages_and_a_raised_pin_is_stale(repository):
    def central(core):
        items = "".join(reference(one, kind="PackageVersion") for one in ("Grid@1.2", "Unused@1.0", f"Core@{core}"))
        return project(items, "<CentralPackageTransitivePinningEnabled>true</CentralPackageTransitivePinningEnabled>")

    repository({APP: project(reference("Grid")), "Directory.Packages.props": central("1.0")})
    assert set(surveyed()) == RESTORED | {"Unused@1.0.0"}
    repository({ASSETS: assets({"Grid": "1.2.0"}, GRAPH)})
    assert set(surveyed()) == RESTORED
    repository({"Directory.Packages.props": central("2.0")})
    assert "Core 2.0" in surveyed()[f"?{ASSETS}"].dependency.problem


PINS = "<CentralPackageTransitivePinningEnabled>true</CentralPackageTransitivePinningEnabled>"
CENTRAL = "<ManagePackageVersionsCentrally>{}</ManagePackageVersionsCentrally>"
GLOBAL = reference("Lint@1.0", kind="GlobalPackageReference")


@pytest.mark.parametrize(
    ("items", "properties"),
    [
        (reference("Core@2.0", 'Condition="$(Old)"', "PackageVersion"), PINS),
        (reference("Core@2.0", kind="PackageVersion"), PINS + CENTRAL.format("false")),
        (GLOBAL + '<PackageReference Remove="Lint"/>', CENTRAL.format("true")),
        (
            GLOBAL,
            CENTRAL.format("true") + "<RestoreEnableGlobalPackageReference>false</RestoreEnableGlobalPackageReference>",
        ),
        (reference("Ours@3.0"), ""),
    ],
)
def test_what_a_fresh_restore_rightly_lacks_does_not_make_it_stale(repository, items, properties):
    restore = assets({"Grid": "1.2.0"}, GRAPH | {"Ours/1.0.0": {}})
    restore["libraries"]["Ours/1.0.0"]["type"] = "project"
    repository({APP: project(reference("Grid@1.2") + items, properties), ASSETS: restore})
    assert f"?{ASSETS}" not in surveyed()


def test_removing_a_reference_that_held_a_package_back_makes_the_restore_stale(repository):
    restore = assets({"Grid": "1.2.0", "Core": "1.0.0"}, GRAPH | {"Grid/1.2.0": {"Core": "2.0.0"}})
    repository({APP: project(reference("Grid@1.2") + reference("Core@1.0")), ASSETS: restore})
    assert set(surveyed()) == RESTORED
    repository({APP: project(reference("Grid@1.2"))})
    assert "Core 2.0.0" in surveyed()[f"?{ASSETS}"].dependency.problem


def test_a_name_that_is_not_known_is_left_to_the_restore_only_if_every_build_has_it(repository):
    items = '<PackageReference Include="@(Wanted)"/><PackageReference Include="$(Pro)" Condition="$(Release)"/>'
    repository({APP: project(items), ASSETS: assets({"Grid": "1.2.0"}, GRAPH)})
    assert set(surveyed()) == RESTORED | {"?$(Pro)"}
    assert "only the restore tells what they bring in: @(Wanted)." in " ".join(file_notes(read_paths([Path()])))


def test_an_excluded_project_takes_its_restore_with_it(repository):
    repository({APP: project(), ASSETS: assets({}, GRAPH), "b.csproj": project(reference("Log@1.0"))})
    assert set(surveyed(exclude=["App.csproj"])) == {"Log@1.0.0"}


def test_a_failed_restore_does_not_show_a_feeds_password(repository):
    message = "Unable to load https://me:hunter2@registry.example/index.json?token=hunter2 today."
    repository({ASSETS: assets({}, {}) | {"logs": [{"message": message}]}})
    assert surveyed()["?restore"].dependency.problem.endswith("load https://registry.example/index.json today.")


def test_what_a_published_private_asset_needs_ships(repository):
    asked = {"Grid": {"version": "1.2.0", "suppressParent": "All"}}
    repository(
        {APP: project(reference("Grid@1.2", 'PrivateAssets="all" Publish="true"')), ASSETS: assets(asked, GRAPH)}
    )
    assert scopes() == RESTORED


def test_download_dependencies_count(repository):
    downloads = [{"name": "Pack", "version": "[1.0.0, 1.0.0];[2.0.0, 2.0.0]"}]
    repository({ASSETS: assets({}, {}, downloadDependencies=downloads)})
    assert set(surveyed()) == {"Pack@1.0.0", "Pack@2.0.0"}


def scopes():
    return {name for name, entry in surveyed().items() if entry.scope == "runtime"}


def test_a_package_ships_if_any_path_to_it_does(repository):
    graph = GRAPH | {"Gen/1.0.0": {"Core": "1.0.0", "Parser": "1.0.0"}, "Parser/1.0.0": {}, "Merged/1.0.0": {}}
    private = {"version": "1.0.0", "suppressParent": "All"}
    restore = assets({"Grid": "1.2.0", "Gen": private, "Merged": private}, graph)
    restore["targets"]["net10.0"]["Merged/1.0.0"] |= {"compile": {"lib/m.dll": {}}, "runtime": {"lib/m.dll": {}}}
    repository(
        {APP: project(reference("Grid@1.2") + reference("Gen;Merged@1.0", 'PrivateAssets="all"')), ASSETS: restore}
    )
    assert scopes() == RESTORED | {"Merged@1.0.0"}
    found = surveyed()
    assert (found["Core@1.0.0"].direct, found["Core@1.0.0"].path) == (False, (APP, "Grid 1.2.0", "Core 1.0.0"))
    assert (found["Gen@1.0.0"].direct, found["Gen@1.0.0"].path) == (True, (APP, "Gen 1.0.0"))


@pytest.mark.parametrize(
    ("metadata", "ships"),
    [
        ('PrivateAssets="All"', False),
        ('IncludeAssets="build; analyzers"', False),
        ('ExcludeAssets="all"', False),
        ("Condition=\"'$(IsTestProject)' == 'true' and '$(X)' != ''\"", False),
        ('PrivateAssets="compile"', True),
        ('ExcludeAssets="runtime"', True),
        ('PrivateAssets="$(Unknown)"', True),
        ('PrivateAssets="all" Publish="true"', True),
        ("Condition=\"'$(IsTestProject)' != 'true'\"", True),
    ],
)
def test_a_lock_file_takes_its_scopes_from_its_project(repository, metadata, ships):
    locked = {"version": 1, "dependencies": {"net10.0": lock("[1.2.0, )")}}
    repository({APP: project(reference("Grid@1.2", metadata)), "App/packages.lock.json": locked})
    assert scopes() == (RESTORED if ships else set())


def test_a_test_projects_packages_do_not_ship_unless_a_product_refers_to_it(repository):
    asked = {"Grid": "1.2.0", "Microsoft.NET.Test.Sdk": "1.0.0"}
    restore = assets(asked, GRAPH | {"Microsoft.NET.Test.Sdk/1.0.0": {}})
    built = {"runtimeTarget": {}, "targets": restore["targets"], "libraries": restore["libraries"]}
    repository({APP: project(reference("Grid@1.2")), ASSETS: restore, "App/bin/Debug/App.deps.json": built})
    assert (len(surveyed()), scopes()) == (3, set())
    repository({"Product/Product.csproj": project(f'<ProjectReference Include="../{APP}" />')})
    assert len(scopes()) == 3


def test_a_runner_under_a_condition_makes_no_test_project(repository):
    repository({APP: project(reference("Grid@1.2") + reference("Microsoft.NET.Test.Sdk@1.0", 'Condition="$(T)"'))})
    assert "Grid@1.2.0" in scopes()


_VERSIONS = st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(0, 2))


@given(_VERSIONS, _VERSIONS, _VERSIONS)
def test_a_request_admits_what_lies_in_it_under_any_spelling(low, high, held):
    start, end, version = (".".join(map(str, one)) for one in (low, high, held))
    assert request(start) == request(f"[ {start}.0 , )") == request(f"{start}+build")
    assert request(start).admits(version) == (held >= low)
    assert request(start).leads_to(version) == (held == low)
    assert request(f"[{start},{end})").admits(version) == (low <= held < high)
    assert request(f"{low[0]}.*").leads_to(version) == (held[0] == low[0])
