"""Serves the made-up catalog and npm registry on loopback, in a process of its own.

It speaks only as much HTTP as it must, since whatever it costs is taken from the two cores under test.
"""

import asyncio
import json
import socket
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import httpx

from benchmarks import catalog, npm
from benchmarks.catalog import PAGE, Event
from licensestream.demo.protocol import service_index, spdx_documents
from licensestream.schema.timestamps import now


class _Site:
    def __init__(self, base: str, events: int) -> None:
        self._base, self._events = base, events
        self._live: list[Event] = []
        self._requests = 0
        self._first_request: float | None = None
        self._licences: dict[tuple[str, str], Event] = {}

    def _event(self, number: int) -> Event:
        return catalog.event(number) if number < self._events else self._live[number - self._events]

    def _pages(self) -> list[range]:
        """Live events get a page of their own, so that a poll does not cost this process a page's work."""
        past = [range(first, min(first + PAGE, self._events)) for first in range(0, self._events, PAGE)]
        return past + [range(self._events, self._events + len(self._live))] * bool(self._live)

    def _summary(self, page: int, numbers: range) -> dict[str, Any]:
        commit = self._event(numbers[-1]).commit
        return {"@id": f"{self._base}/v3/catalog/{page}", "commitTimeStamp": commit, "count": len(numbers)}

    @lru_cache(maxsize=4)  # noqa: B019
    def _page(self, page: int, numbers: range) -> bytes:
        items = [
            {
                "@id": catalog.leaf_url(self._base, item),
                "@type": "nuget:PackageDelete" if item.deleted else "nuget:PackageDetails",
                "commitId": catalog.commit_id(item.commit),
                "commitTimeStamp": item.commit,
                "nuget:id": item.name,
                "nuget:version": item.version,
            }
            for item in map(self._event, numbers)
        ]
        return json.dumps(self._summary(page, numbers) | {"items": items}).encode()

    def _relicense(self) -> dict[str, Any]:
        name, commit = f"Live.Package{len(self._live)}", now()
        for version, expression in (("1.0.0", "MIT"), ("2.0.0", "BUSL-1.1")):
            number = self._events + len(self._live)
            self._live.append(Event(number, commit, name, version, commit, {"licenseExpression": expression}, ""))
        return {"name": name, "at": time.time()}

    @cached_property
    def _by_name(self) -> dict[str, dict[str, Event]]:
        """Only the gate's benchmark asks for the past by name, and its catalog is small."""
        found: dict[str, dict[str, Event]] = {}
        for item in map(catalog.event, range(self._events)):
            found.setdefault(item.name.lower(), {})[item.version] = item
        return found

    def _registration(self, name: str) -> dict[str, Any]:
        live = [item for item in self._live if item.name.lower() == name]
        entries = [
            {"catalogEntry": {"@id": catalog.leaf_url(self._base, item), "id": item.name, "version": item.version}}
            for item in live or self._by_name.get(name, {}).values()
            if not item.deleted
        ]
        return {"items": [{"@id": f"{self._base}/page", "lower": "0.0.0-0", "upper": "999.0.0", "items": entries}]}

    def at(self, path: str) -> Any:
        self._requests += 1
        match path.split("/")[1:]:
            case ["requests"]:
                others, self._requests = self._requests - 1, 0
                return others
            case ["v3", "catalog0", "data", number, _]:
                item = self._event(int(number))
                if "licenseFile" in item.declared:
                    self._licences[item.name.lower(), item.version] = item
                return catalog.leaf(self._base, item)
            case ["v3", "flat", name, version, "license"] if (name, version) in self._licences:
                return catalog.licence_text(self._licences[name, version])
            case ["v3", "index.json"]:
                return service_index(self._base)
            case ["v3", "catalog", "index.json"]:
                self._first_request = self._first_request or time.time()
                items = [self._summary(*page) for page in enumerate(self._pages())]
                return {"commitTimeStamp": items[-1]["commitTimeStamp"], "items": items}
            case ["v3", "catalog", page]:
                return self._page(int(page), self._pages()[int(page)])
            case ["v3", "registration", name, "index.json"]:
                return self._registration(name)
            case ["npm", *parts]:
                return npm.at(self._base, parts)
            case ["spdx", file]:
                return spdx_documents()[file]
            case ["relicense"]:
                return self._relicense()
            case ["first-request"]:
                first, self._first_request = self._first_request, None
                return {"at": first}
        return None


class _Connection(asyncio.Protocol):
    def __init__(self, site: _Site, delay: float) -> None:
        self._site, self._delay, self._unread = site, delay, b""

    def connection_made(self, transport: Any) -> None:
        later = partial(asyncio.get_running_loop().call_later, self._delay, transport.write)
        self._write = later if self._delay else transport.write

    def data_received(self, data: bytes) -> None:
        *requests, self._unread = (self._unread + data).split(b"\r\n\r\n")
        for request in requests:
            found = self._site.at(path := request.split(b" ", 2)[1].decode())
            body = found if isinstance(found, bytes) else json.dumps(found).encode()
            status = b"404 Not Found" if found is None else b"200 OK"
            if path == "/v3/catalog/index.json":  # As nuget.org does. Without it, polling would be slowed.
                if (tag := b'"%d"' % zlib.crc32(body)) in request:
                    status, body = b"304 Not Modified", b""
                status += b"\r\nETag: " + tag
            self._write(b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))


@dataclass(frozen=True)
class Served:
    base: str
    events: int

    @property
    def environ(self) -> dict[str, str]:
        return {
            "LICENSESTREAM_NUGET_INDEX": f"{self.base}/v3/index.json",
            "LICENSESTREAM_NPM_REGISTRY": f"{self.base}/npm/",
            "LICENSESTREAM_PYPI_INDEX": f"{self.base}/pypi/simple/",
            "LICENSESTREAM_MAVEN_REPOSITORY": f"{self.base}/maven/",
            "LICENSESTREAM_SPDX_URL": f"{self.base}/spdx/licenses.json",
            "LICENSESTREAM_FOLLOW_URLS": "false",
        }

    def ask(self, path: str) -> Any:
        return httpx.get(f"{self.base}/{path}", trust_env=False, verify=False, timeout=60).json()


@contextmanager
def serving(events: int, delay_ms: int = 0) -> Iterator[Served]:
    command = [sys.executable, "-m", __name__, str(events), str(delay_ms)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Served(process.stdout.readline().strip(), events)
        finally:
            process.kill()


async def _main(events: int, delay_ms: int) -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    base = f"http://127.0.0.1:{listener.getsockname()[1]}"
    site = _Site(base, events)
    for number in range(min(events, 30_000)):  # The first run must not pay for building the leaves' bodies.
        catalog.leaf(base, catalog.event(number))
    server = await asyncio.get_running_loop().create_server(lambda: _Connection(site, delay_ms / 1000), sock=listener)
    print(base, flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_main(*map(int, sys.argv[1:])))
