"""Reads the licence files of a package on this machine, from its folder or its zip archive."""

import errno
import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from licensestream.licensing.paths import normalise_path
from licensestream.schema.leaves import Document, MissingDocument, Origin

MAX_FILE_BYTES = 2 * 2**20  # Twice what nuget.org accepts for a declared file.

DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, NotImplementedError)


def listed(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except (OSError, ValueError):
        return []


def read_file(folder: Path, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """One byte past the limit, at most."""
    file = os.path.join(folder, path)  # noqa: PTH118  pathlib would cost more than the reading.
    try:
        status = os.lstat(file)
        may_lead_out = path != os.path.basename(file) or stat.S_ISLNK(status.st_mode)  # noqa: PTH119
        if may_lead_out and Path(file).resolve().is_relative_to(folder.resolve()):
            status, may_lead_out = Path(file).stat(), False
        is_own = not may_lead_out and stat.S_ISREG(status.st_mode)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        is_own = False
    except RuntimeError:  # From Python 3.13 on, `stat` raises this itself.
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP)) from None
    if not is_own:
        raise OSError(0, "it is no file of the package")
    with open(file, "rb") as stream:  # noqa: PTH123
        return stream.read(min(status.st_size, limit) + 1)


def towards(folder: Path, named: str) -> Iterator[str]:
    """The paths that may be a named one, without a walk of all that the package holds."""
    found = [folder]
    for part in normalise_path(named).split("/"):
        found = [one for parent in found for one in listed(parent) if normalise_path(one.name) == part]
    return (one.relative_to(folder).as_posix() for one in found)


def expand(archive: zipfile.ZipFile, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    if archive.getinfo(path).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError  # zipfile would expand it without a bound.
    with archive.open(path) as stream:
        return stream.read(limit + 1)


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or f"the archive is damaged ({type(error).__name__})"


def all_or_none(
    files: Sequence[tuple[Origin, str, str | None]], read: Callable[[str], bytes], most: int
) -> tuple[tuple[Document, ...], tuple[MissingDocument, ...]]:
    """The one left out might be the restrictive one. Each file has its location, and its path if it is there."""
    found: list[Document] = []
    try:
        for origin, location, path in files[: most + 1]:
            if path is None:
                raise OSError(0, "the package has no such file")
            found.append(Document.of(origin, location, read(path)))
    except DAMAGE as error:
        fault = {"state": "failed", "detail": cause_of(error)}
    else:
        if len(found) <= most and sum(len(one.content) for one in found) <= MAX_FILE_BYTES:
            return tuple(found), ()
        detail = f"licence files may number {most}, and have {MAX_FILE_BYTES >> 20} MiB together"
        fault = {"state": "over_limit", "detail": detail}
    return (), (MissingDocument.model_validate({"origin": files[0][0], "location": files[0][1]} | fault),)
