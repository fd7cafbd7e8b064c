"""What `check` and `lookup` make of links that are slow, throttled or moved, with no catalog producer."""

import asyncio
import csv
import io
import json

import pytest
from aiohttp import web

from licensestream.queries.extent import extents
from licensestream.schema.identity.ecosystems import NUGET
from tests.pipeline.github import NO_NAME_RESOLVES, RAW, fake_github
from tests.support.gate import lock_file
from tests.support.seed import EULA, MIT
from tests.support.site import serving

TOKEN = "ghp_0123456789secret"


def throttled(seconds):
    return lambda _request: web.Response(status=429, headers={"Retry-After": str(seconds)})


@pytest.fixture
def github(tmp_path):
    """Only for commands that are given its `environ`."""
    (tmp_path / "sitecustomize.py").write_text(NO_NAME_RESOLVES)
    with fake_github(tmp_path) as fake:
        fake.environ["PYTHONPATH"] = tmp_path
        yield fake


def check(run, packages, *options, **more):
    result = run("check", "-", "--json", "--no-nearest", *options, input=lock_file(*packages), check=False, **more)
    assert result.returncode in (0, 1), result.stderr
    result.packages = {entry["name"]: entry for entry in json.loads(result.stdout)["packages"]}
    return result


def test_a_pending_verdict_counts_as_unknown_in_every_format(run, nuget, site, module_backend, db, tmp_path):
    site.override("/pending", throttled(600))
    nuget.push("Pending", "1.0.0", url=f"{site.base}/pending", files={"LICENSE": MIT})
    nuget.push("Pending.Closed", "1.0.0", url=f"{site.base}/pending", files={"LICENSE": EULA})
    nuget.push("Pending.Imported", "1.0.0", url=f"{site.base}/pending")
    db.execute("INSERT INTO license_db_terms VALUES ('MIT', 'open_source', 'MIT', '{}', '{1,0}')")
    db.execute("INSERT INTO license_db_versions VALUES ('nuget', 'pending.imported', '1.0.0', 'MIT')")
    packages = ["Pending@1.0.0", "Pending.Closed@1.0.0", "Pending.Imported@1.0.0"]

    result = check(run, packages)
    assert result.returncode == 1 and "Still pending: 3 of 3 packages." in result.stderr
    assert {(one["classification"], one["license"], one["outcome"]) for one in result.packages.values()} == {
        ("unknown", None, "denied")
    }
    assert len(site.requested("/pending")) == 1  # The wait does not forget what the host asked for.

    (tmp_path / "lenient.toml").write_text('unknown = "warn"')
    lenient = check(run, packages, "--policy", "lenient.toml", "--offline").packages
    assert [lenient[name.partition("@")[0]]["outcome"] for name in packages] == ["warned", "denied", "warned"]

    with serving(module_backend) as server:

        def report(output):
            files = {"manifest": ("lock.json", lock_file("Pending@1.0.0"))}
            return server.post("/check", files=files, data={"output": output})

        assert server.get("/api/v1/verdicts?purl=Pending@1.0.0").json()["license"] == "MIT"
        assert "<h2>Failed</h2>" in report("page").text and "has not been fetched yet" in report("page").text
        assert "| denied | Pending | 1.0.0 | unknown |" in report("markdown").text
        [row] = csv.DictReader(io.StringIO(report("csv").text))
        assert (row["allowed"], row["classification"], row["flags"]) == ("false", "unknown", "fetch_pending")
        assert [one["ruleId"] for one in report("sarif").json()["runs"][0]["results"]] == ["license-unknown"]
        assert "licenses" not in report("cyclonedx").json()["components"][0]


def test_a_first_check_waits_for_every_link_and_sends_the_token_to_github_alone(run, nuget, github):
    for number in range(40):
        nuget.push(f"Linked{number}", "1.0.0", url=f"https://github.com/acme/p{number}/blob/main/LICENSE")
        github.pages[f"{RAW}/acme/p{number}/main/LICENSE"] = MIT
    github.pages[f"{RAW}/acme/p0/main/LICENSE"] = 302, {"Location": "https://acme.example/LICENSE"}
    github.pages["acme.example/LICENSE"] = MIT

    environ = github.environ | {"GITHUB_TOKEN": TOKEN, "LICENSESTREAM_LOG_LEVEL": "debug"}
    result = check(run, [f"Linked{number}@1.0.0" for number in range(40)], env=environ)

    assert result.returncode == 0 and {one["license"] for one in result.packages.values()} == {"MIT"}
    assert "Waiting up to 120 seconds" in result.stderr and "Still pending: 0 of" in result.stderr
    assert {(asked.address.partition("/")[0], asked.authorization) for asked in github.requests} == {
        (RAW, f"Bearer {TOKEN}"),
        ("acme.example", None),
    }
    assert TOKEN not in result.stdout + result.stderr + run("export").stdout


def test_a_renamed_branch_is_found_through_its_page_even_with_a_stale_token(run, nuget, github):
    links = {
        "Renamed": "https://github.com/acme/renamed/blob/master/LICENSE",
        "Renamed.Raw": f"https://{RAW}/acme/renamed/refs/heads/master/LICENSE",
        "Renamed.Hidden": "https://github.com/acme/hidden/blob/master/LICENSE",
        "Renamed.Gone": "https://github.com/acme/gone/blob/master/LICENSE",
    }
    github.pages = {
        "github.com/acme/renamed/blob/master/LICENSE": (302, {"Location": "/acme/renamed/blob/main/LICENSE"}),
        f"{RAW}/acme/renamed/main/LICENSE": lambda asked: (404, {}) if asked.authorization else MIT,
        "github.com/acme/hidden/blob/master/LICENSE": (302, {"Location": "/login"}),
        "github.com/login": MIT,
    }
    for name, link in links.items():
        nuget.push(name, "1.0.0", url=link)

    result = check(run, [f"{name}@1.0.0" for name in links], env=github.environ | {"GITHUB_TOKEN": TOKEN})

    assert [(one["license"], one["unknown_reason"], one["flags"]) for one in map(result.packages.get, links)] == [
        *[("MIT", None, ["moving_branch"])] * 2,
        *[(None, "fetch_failed", [])] * 2,
    ]
    assert "Going on without the GitHub token" in result.stderr and TOKEN not in result.stderr
    assert not any(asked.authorization for asked in github.requests if not asked.address.startswith(RAW))


def test_the_wait_ends_at_the_stated_time(run, nuget, site):
    site.override("/stalled", lambda _request: asyncio.Event().wait())
    nuget.push("Stalled", "1.0.0", url=f"{site.base}/stalled")
    result = check(run, ["Stalled@1.0.0"], "--wait-seconds", "0.5", "--link-timeout-seconds", "3600")
    assert (result.returncode, result.packages["Stalled"]["flags"]) == (1, ["fetch_pending"])
    assert "Waiting up to 0.5 seconds" in result.stderr


def test_a_server_waits_out_a_throttling_host_for_its_client(run, nuget, site, module_backend):
    site.override("/serve?", MIT.encode())
    site.override("/served", throttled(6), times=1)
    nuget.push("Served", "1.0.0", url=f"{site.base}/served")
    with serving(module_backend, web_fetches_per_minute=100) as server:
        result = check(run, ["Served@1.0.0"], "--server", server.base_url)
    assert (result.returncode, [request.status for request in site.requested("/served")]) == (0, [429, 200])


def test_asking_again_keeps_the_document_that_arrived_the_first_time(answers, nuget, site, db):
    site.override("/partial", EULA.encode())
    nuget.push("Partial", "1.0.0", url=f"{site.base}/partial", files={"LICENSE": MIT})
    nuget.override("/v3/flat/partial/*", 404)
    assert "fetch_pending" in answers.verdicts(["Partial@1.0.0"])[0].flags

    nuget.restore("/v3/flat/partial/*")
    site.override("/partial", MIT.encode())
    db.execute("DELETE FROM listings")
    [verdict] = answers.verdicts(["Partial@1.0.0"])
    assert (verdict.classification, "fetch_pending" in verdict.flags) == ("proprietary", False)


@pytest.mark.parametrize("registration_says", [True, False])
def test_a_fetch_on_demand_refreshes_listed(answers, nuget, db, registration_says):
    name = f"Unlisted{registration_says}"

    def without_listed(request):
        index = nuget.documents.at(request.path)
        for item in index["items"][0]["items"]:
            del item["catalogEntry"]["listed"]
        return index

    if not registration_says:
        nuget.override(f"/v3/registration/{name.lower()}/index.json", without_listed)
    first, *_ = [nuget.push(name, f"{major}.0.0", expression="MIT") for major in (1, 2, 3)]
    nuget.unlist(name, "1.0.0")
    assert [one.listed for one in answers.histories([name])[0]] == [False, True, True]

    nuget.unlist(name, "3.0.0")
    db.execute("DELETE FROM listings")
    assert answers.verdicts([name])[0].version == "2.0.0"

    nuget.push(name, "1.0.0", expression="MIT", created=first.commit)
    db.execute("DELETE FROM listings")
    assert [one.listed for one in answers.histories([name])[0]] == [True, True, False]


def test_a_package_with_an_unreadable_leaf_is_not_whole_until_that_is_read(answers, nuget, db):
    package = NUGET.key("Torn")
    nuget.push("Torn", "1.0.0", expression="MIT")
    second = nuget.push("Torn", "2.0.0", expression="BUSL-1.1")
    nuget.override(nuget.leaf_path(second), b"{")
    assert [one.version for one in answers.histories(["Torn"])[0]] == ["1.0.0"]
    assert not extents(db, [package])[package].was_whole

    nuget.restore(nuget.leaf_path(second))
    assert [one.version for one in answers.histories(["Torn"])[0]] == ["1.0.0", "2.0.0"]
    assert extents(db, [package])[package].is_whole


def test_labels_that_overflow_a_32_bit_number_are_in_nugets_order(answers, nuget):
    versions = [f"1.0.0-ci.{part}" for part in ("-1", 2, 2**31 - 1, "1a", "202401011200", 2**31, "9000000000")]
    for version in versions:
        nuget.push("Nightly", version, expression="MIT")
    assert [one.version for one in answers.histories(["Nightly"])[0]] == versions
    assert answers.verdicts(["Nightly"])[0].version == versions[-1]
