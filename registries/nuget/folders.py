"""Packages on this machine: those that a restore has unpacked, and the .nupkg files of a folder."""

import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from licensestream.licensing.paths import find_path
from licensestream.registries.nuget.contents import MAX_ROOT_FILES, leaf_of, nuspec_among, undeclared
from licensestream.registries.registry import Release
from licensestream.registries.unpacking import DAMAGE, all_or_none, cause_of, expand, listed, read_file, towards
from licensestream.schema.identity.nuget import fold, normalise_version


class Installed(NamedTuple):
    path: Path
    source: str = ""
    """Where it came from, if that is known."""
    digest: str = ""
    is_whole: bool = True


def installed(folder: Path, name: str, version: str) -> Installed | None:
    """In the layout of the global packages folder."""
    path = folder / fold(name) / version.lower()
    if not name.strip(".") or not (files := listed(path)):
        return None
    source = digest = ""
    with suppress(OSError, ValueError, AttributeError):
        said = json.loads(read_file(path, ".nupkg.metadata"))
        source, digest = str(said.get("source") or ""), str(said.get("contentHash") or "")
    is_whole = any(one.suffix.lower() in (".nuspec", ".nupkg") for one in files)
    return Installed(path, source, digest, is_whole) if is_whole or source else None


class Shelf:
    """A folder of .nupkg files, flat or by id and version."""

    def __init__(self, folder: Path) -> None:
        self._folders = {fold(one.name): one for one in listed(folder) if one.is_dir()}
        self._files: dict[str, dict[str, Path]] = defaultdict(dict)
        for one in (folder, *self._folders.values()):
            self._add(one)

    def _add(self, folder: Path) -> None:
        for file in listed(folder):
            stem = fold(file.name).removesuffix(".nupkg")
            is_package = file.suffix.lower() == ".nupkg" and not stem.endswith(".symbols")
            for dot in re.finditer(r"\.(?=\d)", stem) if is_package else ():  # An id can end in a number too.
                with suppress(ValueError):
                    self._files[stem[: dot.start()]].setdefault(normalise_version(stem[dot.end() :]), file)

    def versions(self, name: str) -> dict[str, Path]:
        """In lower case."""
        if own := self._folders.pop(fold(name), None):
            for folder in listed(own):
                self._add(folder)
        return self._files.get(fold(name), {})


def read_package(path: Path, name: str, version: str) -> Release:
    """From an unpacked folder or a .nupkg, without the text behind its licence URL. Raises ValueError."""
    try:
        if path.is_dir():
            files = [one.name for one in listed(path) if one.is_file()]
            if any(one.lower().endswith(".nuspec") for one in files):
                return _release(
                    files, lambda one: read_file(path, one), lambda one: [*towards(path, one)], name, version
                )
            if not (archives := [one for one in files if one.lower().endswith(".nupkg")]):
                raise ValueError("it has no .nuspec")
            path /= archives[0]
        with zipfile.ZipFile(path) as archive:
            return _release(
                archive.namelist(), lambda one: expand(archive, one), lambda _: archive.namelist(), name, version
            )
    except DAMAGE as error:
        raise ValueError(cause_of(error)) from None


def _release(
    root: Sequence[str], read: Callable[[str], bytes], near: Callable[[str], Sequence[str]], name: str, version: str
) -> Release:
    nuspec = read(nuspec_among(root))
    leaf = leaf_of(nuspec, name, version)
    named = leaf.license_file
    declared = all_or_none(
        [("declared_file", named, find_path(named, near(named)))] if named else [], read, MAX_ROOT_FILES
    )
    others = all_or_none([("package_file", path, path) for path in undeclared(leaf, root)], read, MAX_ROOT_FILES)
    return Release(leaf, declared[0] + others[0], declared[1] + others[1], nuspec)
