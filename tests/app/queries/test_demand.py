import json
from contextlib import nullcontext

import pytest

from licensestream.queries.answers import awaiting
from licensestream.queries.answers.demand import Demand
from licensestream.queries.answers.local import LocalAnswers
from licensestream.queries.answers.remote import RemoteAnswers
from licensestream.schema.cursors import LIVE_CURSOR
from licensestream.schema.errors import Unavailable
from licensestream.schema.rules import Override
from licensestream.schema.timestamps import BEGINNING, now
from tests.support.config import configured
from tests.support.nuget import FakeNuGet
from tests.support.seed import EULA, MIT
from tests.support.site import serving
from tests.support.topics import pipeline_running


@pytest.fixture(scope="module")
def nuget():
    with FakeNuGet() as fake:
        yield fake


@pytest.fixture(scope="module")
def module_backend(module_backend, nuget, tmp_path_factory):
    """With the stream and the sink running."""
    with pipeline_running(configured(module_backend, nuget.environ(), home=tmp_path_factory.mktemp("home"))) as backend:
        yield backend


@pytest.fixture
def answers(module_backend, nuget, db):
    nuget.requests.clear()
    return LocalAnswers(module_backend.kafka, lambda: nullcontext(db), Demand(module_backend))


def five_minutes_pass(db):
    for table in ("not_found", "listings"):
        db.execute(f"UPDATE {table} SET checked_at = checked_at - interval '5 minutes'")


def test_lookup_answers_on_an_empty_index_with_nothing_running(cli):
    with FakeNuGet() as nuget:
        nuget.push("Acme.Grid", "2.0.0", file=EULA)
        result = cli("lookup", "--json", "--text", "acme.grid@2.0", "Absent@1.0", env=nuget.environ())
    known, absent = map(json.loads, result.stdout.splitlines())
    assert (known["name"], known["classification"], known["text"].strip()) == ("Acme.Grid", "proprietary", EULA.strip())
    assert (absent["unknown_reason"], absent["flags"]) == ("not_found", [])


def test_what_nuget_lacks_is_remembered_for_five_minutes(answers, nuget, db):
    assert answers.verdicts(["Late@1.0.0-RC"])[0].unknown_reason == "not_found"
    nuget.push("Late", "1.0.0-rc", expression="MIT")
    nuget.requests.clear()
    assert answers.verdicts(["late@1.0-rc"])[0].flags == ()
    assert nuget.requests == []
    five_minutes_pass(db)
    assert answers.verdicts(["Late@1.0.0-RC"])[0].license == "MIT"


def test_an_old_version_in_the_index_is_not_taken_for_the_latest(answers, nuget, db):
    nuget.push("Moved", "1.0.0", expression="MIT")
    nuget.push("Moved", "2.0.0", expression="BUSL-1.1")
    assert answers.verdicts(["Moved@1.0.0"])[0].license == "MIT"
    assert answers.verdicts(["Moved"])[0].license == "BUSL-1.1"
    nuget.requests.clear()
    answers.verdicts(["Moved"])
    assert nuget.requests == []

    five_minutes_pass(db)
    with db.transaction(force_rollback=True):  # A producer that has the whole catalog makes asking needless.
        db.execute("INSERT INTO cursors VALUES (%s, %s)", [LIVE_CURSOR, json.dumps({"start": BEGINNING})])
        db.execute(
            "INSERT INTO runs VALUES (gen_random_uuid(), 'produce-nuget', '', 0, 'running', now(), now(), now(), "
            "NULL, '{}', 5, 5)"
        )
        answers.verdicts(["Moved"])
    assert nuget.requests == []


def test_histories_are_fetched_together_and_once(answers, nuget):
    for name, version in [("Long", "1.0.0"), ("Long", "1.10.0"), ("Long", "1.2.0"), ("Short", "1.0.0")]:
        nuget.push(name, version, expression="MIT")
    answers.verdicts(["Long@1.2.0"])
    found = answers.histories(["long", "Nowhere", "Short"])
    assert [[one.version for one in history] for history in found] == [["1.0.0", "1.2.0", "1.10.0"], [], ["1.0.0"]]
    assert len(nuget.requested("leaf")) == 4
    nuget.requests.clear()
    assert answers.histories(["long", "Nowhere", "Short"]) == found
    assert nuget.requests == []


def test_a_private_name_stays_here_and_an_override_answers_for_it(answers, nuget, db):
    nuget.push("Contoso.Billing", "1.0.0", expression="MIT")
    rule = Override(
        id="a", package="contoso.billing", versions="[2,)", license="ISC", author="A", reason="B", created_at=now()
    )
    db.execute("INSERT INTO rules VALUES ('override/a', 99, %s)", [rule.model_dump_json()])
    old, new = answers.verdicts(["Contoso.Billing@1.0", "Contoso.Billing@2.0"], private=["CONTOSO.*"])
    assert (old.flags, new.license, new.signal) == (("private",), "ISC", "override")
    assert nuget.requests == []


def test_an_outage_is_an_error_and_is_not_remembered(answers, nuget, caplog):
    nuget.push("Flaky", "1.0.0", expression="MIT")
    nuget.override("/v3/registration/flaky/*", b"not JSON")
    with pytest.raises(Unavailable, match=r"Flaky@1\.0\.0.*--offline"):
        answers.verdicts(["Flaky@1.0.0"])
    nuget.restore("/v3/registration/flaky/*")
    assert answers.verdicts(["Flaky@1.0.0"])[0].license == "MIT"
    nuget.override("/v3/registration/flaky/*", b"not JSON")
    assert answers.verdicts(["Flaky"])[0].version == "1.0.0"
    assert "Answered without nuget.org" in caplog.text


def test_a_document_that_was_missing_is_asked_for_again(answers, nuget, db):
    nuget.push("Lagging", "1.0.0", file=MIT)
    nuget.override("/v3/flat/lagging/*", 404)
    assert answers.verdicts(["Lagging@1.0.0"])[0].unknown_reason == "fetch_failed"
    nuget.restore("/v3/flat/lagging/*")
    five_minutes_pass(db)
    assert answers.verdicts(["Lagging@1.0.0"])[0].license == "MIT"


def test_a_slow_pipeline_is_not_indexed_yet(module_backend, answers, nuget, monkeypatch):
    nuget.push("Slow", "1.0.0", expression="MIT")
    monkeypatch.setattr(awaiting, "PIPELINE_SECONDS", 0)
    with module_backend.database() as other, other.transaction():
        other.execute("LOCK versions IN SHARE MODE")
        assert answers.verdicts(["Slow@1.0.0"])[0].flags == ("not_indexed",)


def test_the_server_fetches_under_its_limit(module_backend, answers, nuget):
    for number in range(3):
        nuget.push(f"Limited{number}", "1.0.0", expression="MIT")
    with serving(module_backend, web_fetches_per_minute=2) as site:
        assert site.get("/packages/Limited0").status_code == 404
        assert nuget.requests == []
        assert "Declares MIT" in site.post("/packages/Limited0", follow_redirects=True).text
        response = site.post("/api/v1/verdicts", json={"purls": ["Limited1@1.0", "Limited3@1.0", "Limited2@1.0"]})
        config = '<packages><package id="Limited2" version="1.0.0"/></packages>'
        page = site.post("/check", files={"manifest": ("packages.config", config)})
    assert (page.status_code, "limit of fetches" in page.text) == (503, True)
    assert [one["flags"] for one in response.json()["verdicts"]] == [[], [], ["not_indexed"]]
    assert response.headers["Retry-After"].isdecimal()
    assert nuget.requested("/v3/registration/limited2/*") == []


def test_a_client_waits_out_the_servers_limit(module_backend, answers):
    with serving(module_backend, web_fetches_per_minute=30) as site, RemoteAnswers(str(site.base_url), False) as remote:
        verdicts = remote.verdicts([f"Nowhere{number}@1.0" for number in range(32)])
    assert {(one.unknown_reason, one.flags) for one in verdicts} == {("not_found", ())}
