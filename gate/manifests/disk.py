"""Finds the files that projects name. Letter case does not count, since repositories are often made on Windows."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path


def absolute(path: Path | str) -> Path:
    """As MSBuild makes a path whole: `..` is taken away, and links stay."""
    return Path(os.path.abspath(path))  # noqa: PTH100


class Disk:
    """Lists each folder once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._above: dict[tuple[Path, str], Path | None] = {}
        self._real: dict[Path, Path] = {}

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
