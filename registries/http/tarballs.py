"""Reads single files out of a remote tar archive. It has no index, so all of it is downloaded, and none unpacked."""

import asyncio
import bz2
import gzip
import io
import lzma
import posixpath
import tarfile
import time
import zlib
from collections.abc import Callable
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Self, TypeVar, cast

from licensestream.registries.http.archives import Damaged, OverLimit
from licensestream.registries.http.client import TooLarge
from licensestream.registries.http.confined import ConfinedHttp

MAX_DOWNLOAD_BYTES = 2**30
MAX_EXPANDED_BYTES = 2**31
MAX_ENTRIES = 200_000
MAX_HEADER_BYTES = 2**14
MAX_NAMES_BYTES = 2**25
MAX_CPU_SECONDS = 60

_IN_MEMORY_BYTES = 2**20
_EXPANDERS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_DAMAGE = (tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError, RecursionError, IndexError)

T = TypeVar("T")


class _Bounded:
    """What `tarfile` sees as it lists the entries. By itself it believes any size that a header states."""

    def __init__(self, expanded: IO[bytes]) -> None:
        self._expanded, self._reads, self._extended = expanded, 0, 0
        self._deadline = time.thread_time() + MAX_CPU_SECONDS
        self.tell = expanded.tell

    def seek(self, position: int) -> int:
        if position > MAX_EXPANDED_BYTES:
            raise OverLimit(f"the archive, once expanded, is {TooLarge(MAX_EXPANDED_BYTES)}")
        if position < self.tell() - 1:
            raise ValueError("an entry has a negative size")
        return self._expanded.seek(position)

    def read(self, size: int) -> bytes:
        self._reads += 1
        self._extended += size * (size > tarfile.BLOCKSIZE)
        if not 0 <= size <= MAX_HEADER_BYTES or self._extended > MAX_NAMES_BYTES or self._reads > 5 * MAX_ENTRIES:
            raise OverLimit("the archive's headers are past the limit of their size")
        if time.thread_time() > self._deadline:  # Some releases of Python are very slow to read a crafted header.
            raise OverLimit(f"listing the archive takes more than the limit of {MAX_CPU_SECONDS} seconds")
        return self._expanded.read(size)


class Tarball:
    """An async context manager, with the methods and errors of `Archive`. Read files in the order of `open`."""

    def __init__(self, http: ConfinedHttp, url: str) -> None:
        self._http, self._url = http, url
        self._entries: dict[str, tarfile.TarInfo] = {}

    async def __aenter__(self) -> Self:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        return self

    async def __aexit__(self, *_: object) -> None:
        self._file.close()

    async def open(self) -> list[str]:
        try:
            await self._http.download(self._url, self._file, limit=MAX_DOWNLOAD_BYTES)
        except TooLarge as error:
            raise OverLimit(f"the archive is {error}") from None
        return await _expanding(self._list)

    async def read(self, path: str, limit: int) -> bytes:
        entry = self._entries[path]
        if entry.issym() or entry.islnk():
            target = posixpath.join(posixpath.dirname(path) if entry.issym() else "", entry.linkname)
            entry = self._entries.get(posixpath.normpath(target), entry)
        if not entry.isreg() or entry.issparse():
            raise Damaged("the archive holds a link or a special file in its place")
        if entry.size > limit:
            raise OverLimit(f"the file is {TooLarge(limit)}")

        def expand() -> bytes:
            self._expanded.seek(entry.offset_data)
            return self._expanded.read(max(entry.size, 0))

        return await _expanding(expand)

    def _list(self) -> list[str]:
        self._file.seek(0)
        start = self._file.read(6)
        self._file.seek(0)
        expander = next((one for magic, one in _EXPANDERS.items() if start.startswith(magic)), None)
        self._expanded: IO[bytes] = expander(self._file) if expander else self._file
        bounded = cast(io.BytesIO, _Bounded(self._expanded))
        # npm reads on past an empty block, and of two entries with one name it keeps the later.
        with tarfile.TarFile(fileobj=bounded, ignore_zeros=True, encoding="utf-8", errors="replace") as archive:
            for count, entry in enumerate(archive, 1):
                if count > MAX_ENTRIES:
                    raise OverLimit(f"the archive has more than the limit of {MAX_ENTRIES:,} entries")
                if len(archive.pax_headers) > 100:  # Each later entry would get a copy.
                    raise OverLimit("the archive's headers are past the limit of their size")
                if not entry.isdir():
                    self._entries[posixpath.normpath(entry.name)] = entry
        if not self._entries:
            raise Damaged("the archive is damaged (it lists no files)")
        return sorted(self._entries, key=lambda path: self._entries[path].offset)


async def _expanding(step: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(step)
    except _DAMAGE as error:
        raise Damaged(f"the archive is damaged ({type(error).__name__})") from None
