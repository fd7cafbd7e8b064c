"""A package gets the licence of the source that it really comes from."""

import base64
from pathlib import Path

import pytest

from licensestream.registries.nuget.sources import NUGET_ORG
from licensestream.schema.errors import Unavailable
from tests.support.gate import assets, lock_file, nuget_config, nupkg, nuspec, project, reference
from tests.support.nuget import FakeNuGet
from tests.support.seed import EULA, MIT

LOCK = {"packages.lock.json": lock_file("Acme.Grid@1.0.0", "Acme.Log@1.0.0")}
FILE = r'<license type="file">Legal\Terms.txt</license>'
LOGIN = {"NuGetPackageSourceCredentials_corp": "Username=ci;Password=hunter22"}
RESTORED = "../packages/acme.grid/1.0.0"
FOLDER = {"NUGET_PACKAGES": "../packages"}


@pytest.fixture
def feed():
    """A company's, with a password and no catalog. It has its own Acme.Grid, under a EULA."""
    with FakeNuGet() as server:
        flat = {"@id": f"{server.base}/flat/", "@type": "PackageBaseAddress/3.0.0"}
        held = {
            "/v3/index.json": {"resources": [flat]},
            "/flat/acme.grid/1.0.0/acme.grid.1.0.0.nupkg": nupkg("Acme.Grid", FILE, {"legal/terms.txt": EULA}),
        }
        right = f"Basic {base64.b64encode(b'ci:hunter22').decode()}"
        server.override("*", lambda r: held.get(r.path, 404) if r.headers.get("Authorization") == right else 401)
        server.index = f"{server.base}/v3/index.json"
        yield server


def grid(report):
    return next(one for one in report["packages"] if one["name"] == "Acme.Grid")


def restore(repository, source, declared=FILE, digest=""):
    repository({f"{RESTORED}/acme.grid.nuspec": nuspec("Acme.Grid", declared), f"{RESTORED}/legal/terms.txt": EULA})
    repository({f"{RESTORED}/.nupkg.metadata": {"source": source, "contentHash": digest}})


def test_a_mapped_name_goes_to_its_feed_alone(gate, repository, nuget, feed):
    mapping = {"public": "*", "corp": "Acme.Grid"}
    repository(LOCK | {"nuget.config": nuget_config({"public": NUGET_ORG, "corp": feed.index}, mapping)})
    report = gate(**LOGIN)
    assert [(one["classification"], one["source"], one["nearest"]) for one in report["packages"]] == [
        ("proprietary", feed.index, None),
        ("open_source", None, None),
    ]
    assert not nuget.requested("*acme.grid*") and not feed.requested("*acme.log*")
    assert not any("Authorization" in request.headers for request in nuget.requests)
    feed.requests.clear()
    assert (gate(**LOGIN), feed.requests) == (report, [])
    assert not any(b"hunter22" in file.read_bytes() for file in Path("../home").rglob("*.entry"))


@pytest.mark.parametrize("password", [None, "wrong"])
def test_a_401_names_the_feed_and_is_no_answer_whatever_the_policy_and_the_cache(gate, repository, feed, password):
    repository(LOCK | {"nuget.config": nuget_config({"public": NUGET_ORG, "corp": feed.index})})
    repository({"licensestream.toml": 'unknown = "allow"'})
    assert grid(gate(**LOGIN))["classification"] == "proprietary"  # Either source may serve it, so the stricter counts.
    feed.requests.clear()
    login = {"NuGetPackageSourceCredentials_corp": f"Username=ci;Password={password}"} if password else {}
    with pytest.raises(Unavailable, match=rf"corp \({feed.index}\) failed: it answered HTTP 401"):
        gate(**login)
    assert len(feed.requests) == 1
    repository({"licensestream.toml": 'ignore = ["Acme.*"]'})
    assert gate(**login)["passed"]


@pytest.mark.parametrize(
    ("sources", "mapping", "cause"),
    [
        ({"corp": "."}, {}, "None of its sources has this package version: corp"),
        ({"public": NUGET_ORG}, {"public": "Acme.Log"}, "nuget.config gives this name no source"),
        ({}, {}, "nuget.config gives this name no source"),
    ],
)
def test_a_name_that_does_not_map_to_the_public_source_is_not_sent_there(
    gate, repository, nuget, sources, mapping, cause
):
    repository(LOCK | {"nuget.config": nuget_config(sources, mapping)})
    found = grid(gate())
    assert (found["classification"], found["flags"], cause in found["reasoning"]) == ("unknown", ["private"], True)
    assert not nuget.requested("*acme.grid*")


def test_a_folder_feed_that_is_not_there_does_not_let_a_namesake_pass(gate, repository):
    repository(LOCK | {"nuget.config": nuget_config({"public": NUGET_ORG, "share": "absent"})})
    assert "which is not there" in grid(gate())["reasoning"]


@pytest.mark.parametrize(
    "path", ["Acme.Grid.1.0.nupkg", "x/ACME.GRID.1.0.0.0.nupkg", "acme.grid/1.0.0/acme.grid.1.0.0.nupkg"]
)
def test_a_folder_feed_answers_in_each_layout(gate, repository, path):
    repository(LOCK | {"nuget.config": nuget_config({"corp": "feed"}), f"feed/{path}": nupkg("Acme.Grid", "SSPL-1.0")})
    assert gate.licences() == {"Acme.Grid": "SSPL-1.0", "Acme.Log": None}


def test_two_sources_with_licences_of_one_class_must_both_pass(gate, repository):
    repository(LOCK | {"nuget.config": nuget_config({"public": NUGET_ORG, "corp": "."})})
    repository(
        {"Acme.Grid.1.0.0.nupkg": nupkg("Acme.Grid", "ISC OR 0BSD"), "licensestream.toml": 'allow.licenses = "MIT"'}
    )
    assert (grid(gate())["license"], grid(gate())["allowed"]) == ("MIT AND (ISC OR 0BSD)", False)


def test_two_projects_with_different_sources_get_the_stricter_verdict(gate, repository):
    repository(
        LOCK | {"b/packages.lock.json": LOCK["packages.lock.json"], "b/nuget.config": nuget_config({"corp": "."})}
    )
    repository({"b/Acme.Grid.1.0.0.nupkg": nupkg("Acme.Grid", "SSPL-1.0")})
    assert gate.licences() == {"Acme.Grid": "SSPL-1.0", "Acme.Log": None}


@pytest.mark.parametrize("source", ["https://registry.example/v3/index.json", NUGET_ORG, ""])
def test_a_restored_package_answers_for_itself(gate, repository, nuget, source):
    repository(LOCK)
    restore(repository, source)
    found = grid(gate(".", "--no-nearest", **FOLDER))
    assert (found["classification"], found["evidence"]["location"]) == ("proprietary", r"Legal\Terms.txt")
    assert found["source"] == (source if "example" in source else None)
    assert not nuget.requested("*acme.grid*")
    repository({f"{RESTORED}/legal/terms.txt": MIT})
    assert gate.licences(**FOLDER)["Acme.Grid"] == "MIT"


def test_the_restore_says_where_its_packages_are_so_no_feed_is_asked(gate, repository, feed):
    restored = assets({"Acme.Grid": "1.0.0"}, {"Acme.Grid/1.0.0": {}}) | {
        "packageFolders": {str(Path("../packages").resolve()): {}}
    }
    repository({"App/App.csproj": project(reference("Acme.Grid@1.0")), "App/obj/project.assets.json": restored})
    repository({"nuget.config": nuget_config({"corp": feed.index})})
    restore(repository, feed.index)
    assert (grid(gate())["classification"], feed.requests) == ("proprietary", [])


@pytest.mark.parametrize(
    "files", [{"nuget.config": nuget_config({"corp": "."})}, {"licensestream.toml": 'private = "Acme.*"'}]
)
def test_a_public_namesake_in_the_shared_folder_does_not_answer_for_a_private_name(gate, repository, files):
    repository(LOCK | files)
    restore(repository, NUGET_ORG, "MIT")
    assert gate.licences(**FOLDER)["Acme.Grid"] is None


@pytest.mark.parametrize(
    ("source", "count"),
    [("https://registry.example/v3/index.json", 1), ("/build/feed", 1), ("/dotnet/library-packs", 0)],
)
def test_a_restore_from_a_source_that_is_not_known_here_is_noted(gate, repository, source, count):
    restored = assets({}, {"Acme.Grid/1.0.0": {}})
    restored["project"]["restore"]["sources"] = {NUGET_ORG: {}, source: {}}
    repository({"obj/project.assets.json": restored})
    assert sum(f"1 package whose restore also had {source}" in note for note in gate()["notes"]) == count


@pytest.mark.parametrize(
    "files",
    [
        {"Directory.Build.props": project("", "<RestoreConfigFile>ci/nuget.config</RestoreConfigFile>")},
        {"Directory.Build.props": project("", "<RestoreRootConfigDirectory>../ci</RestoreRootConfigDirectory>")},
        {"Directory.Build.rsp": '# -p:A=B\n-m /p:X=1;RestoreSources="%MSBuildThisFileDirectory%ci"'},
    ],
)
def test_a_projects_own_choice_of_sources_counts(gate, repository, files):
    repository(
        files | {"App/App.csproj": project(reference("Acme.Grid@1.0")), "ci/nuget.config": nuget_config({"a": "."})}
    )
    repository({"ci/Acme.Grid.1.0.0.nupkg": nupkg("Acme.Grid", "SSPL-1.0")})
    assert gate.licences() == {"Acme.Grid": "SSPL-1.0"}


def test_a_source_with_a_bad_port_is_no_answer(gate, repository):
    repository(LOCK | {"nuget.config": nuget_config({"corp": "http://127.0.0.1:99999/index.json"})})
    with pytest.raises(Unavailable, match="The feed corp"):
        gate()


def test_what_is_left_of_a_restored_package_still_says_whose_it_is(gate, repository):
    for source, licence in (("corp", None), (NUGET_ORG, "MIT")):
        repository(LOCK | {f"{RESTORED}/.nupkg.metadata": {"source": source}})
        assert gate.licences(**FOLDER)["Acme.Grid"] == licence


def test_a_copy_with_another_content_hash_does_not_answer(gate, repository):
    entry = {"resolved": "1.0.0", "contentHash": "A" * 88}
    repository({"packages.lock.json": {"version": 1, "dependencies": {"net10.0": {"Acme.Grid": entry}}}})
    for digest, licence in (("A", "SSPL-1.0"), ("B", "MIT")):
        restore(repository, "corp", "SSPL-1.0", digest * 88)
        assert gate.licences(**FOLDER) == {"Acme.Grid": licence}


def test_packages_config_has_its_own_folder_and_paket_its_own_source(gate, repository, nuget):
    repository({"App/packages.config": '<packages><package id="Acme.Grid" version="1.0"/></packages>'})
    repository({"packages/Acme.Grid.1.0/Acme.Grid.1.0.nupkg": nupkg("Acme.Grid", "SSPL-1.0")})
    repository({"paket.lock": "NUGET\n  remote: https://registry.example/v3/index.json\n    Acme.Log (1.0)\n"})
    assert gate.licences(".", "--no-nearest") == {"Acme.Grid": "SSPL-1.0", "Acme.Log": None}
    assert not nuget.requested("*acme*")


@pytest.mark.parametrize(
    "declared",
    [
        '<license type="file">../../../LICENSE</license>',
        '<license type="file">link</license>',
        "<license>MIT</license>",
        "<a>",
    ],
)
def test_a_package_cannot_borrow_a_licence_from_outside_and_a_broken_one_is_unknown(gate, repository, declared):
    repository(LOCK | {"../LICENSE": MIT})
    restore(repository, "corp", declared)
    Path(RESTORED, "link").symlink_to(Path("../LICENSE").resolve())
    assert grid(gate(**FOLDER))["unknown_reason"] == "fetch_failed"
