"""A NuGet V3 and SPDX server for tests: the demo's, with faults and a request log.

    with FakeNuGet(page_size=3) as nuget:                  # Commits span pages.
        nuget.push("Acme.A", "1.0.0", expression="MIT")    # Each call is a commit, made now.
        nuget.push("Acme.B", "1.0.0", file="Text...", licenseFile="docs/EULA.md")
        nuget.push("Acme.C", "1.0.0", url="https://example.com/terms", files={"LICENSE": "Text..."})
        with nuget.commit(at="2024-01-01T00:00:00.5Z"):    # One commit; `at` is optional, and must not go back.
            event = nuget.push("Acme.D", "1.0.0", created="2020-01-01T00:00:00Z")  # Any leaf field.
            nuget.unlist("Acme.A", "1.0.0")
            nuget.delete("Acme.B", "1.0.0.0")
        nuget.push_raw("Acme.E", "1.0.0", b"{broken")

        cli("up", "--once", "--since", "all", env=nuget.environ())
        nuget.expected()            # {("acme.a", "1.0.0"): State(listed=False, deleted=False), ...}
        nuget.requested("leaf")     # Requests of a kind, or whose path matches a glob; `nuget.requests` has all.

        nuget.override(nuget.leaf_path(event), 404, times=2)     # A status, bytes, a JSON value, CUT or a handler.
        nuget.override("/v3/flat/*/license", lambda request: web.Response(status=429, headers={"Retry-After": "1"}))
        nuget.restore("/v3/flat/*/license")
        nuget.fail_rate = 0.05      # 429, 503 or a cut body, from a seeded generator.
        with nuget.away():          # Connections are refused; or go_away() and come_back().
            ...
        nuget.set_spdx(version="9.9", osi_approved={"MIT": False})    # Or edit nuget.spdx["licenses.json"].

Paths: /v3/index.json, /v3/catalog/{index,page0}.json, /v3/catalog/data/N/ID.VERSION.json,
/v3/flat/ID/VERSION/{license,ID.VERSION.nupkg}, /v3/registration/ID/{index,VERSION}.json,
/spdx/{licenses,exceptions}.json.
"""

import inspect
import math
import random
import socket
import time
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote

from aiohttp import web

from licensestream.demo.server import CatalogServer, respond

CUT = object()
"""An answer that stops half-way through its body."""

_KINDS = {
    "service": "/v3/index.json",
    "index": "/v3/catalog/index.json",
    "page": "/v3/catalog/page*",
    "leaf": "/v3/catalog/data/*",
    "license": "/v3/flat/*/license",
    "nupkg": "/v3/flat/*.nupkg",
    "registration": "/v3/registration/*",
    "spdx": "/spdx/*",
}


class State(NamedTuple):
    listed: bool
    deleted: bool


@dataclass
class Request:
    method: str
    path: str
    headers: object
    at: float
    """By `time.monotonic`."""
    status: int | None = None
    size: int = 0
    """Of the answer's body."""


class FakeNuGet(CatalogServer):
    def __init__(self, page_size=2750, registration_page_size=None, fail_rate=0.0, seed=0):
        """With `registration_page_size`, a registration index links to its pages instead of holding them."""
        super().__init__(page_size)
        self.fail_rate = fail_rate
        self.faults_served = 0
        self.requests = []
        self.spdx = self.documents.spdx
        self._registration_page_size = registration_page_size
        self._dice = random.Random(seed)
        self._overrides = {}
        self._raw_leaves = {}

    def leaf_path(self, event):
        return unquote(self.documents.leaf_url(event).removeprefix(self.base))

    def push_raw(self, name, version, body):
        """An item whose leaf is `body`, byte for byte. `expected` leaves it out."""
        with self.lock:
            event = self.push(name, version)
            self._raw_leaves[self.leaf_path(event)] = body
            return event

    def expected(self):
        """What a right client ends with, by lower-case id and normalised version."""
        with self.lock:
            return {
                event.key: State(event.fields.get("listed", False), event.deleted)
                for event in self.events
                if self.leaf_path(event) not in self._raw_leaves
            }

    def set_spdx(self, version=None, osi_approved=None):
        """Changes the list's version, and the approval of the given ids. An id that it lacks is added."""
        with self.lock:
            listed = {entry["licenseId"]: entry for entry in self.spdx["licenses.json"]["licenses"]}
            for name, approved in (osi_approved or {}).items():
                new = {"licenseId": name, "name": name, "isDeprecatedLicenseId": False, "seeAlso": []}
                listed[name] = listed.get(name, new) | {"isOsiApproved": approved}
            self.spdx["licenses.json"]["licenses"] = list(listed.values())
            for document in self.spdx.values():
                document["licenseListVersion"] = version or document["licenseListVersion"]

    def requested(self, kind):
        return [request for request in self.requests if fnmatchcase(request.path, _KINDS.get(kind, kind))]

    def override(self, pattern, answer, times=math.inf):
        """`pattern` is a kind or a glob. A handler may be async, and returns any answer, or None for the usual one."""
        with self.lock:
            self._overrides[_KINDS.get(pattern, pattern)] = [answer, times]

    def restore(self, pattern):
        with self.lock:
            del self._overrides[_KINDS.get(pattern, pattern)]

    def go_away(self):
        self._call(self._runner.cleanup())
        # Bound but not listening, so that connections are refused and nobody else is given the port.
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", self.port))

    def come_back(self):
        self._call(self._listen())

    @contextmanager
    def away(self):
        self.go_away()
        try:
            yield
        finally:
            self.come_back()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._socket.close()

    def _usual(self, path):
        if path in self._raw_leaves:
            return self._raw_leaves[path]
        folder, _, page = path.partition("/page/")
        index = f"{folder}/index.json" if page else path
        if not (self._registration_page_size and fnmatchcase(index, "/v3/registration/*/index.json")):
            return self.documents.at(path)
        whole = self.documents.at(index)
        if whole is None:
            return None
        pages = self._registration_pages(whole)
        if page:
            return next((found for found in pages if found["@id"].endswith(f"/page/{page}")), None)
        links = [{key: value for key, value in found.items() if key != "items"} for found in pages]
        return whole | {"count": len(pages), "items": links}

    def _registration_pages(self, whole):
        items, size, pages = whole["items"][0]["items"], self._registration_page_size, []
        for first in range(0, len(items), size):
            part = items[first : first + size]
            lower, upper = (item["catalogEntry"]["version"].partition("+")[0] for item in (part[0], part[-1]))
            url = whole["@id"].replace("/index.json", f"/page/{lower}/{upper}.json")
            pages.append({"@id": url, "count": len(part), "lower": lower, "upper": upper, "items": part})
        return pages

    def _planned(self, path):
        with self.lock:
            for pattern, plan in reversed(self._overrides.items()):
                if plan[1] > 0 and (path == pattern or fnmatchcase(path, pattern)):
                    plan[1] -= 1
                    return plan[0]
        if self._dice.random() < self.fail_rate:
            self.faults_served += 1
            return self._dice.choice([503, web.Response(status=429, headers={"Retry-After": "1"}), CUT])
        return None

    async def _handle(self, request):
        logged = Request(request.method, request.path, request.headers, time.monotonic())
        self.requests.append(logged)
        answer = self._planned(request.path)
        if inspect.isroutine(answer):
            answer = answer(request)
            answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, int):
            response = web.Response(status=answer)
        elif isinstance(answer, web.StreamResponse):
            response = answer
        else:
            with self.lock:
                response = respond(request, self._usual(request.path) if answer is None or answer is CUT else answer)
        body = getattr(response, "body", None) or b""
        logged.status, logged.size = response.status, 0 if request.method == "HEAD" else len(body)
        if answer is CUT and logged.size:
            response = web.StreamResponse(status=response.status, headers=response.headers)
            response.content_length = len(body)
            await response.prepare(request)
            await response.write(body[: len(body) // 2])
            if request.transport:
                request.transport.close()
        return response


@contextmanager
def with_six_versions():
    """Acme.A 1.0.0 to 6.0.0, each with a licence file, on three pages of the registration."""
    with FakeNuGet(registration_page_size=2) as server:
        for major in range(1, 7):
            server.push("Acme.A", f"{major}.0.0", file=f"Terms {major}")
        yield server
