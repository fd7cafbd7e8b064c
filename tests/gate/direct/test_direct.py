"""Asking the registry itself, through a cache."""

import asyncio
import json
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from licensestream.cli.ask.lookup import lookup
from licensestream.cli.ask.policy import init_policy
from licensestream.gate.direct.sampling import sampled_history
from licensestream.gate.nearest import nearest
from licensestream.licensing.policy.decisions import Policy
from licensestream.schema.errors import Refused, Unavailable
from tests.support.gate import lock_file, verdict
from tests.support.seed import EULA, MIT

LOCK = {"packages.lock.json": lock_file("Acme.Grid@2.0.0", "Acme.Log@1.0.0", "Acme.Absent@1.0.0")}
LINKS = {"LICENSESTREAM_FOLLOW_URLS": "true", "LICENSESTREAM_LINK_ALLOWED_NETWORKS": "127.0.0.1/32"}


def test_a_second_check_makes_no_request_and_a_damaged_cache_is_filled_again(gate, repository, nuget):
    repository(LOCK)
    report = gate()
    assert [(one["name"], one["license"], one["nearest"]) for one in report["packages"]] == [
        ("Acme.Absent", None, None),
        ("Acme.Grid", "BUSL-1.1", {"version": "1.0.0", "license": "MIT"}),
        ("Acme.Log", "MIT", None),
    ]
    nuget.requests.clear()
    assert (gate(), gate(".", "--offline"), nuget.requests) == (report, report, [])
    for number, file in enumerate(Path("../home/cache").iterdir()):
        file.write_text(["", "[9e99, [{}]]", "7"][number % 3])
    assert {"not_indexed"} == {flag for one in gate(".", "--offline")["packages"] for flag in one["flags"]}
    assert gate() == gate(".", "--cache", "packages.lock.json/x") == report


def test_an_outage_is_no_answer_and_is_not_kept(gate, repository, nuget, monkeypatch):
    monkeypatch.setattr("licensestream.gate.direct.fetching._PATIENCE_SECONDS", 0.1)
    repository(LOCK | {"licensestream.toml": 'unknown = "allow"'})
    nuget.override("*/acme.log/*", 503)
    with pytest.raises(Unavailable, match=r"no answer for pkg:nuget/Acme.Log@1.0.0.*503"):
        gate()
    nuget.restore("*/acme.log/*")
    assert gate.licences()["Acme.Log"] == "MIT"


def test_a_link_that_is_throttled_is_waited_for_and_pending_is_not_kept(gate, repository, nuget, site):
    nuget.push("Acme.Linked", "1.0.0", url=f"{site.base}/terms", files={"LICENSE": MIT})
    repository({"packages.lock.json": lock_file("Acme.Linked@1.0.0")})
    site.override("/terms", EULA.encode())
    site.override("/term?", lambda _: web.Response(status=429, headers={"Retry-After": "1"}), times=2)
    [hasty] = gate(".", "--wait-seconds", "0", "--no-nearest", **LINKS)["packages"]
    [patient] = gate(**LINKS)["packages"]
    assert (hasty["flags"], hasty["allowed"], patient["classification"]) == (["fetch_pending"], False, "proprietary")


def test_lookup_gives_the_latest_listed_with_its_leaf_and_text(gate, nuget):
    for version in ("1.0.0", "2.0.0", "3.0.0"):
        nuget.push("Acme.Terms", version, file=EULA)
    nuget.unlist("Acme.Terms", "3.0.0")
    result = gate.run("acme.terms", "pkg:npm/left-pad@1.0.0", "--json", "--raw", "--text", command=lookup)
    found, other = map(json.loads, result.stdout.splitlines())
    assert (found["purl"], found["leaf"]["version"], found["text"]) == ("pkg:nuget/Acme.Terms@2.0.0", "2.0.0", EULA)
    assert (other["unknown_reason"], other["leaf"]) == ("not_found", None)


def test_init_policy_accepts_todays_failures(gate, repository):
    repository(LOCK | {"a.csproj": '<Project><Import Project="..\\gone [1].props"/></Project>'})
    gate.run("--accept", ".", command=init_policy)
    assert gate()["summary"] == "Passed: 3 packages and 1 unresolved in 2 files (3 excepted, 1 allowed)."


def test_direct_and_a_server_exclude_each_other(gate, repository):
    repository(LOCK)
    with pytest.raises(Refused, match="Drop one"):
        gate(".", "--server", "http://127.0.0.1:1")


@given(st.integers(1, 400), st.data())
def test_a_sample_of_a_history_finds_a_relicensing_in_few_reads(count, data):
    change, used = sorted(data.draw(st.lists(st.integers(0, count - 1), min_size=2, max_size=2)))
    whole = {f"{n}.0.0": verdict("MIT" if n < change else "BUSL-1.1", version=f"{n}.0.0") for n in range(count)}
    asked, own = [], whole[f"{used}.0.0"]

    async def read(versions):
        asked.extend(versions)
        return [whole[version] for version in versions]

    sample = asyncio.run(sampled_history(own.wanted, list(whole), [own.version], read))
    assert nearest(own, sample, Policy()) == nearest(own, list(whole.values()), Policy())
    assert len(asked) == len(set(asked)) < 45
