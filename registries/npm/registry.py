"""Asks an npm registry for a package's versions, one version's manifest, and its tarball."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from pydantic import Field

from licensestream.registries.http.client import Gone
from licensestream.registries.http.confined import Own, below, is_segment
from licensestream.registries.npm.statements import manifest_of, statement_of
from licensestream.registries.releases.asking import MAX_RECORD_BYTES, Shortcut, in_order, timestamp
from licensestream.registries.releases.documents import ARCHIVE_FAULTS, adding, below_top, miss
from licensestream.registries.releases.protocol import Fetched, Listed, Listing, Unusable
from licensestream.registries.releases.registry import Registry
from licensestream.schema.identity.ecosystems import NPM
from licensestream.schema.record import Model, explain, parse
from licensestream.schema.releases import Statement

_ACCEPT = "application/json"  # With anything more, the registry may send the short form, which has no licence.
_NAME = re.compile(r"(?:@([^/]+)/|(?![_@]))([^/]+)")
_PLAIN_VERSION = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+(?:-[0-9A-Za-z.-]+)?")
_COUNTER = re.compile(r"([0-9]{1,18})-")
_KEPT = ("name", "version", "license", "licenses", "homepage")
_KEPT_OF_DIST = ("tarball", "integrity", "shasum")


class _Packument(Model):
    name: Any = None
    versions: dict[str, Any] | None = None
    time: Any = None
    rev: Any = Field(None, alias="_rev")


def counter_of(rev: object) -> int | None:
    return int(match[1]) if isinstance(rev, str) and (match := _COUNTER.match(rev)) else None


def _kept(manifest: object) -> dict[str, Any] | None:
    """Without the readme and the people, whose e-mail addresses a manifest holds."""
    if not isinstance(manifest, dict):
        return None
    dist = manifest["dist"] if isinstance(manifest.get("dist"), dict) else {}
    kept = {key: manifest[key] for key in _KEPT if key in manifest}
    return kept | {"dist": {key: dist[key] for key in _KEPT_OF_DIST if key in dist}}


class NpmRegistry(Registry):
    ecosystem = NPM

    def _prepare(self) -> None:
        self._one_version = Shortcut()

    def _is_name(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name)) and all(map(is_segment, name.split("/")))

    def _url(self, name: str, more: str = "") -> Own:
        return Own(self._base + quote(name, safe="@").replace("%2F", "%2f") + more)

    async def _listing(self, name: str, validator: str | None) -> Listing | None:
        if (answer := await self._asker.listing(self._url(name), name, _ACCEPT, validator)) is None:
            return None
        try:
            packument = parse(_Packument, answer[0].content)
            times = packument.time if isinstance(packument.time, dict) else {}
            if packument.versions is None and not (packument.name or "unpublished" in times):
                raise ValueError("the answer is no packument")
        except ValueError as error:
            if "recursion limit" in explain(error):  # A publisher's doing, and not the server's.
                raise Unusable(f"the record of {name} is nested past the limit") from None
            raise self._asker.failure(name, error) from None
        if not packument.versions:
            return None
        versions = in_order(NPM, (Listed(one, uploaded=timestamp(times.get(one))) for one in packument.versions))
        details = {version: _kept(manifest) for version, manifest in packument.versions.items()}
        return Listing(name, versions, answer[1], counter_of(packument.rev), details, timestamp(times.get("modified")))

    async def _release(self, name: str, version: str, listing: Listing | None) -> Fetched | None:
        if not (found := self._find(listing, version)):
            # A registry takes any other text for a tag, or for a route of its own.
            tried = self._one_version.is_open and _PLAIN_VERSION.fullmatch(version)
            if tried and (manifest := await self._manifest(name, version)):
                return await self._fetched(name, Listed(version), manifest)
            listing = await self._shared_listing(name)
            if not (found := self._find(listing, version)):
                return None
            if tried:
                self._one_version.failed()
        assert listing is not None
        if version in listing.details:  # An old packument may hold two spellings of it.
            found = found._replace(version=version)
        if (manifest := listing.details[found.version]) is None:
            raise Unusable(f"the record of {name} {found.version} is no manifest")
        return await self._fetched(name, found, manifest)

    async def _manifest(self, name: str, version: str) -> dict[str, Any] | None:
        with suppress(ValueError):
            content = await self._asker.optional(self._url(name, f"/{version}"), _ACCEPT)
            if content and (manifest := manifest_of(content)).get("version") == version and "dist" in manifest:
                self._one_version.worked()
                return _kept(manifest)
        return None

    async def _fetched(self, name: str, one: Listed, manifest: Mapping[str, Any]) -> Fetched:
        fetched = Fetched(statement_of(manifest, name, one.version), raw=json.dumps(manifest), uploaded=one.uploaded)
        if not self._documents.wants_files(fetched.statement):
            return fetched
        file = f"{name.rpartition('/')[2]}-{one.version}.tgz"
        *others, last = self._tarballs(below(self._base, *name.split("/"), "-", file), manifest["dist"].get("tarball"))
        try:
            for url in others:
                with suppress(Gone):
                    return await self._with_files(fetched, url)
            return await self._with_files(fetched, last)
        except ARCHIVE_FAULTS as error:
            return adding(fetched, [miss(error, file)])

    def _tarballs(self, usual: Own, named: object) -> list[str]:
        """A proxy may leave its upstream's address in the manifest, where npm asks the proxy all the same."""
        if not isinstance(named, str) or named == usual:
            return [usual]
        return [named] if self._asker.http.is_under(named) else [usual, named]

    async def _with_files(self, fetched: Fetched, url: str) -> Fetched:
        async with self._documents.tarball(url) as tarball:
            paths, statement = below_top(await tarball.open()), fetched.statement
            if "package.json" in paths:
                statement = _reconciled(statement, await tarball.read(paths["package.json"], MAX_RECORD_BYTES))
            return await self._documents.with_files(fetched._replace(statement=statement), tarball, paths)


def _reconciled(listed: Statement, package_json: bytes) -> Statement:
    """Some registries drop the licence from their copy of the manifest, and none checks it against the tarball's."""
    try:
        packed = statement_of(manifest_of(package_json), listed.name, listed.version)
    except ValueError:
        return listed.model_copy(update={"unread": "the package.json in its tarball is not valid JSON"})
    if not _names(listed) and not listed.licenses:
        return packed
    if _names(packed) <= _names(listed):
        return listed
    return listed.model_copy(update={"unread": "the package.json in its tarball declares another licence"})


def _names(statement: Statement) -> set[str]:
    return {name.lower() for name in (statement.expression, *(one.name for one in statement.licenses)) if name}
