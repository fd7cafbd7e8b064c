"""Where credentials and packages' addresses may lead. `other` stands for a private server, and the test starts it."""

import pytest
from aiohttp import web

from licensestream.demo.releases import tarred, zipped
from licensestream.schema.errors import Unavailable
from licensestream.schema.identity.ecosystems import NPM, PYPI
from tests.support.releases import FakeRegistries

TARBALL = tarred({"package/LICENSE": b"Terms"})


@pytest.fixture
def other(server):
    server.token = "secret"
    with FakeRegistries() as other:
        other.override("*", TARBALL)
        yield other


def naming(server, url, **settings):
    server.override("/npm/a/1.0.0", {"version": "1.0.0", "dist": {"tarball": url}})
    fetched = server.release(NPM, "a", "1.0.0", **settings)
    return [one.text for one in fetched.documents] + [one.state for one in fetched.missing]


def redirect(to):
    return lambda _: web.Response(status=302, headers={"Location": to})


def authorized(requests):
    return ["Authorization" in request.headers for request in requests]


def test_the_registrys_copy_of_a_tarball_goes_before_one_named_elsewhere(server, other):
    server.releases.publish("npm", "a", "1.0.0", files={"LICENSE": "Own"})
    assert (naming(server, f"{other.base}/a.tgz"), other.requests) == (["Own"], [])


def test_a_named_address_reaches_a_private_network_only_if_that_is_allowed(server, other):
    server.override("/npm/away", redirect(f"{other.base}/a.tgz"))
    for url in (f"{other.base}/a.tgz", f"http://localhost:{other.port}/a.tgz", f"{server.base}/npm/away"):
        assert (naming(server, url), other.requests) == (["not_followed"], [])
    for url in (f"http://ada:pw@127.0.0.1:{other.port}/a.tgz", f"{server.base}/npm/away"):
        assert naming(server, url, link_allowed_networks="127.0.0.1/32") == ["Terms"]
    assert authorized(other.requests) == [False, False]


def test_the_registry_may_redirect_anywhere_but_its_credentials_stay(server, other):
    server.override("/npm/a/-/a-1.0.0.tgz", redirect("/npm/moved"))
    server.override("/npm/moved", redirect(f"{other.base}/a.tgz?signature=a%2Fb"))
    other.override("*", lambda request: TARBALL if request.raw_path.endswith("a%2Fb") else 403)
    assert naming(server, None) == ["Terms"]
    assert (authorized(server.requests), authorized(other.requests)) == ([True, True, True], [False])


@pytest.mark.parametrize(
    "path", ["/npm-x/t", "/npm/../t", "/npm/%2e%2e/t", "/npm/..%2Ft", "/npm/..;/t", "/npm/..%255Ct"]
)
def test_credentials_stay_out_of_the_hosts_other_folders(server, other, path):
    server.override("*t", TARBALL)
    assert naming(server, server.base + path) == ["Terms"]
    assert authorized(server.requests) == [True, True, False]


@pytest.mark.parametrize("url", ["file:///terms.tgz", "terms.tgz", "http://[", "http://"])
def test_what_is_no_web_address_fails(server, url):
    assert naming(server, url) == ["failed"]


def test_a_circle_of_redirects_ends(server):
    server.override("*.tgz", redirect("/npm/again.tgz"))
    assert naming(server, None) == ["failed"]


def test_files_that_lie_apart_from_the_index_get_its_credentials_only_by_a_setting(server, other):
    wheel = zipped({"a-1.dist-info/METADATA": b"Name: a\nLicense-Expression: MIT\n"})
    server.override("/pypi/simple/a/", b'<a href="/store/a-1-py3-none-any.whl"></a>')
    server.override("/store/*", lambda request: wheel if "Authorization" in request.headers else 401)
    for folder in (None, f"{other.base}/store/"):
        with pytest.raises(Unavailable, match="outside the registry, where its credentials are not sent"):
            server.release(PYPI, "a", "1", pypi_files=folder)
    assert server.release(PYPI, "a", "1", pypi_files=f"{server.base}/store").statement.expression == "MIT"
