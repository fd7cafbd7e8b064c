"""Packages on this machine: those that a restore has unpacked, and the .nupkg files of a folder."""

import json
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from licensestream.licensing.paths import find_path, normalise_path
from licensestream.registries.nuget.contents import MAX_FILE_BYTES, MAX_ROOT_FILES, leaf_of, nuspec_among, undeclared
from licensestream.registries.registry import Release
from licensestream.schema.identity.nuget import fold, normalise_version
from licensestream.schema.leaves import Document, MissingDocument, Origin

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, NotImplementedError)


class Installed(NamedTuple):
    path: Path
    source: str = ""
    """Where NuGet says that it came from."""
    digest: str = ""
    is_whole: bool = True


def installed(folder: Path, name: str, version: str) -> Installed | None:
    """In the layout of the global packages folder."""
    path = folder / fold(name) / version.lower()
    if not name.strip(".") or not (files := _listed(path)):
        return None
    source = digest = ""
    with suppress(OSError, ValueError, AttributeError):
        said = json.loads(_read_file(path, ".nupkg.metadata"))
        source, digest = str(said.get("source") or ""), str(said.get("contentHash") or "")
    is_whole = any(one.suffix.lower() in (".nuspec", ".nupkg") for one in files)
    return Installed(path, source, digest, is_whole) if is_whole or source else None


def _listed(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except (OSError, ValueError):
        return []


class Shelf:
    """A folder of .nupkg files, flat or by id and version."""

    def __init__(self, folder: Path) -> None:
        self._folders = {fold(one.name): one for one in _listed(folder) if one.is_dir()}
        self._files: dict[str, dict[str, Path]] = defaultdict(dict)
        for one in (folder, *self._folders.values()):
            self._add(one)

    def _add(self, folder: Path) -> None:
        for file in _listed(folder):
            stem = fold(file.name).removesuffix(".nupkg")
            is_package = file.suffix.lower() == ".nupkg" and not stem.endswith(".symbols")
            for dot in re.finditer(r"\.(?=\d)", stem) if is_package else ():  # An id can end in a number too.
                with suppress(ValueError):
                    self._files[stem[: dot.start()]].setdefault(normalise_version(stem[dot.end() :]), file)

    def versions(self, name: str) -> dict[str, Path]:
        """In lower case."""
        if own := self._folders.pop(fold(name), None):
            for folder in _listed(own):
                self._add(folder)
        return self._files.get(fold(name), {})


def _read_file(folder: Path, path: str) -> bytes:
    file = folder / path
    if not file.resolve().is_relative_to(folder.resolve()) or not file.is_file():
        raise OSError(0, "it is no file of the package")
    with file.open("rb") as stream:
        return stream.read(min(file.stat().st_size, MAX_FILE_BYTES) + 1)


def _towards(folder: Path, declared: str) -> Iterator[str]:
    """The paths that may be the declared file, without a walk of all that the package holds."""
    found = [folder]
    for part in normalise_path(declared).split("/"):
        found = [one for parent in found for one in _listed(parent) if normalise_path(one.name) == part]
    return (one.relative_to(folder).as_posix() for one in found)


def read_package(path: Path, name: str, version: str) -> Release:
    """From an unpacked folder or a .nupkg, without the text behind its licence URL. Raises ValueError."""
    try:
        if path.is_dir():
            files = [one.name for one in _listed(path) if one.is_file()]
            if any(one.lower().endswith(".nuspec") for one in files):
                return _release(
                    files, lambda one: _read_file(path, one), lambda one: [*_towards(path, one)], name, version
                )
            if not (archives := [one for one in files if one.lower().endswith(".nupkg")]):
                raise ValueError("it has no .nuspec")
            path /= archives[0]
        with zipfile.ZipFile(path) as archive:
            return _release(
                archive.namelist(), lambda one: _expand(archive, one), lambda _: archive.namelist(), name, version
            )
    except _DAMAGE as error:
        raise ValueError(_cause(error)) from None


def _expand(archive: zipfile.ZipFile, path: str) -> bytes:
    if archive.getinfo(path).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError  # zipfile would expand it without a bound.
    with archive.open(path) as stream:
        return stream.read(MAX_FILE_BYTES + 1)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or f"the archive is damaged ({type(error).__name__})"


def _release(
    root: Sequence[str], read: Callable[[str], bytes], near: Callable[[str], Sequence[str]], name: str, version: str
) -> Release:
    nuspec = read(nuspec_among(root))
    leaf = leaf_of(nuspec, name, version)
    documents: list[Document] = []
    missing: list[MissingDocument] = []

    def add(origin: Origin, files: Sequence[tuple[str, str | None]]) -> None:
        """All of them or none, because the one left out might be the restrictive one."""
        found, absent = [], {"origin": origin, "location": files[0][0]}
        try:
            for location, path in files[: MAX_ROOT_FILES + 1]:
                if path is None:
                    raise OSError(0, "the package has no such file")
                found.append(Document.of(origin, location, read(path)))
        except _DAMAGE as error:
            return missing.append(MissingDocument.model_validate(absent | {"state": "failed", "detail": _cause(error)}))
        if len(found) <= MAX_ROOT_FILES and sum(len(one.content) for one in found) <= MAX_FILE_BYTES:
            return documents.extend(found)
        detail = f"licence files may number {MAX_ROOT_FILES}, and have {MAX_FILE_BYTES >> 20} MiB together"
        return missing.append(MissingDocument.model_validate(absent | {"state": "over_limit", "detail": detail}))

    if declared := leaf.license_file:
        add("declared_file", [(declared, find_path(declared, near(declared)))])
    if paths := undeclared(leaf, root):
        add("package_file", [(path, path) for path in paths])
    return Release(leaf, tuple(documents), tuple(missing), nuspec)
