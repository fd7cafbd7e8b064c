"""The interface of a licence database's storage, and its plainest form, a folder."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Protocol

from licensestream.schema.errors import Refused

Position = tuple[int, int]

FILE_NAME = re.compile(r"[0-9]{1,18}/[0-9]{1,18}\.[A-Za-z]+")


def position_of(name: str) -> Position:
    """The sequence and chunk in a name such as `1700000000/00000000.csv`."""
    sequence, chunk = name.partition(".")[0].split("/")
    return int(sequence), int(chunk)


@dataclass(frozen=True)
class File:
    folder: str
    """Such as `v1/maven`."""
    name: str
    size: int
    changed_ns: int

    @cached_property
    def position(self) -> Position:
        return position_of(self.name)

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


class Connector(Protocol):
    """Any call may raise `Unavailable` or OSError, and is then made again at the next poll."""

    uri: str
    """Names the source in checkpoints and logs, so it holds no credentials."""

    def folders(self, parent: str) -> list[str]:
        """The names of the folders in `parent`, which is empty for the root."""

    def files(self, folder: str, sequence: int) -> Iterator[File]:
        """All that lies in the folder from this sequence on, in any order. If files can grow, the earlier ones too."""

    def open(self, file: File, beat: Callable[[], None]) -> AbstractContextManager[IO[bytes]]:
        """A stream that can seek. A long download calls `beat` now and then."""

    def settled(self, file: File) -> bool:
        """Whether nothing is still writing the file."""


class Folder:
    """A mirror on disk. Its files may be in mid-copy."""

    def __init__(self, root: Path, settle_seconds: float) -> None:
        self._root = root.expanduser().resolve()
        self._settle_seconds = settle_seconds
        self.uri = str(self._root)
        if not self._root.is_dir():
            raise Refused(f"The licence database {root} is not a folder. Give the one that holds v1/ or v2/.")

    def folders(self, parent: str) -> list[str]:
        return sorted(path.name for path in (self._root / parent).iterdir() if path.is_dir())

    def files(self, folder: str, sequence: int) -> Iterator[File]:
        top = self._root / folder
        for entry in top.iterdir():  # Not `glob`, which passes over a folder that it may not read.
            try:
                paths = list(entry.iterdir()) if entry.is_dir() else [entry]
            except FileNotFoundError:
                continue
            for path in paths:
                try:
                    stat = path.stat()
                except FileNotFoundError:  # A mirror renamed its temporary file.
                    continue
                # Mirrors set the modification time back, but they cannot set ctime.
                yield File(folder, path.relative_to(top).as_posix(), stat.st_size, stat.st_ctime_ns)

    def open(self, file: File, beat: Callable[[], None]) -> IO[bytes]:
        return (self._root / file.path).open("rb")

    def settled(self, file: File) -> bool:
        stat = (self._root / file.path).stat()
        return stat.st_size == file.size and time.time() - stat.st_mtime >= self._settle_seconds
