"""Listens, and serves until the stage is told to stop."""

import errno
import socket
import threading

import uvicorn

from licensestream.runtime.run import Run
from licensestream.schema.errors import Refused
from licensestream.services.backend import Backend
from licensestream.web.app import create_app
from licensestream.web.settings import WebSettings


def listen(settings: WebSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and "port" not in settings.model_fields_set:
            return listen(settings.model_copy(update={"port": 0}))
        cause = str(error.strerror).partition(" (while")[0]
        raise Refused(
            f"Cannot listen on {settings.host}, port {settings.port}: {cause}. Give another --host or --port."
        ) from None
    # Accepted sockets inherit this. Without it, a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(backend: Backend, settings: WebSettings, listener: socket.socket, run: Run) -> None:
    config = uvicorn.Config(
        create_app(backend, settings),
        log_config=None,
        log_level="warning",
        access_log=False,
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    server = uvicorn.Server(config)
    # Off the main thread, uvicorn leaves the signals to the stage.
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    thread.start()
    while run.rest(1):
        if not thread.is_alive():
            raise RuntimeError("the web server stopped by itself")
    server.should_exit = True
    thread.join(10)
