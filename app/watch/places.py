"""What each receiver has been told, and a file to keep that in."""

import os
from pathlib import Path
from typing import Literal, Protocol

from filelock import FileLock
from pydantic import TypeAdapter

from licensestream.schema.errors import Refused
from licensestream.schema.record import Record


class Place(Record):
    kind: Literal["watch"] = "watch"
    name: str
    position: int = -1
    """Of the last alert that was dealt with."""
    at: str = ""
    """The time of the newest such alert. A newer one at a lower position is from a topic that was made anew."""
    told: dict[str, str] = {}  # noqa: RUF012
    """For each relicensing that was posted and not withdrawn, a digest of what was said."""
    revisions: dict[str, int] = {}  # noqa: RUF012
    """For a watch on manifests: the last revision of each change that was dealt with."""

    def telling(self, key: str, news: str | None) -> dict[str, str]:
        return {one: said for one, said in (self.told | {key: news}).items() if said}


class Places(Protocol):
    def load(self, name: str) -> Place: ...

    def save(self, place: Place) -> None: ...


_FILE = TypeAdapter(dict[str, Place])


class FilePlaces:
    """Threads and processes may share the file."""

    def __init__(self, path: Path) -> None:
        self._path = path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(f"{path}.lock")

    def _read(self) -> dict[str, Place]:
        try:
            return _FILE.validate_json(self._path.read_bytes().strip() or b"{}")
        except FileNotFoundError:
            return {}
        except ValueError:
            cure = "Correct --watch-state, or delete the file to have all that stands posted again."
            raise Refused(f"{self._path} is not the state of a watch. {cure}") from None

    def load(self, name: str) -> Place:
        with self._lock:
            return self._read().get(name) or Place(name=name)

    def save(self, place: Place) -> None:
        with self._lock:
            content, draft = _FILE.dump_json(self._read() | {place.name: place}), Path(f"{self._path}.new")
            with draft.open("wb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(self._path)
