"""A stage's own /healthz and /metrics."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
from prometheus_client import CONTENT_TYPE_LATEST

from licensestream.runtime.run import Run
from licensestream.runtime.settings import StageSettings
from licensestream.schema.errors import Refused
from licensestream.services.backend import Backend
from licensestream.upkeep import metrics


@contextmanager
def serving(backend: Backend, run: Run, settings: StageSettings) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, body = 404, b"Try /healthz or /metrics.\n"
            if self.path == "/healthz":
                alive = time.monotonic() - run.beat_at < settings.stall_seconds / 2
                status, body = (200, b"ok\n") if alive else (503, b"The stage is making no progress.\n")
            elif self.path == "/metrics":
                status, body = 200, metrics.render_run(run)
                with suppress(psycopg.Error):
                    body += metrics.render_promptly(backend, run.findings(settings.unreachable_seconds))
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_LATEST)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer((settings.metrics_host, settings.metrics_port or 0), Handler)
    except OSError as error:
        raise Refused(
            f"Cannot listen on port {settings.metrics_port}: {error.strerror}. Change LICENSESTREAM_METRICS_PORT."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
