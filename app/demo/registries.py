"""Releases as the documents of the npm, PyPI and Maven protocols, with the feeds of the first two."""

import html
import xmlrpc.client
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote

from licensestream.demo.releases import Package, Published, Releases, elements

Json = dict[str, Any]

PATHS = {
    "NPM_REGISTRY": "/npm/",
    "PYPI_INDEX": "/pypi/simple/",
    "MAVEN_REPOSITORY": "/maven/",
    "NPM_FEED": "/npm-changes/",
}
"""By setting."""

_SIMPLE_JSON = "application/vnd.pypi.simple.v1+json"


class Text(NamedTuple):
    media_type: str
    content: bytes


class Asked(NamedTuple):
    path: str
    query: Mapping[str, str]
    accept: str
    body: bytes
    mirror: bool
    """Whether to answer as a bare proxy does."""


Found = Json | Text | bytes | None


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"


def _rev(package: Package) -> str:
    return f"{len(package.entries)}-0"


class Registries:
    def __init__(self, releases: Releases, base: str) -> None:
        self._releases, self._base = releases, base

    def at(self, asked: Asked) -> Found:
        """What a path holds, or None. Raises ValueError for a request that the registry would refuse."""
        try:
            with self._releases.lock:
                match asked.path.split("/")[1:]:
                    case ["npm", *parts]:
                        return self._npm(parts, asked)
                    case ["npm-changes", *parts] if not asked.mirror:
                        return self._changes(parts, asked.query)
                    case ["pypi", "pypi"] if asked.body and not asked.mirror:
                        return self._journal(asked.body)
                    case ["pypi", *parts]:
                        return self._pypi(parts, asked)
                    case ["maven", *parts]:
                        return self._maven(parts)
        except LookupError:
            pass
        return None

    def _package(self, ecosystem: str, name: str) -> Package:
        if not (package := self._releases.packages[ecosystem, name]).versions:
            raise LookupError(name)
        return package

    def _npm(self, parts: list[str], asked: Asked) -> Found:
        size = 2 if parts[0].startswith("@") else 1
        name = "/".join(parts[:size])
        package = self._releases.packages["npm", name]
        match parts[size:]:
            case []:
                return self._packument(name, package, short=asked.accept != "application/json")
            case ["-", file]:
                return {one.file_name: one for one in package.versions.values()}[file].archive
            case [version] if not asked.mirror:
                return self._manifest(package.versions[version])
        return None

    def _manifest(self, one: Published, short: bool = False) -> Json:
        people = {"maintainers": [{"name": "ada", "email": "ada@acme.example"}], "readme": f"# {one.name}"}
        fields = {"name": one.name, "version": one.version} if short else one.manifest | people
        return fields | {"dist": {"tarball": f"{self._base}/npm/{one.name}/-/{one.file_name}"}}

    def _packument(self, name: str, package: Package, short: bool) -> Json:
        times: Json = {entry.version: _time(entry.at) for entry in reversed(package.entries) if entry.version}
        head = {"_id": name, "name": name, "_rev": _rev(package)}
        if not package.versions:
            return head | {"time": {"unpublished": {"time": _time(package.entries[-1].at), "versions": list(times)}}}
        times |= {version: _time(one.uploaded) for version, one in package.versions.items()}
        versions = {version: self._manifest(one, short) for version, one in package.versions.items()}
        body = {"name": name, "dist-tags": {"latest": list(versions)[-1]}, "versions": versions}
        return body if short else head | body | {"time": times}

    def _latest(self, ecosystem: str) -> list[tuple[int, str, Package]]:
        packages = self._releases.packages.items()
        return sorted((one.entries[-1].serial, name, one) for (kind, name), one in packages if kind == ecosystem)

    def _changes(self, parts: list[str], query: Mapping[str, str]) -> Found:
        latest = self._latest("npm")
        if parts == [""]:
            return {"db_name": "registry", "doc_count": len(latest), "update_seq": latest[-1][0] if latest else 0}
        if parts != ["registry", "_changes"]:
            return None
        since, limit = int(query.get("since", 0)), int(query.get("limit", 1000))
        if limit > 10_000 or set(query) - {"since", "limit"}:
            raise ValueError(query)
        results: list[Json] = [
            {"seq": serial, "id": name, "changes": [{"rev": _rev(one)}]} | ({} if one.versions else {"deleted": True})
            for serial, name, one in latest
            if serial > since
        ][:limit]
        return {"results": results, "last_seq": results[-1]["seq"] if results else 0}

    def _journal(self, call: bytes) -> Text:
        arguments: Any
        arguments, method = xmlrpc.client.loads(call.decode())
        entries = [entry for entry in self._releases.journal if entry.ecosystem == "pypi"]
        answer: Any = entries[-1].serial if entries else 0
        if method == "changelog_since_serial":
            later = [entry for entry in entries if entry.serial > arguments[0]][:50_000]
            answer = [[one.name, one.version, int(one.at.timestamp()), one.action, one.serial] for one in later]
        return Text("text/xml", xmlrpc.client.dumps((answer,), methodresponse=True, allow_none=True).encode())

    def _pypi(self, parts: list[str], asked: Asked) -> Found:
        as_json = _SIMPLE_JSON in asked.accept and not asked.mirror
        match parts:
            case ["simple", ""] if as_json:
                projects = [
                    {"name": name, "_last-serial": at} for at, name, one in self._latest("pypi") if one.versions
                ]
                return {"meta": {"_last-serial": len(self._releases.journal)}, "projects": projects}
            case ["simple", name, ""]:
                package = self._package("pypi", name)
                return self._project(name, package) if as_json else self._links(package, asked.mirror)
            case ["pypi", name, version, "json"] if not asked.mirror:
                package = self._package("pypi", name)
                return self._described(package.versions[version]) | {"last_serial": package.entries[-1].serial}
            case ["files", name, file]:
                files = {one.file_name: one for one in self._package("pypi", name).versions.values()}
                if file.endswith(".whl.metadata") and not asked.mirror:
                    return files[file.removesuffix(".metadata")].metadata
                return files[file].archive
        return None

    def _file(self, one: Published) -> Json:
        url = f"{self._base}/pypi/files/{one.name}/{quote(one.file_name)}"
        return {"filename": one.file_name, "url": url, "yanked": one.yanked}

    def _project(self, name: str, package: Package) -> Json:
        files = [
            self._file(one) | {"upload-time": _time(one.uploaded), "core-metadata": one.packaging != "sdist"}
            for one in package.versions.values()
        ]
        meta = {"api-version": "1.1", "_last-serial": package.entries[-1].serial}
        return {"meta": meta, "name": name, "versions": list(package.versions), "files": files}

    def _links(self, package: Package, mirror: bool) -> Text:
        def link(one: Published) -> str:
            marks = ' data-yanked=""' * one.yanked
            marks += ' data-core-metadata="true"' * (one.packaging != "sdist" and not mirror)
            return f'<a href="../../files/{one.name}/{quote(one.file_name)}"{marks}>{html.escape(one.file_name)}</a>\n'

        return Text("text/html", f"<!DOCTYPE html>\n{''.join(map(link, package.versions.values()))}".encode())

    def _described(self, one: Published) -> Json:
        info = {
            "name": one.name,
            "version": one.version,
            "author_email": "ada@acme.example",
            "license": one.text,
            "license_expression": one.expression,
            "license_files": list(one.license_files) or None,
            "classifiers": list(one.classifiers),
            "yanked": one.yanked,
        }
        return {"info": info, "urls": [self._file(one) | {"upload_time_iso_8601": _time(one.uploaded)}]}

    def _maven(self, parts: list[str]) -> Found:
        match parts:
            case [*group, artifact, "maven-metadata.xml"]:
                versions = self._package("maven", f"{'.'.join(group)}/{artifact}").versions
                listed = "".join(elements(version=version) for version in versions)
                body = f"<metadata><versioning><versions>{listed}</versions></versioning></metadata>"
                return Text("text/xml", body.encode())
            case [*group, artifact, version, file]:
                one = self._package("maven", f"{'.'.join(group)}/{artifact}").versions[version]
                if file == f"{artifact}-{version}.pom":
                    return Text("text/xml", one.pom)
                if file == one.file_name and one.packaging != "pom":
                    return one.archive
        return None
