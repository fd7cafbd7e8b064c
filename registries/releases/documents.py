"""Fetches a release's licence files and the texts behind its links, and records what could not be had."""

import asyncio
import mmap
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache

from licensestream.licensing.classifier import Classifier
from licensestream.licensing.statements.files import licence_files
from licensestream.registries.http.addresses import NotPublic
from licensestream.registries.http.archives import Archive, Damaged, OverLimit
from licensestream.registries.http.client import Denied, Gone, TooLarge, Unavailable
from licensestream.registries.http.confined import ConfinedHttp
from licensestream.registries.http.links import LinkFollower
from licensestream.registries.http.missing_documents import delayed, missed
from licensestream.registries.http.tarballs import MAX_DOWNLOAD_BYTES, Tarball
from licensestream.registries.releases.protocol import Fetched
from licensestream.registries.releases.settings import RegistrySettings
from licensestream.schema.leaves import Document, MissingDocument, Origin
from licensestream.schema.releases import Statement
from licensestream.schema.timestamps import from_datetime

MAX_FILE_BYTES = 2 * 2**20
MAX_FILES = 100
MAX_LINKS = 8

ARCHIVE_FAULTS = (Gone, Denied, NotPublic, Unavailable, OverLimit, Damaged)

_DOWNLOADS_AT_ONCE = 4
_FRESH_ENOUGH = timedelta(minutes=5)

_bundled = cache(Classifier.bundled)


class _Zip(Archive):
    """Wheels run to hundreds of megabytes, so one from a server without ranges goes to a temporary file."""

    _http: ConfinedHttp

    async def _download(self) -> None:
        await self._held.enter_async_context(self._downloads)
        file = self._held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            await self._http.download(self._url, file, limit=MAX_DOWNLOAD_BYTES)
        except TooLarge as error:
            raise OverLimit(f"the server sends no ranges, and the archive is {error}") from None
        file.flush()
        if not file.tell():
            raise Damaged("the archive is empty")
        self._keep_whole(self._held.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))


class Documents:
    gathers = False
    """Whether it is for the notices, which need more than a verdict does."""

    def __init__(
        self,
        http: ConfinedHttp,
        links: LinkFollower,
        settings: RegistrySettings,
        classifier: Callable[[], Classifier] | None,
    ) -> None:
        self._http, self._links = http, links
        self._classifier = classifier or _bundled
        self._always = classifier is None or settings.read_archives == "always"
        self._downloads = asyncio.Semaphore(_DOWNLOADS_AT_ONCE)

    def wants_files(self, statement: Statement) -> bool:
        return self._always or self.leaves_doubt(statement)

    def leaves_doubt(self, statement: Statement) -> bool:
        return self._classifier().needs_files(statement)

    def wants_source(self, fetched: Fetched) -> bool:
        """Older wheels left the licence out."""
        return not (fetched.documents or fetched.missing) and self.leaves_doubt(fetched.statement)

    async def with_files(
        self, fetched: Fetched, archive: Archive | Tarball, paths: Mapping[str, str], others: Sequence[str] = ()
    ) -> Fetched:
        """`paths` gives the archive's name for each path below the package's root. A wheel has `others` beside that."""
        return adding(fetched, await _licences_in(archive, fetched.statement, paths))

    def zip(self, url: str) -> Archive:
        return _Zip(self._http, url, self._downloads)

    def tarball(self, url: str) -> Tarball:
        return Tarball(self._http, url)

    async def with_links(self, fetched: Fetched) -> Fetched:
        urls = list(dict.fromkeys(self._classifier().links_to_follow(fetched.statement)))
        if not urls:
            return fetched
        since = fetched.uploaded or from_datetime(datetime.now(UTC) - _FRESH_ENOUGH)
        results = await asyncio.gather(*(self._links.follow(url, since, patient=True) for url in urls[:MAX_LINKS]))
        excess = f"the package names more than the limit of {MAX_LINKS} links"
        results += [missed("url", url, "over_limit", excess) for url in urls[MAX_LINKS : MAX_LINKS + 1]]
        return adding(fetched, results)


def adding(fetched: Fetched, results: Iterable[Document | MissingDocument]) -> Fetched:
    both = [*fetched.documents, *fetched.missing, *results]
    return fetched._replace(
        documents=tuple(one for one in both if isinstance(one, Document)),
        missing=tuple(one for one in both if isinstance(one, MissingDocument)),
    )


def below_top(paths: Iterable[str]) -> dict[str, str]:
    """The archive's paths, by what they are without their first folder, whatever its name."""
    return {inner: path for path in paths if (inner := path.partition("/")[2]) and not inner.endswith("/")}


async def _licences_in(
    archive: Archive | Tarball, statement: Statement, paths: Mapping[str, str]
) -> list[Document | MissingDocument]:
    """All of the licence files or none, because the one left out might be the restrictive one."""
    picked = dict(licence_files(statement, list(paths)))
    documents: list[Document | MissingDocument] = []
    size = 0
    for path in filter(picked.__contains__, paths):
        try:
            if len(picked) > MAX_FILES:
                raise OverLimit(f"the archive has more than the limit of {MAX_FILES} licence files")
            content = await archive.read(paths[path], MAX_FILE_BYTES)
            if (size := size + len(content)) > MAX_FILE_BYTES:
                raise OverLimit(f"the licence files together are {TooLarge(MAX_FILE_BYTES)}")
        except ARCHIVE_FAULTS as error:
            return [miss(error, path, picked[path])]
        documents.append(Document.of(picked[path], path, content))
    return sorted(documents, key=lambda document: document.location)


def miss(error: Exception, location: str, origin: Origin = "package_file") -> MissingDocument:
    """For one of `ARCHIVE_FAULTS`."""
    match error:
        case Unavailable():
            return delayed(origin, location, error)
        case Gone(status=int()) | Denied():  # Files lag their records, and credentials get mended.
            return missed(origin, location, "pending", error)
        case NotPublic():
            return missed(
                origin, location, "not_followed", f"{error}; LICENSESTREAM_LINK_ALLOWED_NETWORKS can admit it"
            )
        case OverLimit():
            return missed(origin, location, "over_limit", error)
    return missed(origin, location, "failed", error)
