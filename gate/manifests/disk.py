"""Finds the files that projects name. Letter case does not count, since repositories are often made on Windows."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_BRACES = re.compile(r"\{([^{}]*+)\}")
_MAX_PATTERNS = 2000
_MAX_PATTERN_LENGTH = 500


def absolute(path: Path | str) -> Path:
    """As MSBuild makes a path whole: `..` is taken away, and links stay."""
    return Path(os.path.abspath(path))  # noqa: PTH100


class Disk:
    """Lists each folder once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._above: dict[tuple[Path, str], Path | None] = {}
        self._real: dict[Path, Path] = {}
        self._results: dict[tuple[object, Path], Any] = {}

    def once(self, read: Callable[[Path, "Disk"], T], path: Path) -> T:
        """For what every member of a workspace would read again."""
        if (read, path) not in self._results:
            self._results[read, path] = read(path, self)
        result: T = self._results[read, path]
        return result

    def files(self, folder: Path, is_wanted: Callable[[Path], object]) -> list[Path]:
        paths = (folder / name for names in self.listing(folder).values() for name in names)
        return [path for path in paths if is_wanted(path) and os.path.isfile(path)]  # noqa: PTH113

    def listing(self, folder: Path) -> dict[str, list[str]]:
        """The names in a folder, by their lower case."""
        if (found := self._listings.get(folder)) is None:
            found = self._listings[folder] = {}
            try:
                names = sorted(os.listdir(folder))  # noqa: PTH208
            except (OSError, ValueError):
                names = []
            for name in names:
                found.setdefault(name.lower(), []).append(name)
        return found

    def real(self, path: Path) -> Path:
        if (found := self._real.get(path)) is None:
            is_plain = path.parent != path and not os.path.islink(path)  # noqa: PTH114
            found = self._real[path] = self.real(path.parent) / path.name if is_plain else Path(os.path.realpath(path))
        return found

    def file(self, folder: Path, name: str) -> Path | None:
        """The exact spelling goes first."""
        names = self.listing(folder).get(name.lower(), ())
        paths = (folder / one for one in sorted(names, key=lambda one: one != name))
        return next((path for path in paths if os.path.isfile(path)), None)  # noqa: PTH113

    def above(self, folder: Path, name: str) -> Path | None:
        """The nearest file of that name, in this folder or one above."""
        if (key := (folder, name)) not in self._above:
            own = next(iter(self.find(folder, name)), None) if "/" in name else self.file(folder, name)
            self._above[key] = own or (None if folder.parent == folder else self.above(folder.parent, name))
        return self._above[key]

    def find(self, folder: Path, written: str) -> list[Path]:
        """The files that a path names, which may have either separator, `*`, `?` and `**`."""
        written = written.replace("\\", "/")
        if "\0" in written:
            return []
        for start in dict.fromkeys((folder, self.real(folder))):  # `..` leads elsewhere from behind a link.
            path = absolute(start / written)
            if os.path.isfile(path):  # noqa: PTH113
                return [path]
            if found := list(dict.fromkeys(self._matches(Path(path.anchor), path.parts[1:], set()))):
                return found
        return []

    def _matches(self, folder: Path, parts: tuple[str, ...], walked: set[Path]) -> Iterator[Path]:
        if not parts:
            yield from [folder] * os.path.isfile(folder)  # noqa: PTH113
            return
        part, listing = parts[0].lower(), self.listing(folder)
        if part == "**":
            if listing and self.real(folder) not in walked:
                walked.add(self.real(folder))
                yield from self._matches(folder, parts[1:] or ("*",), walked)
                for name in (name for names in listing.values() for name in names if name != ".git"):
                    yield from self._matches(folder / name, parts, walked)
            return
        if "*" in part or "?" in part:
            pattern = part.replace("[", "[[]")
            names = [name for lower, names in listing.items() if fnmatchcase(lower, pattern) for name in names]
        else:
            names = listing.get(part) or [parts[0]] * (len(parts) > 1 and os.path.isdir(folder / parts[0]))  # noqa: PTH112
        for name in names:
            yield from self._matches(folder / name, parts[1:], walked)


_Rest = tuple[str, ...]
"""The parts of a pattern that are still to match."""


def _choices(patterns: Iterable[str]) -> Iterator[_Rest]:
    waiting = list(patterns)
    for pattern in waiting:
        if len(waiting) > _MAX_PATTERNS or len(pattern) > _MAX_PATTERN_LENGTH:
            raise ValueError(f"its workspace has over {_MAX_PATTERNS:,} patterns, or one that is very long")
        if braces := _BRACES.search(pattern):
            waiting += (pattern[: braces.start()] + one + pattern[braces.end() :] for one in braces[1].split(","))
        else:
            yield tuple(part for part in pattern.replace("\\", "/").split("/") if part not in ("", "."))


def _opened(rests: Iterable[_Rest]) -> set[_Rest]:
    """`**` may stand for no folder at all."""
    found = set()
    for rest in rests:
        while rest not in found:
            found.add(rest)
            rest = rest[1:] if rest[:1] == ("**",) else rest
    return found


def _after(rests: Iterable[_Rest], name: str) -> set[_Rest]:
    fitting = (rest for rest in rests if rest and fnmatchcase(name, rest[0]) and (name[0] != "." or rest[0][0] == "."))
    return _opened(rest if rest[0] == "**" else rest[1:] for rest in fitting)


class Members:
    """The folders that a workspace's patterns name. A pattern that begins with `!` takes some away."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self._wanted = _opened(_choices(one for one in patterns if not one.startswith("!")))
        self._unwanted = _opened(_choices(one[1:] for one in patterns if one.startswith("!")))

    def __contains__(self, folder: str) -> bool:
        wanted, unwanted = self._wanted, self._unwanted
        for name in filter(None, folder.split("/")):
            wanted, unwanted = _after(wanted, name), _after(unwanted, name)
        return () in wanted and () not in unwanted

    def below(self, root: Path, name: str, disk: Disk) -> list[Path]:
        """The file of that name in each member."""
        found, waiting, seen = [], [(root, self._wanted, self._unwanted)], set()
        for folder, wanted, unwanted in waiting:
            if () in wanted and () not in unwanted and folder != root and (file := disk.file(folder, name)):
                found.append(file)
            if not any(wanted) or (state := (disk.real(folder), frozenset(wanted))) in seen:
                continue
            seen.add(state)
            for inner in ("..", *(one for names in disk.listing(folder).values() for one in names)):
                is_folder = inner != "node_modules" and (rests := _after(wanted, inner)) and (folder / inner).is_dir()
                if is_folder:
                    waiting.append((absolute(folder / inner), rests, _after(unwanted, inner)))
        return found
