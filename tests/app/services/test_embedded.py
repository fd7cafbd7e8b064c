import os
import signal
import socket
import stat
from contextlib import ExitStack

import psutil
import psycopg
import pytest

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.reading import read_all
from licensestream.schema.errors import Refused
from licensestream.schema.topics import Topic
from licensestream.services import embedded
from licensestream.services.kafka import KafkaServer
from licensestream.services.postgres import PostgresServer
from tests.support.nuget import FakeNuGet
from tests.support.waiting import eventually

pytestmark = pytest.mark.servers


def using(home, *, kafka=False, on_start=lambda _: None):
    return embedded.embedded(home, kafka=kafka, postgres=True, on_start=on_start)


def query(url, sql):
    with psycopg.connect(url, autocommit=True, connect_timeout=5) as db:
        return db.execute(sql).fetchall()


def pids(home):
    return [embedded.pid(home, name) for name in ("kafka", "postgres")]


def running(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]


def test_a_home_survives_whatever_happens_to_up_and_its_servers(bare_cli):
    """One story, because each start of Kafka or of the stages costs seconds."""
    home = bare_cli.home
    broker, database = KafkaServer(home / "kafka"), PostgresServer(home / "postgres")

    def stored():
        try:
            return database.ready and query(database.address, "SELECT count(*) FROM versions")[0][0]
        except psycopg.Error:
            return 0

    with FakeNuGet() as nuget:
        bare_cli.env |= nuget.environ() | {"LICENSESTREAM_PORT": 0, "LICENSESTREAM_POLL_SECONDS": 0.3}
        nuget.push("Acme.First", "1.0.0", expression="MIT")
        killed = bare_cli.start("up")
        eventually(lambda: stored() == 1, 180)
        servers, ports = pids(home), broker.ports + database.ports
        listening = [c.laddr for pid in servers for c in psutil.Process(pid).net_connections() if c.status == "LISTEN"]
        assert {(address.ip, address.port) for address in listening} == {("127.0.0.1", port) for port in ports}

        # A second `up` is refused, and leaves the first its servers.
        second = bare_cli("up", check=False)
        assert second.returncode == 2
        assert second.stderr.startswith(f"Error: Another `up` is running in {home}.")
        assert pids(home) == servers

        # A killed `up` leaves no stage behind, and the next takes its servers over.
        stages = [child for child in psutil.Process(killed.pid).children() if child.pid not in servers]
        assert len(stages) >= 6
        killed.kill()
        killed.wait()
        eventually(lambda: not running(stages))
        nuget.push("Acme.Second", "1.0.0", expression="MIT")
        up = bare_cli.start("up")
        eventually(lambda: stored() == 2, 120)
        assert pids(home) == servers

        # Servers that die come back where their clients expect them.
        for pid in servers:
            os.kill(pid, signal.SIGKILL)
        nuget.push("Acme.Third", "1.0.0", expression="MIT")
        eventually(lambda: stored() == 3, 120)
        assert not {None, *servers} & set(pids(home))
        assert broker.ports + database.ports == ports

        # Ctrl-C goes to the terminal's whole process group.
        family = psutil.Process(up.pid).children(recursive=True)
        os.killpg(up.pid, signal.SIGINT)
        assert up.wait(90) == 0
    eventually(lambda: not running(family), 10)
    assert (home / "kafka/data/.kafka_cleanshutdown").exists()
    assert "database system is shut down" in (home / "postgres/log").read_text()

    # The data outlasts a restart, even when other programs have taken the ports meanwhile.
    with ExitStack() as stack:
        for port in ports:
            stack.enter_context(socket.create_server(("127.0.0.1", port)))
        addresses = stack.enter_context(using(home, kafka=True))
        assert not set(broker.ports + database.ports) & set(ports)
        assert stored() == 3
        assert len(list(read_all(Kafka(kafka=addresses.kafka), Topic.LEAVES))) == 3


def test_two_homes_run_side_by_side_and_the_last_user_of_each_stops_it(tmp_path):
    one, other, starts = tmp_path / "one", tmp_path / "Zoë's home, the other", []
    with using(one, on_start=starts.append) as first:
        with using(other) as second, using(one, on_start=starts.append) as joined:
            assert starts == [first] == [joined]
            with psycopg.connect(first.database_url) as db:
                db.execute("CREATE TABLE mine AS SELECT 1")
            assert query(second.database_url, "SELECT to_regclass('mine')") == [(None,)]
            theirs = psycopg.conninfo.conninfo_to_dict(second.database_url)["password"]
            with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
                psycopg.connect(first.database_url, password=theirs)
        assert embedded.pid(other, "postgres") is None
        assert query(first.database_url, "SELECT * FROM mine") == [(1,)]
    assert embedded.pid(one, "postgres") is None
    assert stat.S_IMODE((one / "postgres/password").stat().st_mode) == 0o600

    with (one / "postgres/data/postgresql.conf").open("a") as settings:
        settings.write("shared_buffers = plenty\n")
    with pytest.raises(Refused, match=r"(?s)PostgreSQL stopped while starting.*shared_buffers"), using(one):
        pass


def test_a_home_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Refused, match=r"Cannot keep data in .*file.*LICENSESTREAM_HOME"), using(tmp_path / "file"):
        pass
