import asyncio
import json
from datetime import UTC, datetime

import pytest

from licensestream.demo.releases import tarred
from licensestream.registries.releases.protocol import Changed, Listed, Unusable
from licensestream.schema.errors import Refused
from licensestream.schema.identity.ecosystems import NPM

POINTER = "SEE LICENSE IN docs/EULA.md"


def test_a_plain_licence_costs_one_request_and_the_record_names_no_people(server):
    server.releases.publish("npm", "@acme/grid", "1.0.0", expression="MIT", files={"LICENSE": "Terms"})
    fetched = server.release(NPM, "@acme/grid", "1.0.0")
    assert (fetched.statement.expression, fetched.documents, fetched.missing) == ("MIT", (), ())
    assert [(one.path, one.headers["Accept"]) for one in server.requests] == [
        ("/npm/@acme/grid/1.0.0", "application/json")
    ]
    assert set(json.loads(fetched.raw)) == {"name", "version", "license", "dist"}


def test_a_listing_is_in_order_and_spares_further_requests(server):
    for version in ("1.10.0", "1.2.0", "1.2.0-rc.1"):
        server.releases.publish("npm", "a", version, expression="MIT", uploaded=datetime(2026, 1, 2, tzinfo=UTC))
    server.releases.remove("npm", "a", "1.2.0")
    listing = server.listing(NPM, "a")
    at = "2026-01-02T00:00:00.0000000Z"
    assert (listing.versions, listing.revision) == ([Listed("1.2.0-rc.1", True, at), Listed("1.10.0", True, at)], 4)
    fetched = server.ask(NPM, lambda registry: registry.release("a", "v1.10.0", listing))
    assert (fetched.statement.version, fetched.uploaded, server.paths()) == ("1.10.0", at, ["/npm/a"])


def test_an_unpublished_package_is_none_though_it_answers_200(server):
    server.releases.publish("npm", "a", "1.0.0")
    server.releases.remove("npm", "a")
    assert (server.listing(NPM, "a"), server.requests[0].status) == (None, 200)
    assert server.release(NPM, "a", "1.0.0") is None


@pytest.mark.parametrize("answer", [400, 401, 404, 500, b"<html>", {"version": "9.0.0", "dist": {}}])
def test_a_proxy_without_version_documents_is_asked_for_packuments_from_then_on(server, answer):
    server.releases.publish("npm", "a", "1.0.0", expression="MIT")
    server.releases.publish("npm", "b", "1.0.0", expression="ISC")
    server.override("/npm/*/1.0.0", answer)

    async def both(registry):
        return [(await registry.release(name, "1.0.0")).statement.expression for name in "ab"]

    assert server.ask(NPM, both) == ["MIT", "ISC"]
    assert server.paths()[-2:] == ["/npm/a", "/npm/b"]


def test_versions_asked_for_together_share_a_packument(server):
    versions = [server.releases.publish("npm", "a", f"{n}.0.0+old", expression="MIT").version for n in range(4)]
    found = server.ask(NPM, lambda registry: asyncio.gather(*(registry.release("a", one) for one in versions)))
    assert [one.statement.version for one in found] == versions
    assert server.paths() == ["/npm/a"]


def test_a_tag_is_no_version(server):
    server.releases.publish("npm", "a", "1.0.0")
    assert (server.release(NPM, "a", "latest"), server.paths()) == (None, ["/npm/a"])


def test_the_declared_file_and_the_roots_are_read_and_no_bundled_one(server):
    files = {"docs/EULA.md": "Pay", "LICENSE": "Terms", "node_modules/b/LICENSE": "Other", "index.js": ""}
    server.releases.publish("npm", "@acme/grid", "1.0.0", expression=POINTER, files=files)
    documents = server.release(NPM, "@acme/grid", "1.0.0").documents
    assert [(one.origin, one.location, one.text) for one in documents] == [
        ("package_file", "LICENSE", "Terms"),
        ("declared_file", "docs/EULA.md", "Pay"),
    ]


@pytest.mark.parametrize(
    ("listed", "packed", "expression", "unread"),
    [
        (None, b'{"license": "UNLICENSED"}', "UNLICENSED", None),
        ("MIT", b'{"license": "mit"}', "MIT", None),
        ("MIT", b"{}", "MIT", None),
        ("MIT", b'{"license": "UNLICENSED"}', "MIT", "the package.json in its tarball declares another licence"),
        ("MIT", b"{", "MIT", "the package.json in its tarball is not valid JSON"),
    ],
)
def test_the_tarballs_own_manifest_counts(server, listed, packed, expression, unread):
    server.releases.publish("npm", "a", "1.0.0", expression=listed)
    server.override("*.tgz", tarred({"any-name/package.json": packed}))
    statement = server.release(NPM, "a", "1.0.0", read_archives="always").statement
    assert (statement.expression, statement.unread) == (expression, unread)


@pytest.mark.parametrize("manifest", ['"text"', "[" * 500 + "]" * 500])
def test_a_damaged_record_is_unusable(server, manifest):
    server.override("/npm/a", b'{"versions": {"1.0.0": %s}}' % manifest.encode())
    with pytest.raises(Unusable):
        server.release(NPM, "a", "1.0.0")


def test_the_feed_names_each_package_at_its_latest_change(server):
    server.releases.publish("npm", "a", "1.0.0")
    server.releases.publish("npm", "@acme/b", "1.0.0")
    server.releases.remove("npm", "a")
    server.override("/npm-changes/*", 503, times=2)

    async def read(feed):
        return await feed.head(), await feed.after(0), await feed.after(3)

    assert server.follow(NPM, read, patience=5) == (3, [Changed("@acme/b", 2, 1), Changed("a", 3, 2)], [])


def test_the_feed_never_goes_back_and_a_design_document_moves_it_on(server):
    results = [{"seq": 9, "id": "_design/app"}, {"seq": 5, "id": "old", "changes": [{"rev": "1-0"}]}]
    server.override("/npm-changes/*", {"results": results, "last_seq": 0})
    assert server.follow(NPM, lambda feed: feed.after(5)) == [Changed("_design/app", 9)]
    assert (server.listing(NPM, "_design/app"), len(server.requests)) == (None, 1)


@pytest.mark.parametrize("answer", [404, {"name": "something else"}])
def test_what_is_no_feed_is_refused(server, answer):
    server.override("/npm-changes/*", answer)
    with pytest.raises(Refused, match="LICENSESTREAM_NPM_FEED"):
        server.follow(NPM, lambda feed: feed.head())
