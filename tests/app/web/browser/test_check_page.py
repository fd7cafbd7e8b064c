import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from licensestream.schema.errors import Refused
from licensestream.web.browser.draft import pack, unpack
from licensestream.web.load.lanes import Busy, Lanes
from tests.support.gate import lock_file
from tests.support.seed import Seed

POLICY = '[allow]\nclasses = ["open_source", "proprietary"]\n'
BOTH_WAYS = pytest.mark.parametrize("scripts", [True, False])


def choose(page, field="manifest", **files):
    chosen = [{"name": name, "mimeType": "text/plain", "buffer": text.encode()} for name, text in files.items()]
    page.set_input_files(f"[name={field}]", chosen)


def submit(page):
    page.get_by_role("button", name="Check", exact=True).click()


def test_dropped_files_wait_for_the_policy(page):
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    page.goto("/check")
    for name, package in (("a.json", "Acme.Grid@2.0.0"), ("b.json", "Acme.Grid.Export@2.0.0")):
        dropped = page.evaluate_handle(
            "([name, text]) => { const all = new DataTransfer(); all.items.add(new File([text], name)); return all; }",
            [name, lock_file(package)],
        )
        page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    page.fill("#policy_text", POLICY)
    assert posts == []
    submit(page)
    expect(page.get_by_role("status")).to_have_text("2 packages in 2 files (2 allowed).")
    page.fill("#policy_text", "")
    submit(page)
    expect(page.locator("#packages tbody tr").first).to_contain_text("Nearest version that passes: 1.10.0")


@BOTH_WAYS
def test_an_error_keeps_the_form_so_that_the_next_try_keeps_names_in(open_page, asking_site, registry, scripts):
    page = open_page(asking_site, java_script_enabled=scripts)
    page.goto("/check")
    choose(page, **{"a.json": lock_file("Contoso.Billing@1.0.0", "Fabrikam.Core@1.0.0")})
    choose(page, "policy", **{"p.toml": 'private = ["Fabrikam.*"]'})
    page.fill("#private", "Contoso.*\npkg:npm/x")
    registry.requests.clear()
    submit(page)
    expect(page.get_by_role("alert")).to_contain_text("no pattern of names")
    expect(page.locator("#private")).to_have_value("Contoso.*\npkg:npm/x")
    page.fill("#private", "Contoso.*")
    submit(page)
    expect(page.locator("#packages .lead .badge")).to_have_text(["Private", "Private"])
    assert registry.requests == []


@BOTH_WAYS
def test_a_busy_answer_keeps_the_form(open_page, site, monkeypatch, tmp_path, scripts):
    turn = Lanes.turn

    def busy_for_uploads(lanes, size):
        if size:
            raise Busy
        return turn(lanes, size)

    page = open_page(site, java_script_enabled=scripts)
    page.goto("/check")
    files = {"manifest": lock_file("Acme.Grid@2.0.0", "Silent@1.0.0"), "policy": 'private = ["Silent"]'}
    for field, text in files.items():  # A browser's history keeps only files that are on a disk.
        (tmp_path / field).write_text(text)
        page.set_input_files(f"[name={field}]", tmp_path / field)
    page.fill("#private", "Acme.*")
    with monkeypatch.context() as patch:
        patch.setattr(Lanes, "turn", busy_for_uploads)
        submit(page)
        expect(page.get_by_role("alert")).to_contain_text("busy")
    if not scripts:
        expect(page.locator("main")).to_contain_text("Back button")
        page.go_back()
    submit(page)
    expect(page.locator("#packages .lead .badge")).to_have_text(["Private", "Private"])


@BOTH_WAYS
def test_the_report_has_downloads_and_says_why_something_is_unresolved(open_page, site, scripts):
    page = open_page(site, java_script_enabled=scripts)
    page.goto("/check")
    choose(page, **{"a.json": lock_file("Acme.Grid@2.0.0"), "requirements.txt": "flask>=2"})
    choose(page, "policy", **{"p.toml": POLICY})
    submit(page)
    expect(page.locator("#unresolved tbody")).to_contain_text("in requirements.txt")
    expect(page.locator("#unresolved tbody")).to_contain_text("Cause: ")
    saved = {}
    for kind in ("report as JSON", "SBOM as CycloneDX", "SBOM as SPDX", "notices as Text"):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Download {kind}").click()
        saved[download.value.suggested_filename] = Path(download.value.path()).read_text()
    assert list(saved) == ["licences.json", "licences.cdx.json", "licences.spdx.json", "notices.txt"]
    assert all("Acme.Grid" in text for text in saved.values())
    assert json.loads(saved["licences.json"])["packages"][0]["allowed"]


def test_a_package_from_a_companys_registry_gets_no_namesakes_verdict(page, index, registry):
    with Seed(index) as seed:
        for name in ("billing", "mirrored"):
            seed.release("npm", name, "1.0.0", "MIT")
    places = {"billing": "https://ada:hunter22@registry.example/", "mirrored": f"{registry.base}/npm/"}
    listed = {
        f"node_modules/{name}": {"version": "1.0.0", "resolved": f"{place}{name}/-/{name}-1.0.0.tgz"}
        for name, place in places.items()
    }
    page.goto("/check")
    choose(page, **{"package-lock.json": json.dumps({"lockfileVersion": 3, "packages": {"": {}} | listed})})
    submit(page)
    expect(page.locator(".result")).to_contain_text("Treated as private, being from https://registry.example")
    billing, mirrored = page.locator("#packages tbody tr").all_inner_texts()
    assert ("Denied" in billing, "MIT" in billing, "MIT" in mirrored) == (True, False, True)
    assert "hunter22" not in page.content()


@given(st.lists(st.tuples(st.text(max_size=9), st.binary(max_size=30)), max_size=4))
def test_carried_files_come_back_whole_or_are_refused(files):
    fields = pack(files)
    assert unpack(fields) == files
    with pytest.raises(Refused, match="Choose them again"):
        unpack(["".join(fields)[:-4]])
