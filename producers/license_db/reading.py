"""Turns one file of a licence database into slices and rejects, from where the last reading stopped."""

import io
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import IO

from licensestream.producers.license_db.files import File
from licensestream.producers.license_db.formats import Entry, Format, looks_cut
from licensestream.schema.errors import Refused
from licensestream.schema.imports import FileProgress, PackageLicenses, Slice
from licensestream.schema.rejects import Reject

STAGE = "produce-license-db"
MAX_LINE_LENGTH = 4 * 2**20  # GitLab's own limits allow a record of 2.6 MB.
_SLICE_LENGTH = 256 * 1024


@dataclass
class Part:
    """Consecutive lines of a file."""

    progress: FileProgress
    """Where the file stands once this part is published."""
    origin: str
    entries: list[Entry] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)

    def slice(self, purl_type: str) -> Slice:
        return Slice.model_construct(  # Each entry was checked as it was read.
            origin=self.origin,
            purl_type=purl_type,
            versions=tuple(entry for entry in self.entries if isinstance(entry, tuple)),
            packages=tuple(entry for entry in self.entries if isinstance(entry, PackageLicenses)),
        )


def _lines(text: IO[str]) -> Iterator[str]:
    """Only the last line can lack its end. One past the limit is cut there."""
    while line := text.readline(MAX_LINE_LENGTH + 1):
        rest = line
        while len(rest) > MAX_LINE_LENGTH and not rest.endswith("\n"):
            rest = text.readline(MAX_LINE_LENGTH + 1)
        if not rest.endswith("\n"):
            yield line
            return  # A further read could find the rest of this line, and take it for a new one.
        yield line if rest is line else f"{line}\n"


def _crc(line: str, crc: int) -> int:
    return zlib.crc32(line.removesuffix("\n").encode(errors="surrogateescape"), crc)


def _check_text(line: str) -> None:
    if len(line.removesuffix("\n")) > MAX_LINE_LENGTH:
        raise ValueError(f"the line is longer than the limit of {MAX_LINE_LENGTH:,} characters")
    if "\x00" in line or not (line.isascii() or line.encode(errors="ignore").decode() == line):
        raise ValueError("the line is not UTF-8 text: save the file as UTF-8, not UTF-16 or a Windows code page")


@dataclass(frozen=True)
class FileReader:
    source: str
    file: File
    form: Format
    settled: Callable[[File], bool]
    beat: Callable[[], None]

    def parts(self, stream: IO[bytes], before: FileProgress | None, size: int) -> Iterator[Part]:
        """Parts of at most `size` lines. The last is no longer `reading`, and may be empty."""
        with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape") as text:
            lines, number, crc = self._resume(text, before)
            while True:
                part = Part(FileProgress(size=self.file.size), self._origin(number + 1))
                state, length = "whole", 0
                for count, line in enumerate(lines, 1):
                    if not self._take(part, line, number + 1):
                        state = "waiting"
                        break
                    number, crc, length = number + 1, _crc(line, crc), length + len(line)
                    if count == size or length > _SLICE_LENGTH:
                        state = "reading"
                        break
                part.progress = part.progress.model_copy(update={"lines": number, "crc": crc, "state": state})
                yield part
                if state != "reading":
                    return

    def _resume(self, text: IO[str], before: FileProgress | None) -> tuple[Iterator[str], int, int]:
        """Passes over the lines that the topic holds, unless they have changed."""
        if before:
            lines, crc = _lines(text), 0
            for line in islice(lines, before.lines):
                crc = _crc(line, crc)
                self.beat()
            if crc == before.crc:
                return lines, before.lines, crc
            text.seek(0)
        return _lines(text), 0, 0

    def _take(self, part: Part, line: str, number: int) -> bool:
        """Adds the line to the part. False if it must wait, because more of it may come."""
        if line.isspace():
            return True
        ended = line.endswith("\n")
        try:
            _check_text(line)
            entry = self.form.parse(line, (*self.file.position, number))
            if not ended and not isinstance(entry, PackageLicenses):  # JSON that parses is whole.
                if not self.settled(self.file):
                    return False
                if entry and looks_cut(entry):
                    raise ValueError("its licence is incomplete")
        except ValueError as error:
            if not ended and not self.settled(self.file):
                return False
            reject = Reject.of_record(STAGE, self._origin(number), line.rstrip("\n").encode(errors="replace"), error)
            cut = "" if ended else "the file ends in mid-line, so copy it again: "
            part.rejects.append(reject.model_copy(update={"reason": cut + reject.reason}))
        except Refused as error:
            raise Refused(f"{self._origin(number)} cannot be imported: {error}.") from None
        else:
            if entry:
                part.entries.append(entry)
        return True

    def _origin(self, number: int) -> str:
        return f"{self.source}/{self.file.path}:{number}"
