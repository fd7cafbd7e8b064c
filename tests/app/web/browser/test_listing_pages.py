"""The overview, search, the feed and the unknowns."""

import subprocess

from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from licensestream.queries import browse
from licensestream.web import pages
from licensestream.web.browser.commands import quoted
from tests.support.seed import Seed


def test_the_overview_refreshes_and_says_that_it_is_partial(page, index):
    page.goto("/")
    expect(page.locator("#extent")).to_contain_text("partial index")
    count = int(page.inner_text(".intro").split()[0])
    with Seed(index) as seed:
        seed.add("Just.Published", "1.0.0", "MIT")
    expect(page.locator("#arrivals tbody tr").first).to_contain_text("Just.Published 1.0.0")
    expect(page.locator(".intro")).to_contain_text(f"{count + 1} versions")


def test_search_by_keyboard_then_read_why_a_package_was_relicensed(page):
    page.goto("/")
    page.keyboard.press("/")
    page.keyboard.type("acme.g")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Acme.Grid", exact=True).press("Enter")
    expect(page.locator("#verdict")).to_contain_text("Proprietary")
    expect(page.get_by_role("region", name="Licence text").locator("mark")).to_contain_text("non-commercial use only")
    page.locator(".chips").get_by_role("link", name="1.10.0").click()
    expect(page.locator("#verdict")).to_contain_text("Declares MIT")


def test_search_looks_inside_names_and_puts_the_best_first(page, index, monkeypatch):
    best_first = ["Json", "@acme/JSON", "Newtonsoft.Json", "JsonPath", "A.JsonLd", "GeoJson"]
    with Seed(index) as seed:
        for name in sorted(best_first):
            seed.release("npm", name, "1.0.0", "MIT") if "@" in name else seed.add(name, "1.0.0", "MIT")
    page.goto("/search?q=json")
    expect(page.locator(".lead a")).to_have_text(best_first)
    expect(page.locator(".lead").first).to_contain_text("Partly known")
    monkeypatch.setattr(browse, "MOST_MATCHES", 3)
    page.reload()
    expect(page.locator(".notice")).to_contain_text("More than 3 names match")


def test_the_feed_links_on_to_its_end(page, monkeypatch):
    monkeypatch.setattr(pages, "_ENTRIES", 2)
    page.goto("/changes?ecosystem=nuget&until=2024-12-01&since=2020-01-01")
    sizes = page.evaluate("""async () => {
        const sizes = [];
        for (let next = document.querySelector(".intro a").href; next; ) {
            const feed = new DOMParser().parseFromString(await (await fetch(next)).text(), "application/xml");
            sizes.push(feed.querySelectorAll("entry").length);
            next = feed.querySelector("link[rel=next]")?.getAttribute("href");
        }
        return sizes;
    }""")
    assert (sum(sizes), sizes[0]) == (page.locator("tbody tr").count(), 2) and sizes[1:]


def words_of(line):
    shell = f"licensestream() {{ printf '%s\\0' \"$@\"; }}; {line}"
    return subprocess.run(["bash", "-c", shell], capture_output=True, check=True).stdout.decode().split("\0")[:-1]


def test_an_unknown_has_a_command_to_copy(open_page, site, index, home):
    url = "https://example.com/it's?a=$(echo b)&c=`echo d`;\\'!"
    with Seed(index) as seed:
        seed.add("Awkward", "1.0.0", url=url)
    page = open_page(site, permissions=["clipboard-read", "clipboard-write"])
    page.goto("/unknowns")
    page.locator(".command", has_text="echo b").get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    decision = ["--license", "SPDX-ID", "--reason", "Read the terms", "--home", str(home)]
    assert words_of(page.evaluate("navigator.clipboard.readText()")) == ["override", "add", "--url", url, *decision]


@given(st.text("a '\"\\\n\t\x1b\u202e\xa0é*~#=-", max_size=12))
def test_a_shell_reads_any_word_back(word):
    assert quoted(word).isprintable()
    assert words_of(f"licensestream {quoted(word)}") == [word]
