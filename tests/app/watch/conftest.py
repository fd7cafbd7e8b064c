import json
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Receiver(ThreadingHTTPServer):
    """Gives the `answers` in turn, and then `usual`. One is a status, a status with headers, or "drip"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/s3cret"
        self.answers, self.usual, self.delay = [], 200, 0
        self.requests, self.bodies, self.over = [], [], threading.Event()

    def take(self):
        """The bodies that were accepted since the last call."""
        taken, self.bodies = self.bodies, []
        return taken


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.requests.append((dict(self.headers), body))
        answer = server.answers.pop(0) if server.answers else server.usual
        with suppress(OSError):
            if answer == "drip":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
                while not server.over.wait(0.02):
                    self.wfile.write(b"x")
                return
            status, headers = answer if isinstance(answer, tuple) else (answer, {})
            server.bodies += [json.loads(body)] * (status == 200)
            server.over.wait(server.delay)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    """Starts one more at each call."""
    with ExitStack() as stack:

        def start():
            server = stack.enter_context(Receiver())
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            stack.callback(server.over.set)
            return server

        yield start
