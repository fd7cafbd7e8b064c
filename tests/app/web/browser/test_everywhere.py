"""What holds on every page, and on those of errors."""

import pytest
from playwright.sync_api import expect

from licensestream.queries.sample import mark_as_sample
from licensestream.web.browser.advice import for_browser
from licensestream.web.rendering import package_address
from tests.support.seed import MARKUP, MARKUP_NAME


def test_markup_stays_text_and_every_page_fits_a_phone(page, db):
    db.execute("INSERT INTO rejects VALUES (%(m)s, %(m)s, %(m)s, %(m)s, now(), 0)", {"m": MARKUP})
    page.set_viewport_size({"width": 360, "height": 700})
    paths = ["/search?q=evil", "/changes?until=2021-01-01", "/unknowns", "/health", "/packages/Scripted?version=1.0.0"]
    for path in ["/", "/check", *paths, "/packages/Scripted", package_address(MARKUP_NAME)]:
        response = page.goto(path)
        assert "default-src 'none'" in response.headers["content-security-policy"]
        assert path in ("/", "/check") or MARKUP in page.inner_text("main"), path
        assert page.locator("main img, main script, a[href^='javascript' i]").count() == 0, path
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, path
    assert page.title().startswith(MARKUP_NAME)
    assert "\u202e" not in page.inner_text(".text")
    assert "<script>alert(2)</script>" in page.inner_text(".text")


def test_the_demo_says_on_every_page_that_it_is_a_sample(page, site, home):
    page.goto("/")
    expect(page.get_by_role("note")).to_have_count(0)
    mark_as_sample(home, "licensestream demo")
    try:
        for path in ("/", "/search", "/packages/Silent", "/changes", "/projects", "/check", "/nowhere", "/unknowns"):
            page.goto(path)
            expect(page.get_by_role("note")).to_contain_text("sample, not nuget.org")
        expect(page.locator(".command code").first).to_contain_text("licensestream demo override add --url")
        assert "sample</title>" in site.get("/changes.atom").text
    finally:
        (home / "SAMPLE").unlink()


def test_an_error_leads_on(page):
    assert page.goto("/changes?since=never").status == 422
    page.get_by_role("link", name="All relicensings").click()
    expect(page.get_by_role("heading", name="Relicensings")).to_be_visible()
    assert page.goto("/nowhere").status == 404
    page.get_by_label("Find a package").fill("puzzle")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("link", name="Puzzle")).to_be_visible()


def test_an_error_from_below_gives_no_advice_on_flags(page):
    page.goto("/check")
    for name, file, content in (("manifest", "requirements.txt", b"a==1"), ("policy", "empty.toml", b"\n")):
        page.set_input_files(f"[name={name}]", {"name": file, "mimeType": "text/plain", "buffer": content})
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.get_by_role("alert")).to_have_text("Cannot use the policy: it is empty. Remove it.")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (
            "Could not fetch A: HTTP 500. Try again, or use --offline to answer.",
            "Could not fetch A: HTTP 500. Try again.",
        ),
        ("It is no index. Set LICENSESTREAM_NUGET_INDEX to one.", "It is no index. Whoever runs this server can help."),
        ("It took 5 seconds (LICENSESTREAM_X_SECONDS). Try again.", "It took 5 seconds. Try again."),
        ("The leaf is over 9 MB, set by LICENSESTREAM_MAX_LEAF_MB.", "The leaf is over 9 MB."),
        ("It is loose. Run `gradle dependencies --write-locks`.", None),
        ("Line 2 has --frob, which is no option.", None),
    ],
)
def test_advice_for_a_terminal_is_dropped_and_the_cause_kept(message, shown):
    assert for_browser(message) == (shown or message)
