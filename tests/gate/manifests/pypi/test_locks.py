"""One project, as each of Python's tools locks it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.gate.manifests.read import read_manifest
from licensestream.schema.errors import Refused
from tests.support.gate import scopes, surveyed, survives_damage

INDEX = "https://registry.example/simple"
GIT = "https://git.example/fork"
PROJECT = f"""[project]
name = "app"
requires-python = ">=3.11"
dependencies = ["Acme_Grid[fast]>=1", "fork @ git+{GIT}", "backport; python_version < '3.9'"]
[dependency-groups]
test = ["mock"]
"""
PIPFILE = f'[packages]\n"Acme_Grid[fast]" = ">=1"\nfork = {{git = "{GIT}"}}\n[dev-packages]\nmock = "*"\n'
UV = f"""version = 1
[[package]]
name = "app"
source = {{ editable = "." }}
dependencies = [{{ name = "acme-grid", extra = ["fast"] }}, {{ name = "fork" }}]
dev-dependencies = {{ test = [{{ name = "mock" }}] }}
[[package]]
name = "acme-grid"
version = "1.2"
source = {{ registry = "{INDEX}" }}
optional-dependencies = {{ fast = [{{ name = "core" }}] }}
[[package]]
name = "core"
version = "1.0+cpu"
source = {{ registry = "{INDEX}" }}
[[package]]
name = "fork"
version = "1.0"
source = {{ git = "{GIT}#abc" }}
[[package]]
name = "mock"
version = "3.0"
source = {{ registry = "{INDEX}" }}
dependencies = [{{ name = "core" }}]
"""
POETRY = f"""[[package]]
name = "Acme.Grid"
version = "1.2"
source = {{ type = "legacy", url = "{INDEX}" }}
dependencies = {{ Core = {{ version = "*", optional = true }} }}
[[package]]
name = "core"
version = "1.0+cpu"
[[package]]
name = "fork"
version = "1.0"
source = {{ type = "git", url = "{GIT}", resolved_reference = "abc" }}
[[package]]
name = "mock"
version = "3.0"
dependencies = {{ core = "*" }}
[metadata]
content-hash = "abc"
"""
PDM = f"""[metadata]
groups = ["default", "test"]
lock_version = "4.5.0"
[[package]]
name = "acme-grid"
version = "1.2"
files = [{{ url = "https://user:secret@registry.example/files/acme_grid-1.2.tar.gz" }}]
dependencies = ["core>=1; os_name == 'posix'"]
[[package]]
name = "core"
version = "1.0+cpu"
[[package]]
name = "fork"
version = "1.0"
git = "{GIT}"
revision = "abc"
[[package]]
name = "mock"
version = "3.0"
groups = ["test"]
"""
PYLOCK = f"""lock-version = "1.0"
dependency-groups = ["test"]
[[packages]]
name = "app"
directory = {{ path = "." }}
[[packages]]
name = "acme-grid"
version = "1.2"
index = "{INDEX}"
dependencies = [{{ name = "core" }}]
[[packages]]
name = "core"
version = "1.0+cpu"
marker = "os_name == 'nt' or 'test' in dependency_groups"
[[packages]]
name = "fork"
version = "1.0"
vcs = {{ url = "{GIT}", commit-id = "abc" }}
[[packages]]
name = "mock"
version = "3.0"
marker = "python_version >= '3.9' and 'test' in dependency_groups"
"""
PIPENV = {
    "_meta": {"sources": [{"name": "public", "url": "https://other.example"}, {"name": "ours", "url": INDEX}]},
    "default": {
        "acme-grid": {"version": "==1.2", "index": "ours"},
        "core": {"version": "==1.0+cpu"},
        "fork": {"git": GIT, "ref": "abc", "version": "==1.0"},
        "app": {"path": ".", "editable": True},
    },
    "develop": {"mock": {"version": "==3.0"}, "core": {"version": "==1.0+cpu"}},
}
LOCKS = {
    "uv.lock": UV,
    "poetry.lock": POETRY,
    "pdm.lock": PDM,
    "pylock.toml": PYLOCK,
    "Pipfile.lock": json.dumps(PIPENV),
}
ALL = "?fork acme-grid@1.2 core@1.0+cpu -mock@3.0"


def project_of(lock, old="", new=""):
    name, text = ("Pipfile", PIPFILE) if lock == "Pipfile.lock" else ("pyproject.toml", PROJECT)
    return {name: text.replace(old, new), lock: LOCKS[lock]}


@pytest.mark.parametrize("lock", LOCKS)
def test_names_are_folded_groups_give_scopes_and_git_is_not_the_index(repository, lock):
    repository(files := project_of(lock))
    assert {scopes(path) for path in (".", *files)} == {ALL}
    found = surveyed()
    assert found["acme-grid@1.2"].path == (next(iter(files)), "acme-grid 1.2")
    assert found["acme-grid@1.2"].found[0].use.node.remote in (INDEX, INDEX.removesuffix("/simple"))
    assert (found["core@1.0+cpu"].direct, found["?fork"].dependency.requested) == (False, f"{GIT}#abc")


@pytest.mark.parametrize("lock", LOCKS)
def test_a_stale_lock_file_is_reported_and_both_versions_are_checked(repository, lock):
    repository(project_of(lock, ">=1", "==2.0"))
    found = surveyed()
    assert {"acme-grid@1.2", "acme-grid@2.0"} < set(found)
    assert found[f"?{lock}"].dependency.problem.endswith("asks for acme-grid ==2.0")


@pytest.mark.parametrize("lock", LOCKS)
def test_a_lock_file_is_known_without_its_name(lock):
    manifest = read_manifest("upload", LOCKS[lock].replace("\n", "\r\n").encode("utf-16"))
    assert (manifest.format, {one.name for one in manifest.packages}) == (lock, {"acme-grid", "core", "mock"})


def test_what_a_lock_file_need_not_hold_is_still_reported(repository):
    more = PROJECT.replace('"backport;', '"windows; os_name == \'nt\'", "backport;') + 'docs = ["pages>=1"]\n'
    repository({"pyproject.toml": more, "pdm.lock": PDM})
    assert scopes() == "?fork -?pages ?windows acme-grid@1.2 core@1.0+cpu -mock@3.0"


def test_a_workspaces_members_are_own_and_other_folders_are_not(repository):
    members = f"""
[manifest]
members = ["app", "lib"]
[[package]]
name = "lib"
source = {{ editable = "libs/lib" }}
dependencies = [{{ name = "log" }}, {{ name = "vendored" }}]
[[package]]
name = "log"
version = "1.0"
source = {{ registry = "{INDEX}" }}
[[package]]
name = "vendored"
version = "1.0"
source = {{ editable = "vendor" }}
"""
    repository({"pyproject.toml": PROJECT + '[tool.uv.workspace]\nmembers = ["libs/*"]', "uv.lock": UV + members})
    repository({"libs/lib/pyproject.toml": '[project]\nname = "lib"\ndependencies = ["log", "vendored"]'})
    assert scopes() == scopes("libs/lib") == "?fork ?vendored acme-grid@1.2 core@1.0+cpu log@1.0 -mock@3.0"
    assert surveyed()["log@1.0"].path == ("libs/lib/pyproject.toml", "log 1.0")
    assert scopes(exclude=["libs"]) == ALL


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("poetry.lock", POETRY.partition("[metadata]")[0], "cut off"),
        ("uv.lock", f"<<<<<<< HEAD\n{UV}", "not valid TOML"),
        ("uv.lock", "a = " + "[" * 100_000, "recurs"),
        ("pylock.dev.toml", PYLOCK.replace('"1.0"', '"2.0"'), "lock-version"),
        ("Pipfile.lock", '{"default": []}', "default is not a table"),
    ],
    ids=range(5),
)
def test_a_broken_lock_file_is_refused_with_its_cause(name, text, cause):
    with pytest.raises(Refused, match=cause):
        read_manifest(name, text.encode())


FILES = [*LOCKS.items(), ("pyproject.toml", PROJECT), ("Pipfile", PIPFILE)]


@given(st.sampled_from(FILES), st.integers(0), st.integers(0, 30), st.text(' \n"=,{[.1a', max_size=4))
def test_a_damaged_file_is_read_or_refused(file, start, length, patch):
    assert survives_damage(*file, start, length, patch)
