"""Serves a catalog on loopback, from a thread of its own."""

import asyncio
import hashlib
import json
import socket
import threading
from collections.abc import Coroutine
from typing import Any, Self

from aiohttp import web

from licensestream.demo.catalog import Catalog
from licensestream.demo.protocol import INDEX_PATH, SPDX_PATH, Documents, Json


def _json_response(request: web.BaseRequest, document: Json) -> web.Response:
    body = json.dumps(document).encode()
    headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()[:20]}"'}
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return web.Response(status=304, headers=headers)
    return web.Response(body=body, headers=headers, content_type="application/json")


def _file_response(request: web.BaseRequest, content: bytes) -> web.Response:
    if "Range" not in request.headers:
        return web.Response(body=content, headers={"Accept-Ranges": "bytes"})
    start, stop, _ = request.http_range.indices(len(content))
    if start >= stop:
        return web.Response(status=416, headers={"Content-Range": f"bytes */{len(content)}"})
    headers = {"Content-Range": f"bytes {start}-{stop - 1}/{len(content)}"}
    return web.Response(status=206, body=content[start:stop], headers=headers)


def respond(request: web.BaseRequest, found: Json | bytes | None) -> web.Response:
    if found is None:
        return web.Response(status=404)
    return _file_response(request, found) if isinstance(found, bytes) else _json_response(request, found)


class CatalogServer(Catalog):
    """A catalog that answers on a free port while its `with` block lasts."""

    def __init__(self, page_size: int = 2750) -> None:
        super().__init__()
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._socket.getsockname()[1]
        self.base = f"http://127.0.0.1:{self.port}"
        self.documents = Documents(self, self.base, page_size)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="catalog", daemon=True)

    def environ(self) -> dict[str, str]:
        """The variables that keep licensestream on this server and off the internet."""
        return {
            "LICENSESTREAM_NUGET_INDEX": self.base + INDEX_PATH,
            "LICENSESTREAM_SPDX_URL": self.base + SPDX_PATH,
            "LICENSESTREAM_FOLLOW_URLS": "false",
        }

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        return respond(request, self.documents.at(request.path))

    async def _listen(self) -> None:
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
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
