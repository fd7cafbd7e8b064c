"""Tells when a disk is full, or nearly, and whose it is."""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from licensestream.schema.errors import Unavailable

FULL_BYTES = 32 * 10**6
"""Postgres takes 16 MiB at a time for its log, and gives back what a failed write took."""
NO_ROOM = ("No space left on device", "Disk quota exceeded")


class DiskFull(Unavailable):
    def __init__(self, folder: Path | str) -> None:
        super().__init__(f"The disk is full at {folder}. Free some space there; nothing that was stored is lost.")


def free_bytes(folder: Path) -> int:
    disk = os.statvfs(folder)
    return 0 if disk.f_files and not disk.f_favail else disk.f_bavail * disk.f_frsize


def tightest(folders: Iterable[Path]) -> tuple[int, Path] | None:
    """The least free space, and where. Folders on one disk are named by their parent."""
    found: dict[int, tuple[int, Path]] = {}
    for folder in folders:
        with suppress(OSError):
            device = folder.stat().st_dev
            found[device] = free_bytes(folder), folder.parent if device in found else folder
    return min(found.values(), default=None)


def full(folders: Iterable[Path]) -> DiskFull | None:
    room = tightest(folders)
    return DiskFull(room[1]) if room and room[0] < FULL_BYTES else None


def is_no_room(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def told_by(error: BaseException) -> str | None:
    """What an error itself says of a full disk, which is all that we know of another machine's."""
    line = str(error).strip().partition("\n")[0].rstrip(".")
    if isinstance(error, OSError) and is_no_room(error):
        if error.filename:
            return str(DiskFull(Path(os.fsdecode(error.filename)).absolute().parent))
        return "The disk is full where this command writes: its output, its cache or the temporary folder."
    if getattr(error, "sqlstate", None) == "53100":
        return f"Postgres's disk is full ({line}). Free some space in its data folder, which SHOW data_directory names."
    if "Disk error when trying to access log file" in line or "Unknown broker error" in line:
        return f"Kafka's disk may be full: check the free space in the broker's log.dirs, and its log. ({line}.)"
    return None
