"""The property functions with which projects find files and test their own names."""

import posixpath
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from licensestream.gate.manifests.disk import Disk, absolute


def _slashed(path: str) -> str:
    return path.replace("\\", "/")


def _with_slash(path: str) -> str:
    return path if not path or path[-1] in "/\\" else f"{path}/"


def _combine(first: str, *rest: str) -> str:
    return Path(_slashed(first), *map(_slashed, rest)).as_posix() + "/" * (rest or [first])[-1].endswith(("/", "\\"))


def _folder_of(path: str) -> str:
    return posixpath.dirname(_slashed(path))


_PURE: dict[str, Callable[..., object]] = {
    "msbuild::ensuretrailingslash": _with_slash,
    "msbuild::valueordefault": lambda value, default: value or default,
    "msbuild::escape": str,
    "msbuild::unescape": unquote,
    "system.io.path::combine": _combine,
    "system.io.path::getdirectoryname": _folder_of,
    "system.io.path::getfilename": lambda path: posixpath.basename(_slashed(path)),
    "system.io.path::getfilenamewithoutextension": lambda path: Path(_slashed(path)).stem,
    "system.io.directory::getparent": _folder_of,
    "system.string::copy": str,
    "system.string::concat": lambda *parts: "".join(parts),
    "system.string::isnullorempty": lambda text: not text,
    "fullname": str,
    "tostring": str,
    "parent": _folder_of,
    "contains": lambda text, part: part in text,
    "equals": lambda text, other: text == other,
    "startswith": lambda text, part: text.startswith(part),
    "endswith": lambda text, part: text.endswith(part),
    "replace": lambda text, old, new: text.replace(old, new) if len(text) * len(new) < 2**16 else None,
    "tolower": str.lower,
    "tolowerinvariant": str.lower,
    "toupper": str.upper,
    "toupperinvariant": str.upper,
    # A path here has forward slashes, where the project's author saw backward ones.
    "trim": lambda text, *marks: text.strip("".join(marks).replace("\\", "\\/") or None),
    "trimend": lambda text, *marks: text.rstrip("".join(marks).replace("\\", "\\/") or None),
    "trimstart": lambda text, *marks: text.lstrip("".join(marks).replace("\\", "\\/") or None),
}


class Functions:
    """Without a disk, those that need a place on it have no value."""

    def __init__(self, disk: Disk | None, project_folder: Path) -> None:
        self._disk, self._folder = disk, project_folder
        self.this_folder = project_folder

    def call(self, name: str, *arguments: str) -> str | None:
        """None where the value is not known. A method's first argument is its own text."""
        function = _PURE.get(name) or (self._disk and _PLACED.get(name))
        with suppress(TypeError, ValueError, OSError):  # An overload that is not modelled, or no path at all.
            value = function and (function(*arguments) if name in _PURE else function(self, *arguments))
            return None if value is None else str(value)
        return None

    def whole(self, *parts: str) -> str:
        path = _combine(*parts)
        return absolute(self._folder / path).as_posix() + "/" * path.endswith("/")

    def file_above(self, name: str, start: str = "") -> str:
        assert self._disk
        folder = Path(self.whole(start)) if start else self.this_folder
        found = self._disk.above(folder, _slashed(name)) or self._disk.above(self._disk.real(folder), _slashed(name))
        return found.as_posix() if found else ""

    def folder_above(self, start: str, name: str) -> str:
        found = self.file_above(name, start)
        return found and Path(found).parents[_slashed(name).count("/")].as_posix()


_PLACED: dict[str, Callable[..., object]] = {
    "msbuild::getpathoffileabove": Functions.file_above,
    "msbuild::getdirectorynameoffileabove": Functions.folder_above,
    "msbuild::normalizepath": Functions.whole,
    "msbuild::normalizedirectory": lambda self, *parts: _with_slash(self.whole(*parts)),
    "system.io.path::getfullpath": Functions.whole,
}
