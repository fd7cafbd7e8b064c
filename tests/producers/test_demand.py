"""Fetching on demand through the registration resource."""

import asyncio
import os

import pytest

from licensestream.producers.nuget.demand import Outcome, Want, fetch_packages
from licensestream.registries.http.client import Http
from licensestream.registries.nuget.registrations import Registration
from tests.support.nuget import FakeNuGet
from tests.support.waiting import eventually


@pytest.fixture
def paged():
    with FakeNuGet(registration_page_size=2) as server:
        os.environ.update(server.environ())
        for major in range(1, 7):
            server.push("Acme.A", f"{major}.0.0", file=f"Terms {major}")
        yield server


def test_it_tells_found_from_not_found_and_publishes_history(log, paged):
    paged.unlist("Acme.A", "6.0.0")
    paged.delete("Acme.A", "1.0.0")
    paged.push("AWSSDK.Core", "1.0.0", expression="MIT")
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
    assert fetch_packages(log.kafka, expected) == expected
    assert sorted(log.versions()) == [("Acme.A", "2.0.0", False), ("Acme.A", "5.0.0", False)]
    assert sorted(event.documents[0].text for event in log.events()) == ["Terms 2", "Terms 5"]


def test_every_version_is_fetched_but_those_at_hand_and_those_unreadable(log, paged):
    paged.push_raw("Acme.A", "7.0.0", b"{")
    every, broken = Want("Acme.A", every=True), Want("Acme.A", "7.0.0")
    outcomes = fetch_packages(log.kafka, [every, broken], have={"acme.a/1.0.0", "acme.a/4.0.0"})
    assert outcomes[every] == Outcome("found", tuple(f"{major}.0.0" for major in range(1, 7)))
    assert outcomes[broken].status == "failed"
    assert sorted(version for _, version, _ in log.versions()) == ["2.0.0", "3.0.0", "5.0.0", "6.0.0"]
    assert len(log.rejects()) == 1


def test_a_failing_server_is_never_taken_for_an_absent_package(log, paged):
    want = Want("Acme.A", "1.0.0")
    for pattern, answer in (
        ("registration", 503),
        ("registration", b"<html>"),
        ("/v3/registration/*/page/*", 404),
        ("leaf", lambda _request: asyncio.Event().wait()),
        ("service", 503),
    ):
        paged.override(pattern, answer)
        outcome = fetch_packages(log.kafka, [want], seconds=0.5)[want]
        assert outcome.status == "failed" and outcome.detail, pattern
        paged.restore(pattern)


def test_it_does_not_fence_the_cursor(log, nuget):
    nuget.push("Acme.A", "1.0.0", expression="MIT")
    with log.following() as run:
        eventually(lambda: run.counts["leaves"])
        fetch_packages(log.kafka, [Want("Acme.A")])
        nuget.push("Acme.A", "2.0.0", expression="MIT")
        eventually(lambda: run.counts["leaves"] == 2)
    assert [live for *_, live in log.versions()] == [True, False, True]


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("0.1.0", ["1.0.0"]),
        ("2.0.0", ["1.0.0", "3.0.0"]),
        ("2.5.0", ["2.0.0", "3.0.0"]),
        ("3.0.0", ["2.0.0", "4.0.0"]),
        ("5.0.0-beta", ["4.0.0", "5.0.0"]),
        ("9.0.0", ["6.0.0"]),
    ],
)
def test_neighbours_are_found_across_pages_without_reading_all(paged, version, expected):
    async def neighbours():
        async with Http() as http:
            registration = Registration(http, f"{paged.base}/v3/registration/", "Acme.A", patient=False)
            return await registration.neighbours(version)

    assert [one.version for one in asyncio.run(neighbours())] == expected
    assert len(paged.requested("/v3/registration/*/page/*")) <= 2
