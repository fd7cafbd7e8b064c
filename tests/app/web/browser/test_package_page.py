import unicodedata
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect
from psycopg.types.json import Jsonb

from licensestream.queries.answers import fetch_log
from licensestream.schema.cursors import LIVE_CURSOR
from licensestream.schema.identity.ecosystems import ecosystem_of
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.timestamps import BEGINNING, now, pad
from licensestream.web.browser.clause import highlighted
from licensestream.web.rendering import package_address
from tests.support.seed import EULA, MIT, Seed


@pytest.fixture
def read_catalog(db):
    def read(start, position):
        db.execute("DELETE FROM cursors")
        record = {"kind": "catalog", "start": start, "position": position}
        db.execute("INSERT INTO cursors VALUES (%s, %s)", [LIVE_CURSOR, Jsonb(record)])

    yield read
    db.execute("DELETE FROM cursors")


def test_latest_and_an_exact_relicensing_are_said_only_of_a_whole_package(page, db, read_catalog):
    def seen():
        page.goto("/packages/Acme.Grid")
        return [page.inner_text(one).split("\n")[0].strip() for one in ("#verdict .badge", ".relicensed")]

    read_catalog(pad("2024-01-01"), now())
    assert seen() == ["Newest indexed", "Relicensed between 1.10.0 and 2.0.0 Tighter"]
    expect(page.locator("#extent")).to_contain_text("may be only part of the package")
    page.goto("/packages/Silent")
    assert "relicensing" not in page.inner_text(".intro")
    page.goto("/changes?package=Acme.Grid")
    expect(page.locator("tbody tr")).to_contain_text("or an earlier version")
    expect(page.locator("#extent")).to_contain_text("catalog listed from 2024-01-01 00:00 UTC")

    read_catalog(BEGINNING, pad("2025-01-01"))
    assert seen() == ["Newest indexed", "Relicensed in 2.0.0 Tighter"]
    expect(page.locator("#extent")).to_contain_text("Known up to 2025-01-01")

    db.execute(
        """
        INSERT INTO runs (id, stage, host, pid, status, started_at, heartbeat_at, checked_at, counts, done, total,
                          watermark)
        VALUES (gen_random_uuid(), 'produce-nuget', '', 0, 'finished', now(), now(), now(), '{}', 1, 1, %s)
        """,
        [pad("2025-01-01")],
    )  # The producer has just found no later commit.
    assert seen() == ["Latest", "Relicensed in 2.0.0 Tighter"]
    for path in ("/?ecosystem=nuget", "/changes?ecosystem=nuget&package=Acme.Grid", "/packages/Silent"):
        page.goto(path)
        expect(page.locator("#extent, .earlier")).to_have_count(0)
    expect(page.locator(".intro")).to_contain_text("no relicensing")


def test_a_whole_fetch_is_remembered_and_carried_on_by_the_catalog(page, db, read_catalog):
    fetch_log.remember(db, [], [Wanted(ecosystem_of("nuget"), "Linked.Two", None)], every=True)
    db.execute("UPDATE listings SET checked_at = '2024-06-01Z' WHERE package = 'linked.two'")
    fetch_log.remember(db, [], [], every=True)
    read_catalog(pad("2024-07-01"), now())
    page.goto("/packages/Linked.Two")
    expect(page.locator("#extent")).to_contain_text("Known up to 2024-06-01")
    read_catalog(pad("2024-05-01"), now())
    page.reload()
    expect(page.locator("#verdict .badge").first).to_have_text("Latest")


@pytest.mark.parametrize(("ecosystem", "name"), [("npm", "gappy"), ("pypi", "gappy"), ("maven", "org.gappy/gappy")])
def test_a_tracked_package_is_known_by_the_versions_that_its_registry_listed(page, index, db, ecosystem, name):
    wanted = Wanted(ecosystem_of(ecosystem), name, None)
    with Seed(index) as seed:
        seed.release(ecosystem, name, "1.0.0", "MIT")
        seed.release(ecosystem, name, "3.0.0", file=EULA)
    row = [wanted.key.stored, ecosystem, datetime.now(UTC) - timedelta(days=1), ["1.0.0", "2.0.0", "3.0.0"]]
    db.execute("INSERT INTO tracked VALUES (%s, %s, %s, true, %s, now())", row)
    page.goto(package_address(wanted.reference))
    expect(page.locator("#extent")).to_contain_text("lacks 1 of the versions")
    expect(page.locator(".relicensed")).to_contain_text("between 1.0.0 and 3.0.0")

    db.execute("UPDATE tracked SET versions = '{1.0.0,3.0.0}' WHERE package = %s", row[:1])
    assert "has the whole package" in page.reload().text()
    db.execute("UPDATE tracked SET error = 'HTTP 500' WHERE package = %s", row[:1])
    assert "Known up to" in page.reload().text()


def test_the_rest_is_fetched_at_a_click(open_page, asking_site, index, registry):
    with Seed(index) as seed:
        seed.add("Old.Only", "1.0.0", "MIT")
    for version, licence in (("1.0.0", "MIT"), ("2.0.0", "BUSL-1.1"), ("3.0.0", "BUSL-1.1")):
        registry.push("Old.Only", version, expression=licence)
    page = open_page(asking_site)
    page.goto("/packages/Old.Only")
    page.get_by_role("button", name="Fetch the rest from nuget.org").click(timeout=120_000)
    expect(page.locator(".intro")).to_contain_text("whole package: 3 versions, with 1 relicensing")
    expect(page.locator(".relicensed")).to_have_text("Relicensed in 2.0.0 Tighter")


LIMIT = "Use is for non-commercial purposes only."
TEXTS = {
    "Accented": unicodedata.normalize("NFD", f"{MIT}\n\nThe Café edition is for non-commercial use only."),
    "Commented": "/*\n * Acme Terms\n *\n * You may use the software for\n * non-commercial use only.\n */\n",
    "Far": "Acme Terms\n\n" + " " * 210_000 + f"\n\n{LIMIT}\n",
}


def test_the_marked_clause_is_the_quoted_one(page, site, index):
    with Seed(index) as seed:
        for name, text in TEXTS.items():
            seed.add(f"Clause.{name}", "1.0.0", file=text)
    for name in TEXTS:
        page.goto(f"/packages/Clause.{name}")
        quote = site.get(f"/api/v1/verdicts?purl=Clause.{name}").json()["evidence"]["quote"]
        assert page.inner_text("mark").replace("*", "").split() == quote.replace("*", "").split(), name


def test_the_same_words_inside_another_sentence_are_not_marked():
    text = f"It is untrue that {LIMIT}\n\n2. {LIMIT}\n"
    assert highlighted(text, LIMIT) == (f"It is untrue that {LIMIT}\n\n2. ", LIMIT, "\n")
