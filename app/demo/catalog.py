"""A NuGet catalog in memory: what was published, and in which commit."""

import io
import threading
import time
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape

from licensestream.demo.releases import elements
from licensestream.schema.identity.nuget import fold, normalise_version, version_order
from licensestream.schema.timestamps import from_ticks

_UNLISTED = "1900-01-01T00:00:00Z"


@dataclass(frozen=True)
class Event:
    """One leaf of the catalog, with the archive that it describes."""

    number: int
    commit: str
    name: str
    version: str
    fields: Mapping[str, Any]
    files: Mapping[str, bytes] = field(default_factory=dict)
    deleted: bool = False

    @property
    def key(self) -> tuple[str, str]:
        """The id and version as URLs spell them."""
        return fold(self.name), normalise_version(self.version).lower()

    @property
    def licence(self) -> bytes | None:
        return self.files.get(str(self.fields.get("licenseFile")).replace("\\", "/"))

    @cached_property
    def archive(self) -> bytes:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for path, data in self.files.items():
                archive.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
        return content.getvalue()


def _nuspec(name: str, version: str, leaf: Mapping[str, Any]) -> str:
    said = {key: str(leaf[key]) for key in ("authors", "copyright", "projectUrl", "licenseUrl") if key in leaf}
    kinds = (("expression", leaf.get("licenseExpression")), ("file", leaf.get("licenseFile")))
    declared = [f'<license type="{kind}">{escape(str(value))}</license>' for kind, value in kinds if value]
    return (
        f"<package><metadata>{elements(id=name, version=version, **said)}{''.join(declared[:1])}</metadata></package>"
    )


class Catalog:
    """Any thread may publish. A reader holds `lock`, and so sees all of a commit or none of it."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.lock = threading.RLock()
        self._newest: dict[str, dict[str, Event]] = {}
        self._open_commit: str | None = None
        self._ticks = 0

    @contextmanager
    def commit(self, at: str | None = None) -> Iterator[str]:
        """What is published inside shares one timestamp: `at`, or the present."""
        with self.lock:
            outer = self._open_commit
            self._ticks = max(self._ticks + 1, time.time_ns() // 100)
            self._open_commit = at or outer or from_ticks(self._ticks)
            try:
                yield self._open_commit
            finally:
                self._open_commit = outer

    def _append(self, event: Event) -> Event:
        name, version = event.key
        self.events.append(event)
        self._newest.setdefault(name, {})[version] = event
        return event

    def push(
        self,
        name: str,
        version: str,
        *,
        expression: str | None = None,
        file: str | bytes | None = None,
        url: str | None = None,
        files: Mapping[str, str | bytes] | None = None,
        **fields: Any,
    ) -> Event:
        """`file` is the declared licence file's text, `files` the rest of the archive, and `fields` go in the leaf."""
        contents = dict(files or {})
        declared: dict[str, Any] = {}
        if expression is not None:
            link = "https://licenses.nuget.org/" + quote(expression, safe="+()")
            declared |= {"licenseExpression": expression, "licenseUrl": link}
        if file is not None:
            path = fields.get("licenseFile", "LICENSE.txt")
            contents[path.replace("\\", "/")] = file
            declared |= {"licenseFile": path, "licenseUrl": "https://aka.ms/deprecateLicenseUrl"}
        if url is not None:
            declared["licenseUrl"] = url
        contents = {f"{name}.nuspec": _nuspec(name, version, declared | fields)} | contents
        archive = {path: data.encode() if isinstance(data, str) else data for path, data in contents.items()}
        with self.commit() as stamp:
            created = fields.get("created", stamp)
            leaf = {"created": created, "published": created, "listed": True} | declared | fields
            return self._append(Event(len(self.events), stamp, name, version, leaf, archive))

    def unlist(self, name: str, version: str) -> Event:
        with self.commit() as stamp:
            pushed = self.versions(name)[normalise_version(version).lower()]
            fields = {**pushed.fields, "listed": False, "published": _UNLISTED}
            return self._append(replace(pushed, number=len(self.events), commit=stamp, fields=fields))

    def delete(self, name: str, version: str) -> Event:
        with self.commit() as stamp:
            fields = {"originalId": name, "published": stamp}
            return self._append(Event(len(self.events), stamp, name, version, fields, deleted=True))

    def versions(self, name: str) -> dict[str, Event]:
        """The newest event of each version that is not deleted, in version order."""
        with self.lock:
            newest = self._newest.get(fold(name), {})
            return {v: newest[v] for v in sorted(newest, key=version_order) if not newest[v].deleted}
