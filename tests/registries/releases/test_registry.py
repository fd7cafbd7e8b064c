"""What the three registries must do alike."""

import asyncio

import pytest
from aiohttp import web

from licensestream.registries.releases.documents import MAX_FILE_BYTES, MAX_FILES
from licensestream.registries.releases.protocol import Address, Unchanged
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import MAVEN, NPM, PYPI
from licensestream.schema.retries import worth_asking_again
from tests.support.nuget import CUT

NAMES = {NPM: "@acme/a", PYPI: "a", MAVEN: "org.acme/a"}
ARCHIVES = {NPM: "*.tgz", PYPI: "*.whl", MAVEN: "*.jar"}

each = pytest.mark.parametrize("ecosystem", NAMES, ids=lambda one: one.name)


def publish(server, ecosystem, version="1.0.0", **fields):
    server.releases.publish(ecosystem.name, NAMES[ecosystem], version, **{"expression": "MIT"} | fields)


def read(server, ecosystem, **options):
    return server.release(ecosystem, NAMES[ecosystem], "1.0.0", **{"read_archives": "always"} | options)


@each
def test_files_are_read_where_the_metadata_leaves_doubt_or_always(server, ecosystem):
    publish(server, ecosystem, files={"LICENSE": "Terms"})
    assert (len(read(server, ecosystem, read_archives="needed").documents), len(server.requests)) == (0, 1)
    assert len(read(server, ecosystem).documents) == 1
    publish(server, ecosystem, expression=None, files={"LICENSE": "Terms"})
    assert len(read(server, ecosystem, read_archives="needed").documents) == 1


@each
def test_a_bare_proxy_with_a_token_and_faults(server, ecosystem):
    server.mirror, server.token = True, "secret"
    publish(server, ecosystem, files={"LICENSE": "Terms"})
    server.override(ARCHIVES[ecosystem], CUT, times=1)
    server.override("*", 503, times=2)
    assert [one.text for one in read(server, ecosystem, patience=5).documents] == ["Terms"]
    for authorization, cause in ((None, "no credentials are set"), ("Bearer other", "to the credentials")):
        with pytest.raises(Unavailable, match=f"at {server.base}.* refused .*401.*{cause}"):
            read(server, ecosystem, address=Address(server.address(ecosystem).url, authorization))


@each
@pytest.mark.parametrize("mirror", [False, True])
def test_a_listing_is_conditional(server, ecosystem, mirror):
    server.mirror = mirror
    publish(server, ecosystem)
    validator = server.listing(ecosystem, NAMES[ecosystem]).validator
    with pytest.raises(Unchanged):
        server.listing(ecosystem, NAMES[ecosystem], validator)
    assert server.requests[-1].status == (200 if mirror else 304)
    publish(server, ecosystem, "2.0.0")
    assert len(server.listing(ecosystem, NAMES[ecosystem], validator).versions) == 2


@each
def test_a_failing_server_is_never_one_that_lacks_the_package(server, ecosystem):
    assert (read(server, ecosystem), server.listing(ecosystem, NAMES[ecosystem])) == (None, None)
    for answer in (500, 400, 403, b"<html><form>Sign in</form></html>", {"error": "busy"}, b""):
        server.override("*", answer)
        with pytest.raises(Unavailable):
            server.listing(ecosystem, NAMES[ecosystem])


@each
def test_no_name_or_version_leaves_its_place_in_a_path(server, ecosystem):
    names = ["", "..", "../x", "@a/..", "@a/b/c", "a/../../b", "a\\b", "g..h/a", "a\n", "a\ud800", "a" * 600]
    versions = ["", ".", "..", "../1", "1/2", "1\\2", "1\r\n", "1" * 300]

    async def ask(registry):
        found = [await registry.listing(name) or await registry.release(name, "1.0.0") for name in names]
        return found + [await registry.release(NAMES[ecosystem], version) for version in versions]

    assert not any(server.ask(ecosystem, ask))
    assert set(server.paths()) <= {"/pypi/simple/-/", "/pypi/pypi/-/1.0.0/json"}  # As PyPI folds `..`.


def test_a_name_is_sent_as_text(server):
    assert server.release(MAVEN, "g/a?b#c", "%2e%2e;") is None
    assert server.paths() == ["/maven/g/a?b#c/%2e%2e;/a?b#c-%2e%2e;.pom"]


@each
def test_an_archive_that_was_not_read_is_recorded_with_whether_that_passes(server, ecosystem):
    publish(server, ecosystem)
    absent = "failed" if ecosystem is MAVEN else "pending"
    for answer, state, passes in ((503, "pending", True), (403, "pending", False), (404, absent, False)):
        server.override(ARCHIVES[ecosystem], answer)
        missing = read(server, ecosystem).missing
        assert ([one.state for one in missing], worth_asking_again(missing)) == ([state], passes)
    server.override(ARCHIVES[ecosystem], b"Not an archive")
    assert [one.state for one in read(server, ecosystem).missing] == ["failed"]


@pytest.mark.parametrize("ecosystem", [NPM, MAVEN], ids=["tar", "zip"])
@pytest.mark.parametrize(
    "files",
    [
        {"LICENSE": "Terms", "LICENSE.md": bytes(MAX_FILE_BYTES + 1)},
        {"LICENSE": bytes(MAX_FILE_BYTES), "LICENSE.md": "Terms"},
        {f"LICENSE-{n}": "Terms" for n in range(MAX_FILES + 1)},
    ],
    ids=["one", "together", "many"],
)
def test_licence_files_past_a_limit_are_all_left_out(server, ecosystem, files):
    publish(server, ecosystem, files=files)
    fetched = read(server, ecosystem)
    assert (fetched.documents, [one.state for one in fetched.missing]) == ((), ["over_limit"])


def test_links_are_followed_under_their_own_guards_and_without_credentials(server):
    server.token = "secret"
    publish(server, MAVEN, expression=None, licenses=[("Acme terms", f"{server.base}/maven/terms")])
    server.override("/maven/terms", b"Terms")
    for settings in ({}, {"follow_urls": True}):
        assert [(one.origin, one.state) for one in read(server, MAVEN, **settings).missing] == [("url", "not_followed")]
    fetched = read(server, MAVEN, follow_urls=True, link_allowed_networks="127.0.0.1/32")
    assert [(one.origin, one.text) for one in fetched.documents] == [("url", "Terms")]
    assert ["Authorization" in one.headers for one in server.requested("/maven/terms")] == [False]


def test_no_more_packages_are_asked_about_at_once_than_is_set(server):
    running = []

    async def slowly(_):
        running.append(len(server.requests) - sum(one.status is not None for one in server.requests))
        await asyncio.sleep(0.02)

    server.override("*", slowly)
    many = lambda registry: asyncio.gather(*(registry.listing(f"p{n}") for n in range(9)))  # noqa: E731
    server.ask(NPM, many, registry_concurrency=3)
    assert (len(running), max(running) <= 3) == (9, True)


@pytest.mark.parametrize(("status", "headers", "requests"), [(503, {}, 3), (429, {"Retry-After": "86400"}, 1)])
def test_a_registry_that_is_down_or_throttles_is_left_alone(server, status, headers, requests):
    server.override("*", lambda _: web.Response(status=status, headers=headers))

    async def ten(registry):
        for n in range(10):
            with pytest.raises(Unavailable, match=str(status)):
                await registry.listing(f"p{n}")

    server.ask(NPM, ten)
    assert len(server.requests) == requests


def test_maven_has_no_feed(server):
    with pytest.raises(Refused, match="tracked"):
        server.follow(MAVEN, lambda feed: feed.head())
