import csv
import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from licensestream.web.browser.clause import highlighted
from tests.support.seed import EULA, MARKUP, MARKUP_NAME, Seed
from tests.support.site import serving

ATOM = {"": "http://www.w3.org/2005/Atom"}
LOCK = json.dumps({"version": 1, "dependencies": {"net8.0": {"Acme.Grid": {"type": "Direct", "resolved": "2.0.0"}}}})


def packages(page):
    return re.findall(r'class="lead"><a href="/packages/([^"?]+)', page.text)


def test_search_matches_a_part_in_any_case(site):
    assert packages(site.get("/search?q=+aCME.gr")) == ["Acme.Grid", "Acme.Grid.Export"]
    assert packages(site.get("/search?q=%25")) == packages(site.get("/search?q=acme_grid")) == []


def test_search_takes_a_version_or_a_purl(site):
    assert site.get("/search?q=Acme.Grid@2.0").headers["Location"] == "/packages/Acme.Grid?version=2.0.0"
    assert "No imported licence database" in site.get("/search?q=pkg:cargo/serde@1.0.0").text


def test_a_version_that_is_not_indexed_is_not_called_unknown(site):
    known, absent = site.get("/packages/Acme.Grid?version=9.0"), site.get("/packages/Absent")
    assert (known.status_code, absent.status_code) == (200, 404)
    assert all('"badge">Not indexed yet' in page.text for page in (known, absent))


def test_empty_filters_are_no_filters(site):
    assert len(packages(site.get("/changes?package=&direction=&since=&until="))) == 3
    assert packages(site.get("/changes?direction=looser")) == ["Acme.Grid.Export"]
    namesake = site.get("/changes?package=pkg:cargo/acme.grid")
    assert packages(namesake) == [] and "for no cargo package" in namesake.text
    assert site.get("/api/v1/changes?package=pkg:npm/acme.grid").json()["changes"] == []


def test_the_feed_is_atom_and_holds_markup_as_text(site):
    entries = ElementTree.fromstring(site.get("/changes.atom?direction=tighter").content).findall("entry", ATOM)
    titles = [entry.findtext("title", namespaces=ATOM).partition(": MIT → ")[0] for entry in entries]
    assert titles == ["Acme.Grid 2.0.0", f"{MARKUP_NAME} 2.0.0"]
    assert all(site.get(entry.find("link", ATOM).get("href")).is_success for entry in entries)


def test_a_check_takes_a_policy_and_can_be_downloaded(site):
    files = {"manifest": ("packages.lock.json", LOCK.encode("utf-16"))}
    assert "<h2>Failed</h2>" in site.post("/check", files=files).text
    policy = ("policy.toml", '[allow]\nclasses = ["proprietary"]')
    assert "<h2>Passed</h2>" in site.post("/check", files=files | {"policy": policy}).text
    saved = site.post("/check", files=files, data={"output": "csv"})
    assert [row["name"] for row in csv.DictReader(saved.content.decode("utf-8-sig").splitlines())] == ["Acme.Grid"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"manifest": ("notes.txt", "hello")}, "Cannot read notes.txt"),
        ({"manifest": ("a.json", LOCK), "policy": ("p.toml", "alow = 1")}, "allow"),
        ({"policy": ("p.toml", 'unknown = "warn"')}, "No file was sent"),
    ],
)
def test_a_bad_upload_is_explained_beside_the_form(site, files, cause):
    page = site.post("/check", files=files)
    assert page.status_code == 422
    assert cause in re.search(r'role="alert">(.*?)</p>', page.text)[1]
    assert 'name="manifest"' in page.text


def test_each_ecosystem_has_pages_and_the_apis_listings_stay_nugets(backend):
    with Seed(backend) as seed:
        seed.add("Grid", "1.0.0", "MIT")
        for ecosystem, name in (("npm", "grid"), ("npm", "@acme/Grid"), ("maven", "com.acme/grid")):
            seed.release(ecosystem, name, "1.0.0+a", "MIT")
            seed.release(ecosystem, name, "2.0.0", file=EULA)
        seed.release("pypi", "grid", "1.0", file="Roses are red.")
    with serving(backend) as site:
        assert packages(site.get("/search?q=Grid"))[:3] == ["pkg%3Anpm%2Fgrid", "pkg%3Apypi%2Fgrid", "Grid"]
        assert [len(packages(site.get(f"/search?q={q}"))) for q in ("grid", "", "acme:gr", "npm")] == [5, 5, 1, 0]
        page = site.get("/search?q=@acme/Grid@2.0.0", follow_redirects=True).text
        assert ("<mark" in page, "1 relicensing" in page, 'href="?version=1.0.0%2Ba"' in page) == (True, True, True)
        for path in ("/", "/changes", "/unknowns"):
            links = re.findall(r'href="(/packages/pkg[^"]+)"', site.get(path).text)
            assert {site.get(link).status_code for link in links} == {200}, path
        leaf = site.get("/api/v1/leaf?purl=pkg:maven/com.acme/grid@2.0.0")
        assert (leaf.text, leaf.headers["Content-Type"].partition(";")[0]) == (MARKUP, "text/plain")

        def counts(query):
            found = site.get(f"/api/v1/changes?{query}").json()["changes"]
            return site.get(f"/api/v1/stats?{query}").json()["versions"]["total"], len(found)

        assert list(map(counts, ("", "ecosystem=npm", "ecosystem=all"))) == [(1, 0), (4, 2), (8, 3)]


def test_pages_of_an_empty_index_and_of_a_long_one(backend):
    with serving(backend) as site:
        for path in ("/", "/search", "/changes", "/changes.atom", "/unknowns", "/check", "/health"):
            assert site.get(path).status_code == 200, path
        with Seed(backend) as seed:
            for number in range(60):
                seed.add(f"P{number:02}", "1.0.0", "MIT")
                seed.add("Long", f"1.{number}.0", "MIT")
        assert 'href="/search?q=p&amp;after=p49"' in site.get("/search?q=p").text
        assert packages(site.get("/search?q=p&after=p49")) == [f"P{number}" for number in range(50, 60)]
        assert "29 more" in site.get("/packages/Long").text
        assert site.get("/packages/Long?every=1").text.count('href="?version=') == 60


@given(st.text("ab.(* \n\t", max_size=30), st.integers(0, 30), st.integers(0, 30))
def test_a_quote_is_found_however_the_text_is_wrapped(text, start, end):
    quote = " ".join(text[start:end].split())
    before, clause, after = highlighted(text, f"{quote}…")
    assert before + clause + after == text
    assert " ".join(clause.split()) == quote
