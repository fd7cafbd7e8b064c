import json
import random
import signal

import pytest
import trustme
from pydantic import ValidationError

from licensestream.runtime.kafka.admin import ensure_topics
from licensestream.runtime.kafka.cluster import Kafka
from licensestream.runtime.kafka.limits import record_limit
from licensestream.runtime.kafka.reading import read_all
from licensestream.schema.errors import Refused
from licensestream.schema.topics import Topic
from tests.app.services.secured import PASSWORD, secured_broker
from tests.support.config import config
from tests.support.nuget import FakeNuGet
from tests.support.waiting import eventually


def test_a_cluster_that_demands_a_login_and_grants(bare_cli, database_url, tmp_path):
    """One story, because the broker's start costs seconds."""
    with secured_broker(tmp_path / "broker") as broker, FakeNuGet() as nuget:
        login = broker.add_user("pipeline")
        bare_cli.env |= login | nuget.environ() | {"LICENSESTREAM_DATABASE_URL": database_url}

        refused = bare_cli("migrate", check=False)
        sentence, *commands = refused.stderr.splitlines()
        assert refused.returncode == 2
        assert "An administrator must run these" in sentence
        broker.carry_out(commands)

        # Those commands, and no other right, are enough for every stage.
        (tmp_path / "mirror/v1/npm/1").mkdir(parents=True)
        (tmp_path / "mirror/v1/npm/1/0.csv").write_text("left-pad,1.3.0,MIT\n")
        nuget.push("Acme.Grid", "1.0.0", expression="MIT")
        nuget.push("Acme.Grid", "2.0.0", expression="BUSL-1.1", description=random.Random(1).randbytes(10**6).hex())
        with (tmp_path / "log").open("w") as log:
            up = bare_cli.start("up", "--port", 0, "--license-db-source", tmp_path / "mirror", stderr=log)
        kafka = config(login).get(Kafka)
        [change] = eventually(lambda: list(read_all(kafka, Topic.CHANGES)), 120)
        assert json.loads(change.value())["after"]["classification"] == "proprietary"
        eventually(lambda: list(read_all(kafka, Topic.IMPORT_VERDICTS)))
        assert list(read_all(kafka, Topic.PARTS))  # The topics have Kafka's default limit, of 1 MB.
        bare_cli("replay")
        assert len(bare_cli("lookup", "Acme.Grid@2.0.0", "--raw", check=False).stdout) > 2 * 10**6
        up.send_signal(signal.SIGINT)
        assert up.wait(60) == 0
        logged = (tmp_path / "log").read_text()
        assert PASSWORD not in logged
        assert "starts again" not in logged
        assert "Error" not in logged
        assert "socket.keepalive.enable" in logged  # Faust has nothing like it.

        trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
        for command, variable, value in [
            ("stream", "LICENSESTREAM_KAFKA_PASSWORD", "not the password"),
            ("produce nuget", "LICENSESTREAM_KAFKA_CA_FILE", str(tmp_path / "other.pem")),
        ]:
            failed = bare_cli(*command.split(), env={variable: value}, check=False)
            [line] = failed.stderr.splitlines()
            assert (failed.returncode, failed.stdout) == (2, "")
            assert line.startswith(f"Error: Kafka at {kafka.kafka} ")
            assert variable in line
            assert value not in line
        for client in (Kafka.admin, Kafka.producer, Kafka.consumer):
            with pytest.raises(Refused, match="takes only the SASL mechanism SCRAM-SHA-512"):
                client(config(login, kafka_sasl_mechanism="plain").get(Kafka))

        for prefix, limit in {"managed-": 8 * 2**20, "tiny-": 1_048_588}.items():  # The second is Kafka's default.
            managed = Kafka(kafka=broker.address, topic_prefix=prefix, partitions=1)
            assert len(ensure_topics(managed)) == len(Topic)
            assert record_limit(managed.admin(), managed, Topic) == limit


def test_naming_a_ca_turns_tls_on(tmp_path):
    (tmp_path / "ca.pem").touch()
    kafka = Kafka(kafka_username="u", kafka_password="p", kafka_ca_file=tmp_path / "ca.pem")
    assert kafka.properties()["security.protocol"] == "SASL_SSL"


def test_half_a_login_is_refused():
    with pytest.raises(ValidationError, match="must be set together"):
        Kafka(kafka_password="p")
