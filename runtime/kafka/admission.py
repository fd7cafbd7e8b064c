"""Finds out whether a cluster lets us in. A client that is refused only retries, and says nothing."""

import time
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata

from licensestream.schema.errors import Refused, Unavailable


def _refusal(error: KafkaError, where: str) -> str | None:
    text = error.str()
    if error.code() == KafkaError._AUTHENTICATION:
        if offered := text.partition("supported mechanisms: ")[2].partition(" (")[0].strip(", "):
            return f"{where} takes only the SASL mechanism {offered}. Set LICENSESTREAM_KAFKA_SASL_MECHANISM."
        if "Local: " not in text and "Disconnected" not in text:  # Those are a broker that went away mid-login.
            return (
                f"{where} refused the user name or password. "
                "Check LICENSESTREAM_KAFKA_USERNAME and LICENSESTREAM_KAFKA_PASSWORD."
            )
    if error.code() == KafkaError._SSL and "verify failed" in text:
        return (
            f"{where} has a certificate that is not trusted, has expired or is for another host. "
            "Set LICENSESTREAM_KAFKA_CA_FILE, or else LICENSESTREAM_CA_FILE, to its CA."
        )
    return None


def admitted(config: dict[str, Any], seconds: float) -> tuple[AdminClient, ClusterMetadata]:
    """A client that the cluster has accepted, and what the cluster holds."""
    errors: list[KafkaError] = []
    where = f"Kafka at {config.get('bootstrap.servers')}"
    quiet: dict[str, Any] = {"error_cb": errors.append, "log_level": 0}  # A failure is reported once, as an error.
    try:
        admin = AdminClient(config | quiet)
    except KafkaException as error:
        raise Refused(f"The Kafka settings are wrong: {error.args[0].str().rstrip('.')}.") from None
    deadline, patience = time.monotonic() + seconds, 0.5
    while True:
        try:
            return admin, admin.list_topics(timeout=patience)
        except KafkaException:
            admin.poll(0)
        for failure in errors:
            if refusal := _refusal(failure, where):
                raise Refused(refusal)
        if (left := deadline - time.monotonic()) <= 0:
            causes = [failure.str() for failure in errors if failure.code() != KafkaError._ALL_BROKERS_DOWN]
            raise Unavailable(
                f"{where} did not answer{f' ({causes[-1]})' if causes else ''}. "
                "Check the broker, LICENSESTREAM_KAFKA, LICENSESTREAM_KAFKA_TLS and LICENSESTREAM_KAFKA_USERNAME."
            )
        patience = min(patience * 2, 5, max(left, 0.5))
