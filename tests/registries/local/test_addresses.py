"""The registry that the user's package manager would ask. No request is made."""

import base64
import os
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packageurl import validate
from packageurl.contrib.url2purl import purl_router

from licensestream.registries.local import addresses as module
from licensestream.registries.local import indexes
from licensestream.registries.local.addresses import Addresses, is_public_host, public_source, routing_in
from licensestream.registries.local.npmrc import FILES
from licensestream.registries.releases.protocol import Address
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.registries.sources import basic
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import MAVEN, NPM, PYPI
from tests.support.config import config
from tests.support.gate import write

CORP, OTHER = "https://registry.example/corp/", "https://other.example/"
LOGIN = basic("ci", "hunter22")
NPMRC = f"; ours\nregistry = {CORP} # the proxy\n//registry.example/corp/:_authToken=${{TOKEN}}\n"
PIP = f"[global]\nindex-url = {CORP}\nextra-index-url =\n    {OTHER}\n"


def server(name, password="${env.TOKEN}"):
    return f"<server><id>{name}</id><username>ci</username><password>{password}</password></server>"


def mirror(of, url=CORP, name="corp", more=""):
    return f"<mirror><id>{name}</id><mirrorOf>{of}</mirrorOf><url>{url}</url>{more}</mirror>"


def profile(name, url, more="", of_repository=""):
    repository = f"<repository><id>{name}</id><url>{url}</url>{of_repository}</repository>"
    return f"<profile><id>{name}</id>{more}<repositories>{repository}</repositories></profile>"


def settings_xml(**parts):
    return f'<settings xmlns="urn:maven">\n{"".join(f"<{tag}>{xml}</{tag}>" for tag, xml in parts.items())}</settings>'


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Files go under `home`, `etc` or `project`."""
    monkeypatch.setattr(indexes, "_ETC", tmp_path / "etc")

    def make(files=(), settings=(), **variables):
        write(tmp_path, dict(files))
        places = {"HOME": "home", "PREFIX": "", "MAVEN_HOME": "maven"}
        own = {name: str(tmp_path / place) for name, place in places.items()} | {"TOKEN": "hunter22"}
        return Addresses(RegistrySettings(**dict(settings)), own | variables)

    make.project = tmp_path / "project"
    return make


@pytest.mark.parametrize(("ecosystem", "path"), [(NPM, "/"), (PYPI, "/simple/"), (MAVEN, "/maven2/")])
def test_the_public_default_is_the_purl_librarys(machine, ecosystem, path):
    address = machine().default(ecosystem)
    known = validate.DEFINITIONS_BY_TYPE[ecosystem.name].default_repository_url
    assert urlsplit(address.url)[:3] == ("https", urlsplit(known).netloc, path)
    assert address.authorization is None


def test_with_no_known_address_the_setting_is_named(machine, monkeypatch):
    monkeypatch.setattr(module, "public_source", lambda _ecosystem: None)
    addresses = machine({"home/.npmrc": NPMRC})
    with pytest.raises(
        Refused, match=r"No address is known for the Python index\. Give it in LICENSESTREAM_PYPI_INDEX"
    ):
        addresses.default(PYPI)
    assert addresses.default(NPM).url == CORP


def test_only_the_public_registrys_own_hosts_are_public():
    own = urlsplit(public_source(NPM).location).hostname
    yarns = next(urlsplit(key.replace("s?", "s")).hostname for key in purl_router.keys() if "yarn" in key)  # noqa: SIM118
    assert [is_public_host(NPM, host) for host in (own, yarns)] == [True, True]
    stem = own.rpartition(".")[0]
    strangers = (f"{own}.evil.example", f"{stem}.evil.example", f"{stem}.test", own.replace(".", "-", 1), "")
    assert not any(is_public_host(NPM, host) for host in strangers)
    assert not is_public_host(PYPI, own)


def test_the_tests_settings_keep_this_machines_away():
    addresses = Addresses(RegistrySettings(), config().variables)
    for ecosystem in (NPM, PYPI, MAVEN):
        setup = addresses.setup(ecosystem)
        assert (setup.default, setup.listed, setup.extra, setup.unasked) == (None, (), (), ())
    assert str(addresses.setup(MAVEN).store).startswith(os.devnull)


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: f"\n\n{text}".encode("utf-16"),
    ],
)
def test_settings_are_read_however_they_were_saved(machine, save):
    xml = '<?xml version="1.0"?>\n' + settings_xml(mirrors=mirror("central"), servers=server("corp"))
    files = {"home/.npmrc": NPMRC, "home/.config/pip/pip.conf": PIP, "home/.m2/settings.xml": xml}
    addresses = machine({name: save(text) for name, text in files.items()})
    assert [addresses.default(one) for one in (NPM, PYPI, MAVEN)] == [
        Address(CORP, "Bearer hunter22"),
        Address(CORP),
        Address(CORP, LOGIN),
    ]


@given(
    st.from_regex(r"[A-Za-z0-9+/=_.-]+", fullmatch=True),
    st.sampled_from(["", '"', "'"]),
    st.sampled_from(["", " ", "\t"]),
    st.sampled_from(["", " ; why", " # why", "\r"]),
)
def test_an_npmrc_value_survives_quotes_spaces_and_comments(value, quote, space, end):
    line = f"{space}//registry.example/:_authToken{space}={space}{quote}{value}{quote}{end}"
    assert FILES[".npmrc"](f"# a=b\n{line}\n") == {"//registry.example/:_authToken": value}


def test_npms_layers_and_the_project_has_no_say_in_the_shared_default(machine):
    layers = {"etc/npmrc": "global", "home/.npmrc": "user", "project/.npmrc": "project"}
    files = {}
    for name, word in layers.items():
        addresses = machine(files := files | {name: f"registry={OTHER}{word}"})
        assert addresses.source(NPM, machine.project / "member").location == OTHER + word
    assert addresses.default(NPM).url == f"{OTHER}user/"
    assert machine(NPM_CONFIG_REGISTRY=CORP).source(NPM, machine.project).location == CORP


@pytest.mark.parametrize(
    ("lines", "header"),
    [
        ("//registry.example/:_authToken=a\n//registry.example/corp/:_authToken=b", "Bearer b"),
        ("//registry.example:443/:_authToken=a", "Bearer a"),
        (f"//registry.example/corp/:_auth={LOGIN[6:]}", LOGIN),
        (
            f"//registry.example/:username=ci\n//registry.example/:_password={base64.b64encode(b'hunter22').decode()}",
            LOGIN,
        ),
        (f"_auth={LOGIN[6:]}", LOGIN),
        ("//registry.example/co:_authToken=a\n//registry.example/corp/sub/:_authToken=a", None),
        ("//registry.example:8443/:_authToken=a\n//registry.exam:_authToken=a", None),
        ("//registry.example/:_authToken=${UNSET}", None),
    ],
)
def test_npms_credentials_go_by_the_longest_prefix(machine, lines, header):
    assert machine({"home/.npmrc": f"registry={CORP}\n{lines}"}).default(NPM).authorization == header


def test_a_setting_replaces_the_default_and_keeps_its_own_credentials(machine):
    files = {"home/.npmrc": f"{NPMRC}@acme:registry={OTHER}\n@ours:registry={CORP}deep"}
    addresses = machine(files, {"npm_registry": f"{CORP}deep"})
    assert addresses.default(NPM) == Address(f"{CORP}deep/", "Bearer hunter22")
    assert [addresses.is_shared(NPM, name) for name in ("@ACME/grid", "@ours/grid", "acme")] == [False, True, True]
    assert machine(files, {"npm_registry": OTHER}).default(NPM) == Address(OTHER)
    given = {"npm_registry": CORP.replace("//", "//ci:hunter%322@")}
    assert machine(files, given).default(NPM) == Address(CORP, LOGIN)


@pytest.mark.parametrize("secret", ["${LICENSESTREAM_TOKEN}", "${GITHUB_TOKEN}"])
def test_a_projects_file_cannot_draw_the_gates_secrets_nor_the_users(machine, secret):
    files = {
        "home/.npmrc": f"registry={CORP}\n_authToken=mine",
        "home/.yarnrc.yml": "npmAuthToken: mine",
        "project/.npmrc": f"registry={OTHER}\n//other.example/:_authToken={secret}\n@a:registry={OTHER}{secret}",
    }
    addresses = machine(files, LICENSESTREAM_TOKEN="gate", GITHUB_TOKEN="gate")
    assert addresses.source(NPM, machine.project).authorization is None
    assert addresses.pinned(NPM, "@a/b", machine.project).location == OTHER + secret
    assert machine(YARN_NPM_AUTH_TOKEN="mine").source(NPM, machine.project).authorization is None


def test_githubs_token_goes_to_githubs_registry(machine):
    npmrc = "registry=https://npm.pkg.github.com\n//npm.pkg.github.com/:_authToken=${GITHUB_TOKEN}"
    addresses = machine({"project/.npmrc": npmrc}, GITHUB_TOKEN="t")
    assert addresses.source(NPM, machine.project).authorization == "Bearer t"


@pytest.mark.parametrize(
    ("name", "text", "header"),
    [
        (
            ".yarnrc.yml",
            f"npmScopes:\n  acme:\n    npmRegistryServer: {CORP}\n    npmAuthToken: ${{NO:-x}}",
            "Bearer x",
        ),
        (
            ".yarnrc.yml",
            f"npmScopes: {{acme: {{npmRegistryServer: '{CORP}'}}}}\n"
            "npmRegistries: {//registry.example: {npmAuthIdent: 'ci:hunter22'}}",
            LOGIN,
        ),
        (".yarnrc", f'"@acme:registry" "{CORP}"', None),
        ("pnpm-workspace.yaml", f"registries:\n  '@acme': {CORP}", None),
        ("bunfig.toml", f'[install.scopes]\nacme = {{url = "{CORP}", token = "$TOKEN"}}', "Bearer hunter22"),
    ],
)
def test_the_scopes_of_yarn_pnpm_and_bun(machine, name, text, header):
    addresses = machine({f"project/{name}": text})
    source = addresses.setup(NPM, machine.project).signed(addresses.pinned(NPM, "@acme/grid", machine.project))
    assert (source.location, source.authorization) == (CORP, header)


@pytest.mark.parametrize(
    ("ecosystem", "name", "text", "cause"),
    [
        (NPM, ".npmrc", "registry=https://ci:hunter22@${HOST}/", r"it holds \$\{HOST\}, which is not set"),
        (NPM, ".npmrc", "registry=https://ci:hunter22/x@registry.example/", "no http or https address"),
        (NPM, ".yarnrc.yml", "npmAuthToken: [hunter22", "not valid YAML"),
        (PYPI, ".config/pip/pip.conf", "index-url = https://ci:hunter22@registry.example", "line 1 is no setting"),
        (PYPI, ".config/pip/pip.conf", "[global]\nindex-url = file:///wheels", "LICENSESTREAM_PYPI_INDEX"),
        (PYPI, ".config/uv/uv.toml", "index-url = hunter22", "not valid TOML"),
        (MAVEN, ".m2/settings.xml", "<settings><password>hunter22</settings>", "not valid XML"),
    ],
)
def test_a_broken_file_is_refused_without_its_secrets(machine, ecosystem, name, text, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        machine({f"home/{name}": text}).default(ecosystem)
    assert "hunter22" not in str(refusal.value)


def test_pips_layers_and_netrc(machine):
    netrc = "machine registry.example login ci password hunter22\ndefault login all password all"
    files = {"etc/pip.conf": f"[install]\nINDEX_URL='{CORP}all'", "home/.config/pip/pip.conf": PIP}
    addresses = machine(files | {"home/.netrc": netrc})
    assert addresses.default(PYPI) == Address(f"{CORP}all/", LOGIN)
    setup = addresses.setup(PYPI)
    assert [(one.location, setup.signed(one).authorization) for one in setup.extra] == [(OTHER, None)]
    assert not setup.extra_first
    assert machine(files, PIP_INDEX_URL=OTHER).default(PYPI) == Address(OTHER)


def test_uvs_indexes_with_their_pins_and_credentials(machine):
    pyproject = f"""
        [tool.uv]
        index = [
            {{name = "our-own", url = "{CORP}", explicit = true}},
            {{url = "{OTHER}first"}},
            {{url = "{OTHER}proxy", default = true}},
        ]
        sources.Acme_Grid = [{{index = "our-own", marker = "os_name == 'nt'"}}]
    """
    login = {"UV_INDEX_OUR_OWN_USERNAME": "ci", "UV_INDEX_OUR_OWN_PASSWORD": "hunter22"}
    addresses = machine({"project/pyproject.toml": pyproject}, UV_INDEX=f"near={OTHER}near", **login)
    setup, pinned = addresses.setup(PYPI, machine.project), addresses.pinned(PYPI, "acme.grid", machine.project)
    assert (pinned.location, pinned.authorization) == (CORP, LOGIN)
    assert [one.location.removeprefix(OTHER) for one in (*setup.extra, setup.default)] == ["near", "first", "proxy"]
    assert setup.extra_first


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "pyproject.toml",
            f'[tool.poetry]\nsource = [{{name = "corp", url = "{CORP}"}}]\n'
            'group.dev.dependencies.acme = {version = "1", source = "corp"}',
        ),
        (
            "Pipfile",
            f'source = [{{name = "pypi", url = "{OTHER}"}}, {{name = "corp", url = "{CORP}"}}]\n'
            'packages.acme = {index = "corp"}',
        ),
    ],
)
def test_the_pins_of_poetry_and_pipenv(machine, name, text):
    addresses = machine({f"project/{name}": text})
    assert addresses.pinned(PYPI, "Acme", machine.project).location == CORP
    assert addresses.setup(PYPI, machine.project).extra == ()


@pytest.mark.parametrize(
    ("of", "mirrored"),
    [("*", True), ("external:*", True), ("a, central", True), ("*,!central", False), ("external:http:*", False)],
)
def test_mavens_mirror_of_central(machine, of, mirrored):
    addresses = machine({"maven/conf/settings.xml": settings_xml(mirrors=mirror(of))})
    assert (addresses.default(MAVEN).url == CORP) == mirrored


def test_mavens_active_profiles_behind_their_mirrors(machine, tmp_path):
    profiles = [
        profile("idle", f"{OTHER}idle"),
        profile("chosen", "${base}chosen", f"<properties><base>{OTHER}</base></properties>"),
        profile("usual", f"{OTHER}usual", "<activation><activeByDefault>true</activeByDefault></activation>"),
        profile("unset", f"{OTHER}unset", "<activation><property><name>env.UNSET</name></property></activation>"),
        profile("plain", "http://other.example/"),
        profile("nightly", f"{OTHER}nightly", of_repository="<releases><enabled>false</enabled></releases>"),
    ]
    xml = settings_xml(
        localRepository="${user.home}/jars",
        mirrors=mirror("usual") + mirror("external:http:*", name="blocker", more="<blocked>true</blocked>"),
        servers=server("chosen") + server("usual") + server("corp", "{encrypted=}"),
        profiles="".join(profiles),
        activeProfiles="<activeProfile>chosen</activeProfile><activeProfile>plain</activeProfile>",
    )
    addresses = machine({"project/ci.xml": xml, "project/.mvn/maven.config": "-s ci.xml\n-Pnightly"})
    setup = addresses.setup(MAVEN, machine.project)
    assert [(one.location, one.authorization) for one in setup.extra] == [(CORP, None), (f"{OTHER}chosen", LOGIN)]
    assert (setup.snapshots[0].name, setup.default, setup.store) == ("nightly", None, tmp_path / "home/jars")
    assert addresses.setup(MAVEN).extra == ()


def test_routing_ignores_what_chooses_no_registry(tmp_path):
    write(tmp_path, {"a/.npmrc": NPMRC, "b/.npmrc": f"registry={CORP}\nfund=false", "c/.npmrc": f"registry={OTHER}"})
    write(tmp_path, {"a/pyproject.toml": "[project]", "b/pyproject.toml": f'tool.uv.index-url = "{CORP}"'})
    assert routing_in(tmp_path / "a/.npmrc") == routing_in(tmp_path / "b/.npmrc") != routing_in(tmp_path / "c/.npmrc")
    assert [bool(routing_in(tmp_path / folder / "pyproject.toml")) for folder in "abc"] == [False, True, False]
