"""GitHub on loopback: a proxy that answers for every https host itself, under a certificate of the test's own."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import trustme

RAW = "raw.githubusercontent.com"
HOSTS = ("github.com", RAW, "acme.example")

NO_NAME_RESOLVES = """
import socket

def getaddrinfo(host, *args, real=socket.getaddrinfo, **options):
    if host not in ("127.0.0.1", "localhost", None):
        raise socket.gaierror(socket.EAI_NONAME, "No name resolves in this test")
    return real(host, *args, **options)

socket.getaddrinfo = getaddrinfo
"""
"""For `sitecustomize`, so that not even a look-up leaves the machine."""


class Asked(NamedTuple):
    address: str
    """The host and the path."""
    authorization: str | None


class GitHub:
    """`pages` maps a host and path to a text, a status with headers, or a function of the request that gives one."""

    def __init__(self):
        self.pages, self.requests, self.environ = {}, [], {}

    def answer(self, asked):
        self.requests.append(asked)
        found = self.pages.get(asked.address, (404, {}))
        found = found(asked) if callable(found) else found
        return (200, {}, found.encode()) if isinstance(found, str) else (*found, b"")


@contextmanager
def fake_github(folder):
    github, authority, context = GitHub(), trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*HOSTS).configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_response(200)
            self.end_headers()
            with context.wrap_socket(self.connection.dup(), server_side=True) as tunnel:
                Handler(tunnel, self.client_address, self.server)

        def do_GET(self):
            status, headers, body = github.answer(
                Asked(self.headers["Host"] + self.path, self.headers["Authorization"])
            )
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        proxy = f"http://127.0.0.1:{server.server_port}"
        github.environ = {"https_proxy": proxy, "no_proxy": "127.0.0.1", "SSL_CERT_FILE": folder / "ca.pem"}
        try:
            yield github
        finally:
            server.shutdown()
