"""What an event is first published without: late documents, slow links, and a live version's neighbours."""

import asyncio

from licensestream.producers.nuget.refetch import refetch
from licensestream.runtime.kafka.reading import place
from licensestream.runtime.run import Run
from licensestream.schema.topics import Topic
from tests.support.settled import read_settled
from tests.support.waiting import eventually

FLAT = "/v3/flat/*"
LOOPBACK = {"follow_urls": True, "link_allowed_networks": "127.0.0.1/32"}


def states(log):
    return [([d.text for d in event.documents], [miss.state for miss in event.missing]) for event in log.events()]


def test_a_late_file_is_fetched_after_a_restart_and_its_event_stays_live(log, nuget):
    nuget.push("Acme.A", "1.0.0", file="Terms")
    nuget.override(FLAT, 404)
    log.produce(later_retry_seconds=0.2)  # It does not wait for a 404.
    assert states(log) == [([], ["pending"])]

    nuget.restore(FLAT)
    with log.following() as run:
        eventually(lambda: run.counts["retried"])
    assert states(log) == [([], ["pending"]), (["Terms"], [])]
    assert log.events()[-1].live
    assert not log.retries()


def test_retries_back_off_fetch_no_leaf_and_end(log, nuget):
    nuget.push("Acme.A", "1.0.0", file="Terms")
    nuget.override(FLAT, 404)
    with log.following(later_retries=3, later_retry_seconds=0.25) as run:
        eventually(lambda: run.counts["retried"] == 3)
    assert states(log) == [([], ["pending"]), ([], ["failed"])]
    assert "gave up after 4 tries" in log.events()[-1].missing[0].detail
    assert len(nuget.requested("leaf")) == 2
    tries = [request.at for request in nuget.requested("license")[::3]]
    assert len(tries) == 4 and tries[3] - tries[2] > 1
    assert not log.retries()


def test_a_run_with_an_end_sees_a_passing_fault_through_and_passes_over_garbage(log, nuget):
    producer = log.kafka.producer()
    producer.produce(log.kafka.name(Topic.RETRIES), b"{garbage", b"key")
    producer.flush()
    nuget.push("Acme.A", "1.0.0", file="Terms")
    nuget.override(FLAT, 503, times=12)
    log.produce()
    assert states(log) == [([], ["pending"]), (["Terms"], [])]


def test_a_link_host_that_never_answers_does_not_hold_the_catalog_up(log, nuget, site):
    site.override("/*", lambda _request: asyncio.Event().wait())
    for number in range(100):
        nuget.push(f"Acme.Linked{number}", "1.0.0", url=f"{site.base}/terms/{number}")
    nuget.push("Acme.Last", "1.0.0", expression="MIT")

    with log.following(**LOOPBACK, concurrency=2, link_timeout_seconds=3600) as run:
        eventually(lambda: run.counts["leaves"] == 101)
        assert site.requests and all(request.status is None for request in site.requests)

    assert states(log) == [([], ["pending"])] * 100 + [([], [])]
    assert len(log.retries()) == 100


def test_a_slow_link_arrives_in_a_second_event(log, nuget, site):
    async def slowly(_request):
        await asyncio.sleep(0.6)
        return b"Terms"

    site.override("/terms", slowly)
    nuget.push("Acme.A", "1.0.0", url=f"{site.base}/terms")
    log.produce(**LOOPBACK)
    assert states(log) == [([], ["pending"]), (["Terms"], [])]
    assert len(site.requests) == 1


def test_refetch_fills_in_documents_and_publishes_only_what_differs(log, nuget, site):
    site.override("/terms", b"Terms")
    nuget.push("Acme.A", "1.0.0", url=f"{site.base}/terms")
    nuget.push("Acme.B", "1.0.0", file="Other terms")
    log.produce()
    log.configure(**LOOPBACK)
    nuget.requests.clear()

    refetch(
        log.kafka, log.settings, [place(message) for message in read_settled(log.kafka, Topic.LEAVES)], Run("refetch")
    )

    assert states(log) == [([], ["not_followed"]), (["Other terms"], []), (["Terms"], [])]
    assert not nuget.requested("leaf")


def test_a_live_version_brings_its_neighbours_as_history(log, nuget):
    for version in ("1.0.0", "1.9.0", "10.0.0", "11.0.0"):
        before = nuget.push("Acme.A", version, file=f"Terms {version}")
    nuget.push("Acme.A", "2.0.0", expression="MIT")
    nuget.push("Acme.B", "1.0.0", expression="MIT")
    nuget.push("Acme.B", "2.0.0", expression="MIT")

    log.produce(since=before.commit)

    assert log.versions() == [
        ("Acme.A", "1.9.0", False),
        ("Acme.A", "10.0.0", False),
        ("Acme.A", "2.0.0", True),
        ("Acme.B", "1.0.0", True),
        ("Acme.B", "2.0.0", True),
    ]
    assert states(log)[0] == (["Terms 1.9.0"], [])
    assert len(nuget.requested("leaf")) == 5


def test_neighbours_follow_later_when_the_registration_fails(log, nuget):
    before = nuget.push("Acme.A", "1.0.0", expression="MIT")
    nuget.push("Acme.A", "2.0.0", expression="MIT")
    nuget.override("registration", 503, times=6)
    log.produce(since=before.commit)
    assert log.versions() == [("Acme.A", "2.0.0", True), ("Acme.A", "1.0.0", False)]
    assert not log.retries()
