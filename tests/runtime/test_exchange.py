"""A request fares alike, whichever client an address is given to."""

import gzip
import os
import ssl

import pytest

from licensestream.runtime.exchange import BadAddress, NoReply, Reply, sender_for
from tests.support import loopback

TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(params=["//", "//user:password@"], ids=["plain", "with a password"])
def send(request):
    def send(answer, headers=None):
        with loopback.serving(answer) as url:
            sender = sender_for(f"{url.replace('//', request.param)}/api", TLS, 5)
            assert sender.host == url.removeprefix("http://")
            try:
                return sender.send("POST", "/a%20b?c=d", headers or {}, b"body")
            finally:
                sender.close()

    return send


def test_the_reply_is_unpacked_and_no_redirect_is_followed(send):
    headers = {"content-encoding": "gzip", "retry-after": "3", "Location": "/other"}
    reply = send(lambda path, body: (307, gzip.compress(path.encode() + body), headers))
    assert (reply, reply.is_success) == (Reply(307, "3", b"/api/a%20b?c=dbody"), False)


@pytest.mark.parametrize("headers", [{"Content-Length": 100}, {"Content-Encoding": "gzip"}])
def test_a_damaged_reply_is_none(send, headers):
    with pytest.raises(NoReply):
        send(lambda *_: (200, b"cut", headers))


def test_a_bad_header_is_not_quoted(send):
    with pytest.raises(NoReply) as raised:
        send(lambda *_: (200, b"", {}), {b"X-Token": b"secret\nword"})
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_a_proxy_is_never_passed_by(variable, monkeypatch):
    with (
        loopback.serving(lambda *_: (200, b"server", {})) as url,
        loopback.serving(lambda *_: (200, b"proxy", {})) as proxy,
    ):
        monkeypatch.setenv(variable, proxy)
        sender = sender_for(url, TLS, 5)
        assert sender.send("GET", "/", {}, None).text == "proxy"
        sender.close()


def test_an_address_that_is_no_url_is_refused():
    with pytest.raises(BadAddress):
        sender_for("http://127.0.0.1:port", TLS, 5)
