"""The Kafka client settings that all stages share."""

import json
import logging
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from licensestream.schema.errors import Unavailable
from licensestream.schema.topics import ALWAYS_FITS, MAX_RECORD_BYTES, MIN_RECORD_BYTES, Topic
from licensestream.schema.trust import TrustSettings

if TYPE_CHECKING:
    from confluent_kafka import Consumer, Producer
    from confluent_kafka.admin import AdminClient

_admitted: set[str] = set()
"""The logins that worked in this process."""


class Kafka(TrustSettings):
    """A cluster, and our part of it. Clients are imported on first use, which `lookup` never makes."""

    kafka: str | None = Field(None, description="Bootstrap servers. Without them, an embedded broker runs.")
    kafka_tls: bool = Field(False, description="Connect with TLS. A CA or certificate file turns it on.")
    kafka_ca_file: FilePath | None = Field(
        None, description="The brokers' CA, in PEM. It takes the place of the usual roots and of `CA_FILE`."
    )
    kafka_cert_file: FilePath | None = Field(None, description="A client certificate, in PEM, for mutual TLS.")
    kafka_key_file: FilePath | None = Field(None, description="That certificate's key, in PEM.")
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "SCRAM-SHA-512", description="Used when there is a user name."
    )
    kafka_username: str | None = Field(None, description="The SASL user.")
    kafka_password: SecretStr | None = Field(None, description="The SASL password.")
    kafka_properties: dict[str, str | int | bool] = Field(
        {},
        repr=False,
        description="Further librdkafka properties, as a JSON object. The stream names any that Faust cannot take.",
    )
    kafka_max_record_bytes: int | None = Field(
        None,
        ge=MIN_RECORD_BYTES,
        le=MAX_RECORD_BYTES,
        description="The largest record to send, and a new topic's limit. Without it, the broker is asked.",
    )
    topic_prefix: str = Field(
        "licensestream-", pattern=r"^[A-Za-z0-9_.-]*$", description="Begins every topic, group and transactional id."
    )
    partitions: int = Field(4, ge=1, description="Partitions of a new topic: the most workers that a stage can use.")
    replication_factor: int = Field(-1, ge=-1, description="Replicas of a new topic; -1 is the broker's default.")
    session_timeout_seconds: float = Field(10, gt=0, description="How long a group waits for a silent worker.")

    @field_validator("kafka_sasl_mechanism", mode="before")
    @classmethod
    def _in_any_case(cls, name: str) -> str:
        return name.strip().upper().replace("_", "-")

    @field_validator("kafka_properties", mode="before")
    @classmethod
    def _from_json(cls, given: object) -> object:
        return json.loads(given) if isinstance(given, str) else given

    @field_validator("kafka_properties")
    @classmethod
    def _takes_a_part(cls, given: dict[str, str | int | bool]) -> dict[str, str | int | bool]:
        size = str(given.get("message.max.bytes", MIN_RECORD_BYTES))
        if not size.isdecimal() or int(size) < MIN_RECORD_BYTES:
            raise ValueError(f"message.max.bytes must be a number of at least {MIN_RECORD_BYTES}")
        return given

    @model_validator(mode="before")
    @classmethod
    def _files_mean_tls(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Or someone who named a CA would send their password in the clear."""
        return {"kafka_tls": bool(given.get("kafka_ca_file") or given.get("kafka_cert_file"))} | given

    @model_validator(mode="after")
    def _login_is_whole(self) -> Self:
        if (self.kafka_username is None) != (self.kafka_password is None):
            raise ValueError("LICENSESTREAM_KAFKA_USERNAME and LICENSESTREAM_KAFKA_PASSWORD must be set together")
        return self

    @property
    def ceiling(self) -> int:
        """The largest record that the settings allow. A topic may take less."""
        passed = int(self.kafka_properties.get("message.max.bytes", MAX_RECORD_BYTES))
        return min(self.kafka_max_record_bytes or MAX_RECORD_BYTES, passed)

    def name(self, suffix: str) -> str:
        """The full name of a topic, a consumer group or a transactional id."""
        return f"{self.topic_prefix}{suffix}"

    def topic_of(self, name: str) -> Topic:
        return Topic(name.removeprefix(self.topic_prefix))

    def properties(self, *layers: dict[str, Any] | None) -> dict[str, Any]:
        """librdkafka's properties. Each layer lies over the last, and the operator's own over all."""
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
        if self.ca_file and str(config["security.protocol"]).upper().endswith("SSL") and not config["ssl.ca.location"]:
            config.setdefault("ssl.ca.pem", self.bundle())
        return {key: value for key, value in config.items() if value is not None}

    def _checked(self, config: dict[str, Any]) -> dict[str, Any]:
        """Tries the login first, so that a wrong one is an error in every command, not a wait."""
        if self.kafka_tls or self.kafka_username or self.kafka_properties:
            from licensestream.runtime.kafka.admission import admitted

            if (login := repr(self.properties())) not in _admitted:
                with suppress(Unavailable):  # Each client has its own way to wait for a broker.
                    admitted(self.properties(), seconds=5)
                    _admitted.add(login)
        return config

    def admin(self, extra: dict[str, Any] | None = None) -> "AdminClient":
        from confluent_kafka.admin import AdminClient

        return AdminClient(self._checked(self.properties(extra)))

    def producer(self, extra: dict[str, Any] | None = None, batch_bytes: int = ALWAYS_FITS) -> "Producer":
        """A topic's limit is on a whole batch, so no property raises `batch_bytes`."""
        from confluent_kafka import Producer

        base = {
            "enable.idempotence": True,
            "allow.auto.create.topics": False,  # The broker's own retention would delete leaves.
            "compression.type": "zstd",
            "partitioner": "murmur2_random",  # As Java's and aiokafka's; librdkafka's default differs.
            "message.max.bytes": self.ceiling,
            "queue.buffering.max.kbytes": 2 * MAX_RECORD_BYTES // 1024,
            "linger.ms": 50,
        }
        config = self._checked(self.properties(base, extra))
        return Producer(config | {"batch.size": min(int(config.get("batch.size", batch_bytes)), batch_bytes)})

    def consumer(self, group: str = "reader", extra: dict[str, Any] | None = None) -> "Consumer":
        from confluent_kafka import Consumer

        return Consumer(self._checked(self.consumer_properties(group, extra)))

    def consumer_properties(self, group: str = "reader", extra: dict[str, Any] | None = None) -> dict[str, Any]:
        base = {
            "group.id": self.name(group),
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "session.timeout.ms": int(self.session_timeout_seconds * 1000),
            "heartbeat.interval.ms": 1000,
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
            # Fetch sizes count compressed bytes, and leaves shrink tenfold or more. A larger record still arrives.
            "max.partition.fetch.bytes": 256 * 1024,
            "queued.max.messages.kbytes": 16 * 1024,
            "queued.min.messages": 5000,  # Each small record costs several times its size while it waits.
        }
        return self.properties(base, extra)
