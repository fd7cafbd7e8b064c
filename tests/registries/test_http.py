"""The client for configured servers. `read` is a shorter way to what `get` gives, so most tests take both."""

import asyncio
import gc
import gzip
import ssl
import time
import weakref

import pytest
import trustme
from aiohttp import web

from licensestream.registries.http.client import Gone, Http, TooLarge, Unavailable, shown
from licensestream.registries.http.settings import HttpSettings
from tests.support.nuget import CUT


@pytest.fixture(params=["get", "read"])
def content(request):
    async def content(*urls, limit=1000, **settings):
        async with Http(HttpSettings(**settings)) as http:
            answers = await asyncio.gather(*(getattr(http, request.param)(url, limit=limit) for url in urls))
        return getattr(answers[0], "content", answers[0])

    return content


def test_passing_faults_are_tried_again_no_sooner_than_asked(site, content):
    answers = iter([web.Response(status=429, headers={"Retry-After": "1"}), 503, b"Body"])
    site.override("/x", lambda _request: next(answers))
    assert asyncio.run(content(f"{site.base}/x")) == b"Body"
    assert site.requests[1].at - site.requests[0].at >= 1


def test_a_cut_body_is_never_returned(site, content):
    site.override("service", CUT)
    with pytest.raises(Unavailable):
        asyncio.run(content(f"{site.base}/v3/index.json"))
    assert len(site.requests) > 1


def test_what_is_gone_or_too_large_is_asked_for_once(site, content):
    packed = gzip.compress(b" " * 1001)
    site.override("/large", lambda _request: web.Response(body=packed, headers={"Content-Encoding": "gzip"}))
    for url, error in ((f"{site.base}/absent", Gone), (f"{site.base}/large", TooLarge), ("file:///leaf.json", Gone)):
        with pytest.raises(error):
            asyncio.run(content(url))
    assert len(site.requests) == 2


def test_redirects_and_passwords_work_and_the_password_is_never_shown(site, content):
    site.override("/old", lambda _request: web.Response(status=301, headers={"Location": "/new"}))
    site.override("/new", lambda request: request.headers.get("Authorization", "none").encode())
    assert asyncio.run(content(f"{site.base}/old")) == b"none"
    url = f"http://user:secret@127.0.0.1:{site.port}/new?token=secret"
    assert asyncio.run(content(url)) == b"Basic dXNlcjpzZWNyZXQ="
    assert shown(url) == f"{site.base}/new"


def test_a_body_is_freed_without_waiting_for_a_collection(site):
    async def get():
        async with Http(HttpSettings()) as http:
            return weakref.ref(await http.get(f"{site.base}/v3/index.json", limit=1000))

    gc.disable()
    try:
        assert asyncio.run(get())() is None
    finally:
        gc.enable()


def test_the_request_rate_can_be_capped(site, content):
    site.override("/*", b"Body")
    began = time.monotonic()
    asyncio.run(content(*[f"{site.base}/x"] * 5, http_requests_per_second=10))
    assert site.requests[-1].at - began >= 0.39


def test_the_usual_proxy_variables_are_obeyed(site, nuget, content, monkeypatch):
    site.override("/x", b"Direct")
    nuget.override("/x", b"Proxied")
    monkeypatch.setenv("http_proxy", nuget.base)
    for bypass, expected in (("", b"Proxied"), ("127.0.0.1", b"Direct")):
        monkeypatch.setenv("no_proxy", bypass)
        assert asyncio.run(content(f"{site.base}/x")) == expected


def test_a_corporate_ca_is_trusted_once_it_is_named(content, monkeypatch, tmp_path):
    ca, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")

    async def answer(_request):
        return web.Response(body=b"Body")

    async def work():
        async with await asyncio.get_running_loop().create_server(
            web.Server(answer), "127.0.0.1", 0, ssl=context
        ) as server:
            url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/x"
            with pytest.raises(Unavailable, match=r"not trusted.*LICENSESTREAM_CA_FILE"):
                await content(url)
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
            return await content(url)

    assert asyncio.run(work()) == b"Body"
