"""What is installed answers without the registry, and only for its exact name and version."""

import io
import zipfile
from pathlib import Path

import pytest

from licensestream.gate.direct import judge
from licensestream.licensing.classifier import Classifier
from tests.gate.direct.helpers import asked, npm_lock, only
from tests.support.seed import EULA, MIT

SITE = "lib/python3.12/site-packages"
GRADLE = {"gradle.lockfile": "com.acme:grid:1.0.0=runtimeClasspath"}
M2 = {"MAVEN_OPTS": "-Duser.home=../user"}


def module(folder="node_modules/@acme/grid", version="1.0.0", licence="ISC", **files):
    manifest = {"name": "@acme/grid", "version": version, "license": licence}
    return {f"{folder}/{name}": content for name, content in ({"package.json": manifest} | files).items()}


def distribution(environment=".venv", version="1.0", **files):
    metadata = f"Metadata-Version: 2.4\nName: Acme_Grid\nVersion: {version}\nLicense-Expression: ISC\n\nName: other"
    folder = f"{environment}/{SITE}/acme_grid-{version}.dist-info"
    return {f"{folder}/{name}": content for name, content in ({"METADATA": metadata} | files).items()}


def artifact(licence=None, without="", origin="corp"):
    with zipfile.ZipFile(jar := io.BytesIO(), "w") as archive:
        archive.writestr("META-INF/LICENSE" if licence else "A.class", licence or "")
    parent = "<parent><groupId>com.acme</groupId><artifactId>base</artifactId><version>1</version></parent>"
    files = {
        "base/1/base-1.pom": "<project><licenses><license><name>ISC</name></license></licenses></project>",
        "grid/1.0.0/grid-1.0.0.pom": f"<project>{parent}<artifactId>grid</artifactId></project>",
        "grid/1.0.0/grid-1.0.0.jar": jar.getvalue(),
        "grid/1.0.0/_remote.repositories": f"#NOTE\ngrid-1.0.0.jar>{origin}=\ngrid-1.0.0.pom>{origin}=\n",
    }
    return {f"../user/.m2/repository/com/acme/{path}": one for path, one in files.items() if Path(path).name != without}


REQUIREMENTS = {"requirements.txt": "acme-grid==1.0.0"}
INSTALLED = {
    "npm": npm_lock() | module(),
    "nested": npm_lock() | module(version="2.0.0") | module("node_modules/a/node_modules/@acme/grid"),
    "alias": npm_lock() | module("node_modules/alias"),
    "pnpm": npm_lock() | module("node_modules/.pnpm/@acme+grid@1.0.0_react@19.0.0/node_modules/@acme/grid"),
    "scope": npm_lock() | module("node_modules/@github/a/node_modules/@acme/grid"),
    "member": npm_lock() | {"web/package.json": {"name": "web"}} | module("web/node_modules/@acme/grid"),
    "venv": REQUIREMENTS | distribution("venv"),
    "active": REQUIREMENTS | distribution("../active"),
    "maven": GRADLE | artifact(),
}


@pytest.mark.parametrize("layout", INSTALLED)
def test_a_copy_answers_and_the_index_never_hears_of_it(direct, repository, public, index, layout):
    repository(INSTALLED[layout])
    for mode in ("--direct", "--no-direct"):
        assert only(direct(".", mode, VIRTUAL_ENV="../active", **M2))["license"] == "ISC"
    assert (asked(public), index) == ([], [])


@pytest.mark.parametrize(
    "files",
    [
        npm_lock() | module(LICENSE=EULA),
        npm_lock() | module(licence="SEE LICENSE IN Legal/terms.txt", **{"legal/terms.txt": EULA}),
        npm_lock() | module() | module("node_modules/a/node_modules/@acme/grid", LICENSE=EULA),
        REQUIREMENTS | distribution(**{"licenses/LICENSE": EULA}),
        GRADLE | artifact(EULA),
    ],
)
def test_its_licence_files_are_always_read(direct, repository, files):
    repository(files)
    assert only(direct(".", "--offline", **M2))["classification"] == "proprietary"


def test_a_changed_file_is_read_again(direct, repository):
    for text, passes in ((MIT, True), (EULA, False)):
        repository(npm_lock() | module(licence="MIT", LICENSE=text))
        assert direct()["passed"] == passes


def test_a_new_revision_of_the_classifier_judges_again(direct, repository, monkeypatch):
    repository(npm_lock() | module(licence="MIT", LICENSE=MIT))
    assert direct()["passed"]
    monkeypatch.setattr(Classifier, "of_release", lambda self, *_: self.expression("BUSL-1.1"))
    assert direct()["passed"]
    monkeypatch.setattr(judge, "REVISION", judge.REVISION + 1)
    assert not direct()["passed"]


def with_integrity(lock, digest):
    lock["package-lock.json"]["packages"]["node_modules/@acme/grid"]["integrity"] = digest
    return lock


@pytest.mark.parametrize(
    "files",
    [
        npm_lock() | module(version="1.0.1"),
        npm_lock() | module("node_modules/.pnpm/@acme+grid@git+https+++git.example/node_modules/@acme/grid"),
        npm_lock() | module("other/node_modules/@acme/grid"),
        with_integrity(npm_lock(), "sha512-AAAA")
        | module()
        | {"node_modules/.package-lock.json": with_integrity(npm_lock(), "sha512-BBBB")["package-lock.json"]},
        REQUIREMENTS | distribution(version="1.0.0+cpu"),
        REQUIREMENTS | distribution(**{"direct_url.json": "{}"}),
        GRADLE | artifact(without="grid-1.0.0.jar"),
        GRADLE | artifact(without="base-1.pom"),
    ],
)
def test_any_other_copy_leaves_it_to_the_registry(direct, repository, files):
    repository(files)
    assert only(direct(**M2))["license"] == "MIT"


def test_a_link_leads_neither_to_a_checkout_nor_out_of_a_package(direct, repository):
    repository(npm_lock() | module("../checkout") | {"node_modules/@acme/.keep": "", "../secret": MIT})
    (link := Path("node_modules/@acme/grid")).symlink_to(Path("../checkout").resolve())
    assert only(direct())["license"] == "MIT"
    link.unlink()
    repository(module(licence="SEE LICENSE IN LICENSE"))
    (link / "LICENSE").symlink_to(Path("../secret").resolve())
    assert only(direct())["unknown_reason"] == "fetch_failed"


def test_a_copy_answers_for_a_private_name_unless_it_is_the_public_one(direct, repository, public):
    repository(npm_lock(registry="https://registry.example/") | module() | {"p.toml": 'private = ["com.acme*"]'})
    package = only(direct())
    assert (package["license"], package["source"].rstrip("/")) == ("ISC", "https://registry.example")
    for origin, licence in (("corp", "ISC"), ("central", None)):
        repository(GRADLE | artifact(origin=origin))
        assert only(direct("gradle.lockfile", "--policy", "p.toml", **M2))["license"] == licence
    assert not asked(public)


def test_a_failing_copy_that_may_be_the_companys_has_no_public_neighbour(direct, repository, public):
    repository(REQUIREMENTS | distribution(LICENSE=EULA))
    assert only(direct(UV_INDEX="http://127.0.0.1:1/simple"))["nearest"] is None
    assert not asked(public)


def test_a_folder_that_is_named_answers_for_itself(direct, repository, public):
    repository(module() | distribution("env") | {"env/pyvenv.cfg": "home = /usr"})
    assert direct.licences("node_modules", "env") == {"@acme/grid": "ISC", "acme-grid": "ISC"}
    assert not asked(public)
