import hashlib
import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from licensestream.cli.ask.policy import init_policy, show_policy
from licensestream.gate.bases import Access, PolicySettings
from licensestream.gate.policies import bundled, load_policy, read_policy
from licensestream.gate.report import today
from licensestream.licensing.policy.parsing import parse_policies
from licensestream.schema.errors import Refused
from tests.support.config import config
from tests.support.gate import lock_file
from tests.support.loopback import serving

BASE = b'locked = true\ndeny.licenses = ["ISC"]\n'
FILE = Path("licensestream.toml")


def load(extends, more="", **access):
    FILE.write_text(f'extends = "{extends}"\n{more}')
    return load_policy(None, Access(**access))[0]


def pages(served, asked=None):
    def answer(path, _body):
        (asked if asked is not None else []).append(path)
        found = served.get(path, 404)
        if isinstance(found, str):
            return 302, b"", {"Location": found}
        return (found, b"", {}) if isinstance(found, int) else (200, found, {})

    return serving(answer)


def test_a_chain_of_files_is_read_from_each_files_folder_and_bundled_for_an_upload(repository, gate):
    repository({"org/team.toml": "extends = 'base.toml'\r\n# '''\r\n", "org/base.toml": b"\xef\xbb\xbf" + BASE + b"#'"})
    policy = load("org/team.toml")
    assert policy.floor.deny == policy.deny != parse_policies(()).deny and parse_policies(policy.texts) == policy
    uploaded = read_policy("p", gate.run(command=show_policy).stdout_bytes)
    assert (uploaded, uploaded.sha256) == (policy, policy.sha256)
    repository({"org/base.toml": BASE, "all.toml": bundled(policy)})
    assert load("org/team.toml").sha256 != policy.sha256
    with pytest.raises(Refused, match=r"licensestream\.toml: allow\.licenses loosens"):
        load("all.toml", 'allow.licenses = ["ISC"]')


def test_an_uploaded_policy_reads_nothing(repository):
    repository({"base.toml": BASE})
    with pages({"/base": BASE}, asked := []) as url:
        for text in (f'extends = "{url}/base"', 'extends = "base.toml"', f"bundle = ['extends = \"{url}/base\"']"):
            with pytest.raises(Refused, match="`licensestream policy` prints"):
                read_policy("the policy", text.encode())
    assert asked == []


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "0.toml, which licensestream.toml extends: there is no such file"),
        ({"0.toml": ""}, "0.toml: it is empty"),
        ({"0.toml": 'unknown = "no"'}, "0.toml: unknown has no"),
        ({"0.toml": 'extends = "./licensestream.toml"'}, "circle"),
        ({"0.toml": 'extends = ["a", "b"]'}, "one base"),
        ({f"{n}.toml": f'extends = "{n + 1}.toml"' for n in range(20)}, "more than 16"),
        ({"0.toml": 'extends = "1.toml"\n#' + " " * 2**21, "1.toml": "#" + " " * 2**21}, "larger than 4 MiB"),
    ],
    ids=range(7),
)
def test_a_faulty_chain_is_refused(repository, files, cause):
    repository(files)
    with pytest.raises(Refused, match=cause):
        load("0.toml")


def test_a_fetched_base_names_only_addresses(repository, tmp_path):
    (local := tmp_path / "local.toml").write_bytes(BASE)
    served = {"/team": "/a/team", "/a/team": b'extends = "base"', "/base": BASE, "/loop": "/loop", "/big": b"#" * 2**23}
    served |= {"/path": f'extends = "{local}"'.encode(), "/uri": f'extends = "{local.as_uri()}"'.encode()}
    served |= {"/login": b"<html>", "/down": 503, "/away": local.as_uri()}
    causes = {"path": "404", "uri": "no local file", "away": "no local file", "loop": "more than 5", "big": "larger"}
    with pages(served) as url:
        assert load(f"{url}/team").texts[0] == BASE.decode()
        for path, cause in (causes | {"login": "web page", "down": "503", "base?token=hush": "a secret"}).items():
            with pytest.raises(Refused, match=cause) as refusal:
                load(f"{url}/{path}")
            assert "hush" not in str(refusal.value)


def test_plain_http_needs_a_pin(repository):
    with pytest.raises(Refused, match="Use https"):
        load("http://registry.example/base", offline=True)
    with pytest.raises(Refused, match="no copy"):
        load("http://registry.example/base", f'extends_sha256 = "{"0" * 64}"', offline=True)


def test_a_copy_stands_in_only_offline_or_when_pinned(repository, tmp_path):
    pin, notes = f'extends_sha256 = "{hashlib.sha256(BASE).hexdigest()}"', []
    with pages(served := {"/base": BASE}) as url:
        fresh = load(f"{url}/base", cache=tmp_path)
        served["/base"] = b'unknown = "allow"'
        with pytest.raises(Refused, match="not extends_sha256"):
            load(f"{url}/base", pin)
        served["/base"] = b"Please sign in"
        with pytest.raises(Refused, match="not valid TOML"):
            load(f"{url}/base", cache=tmp_path)
        served["/base"] = 503
        with pytest.raises(Refused, match="answered 503"):
            load(f"{url}/base", cache=tmp_path)
        assert load(f"{url}/base", pin, cache=tmp_path) == fresh
        assert load(f"{url}/base", cache=tmp_path, offline=True, tell=notes.append) == fresh
    assert notes == [f"Using the copy of {url}/base from {today()}."]


def test_the_token_goes_to_its_host_alone(repository, monkeypatch):
    seen, respond = {}, BaseHTTPRequestHandler.send_response

    def noting(handler, status):
        seen[handler.path] = handler.headers["Authorization"]
        respond(handler, status)

    monkeypatch.setattr(BaseHTTPRequestHandler, "send_response", noting)
    with pages({"/other": BASE}) as other, pages({"/ours": f"{other}/other"}) as ours:
        load(f"{ours}/ours", settings=PolicySettings(policy_token="hush", policy_host=ours.removeprefix("http://")))
    assert seen == {"/ours": "Bearer hush", "/other": None}
    with pytest.raises(Refused, match="needs LICENSESTREAM_POLICY_HOST"):
        config(policy_token="hush").get(PolicySettings)


def test_a_silent_server_is_given_up(repository):
    ended = threading.Event()
    with serving(lambda *_: (ended.wait(60), (200, b"", {}))[1]) as url:
        with pytest.raises(Refused, match="did not arrive"):
            load(f"{url}/base", settings=PolicySettings(policy_timeout_seconds=0.1))
        ended.set()


@pytest.mark.parametrize(
    ("encoding", "end", "rest"),
    [
        ("utf-8-sig", "\r\n", "private = ['A.*']  # Ours\n[deny]\nflags = []"),
        ("utf-16", "\r\n", "exceptions = [  # None yet\n]\n"),
        ("cp1252", "\n", "[[Exceptions]]\npackage = 'X'\nreason = 'r'\nexpires = 2099-01-01\n[deny]\n"),
    ],
)
def test_accepting_adds_to_a_file_by_its_own_rules_and_only_once(gate, repository, encoding, end, rest):
    text = f"# Règles\n\nunread = 'deny'\nallow.licenses = ['BUSL-1.1']  # Paid\n{rest}".replace("\n", end)
    lock = lock_file("Acme.Core@1.0.0", "Acme.Grid@2.0.0")
    repository({FILE.name: text.encode(encoding), "packages.lock.json": lock, "Cargo.lock": "version = 3"})
    words = ("--accept", ".", "--approver", "Ada", "--ticket", "L-1", "--private", "Us.*")
    gate.run(*words, command=init_policy)
    after, policy = FILE.read_bytes(), load_policy(None)[0]
    assert after.startswith("# Règles".encode(encoding)) and after.decode(encoding).count("#") == text.count("#")
    assert after.decode(encoding).count("\n") == after.decode(encoding).count(end)
    assert {one.package for one in policy.exceptions} - {"X"} == {
        "Acme.Core",
        "Cargo.lock",
    } and "Us.*" in policy.private
    report = gate()
    assert report["passed"] and "(approved by Ada, ticket L-1)" in report["packages"][0]["why"]
    assert "unchanged" in gate.run(*words, command=init_policy).stderr and FILE.read_bytes() == after


def test_accepting_keeps_to_a_locked_bases_terms(gate, repository):
    base = 'locked = true\n[permit]\nexceptions = true\nrequire = ["approver"]\nmax_days = 30'
    repository(
        {"base.toml": base, FILE.name: 'extends = "base.toml"', "packages.lock.json": lock_file("Acme.Grid@2.0.0")}
    )
    for words, cause in {(): "key approver", ("--approver", "Ada", "--expires", "2999-01-01"): "at most 30"}.items():
        with pytest.raises(Refused, match=f"Nothing was added.*{cause}"):
            gate.run("--accept", ".", *words, command=init_policy)
    assert FILE.read_text() == 'extends = "base.toml"'
    gate.run("--accept", ".", "--approver", "Ada", command=init_policy)
    assert [one.expires for one in load_policy(None)[0].exceptions] == [today() + timedelta(30)] and gate()["passed"]


def test_every_format_shows_a_warning(gate, repository):
    repository({FILE.name: 'warn.licenses = ["BUSL-1.1"]', "packages.lock.json": lock_file("Acme.Grid@2.0.0")})
    for form in ("table", "json", "csv", "markdown", "cyclonedx", "spdx"):
        result = gate.run(".", "--format", form)
        assert result.exit_code == 0 and "warned" in result.stdout, form
    [result] = json.loads(gate.run(".", "--format", "sarif").stdout)["runs"][0]["results"]
    assert result["level"] == "warning" and "warns of BUSL-1.1" in result["message"]["text"]
