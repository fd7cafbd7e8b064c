"""Translates librdkafka's properties, which every other client takes, for Faust and its aiokafka."""

import ssl
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import faust

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.schema.errors import Refused

_SECONDS = {
    "session.timeout.ms": ("broker_session_timeout",),
    "heartbeat.interval.ms": ("broker_heartbeat_interval",),
    "max.poll.interval.ms": ("broker_max_poll_interval",),
    "socket.timeout.ms": ("broker_request_timeout", "producer_request_timeout"),
}
_NUMBERS = {
    "max.partition.fetch.bytes": ("consumer_max_fetch_size",),
    "metadata.max.age.ms": ("consumer_metadata_max_age_ms", "producer_metadata_max_age_ms"),
    "connections.max.idle.ms": ("consumer_connections_max_idle_ms", "producer_connections_max_idle_ms"),
}
_TEXTS = {"client.id": "broker_client_id", "group.instance.id": "consumer_group_instance_id"}
_CONSUMER_NUMBERS = {
    "fetch.wait.max.ms": "_fetch_max_wait_ms",
    "fetch.min.bytes": "_fetch_min_bytes",
    "fetch.max.bytes": "_fetch_max_bytes",
    "retry.backoff.ms": "_retry_backoff_ms",
}
_ALIASES = {
    "metadata.broker.list": "bootstrap.servers",
    "sasl.mechanisms": "sasl.mechanism",
    "fetch.message.max.bytes": "max.partition.fetch.bytes",
}
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_OTHER_IDENTITIES = ("ssl.keystore.location", "ssl.engine.location")


class Translation(NamedTuple):
    app: dict[str, Any]
    """Faust's settings."""
    consumer: dict[str, Any]
    """Attributes of aiokafka's consumer, for which Faust has no setting."""
    untranslated: list[str]
    """The operator's properties that aiokafka does not get."""


def _is_on(value: object) -> bool:
    return str(value).lower() in ("true", "t", "1")


def _identify(context: ssl.SSLContext, left: dict[str, Any]) -> None:
    password = str(left.pop("ssl.key.password", ""))  # Never None, or OpenSSL would prompt for one.
    with tempfile.TemporaryDirectory() as folder:  # Python reads a certificate only from a file.
        paths = {}
        for kind in ("certificate", "key"):
            paths[kind] = left.pop(f"ssl.{kind}.location", None)
            if pem := left.pop(f"ssl.{kind}.pem", None):
                paths[kind] = Path(folder, kind)
                paths[kind].write_text(pem)
        if paths["certificate"]:
            context.load_cert_chain(paths["certificate"], paths["key"], password)


def _context(left: dict[str, Any]) -> ssl.SSLContext:
    if other := next((name for name in _OTHER_IDENTITIES if name in left), None):
        raise Refused(
            f"The stream's Kafka client cannot use {other}. "
            "Give the certificate in PEM, as LICENSESTREAM_KAFKA_CERT_FILE and LICENSESTREAM_KAFKA_KEY_FILE."
        )
    location = left.pop("ssl.ca.location", "probe")
    roots = {} if location == "probe" else {"capath" if Path(location).is_dir() else "cafile": location}
    context = ssl.create_default_context(cadata=left.pop("ssl.ca.pem", None), **roots)
    verifies = _is_on(left.pop("enable.ssl.certificate.verification", True))
    names = str(left.pop("ssl.endpoint.identification.algorithm", "https")).lower() != "none"
    context.check_hostname = verifies and names
    if not verifies:
        context.verify_mode = ssl.CERT_NONE
    if ciphers := left.pop("ssl.cipher.suites", None):
        context.set_ciphers(ciphers)
    if revoked := left.pop("ssl.crl.location", None):
        context.load_verify_locations(revoked)
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    _identify(context, left)
    return context


def _credentials(left: dict[str, Any]) -> Any:
    protocol = str(left.pop("security.protocol")).upper()
    try:
        context = _context(left) if protocol.endswith("SSL") else None
    except OSError as error:
        raise Refused(
            f"The stream's Kafka client cannot use its TLS files: {error}. Check the CA, the certificate and its key."
        ) from None
    if not protocol.startswith("SASL"):
        return context and faust.SSLCredentials(context)
    if (mechanism := str(left.pop("sasl.mechanism", "GSSAPI")).upper()) not in _MECHANISMS:
        raise Refused(f"The stream's Kafka client cannot log in by {mechanism}. Use one of {', '.join(_MECHANISMS)}.")
    return faust.SASLCredentials(
        username=str(left.pop("sasl.username", "")),
        password=str(left.pop("sasl.password", "")),
        mechanism=mechanism,
        ssl_context=context,  # Faust ignores the App's own `ssl_context` beside SASL.
    )


def _number(left: dict[str, Any], name: str) -> int:
    try:
        return int(left.pop(name))
    except ValueError:
        raise Refused(f"{name} in LICENSESTREAM_KAFKA_PROPERTIES must be a whole number.") from None


def translate(kafka: Kafka) -> Translation:
    """Raises `Refused` for a login that aiokafka cannot make."""
    left = {_ALIASES.get(name, name): value for name, value in kafka.consumer_properties().items()}
    servers = str(left.pop("bootstrap.servers", "")).split(",")
    app: dict[str, Any] = {
        "broker": [f"kafka://{server.strip().rpartition('://')[2]}" for server in servers],
        "broker_credentials": _credentials(left),
        "producer_max_request_size": kafka.ceiling,
    }
    left.pop("message.max.bytes", None)  # The ceiling has it.
    for name in left.keys() & _SECONDS:
        app |= dict.fromkeys(_SECONDS[name], _number(left, name) / 1000)
    for name in left.keys() & _NUMBERS:
        number = _number(left, name)
        app |= dict.fromkeys(_NUMBERS[name], number or 2**31 - 1)  # To librdkafka, an idle time of 0 is never.
    app |= {_TEXTS[name]: str(left.pop(name)) for name in left.keys() & _TEXTS}
    if "check.crcs" in left:
        app["broker_check_crcs"] = _is_on(left.pop("check.crcs"))
    session = app["broker_session_timeout"]
    # Faust refuses a request's time that is shorter than the session's.
    app["broker_request_timeout"] = max(app.get("broker_request_timeout", max(40, 2 * session)), session)
    consumer: dict[str, Any] = {
        _CONSUMER_NUMBERS[name]: _number(left, name) for name in left.keys() & _CONSUMER_NUMBERS
    }
    if "client.rack" in left:
        consumer["_client_rack"] = str(left.pop("client.rack"))
    return Translation(app, consumer, sorted(one for one in kafka.kafka_properties if _ALIASES.get(one, one) in left))
