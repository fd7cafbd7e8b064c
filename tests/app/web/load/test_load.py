"""The server under load, and its client when the server is busy or slow."""

import asyncio
import socket
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from email.utils import formatdate

import pytest
from structlog.testing import capture_logs

from licensestream.queries.answers.opening import open_answers
from licensestream.queries.answers.remote import RemoteAnswers
from licensestream.queries.answers.settings import ClientSettings
from licensestream.schema.errors import Refused, Unavailable
from licensestream.web import app
from licensestream.web.load.lanes import SMALL_BYTES, Busy, Lanes
from tests.support import loopback
from tests.support.config import config
from tests.support.site import serving
from tests.support.waiting import eventually

LARGE = {"purls": [f"pkg:nuget/Absent.Number{number}@1.0.0" for number in range(5000)]}
WAITING = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'tallies'::regclass"


@pytest.fixture
def impatient(module_backend, sample, monkeypatch):
    """Its requests wait for their turn, or for a connection, a fifth of a second at most."""
    monkeypatch.setattr("licensestream.web.load.admission.Lanes", lambda: Lanes(wait_seconds=0.2, work_seconds=60))
    monkeypatch.setattr("licensestream.web.load.pool._LEND_SECONDS", 0.2)
    app._logged.clear()
    with serving(module_backend) as site:
        yield site


def test_large_requests_are_told_that_it_is_busy_while_small_ones_and_probes_get_through(impatient, db):
    with ThreadPoolExecutor(50) as clients, capture_logs() as logs:
        with db.transaction():
            db.execute("LOCK not_found")  # Only a version that the index lacks needs it.
            sent = [clients.submit(impatient.post, "/api/v1/verdicts", json=LARGE) for _ in range(50)]
            eventually(lambda: sum(one.done() for one in sent) == 48)
            assert [impatient.get(path).status_code for path in ("/healthz", "/readyz", "/api/v1/stats")] == [200] * 3
        answers = [one.result() for one in sent]
    refused = [one for one in answers if one.status_code != 200]
    assert {(one.status_code, "busy" in one.text, one.headers["Retry-After"].isdecimal()) for one in refused} == {
        (503, True, True)
    }
    assert (len(refused), ["busy" in line["detail"] for line in logs]) == (48, [True])


def test_with_every_connection_in_use_it_is_busy_and_postgres_is_not_blamed(impatient, db):
    with ThreadPoolExecutor(20) as clients, db.transaction():
        db.execute("LOCK tallies")

        def is_drained():
            clients.submit(impatient.get, "/api/v1/stats")
            return db.execute(WAITING).rowcount == 12

        eventually(is_drained)
        response = impatient.get("/api/v1/stats")
        assert (response.status_code, "busy" in response.text, impatient.get("/healthz").status_code) == (
            503,
            True,
            200,
        )


def test_the_smallest_goes_first_and_one_that_waits_for_a_registry_makes_room():
    async def run():
        lanes, order, release = Lanes(working=1, work_seconds=0.02, open_at_once=2, wait_seconds=5), [], asyncio.Event()

        async def request(size):
            async with lanes.turn(SMALL_BYTES + size):
                order.append(size)
                await release.wait()

        tasks = [asyncio.create_task(request(size)) for size in (5, 9, 7, 8)]
        await asyncio.sleep(0.2)
        held = list(order)
        tasks.pop().cancel()
        release.set()
        await asyncio.gather(*tasks)
        with pytest.raises(Busy):
            async with replace(lanes, waiting=0).turn(SMALL_BYTES + 1):
                pass
        return held, order

    assert asyncio.run(run()) == ([5, 7], [5, 7, 9])


def test_a_body_of_empty_values_is_refused_before_it_is_parsed(site):
    chunks = iter([b'{"purls":[', *[b"{}," * 100_000] * 100, b"{}]}"])
    tracemalloc.start()
    try:
        response = site.post("/api/v1/verdicts", content=chunks, headers={"Content-Type": "application/json"})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (response.status_code, "20,000 values" in response.text, peak < 20e6) == (422, True, True)


def test_probes_need_no_token_and_tell_nothing(module_backend):
    away = replace(module_backend, database_url="postgresql://127.0.0.1:1/none")
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setattr("licensestream.web.load.pool._LEND_SECONDS", 0.2)
        sites = [stack.enter_context(serving(one, token="sesame")) for one in (module_backend, away)]
        answers = [site.get(path) for site in sites for path in ("/livez", "/readyz")]
    assert [(one.status_code, one.content) for one in answers] == [(200, b"")] * 3 + [(503, b"")]


def test_the_client_waits_while_the_server_is_busy_but_not_through_an_outage():
    replies = [
        (503, b'{"detail":"The server is busy."}', {"Retry-After": "0"}),
        (429, b"Slow down", {"Retry-After": formatdate(0, usegmt=True)}),
        (200, b'{"overrides": []}', {}),
        (503, b'{"detail":"Postgres is not answering."}', {"Retry-After": "5"}),
    ]
    with loopback.serving(lambda *_: replies.pop(0)) as url, RemoteAnswers(url, False) as client:
        assert client.evidence_overrides() == []
        with pytest.raises(Unavailable, match="Postgres"):
            client.evidence_overrides()


def test_the_client_gives_up_on_a_server_that_drips(monkeypatch):
    monkeypatch.setattr("licensestream.queries.answers.client.PATIENCE_SECONDS", 0.3)
    ended = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:

        def drip():
            with listener.accept()[0] as connection:
                connection.sendall(b"HTTP/1.1 200 OK\r\nX: ")
                while not ended.wait(0.05):
                    connection.sendall(b"x")

        thread.submit(drip)
        with RemoteAnswers(f"http://127.0.0.1:{listener.getsockname()[1]}", False) as client:
            with pytest.raises(Unavailable, match="no whole answer"):
                client.evidence_overrides()
            ended.set()


def test_a_token_may_end_in_a_new_line_and_is_never_shown(module_backend, sample):
    with (
        serving(module_backend, token="hunter22\n") as site,
        open_answers(config(server=site.base_url, offline=True, token=" hunter22\r\n")) as answers,
    ):
        assert answers.verdicts(["Acme.Grid@1.0"])[0].license == "MIT"
    for name in ("token", "write_token"):
        with pytest.raises(Refused, match="line break") as refused:
            config(**{name: "hunter22\nmore"}).get(ClientSettings)
        assert "hunter22" not in str(refused.value)
