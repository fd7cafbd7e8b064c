import json

import pytest
from playwright.sync_api import expect, sync_playwright

from licensestream.web.rendering import package_address
from tests.support import chromium
from tests.support.seed import MARKUP, MARKUP_NAME, Seed

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium.find())


@pytest.fixture
def page(browser, site):
    """It fails the test if a script runs or breaks, the content security policy is hit, or another host is asked."""
    page, faults, origin = browser.new_page(base_url=str(site.base_url)), [], str(site.base_url)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def lock_file(**versions):
    listed = {name.replace("_", "."): {"type": "Direct", "resolved": version} for name, version in versions.items()}
    return json.dumps({"version": 1, "dependencies": {"net8.0": listed}})


def test_search_by_keyboard_then_read_why_a_package_was_relicensed(page):
    page.goto("/")
    page.keyboard.press("/")
    page.keyboard.type("acme.g")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Acme.Grid", exact=True).press("Enter")
    expect(page.locator(".relicensed")).to_have_text("Relicensed in 2.0.0 Tighter")
    expect(page.locator("#verdict")).to_contain_text("Proprietary")
    expect(page.get_by_role("region", name="Licence text").locator("mark")).to_contain_text("non-commercial use only")
    page.locator(".chips").get_by_role("link", name="1.10.0").click()
    expect(page.locator("#verdict")).to_contain_text("Declares MIT")


def test_a_lock_file_is_chosen_or_dropped(page):
    page.goto("/check")
    content = lock_file(Acme_Grid="2.0.0", Acme_Grid_Export="2.0.0").encode()
    page.set_input_files("[name=manifest]", {"name": "packages.lock.json", "mimeType": "text/plain", "buffer": content})
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.get_by_role("heading", name="Failed")).to_be_visible()
    expect(page.locator("#packages tbody tr").first).to_contain_text("Nearest version that passes: 1.10.0")

    dropped = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'other.json')); return data; }",
        lock_file(Acme_Grid="1.10.0"),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    expect(page.get_by_role("heading", name="Passed")).to_be_visible()


def test_markup_stays_text_and_every_page_fits_a_phone(page, module_backend):
    with module_backend.database() as db:
        db.execute("INSERT INTO rejects VALUES (%(m)s, %(m)s, %(m)s, %(m)s, now(), 0)", {"m": MARKUP})
    page.set_viewport_size({"width": 360, "height": 700})
    paths = ["/", "/search?q=%3Devil", "/changes", "/unknowns", "/health", "/packages/Scripted?version=1.0.0"]
    for path in [*paths, "/packages/Scripted", package_address(MARKUP_NAME)]:
        response = page.goto(path)
        assert "default-src 'none'" in response.headers["content-security-policy"]
        assert MARKUP in page.inner_text("main"), path
        assert page.locator("main img, main script, a[href^='javascript' i]").count() == 0, path
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, path
    assert page.title().startswith(MARKUP_NAME)
    assert "\u202e" not in page.inner_text(".text")
    assert "<script>alert(2)</script>" in page.inner_text(".text")


def test_the_overview_shows_verdicts_as_they_arrive(page, module_backend):
    page.goto("/")
    with Seed(module_backend) as seed:
        seed.add("Just.Published", "1.0.0", "MIT")
    expect(page.locator("#arrivals tbody tr").first).to_contain_text("Just.Published 1.0.0")
