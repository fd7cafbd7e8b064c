"""Requirements files, projects without a lock file, and environments."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from licensestream.gate.manifests.find import Surveyor
from licensestream.gate.manifests.pypi.requests import admits, scope_of
from licensestream.gate.manifests.read import read_manifest
from licensestream.gate.notes import file_notes
from licensestream.schema.errors import Refused
from tests.support.gate import scopes, surveyed, survives_damage

INDEX = "https://registry.example/simple"
COMPILED = """--index-url https://user:secret@registry.example/simple
Acme.Grid[fast]==1.2 ; python_version >= "3.9" \\
    --hash=sha256:aa \\
    --hash=sha256:bb
    # via -r requirements.in
core==1.0
    # via
    #   -c limits.txt
    #   acme-grid
log===2.0  # via core, acme-grid
"""


def notes():
    return file_notes(Surveyor().survey([Path()]).manifests)


def test_a_compiled_file_tells_paths_and_is_held_against_its_input(repository):
    repository({"requirements.txt": COMPILED, "requirements.in": "acme_grid>=1"})
    found = surveyed()
    assert (scopes(), notes()) == ("acme-grid@1.2 core@1.0 log@2.0", [])
    assert found["core@1.0"].path == ("requirements.in", "acme-grid 1.2", "core 1.0")
    assert (found["core@1.0"].direct, found["core@1.0"].found[0].use.node.remote) == (False, INDEX)
    repository({"requirements.in": "acme_grid>=2"})
    assert "run `pip-compile`" in surveyed()["?requirements.txt"].dependency.problem


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("grid", "grid"),
        ("grid>=1,<2", "grid"),
        ("grid==1.*", "grid"),
        ("grid==${VERSION}", "grid"),
        ("grid @ https://files.example/grid-1.0.tar.gz ; os_name == 'nt'", "grid"),
        ("-e git+https://git.example/a@v1#egg=Grid==1.0", "grid"),
        ("wheels/grid-1.0-py3-none-any.whl", "grid"),
        ("grid-1.0.tar.gz", "grid-1.0.tar.gz"),
        ("--editable vendor", "./vendor"),
        ("-r gone.txt", "gone.txt"),
        ("-r https://files.example/more.txt", "https://files.example/more.txt"),
        ("grid 1.0", "grid 1.0"),
        ("--novel grid", "--novel grid"),
    ],
)
def test_a_line_that_names_no_version_of_the_index_is_reported(repository, line, name):
    repository({"requirements.txt": f"log==1.0\n{line}\n"})
    assert set(surveyed()) == {"log@1.0", f"?{name}"}
    assert "Nothing shows that it lists transitive packages" in notes()[0]


def test_includes_are_followed_once_and_ship_with_their_includer(repository):
    repository(
        {
            "requirements.txt": f"-i {INDEX}\n-rmore/tests.list\n--constraint=limits.txt\nlog>=1\n-e .[fast]",
            "more/tests.list": "-r ../requirements.txt\ncore==1.0",
            "limits.txt": "log==1.5\nunused<3",
            "requirements/dev.txt": "-r ../requirements.txt\nmock==3.0",
            "setup.cfg": "[options]\ninstall_requires =\n  core>=1  # Ours.\n  grid==2.0",
        }
    )
    assert scopes() == "core@1.0 grid@2.0 log@1.5 -mock@3.0"
    assert scopes("requirements.txt") == "core@1.0 grid@2.0 log@1.5"
    assert surveyed()["core@1.0"].found[0].use.node.remote == INDEX


def test_prose_is_unread_and_the_settings_of_tools_are_no_manifest(repository):
    repository({"system-requirements.txt": "You need a fast machine.\nAnd a disk.", "reqs.txt": "log==1.0"})
    repository({"pyproject.toml": "[tool.ruff]\n", "setup.cfg": "[flake8]\n", "app/setup.py": "def setup(): ..."})
    survey = Surveyor().survey([Path()])
    assert ([one.path for one in survey.manifests], survey.unread[0].path) == (["reqs.txt"], "system-requirements.txt")


def test_a_project_without_a_lock_file_is_read_in_every_tools_tables(repository):
    text = """[project]
name = "app"
dependencies = ["a==1.0", "b>=1", "moved==1.0", "poetic==1.0"]
optional-dependencies = {fast = ["c==1.0", "app[test]"], test = ["d==1.0"]}
[dependency-groups]
worker = ["e==1.0", {include-group = "lint"}]
[tool.uv]
dev-dependencies = ["f==1.0"]
sources = {moved = {git = "https://git.example/moved"}}
[tool.poetry]
dependencies = {python = "^3.11", g = "1.0", h = "^1.0", i = "1.0 || 2.0", poetic = {path = "vendor"}}
group.docs.dependencies = {j = [{version = "1.0", python = "<3.12"}, {version = "2.0", python = ">=3.12"}]}
"""
    repository({"pyproject.toml": text})
    assert scopes() == "?b ?h ?i ?moved ?poetic a@1.0 c@1.0 -d@1.0 e@1.0 -f@1.0 g@1.0 -j@1.0 -j@2.0"
    repository({"requirements.txt": "b==1.5\nh==2.0\nmoved==1.0"})
    assert {"?h", "?moved", "b@1.5"} < set(surveyed()) and "?b" not in surveyed()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("setup(install_requires=['a==1.0', 'b'], extras_require={'test': ['c==1.0']})", "?b a@1.0 -c@1.0"),
        ("NEEDS = ['a==1.0']\nsetuptools.setup(install_requires=NEEDS)", "a@1.0"),
        ("NEEDS = ['a==1.0']\nNEEDS.append('b')\nsetup(install_requires=NEEDS)", "?setup.py"),
        ("setup(install_requires=open('ran', 'w').name)", "?setup.py"),
        ("setup(**options)", "?setup.py"),
        ("print 'old'", "?setup.py"),
    ],
)
def test_setup_py_is_read_and_never_run(repository, script, expected):
    repository({"setup.py": f"import setuptools\n{script}", "requirements-dev.txt": "-e ."})
    assert (scopes(), Path("ran").exists()) == (expected, False)


def test_computed_requirements_are_those_of_the_files_that_they_come_from(repository):
    repository({"pyproject.toml": (dynamic := '[project]\nname = "app"\ndynamic = ["dependencies"]\n')})
    repository({"setup.cfg": "[flake8]"})
    assert scopes() == "?pyproject.toml"
    repository(
        {"pyproject.toml": dynamic + '[tool.setuptools.dynamic]\ndependencies.file = ["needs"]', "needs": "a==1"}
    )
    assert scopes() == "a@1"


def test_an_environment_is_listed_only_when_named(repository):
    def record(name, more=""):
        return {
            f"env/lib/python3.12/site-packages/{name}-1.0.dist-info/METADATA": f"Name: {name}\nVersion: 1.0\n{more}"
        }

    def origin(name, url):
        return record(name) | {f"env/lib/python3.12/site-packages/{name}-1.0.dist-info/direct_url.json": {"url": url}}

    repository({"env/pyvenv.cfg": "", "env/lib/python3.12/site-packages/x/requirements.txt": "inner==1.0"})
    repository(record("Acme_Grid", "Requires-Dist: core (>=1)") | record("core") | {"other/reqs.txt": "log==1.0"})
    repository(origin("fork", "https://git.example/fork") | origin("app", Path.cwd().as_uri()))
    assert scopes("env") == "?fork acme-grid@1.0 core@1.0"
    use = surveyed("env")["core@1.0"].found[0].use
    assert (use.chain, use.node.installed.name) == (["acme-grid 1.0", "core 1.0"], "core-1.0.dist-info")
    assert (scopes(), Surveyor().survey([Path()]).unread[0].path) == ("log@1.0", "env/pyvenv.cfg")
    repository({"requirements.txt": "core==1.0"})
    assert not Surveyor().survey([Path()]).unread


def test_only_a_name_that_says_nothing_else_is_for_development():
    titles = ["dev", "requirements-test-py311", "type_checks", "", "prod", "dev-and-prod", "doc-converter", "latest"]
    assert [one for one in titles if scope_of(one) == "development"] == titles[:3]


@pytest.mark.parametrize(
    ("request_", "inside", "outside"),
    [("^0.2.1", "0.2.9", "0.3"), ("^1", "1.9rc1", "2.0"), ("~1.2.3", "1.2.9", "1.3"), (">= 1 <2 || 3.*", "3.1", "2.5")],
)
def test_poetrys_ranges(request_, inside, outside):
    assert admits(request_, inside) and not admits(request_, outside)


GAPS = st.sampled_from(["", " ", "\t", " \\\n  "])
LINES = st.tuples(
    st.from_regex(r"[A-Za-z][a-z0-9]{0,3}([._-][a-z])?", fullmatch=True),
    st.sampled_from(["", "[a]", "[a, b]"]),
    GAPS,
    st.sampled_from(["==", "===", ">=", "~=", "!="]),
    GAPS,
    st.from_regex(r"[0-9]\.[0-9](rc1|\.post1)?", fullmatch=True),
    st.sampled_from(["", " ; os_name == 'nt'", ' ;python_version<"3.9" or extra=="a"']),
).map("".join)


@given(LINES, st.sampled_from(["", " # a==1 \\", " --hash=sha256:aa"]), st.sampled_from(["\n", "\r\n", "\r"]))
def test_a_requirement_is_read_as_the_packaging_library_reads_it(line, tail, ending):
    expected = Requirement(line.replace("\\\n", ""))
    [specifier] = expected.specifier
    manifest = read_manifest("requirements.txt", f"{line}{tail}\nlast-one==1\n".replace("\n", ending).encode())
    pins = [specifier.version] if specifier.operator.startswith("==") else []
    assert [one.version for one in manifest.packages] == [*pins, "1"]
    assert (manifest.unresolved or manifest.packages)[0].name == expected.name.lower().translate({46: "-", 95: "-"})


@given(st.integers(0), st.integers(0, 20), st.text(" \n\\#-=@;[1a/", max_size=4))
def test_a_damaged_requirements_file_is_read_or_refused(start, length, patch):
    assert survives_damage("requirements.txt", COMPILED, start, length, patch)


def test_an_empty_file_is_an_error_only_where_it_is_named(repository):
    repository({"requirements.txt": "\n", "app/pyvenv.cfg": "", "app/requirements.txt": "log==1.0"})
    assert (scopes(), notes()[0]) == ("log@1.0", "requirements.txt: It lists no packages.")
    with pytest.raises(Refused, match="it is empty"):
        surveyed("requirements.txt")
