"""npm, PyPI and Maven, asked directly, each name of the registry that it comes from."""

import json
from pathlib import Path

import pytest

from licensestream.cli.ask.lookup import lookup
from licensestream.gate.direct import fetching
from licensestream.gate.manifests.find import Surveyor
from licensestream.queries.answers import opening
from licensestream.registries.local.addresses import public_source
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import NPM
from tests.gate.direct.helpers import asked, npm_lock, only
from tests.support.config import config
from tests.support.seed import EULA, MIT

GRIDS = ["pkg:npm/%40acme/grid", "pkg:pypi/acme-grid", "pkg:maven/com.acme/grid"]
NPM_GRID, PYPI_GRID, MAVEN_GRID = (f"{one}@1.0.0" for one in GRIDS)


def npmrc(corp, key="@acme:registry"):
    return {".npmrc": f"{key}={corp.base}/npm/\n{corp.base[5:]}/npm/:_authToken=${{NPM_TOKEN}}"}


def looked_up(direct, *arguments, **variables):
    result = direct.run(*arguments, "--json", command=lookup, **variables)
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("mirror", [False, True])
def test_a_version_the_latest_and_a_missing_one_and_then_the_cache(direct, public, mirror):
    public.mirror = mirror
    public.releases.publish("npm", "@acme/grid", "3.0.0-rc.1", expression="ISC")
    public.releases.publish("pypi", "acme-grid", "3.0.0", expression="ISC")
    public.releases.yank("acme-grid", "3.0.0")
    purls = [f"{one}{version}" for one in GRIDS for version in ("@1.0.0", "", "@9.0.0")]
    verdicts = looked_up(direct, *purls)
    assert [(one["version"], one["license"] or one["unknown_reason"]) for one in verdicts] == 3 * [
        ("1.0.0", "MIT"),
        ("2.0.0", "BUSL-1.1"),
        ("9.0.0", "not_found"),
    ]
    public.requests.clear()
    assert (looked_up(direct, *purls), public.requests) == (verdicts, [])


def test_the_cache_keeps_namesakes_and_ways_of_reading_apart(direct, public):
    public.releases.publish("npm", "Grid", "1.0.0", expression="MIT", files={"LICENSE": EULA})
    public.releases.publish("npm", "grid", "1.0.0", expression="BUSL-1.1")
    assert [looked_up(direct, f"pkg:npm/{name}@1.0.0")[0]["license"] for name in ("Grid", "grid")] == [
        "MIT",
        "BUSL-1.1",
    ]
    assert looked_up(direct, "pkg:npm/Grid@1.0.0", "--read-archives", "always")[0]["classification"] != "open_source"


def test_the_record_and_the_text_behind_a_verdict(direct, public):
    public.releases.publish("npm", "terms", "1.0.0", expression="SEE LICENSE IN t.txt", files={"t.txt": EULA})
    public.releases.publish("pypi", "terms", "1.0", text=MIT)
    terms, field, pom = looked_up(direct, "pkg:npm/terms@1.0.0", "pkg:pypi/terms", MAVEN_GRID, "--raw", "--text")
    assert field["text"].split() == MIT.split()
    assert (terms["leaf"]["license"], terms["text"].strip()) == ("SEE LICENSE IN t.txt", EULA.strip())
    assert "<artifactId>grid</artifactId>" in pom["leaf"]


def test_a_failure_names_the_nearest_version(direct, repository):
    repository(
        npm_lock("2.0.0") | {"requirements.txt": "Acme_Grid==2.0.0", "gradle.lockfile": "com.acme:grid:2.0.0=api"}
    )
    assert [one["nearest"] for one in direct()["packages"]] == 3 * [{"version": "1.0.0", "license": "MIT"}]


@pytest.mark.parametrize("purl", [NPM_GRID, PYPI_GRID, MAVEN_GRID, GRIDS[0]])
def test_a_dead_registry_is_no_answer_and_is_not_remembered(direct, public, monkeypatch, purl):
    monkeypatch.setattr(fetching, "_PATIENCE_SECONDS", 0)
    public.token = "unknown"
    with pytest.raises(Unavailable, match=r"There is no answer.*HTTP 401"):
        looked_up(direct, purl)
    public.token = None
    assert looked_up(direct, purl)[0]["license"]


def test_a_policy_that_allows_unknown_does_not_pass_a_dead_registry(direct, repository, monkeypatch):
    monkeypatch.setattr(fetching, "_PATIENCE_SECONDS", 0)
    repository(npm_lock() | {"policy.toml": 'unknown = "allow"'})
    with pytest.raises(Unavailable, match=r"The npm registry at http://127\.0\.0\.1:1 did not serve"):
        direct(".", "--policy", "policy.toml", LICENSESTREAM_NPM_REGISTRY="http://127.0.0.1:1")


def test_an_ecosystem_with_no_address_stops_only_its_own_packages(direct):
    broken = {"LICENSESTREAM_PYPI_INDEX": "", "PIP_INDEX_URL": "file:///wheels"}
    assert looked_up(direct, NPM_GRID, **broken)[0]["license"] == "MIT"
    with pytest.raises(Refused, match="LICENSESTREAM_PYPI_INDEX"):
        looked_up(direct, PYPI_GRID, **broken)


def test_a_scope_goes_to_its_registry_alone_and_its_token_nowhere_else(direct, repository, public, corp, tmp_path):
    public.releases.publish("npm", "open", "1.0.0", expression="MIT")
    repository(
        npm_lock(registry=f"{corp.base}/npm/")
        | npmrc(corp)
        | {"b/package-lock.json": npm_lock(name="open")["package-lock.json"]}
    )
    result = direct.run(".", "--json", NPM_TOKEN="hunter22")
    found = [(one["license"], one["source"]) for one in json.loads(result.stdout)["packages"]]
    assert found == [("Elastic-2.0", f"{corp.base}/npm/"), ("MIT", None)]
    assert not asked(public)
    assert not any("Authorization" in request.headers for request in public.requests)
    assert "hunter22" not in result.output + "".join(one.read_text() for one in tmp_path.glob("home/cache/*"))
    with pytest.raises(Unavailable, match="HTTP 401"):  # The cache gives nobody what the registry would refuse.
        direct(NPM_TOKEN="wrong")


def test_a_token_in_an_address_is_shown_as_its_variable(direct, repository, corp):
    repository(npm_lock() | {".npmrc": f"@acme:registry={corp.base}/npm/${{KEY}}/"})
    with pytest.raises(Unavailable, match=r"/npm/\$\{KEY\}/") as failure:
        direct(KEY="hunter23")
    assert "hunter23" not in str(failure.value)


@pytest.mark.parametrize("key", ["registry", "@acme:registry"])
def test_what_a_project_routes_elsewhere_never_reaches_the_index(direct, repository, corp, index, key):
    repository(npm_lock() | npmrc(corp, key))
    variables = {"NPM_TOKEN": "hunter22", "LICENSESTREAM_DIRECT": "false", "LICENSESTREAM_NPM_REGISTRY": ""}
    variables["npm_config_userconfig"] = "../user"
    repository({"../user": "registry=http://127.0.0.1:1/"})
    assert only(direct(**variables))["license"] == "Elastic-2.0"
    verdicts = looked_up(direct, NPM_GRID, PYPI_GRID, "Acme.Grid@1.0.0", **variables)
    assert verdicts[0]["license"] == "Elastic-2.0"
    assert index == [PYPI_GRID, "pkg:nuget/Acme.Grid@1.0.0"]
    with pytest.raises(Unavailable, match="HTTP 401"):
        looked_up(direct, NPM_GRID, **variables | {"NPM_TOKEN": ""})


def test_which_packages_the_index_may_be_told_of(direct, repository, corp):
    repository(npm_lock() | npmrc(corp) | {"requirements.txt": "acme-grid==1.0.0\nopen==1.0\nours==1.0"})
    manifests = Surveyor().survey([Path()]).manifests
    packages = [one for manifest in manifests for one in manifest.packages]
    first = {"UV_INDEX": f"{corp.base.replace('//', '//ci:hunter22@')}/pypi/simple"}
    with opening.open_routed(config(direct.variables | first), manifests) as answers:
        assert [one.name for one in answers.shared(packages, ["ours"])] == ["open"]


def test_a_registry_that_only_the_lock_file_names_is_not_asked(direct, repository, public, corp):
    repository(npm_lock(registry=f"{corp.base}/npm/"))
    package = only(direct())
    assert (package["allowed"], package["flags"]) == (False, ["private"])
    assert f"It comes from {corp.base}/npm" in package["reasoning"]
    assert (asked(public), corp.requests) == ([], [])
    mirror = f"{corp.base.replace('//', '//ci:hunter22@')}/npm"
    assert only(direct(LICENSESTREAM_NPM_REGISTRY=mirror))["license"] == "Elastic-2.0"


def test_the_registry_of_most_of_a_lock_file_passes_for_a_mirror_of_a_chosen_default(direct, repository, public):
    def report(*registries, **variables):
        packages = {}
        for name, registry in zip("abc", registries, strict=True):
            public.releases.publish("npm", name, "1.0.0", expression="MIT")
            packages[f"node_modules/{name}"] = {"version": "1.0.0", "resolved": f"{registry}{name}/-/{name}-1.0.0.tgz"}
        repository({"package-lock.json": {"lockfileVersion": 3, "packages": packages}})
        found = direct(".", "--offline", **variables) if variables else direct()
        return "".join(sorted(one["name"] for one in found["packages"] if "private" in one["flags"])), " ".join(
            found["notes"]
        )

    proxy, own = "https://proxy.registry.example/", "https://own.registry.example/"
    private, notes = report(proxy, proxy, own)
    assert (private, "2 packages of npm may come from https://proxy" in notes) == ("c", True)
    assert report(proxy, proxy, public_source(NPM).location)[0] == "ab"
    assert report(proxy, proxy, proxy, LICENSESTREAM_NPM_REGISTRY="")[0] == "abc"


def test_the_default_registry_stands_for_the_public_one_in_a_lock_file(direct, repository):
    repository(npm_lock(registry=public_source(NPM).location))
    assert only(direct())["license"] == "MIT"


def test_a_strangers_branch_cannot_name_a_registry(direct, repository, public, corp):
    repository(npm_lock() | npmrc(corp))
    package = only(direct(".", "--no-project-registries", NPM_TOKEN="hunter22"))
    assert "only the project's own files name" in package["reasoning"]
    assert (package["allowed"], asked(public), corp.requests) == (False, [], [])
    repository({"../user": npmrc(corp, "@other:registry")[".npmrc"]})
    package = only(direct(".", "--no-project-registries", NPM_TOKEN="hunter22", npm_config_userconfig="../user"))
    assert package["license"] == "Elastic-2.0"


@pytest.mark.parametrize(
    ("purl", "pattern"), [(NPM_GRID, "@acme/*"), (PYPI_GRID, "Acme_*"), (MAVEN_GRID, "com.acme:*")]
)
def test_a_private_name_is_not_sent_to_the_default_registry(direct, public, purl, pattern):
    assert looked_up(direct, purl, "--private", pattern)[0]["flags"] == ["private"]
    assert not asked(public)


def test_of_pips_indexes_the_strictest_stands_and_of_uvs_the_first(direct, repository, public, corp):
    address = f"{corp.base.replace('//', '//ci:hunter22@')}/pypi/simple"
    assert looked_up(direct, PYPI_GRID, UV_INDEX=address)[0]["license"] == "Elastic-2.0"
    assert not asked(public)
    assert looked_up(direct, f"{GRIDS[1]}@2.0.0", UV_INDEX=address)[0]["license"] == "BUSL-1.1"
    for server, other in ((corp, public), (public, corp)):
        variables = {"PIP_EXTRA_INDEX_URL": server, "LICENSESTREAM_PYPI_INDEX": other}
        variables = {name: address.replace(corp.base[7:], one.base[7:]) for name, one in variables.items()}
        assert looked_up(direct, PYPI_GRID, **variables)[0]["license"] == "Elastic-2.0"


def test_an_index_that_only_requirements_name_is_reported(direct, repository, corp):
    repository({"requirements.txt": f"--extra-index-url {corp.base}/pypi/simple\nacme-grid==1.0.0"})
    assert any(f"may come from {corp.base}/pypi/simple, which was not asked" in note for note in direct()["notes"])
    repository({"requirements.txt": f"--index-url {corp.base}/pypi/simple\nacme-grid==1.0.0"})
    assert (only(direct(".", "--offline", LICENSESTREAM_PYPI_INDEX=""))["flags"], corp.requests) == (["private"], [])


def test_mavens_own_repository_is_asked_before_central(direct, repository, public, corp):
    own = f"<repositories><repository><id>corp</id><url>{corp.base}/maven</url></repository></repositories>"
    login = "<servers><server><id>corp</id><username>ci</username><password>${env.KEY}</password></server></servers>"
    repository({"s.xml": f"<settings>{login}<profiles><profile><id>p</id>{own}</profile></profiles></settings>"})
    variables = {"MAVEN_ARGS": "-s s.xml -P p", "KEY": "hunter22"}
    assert looked_up(direct, MAVEN_GRID, **variables)[0]["license"] == "Elastic-2.0"
    assert not asked(public)
    assert looked_up(direct, f"{GRIDS[2]}@2.0.0", **variables)[0]["license"] == "BUSL-1.1"
