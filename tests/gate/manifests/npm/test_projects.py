"""package.json without a lock file, and npm's requests and addresses."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.gate.manifests.disk import Disk, Members
from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.manifests.npm.requests import admits, locked
from licensestream.gate.notes import file_notes
from tests.support.gate import scopes, surveyed

HOST = "https://registry.example"


def test_without_a_lock_file_only_exact_versions_of_the_registry_are_packages(repository):
    requests = {
        "exact": "=v1.0.0-rc.1",
        "range": "^1.0.0",
        "tag": "latest",
        "alias": "npm:real@2.0.0",
        "loose": "npm:xml",
        "git": "acme/git#v1.0.0",
        "file": "vendor.tgz",
        "replaced": "1.0.0",
        "listed": "catalog:",
        "@std/fs": "jsr:1.0.0",
        "member": "1.0.0",
        "../escape": "1.0.0",
    }
    root = {"dependencies": requests, "devDependencies": {"lint": "1.0.0"}, "overrides": {"replaced": "file:x"}}
    repository({"package.json": root, "pnpm-workspace.yaml": "packages: ['libs/**']\ncatalog:\n  listed: 3.0.0"})
    repository({"libs/a/b/package.json": {"name": "member", "version": "1.0.0", "dependencies": {"log": "1.0.0"}}})
    assert scopes("package.json") == (
        "?../escape ?file ?git ?range ?replaced ?tag ?xml @jsr/std__fs@1.0.0 exact@1.0.0-rc.1 -lint@1.0.0 listed@3.0.0 "
        "log@1.0.0 real@2.0.0"
    )
    [note] = file_notes(Surveyor().survey([Path()]).manifests)
    assert "no transitive packages" in note and "npm install" in note


def test_a_namesake_of_a_member_at_another_version_is_the_registrys(repository):
    repository(
        {"package.json": {"workspaces": {"packages": ["a", "b"]}}, "a/package.json": {"name": "a", "version": "2.0.0"}}
    )
    repository({"b/package.json": {"dependencies": {"a": "1.0.0"}}})
    assert scopes() == "a@1.0.0"


def test_a_peer_that_is_not_installed_is_a_note_and_an_override_is_not_stale(repository):
    project = {"dependencies": {"log": "^1"}, "peerDependencies": {"host": "*"}, "resolutions": {"**/log": "2.0.0"}}
    repository({"package.json": project, "yarn.lock": 'log@2.0.0:\n  version "2.0.0"\n'})
    assert scopes() == "log@2.0.0"
    assert file_notes(Surveyor().survey([Path()]).manifests)[0].endswith(": host.")


def test_a_search_reports_a_template_and_goes_on(repository):
    repository({"template/package.json": '{"name": {{name}}}', "package.json": {"dependencies": {"a": "1.0.0"}}})
    repository({"game/package.json": {"unity": "2022.3", "dependencies": {"com.unity.ugui": "1.0.0"}}})
    assert scopes() == "?template/package.json a@1.0.0"
    assert "not valid JSON" in surveyed()["?template/package.json"].dependency.problem
    assert [one.path for one in Surveyor().survey([Path()]).unread] == ["game/package.json"]


@pytest.mark.parametrize(
    ("name", "address", "remote"),
    [
        ("grid", "https://user:secret@registry.example/a/grid/-/grid-1.2.0.tgz?token=secret#abc", f"{HOST}/a"),
        ("@acme/grid", f"{HOST}/@acme%2fgrid/-/@acme/grid-1.2.0.tgz", HOST),
        ("@acme/grid", f"{HOST}/@acme/grid/-/1.2.0/grid-1.2.0.tgz", HOST),
        ("@acme/grid", f"{HOST}/download/@acme/grid/1.2.0/{'a' * 40}", HOST),
        ("grid", f"{HOST}/grid/download/grid-01.002.0.tgz", HOST),
        ("grid", f"{HOST}/~/7/grid-1.2.0.tgz", f"{HOST}/~/7"),
        ("grid", "grid/-/grid-1.2.0.tgz", ""),
        ("grid", f"{HOST}/other/-/other-1.2.0.tgz", None),
        ("grid", f"{HOST}/@other/grid/-/grid-1.2.0.tgz", None),
        ("grid", f"{HOST}/grid/-/grid-2.0.0.tgz", None),
        ("grid", f"{HOST}/grid/-/../../other/-/grid-1.2.0.tgz", None),
        ("grid", "https://git.example/acme/grid/tar.gz/abc", None),
        ("grid", "file:grid-1.2.0.tgz", None),
    ],
)
def test_an_address_gives_the_registry_only_if_it_is_that_very_versions(name, address, remote):
    node = locked(name, "1.2.0", address)
    assert (node.remote if hasattr(node.dependency, "version") else None) == remote


VERSIONS = st.tuples(*[st.integers(0, 3)] * 3)


@given(VERSIONS, VERSIONS, st.sampled_from(["", " ", "v"]))
def test_ranges_are_npms(low, version, gap):
    written, tried = gap + ".".join(map(str, low)), ".".join(map(str, version))
    fixed = next((place for place, part in enumerate(low) if part), 2) + 1
    assert admits(f"^{written}", tried) == (version >= low and version[:fixed] == low[:fixed])
    assert admits(f"npm:a@~{written}", tried) == (version >= low and version[:2] == low[:2])
    assert admits(f"<{written}  ||  >={written}", tried)


FOLDERS = ["a", "a/a", "a/b", "a/b/a", "b", "b/a", ".c"]
PATTERNS = st.lists(st.sampled_from(["a", "b", "*", "**", "{a,b}", "."]), min_size=1, max_size=3).map("/".join)


def test_a_workspaces_patterns_name_the_same_folders_on_disk_as_in_a_lock_file(repository):
    repository({f"{one}/package.json": "" for one in (*FOLDERS, "a/node_modules/x")})
    assert [one for one in FOLDERS if one in Members(["./a/**", "{b,d}/", "!a/b"])] == ["a", "a/a", "a/b/a", "b"]

    @given(st.lists(PATTERNS | PATTERNS.map("!{}".format), max_size=3))
    def agrees(patterns):
        members = Members(patterns)
        found = {
            one.parent.relative_to(Path.cwd()).as_posix() for one in members.below(Path.cwd(), "package.json", Disk())
        }
        assert found == {one for one in FOLDERS if one in members}

    agrees()
