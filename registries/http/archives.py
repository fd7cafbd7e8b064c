"""Reads single files out of a remote zip archive, by range requests where the server has them."""

import asyncio
import io
import mmap
import re
import struct
import zipfile
import zlib
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Self, TypeVar

from licensestream.registries.http.client import Gone, Http, TooLarge

MAX_DOWNLOAD_BYTES = 64 * 2**20
MAX_DIRECTORY_BYTES = 8 * 2**20
MAX_ENTRIES = 65_535

_BLOCK = 2**16
_SMALL_DOWNLOAD = 2**20
_CONTENT_RANGE = re.compile(r"bytes ([0-9]{1,15})-[0-9]+/([0-9]{1,15})")
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, ValueError, OverflowError, RuntimeError)

T = TypeVar("T")


class OverLimit(Exception):
    """The archive or a file in it is past the limit that the message names."""


class Damaged(Exception):
    """The archive cannot be read, now or later."""


class _NotLoaded(Exception):
    def __init__(self, start: int, end: int) -> None:
        self.start, self.end = start, end


class _Pieces(io.RawIOBase):
    """A file of which only some pieces are at hand. A read outside them says what to load before trying again."""

    def __init__(self) -> None:
        self.size = 0
        self.loaded: list[tuple[int, bytes | mmap.mmap]] = []
        self._position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError("an offset lies before the start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self.size if size < 0 else min(start + size, self.size)
        if end <= start:
            return b""
        if end - start > MAX_DIRECTORY_BYTES:  # zipfile reads nothing else of this size at once.
            raise OverLimit(f"the archive's list of files is {TooLarge(MAX_DIRECTORY_BYTES)}")
        for offset, piece in self.loaded:
            if offset <= start and end <= offset + len(piece):
                self._position = end
                return piece[start - offset : end - offset]
        raise _NotLoaded(start, end)


class Archive:
    """An async context manager. Raises `OverLimit`, `Damaged`, and the `Gone` and `Unavailable` of `Http.get`.

    An archive that has to be downloaded whole holds one of `downloads` while it is open, which bounds memory.
    """

    def __init__(self, http: Http, url: str, downloads: asyncio.Semaphore) -> None:
        self._http, self._url, self._downloads = http, url, downloads
        self._file = _Pieces()
        self._held = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._file.loaded.clear()
        await self._held.aclose()

    async def open(self) -> list[str]:
        """Reads the archive's list of files."""
        await self._load(0, _BLOCK)  # This tells the size. Not every server takes a range counted from the end.
        self._zip = await self._loading(lambda: zipfile.ZipFile(self._file))
        if len(self._zip.filelist) > MAX_ENTRIES:
            raise OverLimit(f"the archive has more than the limit of {MAX_ENTRIES:,} entries")
        return self._zip.namelist()

    async def read(self, path: str, limit: int) -> bytes:
        entry = self._zip.getinfo(path)
        if max(entry.file_size, entry.compress_size) > limit:
            raise OverLimit(f"the file is {TooLarge(limit)}")
        # NuGet and Java read no other method, and zipfile would expand one without a bound.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Damaged("the file is compressed by a method other than deflate")

        def expand() -> bytes:
            with self._zip.open(entry) as file:
                return file.read(limit + 1)  # A file that understates its size is cut there, and fails its checksum.

        return await self._loading(expand)

    async def _loading(self, step: Callable[[], T]) -> T:
        while True:
            try:
                return step()
            except _NotLoaded as wanted:
                start, end = wanted.start, wanted.end
            except _DAMAGE as error:
                raise Damaged(f"the archive is damaged ({type(error).__name__})") from None
            # Load more than was asked for: what follows a file's header, and what precedes the archive's last bytes.
            end = min(max(end, start + _BLOCK), self._file.size)
            await self._load(max(min(start, end - _BLOCK), 0), end)

    async def _load(self, start: int, end: int) -> None:
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        try:
            response = await self._http.get(self._url, limit=max(end - start, _SMALL_DOWNLOAD), headers=headers)
        except TooLarge:
            return await self._download()
        except Gone as error:
            if error.status in (404, 410):
                raise
            return await self._download()
        if response.status_code != 206:
            return self._keep_whole(response.content)
        span = _CONTENT_RANGE.fullmatch(response.headers.get("content-range", ""))
        if not span or int(span[1]) != start or start + len(response.content) != min(end, int(span[2])):
            return await self._download()
        if self._file.size not in (0, int(span[2])):
            return await self._download()  # The package was signed or replaced meanwhile.
        self._file.size = int(span[2])
        return self._file.loaded.append((start, response.content))

    async def _download(self) -> None:
        await self._held.enter_async_context(self._downloads)
        try:
            response = await self._http.get(self._url, limit=MAX_DOWNLOAD_BYTES)
        except TooLarge as error:
            raise OverLimit(f"the server sends no ranges, and the archive is {error}") from None
        self._keep_whole(response.content)

    def _keep_whole(self, content: bytes | mmap.mmap) -> None:
        self._file.size, self._file.loaded = len(content), [(0, content)]
