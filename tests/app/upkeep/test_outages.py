"""Each outage shows with its cause on the page, in `status` and in the metrics, and clears."""

import asyncio
import errno
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import psutil
import psycopg
import pytest
from click.testing import CliRunner
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from structlog.testing import CapturingLogger

from licensestream.cli.main import describe
from licensestream.cli.operate.status import status
from licensestream.producers.nuget.catalog import produce_nuget
from licensestream.producers.nuget.settings import CatalogSettings
from licensestream.producers.releases.producer import produce_releases
from licensestream.producers.releases.settings import ReleaseSettings
from licensestream.producers.spdx.producer import produce_spdx
from licensestream.producers.spdx.settings import SpdxSettings
from licensestream.registries.local.addresses import Addresses
from licensestream.runtime.kafka.admin import replication_warning
from licensestream.runtime.postgres import runs
from licensestream.runtime.run import Run
from licensestream.schema.topics import Topic
from licensestream.services import embedded
from licensestream.services.backend import BackendSettings, connect
from licensestream.services.disk import DiskFull
from licensestream.upkeep import metrics
from licensestream.upkeep.health import health
from licensestream.upkeep.maintain import maintain
from licensestream.upkeep.sentry import Sentry
from licensestream.upkeep.stage import running
from tests.support.config import config, configured
from tests.support.releases import FakeRegistries
from tests.support.site import serving
from tests.support.topics import query
from tests.support.waiting import eventually

pytestmark = pytest.mark.servers

CORE = ("produce-nuget", "produce-spdx", "stream", "sink", "maintain")


@pytest.fixture
def backend(module_backend, monkeypatch):
    monkeypatch.setattr("licensestream.upkeep.stage.TICK_SECONDS", 0.05)
    monkeypatch.setattr("licensestream.cli.operate.status.KAFKA_SECONDS", 0.5)
    query(module_backend, "DELETE FROM runs")
    limits = {"unreachable_seconds": 0.3, "min_osi_approved": 0}
    return configured(module_backend, module_backend.environ(), poll_seconds=0.05, **limits)


def state(backend):
    with backend.database() as db:
        return health(backend, db)


def fault(backend, name):
    return next((gate.detail for gate in state(backend).gates if gate.name == name and gate.cause), None)


def passes(backend, name):
    return any(gate.name == name and gate.passed for gate in state(backend).gates)


def ask_status(backend, *flags):
    return CliRunner().invoke(status, flags, obj=backend.config, catch_exceptions=False)


@contextmanager
def stage(backend, name, work):
    with running(name, backend) as run, ThreadPoolExecutor(1) as thread:
        ended = thread.submit(work, run)
        try:
            yield run
        finally:
            run.stopping.set()
    ended.result()


def test_the_catalog_is_unreachable_however_it_fails(backend, nuget, monkeypatch):
    monkeypatch.setattr("licensestream.registries.http.client._QUICK_TRIES", 1)
    backend = configured(backend, nuget.environ())
    settings, released = backend.config.get(CatalogSettings), threading.Event()

    async def hang(_request):
        while not released.is_set():
            await asyncio.sleep(0.02)

    def shows(words):
        eventually(lambda: words in (fault(backend, "catalog_reachable") or ""))

    def clears():
        eventually(lambda: passes(backend, "catalog_reachable"))

    nuget.push("Acme.A", "1.0.0", expression="MIT")
    nuget.go_away()
    with stage(backend, "produce-nuget", lambda run: produce_nuget(backend.kafka, settings, run, once=False)) as run:
        shows("unreachable: " + nuget.base)
        nuget.come_back()
        eventually(lambda: run.done)
        clears()
        nuget.override("index", 503)
        shows("HTTP 503")
        nuget.override("index", hang)
        eventually(lambda: nuget.requested("index")[-1].status is None)
        released.set()
        clears()
        released.clear()
        shows("unreachable: no usable answer")
        with serving(backend) as site:
            assert "The NuGet catalog is unreachable" in site.get("/health").text
            assert 'fault{cause="unreachable",gate="catalog_reachable",level="blocking"} 1' in site.get("/metrics").text
        released.set()
        clears()
        nuget.override("leaf", 503)
        nuget.push("Acme.B", "1.0.0", expression="MIT")
        shows("leaves is unreachable")
        nuget.restore("leaf")
        clears()


def test_spdx_is_unreachable_until_it_answers(backend, nuget, monkeypatch):
    monkeypatch.setattr("licensestream.registries.http.client._QUICK_TRIES", 1)
    monkeypatch.setattr("licensestream.producers.spdx.producer._FIRST_PAUSE_SECONDS", 0.05)
    settings = backend.config.with_variables(nuget.environ()).get(SpdxSettings)
    nuget.override("spdx", 503)
    with stage(backend, "produce-spdx", lambda run: produce_spdx(backend.kafka, settings, run, once=False)):
        assert "unreachable: HTTP 503" in eventually(lambda: fault(backend, "spdx_reachable"))
        nuget.restore("spdx")
        eventually(lambda: passes(backend, "spdx_reachable"))


@pytest.mark.parametrize("kind", ["npm", "pypi"])
def test_a_feed_is_unreachable_until_it_answers_and_its_password_is_never_shown(backend, monkeypatch, kind):
    monkeypatch.setattr("licensestream.producers.releases.producer.PATIENCE_SECONDS", 0)
    monkeypatch.setattr("licensestream.producers.releases.follower._PAUSE_SECONDS", 0)
    monkeypatch.setattr("licensestream.registries.http.confined._DEAD_SECONDS", 0)
    with FakeRegistries() as server:
        variables = {name: value.replace("://", "://me:hunter2@") for name, value in server.environ().items()}
        given = backend.config.with_variables(variables).with_settings(follow=kind)
        settings = given.get(ReleaseSettings)
        addresses = Addresses(settings, given.variables)
        work = partial(produce_releases, backend.kafka, settings, addresses, backend.database)
        with stage(backend, "produce-releases", work):
            eventually(lambda: passes(backend, f"{kind}_reachable"))
            server.override("/*", 503)
            eventually(lambda: "HTTP 503" in (fault(backend, f"{kind}_reachable") or ""))
            with serving(backend) as site:
                assert "hunter2" not in site.get("/health").text + site.get("/metrics").text
            server.restore("/*")
            eventually(lambda: passes(backend, f"{kind}_reachable"))


def test_topics_with_a_single_copy_are_a_warning(backend):
    leaves = ConfigResource("topic", backend.kafka.name(Topic.LEAVES))
    leaves.add_incremental_config(ConfigEntry("flush.messages", "1000", incremental_operation=AlterConfigOpType.SET))
    admin = backend.kafka.admin()
    admin.incremental_alter_configs([leaves])[leaves].result()
    eventually(lambda: replication_warning(backend.kafka))
    with stage(backend, "maintain", partial(maintain, backend)):
        assert "a replication factor of 1" in eventually(lambda: fault(backend, "kafka_replicated"))
        assert [gate.level for gate in state(backend).gates if gate.name == "kafka_replicated"] == ["warning"]


def test_a_dead_or_crashing_stage_is_an_outage_and_a_finished_one_is_only_not_running(backend):
    def record(name, how="running", error=None):
        with backend.database() as db:
            runs.record(db, Run(name), how, error)

    def age(seconds):
        earlier = f"- interval '{seconds} s'"
        query(backend, f"UPDATE runs SET started_at = started_at {earlier}, heartbeat_at = heartbeat_at {earlier}")

    for name in CORE:
        record(name, "finished")
    record("backfill", "failed", "A job that its user saw fail.")
    assert passes(backend, "stages_alive")
    record("sink")
    age(31)
    assert fault(backend, "stages_alive").startswith("sink is down. Its heartbeat stopped. It was killed, is frozen")
    record("sink")
    assert passes(backend, "stages_alive")

    record("sink", "failed", "It broke.")
    age(4)
    record("sink")
    assert fault(backend, "stages_alive") == "sink keeps crashing, 3 times of late. It broke."
    age(31)
    query(backend, "UPDATE runs SET heartbeat_at = now() WHERE started_at = (SELECT max(started_at) FROM runs)")
    assert passes(backend, "stages_alive")

    query(backend, "INSERT INTO spdx_licenses VALUES ('MIT', 'MIT', true, true, false, '1')")
    assert (state(backend).ok, state(backend).state) == (True, "stopped")
    assert state(backend).summary.startswith("Not running: produce-nuget, produce-spdx, stream, maintain.")


def test_a_frozen_broker_and_a_frozen_database_show_and_clear(own_servers, monkeypatch):
    monkeypatch.setattr("licensestream.upkeep.stage.TICK_SECONDS", 0.05)
    monkeypatch.setattr("licensestream.cli.operate.status.KAFKA_SECONDS", 0.5)
    backend = configured(own_servers, own_servers.environ(), unreachable_seconds=0.5)
    with stage(backend, "serve", lambda run: run.rest(600)), serving(backend) as site:
        eventually(lambda: passes(backend, "kafka_reachable"))
        with frozen(backend, "kafka"):
            eventually(lambda: fault(backend, "kafka_reachable"))
            assert f"Kafka at {backend.kafka.kafka} is unreachable" in site.get("/health").text
            assert 'fault{cause="unreachable",gate="kafka_reachable"' in site.get("/metrics").text
            answer = ask_status(backend, "--json")
            causes = {gate["name"]: gate["cause"] for gate in json.loads(answer.stdout)["gates"]}
            assert (answer.exit_code, causes["kafka_reachable"]) == (1, "unreachable")
        eventually(lambda: passes(backend, "kafka_reachable"))

    monkeypatch.setattr("licensestream.upkeep.deadline.POSTGRES_SECONDS", 0.3)
    monkeypatch.setattr("licensestream.cli.operate.status._LAG_SECONDS", 0.3)
    with frozen(backend, "postgres"):
        assert b'fault{cause="unreachable",gate="postgres_reachable"' in metrics.render_promptly(backend)
        answer = ask_status(backend, "--json")
        assert answer.exit_code == 2 and "Postgres is unreachable" in json.loads(answer.stdout)["summary"]
    assert passes(backend, "postgres_reachable")


@contextmanager
def frozen(backend, name):
    process = psutil.Process(embedded.pid(backend.config.get(BackendSettings).home, name))
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def test_a_disk_warns_before_it_is_full_and_is_named_when_it_is(own_servers, monkeypatch):
    backend = configured(own_servers, own_servers.environ())
    home, free = backend.config.get(BackendSettings).home, [10**9]
    monkeypatch.setattr("licensestream.services.disk.free_bytes", lambda _: free[0])
    monkeypatch.setattr("licensestream.upkeep.sentry.log", log := CapturingLogger())
    sentry = Sentry(backend, Run("sink"))
    sentry()
    sentry()
    warning, full = f"The disk is nearly full: 1,000 MB are free at {home}", f"The disk is full at {home}"
    assert [call.args[0].startswith(warning) for call in log.calls] == [True]
    assert fault(backend, "disk_space").startswith(warning) and passes(backend, "disk_writable")
    assert b'fault{cause="disk nearly full",gate="disk_space",level="warning"} 1' in metrics.render_promptly(backend)

    free[0] = 0
    sentry()
    assert log.calls[-1].args[0].startswith(full) and state(backend).summary.startswith(full)
    with pytest.raises(DiskFull, match=full), connect(backend.config):
        raise KafkaException(KafkaError(KafkaError.UNKNOWN))

    embedded.stop(home, "postgres")
    with pytest.raises(DiskFull, match=full):
        embedded.revive(home)
    answer = ask_status(replace(backend, config=config(home=home)), "--json")
    assert answer.exit_code == 1 and json.loads(answer.stdout)["summary"].startswith(full)

    free[0] = 10**11
    assert embedded.revive(home) == ["postgres"] and passes(backend, "disk_space")


def test_another_machines_full_disk_is_named_as_far_as_its_error_tells(backend):
    with pytest.raises(psycopg.errors.DiskFull) as postgres:
        query(backend, "DO $$ BEGIN RAISE 'could not extend file' USING ERRCODE = 'disk_full'; END $$")
    assert describe(postgres.value).startswith("Postgres's disk is full (could not extend file)")
    for code in (KafkaError.KAFKA_STORAGE_ERROR, KafkaError.UNKNOWN):
        assert describe(KafkaException(KafkaError(code))).startswith("Kafka's disk may be full")
    assert describe(OSError(errno.ENOSPC, "No space", "/srv/out/a.json")).startswith("The disk is full at /srv/out.")


@pytest.fixture(scope="module")
def own_servers(tmp_path_factory):
    """Embedded ones, which may be frozen and stopped."""
    with connect(config(home=tmp_path_factory.mktemp("outages").resolve(), partitions=1)) as backend:
        yield backend
