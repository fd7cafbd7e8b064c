"""Every outgoing client, behind a company's proxy and before a server that misbehaves."""

import asyncio
import base64
import hashlib
import io
import json
import logging
import os
import random
import ssl
import tarfile
import time
import traceback
from contextlib import suppress
from email.utils import formatdate

import httpx
import pytest
import structlog
import trustme

from licensestream.gate.bases import Access, Fetcher, PolicySettings
from licensestream.producers.license_db import bucket, open_source
from licensestream.queries.answers.remote import RemoteAnswers
from licensestream.queries.answers.settings import ClientSettings
from licensestream.registries.http.client import Busy, Denied, Gone, Http
from licensestream.registries.http.confined import ConfinedHttp, Own
from licensestream.registries.http.links import LinkFollower
from licensestream.registries.http.rests import Rests
from licensestream.registries.http.settings import FetchSettings
from licensestream.registries.local.addresses import Addresses
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.registries.spdx import fetch_spdx
from licensestream.runtime.trust import TrustSettings
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import MAVEN, NPM, PYPI
from licensestream.schema.leaves import Document
from licensestream.services import install, programs
from licensestream.watch import remote
from licensestream.watch.settings import WatchSettings
from licensestream.watch.webhook import Webhook
from tests.registries.http.front import Front, dripping
from tests.support.cli import Cli
from tests.support.config import config

FAULTS = (Refused, Unavailable, Denied, Gone, ValueError)
MARK = "s3cr3t-mark"
JAR = b"PK a jar"
OSI = [{"licenseId": f"L{number}", "name": "L", "isOsiApproved": True} for number in range(100)]
PACKAGE = "postgresql-17.0-0.tar.bz2"


def _conda():
    index = {"name": "postgresql", "version": "17.0", "build": "0", "build_number": 0, "subdir": "noarch"}
    files = {"info/index.json": json.dumps(index).encode(), "info/files": b"bin/postgres\n", "bin/postgres": b"program"}
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:bz2") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    package = archive.getvalue()
    record = index | {"size": len(package), "sha256": hashlib.sha256(package).hexdigest(), "depends": []}
    return {PACKAGE: package, "noarch/repodata.json": json.dumps({"packages": {PACKAGE: record}}).encode()}


@pytest.fixture
def front(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(os, "sync", lambda: None)
    monkeypatch.setattr(install, "_jars", lambda: [install._Jar("a:b:1", len(JAR), hashlib.sha256(JAR).hexdigest())])
    with Front() as server:
        server.ca.cert_pem.write_to_path(tmp_path / "ca.pem")
        server.settings = {"ca_file": tmp_path / "ca.pem", "link_allowed_networks": "127.0.0.1/32", "follow_urls": True}
        server.answers = _conda() | {
            "/text": b"Text",
            ".jar": JAR,
            "/licenses.json": json.dumps({"licenseListVersion": "1", "licenses": OSI}).encode(),
            "/exceptions.json": b'{"exceptions": []}',
            "/o": b'{"prefixes": ["v2/"]}',
            "/changes/follow": b'{"changes": []}',
        }
        monkeypatch.setenv("HTTPS_PROXY", f"http://user:{MARK}@{server.host}")
        yield server


async def _nuget(base, given, patience):
    async with Http(given.get(FetchSettings), patience=patience) as http:
        assert await http.read(f"{base}/text", limit=10**6, patient=True) == b"Text"


async def _registry(base, given, patience, authorization=None):
    waiting = {"patience": patience, "rests": Rests(), "on_wait": lambda: None}
    async with ConfinedHttp(given.get(FetchSettings), [f"{base}/"], authorization, **waiting) as http:
        assert (await http.get(Own(f"{base}/text"), limit=10**6)).content == b"Text"


async def _link(base, given):
    links = LinkFollower(given.get(FetchSettings))
    found = await links.follow(f"{base}/text", "2020", patient=True)
    await links.close()
    if not isinstance(found, Document):
        raise Unavailable(found.detail)


def _server(base, given):
    with RemoteAnswers.of(given.with_settings(server=base)) as server:
        server.text("pkg:npm/a@1.0.0")


def _install(program, name, base, given):
    programs.receipt(program).unlink(missing_ok=True)
    install.install([program], given.with_settings(**{name: base}))
    assert any(path.stat().st_size for path in programs.location(program).rglob("*") if path.is_file())


CLIENTS = {
    "nuget": lambda base, given, patience: asyncio.run(_nuget(base, given, patience)),
    "registry": lambda base, given, patience: asyncio.run(_registry(base, given, patience)),
    "link": lambda base, given, _: asyncio.run(_link(base, given)),
    "spdx": lambda base, given, _: asyncio.run(fetch_spdx(f"{base}/licenses.json", given.get(FetchSettings))),
    "bucket": lambda base, given, _: open_source(f"{base}/licences", given).folders(""),
    "policy": lambda base, given, _: Fetcher(Access(given.get(PolicySettings))).get(f"{base}/text", None),
    "webhook": lambda base, given, _: Webhook(f"{base}/text", patient=False, settings=given.get(WatchSettings)).send(
        "1", b"{}"
    ),
    "watch": lambda base, given, _: list(
        remote.Server(ClientSettings(server=base), given.get(TrustSettings)).changes(["pkg:npm/a"])
    ),
    "server": lambda base, given, _: _server(base, given),
    "jars": lambda base, given, _: _install(programs.KAFKA, "maven_mirror", base, given),
    "conda": lambda base, given, _: _install(programs.POSTGRES, "conda_mirror", base, given),
}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("licensestream.registries.http.client._QUICK_TRIES", 1)
    monkeypatch.setattr(bucket, "_TRIES", 1)
    monkeypatch.setattr(install, "_PATIENCE_SECONDS", 0)


@pytest.mark.parametrize("client", CLIENTS)
def test_one_ca_serves_through_a_proxy_and_past_it(client, front, monkeypatch):
    base, ask = f"https://{front.host}", CLIENTS[client]
    with pytest.raises(FAULTS, match=r"certificate is not trusted.*set LICENSESTREAM_CA_FILE"):
        ask(base, config(**front.settings | {"ca_file": None}), 3600)
    assert (front.tunnels == 1 or client == "conda") and not front.requests

    front.tunnels = 0
    ask(base, config(**front.settings), 0)
    assert front.tunnels >= len(front.requests) > 0

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    front.tunnels, front.requests = 0, []
    ask(base, config(**front.settings), 0)
    assert front.requests and not front.tunnels

    monkeypatch.setenv("SSL_CERT_FILE", str(front.settings["ca_file"]))
    ask(base, config(**front.settings | {"ca_file": None}), 0)


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("start", [b"X-Slow: ", b"Content-Length: 20000\r\n\r\n"], ids=["header", "body"])
def test_a_drip_stalls_no_client(client, start, front, impatient, monkeypatch):
    monkeypatch.setattr(remote, "_SECONDS", 0.1)
    monkeypatch.setattr("licensestream.queries.answers.client.PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(install, "_INDEX_SILENCES", 2)
    monkeypatch.setattr(install, "_jars", lambda: [install._Jar("a:b:1", 20_000, "")])
    front.answers = {"": dripping(b"HTTP/1.1 200 OK\r\n" + start)}
    quick = dict.fromkeys(("http_timeout_seconds", "link_timeout_seconds", "policy_timeout_seconds"), 0.1)
    given = config(**front.settings | quick, webhook_seconds=0.1 if start.startswith(b"X") else 30)
    if client == "webhook" and not start.startswith(b"X"):  # Its status is all that is read.
        assert CLIENTS[client](f"https://{front.host}", given, 0) is None
        return
    with pytest.raises(FAULTS, match=r"too slow|in time|in 0\.\d seconds|Timeout"):
        CLIENTS[client](f"https://{front.host}", given, 0)


def test_a_long_download_that_keeps_its_rate_ends_and_a_missed_deadline_is_logged(front):
    steady = dripping(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n", 1000, 100)
    answers = [steady, dripping(b"HTTP/1.1 200 OK\r\nContent-Length: 900000\r\n\r\n" + b"x" * 800_000)]
    front.answers = {"": lambda handler: (answers.pop() if len(answers) > 1 else steady)(handler)}

    async def read():
        async with Http(config(**front.settings, http_timeout_seconds=0.3).get(FetchSettings)) as http:
            return await http.read(f"https://{front.host}/large", limit=10**6, patient=True)

    with structlog.testing.capture_logs() as logs:
        assert len(asyncio.run(read())) == 100_000
    assert "too slow" in logs[0]["cause"]


@pytest.mark.parametrize("form", [formatdate, lambda when: time.asctime(time.gmtime(when))])
def test_a_retry_after_date_is_in_utc_wherever_we_run(form):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        seconds = Busy(httpx.Response(429, headers={"Retry-After": form(time.time() + 600)})).seconds
    time.tzset()
    assert 500 < seconds <= 600


@pytest.mark.parametrize("client", ["jars", "conda"])
def test_a_mirror_gets_its_credentials_and_is_not_believed(client, front):
    base, name = f"https://me:{MARK}@{front.host}/mirror\n", "LICENSESTREAM_(MAVEN|CONDA)_MIRROR"
    CLIENTS[client](base, config(**front.settings), 0)
    assert {login for _, login in front.requests} == {f"Basic {base64.b64encode(f'me:{MARK}'.encode()).decode()}"}

    front.answers |= {".jar": JAR.lower(), PACKAGE: front.answers[PACKAGE][::-1]}
    with pytest.raises(Refused, match=f"SHA-256.*{name}"):
        CLIENTS[client](base, config(**front.settings), 0)
    for answers in ({}, {"": lambda handler: handler.reply(401)}):
        front.answers = answers
        with pytest.raises(Unavailable, match=name):
            CLIENTS[client](base, config(**front.settings), 0)


@pytest.mark.parametrize("client", CLIENTS)
def test_no_client_shows_a_secret(client, front, impatient, monkeypatch, caplog, capfd):
    caplog.set_level(logging.INFO)
    said, given = [], config(**front.settings, policy_token=f"{MARK}\n", policy_host=front.host, github_token=MARK)
    path = f"/{MARK}" * (client in ("webhook", "jars", "conda"))
    base = f"https://{f'me:{MARK}@' * (client != 'policy')}{front.host}{path}"

    def fail(base=base):
        with pytest.raises(FAULTS) as raised:
            CLIENTS[client](base, given, 0)
        said.extend(traceback.format_exception_only(raised.value))

    for answer in (lambda handler: handler.reply(400), lambda handler: handler.wfile.write(b"No HTTP\r\n\r\n")):
        front.answers = {"": answer}
        fail()
    fail(f"https://me:{MARK}/{MARK}@{front.host}")
    front.refusing = True
    fail()
    assert "407" in said[-1]
    if client != "conda":  # rattler passes over a proxy that it cannot read.
        monkeypatch.setenv("HTTPS_PROXY", f"http://user:{MARK}/x@{front.host}")
        fail()
        assert "HTTPS_PROXY" in said[-1]
    assert MARK not in "".join([*said, caplog.text, *capfd.readouterr()])


@pytest.mark.parametrize("token", [f" {MARK}\r\n", f"{MARK}\nmore", f"{MARK}\u2026"])
def test_a_package_managers_credentials_are_stripped_or_refused(token, front, tmp_path):
    base = f"https://{front.host}"
    (tmp_path / ".npmrc").write_text(f"registry={base}\n//{front.host}/:_authToken=${{T}}")
    (tmp_path / ".m2").mkdir()
    (tmp_path / ".m2/settings.xml").write_text(
        f"<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>{base}</url></mirror></mirrors><servers>"
        "<server><id>m</id><configuration><httpHeaders><property><name>Authorization</name>"
        "<value>Bearer ${env.T}</value></property></httpHeaders></configuration></server></servers></settings>"
    )
    variables = {"HOME": str(tmp_path), "T": token, "UV_DEFAULT_INDEX": f"a={base}", "UV_INDEX_A_PASSWORD": token}
    addresses = Addresses(RegistrySettings(), variables)
    assert base64.b64decode(addresses.default(PYPI).authorization[6:]).decode() == f":{token.strip()}"
    for ecosystem in (NPM, MAVEN):
        asking = _registry(base, config(**front.settings), 0, addresses.default(ecosystem).authorization)
        if token.strip() == MARK:
            asyncio.run(asking)
            assert front.requests.pop() == ("/text", f"Bearer {MARK}")
        else:
            with pytest.raises(Denied, match=r"^the credentials that are set for it hold a character that a header"):
                asyncio.run(asking)


def test_a_check_trusts_the_flag_and_shows_no_secret(front, tmp_path):
    base, project = f"https://me:{MARK}@{front.host}", tmp_path / "project"
    project.mkdir()
    (project / "requirements.txt").write_text("a==1.0\n")
    (project / "packages.config").write_text('<packages><package id="A" version="1.0.0"/></packages>')
    (project / "nuget.config").write_text(
        f'<configuration><packageSources><clear/><add key="a" value="https://me:{MARK}/x@{front.host}/index.json"/>'
        "</packageSources></configuration>"
    )
    front.answers = {"": lambda handler: handler.reply(401)}
    env = {"LICENSESTREAM_PYPI_INDEX": f"{base}/simple/\n", "GITHUB_TOKEN": f"{MARK}\n{MARK}"}
    with Cli(None, tmp_path / "home") as cli:
        ended = cli("check", "--direct", "--ca-file", front.settings["ca_file"], project, env=env, check=False)
    assert ended.returncode and "401" in ended.stdout + ended.stderr and MARK not in ended.stdout + ended.stderr
    assert {path.split("/")[1] for path, login in front.requests if login} >= {"simple", "index.json"}


def test_a_stage_that_fails_keeps_no_secret(front, cli, backend):
    base = f"https://me:{MARK}@{front.host}"
    env = {"LICENSESTREAM_LICENSE_DB_SOURCE": f"{base}/licences?key={MARK}\n", "LICENSESTREAM_LOG_LEVEL": "debug"}
    env["LICENSESTREAM_CA_FILE"] = front.settings["ca_file"]
    front.answers = {"": lambda handler: handler.reply(403)}
    ended = cli("produce", "license-db", "--once", env=env, check=False)
    with backend.database() as db:
        runs = str(db.execute("SELECT runs::text FROM runs").fetchall())
    assert "403" in runs and "403" in ended.stderr and MARK not in runs + ended.stdout + ended.stderr


def test_a_ca_is_read_as_users_bring_it(tmp_path):
    pem = trustme.CA().cert_pem.bytes().decode()
    windows = f"Bag Attributes: Société\n{pem}".replace("\n", "\r\n")
    forms = [ssl.PEM_cert_to_DER_cert(pem), pem.replace("\n", " ").encode()]
    forms += [windows.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")]
    for number, content in enumerate(forms):
        (path := tmp_path / f"{number}.cer").write_bytes(content)
        assert TrustSettings(ca_file=path).certificates() == pem

    for number, content in enumerate([None, b"", b"<html>", pem[:200].encode(), (pem + pem[:200]).encode()]):
        path = tmp_path / f"bad{number}"
        if content is not None:
            path.write_bytes(content)
        with pytest.raises(Refused, match=f"LICENSESTREAM_CA_FILE is wrong: {path}"):
            config(ca_file=path).get(TrustSettings)

    dice = random.Random(1)
    for number in range(100):
        damaged = bytearray(dice.choice(forms))
        damaged[dice.randrange(len(damaged))] = dice.randrange(256)
        (path := tmp_path / f"damaged{number}").write_bytes(damaged)
        with suppress(Refused):
            assert config(ca_file=path).get(TrustSettings).certificates().startswith("-----BEGIN CERTIFICATE-----\n")
