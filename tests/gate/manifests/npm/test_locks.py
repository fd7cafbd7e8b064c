"""One workspace, as each of npm's package managers locks it."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.gate.manifests.npm.documents import parse_yaml, without_trailing_commas
from licensestream.gate.manifests.read import read_manifest
from licensestream.schema.errors import Refused
from tests.support.gate import scopes, surveyed, survives_damage

HOST = "https://registry.example/npm"
FORK = f"{HOST}/fork/-/fork-1.0.0.tgz"
ROOT = {
    "workspaces": ["packages/*"],
    "dependencies": {"old": "npm:@acme/Grid@^1.0.0", "fork": FORK},
    "devDependencies": {"lint": "^2.0.0"},
}
APP = {"name": "app", "version": "1.0.0", "dependencies": {"core": "^2.0.0", "lib": "*"}}
LIB = {"name": "lib", "version": "1.0.0", "dependencies": {"log": "~1.0"}, "devDependencies": {"mock": "3.0.0"}}
PROJECTS = {"package.json": ROOT, "packages/app/package.json": APP, "packages/lib/package.json": LIB}
ALL = "?fork @acme/Grid@1.2.0 core@1.0.0 core@2.0.0 -lint@2.1.0 log@1.0.5 -mock@3.0.0 -rules@1.0.0"


def address(name, version):
    return f"{HOST}/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"


def installed(package, version, **more):
    return {"version": version, "resolved": address(package, version)} | more


PACKAGES = {
    "": ROOT,
    "node_modules/app": {"resolved": "packages/app", "link": True},
    "node_modules/lib": {"resolved": "packages/lib", "link": True},
    "node_modules/old": installed("@acme/Grid", "1.2.0", name="@acme/Grid", dependencies={"core": "^1.0.0"}),
    "node_modules/fork": installed("fork", "1.0.0"),
    "node_modules/core": installed("core", "1.0.0"),
    "node_modules/lint": installed("lint", "2.1.0", dev=True, dependencies={"core": "^1.0.0", "rules": "1"}),
    "node_modules/rules": installed("rules", "1.0.0", dev=True),
    "node_modules/log": installed("log", "1.0.5"),
    "node_modules/mock": installed("mock", "3.0.0", dev=True),
    "packages/app": APP,
    "packages/app/node_modules/core": installed("core", "2.0.0"),
    "packages/lib": LIB,
}
CLASSIC = f"""# yarn lockfile v1

core@^1.0.0:
  version "1.0.0"
  resolved "{address("core", "1.0.0")}#abc"

core@^2.0.0, core@^2:
  version "2.0.0"

"fork@{FORK}":
  version "1.0.0"
  resolved "{FORK}"

lint@^2.0.0:
  version "2.1.0"
  dependencies:
    core "^1.0.0"
    lib "*"
  optionalDependencies:
    rules "1"

log@~1.0:
  version "1.0.5"

mock@3.0.0:
  version "3.0.0"

"old@npm:@acme/Grid@^1.0.0":
  version "1.2.0"
  resolved "{address("@acme/Grid", "1.2.0")}"
  dependencies:
    core "^1.0.0"

rules@1:
  version "1.0.0"
"""
BERRY = f"""__metadata:
  version: 8
"app@workspace:packages/app":
  resolution: "app@workspace:packages/app"
  dependencies: {{core: "npm:^2.0.0", lib: "npm:*"}}
"core@npm:^1.0.0":
  resolution: "core@npm:1.0.0::__archiveUrl=https%3A%2F%2Fregistry.example%2Fnpm%2Fcore%2F-%2Fcore-1.0.0.tgz"
"core@npm:^2.0.0":
  resolution: "core@npm:2.0.0"
"fork@{FORK}":
  version: 1.0.0
  resolution: "fork@{FORK}"
"lib@npm:*, lib@workspace:packages/lib":
  resolution: "lib@workspace:packages/lib"
  dependencies: {{log: ~1.0, mock: 3.0.0}}
"lint@npm:^2.0.0":
  resolution: "lint@npm:2.1.0"
  dependencies: {{core: ^1.0.0, rules: 1}}
"lint@patch:lint@npm%3A^2.0.0#optional!builtin<compat/lint>":
  resolution: "lint@patch:lint@npm%3A2.1.0#optional!builtin<compat/lint>::version=2.1.0&hash=abc"
"log@npm:~1.0":
  resolution: "log@npm:1.0.5"
"mock@npm:3.0.0":
  resolution: "mock@npm:3.0.0"
"old@npm:@acme/Grid@^1.0.0":
  resolution: "@acme/Grid@npm:1.2.0"
  dependencies: {{core: ^1.0.0}}
"root@workspace:.":
  resolution: "root@workspace:."
  dependencies: {{fork: "{FORK}", lint: ^2.0.0, old: "npm:@acme/Grid@^1.0.0"}}
"rules@npm:1.0.0":
  resolution: "rules@npm:1.0.0"
"""
PNPM_9 = f"""---
lockfileVersion: '9.0'
importers:
  .:
    configDependencies: {{}}
    packageManagerDependencies:
      rules: {{specifier: 1.0.0, version: 1.0.0}}
packages:
  rules@1.0.0: {{}}
snapshots:
  rules@1.0.0: {{}}
---
lockfileVersion: '9.0'
importers:
  .:
    dependencies:
      old: {{specifier: 'npm:@acme/Grid@^1.0.0', version: '@acme/Grid@1.2.0(core@1.0.0)'}}
      fork: {{specifier: '{FORK}', version: '{FORK}'}}
    devDependencies:
      lint: {{specifier: ^2.0.0, version: 2.1.0}}
  packages/app:
    dependencies:
      core: {{specifier: ^2.0.0, version: 2.0.0}}
      lib: {{specifier: '*', version: 'link:../lib'}}
  packages/lib:
    dependencies:
      log: {{specifier: ~1.0, version: 1.0.5}}
    devDependencies:
      mock: {{specifier: 3.0.0, version: 3.0.0}}
packages:
  '@acme/Grid@1.2.0': {{resolution: {{integrity: sha512-a}}}}
  core@1.0.0: {{resolution: {{tarball: '{address("core", "1.0.0")}'}}}}
  core@2.0.0: {{}}
  fork@{FORK}: {{resolution: {{tarball: '{FORK}'}}, version: 1.0.0}}
  lint@2.1.0: {{}}
  log@1.0.5: {{}}
  mock@3.0.0: {{}}
snapshots:
  '@acme/Grid@1.2.0(core@1.0.0)': {{dependencies: {{core: 1.0.0}}}}
  core@1.0.0: {{}}
  core@2.0.0: {{}}
  fork@{FORK}: {{}}
  lint@2.1.0: {{dependencies: {{core: 1.0.0}}}}
  log@1.0.5: {{}}
  mock@3.0.0: {{}}
"""
PNPM_5 = f"""lockfileVersion: 5.4
importers:
  .:
    specifiers: {{old: 'npm:@acme/Grid@^1.0.0', fork: '{FORK}', lint: ^2.0.0}}
    dependencies: {{old: /@acme/Grid/1.2.0_core@1.0.0, fork: '@registry.example/npm/fork/-/fork-1.0.0.tgz'}}
    devDependencies: {{lint: 2.1.0}}
  packages/app:
    specifiers: {{core: ^2.0.0, lib: '*'}}
    dependencies: {{core: 2.0.0, lib: 'link:../lib'}}
  packages/lib:
    dependencies: {{log: 1.0.5}}
    devDependencies: {{mock: 3.0.0}}
packages:
  /@acme/Grid/1.2.0_core@1.0.0: {{dependencies: {{core: registry.example/core/1.0.0}}}}
  registry.example/core/1.0.0: {{name: core, version: 1.0.0, resolution: {{tarball: '{address("core", "1.0.0")}'}}}}
  /core/2.0.0: {{dev: false}}
  '@registry.example/npm/fork/-/fork-1.0.0.tgz': {{name: fork, version: 1.0.0, resolution: {{tarball: '{FORK}'}}}}
  /lint/2.1.0: {{dependencies: {{rules: 1.0.0}}, dev: true}}
  /log/1.0.5: {{}}
  /mock/3.0.0: {{}}
  /rules/1.0.0: {{}}
"""
PNPM_6 = PNPM_5.replace("5.4", "'6.0'").replace("_core@1.0.0", "(core@1.0.0)")
for _name in ("Grid", "core", "lint", "log", "mock", "rules"):
    PNPM_6 = PNPM_6.replace(f"/{_name}/1", f"/{_name}@1").replace(f"/{_name}/2", f"/{_name}@2")
BUN = json.dumps(
    {
        "lockfileVersion": 1,
        "workspaces": {"": ROOT, "packages/app": APP, "packages/lib": LIB},
        "packages": {
            "app": ["app@workspace:packages/app"],
            "lib": ["lib@workspace:packages/lib"],
            "old": ["@acme/Grid@1.2.0", "", {"dependencies": {"core": "^1.0.0"}}, "sha512-a,]"],
            "fork": [f"fork@{FORK}", {}],
            "core": ["core@1.0.0", address("core", "1.0.0"), {}, ""],
            "app/core": ["core@2.0.0", "", {}, ""],
            "lint": ["lint@2.1.0", "", {"dependencies": {"rules": "1"}}, ""],
            **{one.partition("@")[0]: [one, "", {}, ""] for one in ("log@1.0.5", "mock@3.0.0", "rules@1.0.0")},
        },
    },
    indent=2,
).replace("]\n", "],\n")
LOCKS = {
    "npm 3": ("package-lock.json", json.dumps({"lockfileVersion": 3, "packages": PACKAGES}, indent=2)),
    "npm 2": ("npm-shrinkwrap.json", json.dumps({"lockfileVersion": 2, "packages": PACKAGES, "dependencies": {}})),
    "classic": ("yarn.lock", CLASSIC),
    "berry": ("yarn.lock", BERRY),
    "pnpm 5": ("pnpm-lock.yaml", PNPM_5),
    "pnpm 6": ("pnpm-lock.yaml", PNPM_6),
    "pnpm 9": ("pnpm-lock.yaml", PNPM_9),
    "bun": ("bun.lock", BUN),
}


@pytest.fixture(params=LOCKS)
def lock(request, repository):
    name, text = LOCKS[request.param]
    repository(PROJECTS | {name: text})
    return name


def test_aliases_resolve_members_are_own_and_a_tarball_is_not_the_registrys(lock):
    assert scopes() == scopes(lock) == scopes("package.json") == ALL
    found = surveyed()
    assert found["core@1.0.0"].path == ("package.json", "@acme/Grid 1.2.0", "core 1.0.0")
    assert found["log@1.0.5"].path == ("packages/lib/package.json", "log 1.0.5")
    assert (found["core@1.0.0"].direct, found["core@2.0.0"].direct) == (False, True)
    assert {one.use.node.remote for one in found["core@1.0.0"].found} == {HOST}
    assert "git, an address or a path" in found["?fork"].dependency.problem


def test_a_member_brings_what_ships_with_the_members_that_it_uses(lock):
    assert scopes("packages/app") == ALL.replace(" -mock@3.0.0", "")
    assert scopes("packages/lib") == scopes(exclude=["packages/app"]) == ALL.replace(" core@2.0.0", "")
    assert scopes(exclude=["packages/lib/"]) == ALL.replace(" -mock@3.0.0", "")
    assert scopes(exclude=["package.json"]).replace("-", "") == ALL.replace("-", "")


@pytest.mark.parametrize(
    ("asked", "entry"), [({"log": "2.0.0"}, "log@2.0.0"), ({"new": "^1"}, "?new"), ({"log": "acme/log"}, "?log")]
)
def test_a_stale_lock_file_is_reported_and_both_versions_are_checked(lock, repository, asked, entry):
    repository({"packages/lib/package.json": LIB | {"dependencies": LIB["dependencies"] | asked}})
    for path in (".", "packages/app"):
        found = surveyed(path)
        assert {entry, "log@1.0.5"} <= set(found)
        assert "out of date" in found[f"?{lock}"].dependency.problem


def test_a_wider_range_is_not_stale_and_a_new_member_is(lock, repository):
    repository({"packages/lib/package.json": LIB | {"dependencies": {"log": ">= 1.0.1 <2 || 3.x"}}})
    assert scopes() == ALL
    repository({"packages/new/package.json": {"dependencies": {"other": "1.0.0"}}})
    assert set(surveyed()) >= {"other@1.0.0", f"?{lock}"}


def test_a_package_that_begins_to_ship_does_so_before_the_lock_file_knows(lock, repository):
    repository({"package.json": ROOT | {"dependencies": ROOT["dependencies"] | ROOT["devDependencies"]}})
    assert surveyed()["lint@2.1.0"].scope == "runtime"


@pytest.mark.parametrize("form", LOCKS)
@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\r"), ("utf-16", "\r\n")])
def test_a_lock_file_is_known_without_its_name(form, encoding, ending):
    manifest = read_manifest("upload", LOCKS[form][1].replace("\n", ending).encode(encoding))
    assert {"@".join(one[1:]) for one in manifest.packages} == set(ALL.replace("-", "").split()) - {"?fork"}


def test_version_1_nests_its_entries(repository):
    entries = {
        "old": {
            "version": "npm:grid@1.2.0",
            "requires": {"core": "^2"},
            "dependencies": {"core": {"version": "2.0.0"}},
        },
        "core": {"version": "1.0.0", "dev": True, "resolved": False},
        "fork": {"version": "github:acme/fork#abc"},
        "other": {"version": "1.0.0", "resolved": "git+ssh://user:secret@git.example/other.git#abc"},
    }
    repository({"package-lock.json": {"version": "1.0", "lockfileVersion": 1, "dependencies": entries}})
    repository({"package.json": {"dependencies": {"old": "npm:grid@^1"}, "devDependencies": {"core": "1"}}})
    assert scopes() == "?fork ?other -core@1.0.0 core@2.0.0 grid@1.2.0"
    assert surveyed()["core@2.0.0"].path == ("package.json", "grid 1.2.0", "core 2.0.0")
    assert surveyed()["?other"].dependency.requested == "git+ssh://git.example/other.git#abc"


def test_a_linked_folder_is_reported_with_what_it_needs_and_so_is_what_the_lock_file_lacks(repository):
    packages = {
        "": {"dependencies": {"vendored": "file:vendor/x"}},
        "node_modules/vendored": {"resolved": "vendor/x", "link": True},
        "vendor/x": {"name": "vendored", "version": "1.0.0", "dependencies": {"core": "1"}},
        "node_modules/core": installed("core", "1.0.0", dependencies={"lost": "1"}, optionalDependencies={"mac": "1"}),
    }
    repository({"package-lock.json": {"lockfileVersion": 3, "packages": packages}})
    assert scopes() == scopes(exclude=["vendor/x"]) == "?lost ?vendored core@1.0.0"


def test_members_that_lie_elsewhere_go_with_a_lock_file_that_is_named(repository):
    text = "lockfileVersion: '6.0'\nimporters: {../../app: {dependencies: {log: 1.0.0}}}\npackages: {/log@1.0.0: {}}"
    repository({"config/rush/pnpm-lock.yaml": text})
    assert scopes("config/rush/pnpm-lock.yaml") == "log@1.0.0"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("yarn.lock", CLASSIC.replace("log@~1.0:", "<<<<<<< HEAD\nlog@~1.0:"), "line 22"),
        ("yarn.lock", CLASSIC.replace("\nlog@~1.0:\n", "").replace("\nmock@3.0.0:\n", ""), "a second time"),
        ("pnpm-lock.yaml", "lockfileVersion: '9.0'\na: &a [x, x]\nb: &b [*a, *a]", "alias"),
        ("pnpm-lock.yaml", "a: " + "[" * 200 + "]" * 200, "nested"),
        ("pnpm-lock.yaml", "lockfileVersion: '9.0'\npackages:\n  a@1.0.0: {}\npackages:\n  b@1.0.0: {}", "twice"),
        ("pnpm-lock.yaml", "lockfileVersion: '13.0'", "only 5 to 9"),
        ("pnpm-lock.yaml", "# Nothing.", "lockfileVersion"),
        ("package-lock.json", "{}", "no lockfileVersion"),
        ("bun.lock", "\n", "empty"),
    ],
    ids=range(9),
)
def test_a_broken_lock_file_is_refused_with_its_cause(repository, name, text, cause):
    repository({name: text, "a/packages.config": "<packages/>"})
    with pytest.raises(Refused, match=cause):
        surveyed()
    assert surveyed(ecosystems=["NuGet"]) == {}


@given(st.sampled_from(list(LOCKS.values())), st.integers(0), st.integers(0, 30), st.text(' \n"@:,{[/1a', max_size=4))
def test_a_damaged_lock_file_is_read_or_refused(lock, start, length, patch):
    assert survives_damage(*lock, start, length, patch)


TEXTS = st.text(' ,]}"\\/a1.', max_size=6)
DOCUMENTS = st.dictionaries(
    TEXTS, st.recursive(TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=6), min_size=1
)


@given(DOCUMENTS)
def test_the_loose_parsers_keep_every_value(document):
    text = json.dumps(document, indent=1)
    assert parse_yaml(text) == [document]
    assert json.loads(without_trailing_commas(text[:-2] + ",\n} // Done.")) == document


NAMES = st.from_regex(r"(@[a-z]{1,3}/)?[a-zA-Z][a-z.-]{0,4}", fullmatch=True)


@given(st.dictionaries(NAMES, st.sampled_from(["^1.0.0", ">= 1.0.0, < 2", "1 || 2", "*", ""]), min_size=1, max_size=5))
def test_a_classic_lock_file_gives_every_entry_however_its_requests_are_spelt(requests):
    needs = "".join(f'    "{name}" "{request}"\n' for name, request in requests.items())
    text = "".join(
        f'"{name}@{one}", "{name}@1":\n  version "1.0.0"\n  dependencies:\n{needs}' for name, one in requests.items()
    )
    manifest = read_manifest("yarn.lock", text.encode())
    assert ({one.name for one in manifest.packages}, manifest.unresolved) == (set(requests), ())


def test_node_modules_is_listed_only_when_named(repository):
    def package(name, version="1.0.0", **more):
        return {"name": name, "version": version} | more

    repository(
        {
            "package.json": {"workspaces": ["app"], "dependencies": {"old": "1"}, "devDependencies": {"lint": "1"}},
            "app/package.json": package("app"),
            "app/node_modules/log/package.json": package("log"),
            "vendor/package.json": package("linked"),
            "node_modules/old/package.json": package("@acme/grid", dependencies={"core": "2", "fork": "acme/fork"}),
            "node_modules/old/node_modules/core/package.json": package("core", "2.0.0"),
            "node_modules/old/example/package.json": package("example"),
            "node_modules/fork/package.json": package("fork"),
            "node_modules/.pnpm/lint@1.0.0/node_modules/lint/package.json": package("lint", dependencies={"core": "1"}),
            "node_modules/.pnpm/core@1.0.0/node_modules/core/package.json": package("core"),
            "node_modules/tarball/package.json": package("tarball"),
            "node_modules/broken/index.js": "",
            "node_modules/.package-lock.json": {"packages": {"node_modules/tarball": {"version": "file:a.tgz"}}},
        }
    )
    store = ".pnpm/lint@1.0.0/node_modules"
    links = {"lint": f"{store}/lint", f"{store}/core": "../../core@1.0.0/node_modules/core"}
    for link, target in (links | {"app": "../app", "linked": "../vendor"}).items():
        Path("node_modules", link).symlink_to(target)
    expected = "?broken ?fork ?linked ?tarball @acme/grid@1.0.0 -core@1.0.0 core@2.0.0 -lint@1.0.0 log@1.0.0"
    assert scopes("node_modules") == expected
    assert (
        surveyed("node_modules")["@acme/grid@1.0.0"].found[0].use.node.installed == Path("node_modules/old").resolve()
    )
    assert scopes() == "-?lint ?old"
