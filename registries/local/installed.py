"""Reads an installed package as its registry would describe it, with its licence files."""

import os
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from licensestream.licensing.paths import normalise_path
from licensestream.licensing.statements.files import licence_files, pointed_to
from licensestream.registries.maven.poms import Coordinates, Described, Pom, described
from licensestream.registries.npm import statements as npm
from licensestream.registries.pypi import statements as pypi
from licensestream.registries.releases.protocol import Fetched
from licensestream.registries.syntax import content_of, decode
from licensestream.registries.unpacking import DAMAGE, all_or_none, cause_of, expand, listed, read_file, towards
from licensestream.schema.identity.ecosystems import MAVEN, NPM, PYPI
from licensestream.schema.identity.purls import Wanted
from licensestream.schema.releases import Statement

MAX_FILES = 100

_SEGMENT = re.compile(r"[^/\\\0]*[^/\\\0.][^/\\\0]*")


Wants = Callable[[Statement], bool]
"""Whether a package's licence files are to be read."""


def _with_files(statement: Statement, raw: str, paths: Iterable[str], read: Callable[[str], bytes]) -> Fetched:
    files = [(origin, path, path) for path, origin in licence_files(statement, paths)]
    return Fetched(statement, *all_or_none(files, read, MAX_FILES), raw)


def _of_npm(folder: Path, name: str, version: str, wants: Wants) -> Fetched:
    content = read_file(folder, "package.json")
    statement = npm.statement_of(npm.manifest_of(content), name, version)
    if not wants(statement):
        return Fetched(statement)
    inner = filter(None, (posixpath.dirname(normalise_path(named)) for named in pointed_to(statement)))
    paths = [one.name for one in os.scandir(folder) if not one.is_dir()]
    for place in (place for one in inner for place in towards(folder, one)):
        paths += (f"{place}/{one.name}" for one in listed(folder / place) if not one.is_dir())
    return _with_files(statement, decode(content), paths, lambda path: read_file(folder, path))


def metadata_in(path: Path) -> bytes:
    """Of a .dist-info or an .egg-info, which may be a file. Raises OSError."""
    if not path.is_dir():
        return read_file(path.parent, path.name)
    return read_file(path, "METADATA" if path.suffix.lower() == ".dist-info" else "PKG-INFO")


def _of_pypi(folder: Path, name: str, version: str, wants: Wants) -> Fetched:
    content = metadata_in(folder)
    paths = (Path(inner, file).relative_to(folder).as_posix() for inner, _, files in os.walk(folder) for file in files)
    statement = pypi.statement_of(content, name, version)
    if not wants(statement):
        return Fetched(statement)
    return _with_files(statement, pypi.record_of(content), paths, lambda path: read_file(folder, path))


def file_in(store: Path, at: Coordinates, extension: str) -> Path | None:
    """In Maven's local repository, if it is there."""
    parts = (*at.group.split("."), at.artifact, at.version, f"{at.artifact}-{at.version}.{extension}")
    file = store.joinpath(*parts)
    return file if all(map(_SEGMENT.fullmatch, parts)) and os.path.isfile(file) else None  # noqa: PTH113


@lru_cache(maxsize=1024)
def _pom(content: bytes) -> Pom:
    return Pom.parse(content)


def artifact_in(store: Path, at: Coordinates, *, with_origin: bool = False) -> tuple[Described, Path | None] | None:
    """With its archive. None unless all that a verdict needs is there: Maven fetches many a POM without its jar.

    Raises ValueError and OSError.
    """

    def source(one: Coordinates) -> Pom | None:
        return _pom(content_of(file)) if (file := file_in(store, one, "pom")) else None

    found = described(at, source, with_origin=with_origin)
    if not found or found.statement.unread:
        return None
    extensions = [found.packaging] * (found.packaging != "pom") + ["jar"]
    archive = next(filter(None, (file_in(store, found.delivered, one) for one in extensions)), None)
    return (found, archive) if archive or found.packaging == "pom" else None


def _of_maven(store: Path, name: str, version: str, wants: Wants) -> Fetched:
    if not (held := artifact_in(store, Coordinates.of(name, version))):
        raise ValueError("some of its files are gone")
    found, file = held
    if not file or not wants(found.statement):
        return Fetched(found.statement, raw=found.raw)
    with zipfile.ZipFile(file) as archive:
        return _with_files(found.statement, found.raw, archive.namelist(), lambda path: expand(archive, path))


_READERS = {NPM: _of_npm, PYPI: _of_pypi, MAVEN: _of_maven}


def read_installed(path: Path, wanted: Wanted, wants: Wants = lambda _statement: True) -> Fetched:
    """From a package's folder, its .dist-info, or Maven's local repository. Raises ValueError."""
    try:
        return _READERS[wanted.ecosystem](path, wanted.key.name, wanted.version or "", wants)
    except DAMAGE as error:
        raise ValueError(cause_of(error)) from None
