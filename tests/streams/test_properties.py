"""What Faust makes of the Kafka settings. A real login is in `tests/app/services/test_secured.py`."""

import inspect
import ssl

import pytest
import trustme
from aiokafka import AIOKafkaConsumer

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.schema.errors import Refused
from licensestream.streams.faust_fixes import SETTINGS, App
from licensestream.streams.properties import translate


def translated(properties, **settings):
    return translate(Kafka(kafka="127.0.0.1:1", kafka_properties=properties, **settings))


def test_every_property_is_translated_or_named(tmp_path):
    numbers = {"session.timeout.ms": 45_000, "socket.timeout.ms": "60000", "fetch.message.max.bytes": 1000}
    numbers |= {"metadata.max.age.ms": 180_000, "message.max.bytes": 900_000, "max.poll.interval.ms": 400_000}
    numbers |= {"fetch.min.bytes": 2, "fetch.max.bytes": 10**6, "retry.backoff.ms": 7, "connections.max.idle.ms": 9}
    login = {"security.protocol": "sasl_plaintext", "sasl.mechanisms": "PLAIN", "sasl.username": "u"}
    others = {"client.id": "ours", "client.rack": "a", "sasl.password": "p", "linger.ms": 5, "debug": "all"}
    result = translated(numbers | login | others)
    assert result.untranslated == ["debug", "linger.ms"]
    conf = App("test", datadir=tmp_path, **result.app, **SETTINGS).conf
    assert (conf.broker_session_timeout, conf.broker_request_timeout, conf.broker_max_poll_interval) == (45, 60, 400)
    assert (conf.consumer_max_fetch_size, conf.producer_max_request_size) == (1000, 900_000)
    assert (conf.consumer_metadata_max_age_ms, conf.consumer_connections_max_idle_ms) == (180_000, 9)
    credentials = conf.broker_credentials
    assert (conf.broker_client_id, credentials.username, credentials.mechanism.value) == ("ours", "u", "PLAIN")
    assert len(result.consumer) == 5
    assert all(f"self.{name}" in inspect.getsource(AIOKafkaConsumer.start) for name in result.consumer)


def test_a_companys_ca_joins_the_usual_roots_unless_kafka_has_its_own(tmp_path):
    trustme.CA().cert_pem.write_to_path(ca := tmp_path / "ca.pem")

    def context(properties=(), **settings):
        return translated(dict(properties), ca_file=ca, kafka_tls=True, **settings).app["broker_credentials"].context

    assert context().check_hostname and len(context().get_ca_certs()) > 50
    assert len(context(kafka_ca_file=ca).get_ca_certs()) == 1
    unnamed = context({"ssl.endpoint.identification.algorithm": "none"})
    assert (unnamed.check_hostname, unnamed.verify_mode) == (False, ssl.CERT_REQUIRED)
    assert translated({}, ca_file=ca).app["broker_credentials"] is None


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"}, "cannot log in by OAUTHBEARER"),
        ({"security.protocol": "SSL", "ssl.keystore.location": "a.p12"}, "cannot use ssl.keystore.location"),
        ({"security.protocol": "SSL", "ssl.certificate.pem": "secret"}, "cannot use its TLS files"),
        ({"session.timeout.ms": "soon"}, "must be a whole number"),
    ],
)
def test_what_faust_cannot_do_is_refused(properties, cause):
    with pytest.raises(Refused, match=cause):
        translated(properties)
