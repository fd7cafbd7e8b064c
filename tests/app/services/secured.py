"""A broker as a company runs it: SASL/SCRAM over TLS, and nothing allowed until an administrator grants it."""

import argparse
import json
import os
import shlex
import subprocess
from contextlib import contextmanager

import trustme
from confluent_kafka import admin
from confluent_kafka.cimpl import NewTopic
from cryptography.hazmat.primitives import serialization

from licensestream.services.embedded import start_servers, stop_servers
from licensestream.services.kafka import KafkaServer

PASSWORD = "correct horse = battery, staple"

_POLICY = """
import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;

public class Managed implements org.apache.kafka.server.policy.CreateTopicPolicy {
    public void validate(RequestMetadata asked) {
        Map<String, String> config = asked.configs();
        long size = Long.parseLong(config.getOrDefault("max.message.bytes", "0"));
        long most = asked.topic().startsWith("tiny-") ? 0 : 8388608;
        if (asked.topic().matches("(managed|tiny)-.*") && (size > most || config.containsKey("segment.bytes")))
            throw new PolicyViolationException("Request parameters do not satisfy the configured policy.");
    }
    public void configure(Map<String, ?> config) {}
    public void close() {}
}
"""


class SecuredBroker(KafkaServer):
    """Its plain listener is the administrator's. Topics named `managed-*` and `tiny-*` meet a service's policy."""

    _port_count = 3

    def _properties(self):
        usual, secured = super()._properties(), f",SASL_SSL://127.0.0.1:{self.ports[2]}"
        return usual | {
            "listeners": usual["listeners"] + secured,
            "advertised.listeners": usual["advertised.listeners"] + secured,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.folder / "ca.pem",
            "listener.name.sasl_ssl.ssl.client.auth": "required",
            "create.topic.policy.class.name": "Managed",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }

    def _prepare_setup(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        issued = authority.issue_cert("127.0.0.1")
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,  # The only form that Kafka reads.
            serialization.NoEncryption(),
        )
        (self.folder / "broker.pem").write_bytes(key + issued.cert_chain_pems[0].bytes())
        client = authority.issue_cert("pipeline.example")
        client.cert_chain_pems[0].write_to_path(self.folder / "client.pem")
        locked = serialization.load_pem_private_key(client.private_key_pem.bytes(), None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(PASSWORD.encode()),
        )
        (self.folder / "client.key").write_bytes(locked)
        java, *_, jars = self._java()
        (self.folder / "Managed.java").write_text(_POLICY)
        quick = ("-J-XX:TieredStopAtLevel=1", "-proc:none")
        subprocess.run([java.with_name("javac"), *quick, "-cp", jars, self.folder / "Managed.java"], check=True)
        return super()._prepare_setup()

    def _java(self, *, record=False):
        *command, jars = super()._java()  # The classes that the embedded broker records are not ours to choose.
        return [*command, f"{jars}{os.pathsep}{self.folder}"]

    def _administrator(self):
        return admin.AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def add_user(self, name):
        """Returns the variables that log the user in."""
        client = self._administrator()
        credential = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
        upsertion = admin.UserScramCredentialUpsertion(name, credential, PASSWORD.encode())
        client.alter_user_scram_credentials([upsertion])[name].result()
        properties = {
            "ssl.certificate.location": str(self.folder / "client.pem"),
            "ssl.key.location": str(self.folder / "client.key"),
            "ssl.key.password": PASSWORD,
            "socket.keepalive.enable": True,
        }
        return {
            "LICENSESTREAM_KAFKA_PROPERTIES": json.dumps(properties),
            "LICENSESTREAM_KAFKA": f"127.0.0.1:{self.ports[2]}",
            "LICENSESTREAM_KAFKA_TLS": "true",
            "LICENSESTREAM_CA_FILE": str(self.folder / "ca.pem"),
            "LICENSESTREAM_KAFKA_USERNAME": name,
            "LICENSESTREAM_KAFKA_PASSWORD": PASSWORD,
        }

    def carry_out(self, commands):
        """Does what kafka-topics.sh and kafka-acls.sh would, which the broker's jars do not include."""
        client = self._administrator()
        for program, *words in map(shlex.split, commands):
            asked = _PARSER.parse_args(words)
            if program == "kafka-topics.sh":
                config = dict(pair.split("=") for pair in asked.config)
                futures = client.create_topics([NewTopic(asked.topic, asked.partitions, config=config)])
            else:
                futures = client.create_acls(_bindings(asked))
            for future in futures.values():
                future.result()


_PARSER = argparse.ArgumentParser()
for _flag in ("bootstrap-server", "topic", "group", "transactional-id", "allow-principal", "resource-pattern-type"):
    _PARSER.add_argument(f"--{_flag}")
for _flag in ("create", "if-not-exists", "add"):
    _PARSER.add_argument(f"--{_flag}", action="store_true")
for _flag in ("config", "operation"):
    _PARSER.add_argument(f"--{_flag}", action="append")
_PARSER.add_argument("--command-config", required=True)
_PARSER.add_argument("--partitions", type=int)


def _bindings(asked):
    [kind] = [kind for kind in ("topic", "group", "transactional_id") if getattr(asked, kind)]
    resource = (kind, getattr(asked, kind), asked.resource_pattern_type)
    return [
        admin.AclBinding(*resource, asked.allow_principal, "*", operation.replace("Configs", "_configs"), "allow")
        for operation in asked.operation
    ]


@contextmanager
def secured_broker(folder):
    folder.mkdir(exist_ok=True)
    broker = SecuredBroker(folder)
    try:
        start_servers([broker])
        yield broker
    finally:
        stop_servers([broker])
