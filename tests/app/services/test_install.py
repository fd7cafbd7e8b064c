import hashlib

import pytest

from licensestream.schema.errors import Refused, Unavailable
from licensestream.services import install, programs
from tests.support.releases import FakeRegistries

JAR = b"PK" + bytes(2_000_000)
PATH = "/maven/com/acme/broker/1.0/broker-1.0.jar"


@pytest.fixture
def maven(tmp_path, monkeypatch):
    """A repository on loopback with Kafka as one jar, and an empty cache."""
    with FakeRegistries() as server:
        server.override(PATH, JAR)
        monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
        monkeypatch.setattr(install, "MAVEN_CENTRAL_URL", f"{server.base}/maven")
        jar = install._Jar("com.acme:broker:1.0", len(JAR), hashlib.sha256(JAR).hexdigest())
        monkeypatch.setattr(install, "_jars", lambda: [jar])
        yield server


def test_an_install_says_how_much_and_where_and_happens_once(maven, capsys):
    install.install([programs.KAFKA])
    first, second = capsys.readouterr().err.splitlines()
    assert "--direct" in first and f"downloading 2 MB to {programs.cache()}" in second
    assert (programs.location(programs.KAFKA) / "broker-1.0.jar").read_bytes() == JAR

    maven.requests.clear()
    install.install([programs.KAFKA])
    assert (maven.requests, capsys.readouterr().err) == ([], "")


def test_a_dropped_connection_is_tried_again(maven):
    maven.override("/maven/*.jar", lambda request: request.transport.close(), times=2)
    install.install([programs.KAFKA])
    assert (programs.location(programs.KAFKA) / "broker-1.0.jar").read_bytes() == JAR


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [(JAR + b"!", Refused, "lacks its pinned SHA-256"), (404, Unavailable, "Could not install.*LICENSESTREAM_KAFKA")],
    ids=["altered", "missing"],
)
def test_a_failed_install_counts_as_none(maven, answer, error, message):
    maven.override(PATH, answer)
    with pytest.raises(error, match=message):
        install.install([programs.KAFKA])
    assert not list(programs.location(programs.KAFKA).iterdir())

    maven.override(PATH, JAR)
    install.install([programs.KAFKA])
    assert programs.receipt(programs.KAFKA).exists()
