"""Serves a NuGet catalog, and the registries of npm, PyPI and Maven, on loopback, from a thread of its own."""

import asyncio
import base64
import hashlib
import json
import re
import socket
import threading
from collections import Counter
from collections.abc import Coroutine
from typing import Any, Self

from aiohttp import web

from licensestream.demo.catalog import Catalog
from licensestream.demo.protocol import INDEX_PATH, SPDX_PATH, Documents
from licensestream.demo.registries import PATHS, Asked, Found, Registries, Text
from licensestream.demo.releases import Releases

REGISTRY_PATH = re.compile(r"/(npm|pypi|maven)(?:-changes)?/")


def _text_response(request: web.BaseRequest, media_type: str, body: bytes) -> web.Response:
    headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()[:20]}"'}
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return web.Response(status=304, headers=headers)
    return web.Response(body=body, headers=headers, content_type=media_type)


def _file_response(request: web.BaseRequest, content: bytes) -> web.Response:
    if "Range" not in request.headers:
        return web.Response(body=content, headers={"Accept-Ranges": "bytes"})
    start, stop, _ = request.http_range.indices(len(content))
    if start >= stop:
        return web.Response(status=416, headers={"Content-Range": f"bytes */{len(content)}"})
    headers = {"Content-Range": f"bytes {start}-{stop - 1}/{len(content)}"}
    return web.Response(status=206, body=content[start:stop], headers=headers)


def respond(request: web.BaseRequest, found: Found, *, plain: bool = False) -> web.Response:
    """With `plain`, there are no ETags and no ranges."""
    if found is None:
        return web.Response(status=404)
    if isinstance(found, bytes):
        return web.Response(body=found) if plain else _file_response(request, found)
    media_type, body = found if isinstance(found, Text) else ("application/json", json.dumps(found).encode())
    return web.Response(body=body, content_type=media_type) if plain else _text_response(request, media_type, body)


def _secret(request: web.BaseRequest) -> str:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return base64.b64decode(secret).decode().partition(":")[2] if scheme == "Basic" else secret


class CatalogServer(Catalog):
    """A catalog that answers on a free port while its `with` block lasts.

    The attributes below act on npm, PyPI and Maven alone, and may be set at any time.
    """

    mirror = False
    """Answer as a bare proxy: no feeds, ETags, ranges, metadata files, JSON API or documents of one npm version."""
    token: str | None = None
    """Demand it, as a bearer token or a password."""
    latency = 0.0
    """Seconds before each answer."""

    def __init__(self, page_size: int = 2750) -> None:
        super().__init__()
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._socket.getsockname()[1]
        self.base = f"http://127.0.0.1:{self.port}"
        self.documents = Documents(self, self.base, page_size)
        self.releases = Releases()
        self.registries = Registries(self.releases, self.base)
        self.asked: Counter[str] = Counter()
        """Requests, by ecosystem."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="catalog", daemon=True)

    def environ(self) -> dict[str, str]:
        """The variables that keep licensestream on this server and off the internet."""
        return {
            "LICENSESTREAM_NUGET_INDEX": self.base + INDEX_PATH,
            "LICENSESTREAM_SPDX_URL": self.base + SPDX_PATH,
            "LICENSESTREAM_FOLLOW_URLS": "false",
            **{f"LICENSESTREAM_{setting}": self.base + path for setting, path in PATHS.items()},
        }

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        return await (self._handle_registry if REGISTRY_PATH.match(request.path) else self._handle)(request)

    async def _handle_registry(self, request: web.BaseRequest) -> web.Response:
        self.asked.update(REGISTRY_PATH.findall(request.path)[:1])
        await asyncio.sleep(self.latency)
        try:
            if self.token and _secret(request) != self.token:
                return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="registry"'})
            accept, body = request.headers.get("Accept", ""), await request.read()
            found = self.registries.at(Asked(request.path, request.query, accept, body, self.mirror))
        except ValueError:
            return web.Response(status=400)
        return respond(request, found, plain=self.mirror)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        return respond(request, self.documents.at(request.path))

    async def _listen(self) -> None:
        self._runner = web.ServerRunner(web.Server(self._route, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket).start()

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def __enter__(self) -> Self:
        self._thread.start()
        self._call(self._listen())
        return self

    def __exit__(self, *_: object) -> None:
        self._call(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
