"""Asks a Maven repository for an artifact's versions, one version's POM with its parents, and its jar."""

import re
from functools import partial
from xml.etree.ElementTree import Element

import httpx
from cachetools import TTLCache

from licensestream.registries.http.archives import Damaged
from licensestream.registries.http.client import Gone
from licensestream.registries.http.confined import Own, below, is_segment
from licensestream.registries.maven.poms import Coordinates, Described, Pom, described
from licensestream.registries.releases.asking import LACKING, Shared, in_order, is_version
from licensestream.registries.releases.documents import ARCHIVE_FAULTS, adding, miss
from licensestream.registries.releases.protocol import Fetched, Listed, Listing, Unusable
from licensestream.registries.releases.registry import Registry
from licensestream.registries.syntax import decode, parse_loose_xml
from licensestream.schema.identity.ecosystems import MAVEN

MAX_POM_BYTES = 2 * 2**20

_CACHE_BYTES = 32 * 2**20
_KEEP_SECONDS = 3600
_METADATA = "maven-metadata.xml"
_STAMP = re.compile(r"[0-9]{8}\.[0-9]{6}-[0-9]{1,9}")
_STAMPED = re.compile(rf"(?<=-){_STAMP.pattern}$")
_WEB_PAGE = re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+)?html", re.IGNORECASE)
_OWN_EXTENSION = frozenset({"aar", "war", "ear", "rar", "nar", "hpi", "jpi", "apk", "apklib", "klib", "nbm", "zip"})
"""Any other packaging, such as `bundle` or `maven-plugin`, makes a jar."""

_Loaded = Pom | ValueError | None


class _NotLoaded(Exception):
    def __init__(self, at: Coordinates) -> None:
        self.at = at


def _can_exist(at: Coordinates) -> bool:
    return all(map(is_segment, (*at.group.split("."), at.artifact))) and is_version(at.version)


class MavenRepository(Registry):
    ecosystem = MAVEN

    def _prepare(self) -> None:
        self._loading: Shared[_Loaded] = Shared()
        self._parents: TTLCache[Coordinates, Pom] = TTLCache(
            _CACHE_BYTES, _KEEP_SECONDS, getsizeof=lambda pom: 1000 + 4 * len(pom.text)
        )

    async def close(self) -> None:
        await super().close()
        await self._loading.close()

    def _is_name(self, name: str) -> bool:
        return _can_exist(Coordinates.of(name, "0"))

    def _url(self, at: Coordinates, *more: str) -> Own:
        return below(self._base, *at.group.split("."), at.artifact, *more)

    async def _listing(self, name: str, validator: str | None) -> Listing | None:
        url = self._url(Coordinates.of(name, ""), _METADATA)
        if (answer := await self._asker.listing(url, name, "*/*", validator)) is None:
            return None
        listed = self._metadata(answer[0], name).findall("versioning/versions/version")
        versions = in_order(MAVEN, (Listed((one.text or "").strip()) for one in listed))
        return Listing(name, versions, answer[1]) if versions else None

    def _metadata(self, response: httpx.Response, what: str) -> Element:
        try:
            if (root := parse_loose_xml(decode(response.content))).tag != "metadata":
                raise ValueError(f"the answer is no {_METADATA}")
        except ValueError as error:
            raise self._asker.failure(what, error) from None
        return root

    async def _release(self, name: str, version: str, listing: Listing | None) -> Fetched | None:
        if (found := await self._described(Coordinates.of(name, version))) is None:
            return None
        fetched = Fetched(found.statement, raw=found.raw, about=found.about)
        return await self._with_files(fetched, found) if self._documents.wants_files(found.statement) else fetched

    async def _described(self, at: Coordinates) -> Described | None:
        loaded: dict[Coordinates, _Loaded] = {}

        def source(wanted: Coordinates) -> Pom | None:
            if wanted not in loaded:
                if wanted == at or wanted not in self._parents:
                    raise _NotLoaded(wanted)
                loaded[wanted] = self._parents[wanted]
            if isinstance(pom := loaded[wanted], ValueError):
                raise pom
            return pom

        while True:
            try:
                return described(at, source, with_origin=self._documents.gathers)
            except _NotLoaded as wanted:
                other = wanted.at
            except ValueError as error:
                raise Unusable(f"the POM of {at} cannot be read: {error}") from None
            loaded[other] = await self._loading.get(other, partial(self._pom if other == at else self._parent, other))

    async def _parent(self, at: Coordinates) -> _Loaded:
        if isinstance(pom := await self._pom(at), Pom) and not at.version.endswith("-SNAPSHOT"):
            self._parents[at] = pom
        return pom

    async def _pom(self, at: Coordinates) -> _Loaded:
        if not _can_exist(at):
            return None
        try:
            response = await self._asker.record(await self._file(at, "pom"), str(at), limit=MAX_POM_BYTES)
            if response is None:
                return None
            if not response.content or _WEB_PAGE.match(response.content):  # The server's fault, not the publisher's.
                raise self._asker.failure(str(at), ValueError("the answer is no POM"))
            return Pom.parse(response.content)
        except (ValueError, Unusable) as error:
            return ValueError(str(error))

    async def _file(self, at: Coordinates, extension: str) -> Own:
        """A snapshot's files are named after the time of its latest build."""
        folder, version = _STAMPED.sub("SNAPSHOT", at.version), at.version
        if version.endswith("-SNAPSHOT") and (
            response := await self._asker.record(self._url(at, folder, _METADATA), str(at))
        ):
            root = self._metadata(response, str(at))
            parts = (root.findtext(f"versioning/snapshot/{key}", "").strip() for key in ("timestamp", "buildNumber"))
            if _STAMP.fullmatch(stamp := "-".join(parts)):
                version = version.removesuffix("SNAPSHOT") + stamp
        return self._url(at, folder, f"{at.artifact}-{version}.{extension}")

    async def _with_files(self, fetched: Fetched, found: Described) -> Fetched:
        at, own = found.delivered, [found.packaging] * (found.packaging in _OWN_EXTENSION)
        location = f"{at.artifact}-{at.version}.{[*own, 'jar'][0]}"
        for extension in (*own, "jar"):
            try:
                async with self._documents.zip(await self._file(at, extension)) as archive:
                    paths = {path: path for path in await archive.open() if not path.endswith("/")}
                    return await self._documents.with_files(fetched, archive, paths)
            except ARCHIVE_FAULTS as error:
                if not isinstance(error, Gone) or error.status not in LACKING:
                    return adding(fetched, [miss(error, location)])
        if found.packaging == "pom":  # It may have a jar, but need not.
            return fetched
        return adding(fetched, [miss(Damaged("the repository has no such file"), location)])
