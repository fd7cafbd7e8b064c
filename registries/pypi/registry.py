"""Asks a Python index for a project's versions, one version's metadata, and the licence files of a distribution."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from licensestream.registries.http.archives import Damaged
from licensestream.registries.http.confined import below
from licensestream.registries.pypi.pages import ACCEPT, File, best_first, joined, page_of
from licensestream.registries.pypi.statements import declared, record_of, statement_of, together
from licensestream.registries.releases.asking import MAX_RECORD_BYTES, Shortcut, in_order, is_version, timestamp
from licensestream.registries.releases.documents import ARCHIVE_FAULTS, adding, below_top, miss
from licensestream.registries.releases.protocol import Fetched, Listed, Listing, Unusable
from licensestream.registries.releases.registry import Registry
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.schema.identity.ecosystems import PYPI
from licensestream.schema.record import Model, parse
from licensestream.schema.releases import Statement

_NAME = re.compile(r"[a-z0-9-]+")


class _Info(Model):
    name: str
    version: str
    license_expression: str | None = None
    license: str | None = None
    classifiers: tuple[str, ...] | None = None
    license_files: tuple[str, ...] | None = None
    yanked: bool | None = None
    home_page: Any = None


class _Url(Model):
    filename: str
    url: str
    upload_time_iso_8601: Any = None


class _Release(Model):
    info: _Info
    urls: tuple[_Url, ...]


def _listed(version: str, files: Sequence[File]) -> Listed:
    uploaded = min(filter(None, (file.uploaded for file in files)), default=None)
    return Listed(version, not all(file.yanked for file in files), uploaded)


def root_of(index: str) -> str:
    """The files and the JSON API lie beside `simple/`."""
    return urljoin(index, "..") if index.endswith(("/simple/", "/+simple/")) else index


def _is_silent(statement: Statement) -> bool:
    return not (statement.expression or statement.text or statement.classifiers)


class PyPIIndex(Registry):
    ecosystem = PYPI

    @staticmethod
    def folders(url: str, settings: RegistrySettings) -> list[str]:
        return [root_of(url), *([settings.pypi_files.rstrip("/") + "/"] if settings.pypi_files else [])]

    def _prepare(self) -> None:
        self._json_api, self._metadata_files = Shortcut(), Shortcut()

    def _is_name(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name))

    async def _listing(self, name: str, validator: str | None) -> Listing | None:
        if (answer := await self._asker.listing(below(self._base, name, ""), name, ACCEPT, validator)) is None:
            return None
        response, validator = answer
        try:
            files, serial = page_of(response.content, response.extensions["url"], name)
        except ValueError as error:
            raise self._asker.failure(name, error) from None
        if re.fullmatch("[0-9]{1,18}", header := response.headers.get("x-pypi-last-serial", "")):
            serial = int(header)
        versions = in_order(PYPI, (_listed(version, its) for version, its in files.items()))
        return Listing(name, versions, validator, serial, files) if versions else None

    async def _release(self, name: str, version: str, listing: Listing | None) -> Fetched | None:
        found = self._find(listing, version)
        tried = self._json_api.is_open and root_of(self._base) != self._base
        if tried and (described := await self._described(name, found.version if found else version)):
            fetched, files, is_whole = described
            if found:
                fetched = fetched._replace(listed=found.listed)
            return await self._completed(fetched, files, is_whole)
        if not (found := found or self._find(listing := await self._shared_listing(name), version)):
            return None
        if tried:
            self._json_api.failed()
        assert listing is not None
        blank = Statement(ecosystem="pypi", name=name, version=found.version)
        fetched = Fetched(blank, listed=found.listed, uploaded=found.uploaded)
        return await self._completed(fetched, best_first(listing.details[found.version]), False)

    async def _described(self, name: str, version: str) -> tuple[Fetched, list[File], bool] | None:
        """By the JSON API, with the files and whether the statement can stand for the core metadata."""
        url = below(root_of(self._base), "pypi", name, version, "json")
        try:
            release = parse(_Release, await self._asker.optional(url, "application/json") or b"")
        except ValueError:
            return None
        info = release.info
        if PYPI.sort_key(info.version) != PYPI.sort_key(version) or not is_version(info.version):
            return None
        self._json_api.worked()
        files = [
            File(one.filename, joined(url, one.url), uploaded=timestamp(one.upload_time_iso_8601))
            for one in release.urls
        ]
        fields = [info.license_expression], [info.license], info.classifiers or (), info.license_files or ()
        statement = declared(name, info.version, *fields)
        raw = json.dumps(info.model_dump(exclude_unset=True))
        fetched = Fetched(statement, raw=raw, listed=not info.yanked, uploaded=_listed(version, files).uploaded)
        # A proxy's copy of the API may lack fields, and PyPI's lacks the expressions uploaded before it knew them.
        is_whole = {"license_expression", "classifiers"} <= info.model_fields_set and not _is_silent(statement)
        return fetched, best_first(files), is_whole

    async def _completed(self, fetched: Fetched, files: Sequence[File], is_whole: bool) -> Fetched:
        if not files:
            if is_whole and not self._documents.wants_files(fetched.statement):
                return fetched
            return adding(fetched, [miss(Damaged("the release has no wheel or source archive"), "a distribution")])
        first, tried = files[0], False
        if not is_whole and first.has_metadata and self._metadata_files.is_open:
            address, mark, query = first.url.partition("?")
            tried = True
            with suppress(ValueError):
                fetched = _stating(fetched, await self._asker.optional(f"{address}.metadata{mark}{query}") or b"")
                is_whole = True
                self._metadata_files.worked()
        if is_whole and not self._documents.wants_files(fetched.statement):
            return fetched
        fetched = await self._with_files(fetched, first, is_whole)
        if tried and not is_whole:
            self._metadata_files.failed()
        source = next((file for file in files if file.is_source), first)
        if source != first and self._documents.wants_source(fetched):
            return await self._with_files(fetched, source, True)
        return fetched

    async def _with_files(self, fetched: Fetched, file: File, is_whole: bool) -> Fetched:
        """Unless `is_whole`, the statement too is read from the archive."""
        is_zip = file.suffix in (".whl", ".egg", ".zip")
        try:
            async with self._documents.zip(file.url) if is_zip else self._documents.tarball(file.url) as archive:
                paths, metadata = _contents(names := await archive.open(), file, fetched.statement.name)
                try:
                    fetched = _stating(fetched, await archive.read(metadata, MAX_RECORD_BYTES) if metadata else b"")
                except ValueError:
                    if not is_whole:
                        raise Damaged("the archive has no core metadata") from None
                is_whole = True
                if not self._documents.wants_files(fetched.statement):
                    return fetched
                others = () if file.is_source else sorted(set(names).difference(paths.values()))
                return await self._documents.with_files(fetched, archive, paths, others)
        except ARCHIVE_FAULTS as error:
            missing = miss(error, file.name)
            if is_whole:
                return adding(fetched, [missing])
            if missing.state == "pending":
                raise self._asker.failure(file.name[:200], error) from None
            if not fetched.raw:
                raise Unusable(f"the metadata in {file.name[:200]} cannot be read: {missing.detail}") from None
            unread = fetched.statement.model_copy(update={"unread": "the metadata in its archive could not be read"})
            return adding(fetched._replace(statement=unread), [missing])


def _stating(fetched: Fetched, metadata: bytes) -> Fetched:
    """Adds what core metadata says. Raises ValueError."""
    read = statement_of(metadata, fetched.statement.name, fetched.statement.version)
    if _is_silent(fetched.statement):
        return fetched._replace(statement=read, raw=record_of(metadata))
    return fetched._replace(statement=together(fetched.statement, read))


def _contents(paths: Sequence[str], file: File, name: str) -> tuple[dict[str, str], str | None]:
    """The archive's paths by what they are below the package's root, and that of the core metadata."""
    if file.is_source:
        inner = below_top(paths)
        return inner, inner.get("PKG-INFO")
    if file.suffix == ".egg":
        inner = below_top(path for path in paths if path.startswith("EGG-INFO/"))
        return inner, inner.get("PKG-INFO")
    folders = {top for path in paths if (top := path.partition("/")[0]).endswith(".dist-info")}
    own = {top for top in folders if PYPI.fold(top.rsplit("-", 2)[0]) == name} or folders
    if len(own) != 1:
        raise Damaged("the wheel has no .dist-info folder of its own")
    inner = below_top(path for path in paths if path.partition("/")[0] in own)
    return inner, inner.get("METADATA")
