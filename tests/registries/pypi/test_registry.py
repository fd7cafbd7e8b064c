import random
import xmlrpc.client
from itertools import pairwise
from types import SimpleNamespace

import pytest

from licensestream.demo.releases import tarred, zipped
from licensestream.registries.pypi import feed
from licensestream.registries.releases import documents
from licensestream.registries.releases.protocol import Changed, Unusable
from licensestream.schema.errors import Refused, Unavailable
from licensestream.schema.identity.ecosystems import PYPI

JSON_API = "/pypi/pypi/*/json"
WHEEL = "/pypi/files/a/a-1.0-py3-none-any.whl"


@pytest.fixture(autouse=True)
def unpaced(monkeypatch):
    monkeypatch.setattr(feed, "CALLS_A_SECOND", 1000)


def texts(fetched):
    return {one.location: one.text for one in fetched.documents}


def fault(code, text):
    return xmlrpc.client.dumps(xmlrpc.client.Fault(code, text)).encode()


def test_the_json_api_answers_in_one_request(server):
    server.releases.publish("pypi", "Acme.Grid", "1.0", expression="MIT")
    fetched = server.release(PYPI, "Acme_Grid", "1.0")
    assert (fetched.statement.name, fetched.statement.expression) == ("acme-grid", "MIT")
    assert server.paths() == ["/pypi/pypi/acme-grid/1.0/json"]
    assert "MIT" in fetched.raw and "@" not in fetched.raw


def test_an_index_without_the_api_is_remembered_and_metadata_files_spare_the_wheel(server):
    for name in "ab":
        server.releases.publish("pypi", name, "1.0", expression="MIT")
    server.override(JSON_API, 404)

    async def both(registry):
        return [(await registry.release(name, "1.0")).statement.expression for name in "ba"]

    assert server.ask(PYPI, both) == ["MIT", "MIT"]
    assert server.paths()[3:] == ["/pypi/simple/a/", f"{WHEEL}.metadata"]


@pytest.mark.parametrize("packaging", [None, "sdist"])
@pytest.mark.parametrize("lacking", [(), (JSON_API,), (JSON_API, "*.metadata"), "everything"])
def test_every_route_gives_the_same(server, lacking, packaging):
    path = "LICENSE" if packaging else "licenses/LICENSE"
    declared = {"text": "Ours.\n\nSee the terms.", "classifiers": ["License :: Freeware"], "license_files": ["LICENSE"]}
    server.releases.publish("pypi", "a", "1.0", files={path: "Terms"}, packaging=packaging, **declared)
    server.releases.yank("a", "1.0")
    server.mirror = lacking == "everything"
    for pattern in () if server.mirror else lacking:
        server.override(pattern, 404)
    fetched = server.release(PYPI, "a", "1.0", read_archives="always")
    statement = fetched.statement
    assert [statement.text, list(statement.classifiers), list(statement.files)] == list(declared.values())
    assert (texts(fetched), fetched.missing, fetched.listed, statement.unread) == ({path: "Terms"}, (), False, None)


@pytest.mark.parametrize("mirror", [False, True])
def test_versions_are_equal_as_pep_440_says_and_yanks_are_listed(server, mirror):
    server.mirror = mirror
    for version in ("1.10", "1.2.0", "1.2rc1"):
        server.releases.publish("pypi", "a", version, expression="MIT")
    server.releases.yank("a", "1.10")
    listing = server.listing(PYPI, "A")
    assert [one[:2] for one in listing.versions] == [("1.2rc1", True), ("1.2.0", True), ("1.10", False)]
    assert listing.revision == (None if mirror else 4)
    assert server.release(PYPI, "a", "1.2").statement.version == "1.2.0"
    assert server.release(PYPI, "a", "1.3") is None


@pytest.mark.parametrize("info", [{"license": "MIT"}, {"license_expression": None, "classifiers": []}])
def test_an_api_that_lacks_fields_is_completed_from_the_wheel(server, info):
    server.releases.publish("pypi", "a", "1.0", expression="BUSL-1.1")
    urls = [{"filename": WHEEL.rpartition("/")[2], "url": WHEEL}]
    server.override(JSON_API, {"info": {"name": "a", "version": "1.0", **info}, "urls": urls})
    assert server.release(PYPI, "a", "1.0").statement.expression == "BUSL-1.1"


def test_a_wheel_that_contradicts_the_api_is_reported_and_a_vendored_one_is_not_read(server):
    server.releases.publish("pypi", "a", "1.0", expression="MIT")
    own = {"A-1.0.dist-info/METADATA": b"Name: a\nLicense-Expression: BUSL-1.1\n", "A-1.0.dist-info/LICENSE": b"Own"}
    server.override(WHEEL, zipped({"b-1.dist-info/LICENSE": b"Other", "a/b-1.dist-info/LICENSE": b"Other", **own}))
    fetched = server.release(PYPI, "a", "1.0", read_archives="always")
    assert (texts(fetched), fetched.statement.unread) == (
        {"LICENSE": "Own"},
        "the metadata in its archive declares another licence",
    )


def test_the_source_is_read_where_the_wheel_has_no_licence_file(server):
    server.mirror = True
    server.releases.publish("pypi", "a", "1.0")
    server.override("/pypi/simple/a/", f'<a href="/pypi/files/a-1.0.tar.gz"></a><a href="{WHEEL}"></a>'.encode())
    server.override("*.tar.gz", tarred({"a-1.0/PKG-INFO": b"Name: a\n", "a-1.0/COPYING": b"Terms"}))
    assert texts(server.release(PYPI, "a", "1.0")) == {"COPYING": "Terms"}


def test_a_large_wheel_is_read_by_ranges_or_else_downloaded_up_to_a_limit(server, monkeypatch):
    files = {"filler": random.Random(1).randbytes(1_200_000), "LICENSE": "Terms"}
    server.releases.publish("pypi", "a", "1.0", files=files)
    assert texts(server.release(PYPI, "a", "1.0")) == {"LICENSE": "Terms"}
    assert sum(request.size for request in server.requests) < 200_000
    server.mirror = True
    assert texts(server.release(PYPI, "a", "1.0")) == {"LICENSE": "Terms"}
    monkeypatch.setattr(documents, "MAX_DOWNLOAD_BYTES", 2**20)
    with pytest.raises(Unusable, match="sends no ranges, and the archive is larger than the limit of 1 MiB"):
        server.release(PYPI, "a", "1.0")


@pytest.mark.parametrize(
    ("answer", "error"),
    [(503, Unavailable), (404, Unavailable), (b"", Unusable), (zipped({"a-1.dist-info/RECORD": b""}), Unusable)],
    ids=["failing", "absent", "empty", "no metadata"],
)
def test_metadata_that_cannot_be_read_is_never_taken_for_no_licence(server, answer, error):
    server.mirror = True
    server.releases.publish("pypi", "a", "1.0", expression="MIT")
    server.override(WHEEL, answer)
    with pytest.raises(error):
        server.release(PYPI, "a", "1.0")


def test_the_journal_gives_every_entry_and_waits_out_its_rate_limit(server):
    server.releases.publish("pypi", "a", "1.0")
    server.releases.yank("a", "1.0")
    server.releases.remove("pypi", "a")
    assert server.follow(PYPI, lambda feed: feed.head()) == 3
    assert [one[:3] for one in server.follow(PYPI, lambda feed: feed.after(1))] == [("a", 2, 2), ("a", 3, None)]
    server.override("/pypi/pypi", fault(-32500, "HTTPTooManyRequests: Limit may reset in 0 seconds."), times=1)
    assert server.follow(PYPI, lambda feed: feed.after(3), patience=5) == []
    assert server.requests[-1].at - server.requests[-2].at >= 1


def test_the_journals_names_are_folded_and_a_change_of_roles_promises_no_serial(server):
    entries = [["Acme.Grid", None, 0, "remove Owner ada", 8], ["B_c", "1", 0, "add py3 file b.whl", 9]]
    server.override("/pypi/pypi", xmlrpc.client.dumps((entries,), methodresponse=True, allow_none=True).encode())
    assert server.follow(PYPI, lambda feed: feed.after(7)) == [Changed("acme-grid", 8), Changed("b-c", 9, 9)]


def test_calls_keep_to_a_minutes_share_with_no_wait_that_looks_like_an_outage(server, monkeypatch):
    now, times = [0.0], []

    async def wait(_, seconds):
        now[0] += max(seconds, 0)

    async def without_pause(pypi):
        for _ in range(120):
            await pypi.head()
            times.append(now[0])

    monkeypatch.setattr(feed, "CALLS_A_SECOND", 10**6)
    monkeypatch.setattr(feed, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr("licensestream.registries.http.confined.ConfinedHttp.wait", wait)
    server.follow(PYPI, without_pause)
    assert max(sum(first <= one < first + 60 for one in times) for first in times) <= 45
    assert max(later - earlier for earlier, later in pairwise(times)) == 4


@pytest.mark.parametrize("answer", [405, 501, b"<html>", fault(-32601, "no such method")])
def test_without_a_journal_the_serials_of_projects_serve(server, answer):
    for name, version in (("a", "1"), ("b", "1"), ("a", "2")):
        server.releases.publish("pypi", name, version)
    server.override("/pypi/pypi", answer)

    async def read(feed):
        return await feed.head(), await feed.after(1), await feed.after(3)

    assert server.follow(PYPI, read) == (3, [Changed("b", 2, 2), Changed("a", 3, 3)], [])
    assert [request.status for request in server.requests[1:]] == [200, 304, 304]


def test_a_bare_proxy_has_no_feed_but_a_failing_index_is_only_unavailable(server):
    server.override("/pypi/pypi", fault(-32500, "RuntimeError"), times=1)
    with pytest.raises(Unavailable):
        server.follow(PYPI, lambda feed: feed.head())
    server.mirror = True
    with pytest.raises(Refused, match="neither a journal nor serials"):
        server.follow(PYPI, lambda feed: feed.head())
