"""The fault suite. It has servers of its own to restart. FAULT_SEED changes the dice."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.services import embedded
from licensestream.services.backend import Backend
from licensestream.services.kafka import KafkaServer
from licensestream.services.postgres import PostgresServer
from tests.faults.arena import COMMANDS, Arena
from tests.support.config import config
from tests.support.servers import fresh_backend
from tests.support.topics import leaf, put_override, put_spdx, query, spdx_with, transaction
from tests.support.waiting import eventually

pytestmark = pytest.mark.faults

SEED = int(os.getenv("FAULT_SEED", "0"))
STAGES = ("producer", "stream", "sink")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("servers")


@pytest.fixture(scope="module")
def own_servers(home):
    with embedded.embedded(home, kafka=True, postgres=True, on_start=lambda _: None) as addresses:
        yield addresses


@pytest.fixture
def idle(servers, own_servers, tmp_path):
    with (
        fresh_backend(own_servers) as victim,
        fresh_backend(servers) as reference,
        Arena(victim, reference, tmp_path, load=600, seed=SEED) as arena,
    ):
        yield arena


@pytest.fixture
def arena(idle):
    idle.begin(*COMMANDS)
    idle.check()
    return idle


@pytest.mark.parametrize("name", [*STAGES, "feeds"])
def test_sigkill_twenty_times(arena, name):
    for _ in range(20):
        with arena.under_load():
            arena.kill(name)
        arena.check()


@pytest.mark.parametrize("name", STAGES)
def test_sigstop_past_the_session_timeout(arena, name):
    for replaced in (False, True, True):
        with arena.under_load():
            frozen = arena.stages[name]
            frozen.send_signal(signal.SIGSTOP)
            if replaced:
                arena.start(name)
        with arena.under_load(8):
            pass
        if replaced:
            arena.check()
        with arena.under_load():
            frozen.send_signal(signal.SIGCONT)
        arena.check()
        if replaced:
            frozen.kill()


@pytest.mark.parametrize("server", ["kafka", "postgres"])
def test_a_server_restarts(arena, home, server):
    for crash in (False, True, True):
        with arena.under_load():
            if crash:
                os.kill(embedded.pid(home, server), signal.SIGKILL)
            embedded.stop(home, server)
        with arena.under_load():
            embedded.start(home, server)
        arena.check()


def test_workers_join_and_leave(arena):
    for _ in range(4):
        with arena.under_load():
            joined = [arena.cli.start(name) for name in ("stream", "sink")]
        with arena.under_load(5):
            pass
        with arena.under_load():
            for process in joined:
                process.send_signal(arena.dice.choice([signal.SIGTERM, signal.SIGKILL]))
        arena.check()


def test_a_second_producer_fences_the_first(arena):
    arena.kill("producer")
    first = arena.cli.start("produce", "nuget", stderr=subprocess.PIPE)
    del arena.stages["producer"]
    with arena.under_load(5):
        pass
    arena.check()
    with arena.under_load(5):
        second = arena.start("producer")
    with arena.under_load(5):
        pass
    assert "Traceback" not in first.communicate(timeout=60)[1]
    assert first.returncode == 2 and second.poll() is None
    arena.check()


def test_an_aborted_transaction(arena):
    with arena.under_load(), transaction(arena.victim, abort=True) as send:
        for number in range(500):
            send(*leaf("Aborted", f"1.0.{number}"))
    arena.check()


def test_the_catalog_fails_and_goes_away(arena):
    arena.nuget.fail_rate = 0.2
    with arena.under_load(10):
        pass
    with arena.under_load():
        arena.nuget.fail_rate = 0
    assert arena.nuget.faults_served > 50
    arena.check()
    with arena.under_load():
        arena.nuget.go_away()
    with arena.under_load(60):
        pass
    arena.nuget.come_back()
    arena.check()


def test_a_backfill_a_replay_and_live_events_while_the_rules_change(idle):
    arena, arena.load = idle, 8000
    with arena.under_load(0.1):
        pass
    arena.cli.env["LICENSESTREAM_SINCE"], arena.load = arena.nuget.events[-1].commit, 600
    arena.begin(*(name for name in COMMANDS if name != "feeds"))  # A backfill would not bring what the feeds skip.
    eventually(lambda: query(arena.victim, "SELECT 1 FROM cursors"))
    changes = [
        lambda backend: put_spdx(backend, spdx_with(ISC=False)),
        lambda backend: put_override(backend, "BUSL-1.1", package="Acme.P9"),
        lambda backend: put_override(backend, "MIT", url="https://example.com/terms"),
        lambda backend: put_spdx(backend, spdx_with(MIT=False)),
        lambda backend: put_override(backend, "BUSL-1.1", package="Acme.P9", removed=True),
        lambda backend: put_override(backend, "0BSD", package="Acme.P10"),
    ]
    jobs = [arena.cli.start("backfill")]
    for number, change in enumerate(changes):
        with arena.under_load(3):
            change(arena.victim)
            change(arena.reference)
            if number % 2:
                arena.kill("maintain")
                arena.start("maintain")
            else:
                jobs.append(arena.cli.start("replay"))
    assert [job.wait(300) for job in jobs] == [0] * len(jobs)
    arena.check()


def test_sigkill_of_up(idle, tmp_path):
    """On embedded servers, which each `up` takes over from the last. Nobody else holds them."""
    idle.cli.env |= dict.fromkeys(idle.victim.environ())
    idle.begin()
    up = idle.cli.start("up", "--port", "0")
    kafka, postgres = KafkaServer(tmp_path / "kafka"), PostgresServer(tmp_path / "postgres")
    for _ in range(4):
        eventually(lambda: kafka.ready and postgres.ready, timeout=120)
        idle.victim = Backend(Kafka(kafka=kafka.address), postgres.address, config())
        idle.check()
        with idle.under_load():
            stages = [child for child in psutil.Process(up.pid).children() if "-m" in child.cmdline()]
            up.kill()
        assert len(stages) == 7
        eventually(lambda stages=stages: not any(s.is_running() and s.status() != "zombie" for s in stages))
        time.sleep(idle.dice.uniform(0, 2))
        up = idle.cli.start("up", "--port", "0")
    idle.check()
    up.terminate()
    assert up.wait(120) == 0 and not kafka.alive and not postgres.alive
