"""Decides which licence documents a leaf needs, and fetches them."""

import asyncio
import codecs
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Self
from urllib.parse import quote

from pydantic import Field, ValidationError

from licensestream.licensing.classifier import Classifier
from licensestream.licensing.paths import find_path
from licensestream.licensing.urls.table import is_placeholder
from licensestream.registries.http.archives import Archive, Damaged, OverLimit
from licensestream.registries.http.client import Gone, Http, TooLarge, Unavailable
from licensestream.registries.http.links import LinkFollower
from licensestream.registries.http.missing_documents import Fetched, delayed, missed
from licensestream.registries.http.rests import Rests
from licensestream.registries.http.settings import FetchSettings
from licensestream.registries.nuget.contents import MAX_ROOT_FILES, undeclared
from licensestream.registries.unpacking import MAX_FILE_BYTES
from licensestream.schema.identity.nuget import fold
from licensestream.schema.leaves import Document, Leaf, MissingDocument, Origin
from licensestream.schema.record import Model

_PAUSES_AFTER_404 = (0.05, 0.1)  # Short, because every deleted package answers 404 for ever.
_DOWNLOADS_AT_ONCE = 2
_IN_STRIDE_SECONDS = 5
_ROOT_NAME = re.compile(rb'"fullName"\s*+:\s*+"[./]*+([^"/]*+)"')
_PERHAPS_A_LICENCE = re.compile(rb"licen[cs]|eula|copying|[%\\]")


class _Entry(Model):
    path: str = Field(alias="fullName")


class _Contents(Model):
    entries: tuple[_Entry, ...] = Field(alias="packageEntries")


def _listed_paths(raw: bytes) -> list[str] | None:
    """None where the leaf has no usable list, as before late 2017."""
    try:
        return [entry.path for entry in _Contents.model_validate_json(raw.removeprefix(codecs.BOM_UTF8)).entries]
    except ValidationError:
        return None


class DocumentFetcher:
    """An async context manager. `package_base` is the service index's PackageBaseAddress, the flat container."""

    def __init__(
        self,
        http: Http,
        package_base: str,
        classifier: Classifier,
        settings: FetchSettings,
        rests: Rests | None = None,
        *,
        serves_licences: bool = True,
    ) -> None:
        self._serves_licences = serves_licences
        self.classifier = classifier
        self._http, self._base = http, package_base.rstrip("/")
        self._links = LinkFollower(settings, rests)
        self._downloads = asyncio.Semaphore(_DOWNLOADS_AT_ONCE)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._links.close()

    def root_file(self, leaf: Leaf, raw: bytes) -> str | None:
        """What to open the archive for: an undeclared licence file, or the archive itself if the leaf lists nothing."""
        if (url := leaf.license_url) and not is_placeholder(url) and self.classifier.url_decides(url):
            return None
        if b'"fullName"' in raw and not _PERHAPS_A_LICENCE.search(b"/".join(_ROOT_NAME.findall(raw)).lower()):
            return None  # This spares most leaves a second parse.
        listed = _listed_paths(raw)
        if listed is None:
            return None if leaf.license_file else archive_name(leaf.id, leaf.version)
        return next(iter(undeclared(leaf, listed)), None)

    async def fetch(
        self, leaf: Leaf, root_file: str | None, *, patient: bool = False, held: Sequence[Document] = ()
    ) -> tuple[tuple[Document, ...], tuple[MissingDocument, ...]]:
        """The documents that the verdict may depend on, and those of them that could not be had.

        Never raises for a document's sake. Only with `patient` does it wait for a slow server.
        What an earlier try got is given as `held`, and is not asked for again: it could only be lost or changed.
        """
        seconds = None if patient else _IN_STRIDE_SECONDS
        results: list[Fetched] = list(held)
        had = {document.origin for document in held}
        if (declared := leaf.license_file) and "declared_file" not in had:
            results += await _trying("declared_file", declared, lambda: self._declared_file(leaf, declared), seconds)
        if root_file and "package_file" not in had:
            results += await _trying("package_file", root_file, lambda: self._read_root(leaf), seconds)
        # A root file does not make the link needless: a link to a EULA outranks it.
        if (url := leaf.license_url) and "url" not in had and not self.classifier.url_decides(url):
            results.append(await self._links.follow(url, leaf.commit, patient=patient))
        return (
            tuple(result for result in results if isinstance(result, Document)),
            tuple(result for result in results if isinstance(result, MissingDocument)),
        )

    async def _declared_file(self, leaf: Leaf, declared: str) -> list[Fetched]:
        if self._serves_licences:
            with suppress(Gone, Unavailable):  # The address is nuget.org's own, and the archive has the file too.
                content = await self._http.read(f"{self._folder(leaf.id, leaf.version)}/license", limit=MAX_FILE_BYTES)
                return [Document.of("declared_file", declared, content)]
        async with self.archive(leaf.id, leaf.version) as archive:
            path = find_path(declared, await archive.open())
            if path is None:
                raise Damaged("the archive has no such file")
            return [Document.of("declared_file", declared, await archive.read(path, MAX_FILE_BYTES))]

    async def _read_root(self, leaf: Leaf) -> list[Fetched]:
        """All of the root's licence files or none, because the one left out might be the restrictive one."""
        async with self.archive(leaf.id, leaf.version) as archive:
            paths = undeclared(leaf, await archive.open())
            if len(paths) > MAX_ROOT_FILES:
                raise OverLimit(f"the archive's root has more than the limit of {MAX_ROOT_FILES} licence files")
            documents: list[Fetched] = []
            size = 0
            for path in paths:
                content = await archive.read(path, MAX_FILE_BYTES)
                if (size := size + len(content)) > MAX_FILE_BYTES:
                    raise OverLimit(f"the root's licence files together are {TooLarge(MAX_FILE_BYTES)}")
                documents.append(Document.of("package_file", path, content))
            return documents

    def _folder(self, name: str, version: str) -> str:
        return f"{self._base}/{quote(fold(name), safe='')}/{version.lower()}"

    def archive(self, name: str, version: str) -> Archive:
        url = f"{self._folder(name, version)}/{quote(archive_name(name, version), safe='')}"
        return Archive(self._http, url, self._downloads)


def archive_name(name: str, version: str) -> str:
    return f"{fold(name)}.{version.lower()}.nupkg"


async def _trying(
    origin: Origin, location: str, read: Callable[[], Awaitable[list[Fetched]]], seconds: float | None
) -> list[Fetched]:
    pauses = iter(_PAUSES_AFTER_404)
    while True:
        try:
            async with asyncio.timeout(seconds):
                return await read()
        except Gone as error:  # The flat container lags the catalog.
            if (pause := next(pauses, None)) is None:
                return [missed(origin, location, "pending", error)]
            await asyncio.sleep(pause)
        except (Unavailable, TimeoutError) as error:
            return [delayed(origin, location, str(error) or "no answer in time")]
        except (OverLimit, TooLarge) as error:
            return [missed(origin, location, "over_limit", error)]
        except Damaged as error:
            return [missed(origin, location, "failed", error)]
