"""Fetching on demand through the registration resource."""

import asyncio

import pytest

from licensestream.producers.nuget.demand import Outcome, Want, fetch_packages
from tests.support.nuget import with_six_versions
from tests.support.waiting import eventually


@pytest.fixture
def nuget():
    with with_six_versions() as server:
        yield server


def test_it_tells_found_from_not_found_and_publishes_history(log, nuget):
    nuget.unlist("Acme.A", "6.0.0")
    nuget.delete("Acme.A", "1.0.0")
    nuget.push("AWSSDK.Core", "1.0.0", expression="MIT")
    absent = Outcome("not_found")
    expected = {
        Want("ACME.a", "2.0"): Outcome("found", ("2.0.0",)),
        Want("Acme.A", "2.0.0.0+build"): Outcome("found", ("2.0.0",)),
        Want("Acme.A"): Outcome("found", ("5.0.0",)),
        Want("Acme.A", "1.0.0"): absent,
        Want("Acme.A", "2.5.0"): absent,
        Want("Acme.A", "latest"): absent,
        Want("Acme.None", every=True): absent,
        Want("AWSSD\u212a.Core"): absent,
        Want(".."): absent,
    }
    assert fetch_packages(log.kafka, log.settings, expected) == expected
    assert sorted(log.versions()) == [("Acme.A", "2.0.0", False), ("Acme.A", "5.0.0", False)]
    assert sorted(event.documents[0].text for event in log.events()) == ["Terms 2", "Terms 5"]


def test_every_version_is_fetched_but_those_at_hand_and_those_unreadable(log, nuget):
    nuget.push_raw("Acme.A", "7.0.0", b"{")
    every, broken = Want("Acme.A", every=True), Want("Acme.A", "7.0.0")
    outcomes = fetch_packages(log.kafka, log.settings, [every, broken], have={"acme.a/1.0.0", "acme.a/4.0.0"})
    readable = tuple(f"{major}.0.0" for major in range(1, 7))
    assert outcomes[every] == Outcome("found", readable, "1 of its versions could not be read")
    assert outcomes[broken].status == "failed"
    assert sorted(version for _, version, _ in log.versions()) == ["2.0.0", "3.0.0", "5.0.0", "6.0.0"]
    assert len(log.rejects()) == 1


def test_a_failing_server_is_never_taken_for_an_absent_package(log, nuget):
    want = Want("Acme.A", "1.0.0")
    for pattern, answer in (
        ("registration", 503),
        ("registration", b"<html>"),
        ("/v3/registration/*/page/*", 404),
        ("leaf", lambda _request: asyncio.Event().wait()),
        ("service", 503),
    ):
        nuget.override(pattern, answer)
        outcome = fetch_packages(log.kafka, log.settings, [want], seconds=0.5)[want]
        assert outcome.status == "failed" and outcome.detail, pattern
        nuget.restore(pattern)


def test_it_does_not_fence_the_cursor(log, nuget):
    with log.following() as run:
        eventually(lambda: run.counts["leaves"] == 6)
        fetch_packages(log.kafka, log.settings, [Want("Acme.A")])
        nuget.push("Acme.A", "7.0.0", expression="MIT")
        eventually(lambda: run.counts["leaves"] == 7)
    assert [live for *_, live in log.versions()][5:] == [True, False, True]
