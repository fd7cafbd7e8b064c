"""The real Postgres, behind a loopback proxy with a company's certificate."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress

import psycopg
import pytest
import trustme
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from licensestream.runtime.kafka.cluster import Kafka
from licensestream.services.backend import Backend
from tests.support.config import config


@pytest.fixture
def proxied(servers, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").configure_cert(context)
    real = conninfo_to_dict(servers.database_url)

    def relay(plain, *_):
        plain.recv(8)  # Postgres's request for TLS.
        plain.sendall(b"S")
        with (
            suppress(OSError),
            context.wrap_socket(plain, server_side=True) as client,
            socket.create_connection((real["host"], real["port"])) as server,
        ):
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                (server if source is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        where = {"host": "127.0.0.1", "port": proxy.server_address[1]}
        yield make_conninfo(servers.database_url, **where, gssencmode="disable", channel_binding="disable")
        proxy.shutdown()


@pytest.mark.parametrize("mode", ["verify-full", "verify-ca"])
def test_postgres_trusts_the_companys_ca_unless_the_connection_names_its_own(proxied, tmp_path, mode):
    def connect(ca, **more):
        return Backend(Kafka(), make_conninfo(proxied, sslmode=mode, **more), config(ca_file=tmp_path / ca)).database()

    trustme.CA().cert_pem.write_to_path(other := tmp_path / "other.pem")
    with connect("ca.pem") as db:
        assert db.pgconn.ssl_in_use and db.execute("SELECT 1").fetchone() == (1,)
    for ca, more in (("other.pem", {}), ("ca.pem", {"sslrootcert": str(other)})):
        with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
            connect(ca, **more)
