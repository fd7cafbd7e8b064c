"""Following licence URLs. Every request goes to a server that the test started."""

import asyncio
import gzip
from ipaddress import ip_network

import httpx
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from licensestream.licensing.urls.code_hosts import is_moving, page_url, raw_url
from licensestream.registries.http.addresses import is_allowed
from licensestream.registries.http.github import GitHubToken
from licensestream.registries.http.links import MAX_LINK_BYTES, MAX_REDIRECTS, LinkFollower
from licensestream.registries.http.settings import FetchSettings
from licensestream.schema.timestamps import BEGINNING, now


def with_follower(work, **settings):
    async def run():
        usual = {"follow_urls": True, "link_allowed_networks": "127.0.0.1/32", "link_requests_per_second": 1000}
        follower = LinkFollower(FetchSettings(**usual | settings))
        try:
            return await work(lambda url, commit=BEGINNING: follower.follow(url, commit, patient=True))
        finally:
            await follower.close()

    return asyncio.run(run())


def follow(*urls, **settings):
    async def in_turn(follow):
        return [await follow(url) for url in urls]

    return with_follower(in_turn, **settings)


def redirect(to):
    return lambda _request: web.Response(status=302, headers={"Location": to})


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.64.0.1", "0.0.0.0"),
        *("168.63.129.16", "192.0.0.192", "224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1", "fd00:ec2::254"),
        *("::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::", "2001::1", "ff02::1"),
    ],
)
def test_an_address_that_is_not_public_is_refused(address):
    assert not is_allowed(address)


def test_public_addresses_and_the_operators_networks_are_allowed():
    assert all(map(is_allowed, ["140.82.112.3", "2606:50c0:8000::154", "64:ff9b::8c52:7003"]))
    assert is_allowed("10.1.2.3", [ip_network("10.1.0.0/16")])
    assert not is_allowed("10.2.0.1", [ip_network("10.1.0.0/16")])


@given(st.ip_addresses(v=4))
def test_an_ipv4_address_is_judged_alike_inside_ipv6(address):
    assert is_allowed(f"::ffff:{address}") == is_allowed(f"64:ff9b::{address}") == is_allowed(str(address))


def test_by_default_no_request_reaches_loopback_by_address_or_by_name(site):
    site.override("/terms", b"Terms")
    misses = follow(f"{site.base}/terms", f"http://localhost:{site.port}/terms", link_allowed_networks="")
    assert [(miss.state, miss.detail) for miss in misses] == [("not_followed", "the address is not public")] * 2
    assert not site.requests


def test_the_guard_checks_each_redirect(site):
    inside = []

    async def work(follow):
        server = await asyncio.start_server(lambda *streams: inside.append(streams), "::1", 0)
        async with server:
            site.override("/terms", redirect(f"http://[::1]:{server.sockets[0].getsockname()[1]}/"))
            return await follow(f"{site.base}/terms")

    assert with_follower(work).state == "not_followed"
    assert len(site.requests) == 1 and not inside


def test_through_a_proxy_the_guard_still_holds(site, nuget, monkeypatch):
    monkeypatch.setenv("http_proxy", nuget.base)
    monkeypatch.setenv("no_proxy", "")
    nuget.override("/terms", b"From the proxy")
    assert follow(f"{site.base}/terms", link_allowed_networks="")[0].detail == "the address is not public"
    assert not nuget.requests
    assert follow(f"{site.base}/terms")[0].text == "From the proxy"
    assert not site.requests


@pytest.mark.parametrize("url", ["file:///LICENSE", "LICENSE.txt", "http://", "http://[", "http://a..b/", "x" * 5000])
def test_what_is_no_web_address_is_not_followed(url):
    [miss] = follow(url)
    assert miss.state == "not_followed" and "address" in miss.detail


def test_a_redirect_is_followed_within_limits_and_no_password_is_sent(site):
    site.override("/old", redirect("new"))
    site.override("/new", b"Terms")
    site.override("/loop", redirect("/loop"))
    site.override("/file", redirect("file:///LICENSE"))
    declared = f"http://user:secret@127.0.0.1:{site.port}/old#part"
    document, loop, file = follow(declared, f"{site.base}/loop", f"{site.base}/file")
    assert (document.text, document.location, document.final_url) == ("Terms", declared, f"{site.base}/new")
    assert document.fetched_at and not any("Authorization" in request.headers for request in site.requests)
    assert (loop.state, file.state, len(site.requested("/loop"))) == ("failed", "failed", MAX_REDIRECTS + 1)


def test_a_page_is_reduced_to_its_text(site):
    page = "<html><head><script>nonce = 1</script></head><body><nav>Home</nav><p>No <b>resale</b>.</p></body></html>"
    site.override("/terms", lambda _request: web.Response(text=page, content_type="text/html"))
    assert follow(f"{site.base}/terms")[0].text == "No resale."


def test_the_size_limit_counts_expanded_bytes(site):
    packed = gzip.compress(b" " * (MAX_LINK_BYTES + 1))
    site.override("/terms", lambda _request: web.Response(body=packed, headers={"Content-Encoding": "gzip"}))
    [miss] = follow(f"{site.base}/terms")
    assert miss.state == "over_limit" and "2 MiB" in miss.detail


@pytest.mark.parametrize(("status", "state"), [(404, "failed"), (403, "failed"), (503, "pending"), (429, "pending")])
def test_only_a_fault_that_can_pass_stays_pending(site, status, state):
    site.override("/terms", status)
    [miss] = follow(f"{site.base}/terms")
    assert miss.state == state and str(status) in miss.detail


@pytest.mark.parametrize(
    "answer",
    [
        lambda _request: asyncio.Event().wait(),
        lambda _request: web.Response(status=429, headers={"Retry-After": "600"}),
    ],
)
def test_a_silent_or_throttling_host_is_left_alone(site, answer):
    site.override("/*", answer)
    misses = follow(*(f"{site.base}/{number}" for number in range(5)), link_timeout_seconds=0.5)
    assert {miss.state for miss in misses} == {"pending"}
    assert len(site.requests) == 1


def test_one_request_serves_all_until_a_later_commit_asks(site):
    site.override("/terms", b"Old")
    url = f"{site.base}/terms"

    async def work(follow):
        documents = [*await asyncio.gather(follow(url), follow(f"{url}#top"))]
        site.override("/terms", b"New")
        return [document.text for document in (*documents, await follow(url), await follow(url, now()))]

    assert with_follower(work) == ["Old", "Old", "Old", "New"]
    assert len(site.requests) == 2


def test_requests_to_one_host_are_spaced(site):
    site.override("/*", b"Terms")

    async def work(follow):
        began = asyncio.get_running_loop().time()
        await asyncio.gather(*(follow(f"{site.base}/{number}") for number in range(6)))
        return began

    began = with_follower(work, link_requests_per_second=10)
    assert site.requests[-1].at - began >= 0.49


@pytest.mark.parametrize(
    ("page", "raw", "moving"),
    [
        ("https://github.com/a/b/blob/main/LICENSE#L1", "https://raw.githubusercontent.com/a/b/main/LICENSE", True),
        ("http://www.github.com/a/b/raw/v1.2/LICENSE", "https://raw.githubusercontent.com/a/b/v1.2/LICENSE", False),
        (
            "https://raw.github.com/a/b/0a1b2c3d/COPYING",
            "https://raw.githubusercontent.com/a/b/0a1b2c3d/COPYING",
            False,
        ),
        ("https://gitlab.com/a/b/c/-/blob/dev/LICENSE", "https://gitlab.com/a/b/c/-/raw/dev/LICENSE", True),
        ("https://bitbucket.org/a/b/src/master/LICENSE", "https://bitbucket.org/a/b/raw/master/LICENSE", True),
        ("https://example.com/terms?lang=en", "https://example.com/terms?lang=en", False),
    ],
)
def test_a_repository_page_becomes_its_raw_file(page, raw, moving):
    assert (raw_url(page), raw_url(raw), is_moving(page)) == (raw, raw, moving)


SEGMENT = st.from_regex(r"[a-v][a-z0-9_-]{0,5}", fullmatch=True)


@given(st.sampled_from(["github.com/{}/{}/blob", "gitlab.com/{}/{}/-/blob"]), st.lists(SEGMENT, min_size=4, max_size=6))
def test_a_raw_file_leads_back_to_its_page(form, parts):
    page = f"https://{form.format(*parts[:2])}/{'/'.join(parts[2:])}"
    assert page_url(raw_url(page)) == page
    assert page_url(page) is None


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://raw.githubusercontent.com/a/b/main/docs/Licence.md", True),
        ("http://raw.githubusercontent.com/a/b/main/LICENSE", False),
        ("https://raw.githubusercontent.com:8443/a/b/main/LICENSE", False),
        ("https://raw.githubusercontent.com.acme.example/a/b/main/LICENSE", False),
        ("https://raw.githubusercontent.com/a/license/main/keys.json?license", False),
        ("https://raw.githubusercontent.com/a/b/main/LICENSE%2F..%2Fkeys.json", False),
    ],
)
def test_the_token_is_only_for_licence_files_on_github(url, sent):
    token = GitHubToken(FetchSettings(github_token="ghp_test"))
    assert token.headers_for(httpx.URL(url)) == ({"Authorization": "Bearer ghp_test"} if sent else {})
    assert GitHubToken(FetchSettings(github_token="ghp\r\nX: y")).headers_for(httpx.URL(url)) == {}
