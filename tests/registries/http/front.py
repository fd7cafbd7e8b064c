"""A loopback server with a company's certificate: a TLS-intercepting proxy after CONNECT, and a host without it."""

import socket
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme


class Front(ThreadingHTTPServer):
    """`answers` has, by the end of a path, a body or a function that is given the handler. It forwards nothing."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.ca, self.tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.ca.issue_cert("127.0.0.1").configure_cert(self.tls)
        self.host = f"127.0.0.1:{self.server_port}"
        self.answers, self.requests, self.tunnels, self.refusing = {}, [], 0, False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def finish_request(self, request, address):
        with suppress(OSError):
            if request.recv(1, socket.MSG_PEEK) == b"C":
                while request.recv(4096, socket.MSG_PEEK)[-4:] not in (b"\r\n\r\n", b""):
                    time.sleep(0.001)
                request.recv(4096)
                self.tunnels += 1
                if self.refusing:
                    request.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
                    return
                request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with self.tls.wrap_socket(request, server_side=True) as secured:
                _Handler(secured, address, self)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        path = self.path.partition("?")[0]
        answer = next((one for end, one in self.server.answers.items() if path.endswith(end)), None)
        if callable(answer):
            answer(self)
        else:
            self.reply(404 if answer is None else 200, answer or b"")

    do_POST = do_HEAD = do_GET

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Connection": "close", **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def log_message(self, *_):
        pass


def dripping(start, size=1, times=10_000):
    def answer(handler):
        handler.wfile.write(start)
        for _ in range(times):
            time.sleep(0.01)
            handler.wfile.write(b"x" * size)

    return answer
