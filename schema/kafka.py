"""The Kafka client settings that all stages share."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, SecretStr

from licensestream.schema.settings import Settings
from licensestream.schema.topics import MAX_RECORD_BYTES, Topic

if TYPE_CHECKING:
    from confluent_kafka import Consumer, Producer
    from confluent_kafka.admin import AdminClient


class Kafka(Settings):
    """A cluster, and our part of it. Clients are imported on first use, which `lookup` never makes."""

    kafka: str | None = Field(None, description="Bootstrap servers. Without them, an embedded broker runs.")
    kafka_tls: bool = Field(False, description="Connect with TLS.")
    kafka_ca_file: Path | None = Field(None, description="The brokers' CA, in PEM, if the system does not trust it.")
    kafka_cert_file: Path | None = Field(None, description="A client certificate, in PEM, for mutual TLS.")
    kafka_key_file: Path | None = Field(None, description="That certificate's key, in PEM.")
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "SCRAM-SHA-512", description="Used when there is a user name."
    )
    kafka_username: str | None = Field(None, description="The SASL user.")
    kafka_password: SecretStr | None = Field(None, description="The SASL password.")
    kafka_properties: dict[str, str | int | bool] = Field(
        {}, repr=False, description="Further librdkafka properties, as a JSON object."
    )
    topic_prefix: str = Field(
        "licensestream-", pattern=r"^[\w.-]*$", description="Begins every topic, group and transactional id."
    )
    partitions: int = Field(4, ge=1, description="Partitions of a new topic: the most workers that a stage can use.")
    replication_factor: int = Field(-1, ge=-1, description="Replicas of a new topic; -1 is the broker's default.")
    session_timeout_seconds: float = Field(10, gt=0, description="How long a group waits for a silent worker.")

    def name(self, suffix: str) -> str:
        """The full name of a topic, a consumer group or a transactional id."""
        return f"{self.topic_prefix}{suffix}"

    def topic_of(self, name: str) -> Topic:
        return Topic(name.removeprefix(self.topic_prefix))

    def _config(self, *layers: dict[str, Any] | None) -> dict[str, Any]:
        sasl = self.kafka_username is not None
        config: dict[str, Any] = {
            "bootstrap.servers": self.kafka,
            "client.id": "licensestream",
            "security.protocol": ("SASL_" if sasl else "") + ("SSL" if self.kafka_tls else "PLAINTEXT"),
            "ssl.ca.location": self.kafka_ca_file and str(self.kafka_ca_file),
            "ssl.certificate.location": self.kafka_cert_file and str(self.kafka_cert_file),
            "ssl.key.location": self.kafka_key_file and str(self.kafka_key_file),
            "sasl.mechanism": self.kafka_sasl_mechanism if sasl else None,
            "sasl.username": self.kafka_username,
            "sasl.password": self.kafka_password and self.kafka_password.get_secret_value(),
            "reconnect.backoff.max.ms": 2000,
            "socket.nagle.disable": True,
            "logger": logging.getLogger("librdkafka"),
        }
        for layer in (*layers, self.kafka_properties):
            config |= layer or {}
        return {key: value for key, value in config.items() if value is not None}

    def admin(self, extra: dict[str, Any] | None = None) -> "AdminClient":
        from confluent_kafka.admin import AdminClient

        return AdminClient(self._config(extra))

    def producer(self, extra: dict[str, Any] | None = None) -> "Producer":
        from confluent_kafka import Producer

        base = {
            "enable.idempotence": True,
            "compression.type": "zstd",
            "partitioner": "murmur2_random",  # As Java's and aiokafka's; librdkafka's default differs.
            "message.max.bytes": MAX_RECORD_BYTES,
            "queue.buffering.max.kbytes": 2 * MAX_RECORD_BYTES // 1024,
            "linger.ms": 50,
        }
        return Producer(self._config(base, extra))

    def consumer(self, group: str = "reader", extra: dict[str, Any] | None = None) -> "Consumer":
        from confluent_kafka import Consumer

        base = {
            "group.id": self.name(group),
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "session.timeout.ms": int(self.session_timeout_seconds * 1000),
            "heartbeat.interval.ms": 1000,
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
            # Fetch sizes count compressed bytes, and leaves shrink tenfold or more.
            "max.partition.fetch.bytes": 256 * 1024,
            "queued.max.messages.kbytes": 16 * 1024,
        }
        return Consumer(self._config(base, extra))
