import json
import subprocess
import sys

import pytest

from licensestream.queries.answers.remote import RemoteAnswers
from licensestream.schema.errors import Unavailable
from tests.support.seed import EULA


def test_one_verdict(site):
    found = site.get("/api/v1/verdicts", params={"purl": "pkg:nuget/acme.grid@2.0"}).json()
    assert (found["purl"], found["classification"], found["signal"]) == (
        "pkg:nuget/Acme.Grid@2.0.0",
        "proprietary",
        "file",
    )


def test_not_indexed_differs_from_unknown(site):
    response = site.post("/api/v1/verdicts", json={"purls": ["Silent@1.0.0", "Absent@1.0.0"]})
    found = [(one["unknown_reason"], one["flags"]) for one in response.json()["verdicts"]]
    assert found == [("nothing_declared", []), ("not_found", ["not_indexed"])]
    assert "Retry-After" not in response.headers  # This server never fetches.


def test_paging_meets_every_relicensing_once(site):
    whole = site.get("/api/v1/changes").json()
    pages = [site.get("/api/v1/changes?limit=1").json()]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(site.get("/api/v1/changes", params={"limit": 1, "cursor": cursor}).json())
    assert len(pages) == 3
    assert [change for page in pages for change in page["changes"]] == whole["changes"]


def test_the_other_routes_answer(site):
    assert site.get("/api/v1/stats").json()["versions"]["total"] == 14
    assert len(site.get("/api/v1/versions?name=acme.grid").json()["versions"]) == 4
    assert site.get("/healthz").json() == {"status": "ok"}
    assert "licensestream_" in site.get("/metrics").text


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "verdicts", None, 422, "query.purl: Field required"),
        ("GET", "verdicts?purl=Acme@one", None, 422, "'one' is not a NuGet version"),
        ("GET", "verdicts?purl=a%00", None, 400, "NUL"),
        ("GET", "changes?cursor=nonsense", None, 422, "Start again"),
        ("GET", "changes?since=yesterday", None, 422, "not a date"),
        ("GET", "changes?limit=1001", None, 422, "1000"),
        ("GET", "versions?name=pkg:cargo/serde", None, 422, "Only NuGet"),
        ("GET", "text?purl=Silent@1.0.0", None, 404, "no licence text"),
        ("GET", "nothing", None, 404, "Nothing is at this address"),
        ("DELETE", "verdicts", None, 405, "Not Allowed"),
        ("POST", "verdicts", "{", 422, "not JSON"),
        ("POST", "verdicts", '{"purls": [], "privat": ["A*"]}', 422, "privat"),
        ("POST", "verdicts", '{"purls": ["\\ud800"]}', 422, "names no package"),
        pytest.param("POST", "verdicts", "[" * 10_000, 400, "parsing the body", id="deep"),
        pytest.param("POST", "verdicts", json.dumps({"purls": ["A@1"] * 5001}), 422, "at most 5000", id="many"),
    ],
)
def test_an_error_names_its_cause(site, method, path, body, status, cause):
    response = site.request(method, f"/api/v1/{path}", content=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text


def test_json_sent_as_a_form_is_told_which_header_it_lacks(site):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}  # As `curl -d` sends it.
    assert "Content-Type" in site.post("/api/v1/verdicts", content='{"purls": []}', headers=headers).json()["detail"]


def test_lookup_needs_only_the_servers_address(site, sample, bare_cli):
    result = bare_cli("lookup", "--server", site.base_url, "--json", "--raw", "--text", "Acme.Grid@2.0", "Absent@1.0")
    known, absent = map(json.loads, result.stdout.splitlines())
    assert (known["text"].strip(), known["leaf"]) == (EULA.strip(), json.loads(sample.leaves["Acme.Grid@2.0.0"]))
    assert absent["flags"] == ["not_indexed"]
    assert not bare_cli.home.exists()


def test_the_client_splits_what_is_past_a_batchs_limit(site):
    with RemoteAnswers(str(site.base_url), offline=True) as answers:
        verdicts = answers.verdicts([*(f"Absent@{number}" for number in range(5000)), "Acme.Grid@1.0"], ["absent"])
        histories = answers.histories(["Silent"] * 50 + ["Acme.Grid"])
    assert (verdicts[0].flags, verdicts[5000].license) == (("private",), "MIT")
    assert list(map(len, histories)) == [1] * 50 + [4]


def test_a_server_that_is_not_there_is_no_answer():
    with RemoteAnswers("http://127.0.0.1:1", offline=False) as answers, pytest.raises(Unavailable, match="--server"):
        answers.verdicts(["Acme@1.0"])


def test_schemathesis_finds_no_server_error(site, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = ["run", f"{site.base_url}/openapi.json", "--checks", checks, "--max-examples", "12", "--seed", "1"]
    result = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", *command, "--suppress-health-check", "all"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"Tested: {sum(map(len, site.get('/openapi.json').json()['paths'].values()))}" in result.stdout
